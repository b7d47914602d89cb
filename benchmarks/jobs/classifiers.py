"""Classifiers beside scikit-learn, with equal features and penalty, and reading tables beside pyarrow."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from benchmarks.harness import ROOT, Job, Place, Side, Sides, call, featurelang, run

ATTACHMENT = """data: columns(_, verb, noun, prep, object, site)
label: site
penalty: l2(1)
verb
noun
prep
object
"""
NEWS = "label: label\npenalty: l2(1)\nwords(lower(text))\n"
BAYES = "label: label\nmodel: naive_bayes\ncount(words(lower(text)))\n"
INTENTS = "label: category\npenalty: l2(0.05)\ntfidf(words(lower(text)))\n"
CATEGORIES = "label: y\nc0\nc1\nc2\nc3\nc4\nc5\n"
TABLE = CATEGORIES + "real(x0)\nreal(x1)\npenalty: l2(1)\n"
TOLERANCE = 1e-3
"""A peer stops once its loss is within this share of the least, which is our default too."""


@dataclass(frozen=True)
class Classifier:
    place: Place
    name: str
    spec: str
    train: Path
    test: Path

    def fastest_setting(self) -> Any:
        """The solver, iterations and BLAS threads with which scikit-learn reaches the loss soonest."""

        def search() -> Any:
            exact = self.spec + "optimizer: lbfgs(tolerance=0.00001)\n"
            least = run(self.place.training(f"exact-{self.name}", exact, self.train, self.test).timed)
            target = (1 + TOLERANCE) * least.results["loss"]
            return run(call("scikit.fastest_setting", self.name, self.train, target)).results

        return self.place.found(f"{self.name}-setting", search) if "penalty" in self.spec else {"threads": 1}

    def peer(self, train: Path, saved: Path) -> Side:
        setting = self.fastest_setting()
        return Side(
            call("scikit.train", self.name, train, saved, setting, blas_threads=setting["threads"]),
            call("scikit.score", self.name, train, self.test, saved),
        )

    def training(self) -> Sides:
        ours = self.place.training(self.name, self.spec, self.train, self.test)
        return ours, self.peer(self.train, self.place.work / f"timed-{self.name}.pickle")

    def models(self) -> tuple[Path, Path]:
        theirs = self.place.made(f"{self.name}.pickle", lambda path: run(self.peer(self.train, path).timed))
        return self.place.trained(self.name, self.spec, self.train), theirs

    def classifying(self, in_a_batch: bool) -> Sides:
        ours, theirs = self.models()
        return (
            Side(call("ours.classify", ours, self.test, in_a_batch)),
            Side(call("scikit.classify", theirs, self.test, in_a_batch, blas_threads=1)),
        )


def _rich_intents(plain: Classifier, in_a_batch: bool) -> Sides:
    """The peer's features are only like ours, so it has no loss to reach."""
    place, spec = plain.place, (ROOT / "examples/categories/intents.fl").read_text("utf-8")
    setting = {"solver": "lbfgs", "iterations": 30}
    theirs = place.made(
        "rich-intents.pickle",
        lambda path: run(call("scikit.train", "rich-intents", plain.train, path, setting)),
    )
    return (
        Side(call("ours.classify", place.trained("rich-intents", spec, plain.train), plain.test, in_a_batch)),
        Side(call("scikit.classify", theirs, plain.test, in_a_batch, blas_threads=1)),
    )


def _table(place: Place, name: str) -> Path:
    """A million rows, or a hundredth of that to test on."""
    rows = 10_000 if "test" in name else 1_000_000
    return place.made(name, lambda path: run(call("tables.write", path, rows)))


def _table_classifier(place: Place) -> Classifier:
    return Classifier(place, "table", TABLE, _table(place, "table.csv"), _table(place, "table-test.csv"))


def _labelling_table(place: Place) -> Sides:
    (ours, theirs), data = _table_classifier(place).models(), _table(place, "table.csv")
    return Side(featurelang("predict", ours, data)), Side(call("scikit.label", theirs, data, blas_threads=1))


def _reading(place: Place, name: str) -> Sides:
    data = _table(place, name)
    return Side(call("ours.check", CATEGORIES, data)), Side(call("tables.read", data))


def jobs(place: Place) -> Iterator[Job]:
    def classifier(name: str, spec: str, train: str, test: str) -> Classifier:
        return Classifier(place, name, spec, place.corpora / train, place.corpora / test)

    posts = ("20news/train.jsonl.gz", "20news/test.jsonl.gz")
    news, bayes = classifier("news", NEWS, *posts), classifier("bayes", BAYES, *posts)
    attachment = classifier("ppattach", ATTACHMENT, "ppattach/training", "ppattach/test")
    intents = classifier("intents", INTENTS, "banking77/train.csv", "banking77/test.csv")
    peer, with_pandas = "scikit-learn", "pandas, scikit-learn"
    yield Job("maxent-news", "Train on 20 Newsgroups", peer, news.training)
    yield Job("maxent-ppattach", "Train on attachment", peer, attachment.training)
    yield Job("maxent-intents", "Train on 77 intents, tf-idf", peer, intents.training)
    yield Job(
        "maxent-csv", "Train on a million rows", with_pandas, lambda: _table_classifier(place).training()
    )
    yield Job("bayes-news", "Train naive Bayes", peer, bayes.training)
    yield Job("classify-news-batch", "Classify a batch †", peer, partial(news.classifying, True))
    for lap in ("one", "batch"):
        what = f"intents.fl, {'a batch' if lap == 'batch' else 'a message at a time'} †"
        yield Job(f"example-intents-{lap}", what, peer, partial(_rich_intents, intents, lap == "batch"))
    yield Job("classify-csv", "`predict` a million rows", with_pandas, partial(_labelling_table, place))
    reading = partial(_reading, place, "table.parquet")
    yield Job("read-parquet", "`check` a million rows of Parquet †", "pyarrow", reading)
