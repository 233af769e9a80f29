import json

import numpy as np
import polars as pl
import pytest
from scipy import stats

import trialwise as tw
from trialwise.cli import main


def lines(values, errors=None):
    table = pl.DataFrame({"x": values, "e": errors})
    result = tw.describe(table, "x", errors and "e")
    return result, {name: ends for name, *ends in result.estimates.rows()}


def test_normal_values_get_the_textbook_posteriors():
    _, found = lines([-1.0, 3] * 5)
    assert found["mean"] == pytest.approx([1, -0.5081048, 2.5081048])
    assert found["sd"][1:] == pytest.approx([1.4500839, 3.8487242])


def test_heavy_tails_widen_the_spread():
    values = stats.laplace.ppf((np.arange(2000) + 0.5) / 2000)
    _, found = lines(values)
    estimate, low, high = found["sd"]
    error = estimate * np.sqrt((stats.kurtosis(values) + 2) / 4 / 2000)
    assert high - low == pytest.approx(2 * 1.96 * error, rel=0.01)


def test_known_errors():
    result, found = lines([1.1, 0.9, 1.3], [0.1, 0.2, 0.4])
    expected = [1.0714286, *stats.norm(1.0714286, 0.0872872).interval(0.95)]
    assert found["weighted mean"] == pytest.approx(expected)
    assert "measure one quantity" in str(tw.report(result))


def test_scatter_beyond_the_errors_widens_the_mean():
    values = stats.norm.ppf((np.arange(50) + 0.5) / 50)
    result, found = lines(values, [0.01] * 50)
    assert found["mean"][2] == pytest.approx(stats.t.ppf(0.975, 49) * stats.sem(values), rel=0.03)
    assert "too confident" in str(tw.report(result))


@pytest.mark.parametrize(
    "values", [[7.25], [7.25] * 9, [1.0, 2], [1.0, None, 4], [True, False] * 3]
)
def test_little_data_still_gets_a_report(values):
    result, found = lines(values)
    known = [value for value in values if value is not None]
    assert (result.n, found["mean"][0]) == (len(known), pytest.approx(np.mean(known)))
    assert (found["mean"][1] is None) == (len(set(known)) == 1)
    assert "The mean is" in str(tw.report(result))
    assert tw.plot(result).to_dict()


@pytest.mark.parametrize("error", ["0", "-1", ""])
def test_a_bad_error_is_refused_by_line(tmp_path, error):
    path = tmp_path / "a.csv"
    path.write_text(f"x,e\n1,0.5\n2,{error}\n")
    with pytest.raises(tw.InputError, match=r"a\.csv.*3.*'e'"):
        tw.describe(path, "x", "e")


def test_the_command_finds_both_kinds_of_eruption(data, tmp_path):
    geyser, out = data / "classics/geyser.csv", tmp_path / "a.json"
    saves = ["--out", str(out), "--out", str(tmp_path / "a.html")]
    assert main(["describe", str(geyser), "--column", "eruptions", *saves]) == 0
    stored = json.loads(out.read_text())
    assert stored["estimates"][0]["estimate"] == pytest.approx(3.487783)
    short, between, long = tw.describe(geyser, "eruptions").kde.pdf([2, 3, 4.4])
    assert between < min(short, long) / 4
