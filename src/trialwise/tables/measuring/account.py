"""What was read, what was left out and why."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

from trialwise.tables.gathering.inputs import Part
from trialwise.tables.read.sources import Source
from trialwise.words import plural


@dataclass
class Account:
    used: dict[Source, list[str]] = field(default_factory=dict)
    """The columns taken from each source."""
    read: Counter[Source] = field(default_factory=Counter)
    """Rows of trials, events or exposure, by source."""
    left_out: Counter[tuple[str, str, str | None]] = field(default_factory=Counter)
    """Rows by reason, remedy and candidate."""
    notes: list[str] = field(default_factory=list)

    def use(self, parts: Iterable[Part], columns: Sequence[str]) -> None:
        for part in parts:
            own = [part.spelling[name] for name in columns if name in part.spelling]
            self.used[part.source] = list(dict.fromkeys(self.used.get(part.source, []) + own))

    def provenance(self) -> dict[str, Any]:
        inputs = [
            {"path": source.name, "hash": source.digest(columns), "rows": self.read[source]}
            for source, columns in self.used.items()
        ]
        left_out = [
            {"reason": reason, "rows": rows, "candidate": candidate}
            for (reason, _, candidate), rows in sorted(self.left_out.items(), key=str)
        ]
        return {"inputs": inputs, "rows_read": self.read.total(), "rows_left_out": left_out}

    def caveats(self) -> list[str]:
        """A sentence for each reason to leave rows out. What the user asked for needs none."""
        reasons: dict[tuple[str, str], Counter[str | None]] = {}
        for (reason, remedy, candidate), rows in sorted(self.left_out.items(), key=str):
            if remedy:
                reasons.setdefault((reason, remedy), Counter())[candidate] = rows
        return [
            f"Left out {count_rows(counts.total())} with {reason}{_whose(counts)}. {remedy}"
            for (reason, remedy), counts in reasons.items()
        ] + self.notes


def copies(inputs: list[dict[str, Any]]) -> list[str]:
    """A caveat if two inputs are the same. Short ones may well be by chance."""
    hashes = Counter(read["hash"] for read in inputs if read["rows"] > 20)
    twin = next((read["path"] for read in inputs if hashes[read["hash"]] > 1), None)
    return [f"{twin} has the same content as another input. Leave out any copy."] * bool(twin)


def count_rows(rows: int) -> str:
    return f"{rows:,} {plural('row', rows)}"


def _whose(counts: Counter[str | None]) -> str:
    shown = [f"{rows:,} of {name}" for name, rows in counts.most_common(3) if name]
    return f" ({'; '.join(shown)}{'; ...' * (len(counts) > 3)})" if shown else ""
