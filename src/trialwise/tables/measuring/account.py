"""What was read, what was left out and why, and what is still missing."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, fields, replace
from typing import Any

import polars as pl

from trialwise.stats.arrays import Mask
from trialwise.tables.batches import Batch
from trialwise.tables.gathering.inputs import Inputs
from trialwise.tables.labels import joined_labels
from trialwise.tables.read.sources import Source
from trialwise.words import plural


@dataclass
class Account:
    """The record of every row that was read or left out, for caveats and provenance."""

    read: Counter[Source] = field(default_factory=Counter)
    """Rows of trials, events or exposure, by source."""
    row_hashes: Counter[Source] = field(default_factory=Counter)
    """For frames, which have no bytes to hash: the sum of the hashes of the rows read."""
    left_out: Counter[tuple[str, str, str | None]] = field(default_factory=Counter)
    """Rows by reason, remedy and candidate."""
    notes: list[str] = field(default_factory=list)
    roles: list[str] = field(default_factory=list)
    """What was taken for what, such as "seed as cluster"."""
    incomplete: list[str] = field(default_factory=list)
    unmatched_labels: list[str] = field(default_factory=list)
    assigned: Counter[Source] = field(default_factory=Counter)
    """The rows that reached one experiment."""

    def count_read(self, batch: Batch, columns: Sequence[str]) -> None:
        self.read[batch.source] += len(batch)
        own = [batch.cells[name] for name in columns if name in batch.spelling]
        if not batch.source.files and own and not any(c.dtype == pl.Object for c in own):
            hashes = pl.DataFrame({str(i): cells for i, cells in enumerate(own)}).hash_rows()
            self.row_hashes[batch.source] += int(hashes.to_numpy().sum())

    def leave_out(
        self, batch: Batch, candidate: Sequence[str], reason: str, remedy: str, rows: Mask
    ) -> None:
        """Count the marked rows by candidate. What the user asked for has no remedy."""
        if not rows.any():
            return
        if not candidate:
            self.left_out[reason, remedy, None] += int(rows.sum())
            return
        labels = joined_labels(batch.select(candidate).only(rows), candidate).alias("label")
        for label, count in labels.value_counts().iter_rows():
            self.left_out[reason, remedy, label or None] += count

    def absorb(self, earlier: "Account") -> None:
        """Take in the account of the files that this table was joined from, if it was."""
        if earlier.read:
            self.read, self.row_hashes = earlier.read, earlier.row_hashes
        self.left_out.update(earlier.left_out)
        self.notes += earlier.notes
        self.unmatched_labels += earlier.unmatched_labels

    def joined(self, others: Sequence["Account"]) -> "Account":
        whole = Account()
        for account in (self, *others):
            for name in (each.name for each in fields(self)):
                mine, theirs = getattr(whole, name), getattr(account, name)
                (mine.update if isinstance(mine, Counter) else mine.extend)(theirs)
        return whole

    def of_part(self, own: "Account") -> "Account":
        """As one experiment sees it: only its own rows count as read or left out."""
        read = Counter({source: own.assigned[source] for source in self.read})
        return replace(self, read=read, left_out=Counter()).joined([own])

    def provenance(self, inputs: Inputs) -> dict[str, Any]:
        left_out = [
            {"reason": reason, "rows": rows, "candidate": candidate}
            for (reason, _, candidate), rows in sorted(self.left_out.items(), key=str)
        ]
        return {
            "inputs": self._inputs(),
            "rows_read": self.read.total(),
            "rows_left_out": left_out,
            "roles": list(dict.fromkeys([*inputs.roles, *self.roles])),
            "incomplete": list(dict.fromkeys([*inputs.incomplete, *self.incomplete])),
            "unmatched_labels": list(dict.fromkeys(self.unmatched_labels)),
        }

    def caveats(self, inputs: Inputs) -> tuple[str, ...]:
        reasons: dict[tuple[str, str], Counter[str | None]] = {}
        for (reason, remedy, candidate), rows in sorted(self.left_out.items(), key=str):
            if remedy:
                reasons.setdefault((reason, remedy), Counter())[candidate] = rows
        said = [*inputs.incomplete, *self.incomplete, *inputs.notes]
        said += [note for source in self.read for note in source.notes]
        said += [
            f"Left out {count_rows(counts.total())} with {reason}{_whose(counts)}. {remedy}"
            for (reason, remedy), counts in reasons.items()
        ]
        return tuple(dict.fromkeys([*said, *self.notes, *self.unmatched_labels, *self._copies()]))

    def _inputs(self) -> list[dict[str, Any]]:
        entries = []
        for source, rows in self.read.items():
            if not source.files:
                digest = f"polars-rows:{self.row_hashes[source] % 2**64:016x}"
                entries.append({"path": source.name, "hash": digest, "rows": rows})
            for file, own in zip(source.files, source.rows_by_file(rows), strict=False):
                entries.append({"path": file.name, "hash": file.digest(), "rows": own})
        return entries

    def _copies(self) -> list[str]:
        """A caveat if two inputs are the same. Short ones may well be by chance."""
        long = [read for read in self._inputs() if read["rows"] > 20]
        hashes = Counter(read["hash"] for read in long)
        twins = [read["path"] for read in long if hashes[read["hash"]] > 1][:1]
        return [f"{t} has the same content as another input. Leave out any copy." for t in twins]


def count_rows(rows: int) -> str:
    return f"{rows:,} {plural('row', rows)}"


def _whose(counts: Counter[str | None]) -> str:
    shown = [f"{rows:,} of {name}" for name, rows in counts.most_common(3) if name]
    return f" ({'; '.join(shown)}{'; ...' * (len(counts) > 3)})" if shown else ""
