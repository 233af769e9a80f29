"""Open a folder's ledger, and add the scenarios that are new to it."""

from pathlib import Path

import numpy as np
import polars as pl
from numpy.typing import NDArray

from trialwise.errors import InputError
from trialwise.runs.changes import ELSEWHERE
from trialwise.runs.files import read_scenarios, read_trials
from trialwise.runs.ledger import Ledger
from trialwise.runs.reruns import differences
from trialwise.runs.settings import from_version_1
from trialwise.tables.run_folder import Manifest, list_parts, read_manifest


def open_ledger(folder: Path, asked: Manifest) -> Ledger:
    """The folder's ledger, or a new one."""
    stored = read_manifest(folder)
    parts = list_parts(folder)
    errors = (read_trials(folder / part.name, columns=["error"]).to_series() for part in parts)
    if stored and any(column.has_nulls() for column in errors):
        if stored.kind != asked.kind:
            raise InputError(
                f"{folder} holds a {stored.kind}, not a {asked.kind}. Choose another folder with"
                " `out`."
            )
        for name in ("rng", "batch"):
            if (old := getattr(stored, name)) != (new := getattr(asked, name)):
                raise InputError(f"{folder} was run with {name} {old}, not {new}. {ELSEWHERE}.")
        scenarios = read_scenarios(folder, stored.scenarios)
        if stored.version == 1:
            columns = (read_trials(folder / part.name, n_rows=0).columns for part in parts)
            names = dict.fromkeys(name for listed in columns for name in listed)
            others = {"candidate", "error", *scenarios.columns}
            stored.metrics = [name for name in names if name not in others]
            stored.candidates = {k: from_version_1(v) for k, v in stored.candidates.items()}
            stored.simulator = {}
        return Ledger(folder, stored, scenarios)
    # With no results to disagree with, a mended simulator may start again.
    for part in parts:
        (folder / part.name).unlink()
    return Ledger(folder, asked, pl.DataFrame())


def merge_scenarios(ledger: Ledger, asked: pl.DataFrame, *, fill: bool) -> NDArray[np.intp]:
    """Add scenarios by their labels, in any order. Returns the positions of all that were asked.

    `fill` lets new scenarios fill a short last batch, which gives the numbers of a run made at
    once. Those change for all candidates or for none, so that these stay paired.
    """
    known = ledger.scenarios
    if known.is_empty():
        _grow(ledger, asked, 0)
        return np.arange(len(asked))
    both = _joined(ledger, asked)
    known, asked = both[: len(known)], both[len(known) :]
    again = known["scenario"].is_in(asked["scenario"].implode())
    is_new = ~asked["scenario"].is_in(known["scenario"].implode())
    _compare(ledger, known.filter(again).sort("scenario"), asked.filter(~is_new).sort("scenario"))
    if is_new.any():
        settled, manifest = len(known), ledger.manifest
        if fill and manifest.batch and manifest.batch_starts[-1] + manifest.batch > settled:
            settled = manifest.batch_starts[-1]
            for part in ledger.parts:
                if part.stop > settled:
                    ledger.forget(part, keep=max(settled - part.start, 0))
        _grow(ledger, pl.concat([known, asked.filter(is_new)]), settled)
    return np.append(np.flatnonzero(again), np.arange(len(known), len(ledger.scenarios)))


def append_scenarios(ledger: Ledger, asked: pl.DataFrame, start: int) -> None:
    """Put scenarios at the positions from `start` on, where an earlier call may have put them."""
    known = ledger.scenarios
    if known.is_empty():
        return _grow(ledger, asked, 0)
    both = _joined(ledger, asked)
    known, asked = both[: len(known)], both[len(known) :]
    used = max((part.stop for part in ledger.parts), default=0) if start < len(known) else start
    # Scenarios on which no trial rests are replaced: they may stem from trials that were lost.
    shared = min(max(used - start, 0), len(asked))
    if shared:
        _compare(ledger, known[start : start + shared], asked[:shared])
    if shared < len(asked):
        table = pl.concat([known[: start + shared], asked[shared:]], rechunk=True)
        if table["scenario"].n_unique() < len(table):
            raise InputError(f"{ledger.folder} already holds scenarios with these labels.")
        _grow(ledger, table, start + shared)
    return None


def _grow(ledger: Ledger, table: pl.DataFrame, settled: int) -> None:
    """Take this table, with new batches from the position `settled` on."""
    manifest = ledger.manifest
    if manifest.batch:
        kept = [start for start in manifest.batch_starts if start < settled]
        manifest.batch_starts = [*kept, *range(settled, len(table), manifest.batch)]
    ledger.set_scenarios(table)


def _joined(ledger: Ledger, asked: pl.DataFrame) -> pl.DataFrame:
    """The known scenarios and then these, in common types."""
    known = ledger.scenarios
    if set(known.columns) != set(asked.columns):
        raise InputError(
            f"{ledger.folder} was run on scenarios with the columns {known.columns}, not"
            f" {asked.columns}. {ELSEWHERE}."
        )
    if known.schema == asked.schema:
        return known.vstack(asked)
    try:
        return pl.concat([known, asked], how="diagonal_relaxed")
    except pl.exceptions.PolarsError as error:
        raise InputError(
            f"{ledger.folder} was run on scenarios of other types: {error}. {ELSEWHERE}."
        ) from None


def _compare(ledger: Ledger, before: pl.DataFrame, now: pl.DataFrame) -> None:
    for name, (row, old, new) in differences(before, now).items():
        raise InputError(
            f"{ledger.folder} was run with {name} = {old!r} in scenario"
            f" {before['scenario'][row]}, not {new!r}. {ELSEWHERE}."
        )
