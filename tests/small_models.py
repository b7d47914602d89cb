"""A small model of each estimator, between them using every kind of stored state."""

import warnings
from dataclasses import dataclass

import featurelang

TAGGED = """the D B-NP
old J I-NP
dog N I-NP
sleeps V O

Anna N B-NP
feeds V O
the D B-NP
cat N I-NP

a D B-NP
cat N I-NP
sees V O
Ben N B-NP

dogs N B-NP
bark V O
"""
TICKETS = """text,size,label
card lost please block card,3.5,card
new card has not come,1,card
refund my last payment,20,refund
where is my refund,7.25,refund
cannot log in to the app,0.5,login
the app forgot my login,2,login
"""
TEXT = "the cat sleeps\nthe dog sleeps\na dog sees the cat\nthe cat sees a dog\n"
COLUMNS = "data: columns(word, pos, chunk)\nlabel: chunk\n"
TABLE = "data: csv\nlabel: label\n"


@dataclass(frozen=True)
class Case:
    spec: str
    data: str | None

    def train(self, **options):
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", featurelang.FeaturelangWarning)
            return featurelang.train(self.spec, self.data, **options)

    def answers(self, model):
        """The numbers that the model gives for its own data, as one flat list."""
        if self.data is None:
            return [row["p"] for row in model.table()]
        if self.data is TEXT:
            return model.score(self.data + "a bird sleeps\n")
        found = model.predict_proba(self.data)
        rows = [row for part in found for row in (part if isinstance(part, list) else [part])]
        return [row[label] for row in rows for label in sorted(row)]


CASES = {
    "attributes": Case(
        "data: crfsuite\nmodel: crf\nattribute\nlabel[-1] & label[-1] != START(1)\n",
        "D\tw=the\tlen:3\nN\tw=dog\tlen:3\n\nN\tw=dogs\tlen:4\nV\tw=bark\tlen:0.5\n",
    ),
    "maxent": Case(
        TABLE + "W := words(text)\nCARD := {W where label=card}\n"
        "bias\ntfidf(W)\nW in CARD\nstandard(size)\nbins(size, 2)\nfrequency(W) > 1 & label=card\n",
        TICKETS,
    ),
    "multilabel": Case(
        'data: csv\nlabel: split(text, " ")\nmodel: multilabel(threshold=0.3)\nbias\nstandard(size)\n',
        TICKETS,
    ),
    "dense": Case(TABLE + 'dense(split(concat(size, ",1")))\n', TICKETS),
    "memm": Case(
        COLUMNS + "model: maxent(dictionary=pos, dictionary_cutoff=2)\n"
        "word[-1..0]\nchunk[-1] & pos\nchunk[-2] & chunk[-1]\n",
        TAGGED,
    ),
    "crf": Case(
        COLUMNS + "model: crf\npenalty: l1(0.01) + l2(0.1)\n"
        "lower(word)[-1..1]\nprefix(chunk, 1) & shape(word)\nchunk[-1]\nchunk[-1] & pos\nchunk = chunk[-1]\n",
        TAGGED,
    ),
    "word_classes": Case(COLUMNS + "classes(word, 3, cutoff=1)[-1..0]\n", TAGGED),
    "induced": Case(COLUMNS + "model: crf\nselect: gain(12)\nword\npos[-1..0]\nchunk[-1]\n", TAGGED),
    "entities": Case(
        "data: entities\nmodel: crf(threshold=0.2)\nword\nspace\nentity[-1]\n",
        '{"text": "Ada Obi\'s café", "label": [[0, 7, "PER"]]}\n'
        '{"text": "北京 😀", "label": [[0, 2, "LOC"]]}\n',
    ),
    "segments": Case("data: segments\nmodel: crf\nchar[-1..0]\nplace[-1]\n", "我们 在 图书馆\n他 看 书\n"),
    "hmm": Case(COLUMNS + "model: hmm\nlower(word)\npos\n", TAGGED),
    "naive_bayes": Case(TABLE + "model: naive_bayes\nwords(text)\n", TICKETS),
    "knn": Case(TABLE + "model: knn(k=3)\ntfidf(words(text))\n", TICKETS),
    "splitter": Case(
        "data: boundaries\nbias\npref\nsign\n", "Mr. Li left.\n好。\nवह गया।\n« Oui ! »\nEnd.\n"
    ),
    "stems": Case(
        TABLE + 'class_weight: balanced\nstem(words(replace(text, "c", "k")), "english")\n', TICKETS
    ),
    "ngram": Case("data: tokens\nmodel: ngram(3)\n", TEXT),
    "log_linear_text": Case("data: characters\nbias\nchar[-1]\nchar[-2] & char[-1]\n", TEXT),
    "loglinear": Case(
        "data: tokens\nmodel: loglinear(cache=5)\n"
        "bias\nclasses(word, 2)[-1]\nbag(word[-1], word[-2])\nword = word[-3]\n",
        TEXT,
    ),
    "joint": Case(
        "model: joint\ndomain: x in {a, b} & y in {u, v, w}\nP(y=u) = 0.5\nP(x=a & y=v) = 0.1\n", None
    ),
    "joint_from_data": Case(COLUMNS + "model: joint\npenalty: l2(0.1)\npos\nword\n", TAGGED),
}
