"""The kinds of a statement's tokens to its shape, by the LALR table that Lark makes of the grammar."""

from functools import cache, lru_cache
from pathlib import Path
from typing import Any

import featurelang_grammars
from featurelang.runtime.cache import Kept

Shape = tuple[Any, int, int, tuple["Shape", ...], int]
"""A parse tree over the places of tokens: a form, its first and last token, its parts and its height."""

LEAVES = {"WORD": "word", "FIELD": "field", "STRING": "string"}

_Rule = tuple[str, int, str, bool]
"""The symbol it makes, how many it takes, its form, and whether a lone child takes its place."""
_Table = tuple[dict[int, dict[str, int | _Rule]], int, int]
"""For each state and symbol, the next state or the rule to apply. Then the first and the last state."""


def _made_table(text: str) -> _Table:
    from lark import Lark

    parser = Lark(text, parser="lalr", lexer="basic", start="statement", keep_all_tokens=True)
    spelling = {terminal.name: terminal.pattern.value for terminal in parser.terminals}
    made = parser.parse_interactive("").parser_state.parse_conf

    def step(target: Any) -> int | _Rule:
        if isinstance(target, int):
            return target
        name, alias = str(target.origin.name), target.alias
        return name, len(target.expansion), str(alias or name), target.options.expand1 and not alias

    states = {
        state: {str(spelling.get(symbol, symbol)): step(target) for symbol, (_, target) in steps.items()}
        for state, steps in made.states.items()
    }
    return states, made.start_state, made.end_state


@cache
def _table() -> _Table:
    """Importing Lark and making the table would take a sixth of a small command."""
    grammar = Path(featurelang_grammars.__file__).with_name("featurelang.lark")
    text = grammar.read_text("utf-8")
    kept = Kept(str(grammar), (text, Path(__file__).stat().st_mtime_ns))
    table: _Table | None = kept.read()
    if table is None:
        kept.write(table := _made_table(text))
    return table


@lru_cache(maxsize=1024)  # Specs repeat a few kinds of statement.
def shape_of(kinds: tuple[str, ...]) -> Shape | int:
    """The shape, or else the place of the first token that does not fit."""
    states, start, end = _table()
    path = [start]
    made: list[list[Shape]] = []
    for place, kind in enumerate([*kinds, "$END"]):
        while isinstance(step := states[path[-1]].get(kind), tuple):
            symbol, size, form, gives_way = step
            under = made[-size]
            for further in made[len(made) - size + 1 :]:
                under += further
            if not symbol.startswith("_") and not (gives_way and len(under) == 1):
                parts = tuple([part for part in under[form == "call" :] if part[0]])
                under = [(form, under[0][1], under[-1][2], parts, 1 + max([part[4] for part in under]))]
            made[-size:] = [under]
            path[-size:] = [states[path[-size - 1]][symbol]]  # type: ignore[list-item]
            if path[-1] == end:
                return under[0]
        if step is None:
            break
        path.append(step)
        made.append([(LEAVES.get(kind), place, place, (), 0)])
    return place
