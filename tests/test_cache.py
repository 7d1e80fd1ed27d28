"""A source is compiled once, and again when it or a header of its changes."""

import os
import shutil

import pytest
from conftest import needs_target

KERNELS = {
    "relu.c": (
        "void relu(float *y, float *x, int n) { while (n--) y[n] = x[n] < LEAST ? 0 : x[n]; }",
        "relu(y, x, n)",
    ),
    "relu.cu": (
        "__global__ void relu(float *y, float *x) { *y = *x < LEAST ? 0 : *x; }",
        "relu<<<1, 1>>>(y, x), (void)n",
    ),
}
EMULATED = [needs_target("cuda-emu"), pytest.mark.unsanitized]


@pytest.mark.parametrize("name", ["relu.c", pytest.param("relu.cu", marks=EMULATED)])
def test_a_second_run_compiles_nothing(kerndiff, tmp_path, name):
    log = tmp_path / "commands"
    for compiler in filter(shutil.which, ["clang", "clang++", "gcc"]):
        spy = tmp_path / compiler
        spy.write_text(f'#!/bin/sh\necho "$* " >> {log}\nexec {shutil.which(compiler)} "$@"\n')
        spy.chmod(0o755)
    source, call = KERNELS[name]
    (tmp_path / name).write_text(f'#include "least.h"\n{source}\n')
    (tmp_path / "least.h").write_text("#define LEAST 0\n")
    (tmp_path / "one.case").write_text("relu n=1 x=1\n")
    env = {"PATH": f"{tmp_path}:{os.environ['PATH']}", "XDG_CACHE_HOME": str(tmp_path)}

    def replay():
        """The exit code, and whether a compiler did more than preprocess or name a file."""
        log.write_text("")
        flags = "--op", "relu", "--call", call, "--emulate"
        code = kerndiff("replay", name, "one.case", *flags, env=env).code
        commands = log.read_text().splitlines()
        return code, any(" -E " not in line and "-print-" not in line for line in commands)

    assert [replay(), replay()] == [(0, True), (0, False)]
    if name == "relu.c":
        (tmp_path / "least.h").write_text("#define LEAST 2\n")
        assert replay() == (1, True)
