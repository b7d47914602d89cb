"""Training data as a spec sees it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import compress
from typing import Any

import numpy as np

from featurelang.extract import (
    Examples,
    ShardedExamples,
    Shards,
    TrainingExamples,
    codes_by_value,
    recoded,
    summed,
)
from featurelang.labels import Scheme, SchemeFit, detect_scheme, scheme_fits, warn_of_strays
from featurelang.language import Expr, render
from featurelang.model.class_weights import balanced, is_balanced
from featurelang.model.known_values import KnownValues
from featurelang.model.label_lists import as_label_lists, labelled_rows
from featurelang.model.label_warnings import warn_of_joined_labels, warn_of_similar_labels
from featurelang.model.recipe import Recipe
from featurelang.plugin import (
    END_OF_TEXT,
    UNKNOWN_WORD,
    Plan,
    RecordReader,
    Task,
    map_task,
    read_all,
    reduce_task,
)
from featurelang.runtime import DataError, Floats, notice, progress, warn
from featurelang.table import Column, Table, merge_values, missing_column


def read_labelled(
    recipe: Recipe,
    data: Any,
    training: bool,
    every_field: bool = False,
    numbers: frozenset[str] = frozenset(),
) -> Table:
    """`numbers` are further fields to read as the spec's own numbers are."""
    recipe = recipe.reading(data)
    request = recipe.request(labelled=True, training=training)
    request = replace(request, numbers=request.numbers | numbers, texts=request.texts - numbers)
    if every_field:  # For expressions not yet known, which may also shift.
        request = replace(request, fields=None, whole_sequences=True, documents=True)
    tables, rows = [], 0
    for table in read_all(recipe.reader, data, request):
        tables.append(replace(table, original=None))
        rows += table.size
        progress("Reading", rows, None, "examples")
    return Table.concatenate(tables)


def labels_of(examples: Examples) -> Column:
    label = examples.learnt.spec.label
    if label is None:
        return missing_column(examples.table.size)
    column = examples.column(label)
    if examples.learnt.spec.label_lists:
        return as_label_lists(column, label, examples.table)
    if column.offsets is not None:
        row = int(np.argmax(np.diff(column.offsets) != 1))
        message = f"{render(label)} is a list, and an example has one label"
        raise DataError(
            message, examples.table.locate(row), "For any number of them, write model: multilabel."
        )
    return column


@dataclass(frozen=True, eq=False)
class Corpus:
    recipe: Recipe
    """Checked against the data's fields and labels."""
    task: Task
    scheme: Scheme | None = None
    """How the labels mark spans, if they do."""
    known_values: KnownValues | None = None

    @staticmethod
    def read(recipe: Recipe, data: Any) -> "Corpus":
        recipe = recipe.reading(data)
        plan = recipe.plan()
        if data is not None:
            return Corpus.of(recipe, read_labelled(recipe, data, training=True))
        if plan.spec.domain is None:
            raise DataError("this model needs training data")
        return Corpus(recipe, unlabelled_task(plan, Table({}, 0)))

    @staticmethod
    def of(
        recipe: Recipe,
        table: Table,
        retain: bool = False,
        other_labels: Sequence[str] = (),
        shards: Shards | None = None,
    ) -> "Corpus":
        """`retain` keeps extracted templates, for `variant`. The spec may also name `other_labels`.

        Where `shards` hold the rows, each as an `unlabelled_task`, the table has only the fields.
        """
        is_text = recipe.reader.schema.is_text
        recipe = recipe.knowing(table)
        plan = recipe.plan()
        task = _whole_task(plan, table, retain, shards)
        values = _known_values(recipe, task)
        if values.spellings or values.categories or values.blanks or values.tag_names:
            shards = shards and shards.map(partial(_respelt, values))
            task = _whole_task(plan, values.respelt(table), retain, shards)
        if plan.spec.label is None:
            return Corpus(recipe, _weighted(recipe, task), known_values=values)
        task = map_task(task, _with_labels)
        found = reduce_task(task, _Labels.of, _Labels.merged)
        if found.missing:
            _report_unlabelled(found, task)
            if not plan.spec.sequential and plan.spec.templates:
                table, shards = _labelled_part(task).examples.table, task.examples.shards
                return Corpus.of(recipe, table, retain, other_labels, shards and shards.map(_labelled_part))
        labels = found.values if is_text else sorted(found.values)
        task = map_task(task, partial(_numbered_as, labels))
        scheme = None
        if plan.spec.templates and not is_text:
            warn_of_similar_labels(labels)
            if plan.spec.label_lists:
                warn_of_joined_labels(plan.spec.label, labels, table)
            else:
                scheme = _scheme(task)
        if plan.spec.templates and plan.spec.domain is None:  # A domain may declare labels that never occur.
            events = (END_OF_TEXT, UNKNOWN_WORD) if is_text else ()
            recipe = replace(recipe, label_values=list(dict.fromkeys([*labels, *other_labels, *events])))
            plan = recipe.plan(plan.learnt.states)
            task = replace(task, plan=plan, examples=task.examples.under(plan.learnt))
        return Corpus(recipe, _weighted(recipe, task), scheme, values)

    def variant(self, recipe: Recipe) -> "Corpus":
        """The same data under a changed spec. What the change leaves alone is not extracted again."""
        known, old = self.recipe, self.task
        recipe = replace(
            recipe,
            fields=known.fields,
            label_values=None,
            sequences=known.sequences,
            decimal_marks=known.decimal_marks,
        )
        if len({(x.label, x.sequential, x.label_lists) for x in (recipe.spec, known.spec)}) > 1:
            return Corpus.of(recipe, old.examples.table, retain=True)
        recipe = replace(recipe, label_values=known.label_values)
        plan = recipe.plan()
        plan.learnt.share(old.plan.learnt)
        task, table = Task(plan, old.examples.under(plan.learnt), old.labels), old.examples.table
        values = _known_values(recipe, task)
        if values.respelt(table) is not table:
            return Corpus.of(recipe, table, True, list(known.label_values or ()))
        return Corpus(recipe, _weighted(recipe, task), self.scheme, values)


def unlabelled_task(plan: Plan, table: Table, retain: bool = False) -> Task:
    return Task(plan, TrainingExamples(table, plan.learnt, retain=retain), missing_column(table.size))


def _whole_task(plan: Plan, table: Table, retain: bool, shards: Shards | None) -> Task:
    task = unlabelled_task(plan, table, retain)
    return task if shards is None else replace(task, examples=ShardedExamples(task.examples, shards))


def _known_values(recipe: Recipe, task: Task) -> KnownValues:
    schema = recipe.reader.schema
    is_table = schema.fields is None or isinstance(recipe.reader, RecordReader)
    return KnownValues() if schema.is_text else KnownValues.of_training(task, recipe.fields_read, is_table)


def _respelt(values: KnownValues, task: Task) -> Task:
    return unlabelled_task(task.plan, values.respelt(task.examples.table))


def _with_labels(task: Task) -> Task:
    return replace(task, labels=labels_of(task.examples))


@dataclass(frozen=True, eq=False)
class _Labels:
    values: Sequence[str]
    """Those that occur."""
    missing: int
    first_missing: str | None

    @staticmethod
    def of(task: Task) -> "_Labels":
        codes = task.labels.codes
        occurs = np.zeros(len(task.labels.values) + 1, bool)
        occurs[codes] = True
        values = list(compress(task.labels.values, occurs.tolist()))
        gaps = np.flatnonzero(~labelled_rows(task.labels))
        return _Labels(values, len(gaps), task.examples.table.locate(int(gaps[0])) if len(gaps) else None)

    @staticmethod
    def merged(parts: list["_Labels"]) -> "_Labels":
        first = next((part.first_missing for part in parts if part.missing), None)
        return _Labels(merge_values([x.values for x in parts])[0], sum(x.missing for x in parts), first)


def _report_unlabelled(found: _Labels, task: Task) -> None:
    spec, size = task.plan.spec, task.examples.size
    assert spec.label is not None
    if found.missing == size:
        raise DataError(f"no example has a value for the label {render(spec.label)}", found.first_missing)
    fate = "their labels count as unknown" if spec.sequential else "they are left out of training"
    warn(f"{found.missing:,} of {size:,} examples have no label, first here; {fate}", found.first_missing)


def _labelled_part(task: Task) -> Task:
    table = task.examples.table.take_rows(np.flatnonzero(labelled_rows(task.labels)))
    return unlabelled_task(replace(task.plan, learnt=task.plan.learnt.blank()), table)


def _numbered_as(values: Sequence[str], task: Task) -> Task:
    if values == task.labels.values:
        return task
    return replace(
        task, labels=Column(recoded(task.labels, codes_by_value(values)), values, task.labels.offsets)
    )


def _scheme(task: Task) -> Scheme | None:
    found = detect_scheme(task.labels.values, reduce_task(task, _scheme_fits, summed))
    if found is None:
        return None
    warn_of_strays(found)
    if found.violations:
        times = "once" if found.violations == 1 else f"{found.violations:,} times"
        where = found.first_violation
        notice(f"The labels break the {found.scheme} scheme {times}, first at {where}. Predictions won't.")
    return found.scheme


def _scheme_fits(task: Task) -> tuple[SchemeFit, ...]:
    table = task.examples.table
    return () if table.starts is None else scheme_fits(task.labels, table.starts, table.locate)


def _weighted(recipe: Recipe, task: Task) -> Task:
    if (weight := task.plan.spec.weight) is not None:
        task = map_task(task, _with_weights)
        if not reduce_task(task, _has_weight, any):
            raise DataError("every example has the weight 0", weight.span)
    return balanced(task) if is_balanced(recipe.document) else task


def _with_weights(task: Task) -> Task:
    return replace(task, example_weights=weights_of(task.examples))


def _has_weight(task: Task) -> bool:
    return task.example_weights is not None and bool(task.example_weights.any())


def weights_of(examples: Examples) -> Floats | None:
    weight: Expr | None = examples.learnt.spec.weight
    if weight is None:
        return None
    column = examples.column(weight)
    if column.offsets is not None:
        raise DataError("an example has one weight, not a list of them", weight.span)
    weights = column.numbers()
    for row in np.flatnonzero(~((weights >= 0) & (weights <= 1e12)))[:1].tolist():
        problem = "missing" if column.codes[row] < 0 else f"{weights[row]:g}"
        raise DataError(
            f"the weight {render(weight)} is {problem}",
            examples.table.locate(row),
            "A weight is from 0 to 1e12.",
        )
    return weights
