"""The chart of a described column."""

import numpy as np

from trialwise.study.describe import Description
from trialwise.views.charts import density
from trialwise.views.charts.distributions import histogram
from trialwise.views.charts.theme import Chart, Spec

_CURVE_POINTS = 300


def chart(result: Description, kind: str = "density", label: str = "") -> Chart | Spec | None:
    """The histogram that was chosen, under the kernel density."""
    bins, label = result.histogram, label or result.column
    if kind != "density" or bins.discrete or result.kde.discrete:
        return density.chart(result.kde, kind=kind, label=label)
    along = np.linspace(0, bins.bins, _CURVE_POINTS)
    at = np.interp(along, np.arange(bins.bins + 1), bins.edges)
    return histogram(bins.edges, bins.masses, (at, result.kde.pdf(at)), label)
