"""The tracer, on references that are checked against themselves. A wrong formula would show as a
dispute. test_frameworks.py runs these where PyTorch is installed."""

import math

import kerndiff
import pytest
import torch
import torch.nn.functional as F


def rope(x, angles):
    out = torch.empty_like(x)
    even, odd = x[..., 0::2], x[..., 1::2]
    cos, sin = angles[:, ::2].cos(), angles[:, ::2].sin()
    out[..., 0::2] = even * cos - odd * sin
    out[..., 1::2] = even * sin + odd * cos
    return out


def causal_attention(q, k, v):
    length = q.shape[-2]
    scores = q @ k.transpose(-2, -1) / math.sqrt(q.shape[-1])
    return scores.masked_fill(torch.ones(length, length).tril() == 0, -math.inf).softmax(-1) @ v


def heads(x):
    split = x.view(*x.shape[:2], 2, x.shape[2] // 2).transpose(1, 2)
    return F.scaled_dot_product_attention(split, split, split, is_causal=True)


def in_place(x):
    y = x * 2
    y[:, 0] += 1
    return y.t().tanh_()


def norm_by_hand(x, weight):
    centred = x - x.mean(-1, keepdim=True)
    return centred / torch.sqrt((centred**2).mean(-1, keepdim=True) + 1e-5) * weight


def softmax_by_hand(x):
    powers = (x - x.max(dim=1).values.detach()[:, None]).exp()
    return powers / powers.sum(1)[:, None]


def swiglu(x):
    gate, up = x.chunk(2, dim=-1)
    return F.silu(gate) * up


def quantize(x):
    scale = x.abs().amax(-1, keepdim=True).clamp_min(1e-5) / 127
    return (x / scale).round().clamp(-128, 127).to(torch.int8), scale


def in_blocks(x):
    place = torch.arange(x.shape[1]) - 5
    return x * (place // 3) + place % -4 + torch.fmod(place, 2) + x[:, (place + 5) // 2]


REFERENCES = {
    "quantize": (quantize, "m n"),
    "whole": (lambda x, y: (x.floor(), x.ceil(), x.frac(), x.int(), x % y), "n, n"),
    "extremes": (lambda x, y: (x.fmax(y), x.fmin(y), x.hypot(y.abs() + 1)), "n, n"),
    "blocks": (in_blocks, "m n"),
    "rope": (rope, "b s d, s d"),
    "attention": (causal_attention, "b s d, b s d, b s d"),
    "heads": (heads, "b s d"),
    "in_place": (in_place, "m n"),
    "norm": (norm_by_hand, "m n, n"),
    "softmax": (softmax_by_hand, "m n"),
    "swiglu": (swiglu, "m n"),
    "einsum": (lambda a, b: torch.einsum("bik,jk->bji", a, b), "b i k, j k"),
    "unbiased": (lambda x: (x.sum(1) / (x.shape[1] - 1), x.std(0)), "m n"),
    "log_sum": (lambda x: x.exp().sum(-1).log() + x.norm(dim=-1), "m n"),
    "several": (lambda x: (*x.max(1), x.min(), torch.stack(x.unbind(0)[:2], 1)), "3 n"),
    "products": (lambda x: x.cumprod(1) + x.prod(0), "m n"),
    "moves": (lambda x: torch.cat([x.roll(2, 1), x.flip(0)[:, 1:]], 1).repeat(2, 1), "m n"),
    "pieces": (lambda x: F.elu(x) + F.hardswish(x) + F.softplus(x, 2) + x.clamp(-1, 2), "n"),
    "constants": (lambda x: x * torch.tensor([1.0, -2, 3]) + torch.arange(3) / 7, "m 3"),
    "rounded": (lambda a, b: (a.bfloat16() * b.bfloat16()).float(), "n, n"),
    "scalar": (lambda x, s: F.mse_loss(x * s, x), "m n, "),
    "conv": (lambda x, w: F.conv1d(x, w, stride=2, padding=1, dilation=2), "n c l, m c 3"),
    "depthwise": (lambda x, w: F.conv2d(x, w, groups=x.shape[1]), "n c h w, c 1 2 3"),
    "transposed": (lambda x, w: F.conv_transpose1d(x, w, None, 3, 1, 1), "n c l, c m 2"),
    "pools": (
        lambda x: F.avg_pool2d(x, 3, 2, 1, True, False) + F.max_pool2d(x, 3, 2, 1, 1, True),
        "n c h w",
    ),
    "adaptive": (lambda x: F.adaptive_avg_pool1d(x, 3) + F.adaptive_max_pool1d(x, 3), "n c l"),
    "pads": (
        lambda x: F.pad(F.pad(x, (1, 1), "reflect"), (2, 0), value=3).unfold(2, 3, 2),
        "n c l",
    ),
    "norms": (lambda x: F.group_norm(x, 2) + F.rms_norm(x, x.shape[-1:], eps=0.1), "n c l"),
}


@pytest.mark.parametrize("name", REFERENCES)
def test_a_reference_is_inside_its_own_formula(name):
    function, shapes = REFERENCES[name]
    shapes += "," * shapes.endswith(" ")
    summary = kerndiff.check(
        function, like=function, shapes=shapes, runs=60, seed=1, values="ordinary"
    )
    assert summary.cases > 25, summary.text
    assert summary.disputed == 0, summary.text


PLACES = torch.tensor([0, 9, 3, 3, 1, 2])
BYTES = torch.arange(-128, 128).view(32, 8).char()
WITH_INTEGERS = {
    "one_hot": (lambda x, t: x - F.one_hot(t, x.shape[1]), (torch.ones(6, 10), PLACES)),
    "index_add": (
        lambda out, at, x: out.index_add(1, at, x, alpha=2),
        (torch.ones(7, 10), PLACES, torch.ones(7, 6)),
    ),
    "scatter_add": (
        lambda out, at, x: out.scatter_add(0, at, x),
        (torch.ones(10, 7), PLACES[:, None].expand(6, 7), torch.ones(6, 7)),
    ),
    "nibbles": (lambda x, w: x * (w & 15) + (w >> 4) + (w & 0x30), (torch.ones(32, 8), BYTES)),
    "shifts": (
        lambda x, w: x * ((w[..., None] >> torch.arange(0, 8, 2)) & 3).sum(-1),
        (torch.ones(32, 8), BYTES),
    ),
}


@pytest.mark.parametrize("name", WITH_INTEGERS)
def test_a_reference_with_integers_passes_and_its_near_miss_does_not(name):
    function, example = WITH_INTEGERS[name]
    flags = {"like": function, "example": example, "runs": 100, "seed": 1, "values": "ordinary"}
    summary = kerndiff.check(function, **flags)
    assert (summary.cases > 80, summary.disputed) == (True, 0), summary.text
    with pytest.raises(kerndiff.Findings):
        kerndiff.check(lambda x, *rest: function(x, rest[0] // 2, *rest[1:]), **flags)


def test_halves_must_round_to_even():
    def away(x):
        return (x.abs() + 0.5).floor().copysign(x).clamp(-128, 127).to(torch.int8)

    with pytest.raises(kerndiff.Findings, match=r"=-?[02468]\.5\n"):
        kerndiff.check(away, like=lambda x: x.round().clamp(-128, 127).char(), runs=600, seed=1)


def test_a_softmax_and_a_variance_are_known_when_spelled_out():
    def lacks_eps(x, weight):
        return F.layer_norm(x, x.shape[-1:], weight, eps=1e-4)

    for wrong, reference, shapes, primitive in (
        (lambda x: x.softmax(0), softmax_by_hand, "m n", "softmax(x, 1)"),
        (lacks_eps, norm_by_hand, "m n, n", "variance(x, 1"),
    ):
        with pytest.raises(kerndiff.Findings) as raised:
            kerndiff.check(wrong, like=reference, shapes=shapes, seed=1, fail_fast=True)
        assert primitive in raised.value.findings[0]["case"]


def test_an_example_gives_types_other_arguments_and_the_range_of_integers():
    def loss(logits, target, weight, smoothing):
        assert (logits.dtype, weight.dtype, smoothing) == (torch.float16, torch.float32, 0.5)
        return F.cross_entropy(logits.float(), target, reduction="none") * weight * smoothing

    example = torch.randn(6, 10).half(), torch.randint(10, (6,)), torch.rand(6), 0.5
    summary = kerndiff.check(loss, like=loss, example=example, runs=100, seed=1, values="ordinary")
    assert (summary.cases > 80, summary.disputed) == (True, 0), summary.text


def test_where_is_a_condition_in_python():
    def total(x):
        return x[:, : x.shape[1] // 4 * 4].sum(1) + (x.shape[0] > 8)

    flags = {"like": lambda x: x.sum(1), "shapes": "m n", "runs": 100, "seed": 1}
    assert kerndiff.check(total, where="n // 4 * 4 == n and 1 < m <= 8", **flags).cases > 50
    with pytest.raises(kerndiff.Findings):
        kerndiff.check(total, where="m in (2, 3)", **flags)
    with pytest.raises(ValueError, match="no size is named k"):
        kerndiff.check(total, where="k > 1", **flags)


@pytest.mark.parametrize(
    ("reference", "cause"),
    [
        (lambda x: x.sort().values, "uses sort"),
        (lambda x: F.dropout(x), "random"),
        (lambda x: x if x.sum() > 0 else -x, "reads a tensor's value"),
        (lambda x: x.topk(2).values, "uses topk"),
    ],
)
def test_what_cannot_be_traced_is_named(reference, cause):
    with pytest.raises(kerndiff.CannotCheck, match=cause):
        kerndiff.check(reference, like=reference, shapes="m n", runs=10)


def test_a_finding_does_not_stand_where_the_reference_is_wrong_too():
    def naive(x):
        return x.exp() / x.exp().sum(-1, keepdim=True)

    summary = kerndiff.check(naive, like=naive, shapes="m n", runs=200, seed=1)
    assert summary.disputed > 0
    assert "the reference too was wrong" in summary.text
    with pytest.raises(kerndiff.Findings):
        kerndiff.check(naive, like=torch.softmax, runs=200, seed=1, fail_fast=True)
