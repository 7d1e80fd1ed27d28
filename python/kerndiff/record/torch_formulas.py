"""PyTorch's operators that are formulas, as calls. from_torch.py says where each kind is caught."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from functools import partial
from types import SimpleNamespace as Arguments
from typing import Any

import torch

from . import formulas
from .calls import Call, Inexpressible, Tensor

# From a call's arguments, under the names in its schema, and its (first) result.
Translation = Callable[[Arguments, Any], list[Call]]

EXACT_SOFTPLUS = 20  # PyTorch's threshold, above which x is the answer to within f32's rounding


def dense(x: Any) -> Tensor:
    if x.layout != torch.strided or x.is_nested:
        raise Inexpressible("its tensor is not a dense array")
    dtype = str(x.dtype).removeprefix("torch.")
    return Tensor(list(x.shape), dtype, needs_gradient=x.requires_grad)


def _optional(x: Any) -> Tensor | None:
    return None if x is None else dense(x)


def _either_way(a: Arguments, describe: Callable[[Tensor], Call]) -> list[Call]:
    """For an operator whose result has the shape of its input, or for its backward pass."""
    if hasattr(a, "grad_output"):
        return [describe(dense(a.grad_output)).gradient()]
    return [describe(dense(a.self))]


def _activation(op: str, a: Arguments, _: Any) -> list[Call]:
    if op == "relu" and getattr(a, "threshold", 0) != 0:
        return []
    if op == "softplus" and (a.beta != 1 or a.threshold < EXACT_SOFTPLUS):
        raise Inexpressible("it has a beta or a threshold")
    if getattr(a, "approximate", "none") == "tanh":
        op = "gelu_tanh"
    return _either_way(a, partial(formulas.activation, op))


def _softmax(op: str, a: Arguments, y: Any) -> list[Call]:
    if y.dtype != (a.grad_output if hasattr(a, "grad_output") else a.self).dtype:
        raise Inexpressible("it also converts its type")
    return _either_way(a, partial(formulas.softmax, op, axis=a.dim))


def _norm(op: str, a: Arguments, _: Any) -> list[Call]:
    eps = a.eps
    if eps is None:
        eps = torch.finfo(torch.promote_types(a.input.dtype, torch.float32)).eps
    weight, bias = _optional(a.weight), _optional(getattr(a, "bias", None))
    return [formulas.norm(op, dense(a.input), -len(a.normalized_shape), eps, weight, bias)]


def _group_norm(a: Arguments, _: Any) -> list[Call]:
    weight, bias = _optional(a.weight), _optional(a.bias)
    return [formulas.group_norm(dense(a.input), a.num_groups, a.eps, weight, bias)]


def _linear(a: Arguments, _: Any) -> list[Call]:
    return [formulas.linear(dense(a.input), dense(a.weight), _optional(a.bias))]


def _matmul(a: Arguments, _: Any) -> list[Call]:
    return [formulas.matmul(dense(a.self), dense(a.other if hasattr(a, "other") else a.mat2))]


def _addmm(a: Arguments, _: Any) -> list[Call]:
    return [formulas.gemm(dense(a.mat1), dense(a.mat2), a.alpha, a.beta)]


def _attention(a: Arguments, _: Any) -> list[Call]:
    if a.dropout_p:
        raise Inexpressible("it has dropout")
    q, k, v = dense(a.query), dense(a.key), dense(a.value)
    return [formulas.attention(q, k, v, _optional(a.attn_mask), a.is_causal, a.scale)]


def _cross_entropy(a: Arguments, _: Any) -> list[Call]:
    if a.weight is not None or a.label_smoothing:
        raise Inexpressible("it has class weights or label smoothing")
    if a.target.is_floating_point():
        raise Inexpressible("its targets are probabilities")
    return [formulas.cross_entropy(dense(a.self), a.ignore_index)]


COMPOSITES: dict[str, Translation] = {
    "layer_norm": partial(_norm, "layer_norm"),
    "rms_norm": partial(_norm, "rms_norm"),
    "group_norm": _group_norm,
    "linear": _linear,
    "matmul": _matmul,
    "scaled_dot_product_attention": _attention,
    "cross_entropy_loss": _cross_entropy,
}
# Their backward passes are more products, which would not show as gradients.
PRODUCTS: dict[str, Translation] = {"mm": _matmul, "bmm": _matmul, "addmm": _addmm}


def primitives() -> Iterator[tuple[str, Translation]]:
    for op in ("softmax", "log_softmax"):
        for name in (f"_{op}", f"_{op}_backward_data"):
            yield name, partial(_softmax, op)
    for op in ("relu", "sigmoid", "tanh", "silu", "gelu", "softplus"):
        yield op, partial(_activation, op)
        yield "threshold_backward" if op == "relu" else f"{op}_backward", partial(_activation, op)
        if op != "softplus":
            yield f"{op}_", partial(_activation, op)
