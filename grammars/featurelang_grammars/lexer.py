"""The Pygments lexer, made from the TextMate grammar. It stands apart from the library to load at once."""

import json
from importlib.resources import files

from pygments import token
from pygments.lexer import RegexLexer

_TYPES = {
    "comment.line.number-sign": token.Comment,
    "string.quoted": token.String,
    "variable.other": token.Name,
    "keyword.other.setting": token.Keyword,
    "entity.name.function": token.Name.Function,
    "support.function": token.Name.Builtin,
    "constant.numeric": token.Number,
    "keyword.operator.word": token.Operator.Word,
    "keyword.operator": token.Operator,
    "punctuation": token.Punctuation,
}
_GRAMMAR = json.loads((files(__package__) / "featurelang.tmLanguage.json").read_bytes())
_RULES = [(one["match"], _TYPES[one["name"].removesuffix(".featurelang")]) for one in _GRAMMAR["patterns"]]


class FeaturelangLexer(RegexLexer):
    """Colours specs. Unlike the parser, it takes unfinished text."""

    name = "featurelang"
    aliases = ("featurelang", "fl")
    filenames = ("*.fl",)
    tokens = {"root": [*_RULES, (r"\s+", token.Whitespace)]}  # noqa: RUF012
