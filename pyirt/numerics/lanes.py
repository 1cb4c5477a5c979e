"""A vector of `WIDTH` doubles for use inside kernels.

LLVM will not keep a product over table rows in registers by itself, because the rows might
overlap the output. These few operations let a kernel say so. They compile to whatever vector
instructions the processor has, and sum in the same order on all of them.

`load` and `store` index a C-contiguous array as if it were flat, without a bounds check.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

WIDTH = 16

Lanes = Any
_DOUBLES = ir.VectorType(ir.DoubleType(), WIDTH)
_BITS = ir.VectorType(ir.IntType(64), WIDTH)
_MANTISSA_BITS, _EXPONENT_BIAS = 52, 1023


class _LanesType(types.Type):  # type: ignore[misc]
    pass


_LANES = _LanesType("Lanes")
register_model(_LanesType)(lambda manager, kind: models.PrimitiveModel(manager, kind, _DOUBLES))


def padded(n: int) -> int:
    """The smallest multiple of `WIDTH` that holds `n`."""
    return -(-n // WIDTH) * WIDTH


def _constant(vector: Any, value: float) -> Any:
    return ir.Constant(vector, [value] * WIDTH)


def _shuffled(builder: Any, vector: Any, order: list[int]) -> Any:
    mask = ir.Constant(ir.VectorType(ir.IntType(32), WIDTH), order)
    return builder.shuffle_vector(vector, vector, mask)


def _address(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    array = context.make_array(signature.args[0])(context, builder, arguments[0])
    return builder.bitcast(builder.gep(array.data, [arguments[1]]), _DOUBLES.as_pointer())


def _check_layout(array: Any) -> None:
    if array.layout != "C" or array.dtype != types.float64:
        raise TypeError(f"Lanes need a C-contiguous array of doubles, not {array}.")


def _load(typing: Any, array: Any, start: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.load(_address(context, builder, signature, arguments), align=8)

    _check_layout(array)
    return _LANES(array, types.int64), emit


def _store(typing: Any, array: Any, start: Any, lanes: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        builder.store(arguments[2], _address(context, builder, signature, arguments), align=8)
        return context.get_dummy_value()

    _check_layout(array)
    return types.none(array, types.int64, _LANES), emit


def _operation(signature: Any, build: Callable[..., Any]) -> Callable[..., Any]:
    """An intrinsic of one or two arguments, from the function that builds its instructions."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return build(builder, *arguments)

    def unary(typing: Any, x: Any) -> Any:
        return signature, emit

    def binary(typing: Any, x: Any, y: Any) -> Any:
        return signature, emit

    compiled: Callable[..., Any] = intrinsic(unary if len(signature.args) == 1 else binary)
    return compiled


def _splat(builder: Any, value: Any) -> Any:
    first = builder.insert_element(_constant(_DOUBLES, 0.0), value, ir.IntType(32)(0))
    return _shuffled(builder, first, [0] * WIDTH)


def _larger(builder: Any, x: Any, y: Any) -> Any:
    return builder.select(builder.fcmp_ordered(">", x, y), x, y)


def _smaller(builder: Any, x: Any, y: Any) -> Any:
    return builder.select(builder.fcmp_ordered("<", x, y), x, y)


def _reduction(combine: Callable[..., Any]) -> Callable[..., Any]:
    def build(builder: Any, lanes: Any) -> Any:
        half = WIDTH // 2
        while half:
            upper = _shuffled(builder, lanes, [(lane + half) % WIDTH for lane in range(WIDTH)])
            lanes, half = combine(builder, lanes, upper), half // 2
        return builder.extract_element(lanes, ir.IntType(32)(0))

    return _operation(types.float64(_LANES), build)


def _mantissa(builder: Any, lanes: Any) -> Any:
    fraction = builder.and_(
        builder.bitcast(lanes, _BITS), _constant(_BITS, (1 << _MANTISSA_BITS) - 1)
    )
    one = _constant(_BITS, _EXPONENT_BIAS << _MANTISSA_BITS)
    return builder.bitcast(builder.or_(fraction, one), _DOUBLES)


def _exponent(builder: Any, lanes: Any) -> Any:
    biased = builder.lshr(builder.bitcast(lanes, _BITS), _constant(_BITS, _MANTISSA_BITS))
    return builder.sitofp(builder.sub(biased, _constant(_BITS, _EXPONENT_BIAS)), _DOUBLES)


def _power_of_two(builder: Any, exponents: Any) -> Any:
    biased = builder.fadd(exponents, _constant(_DOUBLES, float(_EXPONENT_BIAS)))
    bits = builder.fptosi(_larger(builder, biased, _constant(_DOUBLES, 0.0)), _BITS)
    return builder.bitcast(builder.shl(bits, _constant(_BITS, _MANTISSA_BITS)), _DOUBLES)


def _define_operator(symbol: Any, instruction: Callable[..., Any]) -> None:
    type_callable(symbol)(lambda typing: lambda x, y: _LANES if x == y == _LANES else None)
    lower_builtin(symbol, _LanesType, _LanesType)(
        lambda context, builder, signature, arguments: instruction(builder, *arguments)
    )


load: Callable[[Any, Any], Lanes] = intrinsic(_load)
store: Callable[[Any, Any, Lanes], None] = intrinsic(_store)
splat = _operation(_LANES(types.float64), _splat)
maximum = _operation(_LANES(_LANES, _LANES), _larger)
minimum = _operation(_LANES(_LANES, _LANES), _smaller)
total = _reduction(ir.IRBuilder.fadd)
largest = _reduction(_larger)
smallest = _reduction(_smaller)
# For positive x, x = mantissa(x) * power_of_two(exponent(x)), with the mantissa in [1, 2).
mantissa = _operation(_LANES(_LANES), _mantissa)
exponent = _operation(_LANES(_LANES), _exponent)
power_of_two = _operation(_LANES(_LANES), _power_of_two)

_define_operator(operator.add, ir.IRBuilder.fadd)
_define_operator(operator.sub, ir.IRBuilder.fsub)
_define_operator(operator.mul, ir.IRBuilder.fmul)
_define_operator(operator.truediv, ir.IRBuilder.fdiv)
