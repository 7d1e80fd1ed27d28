"""Triton kernels of the usual kinds. With no GPU, kerndiff runs them in Triton's interpreter."""

import torch
import triton
import triton.language as tl


@triton.jit
def softmax_kernel(y_ptr, x_ptr, cols, BLOCK: tl.constexpr):
    places = tl.program_id(0) * cols + tl.arange(0, BLOCK)
    inside = tl.arange(0, BLOCK) < cols
    x = tl.load(x_ptr + places, mask=inside, other=-float("inf")).to(tl.float32)
    powers = tl.exp(x - tl.max(x, 0))
    tl.store(y_ptr + places, powers / tl.sum(powers, 0), mask=inside)


def softmax(x):
    assert x.is_cuda
    x = x.contiguous()
    y = torch.empty(x.shape, dtype=x.dtype, device="cuda")
    softmax_kernel[(x.shape[0],)](y, x, x.shape[1], BLOCK=triton.next_power_of_2(x.shape[1]))
    return y


@triton.jit
def norm_kernel(y_ptr, x_ptr, w_ptr, b_ptr, mean_ptr, rstd_ptr, cols, eps, BLOCK: tl.constexpr):
    row, at = tl.program_id(0), tl.arange(0, BLOCK)
    inside = at < cols
    x = tl.load(x_ptr + row * cols + at, mask=inside, other=0.0).to(tl.float32)
    mean = tl.sum(x, 0) / cols
    centred = tl.where(inside, x - mean, 0.0)
    rstd = 1 / tl.sqrt(tl.sum(centred * centred, 0) / cols + eps)
    tl.store(mean_ptr + row, mean)
    tl.store(rstd_ptr + row, rstd)
    y = centred * rstd * tl.load(w_ptr + at, mask=inside) + tl.load(b_ptr + at, mask=inside)
    tl.store(y_ptr + row * cols + at, y, mask=inside)


@triton.jit
def norm_backward_kernel(
    dx_ptr, dw_ptr, db_ptr, dy_ptr, x_ptr, w_ptr, mean_ptr, rstd_ptr, cols, BLOCK: tl.constexpr
):
    row, at = tl.program_id(0), tl.arange(0, BLOCK)
    inside = at < cols
    x = tl.load(x_ptr + row * cols + at, mask=inside, other=0.0).to(tl.float32)
    dy = tl.load(dy_ptr + row * cols + at, mask=inside, other=0.0).to(tl.float32)
    rstd = tl.load(rstd_ptr + row)
    normal = tl.where(inside, (x - tl.load(mean_ptr + row)) * rstd, 0.0)
    scaled = dy * tl.load(w_ptr + at, mask=inside, other=0.0)
    along, across = tl.sum(normal * scaled, 0) / cols, tl.sum(scaled, 0) / cols
    tl.store(dx_ptr + row * cols + at, (scaled - normal * along - across) * rstd, mask=inside)
    tl.atomic_add(dw_ptr + at, dy * normal, mask=inside)
    tl.atomic_add(db_ptr + at, dy, mask=inside)


class LayerNorm(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x, weight, bias, eps=1e-5):
        x, weight, bias = x.contiguous(), weight.contiguous(), bias.contiguous()
        (rows, cols), y = x.shape, torch.empty_like(x)
        mean, rstd = torch.empty(2, rows, device=x.device)
        block = triton.next_power_of_2(cols)
        norm_kernel[(rows,)](y, x, weight, bias, mean, rstd, cols, eps, BLOCK=block)
        ctx.save_for_backward(x, weight, mean, rstd)
        return y

    @staticmethod
    def backward(ctx, dy):
        x, weight, mean, rstd = ctx.saved_tensors
        (rows, cols), dx = x.shape, torch.empty_like(x)
        dw, db = torch.zeros(2, cols, device=x.device)
        block = triton.next_power_of_2(cols)
        norm_backward_kernel[(rows,)](
            dx, dw, db, dy.contiguous(), x, weight, mean, rstd, cols, block
        )
        return dx, dw.to(x.dtype), db.to(x.dtype), None


@triton.autotune(
    [triton.Config({"TILE": 32, "DEPTH": 16}), triton.Config({"TILE": 16, "DEPTH": 64})],
    key=["m", "n", "k"],
)
@triton.jit
def matmul_kernel(c_ptr, a_ptr, b_ptr, m, n, k, TILE: tl.constexpr, DEPTH: tl.constexpr):
    rows = (tl.program_id(0) * TILE + tl.arange(0, TILE))[:, None]
    cols = (tl.program_id(1) * TILE + tl.arange(0, TILE))[None, :]
    total = tl.zeros((TILE, TILE), tl.float32)
    for start in range(0, k, DEPTH):
        at = start + tl.arange(0, DEPTH)
        a = tl.load(a_ptr + rows * k + at[None, :], mask=(rows < m) & (at[None, :] < k), other=0.0)
        b = tl.load(b_ptr + at[:, None] * n + cols, mask=(at[:, None] < k) & (cols < n), other=0.0)
        total = tl.dot(a, b, total, input_precision="ieee")
    tl.store(c_ptr + rows * n + cols, total, mask=(rows < m) & (cols < n))


def matmul(a, b):
    (m, k), n = a.shape, b.shape[1]
    c = a.new_empty(m, n)

    def grid(config):
        return triton.cdiv(m, config["TILE"]), triton.cdiv(n, config["TILE"])

    matmul_kernel[grid](c, a.contiguous(), b.contiguous(), m, n, k)
    return c


@triton.jit
def attention_kernel(o_ptr, q_ptr, k_ptr, v_ptr, length, dim, scale, DIM: tl.constexpr):
    TILE: tl.constexpr = 16
    rows, at = tl.program_id(0) * TILE + tl.arange(0, TILE), tl.arange(0, DIM)[None, :]
    first = tl.program_id(1) * length * dim + at
    own = (rows[:, None] < length) & (at < dim)
    q = tl.load(q_ptr + first + rows[:, None] * dim, mask=own, other=0.0)
    peak, total = tl.full((TILE,), -float("inf"), tl.float32), tl.zeros((TILE,), tl.float32)
    result = tl.zeros((TILE, DIM), tl.float32)
    for start in range(0, (tl.program_id(0) + 1) * TILE, TILE):
        keys = start + tl.arange(0, TILE)
        there = (keys[:, None] < length) & (at < dim)
        k = tl.load(k_ptr + first + keys[:, None] * dim, mask=there, other=0.0)
        v = tl.load(v_ptr + first + keys[:, None] * dim, mask=there, other=0.0)
        scores = tl.dot(q, tl.trans(k), input_precision="ieee") * scale * 1.4426950408889634
        scores = tl.where(keys[None, :] <= rows[:, None], scores, -float("inf"))
        higher = tl.maximum(peak, tl.max(scores, 1))
        weights, decay = tl.exp2(scores - higher[:, None]), tl.exp2(peak - higher)
        result = result * decay[:, None] + tl.dot(weights.to(v.dtype), v, input_precision="ieee")
        peak, total = higher, total * decay + tl.sum(weights, 1)
    tl.store(o_ptr + first + rows[:, None] * dim, result / total[:, None], mask=own)


def attention(q, k, v, is_causal=True):
    batch, heads, length, dim = q.shape
    assert is_causal
    assert dim in (16, 32, 64, 128)
    q, k, v = q.contiguous(), k.contiguous(), v.contiguous()
    o = torch.empty_like(q)
    grid = triton.cdiv(length, 16), batch * heads
    attention_kernel[grid](o, q, k, v, length, dim, dim**-0.5, DIM=dim)
    return o
