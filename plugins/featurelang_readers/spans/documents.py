"""Texts with annotations at character offsets, as annotation tools export them."""

import re
from collections.abc import Iterator
from numbers import Real
from pathlib import Path
from typing import Any, NamedTuple, TypeGuard

import numpy as np

from featurelang.runtime import ENCODING_HINT, DataError, exact_text, read_text
from featurelang_readers.records.folders import shown_files

_LISTS = ("ents", "spans", "entities", "label", "labels", "annotations")
_LIST = (list, tuple, np.ndarray)
_TYPES = ("label", "labels", "type")
_BRAT_LINE = re.compile(r"T\S*\s+(\S+) (\d{1,18}) ((?:\d+;\d+ )*)(\d{1,18})(?:\s(.+))?\s*")
_FORM = 'Write a document as {"text": "Acme hires", "spans": [{"start": 0, "end": 4, "label": "ORG"}]}.'


class Annotation(NamedTuple):
    start: int
    end: int
    type: str
    where: str
    quoted: str | None = None
    """The text that the tool says is there."""
    whole: bool = True
    """False if it is in several parts."""


class Document(NamedTuple):
    text: str
    where: str
    record: Any
    """What `predict` writes back."""
    annotations: list[Annotation] | None = None
    """None where the record has no list of them, as Prodigy leaves it when there are none."""
    accepted: bool = True
    """False if it was rejected, skipped or not yet annotated."""


def document_of(record: Any, where: str, labelled: bool) -> Document:
    """From a text, or a record of Prodigy, spaCy, doccano or Label Studio."""
    if isinstance(record, str):
        return Document(record, where, {"text": record})
    if isinstance(record, list | tuple) and len(record) == 2:
        text, rest = record
        record = {"text": text, **(rest if isinstance(rest, dict) else {"entities": rest})}
    text = _text(record) if isinstance(record, dict) else None
    if not isinstance(text, str):
        raise DataError("this document has no text", where, _FORM)
    if not labelled:
        return Document(text, where, record)
    accepted = record.get("answer", "accept") == "accept"
    # A list of plain names labels the whole document.
    lists = [x for x in map(record.get, _LISTS) if isinstance(x, _LIST) and str not in map(type, x)]
    if len(lists) > 1:  # `predict` may have added one.
        lists = [x for x in lists if not any(isinstance(item, dict) and "probability" in item for item in x)]
    items = [item for listed in lists for item in listed]
    if isinstance(record.get("data"), dict) and "annotations" in record:
        done = [x for x in items if isinstance(x, dict) and not x.get("was_cancelled")]
        results = [result for x in done for result in x.get("result") or () if isinstance(result, dict)]
        items, accepted = [x.get("value") for x in results if x.get("type", "labels") == "labels"], bool(done)
    annotations = [annotation for item in items for annotation in _annotations(item, where)]
    return Document(text, where, record, annotations if lists else None, accepted)


def _text(record: dict[str, Any]) -> Any:
    data = record.get("text", record.get("data"))
    if not isinstance(data, dict):
        return data
    texts = [value for value in data.values() if isinstance(value, str)]
    return data.get("text", texts[0] if len(texts) == 1 else None)


def _annotations(item: Any, where: str) -> list[Annotation]:
    start = end = types = quoted = None
    if isinstance(item, dict):
        start, end = item.get("start", item.get("start_offset")), item.get("end", item.get("end_offset"))
        types, quoted = next((item[key] for key in _TYPES if key in item), None), item.get("text")
    elif isinstance(item, _LIST) and len(item) == 3:
        start, end, types = item
    types = types if isinstance(types, list) else [types]
    named = types and all(isinstance(name, str | int) and str(name).strip() for name in types)
    if not (named and _is_offset(start) and _is_offset(end)):
        message = f"an annotation needs a start and an end as whole numbers, and a label: {item!r:.100}"
        raise DataError(message, where, _FORM)
    quoted = quoted if isinstance(quoted, str) else None
    return [Annotation(int(start), int(end), str(name).strip(), where, quoted) for name in types]


def _is_offset(value: Any) -> TypeGuard[float | str]:
    if isinstance(value, str):
        return value.isdecimal() and len(value) < 19
    return isinstance(value, Real) and not isinstance(value, bool) and value % 1 == 0


def brat_documents(root: Path, encoding: str, labelled: bool) -> Iterator[Document]:
    """Each x.txt from `root` down, with the annotations in its x.ann."""
    for folder, names in shown_files(str(root)):
        for path in (Path(folder, name) for name in names):
            if labelled and path.suffix == ".ann" and not path.with_suffix(".txt").exists():
                raise DataError(f"these annotations have no {path.stem}.txt beside them", str(path))
            if path.suffix == ".txt":
                text, notes = exact_text(path, encoding, ENCODING_HINT), path.with_suffix(".ann")
                found = list(_brat_annotations(notes, encoding)) if labelled and notes.exists() else None
                text = _as_annotated(text, found or [])
                record = {"name": path.relative_to(root).as_posix(), "text": text}
                yield Document(text, str(path), record, found, accepted=found is not None)


def _as_annotated(text: str, annotations: list[Annotation]) -> str:
    """Without the mark and the CRs that Windows or git added later, if only then all the quotes fit."""
    quoting = [one for one in annotations if one.quoted and one.whole]
    forms = text, text.removeprefix("\ufeff"), text.removeprefix("\ufeff").replace("\r\n", "\n")
    return next((x for x in forms if all(x[one.start : one.end] == one.quoted for one in quoting)), text)


def _brat_annotations(path: Path, encoding: str) -> Iterator[Annotation]:
    """Lines for relations, events, attributes and notes start with other letters than T."""
    for number, line in enumerate(read_text(path, encoding, ENCODING_HINT).split("\n"), 1):
        if not (line := line.lstrip()) or line[0] in "REAMN#*":
            continue
        if not (found := _BRAT_LINE.fullmatch(line)):
            hint = "Its form is T1, a tab, ORG 0 4, a tab and the text."
            raise DataError("this is no brat annotation", f"{path}:{number}", hint)
        name, start, gaps, end, quoted = found.groups()
        yield Annotation(int(start), int(end), name, f"{path}:{number}", quoted, whole=not gaps)
