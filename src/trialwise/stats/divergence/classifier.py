"""The log density ratio of two samples of several columns, learnt by telling their rows apart.

The score is a quadratic logistic regression, which is exact for two normals, plus gradient-boosted
oblivious trees for whatever that leaves. It proves nothing on the rows that it was fitted to. On
other rows it turns a comparison of many columns into a comparison of one.

Friedman (2003), "On multivariate goodness-of-fit and two-sample testing"; Friedman (2001), "Greedy
function approximation: a gradient boosting machine".
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import expit

from trialwise.stats.arrays import Array, Floats, Indices, Mask

MOST_TRAINED = 20_000
"""Rows. More would cost time, and are better spent on the test."""
_MOST_PRODUCTS = 60
"""Products of two columns that the logistic regression may use."""
_BINS = 32
"""The gradient-boosted trees cut each column into so many bins of equal count."""
_DEPTH = 4
"""Of each tree, so that four columns can interact."""
_MOST_TREES = 100
_PATIENCE = 6
"""Trees without improvement before boosting stops."""
_LEARNING_RATE = 0.4
_LEAF_PENALTY = 5.0
"""The ridge penalty on a leaf's value."""


def log_ratios(
    columns: Sequence[Array], in_first: Mask, weight: Floats, train: Indices, test: Indices
) -> Floats:
    """The first sample's log density less the second's, on the `test` rows.

    A column is floats, with NaN for an empty cell, or the integer codes of categories. `train`
    must be in random order and hold rows of both samples.
    """
    rows, size = np.concatenate([train, test]), len(train)
    y, w = in_first[train].astype(float), _balanced(weight[train], in_first[train])
    encoded = [part for column in columns for part in _encoded(column[rows], y, w)]
    if not encoded:
        return np.zeros(len(test))
    x = np.array(encoded)
    return _boosted(x, _quadratic(x, y, w), y, w)[size:]


def _balanced(weight: Floats, in_first: Mask) -> Floats:
    """Both samples weigh the same, and the weights sum to Kish's effective size."""
    shares = weight / np.where(in_first, weight @ in_first, weight @ ~in_first)
    return np.asarray(shares * shares.sum() / (shares @ shares))


def _encoded(column: Array, y: Floats, w: Floats) -> list[Floats]:
    """Numbers of about unit spread. A category becomes its own log odds, shrunk towards 0."""
    size = len(y)
    if column.dtype.kind != "f":
        first, second = (np.bincount(column[:size], w * s, column.max() + 1) for s in (y, 1 - y))
        odds = np.log((first + 5) / (second + 5))
        common = np.argsort(-(first + second), kind="stable")[: min(len(odds) - 1, 4)]
        parts = [odds[column]] * (len(odds) > 5) + [1.0 * (column == code) for code in common]
    elif (empty := ~np.isfinite(column)).any():
        known = column[:size][~empty[:size]]
        parts = [np.where(empty, np.median(known) if len(known) else 0, column), 1.0 * empty]
    else:
        parts = [column]
    scaled = []
    for part in parts:
        least, low, middle, high, most = np.quantile(part[:size], [0, 0.05, 0.5, 0.95, 1])
        if spread := (high - low) / 3 or most - least:
            scaled.append(((part - middle) / spread).clip(-6, 6))
    return scaled


def _quadratic(x: Floats, y: Floats, w: Floats) -> Floats:
    """Logistic regression on whitened columns and their products.

    Those terms are nearly uncorrelated, so each is chosen, and shrunk, by its own score test.
    """
    size = len(y)
    x = x - (x[:, :size] @ w / w.sum())[:, None]
    variances, axes = np.linalg.eigh((x[:, :size] * w) @ x[:, :size].T / w.sum())
    z = (axes / np.sqrt(np.maximum(variances, 0) + 1e-6)) @ axes.T @ x
    z = np.vstack([np.ones(z.shape[1]), z.clip(-8, 8)])
    own, signed = z[:, :size], w * (y - 0.5)
    noise = (own**2 * signed**2) @ (own**2).T - ((own * w) @ own.T / w.sum()) ** 2 * (
        signed @ signed
    )
    i, j = (index[1:] for index in np.triu_indices(len(z)))
    noise = np.maximum(noise[i, j], 0.1 * signed @ signed)
    chi_squared = ((own * signed) @ own.T)[i, j] ** 2 / noise
    excess = chi_squared - np.where(i == 0, 1, 2 * np.log(len(z)))
    kept = np.argsort(-excess)[: np.clip((excess > 0).sum(), 1, len(z) + _MOST_PRODUCTS)]
    terms = np.vstack([z[0], z[i[kept]] * z[j[kept]]])
    penalty = np.append(1e-6, noise[kept] / np.maximum(excess[kept], 0.1))
    return np.asarray(_logistic(terms[:, :size], y, w, penalty) @ terms)


def _logistic(terms: Floats, y: Floats, w: Floats, penalty: Floats) -> Floats:
    """Ridge coefficients by Newton's method, with step halving."""

    def loss(beta: Floats) -> float:
        return float(_losses(beta @ terms, y) @ w + penalty @ beta**2 / 2)

    beta = np.zeros(len(terms))
    least = loss(beta)
    for _ in range(25):
        p = expit(beta @ terms)
        hessian = (terms * (w * p * (1 - p))) @ terms.T + np.diag(penalty)
        step = np.linalg.solve(hessian, terms @ (w * (y - p)) - penalty * beta)
        while (reached := loss(beta + step)) > least + 1e-6:
            step /= 2
        beta, gain, least = beta + step, least - reached, reached
        if gain < 0.5:
            break
    return beta


def _losses(scores: Floats, y: Floats) -> Floats:
    return np.asarray(np.maximum(scores, 0) + np.log1p(np.exp(-abs(scores))) - y * scores)


class _Tree(NamedTuple):
    """An oblivious tree: all nodes of a level ask the same question."""

    splits: list[tuple[int, float]]
    """A column and a threshold for each level."""
    values: Floats

    def __call__(self, x: Floats) -> Floats:
        leaf = np.zeros(x.shape[1], np.uint8)
        for column, threshold in self.splits:
            leaf = 2 * leaf + (x[column] > threshold)
        return self.values.take(leaf)


def _boosted(x: Floats, start: Floats, y: Floats, w: Floats) -> Floats:
    """Trees are added while they help on a fifth of the training rows, which they do not see."""
    size = len(y)
    fitted, validation = slice(size // 5, size), slice(size // 5)
    cuts = np.sort(x[:, fitted])[:, np.arange(1, _BINS) * (size - size // 5) // _BINS]
    bins = [edges.searchsorted(column) for edges, column in zip(cuts, x[:, fitted], strict=True)]
    scores, trees, best = start[:size].copy(), list[_Tree](), 0
    least = _losses(scores[validation], y[validation]) @ w[validation] - 1
    while len(trees) < min(best + _PATIENCE, _MOST_TREES):
        p = expit(scores[fitted])
        trees.append(_grow(bins, cuts, w[fitted] * (y[fitted] - p), w[fitted] * p * (1 - p)))
        scores += trees[-1](x[:, :size])
        if (loss := _losses(scores[validation], y[validation]) @ w[validation]) < least:
            best, least = len(trees), loss - 1
    return sum((tree(x) for tree in trees[:best]), start)


def _grow(bins: list[Indices], cuts: Floats, gradient: Floats, hessian: Floats) -> _Tree:
    leaf, splits = np.zeros(len(gradient), np.intp), []
    for level in range(_DEPTH):
        offset, cells = leaf * _BINS, 2**level * _BINS
        sums = [
            [np.bincount(cell, values, cells) for values in (gradient, hessian)]
            for cell in (offset + column for column in bins)
        ]
        below = np.reshape(sums, (len(bins), 2, -1, _BINS)).cumsum(axis=-1)
        sides = np.array([below, below[..., -1:] - below])[..., :-1]
        gains = (sides[:, :, 0] ** 2 / (sides[:, :, 1] + _LEAF_PENALTY)).sum(axis=(0, 2))
        column, cut = divmod(int(gains.argmax()), _BINS - 1)
        splits.append((column, float(cuts[column, cut])))
        leaf = 2 * leaf + (bins[column] > cut)
    slope, curvature = (np.bincount(leaf, values, 2**_DEPTH) for values in (gradient, hessian))
    return _Tree(splits, _LEARNING_RATE * slope / (curvature + _LEAF_PENALTY))
