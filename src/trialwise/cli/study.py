"""The commands `report` and `check`."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias

import trialwise as tw
from trialwise.cli.config import Config, settings
from trialwise.cli.flags import Source, option_flags
from trialwise.cli.output import Details, Out, check_outputs, deliver, files_read
from trialwise.errors import InputError
from trialwise.options import TYPES, Options
from trialwise.views.document import visible
from trialwise.words import listing

EXIT_CODES = {"met": 0, "violated": 1, "undecided": 3}
_GATES = {
    "met": "Check passed: every requirement is met",
    "violated": "Check failed: a requirement is violated",
    "undecided": "Check undecided: not every requirement is shown to be met",
}
_KEYS = (*TYPES, "source", "out", "details")

if TYPE_CHECKING:
    Flags: TypeAlias = dict[str, Any] | None
else:
    Flags = option_flags()


def report(
    *source: Source,
    flags: Flags = None,
    config: Config = None,
    details: Details = None,
    out: Out = (),
) -> None:
    """Say what a table of trials shows, and how sure that is.

    For example: trialwise report trials.csv --candidate policy --maximize success
    """
    deliver(
        *analyze_given({"source": source, "out": out, "details": details, **(flags or {})}, config)
    )


def check(
    *source: Source,
    flags: Flags = None,
    config: Config = None,
    details: Details = None,
    out: Out = (),
) -> int:
    """Gate on requirements, for every candidate but the baseline.

    Exits 0 if all are met, 1 if any is violated, 3 if undecided, 2 on bad input and 4 on a crash.

    For example: trialwise check trials.csv --require "success > 0.9"
    """
    given = {"source": source, "out": out, "details": details, **(flags or {})}
    analysis, paths, detailed = analyze_given(given, config)
    if analysis.gate is None:
        raise InputError(
            'Nothing to check. Give a requirement, as in --require "success > 0.9", and the trials '
            "of a candidate other than the baseline."
        )
    deliver(analysis, paths, detailed)
    # The report speaks of what to ship, and the gate of every candidate.
    code = EXIT_CODES[analysis.gate]
    print(f"{_GATES[analysis.gate]}{_by_whom(analysis)} (exit code {code})", file=sys.stderr)
    return code


def _by_whom(analysis: "tw.Analysis") -> str:
    """The candidates that keep the gate shut."""
    names = set(analysis.requirements.filter(verdict=analysis.gate)["candidate"])
    names -= {analysis.options.baseline}
    if analysis.gate == "met" or not (names and analysis.options.candidate):
        return ""
    return f" by {visible(listing(sorted(names), most=5))}"


def analyze_given(
    given: dict[str, Any], config: Path | None
) -> tuple["tw.Analysis", list[Path], bool]:
    keywords = settings(config, given, _KEYS)
    source, out = keywords.pop("source", ()), [*map(Path, keywords.pop("out", ()))]
    details = bool(keywords.pop("details", False))
    if not source:
        raise InputError("No trials given. Name a file, folder or glob, or - for standard input.")
    source = source[0] if len(source) == 1 else list(source)
    check_outputs(out, files_read([source], Options.of(**keywords), config))
    return tw.analyze(source, **keywords), out, details
