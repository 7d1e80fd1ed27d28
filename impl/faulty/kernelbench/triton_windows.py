"""Pooling and a direct convolution in Triton."""

import triton
import triton.language as tl
from planting import Solution
from torch import nn
from triton_parts import blocks, dense

BLOCK = 512


def windows(size, kernel, stride, padding, dilation=1):
    count = (size + 2 * padding - dilation * (kernel - 1) - 1) // stride + 1
    assert count > 0
    return count


@triton.jit
def max_pool_kernel(
    x, y, count, H, W, OH, OW, kernel, stride, pad, dilation, PAD: tl.constexpr, BLOCK: tl.constexpr
):
    places = tl.program_id(0).to(tl.int64) * BLOCK + tl.arange(0, BLOCK)
    plane = x + places // (OH * OW) * H * W
    top, left = places // OW % OH * stride - pad, places % OW * stride - pad
    best = tl.full((BLOCK,), float("-inf"), tl.float32)
    for i in range(kernel):
        row = top + i * dilation
        row_inside = (places < count) & (row >= 0) & (row < H)
        for j in range(kernel):
            column = left + j * dilation
            inside = row_inside & (column >= 0) & (column < W)
            value = tl.load(plane + row * W + column, mask=inside, other=PAD)
            best = tl.where((value > best) | (value != value), value, best)
    tl.store(y + places, best, mask=places < count)


class MaxPool2d(Solution):
    def __init__(self, kernel, stride, padding, dilation):
        super().__init__()
        self.window = kernel, stride, padding, dilation

    def forward(self, x):
        sizes = [windows(size, *self.window) for size in x.shape[2:]]
        y = x.new_empty(*x.shape[:2], *sizes)
        pad = 0.0 if self.faulty else float("-inf")
        max_pool_kernel[blocks(y.numel(), BLOCK)](
            dense(x), y, y.numel(), *x.shape[2:], *sizes, *self.window, pad, BLOCK
        )
        return y


@triton.jit
def average_kernel(
    x, y, count, W, OW, kernel, stride, pad, FAULTY: tl.constexpr, BLOCK: tl.constexpr
):
    places = tl.program_id(0).to(tl.int64) * BLOCK + tl.arange(0, BLOCK)
    row, left = places // OW * W, places % OW * stride - pad
    total = tl.zeros((BLOCK,), tl.float32)
    for j in range(kernel):
        column = left + j
        inside = (places < count) & (column >= 0) & (column <= W if FAULTY else column < W)
        total += tl.load(x + row + column, mask=inside, other=0.0)
    tl.store(y + places, total / kernel, mask=places < count)


class AveragePool1d(Solution):
    def __init__(self, kernel, stride=1, padding=0):
        super().__init__()
        self.window = kernel, stride, padding

    def forward(self, x):
        y = x.new_empty(*x.shape[:2], windows(x.shape[2], *self.window))
        average_kernel[blocks(y.numel(), BLOCK)](
            dense(x), y, y.numel(), x.shape[2], y.shape[2], *self.window, self.faulty, BLOCK
        )
        return y


@triton.jit
def depthwise_kernel(
    x, w, y, count, C, H, W, OH, OW, kernel, stride, FAULTY: tl.constexpr, BLOCK: tl.constexpr
):
    places = tl.program_id(0).to(tl.int64) * BLOCK + tl.arange(0, BLOCK)
    inside, plane = places < count, places // (OH * OW)
    corner = x + (plane * H + places // OW % OH * stride) * W + places % OW * stride
    first = tl.program_id(0) * BLOCK // (OH * OW) + tl.zeros_like(plane)
    taps = w + (first if FAULTY else plane) % C * kernel * kernel
    total = tl.zeros((BLOCK,), tl.float32)
    for i in range(kernel):
        for j in range(kernel):
            weight = tl.load(taps + i * kernel + j, mask=inside)
            total += tl.load(corner + i * W + j, mask=inside) * weight
    tl.store(y + places, total, mask=inside)


class Depthwise(Solution):
    def __init__(self, channels, kernel, stride=1, padding=0, bias=False):
        super().__init__()
        assert padding == 0 and not bias
        self.conv2d = nn.Conv2d(channels, channels, kernel, stride, groups=channels, bias=False)
        self.window = kernel, stride

    def forward(self, x):
        sizes = [windows(size, *self.window, 0) for size in x.shape[2:]]
        y = x.new_empty(*x.shape[:2], *sizes)
        tensors = dense(x), dense(self.conv2d.weight), y
        depthwise_kernel[blocks(y.numel(), BLOCK)](
            *tensors, y.numel(), *x.shape[1:], *sizes, *self.window, self.faulty, BLOCK
        )
        return y
