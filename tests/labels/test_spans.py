import itertools
import random

import numpy as np
import pytest
from seqeval import scheme as strict
from seqeval.metrics import classification_report
from seqeval.metrics.sequence_labeling import get_entities

import featurelang
from featurelang.labels import (
    Scheme,
    count_spans,
    detect_scheme,
    find_spans,
    forbidden_transitions,
    precision_recall_f1,
    scheme_fits,
)
from featurelang.runtime import FeaturelangWarning, offsets_of
from featurelang.table import Column

LETTERS = {Scheme.BIO: "BI", Scheme.IOB1: "BI", Scheme.IOBES: "BIES", Scheme.BILOU: "BILU"}
LETTERS |= {Scheme.IOE2: "IE", Scheme.IOE1: "IE"}
SPELLINGS = ["{0}-{1}", "{0}_{1}", "{1}-{0}", "{1}_{0}"]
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
        if LETTERS[scheme] == "IE":
            is_parted = any(own[:2] == (kind, end) for own in spans)
            letters = [*letters[1:], "E" if scheme is Scheme.IOE2 or is_parted else "I"]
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
        (["I-A E-A O E-B"] * 3, Scheme.IOE2),
        (["I-A E-A I-A O I-B"], Scheme.IOE1),
        (["I E O E"], Scheme.IOE2),
        (["B_A I_A O B_B"], Scheme.BIO),
        (["A-B A-I O B-B", "I-B B-B B-I"], Scheme.BIO),
        (["B-A X I-A X O"] * 9, None),
        (["NOUN VERB PRON-S NOUN"] * 9, None),
        (["DT NN IN -LRB- B I O"], None),
        (["B-A E-A U-A"], None),
        (["O O"], None),
    ],
)
@pytest.mark.filterwarnings("ignore:.*mark no spans")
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


SPEC = "data: columns(word, tag)\nlabel: tag\nmodel: crf\npenalty: l2(0.01)\nword\n"


def sentences(scheme, count, seed):
    """Each word tells its tag, except for a fifth of them."""
    rng, found = random.Random(seed), []
    for _ in range(count):
        cuts = sorted({0, 8, *rng.choices(range(8), k=4)})
        spans = [(rng.choice(["PER", "LOC"]), *own) for own in itertools.pairwise(cuts) if rng.random() < 0.7]
        found.append([(tag if rng.random() < 0.8 else "w", tag) for tag in encode(scheme, spans, 8)])
    return found


def assert_valid_and_scored_as_by_seqeval(model, scheme, test, usual):
    """`usual` gives a label as B-PER would spell it."""
    true = [[usual(tag) for _, tag in own] for own in test]
    predicted = [list(map(usual, own)) for own in model.predict([[word for word, _ in own] for own in test])]
    assert all(encode(scheme, listed(scheme, [own]), len(own)) == own for own in predicted)
    options = {"mode": "strict", "scheme": STRICT[scheme]} if scheme in STRICT else {}
    expected = classification_report(true, predicted, output_dict=True, **options)
    scores = model.evaluate(test)
    assert 0.3 < scores.f1 == pytest.approx(expected["micro avg"]["f1-score"])
    assert scores.span_types["PER"].f1 == pytest.approx(expected["PER"]["f1-score"])


@pytest.mark.parametrize("spelling", SPELLINGS)
@pytest.mark.parametrize("scheme", Scheme)
def test_every_spelling_of_every_scheme_in_a_stored_model(scheme, spelling, tmp_path):
    spelt = {tag: spelling.format(*tag.split("-")) for tag in names(scheme, ("PER", "LOC"))[1:]} | {"O": "O"}
    train, test = ([[(w, spelt[tag]) for w, tag in own] for own in sentences(scheme, 80, x)] for x in (0, 1))
    featurelang.train(SPEC, train).save(tmp_path / "model.flm")
    model = featurelang.load(tmp_path / "model.flm")
    assert model.scheme is scheme
    assert_valid_and_scored_as_by_seqeval(model, scheme, test, {b: a for a, b in spelt.items()}.get)


@pytest.mark.parametrize("stray", ["0", "tag", "b-PER", "U-PER", "PER-B"])
@pytest.mark.parametrize("scheme", [Scheme.BIO, Scheme.IOE2, Scheme.IOBES])
def test_a_stray_label_is_named_and_changes_nothing_else(scheme, stray, tmp_path):
    train, test = sentences(scheme, 80, 0), sentences(scheme, 80, 1)
    train[1].insert(0, ("odd", stray))
    path = tmp_path / "train.txt"
    path.write_text("\n".join("".join(f"{word} {tag}\n" for word, tag in own) for own in train))
    with pytest.warns(FeaturelangWarning) as said:
        featurelang.train(SPEC, path).save(tmp_path / "model.flm")
    expected = f'train.txt:10: the label "{stray}" is not one of the {scheme}'
    assert any(expected in str(x.message) for x in said)
    model = featurelang.load(tmp_path / "model.flm")
    assert_valid_and_scored_as_by_seqeval(model, scheme, test, lambda tag: "O" if tag == stray else tag)
    with pytest.warns(FeaturelangWarning, match=expected):
        assert model.evaluate(path).f1 > 0.3


def test_a_stray_label_in_scoring_data_alone():
    model, test = featurelang.train(SPEC, sentences(Scheme.BIO, 80, 0)), sentences(Scheme.BIO, 80, 1)
    test[2].append(("O", "0"))
    with pytest.warns(FeaturelangWarning, match='sequence 3, example 9: .*"0"'):
        assert_valid_and_scored_as_by_seqeval(model, Scheme.BIO, test, lambda tag: "O" if tag == "0" else tag)


def test_the_fits_of_parts_add_up_to_that_of_the_whole():
    labels, starts = coded(["B-A I-A 0 O", "x O I-A", "B-A 0 y"])
    own = [
        scheme_fits(labels.take(np.arange(a, b)), np.array([0, b - a]), lambda row, a=a: str(a + row))
        for a, b in itertools.pairwise(starts.tolist())
    ]
    whole = scheme_fits(labels, starts, str)
    assert tuple(a + b + c for a, b, c in zip(*own, strict=True)) == whole
    assert whole[0].first_strays == {"0": "2", "x": "4", "y": "9"}


@pytest.mark.parametrize(
    ("sequence", "cause"),
    [
        ("B-A X I-A X O", '18 of 45 are foreign to BIO, such as "?X'),
        ("S-A S-A S-A E-A O E-A O B-A O B-A O", "they break"),
    ],
)
def test_labels_that_lose_their_spans_draw_a_warning(sequence, cause):
    with pytest.warns(FeaturelangWarning, match=f"mark no spans: {cause}"):
        assert detected([sequence] * 9) is None


@pytest.mark.filterwarnings("error")
def test_the_outside_label_may_have_any_name_and_parts_of_speech_draw_no_warning():
    assert detected(["B-A I-A OUT OUT B-B"] * 9) == (Scheme.BIO, 0, None)
    assert detected(["NOUN VERB PRON-S NOUN"] * 9) is None
