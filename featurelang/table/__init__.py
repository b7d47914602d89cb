"""Examples as dictionary-coded columns."""

from featurelang.table.column import (
    MISSING,
    Column,
    Value,
    code_of_marker,
    marker_of_code,
    offsets_of,
    take_runs,
)
from featurelang.table.source import Source
from featurelang.table.spans import (
    DetectedScheme,
    Scheme,
    SpanCounts,
    Spans,
    count_spans,
    detect_scheme,
    find_spans,
    forbidden_transitions,
    precision_recall_f1,
)
from featurelang.table.table import Table
