"""Values as labs type them."""

from datetime import date, datetime, timedelta

import numpy as np
import pandas as pd
import polars as pl
import pytest
import xlsxwriter

import trialwise as tw
from trialwise.errors import InputError
from trialwise.options import Options
from trialwise.tables.table import open_table


def column(write, *cells):
    return write("trial;x\n" + "".join(f"{i};{cell}\n" for i, cell in enumerate(cells)))


@pytest.mark.parametrize(
    ("cells", "expected", "kind"),
    [
        (["7/10", "9 / 20", "", "1 of 5"], (17, 35), "probability"),
        (["Pass", "FAIL", "passed", "success", "failure", "1"], (4, 6), "probability"),
        (["0:01:30", "1:00:00.5", "1 days 00:00:01"], (90 + 3600.5 + 86_401, 3), "mean"),
        (["01:10", "0:50"], (120, 2), "mean"),
        (["1m 30s", "2 min", "250 ms", "1h", "PT1M5S", "12.5 s", "0"], (3887.75, 7), "mean"),
        (["95%", "0.5", "0"], (1.45, 3), "mean"),
        (["[1, 0, 1]", "[True, False]", "[]", ""], (3, 5), "probability"),
        (["1,0,1", "0,1", "1"], (4, 6), "probability"),
        (["[1.5 2.5]", "[3.]"], (7, 3), "mean"),
    ],
)
def test_cells_have_the_value_that_was_meant(write, read, totals, cells, expected, kind):
    table = read(column(write, *cells), maximize="x")
    assert (totals(table)["all"], table.measures[0].kind) == (expected, kind)


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        (["12.5", "F", "13.5"], "line 3.*'F' is not a number"),
        (["95%", "90%", "85"], "line 4.*'85' is not written like '95%'"),
        (["1:30", "2:10", "45"], "line 4.*'45' is not written like"),
        (["7/10", "1"], "line 3.*no trials given"),
        (["7/10", "11/10"], "line 3.*'11/10' is not a number"),
        (["5m", "7m"], "line 2.*'5m' is not a number"),
    ],
)
def test_cells_on_two_scales_are_refused(write, read, cells, message):
    with pytest.raises(InputError, match=message):
        read(column(write, *cells), maximize="x")


def test_a_row_that_was_commented_out(write, read, totals):
    for comment in ("# 2,500", "#2,500"):
        table = read(write(f"trial,x\n1,10\n{comment}\n3,20\n"), maximize="x")
        assert totals(table) == {"all": (30, 2)}
        assert "line 3 starts with #" in table.caveats[0]
    for labels in (["#1", "#2", "base"], ["#fff", "red", "blue"]):
        assert read(write("p,x\n" + "".join(f"{p},1\n" for p in labels)), maximize="x").height == 3


def test_lists_in_typed_frames(totals):
    cells = {"p": ["a", "b"], "ok": [[1, 0, 1], [0]], "t": [[1.0, 2, 3], [4.0]], "n": [5, 6]}
    for frame in (cells, pl.DataFrame(cells, strict=False), pd.DataFrame(cells)):
        assert totals(frame, candidate="p", maximize=["ok", "t"]) == {"a": (2, 3), "b": (0, 1)}
    with pytest.raises(InputError, match="holds lists but 'n' does not"):
        totals(cells, maximize=["ok", "n"])


def test_numpy_values(totals):
    assert totals({"x": [np.int64(0), 0.5, 0.9]}, maximize="x") == {"all": (1.4, 3)}
    assert totals([{"x": np.bool_(True)}, {"x": np.float32(0.5)}], maximize="x") == {
        "all": (1.5, 2)
    }
    assert totals({"x": ["7/10", "1/2"]}, maximize="x") == {"all": (8, 12)}
    records = np.rec.fromarrays([[b"a", b"b"], np.array([1.5, 2], ">f4")], names="p,x")
    assert totals(records, candidate="p", maximize="x") == {"a": (1.5, 1), "b": (2, 1)}


DAYS = [datetime(2026, 1, 13), datetime(2026, 3, 1, 10), datetime(2026, 4, 2)]


@pytest.mark.parametrize(
    "cells",
    [
        DAYS,
        [day.date() for day in DAYS],
        [int(f"{day:%Y%m%d}") for day in DAYS],
        *(
            [day.strftime(form) for day in DAYS]
            for form in ("%FT%TZ", "%F %H:%M", "%d/%m/%Y", "%m/%d/%y", "%d.%m.%Y", "%b %d, %Y")
        ),
    ],
)
def test_dates_in_conditions(totals, cells):
    table = {"day": cells, "x": [1, 2, 4]}
    for where, total in [
        ("day > 2026-03-01", 4),
        ("day >= '2026-03-01'", 6),
        ("day == 2026-03-01", 2),
        ("2026-03-01 > day or day != 2026-04-02", 3),
    ]:
        for frame in (table, pd.DataFrame(table)):
            assert totals(frame, maximize="x", where=where)["all"][0] == total


@pytest.mark.parametrize(
    ("cells", "where", "message"),
    [
        (["01/02/2026", "03/04/2026"], "day > 2026-03-01", "could be 2026-02-01 or 2026-01-02"),
        (["2026-01-01", "soon"], "day > 2026-03-01", "row 1.*'soon' is not a date"),
        ([20260101, 20260401], "day > 2026/03/01", "Write a date as 2026-03-01"),
        ([20260101, 20260401], "day > 2026-13-01", "month must be"),
        (["9:30:00", "14:40:00"], "day > 14:30", "Write 0:14:30 or 14:30:00"),
    ],
)
def test_unclear_dates_are_refused(read, cells, where, message):
    with pytest.raises(InputError, match=message):
        read({"day": cells, "x": [1, 2]}, maximize="x", where=where)


def test_times_of_day_and_dates_as_labels(totals):
    frame = pl.DataFrame({"at": DAYS, "x": [1, 2, 4]}).with_columns(clock=pl.col("at").dt.time())
    assert totals(frame, maximize="x", where="clock > 09:30:00") == {"all": (2, 1)}
    assert totals(frame, maximize="x", where="at > 2026-03-01 09:00") == {"all": (6, 2)}
    for each in (frame, frame.to_pandas()):
        found = totals(each, candidate="at", maximize="x")
        assert list(found) == ["2026-01-13", "2026-03-01 10:00:00", "2026-04-02"]


def test_a_rule_on_a_date_can_be_used_as_a_filter(write):
    rng = np.random.default_rng(0)
    days = np.datetime64("2026-01-01") + rng.integers(0, 90, 3000).astype("timedelta64[D]")
    crash = rng.random(3000) < np.where(days >= np.datetime64("2026-03-02"), 0.3, 0.03)
    pl.DataFrame({"date": days, "crash": crash}).write_csv(write(""))
    rule = tw.analyze("trials.csv", minimize="crash", conditions="date").failures["rule"][0]
    assert abs(date.fromisoformat(rule.removeprefix("date > ")) - date(2026, 3, 1)).days <= 3
    assert tw.analyze("trials.csv", minimize="crash", where=rule).estimates["observed"][0] > 0.25


def test_a_labs_workbook(write, read, totals):
    with xlsxwriter.Workbook(write("", "lab.xlsx")) as book:
        sheet = book.add_worksheet()
        formats = [book.add_format({"num_format": f}) for f in ("mm:ss", "[h]:mm:ss", "d/m/yy")]
        sheet.write_row(0, 0, ["policy", "grasped", "result", "time", "long", "day", "budget"])
        sheet.merge_range(1, 0, 2, 0, "A")
        sheet.merge_range(3, 0, 4, 0, "B")
        sheet.merge_range(1, 6, 4, 6, 100)
        rows = [
            ("7/10", "pass", 50),
            ("9/10", "pass", 70),
            ("4/10", "fail", 80),
            ("2/10", "pass", 99),
        ]
        for row, (count, word, seconds) in enumerate(rows, 1):
            sheet.write_row(row, 1, [count, word])
            cells = [timedelta(seconds=seconds), timedelta(hours=seconds), datetime(2026, 3, row)]
            for at, (cell, form) in enumerate(zip(cells, formats, strict=True), 3):
                sheet.write_datetime(row, at, cell, form)
    table = read("lab.xlsx", candidate="policy", maximize=["grasped", "result", "time", "long"])
    assert [totals(table, i)["B"] for i in range(4)] == [(6, 20), (1, 2), (179, 2), (644_400, 2)]
    assert totals("lab.xlsx", maximize="time", where="day > 2026-03-03") == {"all": (99, 1)}
    with pytest.raises(InputError, match="row 2, column 'budget': a merged cell"):
        read("lab.xlsx", maximize="budget")


def test_an_outcome_word_among_other_labels_is_only_itself(read, totals):
    frame = {"status": ["failure", "timeout", "0"], "t": [1, 2, 3]}
    assert totals(frame, maximize="status == failure") == {"all": (1, 3)}
    (said,) = read(frame, maximize="status == failed").provenance["unmatched_labels"]
    assert (
        "No row has 'failed' in column 'status', which holds 'failure', '0' and 'timeout'" in said
    )


def test_the_listing_of_a_wide_export_shows_its_likely_metrics():
    rng, name = np.random.default_rng(0), "diffusion-policy-large-finetuned-on-"
    columns = {f"config.option_{i}": rng.integers(1 + i % 2 * 5, size=8) for i in range(250)}
    columns |= {f"gradients/layer_{i}": rng.random(8) for i in range(250)}
    columns |= {"eval/success_rate": rng.random(8), "config.policy": [name + "a", name + "b"] * 4}
    with pytest.raises(InputError) as error:
        open_table(columns, Options())
    for part in ("eval/success_rate", f"'{name}a', '{name}b'", "candidate='config.policy'"):
        assert part in str(error.value)
    assert str(error.value).count("\n") < 30
