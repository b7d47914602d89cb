"""The estimator: word classes, the features that the text shows, and Adagrad."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

import numpy as np

from featurelang.extract import Candidates, Examples, TrainingExamples
from featurelang.language import render
from featurelang.plugin import Fit, Plan, Predictor, Task, find_candidates, require_templates
from featurelang.runtime import SpecError, State, progress
from featurelang.sparse import MOST_CLASSES
from featurelang.table import Column
from featurelang_estimators.factored.history import as_input, event_table, split_templates
from featurelang_estimators.factored.model import FactoredModel
from featurelang_estimators.factored.passes import visit
from featurelang_estimators.factored.vocabulary import ClassedWords
from featurelang_estimators.ngram.model import refuse_markers
from featurelang_estimators.ngram.vocabulary import Vocabulary

_LONGEST_CACHE = 10_000
_EVENTS_AT_ONCE = 20_000


class Loglinear:
    """A language model with features, for large vocabularies. It predicts a class, and then a word of it."""

    reads_sequences = True

    def __init__(
        self,
        classes: int | None = None,
        cache: int = 0,
        cutoff: int = 1,
        passes: int = 1,
        step: float = 0.16,
        vocabulary: int | Path | None = None,
    ) -> None:
        if classes is not None and not 1 <= classes <= MOST_CLASSES:
            raise ValueError(f"classes must be from 1 to {MOST_CLASSES}")
        if not 0 <= cache <= _LONGEST_CACHE:
            raise ValueError(f"cache must be from 0 to {_LONGEST_CACHE:,} tokens")
        if cutoff < 1 or passes < 1:
            raise ValueError("cutoff and passes must be at least 1")
        if not 0 < step <= 10:
            raise ValueError("step must be above 0, and at most 10")
        self._classes = classes
        self._cache = cache
        self._vocabulary = Vocabulary(cutoff, closed=False, fixed=vocabulary)
        self._passes = passes
        self._step = step
        self.reads_documents = cache > 0

    @property
    def settings(self) -> Mapping[str, str | None]:
        return {}

    def check(self, plan: Plan) -> None:
        if not plan.schema.is_text:
            hint = "Write data: tokens, or model: maxent to predict a label."
            raise SpecError("this is a model of running text", plan.spans.get("model"), hint)
        require_templates(plan)
        if not split_templates(plan.spec)[0]:
            raise SpecError("no template tells the words apart", plan.spec.source.name, "Add a line: bias")
        self._vocabulary.listed()

    def count_features(self, task: Task) -> tuple[list[int], int]:
        model, found = self._untrained(task)
        sizes = iter(found.template_sizes.tolist())
        each = [2 if 0 in x.expression.label_offsets else next(sizes) for x in task.plan.spec.templates]
        return each, len(model.weights)

    def fit(self, task: Task) -> Fit:
        model, found = self._untrained(task)
        text = model.text(found.examples.table, found.matrix, task.examples.table)
        del found
        squares, size = np.zeros_like(model.weights), len(text.words)
        shuffler, loss = np.random.default_rng(0), 0.0
        for done in range(self._passes):
            order, loss = shuffler.permutation(size), 0.0
            for first in range(0, size, _EVENTS_AT_ONCE):
                progress("Training", done * size + first, self._passes * size)
                events = order[first : first + _EVENTS_AT_ONCE]
                loss -= visit(model.factors, model.weights, text, events, squares, float(self._step)).sum()
        details = {"vocabulary": len(model.labels), "classes": len(model.factors.bounds) - 2}
        return Fit(model, float(loss), len(model.weights), self._passes, details=details)

    def restore(self, plan: Plan, state: State) -> Predictor:
        return FactoredModel.restore(plan.learnt, state, self._cache)

    def _untrained(self, task: Task) -> tuple[FactoredModel, Candidates]:
        plan, starts = task.plan, task.examples.starts
        refuse_markers(task.labels, task.examples.table)
        _require_idempotent_label(task)
        vocabulary = ClassedWords.learn(task.labels, starts, self._classes, self._vocabulary)
        events = vocabulary.events(task.labels, starts)
        examples = TrainingExamples(event_table(plan.spec, events, starts), plan.learnt)
        # Each event has two labels: its class and its word.
        both = np.stack([vocabulary.classes[events.codes], events.codes + len(vocabulary.sizes)], axis=1)
        labels = Column(both.ravel(), vocabulary.labels, np.arange(0, both.size + 1, 2))
        templates = [replace(x, expression=as_input(x.expression)) for x in split_templates(plan.spec)[0]]
        found = find_candidates(Task(plan, examples, labels), "seen", templates=templates)
        return FactoredModel(plan.learnt, vocabulary, found.features, self._cache), found


def _require_idempotent_label(task: Task) -> None:
    """The templates apply the label's function to earlier labels, since a sampled word has no other form."""
    spec, labels = task.plan.spec, task.labels.values
    assert spec.label is not None
    table = event_table(spec, Column.of(labels), np.array([0, len(labels) - 1]))
    if (task.labels.codes < 0).any() or Examples(table, task.plan.learnt).column(
        spec.label
    ).decode() != labels:
        message = f"{render(spec.label)} must give every token a label, and leave a label as it is"
        raise SpecError(message, task.plan.spans.get("label"), "lower(word) does. Or change the text first.")
