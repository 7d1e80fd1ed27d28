"""The page that `make scoreboard` writes."""

import subprocess
import sys

from conftest import BUILD, ROOT
from test_reports import HOSTILE, Page

sys.path.insert(0, str(ROOT))
from tools.libraries.page import page
from tools.libraries.survey import Finding, Survey


def test_a_finding_is_marked_in_its_cell_and_listed_with_its_script(tmp_path):
    build = tmp_path / "build"
    build.mkdir()
    for name in ("kerndiff", "include", "targets"):
        (build / name).symlink_to(BUILD / name)
    words = ["faulty:fault=nan_ignored_in_tail", "--build", build, "--runs", "2000"]
    command = [sys.executable, "-m", "tools.libraries", *words, "--page", tmp_path / "page.html"]
    subprocess.run(command, cwd=ROOT, check=True)
    written = Page((tmp_path / "page.html").read_text())
    marks = [a["title"] for _, a in written.tags if a.get("class") == "wrong" and "title" in a]
    assert marks and all(title.startswith("nonfinite") for title in marks)
    assert "Its script fails" in written.text and "int main" in written.text


def test_what_a_library_says_stays_text(tmp_path):
    text = HOSTILE.replace("\udcff", "")
    (tmp_path / "script.py").write_text(text)
    fields = {"cause": 0, **dict.fromkeys(("op", "values", "message", "case"), text)}
    tiers = {tier: {"passed": 1, "failed": 1} for tier in ("ordinary", "extreme", "nonfinite")}
    counts = [{"op": text, "dtype": "f32", **tiers}]
    report = {"cases": 6, "counts": counts, "findings": [fields]}
    report |= dict.fromkeys(("target", "version", "profile"), text)
    written = Page(page([Survey(report, [Finding(fields, tmp_path / "script.py", "fails")])]))
    assert "img" not in {tag for tag, _ in written.tags}
    assert written.text.count(text) == 10
