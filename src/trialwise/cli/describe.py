"""The command `describe`."""

from typing import TYPE_CHECKING, Any, TypeAlias

import trialwise as tw
from trialwise.cli.flags import Source, option_flags
from trialwise.cli.output import Details, Out, check_outputs, deliver, files_read
from trialwise.options import Options

if TYPE_CHECKING:
    Flags: TypeAlias = dict[str, Any] | None
else:
    Flags = option_flags(
        ("where", "level", "rng", "decimal", "sheet", "keep_summaries", "drop_summaries")
    )


def describe(
    *source: Source,
    column: str,
    errors: str | None = None,
    flags: Flags = None,
    details: Details = None,
    out: Out = (),
) -> None:
    """Describe one column: its location, spread and density.

    For example: trialwise describe trials.csv --column time --out time.html

    Parameters
    ----------
    column
        The values: a column, arithmetic on columns, or "time where success".
    errors
        Column of each value's known standard deviation.
    """
    check_outputs(out, files_read([list(source)], Options()))
    deliver(tw.describe(list(source), column, errors, **flags or {}), out, bool(details))
