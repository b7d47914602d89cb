"""For kernels: looking at text a block of bytes at a time, in whatever vector registers there are.

A block may reach past the end of its text, and has zeros there. A mask has a bit for each byte of a
block, the lowest for the first.
"""

from collections.abc import Callable
from functools import reduce, wraps
from typing import Any

from featurelang.runtime import Array, Deferred, inline_kernel

BLOCK = 64


class _Code:
    """Writes the LLVM instructions of one call."""

    def __init__(self, context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        from llvmlite import ir

        self.context, self.builder = context, builder
        self.kinds, self.arguments = signature.args, arguments
        self.bit, self.byte, self.word = map(ir.IntType, (1, 8, 64))
        self.block, self.lanes = ir.VectorType(self.byte, BLOCK), ir.VectorType(ir.IntType(32), BLOCK)

    def array(self, argument: int) -> Any:
        make = self.context.make_array(self.kinds[argument])
        return make(self.context, self.builder, self.arguments[argument])

    def address(self, argument: int, kind: Any) -> Any:
        """In the array that an argument is, at the position that the next one is."""
        element = self.builder.gep(self.array(argument).data, [self.arguments[argument + 1]])
        return self.builder.bitcast(element, kind.as_pointer())

    def load(self, kind: Any, size: int) -> Any:
        """From the first two arguments, without touching memory past the end of the text."""
        from numba.core import cgutils

        builder, source, padded = self.builder, self.address(0, kind), cgutils.alloca_once(self.builder, kind)
        left, before = builder.sub(self.array(0).nitems, self.arguments[1]), builder.block
        with builder.if_then(builder.icmp_signed("<", left, self.word(size)), likely=False):
            builder.store(kind(None), padded)
            some = builder.select(builder.icmp_signed(">", left, self.word(0)), left, self.word(0))
            cgutils.raw_memcpy(builder, padded, source, some, 1)
            near_end = builder.block
        chosen = builder.phi(source.type)
        chosen.add_incoming(source, before)
        chosen.add_incoming(padded, near_end)
        return builder.load(chosen, align=1)

    def repeated(self, number: Any) -> Any:
        builder = self.builder
        first = builder.insert_element(self.block(None), builder.trunc(number, self.byte), self.word(0))
        return builder.shuffle_vector(first, first, self.lanes(None))


def _intrinsic(result: str) -> Callable[[Callable[..., Any]], Any]:
    """Makes an intrinsic of `write(code, *arguments)`, which gives the named Numba type."""

    def defer(write: Callable[..., Any]) -> Deferred:
        def build() -> Any:
            from numba import extending, types

            def lower(*call: Any) -> Any:
                return write(_Code(*call), *call[-1])

            @wraps(write)
            def typer(_: Any, *given: Any) -> Any:
                kinds = (types.int64 if isinstance(kind, types.Integer) else kind for kind in given)
                return getattr(types, result)(*map(types.unliteral, kinds)), lower

            return extending.intrinsic(typer)

        return Deferred(build, write)

    return defer


@_intrinsic("uint64")
def word_at(code: _Code, text: Any, position: Any) -> Any:
    """Eight bytes as one little-endian number."""
    return code.load(code.word, 8)


@_intrinsic("int64")
def mask_of(code: _Code, text: Any, position: Any, wanted: Any) -> Any:
    """The bytes of a block that are among the tuple `wanted`."""
    builder, block = code.builder, code.load(code.block, BLOCK)
    each = (code.repeated(builder.extract_value(wanted, index)) for index in range(len(code.kinds[2])))
    found = reduce(builder.or_, [builder.icmp_unsigned("==", block, byte) for byte in each])
    return builder.bitcast(found, code.word)


@_intrinsic("int64")
def copy_block(code: _Code, text: Any, position: Any, target: Any, at: Any) -> Any:
    """`target` must have room for the whole block."""
    code.builder.store(code.load(code.block, BLOCK), code.address(2, code.block), align=1)
    return at


@_intrinsic("int64")
def lowest_bit(code: _Code, mask: Any) -> Any:
    """Its position, or BLOCK if no bit is set."""
    return code.builder.cttz(mask, code.bit(0))


@_intrinsic("int64")
def count_bits(code: _Code, mask: Any) -> Any:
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
