"""Reading data the way the model layer does, as plain lists."""

import io
from itertools import pairwise

import numpy as np

from featurelang.plugin import Predictions, Request, read_all
from featurelang.table import Source, Table


class Trickle(io.RawIOBase):
    """A pipe that gives a few bytes at a time."""

    def __init__(self, content, step):
        self.rest, self.step = memoryview(content), step

    def read(self, size=-1):
        step = len(self.rest) if size < 0 else min(size, self.step)
        given, self.rest = self.rest[:step], self.rest[step:]
        return bytes(given)


def source_of(data, name="data"):
    return Source.of_stream(io.BytesIO(data), name) if isinstance(data, bytes) else data


def table_of(reader, data, fields=None, label=None, **request):
    return Table.concatenate(list(read_all(reader, source_of(data), Request(fields, label, **request))))


def runs(items, offsets):
    return items if offsets is None else [items[start:end] for start, end in pairwise(offsets.tolist())]


def rows_of(table):
    """A tuple for each example, in a list for each sequence if there are sequences."""
    fields = list(table.columns.values())
    columns = [runs(column.decode(), column.offsets) for column in fields]
    return runs(list(zip(*columns, strict=True)), table.starts)


def read(reader, data, fields=None, label=None, **request):
    return rows_of(table_of(reader, data, fields, label, **request))


def written(reader, data, fields, label, labels=("P", "Q"), method="write", choose=None):
    """The input written back, with the labels predicted in turn unless `choose` picks them."""
    request = Request(fields, label, labelled=False)
    sink, done = io.StringIO(), 0
    for table in read_all(reader, source_of(data), request):
        best = choose(table) if choose else np.arange(done, done + table.size) % len(labels)
        getattr(reader, method)(table, Predictions(labels, np.array(best, np.int32)), request, sink)
        done += table.size
    return sink.getvalue()
