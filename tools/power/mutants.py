"""Mechanical mutation of impl/cpu: one operator, bound or constant is changed at a time.

A survivor is either equivalent to the original or a hole in kerndiff. Only reading it tells which,
so survivors are listed and do not fail the run.
"""

import random
import re
import shutil
import subprocess
import tempfile
from argparse import Namespace
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from .command import run

ROOT = Path(__file__).resolve().parents[2]
PLUGIN = "build/targets/cpu.so"
# The default is the widest that this processor has.
HAS_AVX512 = "avx512vl" in Path("/proc/cpuinfo").read_text()
INSTRUCTION_SETS = ["", ":isa=portable", *([":isa=avx2"] if HAS_AVX512 else [])]
NOT_KERNELS = {"target.c", "build.mk"}

# clang-format puts spaces around binary operators, which tells `a * b` from `int *b`.
SWAPS = {
    "<": "<=", "<=": "<", ">": ">=", ">=": ">", "==": "!=", "!=": "==",
    "+": "-", "-": "+", "*": "+", "/": "*", "%": "/", "<<": ">>", ">>": "<<",
    "&&": "||", "||": "&&", "&": "|", "|": "&", "+=": "=", "-=": "+=", "|=": "=", "*=": "=",
}  # fmt: skip
TOKEN = re.compile(
    r"""(?P<skipped>/\*.*?\*/|//[^\n]*|"(?:\\.|[^"\\])*"|^\#\s*(?:if|elif|include|pragma)[^\n]*)
      | (?<=\ )(?P<operator>[-+*/%<>=!&|]{1,2})(?=\s)
      | (?<![\w.])(?P<number>0x[0-9a-fA-F]+|\d+)(?![\w.])""",
    re.DOTALL | re.MULTILINE | re.VERBOSE,
)


@dataclass(frozen=True)
class Mutant:
    path: Path
    start: int
    old: str
    new: str

    def apply(self, source: str) -> str:
        return source[: self.start] + self.new + source[self.start + len(self.old) :]

    def describe(self, source: str) -> str:
        """The place and the line, with the change marked in it."""
        above = source[: self.start].split("\n")
        rest = source[self.start + len(self.old) :].split("\n")[0]
        return f"{self.path}:{len(above)}: {above[-1].lstrip()}[{self.old} => {self.new}]{rest}"


def mutants_of(path: Path, source: str) -> Iterator[Mutant]:
    for token in TOKEN.finditer(source):
        if token["operator"] in SWAPS:
            yield Mutant(path, token.start(), token[0], SWAPS[token[0]])
        elif token["number"]:
            value = int(token[0], 16 if token[0].startswith("0x") else 10)
            for neighbour in (value - 1, value + 1) if value else (1,):
                yield Mutant(path, token.start(), token[0], str(neighbour))


def make(tree: Path, *arguments: str) -> bool:
    command = ["make", "-C", str(tree), "BUILD=build", "CFLAGS=-O0", "WERROR=", *arguments, PLUGIN]
    return subprocess.run(command, capture_output=True, check=False).returncode == 0


def is_accused(options: Namespace, tree: Path) -> bool:
    checks = [["fuzz", "--runs", options.mutant_runs, "--seed", options.seed]]
    if options.mutant_size != "none":
        checks.append(["conform", "--size", options.mutant_size])
    return any(
        run(options.build, verb, f"{tree / PLUGIN}{isa}", *limits, "--fail-fast").findings
        for verb, *limits in checks
        for isa in INSTRUCTION_SETS
    )


def fate_of(options: Namespace, original: Path, mutant: Mutant) -> str:
    """Most mutants die in f32, so the other types are compiled only for those that do not."""
    with tempfile.TemporaryDirectory(prefix="kerndiff-mutant-") as folder:
        tree = Path(shutil.copytree(original, Path(folder, "tree")))
        (tree / mutant.path).write_text(mutant.apply((tree / mutant.path).read_text()))
        kernels = tree.glob("build/impl/cpu/*_[FBIU]*.o")
        postponed = [f"--old-file={k.relative_to(tree)}" for k in kernels if "F32" not in k.name]
        if not make(tree, *postponed):
            return "does not compile"
        quick = ["--dtypes", "f32", "--runs", options.mutant_runs // 4, "--seed", options.seed]
        if run(options.build, "fuzz", tree / PLUGIN, *quick, "--fail-fast").findings:
            return "killed"
        if not make(tree):
            return "does not compile"
        if (tree / PLUGIN).read_bytes() == (original / PLUGIN).read_bytes():
            return "compiles to the same code"
        return "killed" if is_accused(options, tree) else "survived"


def mutants(options: Namespace) -> bool:
    """a sample of one-token changes to impl/cpu, and those that survive"""
    with tempfile.TemporaryDirectory(prefix="kerndiff-original-") as folder:
        original = Path(folder)
        for part in ("include", "impl", "mk"):
            shutil.copytree(ROOT / part, original / part)
        shutil.copy(ROOT / "Makefile", original)
        if not make(original) or is_accused(options, original):
            print("impl/cpu does not build or does not pass, so its mutants would say nothing")
            return False
        sources = {
            path.relative_to(original): path.read_text()
            for path in sorted((original / "impl" / "cpu").iterdir())
            if path.name not in NOT_KERNELS
        }
        every = [mutant for path, text in sources.items() for mutant in mutants_of(path, text)]
        sample = random.Random(options.seed).sample(every, min(options.mutants, len(every)))
        print(f"\n{len(sample)} of the {len(every)} mutants of impl/cpu")
        fates: Counter[str] = Counter()
        for mutant in sample:
            fate = fate_of(options, original, mutant)
            fates[fate] += 1
            print(f"{fate:26}{mutant.describe(sources[mutant.path])}")
    print(", ".join(f"{fate}: {count}" for fate, count in fates.most_common()))
    return True
