"""What earlier releases wrote, or were compiled against, still works. A fixture is never edited."""

import gzip
import re
import shutil
import subprocess

import pytest
from conftest import ROOT

FAULTS = "nan,channels,padding,crash"


def unpack(name, folder):
    """Copies a release's files, and builds the targets against its header."""
    shutil.copytree(ROOT / "tests/fixtures" / name, folder, dirs_exist_ok=True)
    sources = {path.stem: path for path in folder.glob("*.c")}
    for stem, source in {"target": ROOT / "tests/targets/switchable.c", **sources}.items():
        command = ["cc", "-O1", "-shared", "-fPIC", "-I.", source, "-o", f"{stem}.so"]
        subprocess.run(command, cwd=folder, check=True)
    return folder


@pytest.fixture
def release(tmp_path):
    return unpack("93782bf", tmp_path)


def test_its_corpus_replays_and_merges_under_the_same_names(kerndiff, release):
    files = sorted(release.glob("corpus/findings/*"))
    kinds = [gzip.decompress(path.read_bytes()).split()[3].decode() for path in files]
    failing = kerndiff("replay", f"target.so:{FAULTS}", "corpus", report=True)
    assert len(files) >= 3 and [f"kind={f['kind']}" for f in failing.findings] == kinds
    assert kerndiff("replay", "target.so", "corpus").code == 0
    assert kerndiff("corpus", "merge", "merged", "corpus").code == 0
    assert sorted(p.name for p in release.glob("merged/findings/*")) == [p.name for p in files]


def test_its_baseline_covers_its_faults_and_sees_them_go(kerndiff, release):
    flags = ["--baseline", "baseline.txt", "--runs", 800, "--seed", 2]
    known = kerndiff("fuzz", f"target.so:{FAULTS}", *flags, report=True)
    assert (known.code, known.target["gone"]) == (0, []) and known.findings
    entries = (release / "baseline.txt").read_text().count("\nknown ")
    assert len(kerndiff("fuzz", "target.so", *flags, report=True).target["gone"]) == entries


def test_inputs_that_a_case_leaves_out_keep_their_values(kerndiff, release):
    result = kerndiff("eval", "defaults.case")
    assert (result.code, result.out) == (0, (release / "defaults.eval").read_text())


def test_a_target_of_every_operator_is_checked_and_timed(kerndiff, release):
    result = kerndiff("fuzz", "operators.so", "--runs", 1500, "--seed", 1, report=True)
    assert (result.code, result.target["version"]) == (0, "1.0"), result.out
    operators = set(result.target["offers"].split()[:18])
    assert "depth_maxpool" in operators and not operators & {*result.target["untested"].split()}
    (release / "layer.case").write_text("conv c=2 size=9 kernel=3 bias=1")
    timed = kerndiff("bench", "operators.so", "--workload", "layer.case", report=True)
    assert [timing["seconds"] for timing in timed.target["timings"]] == [0.125]


def test_findings_in_every_family_replay(kerndiff, release):
    failing = kerndiff("replay", "operators.so:faulty", "operators", report=True)
    assert len(failing.findings) == len(list(release.glob("operators/findings/*"))) > 10
    assert kerndiff("replay", "operators.so", "operators").code == 0


@pytest.mark.unsanitized
def test_a_baseline_of_every_family_covers_its_faults(kerndiff, release):
    flags = ["--baseline", "operators.txt", "--runs", 1500, "--seed", 2]
    result = kerndiff("fuzz", "operators.so:faulty", *flags, report=True)
    assert (result.code, result.err, result.target["gone"]) == (0, "", []), result.out


def test_passed_lines_still_show_a_fault_behind_a_known_one(kerndiff, release):
    flags = ["--baseline", "one.txt", "--runs", 300, "--seed", 2]
    assert kerndiff("fuzz", "target.so:one", *flags).code == 0
    result = kerndiff("fuzz", "target.so:one,five", *flags)
    assert result.code == 1 and "passed when the baseline was written" in result.out
    narrower = kerndiff("fuzz", "target.so:one,five", *flags, "--offers", "maxpool f32 nchw 1d")
    assert narrower.code == 1


def test_passed_lines_that_fit_no_sample_are_no_pass_until_they_are_renewed(kerndiff, release):
    path, flags = release / "one.txt", ["--baseline", "one.txt", "--runs", 300, "--seed", 2]
    path.write_text(re.sub(r"# passed \w+", f"# passed {'1' * 16}", path.read_text()))
    result = kerndiff("fuzz", "target.so:one,five", *flags)
    assert result.code == 77 and "--update-baseline renews them" in result.out
    assert kerndiff("fuzz", "target.so:one", *flags, "--update-baseline").code == 0
    assert kerndiff("fuzz", "target.so:one", *flags).code == 0
    assert kerndiff("fuzz", "target.so:one,five", *flags).code == 1
