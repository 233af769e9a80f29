"""The chart of a replay: its arrays over time, with any other candidates overlaid."""

from collections.abc import Sequence
from itertools import cycle
from typing import TYPE_CHECKING, Any

import altair as alt
import numpy as np
from numpy.typing import NDArray

from trialwise.errors import InputError, suggest
from trialwise.views.charts import theme
from trialwise.views.charts.theme import Chart

if TYPE_CHECKING:
    from trialwise.runs.replay import Replay

Tracks = dict[str, NDArray[np.float64]]
CLOCKS = ("t", "time", "times", "time_s", "t_s", "seconds")
"""The names of an array that is taken for the time."""
MOST_PANELS = 8
"""Arrays that are drawn unless `y` names them."""
MOST_POINTS = 2000
"""Steps that are drawn of one array."""


def chart(result: Any, **options: Any) -> Chart | None:
    """The chart of a replay, or of several in a tuple. None for anything else."""
    given = result if isinstance(result, tuple) else (result,)
    is_ours = given and all(type(it).__name__ == "Replay" for it in given)
    return _tracks_chart(given, **options) if is_ours else None


def _tracks_chart(
    given: Sequence["Replay"], x: str | None = None, y: str | Sequence[str] = ()
) -> Chart:
    """A panel for each array in `y`, or for all, against `x`: by default the time or the step."""
    trials = [trial for replay in given for trial in replay.trials]
    tracks = [_numeric(trial.tracks) for trial in trials]
    known = list(dict.fromkeys(name for columns in tracks for name in columns))
    if not known:
        raise InputError(
            "The simulator returned no array of numbers to draw. Return one for each quantity over"
            " time, as in {'success': True, 'altitude': altitudes}."
        )
    asked = [y] if isinstance(y, str) else list(y)
    for name in [*asked, *filter(None, [x])]:
        if name not in known:
            raise InputError(f"The replay has no array {name!r}. {suggest(name, known)}")
    x = x or next((name for name in known if name.lower() in CLOCKS and len(known) > 1), None)
    panels = asked or [name for name in known if name != x]
    shown = asked or panels[:MOST_PANELS]

    labels = list(dict.fromkeys(str(trial.scenario["scenario"]) for trial in trials))
    names = [
        f"{trial.candidate}, scenario {trial.scenario['scenario']}"
        if labels[1:]
        else trial.candidate
        for trial in trials
    ]
    height = max(theme.HEIGHT // len(shown), 130)
    cut = f"{len(shown)} of {len(panels)} arrays are drawn. Choose others with y=."
    title = alt.Title(
        theme.literal(f"Scenario {', '.join(labels)}"), subtitle=[cut] * (shown != panels)
    )
    charts = [_panel(dict(zip(names, tracks, strict=True)), x, name, height) for name in shown]
    return alt.VConcatChart(vconcat=charts, title=title)


def _numeric(tracks: dict[str, NDArray[Any]]) -> Tracks:
    """One line for each component: `position` of shape (steps, 2) gives position[0] and [1]."""
    lines = {}
    for name, track in tracks.items():
        if track.dtype.kind in "biuf" and track.ndim == 1:
            lines[name] = track.astype(float)
        elif track.dtype.kind in "biuf" and track.ndim == 2:
            lines |= {f"{name}[{i}]": part.astype(float) for i, part in enumerate(track.T)}
    return lines


def _panel(trials: dict[str, Tracks], x: str | None, y: str, height: int) -> alt.Chart:
    trials = {name: tracks for name, tracks in trials.items() if y in tracks}
    # An array of another length than the time is drawn against its own steps.
    if not all(len(tracks.get(x or "", ())) == len(tracks[y]) for tracks in trials.values()):
        x = None
    rows = [
        {"trial": name, "step": step, "x": tracks[x][step] if x else step, "y": tracks[y][step]}
        for name, tracks in trials.items()
        for step in _thinned(tracks[y])
    ]
    colours = dict(zip(trials, cycle(theme.PALETTE), strict=False))
    dashes = alt.Scale(domain=list(trials), range=[[1, 0], *[[6, 4]] * (len(trials) - 1)])
    panel: alt.Chart = (
        alt.Chart(theme.data(rows), width=theme.WIDTH, height=height)
        .mark_line()
        .encode(
            x=alt.X(
                "x:Q", title=theme.literal(x or "step"), scale=alt.Scale(zero=False, nice=False)
            ),
            y=alt.Y("y:Q", title=theme.literal(y), scale=alt.Scale(zero=False)),
            order="step:Q",
            color=theme.legend("trial", colours, rows),
            strokeDash=alt.StrokeDash("trial:N", scale=dashes, legend=None),
        )
    )
    return panel


def _thinned(values: NDArray[np.float64]) -> list[int]:
    """The steps to draw. A long track keeps each stretch's extremes, so that no spike is lost."""
    if len(values) <= MOST_POINTS:
        return list(range(len(values)))
    stretches = np.array_split(np.arange(len(values)), MOST_POINTS // 2)
    picks = (steps[pick(values[steps])] for steps in stretches for pick in (np.argmin, np.argmax))
    return sorted({0, len(values) - 1, *map(int, picks)})
