"""The reference page, the packages' `__all__` and what the docs import must agree."""

import importlib
import re
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
PACKAGES = ["plugin", "extract", "sparse", "table", "runtime", "language", "labels"]


def stable_names(package):
    module = importlib.import_module(f"featurelang.{package}")
    return {name for name in module.__all__ if hasattr(module, name)}


def documented_names(package):
    sections = (ROOT / "docs/reference.md").read_text("utf-8").split("\n## ")
    own = "".join(section for section in sections if section.startswith(f"`featurelang.{package}`"))
    tables = re.findall(r"^\| Name \|.*\n((?:\|.*\n)+)", own, re.MULTILINE)
    first_cells = [row.split("|")[1] for table in tables for row in table.splitlines()]
    return set(re.findall(r"`(\w+)`", " ".join(first_cells)))


@pytest.mark.parametrize("package", PACKAGES)
def test_the_page_lists_exactly_the_stable_names(package):
    assert documented_names(package) == stable_names(package)


@pytest.mark.parametrize("package", PACKAGES)
def test_docs_and_examples_show_only_stable_names(package):
    files = [*ROOT.glob("docs/*.md"), *ROOT.glob("examples/**/*.md"), *ROOT.glob("examples/**/*.py")]
    text = "\n".join(file.read_text("utf-8") for file in files)
    imported = re.findall(rf"from featurelang\.{package} import (\([^)]*\)|.*)", text)
    shown = {*re.findall(r"\w+", " ".join(imported)), *re.findall(rf"featurelang\.{package}\.(\w+)", text)}
    assert shown <= stable_names(package)
