"""The reference's rules and the case format, as `eval` shows them."""

import pytest
from conftest import ROOT

TENSORFLOW = ROOT / "corpus/cases/tensorflow.case"
ROW = "size=3 kernel=3"
SQUARE = "maxpool_argmax size=2x2 kernel=2"
PLACED = "maxpool_argmax n=2 c=2 size=2x3 kernel=2 pad=0x0:1 stride=2 x=0*18,0,0,0,1,0,0"
LOWEST = "-3.4028235e38"

# profile, call, key, values that hold, values that do not
RULES = [
    ("", f"maxpool {ROW} x=1,nan,2", "y", ["nan", "-nan"], ["2"]),
    ("nan=ignore", f"maxpool {ROW} x=nan,1,2", "y", ["2"], ["nan", "1"]),
    ("nan=ignore", f"maxpool {ROW} x=nan*3", "y", ["nan", "-inf"], ["0", LOWEST]),
    ("nan=leading", f"maxpool {ROW} x=nan,1,2", "y", ["nan"], ["2"]),
    ("nan=leading", f"maxpool {ROW} x=1,nan,2", "y", ["2"], ["nan"]),
    ("nan=leading", "maxpool size=2 kernel=3 pad=1:0 x=nan,1", "y", ["nan"], ["1"]),
    ("nan=any", f"maxpool {ROW} x=3,nan,1", "y", ["nan", "3"], ["1"]),
    ("nan=any", f"maxpool_argmax {ROW} x=3,nan,1 want.y=3", "argmax", ["0"], ["1", "2"]),
    ("nan=any", f"maxpool_argmax {ROW} x=3,nan,1 want.y=nan", "argmax", ["1"], ["0"]),
    ("", f"maxpool_argmax {ROW} x=nan,1,nan", "argmax", ["0"], ["1", "2"]),
    ("nan_index=last", f"maxpool_argmax {ROW} x=nan,1,nan", "argmax", ["2"], ["0", "1"]),
    ("nan_index=any", f"maxpool_argmax {ROW} x=nan,1,nan", "argmax", ["0", "2"], ["1"]),
    ("nan=ignore", f"maxpool_argmax {ROW} x=-inf,nan,-inf", "argmax", ["0", "1", "2"], ["-1", "3"]),
    ("", f"{SQUARE} x=0,1,1,1", "argmax", ["1"], ["0", "2", "3"]),
    ("ties=last", f"{SQUARE} x=0,1,1,1", "argmax", ["3"], ["1", "2"]),
    ("ties=first_column", f"{SQUARE} x=0,1,1,1", "argmax", ["2"], ["1", "3"]),
    ("ties=all", f"{SQUARE} x=0,1,1,1", "argmax", ["1", "2", "3"], ["0"]),
    ("", f"{SQUARE} x=-1,-0,0,-1", "argmax", ["1"], ["2"]),
    ("ties=all", f"maxpool_grad {ROW} x=1,0,1 dy=5", "dx", ["5,0,5"], ["5,0,0", "2.5,0,2.5"]),
    (
        "ties=any",
        f"maxpool_grad {ROW} x=1,0,1 dy=5",
        "dx",
        ["5,0,0", "0,0,5"],
        ["5,0,5", "0*3", "0,5,0"],
    ),
    (
        "ties=any",
        "maxpool_grad size=3 kernel=2 x=1*3 dy=1,2",
        "dx",
        ["0,3,0", "1,0,2"],
        ["1,3,0", "0,1,0"],
    ),
    ("", f"maxpool_grad {ROW} x=1,nan,1 dy=5", "dx", ["0,5,0"], ["0*3"]),
    ("nan_grad=drop", f"maxpool_grad {ROW} x=1,nan,1 dy=5", "dx", ["0,5,0", "0*3"], ["5,0,0"]),
    ("", f"maxpool_grad {ROW} x=1,2,1 dy=nan", "dx", ["0,nan,0"], ["nan*3", "0*3"]),
    ("index=plane", PLACED, "argmax", ["0,2,0,2,0,2,3,2"], ["0,2,0,2,0,2,0,2"]),
    ("index=nchw", PLACED, "argmax", ["0,2,6,8,12,14,21,20"], ["0,2,6,8,0,2,9,8"]),
    ("index=hwc", PLACED, "argmax", ["0,4,1,5,0,4,7,5"], ["0,4,0,4,0,4,6,4"]),
    ("index=nhwc", PLACED, "argmax", ["0,4,1,5,12,16,19,17"], ["0,4,1,5,0,4,7,5"]),
    ("index=window", PLACED, "argmax", ["0*6,2,0"], ["0*6,1,0"]),
    ("index=window_column", PLACED, "argmax", ["0*6,1,0"], ["0*6,2,0"]),
    ("index=window", "maxpool_argmax size=1 kernel=3 pad=1 x=1", "argmax", ["1"], ["0"]),
    (
        "index=hwc",
        "maxpool_grad_argmax c=2 size=2 kernel=2 argmax=2,1 dy=5,6",
        "dx",
        ["0,5,6,0"],
        ["5,0,0,6"],
    ),
    ("", f"maxpool {ROW} x=-inf*3", "y", ["-inf"], [LOWEST]),
    ("neg_inf=lowest", f"maxpool {ROW} x=-inf*3", "y", ["-inf", LOWEST], ["0"]),
    ("neg_inf=lowest", f"maxpool_argmax {ROW} x=-inf,{LOWEST},-inf", "argmax", ["0", "1"], ["3"]),
    ("", f"maxpool {ROW} x=0,1e-40,0", "y", ["1e-40"], ["0"]),
    ("subnormals=flush", f"maxpool {ROW} x=0,1e-40,0", "y", ["1e-40", "0"], ["2e-40"]),
    (
        "",
        "maxpool dtype=i64 size=2 kernel=2 x=9007199254740993,9007199254740992",
        "y",
        ["9007199254740993"],
        ["9007199254740992"],
    ),
    ("", "maxpool size=1 kernel=1 pad=1:0 x=7", "y", ["-inf,7", f"{LOWEST},7"], ["0,7", "nan,7"]),
    ("", "maxpool_argmax size=1 kernel=1 pad=1:0 x=7", "argmax", ["-1,0", "0,0"], ["1,0"]),
    ("", "avgpool size=1 kernel=1 pad=1:0 x=7", "y", ["0,7", "nan,7"], ["7,7"]),
    ("", "avgpool_grad size=2 kernel=3", "dx", ["0,0"], ["0,1e-45"]),
    ("", "maxpool size=5 kernel=2 stride=2 pad=1 ceil=1", "size", ["3"], ["4"]),
    ("last_window=keep", "maxpool size=5 kernel=2 stride=2 pad=1 ceil=1", "size", ["4"], ["3"]),
    ("", "maxpool size=2 kernel=3 stride=2 ceil=1", "size", ["1"], ["0"]),
    ("", "maxpool size=5 kernel=2 dilation=2 pad=same x=ramp", "y", ["2,3,4,5,4"], ["3,4,5,4,5"]),
    ("", "maxpool size=3 kernel=2 pad=same x=ramp", "y", ["2,3,3"], ["1,2,3"]),
    ("", "maxpool size=3 kernel=2 pad=same_lower x=ramp", "y", ["1,2,3"], ["2,3,3"]),
    ("", "avgpool size=2 kernel=3 pad=1:0 x=3,6", "y", ["4.5", "4.500001"], ["3", "4.50001"]),
    ("", "avgpool size=2 kernel=3 pad=1:0 count_pad=1 x=3,6", "y", ["3"], ["4.5"]),
    ("", "avgpool size=3 kernel=2 stride=2 ceil=1 count_pad=1 x=2,2,4", "y", ["2,4"], ["2,2"]),
    (
        "divisor=kernel",
        "avgpool size=3 kernel=2 stride=2 ceil=1 count_pad=1 x=2,2,4",
        "y",
        ["2,4", "2,2"],
        ["2,3"],
    ),
    ("", "avgpool_grad size=4 kernel=5 pad=same dy=1,0,0,0", "dx", ["0.33333333*3,0"], ["0.25*4"]),
    ("", f"avgpool {ROW} x=inf,1,1", "y", ["inf"], ["nan", "1"]),
    ("", f"avgpool {ROW} x=inf,-inf,1", "y", ["nan"], ["inf"]),
    ("", f"avgpool {ROW} x=3e38,3e38,0", "y", ["2e38", "inf"], ["nan", "-inf"]),
    ("", f"avgpool {ROW} x=3e38,3e38,-inf", "y", ["-inf", "nan"], ["inf"]),
    ("", f"avgpool dtype=f16 {ROW} x=6e4*3", "y", ["6e4"], ["inf", "59968"]),
    (
        "accumulate=storage",
        f"avgpool dtype=f16 {ROW} x=6e4*3",
        "y",
        ["6e4", "inf", "59968"],
        ["5e4"],
    ),
    ("", "avgpool dtype=i8 c=3 size=2 kernel=2 x=2,3,3,4,-2,-3", "y", ["2,4,-2"], ["3,4,-2"]),
    (
        "round=away",
        "avgpool dtype=i8 c=3 size=2 kernel=2 x=2,3,3,4,-2,-3",
        "y",
        ["3,4,-3"],
        ["3,4,-2"],
    ),
    (
        "i8.round=up",
        "avgpool dtype=i8 c=3 size=2 kernel=2 x=2,3,3,4,-2,-3",
        "y",
        ["3,4,-2"],
        ["2,4,-2"],
    ),
    (
        "round=trunc",
        f"avgpool dtype=i8 c=2 {ROW} x=2,3,3,-2,-3,-3",
        "y",
        ["2,-2"],
        ["3,-2", "2,-3"],
    ),
    ("", "avgpool dtype=u8 size=6 kernel=6 x=3,0*5", "y", ["0", "1"], ["2"]),
    ("ties=last maxpool_argmax.2d.ties=first", f"{SQUARE} x=1*4", "argmax", ["0"], ["3"]),
    ("maxpool_argmax.2d.ties=first ties=last", f"{SQUARE} x=1*4", "argmax", ["3"], ["0"]),
    ("maxpool_argmax.3d.ties=last f64.ties=last", f"{SQUARE} x=1*4", "argmax", ["0"], ["3"]),
]


@pytest.fixture
def evaluate(kerndiff, tmp_path):
    def run(text, *flags):
        (tmp_path / "a.case").write_bytes(text if isinstance(text, bytes) else text.encode())
        return kerndiff("eval", "a.case", *flags)

    return run


@pytest.mark.parametrize(("profile", "call", "key", "right", "wrong"), RULES)
def test_rule(evaluate, profile, call, key, right, wrong):
    cases = "".join(f"{call} want.{key}={value}\n" for value in right + wrong)
    result = evaluate(f"profile {profile}\n{cases}")
    assert result.code == 1, result.err
    verdicts = [line for line in result.out.splitlines() if f"want.{key} " in line]
    assert ["holds" in line.split()[-1:] for line in verdicts] == [True] * len(right) + [
        False
    ] * len(wrong)


def test_tensorflows_cases_hold_until_one_is_changed(evaluate):
    text = TENSORFLOW.read_text()
    assert evaluate(text).out.endswith("8 of 8 wanted answers hold\n")
    changed = evaluate(text.replace("want.argmax=0,1,3,5", "want.argmax=0,1,3,7"))
    assert changed.code == 1
    assert (
        "a.case:6: want.argmax does not hold: argmax[0,0,1,1] is 7, and should be 5" in changed.out
    )
    assert evaluate(text, "--profile", "ties=last").code == 1


def test_the_networks_pass_with_their_channels_divided(kerndiff):
    workload = ("--workload", ROOT / "corpus/cases/networks.case", "--divide-channels", 30)
    result = kerndiff("conform", "cpu", *workload, report=True)
    assert (result.code, result.target["cases"], result.target["skipped"]) == (0, 15, 0)


def test_ramp_and_random_are_frozen(evaluate):
    result = evaluate(
        "maxpool size=3 kernel=1 x=ramp\n"
        "maxpool dtype=i8 size=130 kernel=1 stride=43 x=ramp\n"
        "maxpool size=3 kernel=1 x=random:7\n"
        "maxpool dtype=f16 size=3 kernel=1 x=random:7\n"
        "maxpool dtype=u8 size=3 kernel=1 x=random:7\n"
        "maxpool size=3 kernel=1\n"
        "maxpool_grad_argmax size=6 kernel=3 stride=3 argmax=random:7 dy=ramp\n"
    )
    assert [line.strip() for line in result.out.splitlines() if line[2:4] in ("y=", "dx")] == [
        "y=1,2,3",
        "y=1,44,87,-126",
        "y=-0.881362,-3.8656936,3.2060854",
        "y=-0.8813,-3.865,3.207",
        "y=215,28,2",
        "y=0.5324926,1.9662541,3.768022",
        "dx=1,0,0,2,0,0",
    ]


@pytest.mark.parametrize(
    "text",
    [
        "\ufeffMaxPool DType=Float32 LAYOUT=NCHW\r\n\tsize=2X2 kernel=2 x=1,2,3,NaN\r\n",
        "maxpool size = (2, 2) kernel=2,2 ceil=false x=[[1., 2.], [3., nan]]",
        "maxpool size=2\u00d72 # a comment\n kernel=2 x 2 x=0x1p0 +2 3e0 nan(0x7fc00001) * 1",
        "maxpool size=2x2 kernel=2 x=1,2,3,nan".encode("utf-16"),
    ],
)
def test_what_people_type(evaluate, text):
    assert evaluate(text).out == evaluate("maxpool size=2x2 kernel=2x2 x=1,2,3,nan").out != ""


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("maxpool size=4x4 kernel=2\n\n stride=0x1", "3: stride=0x1: a stride must be at least 1"),
        ("\npool size=4", "2: 'pool' is not an operator; they are: maxpool"),
        ("maxpool kernel=2", "1: size= is missing"),
        ("maxpool size=4", "1: kernel= is missing"),
        ("maxpool size=4x4 kernel=2x2x2", "1: kernel=2x2x2: give 2 numbers"),
        ("maxpool size=4 kernel=2 pad=-1", "1: pad=-1: a pad must be at least 0"),
        ("maxpool size=4 kernel=2 pad=same ceil=1", "1: ceil=1 does not go with SAME"),
        ("maxpool size=4 kernel=2\n x=1,2,3", "2: x has 3 values, and this shape needs 4"),
        ("maxpool size=2 kernel=2 x=1,\n two", "2: x: 'two' is not a number"),
        ("maxpool size=1 kernel=1 dtype=u8 x=256", "1: x: u8 cannot hold 256"),
        ("maxpool size=4 kernel=2\n dy=ramp", "2: maxpool has no key 'dy'"),
        ("maxpool size=4 kernel=2 size=4", "1: size is given twice"),
        ("relu n=1 x=1\nrelv n=1 x=1", "2: 'relv' is not an operator"),
        ("avgpool_grad dtype=i8 size=4 kernel=2", "1: dtype=i8: avgpool_grad takes: f32"),
        ("maxpool_grad_argmax size=4 kernel=2 stride=2 argmax=0,1", "1: argmax: value 2 is 1"),
        ("maxpool layout=strided c=2 size=2 kernel=1 y.strides=4x1x1", "1: y.strides make"),
        ("maxpool size=999999x999999 kernel=1", "1: x is past the limit"),
        ("profile ties=some\nmaxpool size=1 kernel=1", "1: ties=some: the values are: first"),
        ("then maxpool size=1 kernel=1", "1: 'then' needs a call before it"),
        ("format 2\nmaxpool size=1 kernel=1", "1: format 2 is newer"),
        ("# nothing", " it holds no case"),
    ],
)
def test_a_bad_case_gets_its_line_and_cause(evaluate, text, message):
    result = evaluate(text)
    assert result.code == 2
    assert f"a.case:{message}" in result.err
