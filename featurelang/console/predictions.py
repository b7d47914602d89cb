"""What `predict` writes. Each function writes a chunk of the input, then yields its size."""

import math
from collections.abc import Iterator, Sequence
from typing import Any, TextIO

import numpy as np

from featurelang.console.text import to_json
from featurelang.model import LabelModel, Model, TextModel
from featurelang.model.label_lists import separator_of
from featurelang.plugin import JsonWriter, Predictions, SentenceSplitter, for_writing, label_as_json
from featurelang.plugin.bases.json_lines import json_line
from featurelang.plugin.contracts.span_readers import EntityFinder
from featurelang.runtime import DataError, FeaturelangError, Offsets, owners_of

_LARGEST_LOG = 700


def labels(
    model: Model, data: Any, sink: TextIO, as_json: bool, min_probability: float | None, **constraints: Any
) -> Iterator[int]:
    reader = model.recipe.reading(data).reader
    if (
        min_probability is not None
        and isinstance(reader, JsonWriter)
        and not isinstance(reader, SentenceSplitter)
    ):
        hint = "For fewer and surer spans, raise the model's threshold."
        raise FeaturelangError("--min-probability is for labels, and this model writes spans", hint=hint)
    write = reader.write if not as_json else reader.write_json if isinstance(reader, JsonWriter) else None
    sequences = 0
    if isinstance(reader, EntityFinder):
        chunks = model.as_kind(LabelModel, "find entities").span_predictions(data, **constraints)
    else:
        chunks = model.predictions(
            data, probabilities=write is None, min_probability=min_probability, **constraints
        )
    for table, found in chunks:
        if write is not None:
            write(table, for_writing(found, separator_of(model.recipe.spec.label)), model.request, sink)
        elif model.recipe.spec.sequential and table.starts is not None:
            sink.writelines(_json_lines(found, _sequence_keys(table.starts, sequences)))
            sequences += len(table.starts) - 1
        else:
            sink.writelines(_json_lines(found, [{}] * table.size))
        yield table.size


def _sequence_keys(starts: Offsets, first: int) -> list[dict[str, int]]:
    return [{"sequence": first + index} for index in owners_of(starts).tolist()]


def _json_lines(found: Predictions, openings: Sequence[dict[str, int]]) -> Iterator[str]:
    assert found.probabilities is not None
    if not np.isfinite(found.probabilities).all():
        raise DataError("a score overflowed", hint="Some values are far larger than those of training.")
    names = found.labels[: found.probabilities.shape[1]]
    written = for_writing(found, ",")
    answers = list(map(label_as_json, written.labels))
    for opening, best, row in zip(openings, written.best.tolist(), found.probabilities, strict=True):
        shares = dict(zip(names, row.tolist(), strict=True))
        yield to_json({**opening, "label": answers[best], "probabilities": shares}) + "\n"


def rankings(
    model: LabelModel, data: Any, sink: TextIO, as_json: bool, count: int, **constraints: Any
) -> Iterator[int]:
    for table, ranked in model.rankings(data, count, **constraints):
        for paths in ranked:
            if as_json:
                sink.write(to_json({"paths": [path._asdict() for path in paths]}) + "\n")
            else:
                rows = ("\t".join([f"{path.probability:.6g}", *path.labels]) for path in paths)
                sink.write("\n".join(rows) + "\n\n")
        yield table.size


def scores(model: TextModel, data: Any, sink: TextIO, as_json: bool) -> Iterator[int]:
    for found in model.scored_lines(data):
        if found.records is None and not as_json:
            scored = zip(found.lines, found.log_probs, strict=True)
            rows = [f"{line}\n" if score is None else f"{line}\t{score:.4f}\n" for line, score in scored]
        else:
            records = found.records or [{"text": line} for line in found.lines]
            rows = list(
                map(_scored_record, records, found.log_probs, found.tokens, found.unknown, found.events)
            )
        sink.write("".join(rows))
        yield len(rows)


def _scored_record(
    record: dict[str, Any], score: float | None, tokens: int, unknown: int, events: int
) -> str:
    score = score if score is not None and score > -math.inf else None
    perplexity = None if score is None or -score / events > _LARGEST_LOG else math.exp(-score / events)
    added = {"log_probability": score, "tokens": tokens, "unknown": unknown, "perplexity": perplexity}
    while not record.keys().isdisjoint(added):
        added = {f"lm_{key}" if key in record else key: value for key, value in added.items()}
    return json_line(record | added)


def next_words(model: TextModel, data: Any, sink: TextIO, as_json: bool, count: int) -> Iterator[int]:
    for lines, *_ in model.scored_lines(data):
        for line in lines:
            likeliest = model.next_words(line, count)
            if as_json:
                sink.write(to_json({"text": line, "next": dict(likeliest)}) + "\n")
            else:
                sink.write("\t".join([line, *(f"{word} {share:.4g}" for word, share in likeliest)]) + "\n")
        yield len(lines)
