"""One record behind keywords, flags and TOML."""

import math
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from numbers import Real
from typing import Any, Literal

from trialwise.errors import InputError, suggest
from trialwise.words import readable


class Declined(tuple[str, ...]):
    """No columns, by the user's choice: the role is not to be inferred either."""


@dataclass(frozen=True, kw_only=True)
class Options:
    """How to read a table of trials, and what to ask of it."""

    candidate: str | None = None
    """Column that names what is being compared; repeat for several. Leave out for one system."""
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
    step: str | None = None
    """Column of training steps: the rows of a run, which is a cluster or a file, form a curve."""
    weight: str | None = None
    """Column of relative sampling weights."""
    likelihood_ratio: str | None = None
    """Column of absolute importance weights: real probability over that of being sampled."""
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
    label: Mapping[str, str] = field(default_factory=dict)
    """Per metric, what reports call it, such as "disengagements per mile"."""
    conditions: tuple[str, ...] = ()
    """Column in which to look for failures, such as weather or speed."""
    pick: str | None = None
    """Metric or weighted sum, such as "success - 0.01 * time", to pick by. Default: the first."""
    normalize: Any = None
    """Table of three columns: task, the score that maps to 0, the score that maps to 1."""
    sequential: bool = False
    """Give verdicts that stay valid however often you look while trials come in."""
    budget: int | None = None
    """Most trials, scenarios or clusters that one candidate will get. Look as often as you like."""
    candidates: tuple[str, ...] = ()
    """With a budget: a candidate that may have no trial yet. Repeat for several."""
    scenarios: Any = None
    """With a budget: table of the scenarios that the next rounds draw from."""
    span: Mapping[str, tuple[float, float]] = field(default_factory=dict)
    """Per score, the least and greatest value it can take. Bounds allow for no worse."""
    assume_typical: bool = False
    """Declare that the trials hold every kind of outcome that matters, so usual bounds decide."""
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
    """Column that holds one candidate's results, or a pattern such as "{algo}-s{seed} - r"."""
    planned: int | None = None
    """Number of scenarios that each candidate should have run."""
    decimal: Literal[".", ","] | None = None
    """Decimal mark, for a file that leaves it open."""
    sheet: str | None = None
    """Sheet of an Excel workbook."""
    case: Literal["merge", "keep"] | None = None
    """Whether labels that differ only in letter case, such as Waymo and WAYMO, are one or two."""
    keep_summaries: bool = False
    """Count every row as a trial, even one that holds the total or mean of others."""
    drop_summaries: bool = False
    """Leave out rows that look like summaries, even where their figures do not prove it."""
    links: tuple[str, ...] = ()
    """Column of videos, logs or addresses to show whole. Others lose queries and absolute paths."""

    def leaves_open(self, role: str) -> bool:
        """Whether a role was neither given nor declined, as with `cluster=[]` or `candidate=""`."""
        given = getattr(self, role)
        return given is None or (given == () and not isinstance(given, Declined))

    @classmethod
    def of(cls, **keywords: Any) -> "Options":
        """Check keywords as users give them. One text stands for a list of one, None for unset.

        A setting for each metric needs no name if there is but one metric.

        >>> Options.of(maximize="success", margin="2%").margin
        {'success': 0.02}
        """
        checked: dict[str, Any] = {}
        for name, value in keywords.items():
            if name not in _CHECKS:
                raise InputError(f"There is no option {name!r}. {suggest(name, _CHECKS)}")
            try:
                if value is not None:
                    checked[name] = _CHECKS[name](value)
            except _Expected as expected:
                raise InputError(f"`{name}` must be {expected}, not {value!r}.") from None
        for one, other in _EXCLUSIVE:
            if checked.get(one) and checked.get(other):
                raise InputError(f"`{one}` and `{other}` contradict each other. Give one of them.")
        if "budget" in checked:
            checked["sequential"] = True
        metrics = checked.get("maximize", ()) + checked.get("minimize", ())
        for name in ("margin", "missing", "span", "label"):
            if "" not in checked.get(name, ()):
                continue
            if len(metrics) != 1:
                raise InputError(f"`{name}` must name its metric, as in success=0.02.")
            checked[name] = {key or metrics[0]: value for key, value in checked[name].items()}
        return cls(**checked)


class _Expected(Exception):
    """Says what a value should have been."""


def _text(value: Any) -> str:
    """Names and labels are text, though TOML and Python users write 2.5 for the label '2.5'."""
    if not isinstance(value, str | Real) or not str(value).strip():
        raise _Expected("a name or other text")
    return readable(str(value))


def _texts(value: Any) -> tuple[str, ...]:
    if isinstance(value, Mapping):
        raise _Expected("a text or a list of texts")
    several = isinstance(value, Iterable) and not isinstance(value, str)
    return tuple(dict.fromkeys(map(_text, value if several else [value])))


def _columns(value: Any) -> tuple[str, ...]:
    """An empty text, as in --cluster "", stands for no column."""
    is_blank = isinstance(value, str | list | tuple) and list(value) in ([], [""])
    return Declined() if is_blank else _texts(value)


def _number(expected: str, holds: Callable[[float], bool]) -> Callable[[Any], float]:
    def check(value: Any) -> float:
        percent = isinstance(value, str) and value.strip().endswith("%")
        try:
            number = float(value.strip()[:-1]) / 100 if percent else float(value)
        except (TypeError, ValueError, OverflowError):
            raise _Expected(expected) from None
        if not math.isfinite(number) or not holds(number):
            raise _Expected(expected)
        return number

    return check


def _whole(least: int, most: int) -> Callable[[Any], int]:
    def check(value: Any) -> int:
        if not str(value).isdecimal() or not least <= int(value) <= most:
            raise _Expected(f"a whole number from {least} to {most:,}")
        return int(value)

    return check


def _choice(*choices: Any) -> Callable[[Any], Any]:
    def check(value: Any) -> Any:
        if value not in choices:
            raise _Expected(" or ".join(map(repr, choices)))
        return value

    return check


def _span(value: Any) -> tuple[float, float]:
    expected = "a least and a greater number for each metric, as in score=0,100"
    if isinstance(value, str):
        value = value.strip("()[] ").replace("..", ",").replace(":", ",").split(",")
    ends = list(map(_number(expected, math.isfinite), value)) if isinstance(value, Iterable) else []
    if len(ends) != 2 or ends[0] >= ends[1]:
        raise _Expected(expected)
    return ends[0], ends[1]


def _per_metric(check_one: Callable[[Any], Any]) -> Callable[[Any], dict[str, Any]]:
    def check(value: Any) -> dict[str, Any]:
        if isinstance(value, Mapping):
            return {_text(metric): check_one(setting) for metric, setting in value.items()}
        if isinstance(value, tuple | list) and [isinstance(x, Real) for x in value] == [True] * 2:
            return {"": check_one(value)}
        pairs = [text.rpartition("=") for text in _texts(value)]
        return {metric.strip(): check_one(setting) for metric, _, setting in pairs}

    return check


_EXCLUSIVE = (
    ("weight", "likelihood_ratio"),
    ("keep_summaries", "drop_summaries"),
    ("budget", "planned"),
    ("step", "likelihood_ratio"),
)
_CHECKS: dict[str, Callable[[Any], Any]] = {
    **dict.fromkeys(("candidate", "step"), lambda value: ",".join(_columns(value))),
    **dict.fromkeys(("weight", "likelihood_ratio", "baseline", "pick", "by", "sheet"), _text),
    **dict.fromkeys(("maximize", "minimize", "where", "require", "conditions", "wide"), _texts),
    **dict.fromkeys(("scenario", "cluster", "task", "links"), _columns),
    **dict.fromkeys(("normalize", "exposure", "scenarios"), lambda table: table),
    **dict.fromkeys(
        ("assume_typical", "sequential", "keep_summaries", "drop_summaries"), _choice(True, False)
    ),
    "margin": _per_metric(_number("zero or more for each metric", lambda margin: margin >= 0)),
    "missing": _per_metric(_number("a finite number for each metric", math.isfinite)),
    "span": _per_metric(_span),
    "label": _per_metric(lambda label: _text(label).strip()),
    "level": _number("at least 0.5 and below 1, such as 0.95", lambda level: 0.5 <= level < 1),
    "interval": _choice("hdi", "eti", "exact"),
    "rng": _whole(0, 2**64 - 1),
    "budget": _whole(1, 10**12),
    "candidates": _texts,
    "planned": _whole(1, 10_000_000),
    "decimal": _choice(".", ","),
    "case": _choice("merge", "keep"),
}
