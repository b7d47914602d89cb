"""The two native functions that linked kernels need, beside Numba's helpers."""

from typing import Any

from llvmlite import binding as llvm
from llvmlite import ir

_BYTE, _INT, _WORD = ir.IntType(8), ir.IntType(32), ir.IntType(64)
_OBJECT = _BYTE.as_pointer()

# Offsets and flags from the stable binary interfaces of 64-bit CPython and of NumPy 2.
_TYPE, _RANK, _DTYPE, _FLAGS = 8, 24, 56, 64
_KIND_ORDER_AND_NUMBER = 24
_CONTIGUOUS_ALIGNED_WRITEABLE = 0x503
_IS_TUPLE = 1 << 26
_GOLDEN_RATIO = 0x9E3779B97F4A7C15 - (1 << 64)


class _Function(ir.IRBuilder):  # type: ignore[misc]
    def __init__(self, module: Any, name: str, result: Any, *parameters: Any) -> None:
        super().__init__(ir.Function(module, ir.FunctionType(result, parameters), name).append_basic_block())

    def python(self, name: str, result: Any, *arguments: Any) -> Any:
        kind = ir.FunctionType(result, [argument.type for argument in arguments])
        return self.call(ir.Function(self.module, kind, name), arguments)

    def field(self, base: Any, offset: int, kind: Any) -> Any:
        return self.load(self.bitcast(self.gep(base, [_WORD(offset)]), kind.as_pointer()))

    def mixed(self, digest: Any, *numbers: Any) -> Any:
        for number in numbers:
            spread = self.mul(self.xor(digest, self.zext(number, _WORD)), _WORD(_GOLDEN_RATIO))
            digest = self.xor(spread, self.lshr(spread, _WORD(32)))
        return digest


def _with_kind(module: Any) -> Any:
    """Mixes into a hash all that Numba's type for an object depends on, if it is a plain one."""
    code = _Function(module, "with_kind", _WORD, _WORD, _OBJECT)
    digest, value = code.function.args
    kind = code.field(value, _TYPE, _OBJECT)
    digest = code.mixed(digest, code.ptrtoint(kind, _WORD))
    with code.if_then(code.icmp_unsigned("==", kind, ir.GlobalVariable(module, _BYTE, "ndarray"))):
        layout = code.and_(code.field(value, _FLAGS, _INT), _INT(_CONTIGUOUS_ALIGNED_WRITEABLE))
        element = code.field(code.field(value, _DTYPE, _OBJECT), _KIND_ORDER_AND_NUMBER, _WORD)
        code.ret(code.mixed(digest, code.field(value, _RANK, _INT), layout, element))
    is_tuple = code.and_(code.python("PyType_GetFlags", _WORD, kind), _WORD(_IS_TUPLE))
    with code.if_then(code.icmp_unsigned("==", is_tuple, _WORD(0))):
        code.ret(digest)

    size = code.python("PyTuple_Size", _WORD, value)
    digest, before, loop = code.mixed(digest, size), code.block, code.append_basic_block()
    code.branch(loop)
    code.position_at_end(loop)
    place, so_far = code.phi(_WORD), code.phi(_WORD)
    place.add_incoming(_WORD(0), before)
    so_far.add_incoming(digest, before)
    with code.if_then(code.icmp_unsigned("==", place, size)):
        code.ret(so_far)
    member = code.python("PyTuple_GetItem", _OBJECT, value, place)
    so_far.add_incoming(code.call(code.function, [so_far, member]), code.block)
    place.add_incoming(code.add(place, _WORD(1)), code.block)
    code.branch(loop)
    return code.function


def support_object() -> bytes:
    """An object file that needs the symbols `ndarray` and `unpickled`, and defines two.

    `fingerprint` is a Python function that hashes the kinds of its arguments. `numba_unpickle` stands in
    for Numba's, which would import Numba whenever a kernel returned an array.
    """
    module = ir.Module()
    code = _Function(module, "fingerprint", _OBJECT, _OBJECT, _OBJECT, _OBJECT)
    digest = code.call(_with_kind(module), [_WORD(0), code.function.args[1]])
    code.ret(code.python("PyLong_FromLongLong", _OBJECT, digest))

    code = _Function(module, "numba_unpickle", _OBJECT, _OBJECT, _INT, _OBJECT)
    form = ir.ArrayType(_BYTE, 3)(bytearray(b"ni\0"))
    code.store(form, room := code.alloca(form.type))
    call = ir.FunctionType(_OBJECT, [_OBJECT, room.type], var_arg=True)
    arguments = [ir.GlobalVariable(module, _BYTE, "unpickled"), room, *code.function.args[:2]]
    code.ret(code.call(ir.Function(module, call, "PyObject_CallFunction"), arguments))

    machine = llvm.Target.from_default_triple().create_target_machine(reloc="static", jit=True)
    return bytes(machine.emit_object(llvm.parse_assembly(str(module))))
