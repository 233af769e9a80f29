"""Files that mislead do not get through `check`."""

import json

import numpy as np
import pytest

import trialwise as tw
from trialwise.cli.app import main


def lines(header, rows):
    return "\n".join([header, *(",".join(map(str, row)) for row in rows)])


def test_a_label_like_a_summary_hides_no_crash(write):
    rows = [(i, ["good", "poor", "average"][i % 3], int(i % 3 == 2)) for i in range(600)]
    path = write(lines("trial,lighting,crash", rows))
    assert main(["check", path, "--task", "lighting", "--require", "crash < 0.05"]) == 1


@pytest.mark.parametrize(
    ("planned", "limit", "code"), [(100, ">", 0), (1000, ">", 3), (1000, "<", 1)]
)
def test_fewer_trials_than_planned_never_pass(write, planned, limit, code):
    path = write(lines("route,ok", [(i, 1) for i in range(100)]))
    assert main(["check", path, "--planned", str(planned), "--require", f"ok {limit} 0.95"]) == code


def test_one_incomplete_experiment_holds_the_gate(write):
    path = write(lines("site,ok", [("sea", 1)] * 100 + [("land", 1)] * 99))
    analysis = tw.analyze(path, by="site", planned=100, require="ok > 0.9")
    assert (analysis.gate, analysis.parts["sea"].gate) == ("undecided", "met")


def test_a_leaderboard_that_lacks_routes_never_passes(write):
    route = {"status": "Completed", "infractions": {}, "meta": {"route_length": 1000}}
    route["scores"] = {"score_route": 100, "score_composed": 100}
    results = {"_checkpoint": {"records": [route | {"route_id": i} for i in range(20)]}}
    for total, code in ((100, 0), (2000 / 220, 3)):
        path = write(json.dumps(results | {"driving score": total}), "results.json")
        assert main(["check", path, "--require", "success > 0.5"]) == code


def test_episodes_of_a_few_seeds_are_not_independent(write):
    means = {"a": (10, 50, 90), "b": (30, 70, 110)}
    for name, own in means.items():
        for seed, mean in enumerate(own, 3 * (name == "b")):
            write(
                lines("r", mean + np.linspace(-2, 2, 20)[:, None]), f"logs/{name}/seed_{seed}.csv"
            )
    command = ["check", "logs", "--baseline", "a", "--require", "r > baseline"]
    assert (main(command), main([*command, "--cluster", ""])) == (3, 0)
