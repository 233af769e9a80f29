import io
import json
import sys
import zipfile
from pathlib import Path

import pandas as pd
import polars as pl
import pytest
import xlsxwriter

from trialwise.errors import InputError
from trialwise.options import Options
from trialwise.tables.listing import NoMetricError
from trialwise.tables.read import text
from trialwise.tables.read_frame import read_frame
from trialwise.tables.table import input_paths, open_table

TRIALS = pl.DataFrame({"policy": ["a", "a", "b", "b"], "score": [1.5, None, 1e-12, 4.0]})
EXPECTED = [("a", 1.5), ("a", None), ("b", 1e-12), ("b", 4.0)]
BY_POLICY = {"candidate": "policy", "maximize": "score"}
SAVERS = {
    "t.parquet": TRIALS.write_parquet,
    "t.jsonl": TRIALS.write_ndjson,
    "t.json": TRIALS.write_json,
    "t.xlsx": TRIALS.write_excel,
    "t.tsv.gz": lambda path: TRIALS.to_pandas().to_csv(path, sep="\t"),
    "columns.json": lambda path: TRIALS.to_pandas().to_json(path, double_precision=15),
    "split.json": lambda path: TRIALS.to_pandas().to_json(
        path, orient="split", double_precision=15
    ),
    "under.json": lambda path: Path(path).write_text(json.dumps({"v": 1, "r": TRIALS.to_dicts()})),
}


@pytest.mark.parametrize("name", SAVERS)
def test_each_format_whole_and_cut_short(write, read, name):
    SAVERS[name](write("", name))
    assert read(name, **BY_POLICY).rows().select("candidate", "y0").rows() == EXPECTED
    write(Path(name).read_bytes()[:-7], name)
    with pytest.raises(InputError, match=f"{name}.*cut short"):
        read(name, **BY_POLICY)


@pytest.mark.parametrize(
    "frame",
    [
        TRIALS.lazy(),
        TRIALS.to_arrow(),
        TRIALS.to_dicts(),
        TRIALS.to_dict(as_series=False),
        TRIALS.to_pandas().rename_axis("i").set_index("policy", append=True, drop=False),
        TRIALS.to_pandas(),
        TRIALS.to_pandas().convert_dtypes().set_index("policy"),
        TRIALS.cast({"policy": pl.Categorical}),
        pd.DataFrame({"policy": pd.Categorical(list("aabb")), "score": ["1.5", None, 1e-12, 4]}),
    ],
)
def test_frames(read, frame):
    table = read(frame, **BY_POLICY)
    assert table.rows().select("candidate", "y0").rows() == EXPECTED
    assert table.provenance["rows_read"] == 4


def test_names_that_look_like_patterns_are_names(write, totals):
    frame = pl.DataFrame({"*": ["a", "b"], "^s.*$": [2, 3], "s": [9, 9]})
    frame.write_parquet(write("", "[t].parquet"))
    for source in (frame, "[t].parquet"):
        assert totals(source, candidate="*", maximize="^s.*$") == {"a": (2, 1), "b": (3, 1)}


def test_nested_objects_flatten_and_labels_stay_as_written(write, totals):
    lines = '{"v": 1.10, "m": {"ok": true}}\n\n{"v": 1.1, "m": {"ok": NaN}}\n{"m":{"ok":0},"v":1.1}'
    keywords = {"candidate": "v", "maximize": "m.ok"}
    assert totals(write(lines, "t.jsonl"), **keywords) == {"1.1": (0, 1), "1.10": (1, 1)}
    assert totals(pl.DataFrame([{"v": "a", "m": {"ok": True}}]), **keywords) == {"a": (1, 1)}


def test_a_workbook_is_searched_for_the_columns(write, read, totals):
    with xlsxwriter.Workbook(write("", "t.xlsx")) as book:
        book.add_worksheet("Notes").write(0, 0, "About the score")
        for name, score in (("May", 2), ("June", "fast")):
            sheet = book.add_worksheet(name)
            sheet.write(1, 1, "Results")
            sheet.write_row(3, 1, ["Policy", "Score"])
            sheet.write_row(5, 1, ["007", score])
    table = read("t.xlsx", **BY_POLICY)
    assert totals(table) == {"007": (2, 1)}
    assert "`sheet`" in table.caveats[0]
    with pytest.raises(InputError, match="sheet 'June', row 6, column 'Score'"):
        read("t.xlsx", sheet="june", **BY_POLICY)


def test_standard_input(monkeypatch, totals):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(b'{"x": 2}\n{"x": 3}\n')))
    assert totals("-", maximize="x") == {"all": (5, 2)}


@pytest.fixture
def runs(write):
    for policy, score in (("ppo", 2), ("dqn", 3)):
        write(f"score,t\n{score},0\n", f"runs/{policy}/seed1/eval.csv")
        write(f"T;Score\n0;{score}\n", f"runs/{policy}/seed2/eval.csv")
    write("notes", "runs/README.md")
    write('{\n "schema_version": 1, "made_by": "trialwise",\n "metrics": []}', "runs/report.json")


@pytest.mark.usefixtures("runs")
@pytest.mark.parametrize(
    "source",
    [
        "runs",
        "runs/*",
        "runs/**/*.csv",
        "runs/{policy}/seed{seed}/*.csv",
        ["runs/ppo", Path("runs/dqn")],
        ["ppo=runs/ppo", "dqn=runs/dqn/*/eval.csv"],
        {"ppo": "runs/ppo", "dqn": pl.DataFrame({"score": [3, 3], "t": [0, 0]})},
    ],
)
def test_paths_name_the_candidates(totals, source):
    assert totals(source, maximize="score") == {"dqn": (6, 2), "ppo": (4, 2)}


@pytest.mark.usefixtures("runs")
def test_path_parts_are_columns(read):
    table = read("runs/{policy}/seed{seed}/*.csv", maximize="score", cluster="seed")
    assert table.rows()["cluster"].to_list() == ["1", "2", "1", "2"]
    assert len(read("runs", maximize="score", cluster="file").labels["cluster"]) == 4
    assert len(input_paths("runs", Options())) == 4


def test_shards_are_pooled(write, totals):
    for i in range(2):
        write("score\n2\n", f"plain/part-{i}.csv")
        write("score\n2\n", f"hive/policy=p{i}/part-0.csv")
    assert totals("plain", maximize="score") == {"all": (4, 2)}
    assert totals("hive", **BY_POLICY) == {"p0": (2, 1), "p1": (2, 1)}


@pytest.mark.usefixtures("runs")
@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("runs/*.tsv", r"No file matches the pattern runs/\*.tsv"),
        ("rnus", "no such file or folder. Did you mean 'runs'"),
        (["runs/ppo", "runs/dqn/../ppo/seed1/eval.csv"], "eval.csv is given twice"),
        (["runs/ppo", "other.csv"], "other.csv has no column 'score', but runs/ppo"),
        ([1], "Cannot read trials from the int"),
        (io.StringIO("score\n1"), "Cannot read trials from the StringIO"),
        ({"score": [1, 2], "t": [0]}, "make no table"),
        (TRIALS.lazy().select("nothing"), "query behind the frame fails"),
        (["a=-", "b=-"], "given twice"),
        (["runs", "time"], "repeat the flag"),
    ],
)
def test_refusals(write, read, source, message, monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO()))
    write("reward,t\n1,0\n", "other.csv")
    with pytest.raises(InputError, match=message):
        read(source, maximize="score")


def test_no_metric_lists_the_columns(write):
    path = write("policy,episode,success,time\na,1,yes,2.5\nb,2,no,\n", "my trials.csv")
    with pytest.raises(NoMetricError) as error:
        open_table(path, Options())
    for part in ("2 labels: 'a', 'b'", "identifier", "1 of 2 yes", "always 2.5; 1 empty"):
        assert part in str(error.value)
    assert "trialwise report 'my trials.csv' --candidate policy --maximize HIGHER" in str(
        error.value
    )


@pytest.mark.parametrize(("routes", "is_offered"), [("1212", True), ("1234", False)])
def test_a_scenario_is_offered_if_candidates_share_it(write, routes, is_offered):
    rows = [f"{policy},{route},1" for policy, route in zip("aabb", routes, strict=True)]
    with pytest.raises(NoMetricError) as error:
        open_table(write("\n".join(["policy,route,success", *rows])), Options())
    assert ("--candidate policy --scenario route" in str(error.value)) == is_offered


def test_read_frame_types_each_column_once(write):
    frame = read_frame(write("id;n;x;ok;note;\n007;1;1;yes;1;\n8;NA;2,5;no;b;\n"))
    assert frame.rows() == [("007", 1, 1.0, True, "1"), ("8", None, 2.5, False, "b")]
    assert frame.dtypes == [pl.String, pl.Int64, pl.Float64, pl.Boolean, pl.String]


def test_rows_can_be_found_again(write, read):
    path = write("ok,video,speed\n1,a.mp4,3\n\n0,b.mp4,\n")
    table = read(path, maximize="ok", conditions="Speed")
    assert table.trials.details.rows() == [
        ("trials.csv", 4, "b.mp4", None),
        ("trials.csv", 2, "a.mp4", 3.0),
    ]


@pytest.mark.usefixtures("runs")
def test_a_field_for_the_seed_does_not_pool_the_policies(totals):
    for cluster in ("seed", None):
        found = totals("runs/*/seed{seed}/*.csv", maximize="score", cluster=cluster)
        assert found == {"dqn": (6, 2), "ppo": (4, 2)}


def test_the_steps_of_one_trial_are_no_trials(write, totals):
    path = write('{"ok": 1, "steps": [{"v": 2}, {"v": 3}]}', "trial.json")
    assert totals(path, maximize="ok") == {"all": (1, 1)}
    assert totals(path, maximize="v") == {"all": (5, 2)}


def test_json_lines_are_read_alike_in_every_block(write, read, totals, monkeypatch):
    monkeypatch.setattr(text, "BLOCK_BYTES", 64)
    scores = ["1", "0.5", "true", "null", '"2"', "NaN"]
    lines = "".join(f'{{"policy": 7, "score": {score}}}\n' * 9 for score in scores)
    assert totals(write(lines, "t.jsonl"), **BY_POLICY) == {"7": (40.5, 36)}
    with pytest.raises(InputError, match="line 55, column 'score'"):
        read(write(lines + '{"policy": 7, "score": [1]}', "t.jsonl"), **BY_POLICY)


def workbook(write, **sheets):
    with xlsxwriter.Workbook(write("", "t.xlsx")) as book:
        for name, rows in sheets.items():
            sheet = book.add_worksheet(name)
            for i, row in enumerate(rows):
                for j, cell in enumerate(row):
                    if str(cell).startswith("#"):
                        sheet.write_formula(i, j, "=1/0", None, cell)
                    else:
                        sheet.write(i, j, cell)
    return "t.xlsx"


def test_a_workbook_error_is_refused_where_it_is_measured(write, totals):
    path = workbook(write, May=[["a", "b"], [2, 2], ["#N/A", "#DIV/0!"]])
    assert totals(path, maximize="a") == {"all": (2, 1)}
    with pytest.raises(InputError, match="row 3, column 'b': '#DIV/0!' is not a number"):
        totals(path, maximize="b")


def test_a_decimal_comma_governs_text_cells_but_not_numbers(write, totals):
    rows = [["t", "text", "number", "mixed"], ["1,5", "3.624", 3.624, 3.624], ["2,5", "1", 1, "NA"]]
    path = workbook(write, May=rows)
    assert totals(path, maximize="text") == {"all": (3625, 2)}
    assert totals(path, maximize="mixed") == {"all": (3.624, 1)}
    assert totals(path, maximize="number", decimal=",") == {"all": (4.624, 2)}


def test_one_workbook_holds_events_and_exposure(write, totals):
    log = [["city", "day"], ["a", 1], ["a", 2], ["a", 3]]
    path = workbook(write, Miles=[["city", "miles"], ["a", 4], ["b", 6]], Log=log)
    assert totals(path, exposure=path, minimize="crashes per miles") == {"all": (3, 10)}


def test_an_archive_is_not_called_corrupt(write, read):
    with zipfile.ZipFile(write("", "t.zip"), "w") as archive:
        archive.writestr("t.csv", "score\n1\n")
    with pytest.raises(InputError, match="Unpack it"):
        read("t.zip", maximize="score")


EPISODES = [{"ok": 1}, {"ok": 0}, {"ok": 1}]


@pytest.mark.parametrize(
    "document",
    [
        {"meta": {"v": 1}, "results": {"episodes": EPISODES}},
        {"tags": [{"name": "x"}] * 4, "trials": EPISODES},
        {"policy": "a", "ok": [1, 0, 1], "tags": ["x"]},
        dict(zip(["first", "second", "third"], EPISODES, strict=True)),
        dict(enumerate(EPISODES)),
        [{"seed": 1, "episodes": EPISODES[:2]}, {"seed": 2, "episodes": EPISODES[2:]}],
        [episode | {"key": key} for episode, key in zip(EPISODES, "aab", strict=True)],
    ],
)
def test_trials_are_found_within_a_document(write, totals, document):
    assert totals(write(json.dumps(document), "t.json"), maximize="ok") == {"all": (2, 3)}


@pytest.mark.parametrize("wrap", [list, lambda episodes: {"episodes": episodes}])
def test_lists_under_several_keys_are_not_pooled(write, totals, wrap):
    path = write(json.dumps({"a": wrap(EPISODES), "b": wrap(EPISODES[:2])}), "t.json")
    assert totals(path, maximize="ok", candidate="key") == {"a": (2, 3), "b": (1, 2)}
    with pytest.raises(InputError, match="`candidate='key'`"):
        totals(path, maximize="ok")
