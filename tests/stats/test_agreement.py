import numpy as np

from trialwise.stats.agreement import mean_maximum_rank_violation


def test_rank_violation_follows_its_definition_with_ties():
    sim, real = np.random.default_rng(0).integers(5, size=(2, 500, 7)).astype(float)
    sim_lead, real_lead = (side[:, :, None] - side[:, None, :] for side in (sim, real))
    violations = abs(real_lead) * ((sim_lead > 0) != (real_lead > 0))
    assert np.allclose(mean_maximum_rank_violation(sim, real), violations.max(2).mean(1))
