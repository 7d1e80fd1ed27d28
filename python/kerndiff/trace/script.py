"""A few lines of PyTorch that show a finding against a traced reference."""

import math
import textwrap
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import torch

from kerndiff.call import Call
from kerndiff.script import Finding, imports_for, list_source, numbers_of, test_source
from kerndiff.trace.problem import Problem

if TYPE_CHECKING:
    from kerndiff.adapters.traced import Prepared, TracedLike

INTERPRET = """\
import os

if not os.path.exists("/dev/nvidiactl"):
    os.environ["TRITON_INTERPRET"] = "1"
"""
REPEATS = 100


def _tensor_source(x: Any, device: str) -> str:
    """With its strides."""
    x = x.detach()
    extent = 1 + sum((size - 1) * step for size, step in zip(x.shape, x.stride(), strict=True))
    cells, kind = x.as_strided((extent,), (1,)), str(x.dtype).removeprefix("torch.")
    array = (cells.view(torch.uint16) if kind == "bfloat16" else cells).numpy()
    options = f", dtype={x.dtype}" + f", device={device!r}" * (device != "cpu")
    vector = f"torch.tensor({list_source(numbers_of(array, kind))}{options})"
    shape = tuple(x.shape)
    return (
        f"{vector}.reshape({shape})"
        if x.is_contiguous()
        else f"{vector}.as_strided({shape}, {x.stride()})"
    )


class _Script:
    def __init__(self, adapter: "TracedLike", call: Call, tensors: Mapping[str, Any]) -> None:
        self.adapter, self.call, self.tensors = adapter, call, tensors
        self.prepared: Prepared = adapter.prepare(call, tensors, of_kernel=True)
        self.lines: list[str] = []
        self.names = {id(x): name for name, x in self.prepared.sources.items()}
        self.given: list[str] = []

    def argument(self, value: Any) -> str:
        if type(value) in (list, tuple):
            items = "".join(f"{self.argument(item)}, " for item in value)
            return f"[{items}]" if type(value) is list else f"({items.rstrip()})"
        if not isinstance(value, torch.Tensor):
            return repr(value)
        name = self.names.setdefault(id(value), f"argument{len(self.given)}")
        tracked = ".requires_grad_()" * value.requires_grad
        self.lines.append(f"{name} = {_tensor_source(value, self.adapter.device)}{tracked}")
        self.given.append(name)
        return name

    def function(self) -> str:
        adapter, reference = self.adapter, self.adapter.reference
        own = (
            f"mine.{adapter.code.chosen}"
            if adapter.code.script_import
            else str(adapter.code.chosen)
        )
        if isinstance(reference, Problem):
            sizes = adapter.traced.reference_sizes(dict(self.call.variables))
            own += f"({', '.join(map(repr, reference.constructor_arguments(sizes)))})"
            own += f".to(torch.{self.call.dtype})" * (self.call.dtype != "float32")
        elif not isinstance(adapter.kernel, torch.nn.Module):
            return own + ".apply" * (getattr(adapter.kernel, "__name__", "") == "apply")
        model = self.prepared.function
        self.lines.append(f"model = {own}" + ".eval()" * (not model.training))
        for operand in adapter.traced.state:
            name = self.prepared.places[operand.source].name
            held = f"model.state_dict(keep_vars=True)[{name!r}]"
            value = _tensor_source(model.state_dict()[name], "cpu")
            self.lines += [f"{operand.name} = {held}", f"{operand.name}.data = {value}"]
        return "model" if adapter.device == "cpu" else f"model.to({adapter.device!r})"

    def forward(self) -> str:
        """Adds the lines that come before the call, and gives the call."""
        _, args, kwargs, *_ = self.prepared
        texts = [*map(self.argument, args), *(f"{k}={self.argument(x)}" for k, x in kwargs.items())]
        outputs = ", ".join(operand.name for operand in self.adapter.traced.outputs)
        return f"{outputs} = {self.function()}({', '.join(texts)})"

    def backward(self, wanted: str) -> None:
        outputs = [x.name for x in self.adapter.traced.outputs if x.dtype.is_floating_point]
        for name in outputs:
            source = _tensor_source(self.tensors[f"d{name}"], self.adapter.device)
            self.lines.append(f"d{name} = {source}.reshape({name}.shape)")
        incoming = ", ".join(f"d{name}" for name in outputs)
        source = (
            wanted[1:]
            if wanted[1:] in (*self.given, *(x.name for x in self.adapter.traced.state))
            else self.given[0]
        )
        self.lines.append(
            f"({wanted},) = torch.autograd.grad([{', '.join(outputs)}], {source}, [{incoming}])"
        )

    def check(self, finding: Finding) -> None:
        forward, name = self.forward(), finding.operand or self.call.outputs[0]
        kept = f"[x.clone() for x in [{', '.join(self.given)}]]"
        if not finding.operand and finding.kind:
            self.lines.append(f"before = {kept}")
        self.lines.append(forward)
        if self.call.op.is_gradient:
            self.backward(name)
        if finding.ranges:
            if finding.expected:
                self.lines.append(f'print("{name}: got", {name}.flatten().tolist())')
                self.lines.append(f'print("{name}: expected [{", ".join(finding.expected)}]")')
            self.lines.append(f"got = {name}.flatten()[{finding.element}].item()")
            self.lines.append(f"assert {test_source(finding.ranges)}, got")
        elif "changed its input" in finding.message:
            self.lines.append(
                f"assert str([x.tolist() for x in before]) == str([x.tolist() for x in {kept}])"
            )
        elif "shares memory" in finding.message:
            places = ", ".join(f"{x}.untyped_storage().data_ptr()" for x in (*self.given, "first"))
            self.lines += [f"first = {name}", forward]
            self.lines.append(f"assert {name}.untyped_storage().data_ptr() not in [{places}]")
        elif finding.kind and not self.call.op.is_gradient:
            count, kind = math.prod(self.call.shape_of(name)), self.call.dtype_of(name)
            rank = len(self.adapter.traced.outputs[0].ones)
            form = f"({name}.numel(), {name}.dim(), {name}.dtype)"
            self.lines.append(f"assert {form} == ({count}, {rank}, torch.{kind})")


def write_script(
    adapter: "TracedLike", call: Call, tensors: Mapping[str, Any], finding: Finding, earlier: str
) -> str:
    """With a finding of no kind, only the lines of a call that comes before the wrong one."""
    script = _Script(adapter, call, tensors)
    script.check(finding)
    body = earlier + "\n".join(script.lines) + "\n"
    if not finding.kind:
        return f"{body}\n"
    title = "".join(letter if letter.isprintable() else " " for letter in finding.message)
    comment = textwrap.fill(title, 100, initial_indent="# ", subsequent_indent="# ")
    loading = adapter.code.script_import
    interpret = INTERPRET * ("triton" in adapter.host.words and bool(loading))
    parts = [imports_for(body + loading), interpret, "import torch", loading, body]
    start = "#!/usr/bin/env python3\n\n" * bool(loading)
    return start + "\n".join([comment, *(part.rstrip() for part in parts if part)]) + "\n"
