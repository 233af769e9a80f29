"""The HTML report in headless Chromium."""

import csv
import itertools
import shutil
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import trialwise as tw

playwright = pytest.importorskip("playwright.sync_api")


@pytest.fixture(scope="module")
def browser():
    with playwright.sync_playwright() as driver:
        path = shutil.which("chromium") or driver.chromium.executable_path
        if not Path(path).exists():
            pytest.skip("no browser: install chromium, or run `playwright install chromium`")
        yield driver.chromium.launch(executable_path=path)


@pytest.fixture
def opened(browser, tmp_path):
    """Opens a result's report, which must then complain of nothing and ask for nothing."""
    trouble, pages = [], []

    def open_page(result, width=1280, **context):
        path = tmp_path / "report.html"
        path.write_text(result if isinstance(result, str) else tw.report(result).to_html(), "utf-8")
        page = browser.new_page(viewport={"width": width, "height": 800}, offline=True, **context)
        page.on("console", lambda m: m.type in ("error", "warning") and trouble.append(m.text))
        page.on("pageerror", lambda error: trouble.append(error))
        page.on("request", lambda r: r.url.startswith(("file:", "blob:")) or trouble.append(r.url))
        page.goto(path.as_uri())
        pages.append(page)
        return drawn(page)

    yield open_page
    for page in pages:
        page.close()
    assert trouble == []


@pytest.fixture(scope="module")
def rates():
    table = pl.DataFrame({"p": ["b", "=c", "a", "d"], "k": [900, 5, 12_000, 80], "miles": 1e6})
    return tw.analyze(table, candidate="p", minimize="k per miles")


def drawn(page):
    page.wait_for_function("!document.querySelector('[aria-busy]')", timeout=120_000)
    return page


def downloaded(page, button):
    with page.expect_download() as download:
        page.get_by_role("button", name=button, exact=True).first.click()
    return Path(download.value.path()).read_bytes()


def test_on_a_phone_labels_stay_text_and_nothing_is_cut(opened, hostile, shown_names):
    page = opened(hostile, width=390)
    figures = page.locator("figure.chart").all()
    assert len(figures) >= 8
    assert all(figure.locator("svg .role-mark path").count() for figure in figures)
    assert page.evaluate("document.documentElement.scrollWidth") == 390
    assert page.evaluate(
        """[...document.querySelectorAll('.drawing text')].every((text) => {
            const box = text.getBoundingClientRect();
            return text.getAttribute('opacity') === '0' || (box.left >= 0 && box.right <= 390);
        })"""
    )
    table = page.locator("figure.table").first
    assert sorted(table.locator("tbody th > span").all_inner_texts()) == sorted(shown_names)
    in_charts = {text.strip() for text in page.locator("svg text").all_text_contents()}
    assert {"</script><b>x", "[red]x", "a|b"} <= in_charts
    assert page.locator("main script, main th b, a[href^='javascript:']").count() == 0

    assert table.locator(".scroll").evaluate("box => (box.scrollLeft = 9999, box.scrollLeft)") > 0
    assert table.locator("tbody th").first.bounding_box()["x"] >= 0


def test_sorting_goes_by_value_and_files_follow_it(opened, rates):
    page = opened(rates, permissions=["clipboard-read", "clipboard-write"])
    table = page.locator("table").first
    names = table.locator("tbody th > span")
    heading = table.get_by_role("button", name="k per miles")
    heading.click()
    heading.click()
    assert names.all_inner_texts() == ["a", "b", "d", "=c"]

    rows = list(csv.reader(downloaded(page, "CSV").decode("utf-8-sig").splitlines()))
    assert rows[0] == ["Candidate", "k per miles", "k per miles low", "k per miles high"]
    assert [(name, float(value)) for name, value, *_ in rows[1::3]] == [("a", 0.012), ("'=c", 5e-6)]
    page.get_by_role("button", name="Copy").first.click()
    page.get_by_role("button", name="Copied").wait_for()
    copied = page.evaluate("navigator.clipboard.readText()")
    assert [line.split("\t") for line in copied.splitlines()] == rows

    heading.click()
    assert names.all_inner_texts() == ["=c", "d", "b", "a"]


def test_charts_follow_the_dark_theme_but_download_light(opened, rates):
    page = opened(rates, color_scheme="dark")
    ink = page.locator(".role-axis-title text").first.evaluate("t => getComputedStyle(t).fill")
    assert ink == page.evaluate("getComputedStyle(document.body).color") == "rgb(228, 232, 236)"
    assert b'fill="#1f2933"' in downloaded(page, "SVG")
    assert downloaded(page, "PNG").startswith(b"\x89PNG")


def test_after_back_the_menu_and_the_chart_agree(opened, trials, tmp_path):
    options = {"maximize": "success", "minimize": ["time", "km"]}
    page = opened(tw.analyze(trials([*"ab"], 30), candidate="policy", **options))
    figure = page.locator("figure:has(select)")

    def agree():
        titles = drawn(page) and figure.locator(".role-axis-title").all_text_contents()
        axes = {title.split()[0] for title in titles}
        return axes == set(figure.locator("select").input_value().split(" against "))

    figure.locator("select").select_option("time against km")
    assert agree()
    (tmp_path / "other.html").write_text("elsewhere")
    page.goto((tmp_path / "other.html").as_uri())
    page.go_back()
    page.wait_for_timeout(100)
    assert agree()


def test_by_opens_with_an_overview_and_links_to_each_experiment(opened, trials):
    page = opened(
        tw.analyze(trials([*"ab"], 60), candidate="policy", maximize="success", by="town")
    )
    assert page.locator("table").first.locator("tbody tr").count() == 3
    assert page.locator("article > .verdict + figure svg").count() == 3
    page.get_by_role("link", name="town: south").click()
    playwright.expect(page.get_by_role("heading", name="town: south")).to_be_in_viewport()


def test_hundreds_of_candidates_keep_the_chart_on_the_first_screen(opened, trials):
    table = trials([f"setting {number}" for number in range(300)], 10)
    page = opened(tw.analyze(table, candidate="policy", maximize="success", minimize="time"))
    chart = page.locator(".verdict + figure svg").bounding_box()
    assert chart["y"] + chart["height"] <= 800
    table = page.locator("table").first
    table.get_by_role("button", name="Candidate").click()
    assert table.locator("tbody th > span").all_inner_texts() == [
        f"setting {n}" for n in range(300)
    ]


@pytest.mark.parametrize("width", [390, 1280])
def test_every_point_is_named_clear_of_bars_and_other_names(opened, width):
    steps = np.arange(12)
    table = pl.DataFrame({"p": [f"warn-{2 * step + 6:02}s" for step in steps], "n": 100_000})
    table = table.with_columns(crash=10 + 330 // 1.6**steps, alert=14_000 + 2_900 * steps)
    options = {"minimize": ["crash of n", "alert of n"], "require": "alert of n < 0.3"}
    chart = opened(tw.analyze(table, candidate="p", **options), width).locator(".drawing").first
    boxes = "marks => marks.map((mark) => mark.getBoundingClientRect().toJSON())"
    names = chart.locator(".role-mark text", has_text="warn-").evaluate_all(boxes)
    bars = chart.locator(".role-mark line[stroke-width='1.5']").evaluate_all(boxes)
    assert (len(names), len(bars)) == (12, 24)
    for a, b in [*itertools.combinations(names, 2), *itertools.product(names, bars)]:
        across = min(a["right"] - b["left"], b["right"] - a["left"])
        assert min(across, a["bottom"] - b["top"], b["bottom"] - a["top"]) <= 1


def test_print_is_light_unfolded_and_without_buttons(opened, trials):
    analysis = tw.analyze(trials([*"abcd"], 60), candidate="policy", maximize="success")
    page = opened(analysis, width=680, color_scheme="dark")
    assert page.locator("details:not([open])").count() > 0
    assert page.pdf().startswith(b"%PDF")
    page.emulate_media(media="print")
    assert page.locator("details:not([open])").count() == 0
    assert page.evaluate("getComputedStyle(document.body).backgroundColor") == "rgb(255, 255, 255)"
    assert page.locator(".tools:visible, nav:visible").count() == 0
    assert page.evaluate("document.documentElement.scrollWidth") == 680


def test_a_notebook_shows_the_report_in_a_frame(opened, rates):
    frame = opened(f"<meta charset=utf-8>{tw.report(rates)._repr_html_()}").frame_locator("iframe")
    frame.locator("svg .role-mark path").first.wait_for(state="attached")
    frame.get_by_role("link", name="Methods").click()
    playwright.expect(frame.get_by_role("heading", name="Methods")).to_be_in_viewport()
