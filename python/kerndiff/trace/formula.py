"""From a reference to the text of its formula."""

import ast
import contextlib
import logging
import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import torch
from torch._subclasses.fake_tensor import FakeTensorMode

from kerndiff.options import BadOptions
from kerndiff.trace import elements, layers, shapes, windows  # noqa: F401 (they add the rules)
from kerndiff.trace.lengths import Lengths, Shape, Unfitted, Untraceable, first
from kerndiff.trace.names import Names
from kerndiff.trace.recording import Recorder, Result, Step
from kerndiff.trace.reference import Reference, Sizes, flatten, state_of
from kerndiff.trace.writer import (
    RULES,
    SIGNIFICANT_BITS,
    Arguments,
    Value,
    Writer,
    listed,
    text_of,
    type_name,
)

MOST_TENSORS = MOST_SIZES = 16
MOST_TEXT = 12_000
FACTORS = (3, 5, 7, 11, 13)


class Operand(NamedTuple):
    name: str
    """In the formula."""
    source: str
    """The reference's own name for an input."""
    dtype: Any
    ones: tuple[bool, ...]
    """For each axis, whether it is always 1. An output has no such axes in the formula."""
    least: int = 0
    """What is added to an input of integers, which in the formula start at 0."""


@dataclass
class Traced:
    name: str
    text: str
    dtype: str
    sizes: dict[str, dict[str, int]]
    """For each of the formula's sizes, the reference's that are multiples of it."""
    fixed: dict[str, int]
    arguments: list[Operand] = field(default_factory=list)
    state: list[Operand] = field(default_factory=list)
    outputs: list[Operand] = field(default_factory=list)
    changed: frozenset[str] = frozenset()
    """The inputs that the reference itself writes to."""
    returns_input: bool = False

    def reference_sizes(self, variables: Mapping[str, float]) -> dict[str, int]:
        varied = {
            own: times * int(variables[name])
            for name, multiples in self.sizes.items()
            for own, times in multiples.items()
        }
        return {**self.fixed, **varied}


class Run(NamedTuple):
    steps: list[Step]
    outputs: list[Result]
    changed: frozenset[str]
    returns_input: bool

    def needed(self) -> list[int]:
        """The steps that the outputs come from, and every input."""
        wanted = {result.step for result in self.outputs}
        for number in reversed(range(len(self.steps))):
            if number in wanted:
                wanted.update(
                    x.step for x in _leaves(self.steps[number].arguments) if _is_result(x)
                )
        return sorted(wanted)

    def outline(self) -> list[object]:
        """What must be the same at all sizes."""
        return [
            (number, step.name, [*map(len, step.shapes)], step.dtypes)
            + tuple(0 if type(x) in (int, float) else x for x in _leaves(step.arguments))
            for number in self.needed()
            for step in [self.steps[number]]
        ]

    def input_shapes(self) -> list[object]:
        return [(step.shapes, step.arguments) for step in self.steps if step.name == "input"]


def _is_result(value: object) -> bool:
    return isinstance(value, Result)


def _leaves(value: Any) -> Iterator[Any]:
    if isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _leaves(item)
    else:
        yield value


def _record(reference: Reference, sizes: Sizes) -> Run:
    recorder = Recorder(RULES)

    def make(name: str, shape: Sequence[int], dtype: Any, bounds: Sequence[int]) -> Any:
        tensor = torch.empty(tuple(shape), dtype=dtype)
        recorder.add_input(name, tensor)
        recorder.steps[-1].arguments.update(bounds=[*bounds], is_state=False)
        return tensor

    with torch.inference_mode(), FakeTensorMode(allow_non_fake_inputs=True), recorder:
        args, kwargs = reference.arguments(sizes, make)
        function = reference.build(sizes)
        for name, tensor in state_of(function).items():
            recorder.add_input(name, tensor)
            recorder.steps[-1].arguments.update(bounds=[], is_state=True)
        outputs = flatten(reference.call(function, args, kwargs))
        if not outputs or not all(isinstance(output, torch.Tensor) for output in outputs):
            raise Untraceable("it returns something other than tensors")
        results = [recorder.result_of(output) for output in outputs]
        shared = any(map(recorder.shares_input, outputs))
    return Run(recorder.steps, results, frozenset(recorder.changed), shared)


class _Search:
    """Finds the sizes that can change without changing what the code does."""

    def __init__(self, reference: Reference, base: Sizes) -> None:
        self.reference, self.base = reference, base
        self.first = _record(reference, base)
        self._outline = self.first.outline()
        self.doubled: dict[tuple[str, ...], Run] = {}
        stuck = [name for name in base if not self._try([name])]
        for name in stuck:
            equal = [other for other in base if base[other] == base[name]]
            pairs = [[name, other] for other in equal if other != name]
            loose = [other for other in stuck if not any(other in g for g in self.doubled)]
            for group in (*pairs, equal, loose) if name in loose else ():
                group.sort(key=base.__getitem__)
                if not any(base[each] % base[group[0]] for each in group) and self._try(group):
                    break

    def run(self, factors: Mapping[str, int]) -> Run | None:
        sizes = {name: length * factors.get(name, 1) for name, length in self.base.items()}
        with contextlib.suppress(Exception):
            run = _record(self.reference, sizes)
            return run if run.outline() == self._outline else None
        return None

    def _try(self, names: list[str]) -> bool:
        run = self.run(dict.fromkeys(names, 2))
        if run and run.input_shapes() != self.first.input_shapes():
            self.doubled = {g: own for g, own in self.doubled.items() if not {*g} & {*names}}
            self.doubled[tuple(names)] = run
        return run is not None

    def samples(self) -> tuple[list[dict[tuple[str, ...], int]], list[Run]]:
        groups = [*self.doubled]
        factors = [{g: 1 + (g == doubled) for g in groups} for doubled in [(), *groups]]
        runs = [self.first, *self.doubled.values()]
        for turn in range(2 if groups else 0):
            mixed = {
                g: FACTORS[(n * (turn + 1) + turn) % len(FACTORS)] for n, g in enumerate(groups)
            }
            if run := self.run({name: mixed[group] for group in groups for name in group}):
                factors.append(mixed)
                runs.append(run)
        return factors, runs


def _combined(values: Sequence[Any], lengths: Lengths, known: Mapping[Result, Any]) -> Any:
    """One argument from its value in each run."""
    one = values[0]
    if isinstance(one, Result):
        value = known[one]
        if isinstance(value, Untraceable):
            raise value
        return value
    if isinstance(one, list):
        return [_combined(items, lengths, known) for items in zip(*values, strict=True)]
    return lengths.of(values) if type(one) in (int, float) else one


class _Translation:
    def __init__(self, reference: Reference, search: _Search, extra: Sequence[str]) -> None:
        factors, self.runs = search.samples()
        self.reference, self.names = reference, Names(extra)
        sizes = {self.names.take(group[0]): group for group in factors[0]}
        base = search.base
        runs = [{name: base[g[0]] * own[g] for name, g in sizes.items()} for own in factors]
        self.usual, self.writer = runs[0], Writer(Lengths(runs))
        varied = {name for group in sizes.values() for name in group}
        first_run = self.runs[0]
        types = [type_name(s.dtypes[0]) for s in first_run.steps if s.name == "input"]
        floats = [name for name in types if name in SIGNIFICANT_BITS] or ["f32"]
        self.traced = Traced(
            Names(()).take(reference.name, is_operator=True),
            "",
            min(floats, key=SIGNIFICANT_BITS.__getitem__),
            {name: {own: base[own] // base[g[0]] for own in g} for name, g in sizes.items()},
            {name: length for name, length in base.items() if name not in varied},
            changed=first_run.changed,
            returns_input=first_run.returns_input,
        )
        self.known: dict[Result, Value | Untraceable] = {}
        self.inputs: list[tuple[Operand, Arguments]] = []
        given = {n for n, s in enumerate(first_run.steps) if s.arguments.get("is_state") is False}
        for number in sorted({*first_run.needed(), *given}):
            self._translate(number)

    def _arguments(self, number: int) -> Arguments:
        steps, lengths = [run.steps[number] for run in self.runs], self.writer.lengths
        named = {}
        for key, given in steps[0].arguments.items():
            named[key] = _combined([step.arguments[key] for step in steps], lengths, self.known)
            if isinstance(given, Result):
                named[f"{key}_type"] = type_name(
                    self.runs[0].steps[given.step].dtypes[given.output]
                )
        results = _combined([step.shapes for step in steps], lengths, {})
        return Arguments(steps[0].name, named, [*map(tuple, results)], steps[0].dtypes[0])

    def _add_input(self, a: Arguments, dtype: Any) -> Value:
        least = int(a.bounds[0]) if a.bounds else 0
        name = self.names.take(a.name + f"_less_{least}".replace("-", "minus") * (least != 0))
        operand = Operand(name, a.name, dtype, tuple(x == 1 for x in a.result), least)
        self.inputs.append((operand, a))
        listed([*a.result, *a.bounds])  # before a window's length can stand for one of these
        text = f"({name} + {text_of(least)})" if least else name
        return Value(text, a.result, None, frozenset([name] if a.bounds else []))

    def _translate(self, number: int) -> None:
        step, w = self.runs[0].steps[number], self.writer
        if step.name != "input" and step.name not in RULES:
            inner = f", for its {step.name}" * (step.name != step.origin and " " not in step.name)
            raise Untraceable(f"it uses {step.name if ' ' in step.name else step.origin}{inner}")
        a = self._arguments(number)
        operands = [x for x in _leaves(vars(a)) if isinstance(x, Value)]
        if any(first(length) == 0 for length in a.result) and step.name != "cat":
            self.known[Result(number, 0)] = Value("0", a.result)
            return
        if step.name != "input" and any(
            x.text.startswith("arg") and "(" in x.text for x in operands
        ):
            if step.name not in ("clone", "to", "contiguous", "squeeze", "unsqueeze", "detach"):
                raise Untraceable(f"it uses the result of an argmax in {step.origin}")
            self.known[Result(number, 0)] = replace(a.self, shape=a.result)
            return
        w.lengths.nearby = [x.shape for x in operands]
        written = (
            self._add_input(a, step.dtypes[0]) if step.name == "input" else RULES[step.name](w, a)
        )
        indexes = frozenset().union(*(x.indexes for x in operands))
        for place, item in enumerate([written] if isinstance(written, str | Value) else written):
            shape, kind = a.result_shapes[place], type_name(step.dtypes[place])
            self.known[Result(number, place)] = (
                Untraceable(f"it uses output {place + 1} of {step.origin}") if item is None
                else item if isinstance(item, Value)
                else self._finished(item, shape, kind, indexes)
            )  # fmt: skip

    def _finished(self, text: str, shape: Shape, kind: str, indexes: frozenset[str]) -> Value:
        if kind not in SIGNIFICANT_BITS:
            return Value(f"({text})", shape, None, indexes)
        own = self.traced.dtype
        is_narrower = kind != own and SIGNIFICANT_BITS[kind] < max(24, SIGNIFICANT_BITS[own])
        return self.writer.stored(f"{kind}({text})" if is_narrower else text, shape)

    def _own_type(self, dtype: Any) -> str:
        kind = type_name(dtype)
        return f" as {kind}" * (kind in SIGNIFICANT_BITS and kind != self.traced.dtype)

    def _declaration(self, operand: Operand, a: Arguments) -> str:
        text = f"{operand.name}[{listed(a.result)}]"
        if not a.bounds:
            return text + " >= 0" * a.name.endswith("running_var") + self._own_type(operand.dtype)
        along = self.writer.bounds.get(operand.name) if not operand.least else None
        end = along or a.bounds[1]
        return f"{text} in {end}" + f" - {text_of(operand.least)}" * (operand.least != 0)

    def write(self, where: str, attributes: Sequence[str]) -> Traced:
        traced, results = self.traced, self.runs[0].outputs
        ends, outputs = [], []
        for place, result in enumerate(results):
            value = _combined([result], self.writer.lengths, self.known)
            name = self.names.take("y" if len(results) == 1 else f"y{place}")
            dtype = self.runs[0].steps[result.step].dtypes[result.output]
            traced.outputs.append(Operand(name, "", dtype, tuple(x == 1 for x in value.shape)))
            ends.append(f"{name} = {value}")
            outputs.append(name + self._own_type(dtype))
        for operand, a in self.inputs:
            (traced.state if a.is_state else traced.arguments).append(operand)
        conditions = [*dict.fromkeys(self.writer.conditions), *_conditions(where, traced)]
        ends += [f"require {condition}" for condition in conditions]
        if self.reference.has_usual_sizes and self.usual:
            ends.append(f"usual {', '.join(f'{n} = {length}' for n, length in self.usual.items())}")
        parameters = [
            *traced.sizes,
            *(self._declaration(*each) for each in self.inputs),
            *attributes,
        ]
        header = f"{traced.name}({', '.join(parameters)}) -> {', '.join(outputs)}:"
        traced.text = "\n    ".join([header, *self.writer.lines_for(ends), *ends]) + "\n"
        for count, most, what in (
            (len(self.inputs) + len(outputs), MOST_TENSORS, "tensors"),
            (len(traced.sizes), MOST_SIZES, "sizes"),
            (len(traced.text), MOST_TEXT, "characters"),
        ):
            if count > most:
                raise Untraceable(f"its formula has {count} {what}, and the limit is {most}")
        return traced


class _ToFormula(ast.NodeTransformer):
    """Python's conditions differ from a formula's in `//` and in chains of comparisons."""

    def __init__(self, traced: Traced) -> None:
        self._names: dict[str, object] = dict(traced.fixed)
        for name, multiples in traced.sizes.items():
            self._names.update((own, f"({n} * {name})") for own, n in multiples.items())

    def visit_Name(self, node: ast.Name) -> ast.AST:
        if node.id not in self._names and node.id not in ("min", "max", "abs"):
            raise BadOptions(f"where: no size is named {node.id}; they are {' '.join(self._names)}")
        return ast.Name(str(self._names.get(node.id, node.id)))

    def visit_BinOp(self, node: ast.BinOp) -> ast.AST:
        self.generic_visit(node)
        quotient = ast.BinOp(node.left, ast.Div(), node.right)
        is_whole = isinstance(node.op, ast.FloorDiv)
        # The bit operators bind less tightly than comparisons there, so they go in a call.
        is_bits = isinstance(node.op, ast.BitAnd | ast.BitOr | ast.BitXor)
        inner = quotient if is_whole else node
        return ast.Call(ast.Name("trunc"), [inner], []) if is_whole or is_bits else node

    def visit_Compare(self, node: ast.Compare) -> ast.AST:
        self.generic_visit(node)
        tests: list[ast.expr] = []
        for left, sign, right in zip(
            [node.left, *node.comparators], node.ops, node.comparators, strict=False
        ):
            if isinstance(sign, ast.In | ast.NotIn) and hasattr(right, "elts"):
                either = ast.BoolOp(
                    ast.Or(), [ast.Compare(left, [ast.Eq()], [x]) for x in right.elts]
                )
                tests.append(either if isinstance(sign, ast.In) else ast.UnaryOp(ast.Not(), either))
            else:
                tests.append(ast.Compare(left, [sign], [right]))
        return ast.BoolOp(ast.And(), tests)


def _conditions(where: str, traced: Traced) -> list[str]:
    if not where.strip():
        return []
    try:
        tree = ast.parse(where.strip(), mode="eval")
    except SyntaxError as error:
        raise BadOptions(f"where: {error.msg}; give a condition in Python") from None
    return [ast.unparse(_ToFormula(traced).visit(tree))]


def _search(reference: Reference) -> _Search:
    errors = []
    for base in reference.bases():
        try:
            return _Search(reference, base)
        except Untraceable:
            raise
        except Exception as error:
            errors.append(error)
    reason = f"{type(errors[0]).__name__}: {str(errors[0]).strip().splitlines()[0]}"
    if type(errors[0]).__module__.startswith("torch._subclasses"):
        raise Untraceable(f"its steps depend on its values ({reason})")
    raise BadOptions(f"{reference.label} does not run {reference.hint}: {reason}")


def trace(reference: Reference, where: str = "", attributes: Sequence[str] = ()) -> Traced:
    """`attributes` are declared as they are given, and the formula does not use them."""
    logging.getLogger(FakeTensorMode.__module__).disabled = True  # some sizes are expected to fail
    search = _search(reference)
    while True:
        try:
            names = [attribute.split()[0] for attribute in attributes]
            traced = _Translation(reference, search, names).write(where, attributes)
            break
        except Unfitted as error:
            moved = zip(list(search.doubled), error.samples[1:], strict=False)
            groups = [
                group for group, sample in moved if not math.isclose(sample, error.samples[0])
            ]
            if not groups:
                raise
            del search.doubled[groups[0]]
    if traced.fixed and not reference.has_usual_sizes:
        name = next(iter(traced.fixed))
        raise Untraceable(f"it does other things at other lengths of {name}; give that a number")
    return traced
