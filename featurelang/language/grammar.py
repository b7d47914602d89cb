"""The kinds of a statement's tokens to its shape, by the Lark grammar."""

from functools import cache, lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

import featurelang_grammars
from featurelang.language.limits import MAX_NESTING, too_deep

if TYPE_CHECKING:
    from lark import Lark

Shape = tuple[Any, int, int, tuple["Shape", ...]]
"""A parse tree over the places of tokens: a form, its first and last token, and its parts."""

LEAVES = {"WORD": "word", "FIELD": "field", "STRING": "string"}


@cache
def _grammar() -> tuple["Lark", dict[str, str]]:
    """The parser, and its name for each symbol."""
    from lark import Lark

    text = Path(featurelang_grammars.__file__).with_name("featurelang.lark").read_text("utf-8")
    # Beside the bytecode, since Lark's own choice is a pickle in the shared temporary folder.
    bytecode = getattr(featurelang_grammars.__spec__, "cached", None)
    kept = str(Path(bytecode).with_suffix(".lark")) if bytecode else False
    parser = Lark(text, parser="lalr", lexer="basic", start="statement", keep_all_tokens=True, cache=kept)
    return parser, {terminal.pattern.value: terminal.name for terminal in parser.terminals}


@lru_cache(maxsize=1024)  # Specs repeat a few kinds of statement.
def shape_of(kinds: tuple[str, ...]) -> Shape | int:
    """The shape, or else the place of the first token that does not fit."""
    import lark

    def shape(tree: Any, level: int) -> Shape:
        if isinstance(tree, lark.Token):
            return LEAVES.get(tree.type), tree.value, tree.value, ()
        if level > MAX_NESTING:
            raise too_deep(None)
        under = [shape(child, level + 1) for child in tree.children]
        parts = tuple(part for part in under[tree.data == "call" :] if part[0])
        return str(tree.data), under[0][1], under[-1][2], parts

    grammar, names = _grammar()
    parser = grammar.parse_interactive("")
    for place, kind in enumerate([*kinds, "$END"]):
        try:
            tree = parser.feed_token(lark.Token(names.get(kind, kind), place))
        except lark.UnexpectedToken:
            return place
    return shape(tree, 0)
