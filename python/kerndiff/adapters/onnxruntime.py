"""onnxruntime: a model with fixed shapes around one node, on the CPU provider.

The node stands alone where ONNX allows it. Otherwise it has the neighbours that exporters give it,
which onnxruntime fuses into kernels of their own: Transpose for channels last, and DequantizeLinear
and QuantizeLinear for an average of 8-bit integers. Weights are constants of the model, as some
kernels are chosen only then.
"""

import math
import re
from itertools import starmap

import numpy as np

from kerndiff.adapter import Adapter, Program
from kerndiff.adapters.onnx_formulas import RUN_NODE, OnnxFormulas
from kerndiff.call import Call, Status, Window
from kerndiff.operators import OPERATORS
from kerndiff.options import Options

PREAMBLE = """\
import functools
import os

os.environ["ORT_DISABLE_TELEMETRY"] = "1"
import onnxruntime
from onnx import TensorProto, helper, numpy_helper

options = onnxruntime.SessionOptions()
options.intra_op_num_threads = 1
"""
UNOPTIMIZED = (
    "options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL\n"
)
SETUP = """\
nodes = [
{nodes}]
inputs = [helper.make_tensor_value_info("x", TensorProto.{dtype}, $shape)]
outputs = [helper.make_empty_tensor_value_info(name) for name in {outputs}]
graph = helper.make_graph(nodes, "{name}", inputs, outputs, [{constants}])
model = helper.make_model_gen_version(graph, opset_imports=[helper.make_opsetid("", $opset)])
session = onnxruntime.InferenceSession(model.SerializeToString(), options, ["CPUExecutionProvider"])
"""
CONSTANT = '    numpy_helper.from_array({1}, "{0}"),\n'

PROFILE = (
    "nan=ignore formulas.nan=propagate ties=first index=nchw last_window=drop conv_pad=any "
    "argmax.nan=leading max.nan=any attention.empty_row=any group_norm.variance=one_pass "
    "validates=yes"
)
NODES = {"max": "MaxPool", "avg": "AveragePool", "conv": "Conv", "pad": "Pad"}
AUTO_PADS = {"valid": "VALID", "same_upper": "SAME_UPPER", "same_lower": "SAME_LOWER"}
TYPES = {
    "float32": "FLOAT",
    "float64": "DOUBLE",
    "float16": "FLOAT16",
    "bfloat16": "BFLOAT16",
    "int8": "INT8",
    "uint8": "UINT8",
    "int32": "INT32",
    "int64": "INT64",
}
NOT_OFFERED = re.compile(
    "NOT_IMPLEMENTED|support for domain ai.onnx is till opset|"
    "of operator .RotaryEmbedding. in node .* is invalid|Dilation not supported for AutoPadType"
)
OPSETS = [str(opset) for opset in range(7, 23)]

# The first opset in which each node has these. Pad takes its pads as an input from opset 11.
NEVER = math.inf
NO_INTEGERS = dict.fromkeys(("int8", "uint8", "int32", "int64"), NEVER)
POOLING = {**NO_INTEGERS, "bfloat16": 22, "ceil_mode": 10}
SINCE: dict[str, dict[str, float]] = {
    "MaxPool": {**POOLING, "dilations": 10, "argmax": 8, "int8": 12, "uint8": 12},
    "AveragePool": {**POOLING, "dilations": 19, "int8": 10, "uint8": 10},
    "GlobalMaxPool": {**POOLING, "argmax": NEVER},
    "GlobalAveragePool": {**POOLING, "int8": 10, "uint8": 10},
    "Conv": {**NO_INTEGERS, "bfloat16": 22},
    "Pad": {"mode": 11, "bfloat16": 13, "wrap": 19, "symmetric": NEVER},
}


class OnnxRuntime(Adapter):
    name = "onnxruntime"
    profile = PROFILE
    offers = (
        "maxpool maxpool_argmax avgpool conv pad adaptive_maxpool adaptive_avgpool "
        "f32 f64 f16 i8 u8 i32 i64 nchw nhwc constant reflect edge wrap "
        "padding any_padding rectangular dilation ceil empty groups bias"
    )
    channels_last_axes = True
    takes_formulas = True

    def __init__(self, opset: int, optimize: bool) -> None:
        super().__init__(PREAMBLE if optimize else PREAMBLE + UNOPTIMIZED)
        exec(RUN_NODE, self.scope)
        self.formulas = OnnxFormulas()
        self.offers += f" {self.formulas.offers}"
        self.opset = opset
        self.version = f"onnxruntime {self.scope['onnxruntime'].__version__}, opset {opset}"
        errors = self.scope["onnxruntime"].capi.onnxruntime_pybind11_state
        self.refusals = (
            errors.Fail,
            errors.InvalidArgument,
            errors.InvalidGraph,
            errors.RuntimeException,
        )
        if opset < SINCE["MaxPool"]["argmax"]:
            self.offers = self.offers.replace("maxpool_argmax ", "")
        elif self._leading_nan_wins():
            self.profile += " maxpool_argmax.nan=leading"

    def _leading_nan_wins(self) -> bool:
        """Indices have a kernel of their own, whose rule for NaN differs between releases."""
        window = Window((2,), (1,), (2,), (1,), (1,), (0,), (0,), "valid", False, False)
        op = OPERATORS["maxpool_argmax"]
        call = Call(op, "float32", "channels_first", 1, (1, 1, 2), (1, 1, 1), window)
        return bool(
            np.isnan(self.run(call, {"x": np.array([[[np.nan, 0]]], np.float32)})["y"]).any()
        )

    def program(self, call: Call) -> Program:
        op = call.op
        if call.operands:
            return self.formulas.program(call)
        if op.is_gradient or call.layout == "strided" or op.family == "depth":
            raise NotImplementedError("ONNX takes dense tensors, and has no such operator")
        if op.family == "adaptive" and not _is_global(call):
            raise NotImplementedError("of adaptive pooling ONNX has only the global kind")
        attributes, constants = _attributes(call), self._constants(call)
        for need in (*attributes, *op.outputs, call.dtype, call.border.mode):
            if SINCE[_node(call)].get(need, 0) > self.opset:
                raise NotImplementedError(f"{_node(call)} has no {need} in opset {self.opset}")
        nodes = _nodes(call, attributes)
        setup = SETUP.format(
            nodes="".join(f"    helper.make_node({node}),\n" for node in nodes),
            name=op.name,
            outputs=list(op.outputs),
            dtype=TYPES[call.dtype],
            constants="\n" * bool(constants) + "".join(starmap(CONSTANT.format, constants.items())),
        )
        arguments = {**attributes, "opset": self.opset}
        arguments["shape"] = list(self.in_library_order(call.shape, call))
        body = f'[{", ".join(op.outputs)}] = session.run(None, {{"x": x}})'
        if len(call.inputs) > 1:  # the model holds the call's data, and serves no other
            return Program(setup + body, arguments)
        return Program(body, arguments, setup)

    def definitions(self, call: Call) -> str:
        return RUN_NODE * bool(call.operands)

    def _constants(self, call: Call) -> dict[str, str]:
        """The expression for each constant of the model."""
        if _is_quantized(call):
            return {"scale": "np.array(1, np.float32)", "zero": f"np.array(0, np.{call.dtype})"}
        weights = "np.moveaxis(w, -1, 1)" if self.moves_channels(call) else "w"
        inputs = {"w": weights, "bias": "bias", "value": "value.reshape(())"}
        constants = {name: inputs[name] for name in call.inputs[1:]}
        if call.op.family == "pad":
            before, after = zip(*self.pad_pairs(call), strict=True)
            constants["pads"] = f"np.array({[*before, *after]}, np.int64)"
        return constants

    def judge_error(self, error: BaseException, call: Call) -> Status:
        if NOT_OFFERED.search(str(error)):
            return Status.UNSUPPORTED
        return super().judge_error(error, call)


def _is_quantized(call: Call) -> bool:
    return call.op.reduction == "avg" and "int" in call.dtype


def _is_global(call: Call) -> bool:
    """Adaptive pooling to one cell, or a VALID window over the whole plane."""
    window = call.window
    if call.op.family == "adaptive":
        return set(window.output_size) == {1}
    is_plain = set(window.stride + window.dilation) == {1} and not window.ceil_mode
    has_kernel = call.op.name == "avgpool" or (call.op.name, call.dtype) == ("maxpool", "float32")
    return window.padding == "valid" and window.kernel == window.size and is_plain and has_kernel


def _node(call: Call) -> str:
    return ("Global" if _is_global(call) else "") + NODES[call.op.reduction or call.op.name]


def _nodes(call: Call, attributes: dict[str, object]) -> list[str]:
    """The arguments of make_node for each node, from x to the operator's outputs."""
    before: list[tuple[str, list[str], str]] = []  # operator, further inputs, attributes
    after: list[tuple[str, list[str], str]] = []
    if call.layout == "channels_last" and call.op.family != "pad":
        last = call.rank + 1
        before.append(("Transpose", [], f", perm={[0, last, *range(1, last)]}"))
        after.append(("Transpose", [], f", perm={[0, *range(2, last + 1), 1]}"))
    if _is_quantized(call):
        before.append(("DequantizeLinear", ["scale", "zero"], ""))
        after.insert(0, ("QuantizeLinear", ["scale", "zero"], ""))

    def name(output: str, step: int) -> str:
        return output if step == len(after) else f"{output}{step}"

    nodes, x = [], "x"
    for step, (operator, more, text) in enumerate(before):
        source, x = x, f"x{step}"
        nodes.append(f"{operator!r}, {[source, *more]}, {[x]}{text}")
    inputs = [x, *["pads"] * (call.op.family == "pad"), *call.inputs[1:]]
    text = "".join(f", {key}=${key}" for key in attributes)
    nodes.append(f"{_node(call)!r}, {inputs}, {[name(y, 0) for y in call.op.outputs]}{text}")
    for output in call.op.outputs:
        for step, (operator, more, text) in enumerate(after):
            source, result = name(output, step), name(output, step + 1)
            nodes.append(f"{operator!r}, {[source, *more]}, {[result]}{text}")
    return nodes


def _attributes(call: Call) -> dict[str, object]:
    """Those that differ from their defaults, so that old opsets take the call where they can."""
    window = call.window
    if _is_global(call):
        return {}
    if call.op.family == "pad":
        return {"mode": call.border.mode}
    attributes: dict[str, object] = {"kernel_shape": list(window.kernel)}
    attributes["strides"] = list(window.stride)
    if window.padding in AUTO_PADS and not window.ceil_mode and call.is_valid:
        attributes["auto_pad"] = AUTO_PADS[window.padding]
    else:
        # Under ceil_mode, ONNX gives auto_pad=VALID another formula than pads of 0.
        pads = window.pad_before + window.pad_after
        is_wide = any(pad >= k for pad, k in zip(pads, window.kernel * 2, strict=True))
        if is_wide and call.op.family == "pool" and call.is_valid:
            raise NotImplementedError("onnxruntime's pooling takes pads smaller than the kernel")
        attributes["pads"] = list(pads)
    if set(window.dilation) != {1}:
        attributes["dilations"] = list(window.dilation)
    if call.op.family == "conv" and call.groups != 1:
        attributes["group"] = call.groups
    if window.ceil_mode:
        attributes["ceil_mode"] = 1
    if window.count_pad and call.op.reduction == "avg":
        attributes["count_include_pad"] = 1
    return attributes


def load(options: Options) -> Adapter:
    opset = int(options.choice("opset", OPSETS, OPSETS[-1]))
    return OnnxRuntime(opset, options.flag("optimize", default=True))
