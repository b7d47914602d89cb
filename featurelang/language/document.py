"""A parsed spec, and the edits that make variants of it."""

from dataclasses import dataclass

from featurelang.language.parser import parse_statements
from featurelang.language.syntax import Definition, Setting, Statement
from featurelang.runtime import SourceText, SpecError
from featurelang.runtime.files import plain_text


@dataclass(frozen=True, eq=False)
class Document:
    source: SourceText
    statements: tuple[Statement, ...]
    settings: dict[str, Setting]
    definitions: dict[str, Definition]

    def amended(self, text: str) -> "Document":
        """With more statements. A setting or definition takes the place of the one of its name."""
        replaced, appended = [], []
        for statement in parse(SourceText("<statement>", text)).statements:
            old: Statement | None = None
            if isinstance(statement, Setting):
                old = self.settings.get(statement.key)
            elif isinstance(statement, Definition):
                old = self.definitions.get(statement.name)
            if old:
                replaced.append((old.span.start, old.span.end, statement.span.text))
            else:
                appended.append(statement.span.text + "\n")
        whole = self.source.text
        for start, end, new in sorted(replaced, reverse=True):
            whole = whole[:start] + new + whole[end:]
        if appended and whole and not whole.endswith("\n"):
            whole += "\n"
        return parse(SourceText(self.source.name, whole + "".join(appended)))

    def without(self, statement: Statement) -> "Document":
        """Less the lines of one of its own statements."""
        if statement.span.source != self.source:
            raise ValueError("the statement belongs to another document")
        text = self.source.text
        before = text[: text.rfind("\n", 0, statement.span.start) + 1]
        return parse(SourceText(self.source.name, before + text[statement.span.end :].partition("\n")[2]))


def cleaned(source: SourceText) -> SourceText:
    """As `plain_text`, once it is seen to be valid Unicode."""
    text = plain_text(source.text)
    try:
        text.encode()
    except UnicodeEncodeError as error:
        line = text.count("\n", 0, error.start) + 1
        raise SpecError("this line is not valid Unicode text", f"{source.name}:{line}") from None
    return SourceText(source.name, text)


def parse(source: SourceText) -> Document:
    source = cleaned(source)
    statements = parse_statements(source)
    settings: dict[str, Setting] = {}
    definitions: dict[str, Definition] = {}
    for statement in statements:
        first: Statement = statement
        if isinstance(statement, Setting):
            first, what = settings.setdefault(statement.key, statement), f"{statement.key} is set"
        elif isinstance(statement, Definition):
            first, what = definitions.setdefault(statement.name, statement), f"{statement.name} is defined"
        if first is not statement:
            raise SpecError(
                f"{what} twice", statement.span, f"Remove this or the one on line {first.span.line}."
            )
    return Document(source, tuple(statements), settings, definitions)
