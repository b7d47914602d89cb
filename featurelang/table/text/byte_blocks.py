"""For kernels: looking at text a block of bytes at a time, in whatever vector registers there are.

A block may reach past the end of its text, and has zeros there. A mask has a bit for each byte of a
block, the lowest for the first.
"""

from __future__ import annotations

from functools import reduce
from typing import TYPE_CHECKING, Any

from featurelang.runtime import Array
from featurelang.runtime.kernels import inline_kernel, intrinsic

if TYPE_CHECKING:
    from featurelang.runtime.compiler import Code

BLOCK = 64


def _block_at(code: Code) -> Any:
    return code.padded_load(code.ir.VectorType(code.byte, BLOCK), BLOCK)


@intrinsic("uint64")
def word_at(code: Code, text: Any, position: Any) -> Any:
    """Eight bytes as one little-endian number."""
    return code.padded_load(code.word, 8)


@intrinsic("int64")
def mask_of(code: Code, text: Any, position: Any, wanted: Any) -> Any:
    """The bytes of a block that are among the tuple `wanted`."""
    builder, block = code.builder, _block_at(code)
    each = (builder.trunc(builder.extract_value(wanted, at), code.byte) for at in range(len(code.kinds[2])))
    found = reduce(builder.or_, [builder.icmp_unsigned("==", block, code.repeated(x, BLOCK)) for x in each])
    return builder.bitcast(found, code.word)


@intrinsic("int64")
def copy_block(code: Code, text: Any, position: Any, target: Any, at: Any) -> Any:
    """`target` must have room for the whole block."""
    block = _block_at(code)
    code.builder.store(block, code.address(2, block.type), align=1)
    return at


@intrinsic("int64")
def lowest_bit(code: Code, mask: Any) -> Any:
    """Its position, or BLOCK if no bit is set."""
    return code.builder.cttz(mask, code.bit(0))


@intrinsic("int64")
def count_bits(code: Code, mask: Any) -> Any:
    return code.builder.ctpop(mask)


@inline_kernel
def count_bytes(text: Array, start: int, end: int, wanted: tuple[int, ...]) -> int:
    """How many bytes of `text[start:end]` are wanted."""
    count = 0
    while start + BLOCK <= end:
        count += count_bits(mask_of(text, start, wanted))
        start += BLOCK
    return count + count_bits(mask_of(text, start, wanted) & ~(-1 << end - start))  # type: ignore[no-any-return]


@inline_kernel
def copy_span(text: Array, start: int, end: int, target: Array, at: int) -> int:
    """Copies `text[start:end]` to `target`, and gives the position after it. It spoils a block from there."""
    copy_block(text, start, target, at)
    done = BLOCK
    while done < end - start:
        copy_block(text, start + done, target, at + done)
        done += BLOCK
    return at + end - start
