"""What the user asked for after a target's colon, and the two ways a target cannot be checked."""

import sys
from collections.abc import Collection


class BadOptions(Exception):
    """The user asked for something wrong."""


class Unavailable(Exception):
    """The target cannot run on this machine."""

    @classmethod
    def of_import(cls, error: ImportError) -> "Unavailable":
        return cls(f"{sys.executable}: {error}; --python names another interpreter")


class Options:
    """Comma-separated `key=value` pairs and bare words. An adapter takes the ones it knows."""

    def __init__(self, text: str) -> None:
        parts = [part.strip().partition("=") for part in text.split(",") if part.strip()]
        self._words = [key for key, equals, _ in parts if not equals]
        self._values = {key.strip(): value.strip() for key, equals, value in parts if equals}
        self._known: list[str] = []

    def first_word(self) -> str | None:
        return self._words.pop(0) if self._words else None

    def text(self, key: str, default: str) -> str:
        self._known.append(key)
        return self._values.pop(key, default)

    def choice(self, key: str, choices: Collection[str], default: str) -> str:
        value = self.text(key, default)
        if value != default and value not in choices:
            raise BadOptions(f"{key}={value}: the choices are {', '.join(choices)}")
        return value

    def flag(self, key: str, default: bool) -> bool:
        """`key=0`, `key=1`, or the bare key for 1."""
        if key in self._words:
            self._words.remove(key)
            default = True
        return self.choice(key, ("0", "1"), str(int(default))) == "1"

    def finish(self) -> None:
        """Refuses what no one took."""
        for unknown in (*self._words, *self._values):
            known = ", ".join(self._known) or "none"
            raise BadOptions(f"unknown option '{unknown}'; this target's options: {known}")
