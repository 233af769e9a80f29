"""How the figures were made, and what was left out."""

from collections.abc import Iterator

from trialwise.study.analysis import Analysis
from trialwise.views.document import Block, Table
from trialwise.views.numbers import count, number
from trialwise.views.sheets.study import Sheet
from trialwise.words import listing, sentences

_KINDS = {
    "probability": "a probability, with a Beta posterior from a flat prior",
    "rate": "events per exposure, with a Gamma posterior from a flat prior",
    "ratio": "a ratio of totals, with a Student t interval",
    "mean": "a mean, with a Student t interval that allows for skew",
    "statistic": "a statistic, with an interval from order statistics or from resampling units",
}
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
    units = listing([", ".join(names) for names in (options.cluster, options.scenario) if names])
    risk = number(1 - options.level, percent=True)
    rows = {
        "Estimates": sentences(
            *(
                f"{m.text} is {_KINDS[m.kind]}."
                for m in analysis.measures
                if not options.sequential
            ),
            f"Ranges are {sheet.level} {intervals}.",
        ),
        "Independence": sentences(
            f"Rows with the same {units} are not independent, and intervals allow for that "
            "(cluster-robust variance)."
            if units
            else "Rows are taken as independent.",
            options.scenario and "A scenario counts once, however often it was repeated.",
            options.task and "Tasks have the same weight for every candidate.",
            options.weight and f"Rows are weighted by {options.weight}.",
        ),
        "Verdicts": analysis.comparisons.height
        and "Candidates are tested on the units that they share, with Holm's correction. The "
        f"chance of any false better or worse on a metric is held to {risk}.",
        "Probabilities": (analysis.comparisons.height or analysis.requirements.height)
        and "They come from joint draws of the posteriors, and never decide a verdict.",
        "The pick": sheet.selection
        and "A winner's own score is flattered by the luck that made it win. So the rule of "
        "picking is cross-validated: choose on some units, score on the others, and average.",
    }
    yield Table(["Step", "Method"], [[step, text] for step, text in rows.items() if text])
