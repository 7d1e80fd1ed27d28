"""To the user's code, the host is a CUDA device. PyTorch's own code sees it as it is."""

import contextlib
import functools
import sys
from collections.abc import Callable
from types import SimpleNamespace
from typing import Any

import torch

from kerndiff.patches import Patches

LIBRARIES = ("torch", "triton", "kerndiff")
DEVICE = torch.device("cuda", 0)
MAKERS = (
    "empty zeros ones full rand randn randint empty_like zeros_like ones_like full_like rand_like "
    "randn_like empty_strided arange linspace eye tensor as_tensor tril_indices triu_indices"
)
METHODS = "to new_empty new_zeros new_ones new_full new_tensor"
# An A100's, but with few processors, so that a persistent kernel's loop has several turns.
PROPERTIES = SimpleNamespace(
    name="host", major=8, minor=0, multi_processor_count=2, total_memory=40 << 30, warp_size=32,
    max_threads_per_multi_processor=2048, shared_memory_per_block=48 << 10,
)  # fmt: skip
ANSWERS = {
    "is_available": True,
    "device_count": 1,
    "current_device": 0,
    "get_device_name": PROPERTIES.name,
    "get_device_capability": (PROPERTIES.major, PROPERTIES.minor),
    "get_device_properties": PROPERTIES,
    "current_stream": SimpleNamespace(cuda_stream=0, synchronize=lambda: None),
    "device": contextlib.nullcontext(),
    "is_bf16_supported": True,
    **dict.fromkeys(("synchronize", "set_device", "empty_cache")),
}


def _asked_by_user() -> bool:
    return sys._getframe(2).f_globals.get("__name__", "").partition(".")[0] not in LIBRARIES


def _on_host(value: Any) -> Any:
    return "cpu" if isinstance(value, str | torch.device) and "cuda" in str(value) else value


def _redirected(function: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(function)
    def on_host(*args: Any, **kwargs: Any) -> Any:
        if kwargs.get("device") is not None:
            kwargs["device"] = (
                "cpu" if type(kwargs["device"]) is int else _on_host(kwargs["device"])
            )
        return function(*map(_on_host, args), **kwargs)

    return on_host


def _answering(answer: object) -> Callable[[Any], Any]:
    def wrapper(real: Callable[..., Any]) -> Callable[..., Any]:
        return lambda *args, **kwargs: answer if _asked_by_user() else real(*args, **kwargs)

    return wrapper


def _reading(answer: object) -> Callable[[Any], Any]:
    return lambda real: property(lambda self: answer if _asked_by_user() else real.__get__(self))


def patches() -> Patches:
    made = Patches()
    for owner, names in ((torch, MAKERS), (torch.Tensor, METHODS)):
        for name in names.split():
            made.wrap(owner, name, functools.cache(_redirected))
    for name, answer in ANSWERS.items():
        made.wrap(torch.cuda, name, _answering(answer))
    made.set(torch.Tensor, "cuda", lambda self, *args, **kwargs: self)
    made.wrap(torch.Tensor, "is_cuda", _reading(True))
    made.wrap(torch.Tensor, "device", _reading(DEVICE))
    return made
