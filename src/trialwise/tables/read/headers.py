"""Find the header among the first rows of a sheet or a text file."""

from collections import Counter
from collections.abc import Callable, Sequence

from trialwise.tables.read.sources import column_names

HEAD_ROWS = 200
"""The header is sought among so many rows."""
Fits = Callable[[Sequence[str]], bool]
"""Whether a header holds the columns asked for."""
TopRows = Sequence[Sequence[str]]


def first_fit(rows: TopRows, fits: Fits) -> int | None:
    """The first row that holds the columns asked for, passing over a title that names one."""
    found = (i for i, row in enumerate(rows) if _filled(row) and named(row, fits))
    first = next(found, None)
    if first is not None and _filled(rows[first]) < usual_width(rows):
        return next((i for i in found if _filled(rows[i]) > _filled(rows[first])), first)
    return first


def likeliest(rows: TopRows) -> int:
    """With no columns to look for: the first row that is about as full as most."""
    width = usual_width(rows)
    full = (i for i, row in enumerate(rows) if _filled(row) >= max(min(2, width), 0.6 * width))
    return next((i for i in full if width and not rows[i][0].startswith("# ")), 0)


def named(row: Sequence[str], fits: Fits) -> Sequence[str] | None:
    """The row as a header if it fits, be it only without the '# ' that NumPy puts before one."""
    forms = [row, [row[0][2:], *row[1:]]] if row[0].startswith("# ") and len(row) > 1 else [row]
    return next((form for form in forms if fits(column_names(form))), None)


def usual_width(rows: TopRows) -> int:
    widths = Counter(filter(None, map(_filled, rows)))
    return max(widths, key=lambda width: (widths[width], width), default=0)


def _filled(row: Sequence[str]) -> int:
    return sum(1 for cell in row if cell.strip())
