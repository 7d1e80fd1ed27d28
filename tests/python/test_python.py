"""The general form of Python targets, the bridge and kerndiff.check. These need only NumPy."""

import os
import sys
from types import SimpleNamespace

import numpy as np
import pytest
from conftest import ROOT
from python_support import PACKAGE_ENVIRONMENT, run_python, write

sys.path.insert(0, PACKAGE_ENVIRONMENT["PYTHONPATH"])
import kerndiff as package

OFFERS = "f32 nchw 1d"
CORRECT = f"""
    import ctypes, os, sys, time
    import numpy as np

    OFFERS = {OFFERS!r}

    def correct(x, window):
        windows = np.lib.stride_tricks.sliding_window_view(x, window.kernel[0], axis=2)
        return windows[:, :, :: window.stride[0]].max(axis=-1)
"""


def correct(x, window):
    windows = np.lib.stride_tricks.sliding_window_view(x, window.kernel[0], axis=2)
    return windows[:, :, :: window.stride[0]].max(axis=-1)


@pytest.fixture
def fuzz(kerndiff, tmp_path):
    """Fuzzes a file whose maxpool runs a statement, for three channels, and then the right code."""

    def run(statement, *flags, name="mine.py"):
        function = f"""
            def maxpool(x, window):
                if x.shape[1] == 3:
                    {statement}
                return correct(x, window)
        """
        write(tmp_path / name, CORRECT, function)
        common = ["--runs", 600, "--seed", 1, "--python", sys.executable]
        return kerndiff("fuzz", name, *common, *flags, report=True)

    return run


@pytest.fixture
def check(monkeypatch, tmp_path):
    monkeypatch.setenv("KERNDIFF_COMMAND", PACKAGE_ENVIRONMENT["KERNDIFF_COMMAND"])
    monkeypatch.chdir(tmp_path)
    defaults = {"op": "maxpool", "offers": OFFERS, "runs": 400, "seed": 1}
    return lambda function, **more: package.check(function, **{**defaults, **more})


@pytest.mark.parametrize("name", ["pool_numpy.py", "layers_numpy.py"])
def test_the_numpy_examples_pass(kerndiff, name):
    flags = ["--runs", 400, "--seed", 1, "--python", sys.executable]
    result = kerndiff("fuzz", ROOT / "examples" / name, *flags, report=True)
    assert result.code == 0, result.out + result.err
    assert result.target["cases"] >= 200


@pytest.mark.parametrize(
    ("source", "case", "kind"),
    [
        (
            "def conv(x, w, bias, window, groups): return x * w[:, 0]",
            "conv layout=nhwc size=2 kernel=1 x=ramp w=2 bias=5",
            "value",
        ),
        (
            "def conv_grad_weight(x, dy, window, groups): return x[:, :, :1] * dy[:, :, :1]",
            "conv_grad_weight size=2 kernel=1 x=ramp dy=ramp",
            "gradient",
        ),
        ("def pad(x, value, border): return x", "pad shape=2 pad=1:0 mode=edge x=ramp", "shape"),
        (
            "def pad(x, value, border): value += 1; return np.concatenate([value - 1, x])",
            "pad shape=2 pad=1:0 value=3 x=ramp",
            "input-modified",
        ),
        (
            "def adaptive_maxpool(x, sizes): return x[:, :, : sizes.output_size[0]]",
            "adaptive_maxpool size=4 out=2 x=ramp",
            "value",
        ),
        (
            "def depth_maxpool(x, depth): return x[:, ::depth]",
            "depth_maxpool c=4 size=1 depth=2 x=ramp",
            "value",
        ),
    ],
    ids=["conv", "conv_grad_weight", "pad", "value", "adaptive_maxpool", "depth_maxpool"],
)
def test_each_family_of_operators_gets_a_script(kerndiff, tmp_path, source, case, kind):
    write(tmp_path / "mine.py", "import numpy as np", source)
    write(tmp_path / "one.case", case)
    emit = ["--emit", "python", "-o", "script.py", "--python", sys.executable]
    result = kerndiff("minimize", "mine.py", "one.case", *emit, report=True)
    assert [finding["kind"] for finding in result.findings] == [kind], result.out + result.err
    done = run_python(tmp_path / "script.py", python=sys.executable)
    assert (done.returncode, done.stderr) == (1, "")
    assert "expected" in done.stdout


def test_a_helper_is_not_taken_for_an_operator(check):
    def helper(x, before, after):
        raise AssertionError("this is no operator")

    def operator(x, value, border):
        return x

    arguments = {"op": None, "offers": None, "dtypes": "f32", "profile": "nan=propagate"}
    pooling = {"maxpool": correct, "OFFERS": "1d"}
    assert check(SimpleNamespace(**pooling, pad=helper, conv=helper), **arguments).cases > 200
    with pytest.raises(package.Findings, match="shape in pad"):
        check(SimpleNamespace(**pooling, pad=operator), **arguments)


def test_a_vast_input_travels_whole_and_comes_back(kerndiff, tmp_path):
    """Only the pages that hold something are copied. None may be lost, or left from before."""
    function = """
        def maxpool(x, window):
            y = correct(x, window)
            if y.max() == 9:
                x[0, 0, 5_000_000] = 1
            return y
    """
    write(tmp_path / "mine.py", CORRECT, function)
    vast = "maxpool size=20000001 kernel=1 stride=10000000 x="
    write(
        tmp_path / "vast.case",
        vast + "1,0*9999999,2,0*9999999,3",
        vast + "0*20000000,4",
        vast + "0*20000000,9",
    )
    result = kerndiff("replay", "mine.py", "vast.case", "--python", sys.executable, report=True)
    assert [finding["kind"] for finding in result.findings] == ["input-modified"], result.out


def test_prints_do_not_break_the_bridge(fuzz):
    result = fuzz("print('x' * 999); os.write(1, b'r' * 999); print(sys.stdin.read())")
    assert (result.code, result.findings) == (0, [])


def test_not_implemented_is_skipped(fuzz):
    result = fuzz("raise NotImplementedError")
    assert result.code == 0
    assert result.target["skipped"] > 0


def test_an_exception_comes_with_its_traceback(fuzz):
    result = fuzz("raise KeyError('three channels')")
    assert [finding["kind"] for finding in result.findings] == ["failed"]
    assert "KeyError: 'three channels'" in result.out
    assert 'mine.py", line' in result.out
    assert "session.py" not in result.out


PAST_THE_END = "ctypes.string_at(x.ctypes.data + x.nbytes, 1)"


@pytest.mark.parametrize(
    ("statement", "kind"),
    [
        ("return np.maximum(correct(x, window), 0)", "value"),
        ("return correct(x, window)[:, :, 1:]", "shape"),
        ("return correct(x, window).astype(np.float64)", "failed"),
        ("y = correct(x, window); x[...] = 7; return y", "input-modified"),
        ("os.abort()", "crash"),
        (PAST_THE_END, "out-of-bounds"),
    ],
)
def test_a_fault_is_found_and_its_script_fails_until_it_is_mended(
    fuzz, kerndiff, tmp_path, statement, kind
):
    result = fuzz(statement, "--profile", "nan=propagate")
    assert result.code == 1
    assert result.target["cases"] > 200, "the run must go on after a finding"
    finding = next(finding for finding in result.findings if finding["kind"] == kind)
    assert "c=3" in finding["case"]

    emit = ["--emit", "python", "-o", "script.py", "--python", sys.executable]
    emitted = kerndiff("minimize", "mine.py", finding["file"], "--profile", "nan=propagate", *emit)
    script = tmp_path / "script.py"
    assert script.exists(), emitted.err
    assert "import kerndiff" not in script.read_text()
    broken = run_python(script, python=sys.executable)
    assert broken.returncode != 0
    assert "expected" in broken.stdout, broken.stderr

    write(tmp_path / "mine.py", CORRECT, "maxpool = correct")
    mended = run_python(script, python=sys.executable)
    assert mended.returncode == 0, mended.stdout + mended.stderr


def test_a_hang_costs_one_case(kerndiff, tmp_path):
    function = """
        def maxpool(x, window):
            time.sleep(99 if x.shape[1] == 3 else 0)
            return correct(x, window)
    """
    write(tmp_path / "mine.py", CORRECT, function)
    write(tmp_path / "three.case", *(f"maxpool c={c} size=2 kernel=2 x=ramp" for c in (2, 3, 4)))
    flags = ["--timeout", 1, "--python", sys.executable]
    result = kerndiff("replay", "mine.py", "three.case", *flags, report=True)
    assert [finding["kind"] for finding in result.findings] == ["hang"]
    assert result.target["cases"] == 3


def test_a_name_stays_text_in_a_script(fuzz, kerndiff, tmp_path):
    name = 'it\'s "$x" {0}\\.py'
    finding = fuzz("raise ValueError('a\\nimport no_such_module')", name=name).findings[0]
    emit = ["--emit", "python", "-o", "script.py", "--python", sys.executable]
    kerndiff("minimize", name, finding["file"], *emit)
    done = run_python(tmp_path / "script.py", python=sys.executable)
    assert "ValueError: a" in done.stderr
    assert "ModuleNotFoundError" not in done.stderr


@pytest.mark.parametrize(
    ("source", "target", "cause"),
    [
        ("def maxpool(:", "mine.py", "SyntaxError"),
        ("import no_such_module", "mine.py", "no_such_module"),
        ("def pool(x): ...", "mine.py", "no function named after an operator"),
        ("def pool(x): ...", "mine.py:pol", "no function 'pol'; its functions: pool"),
        ("def pool(x): ...", "mine.py:pool", "say what mine.py:pool computes"),
        ("def maxpool(x, w): ...", "mine.py:colour=red", "unknown option 'colour'"),
    ],
)
def test_wrong_input_names_its_cause(kerndiff, tmp_path, source, target, cause):
    write(tmp_path / "mine.py", source)
    result = kerndiff("fuzz", target, "--runs", 10, "--python", sys.executable)
    assert result.code == 2
    assert cause in result.err


def test_a_missing_interpreter_is_wrong_usage(kerndiff):
    result = kerndiff("fuzz", "torch", "--python", "/no/such/python")
    assert result.code == 2
    assert "/no/such/python" in result.err


@pytest.mark.parametrize("library", ["torch", "tensorflow", "jax", "onnxruntime"])
def test_a_missing_library_is_no_pass(kerndiff, tmp_path, library):
    write(tmp_path / f"{library}.py", f"raise ImportError('No module named {library}')")
    environment = {"PYTHONPATH": str(tmp_path)}
    result = kerndiff("fuzz", library, "--python", sys.executable, env=environment)
    assert result.code == 77
    assert f"No module named {library}" in result.out + result.err


def test_check_takes_a_lambda_and_leaves_no_files(check, tmp_path):
    assert check(lambda x, window: correct(x, window)).cases > 200
    assert not list(tmp_path.iterdir())


def test_check_raises_the_finding_of_a_closure(check):
    floor = np.float32(0)
    with pytest.raises(AssertionError, match="maxpool") as raised:
        check(lambda x, window: np.maximum(correct(x, window), floor))
    assert [finding["elements"] for finding in raised.value.findings] == [1]


def test_check_outlives_a_crash(check):
    with pytest.raises(package.Findings, match="crash"):
        check(lambda x, window: os.abort() if x.shape[1] > 2 else correct(x, window))


def test_check_takes_a_function_without_a_file_on_threads(check):
    notebook = {"correct": correct}
    exec("def pool(x, window): return correct(x, window)", notebook)
    assert check(notebook["pool"], fork=False).cases > 200


def test_check_of_nothing_is_no_pass(check):
    def refuse(x, window):
        raise NotImplementedError

    with pytest.raises(package.CannotCheck):
        check(SimpleNamespace(maxpool=refuse))
    with pytest.raises(ValueError, match="colour"):
        check(correct, profile="colour=red")
