"""Runs Triton kernels in Triton's own interpreter, however they were defined, and checks each load
and store."""

import dataclasses
import functools
import inspect
import linecache
import math
import sys
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import numpy as np
import torch
import triton
import triton.language as tl
from triton.language.extra import libdevice
from triton.language.extra.cuda import libdevice as cuda_libdevice
from triton.runtime import interpreter
from triton.runtime.jit import JITFunction

from kerndiff.patches import Patches
from kerndiff.without_gpu import StrayAccess, cuda, has_gpu

Wrapper = Callable[[Any], Any]
Builder = interpreter.InterpreterBuilder

PROPERTIES = {
    "multiprocessor_count": cuda.PROPERTIES.multi_processor_count,
    "max_num_regs": 65536,
    "max_shared_mem": 166912,
    "warpSize": 32,
}
DRIVER = SimpleNamespace(
    get_active_torch_device=lambda: cuda.DEVICE,
    get_current_device=lambda: 0,
    get_current_target=lambda: SimpleNamespace(backend="cuda", arch=80, warp_size=32),
    # All configurations take the same time, so a tuner that is left to choose takes the first.
    get_benchmarker=lambda: lambda launch, quantiles, **_: [1.0 for _ in quantiles],
    utils=SimpleNamespace(get_device_properties=lambda device: PROPERTIES),
)
# The interpreter has none of libdevice.
MATHS: dict[str, Callable[..., Any]] = {
    **{
        name: getattr(np, name)
        for name in ["tanh", "exp", "exp2", "expm1", "log", "log2", "log1p", "sqrt"]
    },
    **{
        name: getattr(np, name)
        for name in ["sin", "cos", "tan", "sinh", "cosh", "floor", "ceil", "abs", "rint"]
    },
    "erf": np.vectorize(math.erf, otypes=[float]),
    "pow": np.power,
    "rsqrt": lambda x: 1 / np.sqrt(x),
    "fast_expf": np.exp,
    "fast_logf": np.log,
    "fast_dividef": np.divide,
}


class _Launch:
    """The memory of the launch in progress."""

    spans: Sequence[tuple[int, int, str]] = ()
    trusted = False
    """The kernel has made a pointer from a number, which may point anywhere."""


def _tensors_in(value: Any) -> Iterator[Any]:
    if isinstance(value, tuple):
        for item in value:
            yield from _tensors_in(item)
    elif isinstance(value, torch.Tensor):
        yield value
    elif isinstance(getattr(value, "base", None), torch.Tensor):
        yield value.base


def _users_line() -> str:
    frame: Any = sys._getframe()
    while frame.f_back and ("/triton/" in (file := frame.f_code.co_filename) or file == __file__):
        frame = frame.f_back
    file, line = frame.f_code.co_filename, frame.f_lineno
    return f"{Path(file).name}:{line}: {linecache.getline(file, line).strip()}"


def _check(action: str, pointers: Any, mask: Any) -> None:
    addresses = pointers.data if mask is None else pointers.data[mask.data.astype(bool)]
    if not addresses.size or _Launch.trusted:
        return
    size = max(1, pointers.get_element_ty().primitive_bitwidth // 8)
    low, high = int(addresses.min()), int(addresses.max())
    if any(start <= low and high + size <= end for start, end, _ in _Launch.spans):
        return
    stray = [int(x) for x in addresses.flat]
    stray = [
        x for x in stray if not any(start <= x <= end - size for start, end, _ in _Launch.spans)
    ]
    if stray:
        start, end, name = min(_Launch.spans, key=lambda s: min(abs(low - s[0]), abs(low - s[1])))
        place = f"element {(stray[0] - start) // size} of {name}, which has {(end - start) // size}"
        raise StrayAccess(f"out-of-bounds: a Triton {action} at {place}: {_users_line()}")


def _checked(action: str, pointers_at: int, mask_at: int | None) -> Wrapper:
    def wrapper(access: Callable[..., Any]) -> Callable[..., Any]:
        def checked(builder: Any, *args: Any, **kwargs: Any) -> Any:
            _check(action, args[pointers_at], None if mask_at is None else args[mask_at])
            return access(builder, *args, **kwargs)

        return checked

    return wrapper


def _trusting(convert: Callable[..., Any]) -> Callable[..., Any]:
    def converted(*args: Any) -> Any:
        _Launch.trusted = True
        return convert(*args)

    return converted


# The interpreter keeps bf16 as integers, does its arithmetic on those, and truncates in casts.


def _widened(handle: Any) -> Any:
    if getattr(handle, "dtype", None) is None or handle.dtype.scalar != tl.bfloat16:
        return handle
    return interpreter.TensorHandle(
        (handle.data.astype(np.uint32) << 16).view(np.float32), tl.float32
    )


def _narrowed(handle: Any) -> Any:
    rounded = torch.from_numpy(np.array(handle.data, np.float32)).bfloat16()
    return interpreter.TensorHandle(rounded.view(torch.uint16).numpy(), tl.bfloat16)


def _in_f32(operation: Callable[..., Any]) -> Callable[..., Any]:
    def operate(builder: Any, first: Any, *rest: Any) -> Any:
        if first.dtype.scalar != tl.bfloat16:
            return operation(builder, first, *rest)
        result = operation(builder, *map(_widened, (first, *rest)))
        is_number = result.data.dtype == np.float32 and operation.__name__ != "create_dot"
        return _narrowed(result) if is_number else result

    return operate


def _casting(cast: Callable[..., Any]) -> Callable[..., Any]:
    def converted(builder: Any, source: Any, kind: Any) -> Any:
        wide = _widened(source)
        return _narrowed(wide) if kind.scalar == tl.bfloat16 else cast(builder, wide, kind)

    return converted


def _reducing(apply: Callable[..., Any]) -> Callable[..., Any]:
    def applied(operation: Any, given: Any) -> Any:
        if not isinstance(given, tl.tensor) or given.dtype != tl.bfloat16:
            return apply(operation, given)
        result = apply(operation, given.to(tl.float32))
        return (result[0] if isinstance(result, list | tuple) else result).to(tl.bfloat16)

    return applied


def _elementwise(function: Callable[..., Any]) -> Callable[..., Any]:
    def computed(x: Any, *rest: Any, **_: Any) -> Any:
        others = [
            y.handle.data if isinstance(y, tl.tensor) else getattr(y, "value", y) for y in rest
        ]
        data = np.asarray(function(x.handle.data, *others)).astype(x.handle.data.dtype)
        return tl.tensor(interpreter.TensorHandle(data, x.dtype.scalar), x.type)

    return computed


@functools.cache
def _interpreted(function: Callable[..., Any]) -> Any:
    return interpreter.InterpretedFunction(function)


@functools.cache
def _parameter_names(function: Callable[..., Any]) -> list[str]:
    return [*inspect.signature(function).parameters]


_PATCHED: set[tuple[bool, bool]] = set()


def _only_once(patch_language: Callable[[Any], Any]) -> Callable[[Any], Any]:
    """The interpreter redoes this at each call of a function such as `tl.sum`, which takes most of
    its time. Where nothing could be compiled anyway, the language stays as it leaves it."""

    def patched(function: Any) -> Any:
        names = function.__globals__.values()
        modules = any(x is tl for x in names), any(x is tl.core for x in names)
        if modules not in _PATCHED:
            patch_language(function)
            _PATCHED.add(modules)
        return SimpleNamespace(restore=lambda: None)

    return patched


class _Compiled:
    """What `warmup` gives, as far as a launcher that works out its occupancy reads it."""

    n_regs, n_spills, metadata = 32, 0, SimpleNamespace(shared=1024, num_warps=4)

    def __init__(self, kernel: Any, settings: dict[str, Any]) -> None:
        self._kernel, self._settings = kernel, settings

    def _init_handles(self) -> None:
        pass

    def __getitem__(self, grid: Any) -> Callable[..., Any]:
        def launch(*args: Any) -> Any:
            given = _parameter_names(self._kernel.fn)[: len(args)]
            rest = {key: value for key, value in self._settings.items() if key not in given}
            return self._kernel[grid](*args, **rest)

        return launch


def patches(on_launch: Callable[[Sequence[Any]], None]) -> Patches:
    def run(kernel: Any, *args: Any, grid: Any, warmup: bool, **kwargs: Any) -> _Compiled:
        if not warmup:
            named = [*zip(_parameter_names(kernel.fn), args, strict=False), *kwargs.items()]
            tensors = [(name, x) for name, value in named for x in _tensors_in(value)]
            on_launch([x for _, x in tensors])
            storages = [(name, x.untyped_storage()) for name, x in tensors]
            _Launch.spans = [
                (s.data_ptr(), s.data_ptr() + s.nbytes(), name) for name, s in storages
            ]
            _Launch.trusted = False
            with np.errstate(all="ignore"), torch.no_grad():
                own = grid if callable(grid) else tuple(grid)
                _interpreted(kernel.fn).run(*args, grid=own, warmup=False, **kwargs)
        return _Compiled(kernel, kwargs)

    made = Patches()
    made.set(JITFunction, "run", run)
    made.set(JITFunction, "__call__", lambda f, *args, **kw: _interpreted(f.fn)(*args, **kw))
    if not has_gpu():
        made.wrap(interpreter, "_patch_lang", _only_once)
    made.set(triton.runtime.driver, "_active", DRIVER)
    # It would redo each integer operation in 64 bits, for an assertion that is switched off.
    options = functools.cache(lambda own: dataclasses.replace(own, sanitize_overflow=False))
    made.wrap(interpreter.interpreter_builder, "options", options)
    made.wrap(Builder, "create_masked_load", _checked("load", 0, 1))
    made.wrap(Builder, "create_masked_store", _checked("store", 0, 2))
    made.wrap(Builder, "create_atomic_rmw", _checked("atomic", 1, 3))
    made.wrap(Builder, "create_atomic_cas", _checked("atomic", 0, None))
    made.wrap(Builder, "create_int_to_ptr", _trusting)
    for name in ("binary_op", "unary_op", "create_dot"):
        made.wrap(Builder, name, _in_f32)
    made.wrap(Builder, "cast_impl", _casting)
    made.wrap(interpreter.ReduceScanOpInterface, "apply", _reducing)
    for module in (libdevice, cuda_libdevice):
        for name, function in MATHS.items():
            made.set(module, name, _elementwise(function))
    return made
