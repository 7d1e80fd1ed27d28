"""The targets of C libraries, and the programs that `minimize --emit c` writes for them."""

import shlex
import subprocess
from pathlib import Path

import pytest
from conftest import BUILD, ROOT, needs_target, run_emitted_c

LOST_GRADIENT = "maxpool_grad size=2 kernel=2 stride=2 pad=1 x=-inf,-inf dy=1,1"
DILATED_READ = "maxpool layout=nhwc size=1x1 kernel=2 stride=2 dilation=2 pad=2 x=1"
LIBRARIES = {"onednn": ["-ldnnl"], "xnnpack": ["-lXNNPACK", "-lpthreadpool"]}
# Every attribute differs from the others, so that any two swapped give a wrong answer.
SHAPE = "n=2 c=3 size=7x9 kernel=2x3 stride=1x2 pad=1:0x2:1"
# With every convention given there is no probing, which takes long where threads must share a core.
SETTLED = (
    "last_window=drop index=window_column nan=any nan_index=any ties=any round=even conv_pad=any"
)
CONV = "n=2 c=6 m=4 groups=2 size=7x10 kernel=2x3 stride=3x2 dilation=1x2 pad=1:0x2:1"
# These are also written as programs.
EMITTED = {
    "onednn": [
        f"conv layout=nchw {CONV} bias=random:1",
        f"conv_grad_input layout=nhwc {CONV}",
        f"conv_grad_weight layout=strided {CONV}",
        "adaptive_maxpool_grad n=2 c=3 size=4x9 out=2x3",
        f"avgpool {SHAPE}",
    ],
    "xnnpack": [
        f"conv layout=nhwc {CONV} bias=random:1",
        f"conv_grad_input layout=nhwc {CONV}",
        "conv layout=nchw c=2 m=2 groups=2 size=3x4 kernel=3 pad=1",
        "pad layout=nhwc dtype=f16 shape=1x2x3 pad=0:1x2:0x1:3 value=7",
        "adaptive_avgpool layout=nhwc dtype=i8 n=2 c=3 size=3x5 out=1",
        "adaptive_avgpool layout=nchw n=2 c=3 size=2x3x5 out=1",
        "maxpool layout=nhwc dtype=u8 n=2 c=3 size=7x9 kernel=2x3 stride=2 pad=same",
    ],
}
ORDINARY = {
    "onednn": [
        f"{op} layout={layout} {SHAPE} {more}"
        for layout in ("nchw", "nhwc", "strided")
        for op, more in [
            ("maxpool", "dilation=3x2"),
            ("maxpool", "dtype=u8"),
            ("maxpool_grad", ""),
            ("avgpool", "count_pad=0"),
            ("avgpool", "count_pad=1"),
            ("avgpool_grad", "count_pad=0"),
        ]
    ],
    "xnnpack": [
        f"maxpool layout=nhwc {SHAPE}",
        f"maxpool layout=nhwc dtype=i8 {SHAPE}",
        f"maxpool layout=nhwc dtype=u8 {SHAPE}",
        f"avgpool layout=nhwc {SHAPE}",
        "maxpool layout=nhwc n=2 c=3 size=7x9 kernel=2x3 dilation=3x2",
        "maxpool layout=nhwc n=2 c=3 size=7x9 kernel=2x3 stride=2 pad=same",
        "maxpool_argmax layout=nhwc n=2 c=3 size=6x9 kernel=2x3 stride=2x3",
    ],
}


def targets(*names):
    return [pytest.param(name, marks=needs_target(name.split(":")[0])) for name in names]


def cases_of(finding):
    return [finding["case"], *(related["case"] for related in finding["related"])]


@pytest.mark.parametrize(
    "target",
    targets(
        "onednn",
        "onednn:forward=training,threads=2,formats=any",
        "onednn:formats=given",
        "xnnpack",
        "xnnpack:threads=2",
    ),
)
def test_ordinary_calls_are_translated_and_pass(kerndiff, tmp_path, target):
    name = target.split(":")[0]
    cases = ORDINARY[name] + EMITTED[name]
    (tmp_path / "plain.case").write_text("\n".join(cases))
    result = kerndiff("replay", target, "plain.case", "--profile", SETTLED, report=True)
    assert (result.code, result.findings) == (0, []), result.out
    assert (result.target["cases"], result.target["skipped"]) == (len(cases), 0)


@pytest.mark.parametrize("target", targets("onednn", "xnnpack"))
def test_emitted_programs_make_the_same_calls(kerndiff, tmp_path, target):
    path = tmp_path / "one.case"
    path.write_text(EMITTED[target][0])
    version = kerndiff("replay", target, path, "--profile", SETTLED, report=True).target["version"]
    for case in EMITTED[target]:
        path.write_text(case)
        command = [BUILD / "tests" / "emit_call", target, "", version or "", path]
        program = subprocess.run(command, capture_output=True, text=True, check=True).stdout
        done = run_emitted_c(tmp_path, program, *LIBRARIES[target])
        assert (done.returncode, "expected" in done.stdout) == (0, True), done.stdout + program


@needs_target("onednn")
def test_fuzzing_finds_onednns_lost_gradient(kerndiff):
    result = kerndiff(
        "fuzz", "onednn", "--ops", "maxpool_grad", "--runs", 1000, "--seed", 1, report=True
    )
    gradients = [f for f in result.findings if (f["op"], f["kind"]) == ("maxpool_grad", "gradient")]
    assert result.code == 1
    assert any("-inf" in case for finding in gradients for case in cases_of(finding)), result.out


@needs_target("xnnpack")
def test_fuzzing_finds_xnnpacks_read_under_dilation(kerndiff):
    result = kerndiff(
        "fuzz", "xnnpack", "--ops", "maxpool", "--runs", 3000, "--seed", 1, report=True
    )
    reads = [finding for finding in result.findings if finding["kind"] == "out-of-bounds"]
    assert any("dilation" in case for finding in reads for case in cases_of(finding)), result.out


@pytest.mark.parametrize(
    ("target", "case"),
    [
        pytest.param("onednn", LOST_GRADIENT, marks=needs_target("onednn")),
        pytest.param("xnnpack", DILATED_READ, marks=needs_target("xnnpack")),
    ],
)
def test_the_emitted_program_shows_the_defect_without_kerndiff(kerndiff, tmp_path, target, case):
    (tmp_path / "defect.case").write_text(case)
    result = kerndiff("minimize", target, "defect.case", "--emit", "c")
    assert result.code == 1, result.err
    assert "kerndiff" not in result.out
    done = run_emitted_c(tmp_path, result.out, *LIBRARIES[target])
    assert done.returncode < 0 or "WRONG" in done.stdout


@pytest.mark.parametrize("target", targets("onednn", "xnnpack"))
def test_an_unknown_option_is_named(kerndiff, target):
    result = kerndiff("probe", f"{target}:quick")
    assert result.code == 2
    assert "'quick' is not an option" in result.err


@pytest.mark.parametrize(
    ("target", "operators"),
    [
        pytest.param(target, operators, marks=needs_target(target), id=target)
        for target, operators in [
            ("onednn", "softmax softmax_grad layer_norm layer_norm_grad matmul linear gelu sum"),
            ("xnnpack", "softmax linear sigmoid"),
            ("openblas", "gemm matmul linear"),
        ]
    ],
)
def test_formulas_are_translated_and_pass(kerndiff, target, operators):
    flags = ["--ops", operators, "--values", "ordinary"]
    result = kerndiff("fuzz", target, *flags, "--runs", 1000, "--seed", 1, report=True)
    assert (result.code, result.findings) == (0, []), result.out + result.err
    passed = {each["op"] for each in result.target["counts"] if each["ordinary"]["passed"]}
    assert passed == set(operators.split())


@needs_target("onednn")
def test_a_replay_names_the_operators_as_they_were_typed(kerndiff, tmp_path):
    (tmp_path / "a.case").write_text("softmax rows=1 cols=2 x=nan,0")
    [finding] = kerndiff("replay", "onednn", "a.case", "--ops", "formulas", report=True).findings
    assert " --ops formulas " in finding["replay"]
    assert kerndiff(*shlex.split(finding["replay"])[1:]).code == 1


@needs_target("openblas")
def test_all_instruction_sets_are_a_target_each(kerndiff):
    result = kerndiff("fuzz", "openblas:isa=all", "--runs", 50, "--seed", 1, report=True)
    flags = Path("/proc/cpuinfo").read_text().split()
    sets = {"avx512": "avx512bw", "avx2": "avx2", "avx": "avx", "sse41": "sse4_1"}
    runnable = [f"openblas:isa={name}" for name, flag in sets.items() if flag in flags]
    assert [target["target"] for target in result.report["targets"]] == runnable
    # The version names the kernels that the library chose.
    assert len({target["version"] for target in result.report["targets"]}) == len(runnable)
    assert result.code == 0, result.out


def test_the_cublas_target_describes_each_product_rightly(kerndiff):
    source = ROOT / "impl/adapters/cublas/target.cu"
    flags = ["--emulate", "--runs", 400, "--seed", 1]
    result = kerndiff("fuzz", source, *flags, report=True)
    assert (result.code, result.findings) == (0, []), result.out + result.err
    assert {each["op"] for each in result.target["counts"]} == {"gemm", "matmul", "linear"}


@needs_target("onednn")
def test_bench_names_the_instruction_set_that_onednn_uses(kerndiff, tmp_path):
    (tmp_path / "one.case").write_text(f"maxpool {SHAPE}")
    result = kerndiff("bench", "onednn:isa=sse41", "--workload", "one.case", "--profile", SETTLED)
    assert "sse41" in result.out.replace("isa=sse41", ""), result.out + result.err
