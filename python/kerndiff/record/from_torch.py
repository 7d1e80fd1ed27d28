"""Records PyTorch, through kernels of our own in its dispatcher, which every thread goes through.

Most operators are caught below autograd, where backward passes show as operators too. But some have
been taken apart by then: a global pool is a mean, a 1-d pool a 2-d one, and a circular pad a row of
copies. Those are caught above autograd, and their parts are hidden, in both directions. So are
norms, attention and matrix products.

A mean or a max over just the spatial axes counts as a global pool, without its gradient. Operators
that are not checked are counted only in the thread that imported torch, and in its backward passes.
"""

from __future__ import annotations

import contextlib
import threading
from collections.abc import Callable, Iterator, Sequence
from functools import partial, wraps
from types import SimpleNamespace as Arguments
from typing import Any

import torch
from torch.utils._python_dispatch import TorchDispatchMode

from . import calls, torch_formulas
from .calls import Call, Inexpressible, Tensor, Window
from .journal import journal
from .torch_formulas import Translation, dense

PAD_MODES = {"constant": "constant", "reflect": "reflect", "replicate": "edge", "circular": "wrap"}
AUTOGRAD_KEYS = ("AutogradCPU", "AutogradCUDA", "AutogradMPS", "AutogradXPU")
TRACER = torch._C._dispatch_key_parse("Tracer")
COMPOSITE = torch._C.DispatchKey.CompositeImplicitAutograd
AUTOGRAD = torch._C.DispatchKey.Autograd
# Under inference_mode conv2d and its kin are seen whole, and then call `convolution`. The last is
# the profiler's.
UNCOUNTED = (
    "conv1d",
    "conv2d",
    "conv3d",
    "conv_transpose",
    "_convolution_mode",
    "_record_function",
)
PART = "kerndiff.part"  # marks the nodes of autograd's graph that make up a recorded call


def _layout(*tensors: Any) -> str:
    """That of the first tensor whose strides tell."""
    for tensor in tensors:
        strides = [tensor.stride(axis) for axis in range(2, tensor.dim()) if tensor.size(axis) > 1]
        if strides:
            return "nhwc" if 0 < tensor.stride(1) <= min(strides) else "nchw"
    return "nchw"


def _tensor(x: Any, rank: int | None = None, deciders: Sequence[Any] = ()) -> Tensor:
    """An input with `rank` spatial axes may lack the batch's."""
    dtype = dense(x).dtype
    if rank is not None and x.dim() == rank + 1:
        return Tensor([1, *x.shape], dtype)
    return Tensor(list(x.shape), dtype, _layout(*deciders, x))


def _window(a: Arguments, kernel: Sequence[int], rank: int) -> Window:
    pads = [(cells, cells) for cells in calls.per_axis(a.padding, rank)]
    return Window(kernel, a.stride or kernel, getattr(a, "dilation", [1]), pads)


def _pool(op: str, rank: int, a: Arguments, _: Any) -> list[Call]:
    if getattr(a, "divisor_override", None) is not None:
        raise Inexpressible("it has a divisor_override")
    window, count_pad = _window(a, a.kernel_size, rank), getattr(a, "count_include_pad", False)
    return [calls.pool(op, _tensor(a.self, rank), window, a.ceil_mode, count_pad)]


def _adaptive_pool(op: str, rank: int, a: Arguments, y: Any) -> list[Call]:
    out = getattr(a, "grad_output", y).shape[-rank:]
    return [calls.adaptive_pool(op, _tensor(a.self, rank), out)]


def _reduction(op: str, a: Arguments, _: Any) -> list[Call]:
    return calls.reduction(op, _tensor(a.self), a.dim or []) if a.self.is_floating_point() else []


def _plain_conv(a: Arguments, y: Any, bias: bool) -> Call:
    """The library computes in the layout of y, whatever that of x."""
    window = _window(a, a.weight.shape[2:], a.weight.dim() - 2)
    if a.transposed:
        return calls.conv_under(
            _tensor(y, None, [y, a.input]), a.input.shape, a.weight.shape, window
        )
    return calls.conv(_tensor(a.input, None, [y]), a.weight.shape, window, bias)


def _conv(a: Arguments, y: Any) -> list[Call]:
    conv = _plain_conv(a, y, a.bias is not None)
    return [conv.gradient("conv_grad_input") if a.transposed else conv]


def _conv_backward(a: Arguments, _: Any) -> list[Call]:
    # grad_output has any strides, so a stand-in for y takes the layout that the forward pass had.
    y = torch.empty(a.grad_output.shape, dtype=a.grad_output.dtype, device="meta")
    if y.dim() > 3 and "nhwc" in (_layout(a.input), _layout(a.weight)):
        y = y.movedim(1, -1).contiguous().movedim(-1, 1)
    conv = _plain_conv(a, y, False)
    wanted = ["conv" if a.transposed else "conv_grad_input", "conv_grad_weight"]
    return [conv.gradient(op) for index, op in enumerate(wanted) if a.output_mask[index]]


def _pairs(x: Any, flat: Sequence[int]) -> calls.Pads:
    """PyTorch lists the last axis first, and leaves out the leading ones."""
    pairs = [(flat[index], flat[index + 1]) for index in range(0, len(flat), 2)]
    return [(0, 0)] * (x.dim() - len(pairs)) + pairs[::-1]


def _padded(x: Any, flat: Sequence[int], mode: str, value: float | None = None) -> Call:
    tensor = _tensor(x)
    if x.dim() not in (4, 5):
        tensor = Tensor(tensor.shape, tensor.dtype)
    return calls.pad(tensor, _pairs(x, flat), PAD_MODES[mode], value or 0)


def _border(mode: str, a: Arguments, _: Any) -> list[Call]:
    call = _padded(a.self, a.padding, mode)
    return [call.gradient() if hasattr(a, "grad_output") else call]


def _constant_pad(a: Arguments, y: Any) -> list[Call]:
    """With its pads negated, it is its own gradient."""
    node = torch._C._current_autograd_node()
    if node is not None and node.name().startswith("ConstantPadNdBackward"):
        return [_padded(y, [-cells for cells in a.pad], "constant").gradient()]
    return [_padded(a.self, a.pad, "constant", a.value)]


def _composite_operators() -> Iterator[tuple[str, Translation]]:
    yield "pad", lambda a, _: [_padded(a.self, a.pad, a.mode, a.value)]
    yield "max_pool1d_with_indices", partial(_pool, "maxpool_argmax", 1)
    yield "avg_pool1d", partial(_pool, "avgpool", 1)
    yield "adaptive_max_pool1d", partial(_adaptive_pool, "adaptive_maxpool_argmax", 1)
    for rank in (1, 2, 3):
        yield f"max_pool{rank}d", partial(_pool, "maxpool", rank)
        yield f"adaptive_avg_pool{rank}d", partial(_adaptive_pool, "adaptive_avgpool", rank)


def _primitive_operators() -> Iterator[tuple[str, Translation]]:
    yield from {"convolution": _conv, "_convolution": _conv}.items()
    yield "convolution_backward", _conv_backward
    yield "constant_pad_nd", _constant_pad
    yield "mean.dim", partial(_reduction, "adaptive_avgpool")
    yield "amax", partial(_reduction, "adaptive_maxpool")
    for rank in (1, 2, 3):
        for direction in ("", "_backward"):
            yield f"reflection_pad{rank}d{direction}", partial(_border, "reflect")
            yield f"replication_pad{rank}d{direction}", partial(_border, "replicate")
    pools = {
        "max_pool{}d_with_indices": (_pool, "maxpool_argmax"),
        "avg_pool{}d": (_pool, "avgpool"),
        "adaptive_max_pool{}d": (_adaptive_pool, "adaptive_maxpool_argmax"),
        "_adaptive_avg_pool{}d": (_adaptive_pool, "adaptive_avgpool"),
    }
    for name, (translate, op) in pools.items():
        for rank in (2, 3):
            yield name.format(rank), partial(translate, op, rank)
            yield name.format(rank) + "_backward", partial(translate, calls.gradient_of(op), rank)


class _Thread(threading.local):
    hidden = False  # within a call that is recorded as a whole


_thread = _Thread()


@contextlib.contextmanager
def _hiding() -> Iterator[None]:
    before, _thread.hidden = _thread.hidden, True
    try:
        yield
    finally:
        _thread.hidden = before


@contextlib.contextmanager
def _untraced() -> Iterator[None]:
    """Under torch.jit.trace, even asking for a size would add to the program's graph."""
    state = torch._C._get_tracing_state()
    if state is None:
        yield
        return
    torch._C._set_tracing_state(None)
    try:
        yield
    finally:
        torch._C._set_tracing_state(state)


def _is_hidden() -> bool:
    node = torch._C._current_autograd_node()
    return _thread.hidden or (node is not None and PART in node.metadata)


def _why_unreal(x: Any) -> str | None:
    """Such a tensor has no kernel of the library's behind it."""
    if torch._C._dispatch_keys(x).has(torch._C.DispatchKey.Python):
        return f"its tensor is a {type(x).__name__}, which dispatches in Python"
    if torch._is_functional_tensor(x):
        return "it was traced, not run"
    return "its tensor is on the meta device" if x.is_meta else None


def _named(operator: Any, positional: Sequence[Any], named: dict[str, Any]) -> Arguments:
    schema = operator._schema.arguments
    values = {argument.name: argument.default_value for argument in schema}
    values.update({schema[index].name: value for index, value in enumerate(positional)}, **named)
    return Arguments(**values)


def _await_backward(ends: Sequence[Any], y: Any, call: Call) -> None:
    """Hides the nodes from y down to `ends`, the inputs' own, and has the last of them count the
    gradient, once in each backward pass.

    The first may be a view's, which an operator in place would cut out of the graph.
    """
    counted_in = None

    def count(_: Any) -> None:
        nonlocal counted_in
        if counted_in != (task := torch._C._current_graph_task_id()):
            counted_in = task
            journal.add(call.gradient())

    pending = [y.grad_fn]
    while pending:
        node = pending.pop()
        if PART in node.metadata:
            continue
        node.metadata[PART] = True
        below = [each for each, _ in node.next_functions if each is not None]
        inner = [each for each in below if each not in ends and not hasattr(each, "variable")]
        pending += inner
        if len(inner) < len(below):
            node.register_prehook(count)


def _kernel(operator: Any, translate: Translation, own: Any) -> Callable[..., Any]:
    """Above autograd, `own` is the key of the library's kernel that this one stands in for."""
    name = operator.overloadpacket.__name__
    later = torch._C._dispatch_keyset_full_after(torch._C.DispatchKey.BackendSelect)

    def note(positional: Sequence[Any], named: dict[str, Any], y: Any) -> None:
        inputs = [x for x in (*positional, *named.values()) if isinstance(x, torch.Tensor)]
        if reason := next(filter(None, map(_why_unreal, inputs)), None):
            journal.skip(name, reason)
            return
        made = journal.note(name, lambda: translate(_named(operator, positional, named), y))
        if own is not None and made and y.grad_fn is not None and y is not positional[0]:
            _await_backward([x.grad_fn for x in inputs], y, made[0])

    def run(keys: Any, *positional: Any, **named: Any) -> Any:
        recorded = not _is_hidden()
        with _hiding():
            if own is None:
                result = operator.redispatch(keys & later, *positional, **named)
            else:
                result = operator._op_dk(own, *positional, **named)
            if recorded:
                with _untraced():
                    note(positional, named, result[0] if isinstance(result, tuple) else result)
        return result

    return run


_caught: set[Any] = set()
_library = torch.library.Library("aten", "IMPL")  # its kernels last as long as it does


def _catch(name: str, translate: Translation, own: Any = None) -> None:
    packet, _, overload = name.partition(".")
    operator = getattr(getattr(torch.ops.aten, packet), overload or "default")
    # Under inference_mode autograd's keys are off, and BackendSelect is the first.
    _library.impl(name, _kernel(operator, translate, None), "BackendSelect", with_keyset=True)
    for key in () if own is None else AUTOGRAD_KEYS:
        _library.impl(name, _kernel(operator, translate, own), key, with_keyset=True)
    _caught.add(operator)


# torch.compile must not compile the mode itself. PyTorch's own way to say so imports the compiler.
_frames = torch._C._dynamo.eval_frame


class _Counter(TorchDispatchMode):  # type: ignore[misc]
    """Counts the other operators. Under it torch.compile runs eagerly, where calls can be seen."""

    supports_higher_order_operators = True

    @classmethod
    def _should_skip_dynamo(cls) -> bool:
        return not hasattr(_frames, "set_code_exec_strategy")

    def __torch_dispatch__(
        self, operator: Any, types: Any, positional: Any = (), named: Any = None
    ) -> Any:
        name = operator.__name__.partition(".")[0]
        if operator not in _caught and not name.startswith(UNCOUNTED) and not _is_hidden():
            journal.other(name)
        if torch._C._get_tracing_state() is None:
            return operator(*positional, **(named or {}))
        # torch.jit.trace has let this one pass in order to see its parts, which a mode would hide.
        with torch._C._SetExcludeDispatchKeyGuard(TRACER, False):
            return operator(*positional, **(named or {}))


def _lenient(compile_model: Callable[..., Any]) -> Callable[..., Any]:
    """fullgraph=True would make it an error that nothing is compiled."""

    @wraps(compile_model)
    def run(*positional: Any, **named: Any) -> Any:
        return compile_model(*positional, **{**named, "fullgraph": False})

    return run


def install() -> None:
    torch.compile = _lenient(torch.compile)
    for name, translate in (*_composite_operators(), *torch_formulas.COMPOSITES.items()):
        _catch(name, translate, COMPOSITE)
    for name, translate in torch_formulas.PRODUCTS.items():
        _catch(name, translate, AUTOGRAD)
    for name, translate in (*_primitive_operators(), *torch_formulas.primitives()):
        _catch(name, translate)
    if not _Counter._should_skip_dynamo():
        skip = _frames._FrameExecStrategy(_frames._FrameAction.SKIP, _frames._FrameAction.SKIP)
        _frames.set_code_exec_strategy(_Counter.__torch_dispatch__.__code__, skip)
    _Counter().__enter__()
