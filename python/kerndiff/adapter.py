"""What every Python target has in common.

An adapter does not call its library. It writes the few lines of Python that a user would write for
the call. The bridge runs those lines, and `minimize --emit python` prints them, so a reproducer
cannot differ from what was checked.
"""

import functools
import re
import time
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from types import CodeType
from typing import Any, NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from kerndiff.call import Call, Status
from kerndiff.options import Unavailable

Array = NDArray[Any]
Scope = dict[str, Any]
T = TypeVar("T")

KEPT_SETUPS = 64


class Program(NamedTuple):
    """`body` finds the operator's inputs as variables, and leaves its outputs in variables.

    `setup` runs before it, once for many calls: it is the place to compile. In both, `$name` stands
    for an entry of `arguments`, so that a few texts, each compiled once, serve all shapes. The last
    statement of `body` is the kernel itself, which `kerndiff bench` times.
    """

    body: str
    arguments: Mapping[str, object]
    setup: str = ""


class WrongResult(Exception):
    """A result that cannot be the output it stands for."""


class BrokenProcess(BaseException):
    """No later call in this process could work, as after a fault on a GPU."""


def channels_last(axes: Sequence[T]) -> tuple[T, ...]:
    """Something for each axis of a tensor, with that for axis 1 moved to the end."""
    return (axes[0], *axes[2:], *axes[1:2])


def _from_channels_last(array: Array) -> Array:
    return array.transpose(0, -1, *range(1, array.ndim - 1)) if array.ndim > 2 else array


def _holds_indexes(name: str, call: Call) -> bool:
    return "int" in call.dtype_of(name) if call.operands else name == "argmax"


def store(result: Array, name: str, call: Call, arrays: Mapping[str, Array]) -> None:
    output = arrays[name]
    if result.shape == output.shape and (
        result.dtype == output.dtype or (result.dtype.kind in "iu" and _holds_indexes(name, call))
    ):
        output[...] = result
    elif not call.is_valid:  # it has no right result: to return at all is the fault
        return
    elif result.shape != output.shape:
        raise WrongResult(f"{name} has the shape {result.shape}, not {output.shape}")
    else:
        raise WrongResult(f"{name} has the type {result.dtype}, not {output.dtype}")


@functools.cache
def _compile(text: str) -> CodeType:
    return compile(text.replace("$", ""), "<adapter>", "exec")


class Adapter(ABC):
    name: str
    version = ""
    instruction_set = ""
    profile = ""
    offers = ""
    script_import = ""
    """What a script of its own needs after the preamble: what `start` does, a user's code."""
    arrays = "np"
    """The module whose arrays `vector_source` makes."""
    channels_last_axes = False
    """Whether the library takes a channels-last tensor with its axes in that order."""
    takes_formulas = False
    formula = ""
    """The text of one of its own."""
    remark = ""
    """About the latest call, to be shown if its answer is wrong."""
    refusals: tuple[type[Exception], ...] = ()
    """The exceptions with which the library refuses arguments."""

    def __init__(self, preamble: str) -> None:
        """Runs `preamble`, the imports and settings that every program relies on."""
        self.preamble = preamble
        self.scope: Scope = {"np": np}
        self._set_up = functools.lru_cache(KEPT_SETUPS)(self._run_setup)
        self._latest: tuple[Call, CodeType, Scope] | None = None
        try:
            exec(_compile(preamble), self.scope)
        except ImportError as error:
            raise Unavailable.of_import(error) from error

    def start(self) -> None:  # noqa: B027 (most have nothing to do)
        """Set-up that does not survive a fork. May raise Unavailable."""

    @abstractmethod
    def program(self, call: Call) -> Program:
        """Raises NotImplementedError for what the library documents as not offered."""

    def definitions(self, call: Call) -> str:
        """For scripts: the functions that the call's program uses."""
        return ""

    def numpy_type(self, dtype: str) -> np.dtype[Any]:
        """The type of the arrays that `to_library` is given and `to_numpy` returns."""
        if dtype != "bfloat16":
            return np.dtype(dtype)
        try:
            bfloat16: np.dtype[Any] = np.dtype(__import__("ml_dtypes").bfloat16)
        except ImportError:
            raise NotImplementedError("bf16 arrays need the package ml_dtypes") from None
        return bfloat16

    def moves_channels(self, call: Call) -> bool:
        return self.channels_last_axes and call.layout == "channels_last"

    def in_library_order(self, axes: Sequence[T], call: Call) -> tuple[T, ...]:
        return channels_last(axes) if self.moves_channels(call) else tuple(axes)

    def blank_shapes(self, call: Call) -> dict[str, list[int]]:
        """As arguments: `x_shape` and the like, for the inputs that a gradient is not given."""
        return {
            f"{name}_shape": list(self.in_library_order(call.shape_of(name), call))
            for name in call.blanks
        }

    def pad_pairs(self, call: Call) -> list[list[int]]:
        """The cells to add before and after each axis of the library's x."""
        before, after, _ = call.border
        if call.op.family != "pad":
            before, after = (0, 0, *call.window.pad_before), (0, 0, *call.window.pad_after)
        return [*self.in_library_order([[*pads] for pads in zip(before, after, strict=True)], call)]

    def to_library(self, array: Array, call: Call) -> Any:
        """Never the array itself, which may serve the next call too."""
        moves = self.moves_channels(call)
        return array.transpose(channels_last(range(array.ndim))) if moves else array.view()

    def to_numpy(self, result: Any, call: Call) -> Array:
        array = np.asarray(result)
        return _from_channels_last(array) if self.moves_channels(call) else array

    def _run_setup(self, call: Call) -> Scope:
        program = self.program(call)
        scope = {**self.scope, **program.arguments}
        exec(_compile(program.setup), scope)
        return scope

    def _prepare(self, call: Call) -> tuple[Call, CodeType, Scope]:
        """The call's body, and the variables that it starts with, but for its inputs."""
        if call.operands and not self.takes_formulas:
            raise NotImplementedError(f"{self.name} has no {call.op.name}")
        body, arguments, setup = self.program(call)
        return call, _compile(body), self._set_up(call) if setup else {**self.scope, **arguments}

    def execute(self, call: Call, inputs: Mapping[str, Any]) -> Scope:
        """Runs the call's program on the library's tensors, and returns its variables."""
        if self._latest is None or self._latest[0] is not call:
            self._latest = self._prepare(call)
        _, body, scope = self._latest
        variables = {**scope, **inputs}
        self.run_body(body, variables, call)
        return variables

    def run_body(self, body: CodeType, variables: Scope, call: Call) -> None:
        exec(body, variables)

    def run(self, call: Call, arrays: Mapping[str, Array]) -> dict[str, Array]:
        """The operator's outputs, with axes in the order N, C, spatial, as in `arrays`."""
        tensors, outputs = {}, {}
        for name in call.op.inputs:  # a comprehension costs twice as much before Python 3.12
            if name in arrays:
                tensors[name] = self.to_library(arrays[name], call)
        variables = self.execute(call, tensors)
        for name in call.outputs:
            outputs[name] = self.to_numpy(variables[name], call)
        return outputs

    def fill(self, call: Call, arrays: Mapping[str, Array]) -> None:
        """Writes the outputs among `arrays`. The same mapping comes again for the same call."""
        for name, result in self.run(call, arrays).items():
            store(result, name, call, arrays)

    def fill_as_reference(self, call: Call, arrays: Mapping[str, Array]) -> None:
        """The same, by the code that `formula` was derived from."""
        raise NotImplementedError(f"{self.name} has no reference")

    def measure(
        self, call: Call, inputs: Mapping[str, Array], threads: int, count: int
    ) -> list[float]:
        """The seconds that the program's last statement takes, each of `count` times."""
        lines = re.split(r"\n(?=[^\s)])", self.program(call).body)
        before, kernel = "\n".join(lines[:-1]), lines[-1]
        tensors = self.to_device({name: self.to_library(x, call) for name, x in inputs.items()})
        seconds = []
        self.set_threads(threads)
        try:
            for _ in range(count):
                variables = {**self._prepare(call)[2], **tensors}
                exec(_compile(before), variables)
                code = _compile(kernel)
                self.wait(tensors)
                start = time.perf_counter()
                exec(code, variables)
                self.wait({name: variables[name] for name in call.outputs})
                seconds.append(time.perf_counter() - start)
        finally:
            self.set_threads(1)
        return seconds

    def to_device(self, tensors: Mapping[str, Any]) -> Mapping[str, Any]:
        return tensors

    def wait(self, tensors: Mapping[str, Any]) -> None:  # noqa: B027 (most compute at once)
        """Returns when the tensors have been computed."""

    def set_threads(self, threads: int) -> None:
        if threads != 1:
            raise NotImplementedError(f"{self.name} is timed on one thread")

    def vector_source(self, values: str, dtype: str) -> str:
        """For scripts: the expression that makes a vector of a list of numbers."""
        kind = "ml_dtypes.bfloat16" if dtype == "bfloat16" else f"np.{dtype}"
        return f"np.array({values}, {kind})"

    def input_source(self, array: str) -> str:
        """For scripts: what `to_library` does to an array whose axes are already in order."""
        return array

    def blank_inputs(self, call: Call) -> dict[str, Array]:
        """Inputs of zeros for a forward call, in its layout."""
        dtype = self.numpy_type(call.dtype)
        shapes = {name: call.shape_of(name) for name in call.inputs}
        if call.layout != "channels_last":
            return {name: np.zeros(shape, dtype) for name, shape in shapes.items()}
        return {
            name: _from_channels_last(np.zeros(channels_last(shape), dtype))
            for name, shape in shapes.items()
        }

    def output_shape(self, call: Call) -> tuple[int, ...]:
        """The shape that the library gives y. Few can tell without computing one."""
        forward = call.forward()
        return self.run(forward, self.blank_inputs(forward))["y"].shape

    def describe_refusal(self, error: BaseException) -> str:
        return str(error)

    def judge_error(self, error: BaseException, call: Call) -> Status:
        if isinstance(error, NotImplementedError):
            return Status.UNSUPPORTED
        if isinstance(error, WrongResult):
            return Status.FAILED
        if _is_out_of_memory(error):  # the checker knows whether the call was large enough for that
            return Status.FAILED
        if isinstance(error, self.refusals) or call.may_be_refused:
            return Status.INVALID
        return Status.FAILED


def _is_out_of_memory(error: BaseException) -> bool:
    text = f"{type(error).__name__} {error}".lower()
    signs = ("memoryerror", "out of memory", "allocate memory", "bad_alloc", "exhausted")
    return any(sign in text for sign in signs)
