"""Names beside points, placed so that they cover no point, no bar and no other name."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from trialwise.study.frames import Row
from trialwise.views.charts import theme
from trialwise.views.charts.rulers import Ruler
from trialwise.views.charts.theme import Spec, layer
from trialwise.views.document import visible

Box = tuple[float, float, float, float]
"""Left, top, right and bottom, in pixels."""

_LETTER, _LINE, _DOT = 6.2, 12, 5
"""In pixels: a letter's width, a line's height and a point's radius."""
_OVER_NAME, _OVER_MARK, _CROSSING, _AMBIGUOUS = 1000, 150, 30, 25
"""What a label's faults cost, in pixels of distance from its point.

In order: it covers a name, it covers a mark, its line crosses one, or it is near another point.
"""
_LONGEST = 24
"""The characters of a name that are shown."""
_DISTANCES = (9, 20, 34, 52, 76, 104)
"""In pixels, from a point to the places tried for its label."""
_ANGLES = [math.radians(a + turn) for a in (-45, 45, 0, -90, -20, 20, -70, 70) for turn in (0, 180)]
"""The directions that are tried, the preferred ones first."""


@dataclass(frozen=True)
class Canvas:
    """A plot's area. Names are laid out for each of its widths, and a page uses just those."""

    across: Ruler
    up: Ruler
    widths: tuple[int, int]
    """For a phone, and for anything wider."""
    height: int

    @property
    def axes(self) -> dict[str, Spec]:
        return {"x": self.across.encoding("x"), "y": self.up.encoding("y", vertical=True)}

    def chart(self, layers: list[Spec]) -> Spec:
        size = {"width": self.widths[1], "height": self.height}
        return {"layer": layers, **size, "usermeta": {"widths": self.widths}}

    def box(self, mark: Row, width: int, room: float) -> Box:
        """Around a point, or around a bar that reaches to `x2` and `y2`."""
        mark = {"x2": mark["x"], "y2": mark["y"]} | mark
        xs = [self.across.share(mark[key]) * width for key in ("x", "x2")]
        ys = [(1 - self.up.share(mark[key])) * self.height for key in ("y", "y2")]
        return min(xs) - room, min(ys) - room, max(xs) + room, max(ys) + room

    def names(self, named: Sequence[Row], others: Sequence[Row]) -> list[Spec]:
        """Text for the points `named`, the first having priority, with a line to any set far off.

        They avoid the points, bars and areas in `others`.
        """
        rows = [
            tag | {"wide": width == self.widths[1]}
            for width in self.widths
            for tag in self._placed(named, others, width)
        ]
        offsets = {key: {"expr": f"datum.{key}"} for key in ("dx", "dy")}
        text = {"type": "text", "fontSize": 11, "color": theme.INK, **offsets}
        leader = {"type": "rule", "color": theme.MUTED, "strokeWidth": 0.6}
        leader |= {f"{axis}2Offset": {"expr": f"datum.to_{axis}"} for axis in "xy"}
        only = {"transform": [{"filter": f"datum.wide == (width > {sum(self.widths) / 2})"}]}
        return [
            layer([row for row in rows if row["far"]], leader, x2="x", y2="y", **self.axes) | only,
            layer(rows, text, text="text", **self.axes) | only,
        ]

    def _placed(self, named: Sequence[Row], others: Sequence[Row], width: int) -> Iterator[Row]:
        """The nearest free place for each name, or else the one that covers least."""
        dots = [self.box(point, width, _DOT) for point in named]
        taken = dots + [self.box(mark, width, 1.5) for mark in others]
        texts: list[Box] = []
        for point in named:
            text = _shortened(visible(point["name"]))
            x, y, *_ = self.box(point, width, 0)
            rivals = [dot for dot in dots if not _covers(dot, (x, y, x, y))]
            best: tuple[float, Box, float, float] | None = None
            for box, dx, dy in self._places(x, y, _LETTER * len(text) / 2, width):
                cost = math.hypot(dx, dy)
                if best and cost >= best[0]:
                    break
                cost += _OVER_MARK * sum(_covers(box, other) for other in taken)
                cost += _OVER_NAME * sum(_covers(box, other) for other in texts)
                path = _path(x, y, dx, dy)
                crossed = (any(_covers(b, step) for step in path) for b in [*texts, *rivals])
                cost += _CROSSING * sum(crossed)
                if len(path) == 1:  # With no line, a name close to another point could be its.
                    cost += _AMBIGUOUS * any(_covers(_grown(box, 6), dot) for dot in rivals)
                if not best or cost < best[0]:
                    best = cost, box, dx, dy
            if best and best[0] < _OVER_NAME:
                _, box, dx, dy = best
                texts.append(box)
                taken += _path(x, y, dx, dy)[1:]
                centre = {"dx": (box[0] + box[2]) / 2 - x, "dy": (box[1] + box[3]) / 2 - y}
                offsets = {k: round(v) for k, v in (centre | {"to_x": dx, "to_y": dy}).items()}
                far = math.hypot(dx, dy) > _DISTANCES[0] + 1
                yield {"x": point["x"], "y": point["y"], "text": text, "far": far} | offsets

    def _places(
        self, x: float, y: float, half: float, width: int
    ) -> Iterator[tuple[Box, float, float]]:
        """Boxes within the plot, the nearest first, each with the way from the point to it."""
        for distance in _DISTANCES:
            for angle in _ANGLES:
                dx, dy = distance * math.cos(angle), distance * math.sin(angle)
                across = x + dx + (math.copysign(half, dx) if abs(dx) > 1 else 0)
                down = y + dy + _LINE / 2 * math.sin(angle)
                box = across - half, down - _LINE / 2, across + half, down + _LINE / 2
                if box[0] >= 0 and box[2] <= width and box[1] >= 0 and box[3] <= self.height:
                    yield box, dx, dy


def _path(x: float, y: float, dx: float, dy: float) -> list[Box]:
    """Points along a line, close enough that no name fits between two."""
    steps = round(math.hypot(dx, dy) / 9)
    places = ((x + dx * step / steps, y + dy * step / steps) for step in range(1, steps + 1))
    return [(a, b, a, b) for a, b in places]


def _shortened(text: str) -> str:
    half = _LONGEST // 2
    return text if len(text) <= _LONGEST else f"{text[: half - 1]}…{text[-half:]}"


def _grown(box: Box, room: float) -> Box:
    return box[0] - room, box[1] - room, box[2] + room, box[3] + room


def _covers(a: Box, b: Box) -> bool:
    return a[0] < b[2] and b[0] < a[2] and a[1] < b[3] and b[1] < a[3]
