"""Calls as case files give them. Each framework's module translates into these terms.

A shape is always in the order N, C, spatial..., and a weight's is M, C/groups, kernel...
"""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace

Pads = Sequence[tuple[int, int]]

DTYPES = {
    "float32": "f32",
    "float64": "f64",
    "float16": "f16",
    "bfloat16": "bf16",
    "int8": "i8",
    "uint8": "u8",
    "int32": "i32",
    "int64": "i64",
}


class Inexpressible(Exception):
    """A case cannot say this call. The text is the reason."""


@dataclass(frozen=True)
class Call:
    op: str
    dtype: str  # as NumPy names it
    layout: str
    keys: Mapping[str, object]

    def __post_init__(self) -> None:
        if self.dtype not in DTYPES:
            raise Inexpressible(f"its type is {self.dtype}")

    def __str__(self) -> str:
        keys = " ".join(f"{key}={value}" for key, value in self.keys.items())
        return f"{self.op} dtype={DTYPES[self.dtype]} layout={self.layout} {keys}"

    def gradient(self, op: str = "") -> Call:
        keys = {key: value for key, value in self.keys.items() if key not in ("bias", "value")}
        return replace(self, op=op or gradient_of(self.op), keys=keys)


@dataclass(frozen=True)
class Tensor:
    shape: Sequence[int]
    dtype: str
    layout: str = "nchw"
    needs_gradient: bool = False

    def call(self, op: str, **keys: object) -> Call:
        """An operator on the spatial axes of this tensor."""
        n, c, *size = self.shape
        if not 1 <= len(size) <= 3:
            raise Inexpressible(f"it has {len(size)} spatial axes")
        return Call(op, self.dtype, self.layout, {"n": n, "c": c, "size": _axes(size), **keys})


@dataclass(frozen=True)
class Window:
    """One value serves all axes."""

    kernel: Sequence[int]
    stride: Sequence[int] = (1,)
    dilation: Sequence[int] = (1,)
    pad: Pads | str = "valid"  # or same, or same_lower

    def keys(self, rank: int) -> dict[str, object]:
        keys: dict[str, object] = {
            "kernel": _axes(per_axis(self.kernel, rank)),
            "stride": _axes(per_axis(self.stride, rank)),
        }
        if any(step != 1 for step in self.dilation):
            keys["dilation"] = _axes(per_axis(self.dilation, rank))
        if isinstance(self.pad, str):
            keys["pad"] = self.pad
        else:
            keys["pad"] = _pads(self.pad) if any(map(any, self.pad)) else "valid"
        return keys

    def spans(self) -> list[int]:
        steps = per_axis(self.dilation, len(self.kernel))
        return [(taps - 1) * steps[axis] + 1 for axis, taps in enumerate(self.kernel)]


def gradient_of(op: str) -> str:
    return op.replace("_argmax", "_grad_argmax") if op.endswith("_argmax") else f"{op}_grad"


def per_axis(values: Sequence[int], rank: int) -> list[int]:
    return list(values) * rank if len(values) == 1 else list(values)


def _axes(values: Iterable[int]) -> str:
    return "x".join(map(str, values))


def _pads(pads: Pads) -> str:
    if any(min(pair) < 0 for pair in pads):
        raise Inexpressible("a pad is negative")
    return "x".join(f"{before}:{after}" for before, after in pads)


def pool(op: str, x: Tensor, window: Window, ceil: bool = False, count_pad: bool = False) -> Call:
    flags = {key: 1 for key, on in (("ceil", ceil), ("count_pad", count_pad)) if on}
    return x.call(op, **window.keys(len(x.shape) - 2), **flags)


def adaptive_pool(op: str, x: Tensor, out: Sequence[int]) -> Call:
    return x.call(op, out=_axes(per_axis(out, len(x.shape) - 2)))


def reduction(op: str, x: Tensor, axes: Iterable[int]) -> list[Call]:
    """A mean or max over just the spatial axes of an image or a volume is a global pool."""
    rank = len(x.shape)
    reduced = sorted(axis % max(rank, 1) for axis in axes)
    if rank in (4, 5) and reduced == list(range(2, rank)):
        return [adaptive_pool(op, x, [1])]
    if rank in (4, 5) and reduced == list(range(1, rank - 1)):
        return [adaptive_pool(op, Tensor(channels_first(x.shape), x.dtype, "nhwc"), [1])]
    return []


def channels_first(values: Sequence[int]) -> list[int]:
    return [values[0], values[-1], *values[1:-1]]


def conv(x: Tensor, w: Sequence[int], window: Window, bias: bool = False) -> Call:
    if w[1] == 0:
        raise Inexpressible("it has no input channels")
    keys = {"m": w[0], "groups": x.shape[1] // w[1], **window.keys(len(w) - 2)}
    return x.call("conv", **keys, **({"bias": "random:1"} if bias else {}))


def conv_under(y: Tensor, x: Sequence[int], w: Sequence[int], window: Window) -> Call:
    """The convolution whose input gradient is the transposed convolution of x that gives y.

    Output padding can make y long enough for more windows than x has cells. The pad after it is
    then cut to what the last of them needs.
    """
    assert not isinstance(window.pad, str)
    strides, pads = per_axis(window.stride, len(w) - 2), []
    for axis, span in enumerate(window.spans()):
        before, after = window.pad[axis]
        needed = (x[2 + axis] - 1) * strides[axis] + span - before - y.shape[2 + axis]
        pads.append((before, after if after - needed < strides[axis] else needed))
    if any(min(pair) < 0 for pair in pads):
        raise Inexpressible("its output padding is more than any convolution's gradient has")
    return conv(y, w, replace(window, pad=pads))


def pad(x: Tensor, pads: Pads, mode: str, value: float = 0) -> Call:
    """x may have any rank, and `pads` has a pair for each axis."""
    if not x.shape:
        raise Inexpressible("it pads a scalar")
    keys: dict[str, object] = {"shape": _axes(x.shape), "pad": _pads(pads), "mode": mode}
    if mode == "constant":
        whole = "int" in x.dtype or (float(value).is_integer() and abs(value) < 2**53)
        keys["value"] = int(value) if whole else float(value)
    return Call("pad", x.dtype, x.layout, keys)
