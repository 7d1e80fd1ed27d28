"""What the Triton solutions share."""

import torch
import triton
import triton.language as tl


def checked(x):
    assert x.is_cuda and x.dtype == torch.float32, "takes f32 tensors on the GPU"
    return x


def dense(x):
    return checked(x).contiguous()


def blocks(count, size):
    return (triton.cdiv(count, size),)


@triton.jit
def relu(x):
    return tl.where(x < 0, 0.0, x)


@triton.jit
def gelu(x):
    return 0.5 * x * (1 + tl.erf(x * 0.7071067811865476))


@triton.jit
def tile(base, rows, columns, row_stride, column_stride, height, width):
    """Part of a matrix, with zeros beyond its edges."""
    inside = (rows[:, None] < height) & (columns[None, :] < width)
    places = rows[:, None] * row_stride + columns[None, :] * column_stride
    return tl.load(base + places, mask=inside, other=0.0)


@triton.jit
def store_tile(base, values, rows, columns, height, width):
    inside = (rows[:, None] < height) & (columns[None, :] < width)
    tl.store(base + rows[:, None] * width + columns[None, :], values, mask=inside)
