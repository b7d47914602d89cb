import random
import re

import pytest

from featurelang.language import Field, convert_crfpp
from featurelang.runtime import FeaturelangError, SourceText, SpecError
from language.support import checked


def convert(text, columns=None):
    return convert_crfpp(SourceText("template", text), columns)


def templates(spec_text):
    return [line for line in spec_text.partition("\n\n")[2].splitlines() if not line.startswith("#")]


def cells_of_spec(text, names):
    found = []
    for template in checked(text, fields=names).templates:
        cells = {(n.offset, names.index(n.name)) for n in template.expression.walk() if isinstance(n, Field)}
        found.append((bool(template.expression.label_offsets), frozenset(cells)))
    return found


def cells_of_template(text):
    return {
        (line[0] == "B", frozenset((int(r), int(c)) for r, c in re.findall(r"%x\[(.*?),(.*?)\]", line)))
        for line in text.splitlines()
        if line.startswith(("U", "B"))
    }


def test_ranges_are_folded():
    text = "\ufeff# c\r\nU0:%x[-1,0]\r\nU1:%x[0,0]\r\nU2:%x[2,0]\r\n\r\nU3:%x[-1,1]/%x[0,1]\r\n"
    spec = convert(text + "U4:%x[1,1]/%x[0,1]\nU\nB1:%x[0,1]\nB", ["word", "pos", "_", "tag"])
    assert (
        "data:    columns(word, pos, _, tag)\nlabel:   tag\nmodel:   crf(pairs=all)\npenalty: l2(0.5)" in spec
    )
    assert templates(spec) == [
        "word[-1..0]",
        "word[2]",
        "(pos & pos[1])[-1..0]",
        "bias",
        "tag[-1] & pos",
        "tag[-1]",
    ]


def test_column_names_are_made_up_when_not_given():
    assert "columns(col0, col1, label)" in convert("U:%x[0,1]")
    assert "columns(col0, col1, col2, label)" in convert("U:%x[0,1]", 4)


def test_differences_from_crfpp_are_noted():
    spec = convert("U:%x[-1,0]\nU:%x[1,0]\nU9:%x[1,0]")
    assert "its weights: line 2" in spec
    assert "repeats an earlier template: line 3" in spec


def test_random_templates_keep_their_meaning():
    rng = random.Random(0)
    names = ["c", "bias", "a b", "position", "7"]
    for _ in range(150):
        lines = [
            f"{rng.choice('UUB')}{n}:"
            + "/".join(
                f"%x[{rng.randint(-2, 2)},{rng.randrange(4)}]" for _ in range(rng.choice([0, 1, 1, 2, 3]))
            )
            for n in range(rng.randint(1, 30))
        ]
        found = cells_of_spec(convert("\n".join(lines), names), names)
        assert len(set(found)) == len(found)
        assert set(found) == cells_of_template("\n".join(lines))


@pytest.mark.parametrize("name", ["basenp", "chunking", "seg", "JapaneseNE"])
def test_the_templates_that_come_with_crfpp(corpora, name):
    text = (corpora / "formats" / "crfpp" / name / "template").read_text()
    assert set(cells_of_spec(convert(text, 4), ["col0", "col1", "col2", "label"])) == cells_of_template(text)


@pytest.mark.parametrize(
    ("text", "columns", "words"),
    [
        ("# nothing", None, "template: the file has no templates"),
        ("U\nX:%x[0,0]", None, "template:2: a CRF\\+\\+ template has U or B"),
        ("U\n\nU:%x[0]", None, "template:3: this is not a CRF"),
        ("U\nU:%x[0,1]", ["a", "b"], "template:2: this reads column 1"),
        ("U:%x[0,0]", ["_", "b"], "other than _"),
        ("U:%x[0,99999999]", None, "at most"),
        ("U", ["a", "a"], "name of its own"),
        ("U", 1, "from 2 to"),
    ],
)
def test_mistakes(text, columns, words):
    with pytest.raises(SpecError, match=words):
        convert(text, columns)


def test_a_damaged_file_gives_our_error_or_a_valid_spec(fuzz_seed):
    rng = random.Random(fuzz_seed)
    pieces = [*"UB%x[],-09#/ \n\r\0語", "\ud800", "999999999", "499999"]
    converted = 0
    for _ in range(1500):
        text = "U0:%x[-1,0]/%x[1,1]\nU1:%x[0,0]\nB"
        for _ in range(rng.randint(1, 3)):
            at = rng.randrange(len(text))
            text = text[:at] + rng.choice(pieces) + text[at + rng.randrange(2) :]
        try:
            spec = convert(text)
        except FeaturelangError:
            continue
        converted += bool(checked(spec).templates)
    assert converted > 100
