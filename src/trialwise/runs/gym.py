"""Evaluate policies on a Gymnasium environment."""

from collections.abc import Callable, Iterator
from contextlib import closing
from functools import partial
from typing import Any, Literal

import numpy as np

from trialwise.errors import InputError, needs_extra
from trialwise.runs.command import SetupError
from trialwise.runs.policies import Actor

MOST_LIVES = 100
"""Ends within one monitored episode, after which its Monitor is taken never to see an end."""


class Episodes:
    """A simulator for `run` whose candidates are policies, and whose trials are episodes.

    It gives `return`, `length`, `terminated`, `truncated` and `is_success`, which is empty if the
    environment's info has neither `is_success` nor `success`. A replay also gets each `reward`.
    Each episode has a new environment, seeded by its scenario. A table of scenarios is passed to
    ``reset`` as `options`.

    A policy is ``policy(observation) -> action``, which gets a generator if it takes a keyword
    `rng`, or a model of Stable-Baselines3 or sb3-contrib. Models are scored as by their own
    ``evaluate_policy``: with deterministic actions, action masks and recurrent state, and by the
    rewards that a ``Monitor`` records.

    Parameters
    ----------
    env
        A registered name, or a function that makes the environment or a ``VecEnv``.
    success
        Whether an episode succeeds by its "last" step, or by "any" step, as Meta-World and
        LeRobot count it.
    **keywords
        For ``gymnasium.make`` or that function, such as `max_episode_steps`.

    Notes
    -----
    If the environment sets `is_success` only on success, analyse with ``missing={"is_success":
    0}``. An environment with no time limit of its own needs `max_episode_steps`.

    A model that holds its ``VecNormalize`` brings the statistics along. For one loaded without it,
    give ``lambda: VecNormalize.load(...)`` as `env`. Returns are never normalised.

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

    def __init__(
        self,
        env: str | Callable[..., Any],
        *,
        success: Literal["last", "any"] = "last",
        **keywords: Any,
    ) -> None:
        with needs_extra("gym", "tw.Episodes"):
            import gymnasium
        if not (isinstance(env, str) or callable(env)):
            raise InputError(
                "Each episode needs its own environment. Give its name, or a function that makes"
                " it, such as `lambda: gymnasium.make(...)` or `lambda: VecNormalize.load(...)`."
            )
        if success not in ("last", "any"):
            raise InputError(f"success is {success!r}. Give 'last' or 'any'.")
        # Workers do not see what was registered in this process, so they are sent the spec.
        self.env = gymnasium.registry.get(env, env) if isinstance(env, str) else env
        self.success = success
        self.keywords = keywords

    def __call__(self, policy: Any, scenario: Any, rng: np.random.Generator) -> dict[str, Any]:
        import gymnasium

        make = self.env if callable(self.env) else partial(gymnasium.make, self.env)
        seed = int(rng.integers(2**31))
        with closing(make(**self.keywords)) as made:
            env = _FirstOfVector(made) if hasattr(made, "env_method") else made
            layers = {type(layer).__name__: layer for layer in _layers(made)}
            act = Actor(policy, rng, _action_masks(env), normalize="VecNormalize" not in layers)
            is_monitored = bool({"Monitor", "VecMonitor"} & layers.keys())
            is_monitored |= getattr(env, "holds_monitor", False)
            options = scenario if isinstance(scenario, dict) else None
            observation, _ = env.reset(seed=seed, options=options)
            rewards, successes = [], []
            for _ in range(MOST_LIVES):
                for step in _steps(env, act, observation):
                    reward, terminated, truncated, info = step
                    rewards.append(float(reward))
                    successes.append(info.get("is_success", info.get("success")))
                # Above a Monitor, an Atari game reports each lost life as an end.
                if not is_monitored or "episode" in info:
                    break
                if truncated and "Monitor" in layers:  # by a time limit above it
                    unclipped = layers["Monitor"].rewards
                    info = {"episode": {"r": sum(unclipped), "l": len(unclipped)}}
                    break
                observation, _ = env.reset()
            else:
                raise SetupError(
                    "A wrapper ends the episodes, and the Monitor within it never sees an end."
                    " Put the Monitor outside that wrapper."
                )
        counted = successes[-1:] if self.success == "last" else successes
        known = [bool(success) for success in counted if success is not None]
        return {
            "return": float(info["episode"]["r"]) if is_monitored else sum(rewards),
            "length": int(info["episode"]["l"]) if is_monitored else len(rewards),
            "terminated": bool(terminated),
            "truncated": bool(truncated),
            "is_success": any(known) if known else None,
            "reward": rewards,
        }


def _steps(env: Any, act: Actor, observation: Any) -> Iterator[tuple[Any, Any, Any, Any]]:
    """The reward, the two end flags and the info of each step, up to an end."""
    import gymnasium

    is_discrete = isinstance(getattr(env, "action_space", None), gymnasium.spaces.Discrete)
    is_first, is_over = True, False
    while not is_over:
        action = act(observation, is_first=is_first)
        if is_discrete and isinstance(action, np.ndarray):  # An array is no key of a table.
            action = action.item()
        observation, reward, terminated, truncated, info = env.step(action)
        yield reward, terminated, truncated, info
        is_first, is_over = False, terminated or truncated


def _layers(env: Any) -> Iterator[Any]:
    """An environment's wrappers, from the outermost in."""
    while env is not None:
        yield env
        inner = getattr(env, "__dict__", {})
        env = inner.get("env", inner.get("venv"))


def _action_masks(env: Any) -> Callable[[], Any] | None:
    found = (layer.action_masks for layer in _layers(env) if hasattr(layer, "action_masks"))
    return next(found, None)


class _FirstOfVector:
    """The first environment of a Stable-Baselines3 `VecEnv`, with Gymnasium's methods."""

    def __init__(self, vector: Any) -> None:
        from stable_baselines3.common.monitor import Monitor
        from stable_baselines3.common.vec_env import unwrap_vec_normalize

        self._vector = vector
        self.holds_monitor = vector.env_is_wrapped(Monitor)[0]
        if (normalize := unwrap_vec_normalize(vector)) is not None:
            # An evaluation must not move the statistics, and is paid in the task's own rewards.
            normalize.training = normalize.norm_reward = False
        if vector.has_attr("action_masks"):
            self.action_masks = lambda: vector.env_method("action_masks", indices=0)[0]

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[Any, None]:
        if seed is not None:  # After an end it has reset itself.
            self._vector.seed(seed)
            self._vector.set_options(options)
            self._observations = self._vector.reset()
        return self._observation(), None

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        actions = np.array([action] * self._vector.num_envs)
        self._observations, rewards, dones, infos = self._vector.step(actions)
        truncated = infos[0].get("TimeLimit.truncated", False)
        return self._observation(), rewards[0], dones[0] and not truncated, truncated, infos[0]

    def _observation(self) -> Any:
        every = self._observations
        return (
            {key: part[0] for key, part in every.items()} if isinstance(every, dict) else every[0]
        )
