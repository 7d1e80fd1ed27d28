"""A library's formulas, as a table from each operator's name to the lines that call it.

The lines say what the library takes. A call is declined if it has a tensor that they do not name,
or an attribute that they do not name and that is not at its default. An optional input that a call
lacks is None.
"""

import re
from collections.abc import Callable, Collection, Mapping

from kerndiff.call import Call
from kerndiff.operators import FORMULAS

Arguments = dict[str, object]
Differentiate = Callable[[str, str, list[str]], str]
"""Given the forward lines, their output and the inputs to differentiate by, the lines that leave
each gradient in its variable."""


class Table:
    def __init__(
        self,
        rows: Mapping[str, str],
        differentiate: Differentiate | None = None,
        forward_only: Collection[str] = (),
    ) -> None:
        self._rows = dict(rows)
        self._differentiate = differentiate
        if differentiate:
            for name, row in rows.items():
                if f"{name}_grad" in FORMULAS and name not in forward_only:
                    self._rows[f"{name}_grad"] = row
        self.offers = " ".join(self._rows)
        self._names = {name: set(re.findall(r"\$?\w+", row)) for name, row in self._rows.items()}

    def lines(self, call: Call) -> tuple[str, Arguments]:
        op = call.op
        if op.name not in self._rows:
            raise NotImplementedError(f"it has no {op.name}")
        forward, names = FORMULAS[op.name.removesuffix("_grad")], self._names[op.name]
        tensors = [name for name in call.inputs if name in forward.inputs]
        for name in tensors + list(call.outputs) * (op is forward):
            if name in forward.optional and name not in names:
                raise NotImplementedError(f"its {forward.name} has no {name}")
        values = dict(call.variables)
        for variable in op.variables:
            if f"${variable.name}" not in names and not variable.goes_without_saying(values):
                raise NotImplementedError(f"its {forward.name} takes no {variable.name}")
        absent = [name for name in forward.inputs if name in names and name not in tensors]
        text = "".join(f"{name} = None\n" for name in absent) + self._rows[op.name]
        if op is not forward and self._differentiate:
            sources = [name.removeprefix("d") for name in call.outputs]
            text = self._differentiate(text, forward.outputs[0], sources)
        return text, {name: value for name, value in values.items() if f"${name}" in names}


def inputs_read(call: Call) -> list[str]:
    """A library's gradient works out the forward pass itself."""
    return [name for name in call.inputs if name not in call.op.saved]


def gradients_of(sources: list[str]) -> str:
    return f"[{', '.join(f'd{name}' for name in sources)}]"
