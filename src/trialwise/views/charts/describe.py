"""The chart of a described column."""

import numpy as np

from trialwise.study.describe import Description
from trialwise.views.charts import density
from trialwise.views.charts.distributions import histogram
from trialwise.views.charts.theme import Chart, Spec
from trialwise.views.numbers import count, number

_CURVE_POINTS = 300
_FAR = 10
"""Values further from the middle than so many times the 10% to 90% range are off the axis."""


def chart(result: Description, kind: str = "density", label: str = "") -> Chart | Spec | None:
    """The histogram that was chosen, under the kernel density."""
    bins, label = result.histogram, label or result.column
    if kind != "density" or bins.discrete or result.kde.discrete:
        return density.chart(result.kde, kind=kind, label=label)
    values, edges, note = bins.data.values, bins.edges, {}
    low, high = np.quantile(values, [0.1, 0.9])
    near = values[np.abs(values - (low + high) / 2) <= (_FAR * (high - low) or np.inf)]
    if far := len(values) - len(near):
        edges = np.unique(edges.clip(near.min(), near.max()))
        whole = f"{number(values.min(), 4)} to {number(values.max(), 4)}"
        note = {"title": f"The axis leaves out {count(far, 'far value')}. All lie within {whole}."}
    at = np.interp(np.linspace(0, len(edges) - 1, _CURVE_POINTS), np.arange(len(edges)), edges)
    # With a bin for each value, a curve would show values between them.
    curve = (at, result.kde.pdf(at)) if len(np.unique(values)) > bins.bins else None
    return histogram(edges, np.diff(bins.cdf(edges)), curve, label) | note
