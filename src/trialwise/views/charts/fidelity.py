"""Charts of a simulator against reality, and of a described column."""

from dataclasses import replace
from typing import Any

import altair as alt

from trialwise.errors import InputError, suggest
from trialwise.metrics import Measure
from trialwise.study.describe import Description
from trialwise.study.sim_to_real.result import Fidelity
from trialwise.study.sim_to_real.sides import SIDES
from trialwise.views.charts import density
from trialwise.views.charts.rulers import Ruler
from trialwise.views.charts.theme import FAINT, MUTED, PALETTE, WIDTH, Chart, data, literal

_KINDS = ("gaps", "distributions", "ranking")
_MOST_ROWS = 40
_MOST_LABELS = 15


def chart(result: Any, **options: Any) -> Chart | None:
    """The chart, or None for another kind of result."""
    if isinstance(result, Description):
        drawn = density.chart(result.kde, **options)
        return drawn and drawn.properties(title=literal(result.column))
    return _fidelity(result, **options) if isinstance(result, Fidelity) else None


def _fidelity(
    result: Fidelity, *, kind: str = "gaps", metric: str | None = None, candidate: str | None = None
) -> Chart | None:
    if result.parts:
        first = next(iter(result.parts))
        raise InputError(f"Plot one experiment, as in tw.plot(result.parts[{first!r}]).")
    measures = {measure.text: measure for measure in result.measures}
    metric = metric or next(iter(measures))
    names = result.gaps.filter(metric=metric)["candidate"].to_list()
    for name, given, known in (
        ("kind", kind, _KINDS),
        ("metric", metric, measures),
        ("candidate", candidate, names),
    ):
        if given is not None and given not in known:
            raise InputError(f"There is no {name} {given!r}. {suggest(given, known)}")
    if kind != "distributions":
        return (_gaps if kind == "gaps" else _ranking)(result, measures[metric])
    comparison = result.samples.get((names[0] if len(names) == 1 else candidate, metric))
    if comparison is None:
        raise InputError(f"{metric!r} has no values of single trials to draw. Try kind='gaps'.")
    return density.chart(comparison, labels=tuple(SIDES.values()))


def _ruler(result: Fidelity, measure: Measure) -> Ruler:
    """An axis that holds both sides' intervals."""
    columns = [f"{side}{end}" for side in SIDES for end in ("", "_low", "_high")]
    values = result.gaps.filter(metric=measure.text).select(columns).unpivot()["value"]
    return Ruler.around(measure.text, values, percent=measure.kind == "probability")


def _gaps(result: Fidelity, measure: Measure) -> Chart:
    """A line for each candidate, with both sides' intervals."""
    gaps = result.gaps.filter(metric=measure.text)
    shown = gaps.top_k(_MOST_ROWS, by=gaps["gap"].abs()).sort("candidate")
    rows = [
        {"candidate": row["candidate"], "side": word, "value": row[side]}
        | {"low": row[f"{side}_low"], "high": row[f"{side}_high"]}
        for row in shown.to_dicts()
        for side, word in SIDES.items()
    ]
    sides = list(SIDES.values())
    base = alt.Chart(data(rows)).encode(
        y=alt.Y(
            "candidate:N",
            title=None,
            sort=None,
            scale=alt.Scale(paddingInner=0.45, paddingOuter=0.2),
        ),
        yOffset=alt.YOffset("side:N", sort=sides),
        color=alt.Color("side:N", title=None, scale=alt.Scale(domain=sides, range=PALETTE[:2])),
        tooltip=["candidate:N", "side:N", "value:Q", "low:Q", "high:Q"],
    )
    x = _ruler(result, measure).encoding("low")
    layers = alt.layer(
        base.mark_rule(strokeWidth=2).encode(x=x, x2="high:Q"),
        base.mark_point(filled=True, size=70, opacity=1).encode(x="value:Q"),
    )
    title = f"The {len(shown)} largest gaps" if len(shown) < len(gaps) else ""
    return layers.properties(width=WIDTH, height=20 + 40 * len(shown), title=title)


def _ranking(result: Fidelity, measure: Measure) -> Chart:
    """Simulated against real, on one scale."""
    gaps = result.gaps.filter(metric=measure.text)
    ruler = _ruler(result, measure)
    x = replace(ruler, title=f"{measure.text} in reality").encoding("real")
    y = replace(ruler, title=f"{measure.text} in simulation").encoding("sim")
    base = alt.Chart(data(gaps.to_dicts()))
    diagonal = alt.Chart(data({"real": end, "sim": end} for end in (ruler.low, ruler.high)))
    layers = [
        diagonal.mark_line(color=MUTED, strokeDash=[4, 4], strokeWidth=1).encode(x=x, y=y),
        base.mark_rule(color=FAINT).encode(x="real_low:Q", x2="real_high:Q", y=y),
        base.mark_rule(color=FAINT).encode(x=x, y="sim_low:Q", y2="sim_high:Q"),
        base.mark_point(filled=True, size=70, opacity=1).encode(x=x, y=y, tooltip="candidate:N"),
    ]
    if len(gaps) <= _MOST_LABELS:
        layers.append(
            base.mark_text(align="left", dx=7, dy=-8).encode(x=x, y=y, text="candidate:N")
        )
    return alt.layer(*layers).properties(width=360, height=360)
