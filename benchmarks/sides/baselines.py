"""What jobs with no peer are measured against."""

from pathlib import Path

from benchmarks.sides import Results, timed


def read_bytes(path: str) -> Results:
    return {"lap": timed(Path(path).read_bytes)[0]}
