"""Who is ahead on one metric, in sentences that claim no more than the verdicts do."""

from trialwise.study.frames import Row
from trialwise.views.analysis.sheet import OPPOSITE, MetricSheet, Sheet
from trialwise.views.document import TONES, Finding, Tone
from trialwise.views.numbers import count, estimate, number, phrase
from trialwise.words import listing, sentences


def standing(sheet: Sheet, metric: MetricSheet) -> Finding:
    """One finding for the metric, whatever the number of candidates."""
    rows = metric.estimates
    if rows[metric.leader]["estimate"] is None:
        return Finding(f"There is no value of {metric.text}.", tone="open")
    if len(rows) == 1:
        return _alone(sheet, metric)
    if all(row["low"] is None and row["high"] is None for row in rows.values()):
        text = f"{leads(metric)}, with {metric.value(metric.leader)}."
        return Finding(text, "The trials show no spread, so there is no verdict.", "open")
    if len(rows) == 2 and metric.comparisons:
        return _pair(metric, *metric.comparisons.values())
    field = _field(metric)
    if sheet.baseline is None:
        return field
    text, tone = _against_baseline(metric, sheet.baseline)
    return Finding(text, sentences(field.text, _open_with_baseline(metric)), tone)


def leads(metric: MetricSheet) -> str:
    """That the leader has the best estimate, which is no verdict."""
    return f"{metric.leader} {'ties for the lead' if metric.tied else 'leads'} on {metric.text}"


def _alone(sheet: Sheet, metric: MetricSheet) -> Finding:
    cell = metric.cell(metric.estimates[metric.leader])
    detail = f"The {sheet.level} interval is {cell.note}." if cell.note else "It has no interval."
    return Finding(f"The estimate of {metric.text} is {cell.text}.", detail)


def _pair(metric: MetricSheet, row: Row) -> Finding:
    a, b, verdict = row["a"], row["b"], row["verdict"]
    if verdict in OPPOSITE:
        text = f"{a} is {verdict} than {b} on {metric.text}."
    elif verdict == "equivalent":
        text = f"{a} and {b} are equivalent on {metric.text}{_within(metric)}."
    else:
        text = f"These trials cannot tell {a} and {b} apart on {metric.text}."
    detail = sentences(_size(metric, row), _induced(row), _reach(metric, row))
    return Finding(text, detail, TONES[verdict])


def _size(metric: MetricSheet, row: Row) -> str:
    """A ratio suits what is rare or counted per exposure; a difference suits the rest."""
    values = f"{metric.value(row['a'])} against {metric.value(row['b'])}"
    if row["difference"] is None:
        return f"{values}, with no trials to compare them on."
    rare = metric.percent and (metric.estimates[row["b"]]["estimate"] or 0) < 0.05
    shown = row["verdict"] in OPPOSITE and None not in (row["ratio"], row["ratio_low"])
    if shown and (rare or metric.measure.kind == "rate"):
        ratio = estimate(row["ratio"], row["ratio_low"], row["ratio_high"])
        return f"{values}: a ratio of {phrase(ratio)}."
    cell = metric.difference(row)
    interval = f" ({cell.note})" if cell.note else ""
    shared = " on the trials in common" if _differs_from_estimates(metric, row) else ""
    return f"{values}: a difference of {cell.text}{' points' * metric.percent}{interval}{shared}."


def _differs_from_estimates(metric: MetricSheet, row: Row) -> bool:
    a, b = (metric.estimates[row[side]]["estimate"] for side in "ab")
    return bool(abs(a - b - row["difference"]) > 0.01 * abs(row["difference"]) + 1e-12)


def _induced(row: Row) -> str:
    if not (row["induced"] and row["ratio"]):
        return ""
    share = number(min(row["induced"] / row["ratio"], 1), 2, percent=True)
    return (
        f"{share} of its failures are induced: they come in scenarios where {row['b']} did not "
        f"fail ({number(row['induced'], 2)} of a failure ratio of {number(row['ratio'])})."
    )


def _reach(metric: MetricSheet, row: Row | None) -> str:
    """What an undecided comparison could have shown, and what would settle it."""
    if not row or not row["detectable"]:
        return ""
    return sentences(
        f"A difference under {metric.gap(row['detectable'])} could well have been missed.",
        row["needed"] and f"About {metric.more(row['needed'])} of each would probably settle it.",
    )


def _within(metric: MetricSheet) -> str:
    return f", to within {metric.gap(metric.analysis.options.margin[metric.text])}"


def _field(metric: MetricSheet) -> Finding:
    """Who could still be best, among three or more."""
    leader, others = metric.leader, list(metric.estimates)[1:]
    verdicts = {name: metric.verdict(leader, name) for name in others}
    beaten = [name for name in others if verdicts[name] == "better"]
    rivals = [name for name in metric.contenders if name != leader]
    score = f"{leader} is at {phrase(metric.cell(metric.estimates[leader]))}"
    if beaten == others:
        detail = f"{score}, and the next is {others[0]} at {metric.value(others[0])}."
        text = f"{leader} is better than every other candidate on {metric.text}."
        return Finding(text, detail, "good")

    tone: Tone = "open"
    if not rivals:
        text, tone = f"Only {leader} could still be best on {metric.text}.", "plain"
    elif all(verdicts[name] == "equivalent" for name in rivals):
        text, tone = f"{leads(metric)}, and is equivalent to {listing(rivals)}", "plain"
        text += f"{_within(metric)}."
    elif rivals == others:
        text = f"No candidate is shown to be better than another on {metric.text}."
    elif metric.tied or leader not in metric.contenders:
        text = f"The best on {metric.text} could be {listing(metric.contenders, word='or')}."
    else:
        text = f"{leads(metric)}, but the best could still be {listing(rivals, 4, 'or')}."
    closest = metric.comparisons.get((leader, others[0])) or metric.comparisons.get(
        (others[0], leader)
    )
    detail = f"{score}, and is better than {listing(beaten, 4)}." if beaten else f"{score}."
    if closest and closest["detectable"]:
        gap = metric.gap(closest["detectable"])
        detail += f" A difference from {others[0]} under {gap} could well have been missed."
    return Finding(text, detail, tone)


def _against_baseline(metric: MetricSheet, baseline: str) -> tuple[str, Tone]:
    groups: dict[str, list[str]] = {"better": [], "worse": [], "equivalent": [], "undecided": []}
    for (name, _), row in metric.comparisons.items():
        groups[row["verdict"]].append(name)
    groups = {verdict: names for verdict, names in groups.items() if names}
    clauses = [
        f"{who(names, len(metric.comparisons))} {'is' if len(names) == 1 else 'are'} {verdict}"
        for verdict, names in groups.items()
    ]
    tone = TONES[next(iter(groups))] if len(groups) == 1 else "plain"
    return f"On {metric.text}, against {baseline}: {'; '.join(clauses)}.", tone


def _open_with_baseline(metric: MetricSheet) -> str:
    """The undecided comparison that is nearest to being settled."""
    undecided = [row for row in metric.comparisons.values() if row["detectable"]]
    if not undecided:
        return ""
    row = min(undecided, key=lambda row: row["needed"] or float("inf"))
    reach = _reach(metric, row)
    return f"For {row['a']} against {row['b']}, a{reach.removeprefix('A')}"


def who(names: list[str], among: int) -> str:
    """A few candidates by name, and more by their number."""
    if len(names) == among > 2:
        return f"all {among:,} candidates"
    return listing(names) if len(names) <= 3 else count(len(names), "candidate")
