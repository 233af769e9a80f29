from math import inf, log, pi, sqrt

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import special, stats
from scipy.stats import norm

import trialwise as tw

KINDS = ("kl", "js", "hellinger", "bhattacharyya", "tv")
GENERATORS = {
    "kl": lambda t: t * log(t),
    "js": lambda t: (t * log(2 * t / (1 + t)) + log(2 / (1 + t))) / 2,
    "tv": lambda t: abs(t - 1) / 2,
}
CAUCHYS = tw.mixture(
    list(map(stats.cauchy, [-5, -4, -1, 2, 4], [1.8, 0.8, 0.3, 0.8, 1.5])),
    [0.1, 0.4, 0.15, 0.2, 0.15],
)


def all_five(p, q):
    return [tw.divergence(p, q, kind) for kind in KINDS]


def disguised(distribution):
    """The same distribution, in a form that has no closed forms."""
    return tw.mixture([distribution, distribution], [0.5, 0.5])


def test_mass_vectors():
    assert tw.divergence([0, 0.25, 0.75], [0.25, 0.5, 0.25]) == pytest.approx(0.6506724)
    assert tw.divergence([0.25, 0.5, 0.25], [0, 0.25, 0.75]) == inf
    halves = [0.5, 0.5, 0], [0, 0.5, 0.5]
    assert all_five(*halves) == pytest.approx([inf, 0.3465736, 0.7071068, log(2), 0.5])
    assert tw.divergence(*halves, "js", base=2) == pytest.approx(0.5)
    close = tw.divergence([0.3, 0.7], [0.3 + 5e-9, 0.7 - 5e-9], "js")
    assert close == pytest.approx(1.48810e-17, rel=1e-5, abs=0)


@pytest.mark.parametrize("form", [lambda it: it, disguised])
@pytest.mark.parametrize(
    ("q", "expected"),
    [
        (norm(0.1, 1), [0.005, 0.0012484, 0.0353443, 0.00125, 0.0398776]),
        (stats.Normal(mu=2, sigma=1), [2, 0.3368308, 0.6272713, 0.5, 0.6826895]),
        (norm(0, 2), [0.3181472, 0.0927334, 0.3249197, 0.1115718, 0.3226746]),
        (norm(300, 0.5), [180000.80685282, log(2), 1, 18000.11157178, 1]),
        (
            tw.mixture([norm(-1.5), norm(1.5)], [0.5, 0.5]),
            [0.4240691, 0.1112978, 0.3438611, 0.1258358, 0.3912497],
        ),
        (CAUCHYS, [1.4579500, 0.3483603, 0.6600680, 0.5721511, 0.6824509]),
    ],
)
def test_a_standard_normal_against(q, expected, form):
    assert all_five(form(norm()), q) == pytest.approx(expected, abs=1e-7, rel=1e-10)


@pytest.mark.parametrize(
    ("p", "q", "expected"),
    [
        (CAUCHYS, norm(), inf),
        (stats.t(2), norm(), inf),
        (stats.t(2.01), norm(), log(2 * pi) / 2 + 100.5 - stats.t(2.01).entropy()),
        (stats.t(5), stats.gumbel_r(), inf),
        (norm(), stats.uniform(-50, 100), inf),
        (stats.expon(), stats.invgamma(2), inf),
        (norm(), stats.laplace(1e4), log(2) + 1e4 - norm.entropy()),
        (stats.gamma(0.01), stats.expon(), 0.01 - stats.gamma(0.01).entropy()),
        (stats.pareto(0.05), stats.pareto(3), log(0.05 / 3) + 59),
        (stats.expon(scale=1e-9), stats.expon(scale=1e9), log(1e18) - 1),
        (stats.uniform(), stats.uniform(0, 2), log(2)),
        (stats.invweibull(10), stats.invweibull(10, 0, 1.2), 1.2**10 - 1 - 10 * log(1.2)),
        (stats.bernoulli(0.5), stats.bernoulli(1e-30), 33.8456292),
        (stats.poisson(3), stats.poisson(5), 3 * log(0.6) + 2),
        (stats.poisson(3), stats.binom(500, 0.01), inf),
        (stats.poisson(3), norm(), inf),
    ],
)
def test_kl_in_hard_tails_by_name_and_by_its_f(p, q, expected):
    assert tw.divergence(p, q) == pytest.approx(expected, abs=1e-7)
    assert tw.divergence(p, q, GENERATORS["kl"]) == pytest.approx(expected, abs=1e-7, rel=1e-8)


@pytest.mark.parametrize(
    ("a", "b", "c", "d"),
    [(0.5, 0.5, 2, 3), (0.1, 0.1, 0.3, 0.05), (1e5, 0.5, 1e5, 3), (3000, 2000, 20, 4000)],
)
def test_betas_with_poles_or_far_apart(a, b, c, d):
    logs = special.psi([a, b]) - special.psi(a + b)
    kl = special.betaln(c, d) - special.betaln(a, b) + logs @ [a - c, b - d]
    overlap = special.betaln((a + c) / 2, (b + d) / 2) - special.betaln([a, c], [b, d]).mean()
    found = all_five(stats.beta(a, b), stats.beta(c, d))
    assert [found[0], found[3]] == pytest.approx([kl, -overlap], abs=1e-7)


def test_a_narrow_light_spike_is_found():
    spiked = tw.mixture([norm(), norm(30, 1e-6)], [0.9999, 0.0001])
    assert tw.divergence(spiked, norm(), "tv") == pytest.approx(0.0001, abs=1e-9)


@pytest.mark.parametrize("spread", [0.5, 1.4, 2])
def test_chi_squared(spread):
    expected = 1 / (spread * sqrt(2 - spread**2)) - 1 if spread**2 < 2 else inf
    assert tw.divergence(norm(0, spread), norm(), lambda t: (t - 1) ** 2) == pytest.approx(expected)


def test_multivariate_normals_against_a_grid():
    p = stats.multivariate_normal([0, 0], [[1, 0.5], [0.5, 2]])
    q = stats.multivariate_normal([1, 0], [[3, 0], [0, 1]])
    grid = np.mgrid[-14:14:0.05, -12:12:0.05].reshape(2, -1).T
    on_grid = all_five(p.pdf(grid) / 400, q.pdf(grid) / 400)
    assert all_five(p, q) == pytest.approx(on_grid, abs=1e-5)


def test_posteriors():
    expected = all_five(stats.beta(4, 3), stats.beta(35, 17))
    assert all_five(tw.proportion(3, 5), tw.proportion(34, 50)) == pytest.approx(expected)


vectors = st.lists(st.just(0.0) | st.floats(1e-30, 1), min_size=4, max_size=4).filter(any)


@given(vectors, vectors)
def test_bounds_symmetry_and_inequalities(p, q):
    p, q = np.divide(p, sum(p)), np.divide(q, sum(q))
    kl, js, hellinger, bhattacharyya, tv = found = all_five(p, q)
    slack = 1e-12
    assert all_five(p, p) == [0] * 5
    assert all_five(q, p)[1:] == pytest.approx(found[1:])
    assert 0 <= js <= log(2) * tv + slack
    assert hellinger**2 - slack <= tv <= min(1, sqrt(2) * hellinger + slack)
    assert kl + slack >= max(2 * tv**2, 2 * bhattacharyya)
    for kind, f in GENERATORS.items():
        assert tw.divergence(p, q, f) == pytest.approx(tw.divergence(p, q, kind), abs=1e-9)


@given(st.floats(0.2, 20), st.floats(0.2, 3), st.floats(-12, 12), st.sampled_from(KINDS))
def test_units_change_nothing(shape, spread, decades, kind):
    def in_units(unit):
        return tw.divergence(stats.gamma(shape, 0, unit), stats.lognorm(spread, 0, unit), kind)

    assert in_units(10**decades) == pytest.approx(in_units(1), abs=1e-7)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (([1, 2], [0.5, 0.5]), "sums to 3.*compare_samples"),
        (([1.5, -0.5], [0.5, 0.5]), r"p\[1\] is -0.5.*negative"),
        (([0.5, 0.5], [np.nan, 1]), r"q\[0\] is nan"),
        (([1], [0.5, 0.5]), "equal length"),
        (([], []), "one or more"),
        ((norm(), [1]), "the other is not"),
        ((norm(), tw.flat()), "improper"),
        ((norm(), norm(), "helinger"), "Did you mean 'hellinger'"),
        ((norm(), norm(), lambda t: t), r"f\(1\) = 0"),
        ((norm(), norm(), log), "concave"),
        ((norm(), stats.multivariate_normal([0, 0])), "dimensions"),
    ],
)
def test_bad_input(arguments, message):
    with pytest.raises(tw.InputError, match=message):
        tw.divergence(*arguments)
