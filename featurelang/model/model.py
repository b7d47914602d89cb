"""What every model can do. Each kind of model adds its own methods in a subclass."""

import io
import os
from collections.abc import Iterable, Iterator
from dataclasses import fields, replace
from itertools import islice
from pathlib import Path
from typing import Any, Self, TypeVar

import numpy as np

from featurelang.extract import Examples
from featurelang.language import render
from featurelang.model import markup, weights
from featurelang.model.abstaining import abstaining
from featurelang.model.answers import Answers
from featurelang.model.corpus import read_labelled
from featurelang.model.evaluation.evaluating import evaluate
from featurelang.model.evaluation.expectations import Expectation, expectations
from featurelang.model.evaluation.explaining import explain
from featurelang.model.evaluation.explanation import Explanation, Explanations
from featurelang.model.evaluation.judgement import Judgement, judge
from featurelang.model.evaluation.scores import Evaluation
from featurelang.model.exporting import wants_export
from featurelang.model.file.container import state_of, write_state
from featurelang.model.file.state import restored, saved_state
from featurelang.model.fitted import Fitted
from featurelang.model.induction import Induction, LogLinear
from featurelang.plugin import (
    Converter,
    Expecting,
    Exporter,
    Predictions,
    Registry,
    Weighted,
    default_registry,
)
from featurelang.runtime import (
    FeaturelangError,
    State,
    cached_property,
    collector_paused,
    replacing,
    through_packing,
)
from featurelang.table import Table

LabelPairs = Iterable[tuple[str, str]]
Kind = TypeVar("Kind", bound="Model")


class Model(Fitted):
    """A trained model: it predicts, scores itself on labelled data, explains itself and can be saved.

    Answers have the shape of the data: one for one record, a list for a list of records or for one
    sequence, and a list of lists for sequences. `fixed` has that shape too, with None for a free label,
    or is True to keep the labels that the data has. `forbidden` lists pairs of labels that may not follow
    one another.

    A model never changes, so threads may share it.
    """

    @classmethod
    def of(cls, fitted: Fitted) -> Self:
        return cls(*(getattr(fitted, part.name) for part in fields(fitted)))

    def as_kind(self, kind: type[Kind], purpose: str) -> Kind:
        """This model, if it is of the kind that `purpose` takes."""
        if not isinstance(self, kind):
            raise self._unable(purpose)
        return self

    def __repr__(self) -> str:
        sizes = f"{len(self.labels):,} labels, {self.summary.features:,} features"
        return f"<featurelang {self.recipe.name_of('model')}: {sizes}>"

    def _repr_html_(self) -> str:
        return markup.for_notebook(markup.summary(self) + markup.spec(self.spec) + markup.strongest(self, 10))

    def reading(self, reader: str) -> Self:
        """The same model for data in another format, such as `columns(word, tag, encoding="latin-1")`."""
        recipe = self.recipe
        if recipe.spec.label is not None and "label" not in recipe.document.settings:
            recipe = recipe.amended(f"label: {render(recipe.spec.label)}")
        recipe = replace(recipe.amended(f"data: {reader}"), encoding=None)
        return replace(self, recipe=replace(recipe, encoding=recipe.reader_encoding))

    # Predicting.

    def predict(
        self,
        data: Any,
        *,
        fixed: Any = None,
        forbidden: LabelPairs = (),
        min_probability: float | None = None,
    ) -> Any:
        """The likeliest labels, with None for any that is less likely than `min_probability`."""
        answers = Answers(self._nests)
        for table, found in self.predictions(
            data, fixed=fixed, forbidden=forbidden, min_probability=min_probability
        ):
            answers.add_rows(table, self._named(found))
        return answers.result

    def predict_proba(self, data: Any, *, fixed: Any = None, forbidden: LabelPairs = ()) -> Any:
        """For each example, a dict from every label to its probability."""
        answers = Answers(self._nests)
        for table, found in self.predictions(data, probabilities=True, fixed=fixed, forbidden=forbidden):
            assert found.probabilities is not None
            answers.add_rows(
                table, [dict(zip(found.labels, row, strict=True)) for row in found.probabilities.tolist()]
            )
        return answers.result

    def predictions(
        self,
        data: Any,
        *,
        probabilities: bool = False,
        fixed: Any = None,
        forbidden: LabelPairs = (),
        min_probability: float | None = None,
    ) -> Iterator[tuple[Table, Predictions]]:
        """Each chunk of the data with its predictions as arrays, in flat memory.

        With `min_probability` there is one more label, the empty one, for the rows where it abstains.
        """
        if min_probability is not None and not 0 <= min_probability <= 1:
            raise FeaturelangError(f"a probability is from 0 to 1, not {min_probability}")
        decodings = self.constrainer.decodings(probabilities or min_probability is not None, fixed, forbidden)
        for table in decodings.each(self.tables(data, self.bare_request)):
            examples = self.examples(table)
            found = self.predictor.predict(examples, decodings.of(examples))
            yield table, found if min_probability is None else abstaining(found, min_probability)

    # Scoring.

    def evaluate(self, data: Any, *, by: str | None = None, training: Any = None) -> Evaluation:
        """Scores on labelled data. `by` is an expression, for scores on each of its values too.

        Where it needs what the model never learnt, such as `frequency(word)`, give the `training` data.
        """
        return evaluate(self, data, by, training)

    def judge(self, table: Table) -> Judgement:
        """The predictions for labelled examples, beside the truth."""
        return judge(self, table)

    def explain(self, data: Any, *, errors: bool = False, limit: int | None = None) -> list[Explanation]:
        """Why each example got its label. `errors` keeps only the wrong ones, of labelled data."""
        if limit is not None and limit < 0:
            raise FeaturelangError("the limit cannot be negative", hint="Give None for no limit.")
        with collector_paused():
            return Explanations(islice(self.explanations(data, errors=errors), limit))

    def explanations(self, data: Any, *, errors: bool = False) -> Iterator[Explanation]:
        """As `explain`, one at a time."""
        decoding = replace(self.constrainer.default, probabilities=True)
        for examples in self._to_explain(data, errors):
            yield from explain(self.predictor, examples, decoding, errors)

    def _to_explain(self, data: Any, labelled: bool) -> Iterator[Examples]:
        if labelled:
            tables: Iterable[Table] = [read_labelled(self.recipe, data, training=False)]
        else:
            tables = self.tables(data)
        return (self.examples(table, retain=True) for table in tables)

    # Weights and files.

    def expectations(self, data: Any, count: int | None = None) -> list[Expectation]:
        """Each feature's observed and expected total on labelled data, the widest gaps first."""
        model, weighted = (
            self._predictor_as(Expecting, "give expectations"),
            self.recipe.spec.weight is not None,
        )
        table = read_labelled(self.recipe, data, training=False, every_field=weighted)
        return expectations(model, self.labels, self.examples(table), count)

    def weights(self, count: int | None = None) -> dict[str, float]:
        """Features and their weights, strongest first: all of them, or the first `count`."""
        return dict(self.strongest(count))

    def strongest(self, count: int | None = None) -> Iterator[tuple[str, float]]:
        """As `weights`, without holding every name at once."""
        return weights.strongest(self._predictor_as(Weighted, "list weights"), count)

    def induction(self) -> Induction:
        """The induced features with their gains, as a list, as templates or as a spec."""
        if self.gains is None:
            raise FeaturelangError(
                "this model's features were not induced", hint="Train it with select: gain"
            )
        return Induction(self.recipe, self._predictor_as(LogLinear, "list induced features"), self.gains)

    def export(self, path: str | os.PathLike[str]) -> None:
        """Writes an n-gram model as ARPA, and any other as a table of weights. A .gz name packs it.

        A .crfsuite name writes a CRF of feature dicts as a CRFsuite model.
        """
        estimator, is_foreign = self.recipe.estimator, wants_export(Path(path), self.recipe)
        with replacing(Path(path)) as file, through_packing(file, os.fspath(path), writing=True) as sink:
            if is_foreign and isinstance(estimator, Converter):
                estimator.export_model(self.predictor, self.constrainer.default, sink)
            elif isinstance(self.predictor, Exporter):
                self.predictor.export(sink)
            else:
                weights.write_table(self._predictor_as(Weighted, "list weights"), sink, Path(path))

    def save(self, path: str | os.PathLike[str]) -> None:
        """Writes the model file. Whatever goes wrong, the old file or the new one is there, whole."""
        with replacing(Path(path)) as file:
            write_state(self.state(), file)

    def state(self) -> State:
        """All that the model file holds, as JSON values and arrays."""
        return saved_state(self)

    def __bytes__(self) -> bytes:
        """The contents of the model file."""
        file = io.BytesIO()
        write_state(self.state(), file)
        return file.getvalue()

    def __reduce__(self) -> tuple[Any, ...]:
        return self._from_bytes, (bytes(self),), {"trace": self.trace}

    def __deepcopy__(self, memo: Any) -> Self:
        return replace(self._from_bytes(bytes(self), self.recipe.registry), trace=self.trace)

    @classmethod
    def _from_bytes(cls, content: bytes, registry: Registry | None = None) -> Self:
        return cls.of(restored(state_of(content), registry or default_registry()))

    def _predictor_as(self, protocol: Any, purpose: str) -> Any:
        if not isinstance(self.predictor, protocol):
            raise self._unable(purpose)
        return self.predictor

    def _unable(self, purpose: str) -> FeaturelangError:
        return FeaturelangError(f"this {self.recipe.name_of('model')} model cannot {purpose}")

    def _named(self, found: Predictions) -> list[Any]:
        names: list[Any] = self._label_names.take(found.best).tolist()
        return names

    @cached_property
    def _label_names(self) -> Any:
        return np.array([*self.labels, None], object)

    @cached_property
    def _nests(self) -> bool:
        return self.request.whole_sequences
