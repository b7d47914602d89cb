"""From raw text to entities, beside python-crfsuite with the same tokens and features."""

from collections.abc import Iterator

from benchmarks.harness import ROOT, Job, Place, Side, Sides, call, run


def jobs(place: Place) -> Iterator[Job]:
    train, test = place.corpora / "fashion/train.jsonl.gz", place.corpora / "fashion/test.jsonl.gz"

    def sides() -> Sides:
        model = place.trained("brands", (ROOT / "examples/entities/brands.fl").read_text("utf-8"), train)
        saved = place.made("brands.crfsuite", lambda path: run(call("entities.train_peer", train, path)))
        return Side(call("entities.ours", model, test)), Side(call("entities.peer", saved, train, test))

    yield Job("entities-batch", "Raw text to entities, in a batch †", "CRFsuite", sides)
