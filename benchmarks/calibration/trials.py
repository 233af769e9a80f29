"""Trials to a verdict under a budget, and its error rates, with a look after every round."""

import tempfile
import zlib
from functools import partial

import numpy as np
import polars as pl
from scipy import stats

import trialwise as tw
from benchmarks.calibration import sequential_peers as peers
from benchmarks.calibration.budget_errors import BETTER, ERROR_RATES, OTHER_DESIGNS, error_rate
from benchmarks.calibration.harness import Finding
from benchmarks.calibration.looks import (
    Looks,
    count_key,
    count_scores,
    exact_stops,
    outcomes,
    t_scores,
)
from trialwise.adaptive.race import FIRST_ROUND, next_look
from trialwise.adaptive.shuffling import ShuffledScenarios
from trialwise.options import Options
from trialwise.study.elimination import Standings

CORRELATION = 0.6
PAIRS = {(0.7, 0.5): (76, 57), (0.95, 0.8): (66, 58), (0.6, 0.3): (42, 32), (0.5, 0.5): None}
"""The most trials of each that a verdict may take on average: unpaired, and paired."""
FIELD = [0.8, 0.65, 0.6, 0.55, 0.5, 0.5, 0.45, 0.4, 0.35, 0.3]
RACE_BUDGET = 600


def _trials(design, sizes, at_most, usual, theirs, measure="mean trials of each"):
    figures = {"usual_method": usual, "usual_value": np.mean(theirs)}
    error = np.std(sizes) / len(sizes) ** 0.5
    return Finding(
        design, measure, np.mean(sizes), len(sizes), at_most=at_most, error=error, **figures
    )


def two_probabilities(repeats, rng):
    findings = []
    for paired in (False, True):
        looks = Looks(200, BETTER, paired)
        for chances, most in PAIRS.items():
            paths = outcomes(chances, CORRELATION * paired, (repeats, 200), rng)
            beyond = count_scores(paths[:, 0], paths[:, 1], paired) - looks.boundary(0.05)
            near = beyond > -0.05
            sizes, shown = looks.stops(paths, near, "better", partial(count_key, paired=paired))
            # The exact sums are of the same rule as the product's.
            assert np.array_equal(shown, (beyond > 0).any(axis=1))
            assert np.array_equal(sizes[shown], (beyond > 0).argmax(axis=1)[shown] + 1)
            their_sizes, theirs = peers.stops("STEP", paths)
            design = "{} against {}".format(*chances) + ", paired" * paired + ", budget 200"
            if most:
                findings.append(_trials(design, sizes, most[paired], "STEP", their_sizes))
            else:
                findings.append(error_rate(design, shown, "STEP", theirs))
            findings.append(_exact(design, looks, chances, most and most[paired]))
    return findings


def _exact(design, looks, chances, most):
    """A sum over all paths, which takes no repeats."""

    def pairs(a, b):
        correlation = CORRELATION * looks.paired
        normal = stats.multivariate_normal(cov=[[1, correlation], [correlation, 1]], seed=0)
        both = normal.cdf(stats.norm.ppf([a, b]))
        return [[1 - a - b + both, b - both], [a - both, both]]

    if most:
        size = exact_stops(looks, pairs(*chances))[1]
        return Finding(design, "mean trials of each, exact", size, 0, at_most=most, error=0)
    wrong = max(exact_stops(looks, pairs(p, p))[0] for p in np.linspace(0.05, 0.5, 10))
    measure = "a wrong `better` ever, exact; the most for equal chances from 0.05 to 0.95"
    return Finding(design, measure, wrong, 0, at_most=0.05, error=0)


def seeds(repeats, rng):
    looks, findings = Looks(20, BETTER), []
    for mean in (700, 600):
        paths = rng.normal([[mean], [600]], 80, (repeats, 2, 20))
        near = t_scores(paths[:, 0], paths[:, 1]) > looks.boundary(0.05)
        sizes, shown = looks.stops(paths, near, "better")
        their_sizes, theirs = peers.stops("AdaStop", paths)
        design = f"Seeds, N({mean}, 80) against N(600, 80), budget 20"
        if mean > 600:
            findings.append(_trials(design, sizes, 10, "AdaStop", their_sizes))
        else:
            findings.append(error_rate(design, shown, "AdaStop", theirs))
    return findings


class _Races:
    """`tw.race` on given outcomes, by the rule's own verdict on each pair that comes near."""

    def __init__(self):
        self.looks, self.known = Looks(RACE_BUDGET, {"maximize": "y"}, paired=True), {}
        self.like = self.looks.table(np.eye(2, dtype=bool))
        self.near = self.looks.boundary(0.05 / (len(FIELD) - 1)) - 0.05
        self.rounds = [FIRST_ROUND]
        while self.rounds[-1] < RACE_BUDGET:
            self.rounds.append(next_look(self.rounds[-1], RACE_BUDGET))

    def run(self, path):
        """Each candidate's trials, and whether it was left at the end."""
        sizes, left = np.zeros(len(path), int), np.ones(len(path), bool)
        values = path.astype(np.float32)
        for n in self.rounds:
            sizes[left] = n
            wins = values[:, :n] @ (1 - values[:, :n]).T
            z = (wins - wins.T) / np.sqrt(np.maximum(wins + wins.T, 1))
            pairs = np.argwhere((z > self.near[n - 1]) & left & left[:, None])
            left[[b for a, b in pairs if self._beats(path[[a, b], :n])]] = False
            if left.sum() == 1:
                break
        return sizes, left

    def _beats(self, pair):
        if (key := count_key(pair, paired=True)) not in self.known:
            standings = Standings(self.looks.study(pair, self.like), entered=len(FIELD))
            self.known[key] = "1" in standings.out
        return self.known[key]

    def check(self, path):
        order = (
            ShuffledScenarios.of(RACE_BUDGET, Options(), 0)
            .scenarios["scenario"]
            .arg_sort()
            .to_numpy()
        )
        with tempfile.TemporaryDirectory() as out:
            tw.race(
                lambda settings, scenario, rng: {"y": path[settings["i"], order[scenario]]},
                {"i": list(range(len(path)))},
                RACE_BUDGET,
                out=out,
                maximize="y",
                workers=1,
                progress=False,
            )
            sizes = tw.analyze(out).next.sort("candidate")["units"].to_list()
        assert sizes == self.run(path)[0].tolist()


def ten_candidates(repeats, rng):
    races, findings, dropped = _Races(), [], "the true best is dropped"
    fields = [("Ten candidates", FIELD, (1000, 780)), ("Ten equals", [0.5] * 10, None)]
    for name, chances, most in fields:
        for paired in (False, True):
            paths = outcomes(chances, CORRELATION * paired, (repeats, RACE_BUDGET), rng)
            sizes, left = map(np.array, zip(*map(races.run, paths), strict=True))
            races.check(paths[0])
            design = f"{name}{', paired' * paired}, budget {RACE_BUDGET}"
            if most:
                once = len(FIELD) * _single_look_size(paths[:, :2], paired)
                usual = "one look, with power 0.8 for the top two"
                total = sizes.sum(axis=1)
                findings.append(
                    _trials(design, total, most[paired], usual, once, "mean trials in all")
                )
            findings.append(error_rate(design, ~left[:, 0], measure=dropped))
    return findings


def _single_look_size(top_two, paired):
    discordant = np.mean(top_two[:, 0] != top_two[:, 1]) if paired else None
    level = 1 - 2 * 0.05 / (len(FIELD) - 1)
    return tw.plan(expect=FIELD[0], against=FIELD[1], discordant=discordant, level=level).needed


def _true_score(gains):
    return 90 - 20 * sum((gain - 0.5) ** 2 for gain in gains)


def _controller(settings, scenarios, rng):
    """As in a chaotic system, other gains meet other luck on the same scenario."""
    seeds = [zlib.crc32(repr(settings).encode()), rng.integers(2**32)]
    luck = np.random.default_rng(seeds).normal(0, 11, len(scenarios))
    return {"score": _true_score(settings.values()) + luck}


def tuning(repeats, rng):
    """Ten tries at random, and ten that the search proposes from them."""
    space, ours, usual = dict.fromkeys("pidf", (0.0, 1.0)), [], []
    for _ in range(repeats):
        with tempfile.TemporaryDirectory() as out:
            quick = {"step": 10, "batch": 30, "workers": 1, "progress": False, "rng": rng}
            folder = tw.tune(_controller, space, 30, out=out, maximize="score", tries=20, **quick)
            pick, reported = tw.analyze(folder).selection.select("pick", "held_out").row(0)
            tried = pl.read_parquet(folder / "_search" / "*.parquet")
        tried = tried.group_by("candidate", *space).agg(pl.mean("score"))
        ours.append(reported - _true_score(tried.filter(candidate=pick).select(*space).row(0)))
        *gains, score = tried.sort("score").drop("candidate").row(-1)
        usual.append(score - _true_score(gains))
    design, measure = "Four gains, 20 tries on 30 scenarios", "reported score less the truth"
    figures = {"usual_method": "the search's best score", "usual_value": np.mean(usual)}
    error = np.std(ours) / len(ours) ** 0.5
    return [Finding(design, measure, np.mean(ours), len(ours), 0, 0, error=error, **figures)]


DESIGNS = [two_probabilities, seeds, ten_candidates, tuning, *ERROR_RATES, *OTHER_DESIGNS]
