import numpy as np
import polars as pl
import pytest
from scipy import stats

import trialwise as tw
from benchmarks.calibration import decisions
from trialwise.options import Options
from trialwise.study import selection
from trialwise.study.judgement import judge_all
from trialwise.study.qualifying import qualifying
from trialwise.study.study import Study, fit_all
from trialwise.tables.table import open_table


def answer(trials, **options):
    table = open_table(pl.DataFrame(trials), Options.of(candidate="policy", **options))
    study = Study(table, fit_all(table))
    return selection.answer(study, {}, qualifying(study, judge_all(study)).alpha)


def select(trials, **options):
    return answer(trials, **options).frames["selection"].row(0, named=True)


def crossing(**sizes):
    return dict(zip(sizes, np.indices(tuple(sizes.values())).reshape(len(sizes), -1), strict=True))


def counts(**policies):
    """Per policy: trials, successes and crashes."""
    return pl.concat(
        pl.DataFrame(
            {"success": np.arange(n) < won, "crash": np.arange(n) % 7 * n + np.arange(n)}
        ).with_columns(policy=pl.lit(name), crash=pl.col("crash").rank() <= crashes)
        for name, (n, won, crashes) in policies.items()
    )


@pytest.mark.parametrize("design", [decisions.best_of_twenty, decisions.best_on_three_seeds])
def test_the_held_out_score_is_honest_and_the_winners_own_is_not(design):
    [finding] = design(40, np.random.default_rng(0))
    assert finding.holds()
    assert not finding.holds(finding.usual_value)


def three_runs_of_unlike_tasks(rng):
    trials = crossing(policy=8, game=10, run=3)
    return {**trials, "y": 10 * (trials["game"] - 4.5) + rng.normal(size=240)}, {"task": "game"}


def interquartile_means(rng):
    trials = crossing(policy=6, game=6, run=5)
    return {**trials, "y": rng.normal(size=180)}, {"task": "game", "maximize": "iqm(y)"}


def worst_tenths(rng):
    return {**crossing(policy=8, run=60), "y": rng.normal(size=480)}, {"maximize": "cvar(y, 0.1)"}


def half_skipped_the_hardest_third(rng):
    trials = pl.DataFrame(crossing(policy=6, map=45))
    trials = trials.with_columns(y=(pl.col("map") - 22) / 5 + rng.normal(size=270))
    return trials.filter((pl.col("policy") > 2) | (pl.col("map") >= 15)), {"scenario": "map"}


def one_row_of_counts_each(rng):
    trials = {"policy": range(20), "k": rng.binomial(50, 0.7, 20), "n": [50] * 20}
    return trials, {"maximize": "k of n"}


@pytest.mark.parametrize(
    ("design", "truth"),
    [
        (three_runs_of_unlike_tasks, 0),
        (interquartile_means, 0),
        (worst_tenths, -1.755),
        (half_skipped_the_hardest_third, 0),
        (one_row_of_counts_each, 0.7),
    ],
)
def test_identical_candidates_score_the_truth_in_any_design(design, truth):
    rng = np.random.default_rng(1)
    studies = (design(rng) for _ in range(40))
    rows = pl.DataFrame([select(trials, **{"maximize": "y", **more}) for trials, more in studies])
    error = rows["held_out"].std() / 40**0.5
    assert abs(rows["held_out"].mean() - truth) < 2.5 * error < rows["apparent"].mean() - truth
    assert ((rows["low"] < truth) & (truth < rows["high"])).mean() >= 0.9


def test_five_scenarios_match_leaving_each_out_by_hand():
    scores = np.random.default_rng(5).normal(size=(4, 5))
    chosen = [np.delete(scores, out, axis=1).mean(axis=1).argmax() for out in range(5)]
    row = select({**crossing(policy=4, map=5), "y": scores.ravel()}, maximize="y", scenario="map")
    assert len(set(chosen)) > 1
    assert row["held_out"] == pytest.approx(scores[chosen, range(5)].mean())
    assert row["stability"] == pytest.approx(np.mean(np.equal(chosen, int(row["pick"]))))


def test_a_lead_from_one_lucky_trial_is_not_held_out():
    row = select({**crossing(policy=2, run=20), "y": [1] * 20 + [0] * 19 + [100]}, maximize="y")
    assert (row["pick"], row["apparent"]) == ("1", 5)
    assert row["held_out"] == pytest.approx(0.2)
    assert row["stability"] == pytest.approx(0.8)


def test_skipping_hard_scenarios_wins_no_fold():
    trials = pl.DataFrame(crossing(policy=2, map=60)).with_columns(
        y=pl.col("map") - pl.col("policy") + np.random.default_rng(0).normal(0, 0.1, 120)
    )
    row = select(
        trials.filter(pl.col("map") >= 20 * pl.col("policy")), maximize="y", scenario="map"
    )
    assert (row["pick"], row["stability"]) == ("0", 1)


def test_the_interval_is_widened_for_every_candidate():
    trials = counts(a=(100, 90, 0), b=(100, 50, 0), c=(100, 40, 0), d=(100, 30, 0))
    row = select(trials, maximize="success", interval="exact")
    assert [row["low"], row["high"]] == pytest.approx(
        stats.binomtest(90, 100).proportion_ci(1 - 0.05 / 4)
    )
    assert (row["held_out"], row["stability"]) == pytest.approx((0.9, 1))


def test_a_candidate_that_only_looks_safe_is_neither_picked_nor_scored():
    trials = counts(bold=(200, 190, 6), safe=(200, 150, 0), wild=(200, 200, 60))
    found = answer(trials, maximize="success", require="crash < 0.05")
    row = found.frames["selection"].row(0, named=True)
    assert (row["pick"], row["held_out"], row["stability"]) == ("safe", pytest.approx(0.75), 1)
    assert found.caveats[0].startswith("bold does better than the pick")


def test_qualifying_allows_for_the_number_of_candidates():
    trials = counts(a=(300, 250, 0), b=(300, 290, 9), c=(100, 99, 0))
    row = select(trials, maximize="success", require=["crash < 0.01", "success > 0.5"])
    assert (row["pick"], row["closest"], row["lacks"]) == (None, "a", ["crash < 0.01"])


def test_the_baseline_stays_unless_another_is_shown_to_keep_up():
    options = {"minimize": "crash", "require": "success > baseline - 0.05", "baseline": "old"}
    assert select(counts(old=(900, 800, 90), new=(900, 700, 9)), **options)["pick"] == "old"
    assert select(counts(old=(900, 800, 90), new=(900, 810, 9)), **options)["pick"] == "new"


def test_a_weighted_sum_keeps_the_sign_that_it_was_written_with():
    trials = counts(a=(400, 360, 100), b=(400, 320, 4))
    options = {"maximize": "success", "minimize": "crash"}
    gain = select(trials, pick="success - 2 * crash", **options)
    loss = select(trials, pick="2 * crash - success", **options)
    assert (gain["pick"], loss["pick"], select(trials, **options)["pick"]) == ("b", "b", "a")
    assert (gain["apparent"], gain["held_out"]) == pytest.approx((0.78, 0.78))
    assert (loss["apparent"], loss["low"]) == pytest.approx((-0.78, -gain["high"]))
    as_column = trials.with_columns(y=pl.col("success") - 2 * pl.col("crash"))
    plain = select(as_column, maximize="y")
    assert (gain["low"], gain["high"]) == pytest.approx((plain["low"], plain["high"]), abs=0.015)


def test_a_tie_goes_to_the_most_tested_and_equal_ones_share_the_folds():
    assert select(counts(a=(10, 10, 0), b=(90, 90, 0)), maximize="success")["pick"] == "b"
    found = answer(counts(a=(50, 50, 9), b=(50, 50, 0)), maximize="success", minimize="crash")
    assert found.frames["selection"].select("pick", "held_out", "stability").row(0) == ("b", 1, 0.5)
    assert "2 candidates tie" in found.caveats[0]


def test_too_few_units_are_said_and_the_pick_is_still_given():
    trials = {**crossing(policy=2, seed=2, run=10), "y": np.arange(40.0)}
    analysis = tw.analyze(pl.DataFrame(trials), candidate="policy", maximize="y", cluster="seed")
    assert analysis.selection.select("pick", "held_out").row(0) == ("1", None)
    assert any("too few to hold any out" in caveat for caveat in analysis.caveats)


def test_rows_too_many_to_keep_are_split_by_their_moments():
    trials = crossing(policy=2, run=110_000)
    y = np.tile(np.random.default_rng(0).normal(size=110_000), 2) + 1e-9 * trials["policy"]
    row = select({**trials, "y": y}, maximize="y")
    # Of two that tie, a fold takes the luckier, which is as unlucky on the rest.
    assert row["apparent"] - row["held_out"] == pytest.approx(
        2 / (np.pi * 110_000) ** 0.5, rel=0.25
    )
    assert row["stability"] == pytest.approx(0.5, abs=0.01)


@pytest.mark.parametrize("units", [{}, {"cluster": "seed"}, {"cluster": "seed", "scenario": "map"}])
def test_row_order_changes_nothing(units):
    trials = pl.DataFrame(crossing(policy=4, game=2, seed=4, map=8))
    trials = trials.with_columns(y=np.random.default_rng(0).normal(size=256))
    shuffled = trials.sample(fraction=1, shuffle=True, seed=1)
    options = {"maximize": "y", "task": "game", **units}
    assert select(shuffled, **options) == select(trials, **options)
