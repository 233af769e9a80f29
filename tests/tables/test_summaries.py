"""Rows that sum up others are told from trials by their figures, whatever their labels."""

import numpy as np
import polars as pl
import pytest

from trialwise.errors import InputError
from trialwise.tables.read import sources

LIKE_SUMMARIES = ["average", "total", "Total", "mean", "All", "overall", "median", "sum", "std"]
ANY_LABEL = [*LIKE_SUMMARIES, "", "Insgesamt", "合計", "Итого", "zz", "task 99", "=>", "Result"]


def csv(header, *rows):
    return "\n".join([header, *(r if isinstance(r, str) else ",".join(map(str, r)) for r in rows)])


@pytest.mark.parametrize(
    ("content", "keywords", "expected"),
    [
        (
            csv("task,wins,tries", "pour,48,50", "push,49,50", "lift,47,50", "All tasks,144,150"),
            {"maximize": "wins of tries"},
            {"all": (144, 150)},
        ),
        (csv("trial,x", "1,1", "2,0", "3,1", "4,1", ",3", ",0.75"), {}, {"all": (3, 4)}),
        (
            csv("p,trial,x", "a,1,10", "a,2,20", "a,3,33", "a,,63", "b,1,11", "b,2,21", "b,3,34")
            + "\nb,,66\nGrand total,,129",
            {"candidate": "p"},
            {"a": (63, 3), "b": (66, 3)},
        ),
        (
            csv("trial,x", "1,10", "2,20", "3,30", "4,44", "Mean,26", "Standard deviation,14.5"),
            {},
            {"all": (104, 4)},
        ),
        (
            '{"p":"a","x":1}\n' * 3 + '{"p":"a","x":0}\n{"p":"a","summary":true,"x":3}\n',
            {},
            {"all": (3, 4)},
        ),
        (csv("task,x", "Total,47", "pour,12", "push,20", "lift,15"), {}, {"all": (47, 3)}),
        (
            csv("task,x", "pour,7/10", "push,9/20", "lift,2/10", "Total,18/40"),
            {},
            {"all": (18, 40)},
        ),
        (
            csv(
                "p,task,x",
                "a,u,5",
                "a,v,7",
                "a,w,9",
                "a,Mean,7",
                "b,u,2",
                "b,v,3",
                "b,w,7",
                "b,Mean,4",
            ),
            {"candidate": "p"},
            {"a": (21, 3), "b": (12, 3)},
        ),
        (csv("trial,x", "1,0", "2,0", "3,0", "Total,0"), {}, {"all": (0, 3)}),
        (csv("trial,x", "1,yes", "2,no", "3,yes", "4,yes", "Rate,75%"), {}, {"all": (3, 4)}),
        (csv("x", "12.5", "14.25", "13.75", "11.5", "52"), {}, {"all": (52, 4)}),
        (
            csv("town,hits,km,x", "A,1,10,0.1", "B,6,30,0.2", "C,5,10,0.5", "Total,12,50,0.24"),
            {},
            {"all": (0.8, 3)},
        ),
    ],
)
def test_summaries_go_and_are_reported(write, read, totals, content, keywords, expected):
    path = write(content, "t.jsonl" if content[0] == "{" else "t.csv")
    table = read(path, **{"maximize": "x"} | keywords)
    assert totals(table) == expected
    assert table.caveats
    assert all(caveat.startswith("Left out") for caveat in table.caveats)


def test_a_pivot_tables_margins_go(totals):
    rng = np.random.default_rng(0)
    rows = {"policy": list("abc") * 4, "task": np.repeat(list("wxyz"), 3), "x": rng.random(12)}
    frame = pl.DataFrame(rows).to_pandas()
    wide = frame.pivot_table("x", "policy", "task", margins=True)
    long = wide.stack().rename("x").reset_index()
    found = totals(long, candidate="policy", task="task", maximize="x")
    assert {name: size for name, (_, size) in found.items()} == {"a": 4, "b": 4, "c": 4}


@pytest.mark.parametrize(
    ("rows", "keywords", "crashes"),
    [
        (
            [(i, ["good", "poor", "average"][i % 3], int(i % 3 == 2)) for i in range(600)],
            "task",
            200,
        ),
        ([(i, ["good", "poor", "average"][i % 3], 0) for i in range(60)], "task", 0),
        ([(i, "total" if i >= 400 else "none", int(i >= 400)) for i in range(410)], None, 10),
        ([(i, "total" if i == 99 else "none", int(i in (7, 99))) for i in range(100)], None, 2),
        ([(i, "mean" if i >= 10 else "max", i % 2) for i in range(20)], "candidate", 10),
        ([(i, "scripted" if i >= 20 else i // 10, 1) for i in range(30)], "candidate", 30),
    ],
)
def test_a_label_alone_removes_nothing(write, read, totals, rows, keywords, crashes):
    roles = {keywords: "kind"} if keywords else {}
    table = read(write(csv("trial,kind,crash", *rows)), minimize="crash", **roles)
    assert np.sum(list(totals(table).values()), axis=0).tolist() == [crashes, len(rows)]
    assert not any("Left out" in caveat for caveat in table.caveats)


TWO_STAGE = csv(
    "token,score",
    *((f"a{i}f", [0.8, 0.6][i % 2]) for i in range(10)),
    *((f"b{i}e", 0.5) for i in range(30)),
    *("pdm_score_stage_one,0.7", "pdm_score_stage_two,0.5", "pdm_score_combined,0.35"),
)


@pytest.mark.parametrize(
    ("content", "message", "trials"),
    [
        (TWO_STAGE, r"line 44: 'pdm_score_combined'.* 0\.35, is neither.*mean \(0\.55\)", 40),
        (
            csv("task,score", "a,1.5", "b,2", "c,4", "Total,9"),
            r"line 5: 'Total'.*total \(7\.5\)",
            3,
        ),
        (csv("trial,score", "1,3", "2,5", "3,4", ",20"), "line 5: the row without a 'trial'", 3),
        (csv("trial,score", "1,3", "2,5", "3,6", "Sum,14", "Goal,9"), "line 6: 'Goal'", 3),
    ],
)
def test_doubt_stops_the_reading_until_it_is_settled(write, read, content, message, trials):
    path = write(content)
    with pytest.raises(InputError, match=f"{message}.*drop_summaries.*keep_summaries"):
        read(path, maximize="score")
    assert read(path, maximize="score", drop_summaries=True).height == trials
    assert read(path, maximize="score", keep_summaries=True).height == content.count("\n")


@pytest.mark.parametrize("label", ["average", "all", "sparse_wins"])
def test_one_level_among_a_few_counts(write, read, label):
    rows = csv("kind,wins,tries", "good,48,50", "poor,20,50", "dark,11,50", f"{label},40,50")
    assert read(write(rows), candidate="kind", maximize="wins of tries").height == 4


def test_a_filter_settles_a_doubt_too(write, read):
    path = write(csv("task,score", "a,1.5", "b,2", "c,4", "Total,9"))
    assert read(path, maximize="score", where="task != Total").height == 3


@pytest.mark.parametrize("label", ["Total", None, "d"])
def test_a_large_table_is_judged_like_a_small_one(monkeypatch, read, label):
    monkeypatch.setattr(sources, "BATCH_ROWS", 200)
    x = np.random.default_rng(0).gamma(3, size=(3, 300)).round(3)
    rows = [(name, value) for name, own in zip("abc", x, strict=True) for value in own]
    if label == "Total":
        rows.insert(300, (label, x[0].sum()))
    frame = pl.DataFrame([*rows, (label, x.sum())], ["town", "x"], orient="row")
    assert read(frame, task="town", maximize="x").height == 900


def draw(rng):
    """Trials as labs have them: named or numbered, of one of several kinds of value."""
    size = int(rng.integers(5, 60))
    values = [
        (rng.random(size) < rng.uniform(0.2, 0.9)).astype(int),
        rng.poisson(rng.uniform(1, 20), size),
        rng.normal(50, 10, size).round(rng.integers(1, 4)),
        rng.lognormal(3, 1, size).round(2),
    ][rng.integers(4)]
    names = [str(i + 1) if size % 2 else f"task {i}" for i in range(size)]
    return names, values


def outcome(write, read, names, values):
    """How many rows counted, and whether the reader had anything to say."""
    try:
        table = read(write(csv("name,x", *zip(names, values, strict=True))), maximize="x")
    except InputError as error:
        return None, "line" in str(error) and "`keep_summaries=True`" in str(error)
    return table.height, bool(table.caveats)


def test_planted_trials_with_labels_like_summaries_never_go_in_silence(write, read):
    rng, dropped = np.random.default_rng(1), 0
    for _ in range(120):
        names, values = draw(rng)
        for row in rng.choice(len(names), rng.integers(1, 3)):
            names[row] = rng.choice(LIKE_SUMMARIES)
        height, spoke = outcome(write, read, names, values)
        assert height == len(names) or spoke
        dropped += height not in (None, len(names))
    assert dropped <= 2  # Those whose value does happen to be the mean or spread of the rest.


def test_planted_summaries_under_any_label_never_count_in_silence(write, read):
    rng, right = np.random.default_rng(2), 0
    for _ in range(120):
        names, values = draw(rng)
        figure = rng.choice([values.sum(), values.mean()]).round(4)
        height, spoke = outcome(write, read, [*names, rng.choice(ANY_LABEL)], [*values, figure])
        # Under an ordinary label, a figure that trials have too cannot be told from theirs.
        assert height == len(names) or spoke or figure in values
        right += height == len(names)
    assert right >= 105


def test_plain_tables_are_left_alone(write, read):
    rng = np.random.default_rng(3)
    tables = [draw(rng) for _ in range(120)]
    found = [outcome(write, read, *table) for table in tables]
    assert [height for height, _ in found] == [len(names) for names, _ in tables]
    assert sum(spoke for _, spoke in found) <= 2
