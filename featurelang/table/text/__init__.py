"""Vectorised splitting and coding of tokens. Not part of the plugin API: it may change in any release."""

from featurelang.table.text.byte_blocks import BLOCK, copy_block, copy_span, count_bytes, lowest_bit, mask_of
from featurelang.table.text.byte_spans import (
    MOST_BYTES,
    Spans,
    bytes_of,
    code_spans,
    code_texts,
    encode_texts,
    spans_between,
    splice,
)
from featurelang.table.text.lexicon import Lexicon, code_words, find_slot
from featurelang.table.text.splitting import (
    find_runs,
    find_words,
    split_characters,
    split_lines,
    split_runs,
)
