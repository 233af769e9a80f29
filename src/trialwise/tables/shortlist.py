"""The few rows that may be a candidate's worst, kept as any number of rows go by."""

import numpy as np

from trialwise.stats.arrays import Codes, Floats, Mask
from trialwise.tables.trials import Trials

WORST = 5
"""How many trials are listed for each candidate and metric."""
_FIRST_LOOK = 2048
"""The rows of a batch that are ranked first, to raise the bar for the rest."""
_ENTRY = np.dtype([("candidate", int), ("unit", int), ("y", float), ("x", float), ("tie", float)])


class Shortlist:
    """For one metric. A row is as bad as its excess over what is usual for its exposure.

    That keeps short trials from leading a rate. Ties go by weight, then by having a link, then by
    order, and a scenario is listed once. While rows stream by, the usual rate is that of the rows
    so far, so ten times as many are kept as will be listed.
    """

    def __init__(self, index: int, maximize: bool, rates: Floats | None = None) -> None:
        """`rates` is what is usual for each candidate, if that is known beforehand."""
        self._rates = rates
        self._index, self._sign = index, -1.0 if maximize else 1.0
        self._top = np.zeros(0, _ENTRY)
        self._totals = np.zeros((2, 0))
        self._length = WORST
        self._seen = 0

    def add(self, trials: Trials, linked: Mask | None = None) -> Codes:
        """Those of these rows that enter the list, each candidate's worst first."""
        outcomes, candidate = trials.outcomes[self._index], trials.codes("candidate")
        rates = self._usual_rates(trials, int(candidate.max()) + 1)
        score = outcomes.y if outcomes.x is None else outcomes.y - rates[candidate] * outcomes.x
        tie = trials.weight if linked is None else trials.weights * (1 + 1e-12 * linked)
        entered = np.full(len(self._top), -1)
        rows, look = self._above_bar(None, score, tie, candidate, rates), _FIRST_LOOK
        while len(rows):  # A first few raise the bar, so that most are never sorted.
            top = np.concatenate([self._top, self._entries(trials, rows[:look], tie)])
            best = self._best(top, rates)
            self._top, entered = top[best], np.concatenate([entered, rows[:look]])[best]
            rows, look = self._above_bar(rows[look:], score, tie, candidate, rates), 2 * look
        self._seen += len(trials)
        return entered[entered >= 0]

    def _usual_rates(self, trials: Trials, candidates: int) -> Floats:
        outcomes = trials.outcomes[self._index]
        self._length = WORST if outcomes.x is None else 10 * WORST
        if self._rates is not None:
            return np.zeros(len(self._rates)) if outcomes.x is None else self._rates
        more = max(candidates - self._totals.shape[1], 0)
        self._totals = np.pad(self._totals, ((0, 0), (0, more))) if more else self._totals
        if outcomes.x is not None:
            valued = ~np.isnan(outcomes.y)
            for total, values in zip(self._totals, (outcomes.y, outcomes.x), strict=True):
                values = np.where(valued, values, 0)
                total += np.bincount(trials.codes("candidate"), values, len(total))
        events, exposure = self._totals
        return np.asarray(events / np.where(exposure > 0, exposure, 1))

    def _excess(self, entries: np.ndarray, rates: Floats) -> Floats:
        return np.asarray(self._sign * (entries["y"] - rates[entries["candidate"]] * entries["x"]))

    def _above_bar(
        self, rows: Codes | None, score: Floats, tie: Floats | None, candidate: Codes, rates: Floats
    ) -> Codes:
        """The rows, of these or of all, that are worse than the last on their candidate's list."""
        counts = np.bincount(self._top["candidate"], minlength=len(rates))
        full = counts == self._length
        last = self._top[np.cumsum(counts)[full] - 1]
        bar, tie_bar = np.full((2, len(rates)), -np.inf)
        bar[full], tie_bar[full] = self._excess(last, rates), last["tie"]
        if rows is None:
            lowest = bar.min() if tie is None else np.nextafter(bar.min(), -np.inf)
            rows = np.flatnonzero(score > lowest if self._sign > 0 else score < -lowest)
        own, excess = candidate.take(rows), self._sign * score.take(rows)
        above = excess > bar.take(own)
        if tie is not None:
            above |= (excess == bar.take(own)) & (tie.take(rows) > tie_bar.take(own))
        return rows.compress(above)

    def _entries(self, trials: Trials, rows: Codes, tie: Floats | None) -> np.ndarray:
        outcomes, entries = trials.outcomes[self._index], np.zeros(len(rows), _ENTRY)
        keys = {role: codes.take(rows).astype(np.int64) for role, codes in trials.keys.items()}
        entries["candidate"], entries["y"] = keys.get("candidate", 0), outcomes.y.take(rows)
        entries["x"] = 1 if outcomes.x is None else outcomes.x.take(rows)
        entries["tie"] = 1 if tie is None else tie.take(rows)
        paired = "scenario" in keys
        entries["unit"] = keys.get("task", 0) << 32 | keys["scenario"] if paired else rows
        entries["unit"] += 0 if paired else self._seen
        return entries

    def _best(self, entries: np.ndarray, rates: Floats) -> Codes:
        order = np.lexsort([-entries["tie"], -self._excess(entries, rates), entries["candidate"]])
        units = np.unique(entries["unit"][order], return_inverse=True)[1]
        pairs = entries["candidate"][order] * len(order) + units
        order = order[np.sort(np.unique(pairs, return_index=True)[1])]
        candidate = entries["candidate"][order]
        return order[np.arange(len(order)) - np.searchsorted(candidate, candidate) < self._length]
