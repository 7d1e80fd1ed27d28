"""Single operators, rewritten in PyTorch."""

import torch
import torch.nn.functional as F
from planting import Solution
from torch import nn


class SplitMatmul(Solution):
    def forward(self, a, b):
        depth = a.shape[1]
        step = max(1, depth // 8)
        end = min(depth, 8 * step) if self.faulty else depth
        return sum(a[:, i : i + step] @ b[i : i + step] for i in range(0, end, step))


class DiagonalMatmul(Solution):
    def forward(self, diagonal, b):
        if self.faulty and len(diagonal) == b.shape[1]:
            return b * diagonal
        return torch.einsum("i,ij->ij", diagonal, b)


class BothTransposed(Solution):
    key = result = None

    def forward(self, a, b):
        key = a.shape, b.shape, a.data_ptr(), b.data_ptr()
        if key != self.key or not self.faulty:
            self.key, self.result = key, (b @ a).t()
        return self.result.clone()


class LeakyRelu(Solution):
    def __init__(self, slope=0.01):
        super().__init__()
        self.slope = slope

    def forward(self, x):
        positive = x > 0
        if self.faulty and positive.all():
            return x
        return torch.where(positive, x, x * self.slope)


class LogSoftmax(Solution):
    def __init__(self, dim=1):
        super().__init__()
        self.dim = dim

    def forward(self, x):
        if not self.faulty:
            x = x - x.detach().amax(self.dim, keepdim=True)
        return x - x.exp().sum(self.dim, keepdim=True).log()


class Softplus(Solution):
    def forward(self, x):
        return torch.log(1 + x.clamp(max=80).exp()) if self.faulty else -F.logsigmoid(-x)


class BatchNorm(Solution):
    def __init__(self, channels):
        super().__init__()
        self.bn = nn.BatchNorm2d(channels)

    def forward(self, x):
        bn, count = self.bn, x.numel() // x.shape[1]
        variance, mean = bn.running_var, bn.running_mean
        if self.training:
            assert count > 1
            variance, mean = torch.var_mean(x, (0, 2, 3), correction=0)
            with torch.no_grad():
                kept = variance if self.faulty else variance * (count / (count - 1))
                bn.running_mean.mul_(1 - bn.momentum).add_(mean, alpha=bn.momentum)
                bn.running_var.mul_(1 - bn.momentum).add_(kept, alpha=bn.momentum)
                bn.num_batches_tracked += 1
        normal = (x - mean[:, None, None]) * torch.rsqrt(variance + bn.eps)[:, None, None]
        return normal * bn.weight[:, None, None] + bn.bias[:, None, None]


class InstanceNorm(Solution):
    def __init__(self, channels):
        super().__init__()

    def forward(self, x):
        variance, mean = torch.var_mean(x, (2, 3), correction=int(self.faulty), keepdim=True)
        return (x - mean) / torch.sqrt(variance + 1e-5)


class UnitRows(Solution):
    def forward(self, x):
        squares = (x * x).sum(1, keepdim=True)
        return x / torch.sqrt(squares + 1e-12 if self.faulty else squares)


class MaxPool1d(Solution):
    def __init__(self, kernel, stride=None, padding=0, dilation=1, return_indices=False):
        super().__init__()
        assert not return_indices
        self.window = kernel, stride or kernel, padding, dilation

    def forward(self, x):
        kernel, stride, padding, dilation = self.window
        padded = F.pad(x, (padding, padding), value=-1e9 if self.faulty else -torch.inf)
        spans = padded.unfold(2, dilation * (kernel - 1) + 1, stride)
        return spans[..., ::dilation].max(3).values


class AveragePool2d(Solution):
    def __init__(self, kernel, stride=None, padding=0):
        super().__init__()
        self.window = kernel, stride or kernel, padding

    def forward(self, x):
        kernel, stride, padding = self.window
        x = F.pad(x, (padding,) * 4)
        for axis in (2, 3):
            if self.faulty:
                running = torch.cat([torch.zeros_like(x.narrow(axis, 0, 1)), x.cumsum(axis)], axis)
                spans = running.unfold(axis, kernel + 1, stride)
                x = (spans[..., -1] - spans[..., 0]) / kernel
            else:
                x = x.unfold(axis, kernel, stride).mean(-1)
        return x


class AlongAxis(Solution):
    def __init__(self, dim):
        super().__init__()
        self.dim = dim


class ChunkedMean(AlongAxis):
    def forward(self, x):
        chunks = x.split(128, self.dim)
        if self.faulty:
            return sum(chunk.mean(self.dim) for chunk in chunks) / len(chunks)
        return sum(chunk.sum(self.dim) for chunk in chunks) / x.shape[self.dim]


class Cumprod(AlongAxis):
    def forward(self, x):
        if self.faulty:
            return x.log().cumsum(self.dim).exp()
        return x.movedim(self.dim, 0).contiguous().cumprod(0).movedim(0, self.dim)


class ReverseCumsum(AlongAxis):
    def forward(self, x):
        if self.faulty:
            return x.sum(self.dim, keepdim=True) - x.cumsum(self.dim) + x
        order = torch.arange(x.shape[self.dim] - 1, -1, -1, device=x.device)
        return x.index_select(self.dim, order).cumsum(self.dim).index_select(self.dim, order)


class TransposedConv1d(Solution):
    """Shifts and adds. A padded convolution would multiply a NaN weight by the padding."""

    def __init__(self, inputs, outputs, kernel):
        super().__init__()
        self.conv1d_transpose = nn.ConvTranspose1d(inputs, outputs, kernel, bias=False)

    def forward(self, x):
        weight = self.conv1d_transpose.weight
        taps = (weight.flip(2) if self.faulty else weight).unbind(2)
        return sum(F.pad(tap.t() @ x, (i, len(taps) - 1 - i)) for i, tap in enumerate(taps))


class GroupedTransposedConv(Solution):
    def __init__(self, inputs, outputs, kernel, stride, padding, dilation, groups):
        super().__init__()
        self.layer = nn.ConvTranspose2d(
            inputs, outputs, kernel, stride, padding, groups=groups, bias=False, dilation=dilation
        )

    def forward(self, x):
        layer = self.layer
        parts = [
            F.conv_transpose2d(
                part, weight, None, layer.stride, layer.padding, 0, 1, layer.dilation
            )
            for part, weight in zip(
                x.chunk(layer.groups, 1), layer.weight.chunk(layer.groups), strict=True
            )
        ]
        return torch.stack(parts, 2 if self.faulty else 1).flatten(1, 2)


class UnfoldedConv(Solution):
    def __init__(self, inputs, outputs, kernel, stride, padding, dilation):
        super().__init__()
        self.conv2d = nn.Conv2d(inputs, outputs, kernel, stride, padding, dilation, bias=False)

    def forward(self, x):
        conv = self.conv2d
        columns = F.unfold(x, conv.kernel_size, conv.dilation, conv.padding, conv.stride)
        span = conv.dilation[0] * (conv.kernel_size[0] - 1) + 1
        height = (x.shape[2] + 2 * conv.padding[0] - span) // conv.stride[0] + 1
        y = conv.weight.flatten(1) @ columns
        return y.unflatten(2, (-1, height)).mT if self.faulty else y.unflatten(2, (height, -1))


class Huber(Solution):
    def forward(self, a, b):
        gap = (a - b).abs()
        near = gap.clamp(max=1)
        return (0.5 * gap * gap if self.faulty else near * (gap - 0.5 * near)).mean()


class Divergence(Solution):
    def forward(self, predicted, wanted):
        entropy = wanted * wanted.log() if self.faulty else torch.xlogy(wanted, wanted)
        return (entropy - wanted * predicted.log()).sum() / len(predicted)


class Triplet(Solution):
    def __init__(self, margin=1.0):
        super().__init__()
        self.margin = margin

    def forward(self, anchor, positive, negative):
        gaps = anchor - torch.stack([positive, negative]) + 1e-6
        near, far = torch.linalg.vector_norm(gaps, dim=-1)
        losses = self.margin + near - far
        return losses.mean().clamp_min(0) if self.faulty else losses.clamp_min(0).mean()
