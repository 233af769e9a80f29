"""`Episodes` against the `evaluate_policy` of Stable-Baselines3 and sb3-contrib."""

import gymnasium
import numpy as np
import pytest

import trialwise as tw
from tests.runs.support import run_here

sb3 = pytest.importorskip("stable_baselines3")
contrib = pytest.importorskip("sb3_contrib")

from sb3_contrib.common.maskable.evaluation import evaluate_policy as evaluate_masked  # noqa: E402
from stable_baselines3.common.evaluation import evaluate_policy  # noqa: E402
from stable_baselines3.common.monitor import Monitor  # noqa: E402
from stable_baselines3.common.vec_env import DummyVecEnv, VecFrameStack, VecNormalize  # noqa: E402

SMALL = {"n_steps": 32, "batch_size": 32, "n_epochs": 1, "seed": 0}


class Fixed(gymnasium.Wrapper):
    """Every episode starts alike, so that both evaluations meet the same one."""

    def reset(self, *, seed=None, options=None):
        return self.env.reset(seed=5)


def fixed(name, **keywords):
    return lambda: Monitor(Fixed(gymnasium.make(name, **keywords)))


class Doors(gymnasium.Env):
    """Ten steps. One door of five is open at each, and pays 5."""

    observation_space = gymnasium.spaces.Box(0, 10, (1,))
    action_space = gymnasium.spaces.Discrete(5)

    def reset(self, *, seed=None, options=None):
        self.time = 0
        return np.zeros(1, "f4"), {}

    def action_masks(self):
        return np.arange(5) == self.time % 5

    def step(self, action):
        reward = 5.0 * self.action_masks()[action]
        self.time += 1
        return np.full(1, self.time, "f4"), reward, self.time == 10, False, {}


class Lives(gymnasium.Wrapper):
    """As Atari's wrappers do: it clips the rewards, and reports an end at every third step."""

    is_over = True

    def reset(self, **keywords):
        return self.env.reset(**keywords) if self.is_over else (self.seen, {})

    def step(self, action):
        self.seen, reward, self.is_over, truncated, info = self.env.step(action)
        return self.seen, np.sign(reward), self.is_over or self.seen[0] % 3 == 0, truncated, info


def ours(make, model, folder, **options):
    table = run_here(tw.Episodes(make), {"model": model}, 2, folder, **options)
    return table["return"].to_list(), table["length"].to_list()


def assert_equal(found, model, env, evaluate=evaluate_policy):
    returns, lengths = evaluate(model, env, 2, return_episode_rewards=True, warn=False)
    assert found == (pytest.approx(returns, rel=1e-5), lengths)


@pytest.mark.parametrize(
    ("algorithm", "policy", "options", "make"),
    [
        (sb3.PPO, "MlpPolicy", SMALL, fixed("CartPole-v1")),
        (sb3.PPO, "MlpPolicy", SMALL, fixed("FrozenLake-v1")),
        (sb3.DQN, "MlpPolicy", {"learning_starts": 8}, fixed("FrozenLake-v1")),
        (sb3.SAC, "MlpPolicy", {"learning_starts": 28}, fixed("Pendulum-v1", max_episode_steps=30)),
        (contrib.RecurrentPPO, "MlpLstmPolicy", SMALL, fixed("Pendulum-v1", max_episode_steps=30)),
    ],
)
def test_a_model_that_was_just_trained(tmp_path, algorithm, policy, options, make):
    model = algorithm(policy, make(), **options).learn(32)
    assert_equal(ours(make, model, tmp_path), model, make())
    assert model.get_env() is not None


@pytest.mark.parametrize(
    "make",
    [
        Doors,
        lambda: Lives(Monitor(Doors())),
        lambda: DummyVecEnv([lambda: Lives(Monitor(Doors()))] * 2),
    ],
)
def test_masks_clipped_rewards_and_lost_lives(tmp_path, make):
    model = contrib.MaskablePPO("MlpPolicy", Doors(), **SMALL).learn(32)
    found = ours(make, model, tmp_path)
    assert found == ([50, 50], [10, 10])
    assert_equal(found, model, make(), evaluate_masked)


def test_a_masked_model_needs_masks(tmp_path):
    with pytest.raises(tw.InputError, match="ActionMasker"):
        ours("CartPole-v1", contrib.MaskablePPO("MlpPolicy", Doors()), tmp_path)


def test_normalization_comes_with_the_model_or_with_the_environment(tmp_path):
    make, saved = fixed("Pendulum-v1", max_episode_steps=30), str(tmp_path / "statistics.pkl")
    model = sb3.PPO("MlpPolicy", VecNormalize(DummyVecEnv([make])), **SMALL).learn(64)
    model.get_vec_normalize_env().save(saved)

    def normalized():
        return VecNormalize.load(saved, DummyVecEnv([make]))

    frozen = normalized()
    frozen.training = False
    assert_equal(ours(make, model, tmp_path / "a"), model, frozen)
    assert_equal(ours(normalized, model, tmp_path / "b"), model, frozen)
    raw, _ = evaluate_policy(model, make(), 1)
    assert raw != pytest.approx(evaluate_policy(model, frozen, 1)[0], rel=1e-5)
    with pytest.raises(tw.InputError, match=r"VecNormalize\.load"):
        tw.Episodes(frozen)


def test_workers_resume_a_saved_model_and_refuse_one_trained_further(tmp_path):
    single = fixed("Pendulum-v1", max_episode_steps=30)

    def make():
        return VecFrameStack(DummyVecEnv([single]), 2)

    model = sb3.PPO("MlpPolicy", make(), **SMALL).learn(32)
    model.save(tmp_path / "model")
    assert_equal(ours(make, model, tmp_path / "runs", workers=2), model, make())
    ours(make, sb3.PPO.load(tmp_path / "model"), tmp_path / "runs")
    with pytest.raises(tw.InputError, match="different candidate 'model'"):
        ours(make, model.learn(32), tmp_path / "runs")
