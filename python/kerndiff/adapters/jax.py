"""JAX: lax, jax.numpy and jax.nn under jit, with gradients through vjp.

JAX has no average of its own. The one here is the usual one, which Flax and Haiku also write: the
window's sum, divided by the kernel's size or by the same sum over ones. The divisor is a float64,
so that a count too large for a 16-bit type is not held against JAX.
"""

import math
import os
import textwrap
from collections.abc import Mapping
from typing import Any

from kerndiff.adapter import Adapter, Program
from kerndiff.adapters.isa import isa_preamble
from kerndiff.adapters.table import Table, gradients_of, inputs_read
from kerndiff.call import Call, Status
from kerndiff.operators import operators_of
from kerndiff.options import Options

PREAMBLE = """\
import jax
import jax.numpy as jnp
from jax import lax

jax.config.update("jax_enable_x64", True)
"""

# It computes in the tensors' own type, but for these. `standardize` has a one-pass variance.
WIDE_SUMS = "sum mean variance matmul matmul_grad"
PROFILE = (
    "nan=propagate ties=first conv_pad=any accumulate=storage subnormals=flush "
    "layer_norm.variance=one_pass layer_norm_grad.variance=one_pass "
    + " ".join(f"{name}.accumulate=off" for name in WIDE_SUMS.split())
)
PADDINGS = {"valid": "VALID", "same_upper": "SAME", "same_lower": "SAME_LOWER"}
REDUCE = "lax.reduce_window({}, {}, lax.{}, $kernel, $stride, $padding, window_dilation=$dilation)"
CONVOLVE = """lax.conv_general_dilated(
        x, w, $stride, $padding, None, $dilation, $axes, feature_group_count=$groups
    )"""

FORMULAS = {
    "softmax": "y = jax.nn.softmax(x)",
    "log_softmax": "y = jax.nn.log_softmax(x)",
    "logsumexp": "y = jax.nn.logsumexp(x, -1)",
    "sum": "y = jnp.sum(x, -1)",
    "mean": "y = jnp.mean(x, -1)",
    "max": "y = jnp.max(x, -1)",
    "variance": "y = jnp.var(x, -1)",
    "argmax": "index = jnp.argmax(x, -1)",
    "cumsum": "y = jnp.cumsum(x, -1)",
    "layer_norm": "y = jax.nn.standardize(x, epsilon=$eps)",
    "relu": "y = jax.nn.relu(x)",
    "sigmoid": "y = jax.nn.sigmoid(x)",
    "tanh": "y = jnp.tanh(x)",
    "silu": "y = jax.nn.silu(x)",
    "gelu": "y = jax.nn.gelu(x, approximate=False)",
    "gelu_tanh": "y = jax.nn.gelu(x)",
    "softplus": "y = jax.nn.softplus(x)",
    "matmul": "c = jnp.matmul(a, b)",
    "attention": "o = jax.nn.dot_product_attention(\n"
    "    q.swapaxes(1, 2), k.swapaxes(1, 2), v.swapaxes(1, 2), mask, scale=$scale, "
    "is_causal=bool($causal)\n).swapaxes(1, 2)",
}

Arguments = dict[str, object]


def _define(head: str, body: str) -> str:
    return f"def {head}:\n{textwrap.indent(body, '    ')}\n"


def _differentiate(forward: str, output: str, sources: list[str]) -> str:
    inputs = ", ".join(sources)
    function = _define(f"forward({inputs})", f"{forward}\nreturn {output}")
    return f"{function}\n{gradients_of(sources)} = jax.vjp(forward, {inputs})[1](d{output})"


class Jax(Adapter):
    name = "jax"
    profile = PROFILE
    offers = (
        f"maxpool maxpool_grad avgpool avgpool_grad {operators_of('conv', 'pad', 'depth')} "
        "nchw nhwc padding any_padding rectangular dilation empty groups bias"
    )
    channels_last_axes = True
    takes_formulas = True
    refusals = (TypeError, ValueError)

    def __init__(self, preamble: str) -> None:
        os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")  # workers share the GPU
        super().__init__(preamble)
        self.formulas = Table(FORMULAS, _differentiate)
        self.offers += f" {self.formulas.offers}"
        self.jax = self.scope["jax"]
        self.version = f"JAX {self.jax.__version__}"

    def start(self) -> None:
        # This starts the runtime, outside any call's time limit.
        if self.jax.devices()[0].platform == "gpu":
            self.profile += " multiply=tf32"

    def program(self, call: Call) -> Program:
        op = call.op
        if op.name.startswith("attention") and call.dtype == "float64":
            raise NotImplementedError("JAX's attention takes its softmax in f32")
        if call.operands:
            lines, values = self.formulas.lines(call)
            inputs, outputs = ", ".join(inputs_read(call)), f"[{', '.join(call.outputs)}]"
            setup = "@jax.jit\n" + _define(f"compiled({inputs})", f"{lines}\nreturn {outputs}")
            return Program(f"{outputs} = compiled({inputs})", values, setup)
        if "argmax" in op.name or call.layout == "strided" or call.window.ceil_mode:
            raise NotImplementedError("JAX has no indices, strides or ceil mode")
        if op.family == "adaptive":
            raise NotImplementedError("JAX has no adaptive pooling")
        write = {"conv": self._convolve, "pad": self._pad}.get(op.family, self._pool)
        forward, arguments = write(call)
        name, inputs = op.forward, ", ".join(call.inputs)
        setup = f"def {name}({', '.join(call.forward().inputs)}):\n    return {forward}\n"
        if op.is_gradient:
            forward_inputs = call.forward().inputs
            setup += f"\ndef gradient({inputs}):\n"
            for blank in call.blanks:
                setup += f"    {blank} = jnp.zeros(${blank}_shape, dy.dtype)\n"
            pull_back = f"jax.vjp({name}, {', '.join(forward_inputs)})[1]"
            setup += f"    return {pull_back}(dy)[{forward_inputs.index(op.variable)}]\n"
        setup += f"\ncompiled = jax.jit({'gradient' if op.is_gradient else name})"
        body = f"{op.outputs[0]} = compiled({inputs})"
        return Program(body, {**arguments, **self.blank_shapes(call)}, setup)

    def _pool(self, call: Call) -> tuple[str, Arguments]:
        window = call.window
        if call.op.reduction == "avg" and "int" in call.dtype:
            raise NotImplementedError("JAX has no average of integers")
        depth, depth_stride = (call.depth, call.depth_stride) if call.depth else (1, 1)
        return _reduction(call), {
            "kernel": self.in_library_order((1, depth, *window.kernel), call),
            "stride": self.in_library_order((1, depth_stride, *window.stride), call),
            "dilation": self.in_library_order((1, 1, *window.dilation), call),
            "padding": PADDINGS.get(window.padding) or [*map(tuple, self.pad_pairs(call))],
            "taps": float(math.prod(window.kernel)),
        }

    def _convolve(self, call: Call) -> tuple[str, Arguments]:
        window, spatial = call.window, "DHW"[-call.rank :]
        if window.kernel != call.weight_shape[2:]:
            raise NotImplementedError("the kernel's size is that of the weights")
        pads = [*zip(window.pad_before, window.pad_after, strict=True)]
        tensors = (outer + spatial for outer in ("NC", "OI", "NC"))
        return CONVOLVE + " + bias.reshape($bias_shape)" * call.has_bias, {
            "stride": window.stride,
            "padding": PADDINGS.get(window.padding, pads),
            "dilation": window.dilation,
            "axes": tuple("".join(self.in_library_order(axes, call)) for axes in tensors),
            "groups": call.groups,
            "bias_shape": self.in_library_order((1, call.weight_shape[0], *[1] * call.rank), call),
        }

    def _pad(self, call: Call) -> tuple[str, Arguments]:
        value = ", constant_values=value[0]" * (call.border.mode == "constant")
        arguments: Arguments = {"pads": self.pad_pairs(call), "mode": call.border.mode}
        return f"jnp.pad(x, $pads, $mode{value})", arguments

    def judge_error(self, error: BaseException, call: Call) -> Status:
        if "is not supported by dot_general on CPU" in str(error):
            return Status.UNSUPPORTED
        return super().judge_error(error, call)

    def to_device(self, tensors: Mapping[str, Any]) -> Mapping[str, Any]:
        return {name: self.jax.device_put(array) for name, array in tensors.items()}

    def wait(self, tensors: Mapping[str, Any]) -> None:
        self.jax.block_until_ready(dict(tensors))


def _reduction(call: Call) -> str:
    if call.op.reduction == "max":
        lowest = "x.dtype.type(jnp.iinfo(x.dtype).min)" if "int" in call.dtype else "-jnp.inf"
        return REDUCE.format("x", lowest, "max")
    ones = "lax.optimization_barrier(jnp.ones(x.shape))"  # or XLA would pool them as it compiles
    divisor = "np.float64($taps)" if call.window.count_pad else REDUCE.format(ones, "0.0", "add")
    return f"({REDUCE.format('x', '0.0', 'add')} / {divisor}).astype(x.dtype)"


def load(options: Options) -> Adapter:
    return Jax(isa_preamble(options, "XLA_FLAGS") + PREAMBLE)
