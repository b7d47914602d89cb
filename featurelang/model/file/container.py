"""The bytes of a model file: a JSON tree and aligned arrays, all under checksums.

    magic (8 bytes) | version (u32) | header length (u64) | header checksum (u64) | header | arrays

Numbers are little-endian. The header is `{"tree": …, "arrays": […]}`. Each array is null in the tree,
and its entry gives its path there, its type, its shape and a checksum of each 16 MiB. Zeros pad each
array's start to a multiple of 64 bytes. Nothing in a file is code.
"""

import json
import struct
from collections.abc import Mapping
from math import prod
from mmap import ACCESS_COPY, mmap
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
from xxhash import xxh3_64_intdigest

from featurelang.model.file.migrations import migrated
from featurelang.runtime import (
    Array,
    ModelFileError,
    PluginError,
    State,
    parallel_map,
    pieces_of,
    release_pages,
    require,
)

VERSION = 2
MAGIC = b"\x89FLM\r\n\x1a\n"
_PREFIX = struct.Struct("<8sIQQ")
_ALIGNMENT = 64
_PIECE = 16 << 20
_NUMERIC = "biuf"
_PLAIN = {str, float, int, bool}


def _checksums(array: Array) -> list[int]:
    def checksum(start: int) -> int:
        release_pages()
        return xxh3_64_intdigest(content[start : start + _PIECE])

    content = array.reshape(-1).view(np.uint8).data
    return parallel_map(checksum, range(0, len(content), _PIECE))


def _without_arrays(node: Any, path: list[str | int], found: list[tuple[list[str | int], Array]]) -> Any:
    if node is None or type(node) in _PLAIN:
        return node
    if isinstance(node, np.ndarray) and node.dtype.kind in _NUMERIC:
        found.append((path, node.astype(node.dtype.newbyteorder("<"), order="C", copy=False)))
        return None
    if isinstance(node, Mapping):
        return {str(key): _without_arrays(value, [*path, str(key)], found) for key, value in node.items()}
    if isinstance(node, list | tuple) and not set(map(type, node)) <= _PLAIN:
        return [_without_arrays(value, [*path, index], found) for index, value in enumerate(node)]
    return node.item() if isinstance(node, np.generic) else node


def write_state(state: State, file: BinaryIO) -> None:
    found: list[tuple[list[str | int], Array]] = []
    tree = _without_arrays(state, [], found)
    entries = [
        {"path": path, "type": array.dtype.str, "shape": array.shape, "checksums": _checksums(array)}
        for path, array in found
    ]
    try:
        # Escaped, two surrogates side by side would be read back as one character.
        text = json.dumps({"tree": tree, "arrays": entries}, separators=(",", ":"), ensure_ascii=False)
        header = text.encode("utf-8", "surrogatepass")
    except TypeError as error:
        hint = "A plugin's state may hold only JSON values and NumPy arrays of numbers."
        raise PluginError(f"the model cannot be saved: {error}", hint=hint) from None
    position = file.write(_PREFIX.pack(MAGIC, VERSION, len(header), xxh3_64_intdigest(header)) + header)
    for _, array in found:
        position += file.write(bytes(-position % _ALIGNMENT))
        position += sum(file.write(x.data) for x in pieces_of(array.reshape(-1).view(np.uint8), _PIECE))


def read_state(path: Path, mapped: bool = False) -> State | None:
    """None if the file is not of this kind at all. The arrays of a `mapped` file stay views of it."""
    try:
        with path.open("rb") as file:
            prefix = file.read(_PREFIX.size)
            if not prefix or not MAGIC.startswith(prefix[: len(MAGIC)]):
                return None
            if mapped:
                # Copy-on-write keeps the arrays writable, so kernels need no second, read-only version.
                content = np.frombuffer(mmap(file.fileno(), 0, access=ACCESS_COPY), np.uint8)
            else:
                file.seek(0)
                content = np.fromfile(file, np.uint8)
    except OSError as error:
        raise ModelFileError(f"cannot read the model: {error.strerror}") from None
    return _parsed(content)


def state_of(content: bytes) -> State:
    """What `write_state` wrote."""
    require(content.startswith(MAGIC), "signature")
    return _parsed(np.frombuffer(content, np.uint8).copy())


def _parsed(content: Array) -> State:
    _require_length(content, _PREFIX.size)
    _, version, length, checksum = _PREFIX.unpack(content[: _PREFIX.size].tobytes())
    if version > VERSION:
        message = f"the model has format version {version}, and this featurelang reads up to {VERSION}"
        raise ModelFileError(message, hint="Upgrade featurelang.")
    position = _PREFIX.size + length
    _require_length(content, position)
    text = content[_PREFIX.size : position].tobytes()
    require(version and xxh3_64_intdigest(text) == checksum, "checksum")
    header = json.loads(text)
    arrays = []
    for entry in header["arrays"]:
        dtype, shape = np.dtype(entry["type"]), entry["shape"]
        require(
            dtype.kind in _NUMERIC and all(isinstance(size, int) and size >= 0 for size in shape), "array"
        )
        start = position + -position % _ALIGNMENT
        require(not content[position:start].any(), "padding")
        position = start + prod(shape) * dtype.itemsize
        _require_length(content, position)
        arrays.append(content[start:position].view(dtype).reshape(shape))
        parent = header["tree"]
        for key in entry["path"][:-1]:
            parent = parent[key]
        parent[entry["path"][-1]] = arrays[-1]
    require(position == len(content), "length")
    require(list(map(_checksums, arrays)) == [entry["checksums"] for entry in header["arrays"]], "checksum")
    return migrated(dict(header["tree"]), version)


def _require_length(content: Array, length: int) -> None:
    if len(content) < length:
        raise ModelFileError("the model file is cut short", hint="Copy it again, or train it again.")
