"""Stable-Baselines3: the files of its Monitor wrapper and of its EvalCallback."""

import csv
import json
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from trialwise.errors import InputError
from trialwise.options import Options
from trialwise.tables.native.record import Native

_ARRAYS = {"results": "r", "ep_lengths": "l", "successes": "is_success"}


def read_monitor(path: Path) -> Native:
    """A line of JSON, then an episode a row: reward `r`, length `l`, time `t` and any extras."""
    with path.open(encoding="utf-8", newline="") as file:
        # Spreadsheets pad the first line to the width of the table.
        about, _ = json.JSONDecoder().raw_decode(file.readline()[1:])
        rows = [(line, row) for line, row in enumerate(csv.reader(file), 2) if row]
    header = rows.pop(0)[1] if rows else ["r", "l", "t"]
    for line, row in rows:
        if len(row) != len(header):
            raise InputError(
                f"{path}, line {line}: {len(row)} cells, but the header has {len(header)}. "
                "If the run was stopped while it wrote this line, delete the line."
            )
    frame = pl.DataFrame(
        [row for _, row in rows], schema=dict.fromkeys(header, pl.String), orient="row"
    )
    for name in ("r", "l", "t"):
        numbers = frame[name].cast(pl.Float64, strict=False)
        for index in numbers.is_null().arg_true().head(1):
            raise InputError(
                f"{path}, line {rows[index][0]}, column {name!r}: {frame[name][index]!r} is not "
                "a number. Mend or delete the line."
            )
        frame = frame.with_columns(numbers)

    environment = None if about.get("env_id") in (None, "None") else str(about["env_id"])
    frame = frame.with_columns(env_id=pl.lit(environment, pl.String))
    defaults = _metrics(frame) | ({"task": ("env_id",)} if environment else {})
    notes = (
        "Rewards in a monitor file change from its first episodes to its last, as they do while "
        "an agent trains, so they describe no single policy. Keep the late episodes, as in "
        '--where "t > 3600", or evaluate the trained agent.',
    )
    drifts = _drifts(frame["r"].to_numpy())
    return Native(frame, defaults, "Stable-Baselines3 monitor", notes if drifts else ())


def read_evaluations(path: Path, options: Options) -> Native:
    """Arrays with a row for each checkpoint and a column for each of its episodes."""
    with path.open("rb") as file, np.lib.npyio.NpzFile(file, allow_pickle=False) as arrays:
        if not {"timesteps", "results"} <= set(arrays):
            raise InputError(
                f"{path}: no arrays named 'timesteps' and 'results', so this is not from "
                "Stable-Baselines3's EvalCallback. Save the trials as CSV or Parquet."
            )
        steps = arrays["timesteps"]
        columns = {new: arrays[old].astype(float) for old, new in _ARRAYS.items() if old in arrays}
    episodes = columns["r"].size // max(len(steps), 1)
    frame = pl.DataFrame(
        {
            "timesteps": np.repeat(steps, episodes),
            **{name: values.reshape(len(steps) * episodes) for name, values in columns.items()},
        }
    )
    notes: tuple[str, ...] = ()
    # Each checkpoint is another policy, so they are pooled only for those who ask.
    if len(steps) > 1 and not _names_timesteps(options):
        frame = frame.tail(episodes)
        notes = (
            "Only the last evaluation in each evaluations.npz is used. Compare checkpoints with "
            '--candidate timesteps, or choose one with --where "timesteps == N".',
        )
    return Native(frame, _metrics(frame), "Stable-Baselines3 evaluations", notes)


def _names_timesteps(options: Options) -> bool:
    roles = (*options.where, *options.task, *options.cluster, *options.scenario)
    return any(
        "timesteps" in text.lower() for text in (options.candidate, options.by, *roles) if text
    )


def _metrics(frame: pl.DataFrame) -> dict[str, Any]:
    return {"maximize": ("r", "is_success") if "is_success" in frame.columns else ("r",)}


def _drifts(rewards: np.ndarray) -> bool:
    """Whether the first and last thirds lie more than four standard errors apart."""
    third = len(rewards) // 3
    if third < 10 or not np.isfinite(rewards).all():
        return False
    early, late = rewards[:third], rewards[-third:]
    return bool((late.mean() - early.mean()) ** 2 > 16 * (early.var() + late.var()) / third)
