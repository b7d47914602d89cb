"""Cells run in a real IPython shell, in one process of its own and with no kernel or browser."""

import json
import re
import subprocess
import sys
from pathlib import Path

import pytest

NOTEBOOK = Path(__file__).parents[2] / "examples/notebook/counts_to_crf.ipynb"
RUNNER = """
import json, sys
from IPython.core.interactiveshell import InteractiveShell
from IPython.utils.capture import capture_output

shell, shown = InteractiveShell.instance(), {}
shell.display_formatter.active_types = shell.display_formatter.format_types
for name, cell in json.load(sys.stdin).items():
    with capture_output() as caught:
        ran = shell.run_cell(cell)
        html = shell.display_formatter.format(ran.result)[0].get("text/html", "")
    shown[name] = {"failed": not ran.success, "html": html, "text": caught.stdout, "warnings": caught.stderr}
json.dump(shown, sys.stdout)
"""
ODD = "<script>$x$</script>"
OWN_CELLS = {
    "import": f"import featurelang\nodd = {ODD!r}\nrows = [dict(x=odd, y=odd), dict(x='b', y='q')] * 20",
    "magic": "%%featurelang\nlabel: y\nx\n",
    "typo": "%%featurelang\nlabel: y\nsufix(x, 2)\nlowr(x)\n",
    "kept": "print(repr(spec))",
    "error": "featurelang.train('label: y\\nx', [{'y': 'p', '\\x1b[31m': 1}])",
    "bug": "1 / 0",
    "counts": "own = featurelang.Workbench(spec)\nown.load(rows)\nown.count('x')",
    "curve": "own.curve()",
    "check": "featurelang.check(spec + f'x = {odd!r}', rows)",
    "comparison": "featurelang.compare(spec, rows, dev=rows, tries=[f'x = {odd!r}'])",
    "expectations": "featurelang.train(spec, rows).expectations(rows)",
    "explanation": "featurelang.train(spec, rows).explain(rows[:1])",
    "entities": """
texts = [dict(text=f"See {name} now", spans=[dict(start=4, end=7, label=odd)]) for name in ["Ann", "Bob"] * 9]
finder = featurelang.train("data: entities\\nmodel: crf\\nword\\nbias\\nentity[-1]", texts)
finder.entities("See Ann now " + odd)""",
    "documents": "finder.entities(['See Bob', odd])",
}


def lesson():
    return [cell for cell in json.loads(NOTEBOOK.read_bytes())["cells"] if cell["cell_type"] == "code"]


@pytest.fixture(scope="module")
def shown(tmp_path_factory):
    pytest.importorskip("IPython")
    cells = OWN_CELLS | {f"lesson {at}": "".join(cell["source"]) for at, cell in enumerate(lesson())}
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("IPYTHONDIR", str(tmp_path_factory.mktemp("ipython")))
        command = [sys.executable, "-c", RUNNER]
        done = subprocess.run(
            command, input=json.dumps(cells), cwd=NOTEBOOK.parent, capture_output=True, text=True
        )
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


def test_the_notebook_has_no_outputs_and_runs(shown):
    assert not any(cell["outputs"] or cell["execution_count"] for cell in lesson())
    for at in range(len(lesson())):
        own = shown[f"lesson {at}"]
        assert not own["failed"], own["text"]
        assert ".py:" not in own["text"] + own["warnings"]
    assert any(one["warnings"].startswith("warning: ") for one in shown.values())


def test_a_cell_defines_a_spec_unless_it_has_a_mistake(shown):
    assert shown["kept"]["text"] == repr("label: y\nx\n") + "\n"


def test_our_errors_have_a_caret_and_no_frames(shown):
    lines = shown["typo"]["text"].splitlines()
    assert lines[:3] == ["SpecError: <spec>:2: unknown function sufix", "  sufix(x, 2)", "  ^^^^^"]
    assert len(lines) == 8 and lines[-1] == "  Did you mean lower?"
    assert shown["error"]["failed"] and not re.search("\x1b|Traceback", shown["error"]["text"])
    assert "Traceback" in shown["bug"]["text"]


@pytest.mark.parametrize("name", ["counts", "check", "comparison", "expectations", "explanation"])
def test_a_result_is_a_table_in_which_users_text_stays_text(shown, name):
    html = shown[name]["html"]
    assert "<table>" in html and "&lt;script&gt;" in html and "<script>" not in html
    assert "mathjax_ignore" in html


def test_a_learning_curve_is_a_table_and_a_plot(shown):
    html = shown["curve"]["html"]
    assert len(re.search('points="(.*?)"', html)[1].split()) == html.count("<tr>") - 1 > 2


def test_entities_are_highlighted_in_their_text(shown):
    html = shown["entities"]["html"]
    assert re.search(r">See <mark[^>]*>Ann <small><bdi>&lt;script[^<]*</bdi></small></mark> now ", html)
    assert re.search(r"See <mark[^>]*>Bob", shown["documents"]["html"])
    assert "<script>" not in html + shown["documents"]["html"]
