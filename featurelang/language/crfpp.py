"""A CRF++ template file as a spec."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby

from featurelang.language.document import cleaned
from featurelang.language.limits import check_shift, check_size
from featurelang.language.literals import render_field
from featurelang.runtime import SourceText, Span, SpecError

_MACRO = re.compile(r"%(?:x\[ *([-+]?[0-9]{1,9}) *, *([0-9]{1,9}) *\])?")
_MOST_COLUMNS = 10_000

_Cells = tuple[tuple[int, int], ...]
"""Rows and columns."""


@dataclass(frozen=True)
class _Line:
    is_transition: bool
    cells: _Cells
    frame: str
    """The text around its macros. CRF++ gives one weight to equal strings, whatever line made them."""
    span: Span


def convert_crfpp(source: SourceText, columns: Sequence[str] | int | None = None) -> str:
    """`columns` names the columns of the data or counts them. The last is the label."""
    lines = list(_read(cleaned(source)))
    if not lines:
        raise SpecError("the file has no templates", source.name, "A template starts with U or B.")
    check_size(len(lines), sum(len(line.cells) + 2 for line in lines), lines[-1].span)
    names = _column_names(columns, lines)
    text = ["# Converted from a CRF++ template file. The option -c C of CRF++ is l2(1/(2C)) here."]
    if columns is None:
        text.append("# If the data has further columns, put a _ for each before the label.")
    text += [
        f"data:    columns({', '.join(names)})",
        f"label:   {names[-1]}",
        "model:   crf(pairs=all)",
        "penalty: l2(0.5)",
        "",
        *_differences(lines),
    ]
    for is_transition in (False, True):
        chosen = [line.cells for line in lines if line.is_transition == is_transition]
        for template in _folded(chosen, names):
            if is_transition:
                text.append(f"{names[-1]}[-1] & {template}" if template else f"{names[-1]}[-1]")
            else:
                text.append(template or ("bias()" if "bias" in names else "bias"))
    return "\n".join(text) + "\n"


def _read(source: SourceText) -> Iterator[_Line]:
    for line in re.finditer(r"(?m)^(?![^\S\n]*(?:#|$)).*", source.text):
        span = Span(source, *line.span())
        if line[0][0] not in "UB":
            hint = "Use U for a state feature, B for a transition, and # for a comment."
            raise SpecError("a CRF++ template has U or B as the first character of its line", span, hint)
        cells = []
        for macro in _MACRO.finditer(source.text, *line.span()):
            where = Span(source, *macro.span())
            if macro[1] is None:
                raise SpecError("this is not a CRF++ macro", where, "Write %x[row,column], as in %x[-1,0].")
            if int(macro[2]) >= _MOST_COLUMNS - 1:
                raise SpecError(f"data has at most {_MOST_COLUMNS:,} columns", where)
            check_shift(2 * int(macro[1]), where)
            cells.append((int(macro[1]), int(macro[2])))
        yield _Line(line[0][0] == "B", tuple(sorted(set(cells))), _MACRO.sub("%", line[0].rstrip()), span)


def _column_names(columns: Sequence[str] | int | None, lines: list[_Line]) -> list[str]:
    """As they are written in the spec."""
    if columns is None:
        columns = max((column for line in lines for _, column in line.cells), default=0) + 2
    if not 2 <= (columns if isinstance(columns, int) else len(columns)) <= _MOST_COLUMNS:
        raise SpecError(f"the data must have from 2 to {_MOST_COLUMNS:,} columns, the label's included")
    names = [*(f"col{n}" for n in range(columns - 1)), "label"] if isinstance(columns, int) else columns
    kept = [name for name in names if name != "_"]
    if len(set(kept)) < len(kept) or "" in kept or names[-1] == "_":
        raise SpecError("each column needs a name of its own", hint="Use _ for a column that nothing reads.")
    for line in lines:
        for _, column in line.cells:
            if column >= len(names) - 1:
                message = f"this reads column {column}, but those before the label are 0 to {len(names) - 2}"
                raise SpecError(message, line.span, "Give every column of the data, with the label last.")
            if names[column] == "_":
                raise SpecError(f"this reads column {column}, so it needs a name other than _", line.span)
    return [render_field(name) for name in names]


def _differences(lines: list[_Line]) -> Iterator[str]:
    """Comments on where the spec's weights are not those of CRF++."""
    by_frame: dict[str, _Line] = {}
    by_meaning: dict[tuple[bool, _Cells], _Line] = {}
    shared, repeated = [], []
    for line in lines:
        if by_meaning.setdefault((line.is_transition, line.cells), line) is not line:
            repeated.append(line)
        elif by_frame.setdefault(line.frame, line) is not line:
            shared.append(line)
    if repeated:
        yield f"# Left out, as each repeats an earlier template: {_places(repeated)}."
    if shared:
        yield f"# In CRF++ these share an earlier line's identifier, and so its weights: {_places(shared)}."
        yield "# Here each has its own. For neighbours without their order, use window."


def _places(lines: list[_Line]) -> str:
    return ", ".join(f"line {line.span.line}" for line in lines[:8]) + (", and more" if lines[8:] else "")


def _folded(templates: list[_Cells], names: list[str]) -> Iterator[str]:
    """Templates that differ only by a shift become one, with a range."""

    def conjunction(cells: _Cells, by: int) -> str:
        return " & ".join(names[column] + (f"[{row + by}]" if row + by else "") for row, column in cells)

    shifts: dict[_Cells, set[int]] = {}
    for cells in templates:
        first = cells[0][0] if cells else 0
        shifts.setdefault(tuple((row - first, column) for row, column in cells), set()).add(first)
    for cells, rows in shifts.items():
        for _, group in groupby(enumerate(sorted(rows)), key=lambda ranked: ranked[1] - ranked[0]):
            run = [row for _, row in group]
            if len(run) == 1:
                yield conjunction(cells, run[0])
            else:
                base = conjunction(cells, 0)
                yield f"{base if len(cells) == 1 else f'({base})'}[{run[0]}..{run[-1]}]"
