"""Records a reference at several sets of sizes."""

import contextlib
import logging
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import torch
from torch._subclasses.fake_tensor import FakeTensorMode

from kerndiff.options import BadOptions
from kerndiff.trace.lengths import Untraceable
from kerndiff.trace.recording import Recorder, Result, Step
from kerndiff.trace.reference import Reference, Sizes, flatten, state_of
from kerndiff.trace.writer import RULES

FACTORS = (3, 5, 7, 11, 13)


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
                wanted.update(x.step for x in leaves(self.steps[number].arguments) if _is_result(x))
        return sorted(wanted)

    def outline(self) -> list[object]:
        """What must be the same at all sizes."""
        return [
            (number, step.name, [*map(len, step.shapes)], step.dtypes, arguments)
            for number in self.needed()
            for step in [self.steps[number]]
            for arguments in [[0 if type(x) in (int, float) else x for x in leaves(step.arguments)]]
        ]

    def input_shapes(self) -> list[object]:
        return [(step.shapes, step.arguments) for step in self.steps if step.name == "input"]


def _is_result(value: object) -> bool:
    return isinstance(value, Result)


def leaves(value: Any) -> Iterator[Any]:
    if isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from leaves(item)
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


class Search:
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


def search_for(reference: Reference) -> Search:
    logging.getLogger(FakeTensorMode.__module__).disabled = True  # some sizes are expected to fail
    errors = []
    for base in reference.bases():
        try:
            return Search(reference, base)
        except Untraceable:
            raise
        except Exception as error:
            errors.append(error)
    reason = f"{type(errors[0]).__name__}: {str(errors[0]).strip().splitlines()[0]}"
    if type(errors[0]).__module__.startswith("torch._subclasses"):
        raise Untraceable(f"its steps depend on its values ({reason})")
    raise BadOptions(f"{reference.label} does not run {reference.hint}: {reason}")
