"""One metric's estimates, laid out as candidates by tasks."""

from collections import Counter
from dataclasses import dataclass

from trialwise.study.frames import Row
from trialwise.views.sheets.metric import MetricSheet

ARROWS = {"better": "▲", "worse": "▼"}
_MOST_CANDIDATES = 12
"""Columns of the table, so that it fits a page."""


@dataclass(frozen=True)
class TaskGrid:
    """The leading candidates, on every task."""

    reference: str | None
    """The candidate that the verdicts are against."""
    candidates: list[str]
    tasks: list[str]
    """In order of how many overall verdicts they depart from."""
    rows: dict[tuple[str, str], Row]
    """By task and candidate."""

    @classmethod
    def of(cls, metric: MetricSheet) -> "TaskGrid":
        rows = metric.rows("tasks")
        reference = next((row["against"] for row in rows if row["against"]), None)
        names = sorted(metric.estimates, key=lambda name: name != reference)[:_MOST_CANDIDATES]
        rows = [row for row in rows if row["candidate"] in names]
        departures = Counter(
            row["task"]
            for row in rows
            if row["verdict"] in ARROWS
            and row["verdict"] != metric.verdict(row["candidate"], row["against"])
        )
        tasks = sorted({row["task"] for row in rows}, key=lambda task: (-departures[task], task))
        return cls(reference, names, tasks, {(row["task"], row["candidate"]): row for row in rows})
