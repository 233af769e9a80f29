"""`fidelity`: how far a simulator is from reality."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, Literal

from trialwise.errors import InputError, suggests_keywords
from trialwise.formulas import fold
from trialwise.options import TYPES, Names, Options, PerMetric, Rng
from trialwise.study.fidelity import caveats
from trialwise.study.fidelity.coverage import coverage
from trialwise.study.fidelity.distributions import divergences
from trialwise.study.fidelity.gaps import Gap, judge, overall
from trialwise.study.fidelity.joint import joints
from trialwise.study.fidelity.matching import match
from trialwise.study.fidelity.prediction_powered import ppi_estimate
from trialwise.study.fidelity.ranking import rankings
from trialwise.study.fidelity.result import SCHEMAS, Fidelity
from trialwise.study.fidelity.scatter import Scatter
from trialwise.study.fidelity.side import OneSidedError
from trialwise.study.fidelity.sides import Sides, Sources, read_sources
from trialwise.study.frames import Row, frame_of, stacked
from trialwise.study.provenance import provenance
from trialwise.tables.listing import NoMetricError
from trialwise.tables.table import Table

_ALPHA_SHARES = {"conditions": 1.0, "metrics": 0.2}
"""Of the error rate, beside 1 for each metric. A plain difference in dependence needs little."""


@suggests_keywords
def fidelity(
    sim: Any,
    real: Any = None,
    *,
    columns: Sequence[str] | None = None,
    tolerance: PerMetric[float] | None = None,
    candidate: Names | None = None,
    maximize: Names | None = None,
    minimize: Names | None = None,
    conditions: Names | None = None,
    where: Names | None = None,
    scenario: Names | None = None,
    cluster: Names | None = None,
    task: Names | None = None,
    weight: str | None = None,
    by: str | None = None,
    exposure: Any = None,
    missing: PerMetric[float] | None = None,
    span: PerMetric[tuple[float, float]] | None = None,
    assume_typical: bool | None = None,
    normalize: Any = None,
    label: PerMetric[str] | None = None,
    level: float | None = None,
    rng: Rng | None = None,
    decimal: Literal[".", ","] | None = None,
    sheet: str | None = None,
    case: Literal["merge", "keep"] | None = None,
    keep_summaries: bool | None = None,
    drop_summaries: bool | None = None,
) -> Fidelity:
    """Compare simulated with real trials, on the candidates, tasks and scenarios that both have.

    Parameters
    ----------
    sim
        The simulated trials, in any form that `analyze` reads; or one table that holds both sides.
    real
        The real trials; or a condition, such as "domain == real", that marks them in `sim`.
    columns
        In place of `real` and of metrics: the simulated and the real column of one table.
    tolerance
        Per metric or condition, the largest gap that does not matter. Without one, nothing matches.
    candidate, maximize, minimize, scenario, task
        As in `analyze`.
    conditions
        Columns to compare together, such as speed and weather. They need no metric.
    where, cluster, weight, by
        As in `analyze`. Their columns may be on one side alone.
    exposure
        The real side's table of exposure, or a pair: the simulated and the real.
    missing, span, assume_typical, normalize, label, level, rng
        As in `analyze`.
    decimal, sheet, case, keep_summaries, drop_summaries
        How to read the files, as in `analyze`.

    Returns
    -------
    Fidelity
        Gaps with their verdicts, divergences, tails, agreement on the ranking, real estimates
        sharpened by simulation, and in `coverage` the regions that one side lacks. All verdicts
        hold jointly at `level`, by Bonferroni's inequality.

    Examples
    --------
    >>> import polars as pl, trialwise as tw
    >>> trials = pl.DataFrame({"domain": ["sim", "real"], "wins": [36, 45], "runs": [108, 50]})
    >>> result = tw.fidelity(
    ...     trials, "domain == real", maximize="wins of runs", tolerance={"wins of runs": 0.1}
    ... )
    >>> result.verdict, round(result.gaps["gap"].item(), 3)
    ('differs', -0.567)

    References
    ----------
    Angelopoulos, Duchi and Zrnic (2023), PPI++: efficient prediction-powered inference.

    Li et al. (2024), Evaluating real-world robot manipulation policies in simulation.

    Lopez-Paz and Oquab (2017), Revisiting classifier two-sample tests.
    """
    options = {name: value for name, value in locals().items() if name in TYPES}
    try:
        # A tolerance is a margin by another name, and is checked as one.
        margin = Options.of(margin=tolerance, maximize=columns[:1]).margin if columns else tolerance
        asked = Options.of(margin=margin, **options)
        undirected = _tolerated_conditions(asked)
        asked = replace(asked, minimize=(*asked.minimize, *undirected))
        sources = replace(read_sources(sim, real, columns, asked), undirected=undirected)
        return _compare(sources.sides()) if asked.by is None else _compare_each(sources, asked.by)
    except NoMetricError as error:
        raise error.for_command("fidelity") from None
    except InputError as error:
        raise InputError(str(error).replace("`margin", "`tolerance")) from None


def _tolerated_conditions(options: Options) -> tuple[str, ...]:
    """A condition with a tolerance is a metric too, so that its gap is judged."""
    conditions = {fold(name) for text in options.conditions for name in (text, *text.split(","))}
    metrics = set(map(fold, options.maximize + options.minimize))
    return tuple(text for text in options.margin if fold(text) in conditions - metrics)


def _compare_each(sources: Sources, by: str) -> Fidelity:
    parts, notes, given = {}, [], {}
    for label in sources.experiments():
        try:
            sides = sources.sides(label)
            parts[label], given = _compare(sides), sides.given
        except OneSidedError as error:
            notes.append(f"The {by} {label!r} is not compared. {error}")
    if not parts:
        raise InputError(notes[0])
    notes += [f"{label}: {caveat}" for label, part in parts.items() for caveat in part.caveats]
    first = next(iter(parts.values()))
    whole = _provenance({name: side.table for name, side in sources.read.items()}, given)
    options = replace(first.options, by=by)
    return replace(
        first,
        options=options,
        caveats=tuple(notes),
        provenance=whole,
        samples={},
        scatters={},
        parts=parts,
        **stacked(parts, SCHEMAS),
    )


def _compare(sides: Sides) -> Fidelity:
    metrics = [match(sides, index) for index in range(len(sides.measures))]
    groups = [
        [Gap(*group, matched.measure, sides.options) for group in matched.groups()]
        for matched in metrics
    ]
    gaps = [gap for group in groups for gap in group]
    together = list(joints(sides))
    shares = len(metrics) + sum(_ALPHA_SHARES[joint.subject] for joint in together)
    alpha = (1 - sides.options.level) / shares

    rows: dict[str, list[Mapping[str, Any]]] = defaultdict(list)
    rows["unmatched"] += caveats.unmatched(sides).to_dicts()
    notes = list(caveats.caveats(sides, gaps))
    for matched, group in zip(metrics, groups, strict=True):
        judged = judge(group, alpha)
        rows["gaps"] += [row for row in judged if row["candidate"] is not None]
        rows["overall"].append(overall(judged))
        rows["ranking"] += rankings(matched, sides.options)
        for gap in group:
            found, warnings = ppi_estimate(gap, matched.others)
            rows["sharpened"] += found
            notes += warnings
    for gap in gaps:
        if gap.distributions and gap.comparison:
            rows["divergences"] += [gap.label | row for row in divergences(gap.comparison)]
            if gap.measure.kind != "probability":
                rows["tails"] += [gap.label | row for row in gap.distributions.tails()]
    scatters: dict[str, Scatter] = {}
    for joint in together:
        covered = coverage(joint, sides.options, alpha * _ALPHA_SHARES[joint.subject])
        rows["joint"] += covered.joint
        rows["coverage"] += covered.rules
        notes += covered.caveats
        scatters |= {joint.subject: covered.scatter} if covered.scatter else {}
    return Fidelity(
        options=sides.options,
        measures=sides.measures,
        scope=caveats.scope(sides),
        caveats=tuple(notes),
        provenance=_provenance(sides.tables, sides.given),
        parts={},
        scatters=scatters,
        samples={(g.candidate, g.measure.text): g.comparison for g in gaps if g.comparison},
        **{name: frame_of(rows[name], schema) for name, schema in SCHEMAS.items()},
    )


def _provenance(tables: dict[str, Table], asked: dict[str, Any]) -> dict[str, Any]:
    """That of `analyze`, with the options as this function takes them."""
    read = {side: provenance(table) for side, table in tables.items()}
    first = next(iter(read.values()))
    given = {name: value for side in read.values() for name, value in side["options"].items()}
    if all("exposure" in side["options"] for side in read.values()):
        given["exposure"] = [side["options"]["exposure"] for side in read.values()]
    options = {"tolerance" if k == "margin" else k: v for k, v in given.items()}

    def joined(key: str) -> list[Row]:
        return [item | {"side": side or None} for side in read for item in read[side][key]]

    said = ("roles", "incomplete", "unmatched_labels")
    return first | {
        **{
            key: list(dict.fromkeys(t for side in read.values() for t in side[key])) for key in said
        },
        "options": {name: value for name, value in (options | asked).items() if value},
        "inputs": joined("inputs"),
        "rows_read": sum(side["rows_read"] for side in read.values()),
        "rows_left_out": joined("rows_left_out"),
    }
