"""Policies for `Episodes`: functions, and the models of Stable-Baselines3 and sb3-contrib."""

import copy
import inspect
import sys
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np

from trialwise.runs.command import SetupError


@dataclass(frozen=True)
class Normalization:
    """What a `VecNormalize` has learnt of the observations. The key None is the whole of one."""

    moments: dict[str | None, tuple[Any, Any]]
    """The mean and the standard deviation."""
    clip: float

    def __call__(self, observation: Any, key: str | None = None) -> Any:
        if isinstance(observation, dict):
            return {name: self(part, name) for name, part in observation.items()}
        if key not in self.moments:
            return observation
        mean, deviation = self.moments[key]
        return np.clip((observation - mean) / deviation, -self.clip, self.clip).astype(np.float32)


def without_training(model: Any) -> Any:
    """A Stable-Baselines3 model without its environment, buffers and logger. Other things stay.

    Those are large or cannot be copied. Of them, acting needs only the normalization.
    """
    base = sys.modules.get("stable_baselines3.common.base_class")
    if base is None or not isinstance(model, base.BaseAlgorithm):
        return model
    from stable_baselines3.common import buffers, logger, vec_env

    light = copy.copy(model)
    for name, value in vars(model).items():
        if isinstance(value, vec_env.VecEnv | buffers.BaseBuffer | logger.Logger):
            setattr(light, name, None)
    if (env := model.get_vec_normalize_env()) is not None and env.norm_obs:
        running = env.obs_rms if isinstance(env.obs_rms, dict) else {None: env.obs_rms}
        moments = {key: (it.mean, np.sqrt(it.var + env.epsilon)) for key, it in running.items()}
        light.normalization = Normalization(moments, env.clip_obs)
    return light


class Actor:
    """A policy through one episode. It is given only the keywords that it takes."""

    def __init__(
        self,
        policy: Any,
        rng: np.random.Generator,
        action_masks: Callable[[], Any] | None,
        *,
        normalize: bool,
    ) -> None:
        policy = without_training(policy)
        self._is_model = hasattr(policy, "predict")
        self._act = policy.predict if self._is_model else policy
        self._takes: set[str] = set()
        with suppress(ValueError):  # Compiled functions may have no signature.
            self._takes = set(inspect.signature(self._act).parameters)
        if "action_masks" in self._takes and action_masks is None:
            raise SetupError(
                "The policy takes action masks, but the environment has no method action_masks."
                " Give Episodes a function that wraps it as in training, such as in ActionMasker."
            )
        learnt = getattr(policy, "normalization", None)
        self._normalize = learnt if normalize and isinstance(learnt, Normalization) else None
        self._rng, self._action_masks = rng, action_masks
        self._state: Any = None

    def __call__(self, observation: Any, *, is_first: bool) -> Any:
        offered = {"rng": self._rng, "episode_start": np.array([is_first])}
        if self._action_masks and "action_masks" in self._takes:
            offered["action_masks"] = self._action_masks()
        keywords = {name: value for name, value in offered.items() if name in self._takes}
        if not self._is_model:
            return self._act(observation, **keywords)
        seen = self._normalize(observation) if self._normalize else observation
        action, self._state = self._act(seen, state=self._state, deterministic=True, **keywords)
        return action
