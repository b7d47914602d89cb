"""Finding the fields that a spec wants among the names that the data has."""

from collections.abc import Callable, Collection, Iterable, Sequence
from functools import lru_cache
from typing import Any, NamedTuple

from featurelang.runtime import DataError
from featurelang.table.column import Column
from featurelang.table.normal_form import compose


def fold_name(name: object) -> str:
    """What two spellings of one field name share."""
    return compose(str(name)).strip().casefold()


def match_fields(
    header: Sequence[Any], wanted: Sequence[str] | None, where: str | None = None
) -> dict[str, int]:
    """The position of each wanted field that the header has. None wants every named one.

    Letter case and surrounding spaces matter only where two names differ in nothing else.
    """
    try:
        return dict(_matched(tuple(map(str, header)), None if wanted is None else tuple(wanted)))
    except DataError as error:
        error.where = where
        raise


@lru_cache(64)
def _matched(header: tuple[str, ...], wanted: tuple[str, ...] | None) -> dict[str, int]:
    names = [compose(name).strip() for name in header]
    by_key: dict[str, list[int]] = {}
    for index, name in enumerate(names):
        by_key.setdefault(name.casefold(), []).append(index)
    found = {}
    for field in filter(None, names) if wanted is None else wanted:
        alike = by_key.get(fold_name(field), [])
        exact = [index for index in alike if names[index] == field]
        places = exact or [index for index in alike if names[index] not in (wanted or ())]
        if len(places) > 1:
            message = f"columns {places[0] + 1} and {places[1] + 1} are both named {field}"
            raise DataError(message, hint="Rename one of them.")
        if places:
            found[field] = places[0]
    return found


class _Keys(NamedTuple):
    fields: tuple[str, ...]
    """The names of all the keys' fields."""
    places: dict[str, list[int]]
    """For each wanted field that some keys spell, where those stand, the most exact first."""


@lru_cache(64)
def _keys_of(keys: tuple[str, ...], wanted: tuple[str, ...] | None) -> _Keys:
    fields = tuple(dict.fromkeys(compose(key).strip() for key in keys))
    by_key: dict[str, list[int]] = {}
    for place, key in enumerate(keys):
        by_key.setdefault(fold_name(key), []).append(place)
    names = dict.fromkeys(fields if wanted is None else wanted)
    places = {}
    for name in names:
        alike = [at for at in by_key.get(fold_name(name), ()) if keys[at] == name or keys[at] not in names]
        if alike:
            places[name] = sorted(alike, key=lambda at: keys[at] != name)
    return _Keys(fields, places)


def keyed_columns(
    keys: Collection[Any], wanted: Iterable[str] | None, column: Callable[[str, list[Any]], Column]
) -> tuple[dict[str, Column], tuple[str, ...]]:
    """The wanted fields that some key spells, and the names of all the keys' fields.

    `column` makes a field from its name and its keys, the most exact first.
    """
    listed = list(keys)
    found = _keys_of(tuple(map(str, listed)), None if wanted is None else tuple(wanted))
    columns = {}
    for name, places in found.places.items():
        try:
            columns[name] = column(name, [listed[place] for place in places])
        except DataError:
            if wanted is not None:
                raise
    return columns, found.fields
