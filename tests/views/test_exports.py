"""Tables, charts and requirements, saved for other programs."""

import csv
from xml.etree import ElementTree

import polars as pl
import pytest

import trialwise as tw

NAMES = ["=cmd|' /C calc'!A0", "@SUM(1)", "+a", "-b", r"[5%_\input{x}&#$~^]", "<a>\x01--"]


@pytest.fixture(scope="module")
def analysis():
    table = pl.DataFrame({"p": NAMES, "k": [99, 90, 52, 50, 20, 10], "n": 100})
    options = {"maximize": "k of n", "require": "k of n > 0.5", "baseline": "-b"}
    return tw.analyze(table, candidate="p", label="=1+1", **options)


def saved(result, path):
    tw.report(result).save(path)
    return path


def test_csv_holds_the_estimates_and_no_formula(analysis, tmp_path):
    with saved(analysis, tmp_path / "r.csv").open(newline="") as file:
        rows = list(csv.DictReader(file))
    assert [float(row["low"]) for row in rows] == analysis.estimates["low"].to_list()
    assert not any(row["candidate"].startswith(tuple("=+-@")) for row in rows)
    assert {f"'{name}" for name in NAMES[:4]} <= {row["candidate"] for row in rows}


def test_latex_leaves_no_character_of_a_label_active(analysis, tmp_path):
    text = saved(analysis, tmp_path / "r.tex").read_text()
    assert r"{[}5\%\_\textbackslash{}input\{x\}\&\#\$\textasciitilde{}\textasciicircum{}{]}" in text
    rows = [line.replace(r"\&", "") for line in text.splitlines() if line.endswith(r"\\")]
    assert [row.count("&") for row in rows] == [2] * 8


def test_junit_passes_only_what_the_gate_does(analysis, tmp_path):
    suite = ElementTree.parse(saved(analysis, tmp_path / "r.xml")).getroot()[0]
    failed = {
        case.get("classname"): [f.get("type") for f in case.iter("failure")] for case in suite
    }
    assert failed == {
        NAMES[0]: [],
        NAMES[1]: [],
        NAMES[2]: ["undecided"],
        NAMES[4]: ["violated"],
        r"<a>\x01--": ["violated"],
    }
    assert (suite.get("tests"), suite.get("failures")) == ("5", "3")


def test_the_first_chart_is_saved_as_a_picture(analysis, tmp_path):
    paths = [tmp_path / f"r.{suffix}" for suffix in ("svg", "png", "pdf")]
    tw.report(analysis).save(*paths)
    assert "@SUM(1)" in "".join(ElementTree.parse(paths[0]).getroot().itertext())
    assert [path.read_bytes()[:4] for path in paths[1:]] == [b"\x89PNG", b"%PDF"]


def test_by_names_the_experiment_in_every_export(trials, tmp_path):
    options = {"candidate": "policy", "by": "town", "require": "success > 0.1"}
    analysis = tw.analyze(trials([*"ab"], 60), **options)
    for suffix in ("csv", "tex", "xml", "svg"):
        assert "south" in saved(analysis, tmp_path / f"r.{suffix}").read_text()


@pytest.mark.parametrize(("suffix", "message"), [("xml", "there are none"), ("png", "no chart")])
def test_what_a_report_lacks_is_refused_before_any_file_is_written(tmp_path, suffix, message):
    with pytest.raises(tw.InputError, match=message):
        tw.report(tw.bound(0, trials=299)).save(tmp_path / "r.csv", tmp_path / f"r.{suffix}")
    assert not any(tmp_path.iterdir())
