"""Every path of the cpu target is clean under the checker."""

import itertools
import math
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
    """Channels-first f32 calls with several bands and strips, which fuzzing seldom makes."""
    chance = random.Random(1)
    values = ["nan", "-inf", "-inf", "inf", *map(str, range(-9, 3))]
    windows = [(2, 2), (3, 2), (3, 1), None]
    for op, window, _ in itertools.product(POOLING, windows, range(4)):
        c = chance.choice([1, 3, 7])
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
        yield f"{op} layout=nchw n=2 c={c} size={height}x{width} {keys}"


def row_calls(seed=1, each=4):
    """Dense calls with several blocks, chunks, turns and groups of vectors, in every window."""
    chance = random.Random(seed)
    dtypes = ["f32", "f16", "bf16", "i8", "u8"]
    for op, dtype, layout, _ in itertools.product(POOLING, dtypes, ["nchw", "nhwc"], range(each)):
        if "grad" in op and "8" in dtype:
            continue
        sizes = chance.choice([[300], [23, 37], [40, 9], [6, 5], [5, 19, 17], [7, 4, 3]])
        c = chance.choice([1, 3, 9, 24, 64, 83, 150])
        kernels = [chance.randint(1, min(size, 7)) for size in sizes]
        axes = {
            "size": sizes,
            "kernel": kernels,
            "stride": [chance.choice([1, 1, 2, 3]) for _ in sizes],
            "dilation": [
                chance.choice([1, 1, 2]) if 2 * kernel <= size else 1
                for kernel, size in zip(kernels, sizes, strict=True)
            ],
            "pad": [f"{chance.randrange(k)}:{chance.randrange(k)}" for k in kernels],
        }
        keys = " ".join(f"{key}={'x'.join(map(str, values))}" for key, values in axes.items())
        if op.startswith("avg"):
            keys += f" count_pad={chance.randrange(2)}"
        elif op != "maxpool_grad_argmax" and "8" not in dtype and math.prod(sizes) * c < 20_000:
            values = ["nan", "-nan", "inf", *["-inf", "-0", "0", "-1", "-2"] * 9]
            keys += " x=" + ",".join(chance.choices(values, k=2 * c * math.prod(sizes)))
        yield f"{op} dtype={dtype} layout={layout} n=2 c={c} {keys} ceil={chance.randrange(2)}"


def long_rows():
    """Rows that outgrow their room for columns, or whose outputs go abreast with a remainder."""
    windows = [
        "c=83 size=6x150 kernel=5 stride=1 pad=2",
        "c=7 size=7x1500 kernel=6x7 stride=2 pad=3",
        *(f"c={c} size=5x43 kernel=3 stride={c % 2 + 2} pad=1" for c in [5, 16, 23, 40]),
        "c=17 size=8x41 kernel=4x8 stride=4x9 dilation=2x1 pad=1x3",
    ]
    for op, dtype, keys in itertools.product(POOLING, ["f32", "bf16", "u8"], windows):
        if "grad" not in op or dtype != "u8":
            yield f"{op} dtype={dtype} layout=nhwc n=2 {keys}"


def overlapping_gradients():
    """Max gradients with so many windows over each cell that they are scattered."""
    windows = [
        "size=13x21 kernel=5 stride=1 pad=2",
        "size=20x17 kernel=7 stride=2 pad=3",
        "size=19x9 kernel=5x4 stride=1 dilation=2x1 pad=4x2",
        "size=5x6x7 kernel=3 stride=1 pad=1",
        "size=90 kernel=31 stride=1 pad=15",
    ]
    ops = ["maxpool_grad", "maxpool_grad_argmax"]
    kinds = [("f32", 3), ("f32", 83), ("f16", 32), ("bf16", 21)]
    for op, keys, layout, (dtype, c) in itertools.product(ops, windows, ["nchw", "nhwc"], kinds):
        yield f"{op} dtype={dtype} layout={layout} n=3 c={c} {keys}"


def long_cells():
    """Global windows over so many channels that they are taken in batches."""
    chance = random.Random(1)
    windows = [
        "size=7x7 kernel=7",
        "size=2x3 kernel=2x3",
        "size=4x3 kernel=6x3 pad=1x0",
        "size=5x3x4 kernel=2x3x4 stride=1",
        "size=12x1 kernel=11x3 stride=1 pad=0x2",
    ]
    kinds = [("f32", 512), ("f32", 1003), ("bf16", 1030), ("f16", 1024), ("i8", 2051)]
    for op, keys, (dtype, c) in itertools.product([*POOLING[:3], "avgpool"], windows, kinds):
        if op == "avgpool":
            keys += f" count_pad={chance.randrange(2)}"
        if "grad" not in op or dtype != "i8":
            yield f"{op} dtype={dtype} layout=nhwc n=2 c={c} {keys}"
    for op in POOLING[:3]:
        values = chance.choices(["nan", "-0", "0", *["-inf", "-1"] * 8], k=515 * 12)
        yield f"{op} layout=nhwc n=1 c=515 size=3x4 kernel=3x4 x={','.join(values)}"


def extreme_means():
    """8-bit sums at the ends of their range, and at every remainder, around the most taps that
    16-bit lanes take."""
    for (dtype, low, high), taps in itertools.product(
        [("i8", -128, 127), ("u8", 0, 255)], [6, 98, 254, 255, 256, 257]
    ):
        values = [low] * taps + [low + 1] * taps + [high - 1] * taps + [high] * taps
        keys = f"dtype={dtype} layout=nhwc n=1 c=1 size={4 * taps} kernel={taps} stride=1"
        yield f"avgpool {keys} x={','.join(map(str, values))}"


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
@pytest.mark.parametrize(
    "make_calls",
    [
        tuned_calls,
        row_calls,
        long_rows,
        overlapping_gradients,
        long_cells,
        extreme_means,
        blocked_calls,
    ],
)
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
