"""`plot`: any result as an Altair chart."""

from typing import Any

from trialwise.errors import InputError
from trialwise.views import registry
from trialwise.views.charts.theme import Chart, as_altair


def plot(result: Any, *others: Any, **options: Any) -> Chart:
    """Draw a result: a study, a Pareto front, a simulator's fidelity, a density or a posterior.

    Parameters
    ----------
    result
        What any function of trialwise returned, or a SciPy distribution.
    *others
        A second distribution, to draw the two together.
    **options
        For an analysis: `kind` is "frontier", "intervals", "comparisons", "requirements", "tasks",
        "profiles" or "curves"; `metric` chooses the metric, and `x` and `y` the frontier's axes.
        For a posterior: `kind` is "posterior", "accumulation", "likelihoods", "joint", "marginals"
        or "conditional".

    Returns
    -------
    altair.Chart
        An Altair chart. Its `save` writes PNG, SVG or PDF.

    Examples
    --------
    >>> import trialwise as tw
    >>> tw.plot(tw.pareto([(1, 9), (4, 2), (6, 6)])).save("front.svg")
    """
    return as_altair(draw((result, *others) if others else result, **options))


def draw(result: Any, **options: Any) -> Any:
    """The chart as its module builds it. A page takes plain Vega-Lite without going by Altair."""
    own = registry.CHARTS.get(type(result).__name__)
    for name in [own] if own else registry.TOOLKIT_CHARTS:
        chart = registry.module(name).chart(result, **options)
        if chart is not None:
            return chart
    raise InputError(
        f"There is no chart for a {type(result).__name__}. Give tw.plot the result of a trialwise "
        "function, such as tw.analyze, tw.proportion or tw.fit_histogram."
    )
