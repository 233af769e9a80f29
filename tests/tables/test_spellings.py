"""The spelling that someone would try first."""

import pytest

from trialwise.errors import InputError

TRIALS = "policy,map,robot,hits,km\nnew one,1,x,1,50\nnew\N{NO-BREAK SPACE}one,1,y,2,150\n"


def test_a_rate_per_hundred(write, totals):
    for metric in ("hits per 100 km", "hits per 1e2 km where map == 1"):
        assert totals(write(TRIALS), candidate="policy", minimize=metric) == {"new one": (3, 2)}
    assert totals(write(TRIALS), minimize="hits per 100 where map == 1") == {"all": (3, 200)}


def test_columns_listed_with_commas(write, read, totals):
    table = read(write(TRIALS), scenario="Map, robot", minimize="hits", margin=0.5)
    assert (table.options.scenario, table.options.margin) == (("map", "robot"), {"hits": 0.5})
    assert totals(write(TRIALS), wide="hits,km", maximize="x") == {"hits": (3, 2), "km": (200, 2)}


@pytest.mark.parametrize(
    ("metric", "message"), [("hits,km", "repeat the flag"), ("p95(km)", "functions are.*quantile")]
)
def test_the_error_names_the_right_spelling(write, read, metric, message):
    with pytest.raises(InputError, match=message):
        read(write(TRIALS), minimize=metric)


def test_ids_with_a_point_keep_their_order(write, read):
    rows = read(write("id,x\n10.0,1\n9.0,2\n"), scenario="id", maximize="x").rows()
    assert rows["scenario"].to_list() == ["9.0", "10.0"]


@pytest.mark.parametrize(
    "scales",
    ["game,human,random\npong,12,2", "lo,hi,game\n2,12,pong", "n,Game,Random,Human\n7,pong,2,12"],
)
def test_reference_scores_in_any_order(write, totals, scales):
    keywords = {"task": "game", "maximize": "score", "normalize": write(scales, "scales.csv")}
    assert totals(write("game,score\npong,4\n"), **keywords) == {"all": (0.2, 1)}


@pytest.mark.parametrize(
    ("miles", "caveat"),
    [("town,miles\na,4\nb,6", "shares no column"), ("city,miles\na,5\na,5", "repeat one figure")],
)
def test_doubtful_exposure_is_called_out(write, read, totals, miles, caveat):
    keywords = {"exposure": write(miles, "miles.csv"), "minimize": "crashes per miles"}
    table = read(write("city,Miles\na,70000\n"), **keywords)
    assert totals(table) == {"all": (1, 10)}
    assert any(caveat in text for text in table.caveats)


@pytest.mark.parametrize(
    "ending", ["Success rate,0.75", "All,3", "Count,4\nTotal,3\nMin,0\nMax,1", "mean,.75\n25%,.75"]
)
def test_a_block_of_statistics_below_the_trials(write, read, totals, ending):
    table = read(write(f"id,ok\n1,1\n2,0\n3,1\n4,1\n{ending}\n"), maximize="ok")
    assert totals(table) == {"all": (3, 4)}
    assert "Left out" in table.caveats[0]


def test_such_words_are_labels_elsewhere(write, totals):
    rows = "load,x\nmin,1\nusual,2\nhigh,5\nmax,7\n"
    assert totals(write(rows), maximize="x", scenario="load") == {"all": (15, 4)}


def test_a_summary_row_is_not_also_said_to_count(write, read):
    rows = "scenario,log,type,x\na,1,t,1\nb,1,t,2\nfinal_score,,final_score,1.5\n"
    assert len(read(write(rows), maximize="x").caveats) == 1


def test_a_trial_repeated_for_its_steps_is_called_out(write, read):
    path = write('{"ok": 1, "speed": [2, 3]}', "trial.json")
    assert not read(path, maximize="speed").caveats
    assert "`cluster`" in read(path, maximize=["speed", "ok"]).caveats[0]
