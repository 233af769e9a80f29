"""The reports that need no table: a bound from a count, and the plan of a test."""

from trialwise.stats.counts import Bound
from trialwise.stats.planning.records import Plan
from trialwise.views.document import Document, Finding, Table
from trialwise.views.numbers import confidence, count, number


def document(result: Bound | Plan) -> Document:
    """The answer in a sentence, then what it rests on."""
    return _bound(result) if isinstance(result, Bound) else _plan(result)


def _plan(plan: Plan) -> Document:
    headline, *details = str(plan).splitlines()
    return Document(
        title="How much testing it takes",
        verdict=[Finding(headline)],
        summary=details,
    )


def _bound(bound: Bound) -> Document:
    level = confidence(bound.level)
    size = f"an exposure of {bound.size:,.10g}" if bound.rate else count(bound.size, "trial")
    ends = (bound.estimate, bound.lower, bound.upper, bound.low, bound.high)
    rows = [[_quantity(bound), *_cells(ends, percent=not bound.rate)]]
    verdict = [Finding(f"With {level} confidence, the {_quantity(bound)} is {_claim(bound)}.")]
    if bound.against is not None:
        rows.append(["ratio to benchmark", *_cells(tuple(end / bound.against for end in ends))])
        verdict.insert(0, _against(bound, bound.against))
    method = "Garwood" if bound.rate else "Clopper-Pearson"
    caveats = [
        f"This takes {'events' if bound.rate else 'trials'} to be independent. If they share "
        "vehicles, seeds or scenarios, give the table to trialwise report, with --cluster.",
        "It also takes the size of the test as fixed beforehand. If you stopped once the numbers "
        "looked good, use trialwise check --sequential.",
    ]
    if bound.against is not None:
        caveats.append(
            "The benchmark is taken as exact. If it is itself a small count, put both counts in a "
            "table and compare them with trialwise report."
        )
    return Document(
        title=f"{count(bound.events, 'event')} in {size}",
        verdict=verdict,
        summary=[
            Table(
                ["", "observed", "at least", "at most", "two-sided interval"],
                rows,
                f"Exact {method} bounds. 'At least' and 'at most' each hold at {level} alone.",
            )
        ],
        caveats=caveats,
    )


def _quantity(bound: Bound) -> str:
    return "rate" if bound.rate else "probability"


def _cells(ends: tuple[float, ...], *, percent: bool = False) -> list[str]:
    *values, low, high = (number(end, 4, percent=percent) for end in ends)
    return [*values, f"{low} to {high}"]


def _claim(bound: Bound) -> str:
    """The side that people ask about: the upper one, unless most trials were events."""
    mostly_events = not bound.rate and bound.estimate > 0.5
    if bound.verdict == "above" or (bound.verdict != "below" and mostly_events):
        return f"at least {number(bound.lower, 4, percent=not bound.rate)}"
    most = f"at most {number(bound.upper, 4, percent=not bound.rate)}"
    if bound.upper >= 0.01:
        return most
    return f"{most}, or about 1 in {number(float(f'{1 / bound.upper:.3g}'))}"


def _against(bound: Bound, against: float) -> Finding:
    benchmark = f"the benchmark of {number(against, 6, percent=not bound.rate)}"
    ratio = f"It was observed at {number(bound.estimate / against)} times the benchmark"
    if bound.verdict == "undecided":
        reach = f"{number(bound.lower / against)} to {number(bound.upper / against)} times"
        text = f"Undecided: the {_quantity(bound)} could be on either side of {benchmark}."
        return Finding(text, f"{ratio}, and could be {reach}.", "open")
    side, end = ("most", bound.upper) if bound.verdict == "below" else ("least", bound.lower)
    return Finding(
        f"The {_quantity(bound)} is {bound.verdict} {benchmark}.",
        f"{ratio}, and is at {side} {number(end / against)} times.",
    )
