"""Parts of a report for use elsewhere: its main table, its first chart, its requirements."""

import itertools
from collections.abc import Iterable, Iterator
from pathlib import Path
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from trialwise.errors import InputError
from trialwise.views import latex, spreadsheets
from trialwise.views.charts.theme import vega_lite
from trialwise.views.document import Check, Document, Table, visible


def export(document: Document, target: Path) -> str | bytes:
    """The content of a .tex, .csv, .xml, .svg, .pdf or .png file."""
    suffix, tables = target.suffix.lower(), [*_tables(document)]
    if suffix == ".xml":
        if document.checks and (checks := [*document.checks()]):
            return _junit(document.title, checks)
        raise InputError(
            f"{target} would list requirements as JUnit test cases, and there are none. Give one, "
            'as in `require="success > 0.9"`, or save as .html or .json.'
        )
    if suffix == ".csv" and (frame := document.frame) is not None:
        return spreadsheets.as_csv(itertools.chain([frame.columns], frame.iter_rows()))
    if suffix == ".csv" and tables:
        return spreadsheets.as_csv(spreadsheets.rows(tables[0][1]))
    if suffix == ".tex" and tables:
        return "\n\n".join(f"% {visible(title)}\n{latex.tabular(table)}" for title, table in tables)
    if suffix in (".svg", ".pdf", ".png") and document.figure:
        return _picture(vega_lite(document.figure.build()), suffix)
    lacking = "table" if suffix in (".csv", ".tex") else "chart"
    raise InputError(f"This report has no {lacking} to save as {target}. Save it as .html or .md.")


def _tables(document: Document) -> Iterator[tuple[str, Table]]:
    yield from ((document.title, block) for block in document.summary if isinstance(block, Table))
    for part in document.parts:
        yield from _tables(part)


def _picture(spec: dict[str, object], suffix: str) -> str | bytes:
    import vl_convert

    if suffix == ".svg":
        return vl_convert.vegalite_to_svg(spec)
    if suffix == ".pdf":
        return vl_convert.vegalite_to_pdf(spec)
    return vl_convert.vegalite_to_png(spec, scale=2)


def _junit(title: str, checks: Iterable[Check]) -> str:
    """Undecided fails too: a CI server shows a skipped test as a passing build."""
    root = Element("testsuites", name=visible(title))
    suite = SubElement(root, "testsuite", name="trialwise requirements")
    for check in checks:
        case = SubElement(suite, "testcase", classname=visible(check.subject))
        case.set("name", visible(check.name))
        if check.verdict == "met":
            SubElement(case, "system-out").text = visible(check.evidence)
        else:
            message = visible(f"{check.verdict}: {check.evidence}")
            SubElement(case, "failure", type=check.verdict, message=message).text = message
    failures = len(suite.findall("*/failure"))
    for element in (root, suite):
        element.attrib |= {"tests": str(len(suite)), "failures": str(failures), "errors": "0"}
    indent(root)
    return tostring(root, encoding="unicode", xml_declaration=True)
