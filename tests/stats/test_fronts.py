import itertools

import numpy as np
import pytest
from scipy.optimize import linprog

import trialwise as tw
from trialwise.stats.fronts import optimal_share


def rows(flags):
    return np.flatnonzero(flags).tolist()


def brute_optimal(costs):
    columns = costs.T.copy()
    beaten = [((columns <= p).all(0) & (columns < p).any(0)).any() for p in costs[..., None]]
    return ~np.array(beaten, bool)


def test_a_point_can_be_optimal_and_yet_beaten_by_a_mixture():
    collisions = [0.5, 0.75, 1, 1.5, 2, 3, 1.8, 0.8, 2.5, 1.2, 0.7, 1.4]
    alerts = [1e5, 3e4, 1e4, 1e3, 10, 2, 2e4, 5e4, 1e4, 1.2e4, 9e4, 5e4]
    front = tw.pareto(np.column_stack([collisions, alerts]))
    assert rows(front.optimal) == [0, 1, 2, 3, 4, 5, 10]
    assert rows(front.hull) == [0, 1, 2, 3, 4, 5]
    assert rows(front.dominates[:, 7]) == [1]


def test_a_tie_on_one_metric_still_dominates_in_any_order():
    points = np.array([(1, 9), (1, 7), (4, 7), (4, 2), (6, 2)])
    for order in map(np.array, itertools.permutations(range(5))):
        assert sorted(order[tw.pareto(points[order]).optimal]) == [1, 3]


def test_tied_points_share_a_rank():
    assert tw.pareto([(2, 5), (2, 5), (5, 2), (6, 6)]).rank.tolist() == [0, 0, 0, 1]


def test_infinities():
    front = tw.pareto([(0, -np.inf, 1), (-np.inf, 1, 2), (1, 1, 0)])
    assert front.optimal.all() and front.hull.all() and not front.rank.any()  # noqa: PT018
    assert front.hypervolume([3, 3, 3]) == np.inf
    assert tw.pareto([(0, np.inf), (1, 1)]).hypervolume([3, 3]) == 4


@pytest.mark.parametrize("dtype", [float, np.uint8, np.uint64])
def test_maximising(dtype):
    points = np.array([(9, 30), (8, 10), (7, 20), (9, 40)], dtype)
    assert rows(tw.pareto(points, maximize=[True, False]).optimal) == [0, 1]


def test_integers_too_large_for_floats_stay_distinct():
    assert rows(tw.pareto([(2**60 + 1, 1), (2**60, 1)]).optimal) == [1]


@pytest.mark.parametrize("metrics", [1, 2, 3, 5])
@pytest.mark.parametrize("size", [1, 30, 300, 4200])
def test_against_brute_force(size, metrics):
    costs = np.random.default_rng(size).normal(size=(size, metrics)).round(1)
    front = tw.pareto(costs)
    left = np.arange(size)
    for rank in range(2 if size < 1000 else 1):
        best = brute_optimal(costs[left])
        assert rows(front.rank == rank) == left[best].tolist()
        left = left[~best]
    assert (front.optimal == (front.rank == 0)).all()


@pytest.mark.parametrize("metrics", [2, 3, 4])
def test_hull_against_a_linear_programme_over_all_points(metrics):
    costs = np.random.default_rng(1).dirichlet(np.ones(metrics), 60) ** 1.3
    costs = (costs * 20).round()
    gains = [
        p.sum() - linprog(costs.sum(1), costs.T, p, np.ones((1, len(costs))), [1]).fun
        for p in costs
    ]
    front = tw.pareto(costs * np.logspace(-9, 6, metrics))
    assert rows(front.hull) == rows(np.array(gains) < 1e-7)
    assert front.hull.sum() < front.optimal.sum()


@pytest.mark.parametrize("metrics", [1, 2, 3, 4])
def test_hypervolume_counts_dominated_cells(metrics):
    points = np.random.default_rng(2).integers(-1, 6, (12, metrics))
    cells = np.array(list(itertools.product(range(1, 6), repeat=metrics)))
    covered = (points[:, None] >= cells).all(2).any(0).sum()
    assert tw.pareto(points, maximize=True).hypervolume([0] * metrics) == covered


@pytest.mark.parametrize(("points", "metrics"), [(2, 1), (7, 3), (90, 1), (90, 3)])
def test_optimal_share_against_brute_force(points, metrics):
    rng = np.random.default_rng(3)
    draws = rng.normal(size=(20, points, metrics)).round(1)
    draws[1, 0] = -np.inf
    expected = np.mean([brute_optimal(draw) for draw in draws], axis=0)
    assert optimal_share(draws) == pytest.approx(expected)


@pytest.mark.parametrize(
    ("points", "maximize", "message"),
    [
        ([(1, 4), (np.nan, 0), (3, 2)], False, "NaN in row 1"),
        ([(1, 4), (None, 0)], False, "NaN in row 1"),
        ([(1, 4), (3,)], False, "not a table"),
        ([("a", 4)], False, "not a table"),
        ([], False, "shape"),
        ([(1, 4)], [True], "2 metrics"),
        ([(1, 4)], ["max", "min"], "True or False"),
    ],
)
def test_bad_points(points, maximize, message):
    with pytest.raises(tw.InputError, match=message):
        tw.pareto(points, maximize)


@pytest.mark.parametrize(
    ("shape", "ask"),
    [
        ((3, 32), lambda front: front.hypervolume([2] * 32)),
        ((3, 256), lambda front: front.rank),
        ((100, 256), lambda front: front),
    ],
)
def test_too_many_metrics_are_refused_in_our_words(shape, ask):
    with pytest.raises(tw.InputError, match=f"at most {shape[1] - 1} metrics"):
        ask(tw.pareto(np.random.default_rng(0).random(shape)))
