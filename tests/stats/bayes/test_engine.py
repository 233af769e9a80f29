import json

import numpy as np
import polars as pl
import pytest
from pytest import approx
from scipy import special, stats
from scipy.stats import norm

import trialwise as tw
from benchmarks.calibration.hard_posteriors import PROBLEMS, Problem, modes

X = np.random.default_rng(0).normal(1, 2, 12)
T = np.linspace(0, 1, 12)
LINE = {"a": norm(0, 3), "b": norm(0, 3), "c": norm(0, 3)}


def normal(mu, sigma):
    return norm.logpdf(X, mu, sigma)


def parabola(a, b, c):
    return norm.logpdf(X, a + b * T + c * T**2, 2)


def test_hard_posteriors_have_accurate_evidence_and_honest_errors():
    understated = []
    for name, problem in PROBLEMS.items():
        post = problem.solve()
        error = abs(post.log_evidence - problem.log_evidence)
        assert error < (1e-6 if problem.size < 3 else 0.02), name
        understated += [name] if error > 3 * post.log_evidence_error else []
    assert len(understated) <= 1


def test_a_needle_and_a_box():
    needle = PROBLEMS["needle, 1"].solve()
    assert needle.log_evidence == approx(-9.9034876, abs=1e-7)
    assert (needle["x0"].mean(), needle["x0"].std()) == approx((4321, 0.01), rel=1e-8)
    box = PROBLEMS["box, 1"].solve()
    assert box.log_evidence == approx(-9.2103404, abs=1e-7)
    assert box["x0"].ppf([0.1, 0.9]) == approx([7000.1, 7000.9], abs=1e-6)


@pytest.mark.parametrize(
    "prior", [stats.cauchy(), stats.beta(0.5, 0.5), stats.gamma(0.1), stats.lognorm(3)]
)
def test_a_constant_likelihood_returns_the_prior(prior):
    post = tw.posterior(lambda x: 0 * x, {"x": prior})
    assert post.log_evidence == approx(0, abs=1e-6)
    assert post["x"].ppf([0.1, 0.5, 0.9]) == approx(prior.ppf([0.1, 0.5, 0.9]), rel=1e-5)


def test_every_part_of_a_mixture_prior_is_found():
    gapped = tw.mixture([tw.flat(0, 1), tw.flat(5, 6)])
    spiked = tw.mixture([norm(), norm(3, 1e-6)], [1, 1e-5])
    assert tw.posterior(lambda a, b: 0 * a, {"a": gapped, "b": spiked}).log_evidence == approx(
        0, abs=1e-6
    )


def test_hints_find_what_the_search_cannot():
    def speck(x):
        return np.where(abs(x - 1234.5) < 1e-6, 0, -np.inf)

    with pytest.raises(tw.InputError, match="hints"):
        tw.posterior(speck, {"x": tw.flat(0, 1e4)})
    found = tw.posterior(speck, {"x": tw.flat(0, 1e4)}, hints={"x": 1234.5})
    assert found.log_evidence == approx(np.log(2e-10), abs=1e-5)

    def spike(x, y, z):
        return (
            np.logaddexp(norm.logpdf(x), norm.logpdf(x, 2.5, 1e-7))
            + norm.logpdf(y)
            + norm.logpdf(z)
        )

    found = tw.posterior(spike, dict.fromkeys("xyz", tw.flat(-10, 10)), hints={"x": 2.5})
    assert found.log_evidence == approx(np.log(2 / 20**3), abs=0.02)


def test_two_parameters_match_the_closed_form():
    post, exact = tw.posterior(normal, {"mu": tw.flat(), "sigma": tw.log_flat()}), tw.gaussian(X)
    assert post.map == approx(exact.map)
    assert post.max_likelihood == approx({"mu": X.mean(), "sigma": X.std()})
    assert post.laplace["mu"].std() == approx(exact.map["sigma"] / np.sqrt(12), rel=1e-5)
    assert post.laplace["sigma"].std() == approx(exact.map["sigma"] / np.sqrt(26), rel=1e-5)
    for name in post:
        assert post[name].mode() == approx(exact[name].mode(), rel=1e-4)
        assert post[name].region().intervals[0] == approx(
            exact[name].region().intervals[0], abs=1e-5
        )
        assert post[name].logpdf(40) == approx(exact[name].logpdf(40))
    score = post.derive(lambda mu, sigma: (mu - X.mean()) * np.sqrt(12) / sigma)
    assert score.ppf([0.025, 0.5, 0.975]) == approx([-1.96, 0, 1.96], abs=0.005)
    assert post.derive(lambda mu: mu > 1).mean() == approx(exact["mu"].sf(1), abs=1e-3)


def test_three_parameters_match_the_closed_form():
    post, design = tw.posterior(parabola, LINE), np.vander(T, 3, increasing=True)
    covariance = np.linalg.inv(design.T @ design / 4 + np.eye(3) / 9)
    mean = covariance @ design.T @ X / 4
    right = stats.multivariate_normal.logpdf(X, cov=4 * np.eye(12) + 9 * design @ design.T)
    assert post.log_evidence == approx(right, abs=3 * post.log_evidence_error)
    assert list(post.map.values()) == approx(mean, abs=1e-6)
    assert post.laplace.covariance == approx(covariance, rel=1e-5)
    assert np.cov(list(post.draws(10_000).values())) == approx(covariance, abs=0.15)
    for name, centre, sd in zip(post, mean, np.sqrt(covariance.diagonal()), strict=True):
        assert post[name].region().intervals[0] == approx(
            norm.interval(0.95, centre, sd), abs=0.03 * sd
        )
    assert post.log_evidence == tw.posterior(parabola, LINE).log_evidence


@pytest.mark.parametrize("name", ["correlation 0.999999, 2", "correlation 0.999, 10"])
def test_contours_of_a_gaussian_are_its_ellipses(name):
    post = PROBLEMS[name].solve()
    r = float(name.split()[1][:-1])
    for contour in post.contours("x0", "x1"):
        (line,) = contour.lines
        squares = (((line - 1) @ np.linalg.inv([[1, r], [r, 1]])) * (line - 1)).sum(axis=1)
        assert np.median(squares) == approx(stats.chi2.ppf(contour.level, 2), rel=0.05)


def test_a_mode_on_a_bound():
    post = tw.posterior(normal, {"mu": tw.flat(3, 9), "sigma": tw.flat(0, 9)})
    assert post.map == {"mu": 3, "sigma": approx(np.sqrt(np.mean((X - 3) ** 2)))}
    assert post["mu"].region().intervals[0][0] == 3
    with pytest.raises(tw.InputError, match="on a bound"):
        _ = post.laplace


def test_a_joint_posterior_as_the_next_prior():
    priors = {"mu": norm(0, 3), "sigma": stats.expon()}
    first = tw.posterior(lambda mu, sigma: norm.logpdf(X[:5], mu, sigma), priors)
    second = tw.posterior(lambda mu, sigma: norm.logpdf(X[5:], mu, sigma), first)
    once = tw.posterior(normal, priors)
    assert first.log_evidence + second.log_evidence == approx(once.log_evidence, abs=1e-7)
    assert second["sigma"].mean() == approx(once["sigma"].mean())


def test_a_discrete_parameter_far_in_its_priors_tail():
    post = tw.posterior(lambda n: stats.binom.logpmf(150, n, 0.5), {"n": stats.poisson(4)})
    assert post.log_evidence == approx(stats.poisson.logpmf(150, 2))
    assert post["n"].mean() == approx(152)


@pytest.mark.parametrize("power", [1.5, 3])
def test_a_discrete_prior_with_a_heavy_tail(power):
    prior, n = stats.zipf(power), np.arange(1, 200)
    post = tw.posterior(lambda n: stats.poisson.logpmf(7, n), {"n": prior})
    assert post.log_evidence == approx(np.log(prior.pmf(n) @ stats.poisson.pmf(7, n)), abs=1e-9)


def test_a_second_discrete_mode_beyond_the_priors_bulk():
    def two_modes(n):
        return np.logaddexp(norm.logpdf(n, 3) - 3000, norm.logpdf(n, 300))

    n = np.arange(1000)
    right = special.softmax(two_modes(n) + stats.poisson.logpmf(n, 3)) @ n
    assert tw.posterior(two_modes, {"n": stats.poisson(3)})["n"].mean() == approx(right)


@pytest.mark.parametrize(("size", "width", "distance"), [(2, 0.01, 1), (3, 0.1, 6), (6, 0.1, 2)])
def test_a_narrow_mode_under_or_beside_a_broad_one(size, width, distance):
    problem = Problem(modes((0.7, 0, 1), (0.3, distance / np.sqrt(size), width)), size, -10, 10)
    assert problem.solve().log_evidence == approx(problem.log_evidence, abs=0.02)


@pytest.mark.parametrize("k", [[4, 5, 3, 4, 4, 5], [0, 9, 2, 14, 5, 1]])
def test_a_formula_that_turns_to_noise_far_out(k):
    k, priors = np.array(k), {"mean": tw.flat(0, 1), "concentration": stats.pareto(0.5)}

    def beta_binomial(mean, concentration):
        a, b = mean * concentration, (1 - mean) * concentration
        return (
            special.betaln(a + k, b + 20 - k) - special.betaln(a, b) + np.log(special.comb(20, k))
        )

    post, right = tw.posterior(beta_binomial, priors), tw.pool_proportions(k, 20, priors)
    assert abs(post.log_evidence - right.log_evidence) < post.log_evidence_error < 1e-3


def test_moments_keep_their_digits_far_from_zero():
    post = tw.posterior(lambda mu: norm.logpdf(1.7e9 + X / 100, mu, 0.02), {"mu": tw.flat()})
    assert post["mu"].mean() - 1.7e9 == approx(X.mean() / 100, abs=2e-5)
    assert ", 1700000000.02" in str(post)
    assert tw.truncate(norm(), high=-1e5).mean() + 1e5 == approx(-1e-5, rel=1e-3)


def test_closed_forms_and_hierarchies_as_the_next_priors():
    post = tw.posterior(lambda p: stats.binom.logpmf(31, 45, p), tw.proportion(3, 5))
    assert post["p"].mean() == approx(35 / 52)
    prior = {"mu": norm(0, 5), "tau": stats.halfnorm(0, 5)}
    second = tw.pool_means(X[5:], 1, tw.pool_means(X[:5], 1, prior))
    assert second.means == approx(tw.pool_means(X, 1, prior).means[5:], abs=1e-4)


@pytest.mark.parametrize("bounds", [(-1e15, 1e15), (-1e20, None), (None, 1e20), (-1e9, 1e20)])
def test_huge_bounds_cost_no_digits(bounds):
    mu = tw.posterior(lambda mu: norm.logpdf(3, mu), {"mu": tw.flat(*bounds)})["mu"]
    assert (mu.mean(), mu.std(), mu.ppf(0.975)) == approx((3, 1, 4.959964))


def test_a_spike_in_scipys_own_mixture():
    prior = stats.Mixture([stats.Normal(), stats.Normal(mu=3, sigma=1e-7)], weights=[0.999, 0.001])
    assert tw.posterior(lambda a: 0 * a, {"a": prior}).log_evidence == approx(0, abs=1e-6)


def test_a_rare_condition_keeps_its_probability():
    one = tw.posterior(lambda a: 0 * a, {"a": norm()})
    assert one.derive(lambda a: a > 4.5).mean() == approx(norm.sf(4.5), rel=0.05)
    two = tw.posterior(lambda a, b: 0 * a, {"a": norm(), "b": norm()})
    assert two.derive(lambda a, b: a + b > 6).mean() == approx(norm.sf(6 / np.sqrt(2)), rel=0.2)


def test_a_fitted_marginal_is_a_prior_only_where_it_is_known():
    priors = dict.fromkeys("abc", tw.flat(0, 1))
    post = tw.posterior(lambda a, b, c: stats.binom.logpmf(0, 50, np.hstack([a, b, c])), priors)
    assert tw.proportion(2, 50, post["a"]).mean() == approx(3 / 102, rel=0.02)
    with pytest.raises(tw.InputError, match="whole earlier posterior"):
        tw.proportion(20, 50, post["a"])


def test_a_change_point():
    counts, days = np.array([5, 7, 4, 6, 1, 2, 0, 3]), np.arange(8)
    post = tw.posterior(
        lambda day, early, late: stats.poisson.logpmf(counts, np.where(days < day, early, late)),
        {"day": stats.randint(1, 8), "early": stats.expon(), "late": stats.expon()},
    )
    parts = [
        sum(tw.rate(part, 1, stats.expon()).log_evidence for part in np.split(counts, [day]))
        for day in range(1, 8)
    ]
    assert post.log_evidence == approx(special.logsumexp(parts) - np.log(7), abs=1e-7)
    assert post["day"].pmf(range(1, 8)) == approx(special.softmax(parts), abs=1e-7)
    assert post.draws()["day"].mean() == approx(post["day"].mean(), abs=0.1)
    assert post.map["day"] == 4


def test_overflow_far_from_the_mass_is_no_error():
    counts = np.array([1, 0, 2, 1, 3, 2, 4, 3, 5, 8, 6, 9])
    priors = {"a": tw.flat(), "b": tw.flat()}
    post = tw.posterior(lambda a, b: stats.poisson.logpmf(counts, np.exp(a + b * T)), priors)
    assert np.exp(post.map["a"] + post.map["b"] * T).sum() == approx(counts.sum())


def regression(y, predictors):
    def log_likelihood(sigma, **slopes):
        return norm.logpdf(y, np.hstack(list(slopes.values())) @ np.array(predictors), sigma)

    return log_likelihood


@pytest.mark.parametrize("name", ["kidscore_momiq", "kidscore_momhs", "kilpisjarvi", "blr"])
def test_published_posteriors(data, name):
    reference = pl.read_csv(data / "posteriordb/reference.csv")
    rows = reference.filter(pl.col("posterior").str.ends_with(name)).to_dicts()
    file = json.loads((data / f"posteriordb/{rows[0]['posterior'].split('-')[0]}.json").read_text())
    if name == "blr":
        y, x = file["y"], np.transpose(file["X"])
        priors = [norm(0, 10)] * 5 + [stats.halfnorm(0, 10)]
    elif name == "kilpisjarvi":
        y, x = file["y"], [np.ones(62), file["x"]]
        priors = [
            norm(file["pmualpha"], file["psalpha"]),
            norm(file["pmubeta"], file["psbeta"]),
            tw.flat(0),
        ]
    else:
        y, x = file["kid_score"], [np.ones(434), file[f"mom_{name[-2:]}"]]
        priors = [tw.flat(), tw.flat(), stats.halfcauchy(0, 2.5)]
    names = [row["parameter"] for row in rows]
    post = tw.posterior(regression(y, x), dict(zip(names, priors, strict=True)))
    for row in rows:
        ours = post[row["parameter"]]
        assert ours.mean() == approx(row["mean"], abs=4 * row["mcse_mean"])
        assert ours.std() == approx(row["draws_sd"], rel=0.03)
        right = [row["draws_q025"], row["draws_q975"]]
        assert ours.ppf([0.025, 0.975]) == approx(right, abs=0.12 * row["draws_sd"])


FLAT, UNIT = tw.flat(), tw.flat(0, 1)


@pytest.mark.parametrize(
    ("log_likelihood", "priors", "cause"),
    [
        (lambda x: np.log(x), {"x": tw.flat(-1, 1)}, "NaN at x=-"),
        (lambda x: np.nan * x, {"x": FLAT}, "NaN at x="),
        (lambda x: np.where(x > 1, np.nan, -(x**2)), {"x": FLAT}, "NaN at x=1"),
        (lambda x: np.where(x > 0.5, np.inf, 0), {"x": UNIT}, r"\+inf"),
        (lambda x: norm.logpdf(X, x).sum(), {"x": UNIT}, r"shape \(\) for 2 draws"),
        (lambda x: norm.logpdf(X, x).sum(axis=0), {"x": UNIT}, r"shape \(12,\)"),
        (lambda x: norm.logpdf(X, x).sum(axis=1) - x, {"x": UNIT}, r"shape \(2, 2\)"),
        (lambda x: 0 if x > 0 else 1, {"x": UNIT}, "as a column"),
        (normal, {"mu": UNIT, "sd": UNIT}, "unexpected keyword argument 'sd'"),
        (normal, {"mu": UNIT}, "'sigma'"),
        (normal, {"mu": UNIT, "sigma": (0, 1)}, "The prior of sigma"),
        (normal, [UNIT, UNIT], "Give a dict"),
        (lambda **x: 0 * x["x0"], {f"x{i}": UNIT for i in range(101)}, "gradient sampler"),
        (lambda x: 0 * x, {"x": FLAT}, "improper"),
        (lambda x: -np.log1p(abs(x)), {"x": FLAT}, "improper"),
        (lambda x: -np.logaddexp(0, -x), {"x": FLAT}, "improper"),
        (
            lambda mu, sigma: norm.logpdf(1, mu, sigma),
            {"mu": FLAT, "sigma": tw.log_flat()},
            "improper",
        ),
        (lambda a, b: normal(a + b, 1), dict.fromkeys("ab", FLAT), "improper"),
        (lambda a, b, c: -((a * b - 1) ** 2) - c**2, dict.fromkeys("abc", FLAT), "improper"),
        (lambda a, b, c: normal(a + b + c * T, 1), dict.fromkeys("abc", FLAT), "improper"),
        (
            lambda a, b, c: normal(a + b * T, np.hypot(2, c)),
            LINE | {"c": tw.log_flat()},
            "improper",
        ),
        (lambda x: np.random.default_rng(0).normal(size=x.shape), {"x": UNIT}, "is random"),
        (lambda x: np.sin(1e15 * x), {"x": UNIT}, "or it is noisy"),
        (
            lambda m, s: -12 * np.log(s) - np.sum((X - m) ** 2) / s**2,
            dict.fromkeys("ms", UNIT),
            "mixes",
        ),
        (lambda m: norm.logpdf(X, m.mean()) + 0 * m, {"m": FLAT}, "mixes"),
        (lambda m: -((pl.Series(X) - m) ** 2), {"m": FLAT}, "NumPy arrays"),
    ],
)
def test_bad_models(log_likelihood, priors, cause):
    with pytest.raises(tw.InputError, match=cause):
        tw.posterior(log_likelihood, priors)
