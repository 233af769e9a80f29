"""Race every area against its peers, print the results as Markdown, and exit 1 on a miss.

Usage: python -m benchmarks.speed [AREA ...]. Each area with a requirements file gets an
environment of its own under .venvs. Each rewrites its table in docs/speed.md.
"""

import json
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

from benchmarks.pages import ROOT, areas, publish, row

HEADER = ("Work", "trialwise", "Peer", "Result", "Target", "Met")


def python_for(area: str) -> Path:
    peers = Path(__file__).with_name(f"{area}.txt")
    if not peers.exists():
        return Path(sys.executable)
    uv, home = [sys.executable, "-m", "uv", "--quiet"], ROOT / ".venvs" / area
    subprocess.run([*uv, "venv", "--allow-existing", "--python", sys.executable, home], check=True)
    install = ["pip", "install", "--compile-bytecode", "--python", home, "-e", ROOT, "-r", peers]
    subprocess.run([*uv, *install], check=True)
    return home / "bin" / "python"


def measure(area: str) -> Iterator[tuple[str, ...]]:
    command = [python_for(area), "-m", f"benchmarks.speed.{area}"]
    with subprocess.Popen(command, cwd=ROOT, stdout=subprocess.PIPE, text=True) as process:
        # Peers print too.
        for line in (line for line in process.stdout if line.startswith('{"work"')):
            *cells, met = json.loads(line).values()
            yield *cells, ("yes" if met else "NO") if cells[-1] else ""
    if process.returncode:
        yield area, "", "", "did not finish", "", "NO"


def main() -> int:
    missed = False
    for area in sys.argv[1:] or areas(__file__):
        rows = []
        for cells in measure(area):
            rows.append(cells)
            print(row(cells), flush=True)
        publish("speed", area, HEADER, rows)
        missed |= any(cells[-1] == "NO" for cells in rows)
    return int(missed)


if __name__ == "__main__":
    sys.exit(main())
