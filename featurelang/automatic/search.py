"""The search: rank changes on a sample, and keep those that hold up on all the data that time allows."""

import math
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial, reduce
from itertools import count
from typing import Literal

from featurelang.automatic.budget import Budget, Spent, Watch
from featurelang.automatic.drafts import Draft
from featurelang.automatic.evidence import SURE, Evidence
from featurelang.automatic.proposing import conjunctions, first_draft
from featurelang.automatic.scoring import FOLDS, Scores, divided
from featurelang.automatic.survey import Survey
from featurelang.cluster import ClusterLike
from featurelang.comparison.metrics import METRICS
from featurelang.comparison.penalty_path import scaled_penalty
from featurelang.comparison.results import Outcome
from featurelang.model.model import Model
from featurelang.model.training import takes_threshold
from featurelang.plugin import Proposal
from featurelang.runtime import FeaturelangError, listening, progress
from featurelang.runtime.events import Silence

_FIRST_SAMPLE = {False: 200, True: 1500}
"""In examples, for rows and for sequences."""
_NOMINAL_SECONDS = {False: 1e-4, True: 2e-5}
"""What an example is taken to cost where the clock must not decide."""
_ENOUGH_HELD_OUT = {False: 20_000, True: 60_000}
_GROWTH = 3
_RANKING_SHARE = 1 / 120
"""Of the budget, for one trial on the sample."""
_FEWEST_TRIALS = 10
_LAST_FIT = 2.2
"""How much longer an exact fit takes than a rough one, with a margin."""
_SPREAD = 8
_THRIFT = 0.1
"""Ranks a shorter proposal before a longer one that gains about as much."""
_LEAP = 0.2
"""After such a fall in the log loss the penalty is stale, and redundant templates would seem to help."""
_ENOUGH_TO_TELL = 100
_FEWEST_MISTAKES = 10
"""With fewer held-out mistakes left to mend, the best of many additions is the luckiest."""
_THRESHOLDS = (0.5, 0.4, 0.3, 0.25, 0.2, 0.15, 0.1, 0.05, 0.03, 0.02, 0.01)

Action = Literal["start", "add", "drop", "set"]


@dataclass(frozen=True)
class Step:
    """One trial of a change to the best spec so far."""

    action: Action
    title: str
    sampled: bool
    """It was only ranked, on a sample."""
    score: float | None
    """None if the spec could not be fitted."""
    log_loss: float | None
    kept: bool
    seconds: float
    """Since the start."""


@dataclass(frozen=True)
class _Move:
    action: Action
    title: str
    apply: Callable[[Draft], Draft]
    statements: int = 1


class Search:
    """At every moment `best` is the best draft so far, and `model` one that can be used."""

    def __init__(
        self,
        survey: Survey,
        fixed: Collection[str],
        budget: Budget,
        seed: int,
        cluster: ClusterLike,
    ) -> None:
        """`fixed` are the settings that it must leave alone."""
        self._fixed, self._budget, self._seed, self._cluster = fixed, budget, seed, cluster
        self._job, self._watch = survey.outline.job, Watch(budget, Spent, is_trial=True)
        self.best, self._proposals = first_draft(survey, fixed)
        with listening(self._watch):
            self.division = divided(self.best.recipe, survey, seed)
        self.model: Model | None = None
        self.outcome: Outcome | None = None
        self.chance: Outcome | None = None
        self.found_nothing = False
        self.steps: list[Step] = []
        self.gains: dict[str, tuple[Evidence, bool]] = {}
        """What each group gained, and whether that was on the sample."""
        self.seconds_per_example = 0.0
        """Of an exact fit of the best draft."""
        self._trial_seconds: dict[Scores, float] = {}
        self._recorded: set[tuple[Scores, str, str]] = set()

    @property
    def status(self) -> str:
        return self._watch.status

    def run(self) -> None:
        if not self.division.count:
            return
        with listening(self._watch), suppress(Spent):
            if self._prepare():
                with suppress(Spent):
                    self._improve()
                with listening(Silence()):
                    self._test_against_chance()

    # Choosing how much data the trials get.

    def _prepare(self) -> bool:
        """Chooses a sample to rank on, and the data to decide on. False if nothing can be fitted."""
        if (sample := self._grow_sample()) is None:
            return False
        self._sample = self._whole = sample
        budget, size, sequences = self._budget, self.division.units.table.size, self.division.units.sequences
        most = size if self.division.dev else size * (1 - 1 / self.division.count)
        most_folds = min(self.division.count, math.ceil(_ENOUGH_HELD_OUT[sequences] * FOLDS / size))
        for _ in range(2):  # A small sample overstates what an example costs, so look again.
            last, seconds = self._whole, budget.left if budget.steps is None else budget.seconds
            had = last.examples * last.folds
            affordable = had * seconds / _FEWEST_TRIALS / self._cost(last)
            folds = min(int(affordable / most), most_folds)
            examples = size if affordable > 0.7 * most else affordable
            if min(examples, most) * max(folds, 1) < 1.2 * had:
                break
            whole = Scores(self.division, examples, budget, max(folds, 1), self._cluster)
            if self._begin(whole, self.best):
                self._whole = whole
        if self._cost(self._whole) < 2 * max(self._cost(sample), _RANKING_SHARE * budget.seconds):
            self._sample = self._whole
        self._mark_chance()
        return True

    def _grow_sample(self) -> Scores | None:
        """Fits ever larger samples, which gives a model at once and shows what a trial costs."""
        budget, best = self._budget, self.best
        examples, found, before = _FIRST_SAMPLE[self.division.units.sequences], None, 0.0
        # The first fits are not timed, as they load kernels and learn from files.
        alone = {title: best.without(*best.groups.keys() - {title, ""}) for title in best.groups}
        own = best.without(*filter(None, best.groups)).recipe.files
        slow = [title for title, draft in alone.items() if draft.recipe.files != own]
        for draft in [best.without(*slow), best][not slow :]:
            self._begin(Scores(self.division, examples, budget), draft)
            budget.reserve = self.seconds_per_example = 0
        while True:
            examples *= _GROWTH
            sample, budget.reserve = Scores(self.division, examples, budget, cluster=self._cluster), 0
            if self._begin(sample, best):
                found, share = sample, self._cost(sample) / budget.seconds
                # While a larger sample costs hardly more, it is the better buy.
                is_enough = share >= _RANKING_SHARE * (1 if before and share > 1.7 * before else _GROWTH)
                # A small sample overstates the last fit, which must not lose data on its word alone.
                is_in_doubt = budget.left < 0.15 * budget.seconds and share < _GROWTH * 2 * _RANKING_SHARE
                if (is_enough and not is_in_doubt) or budget.left + budget.reserve < _GROWTH * self._cost(
                    sample
                ):
                    return found
                before = share
            if sample.examples < examples:
                return found

    def _cost(self, scores: Scores) -> float:
        """The seconds of a trial. Where the clock must not decide, they are guessed from the size."""
        nominal = scores.examples * scores.folds * _NOMINAL_SECONDS[self.division.units.sequences]
        return max(self._trial_seconds[scores], 1e-6) if self._budget.steps is None else nominal

    def _begin(self, scores: Scores, draft: Draft) -> bool:
        """A small sample may have one label, or no span. The last fit reports a fault that is the data's."""
        began = self._budget.elapsed
        try:
            outcome = scores.outcome(draft)
        except FeaturelangError:
            return False
        self._trial_seconds[scores] = self._budget.elapsed - began
        self._take(scores, draft, outcome)
        self._record("start", f"{scores.examples:,} examples", False, outcome, True)
        return True

    def _take(self, scores: Scores, draft: Draft, outcome: Outcome) -> None:
        self.outcome, self.model, self.scores = outcome, scores.model(draft) or self.model, scores
        self.seconds_per_example = _LAST_FIT * outcome.seconds / scores.folds / scores.examples
        self._budget.reserve = self._reserve(outcome, scores)
        self._watch.status = f"best {METRICS[outcome.metric].title} {outcome.figures[0]:.2%}"
        progress("searching", 0)

    def _reserve(self, outcome: Outcome, scores: Scores) -> float:
        per_example = _LAST_FIT * outcome.seconds / scores.folds / scores.examples
        return min(per_example * self.division.units.table.size, 0.85 * self._budget.seconds)

    # The search itself.

    def _improve(self) -> None:
        self._tune_threshold()  # It needs no fit, so it comes first.
        self._tune_penalty(4)
        waiting = [self._addition(x) for x in self._proposals if x.role == "candidate"]
        for round_ in count():
            before, can_tell = self.best, self._mistakes >= _FEWEST_MISTAKES
            drops = [_Move("drop", x, partial(_without, x)) for x in self.best.groups if x]
            ranked = self._rank(drops, waiting * can_tell, conjoin=can_tell and not round_)
            waiting, has_grown = self._try_each(ranked)
            if not can_tell:
                return
            if self.best is not before or not round_:
                self._tune_penalty(2)
                self._tune_threshold()
            if not has_grown:
                return

    @property
    def _mistakes(self) -> float:
        """About how many held-out labels or spans the best draft gets wrong."""
        assert self.outcome is not None
        return float((1 - self.outcome.figures[0]) * self.outcome.sums.totals().max())

    def _try_each(self, ranked: Sequence[_Move]) -> tuple[list[_Move], bool]:
        """The additions that may yet help, and whether any was kept."""
        near_misses, has_grown = [], False
        for number, move in enumerate(ranked):
            self._spread(self._whole, ranked[number:])
            kept = self._try(move)
            if move.action == "add":
                has_grown |= kept
                gain, sampled = self.gains[move.title]
                near_misses += [move] * (not kept and not sampled and gain.is_promising)
                if kept and gain.loss > _LEAP:
                    self._tune_penalty(4)
        # Gains that are each lost in the noise may be clear together.
        if len(near_misses) > 1:
            title = " + ".join(move.title for move in near_misses)
            together = _Move("add", title, lambda x: reduce(lambda y, move: move.apply(y), near_misses, x))
            if self._try(together, lambda gain: gain.is_gain and gain.is_sure):
                return [], True
        return near_misses, has_grown

    def _addition(self, proposal: Proposal) -> _Move:
        return _Move("add", proposal.title, lambda draft: draft.adding(proposal), len(proposal.statements))

    def _rank(self, drops: Sequence[_Move], additions: Sequence[_Move], conjoin: bool) -> list[_Move]:
        """The moves that may help, the likeliest first. It leaves time to try them."""
        is_final, found = self._sample is self._whole, []
        floor = self._left / (4 if is_final else 2)

        def moves() -> Iterator[_Move]:
            for number, move in enumerate(listed := [*drops, *additions]):
                self._spread(self._sample, listed[number:])
                yield move
            if conjoin and self._budget.left - floor > 5 * self._trial_seconds[self._sample]:
                self._allow(0)
                atoms = [x for x in self._proposals if x.role == "atoms"]
                yield from map(self._addition, conjunctions(self.best, atoms, self._sample.bench.trial))

        for move in moves():
            if self._left < floor:
                break
            if (evidence := self._measure(move, self._sample)) is not None:
                self._sample.forget_all_but(self.best)
                # A sample is unkind to templates with many values, so it rules out only the clear losers.
                may_help = evidence.is_promising if is_final else evidence.strength > -1.5
                if evidence.is_harmless if move.action == "drop" else may_help:
                    found.append((evidence.loss / move.statements**_THRIFT, move))
        return [move for _, move in sorted(found, key=lambda pair: -pair[0])]

    def _spread(self, scores: Scores, moves: Sequence[_Move]) -> None:
        if self._cluster is not None and not scores.knows(moves[0].apply(self.best)):
            self._allow(self._trial_seconds[scores])
            scores.spread([self.best, *(move.apply(self.best) for move in moves[:_SPREAD])])

    def _tune_penalty(self, factor: float) -> None:
        for step in () if "penalty" in self._fixed else (1 / factor, factor):
            before = self.best
            for _ in range(5):
                try:
                    value = scaled_penalty(self.best.recipe, step).removeprefix("penalty: ")
                except FeaturelangError:  # The model has none.
                    return
                move = _Move("set", f"penalty: {value}", partial(_with_penalty, value))
                if not self._try(move, (lambda gain: gain.is_more_than_caution) if step > 1 else None):
                    break
            if self.best is not before:
                return

    def _tune_threshold(self) -> None:
        """Downwards, until two values in a row do worse. One fit serves them all."""
        if "model" in self._fixed or not (self._job == "multilabel" or takes_threshold(self.division.corpus)):
            return
        gains: dict[float, float] = {}
        near = max(_THRESHOLDS.index(self.best.threshold) - 2, 0) if self.best.threshold else 0
        for value in _THRESHOLDS[near:]:
            move = _Move("set", f"threshold: {value}", partial(replace, threshold=value))
            try:
                evidence = self._measure(move, self._whole)
            except Spent:
                break
            if evidence is None:
                return
            gains[value] = evidence.score
            if len(gains) > 2 and max(list(gains.values())[-2:]) < max(gains.values()):
                break
        # The curve is smooth and its points are noisy, so each borrows from its neighbours.
        padded = [*list(gains.values())[:1], *gains.values(), *list(gains.values())[-1:]]
        smoothed = {x: padded[at] + 2 * padded[at + 1] + padded[at + 2] for at, x in enumerate(gains)}
        if smoothed and gains[value := max(smoothed, key=smoothed.__getitem__)] > 0:
            self._keep(replace(self.best, threshold=value), f"threshold: {value}")

    def _try(self, move: _Move, suffices: Callable[[Evidence], bool] | None = None) -> bool:
        evidence = self._measure(move, self._whole)
        draft = move.apply(self.best)
        # What is of no use on a small part of the data may be of use on all of it.
        is_enough = move.action == "drop" and 2 * self._whole.examples >= self.division.units.table.size
        suffices = suffices or (lambda gain: self._may_drop(gain) if is_enough else gain.is_gain)
        kept = evidence is not None and suffices(evidence)
        if kept and self._reserve(self._whole.outcome(draft), self._whole) <= self._budget.reserve + max(
            self._budget.left, 0
        ):
            self._keep(draft, move.title)
        self._whole.forget_all_but(self.best)
        return self.best is draft

    def _may_drop(self, gain: Evidence) -> bool:
        """A table's field may well be noise. A tagger's groups nearly all help, if by less than noise."""
        return gain.is_surely_harmless if self._job == "tag" else gain.is_harmless

    def _keep(self, draft: Draft, title: str) -> None:
        self.best = draft
        last = max(at for at, step in enumerate(self.steps) if step.title == title)
        self.steps[last] = replace(self.steps[last], kept=True)
        self._take(self._whole, draft, self._whole.outcome(draft))

    def _measure(self, move: _Move, scores: Scores) -> Evidence | None:
        """What the move would gain. None if it cannot be fitted, as when it has too many weights."""
        draft, began = move.apply(self.best), self._budget.elapsed
        needs_fit = scores.needs_fit(draft)
        self._allow(self._trial_seconds[scores] * (needs_fit + (not scores.knows(self.best))))
        is_sample = scores is not self._whole
        try:
            old = scores.outcome(self.best)
            began = self._budget.elapsed
            new = scores.outcome(draft)
        except (FeaturelangError, MemoryError):
            self._record(move.action, move.title, is_sample, None, False)
            return None
        if needs_fit:
            self._trial_seconds[scores] = (self._trial_seconds[scores] + self._budget.elapsed - began) / 2
        if (trial := (scores, move.title, draft.recipe.document.source.text)) not in self._recorded:
            self._recorded.add(trial)
            self._record(move.action, move.title, is_sample, new, False)
        evidence = Evidence.of(new, old, self._seed)
        if not is_sample or self.gains.get(move.title, (None, True))[1]:
            self.gains[move.title] = evidence.reversed() if move.action == "drop" else evidence, is_sample
        return evidence

    @property
    def _left(self) -> float:
        """Seconds, or steps."""
        return self._budget.left if self._budget.steps is None else self._budget.steps - self._watch.done

    def _allow(self, seconds: float) -> None:
        if self._budget.left < seconds or self._watch.done == self._budget.steps:
            raise Spent

    def _record(self, action: Action, title: str, sampled: bool, outcome: Outcome | None, kept: bool) -> None:
        score, loss = outcome.figures.tolist() if outcome else (None, None)
        self.steps.append(Step(action, title, sampled, score, loss, kept, round(self._budget.elapsed, 2)))
        self._watch.done += action != "start"

    # Chance.

    def _mark_chance(self) -> None:
        """Scores a spec that never looks at the input. The user's own templates are no part of it."""
        base = [line for x in self._proposals if x.role == "base" for line in x.statements if ":" not in line]
        self._blind = self.best.with_only(*base)
        with suppress(FeaturelangError), listening(Silence()):  # It is quick, and must not run out of time.
            self.chance = self._whole.outcome(self._blind)

    def _test_against_chance(self) -> None:
        if self.chance is None or self.outcome is None:
            return
        if self.best.threshold and Evidence.of(self.outcome, self.chance, self._seed).loss_errors <= SURE:
            # Bold guesses earn some F1 with no skill at all.
            for blind in [replace(self._blind, threshold=value) for value in _THRESHOLDS]:
                if (outcome := self._whole.outcome(blind)).figures[0] > self.chance.figures[0]:
                    self._blind, self.chance = blind, outcome
        self.found_nothing = not Evidence.of(self.outcome, self.chance, self._seed).is_sure
        if (
            self.found_nothing
            and self.outcome.sums.units >= _ENOUGH_TO_TELL
            and not self.best.own.document.templates
        ):
            self.best, self.outcome = self._blind, self.chance


def _without(title: str, draft: Draft) -> Draft:
    return draft.without(title)


def _with_penalty(value: str, draft: Draft) -> Draft:
    return draft.setting("penalty", value)
