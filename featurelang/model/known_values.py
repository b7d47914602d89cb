"""What a model knows of the values of its fields, so that it reads a table alike from any source.

A file has `True` and `3.0` where a data frame has `true` and `3`. In a field that holds mostly numbers,
booleans, dates or times, a value takes the spelling that the spec or the training data gave it. A field of
words is left alone.
"""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from functools import partial

import numpy as np

from featurelang.extract import Learnt, TrainingExamples
from featurelang.language import Expr, Field, fields_of, operands_of
from featurelang.language.expressions import (
    Compare,
    Constant,
    Convert,
    FileSet,
    Label,
    Member,
    WrittenSet,
)
from featurelang.model.cells import Categories, blanked
from featurelang.plugin import Task, reduce_task
from featurelang.runtime import State, cached_property, require, warn
from featurelang.table import Column, NumberColumn, Table
from featurelang.table.spellings import (
    PADDING,
    Spellings,
    tag_number,
    typed_texts,
    with_tag_names,
    with_tag_numbers,
)

_SIZEABLE = 30
"""From so many examples on, a field with no known value is no accident."""
_COMMONEST = 200
_LEAST_COVERED = 1 / 3
"""The share of a field's values that its commonest must make up, for their absence to mean anything."""


@dataclass(frozen=True, eq=False)
class KnownValues:
    spellings: Mapping[str, Sequence[str]] = field(default_factory=dict)
    """For each field of numbers, booleans, dates or times that is read as text, all of those."""
    common: Mapping[str, Sequence[str]] = field(default_factory=dict)
    """For each field that a template reads whole, values of which any sizeable batch should have one."""
    single_valued: Sequence[str] = ()
    """The fields that held no lists."""
    single_words: Sequence[str] = ()
    """The fields whose values held no spaces."""
    categories: Mapping[str, Sequence[str]] = field(default_factory=dict)
    """For each field of a table that has few values and is read whole or compared, all of them."""
    blanks: Mapping[str, str] = field(default_factory=dict)
    """For each input of a table: a text of nothing but these characters is missing, as in a CSV file."""
    tag_names: Mapping[str, Sequence[str]] = field(default_factory=dict)
    """The training data's `Table.tag_names`, for data that has only the numbers."""

    @staticmethod
    def of_training(task: Task, names: Sequence[str], is_table: bool = True) -> "KnownValues":
        """`names` are the fields that are read. Where the spec spells a value, its spelling is taken."""
        learnt = task.plan.learnt
        numbers = set(learnt.spec.fields) - _read_as_text(learnt)
        texts = [name for name in names if name not in numbers]
        counts, bags = reduce_task(task, partial(_survey, texts), _merged)
        literals, whole = _literals(learnt, counts), _read_whole(learnt)
        spellings, common, categories = {}, {}, {}
        labels = fields_of(learnt.spec.label)
        blank = "" if learnt.spec.sequential else PADDING  # In a sequence, a space may be a token.
        blanks = {name: blank for name in names if is_table and name not in labels}
        for name, own in counts.items():
            for text in [text for text in own if name in blanks and not text.strip(blank)]:
                del own[text]
            is_named = name in whole or literals[name] or name in labels
            if is_table and is_named and len(own) <= _COMMONEST and not _typed_values(own):
                stated = set(literals[name])
                categories[name] = [*literals[name], *(x for x in own if x.strip(PADDING) not in stated)]
            if typed := _typed_values(own):
                written = Spellings([*typed_texts(literals[name])])
                taken = {text for text in literals[name] if text in own}
                spelt = [text if written.of(text) in taken else written.of(text) for text in typed]
                spellings[name] = list(dict.fromkeys([*typed_texts(literals[name]), *spelt]))
            commonest = dict(own.most_common(_COMMONEST)) if name in whole else {}
            if commonest and sum(commonest.values()) >= _LEAST_COVERED * own.total():
                spelling = Spellings(spellings[name]) if typed else Categories(categories.get(name, ()))
                common[name] = list(map(spelling.of, commonest))
        single_words = [name for name, own in counts.items() if _are_single_words(own)]
        single_valued = [name for name in names if name not in bags]
        # A name that is a number itself could not be told from the number of another.
        listed = task.examples.table.tag_names.items()
        tag_names = {name: own for name, own in listed if all(tag_number(tag) is None for tag in own)}
        return KnownValues(spellings, common, single_valued, single_words, categories, blanks, tag_names)

    @staticmethod
    def of_features(learnt: Learnt, labels: Sequence[str]) -> "KnownValues":
        """For a model whose file does not store this: as much as its features' own values show."""
        own: dict[str, Counter[str]] = defaultdict(Counter)
        derived: dict[str, Counter[str]] = defaultdict(Counter)
        vocabularies = {
            id(values): (part, values) for part, values in learnt.vocabularies
        }  # Many are shared.
        for part, values in [(learnt.spec.label, labels), *vocabularies.values()]:
            if part and len(names := fields_of(part)) == 1 and Convert not in map(type, part.walk()):
                found = own if isinstance(part, Field) else derived
                found[names[0]].update(value for value in values if isinstance(value, str))
        literals, spellings = _literals(learnt, {}), {}
        for name in _read_as_text(learnt):
            if _typed_values(own[name] + derived[name] or Counter(literals[name])):
                spellings[name] = typed_texts([*own[name], *literals[name]])
        whole = {name: list(own[name]) for name in _read_whole(learnt) if own[name]}
        single_words = [name for name, values in whole.items() if _are_single_words(values)]
        named = (*whole, *fields_of(learnt.spec.label))
        categories = {name: list(own[name]) for name in named if len(own[name]) <= _COMMONEST}
        single_valued = learnt.spec.fields if learnt.spec.sequential else ()
        return KnownValues(spellings, whole, single_valued, single_words, categories)

    def state(self) -> State:
        return asdict(self)

    @staticmethod
    def restore(state: State) -> "KnownValues":
        known = KnownValues(**state)
        for texts in (
            *known.spellings.values(),
            *known.common.values(),
            *known.categories.values(),
            *known.tag_names.values(),
            known.single_valued,
            known.single_words,
        ):
            require(isinstance(texts, list) and set(map(type, texts)) <= {str}, "known values")
        require(set(known.blanks.values()) <= {"", PADDING}, "known values")
        return known

    @cached_property
    def _spellings(self) -> dict[str, Spellings]:
        typed = {name: Spellings(texts) for name, texts in self.spellings.items()}
        return {name: Categories(texts) for name, texts in self.categories.items()} | typed

    @cached_property
    def _common(self) -> dict[str, frozenset[str]]:
        return {name: frozenset(texts) for name, texts in self.common.items()}

    def respelt(self, table: Table) -> Table:
        """The table in the model's spelling. It is the same object if nothing changes."""
        changed, has_tag_names = {}, self.tag_names or table.tag_names
        for name, given in table.columns.items():
            column = self._with_own_tags(name, given, table.tag_names.get(name)) if has_tag_names else given
            if name in self.blanks:
                column = blanked(column, self.blanks[name])
            if name in self._spellings:
                column = self._spellings[name].respelt(column)
            if column is not given:
                changed[name] = column
        return replace(table, columns={**table.columns, **changed}) if changed else table

    def _with_own_tags(self, name: str, column: Column, theirs: Sequence[str] | None) -> Column:
        """With names or bare numbers, whichever training had. `theirs` are the names that its file lists."""
        if name in self.tag_names:
            return with_tag_names(column, self.tag_names[name])
        if theirs and name in self.spellings and set(theirs).isdisjoint(self.spellings[name]):
            return with_tag_numbers(column, theirs)
        return column

    def spelling(self, name: str, text: str) -> str:
        """One value of a field in the model's spelling."""
        return self._spellings[name].of(text) if name in self._spellings else text

    def warn_of_unknown(self, table: Table, inputs: Iterable[str]) -> None:
        """Warns of each of these fields that tells the model nothing in a sizeable, `respelt` table."""
        for name in inputs if table.size >= _SIZEABLE else ():
            if (column := table.columns.get(name)) is None:
                continue
            if _is_empty(column):
                hint = "Is its column missing, or its key misspelt?"
                warn(f"the model reads {name}, and no example has a value for it", hint=hint)
            elif name in self.common and self._common[name].isdisjoint(_used_values(column)):
                usual = ", ".join(map(repr, self.common[name][:3]))
                message = f"the model reads {name}, and no example has a value that it knows well"
                warn(message, hint=f"Training had values such as {usual}. Is this the same field?")


def _is_empty(column: Column) -> bool:
    if isinstance(column, NumberColumn):
        return bool(np.isnan(column.view[0]) and np.isnan(column.view).all())
    return not (len(column.codes) and (column.codes.item(0) >= 0 or column.codes.max() >= 0))


def _used_values(column: Column) -> Iterable[str]:
    """The values of a bag of attributes may be all that the model knows."""
    is_bag = column.offsets is not None
    return (column.values[code] for code in column.codes if code >= 0) if is_bag else column.values


def _are_single_words(values: Iterable[str]) -> bool:
    return not any(" " in value for value in values)


def _typed_values(counts: Counter[str]) -> list[str]:
    """Its numbers, booleans, dates and times, if that is what the field holds, and not words."""
    typed = typed_texts(counts)
    is_most = 2 * sum(map(counts.__getitem__, typed)) > counts.total()
    # A mark or two for a missing value, such as NA, may outnumber the rest.
    return typed if is_most or len(counts) - len(typed) <= min(2, len(typed)) else []


_Survey = tuple[dict[str, Counter[str]], set[str]]


def _survey(names: Sequence[str], task: Task) -> _Survey:
    """How often each of these fields has each value, and the fields that hold lists."""
    columns, counts = task.examples.table.columns, {}
    for name in filter(columns.__contains__, names):
        codes, values = columns[name].codes, columns[name].values
        pairs = zip(values, np.bincount(codes[codes >= 0]).tolist(), strict=False)
        counts[name] = Counter({value: count for value, count in pairs if count})
    return counts, {name for name, column in columns.items() if column.offsets is not None}


def _merged(parts: list[_Survey]) -> _Survey:
    counts = {name: sum((own[name] for own, _ in parts), Counter[str]()) for name in parts[0][0]}
    return counts, {name for _, bags in parts for name in bags}


def _nodes(learnt: Learnt) -> list[Expr]:
    return [node for whole in learnt.expressions() for node in whole.walk()]


def _read_as_text(learnt: Learnt) -> set[str]:
    children = [child for node in _nodes(learnt) if not isinstance(node, Convert) for child in node.contents]
    fields = {node.name for node in (*learnt.expressions(), *children) if isinstance(node, Field)}
    return fields.union(learnt.spec.domain or ())


def _read_whole(learnt: Learnt) -> set[str]:
    """The fields that get a feature for each of their values."""
    factors = [x for template in learnt.spec.templates for x in operands_of(template.expression)]
    return {factor.name for factor in factors if isinstance(factor, Field)}


def _literals(learnt: Learnt, values: Mapping[str, Collection[str]]) -> dict[str, list[str]]:
    """For each field, the texts that the spec compares it with. Those of another field are its `values`."""
    found = defaultdict(list, {name: list(own) for name, own in (learnt.spec.domain or {}).items()})
    for node in _nodes(learnt):
        if not isinstance(node, Compare | Member):
            continue
        left, right = (x.source if isinstance(x, Label) else x for x in node.children)
        texts: Iterable[object] = ()
        match left, right:
            case Field(), Constant(value=value):
                texts = [value]
            case Field(), WrittenSet(values=texts):
                pass
            case Field(), FileSet() as members:
                TrainingExamples(Table({}, 0), learnt).read_files(members)
                texts = sorted(learnt.members(members, None))
            case Field(name=name), Field(name=other) if name != other:
                found[max(name, other)] += values.get(min(name, other), ())
        if isinstance(left, Field):
            found[left.name] += [text for text in texts if isinstance(text, str)]
    return found
