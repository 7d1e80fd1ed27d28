"""Runs the built command as a user would, each test in a folder of its own."""

import json
import os
import shutil
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parent.parent
BUILD = ROOT / os.environ.get("KERNDIFF_BUILD", "build")


def pytest_configure(config):
    config.addinivalue_line(
        "markers", "unsanitized: slow, and goes through no code of the command that others do not"
    )


@dataclass
class Result:
    code: int
    out: str
    err: str
    report: dict | None

    @property
    def target(self):
        return self.report["targets"][0]

    @property
    def findings(self):
        return self.target["findings"]


def needs(*programs):
    missing = [program for program in programs if not shutil.which(program)]
    return pytest.mark.skipif(bool(missing), reason=f"not installed: {' '.join(missing)}")


def needs_target(name):
    """Skips a test where an optional target was left out of the build."""
    built = (BUILD / "targets" / f"{name}.so").exists()
    return pytest.mark.skipif(not built, reason=f"{name} was left out of the build")


@pytest.fixture
def kerndiff(tmp_path):
    """kerndiff("fuzz", "cpu", "--runs", 100, report=True) also reads the JSON report."""

    def run(*args, report=False, env=None):
        path = tmp_path / "report.json"
        path.unlink(missing_ok=True)
        command = [BUILD / "kerndiff", *map(str, args), *(["--json", path] if report else [])]
        environment = {**os.environ, "XDG_CACHE_HOME": str(BUILD / "cache"), **(env or {})}
        done = subprocess.run(
            command, cwd=tmp_path, env=environment, capture_output=True, text=True, check=False
        )
        # A sanitizer's exit code would pass for that of a finding.
        assert "SUMMARY: " not in done.stderr, done.stderr
        parsed = json.loads(path.read_text()) if path.exists() else None
        return Result(done.returncode, done.stdout, done.stderr, parsed)

    return run


def run_emitted_c(folder, program, *link):
    """Builds what `minimize --emit c` wrote, which must draw no warning, and runs it."""
    (folder / "repro.c").write_text(program)
    flags = ["-Wall", "-Werror", "-Wno-unused-function", "-I", ROOT / "include"]
    subprocess.run(["cc", *flags, "repro.c", *link, "-lm", "-o", "repro"], cwd=folder, check=True)
    return subprocess.run([folder / "repro"], capture_output=True, text=True, check=False)


def build_plugin(folder, name, *flags, compiler="gcc"):
    """Builds tests/targets/NAME.c, and returns the plugin's path."""
    path = folder / f"{name}.so"
    source = ROOT / f"tests/targets/{name}.c"
    flags = ["-O1", "-shared", "-fPIC", f"-I{ROOT}/include", *flags]
    subprocess.run([compiler, *flags, source, "-o", path, "-lm"], check=True)
    return path


@pytest.fixture(scope="session")
def switchable(tmp_path_factory):
    """A plugin whose options name the faults that it has."""
    return build_plugin(tmp_path_factory.mktemp("plugin"), "switchable")


@dataclass
class Installation:
    prefix: Path
    environment: dict


@pytest.fixture(scope="session")
def installed(tmp_path_factory):
    """The build, staged with DESTDIR and then moved, and an environment that finds it."""
    folder = tmp_path_factory.mktemp("installed")
    environment = {name: value for name, value in os.environ.items() if "MAKE" not in name}
    settings = [f"BUILD={BUILD}", f"DESTDIR={folder}/stage", "PREFIX=/usr"]
    subprocess.run(
        ["make", "-s", "install-built", *settings], cwd=ROOT, env=environment, check=True
    )
    prefix = (folder / "stage/usr").rename(folder / "a prefix")
    path = f"{prefix}/bin:{Path(sys.executable).parent}:{os.environ['PATH']}"
    return Installation(prefix, {**environment, "PATH": path, "XDG_CACHE_HOME": f"{BUILD}/cache"})
