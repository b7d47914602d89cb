"""Raw text with entities at character offsets: an example for each token."""

import json
import re
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import chain, islice, pairwise, repeat
from typing import Any, ClassVar, TextIO, cast

import numpy as np

from featurelang.labels import Entity, Scheme, TextEntities, find_spans
from featurelang.plugin import UNMARKED, BaseReader, Predictions, Request, Schema, chunk_size, result_name
from featurelang.runtime import DataError, collector_paused, notice, offsets_of, owners_of
from featurelang.table import UNSPACED_SCRIPTS, Chunk, Chunks, Column, Source, Table, Unpacker, run_locator
from featurelang_readers.records.json_text import json_batches
from featurelang_readers.records.jsonl import Jsonl
from featurelang_readers.spans.alignment import Fault, bio_labels, report
from featurelang_readers.spans.documents import Document, brat_documents, document_of
from featurelang_readers.spans.tokens import Tokens

# A word, or one character with its marks. In scripts that leave no spaces, each character is a token.
_PATTERN = rf"(?V1)[\w--{UNSPACED_SCRIPTS}]+|(?![\s\u200b\ufeff])\X"
_INPUTS = ("word", "space")
_WORD_FIELDS = ("word", "words", "token", "tokens", "form")
"""What the words may be called in a tagger that was trained on other data."""
_JSON_START = re.compile(rb'[\s\[]*\{\s*"|[\s\[]*\[\s*"(?:[^"\\]|\\.)*"\s*,\s*[{\[]')
_TABLES = (".csv", ".tsv", ".xlsx", ".parquet")
_FILES_AT_ONCE = 200
_encode = json.JSONEncoder(ensure_ascii=False, default=str).encode


class Entities(BaseReader):
    """Documents with entities at character offsets: word, space (yes if whitespace follows) and entity.

    It reads the JSON of Prodigy, spaCy, doccano and Label Studio, and brat folders, and predicts on raw text
    too. The tokens are the matches of `pattern`.
    """

    schema = Schema((*_INPUTS, "entity"), label="entity", sequences=True)
    pinned_defaults: ClassVar = {"pattern": _PATTERN}

    def __init__(
        self, *, pattern: str | None = None, limit: int | None = None, encoding: str = "utf-8"
    ) -> None:
        import regex

        super().__init__(limit, encoding)
        try:
            self._pattern = regex.compile(pattern or _PATTERN)
        except regex.error as error:
            raise ValueError(f"the pattern is no regular expression: {error}") from None

    def tables(self, source: Source, request: Request) -> Iterator[Table]:
        return self._tables(self._documents(source, request), request, source.name)

    def table_of(self, data: Any, request: Request) -> Table:
        """Strings are texts, and records are documents. Lists of tokens are read as by any reader."""
        single = isinstance(data, dict) and "word" not in data
        items = [data] if single else Unpacker((), frozenset())(data)
        if not isinstance(items, list | tuple) or (items and not any(map(_is_document, items))):
            return super().table_of(items, request)
        found = [document_of(x, f"document {number}", request.labelled) for number, x in enumerate(items, 1)]
        (table,) = self.limited(list(self._tables([found], request, None)), request)
        return replace(table, single=single)

    def _documents(self, source: Source, request: Request) -> Iterator[list[Document]]:
        if source.path is not None and source.path.is_dir():
            files = brat_documents(source.path, source.encoding or self.encoding, request.labelled)
            yield from iter(lambda: list(islice(files, _FILES_AT_ONCE)), [])
            return
        if source.extension in _TABLES:
            hint = (
                "Give JSON Lines, or a text file with a document on each line. In Python, give a data frame."
            )
            raise DataError(f"entities reads no {source.extension} files", source.name, hint)
        chunks = Chunks(source, self.encoding, chunk_size(request))
        rest = iter(chunks)
        for first in rest:
            if request.labelled or source.extension in Jsonl.extensions or _JSON_START.match(first.data):
                for batch in json_batches(chain([first], rest), chunks.put_back, pairs=True):
                    rows = zip(batch.examples, batch.lines[batch.lines > 0].tolist(), strict=True)
                    yield [document_of(x, f"{source.name}:{line}", request.labelled) for (x, _), line in rows]
            else:
                yield from map(_lines, chain([first], rest))

    def _tables(
        self, batches: Iterable[list[Document]], request: Request, name: str | None
    ) -> Iterator[Table]:
        for field in set(request.fields or ()) - {*_INPUTS, _word_field(request), request.label}:
            raise DataError(f"the model reads {field}, and raw text has only the fields word and space", name)
        left_out, annotated, size = 0, False, 0
        for documents in batches:
            kept = [x for x in documents if x.accepted] if request.labelled else documents
            left_out, size = left_out + len(documents) - len(kept), size + len(documents)
            annotated = annotated or any(x.annotations is not None for x in documents)
            with collector_paused():
                table = self._table(kept, request)
            yield table
        if request.labelled and size and not annotated:
            hint = "List them under spans, ents, entities or label. In a brat folder they are in .ann files."
            raise DataError("no document has annotations", name, hint)
        if left_out:
            notice(f"{left_out:,} of {size:,} documents are left out: rejected, skipped or not annotated.")

    def _table(self, documents: list[Document], request: Request) -> Table:
        texts = [document.text for document in documents]
        tokens, notes = Tokens.of(texts, self._pattern, self._pattern.pattern != _PATTERN), {}
        columns = dict.fromkeys(("word", _word_field(request)), tokens.words)
        places, starts = [x.where for x in documents], tokens.starts
        if request.fields is None or "space" in request.fields:
            columns["space"] = _spaces(texts, tokens)
        if request.labelled:
            faults: list[Fault] = []
            label = "entity" if request.label in (None, *_INPUTS) else str(request.label)
            columns[label], notes[UNMARKED] = bio_labels(documents, tokens, faults)
            report(faults)
        return Table(
            columns,
            len(tokens.begins),
            starts,
            run_locator(starts, places.__getitem__),
            self.schema.fields or (),
            None if request.labelled else (documents, tokens),
            notes=notes,
        )

    def entities(self, table: Table, predictions: Predictions) -> list[list[Entity]]:
        """Those of each document."""
        if table.original is None:
            raise DataError("only text has offsets", hint="Give a string or a list of strings.")
        documents, tokens = cast(tuple[list[Document], Tokens], table.original)
        labels = Column(predictions.best, predictions.labels)
        spans = predictions.spans or find_spans(Scheme.BIO, labels, tokens.starts)
        bounds = spans.begins.searchsorted(tokens.starts)
        found = [
            Entity(documents[owner].text[start:end], start, end, spans.type_names[kind], probability)
            for owner, start, end, kind, probability in zip(
                owners_of(bounds).tolist(),
                tokens.begins[spans.begins].tolist(),
                tokens.ends[spans.ends - 1].tolist(),
                spans.types.tolist(),
                repeat(None) if spans.probabilities is None else spans.probabilities.tolist(),
                strict=False,
            )
        ]
        parts = zip(documents, pairwise(bounds.tolist()), strict=True)
        return [TextEntities(found[first:last], document.text) for document, (first, last) in parts]

    def write(self, table: Table, predictions: Predictions, request: Request, sink: TextIO) -> None:
        """JSON Lines: each document with its entities."""
        found = self.entities(table, predictions)
        for document, own in zip(cast(tuple[list[Document], Tokens], table.original)[0], found, strict=True):
            added = {result_name("entities", document.record): [entity._asdict() for entity in own]}
            sink.write(_encode(document.record | added).encode(errors="backslashreplace").decode() + "\n")

    write_json = write


def _word_field(request: Request) -> str:
    inputs = (name for name in sorted(request.texts) if name != request.label)
    found = (name for name in inputs if name.casefold() in _WORD_FIELDS)
    return "word" if "word" in request.texts else next(found, "word")


def _is_document(item: Any) -> bool:
    if isinstance(item, list | tuple):
        return len(item) == 2 and isinstance(item[0], str) and isinstance(item[1], dict | list)
    return isinstance(item, str) or (isinstance(item, dict) and "word" not in item)


def _lines(chunk: Chunk) -> list[Document]:
    lines = enumerate(chunk.lines(), chunk.first_line)
    return [Document(text, f"{chunk.name}:{line}", {"line": line, "text": text}) for line, text in lines]


def _spaces(texts: list[str], tokens: Tokens) -> Column:
    characters = np.frombuffer("\0".join([*texts, ""]).encode("utf-32-le", "surrogatepass"), "<U1")
    firsts = offsets_of(np.array([len(text) + 1 for text in texts], np.int64))[:-1]
    following = characters[tokens.ends + firsts.repeat(np.diff(tokens.starts))]
    return Column(np.strings.isspace(following).astype(np.int32), ["no", "yes"])
