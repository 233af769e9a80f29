"""A table is read once, and streaming it changes no answer."""

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import trialwise as tw
from trialwise.tables import collecting
from trialwise.tables.read import delimited, sources


def trials(rows=1200):
    rng = np.random.default_rng(0)
    return pl.DataFrame(
        {
            "site": rng.choice(["sea", "land"], rows),
            "policy": rng.choice(["b", "a", "c"], rows),
            "route": rng.integers(0, 40, rows),
            "wind": rng.random(rows),
            "w": rng.lognormal(size=rows),
            "ok": rng.random(rows) < 0.9,
            "time": np.where(rng.random(rows) < 0.05, np.nan, rng.gamma(3, size=rows)),
            "hits": rng.poisson(2, rows),
            "km": rng.uniform(1, 5, rows),
            "video": [f"{i}.mp4" for i in range(rows)],
        }
    ).fill_nan(None)


ASKED = {"candidate": "policy", "by": "site", "conditions": "wind", "minimize": "median(time)"}


def test_by_a_statistic_and_conditions_take_one_pass_over_a_file(write, monkeypatch):
    trials().write_csv(write(""), null_value="NA")
    passes, read = [], delimited.Delimited.read
    monkeypatch.setattr(delimited.Delimited, "read", lambda *a: passes.append(1) or read(*a))
    analysis = tw.analyze("trials.csv", maximize="ok", **ASKED)
    assert len(passes) == 1
    assert list(analysis.parts) == ["land", "sea"]
    assert analysis.worst["links"][0][0].endswith(".mp4")


def test_a_query_is_run_once():
    seen = []
    query = trials().lazy().map_batches(lambda frame: seen.append(frame.height) or frame)
    tw.analyze(query, task="route", normalize=dict.fromkeys(range(40), (0, 9)), **ASKED)
    assert sum(seen) == 1200


def test_each_experiment_is_what_a_filter_would_give():
    parts = tw.analyze(trials(), **ASKED).parts
    alone = tw.analyze(trials(), **ASKED | {"by": None, "where": "site == sea"})
    assert_frame_equal(parts["sea"].estimates, alone.estimates)
    assert_frame_equal(parts["sea"].worst, alone.worst)


@pytest.mark.parametrize("roles", [{}, {"scenario": "route", "baseline": "a"}, {"by": "site"}])
@pytest.mark.parametrize("weight", [None, "w"])
def test_streaming_gives_the_same_answers(monkeypatch, roles, weight):
    asked = {"candidate": "policy", "maximize": "ok", "minimize": ["time", "hits per km"]}
    held = tw.analyze(trials(), weight=weight, **asked, **roles)
    monkeypatch.setattr(sources, "BATCH_ROWS", 100)
    monkeypatch.setattr(collecting, "MOST_HELD", 1000)
    streamed = tw.analyze(trials(), weight=weight, **asked, **roles)
    assert_frame_equal(held.estimates, streamed.estimates)
    assert_frame_equal(held.changes, streamed.changes)
    assert_frame_equal(*(a.regressions.drop("links", "row") for a in (held, streamed)))
    # Which of many equal failures are shown is open.
    tied = pl.col("metric").eq("ok") & (weight is None)
    assert_frame_equal(held.worst.remove(tied), streamed.worst.remove(tied))
    assert held.worst["value"].equals(streamed.worst["value"])


def test_a_streamed_table_reads_its_rows_again_on_request(monkeypatch, read):
    held = read(trials(), candidate="policy", maximize="ok")
    monkeypatch.setattr(collecting, "MOST_HELD", 1000)
    streamed = read(trials(), candidate="policy", maximize="ok")
    assert (held.streamed, streamed.streamed) == (False, True)
    assert_frame_equal(held.rows(), streamed.rows())


@pytest.mark.parametrize(("seeds", "cluster"), [(1, ()), (2, ("seed",))])
def test_a_second_seed_may_come_after_streaming_has_begun(monkeypatch, read, seeds, cluster):
    monkeypatch.setattr(sources, "BATCH_ROWS", 100)
    monkeypatch.setattr(collecting, "MOST_HELD", 1000)
    table = read(trials().with_columns(seed=pl.int_range(1200) * seeds // 1200), maximize="ok")
    assert (table.streamed, table.options.cluster) == (True, cluster)


def test_filtering_and_relabelling_equal_reading_anew(read, totals):
    frame = trials()
    table = read(frame, candidate="policy", scenario="route", maximize=["ok", "hits"])
    kept = table.filter((table.trials.text("candidate") != "a").to_numpy()).select(
        table.measures[1]
    )
    swapped = kept.relabel(candidate=kept.trials.text("scenario"), scenario=None)
    assert totals(kept) == totals(frame, candidate="policy", maximize="hits", where="policy != a")
    assert totals(swapped) == totals(frame, candidate="route", maximize="hits", where="policy != a")
