"""How words, numbers, quoted text and patterns are spelt, in both directions."""

import math
import re
import unicodedata

from featurelang.language.expressions import Marker, Scalar
from featurelang.language.limits import check_pattern
from featurelang.runtime import Span, SpecError

NUMBER = r"[-+]?(?:[0-9]+(?:\.[0-9]+)?|\.[0-9]+)(?:[eE][-+]?[0-9]+)?"
TRUTHS = {"true": True, "True": True, "false": False, "False": False}
NOTHING = ("none", "None")

_NUMBER = re.compile(NUMBER)
_PLAIN_WORD = re.compile(r"[\w-]+")
_ESCAPE = re.compile(r"\\(x[0-9a-fA-F]{2}|u[0-9a-fA-F]{4}|U[0-9a-fA-F]{8}|.)")
_UNESCAPED = {"n": "\n", "r": "\r", "t": "\t", "\\": "\\", '"': '"', "'": "'", "`": "`"}
_ESCAPED = {"\n": r"\n", "\r": r"\r", "\t": r"\t"}
_PATTERN_PIECE = re.compile(r"\\?(.)", re.DOTALL)
_JOINERS = "\u200c\u200d"
_LARGEST_EXACT = 2**53


def normalised(text: str) -> str:
    return unicodedata.normalize("NFC", text)


def is_word_character(char: str) -> bool:
    return char.isalnum() or char in "_-" or char in _JOINERS or unicodedata.category(char)[0] == "M"


def is_bare_word(text: str) -> bool:
    """Whether the text is read back as it is without quotes."""
    spelt = _PLAIN_WORD.fullmatch(text) or (text and all(map(is_word_character, text)))
    return bool(spelt) and unicodedata.is_normalized("NFC", text)


def is_number(text: str) -> bool:
    return _NUMBER.fullmatch(text) is not None


def read_number(text: str, span: Span | None) -> float:
    if not is_number(text):
        raise SpecError(f"a number is needed here, and {quote(text[:60])} is not one", span)
    number = float(text)
    if not math.isfinite(number):
        raise SpecError("this number is too large", span)
    return number + 0.0  # There is only one zero.


def whole(number: float, span: Span | None) -> int:
    if abs(number) > _LARGEST_EXACT:
        raise SpecError("this number is too large", span)
    if not number.is_integer():
        raise SpecError("a whole number is needed here", span)
    return int(number)


def unquote(span: Span, *, normalise: bool = True) -> str:
    """The text between quotes or backticks. A backslash that starts no escape stands for itself."""

    def unescaped(match: re.Match[str]) -> str:
        escape = match[1]
        if len(escape) == 1:
            return _UNESCAPED.get(escape, match[0])
        code = int(escape[1:], 16)
        if code > 0x10FFFF or 0xD800 <= code <= 0xDFFF:
            raise SpecError(f"{match[0]} is not a character", span)
        return chr(code)

    # Escapes are read last, so that they can spell any text exactly.
    inside = normalised(span.text[1:-1]) if normalise else span.text[1:-1]
    return _ESCAPE.sub(unescaped, inside) if "\\" in inside else inside


def _escape(char: str) -> str:
    code = ord(char)
    return _ESCAPED.get(char) or (f"\\u{code:04x}" if code <= 0xFFFF else f"\\U{code:08x}")


def quote(text: str, mark: str = '"') -> str:
    inside = text.replace("\\", "\\\\").replace(mark, "\\" + mark)
    if not inside.isprintable():
        inside = "".join(char if char.isprintable() else _escape(char) for char in inside)
    if not unicodedata.is_normalized("NFC", inside):
        inside = "".join(char if char.isascii() else _escape(char) for char in inside)
    return mark + inside + mark


def read_pattern(span: Span) -> str:
    """A quoted regular expression with its backslashes left alone, in the one form that it prints in."""
    import regex

    def plain(match: re.Match[str]) -> str:
        char = match[1]
        return char if char in "\"'" else match[0] if char.isprintable() else _escape(char)

    pattern = _PATTERN_PIECE.sub(plain, normalised(span.text[1:-1]))
    check_pattern(pattern, span)
    try:
        regex.compile(pattern)
    except Exception as error:  # The library lets ValueError, KeyError and others out for some patterns.
        hint = r"To match one of . * + ? ( ) [ ] { } | ^ $ itself, put a \ before it."
        raise SpecError(f"this is not a regular expression: {error}", span, hint) from None
    return pattern


def quote_pattern(pattern: str) -> str:
    return '"' + _PATTERN_PIECE.sub(lambda match: '\\"' if match[1] == '"' else match[0], pattern) + '"'


def numeral(number: float) -> str:
    """Its shortest spelling, which a spec and a table must share for their numbers to match as text."""
    return repr(number + 0.0).removesuffix(".0")


def render_literal(value: Scalar) -> str:
    """A value as it is written after `=`."""
    if isinstance(value, str):
        return quote(value)
    if isinstance(value, Marker):
        return str(value)
    if isinstance(value, bool):
        return "true" if value else "false"
    return numeral(float(value))


def render_label_value(text: str) -> str:
    """One of the label's values, which needs no quotes even if a field has the same name."""
    return text if is_bare_word(text) else quote(text)


def render_field(name: str) -> str:
    return name if is_bare_word(name) and name != "c" and not is_number(name) else quote(name, "`")
