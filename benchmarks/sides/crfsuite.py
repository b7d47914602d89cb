"""python-crfsuite with the features of each spec, given as lists of strings: its fastest form."""

import sys
from collections.abc import Callable
from typing import Any

import pycrfsuite

from benchmarks.sides import Results, example_features, timed
from benchmarks.sides.example_features import nested_dictionaries, padded
from benchmarks.sides.inputs import Sentence, accuracy, read_sentences, tagged


def _chunking(sentence: Sentence) -> list[list[str]]:
    w, p = padded([token[0] for token in sentence]), padded([token[1] for token in sentence])
    return [
        [
            f"a{w[i - 2]}", f"b{w[i - 1]}", f"c{w[i]}", f"d{w[i + 1]}", f"e{w[i + 2]}",
            f"f{w[i - 1]} {w[i]}", f"g{w[i]} {w[i + 1]}",
            f"h{p[i - 2]}", f"i{p[i - 1]}", f"j{p[i]}", f"k{p[i + 1]}", f"l{p[i + 2]}",
            f"m{p[i - 2]} {p[i - 1]}", f"n{p[i - 1]} {p[i]}",
            f"o{p[i]} {p[i + 1]}", f"p{p[i + 1]} {p[i + 2]}",
            f"q{p[i - 2]} {p[i - 1]} {p[i]}", f"r{p[i - 1]} {p[i]} {p[i + 1]}",
            f"s{p[i]} {p[i + 1]} {p[i + 2]}",
        ]
        for i in range(2, len(w) - 2)
    ]  # fmt: skip


def _chunking_dictionaries(sentence: Sentence) -> list[dict[str, str]]:
    """The same features in the slower and commoner form: a dict for each token."""
    w, p = padded([token[0] for token in sentence]), padded([token[1] for token in sentence])
    return [
        {
            "w[-2]": w[i - 2], "w[-1]": w[i - 1], "w[0]": w[i], "w[1]": w[i + 1], "w[2]": w[i + 2],
            "w[-1]|w[0]": f"{w[i - 1]} {w[i]}", "w[0]|w[1]": f"{w[i]} {w[i + 1]}",
            "p[-2]": p[i - 2], "p[-1]": p[i - 1], "p[0]": p[i], "p[1]": p[i + 1], "p[2]": p[i + 2],
            "p[-2]|p[-1]": f"{p[i - 2]} {p[i - 1]}", "p[-1]|p[0]": f"{p[i - 1]} {p[i]}",
            "p[0]|p[1]": f"{p[i]} {p[i + 1]}", "p[1]|p[2]": f"{p[i + 1]} {p[i + 2]}",
            "p[-2]|p[-1]|p[0]": f"{p[i - 2]} {p[i - 1]} {p[i]}",
            "p[-1]|p[0]|p[1]": f"{p[i - 1]} {p[i]} {p[i + 1]}",
            "p[0]|p[1]|p[2]": f"{p[i]} {p[i + 1]} {p[i + 2]}",
        }
        for i in range(2, len(w) - 2)
    ]  # fmt: skip


def _names(sentence: Sentence) -> list[list[str]]:
    words = padded([token[0] for token in sentence])
    w, p = padded([token[0].lower() for token in sentence]), padded([token[1] for token in sentence])
    return [
        ["bias", f"a{w[i - 1]}", f"c{w[i]}", f"d{w[i + 1]}", f"e{p[i - 1]}", f"f{p[i]}", f"g{p[i + 1]}"]
        + [f"s{words[i][-n:]}" for n in (2, 3) if len(words[i]) >= n]
        + [f"u{by}" for by in (-1, 0, 1) if words[i + by][0].isupper()]
        for i in range(2, len(w) - 2)
    ]


def _xpos(sentence: Sentence) -> list[list[str]]:
    w = padded([token[0].lower() for token in sentence])
    return [
        ["bias", f"a{w[i - 2]}", f"c{w[i - 1]}", f"d{w[i]}", f"e{w[i + 1]}", f"f{w[i + 2]}"]
        + [affix for n in (1, 2, 3) if len(form) >= n for affix in (f"p{form[:n]}", f"s{form[-n:]}")]
        for i, (form, *_) in enumerate(sentence, 2)
    ]


FEATURES: dict[str, Callable[[Sentence], list[Any]]] = {
    "dictionaries": _chunking_dictionaries,
    "nested_dictionaries": nested_dictionaries,
    "chunking": _chunking,
    "names": _names,
    "xpos": _xpos,
}


def _builder(features: str, training: str) -> Callable[[Sentence], list[Any]]:
    return FEATURES.get(features) or getattr(example_features, features)(read_sentences(training))


def train(features: str, data: str, saved: str, algorithm: str, parameters: dict[str, Any]) -> Results:
    """Given dicts, the lap leaves out making them, as ours does."""
    trainer, sentences = pycrfsuite.Trainer(algorithm, verbose=False), read_sentences(data)
    trainer.set_params({"feature.possible_transitions": True, **parameters})
    given, build = features.endswith("dictionaries"), _builder(features, data)
    inputs = list(map(build, sentences)) if given else map(build, sentences)

    def fit() -> None:
        for own, sentence in zip(inputs, sentences, strict=True):
            trainer.append(own, [token[-1] for token in sentence])
        trainer.train(saved)

    results: Results = {"lap": timed(fit)[0]}
    losses = [iteration["loss"] for iteration in trainer.logparser.iterations if algorithm == "lbfgs"]
    return (results if given else {}) | {"loss": losses[-1] if losses else None, "losses": losses}


def tag(features: str, data: str, warm_up: str, saved: str) -> Results:
    """`warm_up` is the training data."""
    tagger, build = pycrfsuite.Tagger(), _builder(features, warm_up)
    tagger.open(saved)
    if features.endswith("dictionaries"):
        return tagged(lambda inputs: list(map(tagger.tag, inputs)), build, data, warm_up)
    return tagged(lambda sentences: [tagger.tag(build(one)) for one in sentences], list, data, warm_up)


def label(features: str, data: str, saved: str) -> Results:
    """Writes the file with its predictions, as our `predict` command does."""
    tagger = pycrfsuite.Tagger()
    tagger.open(saved)
    for sentence in read_sentences(data):
        pairs = zip(sentence, tagger.tag(FEATURES[features](sentence)), strict=True)
        sys.stdout.write("".join(f"{' '.join(token)} {label}\n" for token, label in pairs) + "\n")
    return {}


def score(features: str, data: str, saved: str) -> Results:
    from seqeval.metrics import f1_score

    sentences, tagger = read_sentences(data), pycrfsuite.Tagger()
    tagger.open(saved)
    guesses = [tagger.tag(FEATURES[features](sentence)) for sentence in sentences]
    true = [[token[-1] for token in sentence] for sentence in sentences]
    marks_spans = any(label.startswith("I-") for labels in true for label in labels)
    return {
        "accuracy": accuracy(sentences, guesses),
        "f1": float(f1_score(true, guesses)) if marks_spans else None,
    }
