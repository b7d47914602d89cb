import random
import unicodedata

import pytest

from featurelang.language import (
    Compare,
    Constant,
    Field,
    Label,
    Marker,
    render,
    render_field,
    render_label_value,
    render_literal,
)
from featurelang.runtime import FeaturelangError, SpecError
from language.support import checked, rendered

FIELDS = [
    "word",
    "x",
    "text",
    "c",
    "in",
    "where",
    "position",
    "bias",
    "P",
    "START",
    "lines",
    "7",
    "1e3",
    "a-b",
]
FIELDS += ["Review Text", "a`b\\", "", "न्दी", "line\nbreak", "“q”", "and", "none", "e\u0301", "tag"]
CHARACTERS = "aZ09_-. \"'`\\\n\r\t\0\x1b\x7f\x85#{}(),=&nux“”’\u0301\u0338\u200b\u200d\u2028\ufeff\xa0é語😀"
TRUTHS = ["true", "false"]
PATTERNS = [r"\d+", r"\\", r"\"", "'", r"\'", "a\tb", "\\\t", r"[\p{L}#]", r"\\\"", "\x1b", r"(?i)^\w\b"]


def nasty(rng):
    return "".join(rng.choices(CHARACTERS, k=rng.randrange(5)))


@pytest.mark.parametrize(
    "text",
    [
        'word="Mr" & chunk=O',
        "word[-1]=START(1) & chunk=B-NP",
        'count(words(text)="the") & chunk!=pos',
        'lower(word[-1])="the"',
        "length(word)=3 & frequency(word) < 5",
        '(x="a" | x="b") & !(x in {"a", "b"})',
        'x="a" & x="b" | !capitalized(x)',
        "chunk=chunk[-1]",
        "chunk[-1]=chunk(c)",
        "log(x) & log(x, 1) & bins(x) & strip(x) & position[1]",
        "tfidf(x, sublinear=true)",
        'join(x, "b", separator="+")',
        'join("a", x, twice=true)',
        r'extract(x, "\d\"")',
    ],
)
def test_canonical_text_is_left_as_it_is(text):
    assert rendered(text) == [text]


def test_equal_expressions_print_alike():
    assert set(rendered("!(x=a)\n(x)!='a'\n'a'!=x(c)\n`x`[1][-1] != a")) == {'x!="a"'}
    assert rendered("S := {b, a}\nT := S\nx in T\nbins(x, n=10)") == ["x in S", "bins(x)"]


def test_literals():
    values = [3.0, -0.0, 1e-7, 1e22, -1.5, "3", Marker(2), "\x1b[0m"]
    assert " ".join(map(render_literal, values)) == r'3 0 1e-07 1e+22 -1.5 "3" END(2) "\u001b[0m"'
    assert " ".join(map(render_label_value, ["B-NP", "007", "PRP$", ""])) == 'B-NP 007 "PRP$" ""'


def test_any_text_can_be_a_value_a_label_or_the_name_of_a_field():
    rng = random.Random(0)
    texts = [nasty(rng) for _ in range(1500)] + FIELDS
    spec = checked("", fields=texts, label_values=texts, default_label="tag")
    for text in texts[:-1]:
        for left in (Field(text), Label(0, Field("tag"))):
            for right in (Constant(text), Field(text)):
                expression = Compare("=", left, right)
                assert spec.expressions(render(expression)) == (expression,)
        assert render_literal(text).isprintable()
        assert unicodedata.is_normalized("NFC", render_literal(text))


def random_source(rng, kind, depth):
    """Spec text that is usually of the kind asked for."""

    def part(kind):
        return random_source(rng, kind, depth - 1)

    def field():
        name = rng.choice(FIELDS)
        return render_field(name) + ("(c)" if name in ("position", "bias") else "")

    def literal():
        return render_literal(nasty(rng))

    def pattern():
        return f'"{rng.choice(PATTERNS)}"'

    def number():
        return rng.choice(["3", "-1.5", "1e-3", "007", "1e22", "-0"])

    forms = {
        "text": [
            field,
            lambda: f"({part('text')})[{rng.randint(-2, 1)}]",
            lambda: f"lower({part('text')})",
            lambda: f"strip({part('text')}, {rng.choice([literal(), 'none'])})",
            lambda: f"suffix(n=2, text=({part('number')}))",
            lambda: f"concat({part('text')}, {literal()}, {number()})",
            lambda: f"join({rng.choice([literal(), part('text')])}, {part('text')}, separator={literal()})",
            lambda: f'join("a", x, twice={rng.choice(TRUTHS)})',
            lambda: f"extract({part('text')}, {pattern()})",
            lambda: f"lookup({part('text')}, {literal()})",
            lambda: f"text(({part('test')}))",
            lambda: f"({part('text')} & {part('test')})",
            lambda: f"phrases({part('text')}, {part('set')})",
        ],
        "number": [
            lambda: rng.choice([field(), "position()", "position(true)"]),
            lambda: f"length({part('text')})",
            lambda: f"count(({part(rng.choice(['text', 'test']))}))",
            lambda: f"log({part('number')}, {number()})",
            lambda: f"real({part('number')})",
            lambda: f"frequency({part('text')} & {part('number')})",
            lambda: f"choose({part('test')}, other=({part('text')}))",
            lambda: f"choose(({part('test')}), {rng.choice([number(), '1', part('number')])})",
        ],
        "test": [
            lambda: rng.choice([f"({field()} = {literal()})", "bias()", f"({field()} != END(1))", "(x=a)"]),
            lambda: f"({part('text')} {rng.choice(['=', '!='])} ({part(rng.choice(['text', 'number']))}))",
            lambda: f"({part('number')} {rng.choice(['=', '!=', '<', '>='])} {number()})",
            lambda: f"({number()} <= {part('number')})",
            lambda: f"({part(rng.choice(['text', 'number']))} in {part('set')})",
            lambda: f"({part('text')} ~ {pattern()})",
            lambda: f"(!{part('test')})",
            lambda: f"({part('test')} {rng.choice('&|')} {part('test')})",
            lambda: f"missing({part('text')})",
        ],
        "set": [
            lambda: rng.choice(["S", "L", f"{{{number()}, 2}}", f"{{{literal()}, {literal()}}}", "{}"]),
            lambda: f"lines({literal()})",
            lambda: f"{{{part('text')} where {part('test')}}}",
        ],
        "template": [
            lambda: f"{part('text')} & {part('number')} & {part('test')}",
            lambda: f'vector({part("text")}, "f") = 3 & {part("test")}',
            lambda: part("test"),
        ],
    }[kind]
    return rng.choice(forms)() if depth > 0 else forms[0]()


@pytest.mark.parametrize("fields", [None, FIELDS], ids=["before the data", "after it"])
@pytest.mark.parametrize("label", ["tag", "lower(tag)", "`c`"])
def test_random_expressions_parse_back(fields, label):
    rng = random.Random(label)
    spec = checked(f"label: {label}\nS := {{1, 2}}\nL := {{word where x=a}}", fields=fields)
    accepted = 0
    for _ in range(400):
        try:
            (expression,) = spec.expressions(random_source(rng, "template", rng.randint(1, 4)))
        except SpecError:
            continue
        accepted += 1
        text = render(expression)
        (again,) = spec.expressions(text)
        assert again == expression, text
        assert render(again) == text
    assert accepted > 200


PIECES = [
    *CHARACTERS,
    *"[]()|!<>~:+",
    "..",
    ":=",
    " in ",
    " where ",
    "\n",
    "1..3",
    "1e999",
    "word",
    "START(1)",
]
PIECES += ["label: ", "weight: ", "domain: ", "P(", "E(", "S", "f(", "c", "n=", "\ud800", "none", "{a}", "3"]


def mutated_spec(rng):
    lines = [random_source(rng, rng.choice(["template", "number", "set"]), rng.randint(0, 2))]
    start = ["", "", "", "f(x) := ", "A := ", "label: ", "weight: ", "domain: x in ", "P(", "E("]
    opening = rng.choice(start)
    text = f"S := {{1}}\nL := {{x where bias}}\n{opening}{lines[0]}{') = 1' if opening.endswith('(') else ''}"
    text += rng.choice(["", "", "\nf(3)", "\nf(S)", "\nf(END(1))", "\nx=(A)", "\nsuffix(x, A)"])
    for _ in range(rng.randrange(3)):
        at = rng.randrange(len(text) + 1)
        text = text[:at] + rng.choice(PIECES) + text[at + rng.randrange(4) :]
    return text


def test_damaged_specs_raise_only_our_errors(fuzz_seed):
    rng = random.Random(fuzz_seed)
    refused = 0
    for _ in range(2500):
        try:
            checked(mutated_spec(rng), fields=rng.choice([None, FIELDS]), default_label="tag")
        except FeaturelangError as error:
            refused += "spec.fl" in str(error)
    assert 500 < refused < 2400
