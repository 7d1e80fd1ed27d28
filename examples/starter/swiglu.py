"""A Triton kernel, and the PyTorch that says what it should do. Put yours in their place.

With no GPU, kerndiff runs the kernel in Triton's interpreter.
"""

import torch
import triton
import triton.language as tl


def reference(gate, up):
    return torch.nn.functional.silu(gate) * up


@triton.jit
def swiglu_kernel(y_ptr, gate_ptr, up_ptr, count, BLOCK: tl.constexpr):
    places = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    inside = places < count
    gate = tl.load(gate_ptr + places, mask=inside).to(tl.float32)
    up = tl.load(up_ptr + places, mask=inside).to(tl.float32)
    tl.store(y_ptr + places, gate * tl.sigmoid(gate) * up, mask=inside)


def kernel(gate, up):
    gate, up = gate.contiguous(), up.contiguous()  # either may be transposed, sliced or broadcast
    y = torch.empty_like(gate)
    swiglu_kernel[(triton.cdiv(y.numel(), 1024),)](y, gate, up, y.numel(), BLOCK=1024)
    return y
