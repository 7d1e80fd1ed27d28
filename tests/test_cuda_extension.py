"""PyTorch extensions under the emulator."""

import pytest
from conftest import BUILD, ROOT, needs_target
from python_support import FRAMEWORK_PYTHON, PACKAGE_ENVIRONMENT, needs_library, run_python, write

pytestmark = [needs_target("cuda-emu"), needs_library("torch"), pytest.mark.unsanitized]

LOAD = f"""
import sys
from pathlib import Path
from kerndiff.without_gpu import Host
on_host = Host([Path({str(ROOT / "tests/cuda/extension.py")!r})], "cpu").active()
on_host.__enter__()
sys.path.insert(0, {str(ROOT / "tests" / "cuda")!r})
import extension
"""

CHECKS = """
import pytest, torch
from torch.utils.cpp_extension import load

for dtype in (torch.float32, torch.float64):
    x = torch.arange(15, dtype=dtype).reshape(5, 3).t()
    torch.testing.assert_close(extension.softmax(x), x.softmax(1))
with pytest.raises(RuntimeError, match=r"x has the sizes \\[3\\]"):
    extension.softmax(torch.ones(3))
with pytest.raises(RuntimeError, match="not implemented for 'Half'"):
    extension.softmax(x.half())
with pytest.raises(RuntimeError, match="blockDim.x = 2000"):
    extension.softmax(x, fault=3)
with pytest.raises(TypeError, match="a float for an int"):
    extension.softmax(x, fault=0.5)

whole = torch.zeros(3, 4)
view, strides, first = extension.built.fill(whole[1:], None, (4, -1), 0.1)
assert (view.shape, strides, first) == ((2, 4), [4, 1], torch.tensor(0.1).half().item())
assert whole[0].sum() == 0 and (whole[1:] == 0.1).all()
assert view.data_ptr() == whole[1].data_ptr()
extension.built.fill(whole, torch.arange(4), [12], 0)
assert whole.tolist() == [[0, 1, 2, 3]] * 3

with pytest.raises(RuntimeError, match="broken.cu:1:.*missing"):
    load("broken", [sys.argv[1]])
"""


def test_arguments_results_operators_and_errors_cross_both_ways(tmp_path):
    script = write(tmp_path / "check.py", LOAD, CHECKS)
    broken = write(tmp_path / "broken.cu", "__global__ void k() { missing(); }")
    environment = {**PACKAGE_ENVIRONMENT, "XDG_CACHE_HOME": str(BUILD / "cache")}
    done = run_python(script, broken, **environment)
    assert done.returncode == 0, done.stderr


def test_an_overrun_and_a_race_are_findings_with_their_lines(kerndiff, tmp_path):
    target = """
    import torch

    def softmax(x):
        return extension.softmax(torch.from_numpy(x), fault=len(x) - 1).numpy()
    """
    write(tmp_path / "mine.py", LOAD, target)
    cases = [f"softmax rows={rows} cols=5 x=random:1" for rows in (1, 2, 3)]
    write(tmp_path / "three.case", *cases)
    flags = ["--emulate", "--op", "softmax", "--profile", "empty_row=nan"]
    result = kerndiff(
        "replay", "mine.py", "three.case", *flags, "--python", FRAMEWORK_PYTHON, report=True
    )
    found = {finding["kind"]: finding["message"] for finding in result.findings}
    assert found.keys() == {"out-of-bounds", "race"}, result.out + result.err
    assert "at cuda_sources.cu:9" in found["out-of-bounds"]
    assert "at cuda_sources.cu:13" in found["race"]
