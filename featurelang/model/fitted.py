"""What training makes, and how data reaches it. Scoring, explaining and saving need no more than this."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from featurelang.extract import Examples, Learnt
from featurelang.labels import Scheme
from featurelang.language import fields_of
from featurelang.model.constraints import Constrainer
from featurelang.model.known_values import KnownValues
from featurelang.model.misreadings import check_last_column, refuse_sentences_as_tokens
from featurelang.model.recipe import Recipe
from featurelang.plugin import LinearModel, Predictor, Request, Schema, read_all
from featurelang.runtime import DataError, Floats, cached_property
from featurelang.table import ATTRIBUTE, Table
from featurelang.table.python.attributes import AttributeCodes


@dataclass(frozen=True)
class Summary:
    """How training went."""

    examples: int = 0
    features: int = 0
    loss: float | None = None
    iterations: int = 0
    converged: bool = True
    details: Mapping[str, Any] = field(default_factory=dict)


@dataclass(frozen=True, eq=False, repr=False)
class Fitted:
    recipe: Recipe
    learnt: Learnt
    predictor: Predictor
    scheme: Scheme | None = None
    summary: Summary = field(default_factory=Summary)
    trace: Sequence[tuple[float, float]] = ()
    """Seconds and loss after each iteration. It is not saved."""
    gains: Floats | None = None
    """For each weight, if the features were induced."""
    known_values: KnownValues | None = None
    """None if there was no training data, or if the model's file does not store them."""

    def __post_init__(self) -> None:
        # The encoding in `data:` was that of the training files, and says nothing of later input.
        if self.recipe.encoding is None and self.recipe.reader_encoding != "utf-8":
            object.__setattr__(self, "recipe", replace(self.recipe, encoding="utf-8"))

    @property
    def spec(self) -> str:
        return self.recipe.document.source.text

    @cached_property
    def labels(self) -> Sequence[str]:
        return self.predictor.labels

    def tables(self, data: Any, request: Request | None = None) -> Iterator[Table]:
        """The data in chunks, as it is read for prediction."""
        reader = self.recipe.reading(data).reader
        for table in read_all(reader, data, request or self.request):
            if self._is_tagger(reader.schema):
                refuse_sentences_as_tokens(data, table, self.inputs, self.values)
                if reader.schema.label is None:  # Column files. The other readers may take raw text.
                    check_last_column(data, table, self.request.label, self.labels, self.values)
            yield table

    def examples(self, table: Table, retain: bool = False) -> Examples:
        if table.starts is None and table.size > 1 and self.recipe.spec.sequential:
            hint = "Give a list of sequences, or name the field that marks them: data: csv(by=sentence)"
            raise DataError("the model reads sequences, and this data has none", table.locate(0), hint)
        table = self.values.respelt(table)
        self.values.warn_of_unknown(table, self.inputs)
        return Examples(table, self.learnt, retain=retain)

    @cached_property
    def values(self) -> KnownValues:
        if self.known_values is not None:
            return self.known_values
        is_text = self.recipe.reader.schema.is_text
        return KnownValues() if is_text else KnownValues.of_features(self.learnt, self.labels)

    @cached_property
    def inputs(self) -> list[str]:
        """The fields that it reads to predict."""
        labels = fields_of(self.recipe.spec.label)
        return [name for name in self.request.fields or () if name not in labels]

    def _is_tagger(self, schema: Schema) -> bool:
        """Whether it takes tokens, and not lines of text or rows of several fields."""
        return (
            schema.sequences and not schema.is_text and (self.recipe.spec.sequential or len(self.inputs) == 1)
        )

    @cached_property
    def request(self) -> Request:
        """What prediction asks of a reader."""
        return replace(
            self.recipe.request(labelled=False), single_valued=frozenset(self.values.single_valued)
        )

    @cached_property
    def bare_request(self) -> Request:
        """For where the data is not shown again, so that attributes with no weight need not be read."""
        is_respelt = ATTRIBUTE in self.values.spellings or ATTRIBUTE in self.values.categories
        if is_respelt or ATTRIBUTE not in self.inputs or not isinstance(self.predictor, LinearModel):
            return self.request
        names = self.predictor.values_that_matter(ATTRIBUTE)
        return self.request if names is None else replace(self.request, attributes=AttributeCodes(names))

    @cached_property
    def constrainer(self) -> Constrainer:
        return Constrainer(self.labels, self.scheme if self.recipe.spec.sequential else None)
