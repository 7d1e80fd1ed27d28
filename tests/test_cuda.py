"""The CUDA targets and the emulator. Nothing here runs on a GPU; `make gpu-check` does."""

import re
import shutil
import subprocess
from pathlib import Path

import pytest
from conftest import BUILD, ROOT, needs_target

EXAMPLES = ROOT / "examples" / "cuda"
SOURCES = ROOT / "tests" / "cuda"
EMULATED_TARGET = BUILD / "targets" / "cuda-emu.so"
MAXIMA = "maxpool,maxpool_argmax,maxpool_grad,adaptive_maxpool_grad,depth_maxpool"

emulated = needs_target("cuda-emu")
without_gpu = pytest.mark.skipif(Path("/dev/nvidiactl").exists(), reason="there is a GPU")
with_nvcc = pytest.mark.skipif(not shutil.which("nvcc"), reason="there is no nvcc")


@pytest.fixture
def replay(kerndiff, tmp_path):
    """Replays a case, given as text, under emulation."""

    def run(target, *flags, case="maxpool size=1 kernel=1", env=None):
        (tmp_path / "one.case").write_text(case)
        return kerndiff("replay", target, "one.case", "--emulate", *flags, report=True, env=env)

    return run


@without_gpu
@pytest.mark.parametrize(
    "name", [pytest.param(n, marks=needs_target(n)) for n in ("cuda", "cudnn")]
)
def test_without_a_gpu_our_targets_are_skipped_with_the_reason(kerndiff, name):
    result = kerndiff("conform", name)
    assert result.code == 77
    assert "no CUDA device" in result.out + result.err
    assert kerndiff("conform", f"{name}:nan=maybe").code == 2


@without_gpu
def test_without_a_gpu_a_users_file_is_pointed_to_emulation(kerndiff):
    result = kerndiff("fuzz", EXAMPLES / "maxpool.cu")
    assert result.code == 77
    assert re.search("no CUDA device.*--emulate", result.out + result.err)


@with_nvcc
def test_what_nvcc_rejects_is_an_error_and_not_a_skip(kerndiff, tmp_path):
    (tmp_path / "mine.cu").write_text("__global__ void k() { missing(); }")
    result = kerndiff("fuzz", "mine.cu")
    assert result.code == 2
    assert '"missing" is undefined' in result.err


@emulated
@pytest.mark.parametrize(
    ("nan", "flags"),
    [("propagate", ["--runs", 1500]), ("ignore", ["--runs", 400, "--ops", MAXIMA])],
)
def test_our_kernels_are_clean(kerndiff, nan, flags):
    result = kerndiff("fuzz", f"cuda-emu:nan={nan}", *flags, "--seed", 1, report=True)
    assert (result.code, result.findings) == (0, [])
    assert f"nan={nan}" in result.target["profile"]
    assert "emulated" in result.target["version"]


@emulated
@pytest.mark.parametrize("nan", ["propagate", "ignore"])
def test_every_tuned_kernel_is_right(replay, nan):
    windows = ["kernel=2 stride=2", "kernel=3 stride=2 pad=1", "kernel=3 pad=same", "kernel=11x5"]
    values = "x=nan*70,-inf*20,1,2,nan,2,0*786"
    cases = [
        f"{op} dtype={dtype} layout={layout} n=2 c=8 size=11x5 {window} "
        + (values if op in ("maxpool_argmax", "maxpool_grad") else "")
        for op in ("maxpool", "maxpool_argmax", "maxpool_grad", "avgpool", "avgpool_grad")
        for dtype in ("f32", "f16", "bf16")
        for layout in ("nchw", "nhwc")
        for window in windows
    ]
    result = replay(f"cuda-emu:nan={nan}", case="\n".join(cases))
    assert (result.code, result.target["skipped"]) == (0, 0)


@emulated
def test_both_convolution_kernels_are_right_across_tiles(replay):
    shapes = [
        "n=2 c=34 m=35 size=7x6 kernel=2x1 stride=1x2 pad=1:0x0:1",
        "n=3 c=18 m=16 groups=2 size=2x3x4 kernel=2x2x3 dilation=1x2x1 pad=1",
        "n=2 c=3 m=6 groups=3 size=9 kernel=3 stride=2 pad=2",
    ]
    cases = [
        f"{op} layout={layout} {shape}" + (" bias=random:1" if op == "conv" else "")
        for op in ("conv", "conv_grad_input", "conv_grad_weight")
        for layout in ("nchw", "nhwc", "strided")
        for shape in shapes
    ]
    cases += [f"conv dtype={dtype} {shapes[1]}" for dtype in ("f64", "f16", "bf16")]
    cases.append("conv m=8 size=2 kernel=3 pad=1 x=1,2 w=inf,1*23")  # padding is skipped
    cases.append("conv_grad_input size=30x30x30 kernel=30 stride=3")  # must not try every tap
    result = replay("cuda-emu", case="\n".join(cases))
    assert (result.code, result.target["cases"]) == (0, len(cases)), result.out


@emulated
def test_padding_and_uneven_windows_are_right(replay):
    cases = [
        f"{op} layout={layout} {shape} mode={mode}"
        for op in ("pad", "pad_grad")
        for mode in ("constant", "reflect", "symmetric", "edge", "wrap")
        for layout, shape in [
            ("nchw", "shape=3 pad=8:7"),
            ("nhwc", "shape=2x3x1x4 pad=1:0x2:1x2:3x0:3"),
            ("strided", "shape=2x1x2x1x2x1x2x3 pad=1:0x0x0:1x0x0x1x0x2:1"),
        ]
    ]
    maxima = ("maxpool", "maxpool_argmax", "maxpool_grad", "maxpool_grad_argmax")
    cases += [
        f"adaptive_{op} n=2 c=3 size=6x7 out={out}"
        for op in (*maxima, "avgpool", "avgpool_grad")
        for out in ("1", "3x7", "4x9")
    ]
    cases.append("depth_maxpool layout=nhwc n=2 c=6 size=2x3 depth=3")
    result = replay("cuda-emu", case="\n".join(cases))
    assert (result.code, result.target["cases"]) == (0, len(cases)), result.out


def tensorflow_gradients():
    """Each case with a want.dx, and the mode that gives it. Where every cell is NaN, TensorFlow's
    CPU kernel (nan=leading) agrees with propagation."""
    text = re.sub("#.*", "", (ROOT / "corpus" / "cases" / "tensorflow.case").read_text())
    for section in text.split("profile ")[1:]:
        nan = "ignore" if section.startswith("nan=ignore") else "propagate"
        for case, wanted in re.findall(r"(maxpool_grad.*?)want\.dx=([^\n]*)", section, re.DOTALL):
            runs = [value.strip().partition("*") for value in wanted.split(",")]
            yield nan, case, [value for value, _, count in runs for _ in range(int(count or 1))]


@emulated
def test_our_kernels_give_exactly_tensorflows_gradients(replay, tmp_path):
    cases = list(tensorflow_gradients())
    assert [nan for nan, _, _ in cases].count("ignore") == 2 and len(cases) == 6
    for nan, case, wanted in cases:
        environment = {"RECORDED": str(EMULATED_TARGET)}
        assert replay(f"{SOURCES}/recorder.c:nan={nan}", case=case, env=environment).code == 0
        assert (tmp_path / "dx.txt").read_text().replace("-nan", "nan").split() == wanted


@emulated
def test_the_correct_example_passes_and_is_called_emulated(kerndiff):
    result = kerndiff("fuzz", EXAMPLES / "maxpool.cu", "--emulate", "--runs", 2000, "--seed", 1)
    assert result.code == 0
    assert "emulated" in result.out.splitlines()[-1]


@emulated
@pytest.mark.parametrize(
    ("name", "kind", "words"),
    [
        ("no_bounds_check", "out-of-bounds", "kernel forward, block (0,0,0)"),
        ("no_barrier", "value", ""),
        ("backward_overwrites", "gradient", ""),
        ("backward_races", "gradient", ""),
        ("fmaxf_forward", "gradient", "nan"),
    ],
)
def test_a_faulty_example_is_caught(kerndiff, name, kind, words):
    flags = ["--emulate", "--runs", 2000, "--seed", 1, "--fail-fast"]
    result = kerndiff("fuzz", EXAMPLES / f"{name}.cu", *flags, report=True)
    finding = result.findings[0]
    assert (result.code, finding["kind"]) == (1, kind)
    assert words in finding["message"] + finding["case"]
    assert finding["elements"] <= 16


@emulated
def test_a_batch_as_grid_y_is_caught_at_the_limit(kerndiff):
    flags = ["--emulate", "--runs", 5000, "--seed", 1, "--fail-fast"]
    result = kerndiff("fuzz", EXAMPLES / "batch_in_grid_y.cu", *flags, report=True)
    assert result.findings[0]["kind"] == "failed"
    assert "gridDim.y = 65536" in result.findings[0]["message"]


def scenarios(name):
    return re.findall(r"^SCENARIO\((\w+)\)", (SOURCES / name).read_text(), re.MULTILINE)


@emulated
@pytest.mark.parametrize("scenario", scenarios("valid.cu"))
def test_valid_cuda_gives_its_documented_results(replay, scenario):
    result = replay(f"{SOURCES}/valid.cu:{scenario}")
    assert (result.code, result.findings) == (0, [])


@with_nvcc
def test_the_valid_scenarios_are_cuda_to_nvcc_too(tmp_path):
    flags = ["-std=c++17", "-ptx", "-Werror", "all-warnings", "-I", ROOT / "include"]
    subprocess.run(["nvcc", *flags, SOURCES / "valid.cu"], cwd=tmp_path, check=True)


MISTAKES = {
    "write_past_the_end": ("out-of-bounds", "a write out of bounds in device memory"),
    "write_before_the_start": ("out-of-bounds", "a write out of bounds in device memory"),
    "write_after_free": ("out-of-bounds", "kernel poke"),
    "copy_too_much": ("out-of-bounds", "a write out of bounds in device memory"),
    "static_shared_overflow": ("out-of-bounds", "thread (32,0,0): a write out of bounds in shared"),
    "dynamic_shared_overflow": ("out-of-bounds", "in shared memory"),
    "kernel_writes_the_host": ("out-of-bounds", "not device memory"),
    "host_reads_the_device": ("crash", "host code reads device memory"),
    "misaligned_vector": ("crash", "requires 16 byte alignment"),
    "misaligned_struct": ("crash", "is not a multiple of 8"),
    "deadlock": ("crash", "deadlock"),
    "lane_outside_its_mask": ("crash", "leaves it out"),
    "copy_the_wrong_way": ("failed", "the destination is not device memory"),
    "shared_is_not_cleared": ("failed", "expectation"),
    "race_in_a_block": ("failed", "expectation"),
    "race_between_blocks": ("failed", "expectation"),
    "order_of_threads": ("failed", "expectation"),
}


@emulated
@pytest.mark.parametrize("scenario", scenarios("invalid.cu"))
def test_a_mistake_is_caught_and_named(replay, scenario):
    kind, words = MISTAKES[scenario]
    finding = replay(f"{SOURCES}/invalid.cu:{scenario}").findings[0]
    assert finding["kind"] == kind
    assert words in finding["message"]


def write_target(folder, body, top=""):
    (folder / "mine.cu").write_text(f"""#include "kerndiff_cuda.h"
        {top}
        static void launch(const kd_call *call) {{
          float *x = (float *)call->x.data, *y = (float *)call->y.data;
          cudaMemcpy(y, x, sizeof *y, cudaMemcpyDeviceToDevice);
          {body}
        }}
        KD_TARGET(target, options) {{
          target->name = "mine";
          target->offers = "maxpool f32 nchw 1d";
          target->profile = "nan=propagate";
          target->run = [](const kd_call *call) {{ return kd_cuda_run(call, launch); }};
        }}""")


@emulated
def test_kd_cuda_run_brings_damage_back(replay, tmp_path):
    # Without the poison, a guard zone works as on a device.
    overrun = "__asan_unpoison_memory_region(y, 16), cudaMemset(y + 2, 0, 4);"
    write_target(tmp_path, f'if (getenv("OVERRUN")) {overrun} else cudaMemset(x, 1, 4);')
    assert replay("mine.cu").findings[0]["kind"] == "input-modified"
    finding = replay("mine.cu", env={"OVERRUN": "1"}).findings[0]
    assert finding["kind"] == "out-of-bounds"
    assert "at byte 8 of y, which has 4" in finding["message"]


@emulated
def test_cflags_may_name_more_cuda_files_and_nvccs_own_flags(replay, tmp_path):
    write_target(tmp_path, "clear(y);", top="void clear(float *);")
    (tmp_path / "more files.cu").write_text(
        "__global__ void set(float *y) { *y = *y * FACTOR; }\n"
        "void clear(float *y) { set<<<1, 1>>>(y); }"
    )
    flags = "'more files.cu' -arch=sm_90 -Xcompiler -fopenmp --use_fast_math -DFACTOR="
    case = "maxpool size=1 kernel=1 x=3"
    assert replay("mine.cu", "--cflags", flags + "1", case=case).code == 0
    assert replay("mine.cu", "--cflags", flags + "2", case=case).findings[0]["kind"] == "value"


@emulated
@pytest.mark.parametrize(
    ("source", "words"),
    [
        (
            '\n__device__ void f() { asm("exit;"); }',
            "mine.cu:2: kerndiff cannot emulate inline PTX",
        ),
        (
            "#include <cooperative_groups.h>\n"
            "__global__ void k() { cooperative_groups::this_grid().sync(); }",
            "cannot emulate a barrier across the grid",
        ),
        ("#include <cub/cub.cuh>", "built for emulation"),
        ("__global__ void k() {\n__shared__ int a;\nmissing(); }", "mine.cu:3:"),
    ],
)
def test_what_cannot_be_emulated_is_an_error_with_the_cause(replay, tmp_path, source, words):
    (tmp_path / "mine.cu").write_text(source)
    result = replay("mine.cu")
    assert result.code == 2
    assert words in result.err


@emulated
def test_a_kernel_is_timed_beside_a_copy(kerndiff, tmp_path):
    (tmp_path / "layer.case").write_text("conv c=8 m=8 size=8x8 kernel=3")
    targets = ["cuda-emu", "cuda-emu:measure=copy"]
    result = kerndiff("bench", *targets, "--workload", "layer.case", report=True)
    kernel, copy = (target["timings"][0]["seconds"] for target in result.report["targets"])
    assert result.code == 0
    assert kernel > copy > 0
