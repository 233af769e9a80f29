"""Charts of an analysis as figures, which import Altair only when a page draws them."""

from typing import TYPE_CHECKING

from trialwise.views.analysis.sheet import Sheet
from trialwise.views.document import Figure

if TYPE_CHECKING:
    from trialwise.views.charts.theme import Chart


def figure(sheet: Sheet, kind: str, caption: str = "", **options: str) -> Figure:
    """What `tw.plot` draws for this kind and these options."""

    def build() -> "Chart":
        from trialwise.views.charts.analysis import draw

        return draw(sheet, kind, **options)

    return Figure(build, caption)
