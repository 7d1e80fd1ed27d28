"""What a kernel can do wrong beside its values, and solutions with parameters."""

import importlib.util
from pathlib import Path
from types import SimpleNamespace

import kerndiff
import pytest
import torch
import torch.nn.functional as F
from torch import nn

PROBLEM = Path(__file__).parents[3] / "examples/problem.py"


def findings_of(function, like=torch.relu, **more):
    with pytest.raises(kerndiff.Findings) as raised:
        kerndiff.check(function, like=like, **{"runs": 150, "seed": 1, "fail_fast": True, **more})
    return raised.value


def unwritten(x):
    y = torch.empty_like(x)
    y[:, :4] = x[:, :4].relu()
    return y


def remembering(x, results={}):  # noqa: B006
    return results.setdefault(x.shape, x.relu().detach()).clone()


def dense_only(x):
    return x.as_strided(x.shape, (x.shape[1], 1)).relu()


@pytest.mark.parametrize(
    ("function", "sign"),
    [
        (lambda x: x.relu_().clone(), "changed its input"),
        (lambda x: x if (x >= 0).all() else x.relu(), "shares memory with its input"),
        (unwritten, "what the output held before"),
        (remembering, "then relu"),
        (dense_only, "layout=strided"),
        (lambda x: x.relu().half(), "has the type torch.float16"),
        (lambda x: x.relu().T, "has the shape"),
    ],
)
def test_a_side_effect_is_a_finding(function, sign):
    assert sign in str(findings_of(function, backward=False))


def test_to_raise_is_to_decline_a_size():
    def tiled(a, b):
        assert a.shape[0] % 32 == 0 and a.shape[1] % 16 == 0 and b.shape[1] == 64
        return a @ b

    summary = kerndiff.check(tiled, like=torch.matmul, runs=1500, seed=1)
    assert summary.cases > 50
    assert "in multiples of 32" in summary.text and "n=64" in summary.text
    with pytest.raises(kerndiff.CannotCheck, match="ZeroDivisionError"):
        kerndiff.check(lambda x: x + 1 // 0, like=torch.relu, runs=50, seed=1)


def test_a_backward_pass_is_checked_and_its_failure_shows_in_a_few_lines():
    class Square(torch.autograd.Function):
        @staticmethod
        def forward(ctx, x):
            ctx.save_for_backward(x)
            return x * x

        @staticmethod
        def backward(ctx, dy):
            return 2 * ctx.saved_tensors[0] * dy.abs()

    failure = findings_of(Square, like=lambda x: x * x, shapes="n")
    assert [finding["kind"] for finding in failure.findings] == ["gradient"]
    script = str(failure).partition("To reproduce it:")[2]
    assert len(script.splitlines()) < 16
    with pytest.raises(AssertionError):
        exec(script, {"Square": Square})


def test_a_kernel_need_not_give_every_gradient():
    summary = kerndiff.check(
        lambda x, table: x * table.detach(), like=torch.mul, shapes="n, n", runs=80
    )
    assert "it gives no dtable, so that was not checked" in summary.text


def test_a_kernel_takes_pytorchs_arguments_under_its_own_names():
    def norm(x, gamma, beta, epsilon=0.01):
        return F.layer_norm(x, x.shape[-1:], gamma, beta, epsilon)

    assert kerndiff.check(norm, like=F.layer_norm, runs=100, seed=1).cases > 50
    findings_of(lambda x, w, b: F.layer_norm(x, x.shape[-1:], b, w), like=F.layer_norm)


def test_a_module_keeps_its_own_parameters():
    module = nn.Linear(3, 5)
    before = module.weight.clone()
    example = torch.rand(7, 3)
    assert kerndiff.check(module, like=nn.Linear(3, 5), example=example, runs=60, fork=False).cases
    assert torch.equal(module.weight, before)


class Solution(nn.Module):
    def forward(self, x):
        return torch.sigmoid(x @ self.turned + self.shift).sum(1)


class Reordered(Solution):
    def __init__(self, inputs, outputs):
        super().__init__()
        layer = nn.Linear(inputs, outputs)
        self.shift = nn.Parameter(layer.bias.detach())
        self.turned = nn.Parameter(layer.weight.detach().T.contiguous())


class Copying(Solution):
    def __init__(self, inputs, outputs):
        super().__init__()
        self.linear = nn.Linear(inputs, outputs)
        self.turned, self.shift = self.linear.weight.detach().T.clone(), self.linear.bias


class Caching(Copying):
    def forward(self, x):
        results = vars(self).setdefault("results", {})
        return results.setdefault(x.data_ptr(), super().forward(x)).clone()


class Extra(Copying):
    def __init__(self, inputs, outputs):
        super().__init__(inputs, outputs)
        self.shift = nn.Parameter(torch.randn(outputs))


def load_problem():
    spec = importlib.util.spec_from_file_location("problem", PROBLEM)
    spec.loader.exec_module(module := importlib.util.module_from_spec(spec))
    return module


def check_solution(kind):
    solution = SimpleNamespace(ModelNew=kind)
    return kerndiff.check(solution, like=load_problem(), runs=100, seed=1)


@pytest.mark.parametrize("kind", [Reordered, Copying])
def test_parameters_reach_a_solution_that_keeps_them_its_own_way(kind):
    assert check_solution(kind).cases > 40


def test_a_module_that_keeps_its_result_has_a_finding():
    with pytest.raises(kerndiff.Findings, match="own sizes are likely affected too"):
        check_solution(Caching)


def test_a_solution_whose_parameters_cannot_be_set_is_not_accused():
    with pytest.raises(kerndiff.CannotCheck, match="shift stands for none"):
        check_solution(Extra)
