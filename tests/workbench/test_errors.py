import random
from collections import Counter

import numpy as np
import pytest
from seqeval.metrics.sequence_labeling import get_entities

from featurelang import Workbench
from featurelang.labels import Scheme, find_spans
from featurelang.model.evaluation.span_errors import span_errors
from featurelang.table import Column

pytestmark = pytest.mark.filterwarnings("ignore:.*never saw")
TRAINING = "Ann/B-PER left/O\nNew/B-LOC York/I-LOC grows/O\nParis/B-LOC grows/O\nthe/O Times/B-ORG\n" * 20
DEV = """Ann/B-PER left/O
left/B-PER grows/O
Ann/O left/O
the/B-ORG Times/I-ORG
Paris/B-PER left/O
New/B-LOC York/I-LOC grows/B-LOC
"""


def columns(text):
    return text.replace("\n", "\n\n").replace(" ", "\n").replace("/", " ")


@pytest.fixture
def bench():
    made = Workbench("data: columns(word, tag)\nlabel: tag\nmodel: crf\nword\npenalty: l2(0.01)")
    made.load(columns(TRAINING))
    made.dev(columns(DEV))
    return made


def test_errors_are_listed_by_entity(bench):
    found = bench.errors()
    assert sorted((x.kind, x.text, x.true, x.predicted) for x in found.worst) == [
        ("missed", "grows", "LOC", ""),
        ("missed", "left", "PER", ""),
        ("spurious", "Ann", "", "PER"),
        ("wrong edges", "the Times", "ORG", "ORG [Times]"),
        ("wrong type", "Paris", "PER", "LOC"),
    ]
    assert (found.total, found.kinds[0], found.confusions) == (5, ("missed", 2), [("PER", "LOC", 1)])


@pytest.mark.parametrize(
    ("only", "texts"),
    [
        ("missed", {"grows", "left"}),
        ("PER missed", {"left"}),
        ("LOC", {"grows", "Paris"}),
        ("wrong edges ORG", {"the Times"}),
        ("times", {"the Times"}),
        ("spurious LOC", set()),
    ],
)
def test_a_filter_narrows_the_errors(bench, only, texts):
    found = bench.errors(only=only)
    assert {x.text for x in found.worst} == texts and found.total == len(texts)


def test_an_explanation_follows_the_filtered_list_to_the_wrong_token(bench):
    bench.errors(only="wrong edges")
    found = bench.explain_error(1)
    assert (found.fields["word"], found.label, found.true) in [
        ("the", "O", "B-ORG"),
        ("Times", "B-ORG", "I-ORG"),
    ]


def test_labels_filter_the_errors_of_any_model(tagger, tagged):
    bench = Workbench(tagger)
    bench.load(tagged)
    every = bench.errors(1000).worst
    assert bench.errors(1000, "VERB").worst == [x for x in every if "VERB" in (x.true, x.predicted)] != []


def test_the_kinds_agree_with_comparing_every_pair_of_spans():
    names, chance = ["O", "B-X", "I-X", "B-Y", "I-Y"], random.Random(0)
    codes = [chance.choices(range(5), [4, 1, 1, 1, 1], k=600) for _ in range(2)]
    true, predicted = (set(get_entities([names[x] for x in own])) for own in codes)

    def touching(span, others):
        return [x[1:] for x in others if x[1] <= span[2] and span[1] <= x[2]]

    expected = Counter("spurious" for x in predicted if not touching(x, true))
    for span in true - predicted:
        near = touching(span, predicted)
        expected["wrong type" if near == [span[1:]] else "wrong edges" if near else "missed"] += 1
    spans = [find_spans(Scheme.BIO, Column(np.array(x, np.int32), names), np.array([0, 600])) for x in codes]
    assert Counter(x.kind for x in span_errors(*spans)) == expected and len(expected) == 4


def test_a_slice_scores_the_spans_that_begin_in_it(bench):
    found = bench.evaluate("capitalized(word)")
    # Capitals begin 3 true spans and 5 predicted ones, of which Ann and New York are right.
    yes, no = found.by["yes"], found.by["no"]
    assert (yes.spans, yes.precision, yes.recall, yes.f1) == pytest.approx((3, 2 / 5, 2 / 3, 0.5))
    assert (no.spans, no.f1) == (3, 0) and "<td>50.00%</td></tr>" in found.as_html()
    assert bench.evaluate("word").by["York"].f1 is None
