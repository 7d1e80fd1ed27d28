"""The calls of the formula operators, from the shapes that frameworks give them.

Axes that a formula does not tell apart are joined: a softmax of 2 x 3 x 8 has 6 rows of 8.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from itertools import zip_longest
from math import prod

from .calls import DTYPES, Call, Inexpressible, Tensor


@dataclass(frozen=True)
class FormulaCall(Call):
    """The command leaves out what goes without saying, so `keys` may state it."""

    inputs: Mapping[str, Tensor] = field(default_factory=dict)
    """Those that hold numbers, and so have gradients."""

    def gradient(self, op: str = "") -> Call:
        """For the inputs that need one; or for all, where the framework does not say."""
        needing = {name: x for name, x in self.inputs.items() if x.needs_gradient} or self.inputs
        wanted = {f"d{name}": x for name, x in needing.items()}
        keys = {**self.keys, **_own_types(self.dtype, wanted)}
        keys["with"] = "+".join([*self.inputs, *wanted])
        if unwanted := [f"d{name}" for name in self.inputs if name not in needing]:
            keys["without"] = "+".join(unwanted)
        return Call(f"{self.op}_grad", self.dtype, self.layout, keys)


def _own_types(dtype: str, tensors: Mapping[str, Tensor]) -> dict[str, object]:
    others = {name: x.dtype for name, x in tensors.items() if x.dtype != dtype}
    return {f"{name}.dtype": DTYPES.get(own, own) for name, own in others.items()}


def _call(op: str, tensors: Mapping[str, Tensor | None], **variables: float) -> Call:
    """The first tensor gives the call its type."""
    inputs = {name: x for name, x in tensors.items() if x is not None}
    dtype = next(iter(inputs.values())).dtype
    keys = {**variables, "with": "+".join(inputs), **_own_types(dtype, inputs)}
    return FormulaCall(op, dtype, "dense", keys, inputs)


def activation(op: str, x: Tensor) -> Call:
    return _call(op, {"x": x}, n=prod(x.shape))


def softmax(op: str, x: Tensor, axis: int = -1) -> Call:
    shape = x.shape or [1]
    axis %= len(shape)
    if prod(shape[axis + 1 :]) != 1:
        raise Inexpressible("it is not along the last axis")
    return _call(op, {"x": x}, rows=prod(shape[:axis]), cols=shape[axis])


def norm(
    op: str, x: Tensor, axis: int, eps: float, weight: Tensor | None, bias: Tensor | None = None
) -> Call:
    """Over the axes from `axis` on."""
    rows, cols = prod(x.shape[:axis]), prod(x.shape[axis:])
    if any(each and prod(each.shape) != cols for each in (weight, bias)):
        raise Inexpressible("its weight or bias has not one element for each column")
    return _call(op, {"x": x, "weight": weight, "bias": bias}, rows=rows, cols=cols, eps=eps)


def group_norm(
    x: Tensor, groups: int, eps: float, weight: Tensor | None, bias: Tensor | None
) -> Call:
    batch, channels, *size = x.shape
    if any(each and prod(each.shape) != channels for each in (weight, bias)):
        raise Inexpressible("its weight or bias has not one element for each channel")
    sizes = {"batch": batch, "channels": channels, "length": prod(size), "groups": groups}
    return _call("group_norm", {"x": x, "weight": weight, "bias": bias}, **sizes, eps=eps)


def linear(x: Tensor, weight: Tensor, bias: Tensor | None) -> Call:
    m, k, n = prod(x.shape[:-1]), x.shape[-1], prod(weight.shape[:-1])
    if bias and (prod(bias.shape) != n or prod(bias.shape[:-1]) != 1):
        raise Inexpressible("its bias has not one element for each column")
    return _call("linear", {"x": x, "weight": weight, "bias": bias}, m=m, k=k, n=n)


def transposed(x: Tensor, does: object) -> Tensor:
    return Tensor([*x.shape[:-2], x.shape[-1], x.shape[-2]], x.dtype) if does else x


def _broadcast_count(a: Sequence[int], b: Sequence[int]) -> int:
    return prod(j if i == 1 else i for i, j in zip_longest(a[::-1], b[::-1], fillvalue=1))


def matmul(a: Tensor, b: Tensor) -> Call:
    """As NumPy's. If one matrix b serves a whole batch, that is more rows of a."""
    m, k = prod(a.shape[-2:-1]), a.shape[-1]
    n = b.shape[-1] if len(b.shape) > 1 else 1
    batch = _broadcast_count(a.shape[:-2], b.shape[:-2])
    if len(b.shape) <= 2:
        batch, m = 1, batch * m
    return _call("matmul", {"a": a, "b": b}, batch=batch, m=m, k=k, n=n)


def gemm(a: Tensor, b: Tensor, alpha: float, beta: float) -> Call:
    (m, k), n = a.shape, b.shape[1]
    return _call("gemm", {"a": a, "b": b}, m=m, k=k, n=n, alpha=alpha, beta=beta)


def attention(
    q: Tensor, k: Tensor, v: Tensor, mask: Tensor | None, causal: bool, scale: float | None
) -> Call:
    *batch, heads, q_len, dim = [1, *q.shape]
    *kv_batch, kv_heads, kv_len, _ = [1, *k.shape]
    if list(v.shape) != list(k.shape):
        raise Inexpressible("its keys and values differ in shape")
    if prod(kv_batch) != prod(batch):
        raise Inexpressible("its queries and keys differ in their batch")
    if mask and prod(mask.shape[:-2]) != 1:
        raise Inexpressible("it has a mask for each head or each sequence")
    if mask and mask.dtype == "bool":  # it stands for 0 and -inf
        mask = Tensor(mask.shape, q.dtype)
    sizes = {"batch": prod(batch), "heads": heads, "q_len": q_len, "dim": dim}
    attributes = {"causal": int(causal), **({} if scale is None else {"scale": scale})}
    tensors = {"q": q, "k": k, "v": v, "mask": mask}
    return _call("attention", tensors, **sizes, kv_heads=kv_heads, kv_len=kv_len, **attributes)


def cross_entropy(logits: Tensor, ignore_index: int) -> Call:
    """The loss of each row, whatever becomes of those."""
    if prod(logits.shape[2:]) != 1:
        raise Inexpressible("its classes are not along the last axis")
    rows, cols = [1, *logits.shape[:2]][-2:]
    return _call(
        "cross_entropy", {"logits": logits}, rows=rows, cols=cols, ignore_index=ignore_index
    )
