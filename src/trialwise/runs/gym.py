"""Evaluate policies on a Gymnasium environment."""

import inspect
from collections.abc import Callable
from contextlib import closing, suppress
from functools import partial
from typing import Any

import numpy as np

from trialwise.errors import InputError

try:
    import gymnasium
except ModuleNotFoundError:
    raise InputError("Episodes need Gymnasium: pip install 'trialwise[gym]'.") from None


class Episodes:
    """A simulator for `run` whose candidates are policies, and whose trials are episodes.

    It gives `return`, `length`, `terminated`, `truncated`, and `is_success` from the last step's
    info, which is empty if the environment does not say. Each episode gets a new environment,
    seeded by its scenario. A table of scenarios is passed to ``reset`` as `options`.

    A policy is ``policy(observation) -> action``, or has ``predict`` as in Stable-Baselines3,
    which is asked for deterministic actions. One that takes a keyword `rng` gets a generator.

    Parameters
    ----------
    env
        A registered name, or a function that makes the environment.
    **keywords
        For ``gymnasium.make`` or that function, such as `max_episode_steps`.

    Examples
    --------
    >>> import polars as pl
    >>> import trialwise as tw
    >>> policies = {"left": lambda seen: 0, "catch": lambda seen: int(seen[2] + seen[3] > 0)}
    >>> folder = tw.run(tw.Episodes("CartPole-v1"), policies, 5, out="runs", workers=1)
    >>> trials = pl.read_parquet(folder / "*.parquet")
    >>> trials.filter(pl.col("return") > 100)["candidate"].unique().to_list()
    ['catch']
    """

    def __init__(self, env: str | Callable[..., Any], **keywords: Any) -> None:
        if isinstance(env, gymnasium.Env):
            raise InputError(
                "Each episode needs its own environment. Give its name, or a function that makes"
                " it, such as `lambda: gymnasium.make(...)`."
            )
        # Workers do not see what was registered in this process, so they are sent the spec.
        self.env = gymnasium.registry.get(env, env) if isinstance(env, str) else env
        self.keywords = keywords

    def __call__(self, policy: Any, scenario: Any, rng: np.random.Generator) -> dict[str, Any]:
        make = self.env if callable(self.env) else partial(gymnasium.make, self.env)
        seed = int(rng.integers(2**31))
        act = _actor(policy, rng)
        with closing(make(**self.keywords)) as env:
            options = scenario if isinstance(scenario, dict) else None
            observation, info = env.reset(seed=seed, options=options)
            total, length, terminated, truncated = 0.0, 0, False, False
            while not (terminated or truncated):
                observation, reward, terminated, truncated, info = env.step(act(observation))
                total += float(reward)
                length += 1
        success = info.get("is_success", info.get("success"))
        return {
            "return": total,
            "length": length,
            "terminated": bool(terminated),
            "truncated": bool(truncated),
            "is_success": None if success is None else bool(success),
        }


def _actor(policy: Any, rng: np.random.Generator) -> Callable[[Any], Any]:
    if not hasattr(policy, "predict"):
        with suppress(ValueError):  # Compiled functions may have no signature.
            if "rng" in inspect.signature(policy).parameters:
                return partial(policy, rng=rng)
        return partial(policy)
    state = None

    def act(observation: Any) -> Any:
        nonlocal state
        action, state = policy.predict(observation, state=state, deterministic=True)
        return action

    return act
