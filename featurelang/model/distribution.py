"""Questions about a joint model's distribution."""

from dataclasses import dataclass

import numpy as np

from featurelang.extract import Examples, Learnt
from featurelang.language import Expr, Kind, Or, comma_separated, conjunction_of, operands_of, render
from featurelang.model.evaluation.judgement import spelled
from featurelang.plugin import Domain
from featurelang.runtime import Array, FeaturelangError, Floats, SpecError
from featurelang.table import Column


@dataclass(frozen=True, eq=False)
class Distribution:
    domain: Domain
    probabilities: Floats
    """One for each cell, the domain's last field varying fastest."""
    learnt: Learnt

    def given(self, condition: str | None) -> "Distribution":
        if condition is None:
            return self
        test = self._test(condition)
        kept = self.probabilities * self.domain.measure(test, self.learnt)
        if not kept.any():
            raise FeaturelangError(f"{render(test)} has probability 0, so nothing follows from it", test.span)
        return Distribution(self.domain, kept / kept.sum(), self.learnt)

    def table(self) -> list[dict[str, str | float]]:
        """A row for each cell: its fields, and `p`, which gains underscores while a field has that name."""
        name = "p"
        while name in self.domain.values:
            name += "_"
        columns = [column.decode() for column in self.domain.table.columns.values()]
        rows = zip(*columns, self.probabilities.tolist(), strict=True)
        return [dict(zip([*self.domain.values, name], row, strict=True)) for row in rows]

    def marginals(self) -> dict[str, dict[str, float]]:
        """For each field, the probability of each of its values."""
        return {
            name: dict(
                zip(column.values, np.bincount(column.codes, self.probabilities).tolist(), strict=True)
            )
            for name, column in self.domain.table.columns.items()
        }

    def entropy(self) -> float:
        """In nats."""
        return _entropy(self.probabilities)

    def conditional_entropy(self, of: str, knowing: str) -> float:
        """H(of | knowing) in nats, for two expressions."""
        return max(self._entropy_of(of, knowing) - self._entropy_of(knowing), 0.0)

    def mutual_information(self, first: str, second: str) -> float:
        """I(first; second) in nats, for two expressions."""
        return max(self._entropy_of(first) - self.conditional_entropy(first, second), 0.0)

    def _entropy_of(self, *texts: str) -> float:
        groups = np.zeros(self.domain.size, np.int64)
        for text in texts:
            codes = self._column(self._expression(text)).codes
            groups = np.unique(groups * (np.ptp(codes) + 1) + codes, return_inverse=True)[1]
        return _entropy(np.bincount(groups, self.probabilities))

    def probability(self, test: str) -> float:
        return self._probability(self._test(test))

    def query(self, text: str) -> float | dict[str, float]:
        """The probability of a test, or that of each value of any other expression."""
        expression = self._expression(text)
        if expression.kind is Kind.TEST:
            return self._probability(expression)
        column = self._column(expression)
        codes, groups = np.unique(column.codes, return_inverse=True)
        names = [spelled(value, expression) for value in Column(codes, column.values).decode()]
        return dict(zip(names, np.bincount(groups, self.probabilities).tolist(), strict=True))

    def _column(self, expression: Expr) -> Column:
        column = Examples(self.domain.table, self.learnt).column(expression)
        if column.offsets is not None:
            raise SpecError("a query needs one value for each cell, not a bag of them", expression.span)
        return column

    def _probability(self, test: Expr) -> float:
        return min(float(self.probabilities @ self.domain.measure(test, self.learnt)), 1.0)

    def _expression(self, text: str) -> Expr:
        """Commas stand for `&`, as they do in a constraint."""
        parts = list(map(self._part, comma_separated(text)))
        return conjunction_of([x for part in parts for x in operands_of(part)]) if parts[1:] else parts[0]

    def _part(self, text: str) -> Expr:
        first, *others = self.learnt.spec.expressions(text)
        if others or first.valued:
            raise SpecError("a query is one expression, with no range and no real values", first.span)
        if isinstance(first, Or) and "|" in text and not text.lstrip().startswith("("):
            hint = 'Give a condition separately, as given=… or --given. For "or", write (a | b).'
            raise SpecError('| means "or", but here it reads as "given"', first.span, hint)
        return first

    def _test(self, text: str) -> Expr:
        test = self._expression(text)
        if test.kind is not Kind.TEST:
            raise SpecError("a test is needed here", test.span, f"Compare it: {render(test)}=…")
        return test


def _entropy(probabilities: Array) -> float:
    logs = np.maximum(probabilities, np.finfo(float).tiny)
    return abs(float(probabilities @ np.log(logs, out=logs)))
