"""Stable-Baselines3: the files of its Monitor wrapper and of its EvalCallback."""

import re
from collections.abc import Sequence
from typing import Any

import numpy as np
import polars as pl

from trialwise.errors import InputError
from trialwise.formulas import ColumnNames
from trialwise.options import Options
from trialwise.tables.batches import Batch
from trialwise.tables.curves.naming import default_step, has_role_or_filter
from trialwise.tables.native.record import Native, opening
from trialwise.tables.read.delimited import Delimited
from trialwise.tables.read.text import File

# Spreadsheets double the quotes of the first line.
_ENVIRONMENT = re.compile(r'env_id"+: *"+(?!None")([^"]+)"')
_MONITOR = re.compile(rb'(sep=.\s+)?"?#\{.*"t_start"')
_STANDARD = ColumnNames(["r", "l", "t"])
_ARRAYS = {"results": "r", "ep_lengths": "l", "successes": "is_success"}
_DRIFT_Z, _FEWEST_EPISODES = 4, 10
"""A drift is so many standard errors, between thirds of at least so many episodes each."""


def read_monitor(file: File, options: Options) -> Native | None:
    """A line of JSON, then an episode a row: reward `r`, length `l`, time `t` and any extras."""
    if not _MONITOR.match(opening(file, 4096)):
        return None
    about, _, below = file.head().decode().partition("#{")[2].strip().partition("\n")
    if not below:
        return Native(pl.DataFrame(), {})
    source = Delimited(file, lambda header: ColumnNames(header).get("r") is not None)
    spelling = {_STANDARD.get(name) or name: name for name in source.columns}
    parts = [pl.DataFrame()]
    for cells, lines in source.read(source.columns):
        named = {name: cells[own] for name, own in spelling.items()}
        batch = Batch(source, spelling, named, lines, options.decimal)
        read = (n for n in _STANDARD.all if n == "r" or (n in named and _is_numeric(batch, n)))
        numbers = {name: batch.numbers(name) for name in read}
        parts.append(pl.DataFrame(named | numbers, nan_to_null=True))
    if (frame := pl.concat(parts, how="diagonal_relaxed")).is_empty():
        return Native(frame, {})

    environment = found[1] if (found := _ENVIRONMENT.search(about)) else None
    frame = frame.with_columns(env_id=pl.lit(environment, pl.String))
    defaults = _metrics(frame) | ({"task": ("env_id",)} if environment else {})
    notes = (
        "Rewards in a monitor file change from its first episodes to its last, as they do while "
        "an agent trains, so they describe no single policy. Keep the late episodes, as in "
        "`where='t > 3600'`, or evaluate the trained agent.",
    )
    drifts = _drifts(frame["r"].to_numpy())
    return Native(frame, defaults, notes if drifts else (), gives_way=_beside_evaluations)


def _is_numeric(batch: Batch, column: str) -> bool:
    """Else it stays text, to be refused only if it is used."""
    return batch.try_numbers(column)[1] is None


def _beside_evaluations(names: Sequence[str]) -> bool:
    """There, a monitor file is the log of the training."""
    return any(name.endswith(".npz") for name in names)


def read_evaluations(file: File, options: Options) -> Native | None:
    """Arrays with a row for each checkpoint and a column for each of its episodes."""
    if not file.name.lower().endswith(".npz"):
        return None
    with file.open() as stream, np.lib.npyio.NpzFile(stream, allow_pickle=False) as arrays:
        if not {"timesteps", "results"} <= set(arrays):
            raise InputError(
                f"{file.name}: no arrays named 'timesteps' and 'results', so this is not from "
                "Stable-Baselines3's EvalCallback. Save the trials as CSV or Parquet."
            )
        steps = arrays["timesteps"]
        columns = {new: arrays[old].astype(float) for old, new in _ARRAYS.items() if old in arrays}
    episodes = columns["r"].size // max(len(steps), 1)
    notes: tuple[str, ...] = ()
    # The callback records a success only for episodes whose `info` has one, and not for which.
    if "is_success" in columns and columns["is_success"].size != columns["r"].size:
        del columns["is_success"]
        notes = (
            f"Only some episodes in {file.name} record a success, so `is_success` is left out.",
        )
    frame = pl.DataFrame(
        {
            "timesteps": np.repeat(steps, episodes),
            **{name: values.reshape(len(steps) * episodes) for name, values in columns.items()},
        }
    )
    # Each checkpoint is another policy, so they are pooled only for those who ask.
    if len(steps) > 1 and options.step == "" and not has_role_or_filter(options, "timesteps"):
        frame = frame.tail(episodes)
        notes += ("Only the last evaluation in each evaluations.npz is used.",)
    return Native(frame, _metrics(frame) | default_step(options, "timesteps"), notes)


def _metrics(frame: pl.DataFrame) -> dict[str, Any]:
    return {"maximize": ("r", "is_success") if "is_success" in frame.columns else ("r",)}


def _drifts(rewards: np.ndarray) -> bool:
    """Whether the first and last thirds lie too far apart for chance."""
    third = len(rewards) // 3
    if third < _FEWEST_EPISODES or not np.isfinite(rewards).all():
        return False
    early, late = rewards[:third], rewards[-third:]
    standard_error = np.sqrt((early.var() + late.var()) / third)
    return bool(abs(late.mean() - early.mean()) > _DRIFT_Z * standard_error)
