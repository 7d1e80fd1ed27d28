"""The checker against planted faults and correct kernels. `make power` runs them all."""

import subprocess
import sys

import pytest
from conftest import BUILD, ROOT

# Faults from across impl/faulty, with an operator and a kind that it must give.
FAULTS = [
    ("start_lowest", "maxpool", "value"),
    ("nan_ignored_in_tail", "maxpool", "nan"),
    ("ceil_drop_forgets_pad", "avgpool", "shape"),
    ("divisor_counts_overhang", "avgpool", "value"),
    ("same_total_negative", "maxpool", "value"),
    ("dilation_phase_lost", "maxpool", "value"),
    ("index_height_for_width", "maxpool_argmax", "argmax"),
    ("dx_gaps_cleared", "avgpool_grad", "out-of-bounds"),
    ("channels_37", "maxpool", "value"),
    ("overread_one_element", "maxpool", "out-of-bounds"),
    ("input_dy_scaled_in_place", "avgpool_grad", "input-modified"),
    ("index_in_float", "maxpool_argmax", "argmax"),
    ("grid_channels", "maxpool", "unwritten"),
    ("sum_running", "avgpool", "value"),
    ("stale_count_pad", "avgpool", "value"),
    ("overlap_overwrites", "maxpool_grad", "gradient"),
    ("zero_stride_crashes", "maxpool", "crash"),
    ("negative_pad_accepted", "maxpool", "accepted-invalid"),
    ("rejects_1x1", "maxpool", "rejected-valid"),
    ("empty_launch_fails", "avgpool_grad", "failed"),
    ("depthwise_multiplier_order", "conv", "value"),
    ("conv_channels_37", "conv", "value"),
    ("conv_stale_bias", "conv", "value"),
    ("conv_uneven_filters_accepted", "conv", "accepted-invalid"),
    ("borders_past_rank_6_ignored", "pad", "value"),
    ("pad_gradient_overwrites", "pad_grad", "gradient"),
    ("adaptive_bounds_by_float_ratio", "adaptive_avgpool", "value"),
    ("depth_with_space_accepted", "depth_maxpool", "accepted-invalid"),
]


@pytest.mark.parametrize(("fault", "op", "kind"), FAULTS)
def test_the_suite_finds_a_fault_once_and_it_replays(kerndiff, fault, op, kind):
    target = f"faulty:fault={fault}"
    size = "large" if fault in ("index_in_float", "grid_channels") else "small"
    flags = ["--ops", op, "--dtypes", "f32", "--size", size]
    result = kerndiff("conform", target, *flags, report=True)
    assert result.code == 1
    findings = [finding for finding in result.findings if finding["kind"] == kind]
    assert len(findings) == 1
    assert kerndiff("replay", target, findings[0]["file"]).code == 1
    assert kerndiff("replay", "faulty", findings[0]["file"]).code == 0


@pytest.mark.parametrize(
    "fault",
    [
        "start_zero",
        "nan_ignored_in_tail",
        "stale_stride",
        "bias_dropped_3d",
        "kernel_unflipped_backward",
        "dw_assumed_channels_first",
        "conv_padding_multiplied_in_tail",
        "weights_kept_by_shape",
        "reflect_folds_once",
    ],
)
def test_fuzzing_finds_a_fault_under_probed_conventions(kerndiff, fault):
    target = f"faulty:fault={fault},probed"
    result = kerndiff("fuzz", target, "--runs", 50000, "--seed", 1, "--fail-fast", report=True)
    assert result.code == 1
    assert result.findings[0]["elements"] <= 32


@pytest.mark.parametrize(
    ("fault", "concession"),
    [("tf32_undeclared", "multiply=tf32"), ("winograd_undeclared", "conv_error=1e-5")],
)
def test_an_inexact_convolution_passes_only_with_its_concession(kerndiff, fault, concession):
    command = ["fuzz", f"faulty:fault={fault}", "--ops", "conv", "--runs", 800, "--seed", 1]
    assert kerndiff(*command, "--fail-fast").code == 1
    assert kerndiff(*command, "--profile", concession).code == 0


@pytest.mark.parametrize("fault", ["offset_signed_32_bits", "offset_32_bits"])
def test_only_the_huge_suite_finds_a_32_bit_offset(kerndiff, fault):
    command = ["conform", f"faulty:fault={fault}", "--ops", "maxpool", "--dtypes", "u8"]
    assert kerndiff(*command).code == 0
    assert kerndiff(*command, "--size", "huge", "--fail-fast").code == 1


def test_a_forgotten_dilation_is_one_finding_that_says_so(kerndiff):
    command = ["fuzz", "faulty:forgets_dilation", "--ops", "maxpool", "--runs", 5000, "--seed", 1]
    result = kerndiff(*command, report=True)
    assert len(result.findings) == 1
    assert "every call with dilation" in result.out


def test_the_fuzzer_learns_what_a_narrow_target_takes(kerndiff):
    result = kerndiff("fuzz", "faulty:narrow", "--runs", 30000, "--seed", 1, report=True)
    assert result.code == 0
    assert result.target["cases"] > 9 * result.target["skipped"]


def power(*arguments):
    command = [sys.executable, "-m", "tools.power", "--build", BUILD, *map(str, arguments)]
    return subprocess.run(command, cwd=ROOT, capture_output=True, text=True, check=False)


@pytest.mark.parametrize(
    ("runs", "only"),
    [
        (9000, "columns lanes separable any_nan exceptions every_concession"),
        (2000, "conv pairwise fused tf32_truncated winograd"),
    ],
)
def test_power_accuses_no_correct_style(runs, only):
    done = power("alarms", "--alarm-runs", runs, "--alarm-size", "none", "--only", *only.split())
    assert done.returncode == 0, done.stdout + done.stderr
    assert "\n0 false alarms" in done.stdout


def test_power_fails_when_a_fault_is_missed():
    done = power("fuzz", "--runs", 1, "--only", "handles_run_out_after_5000_calls")
    assert done.returncode == 1
    assert "found 0 of 1" in done.stdout
