import math

import pytest
from hypothesis import given
from hypothesis import strategies as st

from trialwise.views.numbers import Scale, chance, estimate, number
from trialwise.words import listing


def read(text):
    return float(text.strip(">%").replace(",", "")) / (100 if text.endswith("%") else 1)


@pytest.mark.parametrize(
    ("figures", "percent", "text", "note"),
    [
        ((34.9412, 18.2, 56.4), False, "35", "18 to 56"),
        ((34.9412, 34.9301, 34.9523), False, "34.941", "34.930 to 34.952"),
        ((1e9 + 0.26, 1e9 + 0.1, 1e9 + 0.4), False, "1,000,000,000.26", None),
        ((5.7766e-5, 5.03e-5, 6.59e-5), False, "5.8e-5", "5.0e-5 to 6.6e-5"),
        ((0.0, 0.0, 5.133e-6), False, "0", "0 to 5.1e-6"),
        ((3.11375e-4, 2.35e-4, 4.03e-4), True, "0.031%", None),
        ((0.999, 0.9, 0.99999), True, "99.9%", "90.0% to 99.999%"),
        ((2.5, 1.0, math.inf), False, "2.5", "1 to ∞"),
        ((2.5, None, None), False, "2.5", ""),
        ((None, None, None), True, "n/a", ""),
    ],
)
def test_digits_follow_the_interval(figures, percent, text, note):
    cell = estimate(*figures, percent=percent)
    assert cell.text == text
    assert note in (None, cell.note)


@given(st.floats(0, 1, exclude_min=True, exclude_max=True), st.integers(1, 4))
def test_only_certainty_prints_as_certainty(share, digits):
    for p in (share, max(1 - share, 0.5) * (1 - 1e-16), 1 - max(share / 100, 1e-15)):
        cell = estimate(p, p / 2, p + (1 - p) / 4, percent=True)
        for text in (number(p, digits, percent=True), cell.text, chance(p)):
            assert 0 < float(text.strip("<>%")) < 100


@given(st.floats(-1e300, 1e300).filter(lambda x: abs(x) > 1e-300), st.floats(1e-9, 1e3))
def test_rounding_is_small_beside_the_interval(value, relative_width):
    width = abs(value) * relative_width
    cell = estimate(value, value - width / 2, value + width / 2)
    assert abs(read(cell.text) - value) <= 0.051 * width
    assert read(number(value)) == pytest.approx(value, rel=0.005)


@pytest.mark.parametrize(
    ("kind", "exposure", "values", "expected"),
    [
        ("rate", "miles", [5.78e-5, 2e-4, 0], ["57.8 per million miles", "200 per million miles"]),
        ("rate", "100 km", [0.004], ["4 per 100,000 km"]),
        ("rate", "hours", [0.5, 12], ["0.5", "12"]),
        ("probability", "", [7.5e-7], ["0.75 per million"]),
        ("probability", "", [7.5e-7, 0.3], ["0.000075%", "30%"]),
        ("probability", "", [0.002], ["0.2%"]),
        ("mean", "", [5e-5, 2e-4], ["50e-6", "200e-6"]),
        ("mean", "", [5e-5, 2], ["0.00005", "2"]),
    ],
)
def test_a_column_has_one_scale(kind, exposure, values, expected):
    scale = Scale.of(kind, values, exposure)
    assert [scale.amount(value) for value in values if value] == expected


@given(st.lists(st.floats(1e-12, 1e3), min_size=1, max_size=4))
def test_a_scaled_rate_reads_back_as_itself(values):
    scale = Scale.of("rate", values)
    multiple = {"": 1, "thousand": 1e3, "million": 1e6, "billion": 1e9, "trillion": 1e12}
    for value in values:
        shown = read(scale.number(value)) / multiple[scale.unit.removeprefix("per ")]
        assert shown == pytest.approx(value, rel=0.005)


def test_draws_never_show_certainty():
    assert (chance(0.0), chance(1.0)) == ("<1%", ">99%")


def test_names_with_commas_stay_apart():
    assert listing(["Zoox, Inc", "Nuro", "Waymo"]) == "Zoox, Inc; Nuro and Waymo"
    assert listing(list("abcdefgh"), 2) == "a, b and 6 others"
