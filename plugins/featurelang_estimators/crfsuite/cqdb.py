"""CRFsuite's table of names, the constant quark database.

It is a header, the offset and size of 256 hash tables, a record for each name (its number, its length, its
bytes and a NUL), the hash tables, and the offset of each number's record. Offsets count from the header.
"""

import struct
from collections.abc import Sequence

import numpy as np

from featurelang.runtime import Array, offsets_of, require

_HEADER = struct.Struct("<4s5I")
_RECORD = struct.Struct("<2I")
_BYTE_ORDER = 0x62445371
_TABLES = 256
_FIRST_RECORD = _HEADER.size + 8 * _TABLES


def words_at(content: bytes, offset: int, count: int) -> Array:
    require(offset + 4 * count <= len(content), "offset")
    return np.frombuffer(content, "<u4", count, offset).astype(np.int64)


def packed(numbers: Array | Sequence[int]) -> bytes:
    return np.asarray(numbers, "<u4").tobytes()


def read_names(content: bytes, count: int) -> list[bytes]:
    """Each must be in the hash tables, which makes those a checksum."""
    magic, size, _, order, _, backward = _HEADER.unpack_from(content)
    require(magic == b"CQDB" and order == _BYTE_ORDER and size <= len(content), "table of names")
    offsets, keys, end = words_at(content, backward, count), [], _FIRST_RECORD
    for number, offset in enumerate(offsets.tolist()):
        own, length = _RECORD.unpack_from(content, offset)
        require(own == number and offset == end and length > 0, "name")
        end = offset + _RECORD.size + length
        keys.append(content[end - length : end])
    slots = int(words_at(content, _HEADER.size, 2 * _TABLES)[1::2].sum())
    buckets = words_at(content, end, 2 * slots).reshape(-1, 2)
    listed = buckets[buckets[:, 1].argsort()][slots - count :]
    require(slots == 2 * count and np.array_equal(listed, np.column_stack([_hashes(keys), offsets])), "name")
    return [key[:-1] for key in keys]


def names_table(names: Sequence[bytes]) -> bytes:
    keys = [name + b"\0" for name in names]
    records = [_RECORD.pack(number, len(key)) + key for number, key in enumerate(keys)]
    offsets = _FIRST_RECORD + offsets_of(np.array(list(map(len, records)), np.int64))
    hashes = _hashes(keys)
    sizes = 2 * np.bincount(hashes % _TABLES, minlength=_TABLES)  # Half of the slots stay empty.
    tables = [[(0, 0)] * size for size in sizes.tolist()]
    for code, offset in zip(hashes.tolist(), offsets.tolist(), strict=False):
        table, slot = tables[code % _TABLES], code >> 8
        while table[slot % len(table)][1]:
            slot += 1
        table[slot % len(table)] = code, offset
    starts = offsets[-1] + 8 * offsets_of(sizes)
    backward = int(starts[-1])
    header = _HEADER.pack(b"CQDB", backward + 4 * len(keys), 0, _BYTE_ORDER, len(keys), backward * bool(keys))
    places = np.column_stack([np.where(sizes, starts[:-1], 0), sizes])
    return b"".join(
        [header, packed(places), *records, *(packed(np.array(x)) for x in tables), packed(offsets[:-1])]
    )


def _hashes(keys: Sequence[bytes]) -> Array:
    """Bob Jenkins's lookup3 with the seed 0. Keys with as many blocks of 12 bytes are hashed together."""
    lengths = np.array(list(map(len, keys)), np.int64)
    blocks, hashes = (lengths + 11) // 12, np.zeros(len(keys), np.int64)
    for count in np.unique(blocks).tolist():
        own = np.flatnonzero(blocks == count)
        words = (
            np.array([keys[at] for at in own.tolist()], f"S{12 * count}").view("<u4").reshape(-1, count, 3)
        )
        state = np.tile((lengths[own] + 0xDEADBEEF).astype(np.uint32), (3, 1))
        for block in range(count):
            for step, bits in enumerate((4, 6, 8, 16, 19, 4) if block else ()):
                x, y, z = (state[(step + row) % 3] for row in range(3))
                x[:] = (x - z) ^ _rotated(z, bits)
                z += y
            state += words[:, block].T
        for step, bits in enumerate((14, 11, 25, 16, 4, 14, 24)):
            x, y = state[(step + 2) % 3], state[(step + 1) % 3]
            x[:] = (x ^ y) - _rotated(y, bits)
        hashes[own] = state[2]
    return hashes


def _rotated(words: Array, bits: int) -> Array:
    return words << bits | words >> (32 - bits)
