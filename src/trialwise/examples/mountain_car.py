"""Reward against intent: MountainCar, paid for height instead of for reaching the flag.

Reaching the flag ends the episode, and with it the pay. So a car that rocks for ever earns more
than one that does what was wanted.
"""

import math
import os
from pathlib import Path
from typing import Any

import gymnasium

from trialwise.runs.gym import Episodes
from trialwise.runs.runner import run

LEFT, RIGHT = 0, 2
VALLEY = -math.pi / 6
"""The position of the lowest point."""


class PaidForHeight(gymnasium.Wrapper):  # type: ignore[misc]
    """Pays the car's height at each step, from 0.1 in the valley to 1 at the flag."""

    def __init__(self, bonus: float = 0.0) -> None:
        super().__init__(gymnasium.make("MountainCar-v0"))
        self.bonus = bonus

    def step(self, action: int) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        observation, _, at_flag, truncated, _ = self.env.step(action)
        height = 0.55 + 0.45 * math.sin(3 * observation[0])
        reward = height + self.bonus * at_flag
        return observation, reward, at_flag, truncated, {"is_success": at_flag}


def drive(observation: Any) -> int:
    """Push the way that the car is moving, until it swings up to the flag."""
    return RIGHT if observation[1] > 0 else LEFT


def rock(observation: Any) -> int:
    """Swing high up the left slope, but brake on the right one."""
    return LEFT if observation[0] > VALLEY else drive(observation)


def run_study(out: str | os.PathLike[str], episodes: int = 50, bonus: float = 0.0) -> Path:
    """Evaluate both policies, with a `bonus` for reaching the flag."""
    return run(
        Episodes(PaidForHeight, bonus=bonus),
        {"drive": drive, "rock": rock},
        episodes,
        out=out,
        workers=1,
        defaults={"maximize": ["return", "is_success"]},
        progress=False,
    )
