"""Terminal, Markdown and HTML: the same rows, users' text as text, and bounded size."""

import ast
import graphlib
import json
import re
import shlex
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import bs4
import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from markdown_it import MarkdownIt
from rich.cells import cell_len
from rich.console import Console

import trialwise as tw
from trialwise import views
from trialwise.study.analysis import SCHEMAS
from trialwise.views.document import Cell, Document, Finding, Link, Table, visible
from trialwise.views.markdown import markdown
from trialwise.views.reports import Report

METRICS = {"maximize": "success", "minimize": ["time", "crashes per km"]}


def parsed(html):
    return bs4.BeautifulSoup(html, "html.parser")


def from_markdown(text):
    return parsed(MarkdownIt("commonmark").enable(["table", "strikethrough"]).render(text))


def test_hostile_labels_are_text_in_a_terminal(hostile, shown_names):
    console = Console(width=100, force_terminal=True)
    with console.capture() as captured:
        console.print(tw.report(hostile))
    text = str(tw.report(hostile))
    assert all(name in text for name in shown_names)
    assert "\x1b" not in text
    assert "\x1b[31mz" not in captured.get()
    assert "\x07" not in captured.get()


def test_hostile_labels_are_text_in_markdown(hostile, shown_names):
    page = from_markdown(tw.report(hostile).to_markdown())
    labels = [row.td.text.split(" (")[0] for row in page.table.tbody("tr")]
    assert sorted(labels) == sorted(shown_names)
    assert not page(["script", "b", "i", "em", "ol"])
    assert page("a")
    assert not any(link["href"].startswith("javascript:") for link in page("a"))


@settings(max_examples=300)
@given(st.text("a1 .*_`[]()<>/|\\&#;!~$+-=\n\x1b", min_size=1, max_size=8))
def test_any_label_survives_markdown(label):
    shown = f"{visible(label).strip()} x".strip()
    text = f"{label.strip(' ')} x"
    table = Table(["name"], [[text]])
    page = from_markdown(
        markdown(Document(title=text, verdict=[Finding(text)] * 2, summary=[table]))
    )
    assert [page.h1.text, page.p.text, page.li.text, page.td.text] == [shown] * 4


@pytest.mark.parametrize(
    ("text", "address"),
    [
        ("https://example.org/a b?run=1", "https://example.org/a%20b?run=1"),
        ("videos/run (2).mp4", "videos/run%20%282%29.mp4"),
        (r"C:\runs\1.mp4", "file:///C:/runs/1.mp4"),
        ("javascript:alert(1)", "javascript%3Aalert%281%29"),
    ],
)
def test_links_lead_to_files_and_pages_only(text, address):
    assert Link(text).address == address


def test_a_terminal_shows_counts_and_what_is_empty():
    table = pl.DataFrame({"success": [1] * 95 + [0] * 5 + [None] * 3, "run": range(103)})
    assert "95/100, 3 empty" in str(tw.report(tw.analyze(table, maximize="success")))


def test_wide_tables_keep_to_100_columns_and_lose_nothing():
    cells = [[Cell(f"{r}.{c}77", "0.0001 to 9.9999") for c in range(12)] for r in range(3)]
    table = Table(["name", *["a metric"] * 12], [["名" * 60, *row] for row in cells])
    text = str(Report(Document(title="t", summary=[table]), str))
    assert max(map(cell_len, text.splitlines())) <= 100
    assert all(cell.text in text for row in cells for cell in row)


def test_a_long_command_can_be_pasted_from_a_terminal():
    words = ["trialwise", "replay", *(f"--flag{n}=two words" for n in range(12))]
    text = str(Report(Document(title="t", summary=[f"Run: `{shlex.join(words)}`"]), str))
    command = text.partition("Run:\n")[2]
    assert all(line.endswith("\\") for line in command.splitlines()[:-1])
    assert shlex.split(command.replace("\\\n", "")) == words


def test_every_format_holds_the_numbers_of_the_json(trials):
    report = tw.report(tw.analyze(trials([*"abc"], 400), candidate="policy", maximize="success"))
    texts = [str(report), report.to_markdown(), parsed(report.to_html()).main.text]
    for row in json.loads(report.to_json())["estimates"]:
        interval = f"{row['low']:.1%} to {row['high']:.1%}"
        assert all(interval in text and f"{row['events']:.0f}/400" in text for text in texts)


def test_by_gives_one_report_with_shared_caveats_once(trials):
    table = trials([*"ab"], 60).with_columns(time=pl.when(pl.col("route") > 2).then("time"))
    analysis = tw.analyze(table, candidate="policy", by="town", **METRICS)
    report = tw.report(analysis)
    assert [p.title for p in report.document.parts] == [f"town: {t}" for t in analysis.parts]
    assert report.to_markdown().count("is empty in some rows") == 1


def test_a_thousand_candidates_make_a_small_page(trials):
    names = [f"{i:04} learning rate and batch size {i:04}" for i in range(1000)]
    analysis = tw.analyze(trials(names, 8), candidate="policy", require="success > 0.2", **METRICS)
    report = tw.report(analysis)
    assert len(report.to_html().encode()) < 3_000_000
    assert len(str(report).splitlines()) < 160


def test_a_hundred_metrics_make_a_small_page():
    values = np.random.default_rng(0).normal(size=(200, 100))
    table = pl.DataFrame(values).with_columns(policy=pl.int_range(200) % 10)
    page = tw.report(tw.analyze(table, candidate="policy", maximize=table.columns[:100])).to_html()
    assert len(page.encode()) < 3_000_000
    assert "column_99" in page


def test_a_long_shared_start_is_left_out_of_sentences(trials):
    names = [f"experiments/large/diffusion/seed{i}" for i in range(3)]
    report = tw.report(tw.analyze(trials(names, 30), candidate="policy", **METRICS))
    assert not any("experiments" in found.text for found in report.document.verdict)
    assert names[0] in report.to_markdown()


@pytest.mark.parametrize("size", [1, 3])
@pytest.mark.parametrize("names", ["a", "ab", "abcd"])
def test_thin_data_never_shows_a_raw_null(trials, names, size):
    table = trials([*names], size).with_columns(success=pl.col("policy") == "b")
    options = {"minimize": ["time where success", "quantile(time, 0.99)", "crashes per km"]}
    options |= {"require": ["time < 3", "success > baseline"][: len(names)], "baseline": "a"}
    report = tw.report(tw.analyze(table, candidate="policy", scenario="route", **options))
    for text in (str(replace(report, details=True)), parsed(report.to_html()).main.text):
        assert not re.search(r"\b(None|nan|inf|False|True)\b(?! of)", text)


def test_a_report_needs_no_optional_frame(hostile):
    needed = ("estimates", "comparisons", "frontier", "requirements")
    bare = {name: getattr(hostile, name).clear() for name in SCHEMAS if name not in needed}
    assert "Results on success" in tw.report(replace(hostile, **bare)).to_html()


def test_no_module_of_views_imports_itself_by_way_of_others():
    """Imports inside functions and for type checking count too."""
    root = Path(views.__file__).parent
    imports = {}
    for path in root.rglob("*.py"):
        nodes = [n for n in ast.walk(ast.parse(path.read_text())) if isinstance(n, ast.ImportFrom)]
        name = ".".join(["trialwise.views", *path.relative_to(root).with_suffix("").parts])
        imports[name] = {n.module for n in nodes}
        imports[name] |= {f"{n.module}.{alias.name}" for n in nodes for alias in n.names}
    assert len(list(graphlib.TopologicalSorter(imports).static_order())) > len(imports)


def test_a_terminal_report_imports_no_charts():
    script = (
        "import sys, polars as pl, trialwise as tw\n"
        "table = pl.DataFrame({'p': [*'abc'], 'k': [9, 5, 1], 'j': [1, 5, 9], 'n': 10})\n"
        "str(tw.report(tw.analyze(table, candidate='p', maximize=['k of n', 'j of n'])))\n"
        "print(*{'altair', 'jinja2', 'vl_convert'} & set(sys.modules))"
    )
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, check=True)
    assert not done.stdout.strip()
