"""Templates for sequences: tags, spans, and words in a text with no spaces."""

import re
from collections.abc import Iterator
from typing import Literal

from featurelang.language import render_literal
from featurelang.plugin import FieldOutline, Outline, Proposal

_FEW_LABELS = 20
_MOST_SETS = 5
_KIND = "^[A-Z][-_](.+)"


def _start_if(condition: object) -> Literal["start", "candidate"]:
    return "start" if condition else "candidate"


def propose(data: Outline) -> Iterator[Proposal]:
    token = next(iter(data.of_kind("token")), None)
    by_character = token is not None and token.characters < 1.2
    # Where most tokens are in no span, what a word is not matters as much as what it is.
    every_pair = len(data.labels) <= _FEW_LABELS and (by_character or data.outside > 0.5)
    settings = [f"model: crf{'(pairs=all)' * every_pair}", f"penalty: l2({0.1 if by_character else 0.3})"]
    yield Proposal("Settings", [*settings, data.call("bias"), f"{data.label}[-1]"], "base")
    if token is not None:
        yield from _characters(data, token) if by_character else _words(data, token)
        yield from _classes(data, token, by_character)
    for one in data.fields:
        if one is not token:
            yield from _other_field(data, one, token)
    if len(data.labels) <= _FEW_LABELS and not every_pair:
        yield Proposal("A weight for every label", ["model: crf(pairs=all)"])


def _lower(data: Outline, token: FieldOutline) -> str:
    return data.define("w", f"lower({token.name})") if token.cased and token.characters >= 1.2 else token.name


def _characters(data: Outline, token: FieldOutline) -> Iterator[Proposal]:
    x = token.name
    yield Proposal("Characters", [f"{x}[-2..2]"], "start")
    yield Proposal("Pairs of characters", [f"({x} & {x}[1])[-2..1]", f"{x}[-1] & {x}[1]"], "start")
    yield Proposal("Digits, letters and signs", [f"shape({x}[-1]) & shape({x}) & shape({x}[1])"], "start")
    yield Proposal("Doubled characters", [f"text({x} = {x}[-1])", f"text({x} = {x}[-2])"], "start")
    yield Proposal("Transitions by character", [f"{data.label}[-1] & {x}[-1..0]"])
    yield Proposal("Triples of characters", [f"({x} & {x}[1] & {x}[2])[-2..0]"])
    yield Proposal("Characters with shapes", [f"{x} & shape({x}[-1])", f"{x} & shape({x}[1])"])
    yield Proposal("Wider context", [f"{x}[-3]", f"{x}[3]"])
    if kind := _kind(data):
        yield Proposal("Weights shared within a span", [f"{kind} & {x}[-1..1]", f"{kind} & window({x}, 4)"])


def _words(data: Outline, token: FieldOutline) -> Iterator[Proposal]:
    word, w, label, kind = token.name, _lower(data, token), data.label, _kind(data)
    outline, names = data.define("outline", f"squeeze(shape({word}))"), data.outside > 0.5
    pieces = data.define("pieces", f'ngrams(concat("^", {w}, "$"), 3..5)')
    yield Proposal("Words", [*[word] * (w != word), f"{w}[-2..2]"], "start")
    yield Proposal("Word pairs", [f"({w} & {w}[1])[-1..0]"], "start")
    affixes = [f"prefix({w}, 2..4)", f"suffix({w}, 1..4)"]
    if not data.spans:
        affixes = [f"prefix({w}, 1..4)", f"suffix({w}, 1..5)"]
    yield Proposal("Spelling", [*affixes, f"shape({word})"], "start")
    shapes = [f"{outline}[-1..1]", f"({outline} & {outline}[1])[-1..0]"]
    yield Proposal("Shapes", shapes + [f"{outline}[-1] & {outline} & {outline}[1]"] * names, "start")
    endings = [f"suffix({w}, 2..3)[-1]", f"suffix({w}, 2..3)[1]"]
    yield Proposal("Endings of the neighbours", endings, _start_if(not names))
    mixed = [f"{w}[-1] & suffix({w}, 2)", f"{w}[1] & suffix({w}, 2)", f"{w} & suffix({w}, 2)[1]"]
    yield Proposal("Words with endings", mixed, _start_if(not data.spans))
    mixed = [f"{outline} & {w}[-1]", f"{outline} & {w}[1]", f"{w} & {outline}[1]"]
    yield Proposal("Words with shapes", mixed, _start_if(names or not data.spans))
    yield from _seen_labels(data, w, outline, _start_if(names or not data.spans))
    if kind:
        shared = [f"{kind} & {w}[-2..2]", f"{kind} & prefix({w}, 2..4)", f"{kind} & suffix({w}, 2..4)"]
        shared.append(f"{kind} & {pieces}" if names else f"{kind} & ({w} & {w}[1])[-1..0]")
        yield Proposal("Weights shared within a span", shared, "start")
    if kind and names:
        edge = data.define("edge", f"prefix({label}, 1)")
        edges = [f"{edge} & {w}[-1..1]", f"{edge} & {outline}[-1..1]"]
        yield Proposal("Weights shared by all types of span", edges, "start")
    if token.cased:
        capital = data.define("capital", f"capitalized({word})")
        small = data.define("SMALL", f"{{{word} where !{capital}}}")
        seen_small = f"text({w} in {small}) & {outline} & text({data.call('position')}=1)"
        yield Proposal("Words also seen without a capital", [seen_small], _start_if(names))
        wide = [
            f"{capital} & window({w}, 4)",
            f"{capital} & {w}[-2] & {w}[-1]",
            f"{capital} & {w}[1] & {w}[2]",
        ]
        yield Proposal("Wider context of capitals", wide, _start_if(names))
        if kind and names:
            yield Proposal("Topic of capitals", [f"{kind} & {capital} & window({w}, 10)"])
    yield Proposal("Transitions by shape", [f"{label}[-1] & {outline}"], _start_if(names))
    yield Proposal("Character n-grams", [pieces])
    yield Proposal("Words on both sides", [f"{w}[-1] & {w}[1]"])
    yield Proposal("Wider shapes", [f"{outline}[-2]", f"{outline}[2]"])
    yield Proposal("Transitions by word", [f"{label}[-1] & {w}[-1..0]"])
    tags = [f"{one.name}[-1..1]" for one in data.of_kind("category")]
    yield Proposal("Atoms", [f"{w}[-1..1]", f"{outline}[-1..1]", f"suffix({w}, 2)[-1..1]", *tags], "atoms")


def _kinds(data: Outline) -> list[str]:
    found = (re.match(_KIND, label) for label in data.labels if data.spans)
    return list(dict.fromkeys(match[1] for match in found if match))


def _kind(data: Outline) -> str | None:
    """The type of a span, without the token's place in it."""
    return data.define("kind", f'extract({data.label}, "{_KIND}")') if _kinds(data) else None


def _seen_labels(
    data: Outline, w: str, outline: str, role: Literal["start", "candidate"]
) -> Iterator[Proposal]:
    """What a word has been in other sequences."""
    kind = _kind(data)
    tests = [(kind or data.label, value) for value in (_kinds(data) or data.labels)[:_MOST_SETS]]
    tests += [(data.label, "O")] * bool(kind and "O" in data.labels)
    sets = [
        data.define("AS_" + re.sub(r"\W", "_", value), f"{{{w} where {of}={render_literal(value)}}}")
        for of, value in tests
    ]
    parts = [f"text({w} in {name})" for name in sets]
    lines = (", ".join(parts[first : first + 3]) for first in range(0, len(parts), 3))
    seen = data.define("seen", "concat(\n    {}\n)".format(",\n    ".join(lines)))
    templates = [f"{seen}[-1..1]", f"{seen} & {outline}"]
    templates += [f"{seen} & {seen}[1]", f"{w} & {seen}[1]"] * (not data.spans)
    yield Proposal("Labels that each word has had", templates, role)


def _classes(data: Outline, token: FieldOutline, by_character: bool) -> Iterator[Proposal]:
    w = _lower(data, token)
    if data.unlabelled:
        files = ", ".join([*data.unlabelled, *[r'tokens="\S"'] * by_character])
        coarse = data.define("coarse", f"classes({w}, 64, {files})")
        fine = data.define("fine", f"classes({w}, 256, {files})")
        templates = [f"{coarse}[-2..2]", f"({coarse} & {coarse}[1])[-1..0]", f"{fine}[-1..1]"]
        if not by_character:
            outline = data.define("outline", f"squeeze(shape({token.name}))")
            templates += [f"{coarse} & {outline}", f"{fine} & {outline}"]
        yield Proposal("Classes from the unlabelled text", templates, "start")
        for one in data.of_kind("category")[:1]:
            joined = [f"{coarse}[-1..1] & {one.name}[-1..1]"]
            yield Proposal(f"Classes with {one.name}", joined, _start_if(data.outside <= 0.5))
        if kind := _kind(data):
            yield Proposal("Classes shared within a span", [f"{kind} & {fine}[-1..1]"])
    own = data.define("cluster", f"classes({w}, 64)")
    yield Proposal("Classes from the training text", [f"{own}[-1..1]", f"({own} & {own}[1])[-1..0]"])


def _other_field(data: Outline, one: FieldOutline, token: FieldOutline | None) -> Iterator[Proposal]:
    x, dense = one.name, data.outside <= 0.5
    if one.kind != "category":
        forms = {
            "token": "{}[-1..1]",
            "number": "bins({})",
            "vector": "dense({})",
            "text": "words(lower({}))",
        }
        yield Proposal(f"The field {x}", [forms.get(one.kind, "{}").format(x)], "start")
        return
    yield Proposal(f"The field {x}", [f"{x}[-2..2]" if dense else f"{x}[-1..1]"], "start")
    # Each further column of tags adds less, and costs as much.
    role = _start_if(dense and one is data.of_kind("category")[0])
    yield Proposal(f"Runs of {x}", [f"({x} & {x}[1])[-2..1]", f"({x} & {x}[1] & {x}[2])[-2..0]"], role)
    yield Proposal(f"Transitions by {x}", [f"{data.label}[-1] & {x}[-1..0]"], role)
    if token is not None:
        w = _lower(data, token)
        near = [f"{w} & {x}[-1..1]", f"{x} & {w}[-1]", f"{x} & {w}[1]", f"({w} & {x})[-1]", f"({w} & {x})[1]"]
        yield Proposal(f"Words with {x}", near, role)
        runs = f"{w} & {x}[-1] & {x}[1]", f"{w} & {x}[-2] & {x}[-1]", f"{w} & {x}[1] & {x}[2]"
        yield Proposal(f"Words with runs of {x}", runs)
        if kind := _kind(data):
            shared = [f"{kind} & {x}[-1..1]", f"{kind} & ({x} & {x}[1])[-1..0]", f"{kind} & {w} & {x}[-1..1]"]
            yield Proposal(f"Weights of {x} shared within a span", shared, role)
