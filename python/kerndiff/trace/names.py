"""Makes names that a formula, a case file and a Python script can all use."""

import keyword
import re
from collections.abc import Iterable

from kerndiff.operators import OPERATORS
from kerndiff.trace.writer import OWN_NAME

LONGEST = 30
RESERVED = (
    "dtype layout junk repeat count with without want inf nan pi true false require usual mistake "
    "keepdims torch mine model got then profile format finding formula"
)


class Names:
    """Letter case does not tell them apart, and a gradient's `d` stays free in front of each."""

    def __init__(self, taken: Iterable[str]) -> None:
        self._taken = {*taken, *RESERVED.split()}

    def take(self, wanted: str, is_operator: bool = False) -> str:
        name = re.sub(r"\W+", "_", wanted, flags=re.ASCII).strip("_") or "x"
        if is_operator and len(name) > LONGEST:
            name = name[:LONGEST].rpartition("_")[0] or name[:LONGEST]
        name = name[-LONGEST:].lstrip("_")
        name = f"p{name}" if name[0].isdigit() else name
        while (
            {name.lower(), f"d{name.lower()}"} & self._taken
            or keyword.iskeyword(name)
            or OWN_NAME.fullmatch(name)
            or (is_operator and (name.lower() in OPERATORS or name.endswith("_grad")))
        ):
            name += "_"
        self._taken |= {name.lower(), f"d{name.lower()}"}
        return name
