"""Known optima on public corpora."""

import pytest

import featurelang
from featurelang.language import convert_crfpp
from featurelang.runtime import SourceText

ATTACHMENT = "data: columns(_, verb, noun, prep, object, site)\nlabel: site\nverb\nnoun\nprep\nobject"
CHUNKING = """
data: columns(word, pos, chunk)
label: chunk
model: crf
word[-2..2]
(word & word[1])[-1..0]
pos[-2..2]
(pos & pos[1])[-2..1]
(pos & pos[1] & pos[2])[-2..0]
chunk[-1]
"""


def test_prepositional_attachment(corpora):
    model = featurelang.train(ATTACHMENT, corpora / "ppattach/training")
    assert model.summary.features == 13_521 * 2
    assert model.summary.loss == pytest.approx(6398.86, rel=1e-3)
    assert model.evaluate(corpora / "ppattach/test").accuracy == pytest.approx(0.8256, abs=0.003)


def test_newsgroups(corpora):
    model = featurelang.train("label: label\nwords(lower(text))", corpora / "20news/train.jsonl.gz")
    assert model.summary.features == 130_147 * 20  # Superscript digits are no part of a word.
    assert model.summary.loss == pytest.approx(1750.9, rel=1e-3)
    assert model.evaluate(corpora / "20news/test.jsonl.gz").accuracy == pytest.approx(0.800, abs=0.003)


def test_chunking(corpora):
    model = featurelang.train(CHUNKING, corpora / "conll2000/train.txt")
    assert model.summary.features == 456_323 + 23 * 22
    assert model.summary.loss == pytest.approx(12_767, rel=1e-3)
    with pytest.warns(featurelang.FeaturelangWarning, match="I-LST"):
        assert model.evaluate(corpora / "conll2000/test.txt").f1 >= 0.935


@pytest.mark.filterwarnings("ignore::featurelang.FeaturelangWarning")
@pytest.mark.parametrize("task", ["basenp", "chunking", "seg", "JapaneseNE"])
def test_crfpp_templates_convert_and_train(corpora, task):
    folder = corpora / "formats/crfpp" / task
    encoding = "euc-jp" if task == "JapaneseNE" else "utf-8"
    template, train, test = (
        (folder / x).read_text(encoding) for x in ("template", "train.data", "test.data")
    )
    columns = len(train.partition("\n")[0].split())
    model = featurelang.train(convert_crfpp(SourceText(task, template), columns), train)
    assert model.evaluate(train).accuracy > 0.95
    assert model.evaluate(test).accuracy > 0.8
