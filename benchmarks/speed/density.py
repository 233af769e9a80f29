"""Choosing bins and bandwidths, and distances with noise floors."""

import numpy as np
from astropy.stats import knuth_bin_width
from scipy import stats
from sklearn.model_selection import GridSearchCV, KFold
from sklearn.neighbors import KernelDensity

import trialwise as tw
from benchmarks.speed.harness import best_time, race, record

rng = np.random.default_rng(0)


def two_peaks(size):
    return rng.normal(np.where(rng.random(size) < 0.3, -2, 1), 0.8)


def histogram_loop(x, folds=5):
    """Held-out scores, binning each value once for each count of bins."""
    parts, span, scores = np.array_split(x, folds), (x.min(), x.max()), []
    for bins in range(1, 101):
        test = np.array([np.histogram(part, bins, span)[0] for part in parts])
        train = test.sum(axis=0) - test + 1
        density = train / train.sum(axis=1, keepdims=True) * bins / np.ptp(span)
        scores.append((test * np.log(density)).sum() / len(x))
    return np.array(scores)


def bins():
    x, work = two_peaks(1_000_000), "Choose among 100 bin counts, 1e6 points"
    race(
        work,
        lambda: tw.fit_histogram(x).scores,
        {"a loop over np.histogram": lambda: histogram_loop(x)},
        faster_by=20,
        agree=lambda ours, theirs: np.allclose(ours, theirs, rtol=0, atol=1e-4),
    )
    race(
        work,
        lambda: tw.fit_histogram(x).bins,
        {"astropy knuth_bin_width": lambda: np.ptp(x) / knuth_bin_width(x)},
        faster_by=10,
        agree=lambda ours, theirs: 0.5 < ours / theirs < 2,  # another criterion, and no upper limit
    )


def bandwidths():
    x, many = two_peaks(5000), two_peaks(1_000_000)
    tried = np.geomspace(0.05, 1, 20)
    # A tolerance lets the tree skip far kernels.
    search = GridSearchCV(KernelDensity(rtol=1e-4), {"bandwidth": tried}, cv=KFold(5), refit=False)
    race(
        "Choose among 20 bandwidths, 5,000 points",
        lambda: tw.fit_kde(x, tried).scores[::-1],
        {
            "scikit-learn GridSearchCV": lambda: search.fit(x[:, None]).cv_results_[
                "mean_test_score"
            ]
        },
        faster_by=200,
        agree=lambda ours, theirs: np.allclose(ours, theirs / 1000, rtol=0, atol=0.01),
    )
    small, large = (best_time(lambda v=values: tw.fit_kde(v, tried))[0] for values in (x, many))
    work, times = "Choose among 20 bandwidths, 1e6 points", f"{large / small:.3g}x the time"
    peer = f"ourselves on 5,000: {small:.3g} s"
    record(work, f"{large:.3g} s", peer, times, "10x the time", large <= 10 * small)


def distances():
    x, y = rng.normal(size=(2, 10_000))

    def permuted():
        test = stats.permutation_test(
            (x, y), stats.wasserstein_distance, n_resamples=999, alternative="greater", rng=0
        )
        return test.statistic, np.quantile(test.null_distribution, 0.95)

    race(
        "Distances with noise floors, 1e4 points a side",
        lambda: tw.compare_samples(x, y)["wasserstein"],
        {"SciPy permutation_test, Wasserstein alone": permuted},
        faster_by=20,
        agree=lambda ours, theirs: (
            np.isclose(ours.estimate, theirs[0]) and np.isclose(ours.noise_floor, theirs[1], 0.12)
        ),
    )
    a, b = rng.normal(size=(2, 1_000_000))
    bare = {
        "wasserstein": stats.wasserstein_distance,
        "energy": stats.energy_distance,
        "ks": lambda a, b: stats.ks_2samp(a, b, method="asymp").statistic,
    }
    race(
        "Distances with noise floors, 1e6 points a side",
        lambda: tw.compare_samples(a, b),
        {"SciPy, three bare distances": lambda: {name: f(a, b) for name, f in bare.items()}},
        faster_by=2,
        agree=lambda ours, theirs: all(np.isclose(ours[k].estimate, theirs[k]) for k in theirs),
    )


if __name__ == "__main__":
    bins()
    bandwidths()
    distances()
