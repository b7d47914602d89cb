"""Stretches of UTF-8 text, coded and replaced without a Python object for each."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from featurelang.runtime import (
    Array,
    Codes,
    Deferred,
    LimitError,
    inline_kernel,
    kernel,
    parallel_map,
    thread_count,
)
from featurelang.table.column import Column, offsets_of

Spans = Codes
"""A contiguous array of (start, end) rows, in bytes."""

Coded = tuple[Codes, Array, Spans]
"""A code for each span, the distinct texts with a NUL after each, and their spans."""

MOST_BYTES = 1 << 30
_SPANS_FOR_A_THREAD = 200_000
_MIXER = np.uint64(0x9E3779B97F4A7C15)


def bytes_of(data: bytes) -> Array:
    """What kernels take for text."""
    if len(data) > MOST_BYTES:
        raise LimitError("one text or sequence is longer than 1 GB", hint="Cut it into shorter ones.")
    return np.frombuffer(data, np.uint8)


def encode_texts(texts: Sequence[str]) -> tuple[bytes, Spans]:
    """The texts end to end, and where each is."""
    encoded = [text.encode("utf-8", "surrogatepass") for text in texts]
    if len(encoded) == 1:
        return encoded[0], np.array([[0, len(encoded[0])]], np.int32)
    bounds = offsets_of(np.fromiter(map(len, encoded), np.int64, len(encoded)))
    return b"".join(encoded), spans_between(bounds[:-1], bounds[1:])


def spans_between(starts: Array, ends: Array) -> Spans:
    spans = np.empty((len(starts), 2), np.int32)
    spans[:, 0], spans[:, 1] = starts, ends
    return spans


def code_spans(data: bytes, spans: Spans) -> Column:
    """The text of each span, coded in order of first appearance."""
    text = bytes_of(data)
    parts = min(thread_count(), len(spans) // _SPANS_FOR_A_THREAD)
    shares = np.array_split(spans, parts) if parts > 1 else [spans]
    return merge_coded(parallel_map(lambda share: intern_spans(text, share), shares))


def intern_spans(text: Array, spans: Spans) -> Coded:
    codes = np.empty(len(spans), np.int32)
    return codes, *_intern(text, spans, codes)


def merge_coded(parts: Sequence[Coded]) -> Column:
    """One column of the parts in order. Only its distinct values become Python strings."""
    codes, distinct, spans = parts[0]
    if len(parts) > 1:
        bases = offsets_of(np.array([len(part[1]) for part in parts])).tolist()
        moved = np.concatenate([part[2] + base for part, base in zip(parts, bases, strict=False)])
        merged, distinct, spans = intern_spans(bytes_of(b"".join(part[1].data for part in parts)), moved)
        codes = np.empty(sum(len(part[0]) for part in parts), np.int32)
        row = value = 0
        for local, _, values in parts:
            merged[value:].take(local, out=codes[row : row + len(local)], mode="clip")
            row, value = row + len(local), value + len(values)
    texts = str(distinct.data, "utf-8", "surrogatepass").split("\0")
    texts.pop()
    if len(texts) != len(spans):  # Some hold a NUL of their own.
        texts = [str(distinct.data[start:end], "utf-8", "surrogatepass") for start, end in spans.tolist()]
    return Column(codes, texts)


def splice(data: bytes, spans: Spans, codes: Codes, texts: Sequence[str]) -> str:
    """`data` with `texts[codes[i]]` in place of span i. The spans are in order and do not overlap."""
    if len(codes) != len(spans):
        raise ValueError(f"{len(codes)} replacements for {len(spans)} spans")
    pieces, places = encode_texts(texts)
    chosen = places.take(codes, axis=0)
    spliced = np.empty(len(data) + int(np.diff(chosen).sum() - np.diff(spans).sum()), np.uint8)
    _splice(bytes_of(data), spans, bytes_of(pieces), chosen, spliced)
    return str(spliced.data, "utf-8", "surrogatepass")


def _build_word_at() -> Any:
    from numba import types
    from numba.extending import intrinsic

    def word_at(_: Any, text: Any, position: Any) -> tuple[Any, Callable[..., Any]]:
        def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            array = context.make_array(signature.args[0])(context, builder, arguments[0])
            pointer_type = context.get_value_type(types.uint64).as_pointer()
            return builder.load(
                builder.bitcast(builder.gep(array.data, [arguments[1]]), pointer_type), align=1
            )

        return types.uint64(text, types.int64), generate

    return intrinsic(word_at)


_word_at = Deferred(_build_word_at)
"""The eight bytes at any position of a text, as one little-endian number."""


@inline_kernel
def _key(text: Array, start: int, length: int) -> Any:
    """A non-zero number that holds the length, and the text itself up to 7 bytes or else its hash."""
    word = np.uint64(0)
    if length >= 8:
        for position in range(start, start + length - 8, 8):
            word = (word ^ _word_at(text, position)) * _MIXER
            word ^= word >> np.uint64(32)
        word = (word ^ _word_at(text, start + length - 8)) * _MIXER
        return np.uint64(1 << 31 | length) << np.uint64(32) | word >> np.uint64(32)
    if start + 8 <= len(text):
        word = _word_at(text, start) & np.uint64((1 << 8 * length) - 1)
    else:
        for index in range(length):
            word |= np.uint64(text[start + index]) << np.uint64(8 * index)
    return word | np.uint64(length + 1 << 56)


@inline_kernel
def _home(key: Any, bits: int) -> Any:
    return np.int64((key ^ key >> np.uint64(32)) * _MIXER >> np.uint64(64 - bits))


@kernel
def _intern(text: Array, spans: Spans, codes: Codes) -> tuple[Array, Spans]:
    """Open addressing. A slot is a key, then where its text first stood and its code in one number."""
    firsts = np.empty(len(spans), np.int32)
    count = size = done = 0
    bits = 5
    slots = np.zeros((0, 2), np.uint64)
    while done < len(spans):
        # Where nearly every text is new, the table goes at once to the size that holds them all.
        bits += 2
        while count > 1000 and 10 * count > 9 * done and 1 << bits <= 2 * len(spans):
            bits += 1
        while bits > 2 and 1 << bits - 1 > 2 * len(spans) + 2:
            bits -= 1
        mask = (1 << bits) - 1
        smaller, slots = slots, np.zeros((mask + 1, 2), np.uint64)
        for old in range(len(smaller)):
            if smaller[old, 0]:
                slot = _home(smaller[old, 0], bits)
                while slots[slot, 0]:
                    slot = slot + 1 & mask
                slots[slot, 0], slots[slot, 1] = smaller[old, 0], smaller[old, 1]
        while done < len(spans) and 2 * count < mask:
            start = int(np.int64(spans[done, 0]))
            length = spans[done, 1] - start
            key = _key(text, start, length)
            slot = _home(key, bits)
            while slots[slot, 0]:
                if slots[slot, 0] == key:
                    if length < 8:
                        break
                    first = np.int64(slots[slot, 1] >> np.uint64(32))
                    unlike = _word_at(text, start + length - 8) ^ _word_at(text, first + length - 8)
                    for index in range(0, length - 8, 8):
                        unlike |= _word_at(text, start + index) ^ _word_at(text, first + index)
                    if not unlike:
                        break
                slot = slot + 1 & mask
            if not slots[slot, 0]:
                slots[slot, 0], slots[slot, 1] = key, start << 32 | count
                firsts[count] = done
                count += 1
                size += length + 1
            codes[done] = np.int32(slots[slot, 1])
            done += 1
    distinct = np.zeros(size, np.uint8)
    places = np.empty((count, 2), np.int32)
    size = 0
    for code in range(count):
        places[code, 0] = size
        size = copy_span(text, spans[firsts[code], 0], spans[firsts[code], 1], distinct, size)
        places[code, 1] = size
        size += 1
    return distinct, places


@inline_kernel
def copy_span(text: Array, start: int, end: int, target: Array, position: int) -> int:
    """For kernels: copies `text[start:end]` to a position of `target`, and gives the position after it."""
    for index in range(end - start):
        target[np.uint64(position + index)] = text[np.uint64(start + index)]
    return position + end - start


@kernel
def _splice(text: Array, spans: Spans, pieces: Array, chosen: Spans, spliced: Array) -> None:
    size = copied = 0
    for index in range(len(spans)):
        size = copy_span(text, copied, spans[index, 0], spliced, size)
        size = copy_span(pieces, chosen[index, 0], chosen[index, 1], spliced, size)
        copied = spans[index, 1]
    copy_span(text, copied, len(text), spliced, size)
