"""kerndiff.check with `like`. test_frameworks.py runs these where PyTorch is installed."""

import time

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


@pytest.mark.parametrize(
    "name",
    ["max_pool1d", "avg_pool2d", "avg_pool3d", "pad", "adaptive_max_pool2d", "adaptive_avg_pool3d"],
)
def test_a_function_is_like_itself(name):
    assert check(getattr(F, name), f"torch.nn.functional.{name}").cases > 100


def test_a_module_is_built_from_the_arguments():
    assert check(torch.nn.MaxPool2d, F.max_pool2d).cases > 100


def test_a_function_is_asked_only_for_what_it_takes():
    def pool(x, k: int, block_size=64):
        assert isinstance(k, int) and block_size == 64
        return F.max_pool3d(x.clone(memory_format=torch.contiguous_format), k)

    assert check(pool, F.max_pool3d).cases > 100


def test_a_function_outside_autograd_has_no_gradient_to_check():
    summary = check(lambda x, kernel_size: F.avg_pool1d(x.detach(), kernel_size), F.avg_pool1d)
    assert summary.cases > 50
    assert "gradients were not checked (avgpool_grad): its result is detached" in summary.text


def test_a_result_must_not_be_overwritten_by_the_next_call():
    buffers = {}

    def pool(x, kernel_size):
        y = F.avg_pool1d(x.detach(), kernel_size)
        return buffers.setdefault((y.shape, y.dtype), torch.empty_like(y)).copy_(y)

    with pytest.raises(kerndiff.Findings, match="shares memory with that of an earlier call"):
        check(pool, F.avg_pool1d, ops="avgpool")


def test_an_input_must_not_be_left_transposed():
    def pool(x, kernel_size: int):
        return F.max_pool2d(x.transpose_(2, 3), kernel_size).transpose(2, 3)

    with pytest.raises(kerndiff.Findings, match="changed the shape, strides or type of its input"):
        check(pool, F.max_pool2d, ops="maxpool")


def test_a_result_may_be_its_input():
    def pad(x, pad):
        return F.pad(x, pad) if any(pad) else x

    assert check(pad, F.pad).cases > 50


def test_a_slow_function_is_sent_padding_however_short_the_run():
    def pool(x, kernel_size: int, stride: int, padding: int):
        time.sleep(0.01)
        return F.max_pool2d(F.pad(x, (padding,) * 4), kernel_size, stride)

    with pytest.raises(kerndiff.Findings):
        kerndiff.check(pool, like=F.max_pool2d, ops="maxpool", seconds=0.01, seed=1)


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


def test_a_convolution_is_asked_only_for_what_it_takes():
    def convolve(x, w, padding: int, tile=8):
        assert isinstance(padding, int) and tile == 8
        return F.conv1d(x, w, padding=padding)

    summary = check(convolve, F.conv1d, dtypes="f32")
    assert summary.cases > 100
    tested = summary.text.partition("tested")[2].partition("\n")[0]
    assert "conv" in tested and not any(word in tested for word in ("groups", "bias", "dilation"))


def test_an_ignored_bias_is_found():
    def convolve(x, weight, bias, stride):
        return F.conv1d(x, weight, None, stride)

    assert {op for op, _ in operators_and_kinds(convolve, F.conv1d)} == {"conv"}


def test_a_wrong_gradient_of_the_weights_is_found():
    def convolve(x, weight):
        weight = weight.clone()
        if weight.requires_grad:
            weight.register_hook(lambda gradient: gradient.flip(-1))
        return F.conv1d(x, weight)

    assert operators_and_kinds(convolve, F.conv1d) == {("conv_grad_weight", "gradient")}


def test_padding_without_a_mode_or_a_value_is_with_zeros():
    assert check(lambda x, pad: F.pad(x, pad), F.pad).cases > 100


def test_an_ignored_value_is_found():
    found = operators_and_kinds(lambda x, pad, mode, value: F.pad(x, pad, mode), F.pad)
    assert {op for op, _ in found} == {"pad"}


def test_adaptive_pooling_without_a_size_is_global():
    assert check(lambda x: x.mean((2, 3), keepdim=True), F.adaptive_avg_pool2d).cases > 50


def test_a_signature_that_cannot_be_called_names_its_cause():
    with pytest.raises(ValueError, match="takes no weight"):
        check(lambda x, stride=1: x, F.conv2d)
    with pytest.raises(ValueError, match="is a class"):
        check(torch.nn.Conv2d, F.conv2d)
