"""Names beside points, placed so that they cover neither each other nor another point."""

from collections.abc import Iterator

import altair as alt

from trialwise.views.analysis.sheet import Row
from trialwise.views.charts import theme
from trialwise.views.charts.rulers import Ruler
from trialwise.views.charts.theme import data
from trialwise.views.document import visible

Box = tuple[float, float, float, float]
"""Left, top, right and bottom, in pixels."""

_NARROW, _WIDE = 270, 600
_LETTER, _LINE, _GAP = 6.0, 12, 6
_LONGEST = 24
_CORNER = 120
"""The width kept clear for the names of regions."""
_SIDES = [(1, -1), (-1, 1), (1, 1), (-1, -1), (1, 0), (-1, 0)]


def name_tags(named: list[Row], points: list[Row], rulers: list[Ruler], height: int) -> alt.Chart:
    """Text for the named points, the first having priority; laid out for two widths of chart."""
    rows = [
        tag | {"wide": width == _WIDE}
        for width in (_NARROW, _WIDE)
        for tag in _placed(named, points, rulers, width, height)
    ]
    tags = alt.Chart(data(rows)).transform_filter(f"datum.wide == (width >= {_WIDE - 60})")
    return tags.mark_text(
        align=alt.expr("datum.side > 0 ? 'left' : 'right'"),
        dx=alt.expr(f"datum.side * {_GAP}"),
        dy=alt.expr(f"datum.drop * {_LINE - 2}"),
        fontSize=11,
        color=theme.INK,
    ).encode(text="text:N")


def _placed(
    named: list[Row], points: list[Row], rulers: list[Ruler], width: int, height: int
) -> Iterator[Row]:
    """A point with no free side goes unnamed: its tooltip names it."""

    def pixel(point: Row) -> tuple[float, float]:
        return rulers[0].share(point["x"]) * width, (1 - rulers[1].share(point["y"])) * height

    obstacles = points if len(points) < 4 * len(named) else named
    taken: list[Box] = [(x - 4, y - 4, x + 4, y + 4) for x, y in map(pixel, obstacles)]
    taken += [(x, y, x + _CORNER, y + 18) for x in (0, width - _CORNER) for y in (0, height - 18)]
    for point in named:
        text = visible(point["title"])
        if len(text) > _LONGEST:
            text = f"{text[: _LONGEST // 2 - 1]}…{text[-_LONGEST // 2 :]}"
        x, y = pixel(point)
        for side, drop in _SIDES:
            left, right = sorted([x + side * _GAP, x + side * (_GAP + _LETTER * len(text))])
            top = y + drop * (_LINE - 2) - _LINE / 2
            box = left, top, right, top + _LINE
            if left >= 0 and right <= width and not any(_overlap(box, other) for other in taken):
                taken.append(box)
                yield {"x": point["x"], "y": point["y"], "text": text, "side": side, "drop": drop}
                break


def _overlap(a: Box, b: Box) -> bool:
    return a[0] < b[2] and b[0] < a[2] and a[1] < b[3] and b[1] < a[3]
