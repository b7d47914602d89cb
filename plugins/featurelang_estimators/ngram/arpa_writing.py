"""Writing a back-off model as an ARPA file."""

import math
import re
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, BinaryIO

import numpy as np

from featurelang.runtime import (
    Array,
    Codes,
    FeaturelangError,
    Offsets,
    Singles,
    inline_kernel,
    kernel,
    offsets_of,
    parallel_map,
    pieces_of,
    progress,
    release_pages,
    thread_count,
)
from featurelang.sparse import BackoffModel
from featurelang.table.text import BLOCK, copy_block, copy_span

START_OF_TEXT = "<s>"
LOG_ZERO = -99.0

# Other readers take <UNK> for the unknown word.
_UNWRITABLE = re.compile(r"[ \t\r\n\0]|\A(<UNK>)?\Z")
_LINES = 2**15
_BUFFER = 2**21
_NUMBER_ROOM = 64 + BLOCK
_LOG10_E = 1 / math.log(10)
_TAB, _NEWLINE, _MINUS, _POINT, _ZERO = b"\t\n-.0"


def write_arpa(model: BackoffModel, vocabulary: Sequence[str], file: BinaryIO) -> None:
    """Writes nothing unless the whole model can be written."""
    _check(model, vocabulary)
    spellings = [f"{word} ".encode(errors="replace") for word in (*vocabulary, START_OF_TEXT)]
    text = np.frombuffer(b"".join(spellings), np.uint8)
    offsets = offsets_of(np.fromiter(map(len, spellings), np.int64))
    room = model.trie.order * max(map(len, spellings)) + _NUMBER_ROOM
    quads = np.frombuffer("".join(f"{n:04}" for n in range(10_000)).encode(), np.uint8)
    arrays = (model.trie.words, model.trie.starts, model.log_probs, model.backoffs, text, offsets, quads)
    bounds = model.trie.bounds

    def lines(order: int, first: int) -> list[Any]:
        last = min(first + _LINES, bounds[order])
        pieces: list[Any] = [b"\n\\%d-grams:\n" % order] if first == bounds[order - 1] else []
        while first < last:
            buffer = np.empty(_BUFFER + room, np.uint8)
            first, size = _format(*arrays, order, first, last, buffer)
            pieces.append(buffer[:size].data)
        return pieces

    jobs: list[Callable[[], Any]] = [
        partial(lines, order, first)
        for order in range(1, len(bounds))
        for first in range(bounds[order - 1], max(bounds[order], bounds[order - 1] + 1), _LINES)
    ]
    header = "".join(f"ngram {order}={size}\n" for order, size in enumerate(np.diff(bounds), 1))
    ready: list[Any] = [f"\\data\\\n{header}".encode()]
    step = 4 * thread_count()
    for first in range(0, len(jobs), step):
        # One thread writes the last batch while the others format the next.
        batch: list[Any] = [partial(file.writelines, ready), *jobs[first : first + step]]
        _, *made = parallel_map(lambda job: job(), batch)
        ready = [piece for pieces in made for piece in pieces]
        release_pages()
        progress("Writing", min(first + step, len(jobs)), len(jobs))
    file.writelines([*ready, b"\n\\end\\\n"])


def _check(model: BackoffModel, vocabulary: Sequence[str]) -> None:
    for word in filter(_UNWRITABLE.search, vocabulary):
        hint = "Its words are split at spaces, tabs and line ends. Replace the token, or keep the model file."
        raise FeaturelangError(f"ARPA cannot hold the token {word!r}", hint=hint)
    start = model.trie.bins
    parts = model.log_probs[:start], model.log_probs[start + 1 :], model.backoffs
    if not all(
        math.isfinite(least) for least in (x.min() for part in parts for x in pieces_of(part, _BUFFER))
    ):
        message = "ARPA cannot express this smoother, which gives some words a probability of zero"
        raise FeaturelangError(message, hint="Train with any smoother but mle.")


@inline_kernel
def _put_number(out: Array, at: int, natural_log: float, quads: Array) -> int:
    """Writes it in base 10 with seven decimals, and returns where it ends."""
    number = natural_log * _LOG10_E
    number = number if abs(number) < 1e9 else LOG_ZERO
    out[np.uint64(at)] = _MINUS
    at += number < 0
    scaled = np.uint64(abs(number) * 1e7 + 0.5)
    if scaled >= 10**8:
        tens, digits = np.int64(scaled) // 10**8, 1
        while tens >= 10**digits:
            digits += 1
        for place in range(digits):
            out[at + digits - 1 - place] = _ZERO + tens // 10**place % 10
        at += digits
        scaled %= np.uint64(10**8)
    high, low = np.int64(scaled // np.uint64(10_000)), np.int64(scaled % np.uint64(10_000))
    copy_block(quads, 4 * high, out, at + 1)
    copy_block(quads, 4 * low, out, at + 5)
    out[np.uint64(at)] = quads[np.uint64(4 * high)]
    out[np.uint64(at + 1)] = _POINT
    return at + 9


@kernel
def _format(
    words: Codes,
    starts: Codes,
    log_probs: Singles,
    backoffs: Singles,
    text: Array,
    offsets: Offsets,
    quads: Array,
    order: int,
    first: int,
    last: int,
    out: Array,
) -> tuple[int, int]:
    """Formats nodes until `out` is nearly full. Returns the next node and the number of bytes."""
    # Words by lines: each line's ancestors are found a whole order at a time.
    grams = np.empty((order, last - first), np.uint32)
    nodes = np.arange(first, last)
    for place in range(order - 1, -1, -1):
        for line in range(len(nodes)):
            grams[place, line] = min(max(words[np.uint32(nodes[line])], 0), len(offsets) - 2)
        if place:
            parent = min(max(np.searchsorted(starts, nodes[0], side="right") - 1, 0), len(starts) - 2)
            for line in range(len(nodes)):
                while parent < len(starts) - 2 and starts[np.uint32(parent + 1)] <= nodes[line]:
                    parent += 1
                nodes[line] = parent
    at = 0
    for node in range(first, last):
        if at > _BUFFER:
            return node, at
        at = _put_number(out, at, min(log_probs[np.uint32(node)], 0), quads)
        out[np.uint64(at)] = _TAB
        at += 1
        for place in range(order):
            word = grams[place, np.uint32(node - first)]
            at = copy_span(text, offsets[word], offsets[word + np.uint32(1)], out, at)
        # SRILM drops an n-gram whose history has no back-off, so a history gets one even if it is 0.
        if node < len(backoffs) and (backoffs[np.uint32(node)] != 0 or starts[node] < starts[node + 1]):
            out[np.uint64(at - 1)] = _TAB
            at = _put_number(out, at, backoffs[np.uint32(node)], quads) + 1
        out[np.uint64(at - 1)] = _NEWLINE
    return last, at
