"""The `progress.csv` that Stable-Baselines3's logger writes, and that of Ray Tune and RLlib."""

from collections.abc import Sequence
from typing import NamedTuple

import polars as pl

from trialwise.formulas import ColumnNames
from trialwise.options import Options
from trialwise.tables.curves.naming import default_step
from trialwise.tables.native.record import Native, opening
from trialwise.tables.read.delimited import Delimited
from trialwise.tables.read.opening import WORKBOOKS
from trialwise.tables.read.text import File


class _Logger(NamedTuple):
    marks: tuple[tuple[str, ...], ...]
    """The header has a column from each of these."""
    steps: tuple[str, ...]
    """Its measures of age, with the one to prefer first."""


_RAY_STEPS = ("timesteps_total", "num_env_steps_sampled_lifetime")
_LOGGERS = (
    _Logger((("time/total_timesteps",),), ("time/total_timesteps", "time/iterations")),
    _Logger(
        (("training_iteration",), (*_RAY_STEPS, "time_total_s")),
        (*_RAY_STEPS, "training_iteration"),
    ),
)
_RETURNS = (
    "eval/mean_reward",
    "rollout/ep_rew_mean",
    "charts/episodic_return",
    *(
        f"{prefix}{name}"
        for name in ("env_runners/episode_return_mean", "episode_reward_mean")
        for prefix in ("", "ray/tune/")
    ),
    "env_runners/episode_reward_mean",
)


def default_metric(columns: Sequence[str]) -> dict[str, tuple[str]]:
    """The return, under the names that trainers give it, as a keyword of `Options`."""
    found = next(filter(None, map(ColumnNames(columns).get, _RETURNS)), None)
    return {"maximize": (found,)} if found else {}


def read(file: File, options: Options) -> Native | None:
    """A row for each time that the logger wrote, with empty cells for what it did not record."""
    start = opening(file, 1 << 15)
    logger = next((each for each in _LOGGERS if each.marks[0][0].encode() in start.lower()), None)
    if logger is None or start.startswith((b"{", b"[", b"PAR1", *WORKBOOKS)):
        return None

    def fits(header: Sequence[str]) -> bool:
        return all(any(map(ColumnNames(header).get, marks)) for marks in logger.marks)

    source = Delimited(file, fits)
    if not fits(source.columns):
        return None
    source.files = [file]
    # Older releases of Ray write the column of timesteps even if nothing counts them.
    steps = [name for name in map(ColumnNames(source.columns).get, logger.steps) if name]
    steps.sort(key=lambda name: not (source.preview(name) != "").any())
    defaults = default_step(options, *steps) | default_metric(source.columns)
    return Native(pl.DataFrame(), defaults, source=source)
