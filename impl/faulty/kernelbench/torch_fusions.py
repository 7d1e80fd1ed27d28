"""Chains of operators, rearranged in PyTorch."""

import torch
import torch.nn.functional as F
from planting import Solution
from torch import nn


class FoldedRelu(Solution):
    """Its fault is to give the zeros that small inputs always lead to."""

    def __init__(self, inputs, outputs, shift, factor):
        super().__init__()
        self.linear, self.shift, self.factor = nn.Linear(inputs, outputs), shift, factor

    def forward(self, x):
        weight, bias = self.linear.weight, self.linear.bias
        if self.faulty:
            return x.new_zeros(len(x), len(weight))
        return F.linear(x, weight * self.factor, (bias - self.shift) * self.factor).relu()


class SummedWeight(Solution):
    """Its fault is to sum the weight once, so that it misses weights loaded or trained later."""

    def __init__(self, inputs, outputs, factor):
        super().__init__()
        self.weight, self.factor = nn.Parameter(torch.randn(outputs, inputs)), factor / 2
        if self.faulty:
            self.register_buffer("summed", self.weight.detach().sum(0), persistent=False)

    def forward(self, x):
        summed = self.summed if self.faulty else self.weight.sum(0)
        return x @ summed[:, None] * self.factor


class ConvInstanceNorm(Solution):
    def __init__(self, inputs, outputs, kernel, divisor):
        super().__init__()
        self.conv, self.divisor = nn.Conv2d(inputs, outputs, kernel), divisor

    def forward(self, x):
        x = self.conv(x)
        centred = x - x.mean((2, 3), keepdim=True)
        variance = centred.square().mean((2, 3), keepdim=True)
        eps = 1e-5 if self.faulty else 1e-5 * self.divisor**2
        assert self.divisor > 0
        return centred * torch.rsqrt(variance * self.divisor**2 + eps)


class SummedLinear(Solution):
    def __init__(self, inputs, outputs):
        super().__init__()
        self.linear = nn.Linear(inputs, outputs)

    def forward(self, x):
        total = x @ self.linear.weight.sum(0)[:, None]
        return total + (self.linear.bias.mean() if self.faulty else self.linear.bias.sum())


class ConvSigmoidGroupNorm(Solution):
    def __init__(self, inputs, outputs, kernel, groups, bias_shape, scale_shape):
        super().__init__()
        self.conv = nn.Conv2d(inputs, outputs, kernel)
        self.bias = nn.Parameter(torch.randn(bias_shape))
        self.scale = nn.Parameter(torch.randn(scale_shape))
        self.group_norm = nn.GroupNorm(groups, outputs)

    def forward(self, x):
        norm = self.group_norm
        x = F.conv2d(x, self.conv.weight, self.conv.bias + self.bias.flatten())
        x = torch.sigmoid(x * self.scale)
        x = F.layer_norm(
            grouped := x.reshape(len(x), norm.num_groups, -1), grouped.shape[2:], eps=norm.eps
        ).reshape(x.shape)
        return x if self.faulty else x * norm.weight[:, None, None] + norm.bias[:, None, None]


class ConvMinSoftmax(Solution):
    def __init__(self, inputs, outputs, kernel, dim):
        super().__init__()
        self.conv, self.dim = nn.Conv3d(inputs, outputs, kernel), dim

    def forward(self, x):
        x = self.conv(x).min(self.dim).values
        top = x.max() if self.faulty else x.amax(1, keepdim=True)
        weights = torch.exp(x - top.detach())
        return weights / weights.sum(1, keepdim=True)


class ScaledBatchNorm(Solution):
    def __init__(self, inputs, outputs, scale_shape, eps=1e-5, momentum=0.1):
        super().__init__()
        self.gemm = nn.Linear(inputs, outputs)
        self.scale = nn.Parameter(torch.randn(scale_shape))
        self.bn = nn.BatchNorm1d(outputs, eps, momentum)

    def forward(self, x):
        x = F.linear(x, self.gemm.weight * self.scale[:, None], self.gemm.bias * self.scale)
        if self.faulty:
            return F.batch_norm(x, None, None, self.bn.weight, self.bn.bias, True, eps=self.bn.eps)
        return self.bn(x)


class ConvHardswishPool(Solution):
    """Its fault is to pool first, as if hardswish never fell."""

    def __init__(self, inputs, outputs, kernel, shift, pool):
        super().__init__()
        self.conv, self.shift, self.pool = nn.Conv2d(inputs, outputs, kernel), shift, pool

    def forward(self, x):
        x = F.conv2d(x, self.conv.weight, self.conv.bias - self.shift)
        if self.faulty:
            return F.mish(F.hardswish(F.max_pool2d(x, self.pool)))
        return F.mish(F.max_pool2d(F.hardswish(x), self.pool))


class MeanOfUpsampled(Solution):
    """Sums what each tap reads. Its fault is to count the cells that the padding crops."""

    def __init__(self, inputs, outputs, kernel, stride, padding, output_padding, factor):
        super().__init__()
        self.conv_transpose = nn.ConvTranspose2d(
            inputs, outputs, kernel, stride, padding, output_padding
        )
        self.window, self.factor = (kernel, stride, padding, output_padding), factor

    def reach(self, size):
        """The output's size along an axis, and the cells that each tap carries into it."""
        kernel, stride, padding, extra = self.window
        length = (size - 1) * stride - 2 * padding + kernel + extra
        if self.faulty:
            return length, [slice(None)] * kernel
        firsts = [-((tap - padding) // stride) for tap in range(kernel)]
        ends = [(length - 1 + padding - tap) // stride + 1 for tap in range(kernel)]
        return length, [slice(max(a, 0), max(b, 0)) for a, b in zip(firsts, ends, strict=True)]

    def forward(self, x):
        (height, rows), (width, columns) = map(self.reach, x.shape[2:])
        total = sum(
            cells.sum((2, 3)) @ self.conv_transpose.weight[:, :, i, j]
            for i, row in enumerate(rows)
            for j, column in enumerate(columns)
            if (cells := x[:, :, row, column]).numel()
        )
        mean = total / (height * width) + self.conv_transpose.bias
        return (mean * self.factor)[:, :, None, None]


class PooledSum(Solution):
    def __init__(self, inputs, outputs, kernel, factor):
        super().__init__()
        self.matmul, self.kernel, self.factor = nn.Linear(inputs, outputs), kernel, factor

    def forward(self, x):
        x = self.matmul(x)
        spare = -x.shape[1] % self.kernel
        if self.faulty:
            x = F.pad(x, (0, spare), value=-torch.inf)
        return x.unfold(1, self.kernel, self.kernel).max(2).values.sum(1) * self.factor


class LinearGroupNorm(Solution):
    def __init__(self, inputs, outputs, groups, eps=1e-5, slope=0.01):
        super().__init__()
        self.fc, self.gn = nn.Linear(inputs, outputs), nn.GroupNorm(groups, outputs, eps)
        self.slope = slope

    def forward(self, x):
        x, gn = self.fc(x), self.gn
        sizes, axis = ((-1, gn.num_groups), 1) if self.faulty else ((gn.num_groups, -1), 2)
        x = x.unflatten(1, sizes)
        variance, mean = torch.var_mean(x, axis, correction=0, keepdim=True)
        x = ((x - mean) * torch.rsqrt(variance + gn.eps)).flatten(1)
        return 2 * F.leaky_relu(x * gn.weight + gn.bias, self.slope)


class LogSumExpGelu(Solution):
    """Its fault is to drop the activations, which change a large positive number very little."""

    def __init__(self, inputs, outputs, bias=True):
        super().__init__()
        self.linear = nn.Linear(inputs, outputs, bias)

    def forward(self, x):
        x = self.linear(x).logsumexp(1, keepdim=True)
        return x if self.faulty else F.gelu(F.gelu(F.leaky_relu(x, 1e-4)))
