"""Intervals and noise floors of `tw.compare_samples`, on pairs of known distributions."""

import numpy as np
from scipy import stats
from scipy.spatial.distance import jensenshannon

import trialwise as tw
from benchmarks.calibration.harness import Finding

BOUNDED = ("js", "hellinger", "tv")
PAIRS = {
    "alike": [(stats.norm(), stats.norm()), (stats.norm(), stats.norm(0.1))],
    "apart": [
        (stats.norm(), stats.norm(2)),
        (stats.norm(), stats.norm(0, 2)),
        (stats.expon(), stats.lognorm(1)),
    ],
}


def bootstrap_covers(found, truth, rng):
    """Whether the percentile bootstrap of JS, over the same bins, holds the true value."""
    sides = zip(found.sizes, (found.x_mass, found.y_mass), strict=True)
    p, q = (rng.multinomial(size, mass, 200) for size, mass in sides)
    low, high = np.quantile(jensenshannon(p, q, axis=1) ** 2, [0.025, 0.975])
    return low <= truth <= high


def coverage(size, repeats, rng):
    """Half of the repeats are on pairs that are alike or nearly, where the bias is worst."""
    findings, each = [], repeats // 2
    for name, pairs in PAIRS.items():
        covered, usual = dict.fromkeys(BOUNDED, 0), 0
        for repeat in range(each):
            p, q = pairs[repeat % len(pairs)]
            found = tw.compare_samples(p.rvs(size, rng), q.rvs(size, rng), rng=rng)
            a, b = (np.diff(side.cdf(found.edges[1:-1]), prepend=0, append=1) for side in (p, q))
            for kind in BOUNDED:
                covered[kind] += found[kind].low <= tw.divergence(a, b, kind) <= found[kind].high
            usual += bootstrap_covers(found, tw.divergence(a, b, "js"), rng)
        design = f"Two samples of {size:,}, from distributions that are {name}"
        beside = {"js": {"usual_method": "percentile bootstrap", "usual_value": usual / each}}
        findings += [
            Finding(design, f"{kind} covers", hits / each, each, 0.9, **beside.get(kind, {}))
            for kind, hits in covered.items()
        ]
    return findings


def small_samples(repeats, rng):
    return coverage(200, repeats, rng)


def large_samples(repeats, rng):
    return coverage(5000, repeats, rng)


def clusters_and_weights(repeats, rng):
    """One distribution, sampled in 8 clusters on one side and by importance on the other."""
    alarms, usual = {"js": 0, "wasserstein": 0, "ks": 0}, 0
    cluster = np.arange(8).repeat(25)
    for _ in range(repeats):
        x = rng.normal(0, 0.6, 8)[cluster] + rng.normal(0, 0.8, 200)
        y = rng.normal(0.5, 1.5, 200)
        weights = 1.5 * np.exp(((y - 0.5) / 1.5) ** 2 / 2 - y**2 / 2)
        found = tw.compare_samples(x, y, weights=(None, weights), clusters=(cluster, None), rng=rng)
        for kind in alarms:
            alarms[kind] += found[kind].above_noise
        usual += stats.kstwobign.sf(found["ks"].estimate * 10) < 0.05
    design = "One distribution, as 8 clusters and as a weighted sample"
    beside = {"ks": {"usual_method": "Kolmogorov-Smirnov test", "usual_value": usual / repeats}}
    return [
        Finding(
            design,
            f"{kind} above its noise floor",
            count / repeats,
            repeats,
            at_most=0.06,
            **beside.get(kind, {}),
        )
        for kind, count in alarms.items()
    ]


def several_columns(repeats, rng):
    count, found = repeats // 2, np.zeros(3)
    for repeat in range(count):
        x, y, other = rng.normal(size=(3, (100, 1000)[repeat % 2], rng.integers(2, 11)))
        found[0] += tw.compare_samples(x, y, rng=rng)["js"].above_noise
        found[1] += stats.ttest_ind(x, y).pvalue.min() < 0.05
        other[:, 0] += 1
        tv = tw.compare_samples(x, other, rng=rng)["tv"]
        found[2] += tv.low <= 2 * stats.norm.cdf(0.5) - 1 <= tv.high
    alarms, usual, covered = found / count
    beside = {"usual_method": "a t test for each column", "usual_value": usual}
    design = "Two samples of 100 or 1,000 rows in 2 to 10 columns"
    return [
        Finding(f"{design}, alike", "js above its noise floor", alarms, count, 0, 0.06, **beside),
        Finding(f"{design}, one shifted", "tv covers", covered, count, at_least=0.9),
    ]


DESIGNS = [small_samples, large_samples, clusters_and_weights, several_columns]
