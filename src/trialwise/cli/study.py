"""The commands `report` and `check`."""

from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias

import trialwise as tw
from trialwise.cli.config import Config, settings
from trialwise.cli.flags import Source, flags_of
from trialwise.cli.output import Out, check_outputs, deliver, files_read
from trialwise.errors import InputError
from trialwise.options import Options

EXIT_CODES = {"met": 0, "violated": 1, "undecided": 3}
_KEYS = (*Options.__dataclass_fields__, "source", "out")

if TYPE_CHECKING:
    Flags: TypeAlias = dict[str, Any] | None
else:
    Flags = flags_of(Options)


def report(*source: Source, flags: Flags = None, config: Config = None, out: Out = ()) -> None:
    """Say what a table of trials shows, and how sure that is.

    For example: trialwise report trials.csv --candidate policy --maximize success
    """
    deliver(*_analyze({"source": source, "out": out, **(flags or {})}, config))


def check(*source: Source, flags: Flags = None, config: Config = None, out: Out = ()) -> int:
    """Gate on requirements, for every candidate but the baseline.

    Exits 0 if all are met, 1 if any is violated, 3 if undecided, 2 on bad input and 4 on a crash.

    For example: trialwise check trials.csv --require "success > 0.9"
    """
    analysis, paths = _analyze({"source": source, "out": out, **(flags or {})}, config)
    if analysis.gate is None:
        raise InputError(
            'Nothing to check. Give a requirement, as in --require "success > 0.9", and the trials '
            "of a candidate other than the baseline."
        )
    deliver(analysis, paths)
    return EXIT_CODES[analysis.gate]


def _analyze(given: dict[str, Any], config: Path | None) -> tuple["tw.Analysis", list[Path]]:
    keywords = settings(config, given, _KEYS)
    source, out = keywords.pop("source", ()), [*map(Path, keywords.pop("out", ()))]
    if not source:
        raise InputError("No trials given. Name a file, folder or glob, or - for standard input.")
    source = source[0] if len(source) == 1 else list(source)
    check_outputs(out, files_read([source], Options.of(**keywords), config))
    return tw.analyze(source, **keywords), out
