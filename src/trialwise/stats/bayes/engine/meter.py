"""The count of the likelihood's evaluations, for the budget and the progress bar."""

import time
from typing import Any

import numpy as np

from trialwise.errors import InputError
from trialwise.stats.bayes.likelihoods import TRIAL_EVALUATIONS

_QUIET_SECONDS = 2
"""Unless progress is asked for, it is shown only after so long."""


class Refusal(InputError):
    """A posterior that cannot be vouched for. It carries what was found, for a diagnosis.

    Attributes
    ----------
    peaks
        The modes found so far, the heaviest first, each as {parameter: value}.
    draws
        {parameter: draws} from the best approximation so far, which may be far from right.
    """

    def __init__(self, message: str) -> None:
        super().__init__(message)
        self.peaks: list[dict[str, Any]] = []
        self.draws: dict[str, Any] = {}


class Meter:
    """Counts while it is open as a context. Later questions to the result are not limited."""

    def __init__(self, budget: int | None, progress: bool | None) -> None:
        self.budget, self.count, self.stage = budget, TRIAL_EVALUATIONS, "Finding modes"
        self.cut_short = False
        """Whether the budget has cut any step short."""
        self._progress, self._open = progress, False
        self._bar: Any = None

    @property
    def left(self) -> float:
        """How many evaluations remain."""
        return self.budget - self.count if self.budget and self._open else np.inf

    def afford(self, wanted: int, cost: float, share: float) -> int:
        """How many of `wanted` things, at `cost` each, a share of what remains will buy."""
        bought = int(min(wanted, share * self.left / cost))
        self.cut_short |= bought < wanted
        return bought

    def require(self, count: int) -> None:
        """Refuse to go over the budget."""
        if count > self.left:
            raise Refusal(
                f"max_evaluations is {self.budget:,}, which ran out before there was an answer. "
                "Raise it, or narrow the priors."
            )

    def add(self, count: int) -> None:
        """Count evaluations that are done."""
        if not self._open:
            return
        self.count += count
        if self._progress is not False and time.monotonic() >= self._show_at:
            self._bar = self._bar or self._start_bar()
            self._bar.update(self._bar.task_ids[0], completed=self.count, description=self.stage)

    def _start_bar(self) -> Any:
        from rich.console import Console
        from rich.progress import BarColumn, Progress, TimeElapsedColumn

        console = Console(stderr=True)
        bar = Progress(
            "{task.description}",
            BarColumn(),
            "{task.completed:,} evaluations",
            TimeElapsedColumn(),
            console=console,
            redirect_stdout=False,
            transient=not self._progress,
            disable=not (self._progress or console.is_terminal or console.is_jupyter),
        )
        bar.add_task(self.stage, total=self.budget)
        bar.start()
        return bar

    def __enter__(self) -> "Meter":
        self._open, self._show_at = True, time.monotonic() + _QUIET_SECONDS * (not self._progress)
        return self

    def __exit__(self, *_: object) -> None:
        if self._bar and not self._bar.disable:
            self._bar.stop()
        self._open, self._bar = False, None
