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
from trialwise.study.ranking import rank
from trialwise.study.requirements import judge_all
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

    @property
    def options(self):
        roles = {"candidate": "name", "scenario": "unit" if self.paired else None}
        return {**roles, **self.asked, "budget": self.budget}

    def frame(self, path):
        name, unit = np.indices(path.shape).reshape(2, -1)
        return pl.DataFrame({"name": name, "unit": unit, "y": path.ravel(), "hours": 1.0})

    def study(self, path, like):
        """`like` is a table of the same design, which lends its parsed metric."""
        name, unit = np.indices(path.shape, np.int32).reshape(2, -1)
        keys = {"candidate": name} | ({"scenario": unit} if self.paired else {})
        labels = {"candidate": self._labels[: len(path)], "scenario": self._labels[: path.shape[1]]}
        trials = Trials(keys, None, [Outcomes(path.ravel() * 1.0)], {r: labels[r] for r in keys})
        table = Table(
            options=like.options,
            measures=like.measures,
            requirements=like.requirements,
            contents=trials,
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

        def is_shown(path):
            if (seen := key(path) if key else path.tobytes()) not in known:
                known[seen] = _verdict(self.study(path, like)) == verdict
            return known[seen]

        ends = np.zeros(len(paths), int)
        for study, (path, looks) in enumerate(zip(paths, near, strict=True)):
            ends[study] = next((n for n in np.flatnonzero(looks) + 1 if is_shown(path[:, :n])), 0)
        self._check(paths, near, ends, verdict)
        return np.where(ends, ends, self.budget), ends > 0

    def _check(self, paths, near, ends, verdict):
        """The look that stopped, the one before it, and the last that was passed over."""
        for study in np.flatnonzero(ends)[: CHECKED_LOOKS // 2]:
            end = ends[study]
            for n in {end, end - 1, *np.flatnonzero(~near[study, :end])[-1:] + 1} - {0}:
                analysis = tw.analyze(self.frame(paths[study, :, :n]), **self.options)
                public = analysis.gate or analysis.comparisons["verdict"][0]
                if public == "better" and analysis.comparisons["a"][0] != "0":
                    public = "worse"
                assert (public == verdict) == (n == end), (self, study, n, public)

    @cached_property
    def _labels(self):
        return pl.Series(map(str, range(max(self.budget, 2))))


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


def count_scores(a, b, paired):
    """The usual z score of the first against the second, by look."""
    lead, n = a.cumsum(axis=-1) - b.cumsum(axis=-1), np.arange(1, a.shape[-1] + 1)
    total = a.cumsum(axis=-1) + b.cumsum(axis=-1)
    variance = (a != b).cumsum(axis=-1) if paired else total * (1 - total / (2 * n))
    return lead / np.sqrt(np.maximum(variance, 1e-9))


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
