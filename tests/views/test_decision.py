"""The sentences of a report, against tables whose answer is plain."""

import numpy as np
import polars as pl
import pytest

import trialwise as tw


def said(analysis):
    found = tw.report(analysis).document.verdict
    assert 1 <= len(found) <= 4
    return [f"{finding.text} {finding.detail}".strip() for finding in found]


def of_counts(size=100, *, options=None, **wins):
    table = pl.DataFrame({"policy": list(wins), "k": list(wins.values()), "n": size})
    return tw.analyze(table, candidate="policy", maximize="k of n", label="wins", **options or {})


@pytest.mark.parametrize(
    ("wins", "options", "opening"),
    [
        ({"a": 95, "b": 60}, {}, "Ship a: it is better than b on wins (95% confidence)."),
        ({"a": 95, "b": 60}, {"baseline": "a"}, "Keep a: it is better than b"),
        ({"a": 62, "b": 60}, {}, "No winner yet between a and b on wins"),
        ({"a": 20, "b": 95, "c": 55}, {}, "Ship b: it is the best of the 3 on wins"),
        ({"a": 95, "b": 95, "c": 40}, {}, "No winner yet between a and b"),
        ({"a": 62, "b": 60, "c": 58}, {}, "No winner yet: a, b or c could be best on wins"),
        ({"a": 62}, {}, "The estimate of wins for a is 62%; the true value is 52% to 71%"),
        ({"a": 95, "b": 93, "c": 20}, {"require": "k of n > 0.5"}, "No winner yet between a and b"),
        ({"a": 95, "b": 30, "c": 20}, {"require": "k of n > 0.5"}, "Ship a: it alone is shown"),
        ({"a": 90, "b": 50, "c": 20}, {"require": "k of n > 0.89"}, "Nothing to ship yet"),
        ({"a": 50, "b": 20}, {"require": "k of n > 0.89"}, "Ship none of these"),
        (
            {"a": 80},
            {"require": "k of n > 0.5"},
            "Ship a: it meets the requirement of wins above 50%",
        ),
        ({"a": 80}, {"require": "k of n >= 0.78"}, "Undecided: a is not yet shown to meet"),
        (
            {"a": 80},
            {"require": ["k of n > 0.5", "k of n > 0.95"]},
            "Do not ship a: it breaks the requirement of wins above 95%.",
        ),
        (
            {"new": 80, "old": 80},
            {"baseline": "old", "require": "k of n > baseline - 0.2"},
            "new meets the requirement of wins no more than 20 points below old",
        ),
    ],
)
def test_the_first_sentence(wins, options, opening):
    assert said(of_counts(options=options, **wins))[0].startswith(opening)


def test_no_pick_is_named_without_a_winner():
    text = tw.report(of_counts(a=62, b=60)).to_markdown().partition("## Methods")[0]
    assert "pick" not in text
    assert "(winner" not in text


def test_a_candidate_called_by_a_number_does_not_read_as_a_figure():
    assert said(of_counts(**{"0.5": 95, "2": 60}))[0].startswith(
        "Ship policy 0.5: it is better than policy 2"
    )


def test_a_better_candidate_that_may_yet_qualify_is_named():
    table = pl.DataFrame({"p": ["new", "old"], "won": [19, 700], "hit": [0, 5], "n": [20, 1000]})
    lines = said(tw.analyze(table, candidate="p", maximize="won of n", require="hit of n < 0.05"))
    assert lines[0].startswith("Ship old: it alone is shown to meet")
    assert lines[-1].startswith("More trials of new could change this: it is ahead, at 95%")


def test_one_that_meets_a_requirement_only_narrowly_is_not_said_to_be_beaten():
    analysis = of_counts(30, a=23, b=21, c=5, d=5, e=5, options={"require": "k of n > 0.5"})
    lines = said(analysis)
    assert lines[0].startswith("Ship a: it alone is shown to meet the requirement beyond luck")
    assert "b also meets" in lines[2]
    assert "met (narrowly)" in " ".join(str(tw.report(analysis)).split())


def test_a_baseline_that_merely_stays_is_not_called_better():
    options = {"baseline": "old", "require": "k of n > baseline - 0.1"}
    for wins in range(74, 86, 2):
        report = tw.report(of_counts(old=80, new=wins, options=options))
        assert "winner" not in str(report)
        assert "old is better" not in str(report)


def test_a_label_that_never_occurs_is_said_with_the_decision():
    analysis = tw.analyze(pl.DataFrame({"end": ["ok", "fine"] * 50}), require="end == crash < 0.1")
    first = tw.report(analysis).document.verdict[0]
    assert ("'fine' and 'ok'" in first.detail, first.tone) == (True, "alert")


def test_regressions_are_counted_and_all_listed():
    routes = np.arange(100)
    outcomes = {"old": routes >= 18, "new": (routes < 18) | (routes >= 38)}
    table = pl.concat(
        pl.DataFrame({"p": p, "route": routes, "ok": ok}) for p, ok in outcomes.items()
    )
    analysis = tw.analyze(table, candidate="p", scenario="route", maximize="ok", baseline="old")
    assert "20 broke, 18 fixed" in said(analysis)[2]
    text = str(tw.report(analysis, details=True))
    assert all(f"route={route} " in text for route in range(18, 38))


def test_a_scenario_with_no_success_is_called_out():
    table = pl.DataFrame({"map": ["maze", "field", "field"] * 4, "ok": [0, 1, 1] * 4})
    assert (
        "no success at all with map=maze"
        in said(tw.analyze(table, scenario="map", maximize="ok"))[1]
    )


def test_incomplete_evidence_names_no_winner(trials):
    options = {"candidate": "policy", "scenario": "route", "maximize": "success", "planned": 90}
    assert said(tw.analyze(trials([*"ab"], 60), **options))[0].startswith("No decision yet")


def test_a_baseline_sorts_the_others_by_verdict():
    lines = said(of_counts(old=60, up=95, down=20, same=62, options={"baseline": "old"}))
    assert "Against old on wins, up is better; down is worse; same is not told apart." in lines


def test_either_of_two_equivalent_candidates_will_do():
    analysis = of_counts(20_000, a=12_010, b=12_000, options={"margin": {"k of n": 0.03}})
    assert said(analysis)[0] == "Ship a or b: they are equivalent on wins, to within 3 points."


def test_the_decision_speaks_of_none_that_break_a_requirement():
    table = pl.DataFrame({"p": ["loud", "fair", "deaf"], "n": 100_000})
    table = table.with_columns(crash=pl.Series([5, 60, 300]), alert=pl.Series([46, 28, 14]) * 1000)
    options = {"minimize": ["crash of n", "alert of n"], "require": "alert of n < 0.3"}
    analysis = tw.analyze(table, candidate="p", **options)
    lines = " ".join(said(analysis))
    assert lines.startswith("Ship fair")
    assert "600 per million, against 3,000 for the runner-up, deaf" in lines
    assert "alert of n below 30%" in lines
    assert "loud" not in lines
    assert {finding.tone for finding in tw.report(analysis).document.verdict} == {"good", "plain"}


@pytest.mark.parametrize(
    ("metric", "label", "unit"),
    [
        ("stops per miles", None, "miles"),
        ("stops per miles", "disengagements per mile", "miles"),
        ("stops per miles", "stops per km", "km"),
        ("stops per miles", "stops per million miles", "miles"),
    ],
)
def test_a_rare_rate_is_given_per_million(metric, label, unit):
    table = pl.DataFrame({"stops": [212], "miles": [3_669_962.4]})
    assert f" is 58 per million {unit};" in said(tw.analyze(table, minimize=metric, label=label))[0]


def test_no_winner_comes_with_the_trials_that_would_settle_it():
    analysis = of_counts(new=70, old=62)
    more = float(said(analysis)[0].split("about ")[1].split()[0].replace(",", ""))
    assert 1 <= more / analysis.selection["needed"].item() <= 1.1


def test_likely_but_not_shown_says_why_and_the_ways_on():
    seeds = pl.DataFrame({"score": [900.0, 880, 910, 930, 870]})
    first, why, ways = said(tw.analyze(seeds, require="score > 800"))
    assert first.startswith("Likely, but not shown: the system probably has score above 800")
    assert "more trials to be sure" in first
    assert "5 trials could well have missed a rare bad one, as bad as 0" in why
    assert "could be 49" in why
    assert "span" in ways
    assert "assume_typical" in ways

    first, why = said(tw.analyze(seeds, require="score > 800", assume_typical=True))
    assert first.startswith("Ship the system")
    assert "at least 875" in why  # 898 - 2.132 * 23.87 / sqrt(5)


def test_a_leader_that_skipped_scenarios_is_told_what_to_run():
    rng = np.random.default_rng(0)
    runs = {"new": (range(28), 9), "old": (range(30), 5)}
    table = pl.concat(
        pl.DataFrame({"p": name, "route": list(routes), "score": rng.normal(mean, 1, len(routes))})
        for name, (routes, mean) in runs.items()
    )
    lines = said(tw.analyze(table, candidate="p", scenario="route", maximize="score"))
    assert lines[0] == "No winner yet: new leads on score, but has yet to run 2 scenarios."
    assert "Run new on 28 and 29." in lines


def test_ranks_stand_where_letters_did():
    table = tw.report(of_counts(a=95, b=93, c=40)).document.summary[0]
    assert [row[1].tag for row in table.rows] == ["1st-2nd", "1st-2nd", "3rd"]


@pytest.mark.parametrize("wins", [[70, 56, 55, 54], [80, 66, 60, 40], [90, 80, 70, 60]])
def test_an_interval_beside_a_verdict_agrees_with_it(wins):
    sections = tw.report(of_counts(**dict(zip("abcd", wins, strict=True)))).document.sections
    [table] = [b for s in sections for b in s.blocks if getattr(b, "title", "") == "Comparisons"]
    for _, _, verdict, difference, *_ in table.rows:
        assert (float(difference.note.split()[0]) > 0) == (verdict.text == "better")


def test_a_bound_is_never_rounded_onto_its_limit():
    table = pl.DataFrame({"k": [0], "n": [298]})
    lines = " ".join(said(tw.analyze(table, require="k of n < 0.01")))
    assert "could be 1.0002%" in lines  # 1 - 0.05 ** (1 / 298)


def test_room_to_spare_allows_for_a_scaled_baseline():
    options = {"baseline": "old", "require": "k of n > 0.5 * baseline"}
    assert "30 points to spare" in said(of_counts(new=70, old=80, options=options))[1]


@pytest.mark.parametrize(
    ("metrics", "opening"),
    [
        (["reward", "goal"], "A trade-off: hover wins on reward, but land is better on goal."),
        (["goal", "reward"], "A trade-off: land wins on goal, but hover is better on reward."),
    ],
)
def test_a_high_reward_that_never_reaches_the_goal_is_said_at_once(metrics, opening):
    noise = np.random.default_rng(0).normal(size=100)
    table = pl.DataFrame({"agent": ["hover"] * 50 + ["land"] * 50, "goal": [0] * 55 + [1] * 45})
    table = table.with_columns(reward=noise + np.repeat([20, 10], 50))
    assert said(tw.analyze(table, candidate="agent", maximize=metrics))[0] == opening


def test_no_trade_off_is_claimed_from_noise():
    table = pl.DataFrame({"p": ["a", "b"], "x": [62, 60], "y": [58, 61], "n": 100})
    lines = said(tw.analyze(table, candidate="p", maximize=["x of n", "y of n"]))
    assert not any("is worse" in line or "is better" in line for line in lines)


def test_a_reversed_task_is_named():
    table = pl.DataFrame({"p": ["new"] * 4 + ["old"] * 4, "task": [*"wxyz"] * 2, "n": 200})
    table = pl.concat([table.with_columns(k=pl.Series([190, 190, 190, 60, *[120] * 4]))] * 2)
    analysis = tw.analyze(table, candidate="p", task="task", maximize="k of n", baseline="old")
    assert any("new is worse than old on z." in line for line in said(analysis))


def test_a_failure_rule_and_its_absence_are_both_said():
    rng = np.random.default_rng(0)
    weather, luck = rng.choice(["rain", "sun"], 1000), rng.choice(["odd", "even"], 1000)
    crash = rng.random(1000) < np.where(weather == "rain", 0.4, 0.05)
    table = pl.DataFrame({"weather": weather, "luck": luck, "crash": crash})
    found, none = (tw.analyze(table, minimize="crash", conditions=c) for c in ("weather", "luck"))
    assert "does worse where weather == rain" in said(found)[-1]
    assert said(none)[-1].startswith("No pattern of failures over luck was confirmed")


def test_one_row_each_gives_no_winner():
    table = pl.DataFrame({"p": [*"abc"], "cost": [1.5, 2.5, 3.5], "time": [3.5, 1.5, 4.5]})
    first = said(tw.analyze(table, candidate="p", minimize=["cost", "time"]))[0]
    assert first.startswith("No winner: a leads on cost, but one result each")


def test_sequential_verdicts_say_so():
    analysis = of_counts(a=95, b=60, options={"sequential": True})
    assert "however often you look" in " ".join(str(tw.report(analysis)).split())


def test_raw_counts_never_stand_beside_a_weighted_estimate():
    table = pl.DataFrame({"crash": [1] * 300 + [0] * 700, "w": [0.001] * 300 + [1] * 700})
    analysis = tw.analyze(table, minimize="crash", weight="w")
    assert "300/1,000" not in str(tw.report(analysis))
    assert "300/1,000" in str(tw.report(analysis, details=True))


def test_many_candidates_get_a_grid_that_agrees_with_the_comparisons():
    analysis = of_counts(a=95, b=90, c=70, d=50, e=45, f=10)
    blocks = [block for s in tw.report(analysis).document.sections for block in s.blocks]
    grid = next(block for block in blocks if getattr(block, "matrix", False))
    marks = {row[0].text[-1]: dict(zip("abcdef", row[1:], strict=True)) for row in grid.cells[1:]}
    for a, b, verdict in analysis.comparisons.select("a", "b", "verdict").rows():
        assert marks[a][b].text + marks[b][a].text == {"better": "▲▼", "undecided": "··"}[verdict]


@pytest.mark.parametrize(
    ("require", "wording"),
    [
        ("miss <= 500 < 5%", "miss <= 500 below 5%"),
        ("miss < 500 <= 5%", "miss < 500 at or below 5%"),
        ("success ≥ 0.9", "success at or above 90%"),
    ],
)
def test_a_requirement_is_worded_by_its_own_sign(require, wording):
    table = pl.DataFrame({"miss": 490 + 10.0 * np.arange(1000), "success": True})
    assert wording in said(tw.analyze(table, require=require))[0]


@pytest.mark.parametrize(
    ("require", "named"),
    [(["k of n > 0.9"], ["a", "b"]), (["k of n > 0.9", "crashes of n < 0.1"], ["b"])],
)
def test_a_gate_gives_the_figures_of_those_that_it_ships(require, named):
    table = pl.DataFrame({"p": [*"abc"], "k": [99, 97, 50], "crashes": [30, 1, 1], "n": 100})
    decision, *reasons = said(tw.analyze(table, candidate="p", require=require))
    assert decision.startswith(f"Ship {' or '.join(named)}:")
    assert [reason.split()[0] for reason in reasons] == named
