"""The table-driven parser beside Lark's own."""

import random
from importlib.resources import files

import lark

from featurelang.language.grammar import LEAVES, shape_of

LARK = lark.Lark(
    files("featurelang_grammars").joinpath("featurelang.lark").read_text("utf-8"),
    parser="lalr",
    lexer="basic",
    start="statement",
    keep_all_tokens=True,
)
NAMES = {terminal.pattern.value: terminal.name for terminal in LARK.terminals} | {x: x for x in LEAVES}


def shape(tree):
    if isinstance(tree, lark.Token):
        return LEAVES.get(tree.type), tree.value, tree.value, (), 0
    under = list(map(shape, tree.children))
    parts = tuple(part for part in under[tree.data == "call" :] if part[0])
    return tree.data, under[0][1], under[-1][2], parts, 1 + max(part[4] for part in under)


def test_random_statements_get_larks_trees_and_fail_where_it_fails():
    chance, whole = random.Random(0), 0
    for _ in range(600):
        parser, kinds = LARK.parse_interactive(""), []
        while "$END" not in (fitting := parser.choices()) or chance.random() < 0.8:
            choices = [kind for kind, name in NAMES.items() if name in fitting or chance.random() < 0.003]
            kinds.append(chance.choices(choices, [4 if x in "WORD)]}" else 1 for x in choices])[0])
            try:
                parser.feed_token(lark.Token(NAMES[kinds[-1]], len(kinds) - 1))
            except lark.UnexpectedToken:
                assert shape_of(tuple(kinds)) == len(kinds) - 1
                break
        else:
            try:
                assert shape_of(tuple(kinds)) == shape(parser.feed_token(lark.Token("$END", "")))
                whole += 1
            except lark.UnexpectedToken:
                assert shape_of(tuple(kinds)) == len(kinds)
    assert 100 < whole < 500
