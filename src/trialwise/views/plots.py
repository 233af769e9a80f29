"""`plot`: any result as an Altair chart."""

from collections.abc import Mapping, Sequence
from typing import Any, Literal

from trialwise.errors import InputError, suggests_keywords
from trialwise.views import registry
from trialwise.views.charts.theme import Chart, as_altair


@suggests_keywords
def plot(
    result: Any,
    *others: Any,
    kind: str | None = None,
    metric: str | None = None,
    candidate: str | None = None,
    x: str | int | None = None,
    y: str | int | Sequence[str] | None = None,
    label: str | None = None,
    labels: Sequence[Any] | None = None,
    level: float | None = None,
    region: Literal["hdi", "eti", "both"] | None = None,
    parameter: str | None = None,
    parameters: Sequence[str] | None = None,
    truths: Mapping[str, Any] | None = None,
    priors: Mapping[str, Any] | None = None,
    given: Mapping[str, Any] | None = None,
    observed: Any = None,
    colours: Sequence[str] | None = None,
) -> Chart:
    """Draw a result: a study, a Pareto front, a simulator's fidelity, a density or a posterior.

    Parameters
    ----------
    result
        What any function of trialwise returned, or a SciPy distribution.
    *others
        A second distribution, to draw the two together.
    kind
        For an analysis: "frontier", "intervals", "comparisons", "requirements", "tasks", "profiles"
        or "curves". For `fidelity`: "gaps", "distributions", "ranking" or "coverage". For a
        posterior: "posterior", "accumulation", "likelihoods", "joint", "marginals" or
        "conditional". For a fitted density: "density" or "scores". For two distributions or
        samples: the divergence to show.
    metric
        The metric of an analysis or of `fidelity`.
    candidate
        The candidate whose simulated and real distributions to draw.
    x, y
        The axes: a frontier's metrics, a front's or joint density's columns, or a replay's arrays.
    label
        The title of a density's axis.
    labels
        Names for two distributions or samples, for pooled groups, or for a front's metrics.
    level, region
        The probability and the kind of the region that is shaded. Default: 0.95 and "hdi".
    parameter, parameters
        A posterior's parameter to draw alone, or those to draw together.
    truths
        Values to mark, by parameter.
    priors
        With "marginals": other priors to compare, by label.
    given
        With "conditional": values at which to hold the other parameters, in place of their mode.
    observed
        Points to add to a prediction: their values at its `x`, or a pair (x, y).
    colours
        For a dict of distributions, a colour for each.

    Returns
    -------
    altair.Chart
        An Altair chart. Its `save` writes PNG, SVG or PDF.

    Notes
    -----
    The kinds of chart for an analysis:

    - "frontier": two metrics, `x` and `y`, with their intervals, the winner, and those that fail a
      requirement.
    - "intervals": each candidate's estimate, interval and posterior.
    - "comparisons": differences from the baseline or the leader, coloured by verdict.
    - "requirements": each estimate and its deciding bound, against the limit.
    - "tasks": candidates by tasks, marked where a task gives a verdict.
    - "profiles": the share of runs above each score.
    - "curves": learning curves with their bands.

    For a posterior:

    - "posterior": for one parameter, prior, likelihood and posterior, with the region shaded. An
      improper prior has an arbitrary height. For several, a corner plot of `parameters`, by default
      six at most; `parameter` draws one, beside its Gaussian approximation.
    - "accumulation": the posterior as observations come in.
    - "likelihoods": each observation's likelihood, and their product.
    - "joint": the log density of two `parameters` as an image, under its contours.
    - "marginals": density and cumulative probability under each of `priors`, beside the Gaussian
      approximation.
    - "conditional": the marginal of `parameter` beside a slice at `given`.

    A prediction is drawn as its median and bands, and pooled groups as raw against pooled. A dict
    of distributions is drawn on one pair of axes.

    An analysis gets a logarithmic axis when the estimates of a rate, or of a probability to
    minimize, differ thirtyfold or more. A candidate with no events then sits at the end, labelled
    0.

    Examples
    --------
    >>> import trialwise as tw
    >>> tw.plot(tw.pareto([(1, 9), (4, 2), (6, 6)])).save("front.svg")
    """
    options = {name: value for name, value in locals().items() if value is not None}
    options.pop("result", None)
    del options["others"]
    try:
        return as_altair(draw((result, *others) if others else result, **options))
    except TypeError as error:  # Each chart's own signature says which keywords it takes.
        for name in options:
            if f"unexpected keyword argument {name!r}" in str(error):
                shown = type(result).__name__
                raise InputError(f"This {shown} chart has no `{name}`. Leave it out.") from None
        raise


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
