"""PyTorch extensions under the emulator."""

import shutil

import pytest
from conftest import BUILD, ROOT, needs_target
from python_support import FRAMEWORK_PYTHON, PACKAGE_ENVIRONMENT, needs_library, run_python, write

pytestmark = [needs_target("cuda-emu"), needs_library("torch"), pytest.mark.unsanitized]

LOAD = f"""
import sys
from kerndiff.extensions import emulate_extensions
emulate_extensions()
sys.path.insert(0, {str(ROOT / "tests" / "cuda")!r})
import extension
"""

CHECKS = """
import pytest, torch
from torch.utils.cpp_extension import load

for dtype in (torch.float32, torch.float64):
    x = torch.arange(15, dtype=dtype).reshape(5, 3).t()
    torch.testing.assert_close(extension.built.softmax(x), x.softmax(1))
with pytest.raises(RuntimeError, match=r"x has the sizes \\[3\\]"):
    extension.built.softmax(torch.ones(3))
with pytest.raises(RuntimeError, match="not implemented for 'Half'"):
    extension.built.softmax(x.half())
with pytest.raises(RuntimeError, match="blockDim.x = 2000"):
    extension.built.softmax(x, fault=3)
with pytest.raises(TypeError, match="a float for an int"):
    extension.built.softmax(x, fault=0.5)

whole = torch.zeros(3, 4)
view, strides, first = extension.built.fill(whole[1:], None, (4, -1), 0.1)
assert (view.shape, strides, first) == ((2, 4), [4, 1], torch.tensor(0.1).half().item())
assert whole[0].sum() == 0 and (whole[1:] == 0.1).all()
assert view.data_ptr() == whole[1].data_ptr()
extension.built.fill(whole, torch.arange(4), [12], 0)
assert whole.tolist() == [[0, 1, 2, 3]] * 3

with pytest.raises(RuntimeError, match="broken.cu:1:.*missing"):
    load("broken", [sys.argv[1]])
extension.built.softmax(x, fault=1)
"""


def test_arguments_results_operators_and_errors_cross_both_ways(tmp_path):
    script = write(tmp_path / "check.py", LOAD, CHECKS)
    broken = write(tmp_path / "broken.cu", "__global__ void k() { missing(); }")
    environment = {**PACKAGE_ENVIRONMENT, "XDG_CACHE_HOME": str(BUILD / "cache")}
    done = run_python(script, broken, **environment)
    assert "a read out of bounds in device memory" in done.stderr  # the last line of the script


def test_a_race_is_a_finding_with_its_lines(kerndiff, tmp_path):
    target = """
    def softmax(x):
        return extension.softmax(x, fault=2)

    def reference(x):
        return x.softmax(1)
    """
    shutil.copy(ROOT / "tests" / "cuda" / "extension.py", tmp_path)
    write(tmp_path / "mine.py", "import extension", target)
    flags = ["--like", "mine.py:reference", "--shapes", "rows cols", "--dtypes", "f32"]
    flags += ["--runs", 30, "--seed", 1, "--fail-fast", "--emulate", "--python", FRAMEWORK_PYTHON]
    result = kerndiff("fuzz", "mine.py:softmax", *flags, report=True)
    assert result.target["emulated"]
    finding = result.findings[0]
    assert finding["kind"] == "race"
    assert "at cuda_sources.cu:13" in finding["message"]
