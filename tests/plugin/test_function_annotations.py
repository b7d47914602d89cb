import re
from pathlib import Path

import pytest

from featurelang.extract import Mode
from featurelang.language import Kind, Parameter
from featurelang.plugin import (
    Amounts,
    Numbers,
    Option,
    Real,
    RealNumbers,
    Registry,
    Tally,
    Texts,
    Values,
    per_sequence,
    sequential,
    vectorised,
)
from featurelang.runtime import FeaturelangWarning, State
from featurelang.table import Table


def described(function):
    registry = Registry()
    registry.add("function", "f", function)
    return registry.functions["f"]


def test_parameters():
    def f(
        a: str,
        b: "float",
        t: bool,
        s: frozenset[str],
        n: int,
        p: re.Pattern[str],
        file: Path,
        *rest: str,
        sign: Option[str | None] = None,
    ) -> str:
        """One
        line.

        More."""

    signature = described(f).signature
    assert signature.summary == "One line."
    assert signature.parameters == (
        Parameter("a", Kind.TEXT),
        Parameter("b", Kind.NUMBER),
        Parameter("t", Kind.TEST),
        Parameter("s", Kind.SET),
        Parameter("n", option=int),
        Parameter("p", option=re.Pattern),
        Parameter("file", option=Path),
        Parameter("rest", Kind.TEXT, variadic=True),
        Parameter("sign", option=str, required=False, keyword_only=True),
    )


def plain(x: str) -> int | None: ...
def bag(x: str) -> list[str] | None: ...
@vectorised
def batch(x: list[float]) -> list[bool | None]: ...
@vectorised
def batch_bags(x: list[str]) -> list[list[str]]: ...
@vectorised
def batch_column(x: list[str]) -> Texts: ...
@per_sequence
def by_sequence(x: list[str | None]) -> list[float]: ...
@sequential
def across(*, table: Table) -> Numbers: ...
def weighed(x: Values) -> Amounts: ...
def embedded(x: Texts) -> RealNumbers: ...
def amount(x: Amounts) -> Real: ...


@pytest.mark.parametrize(
    ("function", "mode", "result", "traits"),
    [
        (plain, Mode.VALUE, Kind.NUMBER, ""),
        (bag, Mode.VALUE, Kind.TEXT, "bag"),
        (batch, Mode.BATCH, Kind.TEST, ""),
        (batch_bags, Mode.BATCH, Kind.TEXT, "bag"),
        (batch_column, Mode.BATCH, Kind.TEXT, ""),
        (by_sequence, Mode.SEQUENCE, Kind.NUMBER, "sequential"),
        (across, Mode.SEQUENCE_COLUMNS, Kind.NUMBER, "sequential table"),
        (weighed, Mode.COLUMNS, None, "valued"),
        (embedded, Mode.COLUMNS, Kind.NUMBER, "valued"),
        (amount, Mode.COLUMNS, Kind.TEST, "valued keeps"),
    ],
)
def test_modes_and_results(function, mode, result, traits):
    found = described(function)
    signature = found.signature
    flags = {
        "bag": found.returns_bag,
        "table": found.takes_table,
        "sequential": signature.sequential,
        "valued": signature.valued,
        "keeps": any(parameter.keeps_amounts for parameter in signature.parameters),
    }
    assert (found.mode, signature.result) == (mode, result)
    assert {name for name, flag in flags.items() if flag} == set(traits.split())


def test_classes():
    class Learnt:
        @staticmethod
        def learn(tally: Tally, floor: float = 0.5) -> State: ...
        @vectorised
        def __call__(self, x: list[str], n: int = 1) -> list[str]: ...

    class FromFile:
        @staticmethod
        def learn(file: Path) -> State: ...
        def __call__(self, x: str) -> str: ...

    learnt, from_file = described(Learnt), described(FromFile)
    assert [parameter.name for parameter in learnt.signature.parameters] == ["x", "n", "floor"]
    assert (learnt.signature.learnt, learnt.learning_options, learnt.mode) == (True, ("floor",), Mode.BATCH)
    assert (from_file.signature.learnt, from_file.learning_options) == (False, ("file",))


def untyped(x) -> str: ...
def no_result(x: str): ...
def mixed(x: Texts, y: str) -> Texts: ...
@vectorised
def not_lists(x: str) -> list[str]: ...
def no_first(n: int) -> Values: ...
def unknown(x: "Nowhere") -> str: ...  # noqa: F821


@pytest.mark.parametrize(
    ("function", "words"),
    [
        (untyped, "parameter x must be annotated as str"),
        (no_result, "result must be annotated"),
        (mixed, "parameter y must be annotated as Texts"),
        (not_lists, r"list\[str\]"),
        (no_first, "first parameter"),
        (unknown, "Nowhere"),
        (dict, "static method learn"),
        (3, "not a function"),
    ],
)
def test_an_invalid_function_is_named_and_left_out(function, words):
    registry = Registry()
    with pytest.warns(FeaturelangWarning, match=f"the function f .*{words}"):
        registry.add("function", "f", function)
    assert not registry.functions
