"""The commands of the README and of each page of the manual, run from an installed kerndiff.

Each block marked `sh` runs, in order, in a folder that has the files that a reader would have. A
line must exit with the code that its comment gives, and otherwise with 0.
"""

import gzip
import re
import shutil
import subprocess
from pathlib import Path

import pytest
from conftest import BUILD, ROOT
from python_support import FRAMEWORK_PYTHON, is_installed

BLOCK = re.compile(r"```sh\n(.*?)```", re.DOTALL)
EXIT_CODE = re.compile(r"#.*\bexits (\d+)")
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
IMPORT_TORCH = {"python", "pytorch", "recording"}
# A line with one of these words is run only where the machine is as the page takes it to be.
NEEDS = {
    "harness|_fuzzer": shutil.which("clang++"),
    "--emulate": (BUILD / "libkerndiff_emulate.a").exists(),
    "onednn |onednn$|dnnl": (BUILD / "targets/onednn.so").exists(),
    "no GPU": not shutil.which("nvidia-smi"),
    "torch|resnet18|problem.py": is_installed("torch"),
    "triton": is_installed("triton"),
    "tensorflow": is_installed("tensorflow"),
}

# Runs are cut short. What would build, download or repeat other tests is only checked for being
# there.
STAND_INS = """
kerndiff() {
  case " $* " in
  " fuzz "*" --runs "* | " bench "*" --workload "*) ;;
  " fuzz "*) set -- "$@" --runs 20 --seed 1 ;;
  " bench "*) set -- "$@" --workload my.case ;;
  esac
  command kerndiff "$@"
}
make() { grep -q "^${1:-all}:.*##" "$ROOT"/Makefile "$ROOT"/mk/* "$ROOT"/{impl/*,python}/build.mk; }
pip() { test -f "$ROOT/$2/pyproject.toml"; }
pytest() { test -d "$1"; }
function build/kerndiff { kerndiff "$@"; }
"""

# The README's program would take seconds to import a framework.
TRAINING = """
from _kerndiff_record import calls, journal
x = calls.Tensor([1, 16, 6, 6], "float32")
journal.journal.add(calls.conv(x, [16, 16, 3, 3], calls.Window([3, 3])))
"""

# oneDNN gets the first of these wrong, and examples/pool_torch.py:faulty the second.
STORED = b"""finding kind=value target=other
maxpool size=1 kernel=1 x=-inf
maxpool size=1x1 kernel=2x2 pad=1 x=-1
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
    stored.write_bytes(gzip.compress(STORED))


def onednn_paths():
    """Has the compiler find the oneDNN that the target was built with, as a reader's would."""
    settings = BUILD / "settings/DNNL_LIBRARY"
    folder = re.search(r"-L(\S+)/lib", settings.read_text() if settings.exists() else "")
    parts = {"CPATH": "include", "LIBRARY_PATH": "lib", "LD_RUN_PATH": "lib"}
    return {name: f"{folder[1]}/{part}" for name, part in parts.items() if folder}


@pytest.mark.parametrize(
    "page", [page for page in PAGES if BLOCK.search(page.read_text())], ids=lambda page: page.stem
)
def test_its_commands_exit_as_it_shows(installed, tmp_path, page):
    lines = "".join(BLOCK.findall(page.read_text())).splitlines()
    if not any("kerndiff init" in line for line in lines):
        furnish(tmp_path)
    environment = {**installed.environment, **onednn_paths(), "ROOT": str(ROOT), "VIRTUAL_ENV": ""}
    if page.stem in IMPORT_TORCH and is_installed("torch"):
        environment["PATH"] = f"{Path(FRAMEWORK_PYTHON).parent}:{environment['PATH']}"
    for line in lines:
        if all(have or not re.search(words, line) for words, have in NEEDS.items()):
            command = ["bash", "-o", "pipefail", "-c", STAND_INS + line]
            done = subprocess.run(command, cwd=tmp_path, env=environment, check=False)
            shown = EXIT_CODE.search(line)
            assert done.returncode == (int(shown[1]) if shown else 0), line
