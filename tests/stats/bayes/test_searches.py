"""Posteriors with many modes, long ridges or many parameters, against their exact evidence."""

import pickle

import numpy as np
import pytest
from pytest import approx
from scipy.stats import norm

import trialwise as tw
from benchmarks.calibration import generated_posteriors as generated
from benchmarks.calibration.hard_posteriors import Problem, modes, normal
from trialwise.stats.bayes.engine import modes as search


def assert_right(post, log_evidence):
    assert abs(post.log_evidence - log_evidence) < max(3 * post.log_evidence_error, 0.01)
    assert post.log_evidence_error < 0.007


def sinusoid():
    rng = np.random.default_rng(0)
    t = rng.uniform(0, 1000, 30)
    return t, 10 * np.sin(2 * np.pi * t / 5.5) + rng.normal(0, 2, 30)


def test_the_period_of_a_sinusoid():
    post = generated.period(None, sinusoid()).solve()
    assert_right(post, -80.357)
    assert 5.5 in post["period"].region(0.99)
    assert post["period"].std() < 0.001
    assert "rough along period" in str(tw.report(post, details=True))


def test_a_period_alone_keeps_the_precision_of_quadrature():
    t, y = sinusoid()
    frequencies = generated.middles(1 / 5.51, 1 / 5.49, 2000)
    logp = normal(y, 10 * np.sin(2 * np.pi * t * frequencies[:, None]), 2)
    post = tw.posterior(
        lambda f: normal(y, 10 * np.sin(2 * np.pi * t * f), 2), {"f": tw.flat(0, 2)}
    )
    right = generated.log_mean(logp) + np.log((1 / 5.49 - 1 / 5.51) / 2)
    assert post.log_evidence == approx(right, abs=1e-6)


@pytest.mark.parametrize(
    ("make", "seed"),
    [
        (generated.period_and_phase, 3),  # the period lies in the last thousandth of its prior
        (generated.line, 0),
        (generated.change_point, 1),
        (lambda rng: generated.separated_means(rng, 5), 0),
        (lambda rng: generated.rosenbrock(), 1),
        (lambda rng: generated.correlated_normal(rng, 100), 0),
        (lambda rng: generated.regression(rng, 50), 0),
        (lambda rng: generated.hierarchy(rng, 48, precision=0.2), 0),
        (lambda rng: generated.hierarchy(rng, 20, precision=30), 0),
    ],
)
def test_generated_problems(make, seed):
    case = make(np.random.default_rng(seed))
    assert_right(case.solve(seed), case.log_evidence)


def test_the_exact_answers_are_the_published_ones():
    assert generated.rosenbrock().log_evidence == approx(-43.108, abs=0.001)
    assert generated.period_evidence(*sinusoid()) == approx(-80.357, abs=0.001)


def test_with_no_signal_the_marginal_keeps_every_peak():
    t, y = np.random.default_rng(0).uniform(0, 300, 20), np.random.default_rng(1).normal(size=20)
    priors = {"f": tw.flat(0, 1), "a": norm(0, generated.SPREAD)}
    post = tw.posterior(lambda f, a: normal(y, a * np.sin(2 * np.pi * f * t)), priors)
    f = generated.middles(0, 1, 20_000)
    masses = np.exp(generated.linear_evidence(y, np.sin(2 * np.pi * f[:, None] * t)[:, None], 1)[0])
    assert post["f"].cdf(f) == approx(masses.cumsum() / masses.sum(), abs=0.015)
    assert "ranges from" in repr(post)


def test_a_narrow_mode_that_only_the_sampler_stumbles_on(monkeypatch):
    monkeypatch.setattr(search, "hidden_modes", lambda target, known, grid: known[:0])
    problem = Problem(modes((0.7, 0, 1), (0.3, 1, 0.1)), 3, -10, 10)
    post = problem.solve()
    assert len(post.solution.modes) == 2
    assert_right(post, problem.log_evidence)


def test_two_periods_are_refused_with_what_was_found_unless_hinted():
    t = np.random.default_rng(0).uniform(0, 1000, 30)

    def log_likelihood(slow, fast):
        return normal(
            3 * np.sin(t / 3) + 3 * np.sin(t), 3 * np.sin(slow * t) + 3 * np.sin(fast * t)
        )

    priors = {"slow": tw.flat(0.1, 0.6), "fast": tw.flat(0.6, 2)}
    with pytest.raises(tw.Refusal, match="along slow and fast") as caught:
        tw.posterior(log_likelihood, priors)
    refusal = pickle.loads(pickle.dumps(caught.value))
    assert np.median(refusal.draws["slow"]) == approx(refusal.peaks[0]["slow"], abs=0.01)
    post = tw.posterior(log_likelihood, priors, hints={"slow": 1 / 3, "fast": 1})
    assert post.map == approx({"slow": 1 / 3, "fast": 1})


def test_modes_that_a_budget_cannot_count_are_refused():
    with pytest.raises(tw.Refusal, match="too low to count them"):
        generated.separated_means(np.random.default_rng(0), 5).solve(max_evaluations=30_000)
