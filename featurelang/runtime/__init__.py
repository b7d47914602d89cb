"""What every layer needs: errors, messages, files, threads and compiled kernels."""

from featurelang.runtime.arrays import (
    MISSING,
    Array,
    Bools,
    Codes,
    Floats,
    Offsets,
    Singles,
    offsets_of,
    owners_of,
    runs_from,
    take_runs,
)
from featurelang.runtime.caching import cached_property
from featurelang.runtime.errors import (
    ClusterError,
    DataError,
    FeaturelangError,
    LimitError,
    ModelFileError,
    PluginError,
    SourceText,
    Span,
    SpecError,
    nearest,
)
from featurelang.runtime.events import (
    FeaturelangWarning,
    Listener,
    as_step,
    each_message_once,
    listening,
    notice,
    progress,
    warn,
)
from featurelang.runtime.files import replacing
from featurelang.runtime.kernels import Deferred, inline_kernel, intrinsic, kernel
from featurelang.runtime.memory import collector_paused, memory_limit
from featurelang.runtime.scratch import Spool, pieces_of, release_pages
from featurelang.runtime.state import State, checked_array, require
from featurelang.runtime.text_files import (
    ENCODING_HINT,
    binary_kind,
    decode,
    exact_text,
    read_text,
    through_packing,
)
from featurelang.runtime.threads import (
    consume,
    fork_safe_lock,
    parallel_map,
    shares,
    thread_count,
    using_threads,
)

# The stable plugin API, which docs/reference.md describes. The other names are internal.
__all__ = [
    "Array", "Bools", "ClusterError", "Codes", "DataError", "FeaturelangError", "FeaturelangWarning",
    "Floats", "LimitError", "ModelFileError", "Offsets", "PluginError", "SpecError", "State",
    "checked_array", "decode", "kernel", "notice", "require", "warn",
]  # fmt: skip
