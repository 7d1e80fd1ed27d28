"""Python functions for the formula operators."""

import shlex
import sys

import numpy as np
import pytest
from python_support import PACKAGE_ENVIRONMENT, run_python, write

sys.path.insert(0, PACKAGE_ENVIRONMENT["PYTHONPATH"])
import kerndiff as package

HEADER = """
    import numpy as np
    np.seterr(all="ignore")

    def normal(x, eps):
        x = x.astype(np.float64)
        mean = x.mean(-1, keepdims=True)
        rstd = 1 / np.sqrt(x.var(-1, keepdims=True) + eps)
        return (x - mean) * rstd, mean[:, 0], rstd[:, 0]

    def f32(*arrays):
        return tuple(array.astype(np.float32) for array in arrays)
"""
LAYER_NORM = """
    def layer_norm(x, weight=1, bias=0, eps=1e-5):
        y, mean, rstd = normal(x, eps)
        return f32(y * weight + bias, mean, rstd)
"""
GRADIENT = """
    def layer_norm_grad(x, dy, cols, eps, weight=1, bias=None):
        y, _, rstd = normal(x, eps)
        g = dy.astype(np.float64) * weight
        dx = g - (g.sum(-1, keepdims=True) + y * (g * y).sum(-1, keepdims=True)) / cols
        dx, dweight, dbias = f32(dx * rstd[:, None], (dy * y).sum(0), dy.sum(0, np.float64))
        return {"dbias": dbias, "dx": dx, "dweight": dweight}
"""
GEMM = "def gemm(a, b, c, alpha, beta): return alpha * (a @ b) + (beta * c if beta else 0)"
CROSS_ENTROPY = """
    def cross_entropy(logits, target):
        x = logits.astype(np.float64)
        return f32(np.logaddexp.reduce(x, -1) - x[np.arange(len(x)), target])
"""
PYTHON = ["--python", sys.executable]


@pytest.fixture
def run(kerndiff, tmp_path):
    def run(command, source, *flags, target="mine.py"):
        write(tmp_path / "mine.py", HEADER, source)
        bounds = ["--runs", 150, "--seed", 1, "--dtypes", "f32", "--values", "ordinary"]
        bounds *= command == "fuzz"
        return kerndiff(command, target, *flags, *bounds, *PYTHON, report=True)

    return run


@pytest.mark.parametrize(
    ("source", "flags"),
    [
        (LAYER_NORM, ["--offers", "layer_norm views"]),
        (GRADIENT, ["--ops", "layer_norm_grad"]),
        (GEMM, ["--op", "gemm"]),
        ("OFFERS = 'argmax'\ndef argmax(x, /): return x.argmax(-1).astype(np.int32)", []),
    ],
    ids=["tuple", "dict", "in_place", "indexes"],
)
def test_a_right_function_passes(run, source, flags):
    result = run("fuzz", source, *flags)
    assert result.code == 0, result.out + result.err
    assert result.target["cases"] >= 100 and not result.target["skipped"]


def test_a_function_with_no_ignore_index_gets_no_ignored_target(run):
    result = run("fuzz", CROSS_ENTROPY, "--op", "cross_entropy")
    assert (result.code, result.findings) == (0, []), result.out + result.err
    assert result.target["cases"] >= 100


@pytest.mark.parametrize(
    ("source", "taken", "beyond"),
    [
        (
            "def layer_norm(x): return f32(normal(x, 1e-5)[0])",
            "layer_norm rows=2 cols=3",
            ["eps=0.1", "with=weight", "with=rstd"],
        ),
        ("def linear(x, weight, bias): return x @ weight.T + bias", "linear m=2 k=2 n=2", [""]),
        (
            "def group_norm(x): return f32(normal(x[:, :, 0], 1e-5)[0][..., None])",
            "group_norm batch=2 channels=4 length=1",
            ["groups=2"],
        ),
        (
            "def attention(q, k, v): return v",
            "attention q_len=1 dim=3",
            ["scale=1", "causal=1", "with=mask"],
        ),
    ],
    ids=["layer_norm", "no_default", "size", "computed_default"],
)
def test_what_a_signature_lacks_is_declined(run, tmp_path, source, taken, beyond):
    op = taken.split()[0]
    needed = {"linear": "with=bias", "group_norm": "groups=1"}.get(op, "")
    write(tmp_path / "calls.case", *(f"{taken} {keys}" for keys in [needed, *beyond]))
    result = run("replay", source, "calls.case", "--op", op)
    assert result.findings == [], result.out + result.err
    assert (result.target["cases"], result.target["skipped"]) == (1, len(beyond))


def test_a_helper_is_no_formula_unless_it_is_named(run, kerndiff, tmp_path):
    source = """
        OFFERS = "f32 nchw 1d"
        def relu(x): return x + 1
        def mean(a, b): ...
        def maxpool(x, window):
            windows = np.lib.stride_tricks.sliding_window_view(x, window.kernel[0], axis=2)
            return windows[:, :, :: window.stride[0]].max(axis=-1)
    """
    write(tmp_path / "m.case", "relu n=4", "maxpool size=4 kernel=2")
    assert run("fuzz", source).code == 0
    assert run("conform", source, "--workload", "m.case").code == 0
    result = run("fuzz", source, "--ops", "relu")
    assert result.code == 1
    replay = next(line for line in result.out.splitlines() if "kerndiff replay" in line)
    assert kerndiff(*shlex.split(replay.partition("kerndiff ")[2])).code == 1


def test_a_function_of_another_name_for_a_formula_of_the_users(run, tmp_path):
    write(tmp_path / "axpy.op", "axpy(x[n], y[n], a = 2 | 0.5):\n    z = a * x + y\n")
    source = "def axpy(x, y, a): return a * x + y\ndef wrong(x, y, a): return x + y"
    assert run("fuzz", source, "--op", "axpy.op").code == 0
    assert run("fuzz", source, "--op", "axpy.op", target="mine.py:wrong").code == 1


@pytest.mark.parametrize(
    ("source", "flags", "cause"),
    [
        ("def relu(x): ...", [], "try --ops relu"),
        ("def relu(x): ...", ["--op", "tanh"], "no function named tanh"),
        ("def relu(input): ...", ["--op", "relu"], "needs 'input', but relu gives its arguments"),
        ("def relu(*arguments): ...", ["--op", "relu"], "takes no input"),
    ],
)
def test_wrong_input_names_its_cause(run, source, flags, cause):
    result = run("fuzz", source, *flags)
    assert result.code == 2 and cause in result.err


@pytest.mark.parametrize(
    ("right", "fault", "case", "kind"),
    [
        (GRADIENT, ("/ cols", "/ 9"), "layer_norm_grad rows=2 cols=3 with=rstd", "gradient"),
        (GEMM, ("beta * c", "c"), "gemm m=2 k=2 n=2 beta=2", "value"),
        (LAYER_NORM, ("mean, rstd)", "mean, y)"), "layer_norm rows=2 cols=3 with=rstd", "failed"),
    ],
    ids=["saved", "in_place", "shape"],
)
def test_a_script_fails_until_the_function_is_mended(run, tmp_path, right, fault, case, kind):
    write(tmp_path / "one.case", case)
    flags = ["one.case", "--op", case.split()[0], "--emit", "python", "-o", "script.py"]
    result = run("minimize", right.replace(*fault), *flags)
    assert [finding["kind"] for finding in result.findings] == [kind], result.out + result.err
    broken = run_python(tmp_path / "script.py", python=sys.executable)
    assert (broken.returncode, broken.stderr) == (1, "") and "expected" in broken.stdout
    write(tmp_path / "mine.py", HEADER, right)
    mended = run_python(tmp_path / "script.py", python=sys.executable)
    assert mended.returncode == 0, mended.stdout + mended.stderr


def test_check_takes_a_formula(monkeypatch, tmp_path):
    monkeypatch.setenv("KERNDIFF_COMMAND", PACKAGE_ENVIRONMENT["KERNDIFF_COMMAND"])
    bounds = {"runs": 100, "seed": 1, "dtypes": "f32"}
    assert package.check(lambda x: np.maximum(x, 0), op="relu", **bounds).cases >= 100
    formula = write(tmp_path / "twice.op", "twice(x[n]):\n    y = x + x\n")
    with pytest.raises(package.Findings, match="twice"):
        package.check(lambda x: x.copy(), op=str(formula), **bounds)
    with pytest.raises(ValueError, match="op=colour"):
        package.check(lambda x: x, op="colour")
