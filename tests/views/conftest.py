import numpy as np
import polars as pl
import pytest

import trialwise as tw

HOSTILE = [
    "</script><b>x",
    "[red]x",
    "a|b",
    "\x1b[31mz\x07\nw",
    "constructor",
    "1. *a* _b_ `c` &amp; \\",
    "<!--<script>",
]


def trials(names, size, seed=0):
    """Paired trials of candidates whose quality is drawn at random."""
    rng = np.random.default_rng(seed)
    which = np.repeat(np.arange(len(names)), size)
    quality = rng.random((len(names), 3))[which]
    route = np.tile(np.arange(size), len(names))
    return pl.DataFrame(
        {
            "policy": np.array(names)[which],
            "route": route,
            "town": np.array(["north", "south", "toString"])[route % 3],
            "success": rng.random(len(which)) < 0.4 + 0.6 * quality[:, 0],
            "time": rng.lognormal(2 * quality[:, 1]),
            "crashes": rng.poisson(10 ** (1 - 4 * quality[:, 2])),
            "km": rng.uniform(0.5, 2, len(which)),
        }
    )


@pytest.fixture(name="trials", scope="session")
def trials_fixture():
    return trials


@pytest.fixture(scope="session")
def hostile():
    """An analysis with every kind of section, and labels that some renderer could act on."""
    table = trials(HOSTILE, 30).with_columns(video=pl.lit("javascript:alert(1)//run.mp4"))
    return tw.analyze(
        table.rename({"time": "<i>time.s"}),
        candidate="policy",
        scenario="route",
        task="town",
        maximize="success",
        minimize=["<i>time.s", "crashes per km"],
        require="success > 0.5",
        baseline="constructor",
    )


@pytest.fixture(scope="session")
def shown_names():
    """The hostile labels as a reader should see them."""
    return [*HOSTILE[:3], r"\x1b[31mz\x07\nw", *HOSTILE[4:]]
