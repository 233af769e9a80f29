"""The first check on resuming: has anything that the trials depend on changed?"""

import os
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from trialwise.errors import InputError
from trialwise.runs.command import Command
from trialwise.runs.contents import Contents, is_program
from trialwise.runs.entry import entry_of
from trialwise.runs.fingerprint import Fingerprint, Label
from trialwise.runs.settings import difference, digest, encode, is_exact
from trialwise.runs.sources import own_files
from trialwise.runs.trials import Simulator
from trialwise.tables.run_folder import Manifest

ELSEWHERE = "Restore it, or choose another folder with `out`"
FORCE = "If the change cannot alter any result, add `force=True`"
BLANK = {digest(None), digest([])}
"""The hashes of a cache that has yet to be filled."""
# An edited function says more than its edited file.
EXPLANATION_ORDER = ("code", "constants", "value", "file", "input", "definitions", "module")


class Changes:
    """Keeps the manifest's hashes. The key None stands for the simulator, a name for a candidate.

    A value or a file that the trials themselves change is a log or a cache: its hash becomes null
    for good. An `input`, which is a program or a watched file, never does.
    """

    def __init__(
        self, folder: Path, manifest: Manifest, simulate: Simulator, watch: list[Path], force: bool
    ) -> None:
        self._folder, self._manifest, self._force = folder, manifest, force
        self._simulate = simulate
        self._contents = Contents(folder)
        self._watch: dict[str, Path] = {}
        for path in watch:
            self._watch[str(path) if path.name in self._watch else path.name] = path
        for earlier in manifest.watch:  # They stay watched, if they are still there.
            path = Path(os.path.normpath(folder.resolve() / earlier))
            if path.exists() and path not in watch:
                self._watch.setdefault(path.name, path)
        self._settings: dict[str, Any] = {}
        self._taken: dict[str | None, Fingerprint] = {}
        self._outputs: set[Path] = set()
        self._begun: set[str | None] = set()

    def admit(self, candidates: Mapping[str, Any], stored: Iterable[str]) -> None:
        """Record these candidates. `stored` names those whose trials a change would spoil."""
        manifest, stored = self._manifest, set(stored)
        self._settings |= candidates
        for name, settings in candidates.items():
            plain = encode(settings)
            if name not in stored:
                manifest.fingerprints[name] = {}
            elif found := difference(manifest.candidates[name], plain):
                self._refuse(name, found)
            manifest.candidates[name] = plain
        if None not in self._taken:
            manifest.entry = entry_of(self._simulate)
            manifest.watch = [
                os.path.relpath(p, self._folder.resolve()) for p in self._watch.values()
            ]
            self._compare(None)
        for name in candidates:
            self._compare(name)

    def learn_outputs(self, name: str) -> None:
        """After a candidate's first trials: the files that these have changed are outputs."""
        for key in {None, name} - self._begun:
            self._begun.add(key)
            for label, path in self._changed_files(key):
                if label.kind == "file":
                    self._outputs.add(path)
                    self._stored(key)[str(label)] = None

    def check_files(self, *, and_source: bool) -> None:
        """Stop a run whose program or data are replaced while it goes on.

        Python's source matters only once a new worker has imported it again.
        """
        changed = []
        for key in self._begun:
            for label, path in self._changed_files(key):
                stored = self._stored(key)
                is_output = self._contents.is_scratch(path, stored[str(label)] or "")
                if label.kind == "input" and self._force:
                    stored[str(label)] = self._contents.hash(path)
                elif label.kind == "file" and (is_output or self._force or path in self._outputs):
                    stored[str(label)] = None
                else:
                    changed.append(str(path))
            if and_source and not self._force:
                labels = self._changed_since(key, "module", "definitions")
                changed += [self._taken[key].places[label] for label in labels]
        if changed:
            raise InputError(
                f"{changed[0]} has changed during the run, so the run has stopped. The trials from"
                f" before are saved. {ELSEWHERE}. {FORCE}."
            )

    def learn_state(self) -> None:
        """At the end: a value that the run has changed is the simulator's state."""
        for key in self._begun:
            for label in self._changed_since(key, "value"):
                self._stored(key)[str(label)] = None

    def _compare(self, key: str | None) -> None:
        now = self._taken[key] = self._take(key)
        for label, path in list(now.files.items()):
            if label.kind == "file" and self._contents.is_working_directory(path):
                del now.files[label]
            else:
                now.digests[label] = self._contents.hash(path)
        stored = self._stored(key)
        for label in sorted(now.digests, key=lambda label: EXPLANATION_ORDER.index(label.kind)):
            old, new = stored.get(str(label), now.digests[label]), now.digests[label]
            is_state = old is None or (old != new and old in BLANK and label in now.caches)
            if old != new and not is_state:
                self._refuse(key, _explain(label, now))
            stored[str(label)] = None if is_state else new

    def _take(self, key: str | None) -> Fingerprint:
        simulate = self._simulate
        taken = Fingerprint(self._manifest.candidates, is_settings=key is not None)
        settings = {} if key is None else self._settings[key]
        if key is None:
            taken.add("", repr(simulate).encode() if isinstance(simulate, Command) else simulate)
            for name, path in self._watch.items():
                for file in [*self._contents.first_files(path), path]:
                    taken.files[Label("input", str(name / file.relative_to(path)))] = file
        else:
            named = settings if isinstance(settings, Mapping) else {"settings": settings}
            taken.add("the set of its settings", sorted(map(repr, named)))
            for name, value in named.items():
                taken.add(f".{name}", value)
            if is_exact(self._manifest.candidates[key]):  # The manifest holds them in full.
                taken.digests = {k: v for k, v in taken.digests.items() if k.kind != "value"}
        if isinstance(simulate, Command):
            shared = {} if key is None else simulate.files({})
            for position, word in simulate.files(settings).items():
                if position not in shared:
                    _add_argument(taken, position, word, simulate.words[position - 1])
        return taken

    def _changed_files(self, key: str | None) -> list[tuple[Label, Path]]:
        stored = self._stored(key)
        return [
            (label, path)
            for label, path in self._taken[key].files.items()
            if (old := stored.get(str(label))) and old != self._contents.hash(path)
        ]

    def _changed_since(self, key: str | None, *kinds: str) -> list[Label]:
        """The labels of these kinds that differ from when the run began."""
        now = self._take(key).digests
        return [
            label
            for label, old in self._taken[key].digests.items()
            if label.kind in kinds and now.get(label) != old
        ]

    def _stored(self, key: str | None) -> dict[str, str | None]:
        manifest = self._manifest
        return manifest.simulator if key is None else manifest.fingerprints.setdefault(key, {})

    def _refuse(self, key: str | None, change: str) -> None:
        if not self._force:
            what = "simulator" if key is None else f"candidate {key!r}"
            raise InputError(
                f"{self._folder} holds trials of a different {what}: {change}."
                f" {ELSEWHERE}. {FORCE}."
            )


def _add_argument(taken: Fingerprint, position: int, word: str, before: str) -> None:
    """The file that a command's word names, and for a Python program the source that it imports."""
    path, name = Path(word), f"argument {position}"
    if os.path.isfile(word) or os.path.isdir(word):  # noqa: PTH112, PTH113 (It may be any text.)
        taken.files[Label("file" if position and not is_program(path) else "input", name)] = path
        if path.suffix == ".py":
            taken.add_module(name, word, [str(path.absolute().parent)])
    if before == "-m":
        here = [str(Path.cwd())]
        for module, file in own_files([f"{word}.__main__"], here).items():
            taken.add_module(module, file, here)


def _explain(label: Label, now: Fingerprint) -> str:
    if label in now.files:
        return f"{now.files[label]} has changed"
    place = now.places[label]
    file = os.path.relpath(place) if Path(place).is_file() else ""
    if label.kind in ("module", "definitions"):
        return f"{file} has changed"
    name = label.name.rpartition(">")[2].lstrip(".")
    if label.kind == "value":
        return f"{name or 'its name or command'} has changed" + f" (used in {file})" * bool(file)
    return f"the code of {name or 'the function'} has changed" + f", in {file}" * bool(file)
