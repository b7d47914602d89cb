"""The time of one iteration of GIS or IIS, without the work before the first."""

from pathlib import Path

from benchmarks.sides import Results, timed


def ours(spec: str, data: str, method: str) -> Results:
    """The mean over a run to convergence."""
    import featurelang

    model = featurelang.train(spec, Path(data), settings=[f"optimizer: {method}"])
    seconds = (model.trace[-1][0] - model.trace[0][0]) / (len(model.trace) - 1)
    return {"lap": seconds, "loss": model.summary.loss}


def theirs(data: str, method: str) -> Results:
    from nltk.classify import MaxentClassifier

    rows = [line.split() for line in Path(data).read_text().splitlines()]
    records = [(dict(enumerate(row[1:5])), row[5]) for row in rows]

    def seconds(iterations: int) -> float:
        return timed(lambda: MaxentClassifier.train(records, method, trace=0, max_iter=iterations))[0]

    return {"lap": (seconds(8) - seconds(2)) / 6}
