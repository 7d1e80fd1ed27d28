"""A kernel for one window or one size, or one that is slow to start, is checked all the same."""

import pytest
from conftest import build_plugin


@pytest.fixture(scope="module")
def picky(tmp_path_factory):
    return build_plugin(tmp_path_factory.mktemp("plugin"), "picky")


@pytest.mark.parametrize("demands", ["window", "size"])
@pytest.mark.unsanitized
def test_fuzzing_stays_with_what_it_takes(kerndiff, picky, demands):
    flags = ("--runs", 4000, "--seed", 1)
    result = kerndiff("fuzz", f"{picky}:{demands}", *flags, report=True)
    assert result.code == 0, result.out
    assert result.target["cases"] > 1000
    (finding,) = kerndiff(
        "fuzz", f"{picky}:{demands},faulty", *flags, "--fail-fast", report=True
    ).findings
    assert finding["kind"] == "nan"


def groups_of(result):
    return {group["name"]: group for group in result.target["groups"]}


def test_the_suite_fits_a_group_to_it(kerndiff, picky):
    result = kerndiff("conform", f"{picky}:window,vectors", report=True)
    assert result.code == 0, result.out
    assert groups_of(result)["fitted"]["passed"] == 1000
    faulty = kerndiff("conform", f"{picky}:window,vectors,faulty", report=True)
    assert groups_of(faulty)["fitted"]["failed"] > 0


@pytest.mark.unsanitized
def test_a_kernel_that_takes_the_suite_gets_no_fitted_group(kerndiff, picky):
    result = kerndiff("conform", picky, "--size", "small", report=True)
    assert result.code == 0, result.out
    assert "fitted" not in groups_of(result)
    assert "fitted" not in result.out


def test_a_slow_first_call_is_no_hang(kerndiff, picky):
    result = kerndiff("fuzz", f"{picky}:slow", "--runs", 500, "--seed", 1, report=True)
    assert (result.code, result.target["cases"]) == (0, 500), result.out
