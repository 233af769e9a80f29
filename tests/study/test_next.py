"""What to run next, as a lab would follow it."""

import numpy as np
import polars as pl
import pytest

import trialwise as tw
from trialwise.cli.app import main

ASKED = {"candidate": "policy", "scenario": "route", "maximize": "success", "budget": 200}
FLAGS = ["--candidate", "policy", "--maximize", "success", "--budget", "40"]


def log(**outcomes):
    rows = [(name, f"r{i}", y) for name, ys in outcomes.items() for i, y in enumerate(ys)]
    return pl.DataFrame(rows, ["policy", "route", "success"], orient="row")


def by_name(analysis):
    return {row["candidate"]: row for row in analysis.next.iter_rows(named=True)}


def test_a_lab_goes_from_an_empty_log_to_a_decision(tmp_path):
    path, skills = tmp_path / "log.csv", {"new": 0.95, "old": 0.5, "other": 0.2}
    path.touch()
    rng, routes = np.random.default_rng(0), [f"r{i}" for i in range(200)]
    given = ASKED | {"candidates": "new, other", "baseline": "old", "scenarios": routes}
    lines, orders = ["policy,route,success"], set()
    while len(due := (analysis := tw.analyze(path, **given)).next.filter(pl.col("trials") > 0)):
        assert due["scenarios"].explode().n_unique() == 1
        orders.add(tuple(due["candidate"]))
        for name, [route] in due.select("candidate", "scenarios").rows():
            lines.append(f"{name},{route},{int(rng.random() < skills[name])}")
        path.write_text("\n".join(lines))
    assert analysis.selection.select("pick", "winner").row(0) == ("new", True)
    assert by_name(analysis)["other"]["units"] < by_name(analysis)["new"]["units"] < 80
    assert len(orders) > 3
    assert len(set(lines)) == len(lines)


@pytest.mark.parametrize("missing", [None, 0])
def test_a_dropped_candidate_has_skipped_nothing(missing):
    trials = log(a=[1] * 40 + [0] * 5, b=[1] * 42 + [0] * 3, c=[0] * 18 + [1] * 2)
    analysis = tw.analyze(trials, **ASKED, missing=missing)
    assert by_name(analysis)["c"]["why"] == "Worse than b on `success`."
    assert [by_name(analysis)[name]["trials"] for name in "abc"] == [1, 1, 0]
    assert analysis.estimates.filter(candidate="c").select("estimate", "absent").row(0) == (0.1, 0)
    assert not analysis.caveats


def test_one_that_left_early_is_not_picked_for_its_easy_scenarios():
    analysis = tw.analyze(log(a=[1] * 40 + [0] * 60, b=[1] * 25 + [0] * 15), **ASKED)
    assert analysis.selection.select("pick", "winner").row(0) == ("a", True)


def test_the_leader_must_run_what_others_have():
    analysis = tw.analyze(log(a=[1] * 20, b=[0] * 22), **ASKED)
    assert sorted(by_name(analysis)["a"]["scenarios"]) == ["r20", "r21"]
    assert not analysis.selection["winner"][0]


def test_nobody_wins_before_the_baseline_has_a_row():
    analysis = tw.analyze(log(a=[1] * 20, b=[0] * 20), **ASKED, baseline="old")
    assert analysis.next["candidate"].to_list() == ["old", "a", "b"]
    assert len(by_name(analysis)["old"]["scenarios"]) == 20
    assert not analysis.selection["winner"][0]


def test_only_one_that_meets_the_requirements_can_drop_another():
    def rows(crashes):
        crash = pl.Series("crash", crashes + [0] * 60)
        trials = log(fast=[1] * 60, safe=[0, 1] * 30).with_columns(crash)
        return by_name(tw.analyze(trials, **ASKED, require="crash < 0.2"))

    assert rows([0] * 60)["safe"]["why"].startswith("Worse than fast")
    assert rows([0] * 50 + [1] * 10)["safe"]["running"]
    assert rows([0, 1] * 30)["fast"]["why"] == "Breaks the requirement `crash < 0.2`."
    assert rows([0, 1] * 30)["safe"]["why"] == "It is the best."


def test_a_beaten_baseline_runs_on_while_a_requirement_refers_to_it():
    trials = log(new=[1] * 30, old=[0] * 30).with_columns(crash=pl.Series([0, 1, 0] * 20))
    given = ASKED | {"baseline": "old", "require": "crash < baseline + 0.05"}
    assert tw.analyze(trials, **given).next["trials"].to_list() == [1, 1]


def test_a_pick_settles_a_trade_off():
    trials = log(a=[1] * 30, b=[0] * 30).with_columns(cost=pl.Series([1.0, 2.0] * 30))
    assert tw.analyze(trials, **ASKED, minimize="cost").next["trials"].sum() == 2
    assert tw.analyze(trials, **ASKED, minimize="cost", pick="success").next["trials"].sum() == 0


def test_a_margin_ends_a_tie():
    trials = log(a=[1, 1, 0] * 40, b=[1, 1, 0] * 40)
    assert tw.analyze(trials, **ASKED).next["trials"].sum() == 2
    analysis = tw.analyze(trials, **ASKED, margin=0.1)
    assert analysis.next["trials"].sum() == 0
    assert analysis.comparisons["verdict"][0] == "equivalent"


@pytest.mark.parametrize(
    ("text", "code"),
    [
        ("", 3),
        ("policy,success\n", 3),
        ("policy,success\na,\nb,\n", 3),
        ("policy,success\na,1\n", 3),
        ("policy,success\n" + "a,1\nb,0\n" * 10, 0),
        ("policy,success\n" + "a,1\nb,1\n" * 40, 0),
        ("policy,success\n" + "a,1\nb,1\n" * 41, 2),
    ],
    ids=["no bytes", "header", "blank", "one row", "shown", "spent", "beyond"],
)
def test_exit_codes(tmp_path, text, code):
    (tmp_path / "log.csv").write_text(text)
    out = ["--out", str(tmp_path / "next.csv"), "--out", str(tmp_path / "next.html")]
    assert main(["next", str(tmp_path / "log.csv"), *FLAGS, *out]) == code
    assert main(["report", str(tmp_path / "log.csv"), *FLAGS]) == (2 if code == 2 else 0)


def test_an_empty_log_passes_no_gate_and_needs_a_budget(tmp_path):
    (path := tmp_path / "log.csv").touch()
    assert main(["check", str(path), "--require", "success > 0.5", "--budget", "40"]) == 3
    assert main(["next", str(path), "--maximize", "success"]) == 2


def test_labels_that_count_within_each_task_are_pointed_out():
    trials = log(a=[1, 0, 1, 1] * 10, b=[0, 0, 1] * 13 + [1]).with_columns(
        task=pl.int_range(80) % 40 // 10, episode=pl.int_range(80) % 10
    )
    given = {"candidate": "policy", "maximize": "success", "task": "task"}
    crossed = tw.analyze(trials, **given, scenario="episode")
    nested = tw.analyze(trials, **given, scenario=["task", "episode"])
    assert "starts afresh in each task" in crossed.caveats[0]
    assert (crossed.comparisons["n"][0], nested.comparisons["n"][0]) == (10, 40)
    assert not nested.caveats
    assert not tw.analyze(trials, **given, scenario="route").caveats
