"""`kerndiff bench`, on targets whose times are known because they state them."""

import re
import shutil

import pytest
from conftest import ROOT

LAYER = "maxpool n=2 c=3 size=9x9 kernel=3 stride=2"
FIXED = ROOT / "examples" / "maxpool_fixed.c"


@pytest.fixture
def bench(kerndiff, tmp_path):
    def run(*args, workload=LAYER):
        (tmp_path / "work.case").write_text(workload)
        result = kerndiff("bench", *args, "--workload", "work.case", report=True)
        return result, [target["timings"] for target in result.report["targets"]]

    return run


def with_measure(folder, name, body):
    """The example kernel, with a `measure` that runs it and then does `body` for each run i."""
    measure = f"""
    static kd_status measure(const kd_call *call, int threads, int count, double *seconds) {{
      for (int i = 0; i < count; i++) {{ run(call); {body}; }}
      return KD_OK;
    }}
    KD_TARGET(target, options) {{ target->measure = measure;"""
    (folder / name).write_text(FIXED.read_text().replace("KD_TARGET(target, options) {", measure))
    return name


def test_times_leave_out_the_warm_up_and_are_compared_with_the_first(bench, tmp_path):
    first = with_measure(tmp_path, "first.c", "seconds[i] = i ? 0.25 : 99")
    second = with_measure(tmp_path, "second.c", "seconds[i] = 0.5 * threads")
    result, ((a,), (b,)) = bench(first, second, "--threads", 3)
    assert (result.code, result.report["threads"]) == (0, 3)
    assert (a["seconds"], a["spread"], a["ratio"]) == (0.25, 0, 1)
    assert (b["seconds"], b["ratio"]) == (1.5, 6)
    assert "6.00x" in result.out


@pytest.mark.unsanitized
def test_a_wrong_layer_is_cut_down_before_it_is_run_again(kerndiff, tmp_path):
    log = tmp_path / "calls.txt"
    wrong = f"""
    #include <stdio.h>
    static kd_status wrong(const kd_call *call) {{
      FILE *log = fopen("{log}", "a");
      fprintf(log, "%ld\\n", (long)(call->x.size[0] * call->x.size[1]));
      fclose(log);
      run(call);
      if (call->window.kernel[0] == 5) *(float *)call->y.data = 12345;
      return KD_OK;
    }}
    KD_TARGET(target, options) {{"""
    source = FIXED.read_text().replace("KD_TARGET(target, options) {", wrong)
    (tmp_path / "wrong.c").write_text(source.replace("target->run = run", "target->run = wrong"))
    (tmp_path / "work.case").write_text("maxpool n=32 c=31 size=32x32 kernel=5 stride=1")
    result = kerndiff("conform", "wrong.c", "--workload", "work.case", report=True)
    [finding] = result.findings
    assert finding["elements"] <= 25
    # Once to find the fault, and three times to learn what it depends on.
    assert log.read_text().split().count(str(32 * 31)) == 4


def test_the_total_counts_each_call_as_often_as_it_was_recorded(bench, tmp_path):
    first = with_measure(tmp_path, "first.c", "seconds[i] = 0.25")
    second = with_measure(tmp_path, "second.c", "seconds[i] = (double)call->x.size[0]")
    workload = f"{LAYER} count=3\nmaxpool size=9x9 kernel=3"
    result, (timings, _) = bench(first, second, workload=workload)
    assert [timing["count"] for timing in timings] == [3, 1]
    assert "7000.00 ms    7.00x  of 2" in result.out


def test_operators_other_than_pooling_are_timed(bench):
    calls = [
        "conv c=4 m=4 size=6x6 kernel=3 bias=random:1",
        "conv_grad_weight c=4 m=4 groups=4 size=6x6 kernel=3",
        "pad shape=2x2 pad=1:2x3:4 mode=reflect",
        "adaptive_avgpool size=7x7 out=3x3",
        "depth_maxpool c=4 size=2x2 depth=2",
    ]
    result, (timings,) = bench("cpu", workload="\n".join(calls))
    assert (result.code, [timing["outcome"] for timing in timings]) == (0, ["timed"] * len(calls))


def test_a_target_without_measure_is_timed_through_run(bench):
    small, large = LAYER, "maxpool n=2 c=30 size=40x40 kernel=3 stride=2"
    result, ((a, b),) = bench(FIXED, workload=f"{small}\n{large}")
    assert result.code == 0
    assert 0 < a["floor_seconds"] < a["seconds"] < b["seconds"]


@pytest.mark.parametrize(
    ("fault", "kind"),
    [("((float *)call->y.data)[5] += 1", "nondeterministic"), ("__builtin_trap()", "crash")],
)
def test_a_target_that_fails_only_while_timed_gets_no_time(bench, tmp_path, fault, kind):
    wrong = with_measure(tmp_path, "wrong.c", f"seconds[i] = 1e-9; {fault}")
    result, ((right,), (timing,)) = bench("cpu", wrong)
    assert (result.code, right["outcome"], timing["outcome"]) == (1, "timed", "wrong")
    assert "seconds" not in timing
    assert [finding["kind"] for finding in result.report["targets"][1]["findings"]] == [kind]


def test_a_call_that_is_not_offered_is_not_timed(bench):
    result, (ours, (timing,)) = bench("cpu", FIXED, workload="avgpool size=4x4 kernel=2")
    assert (result.code, ours[0]["outcome"], timing["outcome"]) == (77, "timed", "unsupported")


def test_the_mean_and_the_worst_layer_come_first(bench, tmp_path):
    first = with_measure(tmp_path, "first.c", "seconds[i] = 1")
    second = with_measure(tmp_path, "second.c", "seconds[i] = call->x.size[0] == 2 ? 8 : 0.5")
    result, _ = bench(
        first, second, "cpu:isa=portable", workload=f"{LAYER}\nmaxpool size=9x9 kernel=3"
    )
    machine, headline, *_ = (part.splitlines() for part in result.out.split("\n\n"))
    assert re.fullmatch(r"On .+ with .+, at 1 thread:", machine[0])
    assert machine[3].split() == ["cpu:isa=portable", "portable"]
    assert headline[0].startswith("first.c runs at 2.00x the speed of second.c")
    assert re.match(r" +worst +0.50x +maxpool .* n=1 ", headline[1])


def timed_cases(result):
    assert result.code == 0, result.out + result.err
    return [t["case"] for t in result.target["timings"] if t["outcome"] == "timed"]


def test_the_default_workload_is_the_network_layers(kerndiff):
    cases = timed_cases(kerndiff("bench", "cpu", "--divide-channels", 2048, report=True))
    assert {case.split()[0] for case in cases} == {"maxpool", "avgpool"}
    assert all(" c=1 " in case for case in cases)
    assert {"5x5", "7x7", "2x2x2"} <= set(re.findall(r"kernel=(\S+)", " ".join(cases)))


def test_the_layers_serve_the_operator_type_and_layout_that_are_asked_for(kerndiff):
    flags = "--ops", "adaptive_avgpool_grad", "--dtypes", "f16", "--layout", "nchw"
    cases = timed_cases(kerndiff("bench", "cpu", *flags, "--divide-channels", 64, report=True))
    assert {" ".join(case.split()[:3]) for case in cases} == {
        "adaptive_avgpool_grad dtype=f16 layout=nchw"
    }


def test_a_statement_is_timed_on_large_sizes_within_its_condition(kerndiff):
    call = "--op", "softmax", "--call", "softmax(y, x, rows, cols)"
    where = "--where", "cols % 48 == 0 && cols <= 1000 && rows <= 64"
    cases = timed_cases(kerndiff("bench", ROOT / "examples/softmax.c", *call, *where, report=True))
    sizes = [[int(n) for n in re.findall(r"(?:rows|cols)=(\d+)", case)] for case in cases]
    assert sizes
    assert all(32 < rows <= 64 and 500 < cols <= 1000 and cols % 48 == 0 for rows, cols in sizes)


def test_a_kernel_that_works_in_place_is_right_however_often_it_runs(bench, tmp_path):
    (tmp_path / "twice.op").write_text("twice(x[n]):\n    x = 2 * x\n")
    (tmp_path / "twice.c").write_text(
        "#if __has_feature(address_sanitizer)\n#error its times would mean nothing\n#endif\n"
        * bool(shutil.which("clang"))
        + "void twice(float *x, int n) { while (n--) x[n] *= 2; }"
    )
    call = "--op", "twice.op", "--call", "twice(x, n)"
    result, ((timing,),) = bench("twice.c", *call, workload="twice n=100")
    assert (result.code, timing["outcome"]) == (0, "timed")
