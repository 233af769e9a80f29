"""What to tell someone who has named a table but no metric."""

import re
import shlex

import polars as pl

from trialwise.errors import InputError
from trialwise.formulas import fold
from trialwise.tables.batches import Batch
from trialwise.tables.gathering.inputs import MANY_PARTS, Inputs
from trialwise.tables.read.sources import UNNAMED
from trialwise.tables.read_frame import text_of, typed
from trialwise.tables.summaries.sheet import IDENTIFIER
from trialwise.words import plural

CANDIDATE = re.compile(
    r"candidate|policy|model|agent|planner|algo|method|system|version|variant|controller|logic"
    r"|checkpoint|manufacturer"
)
_SCENARIO = re.compile(r"(test )?(scenario|route|case|scene|problem|instance)( ?(id|name))?")
_OUTCOME = re.compile(
    r"success|reward|return|score|crash|colli|fail|accura|error|loss|cost|time|duration|result"
    r"|\bok\b|\bwins?\b|violat|complet|infraction"
)
_SECTION = re.compile(r"^(metrics?|evals?|evaluation|test|summary|results?)\W")
_SETTING = re.compile(r"^(config|params?|hparams|args|system|gradients?|parameters|tags?)\W|^ ")
MOST_LISTED = 60
"""Columns, so that the list fits a screen or two."""


class NoMetricError(InputError):
    """No metric was named. Made from a list of the columns, and keywords and a command to try."""

    def for_command(self, *command: str) -> "NoMetricError":
        """The same list, for another command than `report` and its sources."""
        columns, keywords, _ = self.args
        return NoMetricError(columns, keywords, list(command))

    def __str__(self) -> str:
        columns, keywords, (verb, *sources) = self.args
        if sources:
            flags = [word for name, value in keywords for word in (f"--{name}", value)]
            start = shlex.join(["trialwise", verb, *sources, *flags])
        else:
            function = "analyze" if verb == "report" else verb
            start = f"tw.{function}(..., {', '.join(f'{k}={v!r}' for k, v in keywords)})"
        return (
            f"No metric is named. {columns}\n\n"
            f"Say which to measure and which way is better, with one or both of:\n\n  {start}"
        )


def no_metric_error(inputs: Inputs, typed_as: list[str]) -> NoMetricError:
    """`typed_as` is the source as the user wrote it; empty for a frame."""
    names = [name for name in inputs.columns if not name.startswith(UNNAMED)]
    batches: list[Batch] = []
    for batch in inputs.bundled().batches(names or inputs.columns):
        batches.append(batch)
        if inputs.large and (len(batches) == MANY_PARTS or batch.source.large):
            break
    if not batches:
        raise InputError(f"{inputs.name} is an empty table: it has no rows.")
    shown = _likeliest(batches, names)
    columns = {name: _column(batches, name) for name in names if name in shown}
    width = min(36, max(map(len, columns), default=0))
    lines = [f"  {name:{width}}  {_look(name, cells)}" for name, cells in columns.items()]
    if rest := len(names) - len(columns):
        lines.append(f"  and {rest:,} more, which look less like metrics or never vary")
    labels = [name for name, cells in columns.items() if cells.dtype == pl.String]
    candidate = inputs.options.candidate or next(
        (n for n in labels if CANDIDATE.search(fold(n))), None
    )
    keywords = [("candidate", candidate)] if candidate in batches[0].spelling else []
    if keywords and candidate in columns and not inputs.options.scenario:
        keywords += [("scenario", name) for name in _shared_scenarios(columns, candidate)[:1]]
    keywords += [("wide", ",".join(inputs.options.wide))] * bool(inputs.options.wide)
    keywords += [("maximize", "HIGHER_IS_BETTER"), ("minimize", "LOWER_IS_BETTER")]
    sample = ", going by the first rows" * inputs.large
    text = "\n".join([f"The columns of {inputs.name}{sample}:\n", *lines])
    return NoMetricError(text, keywords, ["report", *typed_as])


def _shared_scenarios(columns: dict[str, pl.Series], candidate: str) -> list[str]:
    """The columns named like a scenario, most of whose labels several candidates have."""

    def is_shared(cells: pl.Series) -> bool:
        pairs = pl.DataFrame({"label": cells, "candidate": columns[candidate]}).unique()
        return 2 * pairs["label"].is_duplicated().sum() > pairs.height

    alike = (name for name in columns if name != candidate and _SCENARIO.fullmatch(fold(name)))
    labels = (n for n in alike if columns[n].dtype == pl.String or columns[n].dtype.is_integer())
    return [name for name in labels if is_shared(columns[name])]


def _likeliest(batches: list[Batch], names: list[str]) -> set[str]:
    """Of too many columns: those that vary, above all if named like a candidate or a metric."""
    if len(names) <= MOST_LISTED:
        return set(names)

    def rank(name: str) -> tuple[bool, int]:
        cells = (b.cells[name] for b in batches if b.cells[name].dtype != pl.Object)
        varies = len({cell for each in cells for cell in each.drop_nulls().hash().unique()[:2]}) > 1
        words = fold(name)
        is_label = bool(CANDIDATE.search(words) or IDENTIFIER.fullmatch(words))
        merit = 2 * bool(_OUTCOME.search(words)) + bool(_SECTION.search(words)) + 3 * is_label
        return not varies, 2 * bool(_SETTING.search(words)) - merit

    ranks = {name: rank(name) for name in names}
    ordered = sorted(names, key=ranks.__getitem__)[:MOST_LISTED]
    likely = [name for name in ordered if ranks[name] < (False, 0)]
    return set(ordered[: max(len(likely), MOST_LISTED // 3)])


def _column(batches: list[Batch], name: str) -> pl.Series:
    try:
        return typed(batches, name)
    except InputError:  # Its decimal mark is open, which matters only if it is measured.
        return text_of(batches, name) if _is_scalar(batches, name) else batches[0].cells[name]


def _is_scalar(batches: list[Batch], name: str) -> bool:
    return all(b.source.is_scalar(b.spelling[name]) for b in batches if name in b.spelling)


def _look(name: str, cells: pl.Series) -> str:
    empty = f"; {cells.null_count():,} empty" * cells.has_nulls()
    values = cells.drop_nulls()
    if values.is_empty() or not (
        values.dtype.is_numeric()
        or values.dtype in (pl.String, pl.Boolean, pl.Categorical, pl.Enum)
    ):
        return "empty" if values.is_empty() else str(values.dtype.base_type()).lower()
    if values.dtype != pl.Boolean and not values.dtype.is_numeric():
        distinct = values.cast(pl.String).unique().sort()
        shown = ", ".join(repr(label) for label in distinct[:3]) + ", ..." * (len(distinct) > 3)
        return f"{len(distinct):,} {plural('label', len(distinct))}: {shown}{empty}"
    numbers = values.cast(pl.Float64).to_numpy()
    span = f"from {numbers.min():.4g} to {numbers.max():.4g}{empty}"
    if values.dtype.is_integer() and IDENTIFIER.fullmatch(fold(name)):
        return f"identifier, {span}"
    if ((numbers == 0) | (numbers == 1)).all():
        return f"yes or no: {int(numbers.sum()):,} of {len(numbers):,} yes{empty}"
    if numbers.min() == numbers.max():
        return f"always {numbers[0]:.4g}{empty}"
    return f"{'whole numbers' if values.dtype.is_integer() else 'numbers'} {span}"
