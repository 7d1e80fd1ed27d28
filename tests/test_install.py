"""An installed kerndiff, away from the checkout: its files, the wheel and the examples for CI."""

import json
import os
import re
import shlex
import shutil
import subprocess
import sys

import pytest
import yaml
from conftest import BUILD, ROOT, needs
from python_support import FRAMEWORK_PYTHON, needs_library

CI = ROOT / "examples/ci"


@pytest.fixture
def shell(installed, tmp_path):
    def run(script, code=0, **variables):
        done = subprocess.run(
            [shutil.which("bash"), "-ec", script],
            cwd=tmp_path,
            env={**installed.environment, **variables},
            capture_output=True,
            text=True,
            errors="replace",
            check=False,
        )
        assert done.returncode == code, f"{script}\n{done.stdout}{done.stderr}"
        return done.stdout + done.stderr

    return run


EMULATES = pytest.mark.skipif(not (BUILD / "libkerndiff_emulate.a").exists(), reason="no emulator")
STARTERS = {
    "call": (),
    "call-cuda": EMULATES,
    "triton": needs_library("triton"),
    "torch": needs_library("torch"),
    "c": (),
    "conv": (),
    "cuda": EMULATES,
    "python": (),
}


def test_init_lists_the_starters(shell):
    assert [line.split()[0] for line in shell("kerndiff init").splitlines()[1:]] == [*STARTERS]


@pytest.mark.parametrize("name", [pytest.param(n, marks=marks) for n, marks in STARTERS.items()])
def test_a_starter_passes_by_the_command_that_init_prints(shell, name):
    ending = "cu" if "cuda" in name else "py" if name in ("triton", "torch", "python") else "c"
    command = shell(f'kerndiff init {name} "it\'s \\$mine.{ending}"').splitlines()[-1]
    python = FRAMEWORK_PYTHON if name in ("triton", "torch") else sys.executable
    assert ": passed" in shell(f'{command} --runs 50 --seed 1 --python "$P"', P=python)


def test_init_overwrites_nothing(shell, tmp_path):
    (tmp_path / "mine.c").write_text("mine")
    assert "mine.c is there already" in shell("kerndiff init c", code=2)
    assert "triton" in shell("kerndiff init rust", code=2)
    assert "would hide the package" in shell("kerndiff init triton triton.py", code=2)
    assert (tmp_path / "mine.c").read_text() == "mine"


def test_the_man_page_and_the_completions_know_the_flags(shell, installed):
    assert r".B \-\-baseline FILE" in (installed.prefix / "share/man/man1/kerndiff.1").read_text()
    script = """. "$P/share/bash-completion/completions/kerndiff"
        try() { COMP_WORDS=(kerndiff "$@") COMP_CWORD=$#
                _kerndiff kerndiff; echo "${COMPREPLY[*]}"; }
        try conf; try fuzz --ju; try corpus m"""
    assert shell(script, P=str(installed.prefix)).split() == ["conform", "--junit", "merge"]


@needs("pkg-config")
def test_pkg_config_builds_a_plugin(shell, installed):
    script = """kerndiff init c
        eval "cc -shared -fPIC $(pkg-config --cflags kerndiff) mine.c -o mine.so"
        kerndiff fuzz mine.so --runs 100"""
    assert "passed" in shell(script, PKG_CONFIG_PATH=str(installed.prefix / "lib/pkgconfig"))


def test_uninstall_leaves_no_file(shell, installed, tmp_path):
    shutil.copytree(installed.prefix, tmp_path / "copy")
    shell('make -s -C "$ROOT" uninstall PREFIX="$PWD/copy"', ROOT=str(ROOT))
    assert [path for path in tmp_path.rglob("*") if path.is_file()] == []


def pip_install(shell, folder, source):
    """Builds a wheel, and installs it in `folder`/env, which borrows this Python's NumPy."""
    script = """python -m pip wheel -q --no-index --no-deps --no-build-isolation "$SOURCE"
        python -m venv --without-pip env
        python -m pip --python env/bin/python install -q --no-index --no-deps --no-compile *.whl"""
    shell(script, SOURCE=str(source), KERNDIFF_WHEEL_FROM=str(BUILD))
    (packages,) = folder.glob("env/lib/*/site-packages")
    with open(packages / "numpy.pth", "w") as paths:
        print(*(path for path in sys.path if path.endswith("site-packages")), sep="\n", file=paths)
    assert (packages / "kerndiff/py.typed").exists()


def files(folder):
    return {path.relative_to(folder) for path in folder.rglob("*") if path.is_file()}


def test_a_wheel_gives_the_command_and_the_package(shell, installed, tmp_path):
    pip_install(shell, tmp_path, ROOT)
    assert not list(tmp_path.glob("*-any.whl"))
    missing = files(installed.prefix) - files(tmp_path / "env")
    assert {path for path in missing if "__pycache__" not in path.parts} == set()

    script = """env/bin/kerndiff init python; env/bin/kerndiff fuzz mine.py --runs 50
        env/bin/python -c 'import kerndiff.checking as c; print(c.find_command())'"""
    output = shell(script, PATH="/no/compiler", VIRTUAL_ENV="")
    assert "passed" in output and f"{tmp_path}/env/bin/kerndiff" in output

    script = "env/bin/kerndiff record -o m -- env/bin/python -c 'import _kerndiff_record.calls'"
    assert "recorded 0 calls" in shell(script, PATH=os.defpath)


@pytest.mark.parametrize("kind", ["usual", "portable"])
def test_a_wheel_has_the_emulator_and_none_of_our_cuda_kernels(shell, kind):
    plan = shell('make -n -C "$R" install-for-wheel BUILD="$PWD"', R=str(ROOT), KERNDIFF_WHEEL=kind)
    assert "targets/python.so" in plan and "impl/cuda/" not in plan and "nvcc" not in plan
    assert ("libkerndiff_emulate.a" in plan) == (BUILD / "libkerndiff_emulate.a").exists()
    assert kind == "usual" or "onednn.so" not in plan


def test_the_package_alone_has_the_version_of_the_command(shell, tmp_path):
    pip_install(shell, tmp_path, ROOT / "impl/python")  # links to python/, so both are tried
    assert not (tmp_path / "env/bin/kerndiff").exists()
    script = """env/bin/python -c 'import importlib.metadata as m, kerndiff.adapters.plain
print("kerndiff", m.version("kerndiff"))'"""
    assert shell(script) == shell("kerndiff --version")


@needs("clang++")
def test_an_oss_fuzz_build_finds_a_fault_that_minimize_reads(shell, tmp_path):
    shutil.copy(ROOT / "examples/maxpool_faulty.c", tmp_path / "mine.c")
    flags = "-O1 -fsanitize=address,undefined -fsanitize=fuzzer-no-link"
    variables = {"CXX": "clang++", "CXXFLAGS": flags, "LIB_FUZZING_ENGINE": "-fsanitize=fuzzer"}
    shell('"$SCRIPT"', SCRIPT=str(CI / "clusterfuzzlite/build.sh"), OUT=".", **variables)
    output = shell("./mine_fuzzer -runs=5000 -seed=1 -error_exitcode=9", code=9)
    assert "kerndiff: nan in maxpool" in output
    shell("kerndiff minimize mine.c crash-* -o small.case --json r.json", code=1)
    (finding,) = json.loads((tmp_path / "r.json").read_text())["targets"][0]["findings"]
    assert finding["kind"] == "nan" and finding["elements"] <= 4
    shell("./mine_fuzzer -error_exitcode=9 small.case", code=9)


SOFTMAX = [str(ROOT / "examples/softmax.c"), "--op", "softmax", "--runs", "100", "--seed", "1"]


@pytest.mark.parametrize(("kernel", "code"), [("softmax", 0), ("softmax_tiled", 1)])
def test_the_github_step_gives_the_verdict_and_expands_nothing(shell, tmp_path, kernel, code):
    arguments = f"""{shlex.join(SOFTMAX)} --call '{kernel}(y, x, rows, cols)'
        --json "$(touch hacked).json" """
    values = {"inputs.arguments": arguments, "inputs.seconds": "60", "inputs.name": "a b"}
    values["runner.temp"] = str(tmp_path)
    runner = {"GITHUB_ACTION_PATH": str(ROOT), "GITHUB_STEP_SUMMARY": "summary"}
    for step in yaml.safe_load((ROOT / "action.yml").read_text())["runs"]["steps"]:
        if "run" in step:
            assert "${{" not in step["run"]
            own = {
                name: re.sub(r"\$\{\{ (\S+) \}\}", lambda found: values[found[1]], text)
                for name, text in step.get("env", {}).items()
            }
            shell(step["run"], code if step["name"] == "Fuzz" else 0, **runner, **own)
    assert ("FAILED" in (tmp_path / "summary").read_text()) == bool(code)
    assert (tmp_path / "kerndiff-runs/a b/report.html").exists()
    assert (tmp_path / "$(touch hacked).json").exists() and not (tmp_path / "hacked").exists()


def test_the_pre_commit_hooks_fail_on_a_finding(shell):
    hooks = yaml.safe_load((ROOT / ".pre-commit-hooks.yaml").read_text())
    (entry,) = {hook["entry"] for hook in hooks}
    command = f"{entry} {shlex.join(SOFTMAX)} --call"
    assert "passed" in shell(f"{command} 'softmax(y, x, rows, cols)'")
    assert "FAILED" in shell(f"{command} 'softmax_tiled(y, x, rows, cols)'", code=1)


@needs("actionlint")
def test_the_workflow_passes_actionlint():
    subprocess.run(["actionlint", CI / "github.yml"], check=True)
