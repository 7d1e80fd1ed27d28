"""The commands of the README and of each page of the manual, run from an installed kerndiff.

Each block marked `sh` runs, in order, in a folder that has the files that a reader would have.
"""

import gzip
import re
import shutil
import subprocess
from pathlib import Path

import pytest
from conftest import BUILD, ROOT
from python_support import FRAMEWORK_PYTHON, needs_library

BLOCK = re.compile(r"```sh\n(.*?)```", re.DOTALL)
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
# These show faulty kernels, or targets that a machine may lack. On the others every command passes.
MAY_FIND = {"README", "cuda", "libraries", "performance", "python", "targets"}
# The Python page finds its frameworks missing here, and test_frameworks.py runs them.
IMPORT_TORCH = {"recording"}
NEEDS = {
    "harness": shutil.which("clang++"),
    "--emulate": (BUILD / "libkerndiff_emulate.a").exists(),
    "-ldnnl": (BUILD / "targets/onednn.so").exists(),
}

# Runs are cut short, and a stored case is made to fail by a rule that no library follows. What
# would build, download or repeat other tests is only checked for being there.
STAND_INS = """
kerndiff() {
  case " $* " in
  " fuzz "*" --runs "* | " bench "*" --workload "*) ;;
  " fuzz "*) set -- "$@" --runs 20 ;;
  " bench "*) set -- "$@" --workload my.case ;;
  " minimize "*) set -- "$@" --profile nan=leading ;;
  esac
  local code=0
  command kerndiff "$@" || code=$?
  case $MAY_FIND$code in yes1 | yes77) ;; *) return $code ;; esac
}
make() { grep -q "^${1:-all}:.*##" "$ROOT"/Makefile "$ROOT"/mk/* "$ROOT"/impl/*/build.mk; }
pip() { test -f "$ROOT/$2/pyproject.toml"; }
pytest() { test -d "$1"; }
function ./repro { command ./repro || test $? = 1; }
function build/kerndiff { kerndiff "$@"; }
"""

# The README's program would take seconds to import a framework.
TRAINING = """
from _kerndiff_record import calls, journal
x = calls.Tensor([1, 16, 6, 6], "float32")
journal.journal.add(calls.conv(x, [16, 16, 3, 3], calls.Window([3, 3])))
"""


def furnish(folder):
    (folder / "examples").symlink_to(ROOT / "examples")
    (folder / "KERNDIFF").symlink_to(ROOT)
    (folder / "train.py").write_text(TRAINING)
    (folder / "my.case").write_text("maxpool size=4x4 kernel=2x2")
    for name, starter in {"mine.c": "mine.c", "adapter.c": "mine.c", "mine.cu": "mine.cu"}.items():
        shutil.copy(ROOT / "examples/starter" / starter, folder / name)
    (folder / "src").mkdir()
    (folder / "src/pool.c").write_text("int pool;")
    flags = ["-shared", "-fPIC", f"-I{ROOT}/include", "-o", "mine.so"]
    subprocess.run(["cc", "mine.c", *flags], cwd=folder, check=True)
    stored = folder / "kerndiff-corpus/findings/HASH.case.gz"
    stored.parent.mkdir(parents=True)
    cases = b"maxpool size=2 kernel=2 x=nan,1\nmaxpool size=2 kernel=2 x=1,nan"
    stored.write_bytes(gzip.compress(b"finding kind=nan target=other\n" + cases))


def pages_with_commands():
    for page in PAGES:
        if BLOCK.search(page.read_text()):
            marks = [needs_library("torch")] if page.stem in IMPORT_TORCH else []
            yield pytest.param(page, id=page.stem, marks=marks)


@pytest.mark.parametrize("page", list(pages_with_commands()))
def test_its_commands_run(installed, tmp_path, page):
    blocks = BLOCK.findall(page.read_text())
    if "kerndiff init" not in "".join(blocks):
        furnish(tmp_path)
    environment = {**installed.environment, "ROOT": str(ROOT), "VIRTUAL_ENV": ""}
    environment["MAY_FIND"] = "yes" if page.stem in MAY_FIND else "no"
    if page.stem in IMPORT_TORCH:
        environment["PATH"] = f"{Path(FRAMEWORK_PYTHON).parent}:{environment['PATH']}"
    for block in blocks:
        if all(have or word not in block for word, have in NEEDS.items()):
            command = ["bash", "-exc", STAND_INS + block]
            subprocess.run(command, cwd=tmp_path, env=environment, check=True)
