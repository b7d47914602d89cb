"""The built-in readers."""

from featurelang.plugin import Named, hookimpl
from featurelang_readers.columns.conllu import Conllu
from featurelang_readers.columns.plain import Columns
from featurelang_readers.lines.crfsuite import Crfsuite
from featurelang_readers.lines.fasttext import FastText
from featurelang_readers.lines.tagged import Tagged
from featurelang_readers.records.delimited import Csv
from featurelang_readers.records.folders import Folders
from featurelang_readers.records.jsonl import Jsonl
from featurelang_readers.records.parquet import Parquet
from featurelang_readers.records.xlsx import Xlsx
from featurelang_readers.spans.entities import Entities
from featurelang_readers.spans.segments import Segments
from featurelang_readers.text.boundaries import Boundaries
from featurelang_readers.text.running_text import Characters, Tokens


@hookimpl
def featurelang_readers() -> Named:
    return {
        "boundaries": Boundaries,
        "characters": Characters,
        "columns": Columns,
        "conllu": Conllu,
        "crfsuite": Crfsuite,
        "csv": Csv,
        "entities": Entities,
        "fasttext": FastText,
        "folders": Folders,
        "jsonl": Jsonl,
        "parquet": Parquet,
        "segments": Segments,
        "tagged": Tagged,
        "tokens": Tokens,
        "xlsx": Xlsx,
    }
