"""Values as plain text and as JSON. Nothing here needs rich."""

import json
import math
import re
from collections.abc import Mapping
from typing import Any

# Controls that move the cursor, start an escape sequence or reorder a line. Tab and line feed are apart.
_CONTROLS = r"\x00-\x08\x0b-\x1f\x7f-\x9f\u061c\u200e\u200f\u2028-\u202e\u2066-\u2069\ud800-\udfff"


def _escape(found: re.Match[str]) -> str:
    return {"\n": "\\n", "\t": "\\t", "\r": "\\r"}.get(found[0]) or f"\\u{ord(found[0]):04x}"


def safe_text(text: str) -> str:
    """With its controls spelled out, but for tabs and line feeds. JSON keeps its meaning."""
    return text if text.isprintable() else re.sub(f"[{_CONTROLS}]", _escape, text)


def safe_line(text: str) -> str:
    """With every control spelled out."""
    return text if text.isprintable() else re.sub(f"[\t\n{_CONTROLS}]", _escape, text)


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def percent(share: float | None) -> str:
    return "" if share is None else f"{share:.2%}"


def number(value: Any) -> str:
    """The digits worth reading of a number, or of each in a list."""
    if isinstance(value, list | tuple):
        return "  ".join(map(number, value))
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, float):
        return f"{value:,.2f}" if 100 <= abs(value) < 1e15 else f"{value:.4g}"
    return f"{value:,}" if isinstance(value, int) else "" if value is None else str(value)


def to_json(value: Any) -> str:
    """On one line. JSON has no NaN and no infinity, so they become null."""
    encode = json.JSONEncoder(ensure_ascii=False, allow_nan=False, default=_from_numpy).encode
    try:
        return encode(value)
    except ValueError:
        return encode(_finite(value))


def _from_numpy(value: Any) -> Any:
    return _finite(dict(value) if isinstance(value, Mapping) else value.tolist())


def _finite(value: Any) -> Any:
    if isinstance(value, float):
        return value if math.isfinite(value) else None
    if isinstance(value, Mapping):
        return {key: _finite(item) for key, item in value.items()}
    return list(map(_finite, value)) if isinstance(value, list | tuple) else value
