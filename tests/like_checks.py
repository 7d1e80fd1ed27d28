"""kerndiff.check with `like`. test_frameworks.py runs these where PyTorch is installed."""

import kerndiff
import pytest
import torch
import torch.nn.functional as F


def check(function, like, **more):
    return kerndiff.check(function, like=like, **{"runs": 400, "seed": 1, **more})


def operators_and_kinds(function, like):
    with pytest.raises(kerndiff.Findings) as raised:
        check(function, like, dtypes="f32")
    return {(finding["op"], finding["kind"]) for finding in raised.value.findings}


@pytest.mark.parametrize("name", ["max_pool1d", "avg_pool2d", "avg_pool3d"])
def test_a_function_is_like_itself(name):
    assert check(getattr(F, name), f"torch.nn.functional.{name}").cases > 100


def test_a_module_is_built_from_the_arguments():
    assert check(torch.nn.MaxPool2d, F.max_pool2d).cases > 100


def test_a_function_is_asked_only_for_what_it_takes():
    def pool(x, k: int, block_size=64):
        assert isinstance(k, int) and block_size == 64
        return F.max_pool3d(x.contiguous(), k)

    assert check(pool, F.max_pool3d).cases > 100


def test_a_function_outside_autograd_has_no_gradient_to_check():
    summary = check(lambda x, kernel_size: F.avg_pool1d(x.detach(), kernel_size), F.avg_pool1d)
    assert summary.cases > 50
    assert "avgpool_grad" in summary.text.partition("untested")[2]


def test_a_wrong_gradient_is_found():
    def pool(x, kernel_size, stride):
        x = x.clone()
        if x.requires_grad:
            x.register_hook(lambda gradient: gradient.flip(-1))
        return F.max_pool1d(x, kernel_size, stride)

    assert operators_and_kinds(pool, F.max_pool1d) == {("maxpool_grad", "gradient")}


def test_an_ignored_argument_is_found():
    def pool(x, kernel_size, stride, padding, ceil_mode):
        return F.avg_pool2d(x, kernel_size, stride, padding)

    assert {kind for _, kind in operators_and_kinds(pool, F.avg_pool2d)} == {"shape"}


def test_wrong_indices_are_found():
    def pool(x, kernel_size, stride, return_indices):
        y, indices = F.max_pool1d(x, kernel_size, stride, return_indices=True)
        return (y, indices % kernel_size) if return_indices else y

    assert operators_and_kinds(pool, F.max_pool1d) == {("maxpool_argmax", "argmax")}
