import gymnasium
import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import trialwise as tw
from tests.runs.support import run_here, trials
from trialwise.examples import collision_avoidance, mountain_car


def fly(threshold, count=400, **changes):
    """Head-on and level, on a collision course."""
    encounter = {
        "closing_speed_kt": 400,
        "vertical_rate_fpm": 0,
        "pilot_delay_s": 5,
        "miss_across_ft": 0,
        "miss_above_ft": 0,
    } | changes
    columns = {name: np.full(count, float(value)) for name, value in encounter.items()}
    flown = collision_avoidance.simulate(
        {"threshold": threshold}, columns, np.random.default_rng(0)
    )
    return {name: values.mean() for name, values in flown.items() if values.ndim == 1}


def test_weights_recover_the_airspace():
    table = collision_avoidance.encounters(200_000)
    near = (table["miss_across_ft"] < 500) & (table["miss_above_ft"].abs() < 100)
    assert table["weight"].mean() == pytest.approx(1, rel=0.02)
    assert (table["weight"] * near).mean() == pytest.approx(500 / 15_000 * 100 / 1000, rel=0.02)


def test_the_physics():
    assert fly(0) == {"collision": 1, "alert": 0, "warning_s": 0, "margin_ft": -100}
    assert fly(0, miss_across_ft=501)["collision"] == fly(0, miss_above_ft=101)["collision"] == 0
    assert fly(20)["warning_s"] == pytest.approx(19.5, abs=1)
    # Climbing 100 ft takes 5.6 seconds.
    assert fly(20, pilot_delay_s=11)["collision"] < 0.02
    assert fly(20, pilot_delay_s=16)["collision"] > 0.98
    assert fly(20, miss_above_ft=1400)["alert"] == 0
    # At 900 kt the sensor's range is 24 seconds, and a track takes 3 more.
    assert fly(40, closing_speed_kt=900)["warning_s"] == 20


def test_the_report_exposes_a_car_that_earns_more_by_never_arriving(tmp_path):
    analysis = tw.analyze(mountain_car.run_study(tmp_path, 20))
    estimate = {
        (c, m): x for c, m, x in analysis.estimates["candidate", "metric", "observed"].rows()
    }
    assert estimate["rock", "return"] > 1.2 * estimate["drive", "return"]
    assert (estimate["rock", "is_success"], estimate["drive", "is_success"]) == (0, 1)
    assert analysis.comparisons["metric", "a", "verdict"].rows() == [
        ("return", "rock", "better"),
        ("is_success", "drive", "better"),
    ]
    assert trials(tmp_path).filter(candidate="rock")["truncated"].all()


class Countdown(gymnasium.Env):
    observation_space = action_space = gymnasium.spaces.Discrete(100)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.left = options["start"]
        return self.left, {}

    def step(self, action):
        self.left -= 1
        return self.left, action, self.left == 0, False, {"success": self.left == 0}


class Recurrent:
    def predict(self, observation, state, deterministic):
        return state or 0, (state or 0) + 1


def test_episodes_of_an_environment_that_only_this_process_registered(tmp_path, monkeypatch):
    spec = gymnasium.envs.registration.EnvSpec("Countdown-v0", Countdown)
    monkeypatch.setitem(gymnasium.registry, spec.id, spec)
    episodes = tw.Episodes(spec.id, max_episode_steps=4)
    policies = {"echo": lambda left: left, "count": Recurrent()}
    table = run_here(episodes, policies, {"start": [3, 9]}, tmp_path, workers=2)
    assert table["return", "length", "terminated", "truncated", "is_success"].rows() == [
        (3 + 2 + 1, 3, True, False, True),
        (9 + 8 + 7 + 6, 4, False, True, False),
        (0 + 1 + 2, 3, True, False, True),
        (0 + 1 + 2 + 3, 4, False, True, False),
    ]


def test_equal_random_policies_meet_equal_episodes(tmp_path):
    policies = dict.fromkeys("ab", lambda _, rng: rng.integers(2))
    table = run_here(tw.Episodes("CartPole-v1"), policies, 8, tmp_path)
    assert_frame_equal(*table.partition_by("candidate", include_key=False))
    assert table["length"].n_unique() > 3
    assert table.select(pl.col("is_success").is_null().all()).item()


@pytest.mark.parametrize(
    ("env", "message"), [("CartPol-v1", "Did you mean"), (Countdown(), "its own environment")]
)
def test_a_bad_environment_is_explained(tmp_path, env, message):
    with pytest.raises(tw.InputError, match=message):
        run_here(tw.Episodes(env), {"a": int}, 1, tmp_path)


class Touch(Countdown):
    def step(self, action):
        *rest, _ = super().step(action)
        return *rest, {"success": self.left == 2}


@pytest.mark.parametrize(("success", "found"), [("last", [False, False]), ("any", [True, False])])
def test_success_at_the_last_step_or_at_any(tmp_path, success, found):
    table = run_here(tw.Episodes(Touch, success=success), {"a": int}, {"start": [4, 2]}, tmp_path)
    assert table["is_success"].to_list() == found
