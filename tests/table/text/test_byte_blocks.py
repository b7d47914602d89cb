"""The kernels that take text a block at a time, with what matters at every place in and around a block."""

import io
import random
import re

import numpy as np
import pytest

from featurelang.runtime import DataError, kernel, using_threads
from featurelang.table import Chunks, Column, Source
from featurelang.table.text import (
    bytes_of,
    code_spans,
    code_texts,
    count_bytes,
    find_words,
    spans_between,
    split_lines,
)


@kernel
def counted(text, start, end):
    return count_bytes(text, start, end, (1, 2))


def test_nothing_past_the_end_of_a_text_is_seen():
    rng = random.Random(0)
    for size in range(200):
        data = bytes(rng.choices([1, 2, 3], [1, 1, 60], k=size))
        text = bytes_of(data + b"\1" * 70)[:size]
        for start in range(size + 1):
            end = rng.randint(start, size)
            assert counted(text, start, end) == end - start - data.count(3, start, end)


@pytest.mark.parametrize("weights", [(1, 1, 1, 1, 1), (40, 5, 3, 1, 1), (300, 0, 1, 0, 1), (1, 0, 1, 0, 0)])
def test_words_equal_a_regular_expression(weights):
    rng = random.Random(0)
    for size in range(300):
        data = "".join(rng.choices("aé \t\n", weights, k=size)).encode() + b"\n"
        words, offsets, lines = find_words(data)
        assert words.tolist() == [list(x.span()) for x in re.finditer(rb"[^ \t\n]+", data)]
        assert [data[start:end] for start, end in lines] == data.split(b"\n")[:-1]
        assert np.diff(offsets).tolist() == [len(line.split()) for line in data.split(b"\n")[:-1]]


def test_lines_are_split_alike_on_three_threads():
    lines = [f"w{number % 1009} {number}\t" * (number % 3) for number in range(90_000)]
    with using_threads(3):
        column = split_lines("".join(f"{line}\n" for line in lines).encode())
    assert column.decode() == " ".join(lines).split()
    assert np.diff(column.offsets).tolist() == [len(line.split()) for line in lines]


@pytest.mark.parametrize(("longest", "count"), [(3, 300), (40, 30_000), (2000, 300)])
def test_picked_spans_are_coded_as_a_dict_codes_them(longest, count):
    rng = random.Random(0)
    data = bytes(rng.choices(b"a\0b", [50, 1, 1], k=5000))
    starts = np.array([rng.randint(0, len(data)) for _ in range(count)])
    ends = np.minimum(starts + [rng.randrange(longest) for _ in starts], len(data))
    picks = np.array(rng.choices(range(count), k=2 * count))
    expected = Column.of(data[starts[pick] : ends[pick]].decode() for pick in picks)
    column = code_spans(data, spans_between(starts, ends), picks)
    assert (column.values, column.codes.tolist()) == (expected.values, expected.codes.tolist())
    assert not len(code_spans(data, spans_between(starts, ends), picks[:0]))


def test_marks_become_missing_values():
    ends = np.array([1, 1, 2, 3, 4, 4])
    spans = spans_between(np.append(0, ends[:-1]), ends)
    column = code_texts(b"ab_c", spans, missing=("_", "", "?"))
    assert (column.decode(), column.values) == (["a", None, "b", None, "c", None], ["a", "b", "c"])
    assert code_texts(b"ab_c", spans[[1, 5]], missing=("",)).decode() == [None, None]


def chunks_of(content, size):
    return list(Chunks(Source.of_stream(io.BytesIO(content), "data"), "utf-8", size))


@pytest.mark.parametrize("size", [1 << 20, 3 << 20, 8 << 20])
def test_long_input_with_characters_across_every_cut(size):
    line = "中文😀" * 11 + "é"
    content = f"{line}\r\n".encode() * 40_000
    chunks = chunks_of(content, size)
    assert b"".join(chunk.data for chunk in chunks) == content.replace(b"\r", b"")
    assert chunks[-1].first_line + chunks[-1].data.count(b"\n") == 40_001
    with pytest.raises(DataError, match="data:40001: the byte 0xff"):
        chunks_of(content + b"\xff" + content, size)
