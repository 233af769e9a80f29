import numpy as np
import polars as pl
import pytest

from trialwise.adaptive.hunt.margin import Margin

TRIALS = pl.DataFrame(
    {
        "gap": [-1.0, 0, 2, 5, np.inf, None],
        "speed": [10, 30, 30, 10, 10, None],
        "hit": [True, False, True, False, False, None],
        "end": ["Crash", "goal", "crash", "goal", "goal", None],
        "error": [None] * 5 + ["ValueError"],
    }
)


@pytest.mark.parametrize(
    ("fails", "expected"),
    [
        ("gap < 0", [1, 0, 0, 0, 0]),
        ("gap <= 0", [1, 1, 0, 0, 0]),
        ("not gap > 0", [1, 1, 0, 0, 0]),
        ("0.1 * speed > abs(gap)", [0, 1, 1, 0, 0]),
        ("gap < 3 and speed > 20", [0, 1, 1, 0, 0]),
        ("gap < 0 or speed > 20", [1, 1, 1, 0, 0]),
        ("hit", [1, 0, 1, 0, 0]),
        ("hit == false", [0, 1, 0, 1, 1]),
        ("end == crash and gap > 0", [0, 0, 1, 0, 0]),
        ("speed != 10", [0, 1, 1, 0, 0]),
    ],
)
def test_the_margin_is_negative_where_the_condition_holds(fails, expected):
    margins = Margin(fails, TRIALS)(TRIALS)
    assert (margins[:5] < 0).tolist() == expected
    assert np.isnan(margins).tolist() == [False] * 5 + [True]


def test_the_units_of_joined_conditions_do_not_matter():
    in_inches = TRIALS.with_columns(pl.col("gap") * 12)
    feet = Margin("gap < 1 and speed > 20", TRIALS)(TRIALS)
    assert Margin("gap < 12 and speed > 20", in_inches)(in_inches)[:5] == pytest.approx(feet[:5])
