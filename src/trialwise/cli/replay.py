"""The `replay` command."""

import sys
import traceback
import warnings
from pathlib import Path

import trialwise as tw
from trialwise.cli.simulator import read_candidates, read_simulator
from trialwise.errors import InputError
from trialwise.tables.run_folder import read_run

_SUFFIXES = (".png", ".svg", ".pdf", ".html")


def replay(
    simulator: str | None = None,
    folder: Path | None = None,
    /,
    *,
    scenario: str,
    candidate: str | None = None,
    against: str | None = None,
    command: str | None = None,
    candidates: str | None = None,
    out: tuple[Path, ...] = (),
) -> None:
    """Run one stored trial again, with the same random numbers, and show it.

    Parameters
    ----------
    simulator
        MODULE:FUNCTION or FILE.py:FUNCTION, as for `run`. Leave it out with --command.
    folder
        The run's folder.
    scenario
        The scenario's label.
    candidate
        The candidate's name, unless the run has only one.
    against
        Another candidate to run on the same scenario and overlay.
    command
        The run's program, as for `run`.
    candidates
        As for `run`. Needed only if the settings hold objects or secrets.
    out
        Draw the simulator's arrays over time: .png, .svg, .pdf or .html. Repeat for several.
    """
    if folder is None:
        simulator, folder = None, Path(simulator or ".")
    for path in out:
        if path.suffix not in _SUFFIXES:
            raise InputError(f"--out {path} has no known suffix. Use .png, .svg, .pdf or .html.")
    # A folder may come from anyone, so the code that it names is shown and not run.
    if simulator is None and command is None and (run := read_run(folder)):
        name = candidate or next(iter(run.manifest.candidates))
        raise InputError(f"Name the simulator too: {run.replay_command(name, scenario)}")
    simulate = read_simulator(simulator, command)
    given = None if candidates is None else read_candidates(candidates, None)
    try:
        with warnings.catch_warnings(record=True) as caught:
            trial = tw.replay(
                simulate,
                folder,
                scenario=scenario,
                candidate=candidate,
                against=against,
                candidates=given,
            )
    except InputError:
        raise
    except (Exception, SystemExit) as error:
        traceback.print_exc()
        raise InputError(f"The simulator raised {error!r:.200} on this trial.") from None
    print(trial)
    for warning in caught:
        print(f"warning: {warning.message}", file=sys.stderr)
    for path in out:
        path.expanduser().parent.mkdir(parents=True, exist_ok=True)
        tw.plot(trial).save(path.expanduser(), inline=path.suffix == ".html")
        print(f"Saved {path}", file=sys.stderr)
    if trial.tracks and not out:
        print("To draw the arrays, add --out replay.png.", file=sys.stderr)
