"""Read the text of metrics, requirements and weighted sums."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import get_args

from trialwise.errors import InputError
from trialwise.formulas import Apply, Column, ColumnNames, Formula, UnknownColumnError, columns_of
from trialwise.metrics import Requirement, Statistic
from trialwise.parsing import Parser

BASELINE = ColumnNames(["baseline"])
"""The only name that a requirement's limit may use."""
EVERY_TRIAL = "(every trial)"
"""A metric that is 1 on each row, for a question that measures nothing."""
CURVES = ("final", "auc", "steps_to")
"""The functions that reduce a learning curve to one number."""
ORDER = re.compile(r"[<>]=?|[≤≥]")
"""A sign of inequality."""


@dataclass(frozen=True)
class Metric:
    """A metric as parsed: `function(value of|per size where condition, share)`.

    Two are equal if they mean the same. With a `step`, `curve` turns each run's values into one,
    and `function` is over the runs. Once its columns' types are known, a `Measure` describes it.
    """

    text: str = field(compare=False)
    value: Formula
    link: str | None = None
    """The word before `size`: "of" or "per"."""
    size: Formula | None = None
    where: Formula | None = None
    function: str | None = None
    share: float | None = None
    curve: str | None = None
    goal: tuple[str, float] | None = None
    """For `steps_to`: what the value must be, as in (">", 500)."""

    @property
    def columns(self) -> tuple[str, ...]:
        parts = (self.value, self.size, self.where)
        return tuple(dict.fromkeys(name for part in parts for name in columns_of(part)))


def parse_condition(text: str, names: ColumnNames) -> Formula:
    """A formula that picks rows, such as `town != Town13 and speed < 30`."""
    parser = Parser(text, names)
    formula = parser.formula()
    parser.finish()
    return formula


def parse_metric(text: str, names: ColumnNames) -> Metric:
    """A metric, over a table with these columns.

    >>> parse_metric("cost of delay per km", ColumnNames(["cost of delay", "km"])).value
    Column(name='cost of delay')
    """
    if (name := names.get(text)) is not None:
        return Metric(text, Column(name))
    if text == EVERY_TRIAL:
        return Metric(text, 1.0)
    parser = Parser(text, names)
    function = parser.call("mean", *get_args(Statistic))
    curve = parser.call(*CURVES)
    value, goal = parser.formula(), None
    if curve == "steps_to":
        value, goal = _goal(value, text)
    link = None if goal or (function and not curve) else parser.take("of", "per")
    size = parser.formula() if link else None
    if link == "per" and isinstance(size, float) and size > 0 and parser.at_operand():
        size = Apply("/", (parser.formula(), size))  # As in `per 100 km`.
    where = parser.formula() if parser.take("where") else None
    if curve:
        parser.expect(")")
        where = _further_where(parser, where)
    share = _share(parser) if function in ("quantile", "cvar") else None
    if function:
        parser.expect(")")
        where = _further_where(parser, where)
    parser.finish()
    if not any(columns_of(value)):
        raise InputError(f"The metric {text!r} measures no column. Start it with a column's name.")
    return Metric(text, value, link, size, where, function, share, curve, goal)


def _further_where(parser: Parser, where: Formula | None) -> Formula | None:
    return parser.formula() if where is None and parser.take("where") else where


def _goal(condition: Formula, text: str) -> tuple[Formula, tuple[str, float]]:
    """The value and goal of `steps_to`, kept apart so that the goal applies to a step's mean."""
    if not isinstance(condition, Apply) or not ORDER.fullmatch(condition.operator):
        raise InputError(f"{text!r} needs one comparison, as in steps_to(reward > 500).")
    order, (left, right) = condition.operator, condition.operands
    if not any(columns_of(left)):
        order, left, right = order.translate(str.maketrans("<>", "><")), right, left
    if (terms := _linear(right)) is not None and set(terms) == {""}:
        return left, (order, terms[""])
    return Apply("-", (left, right)), (order, 0.0)


def _share(parser: Parser) -> float:
    """The second argument of `quantile` or `cvar`."""
    share = parser.formula() if parser.take(",") else None
    if not isinstance(share, float) or not 0 < share < 1:
        raise InputError(f"{parser.text!r} needs a share between 0 and 1, as in cvar(x, 0.05).")
    return share


def split_requirement(text: str, names: ColumnNames) -> tuple[str, str, bool, bool]:
    """Its metric and limit, whether that is an upper one, and whether it is strict.

    The last `<` or `>` divides them: `miss_ft < 500 < 1%`.
    """
    orders = list(ORDER.finditer(text))
    if not orders:
        raise InputError(f"The requirement {text!r} has no < or >. Write it like 'success > 0.9'.")
    first, last = orders[0], orders[-1]
    subject, limit, below = text[: last.start()], text[last.end() :], last[0][0] in "<≤"
    if _is_limit(text[: first.start()], names):
        if first is not last:
            raise InputError(f"The requirement {text!r} has two limits. Give each by itself.")
        subject, limit, below = limit, subject, not below
    return _unwrap(subject.strip(), names), limit, below, last[0] in ("<", ">")


def parse_requirement(text: str, names: ColumnNames) -> tuple[Requirement, Metric]:
    """A metric and its limit."""
    subject, limit, below, strict = split_requirement(text, names)
    metric = parse_metric(subject, names)
    try:
        terms = _terms(limit, BASELINE)
    except InputError:
        raise InputError(
            f"The limit {limit.strip()!r} of the requirement {text!r} must be a number, or like "
            "'baseline - 0.02' or '0.5 * baseline'."
        ) from None
    scale = terms.get("baseline", 0.0)
    if scale < 0:
        raise InputError(f"The requirement {text!r} negates the baseline. Use a positive multiple.")
    return Requirement(text, metric.text, below, terms.get("", 0.0), scale, strict), metric


def _is_limit(text: str, names: ColumnNames) -> bool:
    try:
        return names.get(text) is None and bool(_terms(text, BASELINE))
    except InputError:
        return False


def _unwrap(text: str, names: ColumnNames) -> str:
    """The text without brackets around the whole of it."""
    whole = re.fullmatch(r"\(((?:[^()]|\([^()]*\))*)\)", text)
    return whole[1].strip() if whole and names.get(text) is None else text


def unknown_names(
    metrics: Sequence[str], requirements: Sequence[str], columns: Sequence[str]
) -> list[str]:
    """The names that these texts use as columns, but that are none."""
    unknown: list[str] = []
    for parse, texts in ((parse_metric, metrics), (parse_requirement, requirements)):
        for text in texts:
            while True:
                try:
                    parse(text, ColumnNames([*columns, *unknown]))
                    break
                except UnknownColumnError as error:
                    if error.name in unknown:
                        raise
                    unknown.append(error.name)
    return unknown


def parse_sum(text: str, metrics: Sequence[str], names: ColumnNames) -> dict[str, float]:
    """The coefficient of each metric or column in a sum such as `success - 0.01 * time`."""
    unnamed = [name for name in names.all if ColumnNames(metrics).get(name) is None]
    terms = _terms(text, ColumnNames([*metrics, *unnamed]))
    return {name: factor for name, factor in terms.items() if name and factor}


def _terms(text: str, names: ColumnNames) -> dict[str, float]:
    terms = _linear(parse_condition(text, names))
    if terms is None or not all(map(math.isfinite, terms.values())):
        raise InputError(f"{text!r} is no weighted sum, such as 'success - 0.01 * time'.")
    return terms


def _linear(formula: Formula) -> dict[str, float] | None:
    """Coefficients by name, with the constant under ''; None if the formula is not linear."""
    if isinstance(formula, float):
        return {"": formula}
    if isinstance(formula, Column):
        return {formula.name: 1.0}
    if not isinstance(formula, Apply) or formula.operator not in ("+", "-", "*", "/"):
        return None
    left, right = map(_linear, formula.operands)
    if left is None or right is None:
        return None
    if formula.operator in "+-":
        sign = 1 if formula.operator == "+" else -1
        return {name: left.get(name, 0.0) + sign * right.get(name, 0.0) for name in left | right}
    if formula.operator == "*" and set(left) == {""}:
        left, right = right, left
    if set(right) != {""} or (formula.operator == "/" and right[""] == 0):
        return None
    if formula.operator == "/":
        return {name: factor / right[""] for name, factor in left.items()}
    return {name: factor * right[""] for name, factor in left.items()}
