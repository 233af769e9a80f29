"""The failure modes in the user's terms, as a hunt stores them in its folder."""

from dataclasses import dataclass
from typing import Any, TypedDict

import numpy as np

from trialwise.adaptive.hunt.cross_entropy import effective_size
from trialwise.adaptive.hunt.inputs import Inputs
from trialwise.adaptive.hunt.modes import Modes
from trialwise.stats.arrays import Array


@dataclass(frozen=True)
class Stage:
    """A subfolder's trials, in the order of their scenarios, with a margin for each candidate."""

    folder: str
    points: Array
    margins: Array


class ModeRecord(TypedDict):
    """One mode of one candidate, with its most likely failure."""

    candidate: str
    mode: int
    share: float | None
    """Of the candidate's risk. None if the final sample has no failure."""
    scenario: dict[str, Any]
    folder: str
    trial: int
    """That scenario's label in that subfolder."""
    inputs: list[str]
    """Those that matter, to which `importance` and `z` refer."""
    importance: list[float]
    z: list[float]


def describe_modes(
    modes: Modes, space: Inputs, names: list[str], searched: Stage, sampled: Stage, ratios: Array
) -> list[ModeRecord]:
    """A record for each mode of each candidate. Its scenario is a trial that really failed."""
    points = np.vstack([searched.points, sampled.points])
    margins = np.vstack([searched.margins, sampled.margins])
    lengths = np.linalg.norm(points, axis=1)
    records: list[ModeRecord] = []
    for candidate, name in enumerate(names):
        failures = np.flatnonzero(margins[:, candidate] < 0)
        numbers = modes.of(points[failures], candidate)
        is_final = failures >= len(searched.points)
        weights = np.append(np.zeros(len(searched.points)), ratios)[failures]
        for number in np.unique(numbers).tolist():
            own = numbers == number
            if is_final.any() and not (own & is_final).any():
                continue  # Its share is too small for the final sample to have met it.
            best = int(failures[own][lengths[failures[own]].argmin()])
            is_searched = best < len(searched.points)
            shares = _importances(points[failures[own]], weights[own], points[best])
            important = _important_inputs(shares)
            records.append(
                {
                    "candidate": name,
                    "mode": number,
                    "share": weights[own].sum() / weights.sum() if weights.any() else None,
                    "scenario": space.scenarios(points[[best]]).row(0, named=True),
                    "folder": (searched if is_searched else sampled).folder,
                    "trial": best if is_searched else best - len(searched.points),
                    "inputs": [space.random[index] for index in important],
                    "importance": shares[important].tolist(),
                    "z": points[best, important].tolist(),
                }
            )
    return _renumbered(records, names)


def _renumbered(records: list[ModeRecord], names: list[str]) -> list[ModeRecord]:
    """From 1 without gaps, in the order of the largest share that any candidate has in each."""
    by_share = sorted(records, key=lambda record: -(record["share"] or 0))
    order = list(dict.fromkeys(record["mode"] for record in by_share))
    for record in by_share:
        record["mode"] = order.index(record["mode"]) + 1
    return sorted(by_share, key=lambda record: names.index(record["candidate"]))


def _importances(failures: Array, weights: Array, likeliest: Array) -> Array:
    """Each input's share of the divergence between a mode and the inputs' own distribution.

    For a plane these are FORM's importance factors. An input that must lie in a narrow band, or in
    either tail, counts too. If the final sample has few failures, the likeliest stands for them.
    """
    divergences = likeliest**2
    if weights.any() and effective_size(weights := weights / weights.sum()) > 15:
        means = weights @ failures
        variances = weights @ (failures - means) ** 2 + 1e-12
        divergences = means**2 + variances - 1 - np.log(variances)
    return np.asarray(divergences / (divergences.sum() + 1e-12))


def _important_inputs(shares: Array) -> list[int]:
    """Largest first, until they make up 95%. One far below the largest is taken for noise."""
    order = np.argsort(-shares)
    before = shares[order].cumsum() - shares[order]
    return [int(i) for i in order[(before < 0.95) & (shares[order] >= shares.max() / 25)]]
