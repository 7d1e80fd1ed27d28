"""PyTorch: the functions of torch.nn.functional, with gradients through autograd."""

import os
import re
from collections.abc import Mapping
from typing import Any

import numpy as np

from kerndiff.adapter import Adapter, Array, BrokenProcess, Program, WrongResult, store
from kerndiff.adapters.functional import FUNCTIONS, differentiate, expression, zeros
from kerndiff.adapters.isa import isa_preamble
from kerndiff.adapters.torch_formulas import BACKENDS, COMPILING, TorchFormulas
from kerndiff.call import Call, Status
from kerndiff.operators import operators_of
from kerndiff.options import BadOptions, Options, Unavailable

PREAMBLE = """\
import torch
import torch.nn.functional as F
"""
WITHOUT_MKLDNN = "\ntorch.backends.mkldnn.enabled = False\n"

# These sum 16-bit types in the output itself.
NARROW_SUMS = (
    "maxpool_grad maxpool_grad_argmax avgpool_grad conv_grad_input conv_grad_weight pad_grad "
    "adaptive_maxpool_grad adaptive_maxpool_grad_argmax adaptive_avgpool_grad adaptive_avgpool.3d "
    # These keep a step between, or the norm's statistics, in the 16-bit type.
    "log_softmax log_softmax_grad cross_entropy cross_entropy_grad logsumexp logsumexp_grad "
    "layer_norm_grad group_norm_grad variance_grad sigmoid_grad gemm_grad"
)
PROFILE = (
    "nan=propagate nan_index=last ties=first index=plane last_window=drop conv_pad=any "
    + " ".join(f"{calls}.accumulate=storage" for calls in NARROW_SUMS.split())
)
TF32_CONVOLUTIONS = " ".join(
    f"conv{part}.multiply=tf32" for part in ("", "_grad_input", "_grad_weight")
)

# The first is a RuntimeError in older releases. The second is of an attention back end.
NO_KERNEL = re.compile(r"not implemented for '\w+'|No (available kernel|viable backend)")
MKLDNN_TYPES = {"float16": "_is_mkldnn_fp16_supported", "bfloat16": "_is_mkldnn_bf16_supported"}
QUANTIZED = {"int8": "qint8", "uint8": "quint8"}
OFFERS = {
    "dense": "{} any_padding groups bias constant reflect edge wrap",
    "mkldnn": "maxpool maxpool_grad avgpool avgpool_grad f32 bf16 f16 nchw 2d 3d",
    "quantized": "maxpool avgpool adaptive_avgpool i8 u8",
}


class TorchTensors(Adapter):
    """Hands arrays to PyTorch and back, keeping their strides and, on the CPU, their memory."""

    arrays = "torch"
    script_import = "torch.set_num_threads(1)  # the number of threads may decide the kernel\n"

    def __init__(self, device: str, preamble: str = PREAMBLE) -> None:
        super().__init__(preamble)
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
        if self.device.startswith("cuda") and self.torch.backends.cudnn.allow_tf32:
            self.profile = f"{TF32_CONVOLUTIONS} {self.profile}"

    def numpy_type(self, dtype: str) -> np.dtype[Any]:
        return np.dtype("uint16" if dtype == "bfloat16" else dtype)

    def to_library(self, array: Array, call: Call) -> Any:
        if call.dtype == "bfloat16" and array.itemsize == 2:
            return self.torch.from_numpy(array.view(np.int16)).view(self.torch.bfloat16)
        return self.torch.from_numpy(array)

    def to_numpy(self, result: Any, call: Call) -> Array:
        if not isinstance(result, self.torch.Tensor):
            raise WrongResult(f"the result is a {type(result).__name__}, not a tensor")
        is_bfloat16 = result.dtype is self.torch.bfloat16
        bits = result.view(self.torch.int16) if is_bfloat16 else result
        try:
            array: Array = bits.numpy()
        except (RuntimeError, TypeError):  # the long way, for a tensor in a graph or on a device
            array = bits.numpy(force=True)
        return array.view(np.uint16) if is_bfloat16 else array

    def execute(self, call: Call, inputs: Mapping[str, Any]) -> dict[str, Any]:
        if "value" in inputs and float(value := inputs["value"].item()) != value == value:
            raise NotImplementedError("PyTorch takes the value as a float")
        if self.device == "cpu":
            return Adapter.execute(self, call, inputs)
        on_device = self.to_device(inputs)
        try:
            return super().execute(call, on_device)
        finally:
            self._fetch(inputs, on_device)

    def to_device(self, tensors: Mapping[str, Any]) -> Mapping[str, Any]:
        return {
            name: all_cells(x).to(self.device, copy=True).as_strided(x.shape, x.stride())
            for name, x in tensors.items()
        }

    def _fetch(self, on_host: Mapping[str, Any], on_device: Mapping[str, Any]) -> None:
        """Brings the inputs back, changed or not. Only a device that has faulted refuses that."""
        try:
            for name, tensor in on_host.items():
                all_cells(tensor).copy_(all_cells(on_device[name].detach()))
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


def all_cells(tensor: Any) -> Any:
    """The memory that a tensor spans, as a vector."""
    steps = zip(tensor.shape, tensor.stride(), strict=True)
    extent = 1 + sum((size - 1) * stride for size, stride in steps) if tensor.numel() else 0
    return tensor.as_strided((extent,), (1,))


class Torch(TorchTensors):
    name = "torch"
    profile = f"{PROFILE} argmax.nan_index=first validates=yes"
    takes_formulas = True
    refusals = (RuntimeError, ValueError)

    def __init__(
        self,
        device: str,
        preamble: str,
        tensors: str,
        unbatched: bool,
        formulas: TorchFormulas,
    ) -> None:
        super().__init__(device, preamble)
        self.formulas = formulas
        exec("".join(formulas.definitions.values()), self.scope)
        self.tensors = tensors
        self.unbatched = unbatched
        operators = operators_of("pool", "conv", "pad", "adaptive")
        self.offers = f"{OFFERS[tensors].format(operators)} padding rectangular dilation ceil empty"
        if unbatched:
            self.offers = re.sub(r"\b(pad|pad_grad|\w+_grad_argmax) ", "", self.offers)
        elif tensors == "dense":
            self.offers = f"{'' if formulas.definitions else self.offers} {formulas.offers}"
        self._bodies: dict[object, str] = {}
        self._arrays: Mapping[str, Array] = {}
        self._tensors: dict[str, Any] = {}  # on the memory of those arrays
        if tensors == "mkldnn":
            self.profile += " nan=ignore"

    def program(self, call: Call) -> Program:
        if call.operands:
            return self.formulas.program(call)
        arguments = FUNCTIONS[call.op.forward].arguments(call)
        if self.unbatched and (call.shape[0] != 1 or call.op.family == "pad"):
            raise NotImplementedError("an unbatched input is one image")
        if self.tensors == "mkldnn" and max(call.window.dilation) > 1:
            raise NotImplementedError("mkldnn tensors have no dilation")
        kind = call[:4], len(call.shape), call.has_bias, call.border.mode
        body = self._bodies.get(kind) or self._bodies.setdefault(kind, self._body(call))
        return Program(body, arguments)

    def definitions(self, call: Call) -> str:
        return self.formulas.definitions.get(call.op.name.removesuffix("_grad"), "")

    def fill(self, call: Call, arrays: Mapping[str, Array]) -> None:
        """Going between arrays and tensors costs as much as a small call, so it is done once."""
        tensors = self._tensors
        if arrays is not self._arrays:
            tensors = {}
            for name, array in arrays.items():
                tensors[name] = self.to_library(array, call)
            self._arrays, self._tensors = arrays, tensors
        variables = self.execute(call, tensors)
        for name in call.outputs:
            result, output = variables[name], tensors[name]
            if result.shape == output.shape and result.dtype is output.dtype:
                output.copy_(result)
            else:
                store(self.to_numpy(result, call), name, call, arrays)

    def _body(self, call: Call) -> str:
        if "argmax" in call.op.inputs:
            return self._scatter(call)
        x, back = self._conversions(call)
        if self.unbatched:
            x, back = f"{x}[0]", f"{back}[None]"
        result = expression(call, x)
        both = self.unbatched and len(call.op.outputs) == 2
        result = f"(output{back} for output in {result})" if both else result + back
        return differentiate(call, result)

    def _conversions(self, call: Call) -> tuple[str, str]:
        """x as the chosen kind of tensor, and the method that makes the result a dense one."""
        if self.tensors == "mkldnn":
            test = MKLDNN_TYPES.get(call.dtype)
            if test and not getattr(self.torch.ops.mkldnn, test)():
                raise NotImplementedError(f"mkldnn has no {call.dtype} on this processor")
            return "x.to_mkldnn()", ".to_dense()"
        # PyTorch averages 8-bit integers only as quantized tensors.
        if self.tensors == "quantized" or (call.op.reduction == "avg" and call.dtype in QUANTIZED):
            if call.op.outputs != ("y",) or not call.op.reduction or call.dtype not in QUANTIZED:
                raise NotImplementedError("quantized tensors are pooled forward, in 8 bits")
            kind = QUANTIZED[call.dtype]
            return f"torch.quantize_per_tensor(x.float(), 1.0, 0, torch.{kind})", ".int_repr()"
        return "x", ""

    def _scatter(self, call: Call) -> str:
        if call.rank == 1 or self.tensors != "dense" or self.unbatched:
            raise NotImplementedError("only dense, batched 2-D and 3-D gradients take indices")
        kernel = f"adaptive_max_pool{call.rank}d_backward(dy, x, argmax)"
        if call.op.family == "pool":
            window = "$kernel_size, $stride, $padding, $dilation, $ceil_mode"
            kernel = f"max_pool{call.rank}d_with_indices_backward(dy, x, {window}, argmax)"
        return f"x = {zeros(call, 'x')}\ndx = torch.ops.aten.{kernel}"


def load(options: Options) -> Adapter:
    device = options.text("device", os.environ.get("KERNDIFF_DEVICE", "cpu"))
    tensors = options.choice("tensors", ("dense", "mkldnn", "quantized"), "dense")
    unbatched = options.flag("unbatched", default=False)
    if unbatched and tensors == "mkldnn":
        raise BadOptions("mkldnn tensors cannot be unbatched")
    compiles = options.flag("compile", default=False)
    if compiles and (unbatched or tensors != "dense"):
        raise BadOptions("compile is for formulas, which take dense tensors as they are")
    formulas = TorchFormulas(options.choice("attention", ("any", *BACKENDS), "any"), compiles)
    preamble = isa_preamble(
        options, "ATEN_CPU_CAPABILITY", "ONEDNN_MAX_CPU_ISA", "MKL_ENABLE_INSTRUCTIONS"
    )
    preamble += PREAMBLE + COMPILING * compiles
    preamble += "" if options.flag("mkldnn", default=True) else WITHOUT_MKLDNN
    return Torch(device, preamble, tensors, unbatched, formulas)
