"""Taggers on unusual shapes of data, beside python-crfsuite, sklearn-crfsuite, NLTK and scikit-learn."""

import json
from collections.abc import Callable
from functools import cache
from itertools import chain, combinations, islice
from pathlib import Path
from typing import Any

import featurelang
from benchmarks.harness import Place
from benchmarks.sides import Race, inputs, mostly_equal
from benchmarks.sides.sentences import Sentence

Template = tuple[tuple[int, int], ...]
"""The column and the shift of each part."""

_ATOMS = [(column, by) for by in (0, -1, 1, -2, 2, -3, 3, -4, 4, -5, 5) for column in (0, 1)]
_WINDOW: list[Template] = [*((atom,) for atom in _ATOMS[:6]), ((1, -1), (1, 0))]
_MANY: list[Template] = list(islice(chain(combinations(_ATOMS, 1), combinations(_ATOMS, 2)), 200))
_CHARACTERS: list[Template] = [*(((0, by),) for by in range(-2, 3)), ((0, -1), (0, 0)), ((0, 0), (0, 1))]
_HEAD = "data: columns(c0, c1, tag)\nlabel: tag\n"


def _shaped(place: Place, shape: str, part: str) -> tuple[list[Sentence], list[Template]]:
    # Lower case keeps the labels from marking spans, which we alone would keep well formed.
    plain = [
        [(x, y, z.lower().replace("-", "")) for x, y, z in own] for own in inputs.tagged(place, part)[:1000]
    ]
    match shape:
        case "small":
            return plain[:100], _WINDOW
        case "200-templates":
            return plain[:150], _MANY
        case "long":
            return [list(chain.from_iterable(plain))], _WINDOW
        case "500-labels":
            return [
                [(x, y, str(sum(x.encode()) * 7 % 800)) for x, y, _ in own] for own in plain[:70]
            ], _WINDOW[:1]
    spelt = ([inputs.in_chinese_characters(token[0]) for token in own] for own in plain)
    return [
        [(x, x, "b" if at == 0 else "i") for word in own for at, x in enumerate(word)] for own in spelt
    ], _CHARACTERS


def _spec(templates: list[Template], model: str = "crf") -> str:
    lines = (" & ".join(f"c{column}[{by}]" for column, by in template) for template in templates)
    history = "tag[-1] & tag[-1] != START(1)" if model == "crf" else "tag[-1]"  # As CRFsuite has it.
    return f"{_HEAD}model: {model}\npenalty: l2(1)\n{history}\n" + "\n".join(lines)


def _attributes(sentence: Sentence, templates: list[Template]) -> list[Any]:
    """Built a column at a time, which is the quickest way in plain Python."""
    size, edge = len(sentence), [f"<{number}>" for number in range(10)]
    columns = [[*edge[:5], *(token[column] for token in sentence), *edge[5:]] for column in (0, 1)]
    built = [
        map(
            " ".join,
            zip(
                [str(number)] * size, *(columns[x][5 + by : 5 + by + size] for x, by in template), strict=True
            ),
        )
        for number, template in enumerate(templates)
    ]
    return list(zip(*built, strict=True))


def _flat(sequences: Any) -> list[str]:
    return list(chain.from_iterable(sequences))


def _alike(ours: Any, theirs: Any) -> bool:
    return mostly_equal(_flat(ours), _flat(theirs), 0.95)


def _enough(place: Place, name: str, fit: Callable[[int], list[float]]) -> int:
    """The iterations that CRFsuite needs to come within 0.1% of where it converges, as we do."""
    path = place.made(f"{name}-losses.json", lambda path: path.write_text(json.dumps(fit(1000))))
    losses = json.loads(path.read_text())
    return next(done for done, loss in enumerate(losses, 1) if loss <= 1.001 * losses[-1])


@cache
def fit(place: Place, shape: str) -> Race:
    import pycrfsuite

    sentences, templates = _shaped(place, shape, "train")

    def theirs(iterations: int) -> list[float]:
        trainer = pycrfsuite.Trainer(verbose=False)
        for sentence in sentences:
            trainer.append(_attributes(sentence, templates), [token[-1] for token in sentence])
        trainer.set_params({"c2": 1, "feature.possible_transitions": True, "max_iterations": iterations})
        trainer.train(str(_saved(place, shape)))
        return [iteration["loss"] for iteration in trainer.logparser.iterations]

    enough = _enough(place, f"shape-{shape}", theirs)
    return Race(
        lambda: featurelang.train(_spec(templates), sentences),
        lambda: theirs(enough),
        lambda model, losses: abs(model.summary.loss / losses[-1] - 1) < 0.002,
    )


def _saved(place: Place, shape: str) -> Path:
    return place.work / f"shape-{shape}.crfsuite"


def tag(place: Place, shape: str, way: str) -> Race:
    import pycrfsuite

    model, tagger = fit(place, shape).ours(), pycrfsuite.Tagger()
    tagger.open(str(_saved(place, shape)))
    # Among 500 labels, an unseen word's best is a near tie, on which two fits would differ.
    sentences, templates = _shaped(place, shape, "train" if shape == "500-labels" else "test")
    questions = [[token[:2] for token in sentence] for sentence in sentences]
    return Race(
        lambda: model.predict(questions) if way == "batch" else list(map(model.predict, questions)),
        lambda: [tagger.tag(_attributes(sentence, templates)) for sentence in sentences],
        _alike,
    )


def dictionaries(place: Place, action: str) -> Race:
    """The scikit-learn `Tagger` on feature dicts."""
    from sklearn_crfsuite import CRF

    from featurelang.sklearn import Tagger

    def described(part: str) -> tuple[list[Any], list[Any]]:
        sentences = _shaped(place, "small", part)[0] if action == "small" else _sample(part)
        tokens = [
            [
                {
                    "bias": 1.0,
                    "word": x.lower(),
                    "end": x[-3:],
                    "title": x.istitle(),
                    "pos": y,
                    "last": own[at - 1][1],
                }
                for at, (x, y, _) in enumerate(own)
            ]
            for own in sentences
        ]
        return tokens, [[token[-1].lower() for token in own] for own in sentences]

    def _sample(part: str) -> list[Sentence]:
        return inputs.tagged(place, part)[:600]

    training, test = described("train"), described("test")[0]

    def peer(iterations: int) -> Any:
        return CRF(c2=1, all_possible_transitions=True, max_iterations=iterations).fit(*training)

    name = f"dictionaries-{len(test)}"
    enough = _enough(place, name, lambda most: [x["loss"] for x in peer(most).training_log_.iterations])
    fits = Race(lambda: Tagger(c2=1, all_possible_transitions=True).fit(*training), lambda: peer(enough))
    if action in ("small", "large"):
        return fits._replace(agree=lambda *both: _alike(*(x.predict(test) for x in both)))
    ours, theirs = fits.ours(), fits.theirs()
    if action == "batch":
        return Race(lambda: ours.predict(test), lambda: theirs.predict(test), _alike)
    if action == "one":
        return Race(
            lambda: [ours.predict([x])[0] for x in test],
            lambda: list(map(theirs.predict_single, test)),
            _alike,
        )
    return Race(
        lambda: ours.predict_marginals(test),
        lambda: theirs.predict_marginals(test),
        lambda *both: _alike(*([[max(y, key=y.get) for y in own] for own in x] for x in both)),
    )


def hmm(place: Place, action: str) -> Race:
    from nltk.probability import LidstoneProbDist
    from nltk.tag.hmm import HiddenMarkovModelTrainer

    training = [[x[:2] for x in own] for own in inputs.tagged(place)[: 100 if action == "small" else None]]
    test = [[x[0] for x in own] for own in inputs.tagged(place, "test")[:30]]
    spec = "data: columns(word, tag)\nlabel: tag\nmodel: hmm\nsmoother: lidstone(0.1)\nword\ntag[-1]"

    def answers(peer: Any) -> list[list[str]]:
        return [[label for _, label in peer.tag(own)] for own in test]

    fits = Race(
        lambda: featurelang.train(spec, training),
        lambda: HiddenMarkovModelTrainer().train_supervised(
            training, lambda x, bins: LidstoneProbDist(x, 0.1, bins)
        ),
        lambda ours, theirs: _alike(ours.predict(test), answers(theirs)),
    )
    if action in ("small", "large"):
        return fits
    ours, theirs = fits.ours(), fits.theirs()
    answers(theirs)
    return Race(
        lambda: ours.predict(test) if action == "batch" else list(map(ours.predict, test)),
        lambda: answers(theirs),
        _alike,
    )


def memm(place: Place, action: str) -> Race:
    """The peer is a logistic regression that reads the true previous tag, and then tags greedily."""
    import numpy as np
    from sklearn.feature_extraction.text import CountVectorizer
    from sklearn.linear_model import LogisticRegression

    size = 100 if action == "small" else 1000
    training, test = (
        [[(x, y, z.lower()) for x, y, z in own] for own in inputs.tagged(place, part)[:size]]
        for part in ("train", "test")
    )
    questions = [[token[:2] for token in own] for own in test]

    def peer() -> tuple[dict[str, int], Any, list[str]]:
        rows = [
            (*row, own[at - 1][2] if at else "")
            for own in training
            for at, row in enumerate(_attributes(own, _WINDOW))
        ]
        vectorizer, model = (
            CountVectorizer(analyzer=iter),
            LogisticRegression(C=0.5, fit_intercept=False, max_iter=1000),
        )
        model.fit(vectorizer.fit_transform(rows), [token[2] for own in training for token in own])
        return vectorizer.vocabulary_, np.ascontiguousarray(model.coef_.T), model.classes_.tolist()

    def answers(columns: dict[str, int], weights: Any, labels: list[str]) -> list[list[str]]:
        found = []
        for own in test:
            path = [""]
            for row in _attributes(own, _WINDOW):
                path.append(
                    labels[weights[[columns[x] for x in (*row, path[-1]) if x in columns]].sum(0).argmax()]
                )
            found.append(path[1:])
        return found

    fits = Race(
        lambda: featurelang.train(_spec(_WINDOW, "maxent(beam=1)"), training),
        peer,
        lambda ours, theirs: _alike(ours.predict(questions), answers(*theirs)),
    )
    if action in ("small", "large"):
        return fits
    ours, theirs = fits.ours(), fits.theirs()
    return Race(
        lambda: ours.predict(questions) if action == "batch" else list(map(ours.predict, questions)),
        lambda: answers(*theirs),
        _alike,
    )
