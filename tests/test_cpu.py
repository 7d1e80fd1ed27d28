"""Every path of the cpu target is clean under the checker."""

import itertools
import random

import pytest

ISAS = ["isa=portable", "isa=avx2", "isa=avx512"]
BEYOND_THE_CACHE = ["isa=avx512,cache=bypass,threads=3", "isa=avx2,cache=prefetch,threads=2"]
# Threads that spin while they wait would starve a machine with fewer cores.
PASSIVE = {"OMP_WAIT_POLICY": "passive"}


def skip_if_unavailable(result):
    if result.code == 77 and "lacks" in result.out + result.err:
        pytest.skip("this processor or build lacks that path")


@pytest.mark.parametrize("path", [*ISAS, *(f"{isa},cache=bypass,threads=3" for isa in ISAS)])
def test_fuzzing_finds_nothing(kerndiff, path):
    result = kerndiff("fuzz", f"cpu:{path}", "--runs", 4000, "--seed", 1, report=True, env=PASSIVE)
    skip_if_unavailable(result)
    assert (result.code, result.findings) == (0, []), result.out
    assert result.target["cases"] > 2000
    assert result.target["version"] in path


@pytest.mark.parametrize("path", [f"{isa},cache=bypass" for isa in ISAS])
def test_the_suite_passes_with_nothing_skipped(kerndiff, path):
    result = kerndiff("conform", f"cpu:{path}", "--size", "small", report=True)
    skip_if_unavailable(result)
    assert (result.code, result.findings) == (0, []), result.out
    assert result.target["skipped"] == 0


POOLING = [
    "maxpool", "maxpool_argmax", "maxpool_grad", "maxpool_grad_argmax", "avgpool", "avgpool_grad"
]  # fmt: skip


def tuned_calls():
    """Dense f32 calls with several bands, strips and blocks, which fuzzing seldom makes."""
    chance = random.Random(1)
    values = ["nan", "-inf", "-inf", "inf", *map(str, range(-9, 3))]
    windows = [(2, 2), (3, 2), (3, 1), None]
    for op, layout, window, _ in itertools.product(POOLING, ["nchw", "nhwc"], windows, range(4)):
        c = chance.choice([3, 16, 19, 32] if layout == "nhwc" else [1, 3, 7])
        height, width = (chance.choice([3, 4, 8, 15, 17, 30, 35]) for _ in range(2))
        if window:
            kernel, stride = window
            pads = "x".join(f"{chance.randrange(kernel)}:{chance.randrange(kernel)}" for _ in "hw")
            keys = f"kernel={kernel} stride={stride} pad={pads} ceil={chance.randrange(2)}"
        else:
            c, height = chance.choice([c, 528, 2064]), 3
            keys = f"kernel={height}x{width}"
        if op.startswith("avg"):
            keys += f" count_pad={chance.randrange(2)}"
        elif op != "maxpool_grad_argmax":
            keys += " x=" + ",".join(chance.choices(values, k=2 * c * height * width))
        yield f"{op} layout={layout} n=2 c={c} size={height}x{width} {keys}"


def blocked_calls():
    """Convolutions of several blocks or groups of vectors, and padding of several parts."""
    convolutions = [
        "c=20 m=260 size=5x4 kernel=3 pad=1",
        "c=3 m=20 size=35x33 kernel=3 stride=2 pad=1",
        "c=200 m=5 size=6x5 kernel=1 stride=2",
        "c=80 m=80 groups=80 size=5x20 kernel=3 pad=1",
    ]
    for layout, dtype in [("nchw", "f32"), ("nhwc", "f32"), ("nchw", "f16"), ("nhwc", "f64")]:
        common = f"dtype={dtype} layout={layout}"
        for keys in convolutions:
            yield f"conv {common} n=2 {keys} bias=random:1"
            yield f"conv_grad_input {common} n=2 {keys}"
            yield f"conv_grad_weight {common} n=2 {keys}"
        for op, mode in itertools.product(["pad", "pad_grad"], ["reflect", "edge", "wrap"]):
            yield f"{op} {common} shape=2x2100 pad=1:0x2060:3 mode={mode}"


@pytest.mark.parametrize("path", ["isa=avx2", "isa=avx512", *BEYOND_THE_CACHE])
@pytest.mark.parametrize("make_calls", [tuned_calls, blocked_calls])
def test_calls_that_are_cut_into_pieces(kerndiff, tmp_path, path, make_calls):
    calls = list(make_calls())
    (tmp_path / "calls.case").write_text("\n".join(calls))
    result = kerndiff(
        "conform", f"cpu:{path}", "--workload", "calls.case", report=True, env=PASSIVE
    )
    skip_if_unavailable(result)
    assert (result.code, result.findings) == (0, []), result.out + result.err
    assert result.target["cases"] == len(calls)


@pytest.mark.parametrize("options", ["isa=neon", "threads=0", "threads=2x", "fast"])
def test_a_bad_option_is_named_beside_the_good_ones(kerndiff, options):
    result = kerndiff("fuzz", f"cpu:{options}", "--runs", 1)
    assert result.code == 2
    assert options in result.err
    assert "isa=portable|avx2|avx512" in result.err
