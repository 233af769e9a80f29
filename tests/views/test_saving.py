import json
from pathlib import Path

import pytest

import trialwise as tw
from trialwise.views.reports import Report

ROWS = json.dumps([{"success": value} for value in (1, 1, 0)])


@pytest.fixture
def report(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("trials.json").write_text(ROWS)
    return tw.report(tw.analyze("trials.json", maximize="success"))


def test_the_suffix_chooses_the_format(report):
    report.save("new/r.html", "r.JSON", "r.md", "r.txt")
    assert Path("new/r.html").read_text("utf-8").startswith("<!doctype html>")
    assert json.loads(Path("r.JSON").read_text("utf-8"))["estimates"][0]["n"] == 3
    assert Path("r.md").read_text("utf-8").startswith("# Evidence on success")
    assert Path("r.txt").read_text("utf-8") == f"{report}\n"


@pytest.mark.parametrize("link", [Path.symlink_to, Path.hardlink_to])
def test_an_input_is_never_replaced_under_any_name(report, tmp_path, monkeypatch, link):
    link(Path("alias.md"), tmp_path / "trials.json")
    monkeypatch.chdir(tmp_path.parent)
    for name in ("trials.json", "alias.md"):
        with pytest.raises(tw.InputError, match="is an input"):
            report.save(tmp_path / name)
    assert (tmp_path / "trials.json").read_text() == ROWS


def test_nor_is_a_log_that_has_grown_since(report, tmp_path):
    (tmp_path / "trials.json").write_text(grown := ROWS + "\n")
    with pytest.raises(tw.InputError, match="is an input"):
        report.save("trials.json")
    assert (tmp_path / "trials.json").read_text() == grown


@pytest.mark.parametrize(("owner", "step"), [(Report, "to_html"), (Path, "replace")])
def test_a_failed_save_leaves_the_old_files(report, monkeypatch, owner, step):
    def fail(*_):
        raise OSError(28, "No space left on device")

    Path("r.md").write_text("old")
    monkeypatch.setattr(owner, step, fail)
    with pytest.raises((OSError, tw.InputError), match="No space"):
        report.save("r.md", "r.html")
    assert Path("r.md").read_text() == "old"
    assert sorted(path.name for path in Path().iterdir()) == ["r.md", "trials.json"]


def test_every_format_can_be_saved_again(report):
    for suffix in ("html", "json", "csv", "tex", "png", "pdf"):
        report.save(f"r.{suffix}")
        Path(f"r.{suffix}").write_bytes(Path(f"r.{suffix}").read_bytes()[:-1])
        report.save(f"r.{suffix}")
    assert Path("r.csv").read_text().endswith("\n")


def test_a_private_report_stays_private(report):
    Path("r.md").touch(0o600)
    report.save("r.md")
    assert Path("r.md").stat().st_mode & 0o777 == 0o600


def test_an_unknown_suffix_or_result_is_refused(report):
    with pytest.raises(tw.InputError, match=r"\.html, \.json"):
        report.save("r.docx")
    with pytest.raises(tw.InputError, match="no report for a list"):
        tw.report([])


def test_a_saved_posterior_is_not_read_as_trials(tmp_path):
    (tmp_path / "trials.csv").write_text("success\n1\n0\n1\n")
    tw.report(tw.gaussian([1.0, 2, 4, 3])).save(tmp_path / "posterior.json")
    assert tw.analyze(tmp_path, maximize="success").estimates["n"].item() == 3
