"""Copies of TensorFlow's functions that report their operators each time they run.

Only then are the shapes known: a traced batch size is often None. The program's own functions stay
as they are, so what it saves or exports holds nothing of ours.

A copy hands the shapes to Python through a PyFunc node. XLA cannot compile one, so a function under
XLA returns them as extra results, and its caller hands them on.
"""

from __future__ import annotations

import threading
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import tensorflow as tf
from tensorflow.python.eager import context
from tensorflow.python.framework import op_def_registry
from tensorflow.python.ops import script_ops

from .journal import journal
from .tensorflow_ops import OPERATORS, Use

CALLS = ("PartitionedCall", "StatefulPartitionedCall")
CONTROL_FLOW = ("If", "StatelessIf", "While", "StatelessWhile", "Case", "StatelessCase")
PLUMBING = ("Const", "Identity", "IdentityN", "NoOp", *CALLS, *CONTROL_FLOW)
XLA = "_XlaMustCompile"
INT64 = tf.int64.as_datatype_enum


@dataclass(frozen=True)
class Probe:
    """Some small tensors of a graph, and what to do with their values."""

    tensors: Sequence[str]
    types: Sequence[int]
    report: Callable[..., None]


@dataclass
class Copy:
    name: str
    probes: list[Probe] = field(default_factory=list)  # whose tensors are its extra results

    @property
    def extra_types(self) -> list[int]:
        return [dtype for probe in self.probes for dtype in probe.types]

    def report(self, *values: Any) -> None:
        remaining = iter(values)
        for probe in self.probes:
            probe.report(*(next(remaining) for _ in probe.types))


def attributes_of(definition: Any, given: Mapping[str, Any]) -> dict[str, Any]:
    """The texts and lists of integers among an operator's attributes, defaults included."""
    attributes: dict[str, Any] = {}
    for each in definition.attr:
        value = given[each.name] if each.name in given else each.default_value  # noqa: SIM401
        if each.type in ("string", "list(int)"):
            attributes[each.name] = (
                value.s.decode() if each.type == "string" else list(value.list.i)
            )
    return attributes


def _type_of(argument: Any, definition: Any, node: Any) -> int:
    if argument.type or argument.type_attr in node.attr:
        return int(argument.type or node.attr[argument.type_attr].type)
    return next(int(a.default_value.type) for a in definition.attr if a.name == argument.type_attr)


def _live_nodes(function: Any) -> list[Any]:
    """TensorFlow prunes the others, such as the gradient for a network's input."""
    nodes = {node.name: node for node in function.node_def}
    live, pending = set(), [*function.ret.values(), *function.control_ret.values()]
    while pending:
        name = pending.pop().lstrip("^").partition(":")[0]
        if name in nodes and name not in live:
            live.add(name)
            pending += nodes[name].input
    return [node for name, node in nodes.items() if name in live]


def _add_node(function: Any, op: str, inputs: Sequence[str]) -> Any:
    return function.node_def.add(name=f"kerndiff/{len(function.node_def)}", op=op, input=inputs)


def _insist_on(function: Any, node: Any) -> None:
    """Has the whole of a node run, even the parts that give no result."""
    node.op = "StatefulPartitionedCall" if node.op in CALLS else node.op.removeprefix("Stateless")
    function.signature.is_stateful = True
    if node.name not in function.control_ret.values():
        function.signature.control_output.append(node.name)
        function.control_ret[node.name] = node.name


def _probe_operator(function: Any, node: Any) -> Probe:
    name, operator, definition = node.op, OPERATORS[node.op], op_def_registry.get(node.op)
    tensors, types = [], []
    for index, argument in enumerate(definition.input_arg):
        tensor, dtype = node.input[index], _type_of(argument, definition, node)
        if index not in operator.small:
            shape = _add_node(function, "Shape", [tensor])
            shape.attr["T"].type, shape.attr["out_type"].type = dtype, INT64
            tensor, dtype = f"{shape.name}:output:0", INT64
        tensors.append(tensor)
        types.append(dtype)
    attributes = attributes_of(definition, node.attr)
    element = tf.as_dtype(_type_of(definition.output_arg[0], definition, node)).name

    def report(*values: Any) -> None:
        inputs = [(value.numpy() if tf.is_tensor(value) else value).tolist() for value in values]
        journal.note(name, lambda: operator.translate(Use(attributes, element, inputs)))

    return Probe(tensors, types, report)


def _is_compiled(holder: Any) -> bool:
    return XLA in holder.attr and bool(holder.attr[XLA].b)


def _probe_call(node: Any, compiled: bool) -> Iterator[Probe]:
    copy = _copy(node.attr["f"].func.name, compiled or _is_compiled(node))
    node.attr["f"].func.name = copy.name
    if not copy.probes:
        return
    results, extra = node.attr["Tout"].list.type, copy.extra_types
    yield Probe(
        [f"{node.name}:output:{len(results) + i}" for i in range(len(extra))], extra, copy.report
    )
    results.extend(extra)
    node.attr.pop("_output_shapes", None)
    node.ClearField("experimental_type")


def _branches(node: Any) -> list[Any]:
    values = node.attr.values()
    return [each for value in values for each in (value.func, *value.list.func) if each.name]


def _operators_within(name: str) -> Iterator[str]:
    for node in _live_nodes(context.context().get_function_def(name)):
        yield node.op
        for branch in _branches(node):
            yield from _operators_within(branch.name)


def _probe_rest(others: Mapping[str, int], unseen: Sequence[str]) -> Probe:
    def report() -> None:
        for name, times in others.items():
            journal.other(name, times)
        for name in unseen:
            journal.skip(name, "it is in a branch or a loop that XLA compiles")

    return Probe([], [], report)


def _probes(function: Any, compiled: bool) -> Iterator[Probe]:
    """Also has the function call copies, in place of the functions that it calls."""
    nodes, unseen = _live_nodes(function), []
    for node in nodes:
        if node.op in OPERATORS:
            yield _probe_operator(function, node)
        elif node.op in CALLS:
            yield from _probe_call(node, compiled)
        elif node.op in CONTROL_FLOW:
            for branch in _branches(node):
                if compiled or _is_compiled(context.context().get_function_def(branch.name)):
                    unseen += [op for op in _operators_within(branch.name) if op in OPERATORS]
                else:
                    branch.name = _copy(branch.name, False).name
        if node.op in (*CALLS, *CONTROL_FLOW) and not compiled:
            _insist_on(function, node)
    others = Counter(node.op for node in nodes if node.op not in (*OPERATORS, *PLUMBING))
    if others or unseen:
        yield _probe_rest(others, [op for op in unseen if op not in ("Mean", "Max")])


def _report_within(function: Any, probe: Probe) -> None:
    def report(*values: Any) -> list[Any]:
        probe.report(*values)
        return []

    _reporters.append(report)
    node = _add_node(function, "PyFunc", probe.tensors)
    node.attr["token"].s = script_ops._py_funcs.insert(report).encode()
    node.attr["Tin"].list.SetInParent()
    node.attr["Tin"].list.type.extend(probe.types)
    node.attr["Tout"].list.SetInParent()
    _insist_on(function, node)


def _return(function: Any, probe: Probe) -> None:
    for index, tensor in enumerate(probe.tensors):
        name = f"kerndiff_{len(function.ret)}"
        function.signature.output_arg.add(name=name, type=probe.types[index])
        function.ret[name] = tensor


def _copy(name: str, under_xla: bool) -> Copy:
    if (name, under_xla) not in _copies:
        original = context.context().get_function_def(name)
        function = type(original)()
        function.CopyFrom(original)
        compiled = under_xla or _is_compiled(function)
        function.signature.name = f"{name}_kerndiff_{int(under_xla)}"
        probes = list(_probes(function, compiled))
        for probe in probes:
            (_return if compiled else _report_within)(function, probe)
        context.context().add_function_def(function)
        _copies[name, under_xla] = Copy(function.signature.name, probes if compiled else [])
    return _copies[name, under_xla]


_copies: dict[tuple[str, bool], Copy] = {}
_reporters: list[Callable[..., Any]] = []  # TensorFlow holds them only weakly
_lock = threading.Lock()


def reporting_copy(name: str) -> Copy | None:
    """None if the function has to run as it is."""
    with _lock:
        try:
            return _copy(name, False)
        except Exception as error:  # the program must go on
            journal.skip(name, f"the recorder failed on this function: {error!r}")
            return None
