"""The `trialwise` command: its subcommands and its exit codes."""

import sys
import traceback
from collections.abc import Sequence

from cyclopts import App, CycloptsError, Group, Parameter

from trialwise import __version__
from trialwise.cli.console import COMMON_FLAGS, Console
from trialwise.cli.messages import with_flags
from trialwise.errors import InputError
from trialwise.views.document import visible

BAD_INPUT, CRASH, INTERRUPTED = 2, 4, 130
"""Exit codes. Verdicts have 0, 1 and 3; a shell gives 130 for Ctrl-C."""

# Each is imported only when it runs, which keeps `--help` quick.
_COMMANDS = {
    "study:report": "Say what a table of trials shows, and how sure that is.",
    "study:check": "Gate on requirements. Exit 0: all met; 1: any violated; 3: undecided.",
    "next:next": "Say which trials to run next. Exit 3: more to run; 0: done.",
    "counts:bound": "Bound a probability or a rate from a count alone.",
    "counts:plan": "Say how many trials, or how much exposure, a claim needs.",
    "fidelity:fidelity": "Say how far a simulator is from reality.",
    "describe:describe": "Describe one column: its location, spread and density.",
    "run:run": "Run candidates on scenarios and keep the trials in a folder.",
    "replay:replay": "Run one stored trial again, and draw it.",
    "race:race": "Find the best candidate, dropping the others as early as is safe.",
    "tune:tune": "Search for the best settings, and score them on held-out scenarios.",
    "hunt:hunt": "Measure a rare failure's probability, and find how it happens.",
    "demo:demo": "Simulate a collision-avoidance study and report on it.",
}


def main(arguments: Sequence[str] | None = None) -> int:
    """Run a command and return its exit code. No failure returns one that means a verdict."""
    arguments = sys.argv[1:] if arguments is None else arguments
    app = _app(arguments)
    try:
        return int(app(arguments, exit_on_error=False, print_error=False) or 0)
    except (CycloptsError, InputError, OSError) as error:
        message = str(error)
        if isinstance(error, InputError):
            taken = app[arguments[0]].assemble_argument_collection()
            message = with_flags(message, {name for each in taken for name in each.names})
        print("error:", "\n".join(map(visible, message.split("\n"))), file=sys.stderr)
        return BAD_INPUT
    except KeyboardInterrupt:
        return INTERRUPTED
    except BaseException:  # A panic in Polars is no Exception, and nor is a simulator's exit(1).
        traceback.print_exc()
        print("trialwise crashed. This is no verdict on your trials.", file=sys.stderr)
        return CRASH


def _app(arguments: Sequence[str]) -> App:
    places = {place.partition(":")[2]: place for place in _COMMANDS}
    asked = places.get(arguments[0]) if arguments else None
    app = App(
        name="trialwise",
        help="Turn test trials into evidence: which candidate to ship, and how sure you are.",
        version=__version__,
        # Markdown rewraps docstrings, but is slow to import for a mere list of commands.
        help_format="markdown" if asked else "plaintext",
        default_parameter=Parameter(negative_iterable=()),
        group_arguments=Group("Arguments", sort_key=-1),
        group_parameters=COMMON_FLAGS,
        console=Console(),
        result_action="return_value",
        suppress_keyboard_interrupt=False,
    )
    for position, (place, summary) in enumerate(_COMMANDS.items()):
        # The command that is asked for shows its whole docstring instead.
        short = None if place == asked else summary
        app.command(f"trialwise.cli.{place}", help=short, sort_key=position)
    return app
