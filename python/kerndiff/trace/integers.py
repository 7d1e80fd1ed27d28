"""Rules for the operators that round, and for those that unpack the bits of integers."""

from kerndiff.trace.writer import (
    SIGNIFICANT_BITS,
    Arguments,
    Value,
    Writer,
    Written,
    refuse,
    rule,
    text_of,
)

RANGES = {
    "uint8": (0, 255),
    **{f"int{bits}": (-(2 ** (bits - 1)), 2 ** (bits - 1) - 1) for bits in (8, 16, 32, 64)},
}


def cast_to_integers(a: Arguments, x: Value) -> str:
    """Outside the type's range it is undefined."""
    if a.result_type not in RANGES:
        raise refuse(a, f"to make {a.result_type}")
    least, most = RANGES[a.result_type]
    return f"within(trunc({x}), {least}, {most})"


@rule("round")
def _round(w: Writer, a: Arguments) -> Written:
    if a.decimals:
        raise refuse(a, "to decimals")
    return f"round({a.self})"


def whole_quotient(a: Arguments, rounding: str) -> str:
    """A quotient of integers is moved off the whole numbers, where its error would matter."""
    x, divisor = text_of(a.self), text_of(a.other)
    if a.result_type in SIGNIFICANT_BITS:
        return f"{rounding}({x} / {divisor})"
    way = "0.5" if rounding == "floor" else f"where({x} * {divisor} < 0, -0.5, 0.5)"
    return f"{rounding}({x} / {divisor} + {way} / abs({divisor}))"


@rule("floor_divide")
def _floor_divide(w: Writer, a: Arguments) -> Written:
    return whole_quotient(a, "floor")


@rule("remainder fmod")
def _remainder(w: Writer, a: Arguments) -> Written:
    quotient = whole_quotient(a, "trunc" if a.operator == "fmod" else "floor")
    return f"{text_of(a.self)} - {quotient} * {text_of(a.other)}"


def _shifted(x: Value, bits: object) -> str:
    return f"floor(({x} + 0.5) / 2 ** {bits})"


@rule("__rshift__ bitwise_right_shift")
def _shift_right(w: Writer, a: Arguments) -> Written:
    return _shifted(a.self, text_of(a.other))


def masked_bits(a: Arguments) -> str:
    """Only `x & mask`, where the mask is a number whose ones follow one another."""
    mask = a.other if a.operator == "bitwise_and" and isinstance(a.other, int) else 0
    low, end = (mask & -mask).bit_length() - 1, mask.bit_length()
    if mask <= 0 or mask != 2**end - 2**low:
        raise refuse(a, "on integers")
    return f"{_shifted(a.self, low)} * {2**low} - {_shifted(a.self, end)} * {2**end}"
