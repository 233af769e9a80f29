"""A posterior as a table, as text, and in other programs' formats."""

from collections.abc import Mapping
from html import escape
from typing import TYPE_CHECKING, Any

import numpy as np

from trialwise.errors import needs_extra
from trialwise.stats.arrays import Array
from trialwise.stats.distributions import Distribution
from trialwise.storing import as_json

if TYPE_CHECKING:
    import polars as pl

    from trialwise.stats.bayes.results.posteriors import Posterior


def table(marginals: Mapping[str, Distribution], level: float, kind: str) -> "pl.DataFrame":
    """A row for each distribution."""
    import polars as pl

    rows = []
    for label, one in marginals.items():
        pieces = one.region(level, kind).intervals
        notes = [f"{len(pieces)} separate ranges"] * (len(pieces) > 1) + _undefined(one)
        figures = one.mean(), one.std(), one.median(), pieces[0][0], pieces[-1][1]
        rows.append((label, *map(float, figures), "; ".join(notes) or None))
    figure_types = dict.fromkeys(("mean", "sd", "median", "low", "high"), pl.Float64)
    return pl.DataFrame(
        rows, {"parameter": pl.String, **figure_types, "note": pl.String}, orient="row"
    )


def _undefined(one: Distribution) -> list[str]:
    moments = "sd" if np.isfinite(one.mean()) else "mean and sd"
    return [] if np.isfinite(one.std()) else [f"heavy tails leave the {moments} undefined"]


def caveats(post: "Posterior") -> list[str]:
    """What a reader of the figures should know."""
    found = [
        f"For {label}, {cause}. Use its median and its region."
        for label, one in post.marginals().items()
        for cause in _undefined(one)
    ]
    is_cut_short = post.model.max_evaluations and post.solution.target.meter.cut_short
    if is_cut_short and post.solution.size < np.inf:
        found.append(
            f"max_evaluations shortened the search for modes, and the sample: {post.evaluations:,} "
            f"evaluations bought {post.solution.size:,.0f} effective draws, so means are good "
            f"to about {post.solution.size**-0.5:.1g} of an sd."
        )
    return found


def _footer(post: "Posterior") -> list[str]:
    if post.model.log_norm is None:
        return caveats(post)
    error = post.log_evidence_error
    digits = int(np.clip(1 - np.floor(np.log10(max(error, 1e-300))), 1, 7))
    return [f"log evidence {post.log_evidence:.{digits}f} ± {error:.1g}", *caveats(post)]


def text(post: "Posterior") -> str:
    """A line for each number, then the evidence and the caveats."""
    width = max(map(len, post.labels), default=0)
    lines = [f"{label:{width}}  {one.summary()}" for label, one in post.marginals().items()]
    return "\n".join(lines + _footer(post))


def html(post: "Posterior") -> str:
    """The summary for a notebook."""
    import polars as pl

    with pl.Config(tbl_rows=-1, fmt_str_lengths=80, tbl_hide_dataframe_shape=True):
        shown = post.summary()._repr_html_()
    return shown + "".join(f"<p>{escape(line)}</p>" for line in _footer(post))


def to_json(post: "Posterior") -> str:
    """The summary, with null for what is undefined."""
    proper = post.model.log_norm is not None
    content = {
        "parameters": post.summary().to_dicts(),
        "log_evidence": post.log_evidence if proper else None,
        "log_evidence_error": post.log_evidence_error if proper else None,
        "caveats": caveats(post),
    }
    return as_json(content)


def to_arviz(post: "Posterior", draws: Mapping[str, Array], count: int) -> Any:
    """The draws as one chain."""
    with needs_extra("arviz", "to_arviz"):
        import arviz

    terms = np.vstack([batch for _, batch in post.pointwise.terms(draws, count)])
    groups = {
        "posterior": {
            name + "_" * (name in ("chain", "draw")): x[None] for name, x in draws.items()
        },
        "log_likelihood": {"data": terms[None]},
    }
    old = arviz.__version__.startswith("0.")
    return arviz.from_dict(**groups) if old else arviz.from_dict(groups)
