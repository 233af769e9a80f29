"""The commands that need no table: `bound` and `plan`."""

from typing import TYPE_CHECKING, Any, TypeAlias

from trialwise.cli.flags import flags_of
from trialwise.cli.output import Out, check_outputs, deliver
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
    against: float | None = None,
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
    level
        Confidence of each one-sided bound.
    """
    check_outputs(out, inputs=())
    deliver(
        counts.bound(events, trials=trials, exposure=exposure, against=against, level=level), out
    )


def plan(*, question: Question = None, out: Out = ()) -> None:
    """Say how many trials, or how much exposure, a claim needs.

    Give one of --below, --above, --within and --against. For example: trialwise plan --below 0.01
    """
    check_outputs(out, inputs=())
    deliver(sizes.plan(**question or {}), out)
