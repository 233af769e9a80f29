"""Folders as tools write them."""

import bz2
import gzip
import json
import lzma
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import trialwise as tw
from trialwise.errors import InputError
from trialwise.tables.read.text import zstd


def plant(write, *paths):
    for i, path in enumerate(paths):
        write(f"x\n{i}.5\n{i + 10}\n", f"logs/{path}")


def labels(table):
    return {role: labels.to_list() for role, labels in table.labels.items()}


@pytest.mark.parametrize(
    ("paths", "expected", "said"),
    [
        (
            ["a/seed_0/e.csv", "a/seed_1/e.csv", "b/seed_2/e.csv"],
            {"candidate": ["a", "b"], "cluster": ["0", "1", "2"]},
            "seed as cluster",
        ),
        (
            ["ppo_seed1.csv", "ppo_seed2.csv", "sac_seed1.csv"],
            {"candidate": ["ppo", "sac"], "cluster": ["1", "2"]},
            "ppo and sac in the paths as candidates",
        ),
        (
            ["42/a.csv", "7/a.csv", "42/b.csv"],
            {"candidate": ["a", "b"], "cluster": ["7", "42"]},
            "seed as cluster",
        ),
        (
            ["a/highway-fast-v0/s1.csv", "a/merge-v0/s2.csv", "b/merge-v0/s1.csv"],
            {
                "candidate": ["a", "b"],
                "task": ["highway-fast-v0", "merge-v0"],
                "cluster": ["s1", "s2"],
            },
            "env as task",
        ),
        (["run1.csv", "run2.csv"], {"cluster": ["1", "2"]}, "seed as cluster"),
        (
            ["Reach-v1/ppo.csv", "Walk-v2/ppo.csv", "Reach-v1/sac.csv"],
            {"candidate": ["ppo", "sac"], "task": ["Reach-v1", "Walk-v2"]},
            "env as task",
        ),
        (
            ["a/Reach-v1_1/e.csv", "a/Reach-v1_2/e.csv", "b/Walk-v2_1/e.csv"],
            {"candidate": ["a", "b"], "task": ["Reach-v1", "Walk-v2"], "cluster": ["1", "2"]},
            "env as task",
        ),
        (["Model-v1.csv", "Model-v2.csv"], {"candidate": ["v1", "v2"]}, "candidates"),
        (["Alpha-v1.csv", "Beta-v2.csv"], {"candidate": ["Alpha-v1", "Beta-v2"]}, "candidates"),
        (
            [
                "2026-03-01/09-15-00_x_act/e.csv",
                "2026-03-01/14-40-10_x_vla/e.csv",
                "2026-03-02/10-05-30_x_act/e.csv",
            ],
            {"candidate": ["act", "vla"]},
            "in the paths as parts of one table",
        ),
        (["20260301.csv", "20260302.csv"], {}, "20260301 and 20260302 in the paths as parts"),
        (
            ["a/route_1.csv", "a/route_2.csv", "b/route_1.csv"],
            {"candidate": ["a", "b"], "scenario": ["1", "2"]},
            "route as scenario",
        ),
        (["a.csv", "b/eval.csv"], {"candidate": ["a", "b"]}, "candidates"),
        (["a/0.monitor.csv", "a/1.monitor.csv", "b/0.monitor.csv"], {"candidate": ["a", "b"]}, "a"),
        (
            ["policy=new%20one/date=2026-03-01/0.csv", "policy=a%2Fb/date=2026-03-02/0.csv"],
            {"candidate": ["a/b", "new one"]},
            "policy as candidate",
        ),
    ],
)
def test_each_part_of_a_path_is_taken_for_what_it_is(write, read, paths, expected, said):
    plant(write, *paths)
    table = read("logs", maximize="x")
    assert labels(table) == expected
    assert said in "; ".join(table.provenance["roles"])


@pytest.mark.parametrize(
    ("paths", "pattern", "candidates"),
    [
        (
            ["ppo/maze/e.csv", "ppo/pong/e.csv", "sac/maze/e.csv"],
            "logs/{candidate}/{task}/e.csv",
            ["ppo", "sac"],
        ),
        (["1000/e.csv", "2000/e.csv"], "logs/{candidate}/e.csv", ["1000", "2000"]),
        (["a/1000.csv", "a/2000.csv", "b/1000.csv"], "logs/{candidate}/{task}.csv", ["a", "b"]),
    ],
)
def test_a_layout_in_doubt_shows_the_pattern_to_type(write, read, paths, pattern, candidates):
    plant(write, *paths)
    with pytest.raises(InputError) as error:
        read("logs", maximize="x")
    assert f'"{pattern}"' in str(error.value)
    table = read(pattern, maximize="x")
    assert labels(table)["candidate"] == candidates
    assert ("task" in table.labels) == ("{task}" in pattern)


def test_fields_that_could_split_either_way(write, read):
    plant(write, "ppo-Reach-v1/e.csv", "ppo-Walk-v2/e.csv", "sac-Reach-v1/e.csv")
    found = labels(read("logs/{algo}-{env}/e.csv", maximize="x"))
    assert found == {"candidate": ["ppo", "sac"], "task": ["Reach-v1", "Walk-v2"]}
    plant(write, "ppo-lstm-1.csv", "ppo-lstm-2.csv", "sac-1.csv")
    found = labels(read("logs/{algo}-{seed}.csv", maximize="x"))
    assert found == {"candidate": ["ppo-lstm", "sac"], "cluster": ["1", "2"]}


def test_the_baseline_shows_which_part_names_candidates(write, read):
    plant(write, "run1.csv", "run2.csv")
    assert labels(read("logs", maximize="x", baseline="run1")) == {"candidate": ["run1", "run2"]}


def test_a_role_can_be_declined(write, read):
    plant(write, "a/seed1.csv", "a/seed2.csv", "b/seed1.csv")
    table = read("logs", maximize="x", cluster=[], candidate="")
    assert labels(table) == {}
    assert sum("parts of one table" in role for role in table.provenance["roles"]) == 2


SEEDS = pl.DataFrame({"p": list("aaaabbbb"), "seed": [1, 1, 2, 2] * 2, "x": np.arange(8) ** 1.5})


@pytest.mark.parametrize(
    ("frame", "keywords", "clusters"),
    [
        (SEEDS, {}, 2),
        (SEEDS, {"cluster": []}, 0),
        (SEEDS, {"cluster": [""]}, 0),
        (SEEDS.with_columns(seed=pl.int_range(8) % 4), {}, 0),
        (SEEDS.with_columns(seed=42), {}, 0),
        (SEEDS.with_columns(seed=pl.Series([1, 1, 2, 2, *[None] * 4])), {}, 6),
        (SEEDS.with_columns(seed=None), {}, 0),
        (SEEDS.with_columns(game=pl.int_range(8) % 2), {"task": "game"}, 0),
        (SEEDS.with_columns(seed=pl.int_range(8), n=50, x=7), {"maximize": "x of n"}, 8),
    ],
)
def test_a_seed_that_repeats_is_the_cluster(read, frame, keywords, clusters):
    table = read(frame, **{"candidate": "p", "maximize": "x"} | keywords)
    assert len(table.labels.get("cluster", ())) == clusters
    assert table.options.cluster == (("seed",) if clusters else ())
    assert table.provenance["roles"] == ["seed as cluster"] * bool(clusters)


def test_candidates_from_several_columns(totals):
    frame = pl.DataFrame({"algo": list("aab"), "lr, peak": ["0.1", "0.2", "0.1"], "x": [1, 2, 4]})
    expected = {"a / 0.1": (1, 1), "a / 0.2": (2, 1), "b / 0.1": (4, 1)}
    assert totals(frame, candidate=["algo", "lr, peak"], maximize="x") == expected


def test_every_table_in_a_folder_is_read_or_named(write, read, totals):
    packers = {"gz": gzip.compress, "bz2": bz2.compress, "xz": lzma.compress, "zst": zstd.compress}
    for day, (suffix, pack) in enumerate(packers.items()):
        write(pack(b"p,x\na,1\n"), f"logs/day{day}.csv.{suffix}")
    write("p,x\na,0\n", "logs/day7.txt")
    write("p,x\na,0\n", "elsewhere/day8.csv")
    Path("logs/day8").symlink_to("../elsewhere")
    Path("logs/latest").symlink_to(".")
    for name in ("_old/day1.csv", ".day1.csv", "day1.csv.bak", "day9.feather"):
        write("p,x\na,0\n", f"logs/{name}")
    write("p,x\n", "logs/day6.csv")
    write("Rain on day 2.", "logs/notes.txt")
    table = read("logs", maximize="x")
    assert totals(table) == {"all": (4, 6)}
    assert "Passed over 5 files" in table.caveats[0]
    assert "no row in logs/day6.csv" in table.caveats[1]


def test_a_copy_is_refused_but_a_flawless_twin_is_not(write, read):
    for name in ("day1", "day2"):
        write("ok\n" + "1\n" * 30, f"logs/{name}.csv")
    assert "same content" in read("logs", maximize="ok").caveats[0]
    write("ok\n" + "1\n" * 30, "logs/day1 (1).csv")
    with pytest.raises(InputError, match=r"day1 \(1\).csv is a copy of logs/day1.csv"):
        read("logs", maximize="ok")


def test_columns_that_are_not_in_use_never_block(write, totals):
    write("x,note,note,Kind,kind\n1,a,b,c,d\n", "logs/day1.csv")
    write("wind,X,KIND\nfast,2,e\n", "logs/day2.csv")
    pl.DataFrame({"x": [4], "seed": [[1]], "id": [b"\xff"]}).write_parquet("logs/day3.parquet")
    assert totals("logs", maximize="x") == {"all": (7, 3)}
    assert totals({"x": [1, 2], "model": [object(), None]}, maximize="x") == {"all": (3, 2)}


def test_one_record_files_are_trials(write):
    for i in range(60):
        record = {
            "ok": i != 7,
            "time": "slow" if i == 9 else i,
            f"extra {i % 2}": 1,
        }
        write(json.dumps(record), f"logs/{'ab'[i % 2]}/result_{i}.json")
    analysis = tw.analyze("logs", maximize="ok")
    assert sorted(analysis.estimates.select("candidate", "events").rows()) == [("a", 30), ("b", 29)]
    assert analysis.worst["row"].to_list() == ["logs/b/result_7.json:1"]
    assert len({read["hash"] for read in analysis.provenance["inputs"]}) == 60
    with pytest.raises(InputError, match=r"result_9.json, record 1, column 'time'"):
        tw.analyze("logs", maximize="time")


def simulate(settings, scenario, rng):
    return {"crash": scenario["risky"]}


@pytest.fixture
def run(write):
    scenarios = {"risky": [True, False] * 4, "weight": [1.0, 99.0] * 4}
    defaults = {"weight": "weight", "minimize": "crash"}
    arguments = {"scenarios": scenarios, "defaults": defaults, "workers": 1, "progress": False}
    tw.run(simulate, {"a": {}, "b": {}}, out="demo/runs", **arguments)
    write("note\nkept by hand\n", "demo/notes.csv")
    return sorted(Path("demo/runs").glob("*.parquet"))


def test_a_runs_files_keep_their_weights_by_any_path(run):
    Path("link.parquet").symlink_to(run[0])
    for source in ("demo", "demo/runs/*.parquet", "demo/runs/*", "demo/**/*.parquet", run):
        analysis = tw.analyze(source)
        assert analysis.estimates["estimate"].to_list() == pytest.approx([0.01, 0.01])
        assert analysis.options.scenario == ("scenario",)
        assert not analysis.provenance["incomplete"]
    assert sorted(tw.analyze("old=demo").estimates["candidate"]) == ["old / a", "old / b"]
    assert tw.analyze("link.parquet").options.weight == "weight"


def test_an_unfinished_run_is_incomplete_by_any_path(run, read):
    run[-1].unlink()
    for source in ("demo", "demo/runs/*.parquet"):
        assert "unfinished" in read(source).incomplete[0]
