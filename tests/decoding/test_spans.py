import itertools
import random

import numpy as np
import pytest
from seqeval import scheme as strict
from seqeval.metrics import classification_report
from seqeval.metrics.sequence_labeling import get_entities

from featurelang.table import (
    Column,
    Scheme,
    count_spans,
    detect_scheme,
    find_spans,
    forbidden_transitions,
    offsets_of,
    precision_recall_f1,
    scheme_fits,
)

LETTERS = {Scheme.BIO: "BI", Scheme.IOB1: "BI", Scheme.IOBES: "BIES", Scheme.BILOU: "BILU"}
STRICT = {Scheme.IOBES: strict.IOBES, Scheme.BILOU: strict.BILOU}


def coded(sequences):
    sequences = [tags.split() if isinstance(tags, str) else tags for tags in sequences]
    column = Column.of([None if tag == "?" else tag for tags in sequences for tag in tags])
    return column, offsets_of(np.array([len(tags) for tags in sequences], np.int64))


def names(scheme, types=("PER", "WORK-OF-ART")):
    return ["O"] + [f"{letter}-{kind}" for letter in LETTERS[scheme] for kind in types]


def listed(scheme, sequences):
    spans = find_spans(scheme, *coded(sequences))
    return [
        (spans.type_names[t], b, e) for t, b, e in zip(spans.types, spans.begins, spans.ends, strict=True)
    ]


def encode(scheme, spans, length):
    tags = ["O"] * length
    for kind, begin, end in spans:
        letters = ["B"] + ["I"] * (end - begin - 1)
        if scheme is Scheme.IOB1 and (begin == 0 or tags[begin - 1][2:] != kind):
            letters[0] = "I"
        if scheme in STRICT:
            letters[-1] = LETTERS[scheme][2 if end - begin > 1 else 3]
        tags[begin:end] = [f"{letter}-{kind}" for letter in letters]
    return tags


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("scheme", Scheme)
def test_scores_equal_seqeval_on_random_tags(scheme):
    rng = random.Random(0)
    true = [rng.choices(names(scheme), k=rng.randrange(9)) for _ in range(600)]
    others = names(scheme, ("PER", "LOC"))
    predicted = [[tag if rng.random() < 0.8 else rng.choice(others) for tag in tags] for tags in true]
    counts = count_spans(scheme, coded(true)[0], *coded(predicted))
    options = {"mode": "strict", "scheme": STRICT[scheme]} if scheme in STRICT else {}
    report = classification_report(true, predicted, output_dict=True, **options)
    assert counts.type_names == ["LOC", "PER", "WORK-OF-ART"]
    for name, row in [*zip(counts.type_names, counts.by_type, strict=True), ("micro avg", counts.total)]:
        expected = [report[name][key] for key in ("precision", "recall", "f1-score")]
        assert precision_recall_f1(row) == pytest.approx(expected)
        assert row[2] == report[name]["support"]
    for i in range(40):
        alone = count_spans(scheme, coded([true[i]])[0], *coded([predicted[i]]))
        assert counts.by_sequence[i].tolist() == alone.total.tolist()


def test_a_stray_inside_tag_opens_a_span():
    tags = ["I-A", "I-A", "I-B", "B-B", "O", "I-A"]
    assert listed(Scheme.BIO, [tags]) == [(kind, b, e + 1) for kind, b, e in get_entities(tags)]
    assert listed(Scheme.BIO, ["B I", "", "I O"]) == [("", 0, 2), ("", 2, 3)]


def test_rows_without_a_true_label_are_not_scored():
    counts = count_spans(Scheme.BIO, coded(["B-A ? O"])[0], *coded(["B-A B-B O"]))
    assert (counts.type_names, counts.total.tolist()) == (["A"], [1, 1, 1])


@pytest.mark.parametrize("scheme", Scheme)
def test_allowed_paths_are_exactly_the_encodings_of_spans(scheme):
    labels = names(scheme)
    forbidden = forbidden_transitions(scheme, labels)
    for length in range(1, 4):
        for path in itertools.product(range(len(labels)), repeat=length):
            tags = [labels[code] for code in path]
            valid = encode(scheme, listed(scheme, [tags]), length) == tags
            assert forbidden[[-1, *path], [*path, -1]].any() != valid, tags


@pytest.mark.parametrize("scheme", Scheme)
def test_any_subset_of_the_labels_leaves_a_path_of_every_length(scheme):
    for size in (1, 2, 3):
        for labels in itertools.combinations(names(scheme), size):
            allowed = ~forbidden_transitions(scheme, labels)
            for steps in range(5):
                assert allowed[-1, :-1] @ np.linalg.matrix_power(allowed[:-1, :-1], steps) @ allowed[:-1, -1]


def detected(sequences):
    labels, starts = coded(sequences)
    fit = detect_scheme(labels.values, scheme_fits(labels, starts, str))
    return fit and (fit.scheme, fit.violations, fit.first_violation)


@pytest.mark.parametrize(
    ("sequences", "scheme"),
    [
        (["B-A I-A O B-B", "O B-A"], Scheme.BIO),
        (["I-A I-A B-A O I-B", "O I-A"], Scheme.IOB1),
        (["I-A O I-B"], Scheme.IOB1),
        (["B-A I-A E-A O S-B"], Scheme.IOBES),
        (["B-A I-A L-A O U-B"], Scheme.BILOU),
        (["B I O B", "", "O B"], Scheme.BIO),
        (["B I B B I I", "B B I"], Scheme.BIO),
        (["B M E S B E"], Scheme.IOBES),
        (["? I-A O B-A ?"], Scheme.BIO),
        (["I B B I", "B I B"] * 9, None),
        (["B O O B"], None),
        (["S O S"], None),
        (["E B B S I E E I B"] * 3, None),
        (["I-A E-A O E-B"] * 3, None),
        (["DT NN IN -LRB- B I O"], None),
        (["B-A E-A U-A"], None),
        (["O O"], None),
    ],
)
def test_detection(sequences, scheme):
    assert detected(sequences) == (scheme and (scheme, 0, None))


def test_a_few_violations_are_counted():
    assert detected(["B-A I-A", "I-A O B-B", "B-B"]) == (Scheme.BIO, 1, "2")
    assert detected(["B I O"] * 5 + ["O I"]) == (Scheme.BIO, 1, "16")
    assert detected(["B-A E-A S-A", "O B-A"]) == (Scheme.IOBES, 1, "4")


def test_the_spanish_names_have_one_violation(corpora):
    blocks = (corpora / "conll2002" / "esp.train").read_text("utf-8").split("\n\n")
    sequences = [[line.split()[-1] for line in block.split("\n") if line.strip()] for block in blocks]
    assert detected(sequences)[:2] == (Scheme.BIO, 1)
