"""Examples typed on one line."""

import re
import shlex
from typing import Any

import numpy as np

from featurelang.model.evaluation.diagnosis import inputs_in_data_order
from featurelang.model.joint_model import JointModel
from featurelang.model.model import Model
from featurelang.plugin import ListPredictions
from featurelang.runtime import DataError, nearest
from featurelang.workbench.results import Answer, Guess

_OTHERS_SHOWN = 3


def typed_data(model: Model, text: str, sequences: bool) -> tuple[Any, list[str]]:
    """The data that a line stands for, and how to show each of its examples."""
    fields = inputs_in_data_order(model)
    if not sequences:
        return [_record(text, fields)], [text]
    tokens = text.split()
    parts = [token.rsplit("/", max(len(fields) - 1, 0)) for token in tokens]
    for token, own in zip(tokens, parts, strict=True):
        if len(own) < len(fields):
            raise DataError(f"{token} lacks a field", hint=f"Write each token as {'/'.join(fields)}.")
    return [[dict(zip(fields, own, strict=False)) for own in parts]], tokens


def _record(text: str, fields: list[str]) -> dict[str, str | None]:
    if len(fields) <= 1:
        return dict.fromkeys(fields, text)
    hint = f"Give {' '.join(fields)} in that order, or some of them as name=value. Quote what has spaces."
    try:
        words = shlex.split(text)
    except ValueError:
        raise DataError("a quote is never closed", hint=hint) from None
    if all("=" in word for word in words):
        given = dict(word.split("=", 1) for word in words)
        for name in given.keys() - fields:
            raise DataError(f"the model reads no field {name}", hint=nearest(name, fields))
        return dict.fromkeys(fields) | given
    if len(words) != len(fields):
        raise DataError(f"the model reads {len(fields)} fields, not {len(words)}", hint=hint)
    return dict(zip(fields, words, strict=True))


def answer(model: JointModel, text: str) -> Answer:
    query, *condition = re.split(r"\s+given\s+", text, maxsplit=1)
    return Answer(query, model.distribution(*condition).query(query))


def guesses(model: Model, data: Any, texts: list[str]) -> list[Guess]:
    """One for each example or, where labels are lists, for each of its labels."""
    ((_, found),) = model.predictions(data, probabilities=True)
    assert found.probabilities is not None
    listed = []
    for row, (text, shares) in enumerate(zip(texts, found.probabilities, strict=True)):
        ranked = np.argsort(-shares, kind="stable").tolist()
        chosen = (
            [x for x in ranked if found.chosen[row, x]]
            if isinstance(found, ListPredictions)
            else [found.best[row]]
        )
        others = [(found.labels[x], float(shares[x])) for x in ranked if x not in chosen][:_OTHERS_SHOWN]
        named = [(found.labels[code], float(shares[code])) for code in chosen]
        *first, last = named or [("(none)", float(np.prod(1 - shares)))]
        listed += [*(Guess(text, *one, []) for one in first), Guess(text, *last, others)]
    return listed
