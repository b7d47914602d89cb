"""A model as one argument of a kernel. Handing over six arrays costs as much as scoring three words."""

from collections.abc import Sequence
from importlib import import_module
from typing import Any, NoReturn

import numpy as np

from featurelang.runtime import Array, Deferred, inline_kernel, intrinsic
from featurelang.sparse import BackoffModel


class Packed:
    """At `address` are the addresses and sizes of a model's arrays and of `others`, and then `numbers`."""

    def __init__(self, model: BackoffModel, others: Sequence[Array], *numbers: int) -> None:
        own = model.trie.words, model.trie.starts, model.log_probs, model.backoffs
        self._arrays = [
            *map(np.ascontiguousarray, own, (np.int32, np.int32, np.float32, np.float32)),
            *others,
        ]
        places = [number for array in self._arrays for number in (array.ctypes.data, array.size)]
        self._numbers = np.array([model.trie.bins, model.trie.order, *places, *numbers], np.int64)
        self.address: int = self._numbers.ctypes.data

    def __reduce__(self) -> NoReturn:
        raise TypeError("a scorer holds addresses, so it cannot be copied")


@intrinsic("voidptr")
def pointer(code: Any, address: Any) -> Any:
    return code.builder.inttoptr(address, code.byte.as_pointer())


carray = Deferred(lambda: import_module("numba").carray)


@inline_kernel
def unpacked(address: int, extra: int) -> Any:
    """The model's parts, and the `extra` numbers that follow them."""
    own = carray(pointer(address), 10 + extra, np.int64)
    trie = carray(pointer(own[2]), own[3], np.int32), carray(pointer(own[4]), own[5], np.int32)
    logs = carray(pointer(own[6]), own[7], np.float32), carray(pointer(own[8]), own[9], np.float32)
    return (*trie, own[0], own[1], *logs), own[10:]
