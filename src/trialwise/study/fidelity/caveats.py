"""What was left out of a comparison with reality, and what its intervals stand for."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import polars as pl

from trialwise.study.caveats import some
from trialwise.study.fidelity.gaps import Gap
from trialwise.study.fidelity.matching import keys_of, on_both_sides
from trialwise.study.fidelity.sides import SIDES, Sides


def unmatched(sides: Sides) -> pl.DataFrame:
    """What one side alone has, by candidate and task."""
    keys = ["side", "candidate", "task"]
    scenarios = [pl.col("scenario").unique().sort().alias("scenarios")]
    alone = sides.rows.filter(~on_both_sides(sides.rows)).group_by(keys)
    listed = alone.agg(*scenarios if "scenario" in sides.rows.columns else (), rows=pl.len())
    return listed.sort(keys).with_columns(pl.col("task").replace("", None))


def scope(sides: Sides) -> str:
    """What the intervals generalise to."""
    units = [f"new {role}s" for role in ("scenario", "cluster") if role in sides.rows.columns]
    if sides.options.task and not sides.options.scenario and "scenario" in sides.rows.columns:
        return "The intervals hold for new cases like those that both sides ran."
    tasks = " of these same tasks" if sides.options.task else ""
    if units:
        return f"The intervals hold for {' and '.join(units)}{tasks}, like those both sides ran."
    return (
        f"The intervals hold for more trials{tasks}, if the rows are independent; name any column "
        "that ties rows together with `scenario` or `cluster`."
    )


def caveats(sides: Sides, gaps: Sequence[Gap]) -> Iterator[str]:
    """The warnings on a comparison, each with its remedy."""
    for side, table in sides.tables.items():
        prefix = f"In the {SIDES[side]} trials: " if side else ""
        yield from (prefix + caveat for caveat in table.caveats)
    yield from sides.caveats
    if not sides.measures:
        yield from _one_sided(replace(sides, rows=sides.rows.drop("scenario", strict=False)))
        return
    yield from _one_sided(sides)
    comparable = sides.rows.filter(on_both_sides(sides.rows))
    for index, measure in enumerate(sides.measures):
        own = [gap for gap in gaps if gap.measure is measure and gap.candidate is not None]
        if not measure.conditional and (lost := comparable.height - sum(len(g.rows) for g in own)):
            empty = comparable[f"y{index}"].null_count()
            yield (
                f"{lost:,} trials are left out of `{measure.text}`, since they or their "
                f"counterparts have no value or no weight ({empty:,} are empty). If an empty trial "
                "is worth something, say what with `missing`."
            )
        if flat := [str(gap.candidate) for gap in own if not gap.contrast.known]:
            yield (
                f"The gap in `{measure.text}` has no interval for {some(flat)}: one value, or "
                'identical ones, show no spread. Give the trials, or counts as "wins of runs".'
            )
        if doubted := [str(gap.candidate) for gap in own if not gap.contrast.trusted]:
            yield (
                f"`{measure.text}` gets no verdict for {some(doubted)}: each side is one cluster"
                " of its own, or a few trials carry most of the weight. Add clusters or trials."
            )
    if loose := [f"`{m.text}`" for m in sides.measures if m.text not in sides.options.margin]:
        yield (
            f"With no tolerance for {some(loose)}, any gap beyond chance differs and nothing can "
            "match. Say what gap does not matter, as in `tolerance={'METRIC': 0.05}`."
        )


def _one_sided(sides: Sides) -> Iterator[str]:
    """Name what is missing at the coarsest level: a candidate, else a task, else a scenario."""
    rows, keys = sides.rows, keys_of(sides.rows)
    for depth, key in enumerate(keys, 1):
        shared = on_both_sides(rows.select(keys[:depth]))
        for side, word in SIDES.items():
            if len(alone := rows.filter(~shared, side=side)):
                names = alone[key].unique().sort().to_list()
                yield (
                    f"{len(alone):,} {word} trials are not compared, because the other side lacks "
                    f"their {key}: {some(names)}. For a verdict on those, run them on both sides."
                )
        rows = rows.filter(shared)
