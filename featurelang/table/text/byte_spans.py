"""Stretches of UTF-8 text, coded and replaced without a Python object for each."""

from collections.abc import Collection, Sequence
from typing import Any

import numpy as np

from featurelang.runtime import (
    MISSING,
    Array,
    Codes,
    LimitError,
    Offsets,
    inline_kernel,
    kernel,
    offsets_of,
    parallel_map,
    thread_count,
)
from featurelang.table.column import Column
from featurelang.table.normal_form import normalised
from featurelang.table.text.byte_blocks import BLOCK, copy_span, lowest_bit, mask_of, word_at

Spans = Codes
"""A contiguous array of (start, end) rows, in bytes."""

Coded = tuple[Codes, Array, Spans]
"""A code for each span, the distinct texts with a NUL after each, and their spans."""

MOST_BYTES = 1 << 30
_SPANS_FOR_A_THREAD = 80_000
_MIXER, _OTHER_MIXER = np.uint64(0x9E3779B97F4A7C15), np.uint64(0xC2B2AE3D27D4EB4F)
_NUL = (0,)
_KEY = 16
_KEY_MASKS = np.array([divmod(256**length - 1, 1 << 64)[::-1] for length in range(_KEY)], np.uint64)
_FIRST_BITS = 14
_EVERY = np.empty(0, np.int64)
_NO_KEYS = np.empty((0, 3), np.uint64)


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


def encode_words(words: Sequence[str]) -> tuple[bytes, Spans]:
    """As `encode_texts`, for texts so short that a step for each costs more than searching them all."""
    data = "\0".join([*words, ""]).encode("utf-8", "surrogatepass")
    spans = np.empty((len(words), 2), np.int32)
    return (data, spans) if _find_nuls(bytes_of(data), spans) else encode_texts(words)


@kernel
def _find_nuls(text: Array, spans: Spans) -> bool:
    """Fills `spans` with what the NULs end. False if there are more, as a text holds one of its own."""
    count = start = 0
    for block in range(0, len(text), BLOCK):
        nuls = mask_of(text, block, _NUL)
        while nuls and count < len(spans):
            end = block + lowest_bit(nuls)
            spans[count, 0], spans[count, 1] = start, end
            count, start, nuls = count + 1, end + 1, nuls & nuls - 1
    return start == len(text)


def spans_between(starts: Array, ends: Array) -> Spans:
    spans = np.empty((len(starts), 2), np.int32)
    spans[:, 0], spans[:, 1] = starts, ends
    return spans


def code_spans(data: bytes, spans: Spans, picks: Offsets | None = None) -> Column:
    """The text of each span, or of those that `picks` numbers, coded in order of first appearance."""
    return decoded(intern_on_threads(bytes_of(data), spans, picks))


def code_texts(
    data: bytes, spans: Spans, picks: Offsets | None = None, missing: Collection[str] = ()
) -> Column:
    """`code_spans` in NFC, with the given marks as missing values."""
    column = normalised(code_spans(data, spans, picks))
    for mark in missing:
        if mark in (values := column.values):
            gone = values.index(mark)
            new_codes = np.insert(np.arange(len(values) - 1, dtype=np.int32), gone, MISSING)
            column = Column(column.translate(new_codes), [*values[:gone], *values[gone + 1 :]])
    return column


def intern_on_threads(text: Array, spans: Spans, picks: Offsets | None) -> Coded:
    parts = min(thread_count(), len(spans if picks is None else picks) // _SPANS_FOR_A_THREAD)
    if parts < 2:
        return intern_spans(text, spans, picks)
    shares = np.array_split(spans if picks is None else spans.take(picks, axis=0), parts)
    return merge_coded(parallel_map(lambda share: intern_spans(text, share), shares))


def intern_spans(text: Array, spans: Spans, picks: Offsets | None = None) -> Coded:
    codes = np.empty(len(spans if picks is None else picks), np.int32)
    done = count = 0
    bits, keys = _FIRST_BITS - 2, _NO_KEYS
    while done < len(codes):
        # Where nearly every text is new, the table goes at once to the size that holds them all.
        bits = min(32 if 10 * count > 9 * done else bits + 2, (8 * len(codes) - 1).bit_length() - 1)
        fewer, keys = keys, np.empty((min(1 << bits - 2, len(codes)), 3), np.uint64)
        if count:
            keys[:count] = fewer[:count]
        slots = np.zeros(1 << bits, np.uint32)
        done, count = _fill(
            text, spans, _EVERY if picks is None else picks, codes, done, count, bits, slots, keys
        )
    return codes, *_spell(text, keys, count)


def merge_coded(parts: Sequence[Coded]) -> Coded:
    """The parts in order."""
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
    return codes, distinct, spans


def decoded(coded: Coded) -> Column:
    """Only the distinct values become Python strings."""
    codes, distinct, spans = coded
    view = distinct.data
    texts = str(view, "utf-8", "surrogatepass").split("\0")[:-1]
    if len(texts) != len(spans):  # Some hold a NUL of their own.
        places = zip(*spans.T.tolist(), strict=True)
        texts = [str(view[start:end], "utf-8", "surrogatepass") for start, end in places]
    return Column(codes, texts)


def splice(data: bytes, spans: Spans, codes: Codes, texts: Sequence[str]) -> str:
    """`data` with `texts[codes[i]]` in place of span i. The spans are in order and do not overlap."""
    if len(codes) != len(spans):
        raise ValueError(f"{len(codes)} replacements for {len(spans)} spans")
    pieces, places = encode_texts(texts)
    chosen = places.take(codes, axis=0)
    spliced = np.empty(len(data) + int(np.diff(chosen).sum() - np.diff(spans).sum()) + BLOCK, np.uint8)
    _splice(bytes_of(data), spans, bytes_of(pieces), chosen, spliced)
    return str(spliced.data[:-BLOCK], "utf-8", "surrogatepass")


@inline_kernel
def _stirred(state: Any, word: Any) -> Any:
    state = (state ^ word) * _MIXER
    return state ^ state >> np.uint64(32)


@inline_kernel
def _home(low: Any, high: Any, bits: int) -> Any:
    return _stirred(low, high * _OTHER_MIXER) * _OTHER_MIXER >> np.uint64(64 - bits)


@inline_kernel
def _hash(text: Array, start: int, end: int) -> Any:
    """Of at least 16 bytes. Four chains of multiplications run side by side."""
    a, b, c, d = _MIXER, _OTHER_MIXER, ~_MIXER, ~_OTHER_MIXER
    while start + 32 < end:
        a, b = _stirred(a, word_at(text, start)), _stirred(b, word_at(text, start + 8))
        c, d = _stirred(c, word_at(text, start + 16)), _stirred(d, word_at(text, start + 24))
        start += 32
    start = min(start, end - 16)
    a, b = _stirred(a, word_at(text, start)), _stirred(b, word_at(text, start + 8))
    c, d = _stirred(c, word_at(text, end - 16)), _stirred(d, word_at(text, end - 8))
    return _stirred(_stirred(_stirred(_stirred(_MIXER, a), b), c), d)


@kernel
def _fill(
    text: Array, spans: Spans, picks: Offsets, codes: Codes, done: int, count: int,
    bits: int, slots: Array, keys: Array,
) -> tuple[int, int]:  # fmt: skip
    """Codes spans from `done` on, until `keys` is full, and gives the numbers of spans and of keys then.

    A key is two words that hold the text up to 15 bytes, or else its hash, and its length. A third tells
    where it first stood. The table of open addressing holds only codes, so that it can be sparse.
    """
    one, last = np.uint64(1), np.uint64(len(slots) - 1)
    for known in range(count):
        slot = _home(keys[known, 0], keys[known, 1], bits)
        while slots[slot]:
            slot = slot + one & last
        slots[slot] = known + 1
    for row in range(np.uint64(done), np.uint64(len(codes))):
        span = np.uint64(picks[row]) if len(picks) else np.uint64(row)
        start = int(np.int64(spans[span, 0]))
        length = spans[span, 1] - start
        if length < _KEY:
            low = word_at(text, start) & _KEY_MASKS[np.uint64(length), 0]
            high = word_at(text, start + 8) & _KEY_MASKS[np.uint64(length), 1] | np.uint64(length << 56)
        else:
            low, high = _hash(text, start, start + length), np.uint64(_KEY << 56 | length)
        slot = _home(low, high, bits)
        while slots[slot]:
            code = slots[slot] - one
            unlike = keys[code, 0] ^ low | keys[code, 1] ^ high
            if length >= _KEY and not unlike:
                first = np.int64(keys[code, 2] >> np.uint64(32))
                unlike = word_at(text, start + length - 8) ^ word_at(text, first + length - 8)
                for index in range(0, length - 8, 8):
                    unlike |= word_at(text, start + index) ^ word_at(text, first + index)
            if not unlike:
                break
            slot = slot + one & last
        if not slots[slot]:
            if count == len(keys):
                return int(np.int64(row)), count
            keys[count, 0], keys[count, 1], keys[count, 2] = low, high, start << 32 | length
            count += 1
            slots[slot] = count
        codes[row] = slots[slot] - one
    return len(codes), count


@kernel
def _spell(text: Array, keys: Array, count: int) -> tuple[Array, Spans]:
    """The texts of the first `count` keys, and their spans."""
    places = np.empty((count, 2), np.int32)
    size = 0
    for code in range(count):
        places[code, 0], places[code, 1] = size, size + np.int32(keys[code, 2])
        size = places[code, 1] + 1
    distinct = np.empty(size + BLOCK, np.uint8)
    for code in range(count):
        start = int(np.int64(keys[code, 2] >> np.uint64(32)))
        end = start + places[code, 1] - places[code, 0]
        distinct[copy_span(text, start, end, distinct, places[code, 0])] = 0
    return distinct[:size], places


@kernel
def _splice(text: Array, spans: Spans, pieces: Array, chosen: Spans, spliced: Array) -> None:
    size = copied = 0
    for index in range(len(spans)):
        size = copy_span(text, copied, spans[index, 0], spliced, size)
        size = copy_span(pieces, chosen[index, 0], chosen[index, 1], spliced, size)
        copied = spans[index, 1]
    copy_span(text, copied, len(text), spliced, size)
