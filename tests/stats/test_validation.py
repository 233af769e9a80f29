import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.linear_model import Ridge
from sklearn.model_selection import KFold, TimeSeriesSplit, cross_val_score

import trialwise as tw


def splits_seen(size=23, **options):
    seen = []

    def score(train, test):
        seen.append((set(train), set(test)))
        return 0

    tw.cross_validate(lambda train, _: train, score, list(range(size)), [None], **options)
    return seen


def shrunk_mean(x, settings=(0, 0.5, 1), **options):
    return tw.cross_validate(
        lambda train, share: share * train.mean(),
        lambda model, test: -((test - model) ** 2),
        x,
        settings,
        **options,
    )


@pytest.mark.parametrize("folds", [2, 5, 23, "loo", np.arange(23) % 3, list("ab" * 12)[:23]])
def test_every_row_is_held_out_once(folds):
    seen = splits_seen(folds=folds)
    assert sorted(row for _, test in seen for row in test) == list(range(23))
    assert all(train == set(range(23)) - test for train, test in seen)
    assert np.ptp([len(test) for _, test in seen]) <= 1


def test_hold_out_and_repeats():
    seen = splits_seen(100, folds=0.1, repeats=3)
    assert [(len(train), len(test)) for train, test in seen] == [(90, 10)] * 3
    assert seen[0] != seen[1]


@pytest.mark.parametrize("folds", [3, 0.3, "loo"])
def test_groups_stay_whole(folds):
    for train, test in splits_seen(folds=folds, groups=np.arange(23) // 4):
        assert not {row // 4 for row in train} & {row // 4 for row in test}


def test_sorted_rows_score_as_shuffled_ones_do():
    x = np.sort(np.random.default_rng(0).normal(size=1000))
    assert shrunk_mean(x).scores[-1] == pytest.approx(-x.var(), rel=0.02)
    assert shrunk_mean(x, folds=KFold(5)).scores[-1] < -1.3 * x.var()


@pytest.mark.parametrize("splitter", [KFold(4), TimeSeriesSplit(4)])
@pytest.mark.parametrize("table", [np.array, pd.DataFrame, pl.DataFrame])
def test_against_scikit_learn(splitter, table):
    rng = np.random.default_rng(1)
    x = rng.normal(size=(50, 3))
    y, penalties = x[:, 0] + rng.normal(size=50), [100, 10, 1]
    curve = tw.cross_validate(
        lambda train, penalty: Ridge(penalty).fit(*train),
        lambda model, test: model.score(*test),
        (table(x), y),
        penalties,
        splitter,
    )
    theirs = np.array([cross_val_score(Ridge(it), x, y, cv=splitter) for it in penalties])
    assert curve.scores == pytest.approx(theirs.mean(axis=1))
    assert curve.standard_errors == pytest.approx(theirs.std(axis=1, ddof=1) / 2)


def test_the_simplest_within_one_standard_error():
    curve = tw.cross_validate(
        lambda _, setting: setting,
        lambda level, test: level + test[0],
        np.array([-1.0, 1.0]),
        [-np.inf, -0.5, 0.5, 1, 0.9],
        "loo",
    )
    assert (curve.best, curve.simplest) == (1, 0.5)


def test_repeats_claim_no_extra_precision_and_one_split_uses_its_rows():
    x = np.random.default_rng(2).normal(size=2000)
    truth = np.std(x**2) / np.sqrt(2000)
    assert shrunk_mean(x, repeats=40).standard_errors[0] == pytest.approx(truth, rel=0.2)
    assert shrunk_mean(x, folds=0.25).standard_errors[0] == pytest.approx(2 * truth, rel=0.2)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"folds": 11}, r"more folds \(11\) than rows"),
        ({"folds": 1}, "whole number from 2"),
        ({"folds": [0] * 10}, "one fold label"),
        ({"folds": [0, 1]}, "each of 10 rows"),
        ({"folds": [0, 1] * 5, "groups": [0] * 5 + [1] * 5}, "one group but in different folds"),
        ({"folds": KFold(20)}, "cannot split"),
        ({"folds": "loo", "repeats": 2}, "adds nothing"),
        ({"settings": []}, "empty"),
        ({"x": np.full(10, np.nan)}, "score returned nan"),
        ({"x": (np.ones(3), np.ones(4))}, r"\[3, 4\] rows"),
    ],
)
def test_bad_input(options, message):
    with pytest.raises(tw.InputError, match=message):
        shrunk_mean(**{"x": np.arange(10.0), **options})
