"""The built-in functions of the feature language."""

from collections.abc import Iterable

from featurelang.plugin import Named, Outline, Proposal, hookimpl
from featurelang_functions import (
    amounts,
    bags,
    classes,
    learnt,
    lists,
    lookup,
    rewriting,
    sequences,
    text,
    vectors,
)
from featurelang_functions.proposals import propose


@hookimpl
def featurelang_proposals(outline: Outline) -> Iterable[Proposal]:
    return propose(outline)


@hookimpl
def featurelang_functions() -> Named:
    return {
        "lower": text.lower,
        "strip": text.strip,
        "prefix": text.prefix,
        "suffix": text.suffix,
        "shape": text.shape,
        "squeeze": text.squeeze,
        "concat": text.concat,
        "extract": text.extract,
        "replace": rewriting.replace,
        "stem": rewriting.stem,
        "length": text.length,
        "text": text.text,
        "lookup": lookup.Lookup,
        "capitalized": text.capitalized,
        "missing": text.missing,
        "bias": text.bias,
        "words": bags.words,
        "chars": bags.chars,
        "bag": bags.bag,
        "ngrams": bags.ngrams,
        "window": sequences.window,
        "real": amounts.real,
        "log": amounts.log,
        "count": amounts.count,
        "share": amounts.share,
        "tfidf": learnt.Tfidf,
        "vector": vectors.Vector,
        "dense": lists.Dense,
        "split": lists.split,
        "frequency": learnt.Frequency,
        "standard": learnt.Standard,
        "bins": learnt.Bins,
        "classes": classes.Classes,
        "position": sequences.position,
        "phrases": sequences.phrases,
    }
