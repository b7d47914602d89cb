"""Training data as a spec sees it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from featurelang.extract import Examples
from featurelang.language import Expr, render
from featurelang.model.recipe import Recipe
from featurelang.plugin import END_OF_TEXT, UNKNOWN_WORD, Plan, Task, read_all, warn_of_similar_labels
from featurelang.runtime import DataError, Floats, notice, progress, warn
from featurelang.table import Column, Scheme, Table, detect_scheme, missing_column


def read_labelled(recipe: Recipe, data: Any, training: bool, every_field: bool = False) -> Table:
    request = recipe.request(labelled=True, training=training)
    if every_field:  # For expressions not yet known, which may also shift.
        request = replace(request, fields=None, whole_sequences=True)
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
    if column.offsets is not None:
        row = int(np.argmax(np.diff(column.offsets) != 1))
        raise DataError(
            f"{render(label)} is a list, and an example has one label", examples.table.locate(row)
        )
    return column


@dataclass(frozen=True, eq=False)
class Corpus:
    recipe: Recipe
    """Checked against the data's fields and labels."""
    task: Task
    scheme: Scheme | None = None
    """How the labels mark spans, if they do."""

    @staticmethod
    def read(recipe: Recipe, data: Any) -> "Corpus":
        recipe = recipe.reading(data)
        plan = recipe.plan()
        if data is not None:
            return Corpus.of(recipe, read_labelled(recipe, data, training=True))
        if plan.spec.domain is None:
            raise DataError("this model needs training data")
        return Corpus(
            recipe, Task(plan, Examples(Table({}, 0), plan.learnt, training=True), missing_column(0))
        )

    @staticmethod
    def of(recipe: Recipe, table: Table, retain: bool = False, other_labels: Sequence[str] = ()) -> "Corpus":
        """`retain` keeps extracted templates, for `variant`. The spec may also name `other_labels`."""
        is_text = recipe.reader.schema.text_separator is not None
        recipe = replace(
            recipe, fields=table.field_names, label_values=None, sequences=table.starts is not None
        )
        plan = recipe.plan()
        examples = Examples(table, plan.learnt, training=True, retain=retain)
        if plan.spec.label is None:
            return Corpus(recipe, Task(plan, examples, labels_of(examples), weights_of(examples)))
        labels = labels_of(examples)
        if unlabelled := _count_unlabelled(labels, table, plan):
            if unlabelled == table.size:
                raise DataError(
                    f"no example has a value for the label {render(plan.spec.label)}", table.locate(0)
                )
            if not plan.spec.sequential and plan.spec.templates:
                return Corpus.of(
                    recipe, table.take_rows(np.flatnonzero(labels.codes >= 0)), retain, other_labels
                )
        labels = _occurring(labels, in_order=not is_text)
        scheme = None
        if plan.spec.templates and not is_text:
            warn_of_similar_labels(labels.values)
            scheme = _scheme(labels, table)
        if plan.spec.templates and plan.spec.domain is None:  # A domain may declare labels that never occur.
            events = (END_OF_TEXT, UNKNOWN_WORD) if is_text else ()
            recipe = replace(
                recipe, label_values=list(dict.fromkeys([*labels.values, *other_labels, *events]))
            )
            plan = recipe.plan(plan.learnt.states)
            examples = examples.under(plan.learnt)
        return Corpus(recipe, Task(plan, examples, labels, weights_of(examples)), scheme)

    def variant(self, recipe: Recipe) -> "Corpus":
        """The same data under a changed spec. What the change leaves alone is not extracted again."""
        known, old = self.recipe, self.task
        recipe = replace(recipe, fields=known.fields, label_values=None, sequences=known.sequences)
        if (recipe.spec.label, recipe.spec.sequential) != (known.spec.label, known.spec.sequential):
            return Corpus.of(recipe, old.examples.table, retain=True)
        recipe = replace(recipe, label_values=known.label_values)
        plan = recipe.plan()
        plan.learnt.share(old.plan.learnt)
        examples = old.examples.under(plan.learnt)
        return Corpus(recipe, Task(plan, examples, old.labels, weights_of(examples)), self.scheme)


def _count_unlabelled(labels: Column, table: Table, plan: Plan) -> int:
    if labels.codes.min(initial=0) >= 0:
        return 0
    rows = np.flatnonzero(labels.codes < 0)
    if len(rows) < table.size:
        fate = "their labels count as unknown" if plan.spec.sequential else "they are left out of training"
        warn(
            f"{len(rows):,} of {table.size:,} examples have no label, first here; {fate}",
            table.locate(int(rows[0])),
        )
    return len(rows)


def _occurring(labels: Column, in_order: bool) -> Column:
    occurs = np.zeros(len(labels.values) + 1, bool)
    occurs[labels.codes] = True
    kept = np.flatnonzero(occurs[:-1]).tolist()
    if in_order:
        kept.sort(key=labels.values.__getitem__)
    elif len(kept) == len(labels.values):
        return labels
    numbers = np.zeros(len(labels.values), np.int32)
    numbers[kept] = np.arange(len(kept))
    return Column(labels.translate(numbers), [labels.values[code] for code in kept])


def _scheme(labels: Column, table: Table) -> Scheme | None:
    detected = None if table.starts is None else detect_scheme(labels, table.starts)
    if detected is not None and detected.first_violation is not None:
        where = table.locate(detected.first_violation)
        times = "once" if detected.violations == 1 else f"{detected.violations:,} times"
        notice(f"The labels break the {detected.scheme} scheme {times}, first at {where}. Predictions won't.")
    return detected.scheme if detected else None


def weights_of(examples: Examples) -> Floats | None:
    weight: Expr | None = examples.learnt.spec.weight
    if weight is None:
        return None
    column = examples.column(weight)
    if column.offsets is not None:
        raise DataError("an example has one weight, not a list of them", weight.span)
    weights = np.array([*column.values, -1.0])[np.maximum(column.codes, -1)]
    for row in np.flatnonzero((weights < 0) | (weights > 1e12))[:1].tolist():
        problem = "missing" if column.codes[row] < 0 else f"{weights[row]:g}"
        raise DataError(
            f"the weight {render(weight)} is {problem}",
            examples.table.locate(row),
            "A weight is from 0 to 1e12.",
        )
    if not weights.any():
        raise DataError("every example has the weight 0", weight.span)
    return weights
