"""A CRF of feature dicts from a CRFsuite model, and back."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from featurelang.extract import Learnt
from featurelang.language import check, parse
from featurelang.plugin import AttributeWeights, LinearModel, Plan, Schema
from featurelang.runtime import (
    Array,
    Bools,
    DataError,
    FeaturelangError,
    ModelFileError,
    SourceText,
    State,
    warn,
)
from featurelang.table import ATTRIBUTE, Source
from featurelang_estimators.crfsuite.layout import FEATURE, MAGIC, STATE, TRANSITION, CrfsuiteFile

EXTENSION = ".crfsuite"
SPEC = f"data: crfsuite\nmodel: crf\n{ATTRIBUTE}\nlabel[-1]\n"

_FIRST, _LAST = "__BOS__", "__EOS__"
"""The attributes with which CRFsuite's users mark the ends of a sequence."""
_FORBIDDEN = -1e4


def is_crfsuite(path: Path) -> bool:
    """By its name too, so that a file with a damaged start is called damaged."""
    source = Source.of_path(path)
    try:
        with source.open() as file:
            return file.read(len(MAGIC)) == MAGIC or source.extension == EXTENSION
    except DataError:
        return False


def read_crfsuite(path: Path) -> LinearModel:
    try:
        with Source.of_path(path).open() as opened:
            content = opened.read()
        return _model(CrfsuiteFile.of(content))
    except (DataError, ModelFileError) as error:
        raise ModelFileError(error.message, str(path), error.hint) from None


def _model(file: CrfsuiteFile) -> LinearModel:
    features = file.features[np.lexsort([file.features[name] for name in ("label", "source", "kind")])]
    blocks = [_block(kind, features[features["kind"] == kind]) for kind in np.unique(features["kind"])]
    stored = {"labels": _decoded(file.labels), "vocabularies": [_decoded(file.attributes)], "blocks": blocks}
    spec = check(parse(SourceText("<spec>", SPEC)), {}, folder=Path(), default_label="label")
    state = {"features": stored, "weights": features["weight"].astype(np.float32)}
    return LinearModel.restore(Plan(Learnt(spec, {}), Schema()), state, chain=True)


def _block(kind: int, features: Array) -> State:
    """The sorted features of one kind, as our own model file holds them."""
    sources, sizes = np.unique(features["source"], return_counts=True)
    zeros, is_state = np.zeros_like(sources), kind == STATE
    return {
        "template": ATTRIBUTE if is_state else "label[-1]",
        "vocabularies": [0] if is_state else [],
        "keys": sources.astype(np.int32)[:, None] if is_state else np.empty((1, 0), np.int32),
        "row_keys": np.arange(len(sources), dtype=np.uint32) if is_state else zeros,
        "row_contexts": zeros if is_state else sources,
        "row_sizes": sizes.astype(np.uint32),
        "outcomes": features["label"].copy(),
    }


def crfsuite_bytes(model: AttributeWeights, forbidden: Bools | None) -> bytes:
    """CRFsuite has no constraints and no weights for a sequence's ends, so both become ordinary features."""
    scores = np.pad(model.transitions, ((0, 0), (0, 1)))
    if forbidden is not None:
        scores[forbidden] = _FORBIDDEN
    attributes = list(model.attributes)
    parts = [_features(STATE, model.state_attributes, model.state_labels, model.state_weights)]
    for mark, end, weights in (_FIRST, "first", scores[-1, :-1]), (_LAST, "last", scores[:-1, -1]):
        if not weights.any():
            continue
        if mark in attributes:
            own = parts[0]["source"] == attributes.index(mark)
            weights = weights + np.bincount(parts[0]["label"][own], parts[0]["weight"][own], len(weights))
            parts[0] = parts[0][~own]
        else:
            attributes.append(mark)
            message = f"CRFsuite cannot tell which token is the {end}, and this model treats its label apart"
            warn(
                message, hint=f"For the same answers, give each sequence's {end} token the attribute {mark}."
            )
        (labels,) = weights.nonzero()
        parts.append(_features(STATE, attributes.index(mark), labels, weights[labels]))
    before, after = scores[:-1, :-1].nonzero()
    parts.append(_features(TRANSITION, before, after, scores[before, after]))
    return bytes(CrfsuiteFile(_encoded(model.labels), _encoded(attributes), np.concatenate(parts)))


def _features(kind: int, sources: Array | int, labels: Array, weights: Array) -> Array:
    features = np.empty(len(weights), FEATURE)
    features["kind"] = kind
    features["source"] = sources
    features["label"] = labels
    features["weight"] = weights
    return features


def _decoded(names: Sequence[bytes]) -> list[str]:
    return [name.decode("utf-8", "backslashreplace") for name in names]


def _encoded(names: Sequence[str]) -> list[bytes]:
    for name in (name for name in names if "\0" in name):
        raise FeaturelangError(f"CRFsuite cannot hold the name {name!r}, as it has a NUL character")
    return [name.encode("utf-8", "surrogatepass") for name in names]
