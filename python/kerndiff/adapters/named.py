"""A user's function for a formula. Its signature says what it is given, and so what it can take."""

import inspect
from collections.abc import Callable
from typing import Any

from kerndiff.adapter import Program
from kerndiff.call import Call
from kerndiff.operators import Operator
from kerndiff.options import BadOptions

# Scripts have it too.
OUTPUTS_OF = '''\
def outputs_of(result, order, wanted):
    """A function returns one output, a tuple of them in this order, or a dict."""
    if not isinstance(result, dict):
        result = dict(zip(order.split(), result if isinstance(result, tuple) else [result]))
    outputs = map(result.get, wanted.split())
    return [None if output is None else np.atleast_1d(output) for output in outputs]
'''


class NamedFunction:
    def __init__(self, op: Operator, function: Callable[..., Any], name: str) -> None:
        """`name` is the function's in `mine`."""
        self._op, self._name = op, name
        known = [*op.inputs, *(variable.name for variable in op.variables)]
        advice = f"{op.name} gives its arguments by these names: {', '.join(known)}"
        try:
            parameters = list(inspect.signature(function).parameters.values())
        except (TypeError, ValueError):
            raise BadOptions(f"{name} has no signature; {advice}") from None
        named = [p for p in parameters if p.kind not in (p.VAR_POSITIONAL, p.VAR_KEYWORD)]
        for parameter in named:
            if parameter.name not in known and parameter.default is parameter.empty:
                raise BadOptions(f"{name} needs '{parameter.name}', but {advice}")
        self._parameters = {p.name: p for p in named if p.name in known}
        if not self._parameters.keys() & op.inputs:
            raise BadOptions(f"{name} takes no input; {advice}")
        self._positional = [p.name for p in named if p.kind is p.POSITIONAL_ONLY]

    def program(self, call: Call) -> Program:
        values = dict(call.variables)
        self._decline_if_beyond(call, values)
        given = {name: name for name in call.inputs} | {name: f"${name}" for name in values}
        given = {name: given[name] for name in self._parameters if name in given}
        arguments = {name: values[name] for name in given if name in values}
        texts = [given.pop(name, "None") for name in self._positional]
        texts += [f"{name}={text}" for name, text in given.items()]
        result = f"mine.{self._name}({', '.join(texts)})"
        order, wanted = " ".join(self._op.outputs), " ".join(call.outputs)
        body = f'[{", ".join(call.outputs)}] = outputs_of({result}, "{order}", "{wanted}")'
        return Program(body, arguments)

    def _decline_if_beyond(self, call: Call, values: dict[str, float]) -> None:
        op, parameters, inputs = self._op, self._parameters, call.inputs
        for name in inputs:
            if name in op.optional and name not in op.saved and name not in parameters:
                raise NotImplementedError(f"{self._name} takes no {name}")
        for variable in op.variables:
            if variable.name not in parameters and not variable.goes_without_saying(values):
                raise NotImplementedError(f"{self._name} takes no {variable.name}")
        for name, parameter in parameters.items():
            if name in op.inputs and name not in inputs and parameter.default is parameter.empty:
                raise NotImplementedError(f"{self._name} has no default for {name}")
