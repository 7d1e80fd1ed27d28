"""Has the user's code see CPU tensors as CUDA ones. PyTorch's and ours see them as they are."""

import functools
import sys
from collections.abc import Callable
from typing import Any

import torch

FACTORIES = (
    "arange as_tensor empty empty_like eye full full_like linspace ones ones_like rand rand_like "
    "randint randn randn_like tensor zeros zeros_like"
)


@functools.cache
def has_gpu() -> bool:
    """Counting, unlike is_available, leaves the driver unstarted, so the process can still fork."""
    return torch.cuda.device_count() > 0


def _called_by_user() -> bool:
    package = sys._getframe(2).f_globals.get("__name__", "").partition(".")[0]
    return package not in ("torch", "kerndiff")


def _on_host(value: Any) -> Any:
    is_cuda = isinstance(value, (str, torch.device)) and str(value).startswith("cuda")
    return "cpu" if is_cuda else value


def _redirect(owner: Any, name: str) -> None:
    """A CUDA device among its arguments becomes the CPU."""
    real = getattr(owner, name)

    @functools.wraps(real)
    def on_host(*positional: Any, **named: Any) -> Any:
        return real(*map(_on_host, positional), **{k: _on_host(v) for k, v in named.items()})

    setattr(owner, name, on_host)


def _replace(owner: Any, name: str, pretended: Callable[..., Any]) -> None:
    real = getattr(owner, name)

    def either(*positional: Any, **named: Any) -> Any:
        return (pretended if _called_by_user() else real)(*positional, **named)

    setattr(owner, name, functools.wraps(real)(either))


def _replace_property(name: str, pretended: Any) -> None:
    real = getattr(torch.Tensor, name)
    setattr(
        torch.Tensor,
        name,
        property(lambda tensor: pretended if _called_by_user() else real.__get__(tensor)),
    )


@functools.cache
def pretend_cuda() -> None:
    _replace_property("is_cuda", True)
    _replace(torch.Tensor, "cuda", lambda tensor, *_, **__: tensor)
    _replace(torch.nn.Module, "cuda", lambda module, *_, **__: module)
    _replace(torch.cuda, "is_available", lambda: True)
    _replace(torch.cuda, "synchronize", lambda *_: None)
    _redirect(torch.Tensor, "to")
    _redirect(torch.nn.Module, "to")
    for name in FACTORIES.split():
        _redirect(torch, name)
