"""Scoring a model on labelled data, as a whole and by the values of an expression."""

from dataclasses import replace
from typing import Any

from featurelang.extract import Learnt, TrainingExamples
from featurelang.language import Expr
from featurelang.model.corpus import read_labelled
from featurelang.model.evaluation.judgement import judge
from featurelang.model.evaluation.scores import Evaluation
from featurelang.model.fitted import Fitted
from featurelang.runtime import FeaturelangError
from featurelang.table import Table


def evaluate(model: Fitted, data: Any, by: str | None, training: Any) -> Evaluation:
    if training is not None and by is None:
        raise FeaturelangError("training data serves only to give scores by an expression")
    table = read_labelled(model.recipe, data, training=False, every_field=by is not None)
    expressions = () if by is None else replace(model.recipe, fields=table.field_names).spec.expressions(by)
    if len(expressions) > 1:
        raise FeaturelangError(
            "scores can be given by one expression, not by a range of them", expressions[0].span
        )
    judged = judge(model, table)
    if expressions:
        examples = judged.examples.under(_learnt_for(model, expressions[0], training))
        judged = replace(judged, examples=examples)
    return judged.evaluation(*expressions)


def _learnt_for(model: Fitted, expression: Expr, training: Any) -> Learnt:
    """A copy of what the model learnt, with what else the expression needs."""
    learnt = model.learnt.copy()
    if training is None:
        TrainingExamples(Table({}, 0), learnt).read_files(expression)
    else:
        table = read_labelled(model.recipe, training, training=True, every_field=True)
        TrainingExamples(table, learnt).column(expression)
    return learnt
