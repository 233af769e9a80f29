"""An analysis as a whole: its candidates in order, and the part that each plays."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from itertools import takewhile

from trialwise.metrics import Measure
from trialwise.study.analysis import WORST_FIRST, Analysis
from trialwise.study.frames import Row
from trialwise.views import numbers
from trialwise.views.sheets.metric import MetricSheet
from trialwise.words import listing


def shared_start(texts: list[str]) -> str:
    """The longest prefix of all the texts."""
    shared = takewhile(lambda letters: len(set(letters)) == 1, zip(*texts, strict=False))
    return "".join(letters[0] for letters in shared)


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
        """The metric that decides: the first objective, or else the first metric."""
        return [*self.objectives, *self.metrics.values()][0]

    @property
    def metrics_in_order(self) -> list[MetricSheet]:
        """All metrics, starting with the one that decides."""
        return [self.first, *(m for m in self.metrics.values() if m is not self.first)]

    @cached_property
    def candidates(self) -> list[str]:
        """Best first, on the first metric."""
        return list(self.first.estimates)

    @cached_property
    def by_standing(self) -> list[str]:
        """The pick and its rivals, then the others, and last those that break a requirement."""
        leading = {self.pick: 0} | dict.fromkeys(self.rivals, 1)
        trailing = {"undecided": 3, "violated": 4}
        return sorted(
            self.candidates,
            key=lambda name: leading.get(name, trailing.get(self.compliance.get(name, ""), 2)),
        )

    @property
    def baseline(self) -> str | None:
        name = self.analysis.options.baseline
        return name if name in self.first.estimates else None

    @property
    def challengers(self) -> list[str]:
        """Those that the gate judges."""
        return [name for name in self.candidates if name != self.baseline] or self.candidates

    @property
    def pick(self) -> str | None:
        """The best estimate among those that qualify, which need not be a winner."""
        return self.selection.get("pick")

    @property
    def winner(self) -> str | None:
        decided = self.selection.get("winner") and not (self.incomplete or self.baseline_stays)
        return self.pick if decided else None

    @property
    def baseline_stays(self) -> bool:
        """Whether the baseline is the pick only because no other qualifies."""
        return self.baseline is not None and self.selection.get("qualified") == [self.baseline]

    @property
    def run_by(self) -> str | None:
        """The one whose missing trials keep the pick provisional."""
        return self.selection["run_by"] or self.pick

    @cached_property
    def rivals(self) -> list[str]:
        """The others that qualify and could still be best, the closest first."""
        rivals = set(self.selection.get("rivals") or ())
        return [name for name in self.candidates if name in rivals]

    @property
    def incomplete(self) -> list[str]:
        """Sentences that say which evidence is lacking."""
        return list(self.analysis.provenance.get("incomplete", ()))

    @property
    def is_gate(self) -> bool:
        """Whether the question is who meets the requirements, and not who is best."""
        return bool(self.compliance) and (len(self.challengers) == 1 or not self.selection)

    @cached_property
    def focus(self) -> str:
        """The candidate that the report is about: the lone challenger, the pick or the closest."""
        if len(self.challengers) == 1:
            return self.challengers[0]
        leading = next(name for name in self.by_standing if name != self.baseline)
        return self.pick or self.selection.get("closest") or leading

    def requirements(self, name: str) -> list[Row]:
        """A candidate's, the worst verdict first."""
        rows = self.analysis.requirements.filter(candidate=name).to_dicts()
        return sorted(rows, key=lambda row: (WORST_FIRST.index(row["verdict"]), row["likely"]))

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
        """The confidence as text, such as `95%`."""
        return numbers.confidence(self.analysis.options.level)

    @cached_property
    def positions(self) -> dict[str, int]:
        """A sort key for each candidate: the one in focus, then the others by standing."""
        return {name: place for place, name in enumerate(self.by_standing)} | {self.focus: -1}

    def in_order(self, rows: list[Row]) -> list[Row]:
        """Rows by candidate, starting with the one in focus."""
        return sorted(rows, key=lambda row: self.positions[row["candidate"]])

    @cached_property
    def _stem(self) -> str:
        """The start that all names share, if it is long, up to a slash or else a word's end."""
        shared = shared_start([name[:-1] for name in self.candidates])
        stem = re.match(r".{16,}[/\\]|.{16,}[\W_]", shared)
        return stem[0] if stem and len(self.candidates) > 1 else ""

    def short(self, text: str) -> str:
        """A sentence or label without the long start that all candidates' names share."""
        gap = "" if self._stem[-1:] in "/\\" else "…"
        return text.replace(self._stem, gap) if self._stem else text

    @property
    def unnamed(self) -> bool:
        """Whether the table has no candidate column, and so one candidate called `all`."""
        return self.candidates == ["all"]

    def name(self, candidate: str | None) -> str:
        """A candidate in a sentence, where a bare number would read as a figure."""
        if self.unnamed or candidate is None:
            return "the system"
        if re.fullmatch(r"[-+.\d][\d.e-]*", candidate):
            return f"{self.analysis.options.candidate or 'candidate'} {candidate}"
        return self.short(candidate)

    def names(self, candidates: Iterable[str], most: int = 5, word: str = "and") -> str:
        return listing([*map(self.name, candidates)], most, word)

    def qualifies(self, name: str) -> bool:
        """Whether it could be picked: of many candidates, one may meet the requirements by luck."""
        return name in self._qualified

    @cached_property
    def _qualified(self) -> set[str]:
        if self.selection and not self.is_gate:
            return set(self.selection["qualified"])
        met = {name for name in self.candidates if self.compliance.get(name, "met") == "met"}
        return met - set(self.analysis.requirements.filter(qualifies=False)["candidate"])

    @cached_property
    def narrowly_met(self) -> list[str]:
        """Those that meet the requirements taken alone, and yet do not qualify."""
        met = (name for name in self.candidates if self.compliance.get(name) == "met")
        return [n for n in met if not self.qualifies(n) and self.first.estimates[n]["n"]]
