"""Templates for independent examples: texts and tables."""

from collections.abc import Iterator
from itertools import combinations
from typing import Literal

from featurelang.plugin import FieldOutline, Outline, Proposal

_LONG_TEXT = 300
"""In characters. Past it, single words do nearly all the work, and character n-grams are slow."""
_MANY_LABELS = 150
_FEW_FIELDS, _MANY_FIELDS = 6, 30
_FORMS = {
    "category": ["{}"],
    "token": ["{}"],
    "list": ["{}"],
    "number": ["standard({})", "bins({})"],
    "vector": ["dense({})"],
}


def propose(data: Outline) -> Iterator[Proposal]:
    texts, is_multilabel = data.of_kind("text"), data.job == "multilabel"
    penalty = "l2"  # It suits each template to the size of its values.
    if is_multilabel:
        penalty = "l1(0.1) + l2(0.01)"  # One label of many hangs on a few words.
    elif len(texts) == len(data.fields):
        penalty = "l2(0.003)" if all(text.characters > _LONG_TEXT for text in texts) else "l2(0.05)"
    yield Proposal("Settings", [f"penalty: {penalty}", data.call("bias")], "base")
    if len(data.labels) > _MANY_LABELS:
        yield Proposal(
            "Many labels", [f"model: {'multilabel' if is_multilabel else 'maxent'}(pairs=seen)"], "base"
        )
    for text in texts:
        yield from _text(data, text, f" of {text.name}" * (len(data.fields) > 1))
    if len(texts) == 2 and all(text.spaced and text.characters <= _LONG_TEXT for text in texts):
        yield from _two_texts(data, *texts)
    yield from _table(data)
    if is_multilabel:
        yield Proposal("No L1", ["penalty: l2(0.05)"])
    elif not texts:
        yield Proposal("L1 as well", ["penalty: l1(0.3) + l2(0.3)"])


def _text(data: Outline, text: FieldOutline, of: str) -> Iterator[Proposal]:
    def weighted(bag: str) -> str:
        return bag if data.job == "multilabel" else f"tfidf({bag}, sublinear=true)"

    is_short, lower = text.characters <= _LONG_TEXT, f"lower({text.name})"
    if not text.spaced:
        yield Proposal(f"Characters and their pairs{of}", [weighted(f"ngrams({lower}, 1..2)")], "start")
        yield Proposal(f"Character triples{of}", [weighted(f"ngrams({lower}, 3)")])
        yield Proposal(f"Words{of}", [weighted(f"words({lower})")])
        return
    words, padded = data.define("W", f"words({lower})"), data.define("padded", f'concat(" ", {lower}, " ")')
    pieces = [weighted(f"ngrams({padded}, 2..4)")]
    stems = [weighted(f"prefix({words}, {'3..5' if is_short else 5})")]
    yield Proposal(f"Words{of}", [weighted(words)], "start")
    yield Proposal(f"Word pairs{of}", [weighted(f"ngrams({words}, 2)")], "start" if is_short else "candidate")
    yield Proposal(f"Starts of words{of}", stems, "start" if is_short else "candidate")
    if is_short:
        role: Literal["start", "candidate"] = "start" if data.job == "classify" else "candidate"
        yield Proposal(f"Character n-grams{of}", pieces, role)
        yield Proposal(f"Pairs of starts{of}", [weighted(f"ngrams(prefix({words}, 3), 2)")], role)
        yield Proposal(f"Longer character n-grams{of}", [weighted(f"ngrams({padded}, 5)")])
        yield Proposal(f"Characters with their case{of}", [weighted(f"ngrams({text.name}, 1..3)")])
        yield Proposal(f"Word triples{of}", [weighted(f"ngrams({words}, 3)")])
        edges = [f'extract({lower}, "^\\W*(\\w+)")', f'extract({lower}, "\\b(\\w+)\\W*$")']
        yield Proposal(f"First and last words{of}", edges)
    else:
        opening = data.define("opening", f'words(extract({lower}, "(?s)^.{{0,200}}"))')
        yield Proposal(f"Opening words{of}", [weighted(opening)])
    if data.job == "multilabel":
        yield Proposal(f"Weighted words{of}", [f"tfidf({words}, sublinear=true)"])
    if data.unlabelled:
        classes = f"classes({words}, 256, {', '.join(data.unlabelled)})"
        yield Proposal(f"Word classes{of}", [weighted(classes)])
    yield Proposal(f"Tokens with their case and punctuation{of}", [weighted(f'split({text.name}, " ")')])
    yield Proposal(f"Length{of}", [f"bins(length({text.name}))"])


def _table(data: Outline) -> Iterator[Proposal]:
    values = [one.name for one in data.of_kind("category", "token")]
    numbers = [one.name for one in data.of_kind("number")]
    plain = {
        x.name: [form.format(x.name) for form in _FORMS[x.kind]] for x in data.fields if x.kind in _FORMS
    }
    for one in data.of_kind("date"):  # Its three parts, in whichever order it has them, and any hour.
        plain[one.name] = [
            rf'extract({one.name}, "^(?:\d+\D+){{{n}}}(\d+)")' for n in range(4 if one.characters > 10 else 3)
        ]
    if len(plain) > _MANY_FIELDS:
        yield Proposal("Fields", [line for lines in plain.values() for line in lines], "start")
    else:
        yield from (Proposal(f"The field {name}", lines, "start") for name, lines in plain.items())
    tokens = data.of_kind("token")
    for one in tokens:
        lower = f"lower({one.name})" if one.cased else one.name
        spelling = [f"prefix({lower}, 3..4)", f"suffix({lower}, 2..3)", f"squeeze(shape({one.name}))"]
        if len(data.fields) == 1:
            padded = data.define("padded", f'concat("^", {lower}, "$")')
            yield Proposal("Character n-grams", [f"ngrams({padded}, 1..4)"], "start")
        yield Proposal(f"Spelling of {one.name}", spelling)
        if data.unlabelled:
            yield Proposal(
                f"Classes of {one.name}", [f"classes({one.name}, 256, {', '.join(data.unlabelled)})"]
            )
    atoms = values + [f"bins({name}, n=4)" for name in numbers]
    if len(atoms) <= _FEW_FIELDS:
        # Words seldom decide alone, and their pairs are too rare for a sample to judge.
        pairs, triples = ([" & ".join(some) for some in combinations(atoms, size)] for size in (2, 3))
        yield Proposal("Pairs of fields", pairs, "start" if len(tokens) > 1 else "candidate")
        yield Proposal("Triples of fields", triples)
        yield from _words_in_context(data)
        slopes = [f"{x.name} & standard({number})" for x in data.of_kind("category") for number in numbers]
        yield Proposal("Numbers within categories", slopes)
    if len(atoms) > 2:
        yield Proposal("Atoms", atoms, "atoms")
    yield Proposal("Finer ranges of numbers", [f"bins({name}, n=32)" for name in numbers])
    yield Proposal("Gaps in numbers", [f"missing({name})" for name in numbers])


def _words_in_context(data: Outline) -> Iterator[Proposal]:
    """Most words are too rare to learn from in pairs, but their starts and shapes are not."""
    tokens = data.of_kind("token")
    starts = [f'extract({f"lower({x.name})" if x.cased else x.name}, "^.{{1,4}}")' for x in tokens]
    shapes = [f"squeeze(shape({x.name}))" for x in tokens]
    for title, forms in (("Starts", starts), ("Shapes", shapes)):
        joined = [f"{x.name} & {form}" for x in data.of_kind("category") for form in forms]
        yield Proposal(f"{title} of words", forms)
        yield Proposal(f"{title} of words within categories", joined)


def _two_texts(data: Outline, first: FieldOutline, second: FieldOutline) -> Iterator[Proposal]:
    """For pairs, such as two questions or a claim and its evidence."""
    one, other = (data.define("W", f"words(lower({text.name}))") for text in (first, second))
    yield Proposal("Words in both texts", [f"{one} & {one} = ({other})"])
    yield Proposal("Pairs of words across the texts", [f"tfidf({one}) & tfidf({other})"])
