"""One iteration of iterative scaling on the whole attachment corpus, beside NLTK's."""

from collections.abc import Iterator
from functools import partial

from benchmarks.harness import Job, Place, Side, call
from benchmarks.jobs.classifiers import ATTACHMENT


def jobs(place: Place) -> Iterator[Job]:
    def sides(method: str) -> tuple[Side, Side]:
        data = place.corpora / "ppattach/training"
        return Side(call("scaling.ours", ATTACHMENT, data, method)), Side(
            call("scaling.theirs", data, method)
        )

    for method in ("gis", "iis"):
        yield Job(f"iteration-{method}", "NLTK", partial(sides, method), modules=["nltk"])
