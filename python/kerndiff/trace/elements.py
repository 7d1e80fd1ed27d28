"""Rules for the operators that work element by element, and for those that make a tensor."""

import re
from dataclasses import replace

from kerndiff.trace.integers import cast_to_integers, masked_bits, whole_quotient
from kerndiff.trace.lengths import literal
from kerndiff.trace.writer import (
    RULES,
    SIGNIFICANT_BITS,
    Arguments,
    Form,
    Value,
    Writer,
    Written,
    kept,
    refuse,
    rule,
    text_of,
)

# Formulas have these under the same names.
ALIKE = "abs sqrt rsqrt tanh erf sin cos sigmoid relu silu expm1 log1p exp2 log2 floor ceil trunc"
# Each is in terms of the operator's arguments, with x for the first.
TEMPLATES = {
    **{name: f"{name}({{x}})" for name in ALIKE.split()},
    "neg": "-{x}",
    "frac": "{x} - trunc({x})",
    "log10": "log({x}) / log(10)",
    "erfc": "1 - erf({x})",
    "tan": "sin({x}) / cos({x})",
    "sinh": "(exp({x}) - exp(-{x})) / 2",
    "cosh": "(exp({x}) + exp(-{x})) / 2",
    "sign sgn": "({x} > 0) - ({x} < 0)",
    "mish": "{x} * tanh(softplus({x}))",
    "log_sigmoid": "-softplus(-{x})",
    "hardsigmoid": "clip({x} + 3, 0, 6) / 6",
    "hardswish": "{x} * clip({x} + 3, 0, 6) / 6",
    "hardtanh": "clip({x}, {min_val}, {max_val})",
    "leaky_relu": "leaky_relu({x}, {negative_slope})",
    "elu": "{scale} * where({x} > 0, {x}, {alpha} * expm1(minimum({x}, 0) * {input_scale}))",
    "maximum": "maximum({x}, {other})",
    "minimum": "minimum({x}, {other})",
    "fmax": "where({x} != {x}, {other}, where({other} != {other}, {x}, maximum({x}, {other})))",
    "fmin": "where({x} != {x}, {other}, where({other} != {other}, {x}, minimum({x}, {other})))",
    "hypot": "sqrt({x} * {x} + {other} * {other})",
    "clamp_min": "maximum({x}, {min})",
    "clamp_max": "minimum({x}, {max})",
    "masked_fill": "where({mask}, {value}, {x})",
    "xlogy": "where({x} == 0, 0, {x} * log({other}))",
    "eq": "{x} == {other}",
    "ne logical_xor": "{x} != {other}",
    "lt": "{x} < {other}",
    "le": "{x} <= {other}",
    "gt": "{x} > {other}",
    "ge": "{x} >= {other}",
    "isnan": "{x} != {x}",
    "isinf": "abs({x}) == inf",
    "isfinite": "abs({x}) < inf",
    "logical_not": "{x} == 0",
    "logical_and": "({x} != 0) & ({other} != 0)",
    "logical_or": "({x} != 0) | ({other} != 0)",
}
OF_TRUTHS = {"bitwise_not": "logical_not", "bitwise_and": "logical_and"}
OF_TRUTHS.update(bitwise_or="logical_or", bitwise_xor="logical_xor")


def _add_template(names: str, template: str) -> None:
    @rule(names)
    def write(w: Writer, a: Arguments) -> Written:
        keys = re.findall(r"{(\w+)}", template)
        return template.format(**{k: text_of(getattr(a, "self" if k == "x" else k)) for k in keys})


for _names, _template in TEMPLATES.items():
    _add_template(_names, _template)


@rule(" ".join(OF_TRUTHS))
def _of_truths(w: Writer, a: Arguments) -> Written:
    if a.result_type != "bool":
        return masked_bits(a)
    return RULES[OF_TRUTHS[a.operator]](w, a)


def _formed(w: Writer, a: Arguments, text: str, form: Form) -> Written:
    return w.stored(text, a.result, form) if a.result_type in SIGNIFICANT_BITS else text


def times_alpha(a: Arguments, x: Value | float) -> str:
    return text_of(x) if a.alpha in (1, None) else f"{text_of(x)} * {literal(a.alpha)}"


@rule("add")
def _add(w: Writer, a: Arguments) -> Written:
    if a.result_type == "bool":
        return RULES["logical_or"](w, a)
    return f"{text_of(a.self)} + {times_alpha(a, a.other)}"


@rule("sub")
def _subtract(w: Writer, a: Arguments) -> Written:
    text = f"{text_of(a.self)} - {times_alpha(a, a.other)}"
    if a.alpha in (1, None) and isinstance(a.self, Value) and isinstance(a.other, Value):
        return _formed(w, a, text, Form("difference", a.self, a.other))
    return text


@rule("rsub")
def _subtract_from(w: Writer, a: Arguments) -> Written:
    return f"{text_of(a.other)} - {times_alpha(a, a.self)}"


def reduction_of(x: Value, kind: str, source: Value) -> tuple[int, ...]:
    """The axes along which x is that reduction of the source, if the two are lined up."""
    form = x.made(kind)
    lined_up = (1,) * (len(source.shape) - len(x.shape)) + x.shape
    if form and form.source.text == source.text and lined_up == kept(source.shape, form.axes):
        return form.axes
    return ()


def _as_softmax(w: Writer, powers: Value, total: Value) -> Value | None:
    form, axes = powers.made("exp"), reduction_of(total, "sum", powers)
    if not form or len(axes) != 1:
        return None
    logits = form.source
    shift = logits.made("difference")
    if shift and shift.other and reduction_of(shift.other, "max", shift.source) == axes:
        logits = shift.source
    return w.stored(f"softmax({logits}, {axes[0]})", powers.shape)


@rule("mul")
def _multiply(w: Writer, a: Arguments) -> Written:
    left, right = a.self, a.other
    if isinstance(left, Value) and right == 1:
        return left
    if isinstance(left, Value) and isinstance(right, Value):
        if left.text == right.text:
            return _formed(w, a, f"{left} * {left}", Form("square", left))
        for powers, factor in ((left, right), (right, left)):
            form = factor.made("reciprocal")
            if form and (softmax := _as_softmax(w, powers, form.source)):
                return softmax
    return f"{text_of(left)} * {text_of(right)}"


@rule("div true_divide")
def _divide(w: Writer, a: Arguments) -> Written:
    if a.rounding_mode:
        return whole_quotient(a, a.rounding_mode)
    both = isinstance(a.self, Value) and isinstance(a.other, Value)
    softmax = _as_softmax(w, a.self, a.other) if both else None
    return softmax or f"{text_of(a.self)} / {text_of(a.other)}"


@rule("exp reciprocal square")
def _remembered(w: Writer, a: Arguments) -> Written:
    return _formed(w, a, f"{a.operator}({a.self})", Form(a.operator, a.self))


@rule("log")
def _logarithm(w: Writer, a: Arguments) -> Written:
    total = a.self.made("sum")
    if total and (powers := total.source.made("exp")):
        return w.reduce("logsumexp", powers.source, total.axes, a.result).text
    return f"log({a.self})"


@rule("pow")
def _power(w: Writer, a: Arguments) -> Written:
    if a.exponent == 2:
        return _formed(w, a, f"{a.self} * {a.self}", Form("square", a.self))
    return f"{text_of(a.self)} ** {text_of(a.exponent)}"


@rule("clamp clip")
def _clamp(w: Writer, a: Arguments) -> Written:
    text = a.self.text if a.min is None else f"maximum({a.self}, {text_of(a.min)})"
    return text if a.max is None else f"minimum({text}, {text_of(a.max)})"


@rule("where")
def _where(w: Writer, a: Arguments) -> Written:
    """Its condition comes first, and so is `self` here."""
    if a.other is None:
        raise refuse(a, "to find places")
    return f"where({a.self}, {text_of(a.self_)}, {text_of(a.other)})"


@rule("gelu")
def _gelu(w: Writer, a: Arguments) -> Written:
    return f"gelu{'_tanh' * (a.approximate == 'tanh')}({a.self})"


@rule("softplus")
def _softplus(w: Writer, a: Arguments) -> Written:
    beta, limit = literal(a.beta), literal(a.threshold)
    smooth = f"softplus({a.self})" if a.beta == 1 else f"softplus({a.self} * {beta}) / {beta}"
    return (
        smooth if a.threshold == 20 else f"where({a.self} * {beta} > {limit}, {a.self}, {smooth})"
    )


@rule("dropout feature_dropout alpha_dropout feature_alpha_dropout")
def _dropout(w: Writer, a: Arguments) -> Written:
    if a.train and a.p:
        raise refuse(a, "in training, which is random")
    return a.self  # type: ignore[no-any-return]


@rule("to _to_copy type_as convert_element_type copy")
def _convert(w: Writer, a: Arguments) -> Written:
    source, old = (a.src, a.src_type) if a.operator == "copy" else (a.self, a.self_type)
    if a.result_type == "bool" and old != "bool":
        source = replace(source, text=f"({source} != 0)", form=None)
    elif a.result_type not in SIGNIFICANT_BITS and old in SIGNIFICANT_BITS:
        source = replace(source, text=cast_to_integers(a, source), form=None)
    elif SIGNIFICANT_BITS.get(a.result_type, 99) < SIGNIFICANT_BITS.get(old, 0):
        return w.full(source, a.result).text
    return w.full(source, a.result)


@rule("empty empty_like new_empty empty_strided empty_permuted zeros zeros_like new_zeros zero")
def _zeros(w: Writer, a: Arguments) -> Written:
    return w.full(0, a.result)


@rule("ones ones_like new_ones")
def _ones(w: Writer, a: Arguments) -> Written:
    return w.full(1, a.result)


@rule("full full_like new_full fill scalar_tensor")
def _full(w: Writer, a: Arguments) -> Written:
    return w.full(next(x for x in (a.fill_value, a.value, a.s) if x is not None), a.result)


@rule("constant")
def _constant(w: Writer, a: Arguments) -> Written:
    texts = [f"broadcast_to({literal(value)}, 1)" for value in a.values]
    while len(texts) > 1:
        parts = [texts[start : start + 8] for start in range(0, len(texts), 8)]
        texts = [f"concatenate([{', '.join(p)}], 0)" if len(p) > 1 else p[0] for p in parts]
    return w.reshape(Value(texts[0], (len(a.values),)), a.result)


@rule("arange")
def _arange(w: Writer, a: Arguments) -> Written:
    steps = f" * {literal(a.step)}" * (a.step not in (1, None)) if a.step else ""
    start = f" + {literal(a.start)}" if a.start else ""
    return f"arange({a.result[0]}){steps}{start}"
