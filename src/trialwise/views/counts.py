"""The reports that need no table: a bound from a count, and the plan of a test."""

from trialwise.stats.counts import Bound
from trialwise.stats.planning.records import Plan
from trialwise.views.document import Cell, Document, Finding, Table
from trialwise.views.numbers import Scale, confidence, count, number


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
    level, quantity = confidence(bound.level), "rate" if bound.rate else "probability"
    size = f"an exposure of {bound.size:,.10g}" if bound.rate else count(bound.size, "trial")
    scale = Scale.of(quantity, [bound.estimate or bound.upper, bound.against])
    figures = (scale.cell(end) for end in (bound.estimate, bound.lower, bound.upper))
    interval = Cell(f"{scale.number(bound.low, 4)} to {scale.number(bound.high, 4)}")
    rows = [[Cell(quantity, scale.unit), *figures, interval]]
    verdict = [Finding(f"With {level} confidence, the {quantity} is {_claim(bound, scale)}.")]
    caveats = [
        f"This takes {'events' if bound.rate else 'trials'} to be independent. If they share "
        "vehicles, seeds or scenarios, give the table to trialwise report, with --cluster.",
        "It also takes the size of the test as fixed beforehand. If you stopped once the numbers "
        "looked good, use trialwise check --sequential.",
    ]
    if bound.ratios:
        rows.append([Cell("ratio to benchmark"), *map(Scale().cell, bound.ratios), Cell("")])
        verdict[:0] = _against(bound, quantity, scale, bound.ratios)
    if bound.ratios and bound.against_low == bound.against_high:
        caveats.append(
            "The benchmark is taken as exact. If it has an interval of its own, give that, as in "
            "--against LOW,HIGH."
        )
    method = "Garwood" if bound.rate else "Clopper-Pearson"
    table = Table(
        ["quantity", "observed", "at least", "at most", "two-sided interval"],
        rows,
        f"Exact {method} bounds. 'At least' and 'at most' each hold at {level} alone.",
    )
    title = f"{count(bound.events, 'event')} in {size}"
    return Document(title=title, verdict=verdict, summary=[table], caveats=caveats)


def _claim(bound: Bound, scale: Scale) -> str:
    """The side that people ask about: the upper one, unless most trials were events."""
    mostly_events = not bound.rate and bound.estimate > 0.5
    if bound.verdict == "above" or (bound.verdict != "below" and mostly_events):
        return f"at least {scale.amount(bound.lower, 4)}"
    most = f"at most {scale.amount(bound.upper, 4)}"
    if bound.upper >= 0.01:
        return most
    return f"{most}, or about 1 in {number(float(f'{1 / bound.upper:.3g}'))}"


def _against(
    bound: Bound, quantity: str, scale: Scale, ratios: tuple[float, float, float]
) -> list[Finding]:
    ends = dict.fromkeys(scale.number(end, 6) for end in (bound.against_low, bound.against_high))
    benchmark = f"the benchmark of {scale.with_unit(' to '.join(ends))}"
    observed, least, most = map(number, ratios)
    text = f"The {quantity} is {bound.verdict} {benchmark}."
    reach = f"is at most {most}" if bound.verdict == "below" else f"is at least {least}"
    if bound.verdict == "undecided":
        text = f"Undecided: the {quantity} could be on either side of {benchmark}."
        reach = f"could be {least} to {most}"
    return [
        Finding(text, tone="open" if bound.verdict == "undecided" else "plain"),
        Finding(f"It was observed at {observed} times the benchmark, and {reach} times."),
    ]
