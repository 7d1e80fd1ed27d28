"""From a reference to the text of its formula."""

import math
import re
from collections.abc import Container, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

from kerndiff.trace import elements, layers, lookups, shapes, windows  # noqa: F401 (add rules)
from kerndiff.trace.conditions import conditions_of
from kerndiff.trace.lengths import Lengths, Shape, Unfitted, Untraceable, first
from kerndiff.trace.names import Names
from kerndiff.trace.recording import Result
from kerndiff.trace.reference import Reference
from kerndiff.trace.runs import Search, leaves, search_for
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
    is_index: bool = False
    """The formula holds it as integers, so it has no gradient. Other outputs of integers it holds
    as floats."""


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
    updates_statistics: bool = False

    def reference_sizes(self, variables: Mapping[str, float]) -> dict[str, int]:
        varied = {
            own: times * int(variables[name])
            for name, multiples in self.sizes.items()
            for own, times in multiples.items()
        }
        return {**self.fixed, **varied}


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


def _is_argmax(value: Value) -> bool:
    return bool(re.match(r"argm(ax|in)\(", value.text))


class _Translation:
    def __init__(
        self,
        reference: Reference,
        search: Search,
        extra: Sequence[str],
        places: Container[str] = (),
    ) -> None:
        """`extra` are names that are taken, and `places` the inputs that index a tensor."""
        self._places = places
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
            updates_statistics=any(step.arguments.get("training") for step in first_run.steps),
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
        least = int(a.bounds[0]) if a.bounds and a.name not in self._places else 0
        name = self.names.take(a.name + f"_less_{least}".replace("-", "minus") * (least != 0))
        operand = Operand(
            name, a.name, dtype, tuple(x == 1 for x in a.result), least, bool(a.bounds)
        )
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
        operands = [x for x in leaves(vars(a)) if isinstance(x, Value)]
        if any(first(length) == 0 for length in a.result) and step.name != "cat":
            self.known[Result(number, 0)] = Value("0", a.result)
            return
        if step.name != "input" and any(map(_is_argmax, operands)):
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
            return (
                text
                + " >= 0" * operand.source.endswith("running_var")
                + self._own_type(operand.dtype)
            )
        along = self.writer.bounds.get(operand.name)
        end = along or a.bounds[1]
        return f"{text} in {end}" + f" - {text_of(operand.least)}" * (operand.least != 0)

    def write(self, where: str, attributes: Sequence[str]) -> Traced:
        traced, results = self.traced, self.runs[0].outputs
        ends, outputs = [], []
        for place, result in enumerate(results):
            value = _combined([result], self.writer.lengths, self.known)
            name = self.names.take("y" if len(results) == 1 else f"y{place}")
            dtype = self.runs[0].steps[result.step].dtypes[result.output]
            ones = tuple(x == 1 for x in value.shape)
            traced.outputs.append(Operand(name, "", dtype, ones, is_index=_is_argmax(value)))
            ends.append(f"{name} = {value}")
            outputs.append(name + self._own_type(dtype))
        for operand, a in self.inputs:
            (traced.state if a.is_state else traced.arguments).append(operand)
        meanings: dict[str, object] = dict(traced.fixed)
        for name, multiples in traced.sizes.items():
            meanings.update((own, f"({n} * {name})") for own, n in multiples.items())
        conditions = [*dict.fromkeys(self.writer.conditions), *conditions_of(where, meanings)]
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


def trace(reference: Reference, where: str = "", attributes: Sequence[str] = ()) -> Traced:
    """`attributes` are declared as they are given, and the formula does not use them."""
    search = search_for(reference)
    while True:
        try:
            names = [attribute.split()[0] for attribute in attributes]
            draft = _Translation(reference, search, names)
            places = [x.source for x, _ in draft.inputs if x.name in draft.writer.bounds]
            draft = _Translation(reference, search, names, places) if places else draft
            traced = draft.write(where, attributes)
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
