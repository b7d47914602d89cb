"""The former place of `text.byte_spans`."""

from featurelang.table.text.byte_spans import *  # noqa: F403
