"""Examples as dictionary-coded columns."""

from featurelang.table.chunks import Chunk, Chunks, after_blank_line, after_line, after_sequence
from featurelang.table.column import (
    Column,
    Value,
    bags_of,
    code_of_marker,
    missing_column,
)
from featurelang.table.field_names import fold_name, match_fields
from featurelang.table.normal_form import compose, normalised, without_blanks
from featurelang.table.numbers import NumberColumn
from featurelang.table.python.attributes import ATTRIBUTE, attribute_table, summed_attributes, without_zeros
from featurelang.table.python.containers import Unpacker, listed
from featurelang.table.python.frames import frame_columns, is_frame
from featurelang.table.python.records import record_columns
from featurelang.table.python.shapes import SKIPPED, table_from_python
from featurelang.table.python.values import column_of_values, text_of, well_formed
from featurelang.table.scripts import UNSPACED_SCRIPTS
from featurelang.table.sequences import Locate, run_locator, starts_by
from featurelang.table.source import Source
from featurelang.table.spellings import tag_number, with_tag_names
from featurelang.table.spreadsheets import delimited_text, is_formula
from featurelang.table.table import Table, concatenate_columns, merge_values
from featurelang.table.text import MOST_BYTES

# The stable plugin API, which docs/reference.md describes. The other names are internal.
__all__ = ["Chunks", "Column", "Source", "Table", "normalised"]
