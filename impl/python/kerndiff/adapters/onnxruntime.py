"""onnxruntime: a model with fixed shapes around one pooling node, on the CPU provider.

The node stands alone where ONNX allows it. Otherwise it has the neighbours that exporters give it,
which onnxruntime fuses into kernels of their own: Transpose for channels last, and DequantizeLinear
and QuantizeLinear for an average of 8-bit integers.
"""

import numpy as np

from kerndiff.adapter import Adapter, Program
from kerndiff.call import OPERATORS, Call, Status, Window
from kerndiff.options import Options

PREAMBLE = """\
import os

os.environ["ORT_DISABLE_TELEMETRY"] = "1"
import onnxruntime
from onnx import TensorProto, helper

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
graph = helper.make_graph(nodes, "pool", inputs, outputs{constants})
model = helper.make_model_gen_version(graph, opset_imports=[helper.make_opsetid("", $opset)])
session = onnxruntime.InferenceSession(model.SerializeToString(), options, ["CPUExecutionProvider"])
"""
QUANTIZATION = """, [
    helper.make_tensor("scale", TensorProto.FLOAT, [], [1]),
    helper.make_tensor("zero", TensorProto.{dtype}, [], [0]),
]"""

PROFILE = "nan=ignore ties=first index=nchw last_window=drop validates=yes"
NODES = {"max": "MaxPool", "avg": "AveragePool"}
AUTO_PADS = {"valid": "VALID", "same_upper": "SAME_UPPER", "same_lower": "SAME_LOWER"}
TYPES = {
    "float32": "FLOAT",
    "float64": "DOUBLE",
    "float16": "FLOAT16",
    "bfloat16": "BFLOAT16",
    "int8": "INT8",
    "uint8": "UINT8",
}
OPSETS = [str(opset) for opset in range(7, 23)]

# The first opset in which each operator has these.
SINCE = {
    "max": {"ceil_mode": 10, "dilations": 10, "argmax": 8, "INT8": 12, "UINT8": 12, "BFLOAT16": 22},
    "avg": {"ceil_mode": 10, "dilations": 19, "INT8": 10, "UINT8": 10, "BFLOAT16": 22},
}


class OnnxRuntime(Adapter):
    name = "onnxruntime"
    profile = PROFILE
    offers = (
        "maxpool maxpool_argmax avgpool f32 f64 f16 i8 u8 nchw nhwc "
        "padding any_padding rectangular dilation ceil empty"
    )
    channels_last_axes = True

    def __init__(self, opset: int, optimize: bool) -> None:
        super().__init__(PREAMBLE if optimize else PREAMBLE + UNOPTIMIZED)
        self.opset = opset
        self.version = f"onnxruntime {self.scope['onnxruntime'].__version__}, opset {opset}"
        errors = self.scope["onnxruntime"].capi.onnxruntime_pybind11_state
        self.refusals = (
            errors.Fail,
            errors.InvalidArgument,
            errors.InvalidGraph,
            errors.RuntimeException,
        )
        if opset >= SINCE["max"]["argmax"] and self._leading_nan_wins():
            self.profile += " maxpool_argmax.nan=leading"

    def _leading_nan_wins(self) -> bool:
        """Indices have a kernel of their own, whose rule for NaN differs between releases."""
        window = Window((2,), (1,), (2,), (1,), (1,), (0,), (0,), "valid", False, False)
        call = Call(OPERATORS["maxpool_argmax"], "float32", "channels_first", 1, (1, 1, 2), window)
        return bool(
            np.isnan(self.run(call, {"x": np.array([[[np.nan, 0]]], np.float32)})["y"]).any()
        )

    def program(self, call: Call) -> Program:
        op = call.op
        if op.is_gradient or call.layout == "strided" or call.dtype not in TYPES:
            raise NotImplementedError("ONNX pools dense tensors forward, in floats or 8 bits")
        attributes = _attributes(call)
        for need in (*attributes, *op.outputs, TYPES[call.dtype]):
            if SINCE[op.reduction].get(need, 0) > self.opset:
                raise NotImplementedError(f"{op.name} has no {need} in opset {self.opset}")
        dtype = TYPES[call.dtype]
        setup = SETUP.format(
            nodes="".join(f"    helper.make_node({node}),\n" for node in _nodes(call, attributes)),
            outputs=list(op.outputs),
            dtype=dtype,
            constants=QUANTIZATION.format(dtype=dtype) if _is_quantized(call) else "",
        )
        n, c, *size = call.shape
        arguments = {**attributes, "opset": self.opset}
        arguments["shape"] = [n, *size, c] if self.moves_channels(call) else [n, c, *size]
        return Program(
            f'[{", ".join(op.outputs)}] = session.run(None, {{"x": x}})', arguments, setup
        )

    def judge_error(self, error: BaseException, call: Call) -> Status:
        if "NOT_IMPLEMENTED" in str(error):
            return Status.UNSUPPORTED
        return super().judge_error(error, call)


def _is_quantized(call: Call) -> bool:
    return call.op.reduction == "avg" and "int" in call.dtype


def _is_global(call: Call) -> bool:
    """A VALID window over the whole plane is GlobalMaxPool or GlobalAveragePool."""
    window = call.window
    is_plain = set(window.stride + window.dilation) == {1} and not window.ceil_mode
    has_kernel = call.op.name == "avgpool" or (call.op.name, call.dtype) == ("maxpool", "float32")
    return window.padding == "valid" and window.kernel == window.size and is_plain and has_kernel


def _nodes(call: Call, attributes: dict[str, object]) -> list[str]:
    """The arguments of make_node for each node, from x to the operator's outputs."""
    before: list[tuple[str, list[str], str]] = []  # operator, further inputs, attributes
    after: list[tuple[str, list[str], str]] = []
    if call.layout == "channels_last":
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
    operator = ("Global" if _is_global(call) else "") + NODES[call.op.reduction]
    text = "".join(f", {key}=${key}" for key in attributes)
    nodes.append(f"{operator!r}, {[x]}, {[name(output, 0) for output in call.op.outputs]}{text}")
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
    attributes: dict[str, object] = {"kernel_shape": list(window.kernel)}
    attributes["strides"] = list(window.stride)
    if window.padding in AUTO_PADS and not window.ceil_mode and call.is_valid:
        attributes["auto_pad"] = AUTO_PADS[window.padding]
    else:
        # Under ceil_mode, ONNX gives auto_pad=VALID another formula than pads of 0.
        pads = window.pad_before + window.pad_after
        if call.is_valid and any(p >= k for p, k in zip(pads, window.kernel * 2, strict=True)):
            raise NotImplementedError("onnxruntime's pads are smaller than the kernel")
        attributes["pads"] = list(pads)
    if set(window.dilation) != {1}:
        attributes["dilations"] = list(window.dilation)
    if window.ceil_mode:
        attributes["ceil_mode"] = 1
    if window.count_pad and call.op.reduction == "avg":
        attributes["count_include_pad"] = 1
    return attributes


def load(options: Options) -> Adapter:
    opset = int(options.choice("opset", OPSETS, OPSETS[-1]))
    return OnnxRuntime(opset, options.flag("optimize", default=True))
