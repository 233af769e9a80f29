"""The HTML report in headless Chromium."""

import shutil
from pathlib import Path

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


def opened(browser, path, width=1000):
    """The page, and a list of whatever it complains of or asks for."""
    page, trouble = browser.new_page(viewport={"width": width, "height": 800}, offline=True), []
    page.on("console", lambda m: m.type in ("error", "warning") and trouble.append(m.text))
    page.on("pageerror", lambda error: trouble.append(error))
    page.on("request", lambda r: r.url != path.as_uri() and trouble.append(r.url))
    page.goto(path.as_uri())
    return page, trouble


def test_charts_are_drawn_offline_and_labels_stay_text(browser, hostile, shown_names, tmp_path):
    tw.report(hostile).save(tmp_path / "report.html")
    page, trouble = opened(browser, tmp_path / "report.html", width=390)
    figures = page.locator("figure.chart").all()
    assert len(figures) >= 10
    for figure in figures:
        figure.locator("svg .role-mark path").first.wait_for(state="attached")
    assert page.evaluate("document.documentElement.scrollWidth") == 390

    page.locator("select").select_option("success against crashes per km")
    figures[0].locator("svg text", has_text="crashes per km").wait_for()
    in_table = page.locator("table").first.locator("tbody th > span").all_inner_texts()
    assert sorted(in_table) == sorted(shown_names)
    assert {"</script><b>x", "[red]x", "a|b"} <= set(
        figures[1].locator("svg text").all_text_contents()
    )
    assert page.locator("main script, main th b, a[href^='javascript:']").count() == 0
    assert trouble == []


def test_a_notebook_shows_the_report_in_a_frame(browser, trials, tmp_path):
    report = tw.report(tw.analyze(trials([*"ab"], 30), candidate="policy", maximize="success"))
    (tmp_path / "cell.html").write_text(f"<meta charset=utf-8>{report._repr_html_()}", "utf-8")
    page, trouble = opened(browser, tmp_path / "cell.html")
    frame = page.frame_locator("iframe")
    frame.locator("svg .role-mark path").first.wait_for(state="attached")
    frame.get_by_role("link", name="Methods").click()
    playwright.expect(frame.get_by_role("heading", name="Methods")).to_be_in_viewport()
    assert trouble == []
