"""JAX: lax.reduce_window under jit, with gradients through vjp.

JAX has no average of its own. The one here is the usual one, which Flax and Haiku also write: the
window's sum, divided by the kernel's size or by the same sum over ones. The divisor is a float64,
so that a count too large for a 16-bit type is not held against JAX.
"""

import math
from collections.abc import Mapping
from typing import Any

from kerndiff.adapter import Adapter, Program
from kerndiff.call import Call
from kerndiff.options import Options

PREAMBLE = """\
import jax
import jax.numpy as jnp
from jax import lax

jax.config.update("jax_enable_x64", True)
"""

PROFILE = "nan=propagate ties=first accumulate=storage subnormals=flush"
PADDINGS = {"valid": "VALID", "same_upper": "SAME", "same_lower": "SAME_LOWER"}
REDUCE = "lax.reduce_window({}, {}, lax.{}, $kernel, $stride, $padding, window_dilation=$dilation)"


class Jax(Adapter):
    name = "jax"
    profile = PROFILE
    offers = (
        "maxpool maxpool_grad avgpool avgpool_grad nchw nhwc "
        "padding any_padding rectangular dilation empty"
    )
    channels_last_axes = True
    refusals = (TypeError, ValueError)

    def __init__(self) -> None:
        super().__init__(PREAMBLE)
        self.jax = self.scope["jax"]
        self.version = f"JAX {self.jax.__version__}"

    def start(self) -> None:
        self.jax.devices()  # starts the runtime, outside any call's time limit

    def program(self, call: Call) -> Program:
        window, op = call.window, call.op
        if "argmax" in op.name or call.layout == "strided" or window.ceil_mode:
            raise NotImplementedError("JAX has no indices, strides or ceil mode")
        if op.reduction == "avg" and "int" in call.dtype:
            raise NotImplementedError("JAX has no average of integers")

        def all_axes(outer: object, spatial: tuple[object, ...]) -> tuple[object, ...]:
            last = call.layout == "channels_last"
            return (outer, *spatial, outer) if last else (outer, outer, *spatial)

        n, c = call.shape[:2]
        pads = tuple(zip(window.pad_before, window.pad_after, strict=True))
        arguments = {
            "kernel": all_axes(1, window.kernel),
            "stride": all_axes(1, window.stride),
            "dilation": all_axes(1, window.dilation),
            "padding": PADDINGS.get(window.padding) or all_axes((0, 0), pads),
            "taps": float(math.prod(window.kernel)),
            "shape": (n, *window.size, c) if call.layout == "channels_last" else call.shape,
        }
        inputs = ", ".join(op.inputs)
        setup = f"def pool(x):\n    return {_pool(call)}\n"
        if op.is_gradient:
            x = "x" if "x" in op.inputs else "jnp.zeros($shape, dy.dtype)"
            setup += f"\ndef gradient({inputs}):\n    return jax.vjp(pool, {x})[1](dy)[0]\n"
        setup += f"\ncompiled = jax.jit({'gradient' if op.is_gradient else 'pool'})"
        return Program(f"{op.outputs[0]} = compiled({inputs})", arguments, setup)

    def to_device(self, tensors: Mapping[str, Any]) -> Mapping[str, Any]:
        return {name: self.jax.device_put(array) for name, array in tensors.items()}

    def wait(self, tensors: Mapping[str, Any]) -> None:
        self.jax.block_until_ready(dict(tensors))


def _pool(call: Call) -> str:
    if call.op.reduction == "max":
        lowest = "x.dtype.type(jnp.iinfo(x.dtype).min)" if "int" in call.dtype else "-jnp.inf"
        return REDUCE.format("x", lowest, "max")
    ones = "lax.optimization_barrier(jnp.ones(x.shape))"  # or XLA would pool them as it compiles
    divisor = "np.float64($taps)" if call.window.count_pad else REDUCE.format(ones, "0.0", "add")
    return f"({REDUCE.format('x', '0.0', 'add')} / {divisor}).astype(x.dtype)"


def load(options: Options) -> Adapter:
    return Jax()
