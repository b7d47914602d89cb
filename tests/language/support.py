from pathlib import Path

from featurelang.language import check, parse, render
from featurelang.plugin import Option, Registry, default_registry
from featurelang.runtime import SourceText


def join(first: str = "a", *rest: str, separator: Option[str] = "-", twice: Option[bool] = False) -> str:
    return separator.join([first, *rest]) * (1 + twice)


def choose(word: bool, x: float = 1, other: str | None = None) -> float:
    return x if word else len(other or "")


_extra = Registry()
_extra.add("function", "join", join)
_extra.add("function", "choose", choose)
SIGNATURES = {**default_registry().signatures, **_extra.signatures}

TAGGING = {
    "fields": ("word", "pos", "lemma", "x", "text", "chunk"),
    "label_values": ("B-NP", "I-NP", "O", "pos"),
    "default_label": "chunk",
    "sequences": True,
}


def document(text):
    return parse(SourceText("spec.fl", text))


def checked(text, **known):
    return check(document(text), SIGNATURES, folder=Path(), **known)


def expressions(text, **known):
    return [template.expression for template in checked(text, **(TAGGING | known)).templates]


def rendered(text, **known):
    return [render(expression) for expression in expressions(text, **known)]
