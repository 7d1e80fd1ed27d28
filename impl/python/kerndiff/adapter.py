"""What every Python target has in common.

An adapter does not call its library. It writes the few lines of Python that a user would write for
the call. The bridge runs those lines, and `minimize --emit python` prints them, so a reproducer
cannot differ from what was checked.
"""

import functools
from abc import ABC, abstractmethod
from collections.abc import Mapping
from types import CodeType
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from kerndiff.call import Call, Status
from kerndiff.options import Unavailable

Array = NDArray[Any]
Scope = dict[str, Any]

KEPT_SETUPS = 64


class Program(NamedTuple):
    """`body` finds the operator's inputs as variables, and leaves its outputs in variables.

    `setup` runs before it, once for many calls: it is the place to compile. In both, `$name` stands
    for an entry of `arguments`, so that a few texts, each compiled once, serve all shapes.
    """

    body: str
    arguments: Mapping[str, object]
    setup: str = ""


class WrongResult(Exception):
    """A result that cannot be the output it stands for."""


class BrokenProcess(BaseException):
    """No later call in this process could work, as after a fault on a GPU."""


@functools.cache
def _compile(text: str) -> CodeType:
    return compile(text.replace("$", ""), "<adapter>", "exec")


class Adapter(ABC):
    name: str
    version = ""
    profile = ""
    offers = ""
    script_import = ""
    """What a script of its own needs after the preamble, to get at a user's code."""
    channels_last_axes = False
    """Whether the library takes a channels-last tensor with its axes in that order."""
    refusals: tuple[type[Exception], ...] = ()
    """The exceptions with which the library refuses arguments."""

    def __init__(self, preamble: str) -> None:
        """Runs `preamble`, the imports and settings that every program relies on."""
        self.preamble = preamble
        self.scope: Scope = {"np": np}
        self._setups: dict[str, Scope] = {}
        try:
            exec(_compile(preamble), self.scope)
        except ImportError as error:
            raise Unavailable.of_import(error) from error

    def start(self) -> None:  # noqa: B027 (most have nothing to do)
        """Set-up that does not survive a fork. May raise Unavailable."""

    @abstractmethod
    def program(self, call: Call) -> Program:
        """Raises NotImplementedError for what the library documents as not offered."""

    def numpy_type(self, dtype: str) -> np.dtype[Any]:
        """The type of the arrays that `to_library` is given and `to_numpy` returns."""
        if dtype != "bfloat16":
            return np.dtype(dtype)
        try:
            return np.dtype(__import__("ml_dtypes").bfloat16)
        except ImportError:
            raise NotImplementedError("bf16 arrays need the package ml_dtypes") from None

    def moves_channels(self, call: Call) -> bool:
        return self.channels_last_axes and call.layout == "channels_last"

    def to_library(self, array: Array, call: Call) -> Any:
        return np.moveaxis(array, 1, -1) if self.moves_channels(call) else array

    def to_numpy(self, result: Any, call: Call) -> Array:
        array = np.asarray(result)
        return np.moveaxis(array, -1, 1) if self.moves_channels(call) else array

    def prepare(self, program: Program) -> Scope:
        """The variables that the program's body starts with, but for its inputs."""
        if not program.setup:
            return {**self.scope, **program.arguments}
        key = f"{program.setup}{program.arguments}"
        scope = self._setups.pop(key, None)
        if scope is None:
            scope = {**self.scope, **program.arguments}
            exec(_compile(program.setup), scope)
        self._setups[key] = scope
        if len(self._setups) > KEPT_SETUPS:
            del self._setups[next(iter(self._setups))]
        return dict(scope)

    def execute(self, call: Call, inputs: Mapping[str, Any]) -> Scope:
        """Runs the call's program on the library's tensors, and returns its variables."""
        return self.evaluate(self.program(call), inputs)

    def evaluate(self, program: Program, inputs: Mapping[str, Any]) -> Scope:
        variables = self.prepare(program)
        variables.update(inputs)
        exec(_compile(program.body), variables)
        return variables

    def run(self, call: Call, inputs: Mapping[str, Array]) -> list[Array]:
        """The operator's outputs, with axes in the order N, C, spatial."""
        tensors = {name: self.to_library(array, call) for name, array in inputs.items()}
        variables = self.execute(call, tensors)
        return [self.to_numpy(variables[name], call) for name in call.op.outputs]

    def zeros(self, call: Call) -> Array:
        """An x for the call, in its layout."""
        dtype = self.numpy_type(call.dtype)
        if call.layout != "channels_last":
            return np.zeros(call.shape, dtype)
        n, c, *size = call.shape
        return np.zeros((n, *size, c), dtype).transpose(0, -1, *range(1, call.rank + 1))

    def pooled_shape(self, call: Call) -> tuple[int, ...]:
        """The shape that the library gives y. Few can tell without pooling something."""
        return self.run(call.forward(), {"x": self.zeros(call)})[0].shape

    def judge_error(self, error: BaseException, call: Call) -> Status:
        if isinstance(error, NotImplementedError):
            return Status.UNSUPPORTED
        if isinstance(error, WrongResult):
            return Status.FAILED
        if call.is_large and _is_out_of_memory(error):
            return Status.UNSUPPORTED
        if isinstance(error, self.refusals) or call.may_be_refused:
            return Status.INVALID
        return Status.FAILED


def _is_out_of_memory(error: BaseException) -> bool:
    text = f"{type(error).__name__} {error}".lower()
    signs = ("memoryerror", "out of memory", "allocate memory", "bad_alloc", "exhausted")
    return any(sign in text for sign in signs)
