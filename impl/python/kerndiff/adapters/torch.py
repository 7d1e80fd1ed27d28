"""PyTorch: the pooling functions of torch.nn.functional, with gradients through autograd."""

import functools
import operator
import os
import re
from collections.abc import Mapping
from typing import Any

import numpy as np

from kerndiff.adapter import Adapter, Array, BrokenProcess, Program, WrongResult
from kerndiff.call import Call, Status
from kerndiff.options import BadOptions, Options, Unavailable

PREAMBLE = """\
import torch
import torch.nn.functional as F
"""

# Gradients of 16-bit types are summed in dx itself.
PROFILE = (
    "nan=propagate nan_index=last ties=first index=plane last_window=drop "
    "maxpool_grad.accumulate=storage maxpool_grad_argmax.accumulate=storage "
    "avgpool_grad.accumulate=storage"
)

# The parameters that follow the input, in their order.
PARAMETERS = {
    "max": ("kernel_size", "stride", "padding", "dilation", "ceil_mode", "return_indices"),
    "avg": ("kernel_size", "stride", "padding", "ceil_mode", "count_include_pad"),
}
KEYWORDS = {key: ", ".join(f"{name}=${name}" for name in PARAMETERS[key]) for key in PARAMETERS}
NO_KERNEL = re.compile(r"not implemented for '\w+'")  # a RuntimeError in older releases
MKLDNN_TYPES = {"float16": "_is_mkldnn_fp16_supported", "bfloat16": "_is_mkldnn_bf16_supported"}
QUANTIZED = {"int8": "qint8", "uint8": "quint8"}


def arguments_of(call: Call) -> dict[str, Any]:
    """The call as arguments of PyTorch's function: one number where all axes agree."""
    _, _, kernel, stride, dilation, pads, pads_after, _, ceil_mode, count_pad = call.window
    if pads != pads_after:
        raise NotImplementedError("PyTorch pads both sides alike")
    if any(pads) and any(map(operator.gt, map(operator.add, pads, pads), kernel)) and call.is_valid:
        raise NotImplementedError("PyTorch pads by at most half the kernel")
    arguments = {
        "kernel_size": _shorten(kernel),
        "stride": _shorten(stride),
        "padding": _shorten(pads),
        "ceil_mode": ceil_mode,
    }
    if call.op.reduction == "max":
        arguments["dilation"] = _shorten(dilation)
        arguments["return_indices"] = call.op.forward == "maxpool_argmax"
    elif _shorten(dilation) == 1:
        arguments["count_include_pad"] = count_pad
    else:
        raise NotImplementedError("PyTorch's averages have no dilation")
    return arguments


@functools.lru_cache(4096)
def _shorten(axes: tuple[int, ...]) -> int | tuple[int, ...]:
    return axes[0] if axes.count(axes[0]) == len(axes) else axes


class TorchTensors(Adapter):
    """Hands arrays to PyTorch and back, keeping their strides and, on the CPU, their memory."""

    arrays = "torch"

    def __init__(self, device: str) -> None:
        super().__init__(PREAMBLE)
        self.torch = self.scope["torch"]
        self.version = f"PyTorch {self.torch.__version__}"
        self.device = device
        try:
            self.torch.device(device)
        except RuntimeError as error:
            raise BadOptions(f"device {device}: {error}") from error
        # The first backward pass imports this, which would cost every child half a second.
        __import__("torch.fx.experimental.symbolic_shapes")

    def start(self) -> None:
        self.torch.set_num_threads(1)  # OpenMP's threads do not survive a fork
        self.torch.set_grad_enabled(True)
        try:
            self.torch.ones(1, device=self.device).cpu()
        except Exception as error:
            reason = str(error).strip().partition("\n")[0]
            raise Unavailable(f"PyTorch cannot use the device {self.device}: {reason}") from error

    def numpy_type(self, dtype: str) -> np.dtype[Any]:
        return np.dtype("uint16" if dtype == "bfloat16" else dtype)

    def to_library(self, array: Array, call: Call) -> Any:
        if array.dtype.char == "H":
            return self.torch.from_numpy(array.view(np.int16)).view(self.torch.bfloat16)
        return self.torch.from_numpy(array)

    def to_numpy(self, result: Any, call: Call) -> Array:
        if not isinstance(result, self.torch.Tensor):
            raise WrongResult(f"the result is a {type(result).__name__}, not a tensor")
        is_bfloat16 = result.dtype is self.torch.bfloat16
        array: Array = (result.view(self.torch.int16) if is_bfloat16 else result).numpy(force=True)
        return array.view(np.uint16) if is_bfloat16 else array

    def execute(self, call: Call, inputs: Mapping[str, Any]) -> dict[str, Any]:
        if self.device == "cpu":
            return Adapter.execute(self, call, inputs)
        on_device = self.to_device(inputs)
        try:
            return super().execute(call, on_device)
        finally:
            self._fetch(inputs, on_device)

    def to_device(self, tensors: Mapping[str, Any]) -> Mapping[str, Any]:
        return {
            name: _all_cells(x).to(self.device, copy=True).as_strided(x.shape, x.stride())
            for name, x in tensors.items()
        }

    def _fetch(self, on_host: Mapping[str, Any], on_device: Mapping[str, Any]) -> None:
        """Brings the inputs back, changed or not. Only a device that has faulted refuses that."""
        try:
            for name, tensor in on_host.items():
                _all_cells(tensor).copy_(_all_cells(on_device[name].detach()))
        except RuntimeError as error:
            raise BrokenProcess(str(error)) from error

    def wait(self, tensors: Mapping[str, Any]) -> None:
        if self.device.startswith("cuda"):
            self.torch.cuda.synchronize(self.device)

    def set_threads(self, threads: int) -> None:
        self.torch.set_num_threads(threads)

    def vector_source(self, values: str, dtype: str) -> str:
        device = "" if self.device == "cpu" else f", device={self.device!r}"
        return f"torch.tensor({values}, dtype=torch.{dtype}{device})"

    def judge_error(self, error: BaseException, call: Call) -> Status:
        if isinstance(error, RuntimeError) and NO_KERNEL.search(str(error)):
            return Status.UNSUPPORTED
        return super().judge_error(error, call)

    def differentiate(self, call: Call, pool: str) -> str:
        """The program that makes the operator's outputs from `pool`, an expression of x."""
        if not call.op.is_gradient:
            return f"{', '.join(call.op.outputs)} = {pool}"
        lines = f"y = {pool}\ndx, = torch.autograd.grad(y, x, dy)"
        if "x" in call.op.inputs:
            return f"x.requires_grad_()\n{lines}"
        return f"{blank_input(call)}.requires_grad_()\n{lines}"


def blank_input(call: Call) -> str:
    """For gradients that do not depend on x's values, but take their shape and layout from it."""
    if call.layout == "channels_last":
        return "x = dy.new_zeros($shape).movedim(1, -1).contiguous().movedim(-1, 1)"
    return "x = dy.new_zeros($shape)"


def _all_cells(tensor: Any) -> Any:
    """The memory that a tensor spans, as a vector."""
    steps = zip(tensor.shape, tensor.stride(), strict=True)
    extent = 1 + sum((size - 1) * stride for size, stride in steps) if tensor.numel() else 0
    return tensor.as_strided((extent,), (1,))


class Torch(TorchTensors):
    name = "torch"
    profile = f"{PROFILE} validates=yes"
    offers = "padding rectangular dilation ceil empty"
    refusals = (RuntimeError, ValueError)

    def __init__(self, device: str, tensors: str, unbatched: bool) -> None:
        super().__init__(device)
        self.tensors = tensors
        self.unbatched = unbatched
        self._bodies: dict[tuple[str, str, str, int], str] = {}
        if tensors == "mkldnn":
            self.profile += " nan=ignore"
        self.offers += {
            "dense": "",
            "mkldnn": " maxpool maxpool_grad avgpool avgpool_grad f32 bf16 f16 nchw 2d 3d",
            "quantized": " maxpool avgpool i8 u8",
        }[tensors]

    def program(self, call: Call) -> Program:
        arguments = arguments_of(call)
        arguments["shape"] = call.shape
        if self.unbatched and call.shape[0] != 1:
            raise NotImplementedError("an unbatched input is one image")
        if self.tensors == "mkldnn" and max(call.window.dilation) > 1:
            raise NotImplementedError("mkldnn tensors have no dilation")
        kind = call.op.name, call.dtype, call.layout, call.rank
        if kind not in self._bodies:
            self._bodies[kind] = self._body(call)
        return Program(self._bodies[kind], arguments)

    def _body(self, call: Call) -> str:
        reduction = call.op.reduction
        if call.op.name == "maxpool_grad_argmax":
            return self._scatter(call)
        x, back = self._conversions(call)
        if self.unbatched:
            x, back = f"{x}[0]", f"{back}[None]"
        pool = f"F.{reduction}_pool{call.rank}d({x}, {KEYWORDS[reduction]})"
        both = self.unbatched and len(call.op.outputs) == 2
        pool = f"(output{back} for output in {pool})" if both else pool + back
        return self.differentiate(call, pool)

    def _conversions(self, call: Call) -> tuple[str, str]:
        """x as the chosen kind of tensor, and the method that makes the result a dense one."""
        if self.tensors == "mkldnn":
            test = MKLDNN_TYPES.get(call.dtype)
            if test and not getattr(self.torch.ops.mkldnn, test)():
                raise NotImplementedError(f"mkldnn has no {call.dtype} on this processor")
            return "x.to_mkldnn()", ".to_dense()"
        # PyTorch averages 8-bit integers only as quantized tensors.
        if self.tensors == "quantized" or (call.op.name == "avgpool" and call.dtype in QUANTIZED):
            if call.op.name not in ("maxpool", "avgpool") or call.dtype not in QUANTIZED:
                raise NotImplementedError("quantized tensors are pooled forward, in 8 bits")
            kind = QUANTIZED[call.dtype]
            return f"torch.quantize_per_tensor(x.float(), 1.0, 0, torch.{kind})", ".int_repr()"
        return "x", ""

    def _scatter(self, call: Call) -> str:
        if call.rank == 1 or self.tensors != "dense" or self.unbatched:
            raise NotImplementedError("only dense, batched 2-D and 3-D gradients take indices")
        return (
            f"{blank_input(call)}\n"
            f"dx = torch.ops.aten.max_pool{call.rank}d_with_indices_backward("
            "dy, x, $kernel_size, $stride, $padding, $dilation, $ceil_mode, argmax)"
        )


def load(options: Options) -> Adapter:
    device = options.text("device", os.environ.get("KERNDIFF_DEVICE", "cpu"))
    tensors = options.choice("tensors", ("dense", "mkldnn", "quantized"), "dense")
    unbatched = options.flag("unbatched", default=False)
    if unbatched and tensors == "mkldnn":
        raise BadOptions("mkldnn tensors cannot be unbatched")
    return Torch(device, tensors, unbatched)
