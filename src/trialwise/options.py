"""The options of a study, checked. Keywords, flags and TOML all fill this record.

`trialwise.analyze` says what each option means, and the flags take their help from it. msgspec
checks the values against the types below, whose descriptions become the error messages.
"""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, fields
from numbers import Real
from sys import float_info
from typing import Annotated, Any, Literal, TypeAlias, TypeVar, get_args, get_origin

import msgspec
import numpy as np
from msgspec import Meta

from trialwise.errors import InputError, suggest
from trialwise.formulas import ColumnNames
from trialwise.grammar import split_requirement
from trialwise.words import readable

T = TypeVar("T")

# What users may give.
Names = str | Iterable[str]
PerMetric: TypeAlias = T | Mapping[str, T] | str
Rng = int | np.random.Generator

# What the record holds.
Text = Annotated[str, Meta(pattern=r"\S", description="a name or other text")]
Texts = Annotated[tuple[Text, ...], Meta(description="a text or a list of texts")]
Switch = Annotated[bool, Meta(description="True or False")]
Finite = Annotated[float, Meta(ge=-float_info.max, le=float_info.max)]
Margins = Annotated[
    Mapping[Text, Annotated[float, Meta(ge=0, le=float_info.max)]],
    Meta(description="zero or more for each metric"),
]
Values = Annotated[Mapping[Text, Finite], Meta(description="a finite number for each metric")]
Labels = Annotated[Mapping[Text, Text], Meta(description="a text for each metric")]
Spans = Annotated[
    Mapping[Text, tuple[Finite, Finite]],
    Meta(description="a least and a greater number for each metric, as in score=0,100"),
]
Level = Annotated[float, Meta(ge=0.5, lt=1, description="at least 0.5 and below 1, such as 0.95")]
Seed = Annotated[int, Meta(ge=0, description="a whole number from 0, or a NumPy Generator")]
Budget = Annotated[int, Meta(ge=1, le=10**12, description="a whole number from 1 to 10**12")]
Planned = Annotated[int, Meta(ge=1, le=10**7, description="a whole number from 1 to 10,000,000")]


class Declined(tuple[str, ...]):
    """No columns, by the user's choice: the role is not to be inferred either."""


@dataclass(frozen=True, kw_only=True)
class Options:
    """How to read a table of trials, and what to ask of it: the keywords of `analyze`."""

    candidate: Text | None = None
    """Several columns are joined by commas. Empty if the role is declined."""
    maximize: Texts = ()
    minimize: Texts = ()
    scenario: Texts = ()
    cluster: Texts = ()
    task: Texts = ()
    step: Text | None = None
    weight: Text | None = None
    likelihood_ratio: Text | None = None
    where: Texts = ()
    require: Texts = ()
    baseline: Text | None = None
    margin: Margins = field(default_factory=dict)
    missing: Values = field(default_factory=dict)
    label: Labels = field(default_factory=dict)
    conditions: Texts = ()
    pick: Text | None = None
    normalize: Any = None
    sequential: Switch = False
    budget: Budget | None = None
    candidates: Texts = ()
    scenarios: Any = None
    span: Spans = field(default_factory=dict)
    assume_typical: Switch = False
    level: Level = 0.95
    interval: Literal["hdi", "eti", "exact"] = "hdi"
    rng: Seed = 0
    by: Text | None = None
    exposure: Any = None
    wide: Texts = ()
    planned: Planned | None = None
    decimal: Literal[".", ","] | None = None
    sheet: Text | None = None
    case: Literal["merge", "keep"] | None = None
    keep_summaries: Switch = False
    drop_summaries: Switch = False
    links: Texts = ()
    given: frozenset[str] = field(default=frozenset(), compare=False, repr=False)
    """The options that were given. They win over those that a run folder stores."""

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
        for name in keywords.keys() - TYPES.keys():
            raise InputError(f"There is no option {name!r}. {suggest(name, TYPES)}")
        given = {name: value for name, value in keywords.items() if value is not None}
        options = {k: _checked(k, value) for k, value in given.items() if k not in PER_METRIC}
        metrics = options.get("maximize", ()) + options.get("minimize", ())
        for name in given.keys() & PER_METRIC:
            options[name] = _checked(name, given[name], metrics or _required_metrics(options))
        for one, other in _EXCLUSIVE:
            if options.get(one) and options.get(other):
                raise InputError(f"`{one}` and `{other}` contradict each other. Give one of them.")
        if "budget" in options:
            options["sequential"] = True
        return cls(**options, given=frozenset(options))


def _required_metrics(options: dict[str, Any]) -> tuple[str, ...]:
    texts = options.get("require", ())
    return tuple({split_requirement(text, ColumnNames([]))[0] for text in texts})


def _without_none(hint: Any) -> Any:
    return get_args(hint)[0] if type(None) in get_args(hint) else hint


def bare(hint: Any) -> Any:
    """A type without its None and its constraints."""
    hint = _without_none(hint)
    return get_args(hint)[0] if get_origin(hint) is Annotated else hint


TYPES = {each.name: _without_none(each.type) for each in fields(Options) if each.name != "given"}
"""Each option, and the type of its checked value."""
PER_METRIC = tuple(name for name, hint in TYPES.items() if get_origin(bare(hint)) is Mapping)
"""The options that hold a setting for each metric."""
TABLES = tuple(name for name, hint in TYPES.items() if hint is Any)
"""The options that hold a table: a path or a data frame."""
_DECLINABLE = ("candidate", "step", "scenario", "cluster", "task", "links")
"""The roles that an empty list keeps from being inferred."""
_EXCLUSIVE = (
    ("weight", "likelihood_ratio"),
    ("keep_summaries", "drop_summaries"),
    ("budget", "planned"),
    ("step", "likelihood_ratio"),
)
"""Pairs of options that cannot both be given."""


def seed_of(rng: Rng) -> int:
    """The seed itself, or one drawn from a generator. Unlike a generator, a seed can be stored."""
    seed: int = _checked("rng", rng)
    return seed


def _checked(name: str, given: Any, metrics: tuple[str, ...] = ()) -> Any:
    """One option's value in the type that `Options` holds, or an error that says what is wanted."""
    hint, value = TYPES[name], given
    if name in TABLES:
        return given
    if name == "rng" and isinstance(given, np.random.Generator):
        return int(given.integers(2**63))
    try:
        if name in PER_METRIC:
            value = _by_metric(name, given, metrics)
        if name in _DECLINABLE:
            value = _expand(given, Texts)
            is_declined = value in ([], [""])
            columns = Declined() if is_declined else msgspec.convert(value, Texts)
            return columns if hint is Texts else ",".join(columns)
        value = msgspec.convert(_expand(value, hint), hint, strict=False)
        if name != "span" or all(low < high for low, high in value.values()):
            return value
    except InputError:
        raise
    except (ValueError, TypeError, OverflowError, msgspec.ValidationError):
        pass
    is_choice = get_origin(hint) is Literal
    wanted = " or ".join(map(repr, get_args(hint))) if is_choice else get_args(hint)[1].description
    raise InputError(f"`{name}` must be {wanted}, not {given!r}.")


def _by_metric(name: str, value: Any, metrics: tuple[str, ...]) -> Mapping[Any, Any]:
    """Settings by metric, from a mapping, from texts such as "success=0.02", or from one value."""
    if isinstance(value, Mapping):
        return value
    if isinstance(value, tuple | list) and [isinstance(end, Real) for end in value] == [True] * 2:
        settings: dict[str, Any] = {"": value}
    else:
        pairs = (text.rpartition("=") for text in msgspec.convert(_expand(value, Texts), Texts))
        settings = {metric.strip(): setting.strip() for metric, _, setting in pairs}
    if "" in settings and len(metrics) != 1:
        example = "score=0,100" if name == "span" else "success=0.02"
        raise InputError(f"`{name}` must name its metric, as in `{name}='{example}'`.")
    return {metric or metrics[0]: setting for metric, setting in settings.items()}


def _expand(value: Any, hint: Any) -> Any:
    """A value with its shorthands written out, in the plain types that msgspec takes."""
    hint = bare(hint)
    if get_origin(hint) is Mapping:
        return {_expand(k, str): _expand(item, get_args(hint)[1]) for k, item in value.items()}
    if get_origin(hint) is tuple and not isinstance(value, Mapping):
        first, second = get_args(hint)
        if second is ...:
            is_list = isinstance(value, Iterable) and not isinstance(value, str)
            return [
                *dict.fromkeys(_expand(item, first) for item in (value if is_list else [value]))
            ]
        if isinstance(value, str):  # A span, such as "0,100" or "0..100".
            value = value.strip("()[] ").replace("..", ",").replace(":", ",").split(",")
        return [_expand(end, first) for end in value]
    if hint is str and isinstance(value, str | Real):  # TOML users write 2.5 for the label "2.5".
        return readable(str(value))
    if hint is float:
        is_percent = isinstance(value, str) and value.strip().endswith("%")
        return float(value.strip()[:-1]) / 100 if is_percent else float(value)
    return value.item() if isinstance(value, np.generic) else value
