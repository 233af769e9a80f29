"""What should a person go and look at? The worst trials, and scenarios that got worse."""

import numpy as np
import polars as pl

from trialwise.metrics import Measure
from trialwise.stats.arrays import Floats, Mask
from trialwise.study.analysis import SCHEMAS
from trialwise.study.scenarios import ScenarioSums, joined_labels, labelled, places_of
from trialwise.study.study import Answer, Study, directed
from trialwise.tables import details
from trialwise.tables.collecting import shortlisted
from trialwise.tables.reduction.sums import number_cells
from trialwise.tables.shortlist import WORST
from trialwise.tables.trials import Trials

MOST_LISTED = 100_000
"""The most regressions, and the most unsolved scenarios, over all candidates and metrics."""


def answer(study: Study) -> Answer:
    """The frames `worst`, `regressions`, `changes` and `unsolved`."""
    listings: dict[str, list[pl.DataFrame]] = {}
    measures = directed_measures(study)
    most = max(MOST_LISTED // (len(study.candidates) * max(len(measures), 1)), 10)
    for index, measure in measures:
        frames = {"worst": _worst(study, index, measure)}
        scenarios = ScenarioSums(study, measure)
        is_compared = study.baseline is not None and len(study.candidates) > 1
        if is_compared and "scenario" in study.table.labels:
            losses, frames["changes"] = scenarios.changes(most)
            frames["regressions"] = _with_worst_trial(study, losses, index, measure)
        if measure.kind == "probability":
            frames["unsolved"] = scenarios.unsolved(most)
        for name, frame in frames.items():
            if frame.height:
                listings.setdefault(name, []).append(_in_schema(frame, name, measure.text))
    return Answer({name: pl.concat(parts) for name, parts in listings.items()})


def _in_schema(frame: pl.DataFrame, name: str, metric: str) -> pl.DataFrame:
    """With the metric, and with nulls in the columns that do not apply."""
    columns = {cells.name: cells for cells in frame} | {
        "metric": pl.Series([metric] * frame.height)
    }
    absent = pl.Series([None]).new_from_index(0, frame.height)
    return pl.DataFrame(
        {key: columns.get(key, absent).cast(kind) for key, kind in SCHEMAS[name].items()}
    )


def directed_measures(study: Study) -> list[tuple[int, Measure]]:
    """The metrics for which an objective or a requirement says which way is worse, by position."""
    measures = (directed(study.table, measure) for measure in study.measures)
    return [(index, each) for index, each in enumerate(measures) if each.maximize is not None]


def worst_trials(trials: Trials, measure: Measure) -> Trials:
    """Of one candidate's trials with one metric, the few worst."""
    listed = shortlisted(trials, 0, bool(measure.maximize))
    wrong = fails(listed, measure, _best(_values(trials), measure))
    return listed.take(np.flatnonzero(wrong)[:WORST])


def fails(trials: Trials, measure: Measure, best: Floats | float | None = None) -> Mask:
    """Which trials failed: those with an unwanted event, or else with a value worse than `best`."""
    y, x = trials.outcomes[0].y, trials.outcomes[0].sizes
    if measure.kind == "probability" and measure.maximize:
        return y < x
    if measure.kind in ("probability", "rate") and not measure.maximize:
        return y > 0
    values = _values(trials)
    best = _best(values, measure) if best is None else best
    return np.asarray(values < best if measure.maximize else values > best)


def trial_names(trials: Trials) -> pl.Series:
    """The scenario, with its task; else the trial's id, or its place."""
    if "scenario" in trials.keys:
        return joined_labels(trials.keys, trials.labels)
    assert trials.details is not None
    return details.names(trials.details)


def _values(trials: Trials) -> Floats:
    y, x = trials.outcomes[0].y, trials.outcomes[0].x
    return y if x is None else y / np.where(x == 0, np.nan, x)


def _best(values: Floats, measure: Measure) -> float:
    extreme = np.fmax if measure.maximize else np.fmin
    return float(extreme.reduce(values, initial=np.nan))


def _worst(study: Study, index: int, measure: Measure) -> pl.DataFrame:
    """Each candidate's few worst failures, with what it takes to find and replay them."""
    table, sign = study.table, 1 if measure.maximize else -1
    trials = table.shortlist.select(index)
    rows, means = _counts_and_means(study, measure)
    listed = shortlisted(trials, 0, bool(measure.maximize), means)
    best = np.full(len(means), -np.inf)
    if table.streamed:  # The best rows are gone, but anything below the mean is not one of them.
        best = sign * means - 1e-12 * np.abs(means)
    else:
        np.fmax.at(best, trials.codes("candidate"), sign * _values(trials))
    own = listed.codes("candidate")
    listed = listed.take(np.flatnonzero(fails(listed, measure, sign * best[own]) & (rows[own] > 1)))
    own = listed.codes("candidate")
    listed = listed.take(np.flatnonzero(np.arange(len(own)) - np.searchsorted(own, own) < WORST))
    if not len(listed) or listed.details is None:
        return pl.DataFrame()
    candidates = pl.Series(study.candidates).gather(listed.codes("candidate"))
    frame = {
        "candidate": candidates,
        "trial": trial_names(listed),
        "value": _values(listed),
        "links": details.links(listed.details, study.options.links),
        "row": details.places(listed.details),
    }
    for role in {"task", "scenario"} & set(listed.keys):
        frame[role] = labelled(listed.text(role), getattr(study.options, role))
    roles = study.options.candidate, study.options.scenario
    if table.run is not None and roles == ("candidate", ("scenario",)):
        pairs = zip(candidates, listed.text("scenario"), strict=True)
        frame["replay"] = [table.run.replay_command(*pair) for pair in pairs]
    return pl.DataFrame(frame)


def _counts_and_means(study: Study, measure: Measure) -> tuple[Floats, Floats]:
    """Each candidate's number of rows with a value, and its unweighted mean or rate."""
    sums = [block.sums[measure.text] for block in study.cells.blocks.values()]
    rows, y, x = np.array([[each.rows.sum(), each.y.sum(), each.x.sum()] for each in sums]).T
    return rows, y / np.where(x > 0, x, 1)


def _with_worst_trial(
    study: Study, losses: pl.DataFrame, index: int, measure: Measure
) -> pl.DataFrame:
    """Scenarios with their names, and the links and the place of the candidate's worst trial."""
    table, keys = study.table, [name for name in losses.columns if name in study.table.labels]
    codes = {role: losses[role].to_numpy() for role in keys}
    named = {
        "candidate": pl.Series(study.candidates).gather(losses["candidate"]),
        "scenario": joined_labels(codes, table.labels),
        "place": places_of(codes, study),
    }
    trials = table.shortlist.select(index)
    if table.streamed or trials.details is None or losses.is_empty():
        return losses.with_columns(**named, links=pl.lit([], pl.List(pl.String)))
    outcomes, means = trials.outcomes[0], _counts_and_means(study, measure)[1]
    excess = outcomes.y - means[trials.codes("candidate")] * outcomes.sizes
    # Losses and trials are numbered together, so that each loss finds its scenario's rows.
    both = {role: np.concatenate([codes[role], trials.keys[role]]) for role in keys}
    cell = number_cells(both, losses.height + len(trials))[0]
    wanted, own = cell[: losses.height], cell[losses.height :]
    rows = np.flatnonzero(np.isin(own, wanted) & ~np.isnan(excess))
    rows = rows[np.lexsort([excess[rows] if measure.maximize else -excess[rows], own[rows]])]
    found = trials.details[rows[np.searchsorted(own[rows], wanted)]]
    links = details.links(found, study.options.links)
    return losses.with_columns(**named, links=links, row=details.places(found))
