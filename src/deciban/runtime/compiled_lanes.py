"""What lanes.py is compiled to: LLVM's vectors, which it fits to the registers of any processor."""

import operator
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import lower_builtin, models, register_model, type_callable

from deciban.runtime import lanes
from deciban.runtime.lanes import LANES

_INT, _LONG = ir.IntType(32), ir.IntType(64)


class _Vector(types.Type):  # type: ignore[misc]
    def __init__(self, item: ir.Type) -> None:
        self.llvm = ir.VectorType(item, LANES)
        super().__init__(f"lanes({item})")


_FLOATS, _FLAGS = _Vector(ir.DoubleType()), _Vector(ir.IntType(1))


def _call(builder: Any, name: str, result: ir.Type, *values: Any) -> Any:
    kind = ir.FunctionType(result, [value.type for value in values])
    return builder.call(cgutils.get_or_insert_function(builder.module, kind, f"llvm.{name}"), values)


def _on_floats(name: str, builder: Any, *values: Any) -> Any:
    return _call(builder, f"{name}.v{LANES}f64", _FLOATS.llvm, *values)


def _compare(relation: str, builder: Any, a: Any, b: Any) -> Any:
    return builder.fcmp_ordered(relation, a, b)


def _choose(relation: str, builder: Any, a: Any, b: Any) -> Any:
    return builder.select(_compare(relation, builder, a, b), a, b)


def _every(builder: Any, flags: Any) -> Any:
    return _call(builder, f"vector.reduce.and.v{LANES}i1", ir.IntType(1), flags)


def _product_less(builder: Any, a: Any, b: Any, near: Any) -> Any:
    return _on_floats("fma", builder, a, b, builder.fneg(near))


def _spread(builder: Any, value: Any) -> Any:
    if isinstance(value.type, ir.VectorType):
        return value
    first = builder.insert_element(ir.VectorType(value.type, LANES)(None), value, _INT(0))
    return builder.shuffle_vector(first, first, ir.VectorType(_INT, LANES)(None))


def _declare(function: Any, n_arguments: int, rule: Callable[..., Any]) -> None:
    """`rule` gives the result's type from the arguments' types, or None if it doesn't take them."""
    by_length = lambda a: rule(a), lambda a, b: rule(a, b), lambda a, b, c: rule(a, b, c)
    type_callable(function)(lambda context: by_length[n_arguments - 1])


def _define(function: Any, result: Any, build: Callable[..., Any], *takes: _Vector) -> None:
    """Let `function` take lanes. A float may stand for lanes of floats, beside other lanes or in `spread`."""

    def rule(*given: Any) -> Any:
        fits = tuple(_FLOATS if kind == types.float64 else kind for kind in given) == takes
        return result if fits and (set(given) != {types.float64} or function is lanes.spread) else None

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return build(builder, *(_spread(builder, value) for value in values))

    _declare(function, len(takes), rule)
    for n_floats in range(len(takes) + (function is lanes.spread)):
        kinds = [types.Float] * n_floats + [_Vector] + [types.Any] * len(takes)
        lower_builtin(function, *kinds[: len(takes)])(generate)


class _Place:
    """Where `line[start]` is, for the lanes that begin there."""

    def __init__(self, context: Any, builder: Any, signature: Any, values: Any) -> None:
        self.builder, kind = builder, signature.args[0]
        array = context.make_array(kind)(context, builder, values[0])
        start = context.cast(builder, values[1], signature.args[1], types.int64)
        self.item, self.data = array.data.type.pointee, builder.bitcast(array.data, cgutils.voidptr_t)
        self.vector, size = ir.VectorType(self.item, LANES), _LONG(context.get_abi_sizeof(self.item))
        self.stride = size if kind.layout == "C" else builder.extract_value(array.strides, 0)
        self.data = builder.gep(self.data, [builder.mul(start, self.stride)])
        self.address = builder.bitcast(self.data, self.vector.as_pointer())
        self.n_left = builder.sub(builder.extract_value(array.shape, 0), start)
        numbers = ir.VectorType(_LONG, LANES)(list(range(LANES)))
        self.inside = builder.icmp_signed("<", numbers, _spread(builder, self.n_left))
        self.is_whole = builder.icmp_signed(">=", self.n_left, _LONG(LANES))
        self.is_contiguous = builder.icmp_signed("==", self.stride, size)

    def gathered(self, n_items: Any) -> Any:
        """One item at a time. The lanes past them repeat the first."""
        builder, found = self.builder, self.vector(None)
        for lane in range(LANES):
            index = builder.select(builder.icmp_signed("<", _LONG(lane), n_items), _LONG(lane), _LONG(0))
            address = builder.gep(self.data, [builder.mul(self.stride, index)])
            value = builder.load(builder.bitcast(address, self.item.as_pointer()), align=1)
            found = builder.insert_element(found, value, _INT(lane))
        return found


def _load(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    place, dtype = _Place(context, builder, signature, values), signature.args[0].dtype
    loaded, zeros = cgutils.alloca_once(builder, place.vector), place.vector(None)
    with builder.if_else(place.is_contiguous) as (together, apart):
        with together, builder.if_else(place.is_whole) as (whole, part):
            with whole:
                builder.store(builder.load(place.address, align=1), loaded)
            with part:
                name = f"masked.load.v{LANES}{place.item.intrinsic_name}.p0"
                found = _call(builder, name, place.vector, place.address, _INT(1), place.inside, zeros)
                builder.store(found, loaded)
        with apart, builder.if_else(place.is_whole) as (whole, part):
            with whole:
                builder.store(place.gathered(_LONG(LANES)), loaded)
            with part:
                builder.store(builder.select(place.inside, place.gathered(place.n_left), zeros), loaded)
    from_whole = builder.sitofp if getattr(dtype, "signed", False) else builder.uitofp
    convert = builder.fpext if isinstance(dtype, types.Float) else from_whole
    return convert(builder.load(loaded), _FLOATS.llvm)


def _load_whole(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    return builder.load(_Place(context, builder, signature, values).address, align=1)


def _store(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    place = _Place(context, builder, signature, values)
    with builder.if_else(place.is_whole) as (whole, part):
        with whole:
            builder.store(values[2], place.address, align=1)
        with part:
            name = f"masked.store.v{LANES}f64.p0"
            _call(builder, name, ir.VoidType(), values[2], place.address, _INT(1), place.inside)
    return context.get_dummy_value()


def _store_whole(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    builder.store(values[2], _Place(context, builder, signature, values).address, align=1)
    return context.get_dummy_value()


def _if_plain(result: Any, line: Any, *others: Any) -> Any:
    return result if (line.ndim, line.layout, line.dtype) == (1, "C", types.float64) else None


def register_lanes() -> None:
    register_model(_Vector)(lambda manager, kind: models.PrimitiveModel(manager, kind, kind.llvm))
    _define(operator.add, _FLOATS, ir.IRBuilder.fadd, _FLOATS, _FLOATS)
    _define(operator.sub, _FLOATS, ir.IRBuilder.fsub, _FLOATS, _FLOATS)
    _define(operator.mul, _FLOATS, ir.IRBuilder.fmul, _FLOATS, _FLOATS)
    _define(operator.and_, _FLAGS, ir.IRBuilder.and_, _FLAGS, _FLAGS)
    for function, relation in ((operator.lt, "<"), (operator.gt, ">"), (operator.ge, ">=")):
        _define(function, _FLAGS, partial(_compare, relation), _FLOATS, _FLOATS)
    _define(abs, _FLOATS, partial(_on_floats, "fabs"), _FLOATS)
    _define(np.where, _FLOATS, ir.IRBuilder.select, _FLAGS, _FLOATS, _FLOATS)
    _define(lanes.spread, _FLOATS, _spread, _FLOATS)
    _define(lanes.lower, _FLOATS, partial(_choose, "<"), _FLOATS, _FLOATS)
    _define(lanes.higher, _FLOATS, partial(_choose, ">"), _FLOATS, _FLOATS)
    _define(lanes.every, types.boolean, _every, _FLAGS)
    _define(lanes.square_root, _FLOATS, partial(_on_floats, "sqrt"), _FLOATS)
    _define(lanes.product_less, _FLOATS, _product_less, _FLOATS, _FLOATS, _FLOATS)
    _declare(lanes.load, 2, lambda line, start: _FLOATS)
    _declare(lanes.load_whole, 2, partial(_if_plain, _FLOATS))
    for reader, generate in ((lanes.load, _load), (lanes.load_whole, _load_whole)):
        lower_builtin(reader, types.Array, types.Integer)(generate)
    for writer, generate in ((lanes.store, _store), (lanes.store_whole, _store_whole)):
        _declare(writer, 3, partial(_if_plain, types.void))
        lower_builtin(writer, types.Array, types.Integer, _Vector)(generate)
