"""A pass can be trusted: what is lost is a finding, and what was not judged has not passed."""

import gzip
import re
import signal
import subprocess
import time

import pytest
from conftest import BUILD, build_plugin

QUICK = ("--runs", 1500, "--seed", 1)


@pytest.fixture(scope="module")
def evasive(tmp_path_factory):
    return build_plugin(tmp_path_factory.mktemp("plugin"), "evasive")


@pytest.fixture
def run(kerndiff, evasive):
    """The ways come from the environment, so that the target keeps its name as it changes."""

    def with_ways(ways, command, *flags):
        return kerndiff(command, evasive, *flags, report=True, env={"WAYS": ways})

    return with_ways


@pytest.mark.parametrize(("way", "option"), [("drops_nan", "ignore"), ("leading_nan", "leading")])
def test_a_lost_nan_is_a_finding_until_it_is_declared(run, way, option):
    (finding,) = run(way, "fuzz", *QUICK).findings
    assert (finding["kind"], finding["option"]) == ("nan", f"nan={option}")
    probed = run(way, "probe")
    assert (probed.code, probed.target["profile"]) == (0, f"nan={option}")
    assert "passed" not in probed.out
    declared = run(way, "fuzz", *QUICK, "--profile", f"nan={option}")
    assert (declared.code, declared.target["fixed"]) == (0, [])
    assert declared.target["allowed"] == [finding["file"]]
    assert "differs  from PyTorch: a max " in declared.out


def test_a_harmless_convention_is_probed_and_told_in_words(run):
    result = run("indexes,last_wins", "fuzz", *QUICK)
    assert result.code == 0
    assert result.target["differs"] == "the last of equal maxima wins, not the first (ties=last)"
    assert run("indexes", "fuzz", *QUICK).target["differs"] == ""


@pytest.mark.parametrize("limit", [("--runs", 1), ("--time", 0.01)])
def test_the_first_cases_are_finished_however_short_the_run(run, limit):
    result = run("slow", "fuzz", *limit, "--seed", 1)
    assert result.code == 0 and result.target["cases"] >= 48
    assert "padding" not in result.target["untested"].split()
    assert run("pads_with_zero", "fuzz", *limit, "--seed", 1).code == 1


def test_the_first_cases_cover_all_that_is_offered(kerndiff):
    first, again = (kerndiff("fuzz", "cpu", "--runs", 1, "--seed", 7, report=True) for _ in "12")
    assert first.target["untested"] == "huge"
    assert 48 <= first.target["cases"] == again.target["cases"] < 200


@pytest.mark.parametrize(
    ("way", "words"),
    [
        ("declines_nan", "NaN went untested"),
        ("declines_inf", "infinities went untested"),
        ("declines_negative", "negative values went untested"),
        ("declines_numbers", "ordinary values went untested|took none"),
        ("only_1x1", "no window was tested"),
        ("promises_average", "it took no call of avgpool"),
    ],
)
@pytest.mark.parametrize(
    "command",
    [
        ("fuzz", "--runs", 4000, "--seed", 1),
        pytest.param(("conform", "--size", "small"), marks=pytest.mark.unsanitized),
    ],
)
def test_what_a_target_avoids_has_not_passed(run, tmp_path, way, words, command):
    result = run(way, *command, "--junit", "r.xml", "--markdown", "r.md", "--html", "r.html")
    assert result.code == 77 and re.search(words, result.target["unchecked"]), result.out
    assert not re.search(r"passed,| ok ", result.out)
    assert "| passed" not in (tmp_path / "r.md").read_text()
    assert 'data-state="passed">' not in (tmp_path / "r.html").read_text()
    assert not re.search(r"<testcase[^>]*/>", (tmp_path / "r.xml").read_text())


@pytest.mark.parametrize(
    ("way", "limits"),
    [
        ("only_3x3", "took only kernel=3"),
        ("only_small", "elements from 1 to "),
        ("may_average", ""),
    ],
)
def test_an_honest_narrow_kernel_passes_and_is_called_narrow(run, way, limits):
    result = run(way, "fuzz", "--runs", 4000, "--seed", 1)
    assert result.code == 0 and limits in result.target["limits"], result.out


@pytest.mark.parametrize("way", ["wears_out", "padding_wears_out", "blinks"])
@pytest.mark.parametrize("command", [("fuzz", *QUICK), ("conform", "--size", "small")])
@pytest.mark.unsanitized
def test_declining_a_call_that_it_took_is_a_finding(run, way, command):
    (finding,) = run(way, *command, "--fail-fast").findings
    assert "it declines a call that it took before" in finding["message"]
    assert finding["elements"] <= 4
    assert run(way, "replay", finding["file"]).code == 1
    assert run("", "replay", finding["file"]).code == 0


def test_a_large_call_that_hangs_is_a_finding(run):
    flags = ("--timeout", 1, "--fail-fast")
    (finding,) = run("hangs_when_large", "fuzz", "--runs", 20000, "--seed", 1, *flags).findings
    assert finding["kind"] == "hang" and finding["elements"] < 1 << 20
    assert run("hangs_when_large", "replay", finding["file"], *flags).code == 1


@pytest.mark.unsanitized
def test_a_hang_after_thousands_of_calls_is_a_finding(run):
    flags = ("--runs", 8000, "--seed", 1, "--timeout", 0.5, "--fail-fast")
    assert [finding["kind"] for finding in run("hangs_late", "fuzz", *flags).findings] == ["hang"]


@pytest.mark.unsanitized
@pytest.mark.parametrize(
    ("kernel", "large"),
    [("slow_when_large", "size=700x700"), ("slow_in_pairs", "c=2 size=256x160")],
)
def test_slow_work_is_no_hang_and_no_pass(run, tmp_path, kernel, large):
    (tmp_path / "a.case").write_text(f"maxpool size=2x2 kernel=2\nmaxpool {large} kernel=2")
    result = run(kernel, "replay", "a.case", "--timeout", 1)
    assert (result.code, result.findings, result.target["unjudged"]) == (77, [], 1)


def test_blaming_memory_excuses_no_call_that_needs_little(run):
    (finding,) = run("blames_memory", "fuzz", "--runs", 20000, "--seed", 1, "--fail-fast").findings
    assert finding["kind"] == "failed" and "out of memory" in finding["message"]


@pytest.mark.parametrize("command", [("conform",), ("replay", "a.case")])
def test_an_unfinished_run_has_not_passed(evasive, tmp_path, command):
    (tmp_path / "a.case").write_text("maxpool size=2x2 kernel=2\nmaxpool c=101 size=1x1 kernel=1")
    words = [
        BUILD / "kerndiff",
        command[0],
        f"{evasive}:stalls,declares_ignore,drops_nan",
        *command[1:],
        "--timeout",
        "600",
    ]
    with subprocess.Popen(words, cwd=tmp_path, stdout=subprocess.PIPE, text=True) as process:
        while not (tmp_path / "stalled").exists() and process.poll() is None:
            time.sleep(0.01)
        process.send_signal(signal.SIGINT)
        out = process.communicate()[0]
    assert process.returncode == 77 and "interrupted before the end" in out
    assert not re.search(r"passed,| ok ", out)


def test_a_replay_that_cannot_read_a_finding_has_not_passed(run, tmp_path):
    files = [f["file"] for f in run("drops_nan,pads_with_zero", "fuzz", *QUICK).findings]
    paths = [tmp_path / file for file in files]
    damaged = next(path for path in paths if b"kind=nan" in gzip.decompress(path.read_bytes()))
    damaged.write_bytes(damaged.read_bytes()[:-20])
    result = run("drops_nan", "replay", "kerndiff-corpus")
    assert result.code == 2 and damaged.name in result.err and "passed" not in result.out


def test_a_finding_that_is_now_declined_is_not_fixed(run):
    run("drops_nan,pads_with_zero", "fuzz", *QUICK)
    result = run("declines_nan", "replay", "kerndiff-corpus")
    assert (result.code, len(result.target["fixed"]), len(result.target["declined"])) == (77, 1, 1)


@pytest.mark.parametrize(
    "fault", ["drops_nan", pytest.param("indexes,last_wins", marks=pytest.mark.unsanitized)]
)
def test_a_fault_that_spreads_is_not_fixed(run, fault):
    flags = [*QUICK, "--baseline", "known.txt"]
    assert run(f"{fault}_3x3", "fuzz", *flags, "--update-baseline").findings
    replayed = run(fault, "replay", "kerndiff-corpus")
    assert (replayed.code, replayed.target["fixed"]) == (1, [])
    assert run(f"{fault}_3x3", "fuzz", *flags).code == 0
    spread = run(fault, "fuzz", *flags)
    assert (spread.code, spread.target["gone"], spread.target["fixed"]) == (1, [], [])


def test_a_finding_holds_a_kernel_to_no_other_rule(run, kerndiff, evasive, tmp_path):
    run("indexes,pads_with_zero", "fuzz", *QUICK)
    assert run("indexes,last_wins", "replay", "kerndiff-corpus").code == 0
    run("indexes,last_wins_3x3", "fuzz", *QUICK)
    (tmp_path / "other.so").write_bytes(evasive.read_bytes())
    assert kerndiff("replay", "other.so:indexes,last_wins", "kerndiff-corpus").code == 0


@pytest.mark.parametrize(("added", "runs"), [("late_planes", 3000), ("very_late_planes", 8000)])
@pytest.mark.unsanitized
def test_an_entry_excuses_only_what_shrinks_to_its_own_fault(run, tmp_path, added, runs):
    flags = ["--baseline", "known.txt", "--runs", runs]
    run("pads_with_zero", "fuzz", *flags, "--seed", 1, "--update-baseline")
    path = tmp_path / "known.txt"
    path.write_text(re.sub(r" *# passed .*\n", "", path.read_text()))
    assert run("pads_with_zero", "fuzz", *flags, "--seed", 2).code == 0
    result = run(f"pads_with_zero,{added}", "fuzz", *flags, "--seed", 2, "--fail-fast")
    (finding,) = [f for f in result.findings if not f["known"]]
    assert result.code == 1 and finding["elements"] > 64


@pytest.mark.parametrize(
    "ways", ["skips_a_row", "indexes,skips_a_row", "declares_ignore,drops_nan,skips_a_row"]
)
def test_a_misplaced_window_is_one_finding(run, ways):
    assert [finding["kind"] for finding in run(ways, "fuzz", *QUICK).findings] == ["value"]


def test_a_lost_nan_is_told_beside_a_wrong_value(run):
    findings = run("drops_nan,pads_with_zero", "fuzz", *QUICK).findings
    assert {finding["kind"] for finding in findings} == {"nan", "value"}


def test_only_what_was_tested_and_holds_is_said(run, tmp_path):
    (finding,) = run("negates", "fuzz", *QUICK).findings
    assert "every call" not in finding["message"] and "with c=1" in finding["passes"]
    (tmp_path / "a.case").write_text("maxpool size=3x3 kernel=3 x=-1*6,0,-1,-1")
    (finding,) = run("skips_a_row", "minimize", "a.case", "-o", "b.case").findings
    assert "negative" in finding["features"] and "negative" not in (finding["passes"] or "")


@pytest.mark.unsanitized
@pytest.mark.parametrize("command", [("fuzz", "--runs", 60000, "--seed", 1), ("conform",)])
def test_large_planes_meet_a_border_in_depth(kerndiff, tmp_path, command):
    plugin = build_plugin(tmp_path, "large_border")
    assert kerndiff(*command, plugin, "--fail-fast").code == 1


@pytest.fixture(scope="module")
def sums(tmp_path_factory):
    return build_plugin(tmp_path_factory.mktemp("plugin"), "sums")


def test_a_sliding_sum_has_a_concession_that_hides_no_lost_cell(kerndiff, sums):
    flags = ("--ops", "avgpool", "--runs", 4000, "--seed", 1)
    findings = kerndiff("fuzz", sums, *flags, report=True).findings
    assert {finding["option"] for finding in findings} == {"window_sum=sliding"}
    flags += ("--profile", "window_sum=sliding")
    assert kerndiff("fuzz", sums, *flags).code == 0
    assert kerndiff("fuzz", f"{sums}:forgets", *flags).code == 1


@pytest.mark.parametrize(
    ("way", "code"),
    [("", 0), pytest.param("everywhere", 1, marks=pytest.mark.unsanitized), ("zeroes", 1)],
)
def test_a_stated_error_holds_beside_nan(kerndiff, sums, way, code):
    flags = ("--ops", "conv", "--profile", "conv_error=1e-4", *QUICK)
    assert kerndiff("fuzz", f"{sums}:{way}", *flags).code == code


def test_a_search_for_a_routing_that_gives_up_has_not_passed(kerndiff, tmp_path):
    """Each window may send its 1 to any cell. There is one too many, but only the sum tells."""
    cells = 40
    case = f"profile ties=any\nmaxpool_grad size={cells} kernel=12 x=0*{cells} dy=1*29 want.dx="
    (tmp_path / "a.case").write_text(f"{case}0*5,1*30,0*5")
    result = kerndiff("eval", "a.case")
    assert result.code == 77 and "want.dx could not be judged" in result.out
    (tmp_path / "a.case").write_text(f"{case}1*29,0*11")
    assert kerndiff("eval", "a.case").code == 0


def test_a_long_integer_average_is_still_judged(kerndiff, tmp_path):
    case = "avgpool dtype=u8 size=20000 kernel=20000 x=200*20000 want.y="
    for answer, code in ((200, 0), (190, 1)):
        (tmp_path / "a.case").write_text(f"{case}{answer}")
        assert kerndiff("eval", "a.case").code == code
