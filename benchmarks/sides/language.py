"""Language models beside KenLM, scikit-learn and plain counting."""

import math
from collections import Counter
from itertools import pairwise
from typing import Any

import featurelang
from benchmarks.harness import Place, call, run
from benchmarks.jobs.ngrams import corpus
from benchmarks.sides import Race, inputs


def smooth(place: Place, smoother: str, size: int) -> Race:
    """The baseline only counts the n-grams, which any smoother must do first."""
    lines = inputs.lines(place)[:size]

    def count() -> list[int]:
        counts: list[Counter[Any]] = [Counter(), Counter(), Counter()]
        for line in lines:
            words = ["<s>", *line.split(), "</s>"]
            for order, counter in enumerate(counts, 1):
                counter.update(zip(*(words[at:] for at in range(order)), strict=False))
        return [len(counter) for counter in counts]

    return Race(
        lambda: featurelang.train(f"data: tokens\nmodel: ngram(3)\nsmoother: {smoother}", lines),
        count,
        lambda model, sizes: list(model.summary.details["ngrams"])[-1] == sizes[-1],
    )


def load_arpa(place: Place, part: str) -> Race:
    import kenlm

    text = corpus(place, "ptb", part)
    path = place.made(f"lmplz-{part}.arpa", lambda path: run(call("ken.build", text, path, None)))
    line, quiet = inputs.lines(place, "test")[0], kenlm.Config()
    quiet.show_progress, quiet.arpa_complain = False, kenlm.ARPALoadComplain.NONE
    return Race(
        lambda: featurelang.load(path).score([line])[0],
        lambda: kenlm.Model(str(path), quiet).score(line) * math.log(10),
        lambda ours, theirs: math.isclose(ours, theirs, rel_tol=1e-4),
    )


def log_linear(place: Place, action: str) -> Race:
    """Each character from the two before it."""
    import numpy as np
    from sklearn.linear_model import LogisticRegression
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import OneHotEncoder

    training, test = inputs.lines(place)[1 : 30 if action == "small" else 300], inputs.lines(place)[1:30]

    def events(lines: list[str]) -> tuple[list[tuple[str, str]], list[str]]:
        padded = [f"\1\2{line}\3" for line in lines]
        return [x for line in padded for x in pairwise(line[:-1])], [x for line in padded for x in line[2:]]

    def peer() -> Any:
        model = LogisticRegression(C=0.5, fit_intercept=False, max_iter=1000)
        return make_pipeline(OneHotEncoder(handle_unknown="ignore"), model).fit(*events(training))

    def score(pipeline: Any, lines: list[str]) -> float:
        rows, labels = events(lines)
        logs = pipeline.predict_log_proba(rows)
        return float(logs[np.arange(len(rows)), np.searchsorted(pipeline.classes_, labels)].sum())

    def close(ours: float, theirs: float) -> bool:
        return math.isclose(ours, theirs, rel_tol=0.02)

    fits = Race(
        lambda: featurelang.train("data: characters\npenalty: l2(1)\nchar[-2..-1]", training),
        peer,
        lambda ours, theirs: close(sum(ours.score(test)), score(theirs, test)),
    )
    if action in ("small", "large"):
        return fits
    ours, theirs = fits.ours(), fits.theirs()
    parts = [training] if action == "batch" else [[line] for line in test]
    return Race(
        lambda: sum(sum(ours.score(x)) for x in parts), lambda: sum(score(theirs, x) for x in parts), close
    )
