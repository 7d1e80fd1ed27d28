"""Builds a solution's CUDA extensions for the emulator, where there is no GPU to run them on."""

import functools
import inspect
import os
from collections.abc import Callable
from typing import Any

loaded: list[str] = []
"""The names of the extensions that have been built for the emulator."""


def emulate_extensions() -> None:
    """Call it before the user's file is imported. It imports PyTorch, and may be called again.

    `load_inline` and `load` of torch.utils.cpp_extension then build CUDA sources for the emulator,
    unless there is a GPU and --emulate was not given. From the first such build on, the user's code
    sees CPU tensors as CUDA ones.
    """
    from torch.utils import cpp_extension

    from kerndiff.extensions import build

    for name, emulated in (("load_inline", build.load_inline), ("load", build.load)):
        real = getattr(cpp_extension, name)
        if not hasattr(real, "emulated"):
            setattr(cpp_extension, name, _dispatch(real, emulated))


def _dispatch(real: Callable[..., Any], emulated: Callable[..., Any]) -> Callable[..., Any]:
    from kerndiff.extensions.device import has_gpu, pretend_cuda

    @functools.wraps(real)
    def load(*positional: Any, **named: Any) -> Any:
        arguments = inspect.signature(real).bind(*positional, **named).arguments
        on_device = has_gpu() and not os.environ.get("KERNDIFF_EMULATE")
        module = None if on_device else emulated(**arguments)
        if module is None:
            return real(*positional, **named)
        loaded.append(arguments["name"])
        pretend_cuda()
        return module

    load.emulated = emulated  # type: ignore[attr-defined]
    return load
