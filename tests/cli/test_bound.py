import json

import pytest
from scipy import stats

from trialwise.cli import main
from trialwise.stats.counts import bound, exact_bound


@pytest.mark.parametrize(("events", "size"), [(1, 5), (34, 50), (999, 10**9)])
def test_bounds_leave_alpha_in_the_tail(events, size):
    trials, exposure = bound(events, trials=size), bound(events, exposure=size)
    assert stats.binom.cdf(events, size, trials.upper) == pytest.approx(0.05)
    assert stats.binom.sf(events - 1, size, trials.lower) == pytest.approx(0.05)
    assert stats.binom.cdf(events, size, trials.high) == pytest.approx(0.025)
    assert stats.poisson.cdf(events, size * exposure.upper) == pytest.approx(0.05)
    assert stats.poisson.sf(events - 1, size * exposure.low) == pytest.approx(0.025)


def test_299_clean_trials_show_one_percent_and_298_do_not():
    assert bound(0, trials=299, against=0.01).verdict == "below"
    assert bound(0, trials=298, against=0.01).verdict == "undecided"
    assert bound(299, trials=299, against=0.99).verdict == "above"
    assert (bound(0, trials=3).lower, bound(3, trials=3).upper) == (0, 1)


def test_effective_counts_lie_between_whole_ones():
    ends = [exact_bound(events, 20.5, 0.05, upper=True, rate=False) for events in (2, 2.5, 3)]
    assert ends[0] < ends[1] < ends[2]


def test_a_rate_against_a_benchmark(tmp_path, capsys):
    out = tmp_path / "bound.json"
    assert main(["bound", "25", "--exposure", "71.4", "--against", "1.67", "--out", str(out)]) == 0
    printed = " ".join(capsys.readouterr().out.split())
    assert "below the benchmark of 1.67. • It was observed at 0.21 times" in printed
    stored = json.loads(out.read_text())
    assert stored["ratio_upper"] == pytest.approx(stats.chi2.ppf(0.95, 52) / 2 / 71.4 / 1.67)


@pytest.mark.parametrize(
    ("against", "verdict"),
    [
        ("1.2,2.1", "below"),
        ("1.67,0.48,2.1", "undecided"),
        ("0.1..0.2", "above"),
        ("0.1 0.25", "undecided"),
    ],
)
def test_a_bound_must_clear_the_whole_interval_of_a_benchmark(tmp_path, against, verdict):
    out = tmp_path / "bound.json"
    flags = ["--exposure", "71.4", "--against", *against.split(), "--out", str(out)]
    assert main(["bound", "25", *flags]) == 0
    stored = json.loads(out.read_text())
    assert stored["verdict"] == verdict  # The bounds are 0.243 and 0.489.
    assert (stored["ratio_upper"] < 1) == (verdict == "below")
    assert (stored["ratio_lower"] > 1) == (verdict == "above")


def test_clean_trials_in_words(capsys):
    assert main(["bound", "0", "--trials", "299"]) == 0
    assert "at most 0.9969%" in capsys.readouterr().out


@pytest.mark.parametrize(
    "arguments",
    [
        "1",
        "1 --trials 2 --exposure 2",
        "2.5 --trials 10",
        "2 --trials 10.5",
        "-1 --trials 10",
        "nan --trials 10",
        "11 --trials 10",
        "1 --exposure 0",
        "1 --exposure inf",
        "1 --trials 10 --against 5",
        "1 --exposure 10 --against 0",
        "1 --exposure 10 --against 2,1",
        "1 --exposure 10 --against 3,1,2",
        "1 --exposure 10 --against 1,500",
        "1 --exposure 10 --against nan",
        "1 --exposure 10 --against many",
        "1 --trials 10 --against 0.5,2",
        "1 --trials 10 --level 95",
    ],
)
def test_impossible_counts_are_refused(arguments):
    assert main(["bound", *arguments.split()]) == 2
