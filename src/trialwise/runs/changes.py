"""The first check on resuming: has anything that the trials depend on changed?"""

import glob
import os
import shlex
import sys
from collections.abc import Iterable, Iterator, Mapping
from itertools import islice
from pathlib import Path
from typing import Any

import xxhash

from trialwise.errors import InputError
from trialwise.runs.command import Command
from trialwise.runs.fingerprint import Fingerprint
from trialwise.runs.packing import own_modules
from trialwise.runs.settings import difference, digest, encode, is_secret
from trialwise.runs.trials import Simulator
from trialwise.tables.run_folder import MANIFEST, Manifest

ELSEWHERE = "Restore it, or choose another folder with --out"
FORCE = "If the change cannot alter any result, add --force"
MOST_FILES = 1000
Digests = dict[str, str | None]


class Changes:
    """Keeps the manifest's hashes. The key None stands for the simulator, a name for a candidate.

    What the trials themselves change is a log or a cache: its hash becomes null for good.
    """

    def __init__(
        self, folder: Path, manifest: Manifest, simulate: Simulator, watch: list[Path], force: bool
    ) -> None:
        self._folder, self._manifest, self._force = folder, manifest, force
        self._simulate = simulate
        earlier = (Path(os.path.normpath(folder.resolve() / path)) for path in manifest.watch)
        self._watch = {path.name: path for path in earlier if path.exists()}
        self._watch = {n: p for n, p in self._watch.items() if n not in {w.name for w in watch}}
        for path in watch:
            self._watch[path.name if path.name not in self._watch else str(path)] = path
        self._settings: dict[str, Any] = {}
        self._taken: dict[str | None, Fingerprint] = {}
        self._hashes: dict[Any, str] = {}
        self._outputs: set[Path] = set()
        self._begun: set[str | None] = set()

    def admit(self, candidates: Mapping[str, Any], stored: Iterable[str], is_old: bool) -> None:
        """Record these candidates. `stored` names those whose trials a change would spoil."""
        manifest, stored = self._manifest, set(stored)
        self._settings |= candidates
        for name, settings in candidates.items():
            plain = encode(settings)
            old = manifest.candidates[name] if name in stored else plain
            if found := difference(old, plain, loosely=is_old):
                self._refuse(name, found)
            manifest.candidates[name] = plain
        for key in [*([] if None in self._taken else [None]), *candidates]:
            now = self._taken[key] = self._take(key)
            before = self._stored(key) if key in stored or (key is None and stored) else {}
            for label in sorted(now.digests, key=_most_telling):
                if before.get(label) not in (None, now.digests[label]):
                    self._refuse(key, _explain(label, now))
            kept = {label: None for label, value in before.items() if value is None}
            self._store(key, before | now.digests | kept)
        manifest.entry = entry_of(self._simulate)
        manifest.watch = [os.path.relpath(p, self._folder.resolve()) for p in self._watch.values()]

    def learn_outputs(self, name: str) -> None:
        """After a candidate's first trials: the files that these have changed are outputs."""
        for key in {None, name}.intersection(self._taken) - self._begun:
            self._begun.add(key)
            for label, path in self._changed_files(key):
                if label.startswith("file"):
                    self._outputs.add(path)
                    self._stored(key)[label] = None

    def check_files(self) -> None:
        """Stop a run whose program or data are replaced while it goes on."""
        for key in self._begun:
            for label, path in self._changed_files(key):
                if self._force or path in self._outputs:
                    self._stored(key)[label] = self._hash(path) if "watch" in label else None
                elif not path.is_dir():
                    raise InputError(
                        f"{path} has changed during the run, so the run has stopped. The trials"
                        f" from before are saved. {ELSEWHERE}. {FORCE}."
                    )

    def learn_state(self) -> None:
        """At the end: a value or a folder that the run has changed is the simulator's state."""
        for key in self._begun:
            before, now = self._taken[key], self._take(key, with_files=False)
            changed = [label for label, path in self._changed_files(key) if path.is_dir()]
            changed += [
                label
                for label in before.digests.keys() & now.digests.keys()
                if before.digests[label] != now.digests[label]
            ]
            for label in changed:
                if label.startswith((".", "file")):
                    self._stored(key)[label] = None

    def _take(self, key: str | None, *, with_files: bool = True) -> Fingerprint:
        simulate = self._simulate
        taken = Fingerprint(self._manifest.candidates, is_settings=key is not None)
        settings = {} if key is None else self._settings[key]
        if key is None:
            is_command = isinstance(simulate, Command)
            taken.add("", repr(simulate).encode() if is_command else simulate)
            for name, path in self._watch.items():
                inside = list(islice(self._files_in(path), MOST_FILES)) if path.is_dir() else []
                taken.files |= {f"watch {name}/{it.relative_to(path)}": it for it in inside}
                taken.files[f"watch {name}"] = path
        else:
            named = settings if isinstance(settings, Mapping) else {"settings": settings}
            for name, value in named.items():
                taken.add(f".{name}", value)
                if type(value) in (bool, int, float, str):  # The manifest holds these in full.
                    del taken.digests[f".{name}"]
        if isinstance(simulate, Command):
            shared = {} if key is None else simulate.files({})
            for position, word in simulate.files(settings).items():
                if position not in shared and os.path.exists(word):  # noqa: PTH110
                    taken.files[f"{'file' if position else 'program'} {position}"] = Path(word)
                    if word.endswith(".py"):
                        taken.add_module(f"argument{position}", word, [str(Path(word).parent)])
        for label, path in list(taken.files.items()) if with_files else ():
            if label.startswith("file") and path.is_dir() and self._is_too_wide(path):
                del taken.files[label]
            else:
                taken.digests[label] = self._hash(path)
        return taken

    def _changed_files(self, key: str | None) -> list[tuple[str, Path]]:
        stored = self._stored(key)
        return [
            (label, path)
            for label, path in self._taken[key].files.items()
            if stored.get(label) not in (None, stored.get(label) and self._hash(path))
        ]

    def _hash(self, path: Path) -> str:
        """A hash of a file's or a folder's content. A file is read again only if it is touched."""
        if path.is_dir():
            return digest(
                [(str(it.relative_to(path)), self._hash(it)) for it in self._files_in(path)]
            )
        try:
            status = path.stat()
            stamp = path, status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns
            if stamp not in self._hashes:
                content = xxhash.xxh3_64()
                with path.open("rb") as file:
                    while path.is_file() and (chunk := file.read(1 << 20)):
                        content.update(chunk)
                self._hashes[stamp] = content.hexdigest()
        except OSError:
            return "unreadable"
        return self._hashes[stamp]

    def _files_in(self, folder: Path) -> Iterator[Path]:
        """In a fixed order, without hidden files, Python's caches and the folders of runs."""
        for root, folders, names in os.walk(folder):
            is_run = MANIFEST in names or Path(root).resolve() == self._folder.resolve()
            folders[:] = [] if is_run else sorted(filter(_is_content, folders))
            for name in () if is_run else sorted(filter(_is_content, names)):
                if Path(root, name).is_file():
                    yield Path(root, name)

    def _is_too_wide(self, folder: Path) -> bool:
        """A text such as "." or "/tmp" names a place to work in, rather than a model."""
        around = {*self._folder.resolve().parents, Path.cwd(), *Path.cwd().parents}
        return folder.resolve() in around or any(islice(self._files_in(folder), MOST_FILES, None))

    def _stored(self, key: str | None) -> Digests:
        manifest = self._manifest
        return manifest.simulator if key is None else manifest.fingerprints.get(key, {})

    def _store(self, key: str | None, digests: Mapping[str, str | None]) -> None:
        if key is None:
            self._manifest.simulator = dict(digests)
        else:
            self._manifest.fingerprints[key] = dict(digests)

    def _refuse(self, key: str | None, change: str) -> None:
        if not self._force:
            what = "simulator" if key is None else f"candidate {key!r}"
            raise InputError(
                f"{self._folder} holds trials of a different {what}: {change}."
                f" {ELSEWHERE}. {FORCE}."
            )


def watched_paths(watch: Any) -> list[Path]:
    """The files and folders that `watch` names, directly or by a pattern."""
    paths = []
    for given in [watch] if isinstance(watch, str | os.PathLike) else watch or ():
        path = Path(given).expanduser()
        found = [path] if path.exists() else sorted(glob.glob(str(path), recursive=True))  # noqa: PTH207
        if not found:
            raise InputError(f"watch names {given}, which is no file or folder. Check the path.")
        paths += [Path(os.path.abspath(it)) for it in found]  # noqa: PTH100
    return list(dict.fromkeys(paths))


def entry_of(simulate: Simulator) -> list[str]:
    """How the command line names this simulator, if it can do so without showing a secret."""
    if isinstance(simulate, Command):
        is_private = any(
            "://" in word or (is_secret(word.partition("=")[0]) and not word.startswith("{"))
            for word in simulate.words
        )
        return ["--command", "COMMAND" if is_private else shlex.join(simulate.words)]
    home = sys.modules.get(getattr(simulate, "__module__", ""))
    for module in [home, *own_modules()]:
        names = [name for name, value in getattr(module, "__dict__", {}).items() if value is simulate]
        if module and names and (file := getattr(module, "__file__", None)):
            is_importable = "." in module.__name__ or Path(f"{module.__name__}.py").resolve() == Path(file)
            return [f"{module.__name__ if is_importable else os.path.relpath(file)}:{names[0]}"]
    return []


def _is_content(name: str) -> bool:
    return not name.startswith(".") and name != "__pycache__"


def _most_telling(label: str) -> tuple[bool, bool]:
    """An edited function says more than its edited file, and a file more than its folder."""
    return label.startswith(("module", "definitions")), not label.startswith("code")


def _explain(label: str, now: Fingerprint) -> str:
    if label in now.files:
        return f"{now.files[label]} has changed"
    kind, _, chain = label.rpartition(" ") if not label.startswith(".") else ("", "", label)
    place = now.places[label]
    is_file = os.path.isfile(place) and place.endswith(".py")  # noqa: PTH113
    if kind in ("module", "definitions"):
        return f"{os.path.relpath(place)} has changed"
    what = chain.lstrip(".")
    what = f"the code of {what or 'the function'}" if kind else what or "its name or command"
    return f"{what} has changed" + (f", in {os.path.relpath(place)}" if is_file else "")
