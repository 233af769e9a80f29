"""Run each notebook without a browser: as it opens, and with its sliders at either end."""

import runpy
from pathlib import Path
from types import SimpleNamespace

import marimo
import pytest
from scipy import stats

EXAMPLES = Path(__file__).parents[2] / "examples"


def low_and_high(notebook):
    """What the notebook defines as it opens, with every slider at its least, and at its most."""
    app = runpy.run_path(str(EXAMPLES / notebook))["app"]
    _, opened = app.run()
    sliders = {name: it for name, it in opened.items() if isinstance(it, marimo.ui.slider)}
    runs = [opened]
    for end in ("start", "stop"):
        moved = {name: SimpleNamespace(value=getattr(it, end)) for name, it in sliders.items()}
        runs.append(app.run(defs=moved)[1])
    return [SimpleNamespace(**run) for run in runs]


def test_evaluating():
    opened, low, high = low_and_high("evaluating.py")
    assert opened.choice["candidate"] == "warn-14s"
    assert high.choice["estimate"] < opened.choice["estimate"]
    assert "between" in high.advice
    assert "pilot_delay_s" in opened.hunted.modes["inputs"][0]
    [tuned] = opened.tuning.selection.to_dicts()
    assert abs(tuned["held_out"] - 0.7) < tuned["apparent"] - 0.7
    assert (low.richest, high.richest) == ("rock", "drive")


def test_densities():
    opened, low, high = low_and_high("densities.py")
    assert low.best.bins < opened.best.bins < high.best.bins
    assert opened.divergences["Kullback-Leibler, KL(P ‖ Q)"][0] == pytest.approx(2)


def test_bayesian():
    opened, low, high = low_and_high("bayesian.py")
    assert opened.length.mean() == pytest.approx(1.0392440)
    assert (low.chance.mode(), high.length.mode()) == pytest.approx((0, 1.3))
    assert opened.shapes["n = 3"].cdf(-3) == pytest.approx(stats.t(2).cdf(-3))
