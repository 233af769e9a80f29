"""The folder that a run writes. docs/runs.md describes its format."""

import json
import re
from dataclasses import dataclass, field
from itertools import pairwise
from pathlib import Path
from typing import Any, NamedTuple

from trialwise.errors import InputError

VERSION = 1
# Readers of Parquet folders pass over names that start with an underscore.
MANIFEST = "_run.json"
SCENARIOS = "_scenarios.arrow"


@dataclass(frozen=True, kw_only=True)
class Manifest:
    """What produced a folder's trials. Its candidates and scenarios only ever grow."""

    version: int = VERSION
    simulator: Any
    rng: int
    batch: int | None
    candidates: dict[str, Any] = field(default_factory=dict)
    """Each one's settings, in the order that numbers them."""
    scenarios: int = 0
    batch_starts: list[int] = field(default_factory=list)
    defaults: dict[str, Any] = field(default_factory=dict)
    """Options for the analysis."""
    note: str = ""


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

    files: list[Path]
    defaults: dict[str, Any]
    notes: tuple[str, ...] = ()


def read_run(path: Path) -> RunFolder | None:
    """The run in this folder, or None if it is something else."""
    manifest = read_manifest(path)
    if manifest is None:
        return None
    parts = list_parts(path)
    if not parts:
        raise InputError(f"{path}: this run has no trials yet. Run it again to produce them.")
    notes = [manifest.note] if manifest.note else []
    done = sum(part.stop - part.start for part in parts)
    planned = len(manifest.candidates) * manifest.scenarios
    if done < planned:
        notes.append(
            f"The run in {path} holds only {done:,} of its {planned:,} trials."
            " Run it again, with all its candidates and scenarios, to finish it."
        )
    return RunFolder([path / part.name for part in parts], manifest.defaults, tuple(notes))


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
            f"{path} is damaged ({error}). Restore it, or read the trials as {folder}/*.parquet."
        ) from None
    raise InputError(
        f"{path} has format version {stored['version']}, and this trialwise reads up to {VERSION}."
        " Upgrade trialwise."
    )


def list_parts(folder: Path) -> list[TrialFile]:
    """The finished files, in the order of their rows."""
    names = (re.fullmatch(r"trials-(\d+)-(\d+)-(\d+)\.parquet", p.name) for p in folder.iterdir())
    parts = sorted(TrialFile(*map(int, name.groups())) for name in names if name)
    for first, second in pairwise(parts):
        if first.candidate == second.candidate and second.start < first.stop:
            raise InputError(
                f"{folder}: {first.name} and {second.name} hold some of the same trials, so one"
                " was copied in from another run. Remove it."
            )
    return parts
