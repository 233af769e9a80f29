"""The folder that a run writes. docs/runs.md describes its format."""

import json
import os
import re
import shlex
from dataclasses import dataclass, field
from itertools import pairwise
from pathlib import Path
from typing import Any, NamedTuple

from trialwise.errors import InputError
from trialwise.tables.sharing import shareable_path, shareable_text

VERSION = 2
# Readers of Parquet folders pass over names that start with an underscore.
MANIFEST = "_run.json"
SCENARIOS = "_scenarios.arrow"
PART = re.compile(r"trials-(\d+)-(\d+)-(\d+)\.parquet")


@dataclass(kw_only=True)
class Manifest:
    """What produced a folder's trials. The defaults are what version 1 implies."""

    version: int = VERSION
    kind: str = "run"
    """The function that wrote it: run, or one that chooses its own trials, such as race."""
    finished: bool = False
    """Whether a function that chooses its own trials has said that it needs no more."""
    rng: int
    batch: int | None
    candidates: dict[str, Any] = field(default_factory=dict)
    """Each one's settings, in the order that numbers them."""
    columns: dict[str, dict[str, Any]] = field(default_factory=dict)
    """For each candidate, the settings that are columns of the table."""
    scenarios: int = 0
    batch_starts: list[int] = field(default_factory=list)
    hidden: list[str] = field(default_factory=list)
    """The scenarios' columns that the simulator does not get."""
    metrics: list[str] = field(default_factory=list)
    unrepeatable: list[str] = field(default_factory=list)
    """The metrics that came out otherwise when a trial was run again."""
    entry: list[str] = field(default_factory=list)
    """The simulator on the command line: MODULE:NAME, or --command and the program's words."""
    simulator: Any = field(default_factory=dict)
    """Hashes of what the simulator depends on, by name. Null marks what the trials change."""
    fingerprints: dict[str, dict[str, str | None]] = field(default_factory=dict)
    """The same for each candidate."""
    watch: list[str] = field(default_factory=list)
    defaults: dict[str, Any] = field(default_factory=dict)
    """Options for the analysis."""
    note: str = ""
    record: dict[str, Any] = field(default_factory=dict)
    """Whatever the function that wrote it wants to keep."""


class TrialFile(NamedTuple):
    """One file: a candidate's trials on the scenarios from `start` up to `stop`, by position."""

    candidate: int
    start: int
    stop: int

    @property
    def name(self) -> str:
        return f"trials-{self.candidate:04}-{self.start:09}-{self.stop:09}.parquet"


@dataclass(frozen=True)
class RunFolder:
    """A run's files, the options that they imply, and what its report should mention."""

    folder: Path
    manifest: Manifest
    files: list[Path]
    notes: tuple[str, ...] = ()
    incomplete: tuple[str, ...] = ()
    """Why the trials are not all there, if the run is unfinished."""

    @property
    def defaults(self) -> dict[str, Any]:
        return self.manifest.defaults

    def replay_command(self, candidate: str, scenario: object) -> str:
        """The command that reruns one trial, from the current folder. It has no absolute path."""
        simulator, *program = map(_relative, self.manifest.entry or ["MODULE:FUNCTION"])
        # No shell sees the program's words, so only spaces and quotes need quoting.
        text = " ".join(
            w if re.fullmatch(r"[^\s'\"\\|<>&]+", w) else shlex.quote(w) for w in program
        )
        words = [
            "trialwise",
            "replay",
            simulator,
            *filter(None, [text]),
            _relative(str(self.folder)),
        ]
        for name, value in (("--candidate", candidate), ("--scenario", str(scenario))):
            words += [f"{name}={value}"] if value.startswith("-") else [name, value]
        if re.search(r'"\$(object|secret)"', json.dumps(self.manifest.candidates.get(candidate))):
            words += ["--candidates", "MODULE:NAME"]
        return shlex.join(words)


def _relative(word: str) -> str:
    """A program in the working folder keeps its ./, without which it would not be found."""
    if not Path(word).is_absolute():
        return shareable_text(word)
    path = shareable_path(Path(word))
    return f".{os.sep}{path}" if Path(word).parent == Path.cwd() and Path(word).is_file() else path


def read_run(path: Path) -> RunFolder | None:
    """The run in this folder, or None if it is something else."""
    manifest = read_manifest(path)
    if manifest is None:
        return None
    parts = list_parts(path)
    if not parts:
        raise InputError(f"{path}: this run has no trials yet. Run it again to produce them.")
    notes = [manifest.note] if manifest.note else []
    if manifest.unrepeatable:
        notes.append(own_randomness(manifest.unrepeatable))
    files = [path / part.name for part in parts]
    return RunFolder(path, manifest, files, tuple(notes), _incomplete(path, manifest, parts))


def run_of(file: Path) -> RunFolder | None:
    """The run that wrote this file, by whatever path or link it was reached."""
    file = file.resolve()
    return read_run(file.parent) if PART.fullmatch(file.name) else None


def own_randomness(metrics: list[str]) -> str:
    """What to tell the user of metrics that do not repeat."""
    return (
        f"A trial that was run again did not repeat in {', '.join(map(repr, metrics))}. There the"
        " simulator has randomness of its own, so the candidates do not meet the same random"
        " numbers, and a replay will differ."
    )


def _incomplete(path: Path, manifest: Manifest, parts: list[TrialFile]) -> tuple[str, ...]:
    name = path.resolve().name
    if manifest.kind != "run":
        unfinished = f"The {manifest.kind} in {name} is unfinished. Run it again to finish it."
        return () if manifest.finished else (unfinished,)
    done = sum(part.stop - part.start for part in parts)
    planned = len(manifest.candidates) * manifest.scenarios
    if done >= planned:
        return ()
    return (
        f"The run in {name} is unfinished: it holds only {done:,} of its {planned:,} trials."
        " Run it again, with all its candidates and scenarios, to finish it.",
    )


def read_manifest(folder: Path) -> Manifest | None:
    """The folder's manifest, if it has one."""
    path = folder / MANIFEST
    if not path.is_file():
        return None
    try:
        stored = json.loads(path.read_bytes())
        if stored["version"] <= VERSION:
            return Manifest(**stored)
    except (ValueError, KeyError, TypeError) as error:
        raise InputError(
            f"{path} is damaged ({error}). Restore it, or delete it and name the trials' candidate,"
            " scenario and weight columns yourself."
        ) from None
    raise InputError(
        f"{path} has format version {stored['version']}, and this trialwise reads up to {VERSION}."
        " Upgrade trialwise."
    )


def list_parts(folder: Path) -> list[TrialFile]:
    """The finished files, in the order of their rows."""
    names = (PART.fullmatch(path.name) for path in folder.iterdir())
    parts = sorted(TrialFile(*map(int, name.groups())) for name in names if name)
    for first, second in pairwise(parts):
        if first.candidate == second.candidate and second.start < first.stop:
            raise InputError(
                f"{folder}: {first.name} and {second.name} hold some of the same trials, so one"
                " was copied in from another run. Remove it."
            )
    return parts
