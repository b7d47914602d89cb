"""Reading data of an unknown kind, and working out what job it is for."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Literal

import numpy as np

from featurelang.automatic.fields import (
    described,
    gives_away,
    is_identifier,
    label_field,
    label_separator,
    listed,
    require_repeats,
    sequence_field,
)
from featurelang.automatic.formats import column_names, format_settings, tuple_settings
from featurelang.comparison.splits import keeps_sequences
from featurelang.extract import TrainingExamples
from featurelang.language import fields_of, render, render_field, render_literal
from featurelang.model.corpus import Corpus, read_labelled
from featurelang.model.recipe import Recipe
from featurelang.plugin import (
    FieldOutline,
    Outline,
    Request,
    Schema,
    SentenceSplitter,
    python_table,
    require_classes,
)
from featurelang.plugin.bases.user_data import sources_of
from featurelang.runtime import DataError, SpecError, listening, notice, warn
from featurelang.runtime.events import Silence
from featurelang.table import Chunks, Column, Source, Table

_LONGEST_SENTENCE = 200
_ROWS_SURVEYED = 100_000
_ANNOTATIONS = {"conllu": {"lemma", "upos", "xpos", "feats", "head", "deprel", "misc"}, "folders": {"name"}}
"""The fields of a reader that new data will lack, or that only name a file."""


@dataclass(frozen=True, eq=False)
class Survey:
    recipe: Recipe
    """The user's statements."""
    settings: dict[str, str]
    """Those that the data implies, and that the user left open."""
    outline: Outline
    table: Table
    dev: Table | None
    group: str | None
    """The field whose values each stay in one fold."""
    left_out: dict[str, str]
    """Fields, each with the reason."""

    @property
    def description(self) -> str:
        jobs = {"classify": "classifier", "multilabel": "multilabel classifier", "tag": "tagger"}
        outline, reader = self.outline, self.settings.get("data")
        lines = [
            f"Read {self.table.size:,} examples{f' as {reader}' if reader else ''}.",
            f"The label is {outline.label}, with {len(outline.labels):,} values, "
            f"for a {jobs.get(outline.job, 'sentence splitter')}{' of spans' * outline.spans}.",
            f"It is predicted from {listed(f'{one.name} ({one.kind})' for one in outline.fields)}.",
        ]
        for reason in dict.fromkeys(self.left_out.values()):
            lines.append(
                f"Left out, as {reason}: {listed(x for x, y in self.left_out.items() if y == reason)}."
            )
        return "\n".join(lines)


def survey(
    recipe: Recipe, data: Any, dev: Any, unlabelled: Sequence[Path] = (), group: str | None = None
) -> Survey:
    """`recipe` has whatever the user stated, which may be nothing."""
    sources = sources_of(data)
    if sources:
        data = list(map(_rereadable, sources))
    elif isinstance(data, Iterator):
        data = list(data)
    elif isinstance(data, dict):  # With no label named, its columns could pass for one record's lists.
        data = python_table(Schema(), data, Request(single_valued=frozenset(data)))
    reading, stated = recipe, recipe.document.settings
    if "data" not in stated:
        implied = format_settings(data[0], recipe.registry) if sources else tuple_settings(data)
        reading = Recipe.of(recipe, [x for x in implied if x.partition(":")[0] not in stated])
    if reading.reader.schema.is_text:
        raise SpecError(
            "auto is for labelled data, and this reader is for language models", hint="Use train."
        )
    with listening(Silence()):  # What is amiss is said when the data is read for use.
        reading, table = _first_look(reading, data, bool(sources) and "data" not in stated)
        commas = reading.name_of("data").startswith("csv")
        shown = [x for x in table.columns if x in (reading.reader.schema.fields or table.columns)]
        hidden = [name for name in table.field_names if _is_function_alone(name, recipe)]
        written = {name: f"`{name}`" if name in hidden else render_field(name) for name in shown}
        fields = {name: described(written[name], table.columns[name], commas) for name in shown}
        if reading.spec.label is None:
            reading = reading.amended(f"label: {_label(table, fields, written, 'model' in stated)}")
        assert reading.spec.label is not None
        label = render(reading.spec.label)
        labels = _labels(reading, table)
        require_repeats(label, labels)
        if labels.offsets is not None and "model" not in reading.document.settings:
            reading = reading.amended("model: multilabel")
        corpus = Corpus.of(reading.amended("bias()"), table)
    require_classes(corpus.task)
    job = _job(corpus, table)
    inputs, left_out = _inputs(reading, table, {x: y for x, y in fields.items() if x != group}, labels, job)
    outside = labels.codes == list(labels.values).index("O") if "O" in labels.values else np.zeros(1)
    spans = job == "tag" and corpus.scheme is not None
    outline = Outline(
        job,
        label,
        _by_variety(labels, table.columns[next(iter(inputs))]),
        list(inputs.values()),
        spans,
        float(outside.mean()) * spans,
        [render_literal(str(path.absolute())) for path in unlabelled],
        {*table.field_names, *recipe.document.definitions, *recipe.registry.functions},
        hidden=hidden,
    )
    settings = {key: x.value.span.text for key, x in reading.document.settings.items() if key not in stated}
    if "label" not in stated:
        settings["label"] = outline.label
    # A reader tidies the fields that it knows to be numbers.
    reading = Recipe.of(reading, ["bias()", *(f"real({one.name})" for one in outline.of_kind("number"))])
    table = read_labelled(reading, data, training=True, every_field=True)
    held_out = None if dev is None else read_labelled(reading, dev, training=False, every_field=True)
    outline = replace(outline, fields=[_named(outline, name, one) for name, one in inputs.items()])
    found = Survey(recipe, settings, outline, table, held_out, group, left_out)
    notice(found.description)
    if job == "classify" and "O" in labels.values and any(x.startswith("B-") for x in labels.values):
        hint = "Add a column that numbers the sentences, or write columns parted by tabs with blank lines."
        warn("the labels mark spans, but the data has no sequences, so each row is taken alone", hint=hint)
    return found


def _is_function_alone(name: str, recipe: Recipe) -> bool:
    signature = recipe.registry.signatures.get(name)
    return signature is not None and not any(parameter.required for parameter in signature.parameters)


def _named(outline: Outline, field: str, one: FieldOutline) -> FieldOutline:
    """A number that must be picked out of its cell gets a definition."""
    if one.name in (render_field(field), f"`{field}`"):
        return one
    stem = "_".join(re.findall(r"[A-Za-z][A-Za-z0-9]*", field)) or "a"
    return replace(one, name=outline.define(f"{stem}_number", one.name))


def _rereadable(source: Source) -> Source:
    if source.is_rereadable:
        return source
    return Source.of_text("".join(x.data.decode() for x in Chunks(source, "utf-8", 1 << 24)), source.name)


def _first_look(recipe: Recipe, data: Any, may_change: bool) -> tuple[Recipe, Table]:
    """The table, and the reader's options where the table shows that it needs some."""
    table = read_labelled(recipe, data, training=True, every_field=True)
    reader, better = recipe.name_of("data"), None
    lists = [np.diff(column.offsets) for column in table.columns.values() if column.offsets is not None]
    if reader in ("jsonl", "parquet") and any(
        np.array_equal(one, other) and np.ptp(one) for at, one in enumerate(lists) for other in lists[:at]
    ):
        better = f"{reader}(lists=true)"
    elif reader == "csv" and any(
        name in column.values and 5 * len(column.values) < len(column)
        for name, column in table.columns.items()
    ):
        rows = zip(
            *(x.take(np.arange(min(table.size, 2000))).decode() for x in table.columns.values()), strict=True
        )
        better = f"csv({', '.join(column_names([list(map(str, row)) for row in rows], False))})"
    elif reader in ("csv", "xlsx", "jsonl", "parquet") and (by := sequence_field(table)):
        better = f"{reader}(by={render_field(by)})"
    if better and may_change:
        return _first_look(recipe.amended(f"data: {better}"), data, False)
    return recipe, table


def _label(table: Table, fields: dict[str, FieldOutline], written: dict[str, str], has_model: bool) -> str:
    name = label_field(table, fields)
    mark = None if has_model or table.starts is not None else label_separator(table.columns[name])
    return f"split({written[name]}, {render_literal(mark)})" if mark else written[name]


def _labels(recipe: Recipe, table: Table) -> Column:
    learnt = recipe.knowing(table).prediction_plan().learnt
    assert learnt.spec.label is not None
    return TrainingExamples(table, learnt).column(learnt.spec.label)


def _job(corpus: Corpus, table: Table) -> Literal["classify", "multilabel", "tag", "boundaries"]:
    if isinstance(corpus.recipe.reader, SentenceSplitter):
        return "boundaries"
    if corpus.recipe.spec.label_lists:
        return "multilabel"
    lengths = np.ones(1) if table.starts is None else np.diff(table.starts)
    in_sentences = len(lengths) > 1 and lengths.max() <= _LONGEST_SENTENCE
    is_tagging = in_sentences or keeps_sequences(table, [corpus.recipe], corpus.scheme)
    return "tag" if is_tagging and lengths.max() > 1 else "classify"


def _inputs(
    recipe: Recipe, table: Table, fields: dict[str, FieldOutline], labels: Column, job: str
) -> tuple[dict[str, FieldOutline], dict[str, str]]:
    """The fields to predict from, and those that are left out, with the reason."""
    used = {*fields_of(recipe.spec.label), *fields_of(recipe.spec.weight)}
    inputs = {name: outline for name, outline in fields.items() if name not in used}
    if job == "boundaries":
        return inputs, {}
    unknown = _ANNOTATIONS.get(recipe.name_of("data").partition("(")[0], ())
    left_out = {name: "not input in this format" for name in inputs if name in unknown}
    words = [x for x, y in inputs.items() if y.kind in ("token", "category", "text") and x not in left_out]
    token = None
    if job == "tag" and words:
        per_token = [
            x for x in words if inputs[x].kind != "text" and not _is_constant_within(table, x)
        ] or words
        token = max(
            per_token, key=lambda x: (x.lower() in ("word", "form", "char"), len(table.columns[x].values))
        )
        inputs = {token: replace(inputs.pop(token), kind="token"), **inputs}
    sample = np.sort(np.random.default_rng(0).permutation(table.size)[:_ROWS_SURVEYED])
    for name, outline in inputs.items():
        column = table.columns[name]
        if name == token or name in left_out or len(inputs) == 1:
            continue
        if column.offsets is None and not np.ptp(column.codes):
            left_out[name] = "the same in every example"
        elif is_identifier(name, column, outline, name == next(iter(fields))) or (
            job == "tag" and outline.kind != "category" and _is_constant_within(table, name)
        ):
            left_out[name] = "identifiers"
        elif gives_away(column.take(sample), outline, labels.take(sample)):
            left_out[name] = "giving the label away"
    kept = {name: outline for name, outline in inputs.items() if name not in left_out}
    # A field that settles the label is no leak if there is nothing else to go by.
    kept = kept or {name: inputs[name] for name, why in left_out.items() if why == "giving the label away"}
    if not kept:
        reasons = "".join(f" {name} is left out as {why}." for name, why in left_out.items())
        raise DataError("the data has no field to predict the label from", hint=reasons.strip() or None)
    return kept, {name: why for name, why in left_out.items() if name not in kept}


def _is_constant_within(table: Table, name: str) -> bool:
    """Whether it changes only where a sequence starts."""
    assert table.starts is not None
    column = table.columns[name]
    rows = np.flatnonzero(column.codes >= 0)
    return column.offsets is None and bool(
        np.isin(rows[1:][np.diff(column.codes[rows]) != 0], table.starts).all()
    )


def _by_variety(labels: Column, first: Column) -> list[str]:
    codes = labels.codes
    if labels.offsets is None and first.offsets is None:
        width = len(first.values) + 1
        codes = np.unique(codes.astype(np.int64) * width + first.codes + 1) // width
    variety = np.bincount(codes[codes >= 0], minlength=len(labels.values))
    return [labels.values[code] for code in np.argsort(-variety, kind="stable").tolist() if variety[code]]
