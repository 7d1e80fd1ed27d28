"""Each operator as a function of torch.nn.functional, for the `torch` target and for `--like`."""

import functools
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from kerndiff.call import Axes, Call

Arguments = dict[str, Any]
MODES = {"constant": "constant", "reflect": "reflect", "edge": "replicate", "wrap": "circular"}


class Function(NamedTuple):
    name: str
    """With {} for the number of spatial axes."""
    parameters: tuple[str, ...]
    """Those that follow the input, in their order."""
    defaults: Mapping[str, object]
    """What is assumed of one that is left out. Pooling's stride is then the kernel's size."""
    arguments: Callable[[Call], Arguments]
    """The parameters that are no tensors, and the shapes that `zeros` needs. Raises
    NotImplementedError for what PyTorch documents as not offered."""


@functools.lru_cache(4096)
def _shorten(axes: Axes) -> int | Axes:
    """One number where all axes agree."""
    return axes[0] if axes.count(axes[0]) == len(axes) else axes


def _pooling(call: Call) -> Arguments:
    _, _, kernel, stride, dilation, pads, pads_after, _, ceil_mode, count_pad = call.window
    if pads != pads_after:
        raise NotImplementedError("PyTorch pads both sides alike")
    if any(pads):
        for pad, taps in zip(pads, kernel, strict=True):
            if 2 * pad > taps and call.is_valid:
                raise NotImplementedError("PyTorch pads by at most half the kernel")
    arguments = {
        "kernel_size": _shorten(kernel),
        "stride": _shorten(stride),
        "padding": _shorten(pads),
        "ceil_mode": ceil_mode,
        "x_shape": call.shape,
    }
    if call.op.reduction == "max":
        arguments["dilation"] = _shorten(dilation)
        arguments["return_indices"] = call.op.forward == "maxpool_argmax"
    elif _shorten(dilation) == 1:
        arguments["count_include_pad"] = count_pad
    else:
        raise NotImplementedError("PyTorch's averages have no dilation")
    return arguments


def _adaptive(call: Call) -> Arguments:
    return {
        "output_size": _shorten(call.window.output_size),
        "return_indices": call.op.forward == "adaptive_maxpool_argmax",
        "x_shape": call.shape,
    }


def _convolution(call: Call) -> Arguments:
    window = call.window
    if window.kernel != call.weight_shape[2:]:
        raise NotImplementedError("the kernel's size is that of the weights")
    padding: object = _shorten(window.pad_before)
    if window.padding == "valid":
        padding = "valid"
    elif window.padding == "same_upper" and set(window.stride) == {1}:
        padding = "same"
    elif window.pad_before != window.pad_after:
        raise NotImplementedError(
            "PyTorch pads both sides alike, but for 'same' with a stride of 1"
        )
    return {
        "stride": _shorten(window.stride),
        "padding": padding,
        "dilation": _shorten(window.dilation),
        "groups": call.groups,
        "x_shape": call.shape,
        "w_shape": call.weight_shape,
    }


def _padding(call: Call) -> Arguments:
    before, after, mode = call.border
    if mode not in MODES:
        raise NotImplementedError(f"PyTorch has no {mode} padding")
    sides, rank = list(zip(before, after, strict=True)), len(before)
    outer = next((axis for axis, pads in enumerate(sides) if any(pads)), rank - 1)  # not padded
    if mode != "constant":
        outer = min(outer, 2)
        if outer == 0 or rank - outer > 3:
            raise NotImplementedError(
                f"{MODES[mode]} pads up to three axes after one or two others"
            )
    pad = tuple(pad for pads in reversed(sides[outer:]) for pad in pads)
    return {"pad": pad, "mode": MODES[mode], "x_shape": call.shape}


_MAX_POOL = Function(
    "max_pool{}d",
    ("kernel_size", "stride", "padding", "dilation", "ceil_mode", "return_indices"),
    {"padding": 0, "dilation": 1, "ceil_mode": False, "return_indices": False},
    _pooling,
)
# A function that takes no output size pools globally.
_ADAPTIVE_MAX_POOL = Function(
    "adaptive_max_pool{}d",
    ("output_size", "return_indices"),
    {"output_size": 1, "return_indices": False},
    _adaptive,
)
# By the name of the forward operator.
FUNCTIONS = {
    "maxpool": _MAX_POOL,
    "maxpool_argmax": _MAX_POOL,
    "avgpool": Function(
        "avg_pool{}d",
        ("kernel_size", "stride", "padding", "ceil_mode", "count_include_pad"),
        {"padding": 0, "ceil_mode": False, "count_include_pad": True},
        _pooling,
    ),
    "adaptive_maxpool": _ADAPTIVE_MAX_POOL,
    "adaptive_maxpool_argmax": _ADAPTIVE_MAX_POOL,
    "adaptive_avgpool": Function(
        "adaptive_avg_pool{}d", ("output_size",), {"output_size": 1}, _adaptive
    ),
    "conv": Function(
        "conv{}d",
        ("weight", "bias", "stride", "padding", "dilation", "groups"),
        {"stride": 1, "padding": 0, "dilation": 1, "groups": 1},
        _convolution,
    ),
    "pad": Function("pad", ("pad", "mode", "value"), {"mode": "constant"}, _padding),
}


def with_tensors(text: str, call: Call) -> str:
    """Puts the call's tensors in the place of the parameters that stand for them."""
    text = text.replace("$weight", "w").replace("$bias", "bias" if call.has_bias else "None")
    return text.replace("$value", "value.item()" if "value" in call.inputs else "0.0")


def expression(call: Call, x: str = "x") -> str:
    """The forward pass, as PyTorch's own function of `x`."""
    function = FUNCTIONS[call.op.forward]
    keywords = ", ".join(f"{name}=${name}" for name in function.parameters)
    return with_tensors(f"F.{function.name.format(call.rank)}({x}, {keywords})", call)


def zeros(call: Call, name: str) -> str:
    """For gradients that do not depend on an input's values, but on its shape and layout."""
    text = f"dy.new_zeros(${name}_shape)"
    if call.layout == "channels_last" and len(call.shape) > 2:
        return f"{text}.movedim(1, -1).contiguous().movedim(-1, 1)"
    return text


def differentiate(call: Call, forward: str) -> str:
    """The program that makes the operator's outputs from an expression for the forward pass."""
    op = call.op
    if not op.is_gradient:
        return f"{', '.join(op.outputs)} = {forward}"
    lines = [f"{name} = {zeros(call, name)}" for name in call.blanks if name != "value"]
    lines += [f"{op.variable}.requires_grad_()", f"y = {forward}"]
    return "\n".join([*lines, f"{op.outputs[0]}, = torch.autograd.grad(y, {op.variable}, dy)"])
