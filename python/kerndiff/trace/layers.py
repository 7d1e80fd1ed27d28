"""Rules for products, norms and attention."""

from collections.abc import Sequence

from kerndiff.trace.lengths import Length, Shape, literal
from kerndiff.trace.writer import Arguments, Value, Writer, Written, kept, refuse, rule


@rule("matmul mm bmm mv dot")
def _product(w: Writer, a: Arguments) -> Written:
    other = a.other or a.mat2 or a.vec or a.tensor
    return f"{a.self} @ {other}" if a.result else f"reshape({a.self} @ {other}, 1)"


def with_bias(w: Writer, product: Value, bias: Value | None) -> str:
    """A library may store the product first."""
    return f"{w.stored(product.text, product.shape)} + {bias}" if bias else product.text


@rule("linear")
def _linear(w: Writer, a: Arguments) -> Written:
    weight = f"transpose({a.weight})" if len(a.weight.shape) > 1 else a.weight
    return with_bias(w, Value(f"{a.self} @ {weight}", a.result), a.bias)


def per_channel(w: Writer, vector: Value | None, shape: Shape) -> Value | None:
    return vector and w.reshape(vector, (shape[1], *[1] * (len(shape) - 2)))


def _affine(w: Writer, normal: Value, weight: Value | None, bias: Value | None) -> str:
    text = w.stored(normal.text, normal.shape).text if weight or bias else normal.text
    return text + (f" * {weight}" if weight else "") + (f" + {bias}" if bias else "")


def _normalized(w: Writer, x: Value, rows: Sequence[Sequence[Length]], eps: float) -> Value:
    """Over what is left of each of that many rows."""
    lengths = [w.lengths.product(part) for part in rows]
    count = w.lengths.product(x.shape, w.lengths.product(lengths))
    lines = w.reshape(x, [*lengths, count])
    return w.reshape(Value(f"normalize({lines}, {literal(eps)})", lines.shape), x.shape)


@rule("layer_norm")
def _layer_norm(w: Writer, a: Arguments) -> Written:
    outer = a.self.shape[: -len(a.normalized_shape)]
    w.lengths.product(a.self.shape[len(outer) :])
    return _affine(w, _normalized(w, a.self, [[x] for x in outer], a.eps), a.weight, a.bias)


@rule("rms_norm")
def _rms_norm(w: Writer, a: Arguments) -> Written:
    x, rank = a.self, len(a.self.shape)
    axes = range(rank - len(a.normalized_shape), rank)
    squares = w.reduce("mean", Value(f"{x} * {x}", x.shape), axes, kept(x.shape, axes))
    eps = a.eps if a.eps is not None else 2.0 ** (-52 if a.result_type == "f64" else -23)
    return _affine(w, Value(f"{x} * rsqrt({squares} + {literal(eps)})", x.shape), a.weight, None)


def _by_channel(w: Writer, a: Arguments, normal: Value) -> str:
    weight, bias = (per_channel(w, vector, a.result) for vector in (a.weight, a.bias))
    return _affine(w, normal, weight, bias)


@rule("group_norm")
def _group_norm(w: Writer, a: Arguments) -> Written:
    shape = a.self.shape
    w.conditions.append(f"{shape[1]} % {a.num_groups} == 0")
    w.lengths.product([w.lengths.product([shape[1]], a.num_groups), *shape[2:]])
    return _by_channel(w, a, _normalized(w, a.self, [shape[:1], [a.num_groups]], a.eps))


@rule("batch_norm instance_norm")
def _batch_norm(w: Writer, a: Arguments) -> Written:
    x, rank = a.self, len(a.self.shape)
    if not (a.training or a.use_input_stats):
        mean, variance = (per_channel(w, v, x.shape) for v in (a.running_mean, a.running_var))
        normal = f"({x} - {mean}) * rsqrt({variance} + {literal(a.eps)})"
        return _by_channel(w, a, Value(normal, x.shape))
    order = [1, 0, *range(2, rank)] if a.training else [*range(rank)]
    x = w.permute(x, order)
    rows = x.shape[: 1 if a.training else 2]
    w.conditions.append(f"{w.lengths.product(x.shape[len(rows) :])} > 1")
    return _by_channel(w, a, w.permute(_normalized(w, x, [[r] for r in rows], a.eps), order))


@rule("scaled_dot_product_attention")
def _attention(w: Writer, a: Arguments) -> Written:
    if a.dropout_p:
        raise refuse(a, "with dropout, which is random")
    query, key, value = a.self, a.key, a.value
    queries, keys = query.shape[-2], key.shape[-2]
    if a.enable_gqa and key.shape[-3] != query.shape[-3]:
        times = w.lengths.product([query.shape[-3]], key.shape[-3])
        key, value = (f"repeat({x}, {times}, -3)" for x in (key, value))
    scale = f"rsqrt({query.shape[-1]})" if a.scale is None else literal(a.scale)
    scores = f"({query} * {scale}) @ transpose({key})"
    if a.attn_mask and a.attn_mask_type == "bool":
        scores = f"where({a.attn_mask}, {scores}, -inf)"
    elif a.attn_mask:
        scores += f" + {a.attn_mask}"
    if a.is_causal:
        scores = f"where(arange({keys}) > reshape(arange({queries}), {queries}, 1), -inf, {scores})"
    return f"{w.stored(f'softmax({w.stored(scores, ())}, -1)', ())} @ {value}"
