"""Reads an ONNX model, without running it and without opening its external data.

Shapes come from ONNX's inference. Pads may be initializers, Constant nodes, or small computations
on those and on shapes. Local functions are inlined.
"""

from __future__ import annotations

import math
import re
import sys
from collections import ChainMap
from collections.abc import Iterator, MutableMapping
from functools import partial
from typing import Any

from .calls import Tensor
from .journal import journal
from .onnx_ops import OPERATORS, Node

try:
    import numpy as np
    import onnx
    import onnx.inliner
    import onnx.reference
except ImportError as missing:
    advice = "install onnx, or name another interpreter with --python"
    print(f"kerndiff: {sys.executable} has no {missing.name}: {advice}", file=sys.stderr)
    sys.exit(77)

SMALL = 64  # a tensor of more elements is no argument, but data
MOST_ROUNDS = 100
STANDARD = ("", "ai.onnx")
# Exporters work out pads and shapes with these.
FOLDED = """Add Cast Ceil Concat Constant ConstantOfShape Div Floor Gather Identity Max Min Mod Mul
    Neg Reshape Shape Slice Squeeze Sub Transpose Unsqueeze"""


class BadInput(Exception):
    pass


def _subgraphs(node: Any) -> list[Any]:
    return [each.g for each in node.attribute if each.HasField("g")]


def _graphs(graph: Any) -> Iterator[Any]:
    yield graph
    for node in graph.node:
        for inner in _subgraphs(node):
            yield from _graphs(inner)


def _is_argument(tensor: Any) -> bool:
    return math.prod(tensor.dims) <= SMALL and tensor.data_location != onnx.TensorProto.EXTERNAL


def _drop_data(model: Any) -> None:
    """Shape inference copies the model each time, and needs only the weights' shapes."""
    for graph in _graphs(model.graph):
        values = [each.t for node in graph.node for each in node.attribute if each.HasField("t")]
        for tensor in (*graph.initializer, *values):
            if not _is_argument(tensor):
                bare = onnx.TensorProto(name=tensor.name, data_type=tensor.data_type)
                bare.dims.extend(tensor.dims)
                bare.data_location = onnx.TensorProto.EXTERNAL
                tensor.CopyFrom(bare)


def _parse_sizes(text: str) -> dict[str, int]:
    sizes = {}
    for setting in filter(None, text.split(",")):
        if not (match := re.fullmatch(r"\s*(.+?)\s*=\s*0*([1-9][0-9]{0,9})\s*", setting)):
            raise BadInput(f"--dim: '{setting}' is not NAME=N, with an N of at least 1")
        sizes[match[1]] = int(match[2])
    return sizes


def _set_sizes(model: Any, sizes: dict[str, int]) -> None:
    """An axis with no name is INPUT:AXIS. The first axis of an input is 1 unless it is given."""
    axes = [
        (axis.dim_param or f"{value.name}:{number}", number, axis)
        for value in model.graph.input
        for number, axis in enumerate(value.type.tensor_type.shape.dim)
        if axis.dim_value <= 0
    ]
    names = sorted({name for name, _, _ in axes})
    if unknown := sizes.keys() - names:
        known = f"they are: {' '.join(names)}" if names else "it has none"
        raise BadInput(f"--dim: the model has no symbolic axis '{min(unknown)}'; {known}")
    sizes = {**{name: 1 for name, number, _ in axes if number == 0}, **sizes}
    for name, _, axis in axes:
        if name in sizes:
            axis.dim_value = sizes[name]
    if unset := [name for name in names if name not in sizes]:
        print(f"kerndiff: these axes have no size: {' '.join(unset)}", file=sys.stderr)
    # What the exporter inferred may be for the sizes of its example.
    for graph in _graphs(model.graph) if axes else ():
        for value in (*graph.value_info, *graph.output):
            for axis in value.type.tensor_type.shape.dim:
                axis.Clear()


def _dtype(number: int) -> str:
    name = str(onnx.TensorProto.DataType.Name(number)).lower()
    return {"float": "float32", "double": "float64"}.get(name, name)


def _tensors(graph: Any) -> dict[str, Tensor]:
    tensors = {}
    for value in (*graph.input, *graph.value_info, *graph.output):
        known = value.type.tensor_type
        sizes = [axis.dim_value if axis.HasField("dim_value") else -1 for axis in known.shape.dim]
        if known.HasField("shape") and min(sizes, default=0) >= 0:
            tensors[value.name] = Tensor(sizes, _dtype(known.elem_type))
    for each in graph.initializer:
        tensors[each.name] = Tensor(list(each.dims), _dtype(each.data_type))
    return tensors


class Scope:
    """What is known of the values that a graph can name."""

    def __init__(self, graph: Any, outer: Scope | None = None) -> None:
        self.graph = graph
        small = filter(_is_argument, graph.initializer)
        constants = {each.name: onnx.numpy_helper.to_array(each) for each in small}
        self.tensors: MutableMapping[str, Tensor] = ChainMap(
            _tensors(graph), outer.tensors if outer else {}
        )
        self.constants: MutableMapping[str, Any] = ChainMap(
            constants, outer.constants if outer else {}
        )

    def fold(self, version: int) -> bool:
        """Turns what can be worked out into Constant nodes. False if there was nothing new."""
        changed = False
        for node in self.graph.node:
            for inner in _subgraphs(node):
                changed |= Scope(inner, self).fold(version)
            if (value := self._evaluate(node, version)) is not None and node.op_type != "Constant":
                tensor = onnx.numpy_helper.from_array(value)
                node.CopyFrom(onnx.helper.make_node("Constant", [], node.output, value=tensor))
                changed = True
        return changed

    def record(self, version: int) -> None:
        for node in self.graph.node:
            for inner in _subgraphs(node):
                Scope(inner, self).record(version)
            if node.op_type == "Constant":
                self._evaluate(node, version)
            elif node.domain in STANDARD and node.op_type in OPERATORS:
                view = self._view(node, version)
                journal.note(node.op_type, partial(OPERATORS[node.op_type], view))
            else:
                journal.other(node.op_type)

    def _view(self, node: Any, version: int) -> Node:
        values = {each.name: onnx.helper.get_attribute_value(each) for each in node.attribute}
        texts = {name: v.decode(errors="replace") for name, v in values.items() if type(v) is bytes}
        return Node(
            {**values, **texts}, node.input, node.output, self.tensors, self.constants, version
        )

    def _evaluate(self, node: Any, version: int) -> Any:
        """Notes and returns the node's value if it is a small constant, and otherwise None."""
        if node.domain not in STANDARD or node.op_type not in FOLDED.split():
            return None
        try:
            if node.op_type == "Shape":
                inputs = {node.input[0]: np.broadcast_to(0, self.tensors[node.input[0]].shape)}
            else:
                inputs = {name: self.constants[name] for name in node.input if name}
            if (
                node.op_type == "ConstantOfShape"
                and math.prod(inputs[node.input[0]].tolist()) > SMALL
            ):
                return None
            if not all(_is_argument(each.t) for each in node.attribute):
                return None
            if node.op_type == "Constant" and node.attribute[0].name == "value":  # most are
                value: Any = onnx.numpy_helper.to_array(node.attribute[0].t)
            else:
                (value,) = onnx.reference.ReferenceEvaluator(node, {"": version}).run(None, inputs)
        except Exception:  # an input is no constant, or the node is one that it cannot run
            return None
        if np.size(value) > SMALL:
            return None
        self.constants[node.output[0]] = np.asarray(value)
        return self.constants[node.output[0]]


def _load(path: str) -> Any:
    try:
        model = onnx.load(path, format="protobuf", load_external_data=False)
    except OSError as error:
        raise BadInput(f"cannot read {path}: {error.strerror}") from None
    except Exception as error:
        raise BadInput(f"{path}: it is no ONNX model: {error}") from None
    if not model.HasField("graph"):
        raise BadInput(f"{path}: it is no ONNX model: it has no graph")
    _drop_data(model)
    return onnx.inliner.inline_local_functions(model) if model.functions else model


def _read(path: str, sizes: str) -> None:
    model = _load(path)
    _set_sizes(model, _parse_sizes(sizes))
    version = max(
        (each.version for each in model.opset_import if each.domain in STANDARD), default=1
    )
    for _ in range(MOST_ROUNDS):
        try:
            model = onnx.shape_inference.infer_shapes(model, data_prop=True)
        except onnx.shape_inference.InferenceError as error:
            raise BadInput(f"{path}: its shapes cannot be inferred: {error}") from None
        if not Scope(model.graph).fold(version):
            break
    Scope(model.graph).record(version)


def main(path: str, sizes: str = "") -> int:
    """Returns the command's exit code."""
    try:
        _read(path, sizes)
    except BadInput as error:
        print(f"kerndiff: {error}", file=sys.stderr)
        return 2
    return 0
