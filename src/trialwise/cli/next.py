"""The `next` command."""

from trialwise.cli.config import Config
from trialwise.cli.flags import Source
from trialwise.cli.output import Out, deliver
from trialwise.cli.study import EXIT_CODES, Flags, analyze_given
from trialwise.errors import InputError
from trialwise.views.next import NextRound


def next(*source: Source, flags: Flags = None, config: Config = None, out: Out = ()) -> int:
    """Say which trials to run next, and why each other candidate is out.

    Exits 3 while there is more to run. Exits 0 once the best is shown, the rest are within the
    margin, or the budget is spent; 2 on bad input; and 4 on a crash.

    For example: trialwise next log.csv --candidate policy --maximize success --budget 100
    """
    analysis, paths, _ = analyze_given({"source": source, "out": out, **(flags or {})}, config)
    if analysis.options.budget is None:
        raise InputError(
            "Give --budget: the most trials that any one candidate will get. Choose it before you"
            " look at the results; trialwise plan --sequential says how many a claim takes."
        )
    deliver(NextRound(analysis), paths)
    return EXIT_CODES["undecided"] if analysis.next["trials"].sum() else 0
