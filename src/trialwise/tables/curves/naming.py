"""Which column is the step, where the user has not said."""

import re
from collections.abc import Iterable

from trialwise.formulas import fold
from trialwise.options import Options

_STEP = re.compile(
    r"(.*[/.])? ?((global|total|train|training|env|environment|time|num|n|gradient|agent) ?)*"
    r"(steps?|timesteps?|iter|iterations?|itr|epochs?|updates?|frames?|checkpoint|ckpt|generation)"
    r"( (total|sampled|lifetime|count|num))*"
)
_CURVE = re.compile(r"(?i)\b(final|auc|steps[_ ]to) *\(")


def named_like_steps(columns: Iterable[str]) -> list[str]:
    return [name for name in columns if _STEP.fullmatch(fold(name))]


def has_role(options: Options, column: str) -> bool:
    """Whether the column names candidates, experiments, tasks, scenarios or clusters."""
    roles = (options.candidate, options.by, *options.task, *options.scenario, *options.cluster)
    return fold(column) in map(fold, ",".join(filter(None, roles)).split(","))


def has_role_or_filter(options: Options, column: str) -> bool:
    """Whether a role or a filter names the column."""
    word = re.compile(rf"(?<!\w){re.escape(fold(column))}(?!\w)")
    return has_role(options, column) or any(word.search(fold(text)) for text in options.where)


def default_step(options: Options, column: str, *alike: str) -> dict[str, str]:
    """A log's step, as a keyword of `Options`. `alike` are its other measures of age."""
    texts = (*options.maximize, *options.minimize, *options.require)
    is_taken = any(has_role_or_filter(options, name) for name in (column, *alike))
    return {} if is_taken and not any(map(_CURVE.search, texts)) else {"step": column}
