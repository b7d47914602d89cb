"""Functions of one token, computed on lists of tokens with no walk over their expressions.

A token is a value of a root: a field, or a function that reads across the sequence, such as `position`.
"""

from collections.abc import Callable, Sequence
from functools import partial
from itertools import count, repeat
from typing import Any

import numpy as np

from featurelang.extract.evaluate.evaluator import Evaluator
from featurelang.extract.evaluate.learning import Learnt
from featurelang.extract.evaluate.memo import Memo
from featurelang.extract.evaluate.patterns import match_test
from featurelang.language.expressions import (
    Call,
    Compare,
    Constant,
    Convert,
    Expr,
    Field,
    Marker,
    Match,
    Member,
    SetExpr,
)
from featurelang.language.signatures import Kind
from featurelang.table import Column, Table, Value, missing_column

_MOST_TESTS = 8

Step = Callable[..., Sequence[Value] | Column]


def is_root(node: Expr) -> bool:
    return isinstance(node, Field) or (isinstance(node, Call) and node.function.sequential)


def root_of(expression: Expr, learnt: Learnt) -> Expr | None:
    """The one root, perhaps shifted, whose value in a row settles that of the expression."""
    roots, pending = set(), [] if expression.label_offsets else [expression]
    while pending:
        node = pending.pop()
        # Numbers in the data seldom repeat, and have errors that name their row.
        if node.valued or (isinstance(node, Convert) and node.to is Kind.NUMBER):
            return None
        if is_root(node):
            roots.add(node)
            continue
        if isinstance(node, Call):
            call = learnt.bound(node, None)
            if call.function.takes_table or not all(x.input_offsets or _is_value(x) for x in call.inputs):
                return None
        pending += node.children
    return roots.pop() if len(roots) == 1 else None


def _is_value(node: Expr) -> bool:
    return isinstance(node, Constant) and not isinstance(node.value, Marker)


class TokenFunctions:
    """Some expressions of one unshifted root, as steps from lists of values to lists of values.

    None is a missing value. What gives bags is a column.
    """

    def __init__(self, root: Expr, expressions: Sequence[Expr], learnt: Learnt) -> None:
        self._learnt = learnt
        self._probe = Evaluator(Table({}, 1), learnt)
        self._probe.assume(root, missing_column(1))
        self._inputs: dict[Expr, tuple[Expr, ...]] = {root: ()}
        for expression in expressions:
            self._visit(expression)
        places = {node: place for place, node in enumerate(self._inputs)}
        read = {node for inputs in self._inputs.values() for node in inputs}
        # Steps with the same inputs share the search for their distinct values.
        groups: dict[tuple[tuple[int, ...], bool], list[tuple[int, Step]]] = {}
        for node, inputs in list(self._inputs.items())[1:]:
            step = self._value_map(node, node in read)
            key = tuple(places[x] for x in inputs or [root]), step is None
            groups.setdefault(key, []).append((places[node], step or self._evaluation(node, inputs)))
        self._groups = [(inputs, takes_missing, steps) for (inputs, takes_missing), steps in groups.items()]
        self._wanted = [places[expression] for expression in expressions]

    def __call__(self, tokens: list[Value]) -> list[Any]:
        """What each expression gives for each of these distinct tokens."""
        found: list[Any] = [tokens] * len(self._inputs)
        for inputs, takes_missing, steps in self._groups:
            shares = list(map(found.__getitem__, inputs))
            keys = shares[0] if len(shares) == 1 else list(zip(*shares, strict=True))
            distinct = dict.fromkeys(keys)
            if not takes_missing and len(shares) == 1:
                distinct.pop(None, None)
            elif not takes_missing:
                distinct = {key: None for key in distinct if None not in key}
            if len(distinct) == len(keys):
                for place, step in steps:
                    found[place] = step(*shares)
                continue
            shares = [list(distinct)] if len(shares) == 1 else list(map(list, zip(*distinct, strict=True)))
            rows = list(map(dict(zip(distinct, count())).get, keys, repeat(-1)))
            for place, step in steps:
                results = step(*shares) if distinct else ()
                if isinstance(results, Column):
                    found[place] = results.take(np.array(rows))
                else:
                    found[place] = list(map([*results, None].__getitem__, rows))
        return list(map(found.__getitem__, self._wanted))

    def _visit(self, node: Expr) -> None:
        if node not in self._inputs:
            inputs = self._inputs_of(node)
            for one in inputs:
                self._visit(one)
            self._inputs[node] = inputs

    def _is_bag(self, node: Expr) -> bool:
        return self._probe.evaluate(node).frame is not None

    def _inputs_of(self, node: Expr) -> tuple[Expr, ...]:
        """A step covers all of a bag's expression, down to the single values that it is made from."""
        if tests := self._settling_tests(node):
            return tests
        if isinstance(node, Call) and self._maps_values(node):
            return tuple(self._learnt.bound(node, None).inputs)
        varying = [child for child in node.children if child.input_offsets]
        found = [x for child in varying for x in (self._inputs_of(child) if self._is_bag(child) else [child])]
        return tuple(dict.fromkeys(found))

    def _settling_tests(self, node: Expr) -> tuple[Expr, ...]:
        """The few tests through which alone it reads the token, if there are such."""
        tests: dict[Expr, None] = {}
        pending = [node]
        while pending:
            if is_root(parent := pending.pop()) or self._is_bag(parent):
                return ()
            for child in (child for child in parent.children if child.input_offsets):
                if child.kind is Kind.TEST and not self._is_bag(child):
                    tests[child] = None
                else:
                    pending.append(child)
        return tuple(tests) if len(tests) <= _MOST_TESTS else ()

    def _maps_values(self, call: Call) -> bool:
        return self._learnt.bound(call, None).maps_values and not self._is_bag(call)

    def _value_map(self, node: Expr, is_read: bool) -> Step | None:
        """For what acts on single values that are not missing."""
        members = partial(self._learnt.members, learn=None)
        match node:
            case _ if self._is_bag(node) or self._settling_tests(node):
                return None
            case Constant(value=value):
                return lambda tokens: [value] * len(tokens)
            case Call() if self._maps_values(node):
                return self._learnt.bound(node, None).value_map(members, typed=is_read)
            case Member(members=SetExpr() as of):
                return partial(_are_among, members(of))
            case Compare(operator="=", right=Constant(value=value)) if value is not None:
                return partial(_are_among, frozenset([value]))
            case Match():
                return match_test(node)
        return None

    def _evaluation(self, node: Expr, inputs: Sequence[Expr]) -> Step:
        """The rest is the evaluator's. Tests and counts have few values, so what they give is kept."""

        def evaluated(*shares: Sequence[Value]) -> Any:
            evaluator = Evaluator(Table({}, len(shares[0])), self._learnt)
            for one, values in zip(inputs, shares, strict=True):
                evaluator.assume_values(one, values)
            column = evaluator.column(node)
            return column if is_bag else column.decode()

        is_bag = self._is_bag(node)
        if is_bag or any(x.kind not in (Kind.TEST, Kind.NUMBER) for x in inputs):
            return evaluated
        memo = Memo(lambda combinations: evaluated(*zip(*combinations, strict=True)))
        return lambda *shares: list(memo(list(zip(*shares, strict=True))))


def _are_among(members: frozenset[Value], values: Sequence[Value]) -> list[bool]:
    return list(map(members.__contains__, values))
