import gzip

import pytest

from featurelang.runtime import DataError, FeaturelangWarning
from featurelang.table import Source
from featurelang_readers import Columns, Conllu
from reader_support import Trickle, read, table_of, written

CHUNKS = Columns("word", "pos", "chunk")
AWKWARD = ["#", '"', ":", "10:30", "NA", "null", "007", "_", '""', "a\u00a0b", "a\u2028b", "\u3000", "a\x85b"]


@pytest.mark.parametrize("separator", [" ", "\t", "   ", " \t "])
def test_awkward_tokens_are_ordinary(separator):
    text = "".join(f"{token}{separator}X\n" for token in AWKWARD)
    assert read(Columns("w", "y"), text) == [[(token, "X") for token in AWKWARD]]


def test_tabs_allow_spaces_and_empty_cells():
    text = "New York\tNNP\tB\t\t\nis\t\t\n"
    assert read(CHUNKS, text) == [[("New York", "NNP", "B"), ("is", None, None)]]


def test_a_trailing_tab_does_not_make_a_file_tab_separated():
    assert read(CHUNKS, "a b c\t\nd e f\n") == [[("a", "b", "c"), ("d", "e", "f")]]


def test_the_missing_mark_is_for_the_label_only():
    assert read(Columns("w", "y", missing="?"), "? P\na ?\n", None, "y") == [[("?", "P"), ("a", None)]]


def test_only_requested_columns_are_read():
    table = table_of(Columns("_", "a", "_", "b", "y"), "1 2 3 4 5\n", ("b", "y", "absent"))
    assert (list(table.columns), table.fields) == (["b", "y"], ("a", "b", "y"))


def test_docstart_lines_are_kept_but_are_no_examples():
    text = "-DOCSTART- -X- -X- O\n\na b c\n-DOCSTART-\nd e f\n"
    assert read(CHUNKS, text) == [[("a", "b", "c")], [("d", "e", "f")]]
    assert (
        written(CHUNKS, text, ("word",), "chunk") == "-DOCSTART- -X- -X- O\n\na b c P\n-DOCSTART-\nd e f Q\n"
    )


@pytest.mark.parametrize(
    ("label", "text", "expected"),
    [
        ("chunk", "a b\n\n\nc  d \n", "a b P\n\n\nc  d Q \n"),
        ("pos", "a b\nc d\n", "a P b\nc Q d\n"),
        ("word", "a\tb\nc d\te\n", "P\ta\tb\nQ\tc d\te\n"),
        ("pos", "a b c\n", "a b c P\n"),
        ("pos", "a\t\tc\n", "a\tP\tc\n"),
        ("chunk", "a\tb\t\n", "a\tb\tP\n"),
        ("chunk", "a\tb\t\nc\td\tX\n", "a\tb\t\tP\nc\td\tX\tQ\n"),
    ],
)
def test_where_the_prediction_goes(label, text, expected):
    assert written(CHUNKS, text, None, label) == expected


def test_one_column_fewer_lacks_the_label_wherever_it_stood():
    table = table_of(CHUNKS, "a c\n", None, "pos", labelled=False)
    assert {name: column.decode() for name, column in table.columns.items()} == {
        "word": ["a"],
        "chunk": ["c"],
    }


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a b c\n\nd e\n", ":3: 2 columns, where 3"),
        ("a b\n", ":1: 2 columns, where 3"),
        ("a b c\nNew York N B\n", ":2: 4 columns"),
        ("a a\tb\tc\nd e f\n", ":2: 1 column,"),
        ("# note\na b c\nd e\n", ":3: 2 columns"),
        ("```\na b c\n```\n", ":1: 1 column,"),
    ],
)
def test_a_ragged_row_names_its_line(text, message):
    with pytest.raises(DataError, match=message):
        read(CHUNKS, text, None, "chunk")


@pytest.mark.parametrize(
    "text", ["a\tb\tc\nd e f\n", "a\t\tb\t\tc\nd\te\t\tf\n", "a b\tc\nd e\tf\n", "\ta\tb\tc\n d \te f\n"]
)
@pytest.mark.parametrize("labelled", [True, False])
def test_runs_of_tabs_and_spaces_part_columns(text, labelled):
    assert read(CHUNKS, text, None, "chunk", labelled=labelled) == [[("a", "b", "c"), ("d", "e", "f")]]


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("separator", [" ", "\t"])
@pytest.mark.parametrize("step", [1, 1000])
def test_a_line_with_a_hash_is_a_comment_unless_it_fits(separator, step, quiet_pipes):
    text = "# newdoc\n\n# text = a\tb c\n#|x|O\n#note\nb|y|O\n\n# the end of it".replace("|", separator)
    pipe = Source.of_stream(Trickle(text.encode(), step), "pipe")
    assert read(CHUNKS, pipe, None, "chunk") == [[("#", "x", "O"), ("b", "y", "O")]]


def test_a_spreadsheets_quotes_draw_a_warning():
    with pytest.warns(FeaturelangWarning, match="<text>:2: every cell is in quotes"):
        read(CHUNKS, '\n"a"\t"b"\t"c"\n')


def test_prediction_keeps_comments():
    text = "# sent_id = 1\n#\nb\n\n# sent_id = 2\nc\n"
    assert written(Columns("w", "y"), text, None, "y") == "# sent_id = 1\n# P\nb Q\n\n# sent_id = 2\nc P\n"


def test_comments_that_fit_the_columns_draw_a_warning_until_they_are_named():
    text = "".join(
        f"#\thttp://example.org/{n}\t[2020-01-0{n}]\t\n1\tBo\tB\tO\n2\t#\tO\tO\n\n" for n in (1, 2)
    )
    names = ("_", "word", "tag", "_")
    with pytest.warns(FeaturelangWarning, match='(?s)<text>:1: .*comment="#"'):
        assert table_of(Columns(*names), text, None, "tag").size == 6
    assert read(Columns(*names, comment="#"), text, None, "tag") == [[("Bo", "B"), ("#", "O")]] * 2
    assert written(Columns(*names, comment="#"), text, None, "tag") == text.replace(
        "B\tO", "B\tO\tP"
    ).replace("O\tO", "O\tO\tQ")


def naive_columns(text):
    blocks = text.strip("\n").split("\n\n")
    return [[tuple(line.replace("\t", " ").split(" ")) for line in block.split("\n")] for block in blocks]


@pytest.mark.parametrize("part", ["train", "test"])
@pytest.mark.parametrize("task", ["JapaneseNE", "basenp", "chunking", "seg"])
def test_the_data_of_crfpp(corpora, task, part):
    path = corpora / "formats/crfpp" / task / f"{part}.data"
    encoding = "euc-jp" if task == "JapaneseNE" else "utf-8"
    expected = naive_columns(path.read_text(encoding))
    assert read(Columns(*"abcd"[: len(expected[0][0])], encoding=encoding), path) == expected


def test_real_latin_1(corpora):
    path = corpora / "conll2002/esp.testb.latin1"
    with pytest.raises(DataError, match=r"(?s)latin1:2: the byte 0xf1.*encoding="):
        read(CHUNKS, path)
    assert read(Columns("a", "b", "c", encoding="latin-1"), path) == read(CHUNKS, path.with_suffix(""))


SENTENCE = """# text = Don't\tgo
1-2\tDon't\t_\t_\t_\t_\t_\t_\t_\t_
1\tDo\tdo\t{}\t_\t_\t0\troot\t_\t_
2\t#\t_\t{}\tRB\t_\t1\t_\t_\tA=b c
2.1\tgo\tgo\tVERB\t_\t_\t_\t_\t1:x\t_

"""


def test_conllu_words_and_missing_labels():
    rows = read(Conllu(), SENTENCE.format("AUX", "_"), ("form", "lemma", "upos", "xpos", "deprel", "misc"))
    assert rows == [[("Do", "do", "AUX", None, "root", "_"), ("#", "_", None, "RB", None, "A=b c")]]


def test_conllu_replaces_the_label_and_keeps_the_rest():
    assert (
        written(Conllu(), SENTENCE.format("AUX", "_") * 2, ("form",), "upos") == SENTENCE.format("P", "Q") * 2
    )


def test_conllu_survives_a_lost_blank_line():
    assert len(read(Conllu(), SENTENCE.format("A", "B")[:-1] * 2, ("form",))) == 2


@pytest.mark.parametrize(
    ("old", "new", "message"), [("\tdo\t", " do ", ":3: 8 columns"), ("2.1", "x", ":5: 'x' is not an id")]
)
def test_conllu_errors(old, new, message):
    with pytest.raises(DataError, match=message):
        read(Conllu(), SENTENCE.format("A", "B").replace(old, new))


PLUS = "# global.columns = ID FORM UPOS PARSEME:MWE\n1-2\tab\t_\t_\n1\ta\t{}\t*\n2\tb\t{}\t_\n\n"


def test_conllu_plus_names_its_columns(quiet_pipes):
    text = PLUS.format("X", "_") * 2
    pipe = Source.of_stream(Trickle(text.encode(), 5), "pipe")
    assert read(Conllu("parseme_mwe"), pipe) == [[("a", "X", "*"), ("b", None, None)]] * 2
    assert written(Conllu(), text, ("form", "upos"), "upos") == PLUS.format("P", "Q") * 2
    assert read(Conllu(), "# global.columns = FORM UPOS\n# note\n#\tSYM\n") == [[("#", "SYM")]]


def test_conllu_plus_errors():
    with pytest.raises(DataError, match="<text>:1: the file has no column lemma"):
        read(Conllu(), PLUS, ("lemma",))
    with pytest.raises(DataError, match="<text>:6: the columns change"):
        read(Conllu(), PLUS + PLUS.replace("UPOS", "XPOS"))


def test_real_conllu(corpora):
    paths = [*(corpora / "formats/conllu").iterdir(), corpora / "ewt/dev.conllu.gz"]
    assert len(paths) == 10
    for path in paths:
        text = (gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes()).decode()
        if not text:
            with pytest.raises(DataError, match="empty"):
                read(Conllu(), path)
            continue
        blocks = [[line.split("\t") for line in block.split("\n")] for block in text.strip().split("\n\n")]
        expected = [[(row[1], row[2], row[6]) for row in block if row[0].isdigit()] for block in blocks]
        assert read(Conllu(), path, ("form", "lemma", "head")) == expected
        heads = table_of(Conllu(), path, ("head",)).columns["head"]
        assert (
            written(Conllu(), path, ("form",), "head", heads.values, choose=lambda _, h=heads: h.codes)
            == text
        )


@pytest.mark.parametrize("title", ["My corpus\t\t\n", "My corpus\t\t\n\t\t\n", "# sent_id = 1\t\t\n"])
def test_a_title_that_a_spreadsheet_padded_is_no_example(title):
    text = "New York\tN\tB\n#\t#\tO\n"
    assert read(CHUNKS, title + text) == read(CHUNKS, text) == [[("New York", "N", "B"), ("#", "#", "O")]]
    assert written(CHUNKS, title + text, ("word",), "chunk").startswith(f"{title}New York\tN\tB\tP\n")


def test_a_first_token_without_a_label_is_no_title_where_others_have_none():
    assert read(Columns("word", "tag"), "New York\t\nis\tV\nbig\t\n")[0][0] == ("New York", None)
