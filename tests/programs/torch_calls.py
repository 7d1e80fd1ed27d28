"""A program for the recorder. Each `#:` line is one that its workload must have, and no other."""

import threading

import torch
import torch.nn.functional as F


def tensor(*shape, last=False):
    x = torch.rand(shape)
    return (x.contiguous(memory_format=torch.channels_last) if last else x).requires_grad_()


def back(y):
    y.sum().backward()


torch.manual_seed(0)
for _ in range(2):
    back(F.conv2d(tensor(2, 4, 9, 8), tensor(6, 2, 3, 2), tensor(6), (2, 1), (1, 0), (1, 2), 2))
#: conv nchw n=2 c=4 size=9x8 m=6 groups=2 kernel=3x2 stride=2x1 dilation=1x2 pad=1:1x0:0
#:   bias=random:1 count=2
#: conv_grad_input nchw n=2 c=4 size=9x8 m=6 groups=2 kernel=3x2 stride=2x1 dilation=1x2
#:   pad=1:1x0:0 count=2
#: conv_grad_weight nchw n=2 c=4 size=9x8 m=6 groups=2 kernel=3x2 stride=2x1 dilation=1x2
#:   pad=1:1x0:0 count=2

back(F.conv2d(tensor(1, 3, 5, 5, last=True).detach(), tensor(2, 3, 3, 3)))
#: conv nhwc n=1 c=3 size=5x5 m=2 groups=1 kernel=3x3 stride=1x1 pad=valid count=1
#: conv_grad_weight nhwc n=1 c=3 size=5x5 m=2 groups=1 kernel=3x3 stride=1x1 pad=valid count=1

back(F.conv_transpose1d(tensor(1, 4, 5), tensor(4, 3, 3), None, 2, 1, 1))
#: conv_grad_input nchw n=1 c=3 size=10 m=4 groups=1 kernel=3 stride=2 pad=1:1 count=1
#: conv nchw n=1 c=3 size=10 m=4 groups=1 kernel=3 stride=2 pad=1:1 count=1
#: conv_grad_weight nchw n=1 c=3 size=10 m=4 groups=1 kernel=3 stride=2 pad=1:1 count=1

F.conv_transpose1d(tensor(1, 1, 4), tensor(1, 1, 2), padding=1, output_padding=1, dilation=2)
#: conv_grad_input nchw n=1 c=1 size=5 m=1 groups=1 kernel=2 stride=1 dilation=2 pad=1:0 count=1

back(F.conv1d(tensor(1, 1, 6), torch.rand(1, 1, 4), padding="same"))
#: pad nchw shape=1x1x6 pad=0:0x0:0x0:1 mode=constant value=0 count=1
#: pad_grad nchw shape=1x1x6 pad=0:0x0:0x0:1 mode=constant count=1
#: conv nchw n=1 c=1 size=7 m=1 groups=1 kernel=4 stride=1 pad=1:1 count=1
#: conv_grad_input nchw n=1 c=1 size=7 m=1 groups=1 kernel=4 stride=1 pad=1:1 count=1

back(F.max_pool2d(tensor(1, 2, 7, 7, last=True), 3, 2, 1, ceil_mode=True))
#: maxpool nhwc n=1 c=2 size=7x7 kernel=3x3 stride=2x2 pad=1:1x1:1 ceil=1 count=1
#: maxpool_grad nhwc n=1 c=2 size=7x7 kernel=3x3 stride=2x2 pad=1:1x1:1 ceil=1 count=1

back(F.max_pool1d(tensor(3, 8), 2).relu_())
#: maxpool nchw n=1 c=3 size=8 kernel=2 stride=2 pad=valid count=1
#: maxpool_grad nchw n=1 c=3 size=8 kernel=2 stride=2 pad=valid count=1

back(F.max_pool3d(tensor(1, 1, 4, 4, 4), 2, return_indices=True)[0])
#: maxpool_argmax nchw n=1 c=1 size=4x4x4 kernel=2x2x2 stride=2x2x2 pad=valid count=1
#: maxpool_grad_argmax nchw n=1 c=1 size=4x4x4 kernel=2x2x2 stride=2x2x2 pad=valid count=1

back(F.avg_pool2d(tensor(1, 1, 6, 6), 3, 1, 1))
#: avgpool nchw n=1 c=1 size=6x6 kernel=3x3 stride=1x1 pad=1:1x1:1 count_pad=1 count=1
#: avgpool_grad nchw n=1 c=1 size=6x6 kernel=3x3 stride=1x1 pad=1:1x1:1 count_pad=1 count=1

back(F.adaptive_avg_pool2d(tensor(2, 3, 7, 7), 1))
#: adaptive_avgpool nchw n=2 c=3 size=7x7 out=1x1 count=1
#: adaptive_avgpool_grad nchw n=2 c=3 size=7x7 out=1x1 count=1

back(F.adaptive_max_pool2d(tensor(1, 1, 7, 5), (3, None)))
#: adaptive_maxpool_argmax nchw n=1 c=1 size=7x5 out=3x5 count=1
#: adaptive_maxpool_grad_argmax nchw n=1 c=1 size=7x5 out=3x5 count=1

F.pad(torch.ones(2, 2, dtype=torch.int64), (3, 4, 1, 2), value=7)
#: pad i64 nchw shape=2x2 pad=1:2x3:4 mode=constant value=7 count=1

back(F.pad(tensor(1, 2, 4), (1, 2), "circular"))
#: pad nchw shape=1x2x4 pad=0:0x0:0x1:2 mode=wrap count=1
#: pad_grad nchw shape=1x2x4 pad=0:0x0:0x1:2 mode=wrap count=1

with torch.inference_mode():
    F.conv1d(F.pad(torch.rand(1, 1, 4), (2, 0), "replicate"), torch.rand(1, 1, 3))
#: pad nchw shape=1x1x4 pad=0:0x0:0x2:0 mode=edge count=1
#: conv nchw n=1 c=1 size=6 m=1 groups=1 kernel=3 stride=1 pad=valid count=1

with torch.autocast("cpu"):
    F.conv1d(torch.rand(1, 1, 3), torch.rand(1, 1, 3))
#: conv bf16 nchw n=1 c=1 size=3 m=1 groups=1 kernel=3 stride=1 pad=valid count=1

thread = threading.Thread(target=lambda: back(F.pad(tensor(1, 1, 3), (1, 1), "reflect")))
thread.start()
thread.join()
#: pad nchw shape=1x1x3 pad=0:0x0:0x1:1 mode=reflect count=1
#: pad_grad nchw shape=1x1x3 pad=0:0x0:0x1:1 mode=reflect count=1

samples = [torch.rand(3)] * 40
loader = torch.utils.data.DataLoader(
    samples,
    num_workers=2,
    multiprocessing_context="fork",
    collate_fn=lambda batch: len(F.pad(batch[0], (0, 1))),
)
print(sum(loader))
#: pad nchw shape=3 pad=0:1 mode=constant value=0 count=40

F.avg_pool2d(tensor(1, 1, 2, 2), 2, divisor_override=3)
F.avg_pool2d(torch.ones(1, 1, 2, 2, dtype=torch.int64), 2)
F.pad(tensor(3), (-1, 0))
F.max_pool2d(torch.empty(1, 1, 2, 2, device="meta"), 2)
torch.rand(2).half()
