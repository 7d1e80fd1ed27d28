"""Triton kernels with no GPU: those of the examples, and a faulty twin of each."""

import importlib.util
import sys
from pathlib import Path

import kerndiff
import pytest
import torch
import torch.nn.functional as F

pytest.importorskip("triton")

SOURCE = (Path(__file__).parents[3] / "examples/triton_kernels.py").read_text()
LIKE = {
    "softmax": torch.softmax,
    "LayerNorm": F.layer_norm,
    "matmul": torch.matmul,
    "attention": F.scaled_dot_product_attention,
}


def check(tmp_path, name, old="", new="", **more):
    assert old in SOURCE
    path = tmp_path / "mine.py"
    path.write_text(SOURCE.replace(old, new))
    spec = importlib.util.spec_from_file_location("mine", path)
    spec.loader.exec_module(sys.modules.setdefault("mine", importlib.util.module_from_spec(spec)))
    try:
        function = getattr(sys.modules["mine"], name)
        return kerndiff.check(function, like=LIKE[name], seed=1, **{"runs": 1, **more})
    finally:
        del sys.modules["mine"]


@pytest.mark.parametrize(
    ("name", "dtypes"),
    [("softmax", "f32,bf16"), ("LayerNorm", "f32"), ("matmul", "bf16"), ("attention", "f16")],
)
def test_a_right_kernel_passes(tmp_path, name, dtypes):
    summary = check(tmp_path, name, dtypes=dtypes)
    assert summary.cases > 25
    assert "interpreted on the host" in summary.text
    assert ("gradients were not checked" in summary.text) == (name != "LayerNorm")


@pytest.mark.parametrize(
    ("name", "old", "new", "sign"),
    [
        ("softmax", 'other=-float("inf")', "other=0.0", "value in softmax"),
        ("softmax", "(powers, 0), mask=inside)", "(powers, 0))", "mine.py:14: tl.store(y_ptr"),
        ("LayerNorm", " - across)", ")", "gradient in layer_norm_grad"),
        (
            "matmul",
            "tl.dot(a, b, total,",
            "tl.dot(a, b, total + DEPTH // 64,",
            "at TILE=16 DEPTH=64",
        ),
        ("attention", "<= rows[:, None]", "<= rows[:, None] + 1", "value in scaled_dot"),
    ],
)
def test_a_faulty_twin_fails_with_a_small_case(tmp_path, name, old, new, sign):
    with pytest.raises(kerndiff.Findings) as raised:
        check(tmp_path, name, old, new, values="ordinary", fail_fast=True)
    assert sign in str(raised.value)
    assert raised.value.findings[0]["elements"] < 100
