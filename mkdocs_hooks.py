"""What the manual's site needs beyond the pages under docs/."""

import json
from pathlib import Path

from mkdocs.structure.files import File

ROOT = Path(__file__).parent
ROOT_PAGES = {
    "README.md": "index.md",
    "CHANGELOG.md": "changelog.md",
    "CONTRIBUTING.md": "contributing.md",
}

# Browsers load no worker from a file:// address, so the search gets its own from a blob.
SEARCH_FROM_DISK = """
const FileWorker = Worker;
Worker = function () { return new FileWorker(URL.createObjectURL(new Blob([%s]))); };
"""


def on_files(files, config):
    """Add the pages at the repository's root, and a search that works without a server."""
    for name, page in ROOT_PAGES.items():
        text = (ROOT / name).read_text(encoding="utf-8").replace("](docs/", "](")
        for target, renamed in ROOT_PAGES.items():
            text = text.replace(f"]({target}", f"]({renamed}")
        files.append(File.generated(config, page, content=text))
    worker = next(file for file in files if Path(file.src_uri).match("workers/search.*.js"))
    script = SEARCH_FROM_DISK % json.dumps(worker.content_string)
    files.append(File.generated(config, "iframe-worker.js", content=script))
