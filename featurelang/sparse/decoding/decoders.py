"""Decoders: each turns a block of sequences into a lattice, on which all of them search alike."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from itertools import pairwise
from typing import Generic, TypeVar

import numpy as np

from featurelang.runtime import Array, Bools, Codes, Floats, LimitError, Offsets, Singles, parallel_map
from featurelang.sparse.chain.constraints import FREE, Barriers, Constraints
from featurelang.sparse.chain.forward_backward import Edges, chain_marginals
from featurelang.sparse.chain.spans import ScoredSpans, SpanRules, likely_spans
from featurelang.sparse.chain.viterbi import find_best, find_ranked
from featurelang.sparse.decoding.local import allowed_mass, bar_dead_ends, normalise, search_beam
from featurelang.sparse.decoding.scorer import Scorer
from featurelang.sparse.matrix import FeatureMatrix
from featurelang.sparse.vectors import lanes_for, padded

Input = TypeVar("Input", FeatureMatrix, Array)
Result = TypeVar("Result")

WIDEST_BEAM = 1000
_BLOCK_ROWS = 4096
# The most numbers that a block's transition tables should take, and that one sequence or result may.
_BLOCK_CELLS = 1 << 23
_MOST_CELLS = 1 << 30
_lanes_for = cache(lanes_for)


@dataclass(frozen=True, eq=False)
class Paths:
    """The likeliest labellings of one sequence, best first."""

    labels: Codes
    """Paths by tokens."""
    log_probabilities: Floats


@dataclass(slots=True)
class _Block:
    """Whole sequences, in the rows `first:end` of a batch. `starts` count from `first`."""

    first: int
    end: int
    starts: Offsets

    @property
    def rows(self) -> slice:
        return slice(self.first, self.end)


@dataclass(slots=True)
class _Lattice:
    """A chain in which whatever is ruled out scores -inf."""

    states: Singles
    edges: Edges
    meanings: Codes | None = None
    """The label that each state of each row stands for, where states are not labels."""
    log_z: Floats | None = None
    """What to normalise each sequence by, where the lattice holds only some of the paths."""

    @property
    def size(self) -> int:
        return int(self.edges.tables.shape[1]) - 1

    def labels(self, paths: Codes, first: int = 0) -> Codes:
        if self.meanings is None:
            return paths
        return self.meanings[np.arange(first, first + paths.shape[-1]), paths]


class _Search(ABC, Generic[Input]):
    """Finds best paths and marginals, given constraints. A sequence with no path raises NoPathError."""

    def __init__(self, label_count: int, cells_per_row: int) -> None:
        self._label_count = label_count
        self._block_rows = max(min(_BLOCK_ROWS, _BLOCK_CELLS // cells_per_row), 1)
        self._last_barriers: Barriers | None = None

    def _barriers(self, forbidden: Bools) -> Barriers:
        """A model's own are the same in every call."""
        found = self._last_barriers
        if found is None or found.forbidden is not forbidden:
            self._last_barriers = found = Barriers(forbidden, padded(self._label_count))
        return found

    def _chain(self, states: Singles, edges: Edges, starts: Offsets, forbidden: Bools | None) -> _Lattice:
        if forbidden is not None:
            edges = Edges(self._barriers(forbidden).bar(states, edges.tables, starts), edges.index)
        return _Lattice(states, edges)

    @abstractmethod
    def _lattice(self, x: Input, block: _Block, constraints: Constraints, normalised: bool) -> _Lattice:
        """`normalised` says whether probabilities are wanted, or only the best path."""

    def _map(
        self, solve: Callable[[_Block], Result], x: Input, starts: Offsets, constraints: Constraints
    ) -> list[Result]:
        rows = len(x)
        if starts.item(0) != 0 or starts.item(-1) != rows:
            raise ValueError("the sequences must cover the rows")
        constraints.check(rows, self._label_count)
        if rows <= self._block_rows:
            return [solve(_Block(0, rows, starts))]
        cuts = np.unique(
            np.append(starts.searchsorted(np.arange(0, rows, self._block_rows)), len(starts) - 1)
        )
        runs = [starts[a : b + 1] for a, b in pairwise(cuts.tolist())]
        return parallel_map(solve, [_Block(run.item(0), run.item(-1), run - run[0]) for run in runs])

    @staticmethod
    def _best(lattice: _Lattice, block: _Block, constraints: Constraints) -> Codes:
        path = np.empty(len(lattice.states), np.int32)
        dead_end = find_best(_lanes_for(lattice.size), lattice.states, *lattice.edges, block.starts, path)
        if dead_end >= 0:
            raise constraints.no_path(block.first + dead_end)
        return lattice.labels(path)

    def best_path(self, x: Input, starts: Offsets, constraints: Constraints = FREE) -> Codes:
        """The label of each row on its sequence's best path."""

        def solve(block: _Block) -> Codes:
            return self._best(self._lattice(x, block, constraints, False), block, constraints)

        paths = self._map(solve, x, starts, constraints)
        return paths[0] if len(paths) == 1 else np.concatenate(paths)

    def best_paths(
        self, x: Input, starts: Offsets, count: int, constraints: Constraints = FREE
    ) -> list[Paths]:
        """The `count` best paths of each sequence, or all of them if it has fewer."""
        if count < 1:
            raise ValueError(f"the number of paths must be 1 or more, not {count}")
        count = min(count, self._label_count ** min(int(np.diff(starts).max(initial=0)), 64))
        if count * (len(x) + len(starts)) > _MOST_CELLS:
            message = f"{count:,} paths over {len(x):,} tokens are too many to hold"
            raise LimitError(message, hint="Ask for fewer paths, or for fewer sequences at a time.")

        def solve(block: _Block) -> list[Paths]:
            lattice = self._lattice(x, block, constraints, True)
            states, edges, log_z = lattice.states, lattice.edges, lattice.log_z
            paths = np.empty(count * len(states), np.int32)
            scores = np.full((len(block.starts) - 1, count), -np.inf)
            dead_end = find_ranked(_lanes_for(lattice.size), states, *edges, block.starts, paths, scores)
            if dead_end >= 0:
                raise constraints.no_path(block.first + dead_end)
            if log_z is None:
                log_z = chain_marginals(states, edges, block.starts)[1]
            # Rounding in huge scores must not leave the paths more than all the probability.
            scores -= np.maximum(log_z, np.logaddexp.reduce(scores, axis=1))[:, None]
            counts, ranked = (scores > -np.inf).sum(axis=1).tolist(), []
            for (first, last), found, row in zip(
                pairwise(block.starts.tolist()), counts, scores, strict=True
            ):
                own = paths[count * first : count * last].reshape(count, last - first)[:found]
                ranked.append(Paths(lattice.labels(own, first), row[:found]))
            return ranked

        return [paths for ranked in self._map(solve, x, starts, constraints) for paths in ranked]

    def marginals(self, x: Input, starts: Offsets, constraints: Constraints = FREE) -> tuple[Singles, Floats]:
        """Each label's probability at each row, and the log of each sequence's summed path weights."""
        result = np.zeros((len(x), self._label_count), np.float32)

        def solve(block: _Block) -> Floats:
            lattice = self._lattice(x, block, constraints, True)
            shares, log_z = chain_marginals(lattice.states, lattice.edges, block.starts)
            if not (log_z > -np.inf).all():
                self._best(lattice, block, constraints)  # It finds the row to blame.
            if lattice.meanings is None:
                result[block.rows] = shares
            else:
                np.add.at(result[block.rows], (np.arange(len(shares))[:, None], lattice.meanings), shares)
            return log_z if lattice.log_z is None else lattice.log_z

        return result, np.concatenate(self._map(solve, x, starts, constraints))

    def spans(
        self,
        x: Input,
        starts: Offsets,
        rules: SpanRules,
        least: float,
        asked: Offsets,
        constraints: Constraints = FREE,
    ) -> ScoredSpans:
        """The spans with a probability from `least` up, and those `asked` for. See `likely_spans`."""

        def solve(block: _Block) -> ScoredSpans:
            lattice = self._lattice(x, block, constraints, True)
            states, edges, labels = lattice.states, lattice.edges, lattice.meanings
            if labels is None:
                labels = np.tile(np.arange(lattice.size, dtype=np.int32), (len(states), 1))
            found = likely_spans(states, edges, labels, block.starts, rules, least, asked[block.rows])
            return found._replace(begins=found.begins + block.first, ends=found.ends + block.first)

        return ScoredSpans(*map(np.concatenate, zip(*self._map(solve, x, starts, constraints), strict=True)))


class ScoreDecoder(_Search[Array]):
    """Decodes a table of state scores, rows by labels, where only constraints tie one row to the next."""

    def __init__(self, label_count: int) -> None:
        super().__init__(label_count, padded(label_count))
        self._tables = np.zeros((1, label_count + 1, padded(label_count)), np.float32)

    def _lattice(self, x: Array, block: _Block, constraints: Constraints, normalised: bool) -> _Lattice:
        starts, labels = block.starts, self._label_count
        states = np.full((starts[-1], padded(labels)), -np.inf, np.float32)
        states[:, :labels] = x[block.rows]
        constraints.restrict(states, block.first)
        edges = Edges(self._tables, np.zeros(len(states), np.int32))
        return self._chain(states, edges, starts, constraints.forbidden)


class Decoder(_Search[FeatureMatrix]):
    """Decodes a feature matrix under a CRF or, when `local`, a model normalised at each token.

    The search is exact, but for a local model that reads more than one label back. That keeps the `beam`
    best histories at each token, and its marginals are over the paths through those.
    """

    def __init__(self, scorer: Scorer, local: bool = False, beam: int = 10) -> None:
        labels, depth = scorer.layout.label_count, scorer.layout.depth
        if depth > 1 and not local:
            raise ValueError("a chain reads only one label back")
        if not 1 <= beam <= WIDEST_BEAM:
            raise ValueError(f"the beam must be from 1 to {WIDEST_BEAM}, not {beam}")
        self._scorer, self._local, self._depth = scorer, local, depth
        self._beam = min(beam, labels**depth)
        size = self._beam if depth > 1 else labels
        varying = depth > 1 or np.count_nonzero(scorer.layout.schemes) > 1
        super().__init__(labels, (size + 1) * padded(size) if varying else scorer.width)

    def _lattice(
        self, x: FeatureMatrix, block: _Block, constraints: Constraints, normalised: bool
    ) -> _Lattice:
        if block.end - block.first < len(x):
            x = x.between(block.first, block.end)
        if self._depth > 1:
            return self._beam_lattice(x, block, constraints, normalised)
        states = scores = self._scorer.state_scores(x)
        edges = self._scorer.edge_scores(x)
        if constraints.by_row:
            states = scores.copy() if self._local else scores
            constraints.restrict(states, block.first)
        if self._local:
            normalise(self._scorer.lanes, scores, *edges, block.starts, states)
        return self._chain(states, edges, block.starts, constraints.forbidden)

    def _beam_lattice(
        self, x: FeatureMatrix, block: _Block, constraints: Constraints, normalised: bool
    ) -> _Lattice:
        scorer, rows, beam, labels = self._scorer, len(x), self._beam, self._label_count
        if rows * (beam + 1) * padded(beam) > _MOST_CELLS:
            message = f"this sequence is too long for a beam of {beam}"
            hint = "Narrow the beam, or split the sequence."
            raise LimitError(message, constraints.locate(block.first + int(block.starts[-2])), hint)
        barriers = np.zeros((rows, scorer.width), np.float32)
        constraints.restrict(barriers, block.first)
        forbidden = np.zeros((labels + 1, scorer.width), np.float32)
        if constraints.forbidden is not None:
            bar_dead_ends(barriers, block.starts, constraints.forbidden)
            forbidden = self._barriers(constraints.forbidden).edges
        conditional = normalised and (constraints.by_row or constraints.forbidden is not None)
        allowed = np.full((rows if conditional else 0, beam), -np.inf, np.float32)
        tables = np.full((rows, beam + 1, padded(beam)), -np.inf, np.float32)
        meanings = np.zeros((rows, beam), np.int32)
        part = scorer.history_part(x)
        assert part.values is not None
        search_beam(
            scorer.lanes, scorer.history, self._depth, (part.offsets, part.attributes, part.values),
            scorer.state_scores(x), barriers, forbidden, block.starts, tables, meanings, allowed,
        )  # fmt: skip
        states = np.zeros((rows, padded(beam)), np.float32)
        states[:, beam:] = -np.inf
        log_z = (
            allowed_mass(tables, allowed, block.starts) if conditional else np.zeros(len(block.starts) - 1)
        )
        return _Lattice(states, Edges(tables, np.arange(rows, dtype=np.int32)), meanings, log_z)
