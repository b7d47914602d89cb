import re
from collections import Counter
from html.parser import HTMLParser
from pathlib import Path

import pytest

import featurelang
from featurelang.model import read_labelled
from featurelang.model.evaluation.diagnosis import Diagnosis

SCRIPT = "<script>alert(1)</script>"
LABEL = '"><img/src=x>'


class Page(HTMLParser):
    def __init__(self, source):
        super().__init__()
        self.tags, self.attributes, self.text = set(), set(), ""
        self.feed(source)

    def handle_starttag(self, tag, attrs):
        self.tags.add(tag)
        self.attributes.update(name for name, _ in attrs)

    def handle_data(self, data):
        self.text += data


def test_confusions_and_calibration_are_those_of_the_predictions(tagger, tagged):
    model = featurelang.train(tagger, tagged)
    diagnosis = Diagnosis(model, read_labelled(model.recipe, tagged, training=False))
    true = [line.split()[1] for line in tagged.read_text().splitlines() if line]
    predicted = [label for sentence in model.predict(tagged) for label in sentence]
    shares = [own for sentence in model.predict_proba(tagged) for own in sentence]
    assert diagnosis.confusions == Counter(zip(true, predicted, strict=True))
    bins = {}
    for right, label, own in zip(true, predicted, shares, strict=True):
        bins.setdefault(int(own[label] * 10), []).append(right == label)
    expected = [(len(hits), pytest.approx(sum(hits) / len(hits))) for _, hits in sorted(bins.items())]
    assert [(one.examples, one.accuracy) for one in diagnosis.calibration()] == expected


def test_the_report_is_self_contained_and_keeps_markup_as_text(run_in_tutorial, tagger):
    Path("odd.txt").write_text(f"{SCRIPT} {LABEL}\nb B\n\n" * 5 + f"{SCRIPT} B\n")
    model = featurelang.train(f"# {SCRIPT}\n{tagger}", Path("odd.txt"))
    model.save("odd.flm")
    printed = run_in_tutorial("eval", "odd.flm", "odd.txt", "--by", "word", "--report", "report.html").stdout
    report = Path("report.html").read_text(encoding="utf-8")
    headings = [
        "Scores",
        "Confusion matrix",
        "Calibration",
        "Strongest features",
        "Worst errors",
        "The model",
    ]
    assert re.findall("<h2>(.*?)</h2>", report) == headings
    assert "90.91%" in printed and "90.91%" in report and "odd.txt:16" in report
    results = [model, model.evaluate(Path("odd.txt")), model.explain([SCRIPT]), model.explain([SCRIPT])[0]]
    for page in map(Page, [report, *(result._repr_html_() for result in results)]):
        assert LABEL in page.text or SCRIPT in page.text
        assert not page.tags & {"script", "img", "link"} and not page.attributes & {"src", "href"}


def test_a_report_on_a_language_model(run_in_tutorial):
    Path("text.txt").write_text("a b\n" * 9 + "b <i>\n")
    featurelang.train("data: tokens\nmodel: ngram(2)\nsmoother: witten_bell", Path("text.txt")).save(
        "text.flm"
    )
    run_in_tutorial("eval", "text.flm", "text.txt", "--report", "report.html")
    report = Path("report.html").read_text(encoding="utf-8")
    assert "perplexity" in report and "<mark><bdi>&lt;i&gt;</bdi></mark>" in report
    refused = run_in_tutorial("eval", "text.flm", "text.txt", "--report", "text.txt", status=2)
    assert "would overwrite" in refused.stderr
