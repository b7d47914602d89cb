import os
import re
import signal
import sys
from functools import partial
from itertools import pairwise
from pathlib import Path

import pytest
from prompt_toolkit.completion import CompleteEvent
from prompt_toolkit.document import Document
from rich.console import Console

import featurelang
from featurelang.console.repl.commands import COMMANDS
from featurelang.console.repl.completion import WorkbenchCompleter
from featurelang.console.repl.prompting import Highlighter
from featurelang.console.views.plots import Axis, Plot

DOCS = Path(__file__).parents[2] / "docs"
LOAD = ":load examples/tutorial/tagged.txt\n"


def test_the_tutorial_improves_and_saves_a_tagger(run_in_tutorial):
    page = (DOCS / "tutorial.md").read_text(encoding="utf-8")
    output = run_in_tutorial(script="\n".join(re.findall(r"^fl> (.*)", page, re.M))).stdout
    for exact in (r"^It is \w+\.|^The change.*", r"^\S.*: [\d,]+ features?, covers.*", r"^Saved.*"):
        assert re.findall(exact, output, re.M) == re.findall(exact, page, re.M) != []
    shown, printed = (list(map(float, re.findall(r"^the spec +([\d.]+)", x, re.M))) for x in (page, output))
    assert printed == pytest.approx(shown, abs=2) and printed[-1] > printed[0] + 30
    assert max(map(len, output.splitlines())) <= 80
    tagger = featurelang.load("tagger.flm")
    assert tagger.spec == Path("tagger.fl").read_text()
    assert tagger.predict(["The", "sailors", "rested", "."]) == ["DET", "NOUN", "VERB", "PUNCT"]
    exec(re.search(r"```python skip\n(.*?)```", page, re.S)[1], {})  # It needs the model just saved.


def test_the_manual_lists_every_command_and_its_example_runs(run_in_tutorial, capsys):
    page = (DOCS / "repl.md").read_text(encoding="utf-8")
    assert set(re.findall(r"^\| `:(\w+)", page, re.M)) == set(COMMANDS)
    exec(re.search(r"```python\n(.*?)```", page, re.S)[1], {})
    assert capsys.readouterr().out.startswith("penalty: l2(scale=")


def test_the_other_commands(run_in_tutorial, tagger):
    steps = {
        ":dev examples/tutorial/*.txt": "Development data: 887 examples",
        ":train": "iteration",
        ":eval length(word)": "length(word)  examples",
        ":errors 3 zebra": "No error matches zebra.",
        ":top 3 tag[-1]=DET": "tag[-1]=DET & tag=NOUN",
        ":count word": "rank (log scale)",
        ":cur": "training examples (log scale)",
        ":explain The dog": 'word="The"',
        ":drop word": "Removed word",
        ":undo": "Undid dropping word",
        ":plugins lbfgs": "tolerance",
        ":help try": "until :keep",
        "word in {the,  # a comment\n  a}": "word in {",
        ":try suffix(\n  word, 2)": "95% interval",
    }
    output = run_in_tutorial(
        script=tagger + LOAD + "\n# nothing\n" + "\n".join(steps) + "\n:quit\n:nonsense"
    ).stdout
    for expected in steps.values():
        assert expected in output


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("sufix(word, 2)", "Did you mean suffix?"),
        ('word = "a', "never closed"),
        (":trian", "Did you mean :train?"),
        (":e", ":eval or :errors or :explain"),
        ("train", "For the command, write :train."),
        (":try", ":try takes STATEMENT"),
        (":errors 0", "a number from 1 up"),
        (":load missing.txt", "missing.txt: cannot read"),
        (":load ''", "a file's name"),
        (":drop lower(word)", "the spec has no lower(word)"),
        (":save examples/tutorial/tagged.txt", "would overwrite the input"),
    ],
)
def test_a_script_stops_at_its_first_error(run_in_tutorial, tagger, line, message):
    result = run_in_tutorial(script=f"{tagger}{LOAD}{line}\n:save late.fl\n", status=2)
    assert "error: <stdin>:7: " in result.stderr and message in result.stderr
    assert not Path("late.fl").exists()


@pytest.mark.parametrize("ending", ["\n", ""])
def test_the_lines_after_a_bare_try_are_one_variant(run_in_tutorial, tagger, ending):
    lines = "shape(word)\nsuffix(word,\n\n  2)\n"
    output = run_in_tutorial(script=f"{tagger}{LOAD}:try\n{lines}{ending}:keep\n:save both.fl\n").stdout
    assert output.count("95% interval") == 1 and Path("both.fl").read_text() == tagger + lines


def test_tune_names_no_setting_where_the_change_is_noise(run_in_tutorial):
    Path("noise.csv").write_text("x,y\n" + "p,a\np,b\nq,a\nq,b\n" * 20)
    output = run_in_tutorial(
        script="label: y\nx\npenalty: l2(0.01)\n:load noise.csv\n:dev noise.csv\n:tune\n"
    ).stdout
    assert "No other penalty beats the spec's by more than noise." in output


def test_markup_in_data_stays_text(run_in_tutorial, monkeypatch):
    monkeypatch.setenv("FORCE_COLOR", "1")
    lines = ["[/red] [bold]", "\x1b]0;title\x07 \x1b[2J", "[/red] \x1b[2J", "[/red] [bold]"]
    Path("odd.txt").write_text("\n\n".join(lines * 10))
    script = ":load odd.txt\nword\n:eval\n:errors\n:explain\n:top\n:count word\n:predict [/red]\n"
    output = run_in_tutorial(script="data: columns(word, tag)\nlabel: tag\n" + script).output
    assert "[/red]" in output and "[bold]" in output and "\\u001b[2J" in output
    assert not {"\x1b", "\x07"} & set(re.sub(r"\x1b\[[\d;]*m", "", output))


@pytest.mark.parametrize(
    ("typed", "offered"),
    [
        (":ab", ":ablate"),
        ("pen", "penalty: "),
        ("lower(ta", "tag"),
        (":try word & suf", "suffix("),
        ("KN", "KNOWN"),
        ("smoother: knes", "kneser_ney"),
        ("smoother: backoff(abs", "absolute"),
        ("penalty: l1(1) + gau", "gaussian"),
        ("optimizer: lbfgs(memory=3, tol", "tolerance="),
        ("model: crf(pairs=s", "seen"),
        ("word & tag[-1]=VE", "VERB"),
        (":load examples/tut", "orial/"),
        ('lines("examples/tutorial/t', "agged.txt"),
        (":plugins witt", "witten_bell"),
    ],
)
def test_completion(run_in_tutorial, tagger, tagged, typed, offered):
    bench = featurelang.Workbench(tagger + "KNOWN := {word where tag=DET}")
    bench.load(tagged)
    bench.state("bias")
    found = WorkbenchCompleter(bench).get_completions(Document(typed), CompleteEvent())
    assert [one.text for one in found] == [offered]


def test_highlighting_takes_unfinished_text():
    text = ':try suffix(word, 2) = "in'
    pieces = Highlighter().lex_document(Document(text))(0)
    assert "".join(piece for _, piece in pieces) == text
    styles = {piece: style.rpartition(".")[2] for style, piece in pieces}
    assert (styles[":try"], styles["suffix"], styles['"in']) == ("class:command", "builtin", "string")


def test_a_plot_runs_from_corner_to_corner():
    console = Console(width=40)
    with console.capture() as captured:
        console.print(Plot(Axis("x", [1, 10, 100], logarithmic=True), Axis("y", [0, 1, 2])))
    rows = captured.get().splitlines()[1:9]
    ends = [len(row) for row in rows]
    assert rows[0].startswith("2 ┤") and rows[-1].startswith("0 ┤") and rows[-1][3] != " "
    assert ends[0] == 39 and all(4 <= above - below <= 5 for above, below in pairwise(ends))


@pytest.fixture
def terminal(run_in_tutorial, tagger):
    pexpect = pytest.importorskip("pexpect")
    Path("tagger.fl").write_text(tagger)
    Path("endless.py").write_text(
        "import time\nimport featurelang\n\n\n@featurelang.register_function\n"
        "def endless(text: str) -> str:\n"
        "    print('begun', flush=True)\n    time.sleep(600)\n    return text\n"
    )
    children = []

    def start(state):
        arguments = ["repl", "tagger.fl", "examples/tutorial/tagged.txt", "--plugin", "endless.py"]
        env = os.environ | {"TERM": "xterm", "NO_COLOR": "1", "XDG_STATE_HOME": str(Path(state).resolve())}
        env["PROMPT_TOOLKIT_NO_CPR"] = "1"
        # Tests that a shell runs in the background would hand down an ignored Ctrl-C.
        heed = partial(signal.signal, signal.SIGINT, signal.SIG_DFL)
        command = sys.executable, ["-m", "featurelang", *arguments]
        children.append(pexpect.spawn(*command, 120, env=env, encoding="utf-8", preexec_fn=heed))
        await_prompt(children[-1])
        return children[-1]

    yield start
    for child in children:
        child.close(force=True)


def await_prompt(child):
    """A new prompt turns bracketed paste on, which a redrawn one does not."""
    child.expect_exact("\x1b[?2004h")


def enter(child, keys, expected):
    child.send(keys)
    child.expect_exact(expected)
    await_prompt(child)


def test_completion_and_ctrl_c_in_a_terminal(terminal):
    child = terminal("state")
    child.send("capit\t")
    child.expect_exact("alized")
    enter(child, "word)\r", "covers")
    child.send(":try endless(word)\r")
    child.expect_exact("begun")
    enter(child, "\x03", "Stopped.")
    enter(child, "wrod\r", "Did you mean word?")
    enter(child, "half a line\x03", "half a line")
    enter(child, "suffix(word,\r2)\r", "covers")
    enter(child, ":try\rshape(word)\rword[1]\r\r", "95% interval")
    enter(child, ":eval\r", "accuracy")
    child.send("\x04")
    child.expect(r"tag\[-1\]\s+capitalized\(word\)\s+suffix\(word,\s+2\)")
    child.read()
    assert child.wait() == 0
    assert "+:try endless(word)" in Path("state/featurelang/history").read_text()


def test_history_that_cannot_be_written_is_no_error(terminal):
    child = terminal("tagger.fl")
    enter(child, ":help spec\r", "Show the spec.")
    enter(child, "\x1b[A\r", "Show the spec.")
    child.send(":quit\r")
    assert "rror" not in child.read() and child.wait() == 0


def test_switching_model_drops_what_the_new_one_would_ignore(run_in_tutorial, tagger):
    script = f"{tagger}penalty: l2(0.1)\n{LOAD}model: hmm\n:save hmm.fl\n:eval\n:undo\n:save crf.fl\n"
    assert "Removed penalty: l2(0.1)" in run_in_tutorial(script=script).stdout
    assert Path("hmm.fl").read_text() == tagger.replace("crf", "hmm")
    assert Path("crf.fl").read_text() == f"{tagger}penalty: l2(0.1)\n"


def test_an_arpa_name_gets_an_arpa_file(run_in_tutorial, tagger):
    run_in_tutorial(script=f"data: tokens\nmodel: ngram(2)\n{LOAD}:save words.arpa\n")
    assert Path("words.arpa").read_text().startswith("\\data\\")
    assert (
        "arpa files hold ngram models"
        in run_in_tutorial(script=f"{tagger}{LOAD}:save tagger.arpa\n", status=2).stderr
    )


def test_a_model_is_not_saved_over_a_table(run_in_tutorial, tagger):
    Path("other.csv").write_text("a,b\n")
    assert "would hold a model" in run_in_tutorial(script=f"{tagger}{LOAD}:save other.csv\n", status=2).stderr
    assert Path("other.csv").read_text() == "a,b\n"
