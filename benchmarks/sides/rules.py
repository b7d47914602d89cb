"""sentencex, which splits sentences by rules."""

import sys
from pathlib import Path

from sentencex import segment

from benchmarks.sides import Results


def split(raw: str) -> Results:
    for paragraph in Path(raw).read_text("utf-8").split("\n\n"):
        sys.stdout.write("\n".join(segment("en", " ".join(paragraph.split()))) + "\n\n")
    return {}
