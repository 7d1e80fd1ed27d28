"""Solutions under `triton.autotune`."""

import torch
import triton
import triton.language as tl
from planting import Solution
from torch import nn
from triton.language.extra import libdevice
from triton_parts import checked, dense, relu, store_tile, tile

TILINGS = [
    triton.Config({"BM": m, "BN": n, "BK": k})
    for m, n, k in [(64, 64, 32), (128, 64, 32), (64, 128, 32), (64, 32, 64)]
]


@triton.autotune(TILINGS, key=["M", "N", "K"])
@triton.jit
def transposed_kernel(
    a, b, c, M, N, K, am, ak, bn, bk, BM: tl.constexpr, BN: tl.constexpr, BK: tl.constexpr
):
    rows = tl.program_id(0) * BM + tl.arange(0, BM)
    columns = tl.program_id(1) * BN + tl.arange(0, BN)
    total = tl.zeros((BM, BN), tl.float32)
    for start in range(0, K, BK):
        inner = start + tl.arange(0, BK)
        left, right = tile(a, rows, inner, am, ak, M, K), tile(b, inner, columns, bk, bn, K, N)
        total += tl.dot(left, right, input_precision="ieee")
    store_tile(c, total, rows, columns, M, N)


class TransposedMatmul(Solution):
    def forward(self, a, b):
        (m, k), n = checked(a).shape, b.shape[0]
        c = a.new_empty(m, n)

        def grid(meta):
            return triton.cdiv(m, meta["BM"]), triton.cdiv(n, 64 if self.faulty else meta["BN"])

        transposed_kernel[grid](a, b, c, m, n, k, *a.stride(), *b.stride())
        return c


@triton.autotune(TILINGS, key=["M", "N", "K"])
@triton.jit
def relu_linear_kernel(
    x, w, bias, y, M, N, K, SUM: tl.constexpr, BM: tl.constexpr, BN: tl.constexpr, BK: tl.constexpr
):
    rows = tl.program_id(0) * BM + tl.arange(0, BM)
    columns = tl.program_id(1) * BN + tl.arange(0, BN)
    total = tl.zeros((BM, BN), SUM)
    for start in range(0, K, BK):
        inner = start + tl.arange(0, BK)
        left, right = tile(x, rows, inner, K, 1, M, K), tile(w, inner, columns, 1, K, K, N)
        total += tl.dot(left, right, input_precision="ieee").to(SUM)
    shifted = total.to(tl.float32) + tl.load(bias + columns, mask=columns < N)[None, :]
    store_tile(y, relu(shifted), rows, columns, M, N)


class ReluLinear(Solution):
    """Registers its parameters in another order than it draws them."""

    def __init__(self, inputs, outputs, bias_shape):
        super().__init__()
        weight = nn.Linear(inputs, outputs, bias=False).weight
        self.b = nn.Parameter(torch.randn(bias_shape))
        self.w = weight

    def forward(self, x):
        m, (n, k) = x.shape[0], self.w.shape
        assert self.b.shape == (n,)
        y = x.new_empty(m, n)

        def grid(meta):
            return triton.cdiv(m, meta["BM"]), triton.cdiv(n, meta["BN"])

        kind = tl.float16 if self.faulty else tl.float32
        relu_linear_kernel[grid](dense(x), dense(self.w), dense(self.b), y, m, n, k, kind)
        return y


@triton.autotune([triton.Config({"BLOCK": size}) for size in (512, 1024, 4096)], key=["count"])
@triton.jit
def elu_kernel(x, y, count, alpha, BLOCK: tl.constexpr):
    places = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    value = tl.load(x + places, mask=places < count)
    result = tl.where(value > 0, value, alpha * libdevice.expm1(value))
    tl.store(y + places, result, mask=places < count)


class Elu(Solution):
    def __init__(self, alpha=1.0):
        super().__init__()
        self.alpha = alpha

    def forward(self, x):
        x, count = dense(x), x.numel()
        y = x if self.faulty else torch.empty_like(x)
        elu_kernel[lambda meta: (triton.cdiv(count, meta["BLOCK"]),)](x, y, count, self.alpha)
        return y
