"""A toy collision-avoidance system, tuned by one number: how early it alerts.

Two aircraft fly straight lines. Ours tracks the other with a noisy sensor of limited range. When
the time to closest approach falls below a threshold and the two seem set to pass close in
altitude, it tells the pilot to climb or descend, and after a delay the pilot does. Alerting earlier
prevents more collisions, and also interrupts more flights that would have been safe.

The numbers are plausible, and describe no real aircraft or airspace. Units are feet and seconds.
"""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from trialwise.runs.runner import run

Floats = NDArray[np.float64]

KNOT = 1.68781
"""In feet per second."""
DURATION = 50  # Encounters begin this long before their closest approach.
NEAR_ACROSS, NEAR_VERTICALLY = 500, 100  # Closer than both is a near mid-air collision.
SENSOR_RANGE = 36_000
"""In feet, as are the standard deviations of its readings."""
RANGE_NOISE, ALTITUDE_NOISE = 50, 15
ALERT_VERTICALLY = 500
"""An alert needs the predicted vertical miss distance to be less than this."""
ACCELERATION, CLIMB_RATE = 8, 25  # A quarter of g, up to 1,500 feet a minute.
FAVOURED = 0.3
"""The share of encounters drawn as near misses.

More would give the others weights that let one failure sway a result.
"""

NOTE = "These trials are simulated by a toy model. Conclude nothing about real aircraft."
CANDIDATES = {f"warn-{seconds:02}s": {"threshold": seconds} for seconds in range(6, 30, 2)}


def encounters(count: int, seed: int = 0) -> pl.DataFrame:
    """Encounters drawn to favour the dangerous few, with weights that undo that choice.

    In the airspace that they stand for, aircraft that did nothing would miss each other by up to
    15,000 ft across and 1,000 ft vertically, with all distances equally likely.
    """
    rng = np.random.default_rng(seed)
    across, across_weight = _favour_small(rng, count, NEAR_ACROSS, 15_000)
    above, above_weight = _favour_small(rng, count, 150, 1000)
    is_level = rng.random(count) < 0.4
    return pl.DataFrame(
        {
            "closing_speed_kt": rng.uniform(100, 900, count).round(),
            "vertical_rate_fpm": np.where(is_level, 0, rng.uniform(0, 3000, count)).round(-1),
            "pilot_delay_s": rng.lognormal(np.log(5), 0.6, count).round(1),
            "miss_across_ft": across,
            "miss_above_ft": above * rng.choice([-1, 1], count),
            "weight": across_weight * above_weight,
        }
    )


def _favour_small(
    rng: np.random.Generator, count: int, small: float, most: float
) -> tuple[Floats, Floats]:
    """Draws with an extra share below `small`, weighted to stand for a uniform up to `most`."""
    draws = rng.uniform(0, np.where(rng.random(count) < FAVOURED, small, most))
    return draws, 1 / (1 - FAVOURED + FAVOURED * most / small * (draws < small))


def simulate(
    settings: Mapping[str, float], encounter: Mapping[str, Floats], rng: np.random.Generator
) -> dict[str, Any]:
    """Fly a batch of encounters with the alerting threshold in `settings`.

    The margin is how far an encounter stays outside a near mid-air collision: below 0 within one.
    """
    speed = encounter["closing_speed_kt"] * KNOT
    rate = encounter["vertical_rate_fpm"] / 60
    across, above = encounter["miss_across_ft"], encounter["miss_above_ft"]
    warning, sense = _alerts(settings["threshold"], speed, rate, across, above, rng)

    response = warning - encounter["pilot_delay_s"]  # how long before closest approach
    climbed, climb_rate = _manoeuvre(response, sense)

    # The vertical gap keeps changing for as long as the two are near across.
    near_for = np.sqrt(np.maximum(NEAR_ACROSS**2 - across**2, 0)) / speed
    gap = np.maximum(np.abs(above - climbed) - np.abs(rate - climb_rate) * near_for, 0)
    margin = np.maximum(across - NEAR_ACROSS, gap - NEAR_VERTICALLY)

    time = np.arange(-DURATION, 11.0, 2)[:, None]  # 0 is the closest approach
    own_altitude, _ = _manoeuvre(response + time, sense)
    return {
        "collision": margin < 0,
        "alert": warning > 0,
        "warning_s": warning,
        "margin_ft": margin,
        # Arrays with a row for each encounter stay out of the table, for `tw.replay` to return.
        "time_s": np.broadcast_to(time.T, own_altitude.T.shape),
        "own_altitude_ft": own_altitude.T,
        "intruder_above_ft": (above + rate * time - own_altitude).T,
        "range_ft": np.sqrt(across**2 + (speed * time) ** 2).T,
    }


def _manoeuvre(seconds: Floats, sense: Floats) -> tuple[Floats, Floats]:
    """The height gained and the rate of climb, this long after the pilot began to respond."""
    flown = np.maximum(seconds, 0)
    pulling = np.minimum(flown, CLIMB_RATE / ACCELERATION)
    climb_rate = sense * ACCELERATION * pulling
    return climb_rate * (flown - pulling / 2), climb_rate


def _alerts(
    threshold: float,
    speed: Floats,
    rate: Floats,
    across: Floats,
    above: Floats,
    rng: np.random.Generator,
) -> tuple[Floats, Floats]:
    """How long before closest approach each alert comes (0: never), and +1 to climb or -1."""
    warning, sense = np.zeros((2, len(speed)))
    distance, height = _Track(), _Track()
    for left in range(DURATION, 0, -1):
        # Noise is drawn whether or not it is needed, so every threshold meets the same noise.
        noise = rng.standard_normal((2, len(speed)))
        true_distance = np.sqrt(across**2 + (speed * left) ** 2)
        in_range = true_distance < SENSOR_RANGE
        distance.update(true_distance + RANGE_NOISE * noise[0], in_range)
        height.update(above - rate * left + ALTITUDE_NOISE * noise[1], in_range)

        time_to_go = distance.value / np.maximum(-distance.rate, 1)
        passes_above = height.value + height.rate * time_to_go
        threat = (time_to_go < threshold) & (np.abs(passes_above) < ALERT_VERTICALLY)
        new = threat & (distance.readings >= 4) & (warning == 0)
        warning[new] = left
        sense[new] = -np.sign(passes_above[new])
    return warning, sense


class _Track:
    """An alpha-beta filter: a line through the readings, one a second, that forgets old ones."""

    def __init__(self) -> None:
        self.value: Any = 0.0
        self.rate: Any = 0.0
        self.readings: Any = 0

    def update(self, reading: Floats, seen: NDArray[np.bool_]) -> None:
        self.readings = self.readings + seen
        n = np.clip(self.readings, 1, 10)
        surprise = (reading - self.value - self.rate) * seen
        self.value = self.value + self.rate + surprise * (4 * n - 2) / (n * (n + 1))
        self.rate = self.rate + surprise * (n > 1) * 6 / (n * (n + 1))


def run_study(out: str | os.PathLike[str], count: int = 20_000) -> Path:
    """Fly every candidate through the same encounters. `tw.analyze` needs only the folder."""
    return run(
        simulate,
        CANDIDATES,
        encounters(count).with_columns(source=pl.lit("simulated")),
        out=out,
        workers=1,
        batch=5000,
        defaults={
            "minimize": ["collision", "alert"],
            "weight": "weight",
            "require": ["alert < 0.3"],
            "conditions": ["closing_speed_kt", "vertical_rate_fpm", "pilot_delay_s"],
        },
        note=NOTE,
        progress=False,
    )


def run_hunt(out: str | os.PathLike[str]) -> Path:
    """Let a hunt choose the encounters, from the airspace that `encounters` stands for."""
    from scipy import stats

    from trialwise.adaptive.hunt.hunting import hunt

    inputs = {
        "closing_speed_kt": stats.uniform(100, 800),
        "vertical_rate_fpm": stats.rv_histogram(([0.4, 0.6], [0, 1, 3000]), density=False),
        "pilot_delay_s": stats.lognorm(0.6, scale=5),
        "miss_across_ft": stats.uniform(0, 15_000),
        "miss_above_ft": stats.uniform(-1000, 2000),
        "source": "simulated",
    }
    return hunt(
        simulate,
        {name: CANDIDATES[name] for name in ("warn-14s", "warn-18s")},
        inputs,
        out=out,
        fails="margin_ft < 0",
        workers=1,
        batch=5000,
        note=NOTE,
        progress=False,
    )
