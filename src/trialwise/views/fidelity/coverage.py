"""What a report says of several columns compared together."""

from collections.abc import Iterator
from functools import partial

from trialwise.study.fidelity.coverage import PLAIN_RATIO
from trialwise.study.frames import Row
from trialwise.views.charts.coverage import both_sides
from trialwise.views.document import Cell, Figure, Finding, Table, Tone
from trialwise.views.numbers import number
from trialwise.views.sheets.fidelity import Fidelity
from trialwise.words import listing, sentences

METHODS = (
    "Columns are compared together on held-out trials. Short rules, and a classifier, are learnt "
    "from two thirds of the independent units or half of a few, and tested on the others."
)


def headline(result: Fidelity) -> str:
    """The verdict, where no single metric accounts for it."""
    for row in result.joint.filter(verdict="differs").head(1).to_dicts():
        if row["subject"] == "metrics":
            columns = listing(row["columns"], 3)
            return f"The simulator differs from reality in how {columns} go together."
        return "The simulated conditions differ from the real ones."
    for row in result.joint.filter(checked=False).head(1).to_dicts():
        alone = "each metric matches alone, but " * bool(result.measures)
        return f"Undecided: {alone}the {row['subject']} could not be compared together."
    return "No difference is shown between the two sides' conditions."


def findings(result: Fidelity) -> Iterator[Finding]:
    """The region that the tests lack most, and the one that reality does."""
    rows = result.coverage.to_dicts()
    for more, less in (("real", "simulated"), ("simulated", "real")):
        own = [row for row in rows if row[more] > row[less]]
        lacking = [row for row in own if row[more] >= PLAIN_RATIO * row[less]]
        if row := max(lacking or own, key=lambda row: row[more] - row[less], default=None):
            shares = f"{_share(row[more])} of {more} trials, but {_share(row[less])} of {less} ones"
            start = "The tests lack" if lacking else "The tests have too little of"
            start = start if more == "real" else "The tests have too much of"
            tone: Tone = "alert" if lacking and more == "real" else "plain"
            yield Finding(f"{start} {row['rule']}: {shares}.", tone=tone)
    for row in result.joint.filter(verdict="differs").to_dicts():
        if row["subject"] not in result.coverage["subject"]:
            yield Finding(
                f"No short rule says where, but at least {_share(row['low'])} of real trials have "
                "no simulated counterpart."
            )


def figure(result: Fidelity, subject: str) -> Figure:
    scatter = result.scatters[subject]
    is_pair = len(scatter.columns) > 1
    caption = sentences(
        "Each dot is a trial, from a sample of each side.",
        is_pair and f"Of the {subject}, these two differ most.",
        scatter.boxes and is_pair and "A confirmed region has the colour of the side with more.",
    )
    return Figure(partial(both_sides, scatter), caption)


def table(result: Fidelity) -> Iterator[Table]:
    if rows := result.coverage.to_dicts():
        yield Table(
            ["Region", "Real", "Simulated"],
            [[Cell(row["rule"]), _cell(row, "real"), _cell(row, "simulated")] for row in rows],
            "Each side's share of trials. Every region was confirmed on held-out trials.",
        )


def _cell(row: Row, side: str) -> Cell:
    return Cell(_share(row[side]), values=(row[side],))


def _share(share: float) -> str:
    return number(share, 2, percent=True)
