"""What a spec learns from its training data apart from weights: sets, and the state of functions."""

import unicodedata
from collections.abc import Callable, Mapping
from pathlib import Path
from re import Pattern
from typing import Any

import numpy as np

from featurelang.extract.calls import BoundCall, blaming
from featurelang.extract.functions import Function, Tally
from featurelang.language import render
from featurelang.language.expressions import Call, Constant, Expr, FileSet, LearntSet, SetExpr, WrittenSet
from featurelang.language.signatures import Parameter
from featurelang.language.spec import Spec
from featurelang.runtime import SpecError, State, checked_array, read_text

FOLDS = 5
"""A set that reads the label is, for each training example, what the other folds of these give."""

Sightings = dict[str, int]
"""The members of a learnt set, each with a bit for every fold that has it."""


def reads_label(members: Expr) -> bool:
    return isinstance(members, LearntSet) and any(node.label_offsets for node in members.walk())


class Learnt:
    """A spec, its functions and all that they learnt. Training fills it; prediction only replays it."""

    def __init__(self, spec: Spec, functions: Mapping[str, Function], states: State | None = None) -> None:
        self.spec = spec
        self._functions = functions
        self.states: dict[str, State] = dict(states or {})
        """By the text of what was learnt. This is what the model file holds."""
        self._bound: dict[Call, BoundCall] = {}
        self._instances: dict[str, Callable[..., Any]] = {}
        self._members: dict[tuple[SetExpr, int | None], frozenset[Any]] = {}

    def bound(self, call: Call, tally: Callable[[Expr], Tally] | None) -> BoundCall:
        """`call`, ready to apply. `tally` is how to learn what is not yet known, in training."""
        if (bound := self._bound.get(call)) is None:
            function = self._functions[call.function.name]
            target = function.implementation
            if function.learning_options is not None:
                target = self._instance(call, function, tally)
            bound = self._bound[call] = BoundCall.bind(call, function, target, self._option)
        return bound

    def members(
        self,
        members: SetExpr,
        sight: Callable[[LearntSet], Sightings] | None,
        without_fold: int | None = None,
    ) -> frozenset[Any]:
        """The members of a set. `sight` is how to learn it, in training."""
        if (found := self._members.get((members, without_fold))) is None:
            if isinstance(members, WrittenSet):
                found = frozenset(members.values)
            else:
                state = self._set_state(members, sight)
                found = frozenset(state["members"])
                if without_fold is not None:
                    folds = checked_array(state, "folds", np.uint8, (len(found),))
                    found -= {state["members"][i] for i in np.flatnonzero(folds == 1 << without_fold)}
            self._members[members, without_fold] = found
        return found

    def _set_state(self, members: SetExpr, sight: Callable[[LearntSet], Sightings] | None) -> State:
        if isinstance(members, FileSet):
            name = f"lines of {members.file}"
            if name not in self.states:
                _require_training(sight, members)
                text = unicodedata.normalize("NFC", read_text(self.spec.folder / members.file))
                self.states[name] = {"members": sorted({line.strip() for line in text.split("\n")} - {""})}
            return self.states[name]
        assert isinstance(members, LearntSet)
        name = f"set of {render(members.element)} where {render(members.condition)}"
        if name not in self.states:
            sightings = _require_training(sight, members)(members)
            ordered = sorted(sightings)
            self.states[name] = {
                "members": ordered,
                "folds": np.array([sightings[m] for m in ordered], np.uint8),
            }
        return self.states[name]

    def _instance(
        self, call: Call, function: Function, tally: Callable[[Expr], Tally] | None
    ) -> Callable[..., Any]:
        options = [
            (p, argument)
            for p, argument in call.bound_arguments
            if p.name in (function.learning_options or ())
        ]
        subject = call.arguments[:1] if call.function.learnt else ()
        described = [*map(render, subject), *(f"{p.name}={self._literal(a)!r}" for p, a in options)]
        name = f"{call.function.name}({', '.join(described)})"
        if name not in self._instances:
            learner: Any = function.implementation
            with blaming(call.function.name, call):
                if name not in self.states:
                    tallies = list(map(_require_training(tally, call), subject))
                    self.states[name] = learner.learn(
                        *tallies, **{p.name: self._option(p, a) for p, a in options}
                    )
                self._instances[name] = learner(self.states[name])
        return self._instances[name]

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


def _require_training(learner: Callable[..., Any] | None, expression: Expr) -> Callable[..., Any]:
    if learner is None:
        hint = "Only what the model's own templates use is stored in it."
        raise SpecError(f"{render(expression)} was not learnt in training", expression.span, hint)
    return learner
