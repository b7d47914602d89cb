"""What forward-backward works on: sequences with their scores, and room for its messages."""

from typing import NamedTuple

from featurelang.runtime import Codes, Floats, Offsets, Singles
from featurelang.sparse.vectors import aligned_zeros

SPARE_ROWS = 4
"""Between the factors and the messages: zeros for products that overrun a table, and a last for sums."""


class Chains(NamedTuple):
    """Sequences with their scores, in flat arrays of padded rows."""

    label_count: int
    width: int
    starts: Offsets
    weights: Floats
    """What each sequence's marginals and edge counts are multiplied by."""
    patterns: Codes
    """Each row's table of `edges`."""
    edges: Singles
    states: Singles
    """Forward-backward replaces them by the marginals."""
    counts: Floats
    """Shaped as `edges`, or empty. The expected counts are added to them."""
    log_z: Floats


def chain_room(label_count: int, width: int, longest: int, patterns: int, rows: int = 0) -> Singles:
    """Working memory for forward-backward. To count edges it keeps the messages of all the `rows`.

    It holds the factor of each edge, the `SPARE_ROWS`, and then each row's forward and onward message, which
    both include its own state factor. The backward messages of one sequence, which do not, come after them.
    """
    tables, messages = max(patterns, 1) * (label_count + 1), 2 * max(rows, longest) + longest
    return aligned_zeros((tables + SPARE_ROWS + messages) * width + longest)
