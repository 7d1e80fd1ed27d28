"""JAX: lax.reduce_window under jit, with gradients through vjp.

JAX has no average of its own. The one here is the usual one, which Flax and Haiku also write: the
window's sum, divided by the kernel's size or by the same sum over ones.
"""

import math

from kerndiff.adapter import Adapter, Program
from kerndiff.call import Call
from kerndiff.options import Options

PREAMBLE = """\
import jax
import jax.numpy as jnp
from jax import lax

jax.config.update("jax_enable_x64", True)
"""

PROFILE = "nan=propagate ties=first accumulate=storage"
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
        inputs, output = ", ".join(op.inputs), op.outputs[0]
        x = "x" if "x" in op.inputs else "jnp.zeros($shape, dy.dtype)"
        result = f"jax.vjp(pool, {x})[1](dy)[0]" if op.is_gradient else "pool(x)"
        setup = f"def pool(x):\n    return {_pool(call)}\n\n"
        setup += f"compiled = jax.jit(lambda {inputs}: {result})"
        return Program(f"{output} = compiled({inputs})", arguments, setup)

    def pooled_shape(self, call: Call) -> tuple[int, ...]:
        """Tracing tells the shape, and spares a gradient the compiling of its forward pass."""
        program = self.program(call)
        x = self.jax.ShapeDtypeStruct(program.arguments["shape"], self.numpy_type(call.dtype))
        shape = self.jax.eval_shape(self.prepare(program)["pool"], x).shape
        return (shape[0], shape[-1], *shape[1:-1]) if self.moves_channels(call) else tuple(shape)


def _pool(call: Call) -> str:
    if call.op.reduction == "max":
        lowest = "x.dtype.type(jnp.iinfo(x.dtype).min)" if "int" in call.dtype else "-jnp.inf"
        return REDUCE.format("x", lowest, "max")
    divisor = "$taps" if call.window.count_pad else REDUCE.format("jnp.ones_like(x)", "0.0", "add")
    return f"{REDUCE.format('x', '0.0', 'add')} / {divisor}"


def load(options: Options) -> Adapter:
    return Jax()
