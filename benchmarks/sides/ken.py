"""KenLM: its two programs and its Python package."""

import subprocess
import sys
from pathlib import Path

from benchmarks.sides import Results, timed_warm
from benchmarks.sides.inputs import scored_lines


def build(text: str, arpa: str, binary: str | None, memory: str = "2G") -> Results:
    folder = str(Path(arpa).parent)
    subprocess.run(
        ["lmplz", "-o", "5", "-S", memory, "-T", folder, "--text", text, "--arpa", arpa], check=True
    )
    if binary:
        subprocess.run(["build_binary", arpa, binary], check=True)
    return {}


def score(saved: str, text: str) -> Results:
    import kenlm

    model = kenlm.Model(saved)
    return scored_lines(lambda lines: list(map(model.score, lines)), text, 10)


def perplexity(saved: str, text: str) -> Results:
    return {"perplexity": score(saved, text)["perplexity"]}


def label(saved: str, text: str) -> Results:
    """Writes each line with its score, as our `predict` command does."""
    import kenlm

    model, lines = kenlm.Model(saved), Path(text).read_text("utf-8").splitlines()
    sys.stdout.writelines(f"{line}\t{model.score(line)}\n" for line in lines)
    return {}


def load(saved: str) -> Results:
    import kenlm

    return {"lap": timed_warm(lambda: kenlm.Model(saved))[0]}
