"""Installs with pip into temporary folders. Nothing is downloaded, and the environment is not changed."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import featurelang
from featurelang.model.file.container import read_state, write_state
from featurelang.plugin import default_registry
from featurelang.runtime import ModelFileError, PluginError

ROOT = Path(__file__).parents[2]
PACKAGE = ROOT / "examples" / "plugin_package"
DOCUMENTS = ROOT / "examples" / "clustering" / "documents.csv"
OFFLINE = ("--quiet", "--no-deps", "--no-index", "--no-build-isolation", "--disable-pip-version-check")


def python(*arguments, path=(), cwd=None, status=0):
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(map(str, path))}
    command = [sys.executable, *map(str, arguments)]
    done = subprocess.run(command, env=environment, cwd=cwd, capture_output=True, text=True)
    assert done.returncode == status, done.stdout + done.stderr
    return done


def install(source, target):
    python("-m", "pip", "install", *OFFLINE, "--no-compile", "--target", target, source)
    return target


@pytest.fixture(scope="module")
def plugin(tmp_path_factory):
    return install(PACKAGE, tmp_path_factory.mktemp("plugin"))


def test_the_example_passes_its_own_tests(plugin, tmp_path):
    shutil.copytree(PACKAGE / "tests", tmp_path / "tests")
    assert " passed" in python("-m", "pytest", "-q", path=[plugin], cwd=tmp_path).stdout


@pytest.mark.parametrize("part", ["soundex", "fista", "strongest", "centroid", "dirichlet"])
def test_a_spec_uses_each_part(plugin, part, tmp_path):
    spec, model = PACKAGE / "specs" / f"{part}.fl", tmp_path / "model.flm"
    data = ROOT / "examples" / "language_model" / "train.txt" if part == "dirichlet" else DOCUMENTS
    arguments = "train", spec, data, "-o", model, "--test", data, "--json"
    found = json.loads(python("-m", "featurelang", *arguments, path=[plugin]).stdout)
    assert found["test"]["perplexity"] < 15 if part == "dirichlet" else found["test"]["accuracy"] > 0.9
    # This process lacks the plugin. Only what prediction runs is needed to load a model.
    with pytest.raises(featurelang.FeaturelangError, match=f"unknown .*{part}"):
        featurelang.check(spec)
    if part in ("soundex", "centroid"):
        with pytest.raises(PluginError, match=f"needs the .* {part}, from the plugin featurelang-example"):
            featurelang.load(model)
    else:
        assert featurelang.load(model).evaluate(data).log_loss == pytest.approx(found["test"]["log_loss"])
    if part == "strongest":
        assert found["features"] == 40
    if part == "fista":
        best = featurelang.train(spec, data, settings=["optimizer: lbfgs(tolerance=1e-6)"])
        assert found["loss"] == pytest.approx(best.summary.loss, 1e-3)


def distribution(folder, name, code):
    (folder / f"{name}.py").write_text(code)
    (info := folder / f"{name}-1.0.dist-info").mkdir()
    (info / "METADATA").write_text(f"Metadata-Version: 2.1\nName: {name}\nVersion: 1.0\n")
    (info / "entry_points.txt").write_text(f"[featurelang]\n{name} = {name}\n")


RIVAL = """
from featurelang import register_function

@register_function
def lower(text: str) -> str:
    return "the same"

@register_function
def soundex(text: str) -> str:
    return "the same"

@register_function
def backwards(text: str) -> str:
    return text[::-1]
"""


def test_broken_and_clashing_plugins_are_named_and_the_rest_work(plugin, tmp_path):
    distribution(tmp_path, "broken", "import a_library_that_is_missing")
    distribution(tmp_path, "rival", RIVAL)
    (tmp_path / "spec.fl").write_text("label: topic\nbackwards(soundex(words(lower(text))))\n")
    arguments = "train", "spec.fl", DOCUMENTS, "-o", "model.flm", "--test", DOCUMENTS, "--json"
    done = python("-m", "featurelang", *arguments, path=[tmp_path, plugin], cwd=tmp_path)
    assert json.loads(done.stdout)["test"]["accuracy"] > 0.9
    said = " ".join(done.stderr.split())
    assert "plugin broken (broken) cannot be loaded" in said and "a_library_that_is_missing" in said
    assert "lower of the plugin rival is left out: featurelang has one already" in said
    assert "soundex of the plugin rival is left out: featurelang-example has one already" in said


def test_loading_imports_nothing_that_the_file_names(tmp_path, monkeypatch):
    (tmp_path / "named.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w')\n{RIVAL}")
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.chdir(tmp_path)
    featurelang.train("label: y\nlower(x)", [("a", "p"), ("b", "q")]).save("model.flm")
    state = read_state(Path("model.flm"))
    changes = [
        {"plugins": [["function", "backwards", name]]} for name in ("named", "named.py", "named:lower")
    ]
    changes += [{"spec": "label: y\nmodel: named\nx"}, {"spec": "label: y\nnamed(x)"}, {"reader": "named"}]
    for change in changes:
        with open("changed.flm", "wb") as file:
            write_state({**state, **change}, file)
        with pytest.raises((PluginError, ModelFileError), match="named"):
            featurelang.load("changed.flm")
    assert not (tmp_path / "ran").exists() and "named" not in sys.modules
    assert "backwards" not in default_registry().functions


JOB = """
import json, sys
import featurelang, featurelang.testing, featurelang_estimators, featurelang_grammars
from featurelang.plugin import default_registry

model = featurelang.load("model.flm")
homes = [module.__file__ for name, module in sys.modules.items() if name.startswith("featurelang")]
print(json.dumps([model.predict(["A", "B"]), homes, default_registry().problems]))
"""


def lend_kernels(target):
    """Numba keeps a kernel beside its source, and knows that source by its time and size."""
    for file in target.rglob("*.py"):
        for own in (folder / file.relative_to(target) for folder in (ROOT, ROOT / "plugins")):
            if own.is_file() and own.read_bytes() == file.read_bytes():
                shutil.copystat(own, file)
                (file.parent / "__pycache__").mkdir(exist_ok=True)
                for kernel in own.parent.glob(f"__pycache__/{own.stem}.*.nb[ic]"):
                    shutil.copy(kernel, file.parent / "__pycache__")


@pytest.mark.parametrize("route", ["wheel", "git"])
def test_an_installed_copy_works_from_another_folder(route, tmp_path):
    if route == "wheel":
        python("-m", "pip", "wheel", *OFFLINE, "--wheel-dir", tmp_path, ROOT)
        (source,) = tmp_path.glob("*.whl")
    elif (ROOT / ".git").exists():
        source = f"git+{ROOT.as_uri()}"
    else:
        pytest.skip("this is not a git checkout")
    target = install(source, tmp_path / "site")
    assert all(item.name.startswith("featurelang") or item.name == "bin" for item in target.iterdir())
    spec, data = "label: y\nmodel: naive_bayes\nlower(x)\n", "x,y\na,p\nb,q\n"
    featurelang.train(spec + "data: csv", data).predict(["a"])  # Compiles any kernel that there is to lend.
    lend_kernels(target)
    (work := tmp_path / "work").mkdir()
    (work / "spec.fl").write_text(spec)
    (work / "data.csv").write_text(data)
    # -S keeps out the .pth file through which an editable install finds the checkout.
    places = {"path": [target, Path(np.__file__).parents[1]], "cwd": work}
    script = target / "bin" / "featurelang"
    python("-S", script, "train", "spec.fl", "data.csv", "-o", "model.flm", **places)
    assert python("-S", script, "predict", "model.flm", "data.csv", **places).stdout.split()[1:] == [
        "a,p,p",
        "b,q,q",
    ]
    labels, homes, problems = json.loads(python("-S", "-c", JOB, **places).stdout)
    assert labels == ["p", "q"] and not problems
    assert all(Path(home).is_relative_to(target) for home in homes)
