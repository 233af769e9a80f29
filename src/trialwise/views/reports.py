"""`report`: a result explained, in a terminal, a notebook or a file."""

import html
import io
import os
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from rich.console import Console, ConsoleOptions, RenderableType

from trialwise.errors import InputError
from trialwise.views import registry, terminal
from trialwise.views.document import Document
from trialwise.views.files import check_destination, write
from trialwise.views.markdown import markdown


@dataclass(frozen=True, repr=False)
class Report:
    """A result in words, tables and charts. Print it, save it, or show it in a notebook."""

    document: Document
    to_json: Callable[[], str]
    inputs: tuple[tuple[Path, str], ...] = ()
    """What `save` will not replace: each file's path, and its hash, which finds it if it moved."""
    details: bool = False
    """Whether a terminal or a text file also gets the sections."""

    def to_html(self) -> str:
        """One page that needs no network. The first keeps its chart script in the user's cache."""
        from trialwise.views.page import page

        return page(self.document)

    def to_markdown(self) -> str:
        """The text and tables of the page."""
        return markdown(self.document)

    def save(self, *paths: str | os.PathLike[str]) -> None:
        """Write the report to each path, as its suffix says.

        The whole report is .html, .md, .txt or .json; its main table .tex or .csv; its first chart
        .svg, .pdf or .png; and its requirements, as JUnit test cases, .xml. Every format is
        rendered before any file is touched, and each file is replaced in one step.
        """
        targets = [Path(path).expanduser() for path in paths]
        for target in targets:
            check_destination(target, dict(self.inputs), [digest for _, digest in self.inputs])
        contents = [self._render(target) for target in targets]
        for target, content in zip(targets, contents, strict=True):
            try:
                write(target, content.rstrip("\n") + "\n" if isinstance(content, str) else content)
            except OSError as error:
                message = f"Cannot write {target}: {error.strerror}. Choose another place."
                raise InputError(message) from error

    def _render(self, target: Path) -> str | bytes:
        from trialwise.views.exports import export

        whole = {
            ".html": self.to_html,
            ".json": self.to_json,
            ".md": self.to_markdown,
            ".txt": self.__str__,
        }.get(target.suffix.lower())
        return whole() if whole else export(self.document, target)

    def __rich_console__(
        self, console: Console, options: ConsoleOptions
    ) -> Iterator[RenderableType]:
        yield terminal.fitted(self.document, console, options, self.details)

    def __str__(self) -> str:
        text = io.StringIO()
        Console(file=text, width=terminal.WIDTH, color_system=None, force_jupyter=False).print(self)
        return text.getvalue().rstrip()

    __repr__ = __str__

    def _repr_html_(self) -> str:
        # A frame keeps the page's styles and scripts apart from the notebook's.
        # In it, a bare #anchor would load the notebook itself.
        source = html.escape(self.to_html().replace('<a href="#', '<a href="about:srcdoc#'))
        return f'<iframe srcdoc="{source}" style="width:100%;height:80vh;border:0"></iframe>'


def report(result: Any, *, details: bool = False) -> Report:
    """Explain a result: the decision in one sentence, its reasons, and then the evidence.

    Parameters
    ----------
    result
        What `analyze`, `fidelity`, `describe`, `bound`, `plan` or `posterior` returned.
    details
        Print all the evidence, as a page shows it, and not only the summary.

    Returns
    -------
    Report
        Print it, `save` it, or leave it as the last line of a notebook cell.

    Examples
    --------
    >>> import polars as pl, trialwise as tw
    >>> trials = pl.DataFrame({"policy": ["old", "new"], "wins": [61, 95], "runs": [100, 100]})
    >>> analysis = tw.analyze(trials, candidate="policy", maximize="wins of runs")
    >>> tw.report(analysis).document.verdict[0].text
    'Ship new: it is better than old on wins of runs (95% confidence).'
    >>> tw.report(analysis).save("report.md", "report.json")
    """
    kind = type(result).__name__
    if kind not in registry.WRITERS:
        raise InputError(
            f"There is no report for a {kind}. Give tw.report the result of a study, such as "
            "tw.analyze, tw.fidelity or tw.posterior; tw.plot draws distributions and densities."
        )
    document = registry.module(registry.WRITERS[kind]).document(result)
    sources = getattr(result, "provenance", {}).get("inputs", ())
    inputs = tuple((Path(source["path"]).absolute(), source["hash"]) for source in sources)
    return Report(document, result.to_json, inputs, details)
