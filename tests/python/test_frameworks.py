"""The framework targets, `--like` and the examples.

A library's defects come and go with its releases, so no test here needs one. Findings are brought
about by holding a library to rules that are not its own.
"""

import shlex

import pytest
from conftest import ROOT
from python_support import FRAMEWORK_PYTHON, PACKAGE_ENVIRONMENT, needs_library, run_python, write

MAX_POOL = "torch.nn.functional.max_pool2d"
NAN = "c=2 size=4 kernel=4 pad=0 x=1,nan,2,3, 4,5,6,7"
NAN_WEIGHT = "conv layout=nhwc size=2 kernel=3 pad=same x=1,2 w=nan,1,1 bias=1"
NARROW_SUM = "pad_grad dtype=bf16 shape=1x1 pad=0x1 mode=edge dy=256,1,1"
POOLING = "maxpool maxpool_argmax maxpool_grad maxpool_grad_argmax avgpool avgpool_grad"
CONV = "conv conv_grad_input conv_grad_weight"
ADAPTIVE = (
    "adaptive_maxpool adaptive_maxpool_argmax adaptive_maxpool_grad adaptive_maxpool_grad_argmax "
    "adaptive_avgpool adaptive_avgpool_grad"
)
ROWS = "softmax log_softmax cross_entropy matmul mean argmax"
NAN_ROW = "max rows=1 cols=2 x=nan,1"
FEATURES = "1d 2d any_padding rectangular dilation groups bias"


def library(target, *values):
    return pytest.param(target, *values, marks=needs_library(target.partition(":")[0]), id=target)


@pytest.fixture
def run(kerndiff):
    return lambda *arguments: kerndiff(*arguments, "--python", FRAMEWORK_PYTHON, report=True)


@pytest.mark.parametrize(
    ("target", "profile", "offers", "runs"),
    [
        library(
            "torch", "torch", f"{POOLING} f32 f64 f16 bf16 1d 2d padding rectangular ceil", 2000
        ),
        library("onnxruntime:opset=19", "onnx", "avgpool f32 f16 nchw nhwc rectangular", 500),
        library("tensorflow", "tensorflow", "avgpool maxpool_argmax f32 nhwc 2d exclude_pad", 500),
        library("tensorflow:onednn=0", "tensorflow", "maxpool_argmax f32 nhwc 2d padding", 500),
        library("jax", "jax", "maxpool avgpool avgpool_grad f32 nchw nhwc padding dilation", 60),
    ],
)
def test_a_library_follows_its_preset(run, target, profile, offers, runs):
    result = run(
        "fuzz", target, "--profile", profile, "--offers", offers, "--runs", runs, "--seed", 1
    )
    # onnxruntime misplaces SAME windows that leave cells out, and `offers` cannot exclude those.
    excused = "pad=same" if profile == "onnx" else "no case"
    assert all(excused in finding["case"] for finding in result.findings), result.out
    assert result.target["cases"] > runs / 2


@pytest.mark.parametrize(
    ("target", "profile", "operators", "types", "runs"),
    [
        library("torch", "torch", f"{CONV} pad pad_grad {ADAPTIVE}", "f32 f64 f16 u8", 2500),
        library("onnxruntime", "onnx", "conv pad adaptive_avgpool", "f32 i8", 300),
        # TensorFlow takes a spatial stride in depth_maxpool, which is invalid.
        library(
            "tensorflow",
            "tensorflow validates=off",
            f"{CONV} pad pad_grad depth_maxpool",
            "f64 i32",
            600,
        ),
        library("jax", "jax", "conv conv_grad_input pad pad_grad depth_maxpool", "f32", 100),
    ],
)
def test_the_other_operators_follow_the_preset(run, target, profile, operators, types, runs):
    flags = ["--offers", f"{operators} {types} {FEATURES}", "--runs", runs, "--seed", 1]
    result = run("fuzz", target, "--profile", profile, *flags)
    # In TensorFlow's max across depth, a NaN can hide the largest number.
    known = [("depth_maxpool", "nan")] * (target == "tensorflow")
    assert all((f["op"], f["kind"]) in known for f in result.findings), result.out
    assert result.target["unchecked"] is None and result.target["cases"] > runs / 2
    untested = result.target["untested"].split()
    assert untested and not set(operators.split()) & set(untested)


@pytest.mark.parametrize(
    ("target", "profile", "operators", "runs"),
    [
        library("torch", "torch", f"{ROWS} rms_norm_grad attention_grad gemm gelu_grad", 1500),
        library("torch:attention=math", "torch", "attention", 200),
        library("torch:attention=flash,isa=sse41", "torch", "attention", 200),
        library("onnxruntime", "onnx", f"{ROWS} layer_norm attention gemm", 400),
        library("tensorflow", "tensorflow", f"{ROWS} softmax_grad", 400),
        library("jax", "jax", "softmax matmul mean layer_norm", 60),
    ],
)
def test_formulas_follow_the_preset(run, target, profile, operators, runs):
    flags = ["--ops", operators, "--dtypes", "f32 f16", "--values", "ordinary"]
    result = run("fuzz", target, "--profile", profile, *flags, "--runs", runs, "--seed", 1)
    assert (result.code, result.findings) == (0, []), result.out + result.err
    passed = {each["op"] for each in result.target["counts"] if each["ordinary"]["passed"]}
    assert passed == set(operators.split())


@pytest.mark.parametrize(
    ("target", "case", "rule", "call"),
    [
        library("torch", f"maxpool layout=nhwc {NAN}", "nan=ignore", "F.max_pool1d("),
        library("torch", NAN_ROW, "nan=ignore", "torch.max("),
        library("onnxruntime", NAN_ROW, "max.nan=ignore", '"ReduceMax"'),
        library("tensorflow", NAN_ROW, "formulas.nan=ignore", "tf.reduce_max("),
        library("jax", NAN_ROW, "nan=ignore", "max("),
        library("torch", NARROW_SUM, "accumulate=off", "F.pad("),
        library("onnxruntime", f"maxpool {NAN}", "nan=propagate", "InferenceSession("),
        library("onnxruntime", NAN_WEIGHT, "conv_pad=skip", "'Conv'"),
        library("tensorflow", f"maxpool layout=nhwc {NAN}", "nan=propagate", "tf.nn.max_pool1d("),
        library("tensorflow:onednn=0", NAN_WEIGHT, "conv_pad=skip", "tf.nn.conv1d("),
        library("jax", f"maxpool layout=nhwc {NAN}", "nan=ignore", "lax.reduce_window("),
        library("jax", NAN_WEIGHT, "conv_pad=multiply", "lax.conv_general_dilated("),
    ],
)
def test_a_script_shows_the_finding_in_the_library_alone(run, tmp_path, target, case, rule, call):
    write(tmp_path / "one.case", case)
    emit = ["--emit", "python", "-o", "script.py"]
    result = run("minimize", target, "one.case", "--profile", rule, *emit)
    kind = "gradient" if case == NARROW_SUM else "nan"
    assert [finding["kind"] for finding in result.findings] == [kind], result.out + result.err
    text = (tmp_path / "script.py").read_text()
    assert call in text
    assert "kerndiff" not in text
    done = run_python(tmp_path / "script.py")
    assert done.returncode == 1
    assert "expected" in done.stdout, done.stderr


@needs_library("onnxruntime")
def test_an_option_chooses_the_code_path(run, tmp_path):
    write(tmp_path / "dilated.case", "avgpool size=5 kernel=2 dilation=2 x=ramp")
    assert run("replay", "onnxruntime:opset=19", "dilated.case").code == 0
    assert run("replay", "onnxruntime:opset=18", "dilated.case").code == 77
    wrong = run("replay", "onnxruntime:opset=3", "dilated.case")
    assert wrong.code == 2
    assert "opset=3: the choices are" in wrong.err


@needs_library("torch")
def test_a_missing_device_is_no_pass(run):
    result = run("fuzz", "torch:device=cuda:99", "--runs", 10)
    assert result.code == 77
    assert "cuda:99" in result.out + result.err


@needs_library("torch")
def test_the_examples_by_command(run):
    targets = [f"{ROOT}/examples/pool_torch.py:{name}" for name in ("faulty", "correct")]
    result = run("fuzz", *targets, "--like", MAX_POOL, "--runs", 500, "--seed", 1)
    faulty, correct = result.report["targets"]
    assert result.code == 1
    assert {"maxpool", "maxpool_grad"} == {finding["op"] for finding in faulty["findings"]}
    assert correct["findings"] == []
    assert correct["cases"] > 250


@needs_library("torch")
@pytest.mark.parametrize("name", ["trace_checks.py", "solution_checks.py", "triton_checks.py"])
def test_traced_references_from_pytest(name):
    file = ROOT / "tests/python/inner" / name
    done = run_python("-m", "pytest", "-q", "-p", "no:cacheprovider", file, **PACKAGE_ENVIRONMENT)
    assert done.returncode == 0, done.stdout + done.stderr


@needs_library("torch")
def test_a_folder_of_solutions_gives_one_report_and_its_findings_replay(kerndiff, tmp_path):
    problem = (ROOT / "examples/problem.py").read_text()
    solution = (ROOT / "examples/solution.py").read_text()
    (tmp_path / "solutions").mkdir()
    write(tmp_path / "solutions/a.py", solution.replace("x[:, :whole]", "x"))
    write(tmp_path / "solutions/b.py", solution)
    write(tmp_path / "solutions/c.py", "import nothing_of_that_name")
    write(tmp_path / "problem.py", problem)
    flags = ["--like", "problem.py", "--python", FRAMEWORK_PYTHON, "--runs", 100, "--seed", 1]
    result = kerndiff("fuzz", "solutions", *flags, report=True)
    right, wrong, broken = result.report["targets"]
    assert (result.code, right["unchecked"], right["findings"]) == (1, None, [])
    assert "nothing_of_that_name" in broken["unchecked"]
    (finding,) = wrong["findings"]
    assert "own sizes are likely not affected" in finding["diagnosis"]
    assert kerndiff(*shlex.split(finding["replay"])[1:]).code == 1


@needs_library("torch")
def test_the_examples_and_signatures_from_pytest():
    files = [ROOT / "examples", ROOT / "tests/python/inner" / "like_checks.py"]
    done = run_python("-m", "pytest", "-q", "-p", "no:cacheprovider", *files, **PACKAGE_ENVIRONMENT)
    assert done.returncode == 0, done.stdout + done.stderr
