"""What a spec learns from its training data apart from weights: sets, and the state of functions."""

import unicodedata
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from re import Pattern
from typing import Any

import numpy as np

from featurelang.extract.evaluate.calls import BoundCall, blamed
from featurelang.extract.evaluate.functions import Function, TakesNeighbours, TakesRepeats, Tally
from featurelang.extract.evaluate.shifts import centred
from featurelang.language import render
from featurelang.language.expressions import Call, Constant, Expr, FileSet, LearntSet, SetExpr, WrittenSet
from featurelang.language.signatures import Parameter
from featurelang.language.spec import Spec
from featurelang.runtime import SpecError, State, checked_array, read_text

FOLDS = 5
"""A set that reads the label is, for each training example, what the other folds of these give."""

MemberFolds = dict[str, int]
"""The members of a learnt set, each with a bit for every fold that has it."""


def merge_member_folds(parts: list[MemberFolds]) -> MemberFolds:
    merged: MemberFolds = {}
    for part in parts:
        for member, folds in part.items():
            merged[member] = merged.get(member, 0) | folds
    return merged


def reads_label(members: Expr) -> bool:
    return isinstance(members, LearntSet) and any(node.label_offsets for node in members.walk())


class Learnt:
    """A spec, its functions and all that they learnt. Training fills it; prediction only replays it."""

    def __init__(self, spec: Spec, functions: Mapping[str, Function], states: State | None = None) -> None:
        self.spec = spec
        self._functions = functions
        self.states: dict[str, State] = dict(states or {})
        """By the text of what was learnt. This is what the model file holds."""
        self.vocabularies: list[tuple[Expr, Sequence[Any]]] = []
        """The values of each factor of the features that were read from a model file."""
        self._asked: set[str] = set()
        self._forms: dict[Expr, str] = {}
        self._bound: dict[Call, BoundCall] = {}
        self._instances: dict[str, Callable[..., Any]] = {}
        self._members: dict[tuple[SetExpr, int | None], frozenset[Any]] = {}

    def blank(self) -> "Learnt":
        """The same spec, with nothing learnt."""
        return Learnt(self.spec, self._functions)

    def copy(self) -> "Learnt":
        """One that can learn more and leave this as it is."""
        return Learnt(self.spec, self._functions, self.states)

    def share(self, other: "Learnt") -> None:
        """Pools what is learnt with a variant of the spec that has the same training data."""
        self.states, self._instances = other.states, other._instances

    def expressions(self) -> list[Expr]:
        """All that the spec evaluates."""
        spec = self.spec
        listed = [
            spec.label,
            *(x.expression for x in spec.templates),
            *(term for x in spec.constraints for term in x.terms),
        ]
        return [expression for expression in listed if expression is not None]

    def used_states(self) -> State:
        """The states without those of other variants."""
        names = {self.state_name(node) for node in self._stateful()} | self._asked
        calls = (node for whole in self.expressions() for node in whole.walk() if isinstance(node, Call))
        names |= {_form_name(x.arguments[0]) for x in calls if self._functions[x.function.name].tells_bags}
        return {name: state for name, state in sorted(self.states.items()) if name in names}

    def replay(self) -> None:
        """Builds everything from its state now, so that a damaged state shows before any prediction."""
        for node in self._stateful():
            if self.state_name(node) not in self.states:
                continue
            if isinstance(node, Call):
                self.bound(node, None)
            elif isinstance(node, SetExpr):
                self.members(node, None)

    def _stateful(self) -> Iterator[Expr]:
        for expression in self.expressions():
            for node in expression.walk():
                if isinstance(node, FileSet | LearntSet) or (
                    isinstance(node, Call)
                    and self._functions[node.function.name].learning_options is not None
                ):
                    yield node

    def bound(self, call: Call, tally: Callable[[Expr, bool, bool], Tally] | None) -> BoundCall:
        """`call`, ready to apply. `tally` is how to learn what is not yet known, in training."""
        if (bound := self._bound.get(call)) is None:
            function = self._functions[call.function.name]
            target = function.implementation
            if function.learning_options is not None:
                target = self._instance(call, target, tally)
            bound = self._bound[call] = BoundCall.bind(call, function, target, self._option)
        return bound

    def members(
        self,
        members: SetExpr,
        learn: Callable[[LearntSet], MemberFolds] | None,
        without_fold: int | None = None,
    ) -> frozenset[Any]:
        """The members of a set. `learn` is how to learn it, in training."""
        if (found := self._members.get((members, without_fold))) is None:
            if isinstance(members, WrittenSet):
                found = frozenset(members.values)
            else:
                state = self._set_state(members, learn)
                found = frozenset(state["members"])
                if without_fold is not None:
                    folds = checked_array(state, "folds", np.uint8, (len(found),))
                    found -= {state["members"][i] for i in np.flatnonzero(folds == 1 << without_fold)}
            self._members[members, without_fold] = found
        return found

    def was_bag(self, expression: Expr, look: Callable[[Expr], bool] | None) -> bool | None:
        """Whether it was a bag in training, or None if that never met it. `look` finds out, in training."""
        name = self._forms.get(expression) or self._forms.setdefault(expression, _form_name(expression))
        if name not in self.states and look is not None:
            self.states[name] = {"bag": look(expression)}
        return bool(self.states[name].get("bag")) if name in self.states else None

    def state_name(self, node: Expr) -> str:
        """What a set's or a function's state is stored under."""
        if isinstance(node, FileSet):
            return f"lines of {node.file}"
        if isinstance(node, LearntSet):
            return f"set of {render(node.element)} where {render(node.condition)}"
        assert isinstance(node, Call)
        subject = [render(centred(node.arguments[0]))] if node.function.learnt else []
        options = [f"{p.name}={self._literal(argument)!r}" for p, argument in self._learning_options(node)]
        return f"{node.function.name}({', '.join(subject + options)})"

    def _learning_options(self, call: Call) -> list[tuple[Parameter, Expr]]:
        names = self._functions[call.function.name].learning_options or ()
        return [
            (parameter, argument) for parameter, argument in call.bound_arguments if parameter.name in names
        ]

    def _set_state(self, members: SetExpr, learn: Callable[[LearntSet], MemberFolds] | None) -> State:
        name = self.state_name(members)
        self._asked.add(name)
        if name in self.states:
            return self.states[name]
        learner = _require_training(learn, members)
        if isinstance(members, FileSet):
            text = unicodedata.normalize("NFC", read_text(self.spec.folder / members.file))
            self.states[name] = {"members": sorted({line.strip() for line in text.split("\n")} - {""})}
        else:
            found = sorted(learner(members).items())
            folds = np.array([bits for _, bits in found], np.uint8)
            self.states[name] = {"members": [member for member, _ in found], "folds": folds}
        return self.states[name]

    def _instance(
        self, call: Call, learner: Any, tally: Callable[[Expr, bool, bool], Tally] | None
    ) -> Callable[..., Any]:
        name = self.state_name(call)
        self._asked.add(name)
        if name not in self._instances:
            try:
                if name not in self.states:
                    count = _require_training(tally, call)
                    distinct = not (isinstance(learner, TakesRepeats) and learner.takes_repeats)
                    adjacent = isinstance(learner, TakesNeighbours) and learner.takes_neighbours
                    subjects = call.arguments[:1] if call.function.learnt else ()
                    tallies = [count(centred(subject), distinct, adjacent) for subject in subjects]
                    self.states[name] = self._learn(call, learner, tallies)
                self._instances[name] = learner(self.states[name])
            except Exception as error:
                raise blamed(error, call.function.name, call)  # noqa: B904
        return self._instances[name]

    def _learn(self, call: Call, learner: Any, tallies: list[Tally]) -> Any:
        given = [(p, self._option(p, argument)) for p, argument in self._learning_options(call)]
        by_place = max((place + 1 for place, (p, _) in enumerate(given) if p.variadic), default=0)
        options = {parameter.name: value for parameter, value in given[by_place:]}
        return learner.learn(*tallies, *(value for _, value in given[:by_place]), **options)

    @staticmethod
    def _literal(argument: Expr) -> Any:
        assert isinstance(argument, Constant)
        return argument.value

    def _option(self, parameter: Parameter, argument: Expr) -> Any:
        value = self._literal(argument)
        if value is None or parameter.option is None:
            return value
        if parameter.option is Path:
            return self.spec.folder / value
        if parameter.option is Pattern:
            import regex

            return regex.compile(value)
        return parameter.option(value)


def _form_name(expression: Expr) -> str:
    return f"form of {render(centred(expression))}"


def _require_training(learner: Callable[..., Any] | None, expression: Expr) -> Callable[..., Any]:
    if learner is None:
        hint = "A model stores only what its templates use. To score by this, add --training DATA."
        raise SpecError(f"{render(expression)} was not learnt in training", expression.span, hint)
    return learner
