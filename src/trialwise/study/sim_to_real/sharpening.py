"""Where scenarios were run on both sides: what the other simulated ones add to the real estimate."""

from dataclasses import replace

import polars as pl

from trialwise.stats.estimator.contrast import Contrast
from trialwise.stats.prediction_powered import Sharpened, sharpen
from trialwise.study.sim_to_real.gaps import Gap
from trialwise.study.sim_to_real.matching import fit_sides
from trialwise.study.sim_to_real.result import Row

# Scenarios whose simulated results differ by more than chance does this often were chosen.
_BY_CHANCE = 0.002


def sharpened(gap: Gap, others: pl.DataFrame) -> tuple[list[Row], list[str]]:
    """The row of one candidate and metric, if it has further simulated scenarios, and caveats."""
    extra = _simulated_only(gap, others)
    if extra.is_empty():
        return [], []
    name, level = f"{gap.measure.text!r} of {gap.candidate!r}", gap.options.level
    if extra["task"].n_unique() < gap.rows["task"].n_unique():
        return [], [f"To sharpen {name}, simulate further scenarios of every one of its tasks."]
    sim, real = gap.contrast.a, gap.contrast.b
    elsewhere = fit_sides(extra, gap.measure, gap.options.rng).estimates["sim"]
    # Each fit numbers its own units, which would otherwise look shared.
    parts = tuple(replace(part, dimension=f"other {part.dimension}") for part in elsewhere.parts)
    apart = Contrast.of(sim, replace(elsewhere, parts=parts))
    result, caveats = sharpen(Contrast.of(real, sim), elsewhere, level), []
    if apart.p_value(_BY_CHANCE) < _BY_CHANCE:
        result = Sharpened(real, result.correlation)
        caveats.append(
            f"In simulation, {name} is {sim.value:.3g} on the scenarios that were run for real but "
            f"{elsewhere.value:.3g} on the others. The real ones are no random sample, so they say "
            "little of the rest and are not sharpened. Draw the real scenarios at random."
        )
    row = gap.label | {
        "estimate": result.estimate.value,
        "real": real.value,
        "correlation": result.correlation,
        "trust": result.trust,
        "worth": result.worth,
        "paired": gap.rows.n_unique(["task", "scenario"]),
        "simulated_only": extra.n_unique(["task", "scenario"]),
    }
    row["low"], row["high"] = result.estimate.interval(level)
    row["real_low"], row["real_high"] = real.interval(level)
    return [row], caveats


def _simulated_only(gap: Gap, others: pl.DataFrame) -> pl.DataFrame:
    """Of the same tasks, and of no unit that the shared trials have, so as to be independent."""
    if gap.candidate is None or gap.measure.kind == "statistic" or "scenario" not in others.columns:
        return others.clear()
    extra = others.filter(side="sim", candidate=gap.candidate).join(gap.rows, "task", "semi")
    for unit in {"scenario", "cluster"} & set(others.columns):
        extra = extra.join(gap.rows, unit, "anti")
    return extra
