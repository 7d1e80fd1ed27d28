"""Killed runs, full disks, shared corpora and hostile files. KERNDIFF_KILLS sets how many kills."""

import gzip
import json
import os
import random
import resource
import shutil
import signal
import subprocess
import time
from pathlib import Path

import pytest
from conftest import BUILD, ROOT

KERNDIFF = BUILD / "kerndiff"
SANITIZED = b"__asan_report_load" in KERNDIFF.read_bytes()
ALL_FAULTS = "nan,channels,padding,crash"


def stored(corpus):
    return {path.name: gzip.decompress(path.read_bytes()) for path in corpus.glob("findings/*.gz")}


def processes_in(folder):
    found = []
    for link in Path("/proc").glob("[0-9]*/cwd"):
        try:
            found += [link.parent.name] if link.readlink() == folder else []
        except OSError:
            continue
    return found


def assert_none_is_left(folder):
    deadline = time.monotonic() + 20
    while processes_in(folder) and time.monotonic() < deadline:
        time.sleep(0.01)
    assert processes_in(folder) == []


def start(folder, *arguments, **options):
    command = [KERNDIFF, *map(str, arguments)]
    return subprocess.Popen(command, cwd=folder, stdout=subprocess.DEVNULL, **options)


def test_kills_lose_no_finding_and_leave_no_process(kerndiff, switchable, tmp_path):
    """Each run has a target of another name, so that it has findings of its own to store."""
    corpus, chance, before = tmp_path / "kerndiff-corpus", random.Random(1), {}
    for kill in range(int(os.environ.get("KERNDIFF_KILLS", "8"))):
        target = f"{switchable}:{ALL_FAULTS},{kill}"
        run = start(tmp_path, "fuzz", target, "--time", 0, "--seed", kill, "--jobs", 1 + kill % 2)
        while kill % 4 and len(list(corpus.glob("findings/*.gz"))) == len(before):
            assert run.poll() is None
            time.sleep(0.002)
        time.sleep(chance.random() * 0.15)
        run.kill()
        run.wait()
        assert_none_is_left(tmp_path)
        after = stored(corpus)
        assert after.items() >= before.items()
        assert not kill % 4 or len(after) > len(before)
        before = after
    assert kerndiff("corpus", "verify").out == f"{len(before)} whole, 0 unreadable\n"


def test_a_compiler_ends_with_the_command(tmp_path):
    os.mkfifo(tmp_path / "never.h")
    (tmp_path / "slow.c").write_text('#include "never.h"\n')
    run = start(tmp_path, "fuzz", "slow.c", env={**os.environ, "XDG_CACHE_HOME": str(tmp_path)})
    with open(tmp_path / "never.h", "w"):  # returns once the compiler has it open
        run.kill()
        run.wait()
        if shutil.which("clang"):  # gcc leaves the reading to a child of its own
            assert_none_is_left(tmp_path)


def test_a_full_disk_exits_3_and_harms_nothing(kerndiff, switchable, tmp_path):
    flags = ["--runs", "300", "--seed", "1", "--baseline", "known", "--update-baseline"]
    kerndiff("fuzz", f"{switchable}:nan", *flags)
    (tmp_path / "report.html").write_text("the last report")
    files = {path: path.read_bytes() for path in tmp_path.rglob("*") if path.is_file()}

    (tmp_path / "full.c").write_text(FULL_DISK)
    subprocess.run(["cc", "-shared", "-fPIC", "full.c", "-o", "full.so"], cwd=tmp_path, check=True)
    environment = {"LD_PRELOAD": f"{tmp_path}/full.so"}
    result = kerndiff(
        "fuzz", f"{switchable}:crash", *flags, "--html", "report.html", env=environment
    )
    assert result.code == 3 and result.err.count("No space left on device") == 3
    assert "crash in maxpool" in result.out
    left = {path for path in tmp_path.rglob("*") if path.is_file() and path.stem != "full"}
    assert {path: path.read_bytes() for path in left} == files


# Every file fills up after ten bytes.
FULL_DISK = """
#include <errno.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>
ssize_t write(int file, const void *bytes, size_t length) {
  struct stat status;
  if (fstat(file, &status) || !S_ISREG(status.st_mode))
    return syscall(SYS_write, file, bytes, length);
  if (status.st_size == 0) return syscall(SYS_write, file, bytes, length < 10 ? length : 10);
  errno = ENOSPC;
  return -1;
}
"""


@pytest.mark.unsanitized
def test_runs_share_a_corpus_while_it_is_pruned(kerndiff, switchable, tmp_path):
    flags = ["fuzz", f"{switchable}:{ALL_FAULTS}", "--runs", 800]
    runs = [start(tmp_path, *flags, "--seed", i // 2, "--json", f"{i}.json") for i in range(4)]
    while any(run.poll() is None for run in runs):
        kerndiff("corpus", "prune")
        time.sleep(0.1)
    assert [run.returncode for run in runs] == [1] * 4
    reports = [json.loads((tmp_path / f"{i}.json").read_text()) for i in range(4)]
    files = {Path(f["file"]).name for report in reports for f in report["targets"][0]["findings"]}
    assert files and files <= stored(tmp_path / "kerndiff-corpus").keys()
    assert kerndiff("corpus", "verify").code == 0


def test_a_corpus_stops_growing_with_cases_of_one_fault(kerndiff, switchable, tmp_path):
    target, findings = f"{switchable}:crash", tmp_path / "kerndiff-corpus/findings"
    findings.mkdir(parents=True)
    for value in range(5, 9):
        case = f'finding kind=crash target="{target}"\nmaxpool n=2 size=1 kernel=1 x={value},0'
        (findings / f"{value}.case.gz").write_bytes(gzip.compress(case.encode()))
    result = kerndiff("fuzz", target, "--runs", 300, "--seed", 1, report=True)
    assert len(list(findings.iterdir())) == 4
    assert kerndiff("replay", target, result.findings[0]["file"]).code == 1


def test_an_endless_run_names_what_is_fixed_and_keeps_its_coverage(kerndiff, switchable, tmp_path):
    kerndiff("fuzz", switchable, "--runs", 300, "--seed", 1, env={"FAULTS": "nan"})
    corpus = tmp_path / "kerndiff-corpus"
    before = stored(corpus)
    environment = {**os.environ, "FAULTS": "crash"}
    run = start(
        tmp_path, "fuzz", switchable, "--time", 0, "--json", "endless.json", env=environment
    )
    while len(list(corpus.glob("findings/*.gz"))) == len(before):
        assert run.poll() is None
        time.sleep(0.01)
    run.send_signal(signal.SIGTERM)
    assert run.wait() == 1
    report = json.loads((tmp_path / "endless.json").read_text())
    assert {Path(path).name for path in report["targets"][0]["fixed"]} == before.keys()
    assert len(list(corpus.glob("inputs/*.gz"))) == (report["engine"] == "libFuzzer")


def test_a_killed_run_has_kept_its_coverage(kerndiff, switchable, tmp_path):
    if kerndiff("fuzz", switchable, "--runs", 1, report=True).report["engine"] != "libFuzzer":
        pytest.skip("it needs libFuzzer")
    with start(tmp_path, "fuzz", switchable, "--time", 0, "--corpus", "week") as run:
        deadline = time.monotonic() + 60
        while not list(tmp_path.glob("week/inputs/*.gz")) and time.monotonic() < deadline:
            time.sleep(0.02)
        run.kill()
    (cache,) = tmp_path.glob("week/inputs/*.gz")
    assert any(gzip.decompress(cache.read_bytes()))


OVERSIZED = {
    "shape": b"maxpool n=99999999 c=99999999 size=99999999x99999999 kernel=1",
    "taps": b"maxpool size=4000000 kernel=2000000",
    "values": b"maxpool size=16000000000 kernel=1 x=1*16000000000",
    "count": b"maxpool size=1 kernel=1 x=1*99999999999999999999",
    "ramp": b"maxpool size=16000000000 kernel=1 x=ramp",
    "repeat": b"maxpool size=1 kernel=1 repeat=2000000000",
    "sequence": b"maxpool size=1 kernel=1" + b" then maxpool size=1 kernel=1" * 9000,
    "gzip": gzip.compress(bytes(1 << 24), 1) * 256,
}


@pytest.mark.skipif(SANITIZED, reason="the sanitizers need more time and memory")
@pytest.mark.parametrize("name", OVERSIZED)
def test_what_is_oversized_is_refused_quickly_in_little_memory(tmp_path, name):
    def limit():
        resource.setrlimit(resource.RLIMIT_CPU, (1, 1))
        resource.setrlimit(resource.RLIMIT_AS, (1 << 30, 1 << 30))

    (tmp_path / "big").write_bytes(OVERSIZED[name])
    run = start(tmp_path, "eval", "big", preexec_fn=limit, stderr=subprocess.PIPE, text=True)
    message = run.communicate()[1]
    assert run.returncode == 2 and message.startswith("kerndiff: big:") and "limit" in message


@pytest.mark.skipif(not (BUILD / "tests/fuzz/parsers").exists(), reason="it needs libFuzzer")
def test_libfuzzer_finds_nothing_in_the_parsers(tmp_path):
    seeds = [ROOT / "tests/fuzz/seeds", ROOT / "corpus/cases"]
    command = [BUILD / "tests/fuzz/parsers", "-runs=4000", "-seed=1", "-max_len=1024", ".", *seeds]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, check=False)
    assert done.returncode == 0 and b"Done 4000 runs" in done.stderr, done.stderr[-3000:]


@pytest.mark.skipif(not (BUILD / "tests/fuzz/formulas").exists(), reason="it needs libFuzzer")
def test_libfuzzer_finds_nothing_in_the_formula_language(tmp_path):
    options = ["-runs=2000", "-seed=1", "-max_len=1024", f"-dict={ROOT}/tests/fuzz/formulas.dict"]
    seeds = [ROOT / "tests/fuzz/formula_seeds", ROOT / "ref/ops"]
    command = [BUILD / "tests/fuzz/formulas", *options, ".", *seeds]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, check=False)
    assert done.returncode == 0 and b"Done 2000 runs" in done.stderr, done.stderr[-3000:]
