"""Each limit is met by a real process under a cap on memory and processor time."""

import random
import subprocess
import sys

import pytest

CAPPED = """
import resource
resource.setrlimit(resource.RLIMIT_DATA, (2 << 30, 2 << 30))
resource.setrlimit(resource.RLIMIT_CPU, (90, 90))  # Enough to compile the kernels too.
from featurelang.console.main import main
main()
"""
DOUBLING = "d0 := text\n" + "".join(f"d{n + 1} := concat(d{n}, d{n})\n" for n in range(60)) + "d60"


def capped(folder, *arguments):
    command = [sys.executable, "-c", CAPPED, *arguments, "--threads", "2"]
    return subprocess.run(command, cwd=folder, capture_output=True, text=True)


def train(folder, spec, rows, data="csv"):
    (folder / "spec.fl").write_text(f"data: {data}\nlabel: label\n{spec}\n")
    separator, header = (",", ["text,label"]) if data == "csv" else (" ", [])
    (folder / "data").write_text("\n".join(header + [separator.join(map(str, row)) for row in rows]))
    return capped(folder, "train", "spec.fl", "data")


def words(count, first=0):
    return " ".join(f"w{number}" for number in range(first, first + count))


TWO = [("a", "x"), ("b", "y")]
REFUSED = {
    "nesting": ("(" * 5000 + "text" + ")" * 5000, lambda: TWO, "100"),
    "templates": ("prefix(text, 1..1000) & suffix(text, 1..1000)", lambda: TWO, "200,000"),
    "nodes": (DOUBLING, lambda: TWO, "2,000,000"),
    "pattern": ('text ~ "^(a|a)+$"', lambda: [("a" * 60 + "!", "x"), ("b", "y")], "too long"),
    "pattern on many values": (
        'text ~ "^(a|a)+$"',
        lambda: [(f"{'a' * 19}!{n}", n % 2) for n in range(20_000)],
        "too long",
    ),
    "extracting pattern": (
        'extract(text, "^(a|a)+$")',
        lambda: [(f"{'a' * 19}!{n}", n % 2) for n in range(20_000)],
        "too long",
    ),
    "bags": (
        "words(text) & words(lower(text)) & chars(text)",
        lambda: [(words(2000), "x"), (words(2000), "y")],
        "product of bags",
    ),
    "id as label": ("words(text)", lambda: [(words(3, n), f"id{n}") for n in range(30_000)], "an id"),
    "weights": ("words(text)", lambda: [(words(100, 100 * n), n % 3000) for n in range(9000)], "memory"),
}


@pytest.mark.parametrize(("spec", "rows", "cause"), REFUSED.values(), ids=REFUSED)
def test_a_job_past_a_limit_is_refused_with_the_cause(tmp_path, spec, rows, cause):
    done = train(tmp_path, spec, rows())
    assert done.returncode == 2, done.stderr[-1000:]
    assert cause in done.stderr and "spec.fl:" in done.stderr and "Traceback" not in done.stderr


def test_a_ten_megabyte_line_is_below_the_limits(tmp_path):
    rng = random.Random(0)
    line = " ".join(f"w{rng.randrange(50_000)}" for _ in range(1_500_000))
    spec = "W := words(lower(text))\ntfidf(W)\nngrams(text, 3)\nsqueeze(shape(W))"
    assert len(line) > 10_000_000
    assert train(tmp_path, spec, [(line, "x"), ("b", "y")]).returncode == 0
    assert capped(tmp_path, "predict", "spec.flm", "data").stdout.splitlines()[1] == f"{line},x,x"


def test_a_token_of_a_hundred_thousand_characters_is_below_the_limits(tmp_path):
    token = "Aé.1" * 25_000
    spec = 'model: crf\ntext[-1..1]\nsqueeze(shape(text))\nngrams(text, 4)\ntext ~ "1$"\nlabel[-1]'
    assert train(tmp_path, spec, [(token, "x"), ("b", "y")], "columns(text, label)").returncode == 0
    assert capped(tmp_path, "predict", "spec.flm", "data").stdout.split()[:3] == [token, "x", "x"]
