"""The trials of an open run folder: what it holds, what it lacks, and adding to it."""

import json
from bisect import bisect_left, bisect_right, insort
from collections import defaultdict
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from operator import attrgetter
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import ArrayLike

from trialwise.runs.files import read_trials, write
from trialwise.runs.scenarios import Calls, spans_of
from trialwise.tables.run_folder import MANIFEST, SCENARIOS, Manifest, TrialFile, list_parts


class Ledger:
    """Scenarios are known by their position, and candidates by their number.

    New trials wait in memory until `save`, so that many small rounds make few files.
    """

    def __init__(self, folder: Path, manifest: Manifest, scenarios: pl.DataFrame) -> None:
        self.folder, self.manifest = folder, manifest
        self.set_scenarios(scenarios)
        self._saved_scenarios, self._saved_manifest = scenarios, b""
        self._parts: dict[int, list[TrialFile]] = defaultdict(list)
        for part in list_parts(folder):
            self._parts[part.candidate].append(part)
        self._unsaved: dict[TrialFile, pl.DataFrame] = {}
        self._kept: dict[TrialFile, pl.DataFrame] = {}
        self._heads: dict[TrialFile, pl.DataFrame] = {}
        self.unsaved_rows = 0
        self._writer = ThreadPoolExecutor(1)
        self._writing = self._writer.submit(lambda: None)

    @property
    def names(self) -> list[str]:
        return list(self.manifest.candidates)

    @property
    def parts(self) -> list[TrialFile]:
        return sorted(part for parts in self._parts.values() for part in parts)

    def set_scenarios(self, scenarios: pl.DataFrame) -> None:
        self.scenarios = scenarios
        self.manifest.scenarios = len(scenarios)
        self.calls = Calls(scenarios, self.manifest)
        self.plain = pl.DataFrame([column for column in scenarios if not column.dtype.is_nested()])

    def missing(self, wanted: TrialFile) -> Iterator[TrialFile]:
        """The stretches of these trials that are not held."""
        start = wanted.start
        for part in [*self._overlapping(wanted), wanted._replace(start=wanted.stop)]:
            if start < part.start:
                yield TrialFile(wanted.candidate, start, part.start)
            start = part.stop

    def metrics(self, wanted: Iterable[TrialFile]) -> pl.DataFrame:
        """The metrics and errors of trials that are held."""
        return _stacked([
            self._load(part)[max(it.start - part.start, 0) : it.stop - part.start]
            for it in wanted
            for part in self._overlapping(it)
        ])  # fmt: skip

    def rows(self, candidates: dict[str, int], positions: ArrayLike) -> pl.DataFrame:
        """Held trials with their scenarios, by candidate and then in the order of `positions`."""
        positions, count = np.asarray(positions), len(candidates)
        spans = spans_of(positions)
        metrics = self.metrics(TrialFile(n, *span) for n in candidates.values() for span in spans)
        if (np.diff(positions) <= 0).any():
            distinct, order = np.unique(positions, return_inverse=True)
            metrics = metrics[np.add.outer(np.arange(count) * len(distinct), order).ravel()]
        names = pl.Series("candidate", list(candidates)).gather(
            np.arange(count).repeat(len(positions))
        )
        return pl.DataFrame([names, *self.plain[np.tile(positions, count)], *metrics])

    def sample(self, candidate: int, count: int) -> list[TrialFile]:
        """A few calls that gave a result, spread over the stored ones, the last first."""
        parts = self._parts[candidate]
        spread = _evenly_spaced(parts, count)
        positions: list[int] = []
        for part in dict.fromkeys([*spread, *parts]):
            if part in spread or not positions:
                positions += (self._errors(part).is_null().arg_true() + part.start).to_list()
        spans = (self.calls.whole(at, at + 1) for at in _evenly_spaced(sorted(positions), count))
        return [TrialFile(candidate, *span) for span in dict.fromkeys(spans)]

    def store(self, part: TrialFile, metrics: pl.DataFrame) -> None:
        insort(self._parts[part.candidate], part)
        self._unsaved[part] = metrics
        self.unsaved_rows += len(metrics)
        known = self.manifest.metrics
        known += [name for name in metrics.columns if name not in known and name != "error"]

    def save(self) -> None:
        """Write what is new, while the next trials run. Trials come last: they need the rest."""
        self._writing.result()
        files: dict[str, Any] = {}
        if self.scenarios is not self._saved_scenarios:
            files[SCENARIOS] = self._saved_scenarios = self.scenarios
        if (text := json.dumps(vars(self.manifest), indent=1).encode()) != self._saved_manifest:
            files[MANIFEST] = self._saved_manifest = text
        for pieces in _adjoining(sorted(self._unsaved)):
            part = pieces[0]._replace(stop=pieces[-1].stop)
            metrics = _stacked([self._unsaved.pop(piece) for piece in pieces])
            held = self._parts[part.candidate]
            at = bisect_left(held, pieces[0])
            held[at : at + len(pieces)] = [part]
            if self.manifest.kind != "run":  # Its caller reads the trials back.
                self._kept[part] = metrics
            files[part.name] = rows = self._rows(part, metrics)
            self._heads[part] = rows.clear()
        self.unsaved_rows = 0
        self._writing = self._writer.submit(self._write, files)

    def close(self) -> None:
        """Wait for the last file."""
        self._writer.shutdown()
        self._writing.result()

    def forget(self, part: TrialFile, keep: int = 0) -> None:
        """Remove a saved file, or all but its first rows."""
        kept = self._load(part).head(keep) if keep else None
        (self.folder / part.name).unlink()  # first, so that no trial is ever in two files
        self._parts[part.candidate].remove(part)
        self._kept.pop(part, None)
        if kept is not None:
            self.store(part._replace(stop=part.start + keep), kept)

    def forget_errors(self, wanted: TrialFile) -> None:
        """Remove the files within these trials that hold an error."""
        for part in self._overlapping(wanted):
            is_within = wanted.start <= part.start and part.stop <= wanted.stop
            if is_within and part not in self._unsaved and self._errors(part).count():
                self.forget(part)

    def unify(self) -> pl.Series:
        """Give all files one schema, so that any tool reads them as one table. Returns `error`."""
        self.save()
        self._writing.result()
        parts = self.parts
        for part in set(parts).difference(self._heads):
            self._heads[part] = read_trials(self.folder / part.name, n_rows=0)
        settings = {name: self._settings(name, 0) for name in self.names}
        heads = [self._heads[part] for part in parts]
        common = pl.concat([*heads, *map(pl.DataFrame, settings.values())], how="diagonal_relaxed")
        last = [name for name in [*self.manifest.metrics, "error"] if name in common.columns]
        common = pl.DataFrame(
            [*(c for c in common if c.name not in last), *map(common.get_column, last)]
        )
        for part, head in zip(parts, heads, strict=True):
            if head.schema != common.schema:
                rows = read_trials(path := self.folder / part.name)
                rows = rows.with_columns(self._settings(self.names[part.candidate], len(rows)))
                write(path, pl.concat([common, rows], how="diagonal_relaxed"))
                self._heads[part] = common
        files = [self.folder / part.name for part in parts]
        return pl.read_parquet(files, columns=["error"], glob=False).to_series()

    def _rows(self, part: TrialFile, metrics: pl.DataFrame) -> pl.DataFrame:
        name = self.names[part.candidate]
        # Until a trial has given a result, a setting's name may turn out to be a metric's.
        settings = self._settings(name, len(metrics)) if self.manifest.metrics else []
        names = _repeated("candidate", name, len(metrics))
        return pl.DataFrame([names, *self.plain[part.start : part.stop], *settings, *metrics])

    def _settings(self, name: str, count: int) -> list[pl.Series]:
        """A candidate's own columns. They give way to a metric or a scenario's column."""
        taken = {"candidate", "error", *self.scenarios.columns, *self.manifest.metrics}
        columns = self.manifest.columns.get(name, {})
        return [_repeated(key, value, count) for key, value in columns.items() if key not in taken]

    def _write(self, files: dict[str, Any]) -> None:
        for name, content in files.items():
            write(self.folder / name, content)

    def _overlapping(self, wanted: TrialFile) -> list[TrialFile]:
        parts = self._parts[wanted.candidate]
        first = bisect_right(parts, wanted.start, key=attrgetter("stop"))
        return parts[first : bisect_left(parts, wanted.stop, key=attrgetter("start"))]

    def _load(self, part: TrialFile) -> pl.DataFrame:
        if part in self._unsaved:
            return self._unsaved[part]
        if part in self._kept:
            return self._kept[part]
        self._writing.result()
        metrics = stored_metrics(self.folder / part.name, self.manifest, self.scenarios)
        if self.manifest.kind == "run":  # It may not fit in memory, and only reruns read it.
            self._kept.clear()
        self._kept[part] = metrics
        return metrics

    def _errors(self, part: TrialFile) -> pl.Series:
        if part in self._unsaved:
            return self._unsaved[part]["error"]
        self._writing.result()
        return read_trials(self.folder / part.name, columns=["error"]).to_series()


def stored_metrics(path: Path, manifest: Manifest, scenarios: pl.DataFrame) -> pl.DataFrame:
    """A file's metrics and errors."""
    settings = {key for columns in manifest.columns.values() for key in columns}
    others = {"candidate", *scenarios.columns, *settings.difference(manifest.metrics)}
    return pl.DataFrame([column for column in read_trials(path) if column.name not in others])


def _evenly_spaced(items: list[Any], count: int) -> list[Any]:
    """Evenly spaced items, from the last to the first."""
    return [items[int(at)] for at in np.linspace(len(items) - 1, 0, count if items else 0)]


def _repeated(name: str, value: Any, count: int) -> pl.Series:
    return pl.Series(name, [value]).new_from_index(0, count)


def _stacked(frames: list[pl.DataFrame]) -> pl.DataFrame:
    """One frame, with `error` last. Most often the columns agree, which is many times quicker."""
    first = frames[0]
    columns, types = first.columns, first.dtypes
    if all(frame.columns == columns and frame.dtypes == types for frame in frames):
        stacked = pl.concat(frames, rechunk=True)
    else:
        stacked = pl.concat(frames, how="diagonal_relaxed")
    return pl.DataFrame(sorted(stacked, key=lambda column: column.name == "error"))


def _adjoining(parts: list[TrialFile]) -> list[list[TrialFile]]:
    groups: list[list[TrialFile]] = []
    for part in parts:
        last = groups[-1][-1] if groups else None
        if last and (last.candidate, last.stop) == (part.candidate, part.start):
            groups[-1].append(part)
        else:
            groups.append([part])
    return groups
