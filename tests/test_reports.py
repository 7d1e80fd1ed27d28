"""The HTML, Markdown and JUnit reports."""

import re
import subprocess
from html.parser import HTMLParser
from xml.etree import ElementTree

import pytest
from conftest import ROOT, needs
from lxml import etree

FORMATS = ["--html", "r.html", "--markdown", "r.md", "--junit", "r.xml"]
HOSTILE = "</dd><img src=x onerror=alert(1)>]]>&amp;\"' | ```\n# @all [a](b) \x1b[2J \udcff"


class Page(HTMLParser):
    def __init__(self, text):
        super().__init__()
        self.tags, self.text = [], ""
        self.feed(text)

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, dict(attributes)))

    def handle_data(self, data):
        self.text += data


def validate_junit(path):
    etree.XMLSchema(file=ROOT / "tests/junit.xsd").assertValid(etree.parse(path))


def chromium(page, action):
    flags = ["--headless", "--no-sandbox", "--disable-background-networking", action]
    command = ["chromium", *flags, f"--user-data-dir={page.parent}/profile", page.as_uri()]
    return subprocess.run(command, capture_output=True, text=True, check=True).stdout


@pytest.fixture
def mixed(kerndiff, switchable):
    """A run with a target that fails, one that passes and one that cannot be checked."""
    targets = [f"{switchable}:nan", switchable, f"{switchable}:unavailable"]
    flags = ["--size", "small", *FORMATS]
    return kerndiff("conform", *targets, *flags, report=True)


def test_each_format_tells_failed_passed_and_not_offered_apart(mixed, tmp_path):
    replay = mixed.findings[0]["replay"]
    markdown = (tmp_path / "r.md").read_text()
    row = r"`maxpool` \| \*\*failed\*\* \(among \d+ cases\) \| passed \(\d+ cases\) \| not checked"
    assert re.search(row, markdown)
    assert replay in markdown
    assert "| type `f64` | not offered | not offered | not checked |" in markdown

    page = Page((tmp_path / "r.html").read_text())
    states = {attributes.get("data-state") for _, attributes in page.tags}
    assert states >= {"failed", "passed", "not offered", "not checked"}
    assert replay in page.text and ("table", {"class": "grid"}) in page.tags
    assert not [tag for tag, a in page.tags if "src" in a or a.get("href", "#")[0] != "#"]

    validate_junit(tmp_path / "r.xml")
    failing, passing, unchecked = ElementTree.parse(tmp_path / "r.xml").getroot()
    for suite in (failing, passing, unchecked):
        counted = [len(suite.findall(path)) for path in ("testcase", ".//failure", ".//skipped")]
        assert counted == [int(suite.get(name)) for name in ("tests", "failures", "skipped")]
    assert int(failing.get("failures")) == len(mixed.findings)
    assert replay in failing.find(".//failure").text
    assert passing.get("failures") == "0" and unchecked.get("tests") == unchecked.get("skipped")


def test_a_fault_of_every_type_fails_every_type(kerndiff, tmp_path):
    flags = ["--ops", "maxpool", "--dtypes", "f32,f64,i8", "--runs", 1500, "--seed", 1]
    result = kerndiff("fuzz", "faulty:fault=nan_overwritten", *flags, *FORMATS, report=True)
    markdown = (tmp_path / "r.md").read_text()
    rows = dict(re.findall(r"\| type `(\w+)` \| (\S+)", markdown))
    for section in ("operator", "type"):
        counts = re.findall(rf"\| {section} .* \D*?(\d+) cases", markdown)
        assert sum(map(int, counts)) == result.target["cases"]
    assert [rows[name] for name in ("f64", "i8", "u8")] == ["**failed**", "passed", "untested"]


def test_the_page_opens_with_where_the_errors_lie_and_which_sizes_fail(kerndiff, tmp_path):
    (tmp_path / "k.c").write_text("""float missing(void);
        float unused(void) { return missing(); }
        void twice(float *y, const float *x, int rows, int cols) {
          for (int row = 0; row < rows; row++)
            for (int i = 0; i < cols; i++, x++)
              *y++ = *x * 2 + (row % 4 == 0 && cols > 8 && i >= cols / 8 * 8);
        }""")
    (tmp_path / "twice.op").write_text("twice(x[rows, cols]):\n    y = x * 2\n")
    flags = ["--op", "twice.op", "--values", "ordinary", "--runs", 100, "--seed", 1, *FORMATS]
    assert kerndiff("fuzz", "k.c", "--call", "twice(y, x, rows, cols)", *flags).code == 1
    page = Page((tmp_path / "r.html").read_text())
    assert page.text.index("Findings in k.c") < page.text.index("Overview")
    assert "3 of 657 elements, in twice dtype=f32 rows=9 cols=73" in page.text
    drawn = [(a["y"], a["x"], a["width"]) for tag, a in page.tags if tag == "rect"]
    assert drawn == [(row, "72", "1") for row in "048"]
    sweep = re.findall(r'<(span|mark) title="\w+">(\d+)<', (tmp_path / "r.html").read_text())
    assert len(sweep) > 20
    assert all((tag == "mark") == (int(cols) > 8 and int(cols) % 8 > 0) for tag, cols in sweep)


def test_the_summary_says_what_was_tested_and_only_gaps_in_what_is_offered(kerndiff, switchable):
    flags = ["--runs", 200, "--seed", 1, "--offers", "maxpool f32 nchw 2d padding huge"]
    result = kerndiff("fuzz", switchable, *flags, report=True)
    assert result.target["tested"].startswith("maxpool in f32 (nchw 2d padding), with windows")
    assert f"  tested   {result.target['tested']}\n  untested huge\n" in result.out
    assert {"avgpool", "f16", "huge"} <= set(result.target["untested"].split())


def test_a_targets_texts_stay_text(kerndiff, switchable, tmp_path):
    (tmp_path / "a.case").write_text("maxpool c=2 size=2 kernel=1")
    target = f"{switchable}:{HOSTILE}".replace("\udcff", "")
    environment = {"HOSTILE_TEXT": HOSTILE}
    flags = ["--json", "-", *FORMATS]
    assert kerndiff("replay", target, "a.case", *flags, env=environment).code == 1

    shown = HOSTILE.split("\n")[0]
    page = Page((tmp_path / "r.html").read_text())
    assert shown in page.text and "img" not in [tag for tag, _ in page.tags]
    validate_junit(tmp_path / "r.xml")
    assert shown in ElementTree.parse(tmp_path / "r.xml").find(".//failure").text
    markdown = (tmp_path / "r.md").read_text()
    prose = re.sub(r"(?<!`)(`+)(?!`).*?(?<!`)\1(?!`)", "", markdown, flags=re.DOTALL)
    assert shown in markdown and "\x1b" not in markdown
    assert not re.search(r"<img|@all|\[a\]", prose)
    assert len(re.findall(r"(?<!\\)\|", re.search(r"^\| \|.*", markdown, re.MULTILINE)[0])) == 3


def test_the_manual_lists_every_json_field(kerndiff, switchable):
    flags = ["--runs", 300, "--seed", 1, "--dtypes", "f32", "--ops", "maxpool"]
    result = kerndiff("fuzz", f"{switchable}:nan", *flags, report=True)
    manual = (ROOT / "docs/reports.md").read_text()
    fields = {*result.report, *result.target, *result.findings[0]}
    assert [field for field in fields if f"`{field}`" not in manual] == []


@pytest.mark.unsanitized
@needs("chromium")
def test_the_page_filters_and_fits_a_phone(mixed, tmp_path):
    script = """<script>onload = () => {
      const form = document.querySelector("form"), shown = () => [".row", "article"].map(
        kind => document.querySelectorAll(kind + ":not([hidden])").length).join("+");
      const steps = [() => form[0].value = "F64", () => form[0].value = "nan in maxpool:",
                     () => (form[0].value = "operator-less", form[1].checked = true)];
      document.body.style.width = "360px";
      const fits = document.body.scrollWidth <= 360;
      document.title = [fits, ...steps.map(step => (step(), form.oninput(), shown()))].join(" ");
    }</script>"""
    page = tmp_path / "driven.html"
    page.write_text((tmp_path / "r.html").read_text() + script)
    dom = chromium(page, "--dump-dom")
    assert f"<title>true 1+0 0+{len(mixed.findings)} 0+0</title>" in dom


@pytest.mark.unsanitized
@needs("chromium", "pdftotext")
def test_no_column_is_cut_off_on_paper(kerndiff, switchable, tmp_path):
    targets = [f"{switchable}:{number}" for number in range(8)]
    kerndiff("fuzz", *targets, "--runs", 1, *FORMATS)
    chromium(tmp_path / "r.html", f"--print-to-pdf={tmp_path}/r.pdf")
    text = subprocess.check_output(["pdftotext", "-layout", "r.pdf", "-"], cwd=tmp_path, text=True)
    assert re.search(r"^ *maxpool( +passed( +\(\d+ cases\))?){8}$", text, re.MULTILINE), text
