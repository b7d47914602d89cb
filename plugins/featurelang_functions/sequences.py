"""Functions that read across a sequence."""

from itertools import repeat
from weakref import WeakKeyDictionary

import numpy as np

from featurelang.plugin import Numbers, Option, Texts, Values, sequential
from featurelang.runtime import MISSING, Bools, Codes, Offsets, kernel
from featurelang.table import Column, Table
from featurelang_functions.text import at_least_one

_MOST_NEIGHBOURS = 500_000_000
_PHRASE_TAGS = ("O", "B", "I")


@kernel
def _places(starts: Offsets, from_end: bool, places: Codes) -> int:
    """Fills in how many rows of its sequence stand before each row, or after it. Returns the longest's."""
    longest = 0
    for sequence in range(len(starts) - 1):
        first, end = starts[sequence], starts[sequence + 1]
        longest = max(longest, end - first)
        for row in range(first, end):
            places[row] = end - 1 - row if from_end else row - first
    return longest


@sequential
def position(from_end: Option[bool] = False, *, table: Table) -> Numbers:
    """The place in the sequence, counting from 1."""
    assert table.starts is not None
    codes = np.empty(table.size, np.int32)
    return Column(codes, np.arange(1.0, _places(table.starts, from_end, codes) + 1).tolist())


@kernel
def _neighbours(starts: Offsets, size: int, offsets: Offsets, rows: Offsets) -> int:
    """Counts the rows up to `size` places from each row. Given room for them, it lists them too."""
    count = offsets[0] = 0
    for sequence in range(len(starts) - 1):
        for row in range(starts[sequence], starts[sequence + 1]):
            first, end = max(row - size, starts[sequence]), min(row + size + 1, starts[sequence + 1])
            for other in range(first, end - 1 if len(rows) else first):
                rows[count + other - first] = other + (other >= row)
            offsets[row + 1] = count = count + end - first - 1
    return count


@sequential
def window(x: Values, size: int, *, table: Table) -> Values:
    """The bag of the values up to `size` places before and after this one."""
    at_least_one("size", size)
    assert table.starts is not None
    reach, offsets = min(size, table.size), np.empty(table.size + 1, np.int64)
    if (count := _neighbours(table.starts, reach, offsets, offsets[:0])) > _MOST_NEIGHBOURS:
        raise ValueError(f"windows of size {size} hold {count:,} values here; choose a smaller size")
    rows = np.empty(count, np.int64)
    _neighbours(table.starts, reach, offsets, rows)
    near = x.take(rows)
    return Column(near.codes, x.values, offsets if near.offsets is None else near.offsets[offsets])


class _Trie:
    """Entries as paths of numbered words. Node 0 is the root, and edge i leads to node i + 1."""

    def __init__(self, entries: frozenset[str]) -> None:
        self.words: dict[str, int] = {}
        children: dict[int, int] = {}
        ends = []
        for entry in entries:
            node = 0
            for word in entry.split():
                edge = node << 32 | self.words.setdefault(word, len(self.words))
                node = children.setdefault(edge, len(children) + 1)
            ends.append(node)
        edges = np.fromiter(children, np.int64, len(children))
        order = np.argsort(edges)
        self.edges, self.targets = edges[order], order + 1
        self.is_entry = np.zeros(len(edges) + 1, np.bool_)
        self.is_entry[ends] = True


_tries: WeakKeyDictionary[frozenset[str], _Trie] = WeakKeyDictionary()


@kernel
def _tag_phrases(words: Codes, starts: Offsets, edges: Offsets, targets: Offsets, is_entry: Bools) -> Codes:
    tags = np.zeros(len(words), np.int32)
    for sequence in range(len(starts) - 1):
        first, last = starts[sequence], starts[sequence + 1]
        while first < last:
            node, end = 0, first
            for row in range(first, last):
                if words[row] < 0:
                    break
                edge = node << 32 | words[row]
                found = np.searchsorted(edges, edge)
                if found == len(edges) or edges[found] != edge:
                    break
                node = targets[found]
                if is_entry[node]:
                    end = row + 1
            for row in range(first, end):
                tags[row] = 1 if row == first else 2
            first = max(end, first + 1)
    return tags


@sequential
def phrases(x: Texts, entries: frozenset[str], *, table: Table) -> Texts:
    """B at the first word of an entry of the set, I at its other words, and O outside any entry."""
    if x.offsets is not None:
        raise ValueError("phrases needs one token for each example, not a bag")
    assert table.starts is not None
    trie = _tries.get(entries) or _tries.setdefault(entries, _Trie(entries))
    numbers = np.fromiter(map(trie.words.get, x.values, repeat(MISSING)), np.int32, len(x.values))
    tags = _tag_phrases(x.translate(numbers), table.starts, trie.edges, trie.targets, trie.is_entry)
    return Column(np.where(x.codes < 0, x.codes, tags), _PHRASE_TAGS)
