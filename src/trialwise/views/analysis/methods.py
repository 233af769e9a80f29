"""How the figures were made, and what was left out."""

from collections.abc import Iterator

from trialwise.study.analysis import Analysis
from trialwise.views.document import Block, Table
from trialwise.views.numbers import count, number
from trialwise.views.sheets.study import Sheet
from trialwise.words import listing, sentences

_KINDS = {
    "probability": "a Beta posterior at the effective number of trials",
    "rate": "a Gamma posterior at the effective exposure",
    "ratio": "Student's t on the ratio of totals",
    "mean": "Student's t, lengthened on the side of any skew",
    "statistic": "order statistics for a quantile, and otherwise the statistic's own variance",
}
"""How the interval of each kind of metric is made."""
_INTERVALS = {
    "hdi": "highest-density intervals",
    "eti": "equal-tailed intervals",
    "exact": "classical intervals (Clopper-Pearson, Garwood)",
}


def left_out(analysis: Analysis) -> Iterator[Block]:
    """Every row that was read and not used."""
    read = count(analysis.provenance["rows_read"], "row")
    reasons = analysis.provenance["rows_left_out"]
    if reasons:
        yield f"Of {read} read, these were not used."
        rows = [[row["reason"], row["candidate"] or "", f"{row['rows']:,}"] for row in reasons]
        yield Table(["Reason", "Candidate", "Rows"], rows)
    else:
        yield f"No row was left out, of {read} read."
    if analysis.estimates["empty"].sum() or analysis.estimates["absent"].sum():
        yield (
            "Beside an estimate, empty counts the rows that had no value for that metric, and "
            "absent counts the scenarios or tasks that the candidate did not run."
        )


def methods(sheet: Sheet) -> Iterator[Block]:
    """Only the methods that this analysis used."""
    analysis, options = sheet.analysis, sheet.analysis.options
    intervals = "confidence sequences" if options.sequential else _INTERVALS[options.interval]
    if options.budget:
        intervals = "repeated confidence intervals, from a Wang-Tsiatis boundary"
    units = listing([", ".join(names) for names in (options.cluster, options.scenario) if names])
    risk = number(1 - options.level, percent=True)
    kinds: dict[str, list[str]] = {}
    for metric in sheet.metrics.values() if not options.sequential else ():
        kinds.setdefault(_KINDS[metric.measure.kind], []).append(metric.name)
    claims = analysis.requirements.height or options.margin
    rows = {
        "Intervals": sentences(
            f"They are {sheet.level} {intervals}.",
            *(f"For {listing(names)}: {method}." for method, names in kinds.items()),
        ),
        "Independence": sentences(
            f"Rows with the same {units} are not independent, and intervals allow for that "
            "(cluster-robust variance)."
            if units
            else "Rows are taken as independent.",
            options.scenario and "A scenario counts once, however often it was repeated.",
            options.task and "Tasks have the same weight for every candidate.",
            options.weight and f"Rows are weighted by {options.weight}.",
            options.likelihood_ratio
            and f"Outcomes are multiplied by the likelihood ratio {options.likelihood_ratio}.",
        ),
        "Better or worse": analysis.comparisons.height
        and "Candidates are tested on the units that they share, with Holm's correction. The "
        f"chance of any false better or worse on a metric is held to {risk}.",
        "Met or equivalent": claims and _claims(analysis),
        "The winner": sheet.selection
        and "A candidate stays in the running until a one-sided test shows another to be better, "
        f"which keeps the true best with {sheet.level} confidence. A winner is the only one left "
        "of those that meet the requirements. Cross-validation shows whether luck flatters it.",
        "Chances": (analysis.comparisons.height or analysis.requirements.height)
        and "They come from joint draws of the posteriors, and never decide a verdict.",
    }
    yield Table(["Step", "Method"], [[step, text] for step, text in rows.items() if text])


def _claims(analysis: Analysis) -> str:
    if analysis.options.sequential:
        return "The confidence sequence must clear the limit."
    if analysis.options.assume_typical:
        return (
            "The usual one-sided bound must clear the limit. This assumes that the trials hold "
            "every kind of outcome that matters (assume_typical)."
        )
    return (
        f"The one-sided bound must clear the limit even after one more {analysis.unit}, the worst "
        "(Gaffke's bound). That is proved for yes-or-no outcomes, and no counterexample is known "
        "for others."
    )
