"""Works out what kind of reference `like` is, and makes the adapter for it."""

import functools
import importlib
import inspect
import warnings
from collections.abc import Callable
from pathlib import Path
from types import ModuleType
from typing import Any

import torch

from kerndiff.adapters.traced import Settings, TracedLike
from kerndiff.adapters.user import UserCode
from kerndiff.options import BadOptions
from kerndiff.trace.library import Library, is_known
from kerndiff.trace.problem import Problem, is_problem
from kerndiff.trace.reference import Reference, as_callable, from_example, from_shapes
from kerndiff.trace.writer import SIGNIFICANT_BITS, TYPE_NAMES
from kerndiff.without_gpu import Host

SHORT = {"F": "torch.nn.functional", "nn": "torch.nn"}


def _problem_for(solution: Path, folder: Path) -> Path:
    """The one whose name the solution's starts with, or else that has the same number."""
    problems = sorted(folder.glob("*.py"), key=lambda path: -len(path.stem))
    number = solution.stem.split("_")[0]
    found = [path for path in problems if solution.stem.startswith(path.stem)]
    found += [path for path in problems if number.isdigit() and path.stem.split("_")[0] == number]
    if not found:
        raise BadOptions(f"{folder} has no problem with the name or the number of {solution.name}")
    return found[0]


def find_like(text: str, solution: Path, load: Callable[[Path], ModuleType]) -> Any:
    """`FILE.py:NAME`, `FILE.py`, a folder of problems, or a name such as `torch.softmax`."""
    file, _, name = text.rpartition(":") if ".py:" in text else (text, "", "")
    path = _problem_for(solution, Path(file)) if Path(file).is_dir() else Path(file)
    if path.suffix == ".py":
        if not path.is_file():
            raise BadOptions(f"--like: there is no file {path}")
        module = load(path)
        if is_problem(module) and name in ("", "Model"):
            return module
        code = UserCode.of_module(module, path.parent, name or None)
        return getattr(module, code.only_function())
    first, *rest = text.strip().split(".")
    homes = [SHORT.get(first, first)] if rest else ["torch.nn.functional", "torch"]
    for home in homes:
        try:
            return functools.reduce(getattr, rest or [first], importlib.import_module(home))
        except (AttributeError, ImportError, ValueError):
            continue
    raise BadOptions(
        f"there is nothing like '{text}': name a function of PyTorch's, FILE.py:FUNCTION, or a "
        "file with Model and get_inputs"
    )


def _torch_type(settings: Settings) -> Any:
    """The narrowest that was asked for, or None."""
    if others := [name for name in settings.dtypes if name not in SIGNIFICANT_BITS]:
        raise BadOptions(
            f"a reference is checked in {', '.join(SIGNIFICANT_BITS)}, not {others[0]}"
        )
    least = min(settings.dtypes, key=SIGNIFICANT_BITS.__getitem__, default=None)
    return next((getattr(torch, long) for long, own in TYPE_NAMES.items() if own == least), None)


def _function(like: Any, kernel: Any, settings: Settings) -> Reference:
    name = getattr(like, "__name__", type(like).__name__).replace("<lambda>", "reference")
    dtype, function = _torch_type(settings), as_callable(like)
    if not callable(function):
        raise BadOptions(f"like is a {type(like).__name__}, and should be a function or a module")
    if settings.example is not None and settings.shapes:
        raise BadOptions("give shapes or an example, not both")
    if settings.example is not None:
        return from_example(name, function, kernel, settings.example, dtype)
    if is_known(like):
        return Library(like, kernel, settings.shapes, dtype or torch.float32)
    return from_shapes(name, function, kernel, settings.shapes, dtype or torch.float32)


def adapter_for(code: UserCode, like: Any, host: Host, settings: Settings) -> TracedLike:
    is_whole = inspect.ismodule(like) and is_problem(like)
    if is_whole and (settings.shapes or settings.example is not None):
        raise BadOptions("a problem has its own inputs, so it takes no shapes and no example")
    classes = [name for name in ("ModelNew", "Model") if is_whole and code.function(name)]
    code = code._replace(chosen=code.chosen or next(iter(classes), None) or code.only_function())
    kernel = getattr(code.holder, code.chosen or "")
    with host.active(), warnings.catch_warnings():
        warnings.simplefilter("ignore")
        if is_whole:
            return TracedLike(code, kernel, Problem(like, _torch_type(settings)), host, settings)
        kernel = as_callable(kernel)
        return TracedLike(code, kernel, _function(like, kernel, settings), host, settings)
