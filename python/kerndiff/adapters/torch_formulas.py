"""PyTorch's function for each formula. Gradients are autograd's."""

import re
import textwrap

from kerndiff.adapter import Program
from kerndiff.adapters.table import Table, gradients_of
from kerndiff.call import Call
from kerndiff.operators import FORMULAS

ROWS = {
    "softmax": "y = torch.softmax(x, -1)",
    "log_softmax": "y = torch.log_softmax(x, -1)",
    "logsumexp": "y = torch.logsumexp(x, -1)",
    "sum": "y = torch.sum(x, -1)",
    "mean": "y = torch.mean(x, -1)",
    "max": "y = torch.max(x, -1).values",
    "variance": "y = torch.var(x, -1, correction=0)",
    "argmax": "index = torch.argmax(x, -1)",
    "cumsum": "y = torch.cumsum(x, -1)",
    "layer_norm": "y = F.layer_norm(x, x.shape[-1:], weight, bias, $eps)",
    "rms_norm": "y = F.rms_norm(x, x.shape[-1:], weight, $eps)",
    "group_norm": "y = torch.group_norm(x, $groups, weight, bias, $eps)",
    "relu": "y = F.relu(x)",
    "sigmoid": "y = torch.sigmoid(x)",
    "tanh": "y = torch.tanh(x)",
    "silu": "y = F.silu(x)",
    "gelu": "y = F.gelu(x)",
    "gelu_tanh": 'y = F.gelu(x, approximate="tanh")',
    "softplus": "y = F.softplus(x)",
    "matmul": "c = torch.matmul(a, b)",
    "gemm": "c = torch.addmm(c, a, b, beta=$beta, alpha=$alpha)",
    "linear": "y = F.linear(x, weight, bias)",
    "attention": "o = F.scaled_dot_product_attention(q, k, v, mask, is_causal=bool($causal), "
    "scale=$scale, enable_gqa=q.shape[1] != k.shape[1])",
    "cross_entropy": "loss = F.cross_entropy(logits, target, ignore_index=$ignore_index, "
    'reduction="none")',
}
BACKENDS = {"math": "MATH", "flash": "FLASH_ATTENTION"}
ONLY_BACKEND = "with torch.nn.attention.sdpa_kernel(torch.nn.attention.SDPBackend.{}):\n    "
# Past its limit, PyTorch would go on without compiling.
COMPILING = """
import torch._inductor.config

torch._dynamo.config.recompile_limit = torch._dynamo.config.accumulated_recompile_limit = 10**6
torch._inductor.config.compile_threads = 1
"""


def _differentiate(forward: str, output: str, sources: list[str]) -> str:
    marks = "".join(f"{name}.requires_grad_()\n" for name in sources)
    gradients = f"torch.autograd.grad({output}, [{', '.join(sources)}], d{output})"
    return f"{marks}{forward}\n{gradients_of(sources)} = {gradients}"


def _compiled(name: str, row: str) -> tuple[str, str]:
    """A function that is compiled for all shapes, and the line that calls it."""
    op = FORMULAS[name]
    words = re.findall(r"\$?\w+", row)
    arguments = ", ".join(dict.fromkeys(w for w in words if w in op.inputs or w[0] == "$"))
    body = textwrap.indent(f"{row}\nreturn {op.outputs[0]}", "    ")
    definition = (
        f"@torch.compile(dynamic=True, fullgraph=True)\ndef compiled_{name}({arguments}):\n{body}\n"
    )
    return definition.replace("$", ""), f"{op.outputs[0]} = compiled_{name}({arguments})"


class TorchFormulas:
    def __init__(self, attention: str, compiles: bool) -> None:
        rows = dict(ROWS)
        if attention in BACKENDS:
            rows["attention"] = ONLY_BACKEND.format(BACKENDS[attention]) + rows["attention"]
        self.definitions: dict[str, str] = {}
        if compiles:
            for name, row in rows.items():
                self.definitions[name], rows[name] = _compiled(name, row)
        self._table = Table(rows, _differentiate)
        # Each pattern of strides would be compiled anew.
        self.offers = self._table.offers + ("" if compiles else " views")

    def program(self, call: Call) -> Program:
        if "mask" in call.inputs and dict(call.variables).get("causal"):
            raise NotImplementedError("its attention takes a mask or is causal, not both")
        return Program(*self._table.lines(call))
