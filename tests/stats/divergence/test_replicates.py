import numpy as np
import pytest
from scipy import stats

from trialwise.stats.divergence.replicates import _multinomial


@pytest.mark.parametrize("draws", [12, 200])
def test_counts_are_multinomial_for_few_draws_and_many(draws):
    shares = np.array([0.5, 0, 0.02, 0.3, 0.18])
    counts = _multinomial(draws, shares, 40_000, np.random.default_rng(0))
    truth = stats.multinomial(draws, shares)
    assert (counts.sum(axis=1) == draws).all()
    assert not counts[:, 1].any()
    assert np.allclose(counts.mean(axis=0), truth.mean(), rtol=0.03)
    assert np.allclose(np.cov(counts.T), truth.cov(), atol=0.006 * draws)
