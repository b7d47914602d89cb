"""Bytecode for the methods that `dataclasses` writes, which Python compiles afresh in every process."""

import dataclasses
import marshal
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from featurelang.runtime.cache import Kept


@contextmanager
def dataclass_code_kept() -> Iterator[None]:
    """Spares a small command a tenth of its time. Code is found by its whole text, so it is never stale."""
    kept = Kept(__file__, (sys.version, sys.flags.optimize))
    known: dict[str, bytes] = kept.read() or {}
    before = len(known)

    def run(text: str, *scopes: Any) -> None:
        if text not in known:
            known[text] = marshal.dumps(compile(text, "<string>", "exec"))
        exec(marshal.loads(known[text]), *scopes)

    vars(dataclasses)["exec"] = run  # It hides the built-in from that module alone.
    try:
        yield
    finally:
        vars(dataclasses).pop("exec", None)
        if len(known) > before:
            kept.write(dict(known))
