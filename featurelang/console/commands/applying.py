"""The commands that put a model to work."""

import sys
from itertools import islice
from pathlib import Path

import click

from featurelang.console.job import (
    FILE,
    NATURAL,
    POSITIVE,
    Job,
    as_job,
    json_option,
    mmap_option,
    model_job,
    plugin_option,
    sources,
)

_EXPLANATIONS_SHOWN = 20

model_argument = click.argument("path", type=FILE, metavar="MODEL")
output_option = click.option(
    "-o", "--output", type=FILE, metavar="FILE", help="Write to this file, once the result is whole."
)


@click.command("eval", short_help="Score a model on labelled data.")
@model_argument
@click.argument("data", type=FILE, nargs=-1, required=True)
@click.option("--by", metavar="EXPR", help="Also score each value of an expression: 'shape(word)'.")
@click.option(
    "--training",
    type=FILE,
    multiple=True,
    metavar="DATA",
    help="What --by learns from, where the model lacks it: --by 'frequency(word) = 0'.",
)
@click.option("--report", type=FILE, metavar="FILE.html", help="Also write a page of scores and errors.")
@model_job
def evaluate(
    job: Job,
    path: Path,
    data: tuple[Path, ...],
    by: str | None,
    training: tuple[Path, ...],
    report: Path | None,
) -> None:
    """Score MODEL on labelled DATA, overall and for each label."""
    model, taught = job.load_model(path), sources(training) or None
    if report is None:
        found = model.evaluate(sources(data), by=by, training=taught)
    else:
        from featurelang.console.outputs import check_output
        from featurelang.model.evaluation.report import write_report

        check_output(report, [path, *data, *training, *job.plugins])
        title = f"{path.name} on {', '.join(file.name for file in data)}"
        found = write_report(model, sources(data), report, title, by, taught)
    if job.as_json:
        job.write_json(found.as_json())
    else:
        from featurelang.console.views import render

        job.draw(render.evaluation(found, by or ""))


@click.command(short_help="Write the input back with predictions.")
@model_argument
@click.argument("data", type=FILE, nargs=-1)
@output_option
@click.option("--best", type=POSITIVE, metavar="N", help="List the N likeliest labellings instead.")
@click.option("--min-probability", type=float, metavar="P", help="Give no label that is less likely than P.")
@click.option("--fixed", is_flag=True, help="Keep the labels that the input has, and predict the rest.")
@click.option("--forbid", nargs=2, multiple=True, metavar="A B", help="Never let the label B follow A.")
@click.option(
    "--next", "following", type=POSITIVE, metavar="N", help="List each line's N likeliest next words."
)
@model_job
def predict(
    job: Job,
    path: Path,
    data: tuple[Path, ...],
    output: Path | None,
    best: int | None,
    min_probability: float | None,
    fixed: bool,
    forbid: tuple[tuple[str, str], ...],
    following: int | None,
) -> None:
    """Write DATA, or standard input, back with the predictions of MODEL.

    A model of entities writes JSON Lines, and a segmenter words parted by spaces.
    A sentence splitter writes a sentence a line. A language model gives each line's log-probability.
    With --json, a classifier or a tagger gives each example's label and probabilities.
    """
    from featurelang.console import predictions
    from featurelang.console.outputs import STANDARD_STREAM, refuse_other_format, regular_file, text_sink
    from featurelang.model import LabelModel, TextModel
    from featurelang.runtime import progress

    model, data = job.load_model(path), data or (STANDARD_STREAM,)
    is_language_model = isinstance(model, TextModel)
    if is_language_model and (best or fixed or forbid):
        raise click.UsageError("--best, --fixed and --forbid do not apply to a language model.")
    if min_probability is not None and (is_language_model or best):
        raise click.UsageError("--min-probability applies neither to a language model nor with --best.")
    if following and not is_language_model:
        raise click.UsageError("--next needs a language model.")
    if forbid and not model.recipe.spec.sequential:
        raise click.UsageError("--forbid needs a model that reads sequences.")
    given, constraints = sources(data), {"fixed": fixed or None, "forbidden": forbid}
    with text_sink(output, [path, *data, *job.plugins]) as sink:
        refuse_other_format(output, model.recipe.reading(given), job.as_json)
        if isinstance(model, TextModel) and following:
            chunks = predictions.next_words(model, given, sink, job.as_json, following)
        elif isinstance(model, TextModel):
            chunks = predictions.scores(model, given, sink, job.as_json)
        elif best:
            tagger = model.as_kind(LabelModel, "rank whole sequences")
            chunks = predictions.rankings(tagger, given, sink, job.as_json, best, **constraints)
        else:
            chunks = predictions.labels(model, given, sink, job.as_json, min_probability, **constraints)
        # A bar would garble results that reach the terminal, if only at the end of a pipe.
        to_file = output not in (None, STANDARD_STREAM) or regular_file(sys.stdout) is not None
        done = 0
        for size in chunks:
            done += size
            sink.flush()
            if to_file:
                progress("Predicting", done, None, "lines" if is_language_model else "examples")


@click.command(short_help="Show why a model predicts what it does.")
@model_argument
@click.argument("data", type=FILE, nargs=-1, required=True)
@click.option("--errors", is_flag=True, help="Explain only the wrong predictions.")
@click.option("--label", metavar="NAME", help="Explain this label of a multilabel model, given or not.")
@click.option(
    "--limit",
    type=POSITIVE,
    metavar="N",
    help=f"Stop after N examples; by default {_EXPLANATIONS_SHOWN}, or with --json, never.",
)
@click.option(
    "--top", type=POSITIVE, metavar="N", help="Reasons for each; by default 8, or with --json, all."
)
@model_job
def explain(
    job: Job,
    path: Path,
    data: tuple[Path, ...],
    errors: bool,
    label: str | None,
    limit: int | None,
    top: int | None,
) -> None:
    """Show the evidence for each prediction of MODEL on DATA.

    A margin is what the evidence adds to the predicted label, less what it adds to the rival: the true
    label if the prediction is wrong, and otherwise the runner-up.
    """
    from featurelang.model import MultilabelModel

    model = job.load_model(path)
    if label is None:
        explanations = model.explanations(sources(data), errors=errors)
    else:
        lists = model.as_kind(MultilabelModel, "explain one label apart from the others")
        explanations = lists.label_explanations(sources(data), label, errors=errors)
    if job.as_json:
        for found in islice(explanations, limit):
            job.write_json(vars(found) | {"reasons": [reason._asdict() for reason in found.reasons[:top]]})
        return
    from featurelang.console.views import render

    shown = 0
    for shown, found in enumerate(islice(explanations, limit or _EXPLANATIONS_SHOWN), 1):
        if shown > 1:
            job.write("")
        job.draw(render.explanation(found, top or 8))
    if not shown:
        job.reporter.notice(
            "The model makes no errors on this data." if errors else "The data has no examples."
        )
    elif limit is None and next(explanations, None):
        job.reporter.notice(f"These are the first {shown}. For more, give --limit N.")


@click.command(short_help="Generate text from a language model.")
@model_argument
@click.option(
    "-n", "--count", type=POSITIVE, default=1, metavar="N", help="How many sentences; by default 1."
)
@click.option("--seed", type=NATURAL, metavar="N", help="The same seed gives the same text.")
@click.option("--prefix", default="", metavar="TEXT", help="Start each sentence with this.")
@click.option(
    "--length",
    type=POSITIVE,
    default=200,
    metavar="N",
    help="Stop a sentence after N tokens; by default 200.",
)
@output_option
@as_job(mmap_option, json_option, plugin_option)
def sample(
    job: Job, path: Path, count: int, seed: int | None, prefix: str, length: int, output: Path | None
) -> None:
    """Draw random sentences from the language model MODEL."""
    from featurelang.console.outputs import text_sink
    from featurelang.console.text import to_json
    from featurelang.model import TextModel

    model = job.load_model(path).as_kind(TextModel, "generate text")
    with text_sink(output, [path, *job.plugins]) as sink:
        for sentence in model.sample(count, seed=seed, prefix=prefix, most_tokens=length):
            sink.write((to_json({"text": sentence}) if job.as_json else sentence) + "\n")
