"""The JSON Lines reader finds members itself, so it must accept and refuse just what the json module does."""

import json
import random

import pytest

from featurelang.runtime import DataError, using_threads
from featurelang.table import Table, record_columns
from featurelang_readers.jsonl import Jsonl
from reader_support import read, rows_of, table_of

LINES = [
    r'{"a": "x\\", "b": "y\"}, ", "c": {"d": [1, {"e": "]"}]}}',
    r'{ "\u0061" : 1.50 , "a":2, "B":[ "p", 3 ] }',
    '{"b":"\u00e9\t","A":null,"a":true}',
    '{"a":0.5}',
    "{ }",
]


def by_the_json_module(lines):
    try:
        records = [json.loads(line, strict=False) for line in lines if line.strip()]
    except ValueError:
        return None
    if not all(isinstance(record, dict) for record in records):
        return None
    return rows_of(Table(record_columns(records, ("a", "b"), str)[0], len(records)))


def outcome(reading, *arguments):
    try:
        return reading(*arguments)
    except DataError:
        return None


def test_damaged_lines_are_read_as_the_json_module_reads_them():
    chance, accepted = random.Random(0), 0
    for _ in range(2000):
        line = list(chance.choice(LINES))
        for _ in range(chance.randrange(3)):
            at = chance.randrange(len(line) + 1)
            line[at : at + chance.randrange(2)] = chance.choice(["", *'{}[]",:\\ 1\n\u00a0'])
        text = "\n".join([LINES[0], "".join(line), chance.choice(LINES)])
        expected = outcome(by_the_json_module, text.split("\n"))
        assert outcome(read, Jsonl(), text.encode(), ("a", "b")) == expected, text
        accepted += expected is not None
    assert 500 < accepted < 1500


PIECES = [
    *[
        r"\n",
        r"\\",
        r"\"",
        r"\/",
        r"\b",
        r"\f",
        r"\r",
        r"\t",
        r"\u00e9",
        r"\u0041",
        r"\u4E2D",
        r"\ud83d",
        r"\uDE00",
        r"\u0000",
        r"\u0301",
        r"é",
        r":",
        r",",
        r"}",
    ],
    "a" * 29,
]


def random_line(chance, pieces):
    first, second = ("".join(chance.choices(pieces, k=chance.randrange(14))) for _ in "ab")
    return f'{{"a": "{first}" , "unread": "{second}", "{chance.choice("bc")}": "{second}"}}'


def test_strings_are_unescaped_as_the_json_module_does_it(fuzz_seed):
    chance, outcomes = random.Random(fuzz_seed), set()
    for _ in range(300):
        pieces = [*PIECES * 4, *chance.choice([[], [r"\x", r"\u12", r"\u12g4", "\\", '"']])]
        lines = ['{"b": ""}', random_line(chance, pieces), random_line(chance, pieces)]
        expected = outcome(by_the_json_module, lines)
        assert outcome(read, Jsonl(), "\n".join(lines).encode(), ("a", "b")) == expected, lines
        outcomes.add(expected is None)
    assert outcomes == {True, False}


def test_threads_change_neither_values_nor_places():
    chance = random.Random(0)
    lines = [random_line(chance, PIECES) if number % 7 else "" for number in range(30_000)]
    with using_threads(3):
        table = table_of(Jsonl(), "\n".join(lines), ("a", "b"))
        with pytest.raises(DataError, match=":30001: this line is not JSON"):
            read(Jsonl(), "\n".join([*lines, r'{"unread": "\x"}']), ("a", "b"))
    assert rows_of(table) == by_the_json_module(lines)
    assert table.locate(table.size - 1) == "<text>:30000"
