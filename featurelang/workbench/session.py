"""The state of a feature-engineering session, and all that can be done with it."""

import os
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from featurelang.automatic import suggest
from featurelang.comparison import Comparison
from featurelang.comparison.bench import Bench
from featurelang.comparison.metrics import check_metric
from featurelang.comparison.thresholds import threshold_path
from featurelang.comparison.trial import fit_fairly
from featurelang.comparison.variants import (
    Variant,
    ablations,
    attempt,
    penalty_path,
    pointing_into,
)
from featurelang.language import Document, Template, parse
from featurelang.model.corpus import Corpus
from featurelang.model.evaluation.diagnosis import Diagnosis, diagnose
from featurelang.model.evaluation.explanation import Explanation
from featurelang.model.evaluation.scores import Evaluation
from featurelang.model.induction import Induction
from featurelang.model.joint_model import JointModel
from featurelang.model.label_model import LabelModel
from featurelang.model.model import Model
from featurelang.model.recipe import Recipe, SpecLike
from featurelang.model.spec_files import write_spec
from featurelang.model.text_model import TextModel
from featurelang.model.training import fit, takes_threshold
from featurelang.plugin import Registry, SentenceSplitter
from featurelang.plugin.contracts.span_readers import EntityFinder, WordSplitter
from featurelang.runtime import DataError, FeaturelangError, Span, SpecError, notice, warn
from featurelang.table import Table
from featurelang.workbench import editing, queries
from featurelang.workbench.counting import Counts, count_values
from featurelang.workbench.curves import learning_curve
from featurelang.workbench.data import Data, Reading
from featurelang.workbench.errors import worst_errors
from featurelang.workbench.profiles import profile
from featurelang.workbench.results import Answer, Continuation, Curve, Edit, Entities, Guess, Loaded, Mistakes

_MOST_PROFILES = 12


@dataclass(frozen=True, eq=False)
class _State:
    recipe: Recipe
    data: Data
    made_by: str = ""


class Workbench:
    """A spec under development, with its data. A method that fails or is interrupted changes nothing.

    Whatever needs a model trains one if the spec or the data has changed since the last.
    """

    def __init__(
        self, spec: SpecLike = "", *, settings: Iterable[str] = (), registry: Registry | None = None
    ) -> None:
        self._state = _State(_checked(Recipe.of(spec, settings, registry)), Data())
        self._earlier: list[_State] = []
        self._tried: str | None = None
        self._metric: str | None = None
        self._only = ""
        self._saved = {self.spec}

    @property
    def recipe(self) -> Recipe:
        return self._state.recipe

    @property
    def spec(self) -> str:
        return self.recipe.document.source.text

    @property
    def sources(self) -> list[Any]:
        """The training and development data, as they were given."""
        data = self._state.data
        return [reading.source for reading in (data.training, data.dev) if reading]

    @property
    def labels(self) -> Sequence[str]:
        """Those of the training data, once a template has been run over it."""
        return self._state.data.labels

    @property
    def unsaved(self) -> bool:
        """Whether the spec differs from all that were loaded or saved."""
        return self.spec not in self._saved

    # Changing the spec and the data.

    def state(self, text: str) -> Edit:
        """Adds statements. Each replaces the setting, definition or constraint that it restates."""
        with pointing_into(text):
            return self._edit(editing.with_statements(self.recipe, text).document, text.strip(), text)

    def drop(self, what: str) -> Edit:
        """Removes a statement: by its line number, its name or its text."""
        return self._edit(editing.without(self.recipe, what), f"dropping {what}")

    def keep(self) -> Edit:
        """Adds what was last tried."""
        return self.state(self._last_tried())

    def _last_tried(self) -> str:
        if self._tried is None:
            raise FeaturelangError("there is no variant on trial", hint="Use :try STATEMENT first.")
        return self._tried

    def undo(self) -> str:
        """Takes back the last change to the spec or the data, and says what it was."""
        if not self._earlier:
            raise FeaturelangError("there is nothing to undo")
        undone, self._state = self._state, self._earlier.pop()
        return undone.made_by

    def load_spec(self, spec: SpecLike) -> None:
        """The data stays, unless the new spec cannot read it."""
        recipe = _checked(Recipe.of(spec, registry=self.recipe.registry))
        try:
            data = self._state.data.reread(recipe)
            recipe = _checked(data.settle(recipe))
        except (DataError, SpecError) as error:
            warn(f"the data does not suit this spec, and is unloaded: {error.message}", error.where)
            data = Data()
        self._become(_State(recipe, data, "loading the spec"))
        self._saved.add(self.spec)

    def load(self, data: Any) -> Loaded:
        """Training data, in any form that `train` takes."""
        reading = Reading.of(Data().settle(self.recipe), data, training=True)
        loaded = Data(reading, self._state.data.dev)
        self._become(_State(_checked(loaded.settle(self.recipe)), loaded, "loading the data"))
        return _described(reading.table)

    def dev(self, data: Any) -> Loaded:
        """Development data, to be scored on in place of a part of the training data."""
        reading = Reading.of(self.recipe, data, training=False)
        self._become(_State(self.recipe, Data(self._state.data.training, reading), "loading the dev data"))
        return _described(reading.table)

    def group_by(self, field: str | None) -> None:
        """Holds out whole groups of the examples that share a value of the field, until data is loaded."""
        self._training_table()
        self._become(_State(self.recipe, self._state.data.grouped_by(field), "grouping"))

    def _become(self, state: _State) -> None:
        self._earlier.append(self._state)
        self._state = state

    def _edit(self, document: Document, name: str, typed: str = "") -> Edit:
        old, data = self.recipe, self._state.data
        # Lines go by their numbers in the session's spec, wherever they came from.
        recipe = replace(old, document=parse(replace(document.source, origins=())))
        if _source_of(recipe) != _source_of(old):
            data = data.reread(_checked(Data().settle(recipe)))
        recipe = _checked(data.settle(recipe))
        stated = editing.typed_templates(recipe, typed)
        had = {x.expression for x in old.spec.templates} - {x.expression for x in stated}
        templates = [x for x in recipe.spec.templates if x.expression not in had] if typed else []
        kept = {statement.span.text for statement in document.statements}
        removed = [x.span.text for x in old.document.statements if x.span.text not in kept]
        edit = replace(_answer(recipe, data, templates), removed=removed)
        if document.source.text != self.spec:
            self._become(_State(recipe, data, name))
        elif typed:
            notice("The spec has this already.")
        return edit

    # Training and scoring.

    def train(self) -> Model:
        if self._state.data.training is None and _is_constrained(self.recipe):
            return fit(Corpus.read(self.recipe, None))
        return self._bench().run(self.recipe).model

    def evaluate(self, by: str | None = None) -> Evaluation:
        """Scores on the held-out data. `by` is an expression, for scores on each of its values too."""
        bench = self._bench()
        run = bench.run(self.recipe)
        if repeated := bench.trial.outcome(run).repeated:
            notice(f"Training has the same inputs as {repeated:,} of the held-out examples.")
        return run.model.evaluate(bench.trial.held_out.table, by=by)

    def judge_by(self, score: str | None) -> None:
        """Sets the score of later comparisons and curves, such as `macro_f1`. None is the usual one."""
        check_metric(score)
        self._metric = score

    def attempt(self, statements: str, exact: bool = False) -> Comparison:
        """What the statements would change on the held-out data. The spec stays as it is.

        On large data, added templates get a quick fit unless `exact` is set. The result says so.
        """
        variant = attempt(self.recipe, statements)
        compared = self._bench([variant]).attempt(self.recipe, variant, self._metric, exact)
        self._tried = statements
        return compared

    def confirm(self) -> Comparison:
        """The last `attempt` again, with a full fit."""
        return self.attempt(self._last_tried(), exact=True)

    def induce(self, options: str = "") -> tuple[Comparison, Induction]:
        """Tries `select: gain(options)`, with the spec's templates as atoms. `keep` adds that setting."""
        statement = f"select: gain({options})"
        compared = self.attempt(statement, exact=True)
        variant = attempt(self.recipe, statement)
        model = self._bench([variant]).run(replace(self.recipe, document=variant.document)).model
        return compared, model.induction()

    def ablate(self) -> Comparison:
        return self._compare(ablations(self.recipe))

    def tune(self) -> Comparison:
        """Other strengths of the penalty, and other span thresholds. `keep` then takes any clear gain."""
        thresholds = (
            threshold_path(self.recipe) if takes_threshold(self._bench().trial.corpus(self.recipe)) else []
        )
        penalties = penalty_path(self.recipe) if self.recipe.takes_penalty or not thresholds else []
        compared = self._compare([*penalties, *thresholds])
        self._tried = compared.clear_best.statement or f"penalty: {self.recipe.name_of('penalty')}"
        return compared

    def suggest(self, seconds: float | None = None, steps: int | None = None) -> str:
        """The spec with what `auto` would add and change, or empty text if nothing. `keep` takes that."""
        self._training_table()
        data = self._state.data
        assert data.training is not None
        sources = data.training.source, data.dev and data.dev.source
        statements, whole = suggest(self.recipe, *sources, data.group, seconds, steps)
        self._tried = statements or None
        return whole if statements else ""

    def _compare(self, variants: Sequence[Variant]) -> Comparison:
        return self._bench(variants).compare(self.recipe, variants, self._metric)

    def curve(self) -> Curve:
        return learning_curve(self._bench(), self.recipe, self._metric)

    def _bench(self, variants: Sequence[Variant] = ()) -> Bench:
        self._training_table()
        return self._state.data.bench(self.recipe, variants)

    def _training_table(self) -> Table:
        if self._state.data.training is None:
            raise FeaturelangError("there is no training data yet", hint="Use :load FILE.")
        return self._state.data.training.table

    # Looking inside.

    def errors(self, count: int = 10, only: str = "") -> Mistakes:
        """The worst errors, a span at a time if the labels mark spans.

        Each word of `only` narrows them: a kind such as `missed`, a label or a span's type, or some text.
        """
        found = worst_errors(self._diagnosis(), count, only)
        self._only = only
        return found

    def explain_error(self, number: int = 1) -> Explanation:
        """The evidence behind an error, by its place in the last `errors`."""
        diagnosis = self._diagnosis()
        mistakes = worst_errors(diagnosis, number, self._only).worst
        if not 1 <= number <= len(mistakes):
            raise FeaturelangError(f"there is no error number {number}", hint="List them with :errors.")
        return diagnosis.explanations(mistakes[-1:])[0]

    def explain(self, text: str) -> list[Explanation]:
        model = self.train()
        return model.explain(text if _takes_raw_text(model) else self._typed(model, text)[0])

    def predict(self, text: str) -> list[Guess] | list[str] | Entities | Continuation | Answer:
        """Labels for a typed example or sequence, what is found in raw text, or a language model's view.

        A joint model answers a query, such as `y=en given x=in`.
        """
        model = self.train()
        if isinstance(model, JointModel):
            return queries.answer(model, text)
        if isinstance(model, TextModel):
            return Continuation(float(np.sum(model.score([text]))) if text else None, model.next_words(text))
        if not text:
            raise FeaturelangError("there is nothing to predict", hint="Use :predict TEXT.")
        if isinstance(model, LabelModel) and _takes_raw_text(model):
            if isinstance(model.recipe.reader, EntityFinder):
                return Entities(model.entities(text))
            if isinstance(model.recipe.reader, WordSplitter):
                return [" ".join(model.words(text))]
            return [sentence.text for sentence in model.split(text)]
        return queries.guesses(model, *self._typed(model, text))

    def top(self, count: int = 15, containing: str = "") -> list[tuple[str, float]]:
        """The strongest features, or the strongest of those with some text in their names."""
        strongest = self.train().strongest(None if containing else count)
        matching = (pair for pair in strongest if containing in pair[0])
        return [pair for _, pair in zip(range(count), matching, strict=False)]

    def count(self, expression: str) -> Counts:
        """Over all the training data."""
        return count_values(self.recipe, self._training_table(), expression)

    def _diagnosis(self) -> Diagnosis:
        return diagnose(self.train(), self._bench().trial.held_out.table)

    def _typed(self, model: Model, text: str) -> tuple[Any, list[str]]:
        return queries.typed_data(model, text, self._bench().trial.training.sequences)

    # Saving.

    def save_spec(self, path: str | os.PathLike[str]) -> None:
        write_spec(self.spec, self.recipe.spec, path)
        self._saved.add(self.spec)

    def save_model(self, path: str | os.PathLike[str], export: bool = False) -> Model:
        """No training data stays held out of a saved model. `export` writes it as `Model.export` does."""
        model, data = self.train(), self._state.data.read_for(self.recipe)
        if data.training is not None and data.dev is None:
            notice("Training again on all the data, the held-out part included.")
            model = fit_fairly(Corpus.of(self.recipe, data.training.table), model)
        if export:  # Such a file does not hold the spec.
            model.export(path)
        else:
            model.save(path)
            self._saved.add(self.spec)
        return model


def _checked(recipe: Recipe) -> Recipe:
    recipe.check_statements()
    return recipe


def _source_of(recipe: Recipe) -> tuple[object, ...]:
    """What decides how the data is read and labelled."""
    setting = recipe.document.settings.get("data")
    return setting and setting.value.span.text, recipe.spec.label, recipe.spec.label_lists


def _answer(recipe: Recipe, data: Data, templates: Sequence[Template]) -> Edit:
    try:
        recipe.plan()
    except SpecError as error:
        if any(_within(error.where, template.span) for template in templates):
            raise
        # Settings come one at a time, so a spec passes through states that cannot be trained.
        return Edit(obstacle=error if templates or isinstance(error.where, Span) else None)
    if data.training is None:
        model = fit(Corpus.read(recipe, None)) if _is_constrained(recipe) else None
        return Edit(model=model if isinstance(model, JointModel) else None)
    if not templates:
        return Edit()
    corpus = data.bench(recipe).trial.corpus(recipe)
    profiles = [profile(corpus, template) for template in templates[:_MOST_PROFILES]]
    return Edit(profiles=profiles, unprofiled=len(templates) - len(profiles))


def _is_constrained(recipe: Recipe) -> bool:
    return recipe.spec.domain is not None and not recipe.spec.templates


def _within(where: object, span: Span) -> bool:
    return isinstance(where, Span) and where.source == span.source and span.start <= where.start < span.end


def _takes_raw_text(model: Model) -> bool:
    return isinstance(model, TextModel) or isinstance(
        model.recipe.reader, SentenceSplitter | EntityFinder | WordSplitter
    )


def _described(table: Table) -> Loaded:
    sequences = None if table.starts is None else len(table.starts) - 1
    return Loaded(table.size, sequences, [name for name in table.fields or table.columns if name != "_"])
