"""Every check fires on a kernel that deserves it, and what it stores is small and replays."""

import pytest
from conftest import ROOT, build_plugin

SOURCE = ROOT / "tests/targets/misbehaving.c"
QUICK = ("--runs", 3000, "--seed", 1)


@pytest.fixture(scope="module")
def plugin(tmp_path_factory):
    return build_plugin(tmp_path_factory.mktemp("plugin"), "misbehaving")


@pytest.mark.unsanitized
def test_the_kernel_passes_when_it_behaves(kerndiff, plugin):
    result = kerndiff("fuzz", plugin, *QUICK, report=True)
    assert result.code == 0, result.out
    assert result.target["cases"] + result.target["skipped"] == 3000
    assert result.target["profile"] == "index=plane nan=propagate nan_index=first ties=first"
    assert result.err == ""


@pytest.mark.parametrize(
    ("way", "op", "kind", "words", "elements"),
    [
        ("write_past", "maxpool", "out-of-bounds", "a write 1 element past the end of y", 3),
        ("write_before", "maxpool", "out-of-bounds", "a write 1 element before the start of y", 3),
        ("read_past", "maxpool", "out-of-bounds", "a read 1 element past the end of x", 3),
        ("read_before", "maxpool", "out-of-bounds", "a read 1 element before the start of x", 3),
        ("abort", "maxpool", "crash", "signal 6", 3),
        ("exit", "maxpool", "crash", "exited with status 0", 3),
        ("hang", "maxpool", "hang", "did not return", 3),
        ("fail", "maxpool", "failed", '"no" \ufffd', 3),
        ("reject", "maxpool", "rejected-valid", "refused", 3),
        ("lax", "maxpool", "accepted-invalid", "pad_", 1),
        ("short", "maxpool", "shape", "output size is 0, and should be 1", 3),
        ("modify", "maxpool", "input-modified", "x[0,0,0]", 3),
        ("skip", "maxpool", "unwritten", "y[0,0,2]", 3),
        ("flaky", "maxpool", "nondeterministic", "the same call", 3),
        ("streaks", "maxpool", "nondeterministic", "the same call", 3),
        ("overwrite", "maxpool_grad", "gradient", "dx[0,0,1]", 3),
        ("nan_to_zero", "maxpool", "nan", "should be nan", 1),
        ("start_at_zero", "maxpool", "value", "is 0, and should be -1", 1),
        ("index_mod_16", "maxpool_argmax", "argmax", "is 0, and should be 16", 17),
    ],
)
def test_each_kind_is_found_shrunk_and_replayed(kerndiff, plugin, way, op, kind, words, elements):
    target = f"{plugin}:{way}"
    flags = ("--ops", op, "--profile", "index=plane nan=propagate nan_index=first ties=first")
    flags += ("--timeout", 0.5) if kind == "hang" else ()
    result = kerndiff("fuzz", target, *QUICK, *flags, report=True)
    assert result.code == 1
    (finding,) = result.findings
    assert (finding["op"], finding["kind"], finding["elements"]) == (op, kind, elements)
    assert words in finding["message"]
    assert "\033" not in result.out
    assert result.target["cases"] > 2500, "fuzzing goes on after a finding"

    again = kerndiff("replay", target, finding["file"], *flags, report=True)
    assert [f["kind"] for f in again.findings] == [kind]
    assert kerndiff("replay", plugin, finding["file"], "--profile", "validates=yes").code == 0


def test_a_crash_comes_with_what_the_target_printed(kerndiff, plugin):
    assert "last words" in kerndiff("fuzz", f"{plugin}:abort", *QUICK, "--fail-fast").out


def test_only_a_vast_call_may_be_denied_memory(kerndiff, plugin, tmp_path):
    vast = f"maxpool size={2**28} kernel=1 stride={2**27}"
    (tmp_path / "a.case").write_text(f"maxpool size=9 kernel=1\n{vast}")
    result = kerndiff("replay", f"{plugin}:greedy", "a.case", report=True)
    assert (result.code, result.target["cases"], result.target["unjudged"]) == (77, 1, 1)
    (tmp_path / "a.case").write_text("maxpool size=99999 kernel=1")
    assert kerndiff("replay", f"{plugin}:greedy", "a.case").code == 1


def test_a_stale_cache_is_stored_with_the_call_that_filled_it(kerndiff, plugin):
    result = kerndiff("fuzz", f"{plugin}:stale", *QUICK, "--ops", "maxpool", report=True)
    assert result.findings
    for finding in result.findings:
        assert finding["case"].count("then maxpool") == 1
        assert kerndiff("replay", f"{plugin}:stale", finding["file"]).code == 1


@pytest.mark.parametrize("command", [("fuzz", *QUICK), ("conform", "--size", "small")])
def test_a_fault_is_stored_with_a_call_from_long_before_it(kerndiff, plugin, command):
    result = kerndiff(command[0], f"{plugin}:spoilt", *command[1:], "--ops", "maxpool", report=True)
    [finding] = result.findings
    first, last = finding["case"].split("then ")
    assert "c=17" in first
    assert "kernel=9" in last
    assert kerndiff("replay", f"{plugin}:spoilt", finding["file"]).code == 1


def test_a_feature_that_always_fails_is_one_finding(kerndiff, plugin):
    (finding,) = kerndiff("fuzz", f"{plugin}:no_dilation", *QUICK, report=True).findings
    assert "every call with dilation > 1 fails" in finding["message"]
    offers = "maxpool maxpool_argmax maxpool_grad f32 nchw 1d"
    assert kerndiff("fuzz", f"{plugin}:no_dilation", *QUICK, "--offers", offers).code == 0


@pytest.mark.unsanitized
def test_a_convention_is_probed_unless_it_is_given(kerndiff, plugin):
    probed = kerndiff("fuzz", f"{plugin}:last", *QUICK, report=True)
    assert probed.code == 0
    assert "ties=last" in probed.target["profile"]
    given = kerndiff("fuzz", f"{plugin}:last", *QUICK, "--profile", "ties=first", report=True)
    assert {f["kind"] for f in given.findings} == {"argmax", "gradient"}


@pytest.mark.unsanitized
def test_fmaxf_is_a_right_way_to_ignore_nan(kerndiff, plugin, tmp_path):
    result = kerndiff(
        "fuzz", f"{plugin}:fmaxf", *QUICK, "--ops", "maxpool", "--profile", "nan=ignore"
    )
    assert result.code == 0, result.out
    (tmp_path / "a.case").write_text("maxpool size=3 kernel=3 x=1,nan(0x7f800001),0")
    assert kerndiff("replay", f"{plugin}:fmaxf", "a.case", "--profile", "nan=ignore").code == 0


def test_a_kept_window_is_probed_even_if_the_target_refuses_it(kerndiff, plugin):
    flags = ("--offers", "maxpool f32 nchw 1d ceil")
    result = kerndiff("fuzz", f"{plugin}:keep", *QUICK, *flags, report=True)
    assert result.code == 0, result.out
    assert "last_window=keep" in result.target["profile"]


@pytest.mark.unsanitized
def test_an_exception_does_not_sway_probing(kerndiff, plugin):
    result = kerndiff("fuzz", f"{plugin}:ties_in_tail", "--runs", 9000, "--seed", 1, report=True)
    assert "ties=first" in result.target["profile"]
    assert result.findings
    assert all(" c=7 " in finding["case"] for finding in result.findings)
    assert "with c=6" in result.findings[0]["passes"]


def test_operators_that_differ_name_the_option_that_allows_it(kerndiff, plugin):
    target = f"{plugin}:ties_by_op"
    (finding,) = kerndiff("fuzz", target, *QUICK, report=True).findings
    assert finding["option"] in ("maxpool_grad.ties=last", "maxpool_argmax.ties=first")
    assert kerndiff("fuzz", target, *QUICK, "--profile", finding["option"]).code == 0


def test_an_open_route_must_follow_the_targets_own_argmax(kerndiff, plugin):
    flags = (*QUICK, "--profile", "ties=any")
    assert kerndiff("fuzz", f"{plugin}:ties_by_window", *flags).code == 0
    (finding,) = kerndiff("fuzz", f"{plugin}:ties_by_op", *flags, report=True).findings
    assert "own argmax" in finding["message"]


def test_where_no_value_fits_one_finding_gives_two_cases(kerndiff, plugin):
    target = f"{plugin}:ties_by_window"
    (finding,) = kerndiff("fuzz", target, *QUICK, report=True).findings
    assert "no one value of ties fits" in finding["message"]
    assert finding["case"].count("then ") == 1
    assert kerndiff("replay", target, finding["file"]).code == 1


@pytest.mark.parametrize(
    ("way", "option"), [("lowest", "neg_inf=lowest"), ("read_past", "overread=16")]
)
def test_a_concession_is_a_finding_until_it_is_declared(kerndiff, plugin, way, option):
    result = kerndiff("fuzz", f"{plugin}:{way}", *QUICK, report=True)
    assert {finding["option"] for finding in result.findings} == {option}
    declared = kerndiff("fuzz", f"{plugin}:{way}", *QUICK, "--profile", option, report=True)
    assert (declared.code, declared.target["concessions"]) == (0, option)


def test_two_targets_that_differ_within_their_profiles(kerndiff, plugin):
    result = kerndiff("fuzz", plugin, f"{plugin}:last", *QUICK, report=True)
    assert result.code == 0
    (difference,) = result.report["differences"]
    assert (difference["first_setting"], difference["second_setting"]) == (
        "ties=first",
        "ties=last",
    )
    assert " size=2 kernel=2 " in difference["case"]
    assert "--profile ties=first makes this a finding" in result.out
    assert kerndiff("fuzz", plugin, plugin, *QUICK, report=True).report["differences"] == []


@pytest.mark.parametrize(
    ("way", "code", "words"),
    [("absent", 77, "no such device"), ("refuse_all", 77, "took none"), ("wrong", 2, "'wrong'")],
)
@pytest.mark.unsanitized
def test_a_target_that_is_not_checked_never_passes(kerndiff, plugin, way, code, words):
    for command in (("fuzz", *QUICK), ("conform", "--size", "small"), ("probe",)):
        result = kerndiff(*command, f"{plugin}:{way}")
        assert result.code == code
        assert words in result.out + result.err


def test_a_finding_outranks_a_target_that_was_not_checked(kerndiff, plugin):
    assert kerndiff("fuzz", f"{plugin}:absent", f"{plugin}:skip", *QUICK, "--fail-fast").code == 1


def test_a_compiled_target_gets_the_line_of_a_stray_access(kerndiff):
    result = kerndiff("fuzz", f"{SOURCE}:read_past", *QUICK, "--fail-fast", report=True)
    lines = SOURCE.read_text().splitlines()
    line = next(i for i, text in enumerate(lines, 1) if '"read_past"' in text)
    assert f"at misbehaving.c:{line}" in result.findings[0]["message"]


@pytest.mark.parametrize(
    ("compiler", "flag"),
    [
        ("gcc", "-fsanitize-coverage=trace-pc"),
        ("gcc", "-ffast-math"),
        ("clang", "-fsanitize=address,fuzzer-no-link"),
        ("clang", "-fsanitize-coverage=trace-pc-guard"),
    ],
)
@pytest.mark.unsanitized
def test_plugins_load_however_they_were_built(kerndiff, tmp_path, compiler, flag):
    plugin = build_plugin(tmp_path, "misbehaving", flag, compiler=compiler)
    result = kerndiff("fuzz", f"{plugin}:modify", *QUICK, "--ops", "maxpool", report=True)
    assert "input-modified" in {finding["kind"] for finding in result.findings}
