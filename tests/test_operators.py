"""The operators beside plain pooling: their rules and keys, and who gets them."""

import subprocess

import pytest
from conftest import ROOT

QUICK = ("--runs", 1500, "--seed", 1)
PADDED = "conv size=2 kernel=3 pad=1 x=1,2 w=inf,1,1"
PRODUCT = "conv size=1 kernel=1 x=1.0009 w=1.0009"


def evaluate(kerndiff, tmp_path, text):
    (tmp_path / "a.case").write_text(text)
    return kerndiff("eval", "a.case")


@pytest.mark.parametrize(
    ("profile", "call", "right", "wrong"),
    [
        (
            "",
            "conv c=2 m=2 size=1 kernel=1 x=1,10 w=1,2,3,4 bias=100,200",
            "y=121,243",
            "y=131,242",
        ),
        ("", "conv c=2 groups=2 size=1 kernel=1 x=1,10 w=2,3", "y=2,30", "y=2,3"),
        ("", "conv size=1 kernel=1 pad=1 x=2 w=3 bias=7", "y=7,13,7", "y=0,13,0"),
        ("", "conv size=1 kernel=1 x=0 w=inf", "y=nan", "y=0"),
        ("", "conv_grad_input size=3 kernel=2 w=1,2 dy=1,10", "dx=1,12,20", "dx=2,21,10"),
        ("", "conv_grad_weight n=2 size=2 kernel=2 x=1,2,3,4 dy=1,10", "dw=31,42", "dw=1,2"),
        ("", "conv_grad_weight n=0 size=2 kernel=2", "dw=0,0", "dw=1,0"),
        ("conv_pad=multiply", PADDED, "y=nan,inf", "y=3,inf"),
        ("conv_pad=skip", PADDED, "y=3,inf", "y=nan,inf"),
        ("conv_pad=any", PADDED, "y=3,inf", "y=3,nan"),
        ("conv_pad=any", PADDED, "y=nan,inf", "y=4,inf"),
        ("", "conv_grad_input size=2 kernel=2 w=1,inf dy=1", "dx=nan,inf", "dx=inf,inf"),
        ("", "conv dtype=bf16 size=2 kernel=2 x=256,1 w=1,1 bias=-256", "y=0", "y=3"),
        ("", "conv dtype=bf16 size=2 kernel=2 x=256,0.5 w=1,1 bias=-256", "y=0.5", "y=0.25"),
        (
            "",
            "conv_grad_weight c=2 size=2 kernel=1 stride=2 x=1,inf,1,1 dy=2",
            "dw=nan,2",
            "dw=2,nan",
        ),
        ("", PRODUCT, "y=1.0018008", "y=1"),
        ("multiply=tf32", PRODUCT, "y=1", "y=0.999"),
        ("conv_error=1e-3", "conv size=2 kernel=1 x=100,0 w=2", "y=200,0.19", "y=200,0.21"),
        ("subnormals=flush", "conv size=1 kernel=1 x=1e-40 w=1e30", "y=0", "y=2e-10"),
        ("", "pad shape=2x1 pad=1:0x0:1 x=1,2 value=7", "y=7,7,1,7,2,7", "y=7,7,7,1,7,2"),
        (
            "",
            "pad dtype=i64 shape=1 pad=0:1 x=9007199254740993",
            "y=9007199254740993,0",
            "y=9007199254740992,0",
        ),
        ("", "pad shape=3 pad=3:0 mode=reflect x=ramp", "y=2,3,2,1,2,3", "y=3,2,1,1,2,3"),
        ("", "pad shape=2 pad=0:3 mode=symmetric x=ramp", "y=1,2,2,1,1", "y=1,2,2,1,2"),
        ("", "pad shape=2 pad=2:1 mode=replicate x=ramp", "y=1,1,1,2,2", "y=2,1,1,2,2"),
        ("", "pad_grad shape=3 pad=2 mode=wrap dy=ramp", "dx=9,12,7", "dx=3,4,5"),
        ("", "adaptive_avgpool size=2 out=3 x=2,4", "y=2,3,4", "y=2,2,4"),
        (
            "index=window",
            "adaptive_maxpool_argmax size=5 out=3 x=1,2,3,4,0",
            "argmax=1,2,0",
            "argmax=1,3,3",
        ),
        ("", "depth_maxpool c=4 size=2 depth=2 x=1,8,3,4,5,6,7,2", "y=3,8,7,6", "y=5,8,7,4"),
        ("nan=leading", "depth_maxpool c=4 size=1 depth=2 x=nan,1,2,nan", "y=nan,2", "y=nan,nan"),
        ("subnormals=flush", "relu n=1 x=-1e-40", "y=-1e-40", "y=-1e-30"),
        ("", "relu n=1 x=-1e-40", "y=0", "y=-1e-30"),
        ("", "max_grad rows=2 cols=2 x=nan,1,2,1 dy=1,1", "dx=nan,nan,1,0", "dx=nan,nan,nan,0"),
    ],
)
def test_answers_worked_out_from_the_definitions(kerndiff, tmp_path, profile, call, right, wrong):
    text = f"profile {profile}\n{call} want.{right}\n{call} want.{wrong}\n"
    result = evaluate(kerndiff, tmp_path, text)
    assert "a.case:3: want" in result.out, result.out + result.err
    assert "1 of 2 wanted answers hold" in result.out


@pytest.mark.parametrize(("value", "code"), [(2e10, 1), (2e20, 77)])
def test_a_variance_may_overflow_with_the_square_of_its_mean(kerndiff, tmp_path, value, code):
    text = f"variance rows=1 cols=2 x={value},{value} want.y=nan"
    assert evaluate(kerndiff, tmp_path, text).code == code


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("conv c=3 m=2 groups=2 size=1 kernel=1", "groups=2 must divide both c=3 and m=2"),
        ("conv size=4 kernel=2 ceil=1", "no ceil mode"),
        ("conv size=4 kernel=2 m=3 bias=1,2", "bias has 2 values, and this shape needs 3"),
        ("conv_grad_input size=4 kernel=2 bias=1", "has no key 'bias'"),
        ("conv c=99999 m=99999 size=1 kernel=1", "limit of 2^27"),
        ("pad pad=1", "shape= is missing"),
        ("pad shape=1x1x1x1x1x1x1x1x1", "1 to 8 axes"),
        ("pad shape=2x2 pad=1:2:3", "not a whole number"),
        ("pad shape=2 pad=-1", "at least 0"),
        ("pad shape=0 pad=1 mode=edge", "cannot pad an empty axis"),
        ("pad shape=2 mode=mirror", "a mode is"),
        ("adaptive_avgpool size=4", "out= is missing"),
        ("adaptive_avgpool size=4 out=2 kernel=2", "has no key 'kernel'"),
        ("depth_maxpool c=3 size=1 depth=2", "depth=2 must divide c=3"),
        ("depth_maxpool c=2 size=2 depth=2 kernel=2", "depth or space, not both"),
        (
            "depth_maxpool c=4 size=1 depth=2 invalid=depth:4",
            "does not make this depth_maxpool call invalid",
        ),
        ("profile conv_error=2", "from 0 to below 1"),
    ],
)
def test_a_wrong_case_is_refused_with_its_cause(kerndiff, tmp_path, text, cause):
    result = evaluate(kerndiff, tmp_path, text)
    assert result.code == 2
    assert "a.case:1: " in result.err
    assert cause in result.err


def build(source, folder):
    path = folder / "target.so"
    flags = ["-O1", "-shared", "-fPIC", f"-I{ROOT}/include"]
    subprocess.run(["cc", *flags, ROOT / source, "-o", path, "-lm"], check=True)
    return path


@pytest.fixture(scope="module")
def old_source(tmp_path_factory):
    return build("tests/targets/old_source.c", tmp_path_factory.mktemp("old"))


@pytest.fixture(scope="module")
def faulty_conv(tmp_path_factory):
    return build("examples/conv_faulty.c", tmp_path_factory.mktemp("conv"))


@pytest.mark.parametrize(
    ("options", "flags", "code", "pads"),
    [
        ("", (), 0, False),
        ("knows", (), 0, True),
        ("knows,badly", (), 0, False),
        ("knows,badly", ("--ops", "pad"), 1, True),
        ("knows,badly,alone", (), 1, True),
    ],
)
def test_a_target_that_names_no_operator_gets_those_that_it_knows(
    kerndiff, old_source, options, flags, code, pads
):
    result = kerndiff("fuzz", f"{old_source}:{options}", *flags, *QUICK, report=True)
    assert result.code == code, result.out
    assert ("pad" in result.target["offers"].split()) == pads
    if options == "knows,badly" and not flags:
        assert "pad" in result.target["untested"].split()


@pytest.mark.unsanitized
def test_a_faulty_convolution_is_shrunk_and_is_one_finding(kerndiff, faulty_conv):
    result = kerndiff("fuzz", faulty_conv, "--runs", 4000, "--seed", 1, report=True)
    assert result.target["profile"] == "conv_pad=skip"
    (value,) = result.findings
    assert value["kind"] == "value" and "n=1 c=2 m=2 groups=2 size=1x1 kernel=1x1" in value["case"]
    assert value["passes"] == "with groups=1; without the bias"
    assert kerndiff("replay", faulty_conv, value["file"]).code == 1


LAYER = "conv n=8 c=64 m=128 size=56x56 kernel=3x3 pad=1 bias=random:1 count=3"


@pytest.mark.parametrize(("groups", "code"), [(1, 0), (2, 1)])
def test_fuzz_stays_near_a_workload(kerndiff, tmp_path, faulty_conv, groups, code):
    (tmp_path / "model.case").write_text(f"{LAYER} groups={groups}")
    offers = ("--offers", "conv f32 nchw 2d padding bias" + " groups" * code)
    result = kerndiff(
        "fuzz",
        faulty_conv,
        "--workload",
        "model.case",
        *offers,
        "--runs",
        300,
        "--seed",
        1,
        report=True,
    )
    assert (result.code, result.target["cases"]) == (code, 300)


def test_a_workload_of_other_operators_checks_nothing(kerndiff, tmp_path, faulty_conv):
    (tmp_path / "model.case").write_text("maxpool size=8x8 kernel=2")
    assert kerndiff("fuzz", faulty_conv, "--workload", "model.case", *QUICK).code == 77


def test_a_costly_layer_is_judged_at_a_sample_that_shows_its_fault(kerndiff, tmp_path, faulty_conv):
    (tmp_path / "model.case").write_text(f"{LAYER} groups=2")
    flags = ("--workload", "model.case", "--divide-channels", 6)
    result = kerndiff("conform", faulty_conv, *flags, report=True)
    assert [finding["elements"] for finding in result.findings] == [2]


def test_a_target_built_against_too_old_a_header_is_told_to_recompile(kerndiff, old_source):
    result = kerndiff("fuzz", f"{old_source}:knows,abi2", *QUICK)
    assert result.code == 2 and "recompile" in result.err
