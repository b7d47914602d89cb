import json
import tomllib
from importlib.metadata import EntryPoint
from pathlib import Path

import pytest
from lark import Lark
from pygments.token import Comment, Error, Keyword, Name, Number, Operator, Punctuation, String

import featurelang
from featurelang.language.pieces import pieces
from featurelang.language.tokens import LOGICAL_SIGNS, statements
from featurelang.runtime import SourceText

ROOT = Path(__file__).parents[2]
GRAMMARS = ROOT / "grammars/featurelang_grammars"


def coloured(text):
    return [(kind, piece) for _, kind, piece in pieces(text) if piece.strip()]


def test_the_textmate_grammar_has_every_token_of_the_lark_grammar():
    import regex

    patterns = json.loads((GRAMMARS / "featurelang.tmLanguage.json").read_bytes())["patterns"]
    grammar = Lark((GRAMMARS / "featurelang.lark").read_text("utf-8"), start="statement", parser="lalr")
    symbols = {terminal.pattern.value for terminal in grammar.terminals}
    assert {":=", "where", "{"} < symbols
    for symbol in [*symbols, *LOGICAL_SIGNS]:
        found = ((one["name"], regex.compile(one["match"]).match(f"(x) {symbol} y", 4)) for one in patterns)
        scope, match = next((pair for pair in found if pair[1]), ("", [None]))
        assert match[0] == symbol and scope.startswith(("keyword.operator", "punctuation")), symbol
    declared = {x.name for rule in grammar.rules for x in rule.expansion if x.is_term}
    assert declared - {terminal.name for terminal in grammar.terminals} == {"WORD", "FIELD", "STRING"}


def test_the_lexer_cuts_specs_where_the_parser_does():
    odd = "x=1e-3 & y in {-1.5, 2nd, B-NP, हिन्दी, 3-4, .5} & `a \\` b`[-2..2] ~ 'it\\'s #'"
    for text in [odd, "¬à=é∧x=1∨y=2", *(path.read_text("utf-8") for path in ROOT.glob("examples/**/*.fl"))]:
        expected = [text[start:end] for own in statements(SourceText("", text)) for _, start, end in own]
        assert [piece for kind, piece in coloured(text) if kind not in (Comment, Error)] == expected


@pytest.mark.parametrize(
    ("text", "kinds"),
    [
        ("label: y # z", [Keyword, Punctuation, Name, Comment]),
        ("f(x) := 2", [Name.Function, Punctuation, Name, Punctuation, Operator, Number]),
        ("x in {a, in}", [Name, Operator.Word, Punctuation, Name, Punctuation, Name, Punctuation]),
        ('lower("open', [Name.Builtin, Punctuation, String]),
    ],
)
def test_colours(text, kinds):
    assert [kind for kind, _ in coloured(text)] == kinds


def test_the_entry_point_gives_the_lexer():
    points = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]["entry-points"]
    lexer = EntryPoint("featurelang", points["pygments.lexers"]["featurelang"], "pygments.lexers").load()
    assert "featurelang" in lexer.aliases and (Keyword, "label") in list(lexer().get_tokens("label: y"))


def test_a_spec_in_html_is_coloured_and_stays_text():
    model = featurelang.train('label: y\nx = "<b>"', [{"x": "<b>", "y": "p"}, {"x": "a", "y": "q"}])
    assert '<span class="fl-k">label</span>' in model._repr_html_() and "<b>" not in model._repr_html_()
