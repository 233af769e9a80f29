"""The commands that read tables: `report`, `check`, `fidelity` and `describe`."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, TypeAlias

from cyclopts import Parameter

import trialwise as tw
from trialwise.cli.config import settings
from trialwise.cli.flags import flags_of
from trialwise.cli.output import Out, check_outputs, deliver
from trialwise.errors import InputError
from trialwise.options import Options

EXIT_CODES = {"met": 0, "violated": 1, "undecided": 3}
_STUDY_KEYS = (*Options.__dataclass_fields__, "source", "out")

Source = Annotated[
    str,
    Parameter(help="File, folder, glob or NAME=PATH that holds trials; - is standard input."),
]
Config = Annotated[
    Path | None,
    Parameter(help="TOML file of these options. Flags win; --require and --where add to it."),
]
if TYPE_CHECKING:
    Flags: TypeAlias = dict[str, Any] | None
else:
    Flags = flags_of(Options)


def report(*source: Source, flags: Flags = None, config: Config = None, out: Out = ()) -> None:
    """Say what a table of trials shows, and how sure that is.

    For example: trialwise report trials.csv --candidate policy --maximize success
    """
    keywords = settings(config, {"source": source, "out": out, **(flags or {})}, _STUDY_KEYS)
    tables, out = _files(keywords, config)
    deliver(tw.analyze(tables, **keywords), out)


def check(*source: Source, flags: Flags = None, config: Config = None, out: Out = ()) -> int:
    """Gate on requirements, for every candidate but the baseline.

    Exits 0 if all are met, 1 if any is violated, 3 if undecided, 2 on bad input and 4 on a crash.

    For example: trialwise check trials.csv --require "success > 0.9"
    """
    keywords = settings(config, {"source": source, "out": out, **(flags or {})}, _STUDY_KEYS)
    tables, out = _files(keywords, config)
    analysis = tw.analyze(tables, **keywords)
    if analysis.gate is None:
        raise InputError(
            'Nothing to check. Give a requirement, as in --require "success > 0.9", and the trials '
            "of a candidate other than the baseline."
        )
    deliver(analysis, out)
    return EXIT_CODES[analysis.gate]


def _files(keywords: dict[str, Any], config: Path | None) -> tuple[Any, tuple[Path, ...]]:
    """Take the tables and the reports out of the settings, and see that they do not clash."""
    from trialwise.tables.table import input_paths

    tables: Sequence[str] = keywords.pop("source", ())
    out = tuple(map(Path, keywords.pop("out", ())))
    if not tables:
        raise InputError(
            "No trials given. Name a file, a folder or a glob, or - for standard input."
        )
    source = tables[0] if len(tables) == 1 else list(tables)
    if out:
        check_outputs(out, [*input_paths(source, Options.of(**keywords)), *filter(None, [config])])
    return source, out
