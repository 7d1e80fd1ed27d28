"""Every path of the cpu target is clean under the checker."""

import pytest

ISAS = ["isa=portable", "isa=avx2", "isa=avx512"]
# Threads that spin while they wait would starve a machine with fewer cores.
PASSIVE = {"OMP_WAIT_POLICY": "passive"}


def skip_if_unavailable(result):
    if result.code == 77 and "lacks" in result.out + result.err:
        pytest.skip("this processor or build lacks that path")


@pytest.mark.parametrize("path", [*ISAS, *(f"{isa},cache=bypass,threads=3" for isa in ISAS)])
def test_fuzzing_finds_nothing(kerndiff, path):
    result = kerndiff("fuzz", f"cpu:{path}", "--runs", 4000, "--seed", 1, report=True, env=PASSIVE)
    skip_if_unavailable(result)
    assert (result.code, result.findings) == (0, []), result.out
    assert result.target["cases"] > 2000
    assert result.target["version"] in path


@pytest.mark.parametrize("path", [f"{isa},cache=bypass" for isa in ISAS])
def test_the_suite_passes_with_nothing_skipped(kerndiff, path):
    result = kerndiff("conform", f"cpu:{path}", "--size", "small", report=True)
    skip_if_unavailable(result)
    assert (result.code, result.findings) == (0, []), result.out
    assert result.target["skipped"] == 0


@pytest.mark.parametrize("options", ["isa=neon", "threads=0", "threads=2x", "fast"])
def test_a_bad_option_is_named_beside_the_good_ones(kerndiff, options):
    result = kerndiff("fuzz", f"cpu:{options}", "--runs", 1)
    assert result.code == 2
    assert options in result.err
    assert "isa=portable|avx2|avx512" in result.err
