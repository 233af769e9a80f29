"""A hunt's folder: its failure modes, and limits that allow for crashes and a search cut short."""

import math
from collections.abc import Callable, Collection
from dataclasses import replace
from pathlib import Path
from typing import Any

import polars as pl

from trialwise.errors import InputError
from trialwise.formulas import ColumnNames, columns_of
from trialwise.grammar import parse_condition
from trialwise.study.analysis import SCHEMAS, Analysis, Hunt, frame
from trialwise.study.frames import Row
from trialwise.study.requirements import gate
from trialwise.study.study import directed
from trialwise.tables.run_folder import RunFolder
from trialwise.tables.sharing import shareable_path
from trialwise.tables.table import Table
from trialwise.words import listing

SCOPE = (
    "The intervals hold for the inputs' distributions as they were given. A small, isolated region"
    " of failures can escape any search."
)
_LIMITS = ("low", "high", "ratio_low", "ratio_high", "adjusted_low", "adjusted_high")
_UNDECIDED = dict.fromkeys([*_LIMITS, "p_value", "p_better", "needed"]) | {"verdict": "undecided"}


def analyze_hunt(table: Table, analyze: Callable[[dict[str, float]], Analysis]) -> Analysis:
    """`analyze` takes what an empty trial is worth, by metric, and does the ordinary analysis."""
    run = table.run
    assert run is not None
    _refuse_subsets(table)
    analysis = _allowing_for_crashes(table, analyze)
    # More trials of the same kind are not what an undecided hunt lacks.
    rows = [row | {"needed": None, "needed_units": None} for row in _rows(analysis, "requirements")]
    is_share = pl.col("metric").is_in([m.text for m in table.measures if m.kind == "probability"])
    figures = pl.col("estimate", "low", "high")  # A mean of likelihood ratios can pass 1.
    analysis = replace(
        analysis,
        scope=SCOPE,
        estimates=analysis.estimates.with_columns(
            pl.when(is_share).then(figures.clip(0, 1)).otherwise(figures)
        ),
        requirements=frame("requirements", rows),
    )
    if "result" not in run.manifest.record:
        return analysis
    result, fails = dict(run.manifest.record["result"]), run.manifest.record["plan"]["fails"]
    analysis = _allowing_for_a_short_search(analysis, result["cut_short"])
    names = analysis.estimates.filter(metric=fails)["candidate"].to_list()
    if not names:
        return analysis
    modes = [mode for mode in result.pop("modes") if mode["candidate"] in names]
    return replace(analysis, hunt=Hunt(fails=fails, **result), modes=_modes(modes, run))


def _refuse_subsets(table: Table) -> None:
    """The mean over a part of the sample is neither a joint nor a conditional probability."""
    names = ColumnNames(table.columns)
    conditions = (parse_condition(text, names) for text in table.options.where)
    if table.options.by or any(set(columns_of(it)) != {"candidate"} for it in conditions):
        raise InputError(
            "A hunt's likelihood ratios hold only for its whole sample, so `by` cannot be used, and"
            " `where` can only choose candidates. Put the condition in the metric instead, as in"
            " 'margin < 0 and weather == rain'."
        )


def _modes(records: list[dict[str, Any]], run: RunFolder) -> pl.DataFrame:
    if not records:
        return frame("modes")
    rows, folder = [], Path(shareable_path(run.folder))
    for record in records:
        stage = replace(run, folder=folder / record["folder"])
        rows.append(record | {"replay": stage.replay_command(record["candidate"], record["trial"])})
    scenario = pl.Series([record["scenario"] for record in records]).dtype
    return pl.DataFrame(rows, schema={**SCHEMAS["modes"], "scenario": scenario})


def _allowing_for_crashes(
    table: Table, analyze: Callable[[dict[str, float]], Analysis]
) -> Analysis:
    """What holds whether the empty trials passed or failed. Estimates count the known failures."""
    plain = analyze({})
    worst = {
        measure.text: float(not directed(table, measure).maximize)
        for measure in table.measures
        if measure.kind == "probability" and measure.text not in table.options.missing
    }
    empty = plain.estimates.filter(pl.col("metric").is_in(worst), pl.col("empty") > 0)
    if empty.is_empty():
        return plain
    lenient, strict = analyze({text: 1 - value for text, value in worst.items()}), analyze(worst)
    estimates = lenient.estimates.with_columns(
        low=pl.min_horizontal("low", strict.estimates["low"]),
        high=pl.max_horizontal("high", strict.estimates["high"]),
        empty=plain.estimates["empty"],
    )
    cases = zip(_rows(lenient, "requirements"), _rows(strict, "requirements"), strict=True)
    requirements = [_agreed(*case) for case in cases]
    agreed = {_finding(row) for row in _rows(strict, "comparisons")}
    disputed = [row for row in _rows(lenient, "comparisons") if _finding(row) not in agreed]
    counts = dict(empty.select("candidate", "empty").rows())
    caveat = (
        f"Some trials of {listing([f'{name} ({count:,})' for name, count in counts.items()])}"
        " crashed, timed out or gave no value. The upper limit counts them as failures, and the"
        " estimate does not. Their messages are in the column `error`."
    )
    # The table's own remarks on `missing` would name an option that the user did not give.
    caveats = [note for note in plain.caveats if note in lenient.caveats]
    verdicts = [
        row["verdict"] for row in requirements if row["candidate"] != table.options.baseline
    ]
    analysis = replace(
        lenient,
        options=plain.options,
        provenance=plain.provenance,
        caveats=(caveat, *caveats),
        estimates=estimates,
        requirements=frame("requirements", requirements),
        gate=gate([*verdicts, lenient.gate]),
    )
    has_winner = strict.selection.select("pick", "winner").equals(
        lenient.selection.select("pick", "winner")
    )
    return _undecided(analysis, disputed, has_winner)


def _agreed(lenient: Row, strict: Row) -> Row:
    if lenient["verdict"] == strict["verdict"] == "violated":
        return lenient
    row = strict | {"estimate": lenient["estimate"]}
    if strict["verdict"] == "violated":  # Its bounds are on the other side of the estimate.
        row |= {"bound": math.inf if row["below"] else -math.inf, "typical_bound": None}
    return row if lenient["verdict"] == strict["verdict"] else row | {"verdict": "undecided"}


def _allowing_for_a_short_search(analysis: Analysis, names: Collection[str]) -> Analysis:
    """The proposal may neglect whole modes, so unseen failures could be the heaviest trials."""
    if not names:
        return analysis
    unseen = -math.log((1 - analysis.options.level) / 2)
    heaviest = pl.col("one_more_failure") - pl.col("estimate")
    is_short = pl.col("candidate").is_in(names) & (heaviest > 0)
    high = pl.when(is_short).then((pl.col("high") + unseen * heaviest).clip(0, 1)).otherwise("high")
    requirements = [
        row | {"typical_bound": row["bound"], "likely": False} if row["candidate"] in names else row
        for row in _rows(analysis, "requirements")
    ]
    analysis = replace(
        analysis,
        estimates=analysis.estimates.with_columns(high=high),
        requirements=frame("requirements", requirements),
    )
    pairs = [row for row in _rows(analysis, "comparisons") if {row["a"], row["b"]} & {*names}]
    return _undecided(analysis, pairs, has_winner=False)


def _undecided(analysis: Analysis, pairs: list[Row], has_winner: bool) -> Analysis:
    """Without the verdicts on these pairs, nor the ranks that follow from them."""
    rows = [row | _UNDECIDED if row in pairs else row for row in _rows(analysis, "comparisons")]
    estimates = analysis.estimates
    if pairs:
        ranks = {"rank_low": 1, "rank_high": estimates["candidate"].n_unique(), "contender": True}
        open_ranks = ranks | {"group": None}
        estimates = frame("estimates", [row | open_ranks for row in estimates.to_dicts()])
    selection = analysis.selection.with_columns(pl.col("winner") & has_winner)
    return replace(
        analysis, comparisons=frame("comparisons", rows), estimates=estimates, selection=selection
    )


def _finding(row: Row) -> tuple[Any, ...]:
    """A comparison's verdict, the same whichever of the two is listed first."""
    a, b, verdict = row["a"], row["b"], row["verdict"]
    if verdict in ("better", "worse"):
        return (row["metric"], a, b) if verdict == "better" else (row["metric"], b, a)
    return row["metric"], frozenset((a, b)), verdict


def _rows(analysis: Analysis, name: str) -> list[Row]:
    rows: list[Row] = getattr(analysis, name).to_dicts()
    return rows
