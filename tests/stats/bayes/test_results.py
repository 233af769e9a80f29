"""What a fitted model answers, against a straight line's closed form."""

import json
import pickle

import numpy as np
import pytest
from pytest import approx
from scipy import stats
from scipy.stats import norm

import trialwise as tw

T = np.linspace(0, 1, 15)
Y = np.random.default_rng(0).normal(1 + 2 * T, 0.3)
DESIGN = np.vander(T, 2, increasing=True)
COVARIANCE = np.linalg.inv(DESIGN.T @ DESIGN / 0.09 + np.eye(2) / 25)
MEAN = COVARIANCE @ DESIGN.T @ Y / 0.09


def fit(y):
    return tw.posterior(
        lambda a, b: norm.logpdf(y, a + b * T, 0.3), dict.fromkeys("ab", norm(0, 5))
    )


@pytest.fixture(scope="module")
def line():
    return fit(Y)


def test_summary(line):
    summary, sd = line.summary(0.9), np.sqrt(COVARIANCE.diagonal())
    assert summary["parameter"].to_list() == ["a", "b"]
    right = [MEAN, sd, MEAN, *norm.interval(0.9, MEAN, sd)]
    assert approx(np.array(right)) == summary["mean", "sd", "median", "low", "high"].to_numpy().T
    assert "log evidence" in line._repr_html_()


def test_the_joint_density_broadcasts(line):
    a, b = np.meshgrid([0.9, 1.2], [1.5, 1.8, 2])
    right = stats.multivariate_normal(MEAN, COVARIANCE).logpdf(np.dstack([a, b]))
    assert line.logpdf(a=a[0], b=b[:, :1]) == approx(right)
    assert line.logpdf({"a": 0.9, "b": 1.5}) == approx(right[0, 0])


def test_bands_of_the_line_and_of_new_data(line):
    x = np.array([-1, 0.5, 3])
    rows = np.vander(x, 2, increasing=True)
    variance = np.einsum("ij,jk,ik->i", rows, COVARIANCE, rows)
    for function, noise in (
        (lambda a, b, x: a + b * x, 0),
        (lambda a, b, x, rng: rng.normal(a + b * x, 0.3), 0.09),
        (lambda a, b: np.polyval([float(b), float(a)], x), 0),  # of one draw at a time
    ):
        found, sd = line.predict(function, x, level=0.9), np.sqrt(variance + noise)
        assert (found.low - rows @ MEAN) / sd == approx(-1.645, abs=0.1)
        assert (found.high - rows @ MEAN) / sd == approx(1.645, abs=0.1)


def test_a_check_passes_the_right_model_and_fails_a_wrong_one(line):
    def simulate(a, b, rng):
        return rng.normal(a + b * T, 0.3)

    def chi_square(y, a, b):
        return np.sum((y - a - b * T) ** 2) / 0.09

    draws = line.draws()
    right = stats.chi2.sf(list(map(chi_square, [Y] * 4000, draws["a"], draws["b"])), 15).mean()
    assert line.check(simulate, chi_square, Y).p_value == approx(right, abs=0.03)
    outlier = Y + 3 * (T == 0.5)
    assert "does not reproduce" in repr(fit(outlier).check(simulate, max, outlier))
    assert line.check(simulate, lambda y: y.max(axis=1), Y, count=50).observed == Y.max()
    with pytest.raises(tw.InputError, match="needs the data"):
        _ = line.check(simulate, np.std, count=10).p_value


def test_the_report_and_its_files(line, tmp_path):
    report = tw.report(line)
    low, high = norm.interval(0.95, MEAN[0], np.sqrt(COVARIANCE[0, 0]))
    assert f"a is {low:.3f} to {high:.3f}" in report.document.verdict[0].text
    report.save(tmp_path / "line.json", tmp_path / "line.md")
    saved = json.loads((tmp_path / "line.json").read_text())
    assert (saved["parameters"][1]["mean"], saved["log_evidence"]) == approx(
        (MEAN[1], line.log_evidence)
    )
    assert "improper" in str(tw.report(tw.gaussian(Y)))


@pytest.mark.parametrize(
    "make",
    [
        lambda: tw.posterior(
            lambda x: -((x - 1) ** 2), {"t": tw.flat(1, 2), "x": lambda t: tw.vector(norm(0, t), 2)}
        ),
        lambda: tw.proportion(3, 5, norm(0.5, 0.1)),
        lambda: tw.pool_rates([1, 5], [3, 4]),
    ],
)
def test_results_pickle_with_their_lambdas(make):
    result = make()
    shown, copy = repr(result), pickle.loads(pickle.dumps(result))
    assert repr(copy) == shown
    whole = getattr(copy, "joint", getattr(copy, "posterior", copy))
    assert np.isfinite(whole.logpdf(whole.draws(3))).all()  # which calls the likelihood


@pytest.mark.parametrize("rng", range(2))
@pytest.mark.parametrize(("degrees", "defined"), [(1, False), (2, False), (6, True)])
def test_an_sd_that_heavy_tails_leave_undefined_is_flagged(degrees, defined, rng):
    t, y = T[: degrees + 2], Y[: degrees + 2]
    priors = {"a": tw.flat(), "b": tw.flat(), "sigma": tw.log_flat()}
    post = tw.posterior(lambda a, b, sigma: norm.logpdf(y, a + b * t, sigma), priors, rng=rng)
    assert post.summary()["sd"].is_finite().to_list() == [defined] * 3
    assert ("heavy tails" in repr(post)) == ("heavy tails" in str(tw.report(post))) != defined


def test_a_log_normal_keeps_its_sd():
    post = tw.posterior(lambda x: 0 * x, {"x": tw.vector(stats.lognorm(1.2), 3)})
    assert post["x"].std() == approx(stats.lognorm(1.2).std(), rel=0.06)


@pytest.mark.filterwarnings("ignore::FutureWarning")
def test_arviz_gets_one_chain_and_every_parameter():
    import arviz

    priors = {"draw": norm(), "x": tw.vector(norm(), 2)}
    post = tw.posterior(lambda draw, x: norm.logpdf(Y, draw + x[:, :1]), priors)
    exported = post.to_arviz(400)
    assert exported.log_likelihood["data"].shape == (1, 400, 15)
    assert exported.posterior["x"].shape == (1, 400, 2)
    assert float(exported.posterior["draw_"].mean()) == approx(post["draw"].mean(), abs=0.15)
    assert np.isnan(arviz.rhat(exported)["draw_"])


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda post: post.derive(lambda a, b: a / np.max([a, b])), "mixes the draws"),
        (lambda post: post.derive(lambda a: a > a.mean()), "mixes the draws"),
        (lambda post: post.derive(lambda a: a.mean()), "for each draw"),
        (lambda post: post.predict(lambda a, b: a + b.mean() * T), "mixes the draws"),
        (lambda post: post.predict(lambda a, c: a + c), "no parameter 'c'"),
        (lambda post: post.predict(lambda a: a * T, [1, 2]), "x has 2 points"),
        (lambda post: post.check(lambda a: a * T, np.max, Y.max()), "data themselves"),
        (lambda post: post.check(lambda a: a * T, np.sort, Y), "into one number"),
        (lambda post: post.logpdf(a=1), "a value for each"),
    ],
)
def test_bad_questions(line, call, cause):
    with pytest.raises(tw.InputError, match=cause):
        call(line)
