"""Runs the examples in the README and the docs.

Each page runs from top to bottom in a folder of its own, beside a copy of examples/. What happens to a
fenced block depends on the words after its opening fence:

    python          runs as a doctest if it has `>>>`, and otherwise as a script; a page has one namespace
    fl              must pass `featurelang.check`
    console         each `$ featurelang …` line must succeed
    … file=NAME     is written to NAME, and a Python block is then not run
    … skip          is left out, as is any other block
"""

import doctest
import os
import re
import shutil
import subprocess
import sysconfig
from pathlib import Path

import pytest

import featurelang

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
BLOCK = re.compile(r"^```(?P<language>\w*)(?P<options>[^\n]*)\n(?P<text>.*?)^```$", re.MULTILINE | re.DOTALL)
pages = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


def run_python(text, namespace, page, line):
    if ">>>" not in text:
        exec(compile("\n" * line + text, str(page), "exec"), namespace)
        return
    test = doctest.DocTestParser().get_doctest(text, namespace, page.name, str(page), line)
    runner = doctest.DocTestRunner(verbose=False, optionflags=doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE)
    report = []
    runner.run(test, out=report.append, clear_globs=False)
    assert not report, "".join(report)
    namespace.update(test.globs)


def run_commands(text):
    path = os.pathsep.join([sysconfig.get_path("scripts"), os.environ.get("PATH", "")])
    for command in re.findall(r"^\$ (featurelang .*)", text.replace("\\\n", " "), re.MULTILINE):
        done = subprocess.run(
            command, shell=True, env=os.environ | {"PATH": path}, input="", capture_output=True, text=True
        )
        assert done.returncode == 0, f"{command}\n{done.stderr}"


@pytest.fixture
def own_registry(monkeypatch):
    """Keeps the functions that a page registers from other tests."""
    monkeypatch.setattr("featurelang.plugin.loading.registry._default", None)


@pages
@pytest.mark.filterwarnings("ignore::featurelang.FeaturelangWarning")
def test_examples_run(page, tmp_path, monkeypatch, own_registry):
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    monkeypatch.chdir(tmp_path)
    source, namespace = page.read_text("utf-8"), {"__name__": "__main__"}
    for block in BLOCK.finditer(source):
        language, text, options = block["language"], block["text"], block["options"].split()
        if "skip" in options:
            continue
        names = [option.removeprefix("file=") for option in options if option.startswith("file=")]
        for name in names:
            Path(name).parent.mkdir(parents=True, exist_ok=True)
            Path(name).write_text(text, "utf-8")
        if language == "python" and not names:
            run_python(text, namespace, page, source.count("\n", 0, block.start("text")))
        elif language == "fl":
            featurelang.check(text)
        elif language == "console":
            run_commands(text)


@pages
def test_links_lead_to_files(page):
    prose = re.sub(r"`[^`\n]*`", "", BLOCK.sub("", page.read_text("utf-8")))
    targets = re.findall(r"\]\(([^):#\s]+)(?:#[^)]*)?\)", prose)
    assert [target for target in targets if not (page.parent / target).exists()] == []


@pages
def test_links_lead_to_headings(page):
    def anchors(path):
        headings = re.findall(r"^#+ (.*)", BLOCK.sub("", path.read_text("utf-8")), re.MULTILINE)
        return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}

    links = re.findall(r"\]\(([^):#\s]*)#([^)]*)\)", BLOCK.sub("", page.read_text("utf-8")))
    assert [link for link in links if link[1] not in anchors(page.parent / (link[0] or page.name))] == []
