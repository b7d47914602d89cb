import pytest

from featurelang.language import render
from featurelang.runtime import LimitError, SpecError
from language.support import TAGGING, checked, expressions

MISTAKES = [
    # The spec, what the carets mark, and words of the message.
    ("wrod", "wrod", "Did you mean word?"),
    ("lowr(word)", "lowr", "Did you mean lower?"),
    ("f(e) := lowr(e)", "lowr", "Did you mean lower?"),
    ("lower", "lower", "Write lower(text)"),
    ("lower(c)", "lower", "is a function"),
    ("model = crf", "model", "takes a colon"),
    ("word(-1)", "word", "word[-1]"),
    ("c", "c", "current example"),
    ("word and pos", "and", "Write &"),
    ("x=a OR x=b", "OR", "Write |"),
    ("not x=a", "not", "Write !"),
    ("x not in {a}", "not", "!(x in SET)"),
    ("x == a", "==", "Write ="),
    ("x = “a”", "“", "curly quote"),
    ("x = PRP$", "$", "quotes"),
    ("x in {Ph.D}", ".", "quotes"),
    ('x = "a', '"', "never closed"),
    ("lower(word\npos", "(", "never closed"),
    ("lower(word]", "]", "expected )"),
    ("word)", ")", "closes nothing"),
    ("word &", "&", "brackets"),
    ("word\n& pos", "&", "line above"),
    ("word, pos", ",", "own line"),
    ("Review Text", "Text", "backticks"),
    ("model crf", "crf", "colon"),
    ("1 < x < 3", "<", "Join two comparisons"),
    ("x + 1", "x + 1", "no arithmetic"),
    ("x - 1", "-", "no arithmetic"),
    ("x in [a, b]", "[a, b]", "braces"),
    ("U00:%x[0,0]", "%", "convert"),
    ("modle: crf", "modle", "Did you mean model?"),
    ("model: a\nmodel: b", "model: b", "line 1"),
    ("A := x\nA := x", "A := x", "defined twice"),
    ("A := B\nB := A", "A", "A → B → A"),
    ("word := x", "word := x", "already a field"),
    ("f(a, a) := a", "a", "two parameters"),
    ("f(1) := x", "1", "name is needed"),
    ("A := !word", "word", "a test is needed"),
    ("word = lemma", "lemma", '"lemma" for the text, or lemma(c)'),
    ("A := x\nword = A", "A", "(A)"),
    ("word in {lemma}", "lemma", '"lemma"'),
    ("chunk = B-PN", "B-PN", "Did you mean B-NP?"),
    ("chunk[-1] in {O, Z}", "{O, Z}", 'never "Z"'),
    ("chunk[-1..1]", "chunk[-1..1]", "later example"),
    ("frequency(chunk)", "frequency(chunk)", "label cannot be read inside frequency"),
    ("window(chunk[-1], 2)", "window(chunk[-1], 2)", "label cannot be read inside window"),
    ("label: lower(word)\nshape(word)", "word", "lower(word)"),
    ("label: word[1]", "word[1]", "no shift"),
    ("label: x=a", "x=a", "text(…)"),
    ("label: concat(frequency(x))", "frequency(x)", "learnt"),
    ("label: prefix(x, 1..2)", "prefix(x, 1..2)", "only one label"),
    ("word | pos", "word", "a test is needed"),
    ("!real(x)", "real(x)", "real-valued"),
    ("lower(capitalized(x))", "capitalized(x)", "text(…)"),
    ("lower(x=a)", "x=a", "text(…)"),
    ('count(x="a")', '"a"', "x(c)="),
    ("capitalized(x) = yes", "capitalized(x)", "text(…)"),
    ("lower(word & pos)", "word & pos", "concat"),
    ("length(x) = long", "long", "number"),
    ("length(x) in {a}", "{a}", "number"),
    ("x < 1e999", "1e999", "too large"),
    ("x in word", "word", "a set is needed"),
    ("x = {a}", "{a}", "write in"),
    ("{a}", "{a}", "word in SET"),
    ('"word"', '"word"', "backticks"),
    ('"a" = "b"', '"a" = "b"', "two constants"),
    ("x < START(1)", "START(1)", "marker"),
    ("x = START(0)", "START(0)", "START(1)"),
    ('vector(x, "f") != 3', 'vector(x, "f") != 3', "picks one"),
    ('count(vector(x, "f") = 3)', 'vector(x, "f") = 3', "picks one"),
    ('x ~ "("', '"("', "not a regular expression"),
    ("x ~ word", "word", "in quotes"),
    (r'x = "\ud800"', r'"\ud800"', "not a character"),
    ("suffix(word)", "suffix(word)", "needs its argument n"),
    ("suffix(word, 2, 3)", "3", "too many"),
    ("suffix(word, 1.5)", "1.5", "whole number"),
    ("suffix(word, x)", "x", "whole number"),
    ("suffix(word, 2, n=3)", "n=3", "twice"),
    ("suffix(n=3, word)", "word", "without a name"),
    ("tfidf(word, sublinaer=true)", "sublinaer=true", "Did you mean sublinear?"),
    ("tfidf(word, sublinear=1)", "1", "true or false"),
    ("word[2..-2]", "2..-2", "-2..2"),
    ("word[x]", "x", "whole number"),
    ("P(x=a | x=b) = 0.5", "x=a | x=b", "given"),
    ("P(x=a) = 2", "2", "between 0 and 1"),
    ("P(x=a) < 0.5", "P(x=a) < 0.5", "P(test) = 0.3"),
    ("P(x=a, y=b | x=b) = 0.5", "y=b | x=b", "given"),
    ("P(x=a ∨ x=b | y=b) = 0.5", "x=a ∨ x=b | y=b", "given"),
    ("P(x=a) + E(y) = 1", "P(x=a) + E(y) = 1", "P(test) = 0.3"),
    ("E(x, y) = 1", "E(x, y) = 1", "P(test) = 0.3"),
    ("P(x=a + x=b) = 1", "x=a + x=b", "no arithmetic"),
    ("domain: x", "x", "x in {a, b}"),
    ("domain: x in {a} & x in {b}", "x in {b}", "twice"),
    ("domain: x in {dans}\nP(x=dan) = 1", "dan", "Did you mean dans?"),
]


@pytest.mark.parametrize(("text", "marked", "words"), MISTAKES)
def test_a_mistake_is_marked_and_explained(text, marked, words):
    with pytest.raises(SpecError) as caught:
        checked(text, **TAGGING)
    assert caught.value.where.text == marked
    assert words in f"{caught.value.message} {caught.value.hint}"


def test_an_error_shows_file_line_and_carets():
    with pytest.raises(SpecError) as caught:
        checked("word\n\nlower(wrod)\n", **TAGGING)
    assert (
        str(caught.value)
        == "spec.fl:3: unknown field wrod\n  lower(wrod)\n        ^^^^\n  Did you mean word?"
    )


@pytest.mark.parametrize("text", ["word[-1]", "position", "chunk[-1]"])
def test_data_without_sequences(text):
    with pytest.raises(SpecError, match="sequences"):
        expressions(text, sequences=False)


def chain(first, step, count):
    return "\n".join([first, *(step.format(n + 1, n) for n in range(count))])


DEEP = 5000
TOO_LARGE = {
    "brackets": "(" * DEEP + "x" + ")" * DEEP,
    "calls": "lower(" * 101 + "x" + ")" * 101,
    "negations": "!" * DEEP + "x=a",
    "shifts": "x" + "[1]" * DEEP,
    "definitions": chain("d0 := x", "d{0} := d{1}", DEEP),
    "definitions in reverse": "\n".join(reversed(chain("d0 := x", "d{0} := d{1}", DEEP).split("\n"))),
    "depth through arguments": chain("f0(e) := lower(e)", "f{0}(e) := f{1}(f{1}(e))", 8) + "\nf8(x)",
    "doubling": chain("d0 := x", "d{0} := d{1} & d{1}", 40),
    "doubling arguments": "f(e) := e & e\n" + "f(" * 40 + "x" + ")" * 40,
    "doubling work": chain("f0(e) := e", "f{0}(e) := f{1}(f{1}(e))", 30),
    "a range": "x[0..200000]",
    "a huge range": "x[0..99999999999999]",
    "a product": "x[0..999] & x[0..999]",
    "a sum": "x[1..100000]\n" * 3,
    "nodes": "(" + " & ".join(["x"] * 100) + ")[1..100000]",
    "a set": "x in {0..99999999}",
    "a pattern": 'x ~ "((a{200}){200}){200}"',
    "a pattern of pluses": 'x ~ "' + "(" * 40 + "a" + ")+" * 40 + '"',
    "a deep pattern": 'x ~ "' + "(" * DEEP + ")" * DEEP + '"',
    "a shift": "x[1000000][1]",
}


@pytest.mark.parametrize("case", TOO_LARGE)
def test_limits(case):
    with pytest.raises(LimitError):
        checked(TOO_LARGE[case])


@pytest.mark.parametrize(
    "text",
    [
        "lower(" * 100 + "x" + ")" * 100,
        "(" * 100 + "x" + ")" * 100,
        "length(" * 48 + "x" + ")" * 48 + "[1]",
        "deep(e) := " + "lower(" * 95 + "e[1]" + ")" * 95 + "\ndeep(x)[1]",
        "label: " + "lower(" * 99 + "x" + ")" * 99 + "\n" + "lower(" * 99 + "x[-1]" + ")" * 99,
        " | ".join(f"x=v{n}" for n in range(3000)),
        "x in {" + ", ".join(f"v{n}" for n in range(20000)) + "}",
        'x ~ "' + "|".join([r"([0-9a-f(]{4}-){7}\d+"] * 50) + '"',
    ],
    ids=range(8),
)
def test_within_the_limits(text):
    spec = checked(text)
    expression = spec.templates[0].expression
    assert spec.expressions(render(expression)) == (expression,)
