"""Which module explains or draws each kind of result. A new kind takes one line here.

Classes and modules go by name, so that showing one kind imports nothing of the others.
"""

from importlib import import_module
from types import ModuleType

WRITERS = {
    "Analysis": "analysis.outline",
    "Bound": "counts",
    "Description": "describe",
    "Fidelity": "fidelity.outline",
    "Gaussian": "posterior",
    "NextRound": "next",
    "Plan": "counts",
    "Posterior": "posterior",
}
"""Modules of `views` that have `document(result) -> Document`."""

CHARTS = {
    "Analysis": "charts.analysis",
    "Description": "charts.describe",
    "Fidelity": "charts.fidelity",
}
"""Modules of `views` that have `chart(result, **options)`: an Altair chart, or Vega-Lite."""

TOOLKIT_CHARTS = ("charts.replay", "charts.joint", "charts.density", "charts.bayes")
"""Asked in turn about anything else. Their `chart` returns None for what they do not draw."""


def module(name: str) -> ModuleType:
    """The module that one of these tables names."""
    return import_module(f"trialwise.views.{name}")
