"""From data to a spec and its model: the survey, the search and the last fit."""

import os
from collections.abc import Iterable, Mapping, Sequence
from contextlib import ExitStack, suppress
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

from featurelang.automatic.budget import Budget, Watch
from featurelang.automatic.search import Search, Step
from featurelang.automatic.survey import Survey, survey
from featurelang.cluster import ClusterLike, connected
from featurelang.comparison.metrics import METRICS
from featurelang.model.compiling import expect
from featurelang.model.corpus import Corpus
from featurelang.model.evaluation.scores import Evaluation
from featurelang.model.model import Model
from featurelang.model.recipe import Recipe, SpecLike
from featurelang.model.spec_files import write_spec
from featurelang.model.training import Interrupted, fit
from featurelang.runtime import (
    DataError,
    FeaturelangError,
    each_message_once,
    listening,
    notice,
    using_threads,
    warn,
)


@dataclass(frozen=True, eq=False)
class Found:
    """What `auto` made."""

    model: Model
    spec: str
    """Training it on the same data gives the model, unless `partial`."""
    metric: str | None
    """The name of the score. None, like the figures, where the data was too small to hold any out."""
    score: float | None
    """On the held-out data that chose the spec, so a little too good."""
    chance: float | None
    """The score of a model that never looks at the input."""
    found_nothing: bool
    partial: bool
    """The model was trained on a part of the data, for want of time."""
    fields: Mapping[str, str]
    """The kind of each input."""
    left_out: Mapping[str, str]
    steps: Sequence[Step]
    test: Evaluation | None = None

    def save_spec(self, path: str | os.PathLike[str]) -> None:
        write_spec(self.spec, self.model.recipe.spec, path)

    def as_json(self) -> dict[str, Any]:
        own = {name: value for name, value in vars(self).items() if name not in ("model", "test")}
        own["steps"] = list(map(asdict, self.steps))
        return own if self.test is None else own | {"test": self.test.as_json()}


class Stopped(Interrupted):
    """Ctrl-C in `auto`. `found` has the best so far."""

    def __init__(self, found: Found) -> None:
        super().__init__(found.model)
        self.found = found


def auto(
    data: Any,
    *,
    spec: SpecLike | Recipe = "",
    settings: Iterable[str] = (),
    dev: Any = None,
    test: Any = None,
    seconds: float | None = None,
    steps: int | None = None,
    unlabelled: Iterable[str | os.PathLike[str]] | str | os.PathLike[str] = (),
    seed: int = 0,
    threads: int | None = None,
    cluster: ClusterLike = None,
) -> Found:
    """Writes a spec for labelled data, in any form that `train` takes, and trains it.

    It searches for `seconds`, by default 60, or else for a number of `steps`, which with one `seed` gives
    the same result every time. `spec` is one to start from. `settings` are statements that must stay, such
    as `label: topic`. Trials are scored on `dev`, or else on folds. `unlabelled` names files of further text.
    `test` is read last, to score the model. If it cannot be, that is a warning, so as not to lose the model.
    """
    budget = Budget.of(seconds, steps)
    settings = [settings] if isinstance(settings, str) else list(settings)
    start = Recipe.of(spec)
    fixed = {*Recipe.of("", settings).document.settings, *["start"] * bool(start.document.templates)}
    files = list(map(Path, [unlabelled] if isinstance(unlabelled, str | os.PathLike) else unlabelled))
    for missing in (file for file in files if not file.is_file()):
        raise DataError("there is no such file of unlabelled text", str(missing))
    with using_threads(threads), each_message_once(), ExitStack() as stack:
        client = None if cluster is None else stack.enter_context(connected(cluster)).client
        surveyed = survey(Recipe.of(start, settings), data, dev, files)
        search = Search(surveyed, fixed, budget, seed, client)
        expect(search.best.recipe, "train", "score")
        try:
            search.run()
        except KeyboardInterrupt:
            if search.model is None:
                raise
            notice("Stopped. Training the best spec so far; Ctrl-C again keeps the model of a trial.")
            raise Stopped(_finish(search, surveyed, budget)) from None
        found = _finish(search, surveyed, budget)
        try:
            return found if test is None else replace(found, test=found.model.evaluate(test))
        except FeaturelangError as error:
            warn(f"the test data was not scored: {error.message}", error.where, error.hint)
            return found


def suggest(
    recipe: Recipe, data: Any, dev: Any, group: str | None, seconds: float | None, steps: int | None
) -> tuple[str, str]:
    """The statements that would improve a spec, and the spec with them. Ctrl-C gives the best so far."""
    budget, fixed = Budget.of(seconds, steps), ["start"] * bool(recipe.document.templates)
    with each_message_once():
        search = Search(survey(recipe, data, dev, group=group), fixed, budget, 0, None)
        with suppress(KeyboardInterrupt):
            search.run()
    return search.best.statements, _written(search).document.source.text


def _finish(search: Search, surveyed: Survey, budget: Budget) -> Found:
    """Trains the best draft on all the data, or on as much as there is time for."""
    budget.reserve = 0
    units, affordable = search.division.units, budget.left / (search.seconds_per_example or 1e-12)
    # The estimate has a margin, and a fit that is cut short beats one on less data.
    partial = search.model is not None and 2 * affordable < units.table.size
    if partial and affordable < 2 * search.scores.examples:
        assert search.model is not None
        return _found(search, surveyed, search.model, _written(search), partial)
    table = units.take(search.division.sample(units, affordable)).table if partial else surveyed.table
    watch, recipe = Watch(budget, KeyboardInterrupt, is_trial=False), _written(search)
    watch.status = "" if search.model is None or recipe.name_of("optimizer") != "lbfgs" else search.status
    try:
        with listening(watch):
            model = fit(Corpus.of(recipe, table))
    except KeyboardInterrupt as stop:
        if not (watch.has_stopped and isinstance(stop, Interrupted)):
            if search.model is None:
                raise
            raise Stopped(_found(search, surveyed, search.model, recipe, partial=True)) from None
        # The spec says where time ran out, so that it still gives this model.
        search.best = search.best.setting("optimizer", f"lbfgs(iterations={stop.model.summary.iterations})")
        recipe = _written(search)
        model = replace(stop.model, recipe=replace(stop.model.recipe, document=recipe.document))
        notice(
            "Time ran out before training converged. To go on, remove the spec's optimizer line and train it."
        )
    return _found(search, surveyed, model, recipe, partial)


def _written(search: Search) -> Recipe:
    """The best draft, with what each group gained."""
    if search.outcome is None:
        return search.best.written(
            "Written by featurelang auto, untried: there was too little data to hold any out."
        )
    name, division = METRICS[search.outcome.metric].title, search.division
    folds = search.scores.folds
    where = "the development data" if division.dev else f"{folds} folds" if folds > 1 else "a held-out part"
    heading = f"Written by featurelang auto. Its {name} on {where} was {search.outcome.figures[0]:.2%}."
    remarks = {}
    for title, (gain, sampled) in search.gains.items():
        figures = f"{name} {100 * gain.score:+z.2f}, log loss {-gain.loss:+z.1%}"
        remarks[title] = f": {figures}{' (on a sample)' * sampled}"
    if search.found_nothing:
        heading += "\nThat is no clear gain over chance."
    return search.best.written(heading, remarks)


def _found(search: Search, surveyed: Survey, model: Model, recipe: Recipe, partial: bool) -> Found:
    if partial:
        share = f"{model.summary.examples:,} of the {surveyed.table.size:,} examples"
        warn(
            f"the model was trained on only {share}",
            hint="Train the spec to use them all, or allow more time.",
        )
    score, chance = (None if x is None else float(x.figures[0]) for x in (search.outcome, search.chance))
    if search.found_nothing:
        warn(
            f"found nothing: no spec did clearly better than chance, which scores {chance:.2%}",
            hint="The labels may not depend on these fields, or there may be too little data to tell.",
        )
    fields = {one.name: one.kind for one in surveyed.outline.fields}
    metric, text = search.outcome.metric if search.outcome else None, recipe.document.source.text
    figures = metric, score, chance, search.found_nothing, partial
    return Found(model, text, *figures, fields, surveyed.left_out, search.steps)
