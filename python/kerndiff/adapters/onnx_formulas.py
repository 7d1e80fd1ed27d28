"""ONNX's node for each formula, in the first opset that has it in that form."""

from kerndiff.adapter import Program
from kerndiff.adapters.table import Table
from kerndiff.call import Call

# Scripts have it too. Sizes are left open, so that one session serves every shape.
RUN_NODE = """\
@functools.lru_cache(256)
def session_for(operator, opset, types, **attributes):
    names = [f"in{i}" if kind else "" for i, kind in enumerate(types)]
    inputs = [
        helper.make_tensor_value_info(
            name, helper.np_dtype_to_tensor_dtype(kind[0]), [None] * kind[1]
        )
        for name, kind in zip(names, types) if kind
    ]
    node = helper.make_node(operator, names, ["out"], **attributes)
    outputs = [helper.make_empty_tensor_value_info("out")]
    graph = helper.make_graph([node], operator, inputs, outputs)
    model = helper.make_model_gen_version(graph, opset_imports=[helper.make_opsetid("", opset)])
    providers = ["CPUExecutionProvider"]
    return onnxruntime.InferenceSession(model.SerializeToString(), options, providers)


def run(operator, opset, *inputs, **attributes):
    inputs = inputs[:-1] if inputs[-1] is None else inputs
    types = tuple(x is not None and (x.dtype, x.ndim) for x in inputs)
    feed = {f"in{i}": x for i, x in enumerate(inputs) if x is not None}
    return session_for(operator, opset, types, **attributes).run(None, feed)[0]
"""
LAST = "np.array([-1])"
ROWS = {
    "softmax": 'y = run("Softmax", 13, x)',
    "log_softmax": 'y = run("LogSoftmax", 13, x)',
    "logsumexp": f'y = run("ReduceLogSumExp", 18, x, {LAST}, keepdims=0)',
    "sum": f'y = run("ReduceSum", 18, x, {LAST}, keepdims=0)',
    "mean": f'y = run("ReduceMean", 18, x, {LAST}, keepdims=0)',
    "max": f'y = run("ReduceMax", 18, x, {LAST}, keepdims=0)',
    "argmax": 'index = run("ArgMax", 13, x, axis=-1, keepdims=0)',
    "cumsum": 'y = run("CumSum", 14, x, np.array(-1))',
    "layer_norm": 'y = run("LayerNormalization", 17, x, weight, bias, epsilon=$eps)',
    "rms_norm": 'y = run("RMSNormalization", 23, x, weight, epsilon=$eps)',
    "group_norm": 'y = run("GroupNormalization", 21, x, weight, bias, epsilon=$eps, '
    "num_groups=$groups)",
    "relu": 'y = run("Relu", 14, x)',
    "sigmoid": 'y = run("Sigmoid", 13, x)',
    "tanh": 'y = run("Tanh", 13, x)',
    "silu": 'y = run("Swish", 24, x)',
    "gelu": 'y = run("Gelu", 20, x)',
    "gelu_tanh": 'y = run("Gelu", 20, x, approximate="tanh")',
    "softplus": 'y = run("Softplus", 22, x)',
    "matmul": 'c = run("MatMul", 13, a, b)',
    "gemm": 'c = run("Gemm", 13, a, b, c, alpha=float($alpha), beta=float($beta))',
    "linear": 'y = run("Gemm", 13, x, weight, bias, transB=1)',
    "attention": 'o = run("Attention", 23, q, k, v, mask, is_causal=$causal, scale=float($scale))',
    "cross_entropy": 'loss = run("SoftmaxCrossEntropyLoss", 13, logits, target, '
    'ignore_index=$ignore_index, reduction="none")',
    "rope": "angles = [np.repeat(each[None], len(x), 0) for each in (cos, sin)]\n"
    'y = run("RotaryEmbedding", 23, x.reshape(*x.shape[:2], -1), *angles, num_heads=$heads, '
    "interleaved=$interleaved).reshape(x.shape)",
}
NEEDED = {"layer_norm": {"weight"}, "rms_norm": {"weight"}, "group_norm": {"weight", "bias"}}


class OnnxFormulas:
    def __init__(self) -> None:
        self._table = Table(ROWS)
        self.offers = " ".join(f"{name}?" for name in ROWS)  # older releases lack some

    def program(self, call: Call) -> Program:
        if lacking := NEEDED.get(call.op.name, set()) - {*call.inputs}:
            raise NotImplementedError(f"ONNX's {call.op.name} needs a {min(lacking)}")
        values = dict(call.variables)
        if call.dtype == "float64" and values.keys() & {"eps", "alpha", "scale"}:
            raise NotImplementedError("ONNX's attributes are f32")
        return Program(*self._table.lines(call))
