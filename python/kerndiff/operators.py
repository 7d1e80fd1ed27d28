"""The operators, as the command declares them: see loader/declare.c.

The tables are empty until `declare` has been given that text.
"""

import json
import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, Literal, NamedTuple

from kerndiff.options import Unavailable

Family = Literal["pool", "conv", "pad", "adaptive", "depth", "formula"]


class Variable(NamedTuple):
    """A formula's size or attribute."""

    name: str
    is_integer: bool
    default: str
    """In terms of the other variables. A size that the inputs' shapes give away has none."""

    def goes_without_saying(self, values: Mapping[str, float]) -> bool:
        """Whether a function that is not told this variable can be right about it."""
        if not self.default:
            return True
        try:
            default = eval(self.default, {"__builtins__": {}, "sqrt": math.sqrt}, values)
            return math.isclose(values[self.name], default, rel_tol=1e-8)  # it has nine digits
        except (ArithmeticError, NameError, SyntaxError, TypeError, ValueError):
            return False  # the command abridges a long expression


@dataclass(frozen=True, eq=False, slots=True)
class Operator:
    name: str
    family: Family
    reduction: Literal["max", "avg", ""]
    inputs: tuple[str, ...]
    """With those that a call may lack: see Call.inputs."""
    outputs: tuple[str, ...]
    forward: str
    """The window operator that this is the gradient of, or its own name."""

    # The rest is for a formula.
    optional: tuple[str, ...]
    saved: tuple[str, ...]
    """The forward outputs among a gradient's inputs, which it may do without."""
    variables: tuple[Variable, ...]
    asked: bool
    """The command line names it."""
    is_traced: bool = False
    """The target has brought it. Its variables are whichever whole numbers a call has."""

    @property
    def is_gradient(self) -> bool:
        return self.forward != self.name

    @property
    def variable(self) -> str:
        """The input that a gradient is taken for."""
        return self.outputs[0].removeprefix("d")


NUMBERED: dict[int, Operator] = {}
"""The window operators, by their constants in kerndiff.h."""
OPERATORS: dict[str, Operator] = {}
"""The same, by name."""
FORMULAS: dict[str, Operator] = {}


def _read(fields: Mapping[str, Any]) -> Operator:
    def names(key: str) -> tuple[str, ...]:
        return tuple(dict.fromkeys(fields.get(key, "").split()))

    return Operator(
        name=fields["name"],
        family=fields["family"],
        reduction=fields.get("reduction", ""),
        inputs=names("inputs"),
        outputs=names("outputs"),
        forward=fields.get("forward", fields["name"]),
        optional=names("optional"),
        saved=names("saved"),
        variables=tuple(Variable(*each) for each in fields.get("variables", ())),
        asked=fields.get("asked", False),
    )


def declare(text: str) -> None:
    """Of two formulas with one name, the first counts."""
    if not text:
        raise Unavailable("the kerndiff command and this package are of different releases")
    declared = [_read(fields) for fields in json.loads(text)]
    FORMULAS.clear()
    for number, op in enumerate(declared, 1):
        if op.family == "formula":
            FORMULAS.setdefault(op.name, op)
        else:
            NUMBERED[number] = OPERATORS.setdefault(op.name, op)


def declare_traced(
    name: str, inputs: list[str], outputs: list[str], sources: list[str], results: list[str]
) -> None:
    """A target's own formula, and its gradient. The last two lists leave out indexes."""
    forward = Operator(name, "formula", "", (*inputs,), (*outputs,), name, (), (), (), True, True)
    FORMULAS[name] = forward
    FORMULAS[f"{name}_grad"] = replace(
        forward,
        name=f"{name}_grad",
        inputs=(*inputs, *results, *(f"d{result}" for result in results)),
        outputs=tuple(f"d{source}" for source in sources),
    )


def operators_of(*families: Family) -> str:
    """As words for `offers`."""
    return " ".join(op.name for op in OPERATORS.values() if op.family in families)
