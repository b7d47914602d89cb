"""A fitted joint model."""

from collections.abc import Iterator, Sequence

import numpy as np

from featurelang.extract import Examples, FeatureSet, Learnt, features_state, restore_features
from featurelang.language import fields_of
from featurelang.plugin import Domain, Evidence, evidence_by_name
from featurelang.runtime import (
    Array,
    Codes,
    FeaturelangError,
    Floats,
    State,
    cached_property,
    checked_array,
    require,
)
from featurelang.sparse import Sparse
from featurelang.table import Column
from featurelang_estimators.independent import IndependentModel
from featurelang_estimators.joint import cells as joint_cells


class JointTable(IndependentModel):
    def __init__(
        self,
        domain: Domain,
        probabilities: Floats,
        learnt: Learnt,
        features: FeatureSet | None,
        weights: Floats,
    ) -> None:
        """Without `features`, the weights are those of the spec's constraints."""
        self.domain, self.probabilities = domain, probabilities
        self.features, self.weights = features, weights
        self._learnt = learnt

    @staticmethod
    def restore(learnt: Learnt, state: State) -> "JointTable":
        values = dict(state["domain"])
        for name, own in values.items():
            require(isinstance(own, list) and {type(name), *map(type, own)} == {str}, "domain")
            require(len(set(own)) == len(own), "domain")
        joint_cells.require_enumerable(values, None)
        domain = Domain(values)
        probabilities = checked_array(state, "probabilities", np.float64, (domain.size,), (0, 1 + 1e-9))
        require(values and abs(probabilities.sum() - 1) < 1e-9, "probabilities")
        features = state["features"] and restore_features(learnt, state["features"])
        count = len(learnt.spec.constraints if features is None else features)
        weights = checked_array(state, "weights", np.float64, (count,), (-1e300, 1e300))
        model = JointTable(domain, probabilities, learnt, features, weights)
        require(features is None or list(features.labels) == list(model._cell_labels.values), "labels")
        return model

    def state(self) -> State:
        return {
            "domain": [[name, list(own)] for name, own in self.domain.values.items()],
            "probabilities": self.probabilities,
            "features": None if self.features is None else features_state(self.features),
            "weights": self.weights,
        }

    @property
    def labels(self) -> Sequence[str]:  # type: ignore[override]
        return () if self._learnt.spec.label is None else self._cell_labels.values

    def feature_names(self, indices: Array, with_label: bool = True) -> list[str]:
        if self.features is not None:
            return self.features.names(indices, with_label)
        return list(map(joint_cells.constraint_names(self._learnt.spec).__getitem__, indices.tolist()))

    def cells_of(self, examples: Examples) -> Array:
        places = joint_cells.places_in(self.domain, examples, list(self.domain.values))
        return np.where(
            (places < 0).any(axis=0), -1, np.ravel_multi_index(tuple(places), self.domain.shape, "clip")
        )

    def expectations(self, examples: Examples, labels: Codes, weights: Floats | None) -> tuple[Array, Array]:
        places = joint_cells.training_places(self.domain, examples)
        counts = joint_cells.count_cells(self.domain, places, weights, range(len(places)))
        return counts @ self._values, counts.sum() * (self.probabilities @ self._values)

    def explain(self, examples: Examples, path: Codes, rows: Array) -> Iterator[Sequence[Evidence]]:
        """Where several cells have the example's fields and a label, a feature counts by its mean in them."""
        fields, all_cells = self._by_input[0], np.arange(self.domain.size).reshape(self.domain.shape)
        places = joint_cells.places_in(self.domain, examples, fields)
        for row in rows.tolist():
            known = {name: at for name, at in zip(fields, places[:, row].tolist(), strict=True) if at >= 0}
            cells = all_cells[tuple(known.get(name, slice(None)) for name in self.domain.values)].ravel()
            names: list[str] = []
            labels: list[str] = []
            found: list[float] = []
            for code, label in enumerate(self.labels):
                own = cells[self._cell_labels.codes[cells] == code]
                shares = self.probabilities[own] if self.probabilities[own].any() else np.ones(len(own))
                scores = shares / shares.sum() @ self._values[own] * self.weights
                fired = np.flatnonzero(scores)
                names += self.feature_names(fired, False)
                labels += [label] * len(fired)
                found += scores[fired].tolist()
            yield evidence_by_name(names, labels, found)

    @cached_property
    def _values(self) -> Sparse:
        """Cells by weights."""
        if self.features is None:
            return joint_cells.constraint_values(self.domain, self._learnt)
        return joint_cells.feature_values(self.features, Examples(self.domain.table, self._learnt))

    @cached_property
    def _cell_labels(self) -> Column:
        return joint_cells.cell_labels(Examples(self.domain.table, self._learnt))

    @cached_property
    def _by_input(self) -> tuple[list[str], Array]:
        """The fields that are no part of the label, and the table by each of them and the label."""
        if (label := self._learnt.spec.label) is None:
            raise FeaturelangError(
                "this joint model has no label to predict", hint="Train it with label: FIELD."
            )
        names = [name for name in self.domain.values if name not in fields_of(label)]
        shape = [*(len(self.domain.values[name]) for name in names), len(self.labels)]
        places = [*(self.domain.table.columns[name].codes for name in names), self._cell_labels.codes]
        return names, np.bincount(np.ravel_multi_index(places, shape), self.probabilities).reshape(shape)

    def _posteriors(self, examples: Examples) -> Floats:
        """A value outside the domain is summed out. An input of probability 0 gets the labels' marginal."""
        names, table = self._by_input
        places = joint_cells.places_in(self.domain, examples, names)
        gaps = (1 << np.arange(len(names))) @ (places < 0)
        found = np.empty((examples.table.size, len(self.labels)))
        for gap in np.unique(gaps).tolist():
            unknown = tuple(axis for axis in range(len(names)) if gap >> axis & 1)
            known = np.delete(places[:, gaps == gap], list(unknown), axis=0)
            found[gaps == gap] = (table.sum(axis=unknown) if unknown else table)[tuple(known)]
        if (impossible := ~found.any(axis=1)).any():
            found[impossible] = table.reshape(-1, len(self.labels)).sum(axis=0)
        return np.asarray(found / found.sum(axis=1, keepdims=True))
