"""An analysis arranged for reading: rows by name, candidates in order, figures in their units."""

import math
import os
import re
from dataclasses import dataclass
from functools import cached_property

import polars as pl

from trialwise.metrics import Measure
from trialwise.study.analysis import WORST_FIRST, Analysis
from trialwise.study.comparisons import MOST_IN_PAIRS
from trialwise.study.frames import Row
from trialwise.views import numbers
from trialwise.views.document import Cell
from trialwise.words import plural

OPPOSITE = {"better": "worse", "worse": "better"}


def _shared_start(texts: list[str]) -> str:
    return os.path.commonprefix(texts)  # noqa: RUF071 (characters are what is wanted)


@dataclass(frozen=True)
class MetricSheet:
    """What an analysis found on one metric."""

    analysis: Analysis
    measure: Measure

    @property
    def text(self) -> str:
        return self.measure.text

    @property
    def percent(self) -> bool:
        return self.measure.kind == "probability"

    @property
    def direction(self) -> str:
        return {True: "higher is better", False: "lower is better", None: ""}[self.measure.maximize]

    def rows(self, frame: str) -> list[Row]:
        """This metric's rows of one of the analysis's frames."""
        found: pl.DataFrame = getattr(self.analysis, frame)
        return found.filter(pl.col("metric") == self.text).to_dicts()

    @cached_property
    def estimates(self) -> dict[str, Row]:
        """By candidate: the best first, and of equals the pick and then the most tested."""
        sign = -1 if self.measure.maximize else 1
        rows, picked = self.rows("estimates"), self.analysis.selection["pick"].to_list()
        # Among more, the first by name has to lead: it is the one that the others were tested on.
        if len(rows) <= MOST_IN_PAIRS:
            rows.sort(key=lambda row: (row["candidate"] not in picked, -(row["size"] or 0)))
        rows.sort(key=lambda row: math.inf if row["estimate"] is None else sign * row["estimate"])
        return {row["candidate"]: row for row in rows}

    @cached_property
    def comparisons(self) -> dict[tuple[str, str], Row]:
        return {(row["a"], row["b"]): row for row in self.rows("comparisons")}

    @property
    def leader(self) -> str:
        return next(iter(self.estimates))

    @property
    def tied(self) -> bool:
        """Whether another candidate has the very estimate of the leader."""
        best, *others = (row["estimate"] for row in self.estimates.values())
        return best in others

    @property
    def contenders(self) -> list[str]:
        return [name for name, row in self.estimates.items() if row["contender"]]

    def verdict(self, a: str, b: str) -> str:
        """Of a against b: from their comparison, or else from their group letters."""
        if row := self.comparisons.get((a, b)):
            return str(row["verdict"])
        if row := self.comparisons.get((b, a)):
            return str(OPPOSITE.get(row["verdict"], row["verdict"]))
        ours, theirs = self.estimates[a], self.estimates[b]
        if ours["group"] and theirs["group"] and set(ours["group"]).isdisjoint(theirs["group"]):
            higher = ours["estimate"] > theirs["estimate"]
            return "better" if higher == self.measure.maximize else "worse"
        return "undecided"

    def number(self, value: float | None) -> str:
        return numbers.number(value, percent=self.percent)

    def cell(self, row: Row, column: str = "estimate") -> Cell:
        """A row's figure and interval."""
        return numbers.estimate(row[column], row["low"], row["high"], percent=self.percent)

    def value(self, name: str) -> str:
        """A candidate's estimate, to the digits that the tables show."""
        return self.cell(self.estimates[name]).text

    def difference(self, row: Row) -> Cell:
        """In percentage points, for a probability."""
        scale = 100 if self.percent else 1
        value, low, high = (row[key] and scale * row[key] for key in ("difference", "low", "high"))
        return numbers.estimate(value, low, high)

    def gap(self, size: float) -> str:
        """The size of a difference, with its unit."""
        return (
            f"{numbers.number(100 * size, 2)} points" if self.percent else numbers.number(size, 2)
        )

    def tally(self, name: str) -> str:
        """The raw counts behind an estimate, and those that are lacking: `95/100, 3 empty`."""
        row, parts = self.estimates[name], []
        if row["events"] is not None:
            joint = "/" if self.percent else " in "
            parts.append(numbers.number(row["events"]) + joint + numbers.number(row["size"]))
        elif self.measure.conditional:
            parts.append(f"n={row['n']:,}")
        parts += [f"{row[lack]:,} {lack}" for lack in ("empty", "absent") if row[lack]]
        return ", ".join(parts)

    def more(self, needed: float) -> str:
        """Further testing, rounded up to two digits since it is a forecast."""
        step = 10 ** (math.floor(math.log10(needed)) - 1)
        amount = numbers.number(math.ceil(needed / step - 1e-9) * step)
        if self.measure.kind in ("rate", "ratio"):
            return f"{amount} more units of exposure"
        return f"{amount} more {plural('trial', needed)}"


@dataclass(frozen=True)
class Sheet:
    """An analysis, metric by metric."""

    analysis: Analysis

    @cached_property
    def metrics(self) -> dict[str, MetricSheet]:
        return {
            measure.text: MetricSheet(self.analysis, measure) for measure in self.analysis.measures
        }

    def metric(self, text: str) -> MetricSheet:
        """Also for a weighted sum or the mean behind a statistic, which have no estimates."""
        return self.metrics.get(text) or MetricSheet(self.analysis, Measure(text, "mean", None))

    @cached_property
    def selection(self) -> Row:
        return next(self.analysis.selection.iter_rows(named=True), {})

    @cached_property
    def objectives(self) -> list[MetricSheet]:
        """The metrics to maximize or minimize, starting with the one that is picked by."""
        directed = [m for m in self.metrics.values() if m.measure.maximize is not None]
        return sorted(directed, key=lambda metric: metric.text != self.selection.get("metric"))

    @property
    def first(self) -> MetricSheet:
        return [*self.objectives, *self.metrics.values()][0]

    @cached_property
    def candidates(self) -> list[str]:
        """Best first, on the first metric."""
        return list(self.first.estimates)

    @property
    def baseline(self) -> str | None:
        name = self.analysis.options.baseline
        return name if name in self.first.estimates else None

    @property
    def pick(self) -> str | None:
        return self.selection.get("pick")

    @cached_property
    def focus(self) -> str:
        """The candidate that a reader most wants to hear about."""
        names = [self.pick or self.selection.get("closest"), *self.candidates]
        return next((n for n in names if n not in (None, self.baseline)), None) or self.first.leader

    @cached_property
    def frontier(self) -> dict[str, Row]:
        return {row["candidate"]: row for row in self.analysis.frontier.iter_rows(named=True)}

    @property
    def has_frontier(self) -> bool:
        return len(self.objectives) > 1 and len(self.candidates) > 1

    @property
    def has_intervals(self) -> bool:
        return bool(self.analysis.estimates["low"].count())

    @cached_property
    def compliance(self) -> dict[str, str]:
        """Each candidate's worst verdict on the requirements."""
        pairs = self.analysis.requirements.select("candidate", "verdict").rows()
        return dict(sorted(pairs, key=lambda pair: -WORST_FIRST.index(pair[1])))

    @property
    def level(self) -> str:
        return numbers.confidence(self.analysis.options.level)

    def in_order(self, rows: list[Row]) -> list[Row]:
        """Rows by candidate, starting with the one in focus."""
        places = {name: place for place, name in enumerate(self.candidates)} | {self.focus: -1}
        return sorted(rows, key=lambda row: places[row["candidate"]])

    @cached_property
    def _stem(self) -> str:
        """The start that all names share, if it is long, up to a slash or else a word's end."""
        shared = _shared_start([name[:-1] for name in self.candidates])
        stem = re.match(r".{16,}[/\\]|.{16,}[\W_]", shared)
        return stem[0] if stem and len(self.candidates) > 1 else ""

    def short(self, text: str) -> str:
        """A sentence or label without the long start that all candidates' names share."""
        gap = "" if self._stem[-1:] in "/\\" else "…"
        return text.replace(self._stem, gap)

    @cached_property
    def folder(self) -> str:
        """The folder that holds all inputs."""
        paths = [source["path"] for source in self.analysis.provenance["inputs"]]
        return "".join(_shared_start(paths).rpartition(os.sep)[:2])

    def trial(self, text: str) -> str:
        """A trial's name. Where that is a file and line, without the folder of all inputs."""
        return text.removeprefix(self.folder)

    @property
    def unnamed(self) -> bool:
        """Whether the table has no candidate column, and so one candidate called `all`."""
        return self.candidates == ["all"]

    def name(self, candidate: str) -> str:
        """A candidate in a sentence."""
        return "the system" if self.unnamed else self.short(candidate)
