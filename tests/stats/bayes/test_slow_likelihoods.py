import math
import os

import numpy as np
import pytest
from pytest import approx
from scipy import stats

import trialwise as tw

T, Y = np.linspace(0, 1, 12), np.random.default_rng(0).normal(1, 2, 12)
PRIORS = {"level": stats.norm(0, 3), "b": tw.vector(stats.norm(0, 3), 2)}
DESIGN = np.vander(T, 3, increasing=True)
EXACT = stats.multivariate_normal.logpdf(Y, cov=4 * np.eye(12) + 9 * DESIGN @ DESIGN.T)


def one_draw(level, b):
    misfit = Y - math.fsum([level]) - DESIGN[:, 1:] @ b
    return -(misfit @ misfit) / 8 - 6 * math.log(8 * math.pi)


def test_a_budget_is_kept_and_its_precision_is_honest():
    errors = []
    for budget in (500, 3000, 20_000):
        calls = []
        post = tw.posterior(
            lambda level, b, calls=calls: calls.append(1) or one_draw(level, b),
            PRIORS,
            vectorized=False,
            max_evaluations=budget,
        )
        assert f"{post.evaluations:,} evaluations bought" in repr(post)
        assert budget / 2 < len(calls) == post.evaluations <= budget
        assert abs(post.log_evidence - EXACT) < 3 * post.log_evidence_error
        errors.append(post.log_evidence_error)
    assert errors[0] > errors[1] > errors[2]


def test_a_budget_that_buys_nothing_is_refused():
    with pytest.raises(tw.Refusal, match="max_evaluations"):
        tw.posterior(one_draw, PRIORS, vectorized=False, max_evaluations=100)


def test_workers_share_the_calls_and_give_the_same_answer(tmp_path):
    def noted(level, b):
        (tmp_path / str(os.getpid())).touch()
        return one_draw(level, b)

    options = {"vectorized": False, "max_evaluations": 1000}
    shared = tw.posterior(noted, PRIORS, workers=2, **options)
    assert shared.log_evidence == tw.posterior(one_draw, PRIORS, **options).log_evidence
    assert {path.name for path in tmp_path.iterdir()} - {str(os.getpid())}


@pytest.mark.parametrize("options", [{}, {"vectorized": False}, {"workers": 2}])
@pytest.mark.parametrize("limit", [-9, 2])  # at the first call, or only later
def test_an_error_in_the_function_comes_back_as_itself(options, limit):
    def fails(x):
        if np.any(x > limit):
            raise KeyError("solver")
        return 0 * x

    with pytest.raises(KeyError, match=r"^'solver'$"):
        tw.posterior(fails, {"x": stats.norm()}, **options)


def test_pythons_arithmetic_errors_count_only_near_the_mass():
    def counts(a, b):  # math.exp overflows far out in the prior, where NumPy's would not raise
        return sum(k * (a + b * i) - math.exp(a + b * i) for i, k in enumerate([0, 1, 3, 9]))

    priors = dict.fromkeys("ab", stats.norm(0, 30))
    post = tw.posterior(counts, priors, vectorized=False, max_evaluations=5000)
    assert sum(np.exp(post.map["a"] + post.map["b"] * np.arange(4))) == approx(13, abs=0.01)
    with pytest.raises(ValueError, match=r"math domain error|nonnegative input"):
        tw.posterior(lambda x: math.sqrt(x + 4) - 9 * x, {"x": stats.norm()}, vectorized=False)


def test_a_function_of_one_draw_is_pointed_to_the_option():
    with pytest.raises(tw.InputError, match="vectorized=False"):
        tw.posterior(one_draw, PRIORS)


def test_progress_shows_only_when_asked_or_slow(capsys):
    tw.posterior(lambda x: -(x**2), {"x": stats.norm()})
    assert capsys.readouterr() == ("", "")
    post = tw.posterior(lambda x: -(x**2), {"x": stats.norm()}, progress=True)
    assert f"{post.evaluations:,} evaluations" in capsys.readouterr().err


def test_a_generator_seeds_the_sampler():
    fits = [
        tw.posterior(lambda x: -(x**2), {"x": tw.vector(stats.norm(), 3)}, rng=rng).log_evidence
        for rng in (np.random.default_rng(1), np.random.default_rng(1), 2)
    ]
    assert fits[0] == fits[1] != fits[2] == approx(-1.5 * np.log(3), abs=0.01)


@pytest.mark.parametrize("options", [{"workers": 0}, {"max_evaluations": 10.5}])
def test_bad_options(options):
    with pytest.raises(tw.InputError, match="whole number"):
        tw.posterior(one_draw, PRIORS, **options)
