"""Show a run's progress on standard error."""

from rich.console import Console
from rich.progress import BarColumn, Progress, TextColumn, TimeElapsedColumn, TimeRemainingColumn

from trialwise.tables.run_folder import own_randomness

MOST_NAMED = 5
"""Trials that are reported one by one, while the run goes on."""


class Display:
    """A bar, and the news that is worth stopping a run for. A run's stages share one."""

    def __init__(self, progress: bool) -> None:
        self._warnings = Console(
            stderr=True, markup=False, emoji=False, highlight=False, soft_wrap=True
        )
        self.console = self._warnings if progress else Console(quiet=True)
        self._bar: Progress | None = None
        self._total: int | None = None
        self._status = ""
        self._done = self._failed = self._named = 0
        self._is_waiting = self._has_warned = False

    def expect(self, total: int) -> None:
        self._total = total

    def status(self, text: str) -> None:
        self._status = text
        self.advance(0)

    def advance(self, trials: int) -> None:
        self._done += trials
        if self.console.quiet:
            return
        if self._bar is None:
            count = "{task.completed:,}" + (f"/{self._total:,}" if self._total else "")
            self._bar = Progress(
                BarColumn(),
                f"{count} trials",
                TimeRemainingColumn(elapsed_when_finished=True)
                if self._total
                else TimeElapsedColumn(),
                TextColumn("{task.description}", markup=False),
                console=self.console,
                redirect_stdout=False,
                refresh_per_second=4,
            )
            self._task = self._bar.add_task("", total=self._total)
            self._bar.start()
        words = [self._status, f"{self._failed:,} raised" * bool(self._failed)]
        self._bar.update(self._task, completed=self._done, description=" ".join(words).strip())

    def failed(self, candidate: str, scenario: object, error: str, count: int) -> None:
        """Name the first error, and the first few trials that hang or crash."""
        is_hang_or_crash = error.startswith(("TimeoutError", "WorkerDied"))
        if not self._failed or (is_hang_or_crash and self._named < MOST_NAMED):
            self._named += 1
            self.console.print(
                f"Candidate {candidate!r} on scenario {scenario!r} raised {error!r:.300}."
                " The run goes on."
            )
        self._failed += count

    def idle(self, slots: int) -> None:
        if not slots and not self._is_waiting:
            self.console.print("The cluster has no workers yet. Waiting for one.")
        self._is_waiting = not slots

    def unrepeatable(self, metrics: list[str]) -> None:
        """Shown even without progress: it weakens the comparisons."""
        if metrics and not self._has_warned:
            self._has_warned = True
            self._warnings.print(own_randomness(metrics))

    def close(self) -> None:
        if self._bar is not None:
            self._bar.stop()
            self._bar = None
