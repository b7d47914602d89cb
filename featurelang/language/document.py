"""A parsed spec, and the edits that make variants of it."""

from dataclasses import dataclass, replace

from featurelang.language.parser import parse_statements
from featurelang.language.syntax import Definition, Setting, Statement, TemplateStatement
from featurelang.runtime import SourceText, Span, SpecError
from featurelang.runtime.text_files import plain_text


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
                replaced.append((old.span, statement.span))
            else:
                appended.append(statement.span)
        whole, origins = self.source.text, _origins(self.source)
        for span, new in sorted(replaced, key=lambda pair: -pair[0].start):
            whole = whole[: span.start] + new.text + whole[span.end :]
            origins[_lines(span)] = _origins(new.source)[_lines(new)]
        for new in appended:
            if whole and not whole.endswith("\n"):
                whole += "\n"
            origins[whole.count("\n") :] = _origins(new.source)[_lines(new)] + [str(new)]
            whole += new.text + "\n"
        return parse(SourceText(self.source.name, whole, tuple(origins)))

    @property
    def templates(self) -> list[TemplateStatement]:
        return [statement for statement in self.statements if isinstance(statement, TemplateStatement)]

    def without(self, statement: Statement) -> "Document":
        """Less the lines of one of its own statements."""
        if statement.span.source != self.source:
            raise ValueError("the statement belongs to another document")
        text = self.source.text
        before = text[: text.rfind("\n", 0, statement.span.start) + 1]
        after, origins = text[statement.span.end :].partition("\n")[2], _origins(self.source)
        origins[_lines(statement.span)] = [] if after else [str(statement.span)]
        return parse(SourceText(self.source.name, before + after, tuple(origins)))


def _origins(source: SourceText) -> list[str]:
    return [source.origin(line) for line in range(1, source.text.count("\n") + 2)]


def _lines(span: Span) -> slice:
    return slice(span.line - 1, span.line + span.text.count("\n"))


def cleaned(source: SourceText) -> SourceText:
    """As `plain_text`, once it is seen to be valid Unicode."""
    text = plain_text(source.text)
    try:
        text.encode()
    except UnicodeEncodeError as error:
        line = text.count("\n", 0, error.start) + 1
        raise SpecError("this line is not valid Unicode text", f"{source.name}:{line}") from None
    return replace(source, text=text)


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
