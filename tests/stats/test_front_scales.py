import numpy as np
import pandas as pd
import polars as pl
import pytest

import trialwise as tw


@pytest.mark.parametrize(
    "kind", [list, pd.DataFrame, lambda rows: pl.DataFrame(rows, orient="row")]
)
def test_huge_integers_stay_exact_beside_floats(kind):
    assert tw.pareto(kind([(2**60, 1.0), (2**60 + 1, 1.0)])).optimal.tolist() == [True, False]


def test_a_straight_front_far_from_zero_is_all_on_the_hull():
    steps = np.arange(9)
    assert tw.pareto(np.c_[1e9 + steps * 0.7, 3e9 - steps * 0.3]).hull.all()


@pytest.mark.parametrize("extra", [[], [(5, 5, -1)]])
def test_one_huge_value_does_not_blur_the_hull(extra):
    points = [(0, 1e12, 0), (1, 1, 0), (1.6, 0.6, 0), (2, 0, 0), *extra]
    assert tw.pareto(points).hull[:4].tolist() == [True, True, False, True]
