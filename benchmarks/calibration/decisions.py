"""Is the pick sound and its held-out score honest, and are failure rules real?"""

import numpy as np
import polars as pl
from scipy import stats

import trialwise as tw
from benchmarks.calibration.harness import Finding

PLANTED = "speed > 0.8 and weather == rain"


def _held_out(design, analyses, truth, tolerance):
    rows = pl.concat(analysis.selection for analysis in analyses)
    return Finding(
        design,
        f"mean held-out score (truth {truth:g})",
        rows["held_out"].mean(),
        rows.height,
        at_least=truth - tolerance,
        at_most=truth + tolerance,
        usual_method="the winner's own score",
        usual_value=rows["apparent"].mean(),
        error=rows["held_out"].std() / rows.height**0.5,
    )


def best_of_twenty(repeats, rng):
    def study():
        trials = {"policy": np.arange(1000) // 50, "success": rng.random(1000) < 0.7}
        return tw.analyze(
            pl.DataFrame(trials), candidate="policy", maximize="success", baseline="0"
        )

    design = "Best of 20 identical 70% candidates, 50 trials each"
    return [_held_out(design, (study() for _ in range(repeats)), 0.7, 0.015)]


def best_on_three_seeds(repeats, rng):
    seed, scenario = np.indices((15, 20)).reshape(2, -1)

    def study():
        score = rng.normal(size=15)[seed] + rng.normal(size=20)[scenario] + rng.normal(size=300)
        trials = pl.DataFrame({"policy": seed // 3, "seed": seed, "map": scenario, "score": score})
        return tw.analyze(
            trials, candidate="policy", maximize="score", cluster="seed", scenario="map"
        )

    design = "Best of 5 identical candidates, 3 seeds crossed with 20 scenarios"
    return [_held_out(design, (study() for _ in range(repeats)), 0, 0.05)]


def twenty_at_the_limit(repeats, rng):
    def study():
        trials = pl.DataFrame({"policy": range(20), "k": rng.binomial(200, 0.9, 20), "n": 200})
        rows = tw.analyze(trials, candidate="policy", require="k of n > 0.9").requirements
        return rows["qualifies"].any(), (rows["verdict"] == "met").any()

    ours, usual = np.mean([study() for _ in range(repeats)], axis=0)
    control = {"usual_method": "any that is `met`", "usual_value": usual}
    design = "20 candidates at the limit, and no metric to choose by"
    return [Finding(design, "any is shipped", ours, repeats, at_most=0.05, **control)]


def rival_with_half_the_tasks(repeats, rng):
    def study():
        level, gap = rng.uniform(0.35, 0.65, 6), rng.normal(0, 0.1, 6)
        chances = np.append(level, (level + gap - gap.mean())[:3]).clip(0, 1)
        trials = {"policy": list("aaaaaabbb"), "task": [*range(6), *range(3)], "n": 200}
        trials = pl.DataFrame(trials | {"k": rng.binomial(200, chances)})
        found = tw.analyze(trials, candidate="policy", task="task", maximize="k of n")
        return found.selection["winner"].item(), found.comparisons["p_value"].item() <= 0.05

    ours, usual = np.mean([study() for _ in range(repeats)], axis=0)
    control = {"usual_method": "the shared tasks alone", "usual_value": usual}
    design = "Equal over 6 unlike tasks, of which the rival ran 3"
    return [Finding(design, "a winner", ours, repeats, at_most=0.05, **control)]


def _noise(count, size, rng):
    return {f"noise{i}": rng.random(size) for i in range(count)}


def _rules(conditions, failed, **more):
    trials = pl.DataFrame({**conditions, "failed": failed, **more})
    roles = {name: name for name in more}
    return tw.analyze(trials, minimize="failed", conditions=list(conditions), **roles).failures


def _best_split_looks_real(conditions, failed):
    """The usual way: try each decile of each condition, and test the best on the same trials."""
    below = np.concatenate(
        [x <= np.quantile(x, np.arange(1, 10) / 10)[:, None] for x in conditions.values()]
    )
    size, count = below.sum(axis=1), below @ failed.astype(int)
    law = stats.hypergeom(len(failed), failed.sum(), size)
    return (np.abs(count - law.mean()) / law.std()).max() > 1.96


def _false_rules(design, study, repeats):
    def any_rule(conditions, failed, more):
        ours = _rules(conditions, failed, **more).height > 0
        return ours, _best_split_looks_real(conditions, failed)

    ours, usual = np.mean([any_rule(*study()) for _ in range(repeats)], axis=0)
    return Finding(
        design,
        "studies with any rule",
        ours,
        repeats,
        at_most=0.05,
        usual_method="testing the best split on the same trials",
        usual_value=usual,
    )


def noise_conditions(repeats, rng):
    def study():
        return _noise(10, 1000, rng), rng.random(1000) < 0.1, {}

    return [_false_rules("Failure search over 10 conditions of pure noise", study, repeats)]


def noise_of_vehicles(repeats, rng):
    vehicle = np.arange(900) % 30

    def study():
        conditions = {name: x[vehicle] for name, x in _noise(5, 30, rng).items()}
        return conditions, rng.random(900) < rng.beta(1, 6, 30)[vehicle], {"cluster": vehicle}

    design = "Failure search over noise that is fixed for each of 30 unlike vehicles"
    return [_false_rules(design, study, repeats)]


def oversampled_region(repeats, rng):
    def study():
        conditions = _noise(3, 2000, rng)
        sampled = np.where(conditions["noise0"] > 0.7, 0.3, 0.003)
        failed = rng.random(2000) < sampled
        weight = np.where(failed, 0.003 / sampled, 0.997 / (1 - sampled))
        return conditions, failed, {"weight": weight}

    design = "Failure search where one region's failures are oversampled a hundredfold"
    return [_false_rules(design, study, repeats)]


def planted_rule(repeats, rng):
    def comes_first():
        speed, weather = rng.random(2000), rng.choice(["clear", "fog", "rain"], 2000)
        failed = rng.random(2000) < np.where((speed > 0.8) & (weather == "rain"), 0.4, 0.05)
        rules = _rules({"speed": speed, "weather": weather, **_noise(8, 2000, rng)}, failed)
        return rules["rule"].first() == PLANTED

    share = np.mean([comes_first() for _ in range(repeats)])
    design = f"5% failures, but 40% where {PLANTED}; 2,000 trials, 10 conditions"
    return [Finding(design, "that very rule comes first", share, repeats, at_least=0.9)]


DESIGNS = [
    best_of_twenty,
    best_on_three_seeds,
    twenty_at_the_limit,
    rival_with_half_the_tasks,
    noise_conditions,
    noise_of_vehicles,
    oversampled_region,
    planted_rule,
]
