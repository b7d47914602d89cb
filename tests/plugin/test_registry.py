import subprocess
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, Protocol

import pytest

from featurelang.language import Field, check, parse
from featurelang.plugin import KINDS, Registry, Smoother, Templates, default_registry, hookimpl
from featurelang.runtime import FeaturelangWarning, PluginError, SourceText, SpecError


@dataclass
class Options:
    n: int = 1
    rate: float | None = 0.5
    on: bool = False
    name: str = ""
    pairs: Literal["all", "seen"] | None = None
    sizes: Sequence[int] = ()
    words: list[str] | None = None
    bounds: tuple[float, str] = (0, "a")
    file: Path | None = None
    inner: Smoother | None = None
    spare: Templates = ()
    callback: Callable[[], None] | None = None
    limit: str | int = 0


def names(*columns: str, limit: int | None = None):
    """Some columns."""
    return columns, limit


def positive(c: float):
    if c <= 0:
        raise ValueError("c must be positive")
    return 1 / (c - 1)


class Base(Protocol):
    pass


class Bare(Base):
    pass


@pytest.fixture
def registry():
    registry = Registry()
    for kind in ("smoother", "penalty"):
        for name, factory in {"options": Options, "names": names, "positive": positive, "bare": Bare}.items():
            registry.add(kind, name, factory)
    registry.add("model", "crf", Bare)
    return registry


def build(registry, text, kind="smoother"):
    document = parse(SourceText("spec.fl", f"\n{kind}: {text}"))
    spec = check(document, {}, folder=Path("here"), fields=["word", "pos"])
    return registry.build(kind, document.settings[kind], spec.expressions, spec.folder)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("options", Options()),
        ("options(1e3, none, True, latin-1)", Options(1000, None, True, "latin-1")),
        ('options(name="none", pairs=seen, rate=-2)', Options(name="none", pairs="seen", rate=-2.0)),
        ("options(sizes=[1, 2,], words=[a, `b c`])", Options(sizes=(1, 2), words=["a", "b c"])),
        ('options(bounds=[1, 2], file="a.txt")', Options(bounds=(1.0, "2"), file=Path("here/a.txt"))),
        ("options(inner=options(inner=positive(3)), limit=7)", Options(inner=Options(inner=0.5), limit=7)),
        ("options(spare=word[-1..0])", Options(spare=(Field("word", -1), Field("word")))),
        ("names(word, _, `a b`, c, 07, limit=2)", (("word", "_", "a b", "c", "07"), 2)),
    ],
)
def test_options_are_read_by_their_annotations(registry, text, expected):
    assert build(registry, text) == expected


def test_templates_as_an_option(registry):
    (pair,) = build(registry, "options(spare=pos & pos[1])").spare
    assert pair.operands == (Field("pos"), Field("pos", 1))
    assert build(registry, "options(spare=[word, pos &\n pos[1]])").spare == (Field("word"), pair)


def test_penalties_add(registry):
    assert registry.build_text("penalty", "positive(2) + positive(3)").parts == (1, 0.5)


@pytest.mark.parametrize(
    ("text", "marked", "words"),
    [
        ("optoins(1)", "optoins", "Did you mean options?"),
        ("crf", "crf", "Write model: crf"),
        ('"options"', '"options"', "smoother's name"),
        ("options(rat=1)", "rat", "Did you mean rate?"),
        ("options(callback=none)", "callback", "no option callback"),
        ("options(1.5)", "1.5", "whole number"),
        ("options(pairs=sen)", "sen", "Did you mean seen?"),
        ("options(on=1)", "1", "true or false"),
        ("options(sizes=[1, a])", "a", "whole number"),
        ("options(1, n=2)", "n=2", "twice"),
        ("options(n=2, 1)", "1", "without a name"),
        ("options(inner=nmes)", "nmes", "Did you mean names?"),
        ("options(spare=[word, pos & wrod])", "wrod", "Did you mean word?"),
        ("positive", "positive", "needs its option c"),
        ("positive(2, 3)", "3", "too many"),
        ("bare(2)", "2", "no options"),
        ("options(inner=positive(0))", "positive(0)", "c must be positive"),
        ("bare + bare", "bare + bare", "only penalties"),
    ],
)
def test_a_mistake_in_a_setting(registry, text, marked, words):
    with pytest.raises(SpecError) as caught:
        build(registry, text)
    assert (caught.value.where.text, str(caught.value.where)) == (marked, "spec.fl:2")
    assert words in str(caught.value)


def test_a_factory_that_crashes_is_named(registry):
    with pytest.raises(PluginError, match=r"smoother positive .* ZeroDivisionError"):
        build(registry, "positive(1)")


def test_entries(registry):
    entries = {entry.name: entry for entry in registry.entries("smoother")}
    assert (entries["names"].summary, entries["options"].summary) == ("Some columns.", "")
    assert list(map(str, entries["names"].options)) == [
        "*columns: text",
        "limit: whole number or none = none",
    ]
    assert entries["options"].options[4].choices == ("all", "seen")


def test_a_faulty_plugin_keeps_its_sound_parts(registry):
    class Faulty:
        @hookimpl
        def featurelang_smothers(self): ...

        @hookimpl
        def featurelang_readers(self):
            raise RuntimeError("no readers today")

        @hookimpl
        def featurelang_estimators(self):
            return {"crf": Options, "fine": Options, "a b": Options}

    with pytest.warns(FeaturelangWarning) as warned:
        registry.add_plugin(Faulty())
    assert len(warned) == len(registry.problems) == 4
    assert all("Faulty" in problem for problem in registry.problems)
    assert "Did you mean featurelang_smoothers?" in registry.problems[0]
    assert {entry.name: entry.factory for entry in registry.entries("model")} == {
        "crf": Bare,
        "fine": Options,
    }


QUICK = """from featurelang.plugin import register_function

@register_function
def reverse(text: str) -> str:
    return text[::-1]
"""


def test_a_plugin_file(registry, tmp_path):
    path = tmp_path / "quick.py"
    path.write_text(QUICK)
    registry.load_file(path)
    registry.load_file(path)
    assert [(entry.name, entry.provider) for entry in registry.entries("function")] == [
        ("reverse", "quick.py")
    ]
    assert not registry.problems
    assert "reverse" not in default_registry().functions


def test_a_plugin_file_that_fails(registry, tmp_path):
    path = tmp_path / "quick.py"
    with pytest.raises(PluginError, match="exists"):
        registry.load_file(path)
    path.write_text("\n1 / 0")
    with pytest.raises(PluginError, match=r"quick\.py:2: .*ZeroDivisionError"):
        registry.load_file(path)
    path.write_text("def forgotten(text: str) -> str: ...")
    with pytest.warns(FeaturelangWarning, match="registers nothing"):
        registry.load_file(path)


def test_installed_plugins_do_not_take_one_another_down(tmp_path, monkeypatch):
    modules = {
        "a_broken": "import nothing_of_the_kind",
        "a_clash": QUICK.replace("reverse", "lower"),
        "a_good": QUICK,
    }
    for name, code in modules.items():
        (tmp_path / f"{name}.py").write_text(code)
        (info := tmp_path / f"{name}-1.dist-info").mkdir()
        (info / "METADATA").write_text(f"Name: {name}\nVersion: 1\n")
        (info / "entry_points.txt").write_text(f"[featurelang]\nit = {name}\n")
    monkeypatch.syspath_prepend(tmp_path)
    registry = Registry()
    with pytest.warns(FeaturelangWarning):
        registry.load_installed()
    providers = {entry.name: entry.provider for entry in registry.entries("function")}
    assert (providers["lower"], providers["reverse"]) == ("featurelang", "a_good")
    broken, clash = registry.problems
    assert "a_broken" in broken
    assert "a_clash" in clash


def test_the_built_in_plugins_load_cleanly_and_lightly():
    code = (
        "import sys, featurelang.plugin as p; r = p.default_registry()\n"
        "assert 'featurelang_selectors' not in sys.modules and all(map(r.entries, p.KINDS))\n"
        "print(r.problems, {'numba', 'scipy', 'lark'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "[] set()\n"
    assert all(
        str(one) for kind in KINDS for entry in default_registry().entries(kind) for one in entry.options
    )
