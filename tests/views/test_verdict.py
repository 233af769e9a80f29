"""The sentences of a report, against tables whose answer is plain."""

import numpy as np
import polars as pl
import pytest

import trialwise as tw


def said(analysis):
    return [f"{found.text} {found.detail}" for found in tw.report(analysis).document.verdict]


def of_counts(size=100, *, options=None, **wins):
    table = pl.DataFrame({"policy": list(wins), "k": list(wins.values()), "n": size})
    return tw.analyze(table, candidate="policy", maximize="k of n", **options or {})


@pytest.mark.parametrize(
    ("wins", "opening"),
    [
        ({"a": 95, "b": 60}, "a is better than b on k of n."),
        ({"a": 62, "b": 60}, "These trials cannot tell a and b apart on k of n."),
        ({"a": 20, "b": 95, "c": 55}, "b is better than every other candidate"),
        ({"a": 95, "b": 93, "c": 40}, "a leads on k of n, but the best could still be b."),
        ({"a": 95, "b": 95, "c": 40}, "The best on k of n could be a or b."),
        ({"a": 62, "b": 60, "c": 58}, "No candidate is shown to be better than another"),
        ({"a": 62}, "The estimate of k of n is 62%."),
    ],
)
def test_the_first_sentence(wins, opening):
    assert said(of_counts(**wins))[0].startswith(opening)


def test_a_baseline_sorts_the_others_by_verdict():
    analysis = of_counts(old=60, up=95, down=20, same=62, options={"baseline": "old"})
    assert "against old: up is better; down is worse; same is undecided." in said(analysis)[0]


def test_equivalence_names_its_margin():
    analysis = of_counts(20_000, a=12_010, b=12_000, options={"margin": {"k of n": 0.03}})
    assert said(analysis)[0].startswith("a and b are equivalent on k of n, to within 3 points.")


def test_an_open_comparison_says_what_it_could_miss_and_what_it_needs():
    analysis = of_counts(new=70, old=60, options={"baseline": "old"})
    row, first = analysis.comparisons.row(0, named=True), said(analysis)[0]
    assert f"under {100 * row['detectable']:.0f} points" in first
    more = float(first.split("About ")[1].split()[0].replace(",", ""))
    assert row["needed"] <= more <= 1.1 * row["needed"]


def test_a_gate_opens_with_its_worst_requirement():
    analysis = of_counts(a=80, options={"require": ["k of n > 0.5", "k of n > 0.95"]})
    assert said(analysis)[0].startswith("The requirement k of n > 0.95 is violated by a.")


def test_a_bound_is_never_rounded_onto_its_limit():
    table = pl.DataFrame({"k": [0], "n": [298]})
    first = said(tw.analyze(table, require="k of n < 0.01"))[0]
    assert "is undecided." in first
    assert "at most 1.0002%" in first  # 1 - 0.05 ** (1 / 298)


def test_headroom_allows_for_a_scaled_baseline():
    options = {"baseline": "old", "require": "k of n > 0.5 * baseline"}
    assert "The headroom is 30 points" in said(of_counts(new=70, old=80, options=options))[0]


def test_the_pick_under_requirements_admits_its_rivals():
    analysis = of_counts(a=95, b=93, c=20, options={"require": "k of n > 0.5"})
    assert said(analysis)[0].startswith("The pick is a, but it is not shown to be better than b.")


def test_no_pick_names_the_closest():
    analysis = of_counts(a=90, b=50, c=20, options={"require": "k of n > 0.89"})
    assert said(analysis)[0].startswith("There is no pick")
    assert "a comes closest. It is not shown to meet k of n > 0.89" in said(analysis)[0]


@pytest.mark.parametrize("metrics", [["reward", "goal"], ["goal", "reward"]])
def test_a_high_reward_that_never_reaches_the_goal_is_said_at_once(metrics):
    noise = np.random.default_rng(0).normal(size=100)
    table = pl.DataFrame({"agent": ["hover"] * 50 + ["land"] * 50, "goal": [0] * 55 + [1] * 45})
    table = table.with_columns(reward=noise + np.repeat([20, 10], 50))
    second = said(tw.analyze(table, candidate="agent", maximize=metrics))[1]
    assert "hover leads on reward, but is worse than land on goal (0% against 90%)" in second


def test_no_trade_off_is_claimed_from_noise():
    table = pl.DataFrame({"p": ["a", "b"], "x": [62, 60], "y": [58, 61], "n": 100})
    lines = said(tw.analyze(table, candidate="p", maximize=["x of n", "y of n"]))
    assert not any("worse" in line or "is better" in line for line in lines)


def test_a_reversed_task_is_named():
    table = pl.DataFrame({"p": ["new"] * 4 + ["old"] * 4, "task": [*"wxyz"] * 2, "n": 200})
    table = pl.concat([table.with_columns(k=pl.Series([190, 190, 190, 60, *[120] * 4]))] * 2)
    analysis = tw.analyze(table, candidate="p", task="task", maximize="k of n", baseline="old")
    assert any("new is better than old overall, but is worse on z." in s for s in said(analysis))


def test_a_failure_rule_and_its_absence_are_both_said():
    rng = np.random.default_rng(0)
    weather, luck = rng.choice(["rain", "sun"], 1000), rng.choice(["odd", "even"], 1000)
    crash = rng.random(1000) < np.where(weather == "rain", 0.4, 0.05)
    table = pl.DataFrame({"weather": weather, "luck": luck, "crash": crash})
    found, none = (tw.analyze(table, minimize="crash", conditions=c) for c in ("weather", "luck"))
    assert "does worse where weather == rain" in said(found)[-1]
    assert said(none)[-1].startswith("No failure rule over luck was confirmed.")


def test_one_row_each_gives_no_verdict():
    table = pl.DataFrame({"p": [*"abc"], "cost": [1.5, 2.5, 3.5], "time": [3.5, 1.5, 4.5]})
    report = tw.report(tw.analyze(table, candidate="p", minimize=["cost", "time"]))
    assert "no verdict" in report.document.verdict[0].detail
    assert "On the frontier: a and b." in str(report)


def test_sequential_verdicts_say_so():
    analysis = of_counts(a=95, b=60, options={"sequential": True})
    assert "however often you look" in " ".join(str(tw.report(analysis)).split())


def test_encounters(data):
    roles = {"candidate": "logic", "scenario": "encounter", "weight": "weight"}
    analysis = tw.analyze(
        data / "encounters/trials.csv", minimize="nmac", baseline="unequipped", **roles
    )
    first = said(analysis)[0]
    assert first.startswith("equipped is better than unequipped on nmac. 0.031% against 0.246%")
    assert "(0.023 of a failure ratio of 0.127)" in first


def test_only_a_requirement_against_the_baseline_is_shown_as_headroom():
    trials = pl.DataFrame({"policy": ["a", "b"], "baseline wins": [80, 90], "n": 100})
    roles = {"candidate": "policy", "baseline": "a"}
    for limit, scale in (("0.5", 0), ("0.5 * baseline", 0.5)):
        analysis = tw.analyze(trials, require=f"baseline wins of n > {limit}", **roles)
        assert set(analysis.requirements["scale"]) == {scale}
        assert ("headroom" in str(tw.report(analysis))) == bool(scale)
