"""The functions of pool_torch.py and conv_torch.py, checked from pytest: `pytest examples`."""

import conv_torch
import kerndiff
import pytest
import torch.nn.functional as F
from pool_torch import correct, faulty


def test_correct():
    summary = kerndiff.check(correct, like=F.max_pool2d, runs=600, seed=1)
    assert summary.cases > 300


def test_faulty():
    with pytest.raises(AssertionError, match="value"):
        kerndiff.check(faulty, like=F.max_pool2d, runs=300, seed=1)


def test_correct_convolution():
    assert kerndiff.check(conv_torch.correct, like=F.conv2d, runs=600, seed=1).cases > 300


def test_faulty_convolution():
    with pytest.raises(AssertionError, match="groups=2"):
        kerndiff.check(conv_torch.faulty, like=F.conv2d, ops="conv", runs=300, seed=1)
