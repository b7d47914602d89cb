"""The built-in readers."""

from featurelang.plugin import Named, hookimpl
from featurelang_readers.boundaries import Boundaries
from featurelang_readers.columns import Columns
from featurelang_readers.conllu import Conllu
from featurelang_readers.crfsuite import Crfsuite
from featurelang_readers.delimited import Csv
from featurelang_readers.fasttext import FastText
from featurelang_readers.folders import Folders
from featurelang_readers.jsonl import Jsonl
from featurelang_readers.parquet import Parquet
from featurelang_readers.running_text import Characters, Tokens
from featurelang_readers.tagged import Tagged
from featurelang_readers.xlsx import Xlsx


@hookimpl
def featurelang_readers() -> Named:
    return {
        "boundaries": Boundaries,
        "characters": Characters,
        "columns": Columns,
        "conllu": Conllu,
        "crfsuite": Crfsuite,
        "csv": Csv,
        "fasttext": FastText,
        "folders": Folders,
        "jsonl": Jsonl,
        "parquet": Parquet,
        "tagged": Tagged,
        "tokens": Tokens,
        "xlsx": Xlsx,
    }
