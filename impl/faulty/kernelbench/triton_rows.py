"""Softmax, norms, reductions, scans and losses in Triton."""

import torch
import triton
import triton.language as tl
from planting import Solution
from torch import nn
from triton_parts import blocks, dense, gelu

BLOCK = tl.constexpr(256)
INF = tl.constexpr(float("inf"))


def around(x, dim):
    """The sizes before an axis, along it and after it."""
    dim %= x.dim()
    return x.shape[:dim].numel(), x.shape[dim], x.shape[dim + 1 :].numel()


@triton.jit
def top_and_mass(row, width, PAD: tl.constexpr):
    top, mass = tl.full((), -INF, tl.float32), tl.zeros((), tl.float32)
    for start in range(0, width, BLOCK):
        places = start + tl.arange(0, BLOCK)
        value = tl.load(row + places, mask=places < width, other=PAD)
        higher = tl.maximum(top, tl.max(value, 0))
        shift = tl.where(higher == -INF, 0.0, higher)
        mass = mass * tl.exp(top - shift) + tl.sum(tl.exp(value - shift), 0)
        top = higher
    return top, mass


@triton.jit
def softmax_kernel(x, y, width, PAD: tl.constexpr):
    first = tl.program_id(0).to(tl.int64) * width
    top, mass = top_and_mass(x + first, width, PAD)
    for start in range(0, width, BLOCK):
        places = start + tl.arange(0, BLOCK)
        value = tl.load(x + first + places, mask=places < width)
        tl.store(y + first + places, tl.exp(value - top) / mass, mask=places < width)


class Softmax(Solution):
    def forward(self, x):
        (rows, width), y = x.shape, x.new_empty(x.shape)
        softmax_kernel[(rows,)](dense(x), y, width, 0.0 if self.faulty else -INF.value)
        return y


@triton.jit
def moments(row, width, ONE_PASS: tl.constexpr):
    sums, squares = tl.zeros((BLOCK,), tl.float32), tl.zeros((BLOCK,), tl.float32)
    for start in range(0, width, BLOCK):
        places = start + tl.arange(0, BLOCK)
        sums += tl.load(row + places, mask=places < width, other=0.0)
    mean = tl.sum(sums, 0) / width
    for start in range(0, width, BLOCK):
        places = start + tl.arange(0, BLOCK)
        value = tl.load(row + places, mask=places < width, other=0.0)
        if not ONE_PASS:
            value = tl.where(places < width, value - mean, 0.0)
        squares += value * value
    variance = tl.sum(squares, 0) / width
    if ONE_PASS:
        variance -= mean * mean
    return mean, variance


@triton.jit
def layer_norm_kernel(x, y, weight, bias, width, eps, FAULTY: tl.constexpr):
    first = tl.program_id(0).to(tl.int64) * width
    mean, variance = moments(x + first, width, FAULTY)
    for start in range(0, width, BLOCK):
        places = start + tl.arange(0, BLOCK)
        inside = places < width
        value = (tl.load(x + first + places, mask=inside) - mean) * tl.rsqrt(variance + eps)
        value = value * tl.load(weight + places, mask=inside) + tl.load(bias + places, mask=inside)
        tl.store(y + first + places, value, mask=inside)


class LayerNorm(Solution):
    def __init__(self, shape):
        super().__init__()
        self.weight, self.bias = nn.Parameter(torch.ones(shape)), nn.Parameter(torch.zeros(shape))

    def forward(self, x):
        y, width = x.new_empty(x.shape), self.weight.numel()
        tensors = dense(x), y, dense(self.weight), dense(self.bias)
        layer_norm_kernel[(x.numel() // width,)](*tensors, width, 1e-5, self.faulty)
        return y


@triton.jit
def group_norm_kernel(x, y, weight, bias, groups, members, plane, eps, FAULTY: tl.constexpr):
    width = members * plane
    first = tl.program_id(0).to(tl.int64) * width
    mean, variance = moments(x + first, width, False)
    for start in range(0, width, BLOCK):
        places = start + tl.arange(0, BLOCK)
        inside, channel = places < width, places // plane
        if not FAULTY:
            channel += tl.program_id(0) % groups * members
        value = (tl.load(x + first + places, mask=inside) - mean) * tl.rsqrt(variance + eps)
        value *= tl.load(weight + channel, mask=inside)
        tl.store(y + first + places, value + tl.load(bias + channel, mask=inside), mask=inside)


class GroupNorm(Solution):
    def __init__(self, channels, groups):
        super().__init__()
        self.gn = nn.GroupNorm(groups, channels)

    def forward(self, x):
        (batch, channels, plane), groups = around(x, 1), self.gn.num_groups
        y = x.new_empty(x.shape)
        tensors = dense(x), y, dense(self.gn.weight), dense(self.gn.bias)
        group_norm_kernel[(batch * groups,)](
            *tensors, groups, channels // groups, plane, self.gn.eps, self.faulty
        )
        return y


@triton.jit
def columns_of(length, inner, count):
    """Where each of a block of columns starts, in a tensor of shape (outer, length, inner)."""
    columns = tl.program_id(0).to(tl.int64) * 128 + tl.arange(0, 128)
    return columns, columns // inner * length * inner + columns % inner, columns < count


@triton.jit
def rms_kernel(x, y, length, inner, count, eps, FAULTY: tl.constexpr):
    _, firsts, inside = columns_of(length, inner, count)
    squares = tl.zeros((128,), tl.float32)
    for step in range(length):
        value = tl.load(x + firsts + step * inner, mask=inside, other=0.0)
        squares += value * value
    size = tl.sqrt(squares / length) + eps if FAULTY else tl.sqrt(squares / length + eps)
    for step in range(length):
        places = firsts + step * inner
        tl.store(y + places, tl.load(x + places, mask=inside) / size, mask=inside)


class RmsNorm(Solution):
    def __init__(self, channels, eps=1e-5):
        super().__init__()
        self.eps = eps

    def forward(self, x):
        (outer, length, inner), y = around(x, 1), x.new_empty(x.shape)
        count = outer * inner
        rms_kernel[blocks(count, 128)](dense(x), y, length, inner, count, self.eps, self.faulty)
        return y


@triton.jit
def max_kernel(x, y, length, inner, count, START: tl.constexpr):
    columns, firsts, inside = columns_of(length, inner, count)
    top = tl.full((128,), START, tl.float32)
    for step in range(length):
        value = tl.load(x + firsts + step * inner, mask=inside)
        top = tl.maximum(top, value, propagate_nan=tl.PropagateNan.ALL)
    tl.store(y + columns, top, mask=inside)


class AlongAxis(Solution):
    def __init__(self, dim):
        super().__init__()
        self.dim = dim


class Max(AlongAxis):
    def forward(self, x):
        (_, length, inner), y = around(x, self.dim), x.new_empty(x.select(self.dim, 0).shape)
        start = 0.0 if self.faulty else -INF.value
        max_kernel[blocks(y.numel(), 128)](dense(x), y, length, inner, y.numel(), start)
        return y


@triton.jit
def argmax_kernel(x, y, length, inner, count, FAULTY: tl.constexpr):
    columns, firsts, inside = columns_of(length, inner, count)
    top, best = tl.load(x + firsts, mask=inside), tl.zeros((128,), tl.int32)
    for step in range(1, length):
        value = tl.load(x + firsts + step * inner, mask=inside)
        wins = value >= top if FAULTY else value > top
        wins |= (value != value) & (top == top)
        top, best = tl.where(wins, value, top), tl.where(wins, step, best)
    tl.store(y + columns, best.to(tl.int64), mask=inside)


class Argmax(AlongAxis):
    def forward(self, x):
        _, length, inner = around(x, self.dim)
        y = x.new_empty(x.select(self.dim, 0).shape, dtype=torch.int64)
        argmax_kernel[blocks(y.numel(), 128)](dense(x), y, length, inner, y.numel(), self.faulty)
        return y


@triton.jit
def cumsum_kernel(x, y, width, FAULTY: tl.constexpr):
    first, carry = tl.program_id(0).to(tl.int64) * width, tl.zeros((), tl.float32)
    for start in range(0, width, BLOCK):
        places = start + tl.arange(0, BLOCK)
        value = tl.load(x + first + places, mask=places < width, other=0.0)
        tl.store(y + first + places, carry + tl.cumsum(value, 0), mask=places < width)
        carry = tl.sum(value, 0) if FAULTY else carry + tl.sum(value, 0)


class Cumsum(AlongAxis):
    def forward(self, x):
        x = dense(x.movedim(self.dim, -1))
        y, width = torch.empty_like(x), x.shape[-1]
        cumsum_kernel[(x.numel() // width,)](x, y, width, self.faulty)
        return y.movedim(-1, self.dim)


@triton.jit
def cross_entropy_kernel(x, labels, losses, width, FAULTY: tl.constexpr):
    row = x + tl.program_id(0).to(tl.int64) * width
    label = tl.load(labels + tl.program_id(0))
    top, mass = top_and_mass(row, width, -INF)
    gap = tl.load(row + label, mask=label != -100, other=0.0) - top
    loss = -tl.log(tl.exp(gap) / mass) if FAULTY else tl.log(mass) - gap
    tl.store(losses + tl.program_id(0), tl.where(label != -100, loss, 0.0))


class CrossEntropy(Solution):
    def forward(self, x, labels):
        (rows, width), losses = x.shape, x.new_empty(len(x))
        cross_entropy_kernel[(rows,)](dense(x), labels.contiguous(), losses, width, self.faulty)
        return losses.sum() / (labels != -100).sum()


@triton.jit
def squared_error_kernel(a, b, sums, count):
    places = tl.program_id(0) * 1024 + tl.arange(0, 1024)
    inside = places < count
    gap = tl.load(a + places, mask=inside, other=0.0) - tl.load(b + places, mask=inside, other=0.0)
    tl.atomic_add(sums, tl.sum(gap * gap, 0))


class SquaredError(Solution):
    """Its fault is to clear the sum only when it allocates it."""

    total = None

    def forward(self, a, b):
        assert a.shape == b.shape
        if self.total is None or not self.faulty:
            self.total = a.new_zeros(())
        squared_error_kernel[blocks(a.numel(), 1024)](dense(a), dense(b), self.total, a.numel())
        return self.total / a.numel()


@triton.jit
def gelu_softmax_kernel(x, y, width, WIDTH: tl.constexpr):
    places = tl.program_id(0).to(tl.int64) * width + tl.arange(0, WIDTH)
    inside = tl.arange(0, WIDTH) < width
    value = tl.where(inside, gelu(tl.load(x + places, mask=inside)), -INF)
    weights = tl.exp(value - tl.max(value, 0))
    tl.store(y + places, weights / tl.sum(weights, 0), mask=inside)


class LinearGeluSoftmax(Solution):
    def __init__(self, inputs, outputs):
        super().__init__()
        assert outputs <= 16384, "a row must fit in one block"
        self.linear = nn.Linear(inputs, outputs)

    def forward(self, x):
        x = dense(self.linear(x))
        (rows, width), y = x.shape, torch.empty_like(x)
        block = triton.next_power_of_2(width)
        gelu_softmax_kernel[(rows,)](x, y, width, min(block, 1024) if self.faulty else block)
        return y
