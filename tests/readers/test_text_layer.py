"""What holds for every text reader, because they all take their input from one place."""

import gzip
import io
import os
import random
import subprocess
import sys
import threading
import unicodedata
from unittest.mock import Mock

import pytest

from featurelang.plugin import Request, default_registry, read_all
from featurelang.runtime import DataError, FeaturelangError, SpecError
from featurelang.table import Source
from featurelang_readers import (
    Boundaries,
    Characters,
    Columns,
    Conllu,
    Crfsuite,
    Csv,
    FastText,
    Jsonl,
    Tagged,
    Tokens,
)
from reader_support import Trickle, read, rows_of, table_of, written

WORD = "{}\t{}\t_\t{}\t_\t_\t0\troot\t_\t_\n"
CASES = {
    "columns": (lambda **o: Columns("w", "y", **o), "café N\nest V\n\nlà A\n", ("w", "y")),
    "tabs": (lambda **o: Columns("w", "y", **o), "le café\tN\nest\tV\n\nlà\tA\n", ("w", "y")),
    "csv": (Csv, 'w,y\ncafé,N\n"est\nici",V\n\nlà,A\n', ("w", "y")),
    "csv by": (lambda **o: Csv(by="s", **o), 's,w,y\n1,café,N\n1,"a\nb",V\n\n2,là,A\n3,x,B\n', ("w", "y")),
    "jsonl": (Jsonl, '{"w": "café", "y": "N"}\n\n{"w": "là", "y": "A"}\n', ("w", "y")),
    "jsonl by": (
        lambda **o: Jsonl(by="s", **o),
        '{"s": 1, "w": "café", "y": "N"}\n{"s": 1, "w": "a", "y": "V"}\n\n{"s": 2, "w": "là", "y": "A"}\n',
        ("w", "y"),
    ),
    "conllu": (
        Conllu,
        "# one\n"
        + WORD.format(1, "café", "N")
        + WORD.format(2, "est", "V")
        + "\n"
        + WORD.format(1, "là", "A"),
        ("form", "upos"),
    ),
    "crfsuite": (Crfsuite, "N\tcafé\tb\nV\test\n\nA\tlà\n", ("attribute", "label")),
    "fasttext": (FastText, "__label__N le café\n\n__label__A là\n", ("text", "label")),
    "tagged": (Tagged, "café/N est/V\n\nlà/A\n", ("word", "tag")),
    "tokens": (Tokens, "le café\nest\n\nlà\n", ("word",)),
    "characters": (Characters, "le café\nest\n\nlà\n", ("char",)),
    "boundaries": (Boundaries, "Un café.\nM. Roy est là!\n\nOui.\n", ("pref", "prev", "next", "b")),
}
VARIANTS = {
    "byte-order mark": lambda text: "\ufeff" + text,
    "CRLF": lambda text: text.replace("\n", "\r\n"),
    "CR": lambda text: text.replace("\n", "\r"),
    "mixed line ends": lambda text: text.replace("\n", "\r\n", 1).replace("\n\n", "\r\r\n"),
    "no final newline": lambda text: text.rstrip("\n"),
    "trailing spaces": lambda text: (
        text.replace("\n", "  \n").replace("est  \nici", "est\nici").replace("a  \nb", "a\nb")
    ),
    "several blank lines": lambda text: "\n\n" + text.replace("\n\n", "\n\n\n\n") + "\n\n",
    "spaces on a blank line": lambda text: text.replace("\n\n", "\n  \n"),
    "tab on a blank line": lambda text: text.replace("\n\n", "\n\t\n"),
    "decomposed accents": lambda text: unicodedata.normalize("NFD", text),
}
every_reader = pytest.mark.parametrize(("make", "text", "fields"), CASES.values(), ids=CASES)


@every_reader
@pytest.mark.parametrize("variant", VARIANTS)
def test_a_variant_reads_as_the_clean_file(make, text, fields, variant, quiet_pipes):
    clean = read(make(), text, fields, fields[-1])
    assert len(clean) >= 2
    content = VARIANTS[variant](text).encode()
    assert read(make(), content, fields, fields[-1]) == clean
    assert read(make(), Source.of_stream(Trickle(content, 1), "pipe"), fields, fields[-1]) == clean


@every_reader
def test_chunks_change_neither_places_nor_output(make, text, fields, quiet_pipes):
    def pipe():
        return Source.of_stream(Trickle(text.encode(), 3), "<text>")

    assert len(list(read_all(make(), pipe(), Request(fields)))) > 1
    whole, parts = table_of(make(), text, fields), table_of(make(), pipe(), fields)
    assert list(map(parts.locate, range(parts.size))) == list(map(whole.locate, range(whole.size)))
    inputs = fields[:-1] or fields
    assert written(make(), pipe(), inputs, fields[-1]) == written(make(), text, inputs, fields[-1])


@every_reader
def test_output_keeps_the_users_own_accents(make, text, fields):
    output = written(make(), unicodedata.normalize("NFD", text), fields[:-1] or fields, fields[-1])
    assert "cafe\u0301" in output
    assert "café" not in output


@every_reader
def test_a_packed_file_with_an_awkward_name(make, text, fields, tmp_path):
    path = tmp_path / "мои данные.TXT.GZ"
    packed = gzip.compress(text.encode()[:9]) + gzip.compress(text.encode()[9:])
    path.write_bytes(packed)
    assert read(make(), path, fields) == read(make(), text, fields)
    for damaged in (packed[:-5], packed[:15], text.encode(), packed[:12] + bytes(9) + packed[21:]):
        path.write_bytes(damaged)
        with pytest.raises(DataError, match=r"данные.TXT.GZ: the gzip file is cut short or damaged"):
            read(make(), path, fields)


@every_reader
@pytest.mark.parametrize("encoding", ["latin-1", "utf-16-le", "euc-jp"])
def test_another_encoding_must_be_named(make, text, fields, encoding):
    content = text.replace("\n", "\r\n").encode(encoding)
    pipe = Source.of_stream(Trickle(content, 3), "pipe")
    assert read(make(encoding=encoding), pipe, fields) == read(make(), text, fields)
    with pytest.raises(DataError, match=r"(?s)data:\d: .*encoding="):
        read(make(), content, fields)


@every_reader
@pytest.mark.parametrize("encoding", ["utf-8", "utf-16-le", "utf-16-be", "utf-32-le"])
@pytest.mark.parametrize("assumed", ["utf-8", "latin-1"])
def test_a_byte_order_mark_states_the_encoding(make, text, fields, encoding, assumed):
    pipe = Source.of_stream(Trickle(("\ufeff" + text).encode(encoding), 1), "pipe")
    assert read(make(encoding=assumed), pipe, fields) == read(make(), text, fields)


@pytest.mark.parametrize("step", [1, 1000])
def test_joined_files_keep_no_byte_order_mark(step):
    pipe = Source.of_stream(Trickle("\ufeffa\r\n\ufeffb c\ufeff\n".encode(), step), "pipe")
    assert read(Tokens(), pipe) == [[("a",)], [("b",), ("c\ufeff",)]]


@pytest.mark.parametrize("step", [1, 4, 1000])
@pytest.mark.parametrize(
    ("encoding", "bad"), [("utf-8", b"\xe9 "), ("utf-16", b"\0\xd8a\0"), ("utf-8", b"\xc3")]
)
def test_a_bad_byte_names_its_line(encoding, bad, step, quiet_pipes):
    pipe = Source.of_stream(Trickle("é\r\nb\rc\n\nd".encode(encoding) + bad, step), "pipe")
    with pytest.raises(DataError, match="pipe:5: the byte"):
        read(Tokens(encoding=encoding), pipe)


@every_reader
@pytest.mark.parametrize("content", [b"", b"\xef\xbb\xbf", b"\n \n"])
def test_empty_data_is_an_error_only_when_labelled(make, text, fields, content):
    with pytest.raises(DataError, match="data: the data is empty"):
        read(make(), content, fields)
    assert not written(make(), content, fields, fields[-1]).strip()


def test_unreadable_paths(tmp_path):
    with pytest.raises(DataError, match="absent: cannot read the file: No such file"):
        read(Tokens(), tmp_path / "absent")
    with pytest.raises(DataError, match="cannot read the file"):
        read(Tokens(), tmp_path)


class WindowsPipe(io.BufferedReader):
    def seekable(self):
        return True


@pytest.mark.parametrize("windows", [False, True])
def test_a_slow_pipe_is_answered_as_it_comes(windows, monkeypatch):
    if windows:
        monkeypatch.setattr("select.select", Mock(side_effect=OSError(10038, "not a socket")))
    reading, writing = os.pipe()
    with (
        (WindowsPipe if windows else io.BufferedReader)(io.FileIO(reading)) as pipe,
        open(writing, "wb", buffering=0) as feed,
    ):
        watchdog = threading.Timer(60, feed.close)
        watchdog.start()
        tables = read_all(Columns("w", "y"), Source.of_stream(pipe, "pipe"), Request(("w",), "y", False))
        feed.write(b"a\nb\n\nc\n")
        first = rows_of(next(tables))
        watchdog.cancel()
        assert first == [[("a",), ("b",)]]
        feed.write(b"d\n")
        feed.close()
        assert [rows_of(table) for table in tables] == [[[("c",), ("d",)]]]


@pytest.mark.parametrize("whole", [True, False])
def test_a_sequence_is_cut_only_when_rows_are_independent(whole):
    tables = list(read_all(Columns("w", "y"), "some words\n" * 400_000, Request(None, "y", False, whole)))
    assert sum(table.size for table in tables) == 400_000
    assert len(tables) == 1 if whole else max(table.size for table in tables) < 200_000


@every_reader
def test_a_huge_token(make, text, fields):
    table = table_of(make(), text.replace("là", "ab" * 1_000_000), fields)
    assert table.size >= table_of(make(), text, fields).size
    assert table.locate(table.size - 1) == f"<text>:{text.count(chr(10))}"


@every_reader
def test_limit_shortens_only_training_data(make, text, fields):
    whole = read(make(), text, fields)
    assert [row[0] for row in read(make(limit=1), text, fields)] == [whole[0][0]]
    assert read(make(limit=99), text, fields) == whole
    assert read(make(limit=1), text, fields, training=False) == whole
    assert (
        table_of(make(limit=1), text, fields[:1], labelled=False).size == table_of(make(), text, fields).size
    )


@pytest.mark.parametrize(
    "setting",
    [
        "tokens(encoding=klingon)",
        "tokens(encoding=hex)",
        "csv(limit=0)",
        "csv(delimiter=ab)",
        "columns",
        "columns(a, a)",
    ],
)
def test_bad_options(setting):
    with pytest.raises(SpecError):
        default_registry().build_text("data", setting)


def test_an_ascii_locale_and_no_arrow(tmp_path):
    (tmp_path / "a.csv").write_bytes("w\ncafé\n".encode())
    script = (
        "import sys, pathlib, featurelang_readers as r, featurelang.plugin as p;"
        "assert 'numba' not in sys.modules;"
        "(t,) = p.read_all(r.Csv(), pathlib.Path('a.csv'), p.Request());"
        "assert t.columns['w'].values == ['caf\\xe9'] and 'pyarrow' not in sys.modules"
    )
    locale = {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, env=os.environ | locale, check=True)


PIECES = [
    *(bytes([byte]) for byte in b'\n\r\t ,;"#_-.1\0\xff\xc3{}['),
    b'""',
    b"\n\n",
    b"<s>",
    b"-DOCSTART-",
    b"sep=;\n",
    "\u00a0".encode(),
]


@every_reader
@pytest.mark.filterwarnings("ignore::featurelang.runtime.FeaturelangWarning")
def test_damaged_input_raises_only_our_own_errors(make, text, fields, quiet_pipes, fuzz_seed):
    rng = random.Random(fuzz_seed)
    outcomes = set()
    for _ in range(150):
        content = (text.replace(",", "\t") if rng.random() < 0.2 else text).encode()
        for _ in range(rng.randint(1, 4)):
            place = rng.randrange(len(content) + 1)
            content = (
                content[:place] + rng.choice([b"", *PIECES]) + content[place + rng.choice([0, 0, 1, 5, 30]) :]
            )
        for use in (read, written):
            try:
                use(
                    make(),
                    Source.of_stream(Trickle(content, rng.choice([2, 999])), "pipe"),
                    fields,
                    fields[-1],
                )
                outcomes.add("read")
            except FeaturelangError:
                outcomes.add("refused")
    assert outcomes == {"read", "refused"}
