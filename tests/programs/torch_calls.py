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
#: relu n=12 count=1
#: relu_grad n=12 count=1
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

back(F.softmax(tensor(2, 3, 8), -1) + F.log_softmax(tensor(8), 0))
#: softmax rows=6 cols=8 count=1
#: softmax_grad rows=6 cols=8 count=1
#: log_softmax rows=1 cols=8 count=1
#: log_softmax_grad rows=1 cols=8 count=1

back(F.layer_norm(tensor(2, 3, 4), (3, 4), tensor(3, 4), torch.rand(3, 4), 1e-6))
#: layer_norm rows=2 cols=12 eps=1e-06 with=weight+bias count=1
#: layer_norm_grad rows=2 cols=12 eps=1e-06 with=weight+bias+dweight count=1

back(F.rms_norm(tensor(2, 4), (4,), eps=1e-5) + F.group_norm(tensor(2, 4, 1), 2)[..., 0])
#: rms_norm rows=2 cols=4 count=1
#: rms_norm_grad rows=2 cols=4 count=1
#: group_norm batch=2 channels=4 length=1 groups=2 count=1
#: group_norm_grad batch=2 channels=4 length=1 groups=2 count=1

back(F.gelu(F.silu(tensor(5)), approximate="tanh"))
F.softplus(F.gelu(torch.rand(5).sigmoid().tanh_()))
#: silu n=5 count=1
#: silu_grad n=5 count=1
#: gelu_tanh n=5 count=1
#: gelu_tanh_grad n=5 count=1
#: sigmoid n=5 count=1
#: tanh n=5 count=1
#: gelu n=5 count=1
#: softplus n=5 count=1

back(F.linear(torch.rand(2, 3, 4), tensor(5, 4), tensor(5)).add_(1))
#: linear m=6 k=4 n=5 with=bias count=1
#: linear_grad m=6 k=4 n=5 with=bias+dbias without=dx count=1

back(tensor(2, 1, 3, 4) @ tensor(3, 4, 5) + torch.bmm(tensor(6, 3, 4), tensor(6, 4, 5)).sum())
#: matmul batch=6 m=3 k=4 n=5 count=2
#: matmul_grad batch=6 m=3 k=4 n=5 count=2

back(torch.addmm(tensor(5), tensor(3, 4), tensor(4, 5), alpha=2))
#: gemm m=3 k=4 n=5 alpha=2 beta=1 count=1
#: gemm_grad m=3 k=4 n=5 alpha=2 beta=1 count=1

q, k = tensor(2, 4, 3, 16), tensor(2, 2, 5, 16)
back(F.scaled_dot_product_attention(q, k, k, is_causal=True, enable_gqa=True))
#: attention batch=2 heads=4 q_len=3 dim=16 kv_heads=2 kv_len=5 causal=1 count=1
#: attention_grad batch=2 heads=4 q_len=3 dim=16 kv_heads=2 kv_len=5 causal=1 count=1

with torch.inference_mode():
    for scale in (None, 0.25):
        F.scaled_dot_product_attention(k, k, k, torch.ones(5, 5, dtype=torch.bool), scale=scale)
    torch.rand(3, 4).mm(torch.rand(4, 2))
#: attention batch=2 heads=2 q_len=5 dim=16 with=mask count=2
#: matmul m=3 k=4 n=2 count=1

back(F.cross_entropy(tensor(3, 7), torch.tensor([0, 6, 2])))
#: cross_entropy rows=3 cols=7 count=1
#: cross_entropy_grad rows=3 cols=7 count=1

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
F.softmax(torch.rand(2, 2), 0)
F.scaled_dot_product_attention(k, k, k, dropout_p=0.5)
torch.rand(2).half()
