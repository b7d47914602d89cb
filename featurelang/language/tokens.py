"""Spec text to statements, each a list of tokens. Slips of the keyboard are explained here."""

import re
import unicodedata
from collections.abc import Iterator

from featurelang.language.limits import MAX_NESTING, too_deep
from featurelang.language.literals import NUMBER, is_word_character
from featurelang.runtime import SourceText, Span, SpecError

Token = tuple[str, int, int]
"""Its kind (WORD, FIELD, STRING, or the symbol itself), its start and its end."""

# `re` has no class for combining marks, so a word takes all that is not ASCII and is checked afterwards.
_LETTER = r"[^\s\u200b\ufeff\x00-,./:-@\[-^`{-\x7f∨∧¬]"
_TOKEN = re.compile(
    rf"""(?:[^\S\n]|[\u200b\ufeff])*+(?:\#[^\n]*+)?+(?:
        (?P<WORD>(?>{NUMBER})(?!{_LETTER})|{_LETTER}+)
      | (?P<foreign>==|&&|\|\||<>|=~|!~|=>|=<)
      | (?P<symbol>:=|!=|<=|>=|\.\.|[:=<>~!&|+,∨∧¬])
      | (?P<opening>[(\[{{])
      | (?P<closing>[)\]}}])
      | (?P<STRING>"(?:[^"\\\n]|\\.)*+"|'(?:[^'\\\n]|\\.)*+')
      | (?P<FIELD>`(?:[^`\\\n]|\\.)*+`)
      | (?P<end>\n|\Z)
      | (?P<stray>.)
    )""",
    re.VERBOSE,
)
_CLOSERS = {"(": ")", "[": "]", "{": "}"}
_OPERAND_ENDS = frozenset(["WORD", "FIELD", "STRING", ")", "]", "}"])
_FOREIGN = {"==": "=", "&&": "&", "||": "|", "<>": "!=", "=~": "~", "!~": "!(… ~ …)", "=>": ">=", "=<": "<="}
LOGICAL_SIGNS = {"∨": "|", "∧": "&", "¬": "!"}
_CURLY_QUOTES = "“”„‟‘’‚‛«»"
QUOTING_HINT = "A value with other signs in it needs quotes, and such a field name needs `backticks`."


class UnclosedBracketError(SpecError):
    """The text ends inside brackets."""


def statements(source: SourceText) -> Iterator[list[Token]]:
    tokens: list[Token] = []
    brackets: list[Token] = []
    for match in _TOKEN.finditer(source.text):
        kind = str(match.lastgroup)
        start, end = match.span(kind)
        text = match[kind]
        if kind == "WORD":
            if not text.isascii():
                _check_letters(source, start, end)
            # Elsewhere a keyword is a word like any other.
            elif text in ("in", "where") and tokens and tokens[-1][0] in _OPERAND_ENDS:
                kind = text
        elif kind == "symbol":
            kind = LOGICAL_SIGNS.get(text, text)
        elif kind == "end":
            if tokens and not brackets:
                yield tokens
                tokens = []
            continue
        elif kind == "opening":
            kind = text
            brackets.append((kind, start, end))
            if len(brackets) > MAX_NESTING:
                raise too_deep(Span(source, start, end))
        elif kind == "closing":
            kind = text
            wanted = _CLOSERS[brackets.pop()[0]] if brackets else None
            if text != wanted:
                message = f"expected {wanted} before this {text}" if wanted else f"this {text} closes nothing"
                raise SpecError(message, Span(source, start, end))
        elif kind == "foreign":
            raise SpecError(f"there is no {text}", Span(source, start, end), f"Write {_FOREIGN[text]}.")
        elif kind == "stray":
            raise _stray(Span(source, start, end))
        tokens.append((kind, start, end))
    if brackets:
        bracket, start, end = brackets[-1]
        hint = f"Add the missing {_CLOSERS[bracket]}."
        raise UnclosedBracketError(f"this {bracket} is never closed", Span(source, start, end), hint)


def is_incomplete(text: str) -> bool:
    """Whether the text ends inside brackets, so that a prompt should ask for another line."""
    try:
        list(statements(SourceText("", text)))
    except SpecError as error:
        return isinstance(error, UnclosedBracketError)
    return False


def comma_separated(text: str) -> list[str]:
    """The parts between the commas that stand outside all brackets and quotes."""
    parts, first, depth = [], 0, 0
    for tokens in statements(SourceText("<expression>", text)):
        for kind, start, end in tokens:
            depth += (kind in _CLOSERS) - (kind in _CLOSERS.values())
            if kind == "," and not depth:
                parts.append(text[first:start])
                first = end
    return [*parts, text[first:]]


def _check_letters(source: SourceText, start: int, end: int) -> None:
    for at in range(start, end):
        if not is_word_character(source.text[at]):
            raise _stray(Span(source, at, at + 1))


def _stray(span: Span) -> SpecError:
    char = span.text
    if char in "\"'`":
        hint = f"Close it with {char} on the same line. Inside it, write \\{char} for {char} and \\\\ for \\."
        return SpecError(f"this {char} is never closed", span, hint)
    if char in _CURLY_QUOTES:
        return SpecError(f"{char} is a curly quote", span, 'Use straight quotes: "like this".')
    if char == "%" and span.source.text.startswith("%x[", span.start):
        return SpecError("this is a CRF++ macro", span, "featurelang convert turns such a file into a spec.")
    shown = char if char.isprintable() else f"U+{ord(char):04X}"
    if not char.isascii() and (name := unicodedata.name(char, "")):
        shown += f" ({name.lower()})"
    hint = f"There is no arithmetic. {QUOTING_HINT}" if char in "*/^" else QUOTING_HINT
    if (
        span.source.text[: span.start].rpartition("\n")[2].replace(" ", "").startswith("data:")
        and char in "./"
    ):
        hint = "data: names a format, as in data: csv. The file is given beside the spec, not in it."
    return SpecError(f"unexpected character {shown}", span, hint)
