"""Slots as numba types. A record is one pointer and an array is two words, which keeps compiling short."""

import operator
from typing import Any

import numba
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.imputils import lower_builtin, lower_getattr_generic, lower_setattr_generic
from numba.core.typing.templates import AbstractTemplate, AttributeTemplate, infer_getattr, infer_global, signature
from numba.extending import intrinsic, models, overload_method, register_model

from .inner import inner
from .interpreted import IntegerPair
from .memory import Layout, attribute
from .pipeline import Entry

_I64, _F64 = ir.IntType(64), ir.DoubleType()
_PAIR = types.NamedUniTuple(types.int64, 2, IntegerPair)
_Type: Any = types.Type
_Template: Any = AbstractTemplate
_Attributes: Any = AttributeTemplate


class RecordType(_Type):  # type: ignore[misc]
    def __init__(self, layout: Layout) -> None:
        self.members = {attribute(name): (first, member) for name, first, member in layout.members}
        super().__init__(layout.name)


class SpanType(_Type):  # type: ignore[misc]
    def __init__(self, element: Layout) -> None:
        self.element = element
        super().__init__(f"view_{element.name}")


register_model(RecordType)(lambda manager, kind: models.PrimitiveModel(manager, kind, _I64.as_pointer()))
register_model(SpanType)(
    lambda manager, kind: models.StructModel(
        manager, kind, [("at", types.CPointer(types.int64)), ("length", types.int64)]
    )
)


def _type_of(layout: Layout) -> Any:
    if layout.kind == "record":
        return RecordType(layout)
    if layout.element:
        return SpanType(layout.element)
    if layout.mode == "float":
        return types.float64 if layout.size == 1 else types.complex128
    return types.int64 if layout.size == 1 else _PAIR


def _moved(builder: Any, at: Any, slots: Any) -> Any:
    return builder.gep(at, [_I64(slots) if isinstance(slots, int) else slots], inbounds=True)


def _load(context: Any, builder: Any, at: Any, layout: Layout) -> Any:
    if layout.kind == "record":
        return at
    parts = []
    for index in range(layout.size):
        slot = _moved(builder, at, index)
        if layout.mode in ("float", "rounded"):
            part = builder.load(builder.bitcast(slot, _F64.as_pointer()))
            if layout.mode == "rounded":
                part = builder.fptosi(
                    builder.call(
                        builder.module.declare_intrinsic("llvm.rint", [_F64], ir.FunctionType(_F64, [_F64])), [part]
                    ),
                    _I64,
                )
        else:
            part = builder.load(slot)
            if layout.mode == "constant" or layout.element:
                part.set_metadata("invariant.load", builder.module.add_metadata([]))
        parts.append(part)
    if layout.element:
        return cgutils.pack_struct(builder, [builder.inttoptr(parts[0], _I64.as_pointer()), parts[1]])
    return (
        parts[0]
        if layout.size == 1
        else (cgutils.pack_struct if layout.mode == "float" else cgutils.pack_array)(builder, parts)
    )


def _store(context: Any, builder: Any, at: Any, layout: Layout, value: Any, kind: Any) -> None:
    if layout.size == 2 and isinstance(kind, types.Integer):
        parts = [_F64(0) if layout.mode == "float" else _I64(0)] * 2
    else:
        value = context.cast(builder, value, kind, _type_of(layout))
        parts = [value] if layout.size == 1 else [builder.extract_value(value, index) for index in range(2)]
    for index, part in enumerate(parts):
        part = builder.sitofp(part, _F64) if layout.mode == "rounded" else part
        builder.store(part, builder.bitcast(_moved(builder, at, index), part.type.as_pointer()))


def _element(context: Any, builder: Any, kinds: Any, arguments: Any) -> Any:
    index = context.cast(builder, arguments[1], kinds.args[1], types.int64)
    return _moved(builder, builder.extract_value(arguments[0], 0), builder.mul(index, _I64(kinds.args[0].element.size)))


class _Members(_Attributes):  # type: ignore[misc]
    key = RecordType

    def generic_resolve(self, record: RecordType, name: str) -> Any:
        return _type_of(record.members[name][1]) if name in record.members else None


class _Get(_Template):  # type: ignore[misc]
    def generic(self, kinds: Any, _keywords: Any) -> Any:
        if isinstance(kinds[0], SpanType) and isinstance(kinds[1], types.SliceType):
            return signature(kinds[0], kinds[0], types.slice2_type)
        if isinstance(kinds[0], SpanType) and isinstance(kinds[1], types.Integer | types.Boolean):
            return signature(_type_of(kinds[0].element), kinds[0], types.int64)
        return None


class _Set(_Template):  # type: ignore[misc]
    def generic(self, kinds: Any, _keywords: Any) -> Any:
        if isinstance(kinds[0], SpanType) and isinstance(kinds[1], types.Integer | types.Boolean):
            return signature(types.none, kinds[0], types.int64, types.unliteral(kinds[2]))
        return None


class _Length(_Template):  # type: ignore[misc]
    def generic(self, kinds: Any, _keywords: Any) -> Any:
        return signature(types.int64, *kinds) if isinstance(kinds[0], SpanType) else None


def _get_member(context: Any, builder: Any, record: RecordType, at: Any, name: str) -> Any:
    first, layout = record.members[name]
    return _load(context, builder, _moved(builder, at, first), layout)


def _set_member(context: Any, builder: Any, kinds: Any, arguments: Any, name: str) -> None:
    first, layout = kinds.args[0].members[name]
    _store(context, builder, _moved(builder, arguments[0], first), layout, arguments[1], kinds.args[1])


def _get_element(context: Any, builder: Any, kinds: Any, arguments: Any) -> Any:
    return _load(context, builder, _element(context, builder, kinds, arguments), kinds.args[0].element)


def _set_element(context: Any, builder: Any, kinds: Any, arguments: Any) -> None:
    at = _element(context, builder, kinds, arguments)
    _store(context, builder, at, kinds.args[0].element, arguments[2], kinds.args[2])


def _get_slice(context: Any, builder: Any, kinds: Any, arguments: Any) -> Any:
    at, length = (builder.extract_value(arguments[0], index) for index in range(2))
    cut = context.make_helper(builder, kinds.args[1], arguments[1])
    stop = builder.select(builder.icmp_signed("<", cut.stop, length), cut.stop, length)
    at = _moved(builder, at, builder.mul(cut.start, _I64(kinds.args[0].element.size)))
    return cgutils.pack_struct(builder, [at, builder.sub(stop, cut.start)])


infer_getattr(_Members)
infer_global(operator.getitem)(_Get)
infer_global(operator.setitem)(_Set)
infer_global(len)(_Length)
lower_getattr_generic(RecordType)(_get_member)
lower_setattr_generic(RecordType)(_set_member)
lower_builtin(operator.getitem, SpanType, types.Integer)(_get_element)
lower_builtin(operator.getitem, SpanType, types.SliceType)(_get_slice)
lower_builtin(operator.setitem, SpanType, types.Integer, types.Any)(_set_element)
lower_builtin(len, SpanType)(lambda _context, builder, _kinds, arguments: builder.extract_value(arguments[0], 1))


def _of_two_integers(result: Any, emit: Any) -> Any:
    def typing(_context: Any, _a: Any, _b: Any) -> Any:
        return result(types.int64, types.int64), lambda _context, builder, _kinds, values: emit(builder, *values)

    return intrinsic(typing)


pair = _of_two_integers(_PAIR, lambda builder, re, im: cgutils.pack_array(builder, [re, im]))
_bits = _of_two_integers(
    types.int64, lambda builder, value, top: builder.sub(top, builder.ctlz(value, ir.IntType(1)(0)))
)
overload_method(types.Integer, "bit_length")(lambda value: lambda value: _bits(value, 64))


def span_at(element: Layout) -> Any:
    def emit(builder: Any, address: Any, length: Any) -> Any:
        return cgutils.pack_struct(builder, [builder.inttoptr(address, _I64.as_pointer()), length])

    return _of_two_integers(SpanType(element), emit)


def local(element: Layout) -> Any:
    def emit(_context: Any, builder: Any, _kinds: Any, values: Any) -> Any:
        slots = builder.mul(values[0], _I64(element.size))
        at = builder.alloca(_I64, slots)
        cgutils.memset(builder, at, builder.mul(slots, _I64(8)), 0)
        return cgutils.pack_struct(builder, [at, values[0]])

    return intrinsic(lambda _context, _length: (SpanType(element)(types.int64), emit))


def overflows(name: str) -> Any:
    """Whether add, sub or mul leaves 64 bits."""
    return _of_two_integers(
        types.boolean, lambda builder, a, b: builder.extract_value(getattr(builder, f"s{name}_with_overflow")(a, b), 1)
    )


def compiled(function: Any, *, entry: bool, plain: bool, cached: bool = True) -> Any:
    """Only an entry is compiled for Python to call. It is cached with all that it calls."""
    if not entry:
        return inner(function, plain=plain)
    options = {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True, "_nrt": not plain}
    options |= {"pipeline_class": Entry} if plain else {}
    return numba.njit(cache=cached, **options)(function)
