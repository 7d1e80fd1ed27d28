"""Builds a solution's CUDA extensions for the emulator, where there is no GPU to run them on."""

import functools
import inspect
import sys
from collections.abc import Callable, Sequence
from importlib.machinery import ModuleSpec, PathFinder
from types import ModuleType
from typing import Any

BUILDER = "torch.utils.cpp_extension"


def emulate_extensions() -> None:
    """Call it before the user's file is imported. It imports nothing, and may be called again.

    `load_inline` and `load` of torch.utils.cpp_extension then build CUDA sources for the emulator.
    """
    if BUILDER in sys.modules:
        _patch(sys.modules[BUILDER])
    elif not any(isinstance(finder, _Watcher) for finder in sys.meta_path):
        sys.meta_path.insert(0, _Watcher())


class _Watcher:
    """Patches the module once it has been imported."""

    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        spec = PathFinder.find_spec(name, path, target) if name == BUILDER else None
        if spec is not None:
            loader: Any = spec.loader
            execute = loader.exec_module

            def execute_and_patch(module: ModuleType) -> None:
                execute(module)
                _patch(module)

            loader.exec_module = execute_and_patch
        return spec


def _patch(builder: ModuleType) -> None:
    from kerndiff.extensions import build

    for name, emulated in (("load_inline", build.load_inline), ("load", build.load)):
        real = getattr(builder, name)
        if not hasattr(real, "emulated"):
            setattr(builder, name, _dispatch(real, emulated))


def _dispatch(real: Callable[..., Any], emulated: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(real)
    def load(*positional: Any, **named: Any) -> Any:
        arguments = inspect.signature(real).bind(*positional, **named).arguments
        module = emulated(**arguments)
        return real(*positional, **named) if module is None else module

    load.emulated = emulated  # type: ignore[attr-defined]
    return load
