"""Where the search gets its templates: from plugins, and by conjoining."""

import re
from collections.abc import Collection, Sequence
from dataclasses import replace

from featurelang.automatic.drafts import Draft
from featurelang.automatic.survey import Survey
from featurelang.comparison.trial import Trial
from featurelang.language import Setting, TemplateStatement, operands_of, parse
from featurelang.plugin import Proposal
from featurelang.runtime import FeaturelangError, SourceText, warn

_INDUCTION = "select: gain(200, order=3)\npenalty: l2(1)\nmodel: maxent"
_MOST_CONJUNCTIONS = 8


def first_draft(survey: Survey, fixed: Collection[str]) -> tuple[Draft, list[Proposal]]:
    """The draft to start from, and all the proposals. They leave the `fixed` settings alone.

    Where the user gave templates, those are the start, and the plugins' start is only tried.
    """
    draft = Draft(survey.recipe, survey.outline.definitions, survey.settings)
    blank, stated = draft, survey.recipe.document.settings
    has_start = "start" in fixed
    had = {x.expression for x in draft.recipe.knowing(survey.table).spec.templates}
    proposals = []
    for provider, proposal in survey.recipe.registry.proposals(survey.outline):
        role = "candidate" if has_start and proposal.role == "start" else proposal.role
        closed = {"data", "label", *fixed, *(stated if role != "candidate" else ())}
        try:
            parsed = parse(SourceText(f"<{proposal.title}>", "\n".join(proposal.statements))).statements
            lines = [x.span.text for x in parsed if not (isinstance(x, Setting) and x.key in closed)]
            spec = blank.adding(replace(proposal, statements=lines)).recipe.knowing(survey.table).spec
        except FeaturelangError as error:
            warn(f"the proposal {proposal.title} of the plugin {provider} is left out: {error.message}")
            continue
        templates = {x.span.text for x in parsed if isinstance(x, TemplateStatement)}
        if had and role != "atoms":
            lines = [x for x in lines if x not in templates or not had.issuperset(spec.expressions(x))]
        if lines or role == "base":
            proposals.append(replace(proposal, statements=lines, role=role))
    for proposal in proposals:
        if proposal.role in ("base", "start"):
            draft = draft.adding(proposal)
    return _trainable(draft), proposals


def _trainable(draft: Draft) -> Draft:
    """Less a proposed penalty that the user's model or optimizer does not take."""
    recipe = draft.recipe
    if "penalty" in recipe.estimator.settings and recipe.takes_penalty:
        return draft
    return replace(draft, settings={key: value for key, value in draft.settings.items() if key != "penalty"})


def conjunctions(best: Draft, atoms: Sequence[Proposal], trial: Trial) -> list[Proposal]:
    """The conjunctions of atoms that gain most in feature induction, of those that `best` lacks."""
    lines = tuple(line for proposal in atoms for line in proposal.statements)
    try:
        recipe = best.with_only(*lines).recipe.amended(_INDUCTION)
        induced = trial.run(recipe).model.induction().templates() if lines else []
        spec = trial.corpus(best.recipe).recipe.spec
    except FeaturelangError:  # Not every job can be induced.
        return []
    had = [set(operands_of(template.expression)) for template in spec.templates]
    new = [
        x.template for x in induced if x.new and set(operands_of(spec.expressions(x.template)[0])) not in had
    ]
    new = new[:_MOST_CONJUNCTIONS]
    for name, expression in best.definitions.items():
        new = [re.sub(rf"(?<!\w){re.escape(expression)}", name, template) for template in new]
    return [Proposal(f"Induced conjunction {number}", [x]) for number, x in enumerate(new, 1)]
