"""The commands that need no table: `bound` and `plan`."""

import contextlib
import re
from typing import TYPE_CHECKING, Annotated, Any, TypeAlias

from cyclopts import Parameter

from trialwise.cli.flags import flags_of
from trialwise.cli.output import Out, check_outputs, deliver
from trialwise.errors import InputError
from trialwise.stats import counts
from trialwise.stats.planning import sizes

if TYPE_CHECKING:
    Question: TypeAlias = dict[str, Any] | None
else:
    Question = flags_of(sizes.plan)


def bound(
    events: float,
    /,
    *,
    trials: float | None = None,
    exposure: float | None = None,
    against: Annotated[list[str] | None, Parameter(consume_multiple=True)] = None,
    level: float = 0.95,
    out: Out = (),
) -> None:
    """Bound a probability or a rate from a count alone.

    For example: trialwise bound 0 --trials 299

    Parameters
    ----------
    events
        How many times it happened: failures, collisions or successes.
    trials
        In how many independent trials.
    exposure
        Or in how much exposure, such as miles or hours.
    against
        A benchmark to compare with: a probability, or events per unit of the same exposure.
        With its own interval, LOW,HIGH or ESTIMATE,LOW,HIGH.
    level
        Confidence of each one-sided bound.
    """
    check_outputs(out, inputs=())
    benchmark = _numbers(":".join(against)) if against else None
    result = counts.bound(events, trials=trials, exposure=exposure, against=benchmark, level=level)
    deliver(result, out)


def _numbers(text: str) -> list[float]:
    """A comma that could be a thousands separator is refused."""
    parts = re.split(r"\.\.|[,:]", text.strip("()[] "))
    with contextlib.suppress(ValueError):
        if not re.fullmatch(r"[1-9]\d{0,2}(,\d{3})+(\.\d*)?", text):
            return [float(part) for part in parts]
    raise InputError(
        f"--against {text!r}: expected a number with no commas, as in 1500, or an interval, as in "
        "1.2..1.9."
    )


def plan(*, question: Question = None, out: Out = ()) -> None:
    """Say how many trials, or how much exposure, a claim needs.

    Give one of --below, --above, --within and --against. For example: trialwise plan --below 0.01
    """
    check_outputs(out, inputs=())
    deliver(sizes.plan(**question or {}), out)
