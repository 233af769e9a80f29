"""Names beside points, placed so that they cover neither each other nor another point."""

import math
from collections.abc import Iterator

import altair as alt

from trialwise.study.frames import Row
from trialwise.views.charts import theme
from trialwise.views.charts.rulers import Ruler
from trialwise.views.charts.theme import data
from trialwise.views.document import visible

Box = tuple[float, float, float, float]
"""Left, top, right and bottom, in pixels."""

_NARROW, _WIDE = 270, 600
_LETTER, _LINE, _GAP = 6.0, 12, 6
_LONGEST = 24
_NOTE = 120
_SIDES = [(1, -1), (-1, 1), (1, 1), (-1, -1), (1, 0), (-1, 0)]


def name_tags(named: list[Row], notes: list[Row], rulers: list[Ruler], height: int) -> alt.Chart:
    """Text for these points, the first having priority, clear of the notes in the corners.

    It is laid out for two widths of chart.
    """
    rows = [
        tag | {"wide": width == _WIDE}
        for width in (_NARROW, _WIDE)
        for tag in _placed(named, notes, rulers, width, height)
    ]
    tags = alt.Chart(data(rows)).transform_filter(f"datum.wide == (width >= {_WIDE - 60})")
    text: alt.Chart = tags.mark_text(
        align=alt.expr("datum.side > 0 ? 'left' : 'right'"),
        dx=alt.expr(f"datum.side * {_GAP}"),
        dy=alt.expr(f"datum.drop * {_LINE - 2}"),
        fontSize=11,
        color=theme.INK,
    ).encode(text="text:N")
    return text


def _placed(
    named: list[Row], notes: list[Row], rulers: list[Ruler], width: int, height: int
) -> Iterator[Row]:
    """A point with no free side goes unnamed: its tooltip names it."""

    def around(point: Row, across: float, up: float) -> Box:
        x, y = rulers[0].share(point["x"]) * width, (1 - rulers[1].share(point["y"])) * height
        return x - across, y - up, x + across, y + up

    taken = [around(p, 3, 3) for p in named] + [around(note, _NOTE, 18) for note in notes]
    for point in named:
        text = visible(point["title"])
        if len(text) > _LONGEST:
            text = f"{text[: _LONGEST // 2 - 1]}…{text[-_LONGEST // 2 :]}"
        x, y, *_ = around(point, 0, 0)
        free = {}
        for side, drop in _SIDES:
            left, right = sorted([x + side * _GAP, x + side * (_GAP + _LETTER * len(text))])
            top = y + drop * (_LINE - 2) - _LINE / 2
            box = left, top, right, top + _LINE
            start = x + side * _GAP, top + _LINE / 2
            nearest = min(named, key=lambda other: math.dist(around(other, 0, 0)[:2], start))
            fits = left >= 0 and right <= width and not any(_overlap(box, b) for b in taken)
            if fits and around(nearest, 0, 0) == around(point, 0, 0):
                free[side, drop] = box
        if free:
            # A name that passes close to another point could be taken for that point's.
            near = [around(other, _GAP, _LINE) for other in named if other is not point]
            side, drop = min(free, key=lambda at: sum(_overlap(free[at], box) for box in near))
            taken.append(free[side, drop])
            yield {"x": point["x"], "y": point["y"], "text": text, "side": side, "drop": drop}


def _overlap(a: Box, b: Box) -> bool:
    return a[0] < b[2] and b[0] < a[2] and a[1] < b[3] and b[1] < a[3]
