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
VALID = ("valid.cu", "valid_libraries.cu")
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
@emulated
def test_without_a_gpu_a_users_file_is_emulated_and_aligned_as_on_a_device(kerndiff):
    result = kerndiff("fuzz", EXAMPLES / "maxpool.cu", "--runs", 100, "--seed", 1, report=True)
    assert (result.code, result.target["emulated"]) == (0, True)
    assert "align=256" in result.target["profile"]


@without_gpu
@with_nvcc
def test_with_no_emulator_nvcc_still_tells_an_error_from_a_skip(kerndiff, tmp_path):
    (tmp_path / "mine.cu").write_text("__global__ void k() { missing(); }")
    tools = tmp_path / "bin"
    tools.mkdir()
    for name in ("gcc", "g++", "as", "sh"):
        (tools / name).symlink_to(shutil.which(name))
    (tools / "nvcc").write_text(f'#!/bin/sh\nexec {shutil.which("nvcc")} "$@"')
    (tools / "nvcc").chmod(0o755)
    result = kerndiff("fuzz", "mine.cu", env={"PATH": str(tools)})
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
        ("no_barrier", "race", "with no __sync"),
        ("backward_overwrites", "race", "global memory"),
        ("backward_races", "race", "global memory"),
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
    return re.findall(r"^(?:SCENARIO|RACE)\((\w+)", (SOURCES / name).read_text(), re.MULTILINE)


@emulated
@pytest.mark.parametrize("scenario", [f"{file}:{s}" for file in VALID for s in scenarios(file)])
def test_valid_cuda_gives_its_documented_results(replay, scenario):
    result = replay(f"{SOURCES}/{scenario}")
    assert (result.code, result.findings) == (0, [])


@with_nvcc
@pytest.mark.unsanitized
@pytest.mark.parametrize("file", VALID)
def test_the_valid_scenarios_are_cuda_to_nvcc_too(tmp_path, file):
    flags = ["-std=c++17", "-arch=sm_80", "-ptx", "-Werror", "all-warnings", "-I", ROOT / "include"]
    subprocess.run(["nvcc", *flags, SOURCES / file], cwd=tmp_path, check=True)


MISTAKES = {
    "write_past_the_end": ("out-of-bounds", "a write out of bounds in device memory"),
    "write_before_the_start": ("out-of-bounds", "a write out of bounds in device memory"),
    "write_after_free": ("out-of-bounds", "kernel poke"),
    "copy_too_much": ("out-of-bounds", "a write out of bounds in device memory"),
    "static_shared_overflow": ("out-of-bounds", "thread (32,0,0): a write out of bounds in shared"),
    "dynamic_shared_overflow": ("out-of-bounds", "in shared memory, at invalid.cu:"),
    "kernel_writes_the_host": ("out-of-bounds", "not device memory"),
    "host_reads_the_device": ("crash", "host code reads device memory"),
    "misaligned_vector": ("crash", "requires 16 byte alignment"),
    "misaligned_struct": ("crash", "is not a multiple of 8"),
    "deadlock": ("crash", "deadlock"),
    "lane_outside_its_mask": ("crash", "leaves it out"),
    "copy_the_wrong_way": ("failed", "the destination is not device memory"),
    "shared_is_not_cleared": ("failed", "expectation"),
    "local_overflow": ("out-of-bounds", "in local memory"),
    "matrix_in_half_a_warp": ("crash", "needs all 32 lanes"),
}


@emulated
@pytest.mark.parametrize("scenario", scenarios("invalid.cu"))
def test_a_mistake_is_caught_and_named(replay, scenario):
    kind, words = MISTAKES[scenario]
    finding = replay(f"{SOURCES}/invalid.cu:{scenario}").findings[0]
    assert finding["kind"] == kind
    assert words in finding["message"]


@emulated
@pytest.mark.parametrize("scenario", scenarios("races.cu"))
def test_a_race_is_given_with_both_lines_and_threads(replay, scenario):
    lines = (SOURCES / "races.cu").read_text().splitlines()
    marked = {str(n) for n, line in enumerate(lines, 1) if line.endswith(f"// {scenario}")}
    finding = replay(f"{SOURCES}/races.cu:{scenario}").findings[0]
    accesses = re.findall(r"(thread \S+ of block \S+) .*? at races.cu:(\d+)", finding["message"])
    assert (finding["kind"], len(accesses)) == ("race", 2)
    assert {line for _, line in accesses} == marked
    assert (accesses[0][0] == accesses[1][0]) == (scenario == "copy_not_waited_for")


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
    ("top", "body", "words"),
    [
        ("", 'asm("exit;");', "mine.cu:2: kerndiff cannot emulate this inline PTX (exit)"),
        (
            "#include <cooperative_groups.h>\n",
            "cooperative_groups::this_grid().sync();",
            "cannot emulate a barrier across the grid",
        ),
        ("#include <thrust/sort.h>\n", "", "built for emulation"),
        ("", "__shared__ int a;\nmissing();", "mine.cu:3:"),
    ],
)
def test_what_cannot_be_emulated_is_an_error_with_the_cause(replay, tmp_path, top, body, words):
    write_target(tmp_path, "k<<<1, 1>>>();", top=f"{top}__global__ void k() {{ {body} }}")
    result = replay("mine.cu")
    assert result.code == 2
    assert words in result.err


@emulated
def test_a_kernel_that_sums_with_atomics_may_flush(replay, tmp_path):
    top = "__global__ void add(float *y, float *x) { *y = 0, atomicAdd(y, *x); }"
    write_target(tmp_path, "add<<<1, 1>>>(y, x);", top=top)
    case = "maxpool size=1 kernel=1 x=1e-40"
    assert replay("mine.cu", case=case).code == 0
    assert replay("mine.cu", "--profile", "subnormals=no", case=case).code == 1


@emulated
def test_a_launcher_that_takes_pytorchs_tensors_is_called_with_no_pytorch(kerndiff, tmp_path):
    (tmp_path / "mine.cu").write_text("""#include <torch/extension.h>
        __global__ void k(float *y, const float *x) { y[blockIdx.x] = tanhf(x[blockIdx.x]); }
        torch::Tensor mine(torch::Tensor x) {
          TORCH_CHECK(x.is_cuda());
          auto y = torch::empty_like(x);
          k<<<x.numel(), 1>>>(y.data_ptr<float>(), x.data_ptr<float>());
          return y;
        }
        torch::Tensor unused(torch::Tensor x) { return torch::matmul(x, x); }
        PYBIND11_MODULE(TORCH_EXTENSION_NAME, m) { m.def("unused", &unused); }""")
    call = "torch::from_blob(y, {n}).copy_(mine(torch::from_blob(x, {n})))"
    flags = ["--op", "tanh", "--call", call, "--where", "n < 100", "--runs", 50, "--seed", 1]
    result = kerndiff("fuzz", "mine.cu", "--emulate", *flags, report=True)
    assert (result.code, result.target["profile"]) == (0, "align=256")


@emulated
def test_a_files_macros_do_not_reach_our_headers(kerndiff, tmp_path):
    (tmp_path / "mine.cu").write_text("""#define T 16
        #define N 4
        __global__ void k(float *y, const float *x) { y[blockIdx.x] = tanhf(x[blockIdx.x]); }""")
    flags = ["--op", "tanh", "--call", "k<<<n, 1>>>(y, x)", "--where", "n < 99", "--runs", 1]
    assert kerndiff("fuzz", "mine.cu", "--emulate", *flags, "--seed", 1).code == 0


@emulated
def test_a_kernel_is_timed_beside_a_copy(kerndiff, tmp_path):
    (tmp_path / "layer.case").write_text("conv c=8 m=8 size=8x8 kernel=3")
    targets = ["cuda-emu", "cuda-emu:measure=copy"]
    result = kerndiff("bench", *targets, "--workload", "layer.case", report=True)
    kernel, copy = (target["timings"][0]["seconds"] for target in result.report["targets"])
    assert result.code == 0
    assert kernel > copy > 0


@emulated
@pytest.mark.unsanitized
@pytest.mark.parametrize("row", (ROOT / "tools/gpu/formulas.tsv").read_text().splitlines())
def test_the_examples_of_formulas_pass(kerndiff, row):
    file, op, call = row.split("\t")
    flags = (
        "--op",
        op,
        "--call",
        call,
        "--where",
        "m * n * k < 9000" if op == "matmul" else "rows < 9",
    )
    assert (
        kerndiff("fuzz", EXAMPLES / file, *flags, "--emulate", "--runs", 80, "--seed", 1).code == 0
    )
