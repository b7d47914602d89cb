"""The bytes of a CRFsuite model.

A header gives the offsets of five chunks: the features, the names of the labels and of the attributes, and
for each label and each attribute the features that start from it. All numbers are little-endian.
"""

import struct
from dataclasses import dataclass
from itertools import accumulate

import numpy as np

from featurelang.runtime import Array, LimitError, ModelFileError, offsets_of, require, take_runs
from featurelang_estimators.crfsuite.cqdb import names_table, packed, read_names, words_at

MAGIC = b"lCRF"
STATE, TRANSITION = 0, 1
FEATURE = np.dtype([("kind", "<u4"), ("source", "<u4"), ("label", "<u4"), ("weight", "<f8")])
"""The source is an attribute, or for a transition the label before."""

_HEADER = struct.Struct("<4sI4s9I")
_CHUNK = struct.Struct("<4s2I")
_TYPE, _VERSION = b"FOMC", 100
_LARGEST_WEIGHT = 1e30


@dataclass(frozen=True, eq=False)
class CrfsuiteFile:
    labels: list[bytes]
    attributes: list[bytes]
    features: Array

    @staticmethod
    def of(content: bytes) -> "CrfsuiteFile":
        try:
            return _parsed(content)
        except struct.error:
            raise ModelFileError("the model file is damaged: a part of it lies past its end") from None

    def __bytes__(self) -> bytes:
        size = _CHUNK.size + self.features.nbytes
        chunks = [_CHUNK.pack(b"FEAT", size, len(self.features)) + self.features.tobytes()]
        chunks += names_table(self.labels), names_table(self.attributes)
        chunks[-1] += bytes(-sum(map(len, chunks)) % 4)
        for magic, kind, names in (b"LFRF", TRANSITION, self.labels), (b"AFRF", STATE, self.attributes):
            chunks.append(self._references(magic, kind, len(names), _HEADER.size + sum(map(len, chunks))))
        *offsets, size = accumulate(map(len, chunks), initial=_HEADER.size)
        if size >= 2**32:
            raise LimitError("a CRFsuite model cannot be larger than 4 GB")
        counts = len(self.features), len(self.labels), len(self.attributes)
        return b"".join([_HEADER.pack(MAGIC, size, _TYPE, _VERSION, *counts, *offsets), *chunks])

    def by_source(self, kind: int, count: int) -> tuple[Array, Array]:
        """How many features of this kind each source has, and their numbers in the order of the sources."""
        own = np.flatnonzero(self.features["kind"] == kind)
        sources = self.features["source"][own]
        require((sources < count).all(), "features")
        return np.bincount(sources, minlength=count), own[sources.argsort(kind="stable")]

    def _references(self, magic: bytes, kind: int, count: int, offset: int) -> bytes:
        """The offset of each source's list, and then the lists, each led by its length."""
        sizes, numbers = self.by_source(kind, count)
        lists = np.insert(numbers, offsets_of(sizes)[:-1], sizes)
        body = packed(offset + _CHUNK.size + 4 * (count + offsets_of(sizes + 1)[:-1])) + packed(lists)
        return _CHUNK.pack(magic, _CHUNK.size + len(body), count) + body


def _parsed(content: bytes) -> CrfsuiteFile:
    magic, size, model_type, version, _, labels, attributes, *offsets = _HEADER.unpack_from(content)
    require((magic, model_type, version) == (MAGIC, _TYPE, _VERSION), "header")
    if size != len(content):
        raise ModelFileError(f"the model file is damaged: it has {len(content):,} bytes, and not {size:,}")
    if not labels:
        raise ModelFileError("this CRFsuite model has no labels", hint="Was it trained on no data?")
    magic, size, count = _CHUNK.unpack_from(content, offsets[0])
    is_whole = size == _CHUNK.size + count * FEATURE.itemsize and offsets[0] + size <= len(content)
    require(magic == b"FEAT" and is_whole, "features")
    features = np.frombuffer(content, FEATURE, count, offsets[0] + _CHUNK.size)
    require((features["kind"] <= TRANSITION).all() and (features["label"] < labels).all(), "features")
    require((np.abs(features["weight"]) < _LARGEST_WEIGHT).all(), "weights")
    names = read_names(content[offsets[1] :], labels), read_names(content[offsets[2] :], attributes)
    file = CrfsuiteFile(*names, features)
    for kind, sources, offset in (TRANSITION, labels, offsets[3]), (STATE, attributes, offsets[4]):
        _check_references(content, offset, *file.by_source(kind, sources))
    return file


def _check_references(content: bytes, offset: int, sizes: Array, numbers: Array) -> None:
    """CRFsuite goes by these lists, so they must say what the features do."""
    words = words_at(content, offset, _CHUNK.unpack_from(content, offset)[1] // 4)
    starts = (words_at(content, offset + _CHUNK.size, len(sizes)) - offset) // 4
    require(((starts >= 0) & (starts + sizes < len(words))).all(), "lists of features")
    bounds = np.column_stack([starts + 1, starts + 1 + sizes]).ravel()
    listed = words[take_runs(bounds, 2 * np.arange(len(sizes)))[0]]
    require(np.array_equal(words[starts], sizes) and np.array_equal(listed, numbers), "lists of features")
