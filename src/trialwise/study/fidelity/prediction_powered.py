"""PPI++: what scenarios that were only simulated add to the real estimate."""

import polars as pl

from trialwise.inference.contrasts.methods import compare
from trialwise.inference.prediction_powered import prediction_powered, unpowered
from trialwise.study.fidelity.gaps import Gap
from trialwise.study.fidelity.matching import fit_sides
from trialwise.study.fidelity.rows import PredictionPoweredRow

_SELECTION_ALPHA = 0.002
"""Of the test that the scenarios run for real are, in simulation, like the others."""


def ppi_estimate(gap: Gap, others: pl.DataFrame) -> tuple[list[PredictionPoweredRow], list[str]]:
    """The row of one candidate and metric, if it has further simulated scenarios, and caveats."""
    if gap.candidate is None or gap.measure.statistic or "scenario" not in others.columns:
        return [], []
    others = others.filter(candidate=gap.candidate).join(gap.rows, "task", "semi")
    known = pl.concat([gap.rows, others.filter(side="real")])
    extra = others.filter(side="sim").with_columns(side=pl.lit("extra"))
    for unit in {"scenario", "cluster"} & set(others.columns):
        extra = extra.join(known, unit, "anti")  # so as to be independent of the rest
    if extra.is_empty():
        return [], []
    name, level = f"`{gap.measure.text}` of {gap.candidate}", gap.options.level
    if extra["task"].n_unique() < gap.rows["task"].n_unique():
        return [], [f"To sharpen {name}, simulate further scenarios of every one of its tasks."]

    own = fit_sides(pl.concat([known, extra]), gap.measure, gap.options).own
    real, sim, elsewhere = own["real"], own["sim"], own["extra"]
    result, caveats = prediction_powered(compare(real, sim), elsewhere, level), []
    if compare(sim, elsewhere).p_value < _SELECTION_ALPHA:
        result = unpowered(real, level)
        caveats.append(
            f"In simulation, {name} is {sim.value:.3g} on the scenarios that were run for real but "
            f"{elsewhere.value:.3g} on the others. The real ones are no random sample, so they say "
            "little of the rest and are not sharpened. Draw the real scenarios at random."
        )
    row: PredictionPoweredRow = {
        "candidate": gap.candidate,
        "metric": gap.measure.text,
        "estimate": result.value,
        "low": result.low,
        "high": result.high,
        "real": real.value,
        "correlation": gap.contrast.correlation if gap.contrast.paired else None,
        "trust": result.lambda_,
        "worth": result.worth,
        "paired": gap.rows.n_unique(["task", "scenario"]),
        "simulated_only": extra.n_unique(["task", "scenario"]),
    }
    row["real_low"], row["real_high"] = real.interval(level)
    return [row], caveats
