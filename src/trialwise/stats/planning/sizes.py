"""How much testing a claim will take, before any trial is run."""

import math
from dataclasses import replace
from functools import partial

from scipy import special

from trialwise.errors import InputError
from trialwise.stats.planning.power import (
    Demonstration,
    fisher_power,
    mcnemar_power,
    poisson_power,
    smallest,
    t_power,
    worst_case_power,
)
from trialwise.stats.planning.records import Plan, Request
from trialwise.stats.planning.sequential import Power, limit_power, plan_sequential, score_power
from trialwise.stats.quantiles import beta_hdi, gamma_hdi


def plan(
    *,
    below: float | None = None,
    above: float | None = None,
    within: float | None = None,
    against: float | None = None,
    expect: float | None = None,
    rate: bool = False,
    sd: float | None = None,
    failures: int | None = None,
    relative: bool = False,
    discordant: float | None = None,
    correlation: float | None = None,
    span: tuple[float, float] | None = None,
    assume_typical: bool = False,
    sequential: bool = False,
    budget: int | None = None,
    power: float | None = None,
    level: float = 0.95,
) -> Plan:
    """Find the trials or exposure needed to meet a limit, reach a precision or tell two apart.

    Give one of `below`, `above`, `within` and `against`. The quantity is a probability, unless
    `rate` makes it events per exposure or `sd` makes it a mean.

    Parameters
    ----------
    below
        Show that the quantity is below this limit.
    above
        Show that the quantity is above this limit.
    within
        Estimate the quantity to plus or minus this much.
    against
        Tell a candidate at `expect` from another whose true value is this.
    expect
        The value that you believe to be true.
    rate
        The quantity is events per exposure, and the answer is an exposure.
    sd
        The quantity is a mean, and one trial has this standard deviation.
    failures
        With a limit and no `expect`: how many failures the test may see. Default: none.
    relative
        Read `within` as a share of `expect`: 0.2 is 20%.
    discordant
        For paired probabilities: the share of scenarios on which the two candidates disagree.
    correlation
        For paired candidates: the correlation of their results on the same scenario.
    span
        For a mean against a limit: the least and greatest value that a trial can take.
    assume_typical
        For a mean against a limit: plan for the t test, as `analyze` does with this option, and not
        for the worst-case bound.
    sequential
        Look after every trial and stop at the verdict. The size is then the budget for `analyze`.
    budget
        The same, with the budget given: find its power, and the trials to expect.
    power
        The chance that the test succeeds if `expect` is true. Default: 0.8.
    level
        Confidence. Limits are one-sided; precision and comparisons are two-sided.

    Returns
    -------
    Plan
        The size, the test it is for, and what it assumes.

    Notes
    -----
    Sizes come from the exact power of the binomial, Poisson, Fisher, McNemar or t test, or
    from the worst-case bound that decides a requirement on a mean. The normal approximation of
    textbooks, which often asks for too little, is given beside them. Trials must be independent:
    repeats within a seed, vehicle or scenario count for less than one each.

    An analysis compares counts by tests a little stronger than Fisher's and McNemar's, so those
    sizes err on the large side. Power rises in a sawtooth for counts, so a slightly larger test can
    have slightly less. Above 500 expected events per candidate, Fisher's power comes from a
    continuity-corrected normal formula.

    A precision for a probability with no `expect` is planned at 0.5, where intervals are widest. A
    sequential plan's power and mean size come from a Gaussian approximation, good to a few percent;
    for a rate, it assumes 100 rows of equal exposure.

    Examples
    --------
    >>> plan(below=0.01).needed
    299
    >>> round(plan(below=1.09e-8, rate=True).needed / 1e6, 2)
    274.84
    >>> plan(expect=0.8, against=0.7, discordant=0.2).headline
    'It takes 168 shared scenarios to tell 0.8 from 0.7, at 95% confidence.'

    References
    ----------
    Chow, Shao and Wang (2008), Sample Size Calculations in Clinical Research, 2nd edition.

    Kalra and Paddock (2016), Driving to safety: how many miles of driving would it take to
    demonstrate autonomous vehicle reliability?
    """
    request = Request(**locals())
    if within is not None:
        return _precision(request, within)
    if against is not None:
        fixed, alpha = _comparison(request, against), (1 - level) / 2
    else:
        fixed, alpha = _limit(request, request.limit), 1 - level
    if not (sequential or budget):
        return fixed
    return plan_sequential(request, fixed, _power_of_one_look(request), alpha)


def _power_of_one_look(request: Request) -> Power:
    expect, sd = request.expect, request.sd
    if expect is None:
        failing, failures = request.failing(request.limit), int(request.failures or 0)
        return lambda n, alpha: n >= Demonstration.of(failing, failures, request.rate, alpha).size
    if request.against is None and sd:
        return partial(_mean_power, request, expect, sd)
    if request.against is None:
        limit, truth = request.failing(request.limit), request.failing(expect)
        return partial(limit_power, limit=limit, truth=truth, rate=request.rate)
    low, high = sorted((expect, request.against or 0.0))
    gap, variance = high - low, _variance_of_difference(request, high, low)
    if sd:
        groups = 1 if request.paired else 2
        return lambda n, alpha: (
            t_power(gap * math.sqrt(n / variance), groups * (n - 1), alpha) * (n > 1)
        )
    if request.rate:
        return lambda n, alpha: poisson_power(n * high, n * low, alpha)
    null = variance + gap**2 * (1 if request.paired else 0.5)
    return partial(score_power, gap=gap, null=null, variance=variance, paired=request.paired)


def _mean_power(request: Request, expect: float, sd: float, n: float, alpha: float) -> float:
    """Power of the bound that decides a requirement on a mean."""
    gap, is_below = abs(request.limit - expect) / sd, request.above is None
    if n < 2:
        return 0.0
    if request.assume_typical:
        return t_power(gap * math.sqrt(n), n - 1, alpha)
    worst = abs(request.span[is_below] - expect) / sd if request.span else None
    floor = expect / sd if not is_below and expect > 0 else None
    return worst_case_power(round(n), gap, alpha, worst, floor)


def _limit(request: Request, limit: float) -> Plan:
    side = "below" if request.above is None else "above"
    goal = f"show that the {request.quantity} is {side} {limit:.10g}"
    alpha = 1 - request.level
    if request.expect is None:
        test = _demonstration(request, limit, int(request.failures or 0))
        return request.plan(
            test.size, goal, f"exact {request.count_model} bound", failures=test.failures
        )
    expect = request.expect
    gap = limit - expect if side == "below" else expect - limit
    if gap <= 0:
        raise InputError(
            f"`expect={expect:g}` is not {side} {limit:g}, so no amount of testing would show it."
        )
    textbook = _normal_size(request, request.variance(expect), gap, alpha)
    if sd := request.sd:
        n, power = request.size_for_power(lambda n: _mean_power(request, expect, sd, n, alpha), 2)
        method = "one-sided t test" if request.assume_typical else "worst-case bound"
        return request.plan(n, goal, method, power=power, approximation=textbook)
    failing = request.failing(expect)
    allowed, power = request.size_for_power(
        lambda k: _demonstration(request, limit, k).chance(failing), 0
    )
    return request.plan(
        _demonstration(request, limit, allowed).size,
        goal,
        f"exact {request.count_model} bound",
        failures=allowed,
        power=power,
        approximation=textbook,
    )


def _demonstration(request: Request, limit: float, failures: int) -> Demonstration:
    return Demonstration.of(request.failing(limit), failures, request.rate, 1 - request.level)


def _precision(request: Request, within: float) -> Plan:
    level = request.level
    expect = 0.5 if request.expect is None else request.expect  # the hardest probability
    reach = within * abs(expect) if request.relative else within
    step = (expect + reach) / reach**2 / 1e6 if request.rate else 1

    def half_width(n: float) -> float:
        if request.sd:
            return float(special.stdtrit(n - 1, (1 + level) / 2) * request.sd / math.sqrt(n))
        if request.rate:
            low, high = gamma_hdi(level, 1 + expect * n)
            return float(high - low) / n / 2
        low, high = beta_hdi(level, 1 + expect * n, 1 + (1 - expect) * n)
        return float(high - low) / 2

    size = step * smallest(lambda n: half_width(n * step) <= reach, 2)
    textbook = request.variance(expect) * (special.ndtri((1 + level) / 2) / reach) ** 2
    goal = f"estimate the {request.quantity} to within {reach:.6g}"
    method = "t interval" if request.sd else "highest-density interval"
    if not request.sd:
        request = replace(request, expect=expect)
    return request.plan(size, goal, method, approximation=textbook)


def _comparison(request: Request, against: float) -> Plan:
    assert request.expect is not None
    low, high = sorted((request.expect, against))
    if low == high:
        raise InputError(f"`expect` and `against` are both {low:g}. Give values that differ.")
    gap, alpha = high - low, (1 - request.level) / 2
    variance = _variance_of_difference(request, high, low)
    step, least = 1.0, 2
    if request.sd:
        method, groups = ("paired t test", 1) if request.paired else ("t test", 2)
        n, power = request.size_for_power(
            lambda n: t_power(gap * math.sqrt(n / variance), groups * (n - 1), alpha), least
        )
    elif request.rate:
        method, step = "exact conditional test", variance / gap**2 / 1e4
        n, power = request.size_for_power(
            lambda n: poisson_power(n * step * high, n * step * low, alpha), least
        )
    elif request.paired:
        method, differ = "McNemar's exact test", min(max(variance + gap**2, gap), 1)
        n, power = request.size_for_power(
            lambda n: mcnemar_power(n, (differ + gap) / 2, (differ - gap) / 2, alpha), least
        )
    else:
        method = "Fisher's exact test"
        n, power = request.size_for_power(lambda n: fisher_power(n, high, low, alpha), least)
    textbook = _normal_size(request, variance, gap, alpha)
    goal = f"tell {request.expect:.10g} from {against:.10g}"
    return request.plan(n * step, goal, method, power=power, approximation=textbook)


def _variance_of_difference(request: Request, high: float, low: float) -> float:
    """The variance of the difference between one trial of each candidate."""
    first, second, gap = request.variance(high), request.variance(low), high - low
    variance = first + second - 2 * (request.correlation or 0) * math.sqrt(first * second)
    if request.sd or not request.paired:
        return variance
    differ = variance + gap**2 if request.discordant is None else request.discordant
    most = min(high + low, 2 - high - low)
    if not gap * (1 - 1e-9) <= differ <= most * (1 + 1e-9):
        raise InputError(
            f"Candidates at {high:g} and {low:g} disagree on {gap:.3g} to {most:.3g} of scenarios, "
            f"but this pairing means {differ:.3g}. Give a `discordant` share in that range."
        )
    return max(differ - gap**2, 0)


def _normal_size(request: Request, variance: float, gap: float, alpha: float) -> float:
    return float(
        variance * ((special.ndtri(request.target_power) - special.ndtri(alpha)) / gap) ** 2
    )
