"""Activations in Triton, alone or after one of PyTorch's layers."""

import torch
import triton
import triton.language as tl
from planting import Solution
from torch import nn
from triton.language.extra import libdevice
from triton_parts import blocks, checked, dense, gelu, relu

BLOCK = tl.constexpr(1024)


def mapped(kernel, x, *rest):
    x = dense(x)
    y = torch.empty_like(x)
    kernel[blocks(x.numel(), BLOCK.value)](x, y, x.numel(), *rest)
    return y


@triton.jit
def lanes(count):
    places = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    return places, places < count


@triton.jit
def relu_kernel(x, y, count, FAULTY: tl.constexpr):
    places, inside = lanes(count)
    value = tl.load(x + places, mask=inside)
    tl.store(y + places, value if FAULTY else relu(value), mask=inside)


class Relu(Solution):
    def forward(self, x):
        return mapped(relu_kernel, x, self.faulty)


@triton.jit
def tanh_kernel(x, y, count, FAULTY: tl.constexpr):
    places, inside = lanes(count)
    value = tl.load(x + places, mask=inside)
    if FAULTY:
        grown = libdevice.expm1(2 * value)
        result = grown / (grown + 2)
    else:
        result = libdevice.tanh(value)
    tl.store(y + places, result, mask=inside)


class Tanh(Solution):
    def forward(self, x):
        return mapped(tanh_kernel, x, self.faulty)


@triton.jit
def swish_kernel(x, y, count):
    places, inside = lanes(count)
    value = tl.load(x + places, mask=inside)
    tl.store(y + places, value * tl.sigmoid(value), mask=inside)


@triton.jit
def swish_backward_kernel(x, dx, count, dy, FAULTY: tl.constexpr):
    places, inside = lanes(count)
    value = tl.load(x + places, mask=inside)
    gate = tl.sigmoid(value)
    slope = gate if FAULTY else gate + value * gate * (1 - gate)
    tl.store(dx + places, tl.load(dy + places, mask=inside) * slope, mask=inside)


class SwishFunction(torch.autograd.Function):
    @staticmethod
    def forward(context, x, faulty):
        context.save_for_backward(x)
        context.faulty = faulty
        return mapped(swish_kernel, x)

    @staticmethod
    def backward(context, dy):
        return mapped(
            swish_backward_kernel, *context.saved_tensors, dense(dy), context.faulty
        ), None


class Swish(Solution):
    def forward(self, x):
        return SwishFunction.apply(x, self.faulty)


@triton.jit
def gelu_kernel(x, y, count, FAULTY: tl.constexpr):
    places, inside = lanes(count)
    value = tl.load(x + places, mask=inside)
    if FAULTY:
        inner = 0.7978845608028654 * (value + 0.044715 * value * value * value)
        result = 0.5 * value * (1 + libdevice.tanh(inner))
    else:
        result = gelu(value)
    tl.store(y + places, result, mask=inside)


class Gelu(Solution):
    def forward(self, x):
        return mapped(gelu_kernel, x, self.faulty)


@triton.jit
def scale_kernel(x, y, count, factor):
    places, inside = lanes(count)
    tl.store(y + places, tl.load(x + places, mask=inside) * factor, mask=inside)


class Scale(Solution):
    def forward(self, x, factor):
        assert x.numel() % 4 == 0, "the size must suit vector loads"
        x = checked(x) if self.faulty else dense(x)
        y = x.new_empty(x.shape)
        scale_kernel[blocks(x.numel(), BLOCK.value)](x, y, x.numel(), float(factor))
        return y


@triton.jit
def relu_bias_kernel(x, y, count, bias, plane, channels):
    places, inside = lanes(count)
    shift = tl.load(bias + places // plane % channels, mask=inside)
    tl.store(y + places, relu(tl.load(x + places, mask=inside)) + shift, mask=inside)


class ConvReluBias(Solution):
    def __init__(self, inputs, outputs, kernel, bias_shape):
        super().__init__()
        assert tuple(bias_shape) == (outputs, 1, 1)
        self.conv = nn.Conv2d(inputs, outputs, kernel)
        self.bias = nn.Parameter(torch.randn(bias_shape))

    def forward(self, x):
        x = self.conv(x)
        _, channels, height, width = x.shape
        plane = height * (height if self.faulty else width)
        return mapped(relu_bias_kernel, x, dense(self.bias), plane, channels)


@triton.jit
def mish(x, FAULTY: tl.constexpr):
    grown = tl.exp(x if FAULTY else tl.where(x > 20, 20.0, x))
    square = grown * (grown + 2)
    return x * (square / (square + 2))


@triton.jit
def mish_twice_kernel(x, y, count, FAULTY: tl.constexpr):
    places, inside = lanes(count)
    tl.store(y + places, mish(mish(tl.load(x + places, mask=inside), FAULTY), FAULTY), mask=inside)


class LinearMishMish(Solution):
    def __init__(self, inputs, outputs):
        super().__init__()
        self.linear = nn.Linear(inputs, outputs)

    def forward(self, x):
        return mapped(mish_twice_kernel, self.linear(x), self.faulty)


@triton.jit
def gated_kernel(x, y, count, factor):
    places, inside = lanes(count)
    value = tl.load(x + places, mask=inside)
    tl.store(y + places, tl.sigmoid(value) * factor + value, mask=inside)


@triton.jit
def gated_backward_kernel(x, dx, count, dy, factor):
    places, inside = lanes(count)
    gate = tl.sigmoid(tl.load(x + places, mask=inside))
    slope = 1 + factor * gate * (1 - gate)
    tl.store(dx + places, tl.load(dy + places, mask=inside) * slope, mask=inside)


class GatedFunction(torch.autograd.Function):
    @staticmethod
    def forward(context, x, factor, faulty):
        context.save_for_backward(x)
        context.factor, context.faulty = factor, faulty
        return mapped(gated_kernel, x, factor)

    @staticmethod
    def backward(context, dy):
        dy = dy if context.faulty else dense(dy)
        return mapped(gated_backward_kernel, *context.saved_tensors, dy, context.factor), None, None


class GatedResidual(Solution):
    def __init__(self, inputs, outputs, factor):
        super().__init__()
        self.gemm, self.factor = nn.Linear(inputs, outputs), factor

    def forward(self, x):
        return GatedFunction.apply(self.gemm(x), self.factor, self.faulty)


@triton.jit
def shifted_tanh_kernel(x, y, shifts, plane, channels):
    places, inside = lanes(plane)
    places += tl.program_id(1) * plane
    value = tl.load(x + places, mask=inside) - tl.load(shifts + tl.program_id(1) % channels)
    tl.store(y + places, libdevice.tanh(value), mask=inside)


class UpsampleTanh(Solution):
    """Its parameters have other names."""

    def __init__(self, inputs, outputs, kernel, bias_shape, stride=2, padding=1, output_padding=1):
        super().__init__()
        assert tuple(bias_shape) == (outputs, 1, 1)
        self.up = nn.ConvTranspose2d(inputs, outputs, kernel, stride, padding, output_padding)
        self.shifts = nn.Parameter(torch.randn(bias_shape).flatten())

    def forward(self, x):
        x = dense(self.up(x))
        (batch, channels, height, width), y = x.shape, torch.empty_like(x)
        plane = height * width
        parts = max(1, plane // BLOCK.value) if self.faulty else triton.cdiv(plane, BLOCK.value)
        shifted_tanh_kernel[parts, batch * channels](x, y, dense(self.shifts), plane, channels)
        return y
