from dataclasses import asdict

import numpy as np
import polars as pl
import pytest

from trialwise.errors import InputError
from trialwise.tables import collecting
from trialwise.tables.read import sources
from trialwise.tables.reduction import moments, reducing
from trialwise.tables.rows import table_of

METRICS = {"maximize": ["ok", "score where ok", "hits per km"], "candidate": "policy"}


def trials(rows=1500, seed=0):
    rng = np.random.default_rng(seed)
    frame = pl.DataFrame(
        {
            "policy": rng.choice(["b", "a", "c"], rows),
            "game": rng.choice(["y", "x"], rows),
            "route": rng.integers(0, 12, rows),
            "seed": rng.integers(0, 3, rows),
            "w": rng.lognormal(size=rows),
            "ok": rng.random(rows) < 0.7,
            "score": np.where(rng.random(rows) < 0.1, np.nan, 1e6 + rng.exponential(size=rows)),
            "hits": rng.poisson(2, rows),
            "km": rng.uniform(1, 5, rows),
        }
    )
    return frame.fill_nan(None)


def blocks(table):
    return {name: asdict(block) for name, block in table.cells().blocks.items()}


@pytest.fixture
def streamed(monkeypatch):
    monkeypatch.setattr(collecting, "MOST_HELD", 1000)
    monkeypatch.setattr(moments, "_CHUNK_ROWS", 16)
    monkeypatch.setattr(reducing, "ROWS_A_CELL", 60)
    monkeypatch.setattr(moments, "ROWS_A_CELL", 60)
    monkeypatch.setattr(sources, "BATCH_ROWS", 170)
    monkeypatch.setattr(reducing, "MOST_ROW_CELLS", 200)


@pytest.mark.parametrize("in_batches", [False, True])
def test_sums_match_a_group_by(request, read, in_batches):
    if in_batches:
        request.getfixturevalue("streamed")
    frame = trials(3000)
    cells = read(
        frame, task="game", scenario="route", cluster="seed", weight="w", **METRICS
    ).cells()
    w, y = pl.col("w"), pl.col("score")
    counts = pl.col("ok") & y.is_not_null()
    keys = ["policy", "game", "route", "seed"]
    expected = frame.group_by(keys).agg(
        rows=counts.sum(),
        empty=(pl.col("ok") & y.is_null()).sum(),
        y=(y * counts).sum(),
        wy=(w * y * counts).sum(),
        wx=(w * counts).sum(),
        wwy=(w * w * y * counts).sum(),
        wwx=(w * w * counts).sum(),
    )
    assert (list(cells.blocks), cells.tasks, len(cells.scenarios)) == (
        ["a", "b", "c"],
        ("x", "y"),
        12,
    )
    for name, block in cells.blocks.items():
        own = expected.filter(policy=name).sort(keys)
        sums = block.sums["score where ok"]
        assert block.scenario.tolist() == own["route"].to_list()
        assert block.tallies["score where ok"].count.sum() == own["rows"].sum()
        for column in own.drop(keys):
            np.testing.assert_allclose(getattr(sums, column.name), column, rtol=1e-12)


@pytest.mark.usefixtures("streamed")
@pytest.mark.parametrize("weight", ["w", None])
def test_streamed_moments_match_the_rows(read, weight):
    table = read(trials(), task="game", weight=weight, cluster=[], **METRICS)
    sizes = (pl.when(pl.col(f"y{i}").is_not_null()).then(f"x{i}") for i in range(3))
    rows = table.rows().with_columns(sizes).fill_null(0)
    for name, block in table.cells().blocks.items():
        for cell, task in enumerate("xy"):
            own = rows.filter(candidate=name, task=task)
            w = own["weight"].to_numpy()[:, None]
            y, x = (own.select(f"^{letter}\\d$").to_numpy() for letter in "yx")
            r = w * (y - x * (w * y).sum(0) / (w * x).sum(0))
            np.testing.assert_allclose(block.moments.second[cell], r.T @ r, rtol=1e-6, atol=1e-5)
            np.testing.assert_allclose(block.moments.third[cell], (r**3).sum(0), rtol=1e-6)
            np.testing.assert_allclose(block.moments.squares[cell], ((w * x) ** 2).sum(0))


@pytest.mark.parametrize(
    "roles",
    [
        {},
        {"task": "game"},
        {"scenario": ["route", "game"], "cluster": "seed", "missing": {"ok": 0}},
    ],
)
def test_row_order_changes_nothing(read, roles):
    frame = trials(90)
    one, other = (read(order, weight="w", **roles, **METRICS) for order in (frame, frame.reverse()))
    np.testing.assert_equal(blocks(one), blocks(other))
    assert one.rows().drop("trial").equals(other.rows().drop("trial"))
    assert one.provenance == other.provenance


def test_many_labels_agree_between_formats(write, read):
    frame = trials(6000).with_columns(route=pl.int_range(6000) % 2000 * 7)
    frame.write_csv(write(""))
    keywords = {"scenario": "route", **METRICS}
    expected = blocks(read(frame, **keywords))
    np.testing.assert_equal(blocks(read("trials.csv", **keywords)), expected)


def test_cells_of_rows_are_the_tables_own(read):
    table = read(trials(), scenario="route", weight="w", **METRICS)
    again = (
        table_of(table.rows(), table.measures, table.options)
        .cells()
        .blocks["b"]
        .sums["hits per km"]
    )
    np.testing.assert_allclose(again.wx, table.cells().blocks["b"].sums["hits per km"].wx)


def test_too_many_candidates_are_refused(read):
    with pytest.raises(InputError, match="more than 5,000 candidates"):
        read(pl.DataFrame({"id": range(6000), "x": 1}), candidate="id", maximize="x")
