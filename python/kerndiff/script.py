"""Writes the standalone script of `minimize --emit python`.

The script makes the inputs, runs the very lines that the adapter ran, prints what came and what was
expected, and exits with a status other than 0 for as long as the two differ.
"""

import itertools
import re
import string
import textwrap
from collections.abc import Callable, Mapping
from typing import NamedTuple

import numpy as np

from kerndiff.adapter import Adapter, Array, channels_last
from kerndiff.adapters.side_effects import RESHAPED, REUSED
from kerndiff.call import Axes, Call

LONG_RUN = 6
HANG_SECONDS = 60
REPEATS = 100

# A stray access is fatal only where nothing is mapped.
FENCE = '''\
def fenced(vector):
    """A copy with a forbidden page right before or after it."""
    size = vector.nbytes
    room = -(-size // mmap.PAGESIZE) * mmap.PAGESIZE
    memory = mmap.mmap(-1, room + 2 * mmap.PAGESIZE)
    start = ctypes.addressof(ctypes.c_char.from_buffer(memory))
    for page in (start, start + mmap.PAGESIZE + room):
        ctypes.CDLL(None).mprotect(ctypes.c_void_p(page), mmap.PAGESIZE, 0)
    offset = mmap.PAGESIZE + (room - size if side == "after" else 0)
    copy = {arrays}.frombuffer(memory, dtype=vector.dtype, count=len(vector), offset=offset)
    copy[:] = vector
    return copy
'''


class Finding(NamedTuple):
    """The lines that report/repro/python.c sends. From `operand` on they are of a wrong element."""

    kind: str
    message: str
    operand: str
    element: str
    """Its number, in the order N, C, spatial."""
    ranges: str
    """Its allowed answers as LOW:HIGH words, or none if it is wrong only together with others."""
    expected: list[str]
    """For a small output, each element's allowed answers in words."""

    @classmethod
    def parse(cls, text: str) -> "Finding":
        lines = text.rstrip("\n").split("\n")
        kind, message, operand, element, ranges = (lines + [""] * 5)[:5]
        return cls(kind, message, operand, element, ranges, lines[5:])


def _number(value: object) -> str:
    text = str(value).removesuffix(".0")
    return "-0.0" if text == "-0" else text


def numbers_of(cells: Array, dtype: str) -> list[str]:
    """The shortest texts that give these values back."""
    if dtype == "bfloat16":
        cells = (cells.view(np.uint16).astype(np.uint32) << 16).view(np.float32)
    distinct, which = np.unique(cells.view(f"u{cells.itemsize}"), return_inverse=True)
    texts = [
        "-nan" if value != value and np.signbit(value) else _number(value)
        for value in distinct.view(cells.dtype)
    ]
    return [texts[index] for index in which]


def list_source(numbers: list[str]) -> str:
    """A list's text, with each long run of one value as a product."""
    runs = ((number, len(list(run))) for number, run in itertools.groupby(numbers))
    parts = []
    for is_long, group in itertools.groupby(runs, lambda run: run[1] >= LONG_RUN):
        if is_long:
            parts += [f"[{number}] * {count}" for number, count in group]
        else:
            parts.append(f"[{', '.join(n for n, count in group for _ in range(count))}]")
    return "\n    ".join(textwrap.wrap(" + ".join(parts), 90, break_on_hyphens=False)) or "[]"


def test_source(ranges: str) -> str:
    """Whether `got` is allowed."""
    tests = []
    for low, _, high in (word.partition(":") for word in ranges.split()):
        exact = "got != got" if low == "nan" else f"got == {low}"
        tests.append(exact if low == high else f"{low} <= got <= {high}")
    return " or ".join(tests)


def _indent(text: str) -> str:
    return textwrap.indent(text, "    ")


class Script:
    def __init__(
        self, adapter: Adapter, call: Call, inputs: Mapping[str, Array], finding: Finding
    ) -> None:
        if finding.kind == "shape":  # a gradient's size is that of its forward pass
            call = call.forward()
            inputs = {name: inputs.get(name, x) for name, x in adapter.blank_inputs(call).items()}
        self.adapter, self.call, self.arrays, self.finding = adapter, call, inputs, finding
        program = adapter.program(call)
        arguments = {name: repr(value) for name, value in program.arguments.items()}
        lines = f"{adapter.definitions(call)}\n{program.setup.rstrip()}\n{program.body}".strip()
        self.program = string.Template(lines).substitute(arguments)

    def in_library_order(self, axes: Axes) -> Axes:
        return self.adapter.in_library_order(axes, self.call)

    def tensor(self, name: str, wrap: str) -> str:
        """An input with the strides that it had."""
        array, arrays = self.arrays[name], self.adapter.arrays
        dtype = self.call.dtype_of(name)
        shape, strides = array.shape, tuple(step // array.itemsize for step in array.strides)
        last = sum((size - 1) * step for size, step in zip(shape, strides, strict=True))
        cells = np.lib.stride_tricks.as_strided(
            array, (last + 1 if array.size else 0,), (array.itemsize,)
        )
        vector = self.adapter.vector_source(list_source(numbers_of(cells, dtype)), dtype)
        vector = wrap.format(vector) if array.size else vector
        if self.call.layout == "channels_first" or strides == (1,):
            tensor = f"{vector}.reshape{shape}"
        elif self.call.layout == "channels_last":
            tensor = f"{vector}.reshape{channels_last(shape)}"
            if len(shape) > 2 and not self.adapter.moves_channels(self.call):
                tensor = f"{arrays}.moveaxis({tensor}, -1, 1)"
        elif arrays == "np":
            tensor = f"np.lib.stride_tricks.as_strided({vector}, {shape}, {array.strides})"
        else:
            tensor = f"{vector}.as_strided({shape}, {strides})"
        return self.adapter.input_source(tensor)

    def inputs(self, wrap: str = "{}") -> str:
        return "\n".join(f"{name} = {self.tensor(name, wrap)}" for name in self.arrays)

    def values(self, name: str) -> str:
        return name if self.adapter.arrays == "torch" else f"np.asarray({name})"

    def attempt(self) -> str:
        """The program, where refusing a call that may be refused is an answer too."""
        if not self.call.may_be_refused:
            return self.program
        refusal = 'print("refused:", error)\nsys.exit(0)'
        return f"try:\n{_indent(self.program)}\nexcept Exception as error:\n{_indent(refusal)}"

    def check_element(self) -> str:
        finding, name = self.finding, self.finding.operand
        shape = self.call.shape_of(name)
        lines = [self.inputs(), self.attempt(), ""]
        if finding.expected:
            words = np.array(finding.expected).reshape(shape)
            words = words.transpose(self.in_library_order(tuple(range(len(shape)))))
            expected = str(words.tolist()).replace("'", "")
            lines.append(f'print("{name}: got     ", {self.values(name)}.tolist())')
            lines.append(f'print("{name}: expected {expected}")')
        if not finding.ranges:
            return "\n".join([*lines, self.check_difference(name)])
        place = tuple(map(int, np.unravel_index(int(finding.element), shape)))
        index, test = list(self.in_library_order(place)), test_source(finding.ranges)
        lines.append(f"got = {self.values(name)}{index}.item()")
        if not finding.expected:
            ranges = (dict.fromkeys(word.split(":")) for word in finding.ranges.split())
            expected = " or ".join(" to ".join(ends) for ends in ranges)
            lines.append(f'print("{name}{index}: got", got, "expected {expected}")')
        return "\n".join([*lines, f"sys.exit(0 if {test} else 1)"])

    def check_difference(self, name: str) -> str:
        """No single element is to blame, so any other answer than today's counts as right."""
        inputs = {key: self.adapter.to_library(x, self.call) for key, x in self.arrays.items()}
        variables = {"np": np, name: self.adapter.execute(self.call, inputs)[name]}
        wrong = eval(self.listed((name,)), variables)
        return f"sys.exit(1 if {self.listed((name,))} == {wrong!r} else 0)"

    def check_shape(self) -> str:
        shape = self.in_library_order(self.call.output_shape)
        return (
            f"{self.inputs()}\n{self.attempt()}\n\n"
            f'print("shape: got", tuple(y.shape), "expected", {shape})\n'
            f"sys.exit(0 if tuple(y.shape) == {shape} else 1)"
        )

    def check_completion(self) -> str:
        """An exception or a signal ends the script by itself."""
        blamed = [x for x in self.call.outputs if re.search(rf": {x} has ", self.finding.message)]
        name = (blamed or self.call.outputs)[0]
        shape = self.in_library_order(self.call.shape_of(name))
        expected = f"{name} of shape {shape}" + (" or an exception" * self.call.may_be_refused)
        lines = [f'print("expected {expected if self.call.is_valid else "an exception"}")']
        lines += ["sys.stdout.flush()", "faulthandler.enable()"]
        if self.finding.kind == "hang":
            lines.append(f"faulthandler.dump_traceback_later({HANG_SECONDS}, exit=True)")
        if self.finding.kind == "out-of-bounds":
            lines += ["", FENCE.format(arrays=self.adapter.arrays)]
            lines.append('for side in ("before", "after"):')
            lines.append(_indent(f"{self.inputs('fenced({})')}\n{self.attempt()}"))
        else:
            lines += [self.inputs(), self.attempt()]
        lines.append(f'print("got {name} of shape", tuple({name}.shape))')
        if not self.call.is_valid:
            return "\n".join([*lines, "sys.exit(1)"])
        if self.finding.kind == "failed":
            got, kind = f"{name}.dtype", f"{self.call.inputs[-1]}.dtype"
            if "int" in self.call.dtype_of(name) and (self.call.operands or name == "argmax"):
                got, kind = f'"int" in str({got})', "True"
            elif self.call.operands:
                got, kind = f"str({got})", repr(self.call.dtype_of(name))
            lines.append(f'print("of type", {name}.dtype, "expected {self.call.dtype_of(name)}")')
            lines.append(f"sys.exit(0 if (tuple({name}.shape), {got}) == ({shape}, {kind}) else 1)")
        return "\n".join(lines)

    def listed(self, names: tuple[str, ...]) -> str:
        """As a text, so that NaN equals NaN."""
        return f"str([{', '.join(f'{self.values(name)}.tolist()' for name in names)}])"

    def check_inputs(self) -> str:
        strides = "stride()" if self.adapter.arrays == "torch" else "strides"
        kept = tuple(name for name in self.call.inputs if name not in self.call.outputs)
        forms = ", ".join(f"{x}.shape, {x}.{strides}, {x}.dtype" for x in self.call.inputs)
        reshaped = RESHAPED in self.finding.message
        state = f"[{forms}]" if reshaped else self.listed(kept)
        return (
            f"{self.inputs()}\nbefore = {state}\n{self.attempt()}\nafter = {state}\n\n"
            'print("inputs: got", after, "expected", before)\n'
            "sys.exit(0 if after == before else 1)"
        )

    def check_repeats(self) -> str:
        step = f"{self.inputs()}\n{self.attempt()}\nanswers.add({self.listed(self.call.outputs)})"
        return (
            f"answers = set()\nfor _ in range({REPEATS}):\n{_indent(step)}\n\n"
            'print("got", *answers, "expected one answer", sep="\\n")\n'
            "sys.exit(0 if len(answers) == 1 else 1)"
        )

    def check_reuse(self) -> str:
        start = "{}.data_ptr()" if self.adapter.arrays == "torch" else "{}.ctypes.data"
        step = f"{self.inputs()}\n{self.attempt()}\nresults += [{', '.join(self.call.outputs)}]"
        return (
            f"results = []\nfor _ in range({REPEATS}):\n{_indent(step)}\n\n"
            f"places = len({{{start.format('result')} for result in results}})\n"
            'print("got", places, "places in memory, expected", len(results))\n'
            "sys.exit(0 if places == len(results) else 1)"
        )

    def check(self) -> str:
        if REUSED in self.finding.message:
            return self.check_reuse()
        if RESHAPED in self.finding.message:
            return self.check_inputs()
        checks: dict[str, Callable[[], str]] = {
            "shape": self.check_shape,
            "input-modified": self.check_inputs,
            "nondeterministic": self.check_repeats,
        }
        other = self.check_element if self.finding.operand else self.check_completion
        return checks.get(self.finding.kind, other)()


def imports_for(text: str) -> str:
    """The lines that import what the text uses."""
    modules = ("ctypes", "faulthandler", "mmap", "sys", "ml_dtypes")
    lines = [f"import {module}" for module in modules if re.search(rf"\b{module}\.", text)]
    if constants := [name for name in ("inf", "nan") if re.search(rf"\b{name}\b", text)]:
        lines.append(f"from math import {', '.join(constants)}")
    return "\n".join(lines + (["import numpy as np"] if re.search(r"\bnp\.", text) else []))


def write_script(
    adapter: Adapter, call: Call, inputs: Mapping[str, Array], finding: Finding, earlier: str
) -> str:
    """With a finding of no kind, only the lines of a call that comes before the wrong one."""
    script = Script(adapter, call, inputs, finding)
    if not finding.kind:
        return f"{earlier}{script.inputs()}\n{script.program}\n\n"
    check = earlier + script.check()
    title = f"{adapter.version or adapter.name}: {call.op.name}: {finding.message}"
    printable = "".join(letter if letter.isprintable() else " " for letter in title)
    # Python reads an encoding from a comment on either of the first two lines.
    comment = textwrap.fill(printable, 100, initial_indent="# ", subsequent_indent="# ")
    comment = f"#!/usr/bin/env python3\n\n{comment}"
    preamble = f"{adapter.preamble}\n{adapter.script_import}".strip()
    parts = [f"{comment}\n{imports_for(check + adapter.script_import)}", preamble, check]
    return "\n\n".join(part for part in parts if part) + "\n"
