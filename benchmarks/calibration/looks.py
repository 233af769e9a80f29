"""The product's own inference at each look of a simulated study, without the cost of a table.

A look is judged only where a plain score comes near the boundary. On a sample of looks, those
that were passed over included, `tw.analyze` must agree.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl
from scipy import special

import trialwise as tw
from trialwise.options import Options
from trialwise.stats.boundary import Boundary
from trialwise.study.judgement import judge_all
from trialwise.study.ranking import rank
from trialwise.study.study import Study, fit_all
from trialwise.tables.table import Table, open_table
from trialwise.tables.trials import Outcomes, Trials

CHECKED_LOOKS = 20


@dataclass
class Looks:
    """Studies of one design. A path has the shape (candidates, budget)."""

    budget: int
    asked: dict
    """Options of `analyze`, on the column `y`."""
    paired: bool = False
    cluster_size: int = 1
    """With more than 1, a path has that many columns for each unit of the budget."""
    weights: np.ndarray | None = None
    """By column of a path."""

    @property
    def options(self):
        unit = "cluster" if self.cluster_size > 1 else "scenario" if self.paired else None
        roles = {"candidate": "name"} | ({unit: "unit"} if unit else {})
        roles |= {} if self.weights is None else {"weight": "weight"}
        return {**roles, **self.asked, "budget": self.budget}

    def columns(self, path):
        name, column = np.indices(path.shape, np.int32).reshape(2, -1)
        # Candidates share their units only if they are paired.
        unit = column // self.cluster_size + (0 if self.paired else name * self.budget)
        weight = None if self.weights is None else self.weights[column]
        return {"name": name, "unit": unit, "weight": weight, "y": path.ravel(), "hours": 1.0}

    def frame(self, path):
        return pl.DataFrame(self.columns(path))

    def study(self, path, like):
        """`like` is a table of the same design, which lends its parsed metric."""
        columns = self.columns(path)
        keys = {"candidate": columns["name"]}
        for role in {"scenario", "cluster"} & self.options.keys():
            keys[role] = np.unique(columns["unit"], return_inverse=True)[1].astype(np.int32)
        labels = {role: self._labels[: codes.max() + 1] for role, codes in keys.items()}
        table = Table(
            options=like.options,
            measures=like.measures,
            requirements=like.requirements,
            contents=Trials(keys, columns["weight"], [Outcomes(columns["y"] * 1.0)], labels),
        )
        return Study(table, fit_all(table))

    def table(self, path):
        return open_table(self.frame(path), Options.of(**self.options))

    def boundary(self, alpha):
        """As normal scores, by look."""
        levels = [Boundary(self.budget).level(alpha, n) for n in range(1, self.budget + 1)]
        return -special.ndtri(levels)

    def stops(self, paths, near, verdict, key=None):
        """By study: the trials of each at the first such verdict, and whether there was one.

        `near` marks the looks to judge. Looks with the same `key(path)` are judged once.
        """
        like, known = self.table(paths[0]), {}

        def is_shown(path, n):
            path = path[:, : n * self.cluster_size]
            if (seen := key(path) if key else path.tobytes()) not in known:
                known[seen] = _verdict(self.study(path, like)) == verdict
            return known[seen]

        ends = np.zeros(len(paths), int)
        for study, (path, looks) in enumerate(zip(paths, near, strict=True)):
            ends[study] = next((n for n in np.flatnonzero(looks) + 1 if is_shown(path, n)), 0)
        self._check(paths, near, ends, verdict)
        return np.where(ends, ends, self.budget), ends > 0

    def _check(self, paths, near, ends, verdict):
        """The look that stopped, the one before it, and the last that was passed over."""
        for study in np.flatnonzero(ends)[: CHECKED_LOOKS // 2]:
            end = ends[study]
            for n in {end, end - 1, *np.flatnonzero(~near[study, :end])[-1:] + 1} - {0}:
                path = paths[study, :, : n * self.cluster_size]
                analysis = tw.analyze(self.frame(path), **self.options)
                public = analysis.gate or analysis.comparisons["verdict"][0]
                if public == "better" and analysis.comparisons["a"][0] != "0":
                    public = "worse"
                assert (public == verdict) == (n == end), (self, study, n, public)

    @cached_property
    def _labels(self):
        return pl.Series(map(str, range(2 * self.budget)))


def _verdict(study):
    """On the requirement, or on the first candidate against the second."""
    if study.table.requirements:
        return judge_all(study)[0].verdict
    [(pair, comparison)] = rank(study, *study.fits.values()).listed.items()
    return "worse" if comparison.verdict == "better" and pair[0] != "0" else comparison.verdict


def outcomes(chances, correlation, shape, rng):
    """Successes of the shape (studies, candidates, budget), from correlated normal scores."""
    studies, budget = shape
    shared = rng.standard_normal((studies, 1, budget), np.float32)
    own = rng.standard_normal((studies, len(chances), budget), np.float32)
    latent = correlation**0.5 * shared + (1 - correlation) ** 0.5 * own
    return latent < special.ndtri(chances)[:, None]


def exact_stops(looks, chances):
    """The chance of `better` ever, and the mean trials of each, summed over all paths.

    `chances` are those of each pair of outcomes. The state is the two counts of `count_key`.
    """
    (neither, second), (first, both) = chances
    if looks.paired:
        neither, both = neither + both, 0
    mass, stops = np.ones((1, 1)), []
    for n, height in enumerate(looks.boundary(0.05), 1):
        same = np.pad(mass, (0, 1))
        down = np.roll(same, 1, axis=0)
        mass = neither * same + first * down + np.roll(second * same + both * down, 1, axis=1)
        passes = count_score(*np.ogrid[: n + 1, : n + 1], n, looks.paired) > height
        stops.append(mass[passes].sum())
        mass[passes] = 0
    return sum(stops), np.arange(1, looks.budget + 1) @ stops + looks.budget * mass.sum()


def count_score(a, b, n, paired):
    """The score test's z, from the counts of `count_key`."""
    variance = a + b if paired else (a + b) * (2 * n - a - b) / (2 * n - 1)
    return (a - b) / np.sqrt(np.maximum(variance, 1e-9))


def count_scores(a, b, paired):
    """The same by look, from the two candidates' outcomes."""
    counts = (each.cumsum(axis=-1) for each in ((a & ~b, b & ~a) if paired else (a, b)))
    return count_score(*counts, np.arange(1, a.shape[-1] + 1), paired)


def count_key(path, paired):
    """All that a verdict on two probabilities rests on."""
    a, b = path
    counts = (a & ~b, b & ~a) if paired else (a, b)
    return len(a), *map(np.count_nonzero, counts)


def t_scores(a, b=None):
    """The t score against 0, as a normal one, by look. Two samples get the pooled test."""
    n, samples = np.arange(1, a.shape[-1] + 1), [a] if b is None else [a, -b]
    means = [x.cumsum(axis=-1) / n for x in samples]
    squares = sum((x * x).cumsum(axis=-1) / n - m * m for x, m in zip(samples, means, strict=True))
    df = np.maximum(n - 1, 1)
    t = sum(means) / np.sqrt(np.maximum(squares, 1e-12) / df)
    return np.where(
        n > 1, np.sign(t) * -special.ndtri(special.stdtr(df * len(samples), -abs(t))), 0
    )
