"""Paths and addresses as a report may show them: it is made to be passed on."""

import os
import re
from pathlib import Path, PurePath, PureWindowsPath
from urllib.parse import urlsplit

_ADDRESS = r"[a-zA-Z][\w+.-]+://"
_ABSOLUTE = r"(?:[A-Za-z]:[\\/]|\\\\|/)"
_IN_TEXT = re.compile(rf"{_ADDRESS}[^\s'\"]+|(?<![\w./\\]){_ABSOLUTE}[^\s'\"]*[\\/][^\s'\"]*")


def shareable_path(path: PurePath, root: PurePath | None = None) -> str:
    """A relative path as it is; another from the working folder, or else from `root`'s name on.

    >>> shareable_path(Path("/srv/ann/runs/ppo/eval.csv"), Path("/srv/ann/runs"))
    'runs/ppo/eval.csv'
    """
    text = str(path)
    if not path.is_absolute():
        return text
    here = os.getcwd() + os.sep  # noqa: PTH109  (Paths are slow, and there may be many files.)
    above = here if text.startswith(here) else os.path.dirname(root or path)  # noqa: PTH120
    return text.removeprefix(above).lstrip(os.sep)


def shareable_link(link: str) -> str:
    """An address without credentials, query or fragment; a path that is not absolute.

    >>> shareable_link("https://ann:secret@example.org/7.mp4?token=abc")
    'https://example.org/7.mp4'
    """
    link = link.removeprefix("file://")
    if re.match(_ADDRESS, link):
        try:
            parts = urlsplit(link)
        except ValueError:
            return "(a malformed address)"
        # A password with a raw slash or question mark ends the host early.
        host = parts.netloc.rpartition("@")[2]
        if re.search(r":\d*[^\d\]]", host.rpartition("]")[2]):
            return "(a malformed address)"
        return f"{parts.scheme}://{host}{parts.path}"
    link = re.sub(r"\?\w[^=\s]*=.*", "", link)
    if not re.match(_ABSOLUTE, link):
        return link
    return shareable_path(Path(link)) if link.startswith("/") else PureWindowsPath(link).name


def shareable_text(text: str) -> str:
    """The same for every address and absolute path within a text, such as an error message."""
    return _IN_TEXT.sub(lambda found: shareable_link(found[0]), text)
