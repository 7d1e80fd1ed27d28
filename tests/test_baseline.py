"""--baseline: known findings pass, and new ones do not."""

import pytest


@pytest.fixture
def fuzz(kerndiff, switchable):
    def run(faults, *flags, seed=1):
        corpus = f"corpus-{faults}-{seed}"
        flags = ["--baseline", "known.txt", "--corpus", corpus, "--runs", 1500, *flags]
        return kerndiff("fuzz", f"{switchable}:{faults}", "--seed", seed, *flags, report=True)

    return run


def new(result):
    return [finding for finding in result.findings if not finding["known"]]


@pytest.mark.unsanitized
@pytest.mark.parametrize("faults", ["nan", "channels", "padding,crash"])
def test_it_survives_other_seeds(fuzz, faults):
    assert fuzz(faults, "--update-baseline").code == 0
    for seed in (2, 3, 4):
        result = fuzz(faults, "--fail-fast", seed=seed)
        assert (result.code, result.target["gone"]) == (0, []), result.out
        assert result.findings and result.target["cases"] > 1400
        assert "passed, no new findings and" in result.out


@pytest.mark.parametrize(
    ("known", "added", "kind", "feature"),
    [
        ("padding", "channels", "value", "channels"),
        pytest.param("channels", "padding", "value", "padding", marks=pytest.mark.unsanitized),
        pytest.param("channels", "nan", "nan", "nan", marks=pytest.mark.unsanitized),
        pytest.param("nan", "crash", "crash", "batch", marks=pytest.mark.unsanitized),
    ],
)
def test_a_known_fault_hides_no_new_one(fuzz, kerndiff, switchable, known, added, kind, feature):
    fuzz(known, "--update-baseline")
    result = fuzz(f"{known},{added}", seed=2)
    assert result.code == 1 and len(new(result)) < len(result.findings)
    (finding, *_) = [f for f in new(result) if f["kind"] == kind and feature in f["features"]]
    assert kerndiff("replay", f"{switchable}:{added}", finding["file"]).code == 1
    assert kerndiff("replay", f"{switchable}:{known}", finding["file"]).code == 0


def test_a_fault_with_no_features_hides_no_new_one(fuzz, kerndiff, switchable, tmp_path):
    fuzz("one", "--update-baseline")
    text = (tmp_path / "known.txt").read_text()
    assert "op=maxpool kind=value\n" in text
    assert fuzz("one", seed=2).code == 0
    result = fuzz("one,five", seed=2)
    (finding,) = new(result)
    assert result.code == 1 and "passed when the baseline was written" in finding["message"]
    assert kerndiff("replay", f"{switchable}:five", finding["file"]).code == 1
    assert kerndiff("replay", f"{switchable}:one", finding["file"]).code == 0

    result = fuzz("one,five", "--offers", "maxpool f32 nchw 1d", seed=2)
    assert result.code == 1 and " size=5 " in new(result)[0]["case"]
    fuzz("one,five", "--update-baseline")
    assert fuzz("one,five", seed=2).code == 0
    fuzz("one", "--update-baseline")
    assert (tmp_path / "known.txt").read_text() == text


def test_a_fixed_fault_is_gone_and_an_update_keeps_comments(fuzz, tmp_path):
    fuzz("nan,crash", "--update-baseline")
    path = tmp_path / "known.txt"
    path.write_text(path.read_text().replace("features=batch\n", "features=batch\n  # ticket 7\n"))
    result = fuzz("crash")
    assert result.code == 0 and "gone     nan in maxpool with nan" in result.out
    assert "kind=nan" in path.read_text()

    assert "0 added" in fuzz("crash", "--update-baseline", seed=2).out
    assert "kind=nan" not in path.read_text() and "# ticket 7" in path.read_text()
    assert fuzz("nan,crash", seed=3).code == 1


def test_what_was_not_run_is_not_gone(fuzz, tmp_path):
    fuzz("padding", "--update-baseline")
    before = (tmp_path / "known.txt").read_text()
    result = fuzz("padding", "--offers", "maxpool f32 nchw 1d", "--update-baseline")
    assert result.target["gone"] == [] and (tmp_path / "known.txt").read_text() == before


def test_one_targets_findings_do_not_excuse_anothers(fuzz, kerndiff, switchable, tmp_path):
    fuzz("nan", "--update-baseline")
    (tmp_path / "other.so").write_bytes(switchable.read_bytes())
    flags = ["--baseline", "known.txt", "--runs", 500, "--seed", 1]
    result = kerndiff("fuzz", f"{switchable}:nan", "other.so:nan", *flags, report=True)
    known = [target["findings"][0]["known"] for target in result.report["targets"]]
    assert (result.code, known) == (1, [True, False])


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_baseline_as_people_save_it(fuzz, tmp_path, encoding):
    text = "\r\n\tKNOWN  Op = MaxPool\tkind=NaN features = NaN  # by hand\r\n\r\n"
    (tmp_path / "known.txt").write_bytes(text.encode(encoding))
    assert fuzz("nan").code == 0


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (None, "there is no file known.txt; --update-baseline writes one"),
        ("format 2\n", "known.txt:1: format 2 is newer"),
        ("\nknown op=maxpool\n", "known.txt:2: `known` needs op=OPERATOR and kind=KIND"),
        ("known op=maxpool kind=odd\n", "known.txt:1: kind=odd"),
        ("known op=maxpool kind=nan\n\n  maxpool size=0 kernel=1\n", "known.txt:3: size=0"),
        ("maxpool size=1 kernel=1\n", "known.txt:1: in a baseline, a case follows"),
    ],
)
def test_a_bad_baseline_is_refused_untouched(fuzz, tmp_path, text, message):
    if text:
        (tmp_path / "known.txt").write_text(text)
    result = fuzz("nan", *(["--update-baseline"] if text else []))
    assert result.code == 2 and message in result.err
    assert not text or (tmp_path / "known.txt").read_text() == text
