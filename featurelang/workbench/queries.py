"""Examples typed on one line."""

import re
import shlex
from typing import Any

import numpy as np

from featurelang.model.evaluation.diagnosis import input_fields
from featurelang.model.joint_model import JointModel
from featurelang.model.model import Model
from featurelang.runtime import DataError, nearest
from featurelang.workbench.results import Answer, Guess

_OTHERS_SHOWN = 3


def typed_data(model: Model, text: str, sequences: bool) -> tuple[Any, list[str]]:
    """The data that a line stands for, and how to show each of its examples."""
    fields = input_fields(model)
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
    ((_, found),) = model.predictions(data, probabilities=True)
    assert found.probabilities is not None
    listed = []
    for text, best, shares in zip(texts, found.best.tolist(), found.probabilities, strict=True):
        ranked = [code for code in np.argsort(-shares, kind="stable").tolist() if code != best]
        others = [(found.labels[code], float(shares[code])) for code in ranked[:_OTHERS_SHOWN]]
        listed.append(Guess(text, found.labels[best], float(shares[best]), others))
    return listed
