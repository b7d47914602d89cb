"""scikit-learn's X as a table."""

import os
import re
from collections.abc import Iterable, Mapping, Sequence, Sized
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any

import numpy as np
from scipy.sparse import issparse
from sklearn.utils.validation import check_array, validate_data

from featurelang.model import Recipe
from featurelang.runtime import DataError, Offsets, SpecError, cached_property, nearest, offsets_of
from featurelang.table import (
    Column,
    Table,
    fold_name,
    frame_columns,
    is_frame,
    listed,
    missing_column,
    record_columns,
)
from featurelang.table.python.attributes import unwrapped
from featurelang.table.python.containers import is_frame_row
from featurelang.table.python.records import array_columns, row_columns
from featurelang.table.python.values import column_of_values
from featurelang.table.sequences import Locate, joined_lists, sequence_locator
from featurelang.table.table import by_number

_ROWS = (tuple, list, np.ndarray)
_NUMBERED = re.compile(r"x\d+")


class InputError(DataError, ValueError):
    """Unusable X, y or sample_weight. scikit-learn expects a ValueError for those."""


class _InputErrors:
    """Not a generator, as that costs several times as much, in every prediction."""

    def __enter__(self) -> None:
        pass

    def __exit__(self, kind: object, error: BaseException | None, trace: object) -> None:
        if isinstance(error, DataError):
            raise InputError(error.message, error.where, error.hint) from None


input_errors = _InputErrors


def validated(estimator: Any, X: Any, reset: bool) -> Any:
    """X as a frame, a numeric array or a list. Named or numbered columns must be those that `fit` saw."""
    _refuse_sparse(X)
    for name in ("n_features_in_", "feature_names_in_") if reset else ():
        vars(estimator).pop(name, None)  # A list has no columns to replace those of an earlier fit.
    if isinstance(X, str | os.PathLike | Mapping):
        raise InputError(f"X must hold examples, not be a {type(X).__name__}", hint="Put them in a list.")
    if is_frame_row(X, vars(estimator).get("feature_names_in_", ())):
        raise InputError("X is one row of a frame", hint="Give a frame of one row: frame.iloc[[0]]")
    # A frame whose columns have only numbers for names is an array.
    if not is_frame(X) or {type(name) for name in X.columns} == {int}:
        if not hasattr(X, "__array__"):
            return listed(X)
        X = np.asarray(X)
        if X.ndim == 1 and X.dtype.kind in "OU":
            return X.tolist()
        X = check_array(X, dtype=None, ensure_all_finite=False)
    validate_data(estimator, X, reset=reset, skip_check_array=True)
    return X if is_frame(X) or X.dtype.kind in "fiu" else list(map(tuple, X.tolist()))


def _refuse_sparse(X: Any) -> None:
    if issparse(X):
        raise InputError(
            "sparse input is not supported: features come from fields", hint="Give raw examples."
        )


def flattened(sequences: Any, name: str) -> tuple[list[Any], Offsets]:
    """The items of all the sequences, and where each sequence starts."""
    if type(sequences) is not list or set(map(type, sequences)) != {list}:
        with input_errors():
            sequences = list(map(listed, _sequences(sequences, name)))
    return joined_lists(sequences)


def _sequences(sequences: Any, name: str) -> list[Any]:
    _refuse_sparse(sequences)
    hint = "Give a list of sequences, each a list with an item for each token. For one, write [sequence]."
    if is_frame(sequences) or isinstance(sequences, str | os.PathLike | Mapping):
        raise InputError(f"{name} is a {type(sequences).__name__}", hint=hint)
    own = list(map(unwrapped, listed(sequences)))
    for number, sequence in enumerate(own):
        if isinstance(sequence, str | Mapping) or not isinstance(sequence, Iterable | Sized):
            raise InputError(f"sequence {number + 1} of {name} is a {type(sequence).__name__}", hint=hint)
    return own


def token_locator(starts: Offsets) -> Locate:
    return sequence_locator(starts, "token")


@dataclass(frozen=True)
class Inputs:
    """How a spec reads X."""

    wanted: tuple[str, ...]
    order: tuple[str, ...] | None
    """What the items of a tuple or the columns of an array are called."""

    @staticmethod
    def of(recipe: Recipe, fields: Sequence[str] | None, label: str | None) -> "Inputs":
        schema = recipe.reader.schema
        if schema.is_text:
            message = "this reader makes a language model, which has no X and y"
            raise SpecError(message, recipe.document.settings["data"].span, "Use featurelang.train.")
        if isinstance(fields, str):
            raise InputError("fields must be a list of names", hint=f"Write fields=[{fields!r}].")
        order = schema.fields and tuple(name for name in schema.fields if name != label)
        wanted = tuple(name for name in recipe.fields_read if name != label)
        return Inputs(wanted, order if fields is None else tuple(fields))

    def narrowed(self, fields: Sequence[str] | None) -> "Inputs":
        """For prediction, which may need fewer fields than training."""
        return replace(self, wanted=tuple(name for name in self.wanted if name in (fields or ())))

    def sized(self, X: Any) -> "Inputs":
        """Columns that go by number must be as many in prediction as they are in this training data."""
        if self.order is None and self._numbered and not is_frame(X) and len(X) and isinstance(X[0], _ROWS):
            return replace(self, order=self._order(len(X[0])))
        return self

    @cached_property
    def _numbered(self) -> bool:
        return all(map(_NUMBERED.fullmatch, self.wanted))

    def rows(self, X: Any, fitting: bool, locate: Locate = by_number) -> Table:
        """Independent examples, from what `validated` gives."""
        kinds: set[type] = set(map(type, X)) if isinstance(X, list) else {tuple}
        if is_frame(X):
            columns, names = frame_columns(X, self.wanted, locate)
        elif all(issubclass(kind, Mapping) for kind in kinds):
            columns, names = record_columns(X, self.wanted, locate)
            # A small batch may lack a rare key, but one with none of the keys is a mistake.
            if not X or (columns and not fitting):
                columns = {name: missing_column(len(X)) for name in self.wanted} | columns
        else:
            columns, names = self._unnamed(X, kinds, locate)
        for name in self.wanted:
            if name not in columns:
                raise InputError(f"the spec reads {name}, and X has no such field", hint=nearest(name, names))
        return Table(columns, len(X), locate=locate)

    def sequences(self, X: Any, fitting: bool) -> Table:
        own = _sequences(X, "X")
        if own and all(map(is_frame, own)):
            starts = offsets_of(np.array([len(frame) for frame in own]))
            table = Table.concatenate([self.rows(frame, fitting) for frame in own])
            return replace(table, starts=starts, locate=token_locator(starts))
        tokens, starts = flattened(own, "X")
        return replace(self.rows(tokens, fitting, token_locator(starts)), starts=starts)

    def _unnamed(
        self, rows: Any, kinds: set[type], locate: Locate
    ) -> tuple[dict[str, Column], tuple[str, ...]]:
        # Where the spec reads one field, a list is that field's bag, unless the columns have names.
        are_lists_rows = len(self.wanted) > 1 or self._numbered or len(self.order or ()) > 1
        forms = _ROWS if are_lists_rows else tuple
        if not all(issubclass(kind, forms) for kind in kinds):
            if len(self.wanted) > 1:
                message = f"the spec reads {', '.join(self.wanted)}, and X has single values"
                raise InputError(message, hint="Give dicts, tuples or a data frame.")
            return {name: column_of_values(rows, name, locate) for name in self.wanted}, self.wanted
        order = self._order(len(rows[0]))
        places = _places(order, self.wanted)
        if isinstance(rows, np.ndarray):
            columns = array_columns(rows, places, locate) if rows.shape[1] == len(order) else None
        else:
            columns = row_columns(rows, places, len(order), locate)
        if columns is None:
            row = next(row for row, values in enumerate(rows) if len(values) != len(order))
            raise InputError(f"{len(rows[row])} values for the fields {', '.join(order)}", locate(row))
        return columns, order

    def _order(self, width: int) -> tuple[str, ...]:
        if self.order is not None:
            return self.order
        if self._numbered:
            if (needed := max((int(name[1:]) for name in self.wanted), default=0)) >= width:
                raise InputError(f"the spec reads x{needed}, and X has {width} feature(s)")
            return tuple(f"x{place}" for place in range(width))
        if width == len(self.wanted) == 1:
            return self.wanted
        hint = "Name them with fields=[…], or call them x0, x1, … in the spec."
        raise InputError(f"cannot tell which fields the {width} values of an example are", hint=hint)


@lru_cache(64)
def _places(order: tuple[str, ...], wanted: tuple[str, ...]) -> dict[str, int]:
    places = {fold_name(name): place for place, name in enumerate(order)}
    return {name: places[fold_name(name)] for name in wanted if fold_name(name) in places}
