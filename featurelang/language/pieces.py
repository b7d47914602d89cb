"""The pieces and statements of text that may not parse, for colouring it and for going on past a mistake."""

from collections.abc import Iterator
from typing import Any

from featurelang.runtime import SourceText, Span


def pieces(text: str) -> Iterator[tuple[int, Any, str]]:
    """The start, the Pygments type and the text of each. Together they are the whole text."""
    from featurelang_grammars.lexer import FeaturelangLexer

    return FeaturelangLexer().get_tokens_unprocessed(text)


def statement_at(source: SourceText, place: int) -> Span:
    """Its whole lines. After a bracket that is never closed, the indented lines belong to it."""
    text, opened, closers = source.text, [], {}
    for start, _, piece in pieces(text):
        if piece in ("(", "[", "{"):
            opened.append(start)
            closers[start] = -1
        elif piece in (")", "]", "}") and opened:
            closers[opened.pop()] = start
    first = end = reach = 0
    unclosed = False
    for line in text.split("\n"):
        if end > reach and not (unclosed and line[:1].isspace()):
            if end > place:
                break
            first, unclosed = end, False
        own = [closers[at] for at in range(end, end + len(line)) if at in closers]
        reach, unclosed = max([reach, *own]), unclosed or -1 in own
        end += len(line) + 1
    return Span(source, first, end - 1)
