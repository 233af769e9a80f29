"""Simulation-based calibration (Talts et al., 2018), and the honesty of the evidence's error.

With the truth drawn from the prior, its rank in a right posterior is uniform. The usual method
beside each design is its negative control. The slower designs take fewer repeats.
"""

import numpy as np
from scipy import stats

import trialwise as tw
from benchmarks.calibration import generated_posteriors as generated
from benchmarks.calibration.hard_posteriors import PROBLEMS
from benchmarks.calibration.harness import Finding


def _findings(design, simulate, usual_method, repeats, rng):
    """`simulate` gives the truth's rank in our posterior and in the usual method's."""
    ranks = np.array([simulate(rng) for _ in range(repeats)])
    covered = (abs(ranks - 0.5) < 0.475).mean(axis=0)
    distance = [stats.kstest(column, "uniform").statistic for column in ranks.T]
    usual = {"usual_method": usual_method}
    return [
        Finding(
            design,
            "95% interval covers",
            covered[0],
            repeats,
            0.94,
            0.96,
            **usual,
            usual_value=covered[1],
        ),
        Finding(
            design,
            "distance of ranks from uniform",
            distance[0],
            repeats,
            at_most=stats.ksone.isf(0.001, repeats),
            **usual,
            usual_value=distance[1],
            error=0,
        ),
    ]


def _regression(predictors):
    """Few points, so that the posterior of the noise is far from Gaussian."""
    priors = {f"b{i}": stats.norm(0, 3) for i in range(predictors)} | {
        "sigma": tw.log_flat(0.1, 10)
    }

    def simulate(rng):
        truth = {name: prior.rvs(random_state=rng) for name, prior in priors.items()}
        x = 1 + rng.normal(size=(predictors, predictors + 2))
        y = rng.normal(np.array(list(truth.values())[:-1]) @ x, truth["sigma"])

        def log_likelihood(sigma, **slopes):
            return -(((y - np.hstack(list(slopes.values())) @ x) / sigma) ** 2) / 2 - np.log(sigma)

        post = tw.posterior(log_likelihood, priors, rng=int(rng.integers(2**31)))
        name = rng.choice(["b0", "sigma"])
        fitted, squares = np.linalg.lstsq(x.T, y)[:2]
        noise = np.sqrt(squares[0] / len(y))
        usual = {
            "b0": (fitted[0], noise * np.sqrt(np.linalg.inv(x @ x.T)[0, 0])),
            "sigma": (noise, noise / np.sqrt(2 * len(y))),
        }
        return post[name].cdf(truth[name]), stats.norm.cdf(truth[name], *usual[name])

    return simulate


def two_parameters(repeats, rng):
    """The quadrature."""
    design = "tw.posterior, a slope and its noise from 3 points"
    return _findings(design, _regression(1), "Gaussian at the best fit", repeats, rng)


def four_parameters(repeats, rng):
    """The importance sampler."""
    design = "tw.posterior, 3 slopes and their noise from 5 points"
    return _findings(design, _regression(3), "Gaussian at the best fit", min(repeats, 500), rng)


def pooled_proportions(repeats, rng):
    """A group's probability, among 6 groups of 5 to 40 trials."""
    prior = {"mean": tw.flat(0.1, 0.9), "concentration": tw.log_flat(2, 200)}

    def simulate(rng):
        mean, size = (one.rvs(random_state=rng) for one in prior.values())
        p, n = rng.beta(mean * size, (1 - mean) * size, 6), rng.integers(5, 41, 6)
        k = rng.binomial(n, p)
        pooled = tw.pool_proportions(k, n, prior)
        return pooled.groups[0].cdf(p[0]), tw.proportion(k, n).cdf(p[0])

    return _findings("tw.pool_proportions, 6 groups", simulate, "one rate for all", repeats, rng)


def pooled_rates(repeats, rng):
    """A group's rate, among 6 groups with exposures a hundredfold apart."""
    prior = {"alpha": tw.log_flat(0.5, 50), "mean": tw.log_flat(0.1, 10)}

    def simulate(rng):
        alpha, mean = (one.rvs(random_state=rng) for one in prior.values())
        rates, exposure = rng.gamma(alpha, mean / alpha, 6), 10 ** rng.uniform(0, 2, 6)
        k = rng.poisson(rates * exposure)
        pooled = tw.pool_rates(k, exposure, prior)
        return pooled.groups[0].cdf(rates[0]), tw.rate(k, exposure).cdf(rates[0])

    return _findings("tw.pool_rates, 6 groups", simulate, "one rate for all", repeats, rng)


def pooled_means(repeats, rng):
    """The true mean of one of 6 groups, or of a new one."""
    prior = {"mu": stats.norm(0, 5), "tau": stats.halfcauchy(0, 2)}

    def simulate(rng):
        mu, tau = (one.rvs(random_state=rng) for one in prior.values())
        means, errors = rng.normal(mu, tau, 7), rng.uniform(1, 4, 6)
        y = rng.normal(means[:6], errors)
        pooled = tw.pool_means(y, errors, prior)
        ours, truth = (
            (pooled.groups[0], means[0]) if rng.random() < 0.5 else (pooled.new_group, means[6])
        )
        return ours.cdf(truth), tw.gaussian_mean(y, errors).cdf(truth)

    return _findings("tw.pool_means, 6 groups", simulate, "one mean for all", repeats, rng)


def _honesty(design, problems, rng):
    """An answer is dishonest if it is off by over three stated errors, and by over 0.01."""
    misses, errors, refused = [], [], 0
    for problem in problems:
        try:
            post = problem.solve(int(rng.integers(2**31)))
        except tw.Refusal:
            refused += 1
            continue
        misses.append(abs(post.log_evidence - problem.log_evidence))
        errors.append(post.log_evidence_error)
    count = len(misses) + refused
    dishonest = np.sum(np.array(misses) > np.maximum(3 * np.array(errors), 0.01))
    return [
        Finding(design, "share dishonest", dishonest / count, count, at_most=0.01, error=0),
        Finding(design, "share refused", refused / count, count, at_most=0.05, error=0),
        Finding(design, "largest error", max(misses), count, at_most=0.03, error=0),
    ]


def searches(repeats, rng):
    """One data set for every ten repeats."""
    kinds = [generated.period, generated.line] * 3 + [generated.change_point] * 2
    kinds += [generated.period_and_phase, generated.period_and_noise]
    problems = (kinds[i % len(kinds)](rng) for i in range(repeats // 10))
    return _honesty(
        "Log evidence of searches for a period, a line or a change point", problems, rng
    )


def hard_problems(repeats, rng):
    """Each fixed problem once, and a generated one for every twenty-five repeats."""
    kinds = [generated.hierarchy, generated.regression]
    kinds += [generated.correlated_normal, generated.separated_means]
    problems = [*PROBLEMS.values(), generated.rosenbrock(), generated.separated_means(rng, 5)]
    problems += [generated.hierarchy(rng, 48), generated.correlated_normal(rng, 100)]
    problems += [kinds[i % len(kinds)](rng) for i in range(repeats // 25)]
    return _honesty("Log evidence of hard posteriors of 1 to 100 parameters", problems, rng)


DESIGNS = [
    searches,
    hard_problems,
    two_parameters,
    four_parameters,
    pooled_proportions,
    pooled_rates,
    pooled_means,
]
