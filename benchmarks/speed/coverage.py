"""Conditions of two sides compared together, against one classifier fitted to tell them apart."""

import numpy as np
import polars as pl
from sklearn.ensemble import HistGradientBoostingClassifier

import trialwise as tw
from benchmarks.speed.harness import race

ROWS, COLUMNS = 100_000, 10


def main():
    sides = np.random.default_rng(0).normal(size=(2, ROWS, COLUMNS))
    sides[..., 1] = np.array([[0.9], [-0.9]]) * sides[..., 0] + 0.19**0.5 * sides[..., 1]
    sim, real = map(pl.DataFrame, sides)
    rows, is_real = np.vstack(sides), np.arange(2 * ROWS) >= ROWS

    def agree(found, model):
        """A classifier's accuracy gives the total variation."""
        distance = 2 * model.score(rows, is_real) - 1
        return found.coverage.height and abs(found.joint["distance"].item() - distance) < 0.02

    race(
        "Joint fidelity with confirmed rules, 1e5 rows a side x 10 columns",
        lambda: tw.fidelity(sim, real, conditions=sim.columns),
        {"scikit-learn": lambda: HistGradientBoostingClassifier(random_state=0).fit(rows, is_real)},
        faster_by=1,
        agree=agree,
    )


if __name__ == "__main__":
    main()
