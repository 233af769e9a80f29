"""The `demo` command."""

import sys
from pathlib import Path

import trialwise as tw
from trialwise.cli.output import check_outputs, deliver
from trialwise.tables.run_folder import list_parts, read_manifest
from trialwise.views.files import SUFFIXES


def demo(*, out: tuple[Path, ...] = ()) -> None:
    """Simulate a collision-avoidance study and report on it.

    Twelve alerting thresholds fly the same simulated encounters. The report
    weighs collisions against alerts, picks one, and says where it still fails.

    Parameters
    ----------
    out
        Folder for the trials and report.html, by default trialwise-demo. Or a file to save the
        report to instead: .html, .json, .md or .txt. Repeat for several.
    """
    from trialwise.examples.collision_avoidance import NOTE, run_study

    reports = [path for path in out if path.suffix.lower() in SUFFIXES]
    folder, *others = [path for path in out if path not in reports] or [Path("trialwise-demo")]
    check_outputs([*reports, *others], inputs=[])
    trials = folder.expanduser() / "simulated-trials"
    if (earlier := read_manifest(trials)) and earlier.note == NOTE:
        # It may come from another version of the simulator, which the runner would refuse.
        for part in list_parts(trials):
            (trials / part.name).unlink()
    run_study(trials)
    analysis = tw.analyze(trials)
    deliver(analysis, reports or [trials.parent / "report.html"])
    of_pick = analysis.worst.filter(candidate=analysis.selection["pick"][0], metric="collision")
    for command in of_pick["replay"].head(1):
        print(f"Look at a collision: {command} --out collision.png", file=sys.stderr)
    print(f"Ask your own questions of the trials: trialwise report {trials} ...", file=sys.stderr)
