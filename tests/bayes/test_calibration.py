import numpy as np
import pytest

from benchmarks.calibration import bayes


@pytest.mark.parametrize(
    ("design", "repeats"),
    [
        (bayes.two_parameters, 50),
        (bayes.four_parameters, 20),
        (bayes.pooled_proportions, 60),
        (bayes.pooled_rates, 60),
        (bayes.pooled_means, 60),
    ],
)
def test_ranks_are_uniform_and_the_controls_are_not(design, repeats):
    findings = design(repeats, np.random.default_rng(0))
    assert all(finding.holds() for finding in findings)
    assert not all(finding.holds(finding.usual_value) for finding in findings)
