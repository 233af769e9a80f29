"""Conditions of a simulator against those of reality: false alarms, and the power to find a gap."""

import numpy as np
import polars as pl
from scipy import stats

import trialwise as tw
from benchmarks.calibration.harness import Finding


def conditions(size, count, rng):
    """Correlated columns, of which every fourth is a label and every third is skewed."""
    values = rng.normal(size=(count, size)) + rng.normal(size=size)
    columns = {f"c{i}": np.exp(x) if i % 3 == 2 else x for i, x in enumerate(values)}
    labels = np.array(["dry", "rain", "fog", "snow"])
    words = {f"c{i}": labels[np.digitize(values[i], [0, 1, 2])] for i in range(1, count, 4)}
    return pl.DataFrame(columns | words)


def identical_sides(repeats, rng):
    count, found = repeats // 2, np.zeros(2)
    for repeat in range(count):
        size = 100_000 if repeat % 100 == 99 else (100, 300, 1000, 5000)[repeat % 4]
        columns = rng.integers(2, 21)
        sim, real = (conditions(size, columns, rng) for _ in range(2))
        found[0] += tw.fidelity(sim, real, conditions=sim.columns, rng=repeat).verdict == "differs"
        numbers = (side.select(pl.col(pl.Float64)).to_numpy() for side in (sim, real))
        found[1] += stats.mannwhitneyu(*numbers).pvalue.min() < 0.05
    design = "Conditions from one distribution, 2 to 20 columns, 100 to 100,000 rows"
    usual = {"usual_method": "a test for each column", "usual_value": found[1] / count}
    return [Finding(design, "a rule, or differs", found[0] / count, count, at_most=0.06, **usual)]


def identical_in_clusters(repeats, rng):
    """Reality comes in 20 days that share their conditions; the simulator samples by importance."""
    count, found, day = repeats // 4, np.zeros(2), np.arange(20).repeat(20)
    for repeat in range(count):
        real = 0.6 * rng.normal(size=(3, 20))[:, day] + 0.8 * rng.normal(size=(3, 400))
        sim = rng.normal([[0.5], [0], [0]], 1, (3, 2000))
        sides = [
            dict(zip("abc", sim, strict=True)) | {"w": np.exp(-0.5 * sim[0])},
            dict(zip("abc", real, strict=True)) | {"day": day},
        ]
        options = {"conditions": ["a", "b", "c"], "weight": "w", "rng": repeat}
        found[0] += tw.fidelity(*sides, cluster="day", **options).verdict == "differs"
        found[1] += tw.fidelity(*sides, **options).verdict == "differs"
    design = "Conditions from one distribution, as 20 clusters and as a weighted sample"
    usual = {"usual_method": "rows as independent", "usual_value": found[1] / count}
    return [Finding(design, "a rule, or differs", found[0] / count, count, at_most=0.06, **usual)]


def missing_region(repeats, rng):
    count, found = repeats // 10, 0
    for _ in range(count):
        sim, real = conditions(3000, 8, rng), conditions(500, 8, rng)
        sim = sim.filter((pl.col("c0") < 0.5) | (pl.col("c3") > -0.1))
        rules = tw.fidelity(sim, real, conditions=sim.columns).coverage["rule"]
        found += (rules.str.contains("c0 >") & rules.str.contains("c3 <")).any()
    design = "Tests that lack 10% of reality, 8 columns, 500 real rows"
    return [Finding(design, "the region is named", found / count, count, at_least=0.8)]


DESIGNS = [identical_sides, identical_in_clusters, missing_region]
