"""One record behind keywords, flags and TOML."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Literal


@dataclass(frozen=True, kw_only=True)
class Options:
    """How to read a table of trials, and what to ask of it."""

    candidate: str | None = None
    """Column that names what is being compared. Leave out for a single system."""
    maximize: tuple[str, ...] = ()
    """Metric where higher is better, such as "success". Repeat for several."""
    minimize: tuple[str, ...] = ()
    """Metric where lower is better, such as "collisions per miles". Repeat for several."""
    scenario: tuple[str, ...] = ()
    """Column where the same value means the same test case, for every candidate."""
    cluster: tuple[str, ...] = ()
    """Column where the same value means not independent: a vehicle, a log, a trained seed."""
    task: tuple[str, ...] = ()
    """Column of fixed groups, weighted alike for every candidate."""
    weight: str | None = None
    """Column of relative sampling weights."""
    where: tuple[str, ...] = ()
    """Keep only the rows where this holds, such as "town != Town13"."""
    require: tuple[str, ...] = ()
    """Requirement, such as "collisions per miles < 1e-4" or "success > baseline - 0.02"."""
    baseline: str | None = None
    """Candidate that the others are compared with."""
    margin: Mapping[str, float] = field(default_factory=dict)
    """Per metric, the largest difference that does not matter."""
    missing: Mapping[str, float] = field(default_factory=dict)
    """Per metric, what an absent or empty trial is worth."""
    conditions: tuple[str, ...] = ()
    """Column in which to look for failures, such as weather or speed."""
    pick: str | None = None
    """Metric or weighted sum, such as "success - 0.01 * time", to pick by. Default: the first."""
    normalize: Any = None
    """Table of three columns: task, the score that maps to 0, the score that maps to 1."""
    sequential: bool = False
    """Give verdicts that stay valid however often you look while trials come in."""
    span: Mapping[str, tuple[float, float]] = field(default_factory=dict)
    """Per score, the least and greatest value it can take. Sequential verdicts need it."""
    level: float = 0.95
    """Confidence of intervals and verdicts."""
    interval: Literal["hdi", "eti", "exact"] = "hdi"
    """Highest-density, equal-tailed, or classical (Clopper-Pearson, Garwood) intervals."""
    rng: int = 0
    """Seed of the random draws."""
    by: str | None = None
    """Column that names the experiment: the analysis is repeated for each."""
    exposure: Any = None
    """Second table that holds the exposure of an event log, joined on shared columns."""
    wide: tuple[str, ...] = ()
    """Column that holds one candidate's results, in a table with a column for each."""
    planned: int | None = None
    """Number of scenarios that each candidate should have run."""
    decimal: Literal[".", ","] | None = None
    """Decimal mark, for a file that leaves it open."""
    sheet: str | None = None
    """Sheet of an Excel workbook."""

    @classmethod
    def of(cls, **keywords: Any) -> "Options":
        """Check keywords as users give them, where one text stands for a list of one."""
        for name, value in keywords.items():
            if cls.__dataclass_fields__[name].default == ():
                keywords[name] = (value,) if isinstance(value, str) else tuple(value or ())
        return cls(**keywords)
