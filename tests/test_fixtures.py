"""What earlier releases wrote, or were compiled against, still works. A fixture is never edited."""

import gzip
import shutil
import subprocess

import pytest
from conftest import ROOT

FAULTS = "nan,channels,padding,crash"


@pytest.fixture(params=sorted((ROOT / "tests/fixtures").glob("[0-9]*")), ids=lambda path: path.name)
def release(request, tmp_path):
    shutil.copytree(request.param, tmp_path, dirs_exist_ok=True)
    command = ["cc", "-shared", "-fPIC", "-I.", ROOT / "tests/targets/switchable.c"]
    subprocess.run([*command, "-o", "target.so"], cwd=tmp_path, check=True)
    return tmp_path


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
