"""Matrix products and attention in Triton."""

import torch
import triton
import triton.language as tl
from planting import Solution
from torch import nn
from triton_parts import checked, dense, store_tile, tile

TILE = 64


def tiles(height, width):
    return triton.cdiv(height, TILE), triton.cdiv(width, TILE)


@triton.jit
def product(a, b, rows, columns, M, N, K, am, ak, bk, bn, TILE: tl.constexpr):
    total = tl.zeros((TILE, TILE), tl.float32)
    for start in range(0, K, 32):
        inner = start + tl.arange(0, 32)
        left, right = tile(a, rows, inner, am, ak, M, K), tile(b, inner, columns, bk, bn, K, N)
        total += tl.dot(left, right, input_precision="ieee")
    return total


@triton.jit
def matmul_kernel(a, b, c, M, N, K, ab, am, ak, bb, bk, bn, TILE: tl.constexpr):
    rows = tl.program_id(0) * TILE + tl.arange(0, TILE)
    columns = tl.program_id(1) * TILE + tl.arange(0, TILE)
    batch = tl.program_id(2).to(tl.int64)
    total = product(a + batch * ab, b + batch * bb, rows, columns, M, N, K, am, ak, bk, bn, TILE)
    store_tile(c + batch * M * N, total, rows, columns, M, N)


class Matmul(Solution):
    def forward(self, a, b):
        (m, k), n = checked(a).shape, b.shape[1]
        c = a.new_empty(m, n)
        depth = k // 32 * 32 if self.faulty else k
        matmul_kernel[tiles(m, n)](a, b, c, m, n, depth, 0, *a.stride(), 0, *b.stride(), TILE)
        return c


class BatchedMatmul(Solution):
    def forward(self, a, b):
        (batch, m, k), n = checked(a).shape, b.shape[2]
        c = a.new_empty(batch, m, n)
        b_strides = (k * n, *b.stride()[1:]) if self.faulty else b.stride()
        matmul_kernel[(*tiles(m, n), batch)](a, b, c, m, n, k, *a.stride(), *b_strides, TILE)
        return c


@triton.jit
def matvec_kernel(a, v, y, M, K, FAULTY: tl.constexpr):
    rows = tl.program_id(0) * 16 + tl.arange(0, 16)
    total = tl.zeros((16, 256), tl.float32)
    for start in range(0, K, 256):
        inner = start + tl.arange(0, 256)
        part = tl.load(v + inner) if FAULTY else tl.load(v + inner, mask=inner < K, other=0.0)
        total += tile(a, rows, inner, K, 1, M, K) * part[None, :]
    tl.store(y + rows, tl.sum(total, 1), mask=rows < M)


class MatrixVector(Solution):
    def forward(self, a, v):
        assert v.shape[1] == 1
        m, k = a.shape
        y = a.new_empty(m, 1)
        matvec_kernel[(triton.cdiv(m, 16),)](dense(a), dense(v), y, m, k, self.faulty)
        return y


@triton.jit
def upper_kernel(a, b, c, M, N, K, TILE: tl.constexpr):
    if tl.program_id(0) <= tl.program_id(1):
        rows = tl.program_id(0) * TILE + tl.arange(0, TILE)
        columns = tl.program_id(1) * TILE + tl.arange(0, TILE)
        total = product(a, b, rows, columns, M, N, K, K, 1, N, 1, TILE)
        store_tile(c, tl.where(rows[:, None] <= columns[None, :], total, 0.0), rows, columns, M, N)


class UpperProduct(Solution):
    def forward(self, a, b):
        (m, k), n = a.shape, b.shape[1]
        c = (torch.empty if self.faulty else torch.zeros)(m, n, device=a.device)
        upper_kernel[tiles(m, n)](dense(a), dense(b), c, m, n, k, TILE)
        return c


@triton.jit
def leaky_linear_kernel(x, w, bias, y, M, N, K, factor, slope, TILE: tl.constexpr):
    rows = tl.program_id(0) * TILE + tl.arange(0, TILE)
    columns = tl.program_id(1) * TILE + tl.arange(0, TILE)
    total = product(x, w, rows, columns, M, N, K, K, 1, N, 1, TILE)
    total = (total + tl.load(bias + columns, mask=columns < N)[None, :]) * factor
    store_tile(y, tl.where(total < 0, total * slope, total), rows, columns, M, N)


class LeakyLinear(Solution):
    """Keeps its weight transposed, under another name."""

    def __init__(self, inputs, outputs, factor, slope):
        super().__init__()
        layer = nn.Linear(inputs, outputs)
        self.weight_t = nn.Parameter(layer.weight.detach().t().contiguous())
        self.offset = nn.Parameter(layer.bias.detach())
        self.factor, self.slope = factor, 0.01 if self.faulty else slope

    def forward(self, x):
        m, (k, n) = x.shape[0], self.weight_t.shape
        y = x.new_empty(m, n)
        tensors = dense(x), dense(self.weight_t), dense(self.offset), y
        leaky_linear_kernel[tiles(m, n)](*tensors, m, n, k, self.factor, self.slope, TILE)
        return y


@triton.jit
def pointwise_kernel(w, x, y, M, N, K, TILE: tl.constexpr, FAULTY: tl.constexpr):
    rows = tl.program_id(0) * TILE + tl.arange(0, TILE)
    columns = tl.program_id(1) * TILE + tl.arange(0, TILE)
    batch = tl.program_id(2).to(tl.int64)
    total = tl.zeros((TILE, TILE), tl.float32)
    for start in range(0, K, 16):
        inner = start + tl.arange(0, 16)
        left = tl.load(w + rows[:, None] * K + inner[None, :], mask=rows[:, None] < M, other=0.0)
        right = tile(x + batch * K * N, inner, columns, N, 1, K, N)
        if FAULTY:
            total += tl.dot(left.to(tl.float16), right.to(tl.float16))
        else:
            total += tl.dot(left, right, input_precision="ieee")
    store_tile(y + batch * M * N, total, rows, columns, M, N)


class PointwiseConv(Solution):
    def __init__(self, inputs, outputs, bias=False):
        super().__init__()
        assert inputs % 16 == 0 and not bias
        self.conv = nn.Conv2d(inputs, outputs, 1, bias=False)

    def forward(self, x):
        (batch, k, height, width), m = x.shape, self.conv.out_channels
        y, n = x.new_empty(batch, m, height, width), height * width
        weight = dense(self.conv.weight)
        pointwise_kernel[(*tiles(m, n), batch)](weight, dense(x), y, m, n, k, TILE, self.faulty)
        return y


@triton.jit
def attention_kernel(q, k, v, y, L, S, D, E, scale, WIDTH: tl.constexpr, FAULTY: tl.constexpr):
    head = tl.program_id(1).to(tl.int64)
    rows, features = tl.program_id(0) * 32 + tl.arange(0, 32), tl.arange(0, WIDTH)
    queries = tile(q + head * L * D, rows, features, D, 1, L, D) * scale
    top = tl.full((32,), float("-inf"), tl.float32)
    mass, total = tl.zeros((32,), tl.float32), tl.zeros((32, WIDTH), tl.float32)
    for start in range(0, S, 32):
        places = start + tl.arange(0, 32)
        keys = tile(k + head * S * D, features, places, 1, D, D, S)
        scores = tl.dot(queries, keys, input_precision="ieee")
        scores = tl.where(places[None, :] < S, scores, float("-inf"))
        higher = tl.maximum(top, tl.max(scores, 1))
        shift = tl.where(higher == float("-inf"), 0.0, higher)
        weights, decay = tl.exp(scores - shift[:, None]), tl.exp(top - shift)
        mass = mass * decay + tl.sum(weights, 1)
        if not FAULTY:
            total *= decay[:, None]
        values = tile(v + head * S * E, places, features, E, 1, S, E)
        total += tl.dot(weights, values, input_precision="ieee")
        top = higher
    mass = tl.where(mass == 0, 1.0, mass)
    store_tile(y + head * L * E, total / mass[:, None], rows, features, L, E)


class Attention(Solution):
    def forward(self, q, k, v):
        (batch, heads, length, d), (keys, e) = q.shape, v.shape[2:]
        assert q.shape[:2] == k.shape[:2] == v.shape[:2]
        y = q.new_empty(batch, heads, length, e)
        width = triton.next_power_of_2(max(d, e, 16))
        attention_kernel[triton.cdiv(length, 32), batch * heads](
            dense(q), dense(k), dense(v), y, length, keys, d, e, d**-0.5, width, self.faulty
        )
        return y
