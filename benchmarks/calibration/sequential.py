"""Studies that are checked after every trial, from the 10th to the 200th.

Every look cannot be analysed in the time allowed. A verdict depends on the counts alone, so each
set of counts is analysed once, and only where a plain z test is past `SCREEN`: the tests check
that no sequential verdict comes sooner.
"""

from functools import cache

import numpy as np
import polars as pl
from scipy import special

import trialwise as tw
from benchmarks.calibration.harness import Finding

LOOKS = np.arange(10, 201)
SCREEN, UNPAIRED_SCREEN = 2.4, 3.0
LIMIT = 0.8


@cache
def requirement_verdict(successes, trials):
    counts = pl.DataFrame({"k": [successes], "n": [trials]})
    return tw.analyze(counts, require=f"k of n > {LIMIT}", sequential=True).gate


@cache
def rate_verdict(events, hours):
    counts = pl.DataFrame({"k": [events], "hours": [hours]})
    return tw.analyze(counts, require="k per hours < 0.1", sequential=True).gate


@cache
def unpaired_verdict(first, second, trials):
    counts = pl.DataFrame({"name": ["a", "b"], "k": [first, second], "n": trials})
    analysis = tw.analyze(counts, candidate="name", maximize="k of n", sequential=True)
    return analysis.comparisons["verdict"][0]


@cache
def paired_verdict(wins, losses):
    """A scenario on which both do the same moves no bet on their difference, so ten will do."""
    a, b = (np.repeat(ends, [wins, losses, 5, 5]) for ends in ([1, 0, 0, 1], [0, 1, 0, 1]))
    trials = pl.DataFrame({"route": np.arange(len(a)), "a": a, "b": b}).unpivot(index="route")
    analysis = tw.analyze(
        trials, candidate="variable", scenario="route", maximize="value", sequential=True
    )
    return analysis.comparisons["verdict"][0]


def _running(outcomes):
    return outcomes.cumsum(axis=-1)[..., LOOKS - 1]


def score(k, n, p):
    """The likelihood ratio test of a probability, as a z score."""
    return np.sqrt(2 * np.abs(special.rel_entr(k, n * p) + special.rel_entr(n - k, n * (1 - p))))


def poisson_score(k, mean):
    return np.sqrt(2 * np.abs(special.kl_div(k, mean)))


def two_sample_score(a, b, n):
    return (a - b) / np.sqrt(np.maximum((a + b) * (1 - (a + b) / (2 * n)), 1e-9))


def _finding(design, z, verdict, *counts, screen=SCREEN):
    """The share of studies that ever reach a verdict, where any verdict is wrong."""
    counts = np.stack(np.broadcast_arrays(*counts), axis=-1)
    wrong = [
        any(verdict(*look) != "undecided" for look in study[np.abs(scores) > screen].tolist())
        for study, scores in zip(counts, z, strict=True)
    ]
    return [
        Finding(
            f"sequential: {design}",
            "a wrong verdict ever",
            np.mean(wrong),
            len(z),
            at_most=0.05,
            usual_method="a z test at every look",
            usual_value=np.mean((np.abs(z) > 1.96).any(axis=1)),
        )
    ]


def probability_at_limit(repeats, rng):
    k = _running(rng.random((repeats, LOOKS[-1])) < LIMIT)
    z = score(k, LOOKS, LIMIT)
    return _finding("a probability at its limit", z, requirement_verdict, k, LOOKS)


def rate_at_limit(repeats, rng):
    k = _running(rng.poisson(0.1, (repeats, LOOKS[-1])))
    z = poisson_score(k, 0.1 * LOOKS)
    return _finding("a rate at its limit", z, rate_verdict, k, LOOKS)


def identical_unpaired(repeats, rng):
    a, b = _running(rng.random((2, repeats, LOOKS[-1])) < 0.7)
    z = two_sample_score(a, b, LOOKS)
    more, fewer = np.maximum(a, b), np.minimum(a, b)
    return _finding(
        "two identical candidates", z, unpaired_verdict, more, fewer, LOOKS, screen=UNPAIRED_SCREEN
    )


def identical_paired(repeats, rng):
    a, b = rng.random((2, repeats, LOOKS[-1])) < rng.beta(2, 1, (repeats, LOOKS[-1]))
    wins, losses = _running(a & ~b), _running(b & ~a)
    z = (wins - losses) / np.sqrt(np.maximum(wins + losses, 1))
    more, fewer = np.maximum(wins, losses), np.minimum(wins, losses)
    return _finding("two identical candidates, paired", z, paired_verdict, more, fewer)


DESIGNS = [probability_at_limit, rate_at_limit, identical_unpaired, identical_paired]
