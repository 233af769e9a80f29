"""Put a run's tables, and the machine that made them, at the end of their page in the docs."""

import os
import platform
from collections.abc import Sequence
from importlib.metadata import version
from pathlib import Path

ROOT = Path(__file__).parent.parent
HEADING = "## Results\n"


def areas(runner: str) -> list[str]:
    """The modules beside a runner."""
    names = (path.stem for path in Path(runner).parent.glob("[a-z]*.py"))
    return sorted(name for name in names if name != "harness")


def row(cells: Sequence[str]) -> str:
    return f"| {' | '.join(cells)} |"


def publish(page: str, area: str, header: Sequence[str], rows: Sequence[Sequence[str]]) -> None:
    """Replace one area's table."""
    path = ROOT / "docs" / f"{page}.md"
    memory = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES") / 2**30
    libraries = ", ".join(f"{name} {version(name)}" for name in ("numpy", "scipy", "polars"))
    machine = (
        f"{platform.system()} on {platform.machine()}, {os.cpu_count()} cores, {memory:.0f} GiB;"
        f" Python {platform.python_version()}, {libraries}.\n"
    )
    head, _, results = path.read_text().partition(HEADING)
    tables = dict(part.split("\n", 1) for part in results.split("\n### ")[1:])
    tables[area] = "".join(f"\n{row(cells)}" for cells in [header, ["---"] * len(header), *rows])
    if not rows:
        del tables[area]
    sections = (f"\n### {name}\n{tables[name].rstrip()}\n" for name in sorted(tables))
    path.write_text(f"{head}{HEADING}\n{machine}{''.join(sections)}")
