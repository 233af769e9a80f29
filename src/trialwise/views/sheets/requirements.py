"""A requirement in words, and a candidate's figures on it, in the units of its metric."""

import math

from trialwise.grammar import ORDER
from trialwise.study.frames import Row
from trialwise.views.numbers import number
from trialwise.views.sheets.study import Sheet

_TIMES = "\N{MULTIPLICATION SIGN}"


def in_words(sheet: Sheet, row: Row) -> str:
    """Such as `alert below 30%`, or `success no more than 2 points below v1`."""
    metric, limit, below = sheet.metric(row["metric"]), row["limit"], row["below"]
    side = "below" if below else "above"
    if ORDER.findall(row["requirement"])[-1] not in ("<", ">"):  # Earlier signs are the metric's.
        side = f"at or {side}"
    if not row["scale"]:
        return f"{metric.name} {side} {metric.scale.amount(limit, 9)}"
    factor = f"{number(row['scale'], 9)} {_TIMES} " * (row["scale"] != 1)
    reference = factor + sheet.name(sheet.baseline)
    if not limit:
        return f"{metric.name} {side} {reference}"
    extent = "no more than" if (limit > 0) == below else "at least"
    offset = f"{metric.gap(limit, 9)} {'above' if limit > 0 else 'below'}"
    return f"{metric.name} {extent} {offset} {reference}"


def headroom(row: Row, value: float) -> float:
    """How far a value is on the right side of the limit."""
    return float(row["limit"] - value if row["below"] else value - row["limit"])


def deciding_bound(sheet: Sheet, row: Row) -> float | None:
    """None if there is none, or if it clears the limit and yet settles nothing."""
    bound: float | None = row["typical_bound" if sheet.analysis.options.assume_typical else "bound"]
    if bound is None or math.isinf(bound):
        return None
    return None if row["verdict"] == "undecided" and headroom(row, bound) > 0 else bound


def looks_broken(row: Row) -> bool:
    """Whether it is undecided, with the estimate on the wrong side of the limit."""
    known = row["estimate"] is not None
    return known and row["verdict"] == "undecided" and headroom(row, row["estimate"]) < 0


def figures(sheet: Sheet, row: Row) -> tuple[str, str]:
    """The estimate and the deciding bound, with digits enough to tell the bound from the limit.

    Against the baseline both are given as headroom. The bound is empty if there is none.
    """
    metric, bound = sheet.metric(row["metric"]), deciding_bound(sheet, row)

    def shown(value: float | None, digits: int) -> str:
        if value is None or not row["scale"]:
            return metric.scale.amount(value, digits)
        room = headroom(row, value)
        return f"{metric.gap(room, digits)} {'short' if room < 0 else 'to spare'}"

    least = 2 if row["scale"] else 3
    estimate = shown(row["estimate"], least)
    if not row["scale"] and row["estimate"] is not None:
        as_in_tables = metric.scale.with_unit(metric.value(row["candidate"]))
        estimate = as_in_tables if as_in_tables != shown(row["limit"], least) else estimate
    if bound is None:
        return estimate, ""
    digits = next((n for n in range(least, 9) if shown(bound, n) != shown(row["limit"], n)), 9)
    if row["scale"]:
        side = "at best" if row["verdict"] == "violated" else "at worst"
    elif row["verdict"] == "undecided":
        side = "could be"
    else:
        side = "at most" if row["below"] == (row["verdict"] == "met") else "at least"
    return estimate, f"{side} {shown(bound, digits)}"


def status(row: Row) -> str:
    """The verdict, or "likely, but not shown" for an undecided one whose typical bound clears."""
    return "likely, but not shown" if row["likely"] else str(row["verdict"])
