"""The main job from end to end, and what each command does with wrong input."""

import gzip
import json
import os
import pty
import shlex
import signal
import subprocess

import pytest
from conftest import BUILD, ROOT

FAULTY = ROOT / "examples/maxpool_faulty.c"
FIXED = ROOT / "examples/maxpool_fixed.c"
QUICK = ("--runs", 2000, "--seed", 1)
COMMANDS = ["fuzz", "conform", "replay", "minimize", "eval", "probe", "corpus", "targets"]


def test_a_fault_is_found_shrunk_stored_and_replayed(kerndiff, tmp_path):
    assert kerndiff("fuzz", FIXED, *QUICK).code == 0
    assert not (tmp_path / "kerndiff-corpus").exists()

    result = kerndiff("fuzz", FAULTY, *QUICK, report=True)
    (finding,) = result.findings
    assert (result.code, finding["kind"], finding["op"]) == (1, "nan", "maxpool")
    assert finding["elements"] <= 4
    for label in ("window", "came", "allowed", "passes   without NaN", finding["replay"]):
        assert label in result.out

    stored = gzip.decompress((tmp_path / finding["file"]).read_bytes()).decode()
    assert stored.startswith("format 1\nfinding kind=nan target=")
    assert stored.endswith(finding["case"])
    assert kerndiff(*shlex.split(finding["replay"])[1:]).code == 1
    assert kerndiff("replay", FAULTY, "kerndiff-corpus").code == 1
    assert kerndiff("replay", FIXED, "kerndiff-corpus").code == 0


@pytest.mark.unsanitized
def test_a_seed_and_a_count_fix_the_findings(kerndiff):
    def cases(seed):
        flags = ("--runs", 2000, "--seed", seed, "--profile", "nan=ignore ties=last")
        result = kerndiff("fuzz", "cpu", *flags, "--corpus", f"corpus{seed}", report=True)
        return [(f["case"], f["related"]) for f in result.findings], result.target["cases"]

    first = cases(1)
    assert first[0]
    assert cases(1) == first
    assert cases(2) != first


def test_jobs_share_the_runs(kerndiff):
    result = kerndiff("fuzz", FAULTY, "--runs", 2001, "--seed", 1, "--jobs", 2, report=True)
    assert (len(result.findings), result.target["cases"]) == (1, 2001)


def test_conform_scores_each_group(kerndiff):
    result = kerndiff("conform", FAULTY, "--size", "small", report=True)
    groups = {group["name"].lower(): group for group in result.target["groups"]}
    assert result.code == 1
    assert groups["nan"]["failed"] > 0
    assert groups["ties"]["passed"] > 0 == groups["ties"]["failed"]
    assert groups["dilation"]["not_offered"] > 0 == groups["dilation"]["passed"]
    assert kerndiff("conform", FIXED).code == 0


def test_minimize_crops_the_data_that_failed(kerndiff, tmp_path):
    (tmp_path / "big.case").write_text(
        "maxpool size=3x3 kernel=3 x=ramp\n"
        "maxpool n=2 c=3 size=40x30 kernel=3 stride=2 pad=1 x=7.5*5000,nan,7.5*2199"
    )
    result = kerndiff("minimize", FAULTY, "big.case", "-o", "small.case", report=True)
    assert result.code == 1
    assert result.findings[0]["elements"] <= 4
    assert kerndiff("minimize", FAULTY, "big.case").out == (tmp_path / "small.case").read_text()
    assert kerndiff("replay", FAULTY, "small.case").code == 1
    passing = kerndiff("minimize", FIXED, "big.case")
    assert (passing.code, passing.out) == (0, "")


def test_a_case_that_is_not_offered_is_no_pass(kerndiff, tmp_path):
    (tmp_path / "a.case").write_text("avgpool size=4 kernel=2")
    result = kerndiff("replay", FIXED, "a.case", report=True)
    assert (result.code, result.target["cases"], result.target["skipped"]) == (77, 0, 1)
    assert kerndiff("fuzz", FIXED, *QUICK, "--ops", "avgpool").code == 77


def test_corpus_verbs(kerndiff, tmp_path):
    (finding,) = kerndiff("fuzz", FAULTY, *QUICK, "--corpus", "a", report=True).findings
    assert finding["file"] in kerndiff("corpus", "list", "a").out
    assert finding["case"] in kerndiff("corpus", "show", finding["file"]).out
    assert kerndiff("corpus", "merge", "b", "a", "a").out.startswith("1 added, 1 already there")
    assert kerndiff("corpus", "prune", "b").code == 0
    assert os.listdir(tmp_path / "b/findings") == os.listdir(tmp_path / "a/findings")
    assert kerndiff("corpus", "verify", "b").code == 0

    (tmp_path / "b/findings/cut.case.gz").write_bytes(
        (tmp_path / finding["file"]).read_bytes()[:-9]
    )
    verified = kerndiff("corpus", "verify", "b")
    assert verified.code == 1
    assert "cut.case.gz: it is damaged" in verified.err
    replayed = kerndiff("replay", FAULTY, "b")
    assert replayed.code == 1
    assert "cut.case.gz" in replayed.err

    (tmp_path / "b/findings/new.case.gz").write_bytes(gzip.compress(b"format 2\n"))
    assert kerndiff("replay", FAULTY, "b").code == 2


def test_source_is_compiled_again_when_a_header_changes(kerndiff, tmp_path):
    (tmp_path / "my kernel.cc").write_text('#include "chosen.h"\n')
    for source, code in ((FIXED, 0), (FAULTY, 1)):
        text = source.read_text().replace("call->x.data", "FLOATS(call->x.data)")
        (tmp_path / "chosen.h").write_text(text.replace("call->y.data", "FLOATS(call->y.data)"))
        result = kerndiff("fuzz", "my kernel.cc", *QUICK, "--cflags", "'-DFLOATS(p)=(float *)p'")
        assert result.code == code, result.err
    assert kerndiff(*shlex.split(result.out.split("replay   ")[1].splitlines()[0])[1:]).code == 1


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (("fuzz", "missing.c"), "cannot read missing.c: No such file"),
        (("fuzz", "broken.c"), "broken.c:1:"),
        (("fuzz", "empty.so"), "no entry point kd_target_v1"),
        (("fuzz", "text.so"), "cannot be loaded"),
        (("fuzz", "gpu"), "no such target"),
        (("fuzz",), "too few arguments"),
        (("fuzz", "cpu", "--speed", "3"), "no flag --speed"),
        (("fuzz", "cpu", "--time"), "--time needs a value"),
        (("fuzz", "cpu", "--time", "soon"), "'soon' is not a number of seconds"),
        (("fuzz", "cpu", "--runs=-1"), "'-1' is not a whole number"),
        (("fuzz", "cpu", "--ops", "conv3"), "'conv3' is not an operator; they are: maxpool"),
        (("fuzz", "cpu", "--offers", "f32 round"), "'round' is not one of"),
        (("fuzz", "cpu", "--profile", "nan=maybe"), "the values are: propagate"),
        (("fuzz", "cpu", "--json", "no/where.json"), "no such folder"),
        (("fuzz", "cpu", "--corpus", "broken.c"), "is not a folder"),
        (("conform", "cpu", "--size", "vast"), "'vast' is not small"),
        (("replay", "cpu", "missing.case"), "cannot read missing.case"),
        (("replay", "cpu", "broken.c"), "broken.c:1: 'int' is not an operator"),
        (("minimize", "cpu", "broken.c", "--emit", "rust"), "'rust' is not one of: case"),
        (("corpus", "burn"), "no verb 'burn'"),
        (("check",), "no command 'check'"),
    ],
)
def test_wrong_input_exits_2_with_its_cause(kerndiff, tmp_path, arguments, cause):
    (tmp_path / "broken.c").write_text("int x = ;\n")
    (tmp_path / "text.so").write_text("not a library\n")
    if "empty.so" in arguments:
        subprocess.run(
            ["gcc", "-shared", "-xc", os.devnull, "-o", tmp_path / "empty.so"], check=True
        )
    result = kerndiff(*arguments)
    assert (result.code, result.out) == (2, "")
    assert cause in result.err


@pytest.mark.parametrize("command", COMMANDS)
def test_help_has_an_example(kerndiff, command):
    result = kerndiff(command, "--help")
    assert result.code == 0
    assert f"example: kerndiff {command}" in result.out
    assert f"\n  {command} " in kerndiff("--help").out


def test_ctrl_c_stores_and_sums_up_and_a_terminal_sees_progress(tmp_path):
    terminal, theirs = pty.openpty()
    with subprocess.Popen(
        [BUILD / "kerndiff", "fuzz", FAULTY, "--time", "0", "--json", "report.json"],
        cwd=tmp_path,
        env={**os.environ, "XDG_CACHE_HOME": str(BUILD / "cache")},
        stdout=subprocess.PIPE,
        stderr=theirs,
        start_new_session=True,
    ) as process:
        os.close(theirs)
        seen = b""
        while b"1 found" not in seen:
            seen += os.read(terminal, 4096)
        os.killpg(process.pid, signal.SIGINT)
        assert b"FAILED, 1 finding" in process.communicate()[0]
    os.close(terminal)
    assert process.returncode == 1
    (finding,) = json.loads((tmp_path / "report.json").read_text())["targets"][0]["findings"]
    assert (tmp_path / finding["file"]).exists()
