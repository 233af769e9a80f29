"""Wrong verdicts under a budget, with a look after every unit. They are rows of `trials`."""

from functools import partial

import numpy as np
from scipy import stats

from benchmarks.calibration.harness import Finding
from benchmarks.calibration.looks import Looks, t_scores

BETTER = {"maximize": "y", "level": 0.9}
EVERY_LOOK = "a z test at every look"
CLUSTER = 10


def error_rate(design, wrong, usual="", theirs=np.nan, measure="a wrong `better` ever"):
    figures = {"usual_method": usual, "usual_value": np.mean(theirs)}
    return Finding(design, measure, np.mean(wrong), len(wrong), at_most=0.05, **figures)


def _beside_z_test(design, looks, paths, z, screen, verdict, key=None):
    """`z` is a plain score for the verdict, by look. A look is judged if it passes `screen`."""
    _, shown = looks.stops(paths, z > screen, verdict, key)
    design, measure = f"{design}, budget {looks.budget}", f"a wrong `{verdict}` ever"
    return [error_rate(design, shown, EVERY_LOOK, (z > 1.645).any(axis=1), measure)]


def _either_verdict(name, looks, paths, z, screen=1.9, key=None):
    """On an upper limit. `z` is a plain score of the estimate against it, by look."""
    judge = partial(_beside_z_test, f"{name} at its limit", looks, paths, screen=screen, key=key)
    return judge(-z, verdict="met") + judge(z, verdict="violated")


def _cluster_means(paths):
    return paths.reshape(*paths.shape[:2], -1, CLUSTER).mean(axis=3).swapaxes(0, 1)


def identical_scores(name, metric, paired, draw, repeats, rng):
    looks, paths = Looks(40, BETTER | {"maximize": metric}, paired), draw(rng, (repeats, 2, 40))
    a, b = paths[:, 0], paths[:, 1]
    z = t_scores(a - b) if paired else t_scores(a, b)
    # A robust statistic can differ where the means do not, so more of its looks are judged.
    screen = 2.2 if metric == "y" else 1.6
    return _beside_z_test(f"Identical {name}", looks, paths, z, screen, "better")


def identical_clusters(name, outcome, repeats, rng):
    """Half of the variance of the scores behind the outcomes lies between clusters."""
    effects = rng.normal(size=(repeats, 2, 20)).repeat(CLUSTER, axis=2)
    looks, paths = Looks(20, BETTER, cluster_size=CLUSTER), outcome(rng.normal(effects))
    design, z = f"Identical {name} in clusters of {CLUSTER}", t_scores(*_cluster_means(paths))
    # The first few clusters give t little to go by, so there the trials themselves screen.
    by_trial = t_scores(*paths.swapaxes(0, 1) * 1.0)[:, CLUSTER - 1 :: CLUSTER]
    screen = np.where((by_trial > 1.9) & (np.arange(20) < 3), -np.inf, 1.9)
    return _beside_z_test(design, looks, paths, z, screen, "better")


def count_at_the_limit(name, requirement, draw, mean, repeats, rng):
    looks, paths = Looks(100, {"require": requirement}), draw(rng, (repeats, 1, 100))
    z = (paths[:, 0] - mean).cumsum(axis=1) / (paths.std() * np.arange(1, 101) ** 0.5)
    key = (lambda path: (path.size, path.sum())) if paths.dtype == bool else None
    return _either_verdict(name, looks, paths, z, key=key)


def mean_at_the_limit(name, distribution, repeats, rng, sign=1):
    """No bound on a mean is tighter than Student's, so that one screens the looks."""
    mean, paths = sign * distribution.mean(), sign * distribution.rvs((repeats, 1, 100), rng)
    looks = Looks(100, {"require": f"y < {mean}"})
    return _either_verdict(name, looks, paths, t_scores(paths[:, 0] - mean), looks.boundary(0.05))


def clusters_at_the_limit(repeats, rng):
    chances = rng.beta(1, 4, (repeats, 1, 40)).repeat(CLUSTER, axis=2)
    looks = Looks(40, {"require": "y < 0.2"}, cluster_size=CLUSTER)
    paths = rng.random(chances.shape) < chances
    # A few clusters that agree by luck could look like independent trials, so z takes them so.
    z = (_cluster_means(paths)[0] - 0.2).cumsum(axis=1) / (0.16 * np.arange(1, 41) / CLUSTER) ** 0.5
    return _either_verdict(f"A probability in clusters of {CLUSTER}", looks, paths, z, screen=2.4)


def weights_at_the_limit(name, draw, mean, repeats, rng):
    weights, paths = rng.lognormal(size=100), draw(rng, (repeats, 1, 100))
    looks = Looks(100, {"require": f"y < {mean}"}, weights=weights)
    errors = paths.std() * (weights**2).cumsum() ** 0.5
    z = (weights * (paths[:, 0] - mean)).cumsum(axis=1) / errors
    return _either_verdict(f"{name} with lognormal weights", looks, paths, z)


def tail_at_the_limit(repeats, rng):
    edge = stats.norm.isf(0.2)
    truth, paths = stats.norm.pdf(edge) / 0.2, _normal(rng, (repeats, 1, 60))
    terms = edge + np.maximum(paths[:, 0] - edge, 0) / 0.2 - truth
    z = terms.cumsum(axis=1) / (terms.std() * np.arange(1, 61) ** 0.5)
    looks = Looks(60, {"require": f"cvar(y, 0.2) < {truth}"})
    return _either_verdict("The mean of the worst fifth (cvar)", looks, paths, z)


def at_the_margin(name, margin, paired, draw, repeats, rng):
    """The first candidate is truly ahead by just the margin."""
    asked = {"maximize": "y", "margin": margin}
    looks, paths = Looks(100, asked, paired), draw(rng, (repeats, 2, 100))
    a, b = paths[:, 0] * 1.0, paths[:, 1] * 1.0
    sides = [(a + margin, b), (b + margin, a)]
    z = np.minimum(*(t_scores(x - y) if paired else t_scores(x, y) for x, y in sides))
    return _beside_z_test(f"{name}, one margin apart", looks, paths, z, 2.0, "equivalent")


def beyond_the_limit(name, distribution, limit, repeats, rng):
    """What the allowance for skewness leaves of the power to show a violation."""
    looks = Looks(100, {"require": f"y < {limit}"})
    paths = distribution.rvs((repeats // 10, 1, 100), rng)
    _, shown = looks.stops(paths, t_scores(paths[:, 0] - limit) > looks.boundary(0.05), "violated")
    return [Finding(f"{name}, budget 100", "`violated` ever", shown.mean(), len(shown), 0.8)]


def _normal(rng, shape, mean=0.0):
    return rng.normal(mean, size=shape)


def _successes(rng, shape, chance=0.2):
    return rng.random(shape) < chance


ERROR_RATES = [
    partial(identical_scores, "normal scores, paired", "y", True, _normal),
    partial(identical_scores, "lognormal scores", "y", False, lambda r, n: r.lognormal(size=n)),
    partial(identical_scores, "medians", "median(y)", False, _normal),
    partial(identical_scores, "interquartile means", "iqm(y)", False, _normal),
    partial(count_at_the_limit, "A probability", "y < 0.2", _successes, 0.2),
    partial(count_at_the_limit, "A rate", "y per hours < 0.5", lambda r, n: r.poisson(0.5, n), 0.5),
    partial(mean_at_the_limit, "A normal mean", stats.norm(5)),
    partial(mean_at_the_limit, "An exponential mean", stats.expon()),
    partial(mean_at_the_limit, "A mean with a long low tail", stats.expon(), sign=-1),
    partial(mean_at_the_limit, "A mean with a lognormal low tail", stats.lognorm(1), sign=-1),
]
OTHER_DESIGNS = [
    partial(identical_clusters, "scores", lambda scores: scores),
    partial(identical_clusters, "probabilities", lambda scores: scores > -1),
    clusters_at_the_limit,
    partial(weights_at_the_limit, "A probability", _successes, 0.2),
    partial(weights_at_the_limit, "A normal mean", _normal, 0),
    tail_at_the_limit,
    partial(at_the_margin, "Normal scores, paired", 1.0, True, partial(_normal, mean=[[1], [0]])),
    partial(at_the_margin, "Probabilities", 0.2, False, partial(_successes, chance=[[0.8], [0.6]])),
    partial(beyond_the_limit, "A normal mean, 0.5 deviations over its limit", stats.norm(0.5), 0),
    partial(beyond_the_limit, "A lognormal mean, twice its limit", stats.lognorm(1), 0.824),
]
