"""Writing a spec to a file."""

import os
from pathlib import Path

from featurelang.language import Spec, named_files
from featurelang.runtime import replacing, warn


def write_spec(text: str, spec: Spec, path: str | os.PathLike[str]) -> None:
    """Warns of each file that `spec` reads and that is not beside the new one."""
    with replacing(Path(path)) as file:
        file.write(text.encode())
    for name, _ in named_files(spec):
        if not (Path(path).parent / name).exists():
            warn(f"the spec reads {name} beside itself", str(path), "Copy that file there too.")
