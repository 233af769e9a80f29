"""One report on the several experiments that `by` names."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from trialwise.views.document import Cell, Document, Table


def overview(
    title: str, by: str, parts: Mapping[str, Document], caveats: Sequence[str], caption: str
) -> Document:
    """Each experiment's first line, then its report. A caveat that all share is given once.

    `caveats` are those of the whole result, which repeats each part's after its label.
    """
    first, *others = (part.caveats for part in parts.values())
    common = [caveat for caveat in first if all(caveat in own for own in others)]
    labelled = {f"{label}: {caveat}" for label, part in parts.items() for caveat in part.caveats}
    shared = list(dict.fromkeys([c for c in caveats if c not in labelled] + common))
    rows, reports = [], []
    for label, part in parts.items():
        rows.append([Cell(label), Cell(part.verdict[0].text, tone=part.verdict[0].tone)])
        own = [caveat for caveat in part.caveats if caveat not in shared]
        reports.append(replace(part, title=f"{by}: {label}", caveats=own))
    summary = [Table([by, "In short"], rows, caption)]
    return Document(title=title, summary=summary, caveats=shared, parts=reports)
