"""Changes to other libraries that hold only inside a `with`."""

from collections.abc import Callable
from typing import Any

_ABSENT = object()


class Patches:
    """It may be entered many times, and costs far less than unittest.mock each time."""

    def __init__(self) -> None:
        self._changes: list[tuple[object, str, Callable[[Any], Any]]] = []
        self._saved: list[list[Any]] = []

    def wrap(self, owner: object, name: str, wrapper: Callable[[Any], Any]) -> None:
        """`wrapper` makes the new attribute from the one that is there on entry."""
        self._changes.append((owner, name, wrapper))

    def set(self, owner: object, name: str, value: object) -> None:
        self.wrap(owner, name, lambda _: value)

    def __enter__(self) -> None:
        self._saved.append([vars(owner).get(name, _ABSENT) for owner, name, _ in self._changes])
        for owner, name, wrapper in self._changes:
            setattr(owner, name, wrapper(getattr(owner, name, None)))

    def __exit__(self, *error: object) -> None:
        for (owner, name, _), old in zip(self._changes[::-1], self._saved.pop()[::-1], strict=True):
            if old is _ABSENT:
                delattr(owner, name)
            else:
                setattr(owner, name, old)
