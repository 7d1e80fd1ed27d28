"""The program that `minimize --emit c` writes fails while the fault is there, and only then."""

import pytest
from conftest import BUILD, ROOT, run_emitted_c

FAULTY = BUILD / "targets" / "faulty.so"
KINDS = {
    "y_assumed_dense": "out-of-bounds",
    "overread_one_element": "out-of-bounds",
    "needs_alignment": "crash",
    "rejects_kernel_above_input": "rejected-valid",
    "negative_stride_accepted": "accepted-invalid",
    "ceil_ignored": "shape",
    "input_nan_replaced": "input-modified",
    "channels_one_past_64s": "unwritten",
    "race_picks_ties": "nondeterministic",
    "start_zero_3d_backward": "gradient",
    "nan_overwritten": "nan",
    "start_zero": "value",
    "index_stays_minus_one": "argmax",
}
# A fault may show as another kind in another operator.
OPERATORS = {
    "argmax": "maxpool_argmax",
    "nondeterministic": "maxpool_argmax",
    "gradient": "maxpool_grad",
}


def emit(kerndiff, target, *flags):
    found = kerndiff(
        "fuzz", target, "--runs", 50000, "--seed", 1, "--fail-fast", *flags, report=True
    )
    result = kerndiff("minimize", target, found.findings[0]["file"], "--emit", "c")
    assert result.code == 1, result.err
    return found.findings[0]["kind"], result.out


def check_fault(kerndiff, folder, fault, *flags):
    kind, program = emit(kerndiff, f"faulty:fault={fault}", *flags)
    assert run_emitted_c(folder, program, FAULTY).returncode != 0, program
    mended = run_emitted_c(folder, program.replace(f'"fault={fault}"', '""'), FAULTY)
    assert mended.returncode == 0, mended.stdout + program
    return kind


@pytest.mark.parametrize("fault", KINDS)
def test_each_kind_of_finding(kerndiff, tmp_path, fault):
    op = OPERATORS.get(KINDS[fault], "maxpool")
    assert check_fault(kerndiff, tmp_path, fault, "--ops", op) == KINDS[fault]


@pytest.mark.parametrize(
    ("op", "fault"),
    [
        ("conv", "groups_share_bias"),
        ("conv_grad_weight", "kernel_flipped_in_dw"),
        ("pad", "value_ignored"),
        ("pad_grad", "borders_past_rank_7_ignored"),
        ("adaptive_avgpool", "adaptive_end_rounds_down"),
        ("depth_maxpool", "depth_other_stride_accepted"),
    ],
)
def test_each_family_of_operators(kerndiff, tmp_path, op, fault):
    check_fault(kerndiff, tmp_path, fault, "--ops", op)


@pytest.mark.parametrize("dtype", ["f64", "f16", "bf16", "i8", "i64"])
def test_each_way_of_writing_a_number(kerndiff, tmp_path, dtype):
    check_fault(kerndiff, tmp_path, "start_zero", "--dtypes", dtype, "--ops", "maxpool")


def test_a_users_source_is_linked_in(kerndiff, tmp_path):
    faulty, fixed = (ROOT / "examples" / f"maxpool_{name}.c" for name in ("faulty", "fixed"))
    _, program = emit(kerndiff, faulty)
    wrong = run_emitted_c(tmp_path, program, faulty)
    assert wrong.returncode == 1
    assert "expected nan  <-- WRONG" in wrong.stdout
    assert run_emitted_c(tmp_path, program, fixed).returncode == 0


def test_a_targets_own_text_stays_text(kerndiff, tmp_path):
    source = (ROOT / "examples" / "maxpool_faulty.c").read_text()
    (tmp_path / "odd.c").write_text(source.replace('"maxpool_faulty"', r'"a */ b /* c \\\n#error"'))
    _, program = emit(kerndiff, 'odd.c:say="hi\\')
    assert run_emitted_c(tmp_path, program, "odd.c").returncode == 1
