"""The code that a user has handed over: a file or an object, and perhaps one function of it."""

from collections.abc import Callable
from pathlib import Path
from types import ModuleType, SimpleNamespace
from typing import Any, NamedTuple

from kerndiff.options import BadOptions

IMPORT = """\
import runpy
from types import SimpleNamespace

sys.path.insert(0, {root!r})
mine = SimpleNamespace(**runpy.{run})
"""


class UserCode(NamedTuple):
    name: str
    holder: object
    """Programs call it `mine`. It has the functions, and perhaps OFFERS, PROFILE and VERSION."""
    chosen: str | None
    """The attribute that the user named."""
    script_import: str = ""
    """How a script of its own gets `mine`."""

    @classmethod
    def of_module(cls, module: ModuleType, root: Path, chosen: str | None) -> "UserCode":
        path = Path(module.__file__ or "")
        if chosen is not None and not callable(getattr(module, chosen, None)):
            others = ", ".join(_functions_of(module)) or "none"
            raise BadOptions(f"{path.name} has no function '{chosen}'; its functions: {others}")
        in_package = bool(module.__package__)
        run = f"run_module({module.__name__!r})" if in_package else f"run_path({str(path)!r})"
        name = f"{path.name}:{chosen}" if chosen else path.name
        return cls(name, module, chosen, IMPORT.format(root=str(root), run=run))

    @classmethod
    def of_object(cls, subject: object) -> "UserCode":
        name = getattr(subject, "__name__", type(subject).__name__)
        if not callable(subject):
            return cls(name, subject, None)
        chosen = name if name.isidentifier() else "function"
        return cls(name, SimpleNamespace(**{chosen: subject}), chosen)

    def only_function(self) -> str:
        """The chosen function's name, or that of the only one there is."""
        names = [self.chosen] if self.chosen else _functions_of(self.holder)
        if len(names) != 1:
            example = f"{self.name}:{names[-1] if names else 'my_pool'}"
            others = ", ".join(names) or "none"
            raise BadOptions(f"name the function, as in {example}; its functions: {others}")
        return names[0]

    def function(self, name: str) -> Callable[..., Any] | None:
        found = getattr(self.holder, name, None)
        return found if callable(found) else None

    def text(self, name: str) -> str:
        value = getattr(self.holder, name, "")
        if not isinstance(value, str):
            raise BadOptions(f"{self.name}: {name} must be a string, not a {type(value).__name__}")
        return value


def _functions_of(holder: object) -> list[str]:
    """Its public functions, without those that it imported."""
    home = getattr(holder, "__name__", None)
    return [
        name
        for name, value in vars(holder).items()
        if callable(value) and name[0] != "_" and getattr(value, "__module__", None) == home
    ]
