"""onnxruntime: a model of one MaxPool or AveragePool node with fixed shapes, on the CPU provider."""

from kerndiff.adapter import Adapter, Program
from kerndiff.call import Call, Status
from kerndiff.options import Options

PREAMBLE = """\
import onnxruntime
from onnx import TensorProto, helper

options = onnxruntime.SessionOptions()
options.intra_op_num_threads = 1
"""
UNOPTIMIZED = (
    "options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL\n"
)
SETUP = """\
node = helper.make_node("{operator}", ["x"], {outputs}, {attributes})
inputs = [helper.make_tensor_value_info("x", TensorProto.{dtype}, $shape)]
outputs = [helper.make_empty_tensor_value_info(name) for name in node.output]
graph = helper.make_graph([node], "pool", inputs, outputs)
model = helper.make_model_gen_version(graph, opset_imports=[helper.make_opsetid("", $opset)])
session = onnxruntime.InferenceSession(model.SerializeToString(), options, ["CPUExecutionProvider"])
"""

PROFILE = "nan=ignore ties=first index=nchw last_window=drop validates=yes"
OPERATORS = {"max": "MaxPool", "avg": "AveragePool"}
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
    "avg": {"ceil_mode": 10, "dilations": 19, "INT8": 99, "UINT8": 99, "BFLOAT16": 22},
}


class OnnxRuntime(Adapter):
    name = "onnxruntime"
    profile = PROFILE
    offers = (
        "maxpool maxpool_argmax avgpool f32 f64 f16 i8 u8 nchw "
        "padding any_padding rectangular dilation ceil empty"
    )

    def __init__(self, opset: int, optimize: bool) -> None:
        super().__init__(PREAMBLE if optimize else PREAMBLE + UNOPTIMIZED)
        self.opset = opset
        self.version = f"onnxruntime {self.scope['onnxruntime'].__version__}, opset {opset}"

    def program(self, call: Call) -> Program:
        op = call.op
        if op.is_gradient or call.layout != "channels_first" or call.dtype not in TYPES:
            raise NotImplementedError("ONNX pools forward, channels first, in floats or 8 bits")
        attributes = _attributes(call)
        for need in (*attributes, *op.outputs, TYPES[call.dtype]):
            if SINCE[op.reduction].get(need, 0) > self.opset:
                raise NotImplementedError(f"{op.name} has no {need} in opset {self.opset}")
        setup = SETUP.format(
            operator=OPERATORS[op.reduction],
            outputs=list(op.outputs),
            attributes=", ".join(f"{name}=${name}" for name in attributes),
            dtype=TYPES[call.dtype],
        )
        body = f'[{", ".join(op.outputs)}] = session.run(None, {{"x": x}})'
        return Program(body, {**attributes, "shape": list(call.shape), "opset": self.opset}, setup)

    def judge_error(self, error: BaseException, call: Call) -> Status:
        if "NOT_IMPLEMENTED" in str(error):
            return Status.UNSUPPORTED
        return super().judge_error(error, call)


def _attributes(call: Call) -> dict[str, object]:
    """Those that differ from their defaults, so that old opsets take the call where they can."""
    window = call.window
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
