"""The report on one column."""

from collections.abc import Iterator
from functools import partial

from trialwise.study.describe import Description
from trialwise.views.document import Document, Figure, Finding, Section, Table
from trialwise.views.numbers import NOTHING, Scale, confidence, count, estimate, number, phrase
from trialwise.views.plots import draw
from trialwise.views.provenance import provenance


def document(result: Description) -> Document:
    """Location and spread in sentences, then the quantiles and the density."""
    level = confidence(result.level)
    scale = Scale.of("mean", result.quantiles.values())
    names = {0: "least", 0.5: "median", 1: "greatest"}
    quantiles = Table(
        ["Quantile", "Value"],
        [[names.get(q, f"{q:.0%}"), scale.cell(value)] for q, value in result.quantiles.items()],
    )
    bins, bandwidth = count(result.histogram.bins, "bin"), number(result.kde.bandwidth)
    density = (
        f"Cross-validation chooses a histogram of {bins}, or a kernel bandwidth of {bandwidth}."
    )
    return Document(
        title=result.column,
        subtitle=f"{count(result.n, 'value')}, taken as independent; {level} intervals",
        verdict=[*_findings(result)],
        figure=Figure(partial(draw, result), "The higher it is, the more values lie there."),
        summary=[quantiles, density],
        frame=result.estimates,
        caveats=result.caveats,
        sections=[Section("Provenance", [*provenance(result.provenance)])],
    )


def _findings(result: Description) -> Iterator[Finding]:
    said = {name: phrase(estimate(*ends)) for name, *ends in result.estimates.rows()}
    if "weighted mean" not in said:
        yield Finding(f"The mean is {said['mean']}.")
        if said["sd"] != NOTHING:
            yield Finding(f"The standard deviation is {said['sd']}.")
    elif result.scatters:
        yield Finding(
            f"The mean is {said['mean']}.",
            f"The values scatter more than their errors explain, by a standard deviation of "
            f"{said['sd']}. So the error-weighted mean, {said['weighted mean']}, is too confident.",
        )
    else:
        yield Finding(f"If the values measure one quantity, it is {said['weighted mean']}.")
        if "sd" in said:
            yield Finding(
                "They scatter no more than their errors explain.",
                f"They still allow a further standard deviation of {said['sd']}, and with that "
                f"the mean is {said['mean']}.",
            )
