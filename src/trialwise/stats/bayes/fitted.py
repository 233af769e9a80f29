"""What comparing models and comparing priors share."""

from collections.abc import Mapping
from typing import Any

from trialwise.errors import InputError
from trialwise.stats.bayes.pooled import Pooled
from trialwise.stats.bayes.posteriors import Posterior
from trialwise.stats.bayes.updates import Update

Fitted = Posterior | Update


def as_fitted(model: Any) -> Fitted:
    if isinstance(model, Pooled):
        return model.posterior
    if not isinstance(model, Posterior | Update):
        raise InputError(
            f"{model!r:.60} is no fitted model. Give a result of tw.posterior, tw.proportion, "
            "tw.rate, tw.gaussian, tw.gaussian_mean or a tw.pool_ function."
        )
    return model


def text_table(columns: Mapping[str, list[str]]) -> str:
    cells = [[title, *map(str, texts)] for title, texts in columns.items()]
    padded = [[text.ljust(max(map(len, column))) for text in column] for column in cells]
    return "\n".join("  ".join(row).rstrip() for row in zip(*padded, strict=True))
