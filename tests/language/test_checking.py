import pickle
import subprocess
import sys

import pytest

from featurelang.language import (
    And,
    Call,
    Compare,
    Constant,
    Field,
    Kind,
    Label,
    Marker,
    Or,
    is_incomplete,
    named_files,
    render,
)
from featurelang.language.expressions import Convert, LearntSet, Match, Member, Not, WrittenSet
from featurelang.runtime import SpecError
from language.support import SIGNATURES, TAGGING, checked, document, expressions, rendered

WORD, POS, X = Field("word"), Field("pos"), Field("x")
LABEL = Label(0, Field("chunk"))


def call(name, *arguments, offset=0):
    wrapped = [Constant(one) if isinstance(one, str | float | bool | None) else one for one in arguments]
    return Call(SIGNATURES[name], tuple(wrapped), offset)


def equals(left, value):
    return Compare("=", left, Constant(value))


def number(operand):
    return Convert(operand, Kind.NUMBER)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("word(c)", WORD),
        ("`word`", WORD),
        ("lower(word[1])[-3]", call("lower", Field("word", -2))),
        ("window(word, 2)[-1]", call("window", WORD, 2.0, offset=-1)),
        ("position", call("position", False)),
        ("position(from_end=true)", call("position", True)),
        ("suffix(n=2, text=word)", call("suffix", WORD, 2.0)),
        ("strip(word)", call("strip", WORD, None)),
        ("x=01234", equals(X, "01234")),
        ("x=-1.50", equals(X, "-1.50")),
        ("x=in", equals(X, "in")),
        ("x=हिन्दी", equals(X, "हिन्दी")),
        ('x="e\u0301"', equals(X, "é")),
        ("x=e\u0301", equals(X, "é")),
        (r'x="a\n\"\\\d"', equals(X, 'a\n"\\\\d')),
        ("x='#'  # note", equals(X, "#")),
        ("3 = length(word)", equals(call("length", WORD), 3.0)),
        ("x<-1e-3", Compare("<", number(X), Constant(-0.001))),
        ("x=length(word)", Compare("=", number(X), call("length", WORD))),
        ("word=lemma(c)", Compare("=", WORD, Field("lemma"))),
        ("word[-1]!=START(1)", Not(equals(Field("word", -1), Marker(-1)))),
        ("word[2]=END(2)", equals(Field("word", 2), Marker(2))),
        ("chunk=pos", equals(LABEL, "pos")),
        ("chunk=chunk[-1]", Compare("=", LABEL, Label(-1, Field("chunk")))),
        ("word in {where, in, 07, in}", Member(WORD, WrittenSet(("07", "in", "where")))),
        ("length(x) in {07, 1..2}", Member(call("length", X), WrittenSet((1.0, 2.0, 7.0)))),
        ("x in {word where chunk=O}", Member(X, LearntSet(WORD, equals(LABEL, "O")))),
        (r'x ~ "\b\d\\\"\p{Lu}"', Match(X, r'\b\d\\"\p{Lu}')),
        ("(word & pos) & x", And((WORD, POS, X))),
        ("!x=a & x=b | x=d", Or((And((Not(equals(X, "a")), equals(X, "b"))), equals(X, "d")))),
        ("count(x) > 2", Compare(">", number(call("count", X)), Constant(2.0))),
        ("count(x)=2", equals(number(call("count", X)), 2.0)),
        ("real(x)=2", equals(number(call("real", number(X))), 2.0)),
        ("real(log(x))", call("real", call("log", number(X), 0.0))),
        ("bins(log(x))", call("bins", number(call("log", number(X), 0.0)), 10.0)),
        ("concat(length(x), 01)", call("concat", Convert(call("length", X), Kind.TEXT), "01", True)),
        ('vector(x, "f")=3', equals(call("vector", X, "f"), 3.0)),
        ("frequency(word & pos)", call("frequency", And((WORD, POS)))),
        ("text(x=a)", call("text", equals(X, "a"))),
        ("count(x(c)=a)", call("count", equals(X, "a"))),
        ("is(e, v) := e = v\nis(x, 01)", equals(X, "01")),
        ("at(e, n) := e[n]\nat(n=-1, e=word)", Field("word", -1)),
        ('DIGIT := "\\d\\t"\nx ~ DIGIT', Match(X, r"\d\t")),
        ("shape := shape(word)\nshape", call("shape", WORD)),
        ("N := 3\nlength(x) = (N)", equals(call("length", X), 3.0)),
    ],
)
def test_meaning(text, expected):
    assert expressions(text) == [expected]


def test_ranges_give_their_product_and_an_argument_is_chosen_once():
    assert rendered("suffix(word[0..1], 2..3)") == [
        "suffix(word, 2)",
        "suffix(word, 3)",
        "suffix(word[1], 2)",
        "suffix(word[1], 3)",
    ]
    assert rendered("pair(e) := e & e[1]\npair(x[-1..0])") == ["x[-1] & x", "x & x[1]"]


def test_a_label_expression_is_found_at_any_offset():
    text = "label: lower(word)\nlow(e) := lower(e)\nlow(word[-1]) & length(lower(word)[-2])"
    source = call("lower", WORD)
    assert expressions(text) == [And((Label(-1, source), call("length", Label(-2, source))))]
    assert expressions("chunk", default_label=None) == [Field("chunk")]


def test_what_a_spec_reads():
    spec = checked("label: label\nweight: model\nS := {data where b=no}\nU := unused[1]\nw in S")
    assert (spec.label, spec.weight) == (Field("label"), number(Field("model")))
    assert spec.fields == ("label", "model", "w", "data", "b")
    assert not spec.sequential
    assert checked("w[1]").sequential
    assert checked("position").sequential


def test_a_known_field_hides_a_function():
    assert expressions("position\nposition()", fields=["position"]) == [
        Field("position"),
        call("position", False),
    ]


def test_checks_that_need_the_data_wait_for_it():
    assert checked("label: b\nb=word\nw[-1]", fields=["b", "word", "w"]).templates
    with pytest.raises(SpecError, match="could be text or the field"):
        checked("label: b\nb=word", fields=["b", "word"], label_values=["no"])


def test_joint_constraints():
    spec = checked(
        "domain: x in {on, in, y} & y in DIE\nDIE := {1..3}\nP(x=in & y in {1}) = 0.4\n"
        "P((x=on | y=2)) = .5\nE(y) = 2.5"
    )
    assert spec.domain == {"x": ("on", "in", "y"), "y": ("1", "2", "3")}
    assert [(render(one.expression), one.target) for one in spec.constraints] == [
        ('x="in" & y in {"1"}', 0.4),
        ('x="on" | y="2"', 0.5),
        ("y", 2.5),
    ]
    assert spec.constraints[2].expression == number(Field("y"))


def test_named_files():
    spec = checked(
        'U := lines("unused")\nx in lines("a b.txt")\nx in {lookup(x, "t.tsv") where x in lines("c")}'
    )
    assert [(name, span.line) for name, span in named_files(spec)] == [("a b.txt", 2), ("t.tsv", 3), ("c", 3)]


@pytest.mark.parametrize(
    "saved",
    [
        lambda text: "\ufeff" + text,
        lambda text: text.replace("\n", "\r\n"),
        lambda text: text.replace("\n", "\r"),
        lambda text: text.replace(" ", "\xa0"),
        lambda text: text.replace(" ", "\t"),
        lambda text: text.replace("\n", " \n \n\n"),
        str.rstrip,
    ],
)
def test_specs_as_people_save_them(saved):
    text = "label: pos\n# “a comment”\nS := {a,  # first\n  b,\n}\n  word in S & x\n"
    assert expressions(saved(text)) == [And((Member(WORD, WrittenSet(("a", "b"))), X))]


def test_amending_replaces_in_place_and_appends():
    old = document("penalty: l2(1)  # why\nW := (word\n)\nW")
    new = old.amended("pos\nW := x\npenalty: none\nmodel: crf")
    assert new.source.text == "penalty: none  # why\nW := x\nW\npos\nmodel: crf\n"
    assert new.settings["model"].span.line == 5
    assert new.without(new.statements[0]).source.text == "W := x\nW\npos\nmodel: crf\n"
    assert old.without(old.statements[1]).source.text == "penalty: l2(1)  # why\nW"
    with pytest.raises(SpecError) as caught:
        old.amended("a == b")
    assert caught.value.where.source.text == "a == b"


def test_names_of_a_setting():
    assert document("penalty: l1(1) + l2").settings["penalty"].names == ("l1", "l2")


@pytest.mark.parametrize(
    ("text", "expected"),
    [("f(x", True), ("{a,\n b # }", True), ('x="("', False), ("x # (", False), ("x &", False), ("(]", False)],
)
def test_is_incomplete(text, expected):
    assert is_incomplete(text) is expected


def test_a_spec_can_be_pickled():
    spec = pickle.loads(pickle.dumps(checked("S := {a}\nword in S", **TAGGING)))
    assert spec.expressions("word in S") == (spec.templates[0].expression,)


def test_importing_the_language_loads_no_parser():
    code = "import sys, featurelang.language; print({'lark', 'regex', 'numba'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"
