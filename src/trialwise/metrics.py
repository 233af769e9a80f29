"""Metrics and requirements, as `tables` hands them on once their text is parsed."""

from dataclasses import dataclass
from typing import Any, Literal

Kind = Literal["probability", "rate", "ratio", "mean", "statistic"]
Statistic = Literal["median", "task_median", "iqm", "quantile", "cvar"]


@dataclass(frozen=True)
class Measure:
    """A parsed metric, with the kind that its columns' types give it.

    A `rate` is a count of events per exposure, and a `ratio` is any other amount per exposure.
    """

    text: str
    kind: Kind
    maximize: bool | None
    """None for a metric that only a requirement names."""
    columns: tuple[str, ...] = ()
    conditional: bool = False
    """Whether it has a `where` of its own."""
    statistic: Statistic | None = None
    share: float | None = None
    """The second argument of `quantile` and `cvar`."""
    span: tuple[float, float] | None = None
    """The least and greatest value that a mean can take, if the user gave them."""
    exceeds_one: bool = False
    """Whether a limit or margin above 1 shows that values can exceed 1, though none seen does."""
    may_count: bool = False
    """Whether it is a ratio only because some value is negative or a fraction."""
    per_outcome: bool = False
    """Whether what it divides by is an outcome of the runs, as in `cost per solved`."""

    @property
    def counts_trials(self) -> bool:
        """Whether a row may hold several trials, as `k of n` does."""
        return self.kind == "probability"

    @property
    def counts_events(self) -> bool:
        """Whether even a single row has a known error: the binomial's or Poisson's."""
        return self.kind in ("probability", "rate")

    @property
    def per_exposure(self) -> bool:
        """Whether each row counts in proportion to its exposure."""
        return self.kind in ("rate", "ratio")

    def shows_own_error(self, sizes: Any) -> bool:
        """Whether rows of these trials or exposures are counts, and not single scores."""
        return self.counts_events and (self.per_exposure or bool((sizes > 1).any()))


@dataclass(frozen=True)
class Requirement:
    """`metric < scale * baseline + limit`, or `>`. An absolute requirement has scale 0."""

    text: str
    metric: str
    """The text of its `Measure`."""
    below: bool
    limit: float
    scale: float
    strict: bool
    """Whether a value right on the limit fails, as with `<` but not `<=`."""
