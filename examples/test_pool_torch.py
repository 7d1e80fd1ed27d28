"""The two functions of pool_torch.py, checked from pytest: `pytest examples`."""

import kerndiff
import pytest
import torch.nn.functional as F
from pool_torch import correct, faulty


def test_correct():
    summary = kerndiff.check(correct, like=F.max_pool2d, runs=2000, seed=1)
    assert summary.cases > 500


def test_faulty():
    with pytest.raises(AssertionError, match="value"):
        kerndiff.check(faulty, like=F.max_pool2d, runs=2000, seed=1)
