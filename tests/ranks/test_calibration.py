import numpy as np
import pytest

from benchmarks.calibration import scores, sequential


def test_every_statistic_covers_at_five_runs():
    assert all(each.holds() for each in scores.five_runs(100, np.random.default_rng(0)))


@pytest.mark.parametrize(
    ("design", "repeats"),
    [
        (scores.three_runs, 150),
        (scores.five_seeds, 100),
        (scores.identical_candidates, 30),
        (scores.tied_medians, 30),
        *((design, 80) for design in sequential.DESIGNS),
    ],
)
def test_ours_holds_where_the_usual_method_fails(design, repeats):
    findings = design(repeats, np.random.default_rng(0))
    assert [finding for finding in findings if not finding.holds()] == []
    assert any(each.usual_method and not each.holds(each.usual_value) for each in findings)
