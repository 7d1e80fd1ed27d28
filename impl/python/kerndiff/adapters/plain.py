"""The general form: functions named after the operators, which take NumPy arrays and a Window."""

from typing import Any

import numpy as np

from kerndiff.adapter import Adapter, Array, Program, WrongResult
from kerndiff.adapters.user import UserCode
from kerndiff.call import OPERATORS, Call, Window
from kerndiff.options import BadOptions

EVERY_FEATURE = "padding any_padding rectangular dilation ceil empty"
NAMES = ", ".join(OPERATORS)


class Plain(Adapter):
    def __init__(self, code: UserCode, operator: str) -> None:
        """`operator` says what a chosen function computes, where its name does not."""
        super().__init__("")
        self.scope.update(mine=code.holder, Window=Window)
        self.script_import = f"{code.script_import}Window = SimpleNamespace\n"
        self.name = code.name
        self.version = code.text("VERSION")
        self.profile = code.text("PROFILE")
        self.functions = _find_functions(code, operator)
        words = code.text("OFFERS").replace(",", " ").split() or EVERY_FEATURE.split()
        named = [word for word in words if word in OPERATORS]
        operators = [name for name in self.functions if name in named] or [*self.functions]
        self.offers = " ".join(operators + [word for word in words if word not in named])

    def program(self, call: Call) -> Program:
        op = call.op
        if op.name not in self.functions:
            raise NotImplementedError(f"{self.name} has no {op.name}")
        function = f"mine.{self.functions[op.name]}"
        body = f"{', '.join(op.outputs)} = {function}({', '.join(op.inputs)}, $window)"
        return Program(body, {"window": call.window})

    def to_numpy(self, result: Any, call: Call) -> Array:
        if result is None or isinstance(result, tuple):
            wanted = " and ".join(call.op.outputs)
            raise WrongResult(f"{call.op.name} must return {wanted}, not {type(result).__name__}")
        return np.asarray(result)

    def pooled_shape(self, call: Call) -> tuple[int, ...]:
        """A gradient is given its pooled side, and works out no size."""
        return call.pooled_shape if call.op.is_gradient else super().pooled_shape(call)


def _find_functions(code: UserCode, operator: str) -> dict[str, str]:
    """The name of the function for each operator that has one."""
    if operator and operator not in OPERATORS:
        raise BadOptions(f"op={operator}: the operators are {NAMES}")
    if operator:
        named_so = code.chosen is None and code.function(operator)
        return {operator: operator if named_so else code.only_function()}
    if code.chosen in OPERATORS:
        return {code.chosen: code.chosen}
    if code.chosen:
        raise BadOptions(
            f"say what {code.name} computes: `like` names a PyTorch function with its signature, "
            f"such as torch.nn.functional.max_pool2d, and `op` one of {NAMES}"
        )
    functions = {name: name for name in OPERATORS if code.function(name)}
    if not functions:
        raise BadOptions(
            f"{code.name} has no function named after an operator ({NAMES}); for one with "
            f"PyTorch's signature, try {code.name}:FUNCTION --like torch.nn.functional.max_pool2d"
        )
    return functions
