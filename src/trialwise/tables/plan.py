"""The options, tied to one table's columns."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, TypeVar

from trialwise.errors import InputError, suggest
from trialwise.formulas import Column, ColumnNames, Formula, Match, columns_of
from trialwise.grammar import Metric, parse_condition, parse_metric, parse_requirement, parse_sum
from trialwise.metrics import Measure, Requirement
from trialwise.options import Options

MOST_METRICS = 100
T = TypeVar("T")


@dataclass(frozen=True)
class ReadingPlan:
    """What to read, and what to compute from each row."""

    options: Options
    metrics: tuple[Metric, ...]
    requirements: tuple[Requirement, ...]
    pick: dict[str, float]
    filters: dict[str, Formula]
    candidate: tuple[str, ...] = ()
    """The columns that together name the candidate."""
    seed_is_tentative: bool = False
    """Whether the cluster is a seed that nobody named, to be kept only if it repeats."""

    @property
    def roles(self) -> dict[str, tuple[str, ...]]:
        """The label columns in use, by role, in the order that cells are sorted by."""
        roles = {role: getattr(self.options, role) for role in ("task", "scenario", "cluster")}
        return {
            role: names for role, names in ({"candidate": self.candidate} | roles).items() if names
        }

    @property
    def weight(self) -> str | None:
        return self.options.weight or self.options.likelihood_ratio

    @property
    def labels(self) -> list[str]:
        return list(dict.fromkeys(name for names in self.roles.values() for name in names))

    @property
    def columns(self) -> list[str]:
        """Every column that the estimates depend on."""
        measured = [name for metric in self.metrics for name in metric.columns]
        filtered = [name for formula in self.filters.values() for name in columns_of(formula)]
        named = [
            *self.labels,
            self.weight,
            *measured,
            *filtered,
            self.options.by,
            self.options.step,
        ]
        return list(dict.fromkeys(filter(None, named)))

    @property
    def numeric(self) -> list[str]:
        """The columns in use whose spelling does not matter, only their value."""
        parts = [part for m in self.metrics for part in (m.value, m.size, m.where)]
        matched = [n for part in (*parts, *self.filters.values()) for n in columns_of(part, Match)]
        texts = {*self.labels, *matched, self.options.by}
        return [name for name in self.columns if name not in texts]

    @property
    def measured(self) -> list[str]:
        """The columns whose values make up the metrics, as against those matched with labels."""
        parts = [part for metric in self.metrics for part in (metric.value, metric.size)]
        return list(dict.fromkeys(name for part in parts for name in columns_of(part, Column)))

    @property
    def fills_gaps(self) -> bool:
        """Whether `missing` says what an absent trial is worth, for every metric that is judged."""
        return all(text in self.options.missing for text in self.judged)

    @property
    def judged(self) -> list[str]:
        """The metrics of the requirements; all metrics, if there is no requirement."""
        return [need.metric for need in self.requirements] or [m.text for m in self.metrics]

    def direction(self, metric: Metric) -> bool | None:
        """Whether higher is better: as it was named, else by its requirements or the pick."""
        if (named := self.maximize(metric)) is not None:
            return named
        sides = {not need.below for need in self.requirements if need.metric == metric.text}
        if not sides and metric.text in self.pick:
            sides = {self.pick[metric.text] > 0}
        return sides.pop() if len(sides) == 1 else None

    def maximize(self, metric: Metric) -> bool | None:
        named = metric.text in self.options.maximize + self.options.minimize
        return metric.text in self.options.maximize if named else None


def make_plan(options: Options, columns: Sequence[str]) -> ReadingPlan:
    """Parse and cross-check the options. Raises `InputError` if they do not fit the columns."""
    names = ColumnNames(columns)
    higher = _parse_all(options.maximize, names)
    lower = _parse_all(options.minimize, names)
    if both := [metric.text for metric in higher if metric in lower]:
        raise InputError(f"{both[0]!r} is both maximized and minimized. Keep one of the two.")
    metrics = higher + lower
    requirements = []
    for text in options.require:
        requirement, metric = parse_requirement(text, names)
        if requirement.scale and options.baseline is None:
            raise InputError(f"The requirement {text!r} needs a baseline. Name it with `baseline`.")
        requirements.append(replace(requirement, metric=_enrol(metric, metrics)))
    signs = {r.metric: -1 if r.below else 1 for r in requirements}
    signs |= {metric.text: 1 if metric in higher else -1 for metric in higher + lower}
    pick = _pick(options.pick, metrics, signs, names) if options.pick else {}
    if len(metrics) > MOST_METRICS:
        raise InputError(
            f"{len(metrics)} metrics are over the limit of {MOST_METRICS}. Name fewer."
        )
    options = replace(
        _spell_columns(options, names),
        maximize=tuple(metric.text for metric in higher),
        minimize=tuple(metric.text for metric in lower),
        margin=_by_metric("margin", options.margin, metrics, names),
        missing=_by_metric("missing", options.missing, metrics, names),
        span=_by_metric("span", options.span, metrics, names),
        label=_by_metric("label", options.label, metrics, names),
    )
    filters = {text: parse_condition(text, names) for text in options.where}
    candidate = tuple(names.several(options.candidate)) if options.candidate else ()
    options = replace(options, candidate=",".join(candidate) or None)
    plan = ReadingPlan(options, tuple(metrics), tuple(requirements), pick, filters, candidate)
    _check_roles(plan)
    return plan


def _parse_all(texts: Sequence[str], names: ColumnNames) -> list[Metric]:
    return list(dict.fromkeys(parse_metric(text, names) for text in texts))


def _enrol(metric: Metric, metrics: list[Metric]) -> str:
    """Add the metric unless it is there in another spelling, and give the text it goes by."""
    if metric not in metrics:
        metrics.append(metric)
    return metrics[metrics.index(metric)].text


def _spell_columns(options: Options, names: ColumnNames) -> Options:
    spelled: dict[str, Any] = {}
    for key in ("weight", "likelihood_ratio", "by", "step"):
        spelled[key] = getattr(options, key) and names[getattr(options, key)]
    for key in ("scenario", "cluster", "task", "conditions", "links"):
        if given := getattr(options, key):
            spelled[key] = tuple(dict.fromkeys(n for text in given for n in names.several(text)))
    return replace(options, **spelled)


def _by_metric(
    option: str, settings: Mapping[str, T], metrics: list[Metric], names: ColumnNames
) -> dict[str, T]:
    keyed = {}
    for text, setting in settings.items():
        try:
            keyed[metrics[metrics.index(parse_metric(text, names))].text] = setting
        except ValueError:
            advice = suggest(text, [metric.text for metric in metrics])
            raise InputError(f"`{option}` names {text!r}, which is no metric. {advice}") from None
    return keyed


def _pick(
    text: str, metrics: list[Metric], signs: dict[str, int], names: ColumnNames
) -> dict[str, float]:
    """Coefficients, turned so that higher is better."""
    try:
        whole = parse_metric(text, names)
    except InputError:
        whole = None
    if whole in metrics:
        terms = {metrics[metrics.index(whole)].text: 1.0}
    else:
        named = parse_sum(text, [metric.text for metric in metrics], names)
        terms = {_enrol(parse_metric(name, names), metrics): k for name, k in named.items()}
    agrees = {signs[name] * factor > 0 for name, factor in terms.items() if name in signs}
    if not agrees:
        raise InputError(
            f"`pick` is {text!r}, but nothing says which way is better. "
            "Name it, or one of its terms, in `maximize` or `minimize`."
        )
    if len(agrees) > 1:
        raise InputError(
            f"`pick` is {text!r}, which rewards one metric for being better and another for being "
            "worse. Give maximized and minimized metrics opposite signs."
        )
    return terms if agrees.pop() else {name: -factor for name, factor in terms.items()}


def _check_roles(plan: ReadingPlan) -> None:
    options = plan.options
    if options.baseline is not None and options.candidate is None:
        raise InputError("A baseline needs candidates. Name their column with `candidate`.")
    if options.normalize is not None and not options.task:
        raise InputError("`normalize` rescales each task's scores. Name their column with `task`.")
    if options.step and options.step in (*plan.labels, options.by):
        raise InputError(f"Column {options.step!r} is the `step`, so it can have no other role.")
    if options.step and options.exposure is not None:
        raise InputError("An event log has no steps. Leave out `step` or `exposure`.")
    for metric in plan.metrics:
        if metric.curve and not options.step:
            raise InputError(f"{metric.text!r} needs curves. Name the column of steps with `step`.")
        for name in {*columns_of(metric.value), *columns_of(metric.size)} & set(plan.candidate):
            raise InputError(
                f"Column {name!r} names the candidates, so it cannot also be measured "
                f"by {metric.text!r}. Choose another column for one of the two."
            )
    others = {"scenario": options.scenario, "task": options.task, "by": (options.by,)}
    for role, columns in others.items():
        for name in [name for name in plan.candidate if name in columns]:
            raise InputError(
                f"Column {name!r} names the candidates, so it cannot also be the "
                f"`{role}`, which they must share. Choose another column for one of the two."
            )


def check_limits(requirements: Sequence[Requirement], measures: Sequence[Measure]) -> None:
    """Refuse limits that cannot mean what they say, now that the metrics' kinds are known."""
    kinds = {measure.text: measure.kind for measure in measures}
    for requirement in requirements:
        text, limit = requirement.text, requirement.limit
        if kinds[requirement.metric] == "probability":
            if not (-1 if requirement.scale else 0) <= limit <= 1:
                raise InputError(
                    f"{text!r} holds a probability to {limit:g}. Give a limit from 0 to 1, or "
                    f"with a percent sign; if it is a count, write mean({requirement.metric})."
                )
        elif requirement.scale and limit and re.search(r"%\s*($|[-+])", text):
            raise InputError(
                f"In {text!r} the percentage could be of the baseline or of the unit. Write a "
                "multiple, such as '1.1 * baseline', or a plain amount, such as 'baseline + 0.1'."
            )
