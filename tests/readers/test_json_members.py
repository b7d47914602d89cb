"""The JSON Lines reader finds members itself, so it must accept and refuse just what the json module does."""

import json
import random

from featurelang.runtime import DataError
from featurelang.table import Table, record_columns
from featurelang_readers.jsonl import Jsonl
from reader_support import read, rows_of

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
