"""The command `fidelity`."""

import inspect
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias

from trialwise.cli.config import Config, settings
from trialwise.cli.flags import option_flags
from trialwise.cli.output import Details, Out, check_outputs, deliver, files_read
from trialwise.errors import InputError
from trialwise.options import TYPES, Options
from trialwise.study.fidelity import pipeline
from trialwise.tables.listing import NoMetricError

_OPTIONS = [name for name in inspect.signature(pipeline.fidelity).parameters if name in TYPES]
_KEYS = (*_OPTIONS, "source", "real", "columns", "tolerance", "out", "details")

if TYPE_CHECKING:
    Flags: TypeAlias = dict[str, Any] | None
else:
    Flags = option_flags(set(_OPTIONS) - {"exposure"})


def fidelity(
    *source: str,
    real: str | None = None,
    columns: tuple[str, str] | None = None,
    tolerance: list[str] | None = None,
    exposure: list[str] | None = None,
    flags: Flags = None,
    config: Config = None,
    details: Details = None,
    out: Out = (),
) -> None:
    """Say how far a simulator is from reality.

    For example: trialwise fidelity sim.csv real.csv --maximize success --tolerance "success=0.05"

    Parameters
    ----------
    source
        Simulated and then real trials, each a file, folder or quoted glob; or one table of both.
    real
        Condition that marks the real rows, such as "domain == real".
    columns
        The simulated and the real column of one table, in place of --maximize and --minimize.
    tolerance
        Per metric or condition, the largest gap that does not matter. As METRIC=NUMBER.
    exposure
        Table of exposure, if the real table is a log of events. If both are, give it twice.
    """
    given = {"source": source, "real": real, "columns": columns, "tolerance": tolerance, "out": out}
    keywords = settings(
        config, given | {"exposure": exposure, "details": details} | (flags or {}), _KEYS
    )
    tables, paths = list(keywords.pop("source", ())), [*map(Path, keywords.pop("out", ()))]
    detailed = bool(keywords.pop("details", False))
    if tables and keywords.keys() & {"real", "columns"}:
        tables = [tables[0] if len(tables) == 1 else tables]
    elif len(tables) != 2:
        raise InputError(
            'Name two tables, simulated and then real; or one, with --real "domain == real" or '
            "--columns SIM REAL. Put a glob in quotes."
        )
    # Both sides may have one table of exposure, which must not pass for a file given twice.
    shared = keywords.get("exposure", [])
    read = [*tables, *(shared if isinstance(shared, list) else [shared])]
    check_outputs(paths, files_read(read, Options.of(normalize=keywords.get("normalize")), config))
    try:
        deliver(pipeline.fidelity(*tables, **keywords), paths, detailed)
    except NoMetricError as error:
        marker = ["--real", real] if real else []
        raise error.for_command("fidelity", *source, *marker) from None
