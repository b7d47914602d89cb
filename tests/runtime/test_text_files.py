"""Packed files, binary files and encodings, wherever a file is read or written."""

import bz2
import gzip
import io
import lzma
import pickle
import tarfile
import zipfile

import numpy as np
import pytest
from xopen import xopen

import featurelang
from featurelang.runtime import DataError, read_text
from featurelang.table import Source

TEXT = "été warm\nhiver cold\n"
SPEC = "data: columns(word, tag{})\nlabel: tag\nword\n"


@pytest.mark.parametrize(
    ("extension", "magic"),
    [(".gz", b"\x1f\x8b"), (".bz2", b"BZh"), (".XZ", b"\xfd7z"), (".zst", b"\x28\xb5")],
)
def test_every_kind_of_file_may_be_packed(tmp_path, extension, magic):
    def saved(name, text):
        with xopen(
            path := tmp_path / (name + extension), "wb", threads=0, format=extension[1:].lower()
        ) as file:
            file.write(text.encode())
        return path

    saved("table", TEXT), saved("vectors", "été 1 0\nhiver 0 1\n")
    spec = SPEC.format("") + f'lookup(word, "table{extension}")\nvector(word, "vectors{extension}")'
    data = saved("data", TEXT)
    assert featurelang.train(saved("spec.fl", spec), data).predict(data) == ["warm", "cold"]
    model, arpa = (
        featurelang.train("data: tokens\nmodel: ngram(2)\nsmoother: lidstone(1)", data),
        tmp_path / f"lm.arpa{extension}",
    )
    model.export(arpa)
    assert arpa.read_bytes().startswith(magic)
    assert featurelang.load(arpa).score("été cold") == pytest.approx(model.score("été cold"), abs=1e-5)
    whole = data.read_bytes()
    for damaged in (whole[:-6], whole[:4] + bytes(7) + b"\xff" * 20, TEXT.encode()):
        data.write_bytes(damaged)
        with pytest.raises(DataError, match="cut short or damaged"):
            read_text(data)


@pytest.mark.parametrize("library", [gzip, bz2, lzma])
def test_packed_bytes_need_no_extension(library):
    assert featurelang.train(SPEC.format(""), io.BytesIO(library.compress(TEXT.encode()))).labels == [
        "cold",
        "warm",
    ]


def archive(kind, name):
    content = io.BytesIO()
    if kind == "zip":
        with zipfile.ZipFile(content, "w") as file:
            file.writestr(name, TEXT)
    else:
        with tarfile.open(fileobj=content, mode="w:gz") as file:
            file.addfile(tarfile.TarInfo(name))
    return content.getvalue()


BINARY = {
    "a zip archive": archive("zip", "data.txt"),
    "an Office file": archive("zip", "[Content_Types].xml"),
    "a tar archive": archive("tar", "data.txt"),
    "a pickle": pickle.dumps(TEXT, 4),
    "a binary word2vec file": b"1 3\nword " + np.array([0.1, -0.2, 1], "<f4").tobytes(),
    "binary data": b"data" + np.random.default_rng(0).bytes(500),
}


@pytest.mark.parametrize("kind", BINARY)
@pytest.mark.parametrize("encoding", ["utf-8", "latin-1"])
def test_a_binary_file_is_named_for_what_it_is(tmp_path, kind, encoding):
    (path := tmp_path / "data.txt").write_bytes(BINARY[kind])
    for use in (
        lambda: featurelang.train(SPEC.format(""), Source.of_path(path, encoding)),
        lambda: read_text(path),
    ):
        with pytest.raises(DataError, match=f"data.txt: this is {kind}") as raised:
            use()
        assert "latin-1" not in str(raised.value)


def test_a_spec_may_be_utf_16_with_a_byte_order_mark(tmp_path):
    (path := tmp_path / "spec.fl").write_text(TEXT, "utf-16")
    assert read_text(path) == TEXT


def test_an_encoding_belongs_to_a_file_and_not_to_a_model(tmp_path):
    old, new = tmp_path / "old.txt", tmp_path / "new.txt"
    old.write_text("hiver cold\nhiver cold\nété warm\n", "latin-1")
    new.write_text("été warm\n", "utf-8")
    trained = featurelang.train(SPEC.format(', encoding="latin-1"') + "bias\npenalty: l2(0.01)", old)
    trained.save(tmp_path / "model.flm")
    for model in (trained, featurelang.load(tmp_path / "model.flm")):
        assert model.predict(new) == ["warm"]
        assert model.evaluate(new).accuracy == 1
        with pytest.raises(DataError, match=r"(?s)old.txt:3: .*--encoding"):
            model.predict(old)
        assert model.predict(Source.of_path(old, "latin-1")) == ["cold", "cold", "warm"]
        assert model.reading('columns(word, tag, encoding="latin-1")').predict(old) == [
            "cold",
            "cold",
            "warm",
        ]
    with pytest.raises(DataError, match="klingon is not a text encoding"):
        Source.of_path(old, "klingon")
