"""Quick runs of the designs behind `make calibrate`."""

from functools import partial

import numpy as np
import pytest

from benchmarks.calibration import bayes, scores, sequential, study, trials

# The usual method must miss the same limit, or the design could not tell right from wrong.
CONTROLS = {
    "5 seeds x 50 episodes",
    "3 seeds x 50 episodes",
    "3 seeds crossed with 50 scenarios",
    "40 vehicles, 200 events expected",
    "2,000 weighted trials, 30 events",
    "20 candidates at the limit",
    "Tasks of 1,000 and of 5 trials",
    "Lognormal weights at the limit, 15 events",
    "5% failures, clumped in 10 seeds",
    *(f"10 identical candidates, {kind}" for kind in study.IDENTICAL),
    *(f"One of two {kind}" for kind in study.UNBALANCED),
}


def run(design, repeats, seed):
    findings = design(repeats, np.random.default_rng(seed))
    assert [finding for finding in findings if not finding.holds()] == []
    return findings


def usual_method_fails(finding):
    return bool(finding.usual_method) and not finding.holds(finding.usual_value)


@pytest.mark.parametrize("index", range(len(study.DESIGNS)))
def test_study_design_holds(index):
    first, *_ = run(study.DESIGNS[index], 60, seed=index)
    if first.design in CONTROLS:
        assert usual_method_fails(first)


def test_every_statistic_covers_at_five_runs():
    assert run(scores.five_runs, 100, seed=0)


@pytest.mark.parametrize(
    ("design", "repeats", "seed"),
    [
        (study.loss_at_margin, 100, 1),
        (partial(study.at_the_limit, "probability"), 200, 1),
        (partial(study.at_the_limit, "weighted probability"), 200, 1),
        (scores.three_runs, 150, 0),
        (scores.five_seeds, 100, 0),
        (scores.identical_candidates, 30, 0),
        (scores.tied_medians, 30, 0),
        *((design, 80, 0) for design in sequential.DESIGNS),
        *((design, 60, 0) for design in trials.ERROR_RATES),
        (bayes.two_parameters, 50, 0),
        (bayes.four_parameters, 20, 0),
        (bayes.pooled_proportions, 60, 0),
        (bayes.pooled_rates, 60, 0),
        (bayes.pooled_means, 60, 0),
    ],
)
def test_ours_holds_where_the_usual_method_fails(design, repeats, seed):
    assert any(map(usual_method_fails, run(design, repeats, seed)))
