"""Show a run's progress on standard error."""

from collections.abc import Iterable

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TimeRemainingColumn

from trialwise.runs.schedule import Tick


def follow(ticks: Iterable[Tick], total: int, console: Console) -> None:
    """Consume the ticks. The first error is shown at once: it may be worth stopping for."""
    bar = Progress(
        BarColumn(),
        MofNCompleteColumn(),
        "trials",
        TimeRemainingColumn(elapsed_when_finished=True),
        "{task.description}",
        console=console,
        redirect_stdout=False,
        refresh_per_second=4,
        disable=console.quiet or not total,
    )
    raised = 0
    waiting = False
    with bar:
        task = bar.add_task("", total=total)
        for tick in ticks:
            if not tick.slots and not waiting:
                console.print("The cluster has no workers. Waiting for `dask worker` to add one.")
            if tick.errors and not raised:
                console.print(f"A trial raised {tick.errors[0]!r:.300}. The run goes on.")
            waiting = not tick.slots
            raised += len(tick.errors)
            bar.update(task, advance=tick.trials, description=f"{raised:,} raised" * bool(raised))
