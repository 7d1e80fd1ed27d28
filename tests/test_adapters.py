"""The oneDNN and XNNPACK targets, and the programs that `minimize --emit c` writes for them."""

import pytest
from conftest import needs_target, run_emitted_c

LOST_GRADIENT = "maxpool_grad size=2 kernel=2 stride=2 pad=1 x=-inf,-inf dy=1,1"
DILATED_READ = "maxpool layout=nhwc size=1x1 kernel=2 stride=2 dilation=2 pad=2 x=1"
LIBRARIES = {"onednn": ["-ldnnl"], "xnnpack": ["-lXNNPACK", "-lpthreadpool"]}
# Every attribute differs from the others, so that any two swapped give a wrong answer.
SHAPE = "n=2 c=3 size=7x9 kernel=2x3 stride=1x2 pad=1:0x2:1"
# With every convention given there is no probing, which takes long where threads must share a core.
SETTLED = "last_window=drop index=window_column nan=any nan_index=any ties=any round=even"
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
    "target", targets("onednn", "onednn:forward=training,threads=2", "xnnpack", "xnnpack:threads=2")
)
def test_ordinary_calls_are_translated_and_pass(kerndiff, tmp_path, target):
    cases = ORDINARY[target.split(":")[0]]
    (tmp_path / "plain.case").write_text("\n".join(cases))
    result = kerndiff("replay", target, "plain.case", "--profile", SETTLED, report=True)
    assert (result.code, result.findings) == (0, []), result.out
    assert (result.target["cases"], result.target["skipped"]) == (len(cases), 0)


@needs_target("onednn")
def test_fuzzing_finds_onednns_lost_gradient(kerndiff):
    result = kerndiff("fuzz", "onednn", "--runs", 4000, "--seed", 1, report=True)
    gradients = [f for f in result.findings if (f["op"], f["kind"]) == ("maxpool_grad", "gradient")]
    assert result.code == 1
    assert any("-inf" in case for finding in gradients for case in cases_of(finding)), result.out


@needs_target("xnnpack")
def test_fuzzing_finds_xnnpacks_read_under_dilation(kerndiff):
    result = kerndiff("fuzz", "xnnpack", "--runs", 6000, "--seed", 1, report=True)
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
