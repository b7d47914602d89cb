"""KenLM: its two programs and its Python package."""

import subprocess
from pathlib import Path

from benchmarks.sides import Results, timed


def build(text: str, arpa: str, binary: str | None) -> Results:
    folder = str(Path(arpa).parent)
    subprocess.run(["lmplz", "-o", "5", "-S", "2G", "-T", folder, "--text", text, "--arpa", arpa], check=True)
    if binary:
        subprocess.run(["build_binary", arpa, binary], check=True)
    return {}


def score(saved: str, text: str) -> Results:
    import kenlm

    model, lines = kenlm.Model(saved), Path(text).read_text("utf-8").splitlines()
    seconds, scores = timed(lambda: list(map(model.score, lines)))
    events = sum(len(line.split()) + 1 for line in lines)
    return {"lap": seconds, "perplexity": 10 ** (-sum(scores) / events)}


def perplexity(saved: str, text: str) -> Results:
    return {"perplexity": score(saved, text)["perplexity"], "file": Path(saved).stat().st_size}
