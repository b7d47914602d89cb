"""Makes a function of a kernel's kept machine code, in a fraction of the time that importing Numba takes.

The code is Numba's own, with the wrapper that unpacks Python's arguments. It needs only the helpers in
three of Numba's extension modules, which load without their package.
"""

import ctypes
import importlib.util
import os
import pickle
import re
import sys
from collections.abc import Callable
from functools import cache
from importlib.machinery import EXTENSION_SUFFIXES
from pathlib import Path
from typing import Any, NamedTuple

import llvmlite
import numpy as np
from llvmlite import binding as llvm

from featurelang.runtime.cache import Kept

# This leans on Numba's insides, so it serves only where the tests have passed. Elsewhere Numba loads.
_TESTED_NUMBA = re.compile(r'"version": "0\.(6[2-8])\.\d+"')
_TESTED_PLATFORM = "-x86_64-linux-gnu.so"
_SUPPORT = Path(__file__).with_name("support.py")


class MachineCode(NamedTuple):
    """One kernel, compiled for one kind of arguments."""

    object_file: bytes
    wrapper: str
    constants: dict[str, list[Any]]
    """The Python objects that the code uses, by the symbol through which it finds them."""


@cache
def _unpickled(address: int, size: int) -> Any:
    return pickle.loads(ctypes.string_at(address, size))


def _extension(folder: Path, name: str) -> Any:
    """A compiled module of Numba's. If Numba is imported later, Python hands it the same contents."""
    if (module := sys.modules.get(full_name := f"numba.{name}")) is None:
        file = folder / (name.replace(".", "/") + EXTENSION_SUFFIXES[0])
        found = importlib.util.spec_from_file_location(full_name, file)
        assert found and found.loader
        found.loader.exec_module(module := importlib.util.module_from_spec(found))
        sys.modules.pop(full_name, None)  # Left there, it would never become an attribute of its package.
    return module


class Linker:
    """Its functions stay in memory until the process ends."""

    def __init__(self, folder: Path, numba_version: str) -> None:
        llvm.initialize_native_target()
        llvm.initialize_native_asmprinter()
        processor = llvm.get_host_cpu_name(), llvm.get_host_cpu_features().flatten()
        versions = sys.version, np.__version__, llvmlite.__version__, numba_version
        self.setting = *processor, *versions
        """What machine code depends on, beside its source."""
        self._functions = _extension(folder, "_dynfunc")
        self._jit = llvm.create_lljit_compiler(suppress_errors=True)
        self._jit._owned = True  # Never disposed of, as a thread may be in a kernel at exit.
        self._held: list[Any] = []

        memory = _extension(folder, "core.runtime._nrt_python")
        memory.memsys_use_cpython_allocator()
        support = llvm.JITLibraryBuilder().add_object_img(self._support()).add_current_process()
        for prefix, module in (("NRT_", memory), ("numba_", _extension(folder, "_helperlib"))):
            for name, address in module.c_helpers.items():
                if name != "unpickle":
                    support.import_symbol(prefix + name, address)
        support.import_symbol("ndarray", id(np.ndarray)).import_symbol("unpickled", id(_unpickled))
        self._held.append(library := support.export_symbol("fingerprint").link(self._jit, "support"))
        self.fingerprint = self._function(library["fingerprint"], self._functions.Environment({}))

    def link(self, code: MachineCode) -> Callable[..., Any] | None:
        """None if the code needs something that only Numba itself provides."""
        builder = llvm.JITLibraryBuilder().add_object_img(code.object_file)
        builder.add_jit_library("support").add_current_process()
        for symbol in (code.wrapper, *code.constants):
            builder.export_symbol(symbol)
        self._held.append(environments := [self._functions.Environment({}) for _ in code.constants])
        try:
            self._held.append(library := builder.link(self._jit, f"kernel{len(self._held)}"))
        except RuntimeError:
            return None
        for environment, (symbol, constants) in zip(environments, code.constants.items(), strict=True):
            environment.consts[:] = constants
            ctypes.c_void_p.from_address(library[symbol]).value = id(environment)
        return self._function(library[code.wrapper], environments[0])

    def _function(self, address: int, environment: Any) -> Callable[..., Any]:
        make: Callable[..., Callable[..., Any]] = self._functions.make_function
        return make(sys.modules[__name__], "kernel", "", address, environment, self._held)

    def _support(self) -> bytes:
        kept = Kept(str(_SUPPORT), (_SUPPORT.read_bytes(), self.setting))
        if (code := kept.read()) is None:
            from featurelang.runtime.support import support_object

            kept.write(code := support_object())
        return bytes(code)


@cache
def shared_linker() -> Linker | None:
    """None where it is untested, and where the user has set an option of Numba's."""
    found = importlib.util.find_spec("numba")
    options = [name for name in os.environ if name.startswith("NUMBA_") and name != "NUMBA_CACHE_DIR"]
    is_usual = EXTENSION_SUFFIXES[0].endswith(_TESTED_PLATFORM) and object.__basicsize__ == 16
    if options or not is_usual or not np.__version__.startswith("2.") or not (found and found.origin):
        return None
    about = Path(found.origin).with_name("_version.py")
    version = _TESTED_NUMBA.search(about.read_text("utf-8")) if about.is_file() else None
    return Linker(about.parent, version[0]) if version else None
