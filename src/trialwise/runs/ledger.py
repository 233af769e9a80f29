"""The writer's side of a run folder: what it holds, what it lacks, and adding to it."""

import io
import json
import os
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from filelock import FileLock, Timeout
from numpy.typing import NDArray

from trialwise.errors import InputError
from trialwise.runs.fingerprint import difference
from trialwise.tables.run_folder import (
    MANIFEST,
    SCENARIOS,
    Manifest,
    TrialFile,
    list_parts,
    read_manifest,
)

PLAIN = ~pl.selectors.nested()
ELSEWHERE = "Restore it, or choose another folder with --out"


class Ledger:
    """An open run folder. Scenarios are known by their position in its own table of them."""

    def __init__(
        self, folder: Path, manifest: Manifest, scenarios: pl.DataFrame, wanted: NDArray[np.bool_]
    ) -> None:
        self.folder = folder
        self.manifest = manifest
        self.scenarios = scenarios
        self._wanted = wanted
        self._plain = scenarios.select(PLAIN)
        self._heads: dict[TrialFile, pl.DataFrame] = {}
        self._writer = ThreadPoolExecutor(1)
        self._writing = self._writer.submit(lambda: None)

    def missing(self, names: list[str]) -> list[TrialFile]:
        """The stretches of wanted trials that no file holds."""
        lacks = {
            index: self._wanted.copy()
            for index, name in enumerate(self.manifest.candidates)
            if name in names
        }
        for part in list_parts(self.folder):
            if part.candidate in lacks:
                lacks[part.candidate][part.start : part.stop] = False
        return [
            TrialFile(index, start, stop)
            for index, lack in lacks.items()
            for start, stop in _stretches(lack)
        ]

    def store(self, part: TrialFile, metrics: pl.DataFrame) -> None:
        """Write trials beside their candidate and scenario, while the next ones run."""
        name = list(self.manifest.candidates)[part.candidate]
        names = pl.Series("candidate", [name]).new_from_index(0, len(metrics))
        rows = pl.DataFrame([names, *self._plain[part.start : part.stop], *metrics])
        self._heads[part] = rows.clear()
        self._writing.result()
        self._writing = self._writer.submit(_write_trials, self.folder / part.name, rows)

    def close(self) -> None:
        """Wait for the last file."""
        self._writer.shutdown()
        self._writing.result()

    def forget_errors(self, names: list[str]) -> None:
        """Remove the files that hold an error, if this run would fill their place."""
        known = list(self.manifest.candidates)
        for part in list_parts(self.folder):
            is_ours = known[part.candidate] in names and self._wanted[part.start : part.stop].all()
            if is_ours and _errors(self.folder, part).count():
                (self.folder / part.name).unlink()

    def finish(self) -> pl.Series:
        """Give all files one schema, so that any tool reads them as one table. Returns `error`."""
        self.close()
        parts = list_parts(self.folder)
        for part in set(parts).difference(self._heads):
            self._heads[part] = _read_trials(self.folder / part.name, n_rows=0)
        heads = [self._heads[part] for part in parts]
        common = pl.concat(heads, how="diagonal_relaxed")
        common = common.drop("error").hstack([common["error"]])
        for part, head in zip(parts, heads, strict=True):
            if head.schema != common.schema:
                path = self.folder / part.name
                _write_trials(path, pl.concat([common, _read_trials(path)], how="diagonal_relaxed"))
        files = [self.folder / part.name for part in parts]
        return pl.read_parquet(files, columns=["error"], glob=False).to_series()


@contextmanager
def open_ledger(
    folder: Path, asked: Manifest, scenarios: pl.DataFrame, force: bool
) -> Iterator[Ledger]:
    """Lock the folder, and add the candidates and scenarios that are new to it."""
    if folder.is_file() or (read_manifest(folder) is None and any(folder.glob("*.parquet"))):
        raise InputError(f"{folder} holds other data. Choose a new folder with --out.")
    folder.mkdir(parents=True, exist_ok=True)
    try:
        lock = FileLock(folder / "_lock").acquire(blocking=False)
    except Timeout:
        raise InputError(f"Another run is writing to {folder}. Wait for it to end.") from None
    with lock, closing(_extend(folder, asked, scenarios, force)) as ledger:
        yield ledger


def _extend(folder: Path, asked: Manifest, scenarios: pl.DataFrame, force: bool) -> Ledger:
    stored = read_manifest(folder)
    parts = list_parts(folder)
    if stored and any(_errors(folder, part).has_nulls() for part in parts):
        _refuse_changes(folder, stored, asked, force, {part.candidate for part in parts})
        known = pl.read_ipc((folder / SCENARIOS).read_bytes()).head(stored.scenarios)
    else:  # With no results to disagree with, a mended simulator may start again.
        for part in parts:
            (folder / part.name).unlink()
        stored, known = asked, scenarios.clear()
    table, wanted = _merge_scenarios(folder, known, scenarios)
    starts = stored.batch_starts
    if asked.batch:
        settled = len(known)
        is_short = bool(starts) and starts[-1] + asked.batch > settled < len(table)
        # Filling a short last batch gives the numbers of a run made at once. They change for
        # all candidates or for none, so that these stay paired.
        if is_short and stored.candidates.keys() <= asked.candidates.keys():
            *starts, settled = starts
            _forget_from(folder, settled)
        starts = [*starts, *range(settled, len(table), asked.batch)]
        sizes = np.diff([*starts, len(table)])
        wanted = np.repeat(np.logical_or.reduceat(wanted, starts), sizes)
    implied = _implied_options(table, stored.defaults | asked.defaults)
    manifest = replace(
        asked,
        candidates=stored.candidates | asked.candidates,
        scenarios=len(table),
        batch_starts=starts,
        defaults=implied | stored.defaults | asked.defaults,
        note=asked.note or stored.note,
    )
    if len(table) > len(known):
        with _whole(folder / SCENARIOS) as file:
            table.write_ipc(file)
    with _whole(folder / MANIFEST) as file:
        file.write(json.dumps(asdict(manifest), indent=1).encode())
    return Ledger(folder, manifest, table, wanted)


def _forget_from(folder: Path, position: int) -> None:
    """Remove the trials on the scenarios from this position on."""
    for part in list_parts(folder):
        if part.stop > position:
            kept = _read_trials(folder / part.name).head(max(position - part.start, 0))
            (folder / part.name).unlink()  # first, so that no trial is ever in two files
            if len(kept):
                _write_trials(folder / part._replace(stop=position).name, kept)


def _implied_options(scenarios: pl.DataFrame, given: dict[str, Any]) -> dict[str, Any]:
    """What every run knows about its own table. A weight is no condition of a scenario."""
    names = scenarios.select(PLAIN).columns
    conditions = [name for name in names if name not in ("scenario", given.get("weight"))]
    return {"candidate": "candidate", "scenario": ["scenario"], "conditions": conditions}


def _refuse_changes(
    folder: Path, stored: Manifest, asked: Manifest, force: bool, begun: set[int]
) -> None:
    for name in ("rng", "batch"):
        if (old := getattr(stored, name)) != (new := getattr(asked, name)):
            raise InputError(f"{folder} was run with {name} {old}, not {new}. {ELSEWHERE}.")
    pairs = {"simulator": (stored.simulator, asked.simulator)} | {
        f"candidate {name!r}": (settings, asked.candidates[name])
        for index, (name, settings) in enumerate(stored.candidates.items())
        if name in asked.candidates and index in begun
    }
    for what, (old, new) in pairs.items():
        if old != new and not force:
            raise InputError(
                f"{folder} holds trials of a different {what}: {difference(old, new)}."
                f" {ELSEWHERE}. If the change cannot alter any result, add --force."
            )


def _merge_scenarios(
    folder: Path, known: pl.DataFrame, asked: pl.DataFrame
) -> tuple[pl.DataFrame, NDArray[np.bool_]]:
    """The known scenarios and then the new ones, and which of them were asked for."""
    if set(known.columns) != set(asked.columns):
        raise InputError(
            f"{folder} was run on scenarios with the columns {known.columns}, not"
            f" {asked.columns}. {ELSEWHERE}."
        )
    if known.is_empty():
        return asked, np.ones(len(asked), bool)
    try:
        both = pl.concat([known, asked], how="diagonal_relaxed")
    except pl.exceptions.PolarsError as error:
        raise InputError(
            f"{folder} was run on scenarios of other types: {error}. {ELSEWHERE}."
        ) from None
    known, asked = both[: len(known)], both[len(known) :]
    again = known["scenario"].is_in(asked["scenario"].implode())
    is_new = ~asked["scenario"].is_in(known["scenario"].implode())
    before, now = known.filter(again).sort("scenario"), asked.filter(~is_new).sort("scenario")
    for old, new in zip(before, now, strict=True):
        for row in old.ne_missing(new).arg_true().head(1):
            raise InputError(
                f"{folder} was run with {old.name} = {old[row]!r} in scenario"
                f" {now['scenario'][row]}, not {new[row]!r}. {ELSEWHERE}."
            )
    wanted = np.concatenate([again.to_numpy(), np.ones(int(is_new.sum()), bool)])
    return pl.concat([known, asked.filter(is_new)]), wanted


def _stretches(flags: NDArray[np.bool_]) -> list[list[int]]:
    """The start and stop of each unbroken stretch of true values."""
    edges = np.flatnonzero(np.diff(flags, prepend=False, append=False))
    stretches: list[list[int]] = edges.reshape(-1, 2).tolist()
    return stretches


def _errors(folder: Path, part: TrialFile) -> pl.Series:
    return _read_trials(folder / part.name, columns=["error"]).to_series()


def _read_trials(path: Path, **which: Any) -> pl.DataFrame:
    try:
        return pl.read_parquet(path, glob=False, **which)
    except pl.exceptions.PolarsError as error:
        raise InputError(f"{path} is damaged ({error}). Remove it and run again.") from None


def _write_trials(path: Path, rows: pl.DataFrame) -> None:
    with _whole(path) as file:
        rows.write_parquet(file, compression="lz4")


@contextmanager
def _whole(path: Path) -> Iterator[io.BufferedWriter]:
    """A file that appears whole or not at all, even if the power fails."""
    draft = path.with_name("_draft")  # The folder's lock allows one writer, so one name will do.
    with draft.open("wb") as file:
        yield file
        file.flush()
        os.fsync(file.fileno())
    draft.replace(path)
