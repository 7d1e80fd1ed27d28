"""--op, --call and --where: kernels with no adapter, for built-in formulas and for a user's."""

import random
import shlex
import subprocess
import sys

import pytest
from conftest import ROOT, build_plugin, run_emitted_c

sys.path.insert(0, str(ROOT))
from tools.power.formulas import honest, planted

SOFTMAX = ROOT / "examples/softmax.c"
RIGHT = ("--op", "softmax", "--call", "softmax(y, x, rows, cols)")
TILED = ("--op", "softmax", "--call", "softmax_tiled(y, x, rows, cols)")
FUSED = ("--call", "bias_gelu(y, x, bias, rows, cols, scale)")
SHORT = ("--runs", 300, "--seed", 1)


def test_a_right_kernel_passes_and_its_resolution_is_given(kerndiff):
    result = kerndiff("fuzz", SOFTMAX, *RIGHT, *SHORT, report=True)
    assert result.code == 0
    assert 1e-7 < result.target["resolution"]["f32"] < 2e-5
    assert result.target["unjudged"] < result.target["cases"] / 10


@pytest.mark.parametrize(
    ("start", "advice", "cure"),
    [
        ("float half(float);", "undefined symbol: half. Add the source file", "lib/half.c"),
        ('#include "half.c"', "Name the header's folder", "-Ilib"),
    ],
)
def test_an_error_says_what_to_add(kerndiff, tmp_path, start, advice, cure):
    (tmp_path / "lib").mkdir()
    (tmp_path / "lib/half.c").write_text("float half(float x) { return x / 2; }")
    (tmp_path / "half.op").write_text("halve(x[n]):\n    y = x / 2\n")
    (tmp_path / "k.c").write_text(f"{start}\n")
    flags = ("k.c", "--op", "half.op", "--call", "while (n--) y[n] = half(x[n])", "--runs", 20)
    result = kerndiff("fuzz", *flags)
    assert result.code == 2 and advice in result.err
    assert kerndiff("fuzz", *flags, "--seed", 1, "--cflags", cure).code == 0


def test_a_finding_is_small_and_reads_like_a_diagnosis(kerndiff):
    result = kerndiff("fuzz", SOFTMAX, *TILED, *SHORT, report=True)
    (finding,) = result.findings
    assert (result.code, finding["elements"], finding["values"]) == (1, 1, "ordinary")
    assert "wrong only when cols % 32 != 0" in finding["diagnosis"]
    assert kerndiff(*shlex.split(finding["replay"])[1:]).code == 1
    assert kerndiff("replay", SOFTMAX, *RIGHT, finding["file"]).code == 0


def test_where_keeps_the_generator_inside_it(kerndiff):
    where = ("--where", "cols % 32 == 0")
    assert kerndiff("fuzz", SOFTMAX, *TILED, *where, *SHORT).code == 0
    assert kerndiff("conform", SOFTMAX, *TILED, *where, "--size", "small").code == 0
    assert kerndiff("conform", SOFTMAX, *TILED, "--size", "small").code == 1


def test_the_emitted_program_fails_until_the_kernel_is_mended(kerndiff, tmp_path):
    source = tmp_path / "mine.c"
    source.write_text(SOFTMAX.read_text())
    (tmp_path / "a.case").write_text("softmax rows=2 cols=40")
    program = kerndiff("minimize", source, *TILED, "a.case", "--emit", "c").out
    assert run_emitted_c(tmp_path, program).returncode == 1
    source.write_text(SOFTMAX.read_text().replace("x[i] : 0", "x[i] : -INFINITY"))
    assert run_emitted_c(tmp_path, program).returncode == 0


def test_a_users_formula_names_its_mistake_and_replays_without_its_file(kerndiff, tmp_path):
    formula, source = tmp_path / "my fusion.op", tmp_path / "mine.c"
    formula.write_text((ROOT / "examples/bias_gelu.op").read_text())
    right = (ROOT / "examples/bias_gelu.c").read_text()
    source.write_text(right)
    assert kerndiff("fuzz", source, "--op", formula, *FUSED, *SHORT).code == 0
    other_form = "tanhf(0.79788456F * (sum + 0.044715F * sum * sum * sum))"
    source.write_text(right.replace("erff(sum * 0.70710678F)", other_form))
    (finding,) = kerndiff("fuzz", source, "--op", formula, *FUSED, *SHORT, report=True).findings
    assert finding["diagnosis"] == "matches the tanh form of GELU"
    known = ("--baseline", "known.txt")
    kerndiff("fuzz", source, "--op", formula, *FUSED, *SHORT, *known, "--update-baseline")
    assert kerndiff("fuzz", source, "--op", formula, *FUSED, *SHORT, *known).code == 0
    formula.unlink()
    assert kerndiff(*shlex.split(finding["replay"])[1:]).code == 1


def test_values_picks_tiers_and_a_finding_names_the_mildest(kerndiff, tmp_path):
    (tmp_path / "mine.c").write_text(SOFTMAX.read_text().replace("x[i] - peak", "x[i]"))
    assert kerndiff("fuzz", "mine.c", *RIGHT, *SHORT, "--values", "ordinary").code == 0
    (finding,) = kerndiff("fuzz", "mine.c", *RIGHT, *SHORT, report=True).findings
    assert finding["values"] == "extreme"


@pytest.mark.parametrize(
    ("formula", "guard", "body"),
    [
        ("where(x == 0, 0, x * log(abs(x)))", "x == 0", "x * logf(fabsf(x))"),
        ("where(x < 0, 0, sqrt(x))", "x < 0", "sqrtf(x)"),
        ("where(x == 0, 0, sin(x) / x)", "x == 0", "sinf(x) / x"),
    ],
)
def test_a_guard_against_a_singularity_must_hold(kerndiff, tmp_path, formula, guard, body):
    (tmp_path / "f.op").write_text(f"f(x[n]): y = {formula}")
    call = ("--op", "f.op", "--call", "for (int i = 0; i < n; i++) y[i] = f(x[i])")
    for value, code in [(f"{guard} ? 0 : {body}", 0), (f"!({guard}) * ({body})", 1)]:
        (tmp_path / "f.c").write_text(f"#include <math.h>\nfloat f(float x) {{ return {value}; }}")
        assert kerndiff("fuzz", "f.c", *call, *SHORT).code == code


def test_a_diagnosis_names_no_remainder_that_no_trial_bears_out(kerndiff, tmp_path):
    """Fresh values seldom show this fault, so `n > 1` alone is not said either."""
    (tmp_path / "f.c").write_text(
        "float f(float x, int n) { return x < 0 || (x == 10 && n > 1) ? 0 : x; }"
    )
    call = ("--op", "relu", "--call", "for (int i = 0; i < n; i++) y[i] = f(x[i], n)")
    (finding,) = kerndiff("fuzz", "f.c", *call, *SHORT, report=True).findings
    assert "%" not in (finding.get("diagnosis") or "")


@pytest.mark.parametrize(("rounding", "code"), [("rintf", 0), ("roundf", 1), ("floorf", 1)])
def test_a_formula_may_round_values_and_lengths(kerndiff, tmp_path, rounding, code):
    (tmp_path / "f.op").write_text("f(x[n]): y = round(take(x, 4 * arange(ceil(n / 4)), 0))")
    (tmp_path / "f.c").write_text("#include <math.h>")
    call = f"for (int i = 0; i < n; i += 4) y[i / 4] = {rounding}(x[i])"
    assert kerndiff("fuzz", "f.c", "--op", "f.op", "--call", call, *SHORT).code == code


def test_a_template_is_checked_in_each_type_and_main_does_no_harm(kerndiff, tmp_path):
    (tmp_path / "mine.cc").write_text(
        """namespace nn { template <class T> void total(T *y, const T *x, int rows, int cols) {
          for (int r = 0; r < rows; r++) { SUM s = 0; for (int c = 0; c < cols; c++) s += *x++;
            y[r] = s; } } }
        int main() { return 1; }"""
    )
    flags = ("--op", "sum", "--call", "nn::total(y, x, rows, cols)", "--dtypes", "f32,f64", *SHORT)
    assert kerndiff("fuzz", "mine.cc", *flags, "--cflags", "-DSUM=T").code == 0
    result = kerndiff("fuzz", "mine.cc", *flags, "--cflags", "-DSUM=float", report=True)
    assert {finding["case"].split()[1] for finding in result.findings} == {"dtype=f64"}


def test_one_tensor_may_have_a_type_of_its_own(kerndiff, tmp_path):
    (tmp_path / "mine.c").write_text(
        """void total(float *y, const unsigned short *x, int rows, int cols) {
          for (int r = 0; r < rows; r++) { y[r] = 0; for (int c = 0; c < cols; c++) {
            union { unsigned bits; float value; } wide = {(unsigned)*x++ << 16};
            y[r] += wide.value; } } }"""
    )
    flags = ("--op", "sum", "--call", "total(y, x, rows, cols)", *SHORT)
    assert kerndiff("fuzz", "mine.c", *flags, "--dtypes", "bf16,y=f32").code == 0
    assert "--dtypes" in kerndiff("fuzz", "mine.c", *flags).err


@pytest.mark.parametrize(("start", "code"), [("-INFINITY", 0), ("0", 1)])
def test_a_window_operator_takes_a_statement(kerndiff, tmp_path, start, code):
    (tmp_path / "mine.c").write_text(
        f"""#include <math.h>
        static void pool(float *y, const float *x, long planes, int length, int out,
                         int k, int s) {{
          for (long p = 0; p < planes; p++) for (int i = 0; i < out; i++) {{
            float m = {start};
            for (int t = 0; t < k; t++) {{
              float v = x[p * length + (long)i * s + t]; if (v > m || v != v) m = v; }}
            *y++ = m; }} }}"""
    )
    call = "pool(y, x, (long)n * c, length, out_length, kernel, stride)"
    assert kerndiff("fuzz", "mine.c", "--op", "maxpool", "--call", call, *SHORT).code == code


def test_a_target_takes_named_calls_with_views_of_every_tensor(kerndiff, tmp_path):
    plugin = build_plugin(tmp_path, "named")
    assert kerndiff("fuzz", plugin, "--runs", 1000, "--seed", 1).code == 0
    result = kerndiff("fuzz", f"{plugin}:dense", "--runs", 1000, "--seed", 1, report=True)
    assert result.code == 1
    assert all("weight.strides=" in finding["case"] for finding in result.findings)


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        (("--op", "softmax", "--call", "softmax(y, x, rows, n)"), "sizes rows cols"),
        (("--op", "softmax", "--call", "(void)y"), "does not name x"),
        (("--call", "softmax(y, x, rows, cols)"), "--call needs --op"),
        (("--op", "softmux", "--call", "f(y)"), "they are:"),
        (("--op", "none.op", "--call", "f(y)"), "none.op"),
        ((*RIGHT, "--where", "cols < 0"), "no sizes were found"),
        ((*RIGHT, "--where", "width > 3"), "nothing is named 'width'"),
        ((*RIGHT, "--dtypes", "i8"), "softmax does not take i8"),
        ((*RIGHT, "--values", "odd"), "ordinary"),
    ],
)
def test_wrong_usage_exits_2_with_its_cause(kerndiff, flags, cause):
    result = kerndiff("fuzz", SOFTMAX, *flags, *SHORT)
    assert result.code == 2
    assert cause in result.err


def test_a_run_whose_intervals_say_nothing_is_no_pass(kerndiff, tmp_path):
    (tmp_path / "noise.op").write_text("noise(x[n]):\n  y = 1 / (exp(x) - exp(x))")
    (tmp_path / "mine.c").write_text("void fill(float *y, int n) { while (n--) *y++ = 0; }")
    flags = ("--op", "noise.op", "--call", "(void)x, fill(y, n)", "--values", "ordinary")
    assert kerndiff("fuzz", "mine.c", *flags, *SHORT).code == 77


def test_a_stored_case_may_have_a_tensor_with_an_operators_name(kerndiff, tmp_path):
    (tmp_path / "a.case").write_text("layer_norm rows=1 cols=2 with=mean x=1,3 want.mean=2")
    assert kerndiff("eval", "a.case").code == 0


def test_a_harness_fails_on_a_faulty_statement(kerndiff, tmp_path):
    assert kerndiff("harness", SOFTMAX, *TILED, "-o", "fuzzer").code == 0
    run = [tmp_path / "fuzzer", "-runs=500", "-seed=1"]
    assert subprocess.run(run, cwd=tmp_path, capture_output=True, check=False).returncode != 0


def one_of_each(kernels, key):
    shuffled = random.Random(2).sample(kernels, len(kernels))
    return [pytest.param(k, id=k.name) for k in {key(k): k for k in shuffled}.values()]


@pytest.mark.unsanitized
@pytest.mark.parametrize("kernel", one_of_each(planted(), lambda kernel: kernel.kind))
def test_a_planted_fault_of_each_kind_is_found(kerndiff, kernel):
    assert kerndiff("fuzz", *kernel.words, "--runs", 20000, "--seed", 1, "--fail-fast").code == 1


@pytest.mark.parametrize("kernel", one_of_each(honest([0, 1]), lambda k: k.words[0] + k.dtype[-2:]))
def test_an_honest_kernel_of_each_file_and_width_passes(kerndiff, kernel):
    assert kerndiff("fuzz", *kernel.words, *SHORT).code == 0


@pytest.mark.parametrize(
    "kernel",
    [pytest.param(k, id=k.name) for k in honest([0]) if "in_output" in k.name and "16" in k.dtype],
)
def test_a_softmax_may_keep_its_exponentials_in_its_output(kerndiff, kernel):
    assert kerndiff("fuzz", *kernel.words, *SHORT).code == 0


def test_a_softmax_that_truncates_its_output_is_wrong(kerndiff, tmp_path):
    (tmp_path / "cut.c").write_text(
        '#define TYPE bf16\n#include "element.h"\n#define narrow(value) (bits_of(value) >> 16)\n'
        '#include "softmax.c"\n'
    )
    call = "softmax_in_output(y, x, rows, cols, false, LIBM)"
    words = ["--op", "softmax", "--dtypes", "bf16", "--values", "ordinary", "--call", call]
    folder = ROOT / "impl/faulty/formula/honest"
    assert kerndiff("fuzz", "cut.c", *words, "--cflags", f"-I{folder}", *SHORT).code == 1


def test_a_bias_that_is_folded_into_the_shift_may_be_rounded_twice(kerndiff, tmp_path):
    (tmp_path / "a.case").write_text(
        "layer_norm dtype=f16 rows=1 cols=15 with=weight+bias+mean+rstd x=1.781,0.634,-1.55,1.008,"
        "0.957,-0.8813,1.893,-1.682,0.916,1.807,-0.4456,0.5957,-0.9624,1.97,1.297 "
        "weight=0*8,-0.3599,0*6 bias=0*8,259,0*6"
    )
    kernel = next(k for k in honest([0]) if "layer_norm_chan" in k.name and k.dtype == "f16")
    assert kerndiff("replay", kernel.words[0], "a.case", *kernel.words[1:]).code == 0
