import json
import subprocess
import sys

import numpy as np
import polars as pl
import pytest
from pytest import approx
from scipy import special, stats

import trialwise as tw


@pytest.mark.parametrize("prior", [None, lambda a, b: -2.5 * np.log(a + b)])
def test_rats(data, prior):
    rats = pl.read_csv(data / "classics/rat-tumors.csv", comment_prefix="#")
    pooled = tw.pool_proportions(rats["y"], rats["K"], prior)
    found = pooled.population.mean(), pooled.groups[0].mean(), pooled.groups[-1].mean()
    assert found == approx((0.14430, 0.06357, 0.21086), abs=1e-5)


def test_pumps(data):
    pumps, right = (
        pl.read_csv(data / f"classics/{name}.csv") for name in ("pumps", "pumps_reference")
    )
    prior = {"alpha": stats.expon(), "beta": stats.gamma(0.1)}
    pooled = tw.pool_rates(pumps["failures"], pumps["thousand_hours"], prior)
    ours = [*pooled.groups, pooled.posterior["alpha"], pooled.posterior["beta"]]
    for one, row in zip(ours, right.to_dicts(), strict=True):
        assert one.mean() == approx(row["mean"], abs=4 * row["timeseries_se"])
        assert one.std() == approx(row["sd"], rel=0.06)


def test_eight_schools_pooled_and_as_ten_parameters(data):
    file = json.loads((data / "posteriordb/eight_schools.json").read_text())
    right = pl.read_csv(data / "posteriordb/reference.csv").head(10).to_dicts()
    prior = {"mu": stats.norm(0, 5), "tau": stats.halfcauchy(0, 5)}
    pooled = tw.pool_means(file["y"], file["sigma"], prior)
    for one, row in zip(
        [*pooled.groups, pooled.population, pooled.posterior["tau"]], right, strict=True
    ):
        assert one.mean() == approx(row["mean"], abs=4 * row["mcse_mean"])
        assert one.median() == approx(row["draws_q50"], abs=0.05 * row["draws_sd"])

    def log_likelihood(mu, tau, **scores):
        return stats.norm.logpdf(
            file["y"], mu + tau * np.hstack(list(scores.values())), file["sigma"]
        )

    full = tw.posterior(log_likelihood, prior | dict.fromkeys("abcdefgh", stats.norm()))
    assert full.log_evidence == approx(pooled.log_evidence, abs=3 * full.log_evidence_error)


@pytest.mark.parametrize(
    ("groups", "a", "b"), [(3, 2, 5), (10, 0.5, 20), (40, 300, 700), (150, 1, 9)]
)
def test_merged_mixtures_match_a_plain_grid(groups, a, b):
    rng = np.random.default_rng(groups)
    n = rng.integers(5, 60, groups)
    k = rng.binomial(n, rng.beta(a, b, groups))
    shape, mean = np.meshgrid(
        0.1 * np.exp(np.arange(0.1, 16, 0.2)), special.expit(np.arange(-8, 4, 0.04))
    )
    a, b = (shape / (1 - mean)).reshape(-1, 1), (shape / mean).reshape(-1, 1)
    prior = 1.5 * np.log(mean * (1 - mean)) - 0.5 * np.log(shape)
    weights = special.softmax(
        prior.ravel() + (special.betaln(a + k, b + n - k) - special.betaln(a, b)).sum(axis=1)
    )
    pooled = tw.pool_proportions(k, n)
    assert pooled.means == approx(weights @ ((a + k) / (a + b + n)), rel=3e-3)
    low, high = pooled.intervals(0.9)
    for i in (k / n).argmin(), (k / n).argmax():
        assert weights @ special.betainc(a + k[i], b + n[i] - k[i], [low[i], high[i]]) == approx(
            [0.05, 0.95], abs=0.006
        )
        assert pooled.groups[i].cdf([low[i], high[i]]) == approx([0.05, 0.95], abs=1e-5)
    assert weights @ special.betainc(a, b, pooled.new_group.ppf([0.05, 0.95])) == approx(
        [0.05, 0.95], abs=0.005
    )


@pytest.mark.parametrize("groups", [2, 20, 300])
def test_groups_with_no_event_keep_bounds_of_the_order_of_all_their_trials(groups):
    n = np.linspace(10.5, 90, groups)
    together = tw.proportion(0, n.sum()).ppf(0.975)
    assert tw.pool_proportions(0 * n, n).intervals()[1].min() > together / 2
    assert 1 - tw.pool_proportions(n, n).intervals()[0].max() > together / 2
    assert tw.pool_rates(0 * n, n).intervals()[1].min() > together / 2


def test_defaults_do_not_depend_on_units():
    k, t, y = [0, 4, 30], np.array([3, 10, 20]), np.array([1, 5, 2])
    assert tw.pool_rates(k, t * 1e9).means * 1e9 == approx(tw.pool_rates(k, t).means, rel=1e-4)
    assert tw.pool_means(7 + y * 1e-6, t * 1e-7).means - 7 == approx(
        tw.pool_means(y, t / 10).means * 1e-6, rel=1e-4
    )


def test_any_sizes_give_ordered_intervals():
    rng = np.random.default_rng(0)
    for _ in range(12):
        n = 10 ** rng.uniform(0, rng.uniform(1, 9), rng.integers(2, 12))
        share = rng.choice([0, 1, 0.5, rng.random(), 1e-4], len(n))
        for pooled in (
            tw.pool_proportions(share * n, n),
            tw.pool_rates(share * n, n),
            tw.pool_means(share, n**-0.5),
        ):
            low, high = pooled.intervals()
            assert ((low <= pooled.means) & (pooled.means <= high)).all()


def test_pooling_does_not_import_scipy_stats():
    code = "import sys, trialwise as tw; tw.pool_rates([1, 2], 3).intervals()"
    code += "; sys.exit('scipy.stats' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda: tw.pool_proportions([3], [5]), "two or more"),
        (lambda: tw.pool_proportions([3, 9], 5), r"successes\[1\] is 9"),
        (lambda: tw.pool_proportions([0, 0], 5, lambda a, b: -2.5 * np.log(a + b)), "improper"),
        (lambda: tw.pool_rates([1, 2], 5, {"shape": stats.expon()}), "'alpha' and 'beta'"),
        (lambda: tw.pool_means([1, 2], [1, -1]), r"errors\[1\] is -1"),
        (lambda: tw.pool_means([1, 2, 4], 1, {"tau": tw.log_flat()}), "improper"),
    ],
)
def test_bad_input(call, cause):
    with pytest.raises(tw.InputError, match=cause):
        call()


def test_highest_density_intervals_of_all_groups():
    fixed = tw.pool_proportions([0, 34], [40, 50], {"a": 1, "b": 1})
    right = [[0, 0.545899], [0.0704611, 0.796570]]
    assert np.allclose(fixed.intervals(0.95, "hdi"), right, atol=1e-6)
