"""Training logs. The files in logs/ were written by the real tools.

ppo/: Stable-Baselines3 2.9 training on CartPole. resumed/: PyTorch's SummaryWriter, started twice.
ray/: Ray Tune's logger callbacks, given invented results.
Exports of Weights & Biases are built here, in the layouts that real ones have.
"""

import csv
import shutil
import sys
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import trialwise as tw

LOGS = Path(__file__).parent / "logs"


def estimates(analysis):
    return dict(analysis.estimates.select("candidate", "estimate").rows())


@pytest.mark.parametrize("name", ["", "*/evaluations.npz", "*/progress.csv", "*/events.*"])
def test_every_file_of_a_stable_baselines_run_gives_the_same_curve(name):
    if "events" in name:
        pytest.importorskip("tensorboard")
    runs = [np.load(path)["results"].mean(axis=1) for path in LOGS.glob("ppo/*/*.npz")]
    analysis = tw.analyze(LOGS / "ppo" / name)
    assert analysis.curves["step"].to_list() == [256, 512, 768]
    assert analysis.curves["estimate"].to_list() == pytest.approx(np.mean(runs, axis=0))
    assert (analysis.estimates["n"].item(), analysis.unit) == (2, "run")


def test_a_folder_is_read_from_the_files_that_hold_the_metric():
    found = tw.analyze(LOGS / "ppo", maximize="auc(rollout/ep_rew_mean)")
    assert {Path(file["path"]).name for file in found.provenance["inputs"]} == {"progress.csv"}
    assert found.curves["step"].to_list() == list(range(128, 769, 128))


def test_a_role_or_a_filter_takes_the_step_for_itself():
    path = LOGS / "ppo/seed0/evaluations.npz"
    means = np.load(path)["results"].mean(axis=1)
    assert [*estimates(tw.analyze(path, candidate="timesteps")).values()] == pytest.approx(means)
    chosen = tw.analyze(path, where="timesteps == 512")
    assert (chosen.options.step, estimates(chosen)["all"]) == (None, pytest.approx(means[1]))
    early = tw.analyze(path, where="timesteps <= 512", maximize="auc(r)")
    assert estimates(early)["all"] == pytest.approx(means[:2].mean())


def test_ray_is_read_once_though_it_logs_twice():
    analysis = tw.analyze(LOGS / "ray")
    assert estimates(analysis) == {"APPO": 60, "PPO": 80}
    assert analysis.comparisons["verdict"].to_list() == ["undecided"]
    assert analysis.curves["step"].min() == 8000


def test_a_resumed_run_replaces_the_steps_that_it_repeats():
    pytest.importorskip("tensorboard")
    analysis = tw.analyze(LOGS / "resumed", maximize="return")
    assert analysis.curves["estimate"].to_list() == [0, 10, 20, 33, 43, 53, 63]
    assert "log the same steps" in " ".join(analysis.caveats)


def test_an_event_file_that_is_cut_short_or_is_none(tmp_path):
    pytest.importorskip("tensorboard")
    whole = min((LOGS / "resumed").iterdir())
    (copy := tmp_path / whole.name).write_bytes(whole.read_bytes()[:800])
    assert "cut short" in " ".join(tw.analyze(copy, maximize="return").caveats)
    copy.write_bytes(b"step,return\n" * 20)
    with pytest.raises(tw.InputError, match="corrupt"):
        tw.analyze(copy, maximize="return")


def test_the_extra_is_asked_for_only_when_events_are_needed(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "tensorboard.compat.proto.event_pb2", None)
    shutil.copytree(LOGS / "resumed", tmp_path, dirs_exist_ok=True)
    with pytest.raises(tw.InputError, match=r"trialwise\[tensorboard\]"):
        tw.analyze(tmp_path, maximize="return")
    (tmp_path / "trials.csv").write_text("return\n1\n4\n")
    assert estimates(tw.analyze(tmp_path, maximize="return")) == {"all": 2.5}


@pytest.fixture
def export(tmp_path):
    """As Weights & Biases exports a chart against `global_step`. Runs log at different steps."""
    steps, columns = np.arange(0, 101, 10), {}
    for algo, slope in {"ppo": 1, "sac-small": 2}.items():
        for seed in range(3):
            logged = (steps % 100 == 0) | (steps % 30 == 10 * seed)
            for metric, values in {
                "_step": steps / 10,
                "eval/return": slope * steps + seed,
            }.items():
                for end in ("", "__MIN", "__MAX"):
                    columns[f"{algo}-s{seed} - {metric}{end}"] = np.where(logged, values, np.nan)
    frame = pl.DataFrame({"global_step": steps} | columns, nan_to_null=True)
    frame.write_csv(tmp_path / "export.csv", quote_style="always")
    return tmp_path / "export.csv"


@pytest.mark.parametrize("metric", ["eval/return", "final(eval/return)", "reward"])
def test_a_chart_export_with_a_pattern(export, metric):
    analysis = tw.analyze(export, wide="{algo}-s{seed} - eval/return", maximize=metric)
    assert estimates(analysis) == pytest.approx({"ppo": 101, "sac-small": 201})
    assert analysis.estimates["n"].to_list() == [3, 3]
    ppo = analysis.curves.filter(candidate="ppo")
    assert ppo["estimate"].to_list() == pytest.approx(ppo["step"] + 1)


def test_a_chart_export_without_a_pattern_or_with_a_wrong_one(export):
    analysis = tw.analyze(export, maximize="eval/return")
    assert estimates(analysis)["ppo-s2"] == 102
    assert set(analysis.comparisons["verdict"]) == {"undecided"}
    with pytest.raises(tw.InputError, match=r"no column fits.*ppo-s0 - eval/return"):
        tw.analyze(export, wide="{algo}_seed{seed} - eval/return", maximize="eval/return")


def test_a_run_whose_extremes_were_deleted_still_counts(export):
    table = pl.read_csv(export).drop("ppo-s2 - eval/return__MAX")
    assert estimates(tw.analyze(table, maximize="eval/return"))["ppo-s2"] == 102


def write_export(path, step, series):
    """`series` has each column's values by step. Every cell is quoted, and no newline ends it."""
    header = [step, *(name + end for name in series for end in ("", "__MIN", "__MAX"))]
    rows = [
        [at, *(values.get(at, "") for values in series.values() for _ in range(3))]
        for at in sorted({at for values in series.values() for at in values})
    ]
    with path.open("w") as file:
        csv.writer(file, quoting=csv.QUOTE_ALL, lineterminator="\n").writerows([header, *rows])
    path.write_text(path.read_text().rstrip())
    return path


@pytest.mark.parametrize("step", ["Step", "Relative Time (Process)", "ray/tune/real_step_mean"])
@pytest.mark.parametrize("metric", ["stats.S1_full.gap", "Results/Total reward ", "Train - loss"])
def test_an_export_whatever_its_names(tmp_path, step, metric):
    series = {f"a - v0.8 - {metric}": {0.5: 1, 4.5: 5}, f"b, c - {metric}": {0.25: 0, 2.5: 7}}
    path = write_export(tmp_path / "export.csv", step, series)
    assert estimates(tw.analyze(path, maximize=metric)) == {"a - v0.8": 3, "b, c": 7}


@pytest.mark.parametrize("wide", [None, "algo: {algo} - return"])
def test_a_grouped_export_is_said_to_hide_its_runs(tmp_path, wide):
    series = {
        f"algo: {algo} - {metric}": dict(zip(steps, [1, 3, 2], strict=True))
        for algo, steps in {"ppo": [60, 62, 120], "sac": [60, 90, 120]}.items()
        for metric in ("_step", "return")
    }
    path = write_export(tmp_path / "export.csv", "evaluations", series)
    analysis = tw.analyze(path, wide=wide, maximize="return", require="return > 1")
    assert ([*estimates(analysis).values()], analysis.gate) == ([2, 2], "undecided")
    assert "groups of runs, such as 'algo: ppo'" in analysis.caveats[0]
