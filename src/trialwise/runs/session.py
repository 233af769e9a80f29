"""An open run folder with its workers, for `run` and for callers that choose their own trials."""

import os
import time
import uuid
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import loky
import polars as pl
from numpy.typing import ArrayLike

from trialwise.errors import InputError
from trialwise.runs.arguments import as_json, checked_defaults, time_limit, whole_number
from trialwise.runs.changes import Changes
from trialwise.runs.contents import watched_paths
from trialwise.runs.extending import append_scenarios, open_ledger
from trialwise.runs.files import locked
from trialwise.runs.packing import Payload
from trialwise.runs.pools import open_pool
from trialwise.runs.progress import Display
from trialwise.runs.reruns import Reruns
from trialwise.runs.scenarios import scenario_table, spans_of
from trialwise.runs.schedule import Done, Execution, Schedule
from trialwise.runs.settings import decode, digest, is_exact
from trialwise.runs.trials import Simulator
from trialwise.tables.run_folder import VERSION, Manifest, TrialFile

SEARCH = "_search"
"""The stage whose trials choose what is run, and enter no report."""
MOST_UNSAVED = 20_000
"""Rows that may wait in memory before they are written, even if no save is due."""


@dataclass(frozen=True)
class Setup:
    """What the stages of one run share."""

    simulate: Simulator
    execution: Execution
    display: Display
    watch: list[Path]
    force: bool
    probe: bool


@contextmanager
def open_run(
    simulate: Simulator,
    out: str | os.PathLike[str],
    *,
    kind: str,
    workers: int | None = None,
    scheduler: Any = None,
    batch: int | None = None,
    timeout: float | None = None,
    rng: int = 0,
    watch: Any = (),
    force: bool = False,
    progress: bool = True,
    hidden: Iterable[str] = (),
    probe: bool = True,
) -> Iterator["Session"]:
    """Open or resume a run folder, with workers that last until the block ends.

    `kind` names the caller, which keeps a run, a race and a hunt out of one another's folders.
    The scenarios' `hidden` columns go in the table but not to the simulator. `probe` allows the
    few extra calls that show at the start whether trials repeat. The rest is as for `run`.
    """
    if not callable(simulate):
        raise InputError(
            f"simulate is {simulate!r:.60}. Give a function(settings, scenario, rng), or a program"
            " as tw.Command(...)."
        )
    if workers is not None and scheduler is not None:
        raise InputError("Give `workers` or `scheduler`, not both: a cluster has its own workers.")
    workers = whole_number("workers", loky.cpu_count() if workers is None else workers, 1)
    timeout = time_limit(timeout)
    batch = None if batch is None else whole_number("batch", batch, 1)
    asked = Manifest(kind=kind, rng=whole_number("rng", rng, 0), batch=batch, hidden=list(hidden))
    paths, run_id = watched_paths(watch), uuid.uuid4().hex
    with (
        closing(open_pool(simulate, workers, scheduler, timeout, run_id)) as pool,
        closing(Display(progress)) as display,
    ):
        execution = Execution(pool, run_id, timeout, time.monotonic())
        setup = Setup(simulate, execution, display, paths, force, probe)
        with _open(Path(out).expanduser(), asked, setup) as session:
            yield session


@contextmanager
def _open(folder: Path, asked: Manifest, setup: Setup) -> Iterator["Session"]:
    with ExitStack() as stack:
        stack.enter_context(locked(folder))
        session = Session(folder, asked, setup)
        stack.callback(session.ledger.close)
        stack.callback(session.close)
        yield session


class Session:
    """Runs chosen candidates on chosen scenarios, and never the same trial twice.

    A caller whose choices follow from the trials alone resumes by making the same calls again.
    """

    def __init__(self, folder: Path, asked: Manifest, setup: Setup) -> None:
        self.folder, self.console = folder, setup.display.console
        self.display, self.status = setup.display, setup.display.status
        self.ledger = ledger = open_ledger(folder, asked)
        self._setup, self._manifest = setup, ledger.manifest
        self._stored = {ledger.names[part.candidate] for part in ledger.parts}
        self._payloads: dict[int, Payload] = {}
        self._numbers: dict[str, int] = {}
        self._verified: set[int] = set()
        self._schedule = Schedule(setup.execution, self._manifest.rng, self._payloads, self._idle)
        self._changes = Changes(folder, self._manifest, setup.simulate, setup.watch, setup.force)
        self._reruns = Reruns(ledger, self._schedule, probe=setup.probe)
        self._added = 0
        self._is_begun = False
        self._is_admitted = not self._stored
        self._last_saved = time.monotonic()

    @property
    def record(self) -> dict[str, Any]:
        """What the caller has saved for itself, now or in an earlier call."""
        return self._manifest.record

    @property
    def scenarios(self) -> pl.DataFrame:
        """All the folder's scenarios, those of an earlier call included."""
        return self.ledger.scenarios

    @contextmanager
    def stage(self, name: str) -> Iterator["Session"]:
        """A run in a subfolder such as `_search`: the same workers, but other random numbers."""
        ours = self._manifest
        rng = int(digest([ours.rng, name])[:12], 16)
        asked = Manifest(kind=ours.kind, rng=rng, batch=ours.batch, hidden=ours.hidden)
        self._save()
        with _open(self.folder / name, asked, self._setup) as session:
            yield session
        mine = ours.unrepeatable
        mine += [name for name in session._manifest.unrepeatable if name not in mine]

    def add_candidates(
        self, candidates: Mapping[str, Any], columns: Mapping[str, Mapping[str, Any]] | None = None
    ) -> None:
        """Add settings by name, with any values that are to be columns beside their trials.

        It raises InputError if the stored trials came from another simulator or other settings.
        """
        manifest, self._is_admitted = self._manifest, False
        self._changes.admit(candidates, self._stored)
        manifest.columns |= as_json(columns or {}, "The candidates' columns")
        for number, name in enumerate(manifest.candidates):
            if name in candidates:
                self._numbers[name] = number
                self._payloads[number] = Payload(self._setup.simulate, candidates[name])
            elif number not in self._payloads and is_exact(stored := manifest.candidates[name]):
                # The simulator of a new candidate must be that of the old ones.
                self._payloads[number] = Payload(self._setup.simulate, decode(stored))
        due = sorted(self._payloads.keys() - self._verified)
        if self._stored and not self._setup.force:
            self._reruns.verify(due)
            for name in self._stored.intersection(candidates):
                self._changes.learn_outputs(name)
        self._verified.update(due)
        self.display.unrepeatable(manifest.unrepeatable)
        manifest.version, self._is_admitted = VERSION, True

    def add_scenarios(self, scenarios: Any) -> range:
        """Append scenarios, which start a new batch, and return their positions."""
        table = scenario_table(scenarios, first=self._added)
        with self.refusing():
            append_scenarios(self.ledger, table, self._added)
        self._added += len(table)
        return range(self._added - len(table), self._added)

    @contextmanager
    def refusing(self) -> Iterator[None]:
        """If the block raises, the folder stays as it was last saved."""
        was_admitted, self._is_admitted = self._is_admitted, False
        yield
        self._is_admitted = was_admitted

    def missing(self, names: Iterable[str], positions: ArrayLike) -> list[TrialFile]:
        """The stretches of these trials that have not been run, in whole batches."""
        return [gap for it in self.stretches(names, positions) for gap in self.ledger.missing(it)]

    def stretches(self, names: Iterable[str], positions: ArrayLike) -> list[TrialFile]:
        """These trials as unbroken stretches of whole batches."""
        spans: list[tuple[int, int]] = []
        for start, stop in (self.ledger.calls.whole(*span) for span in spans_of(positions)):
            spans.append((spans.pop()[0] if spans and start <= spans[-1][1] else start, stop))
        return [TrialFile(self._numbers[name], *span) for name in names for span in spans]

    def run(self, missing: list[TrialFile]) -> None:
        """Run trials that `missing` has listed."""
        if not missing:
            return
        if self._manifest.finished or not self._is_begun:
            self._manifest.finished, self._is_begun = False, True
            self._save()
        calls, began = self.ledger.calls, time.monotonic()
        self._reruns.expect(sum(part.stop - part.start for part in missing) // calls.largest)
        self.display.advance(0)
        for done in self._schedule.work(calls, missing):
            if done.is_rerun:
                self._reruns.compare(done)
                self.display.unrepeatable(self._manifest.unrepeatable)
            else:
                self._store(done)
                self._reruns.probe(done, time.monotonic() - began)
            self._save_if_due()

    def trials(self, names: Sequence[str], positions: ArrayLike) -> pl.DataFrame:
        """The rows of these candidates on these scenarios, in that order. Missing ones are run."""
        self.run(self.missing(names, positions))
        return self.ledger.rows({name: self._numbers[name] for name in names}, positions)

    def save(
        self,
        *,
        defaults: Mapping[str, Any] | None = None,
        record: Mapping[str, Any] | None = None,
        note: str | None = None,
    ) -> None:
        """Set the options for `analyze`, the caller's own record, or a sentence for reports."""
        if defaults is not None:
            self._manifest.defaults = checked_defaults(defaults)
        if record is not None:
            self._manifest.record = as_json(record, "The record")
        if note is not None:
            self._manifest.note = note

    def finish(self) -> None:
        """Say that no more trials are needed, whether or not each candidate ran each scenario."""
        self._save()
        errors = self.ledger.unify() if self.ledger.parts else pl.Series([], dtype=pl.String)
        self.display.close()
        raised = errors.drop_nulls()
        if len(raised) == len(errors) > 0:
            raise InputError(
                f"All {len(errors):,} trials raised, the first with {raised[0]}. Mend that and run"
                f" again. The errors are in {self.folder}."
            )
        self._manifest.finished = True
        self.console.print(f"{self.folder} holds {len(errors):,} trials.")
        if len(raised):
            retry = " --retry runs them again." * (self._manifest.kind == "run")
            self.console.print(f"{len(raised):,} raised: see the column `error`.{retry}")

    def close(self) -> None:
        """Save what was run, also after an interruption. A refusal changes nothing."""
        if self._is_admitted:
            self._changes.learn_state()
            self._save()

    def _store(self, done: Done) -> None:
        name, errors = self.ledger.names[done.part.candidate], done.metrics["error"]
        self._changes.learn_outputs(name)
        self.ledger.store(done.part, done.metrics)
        if errors.count():
            rows = errors.is_not_null().arg_true()
            for row in rows.head(1) if self.ledger.calls.batched else rows:
                label = self.scenarios["scenario"][done.part.start + row]
                count = len(rows) if self.ledger.calls.batched else 1
                self.display.failed(name, label, errors[row], count)
        self.display.advance(len(errors))

    def _idle(self, slots: int) -> None:
        self.display.idle(slots)
        self._save_if_due()

    def _save_if_due(self) -> None:
        is_due = time.monotonic() > self._last_saved + self._setup.execution.seconds()
        if self.ledger.unsaved_rows >= (1 if is_due else MOST_UNSAVED):
            self._save()

    def _save(self) -> None:
        if not self._is_admitted:
            return
        with self.refusing():
            self._changes.check_files(and_source=self._schedule.has_lost_a_worker)
        given = self._manifest.defaults
        weights = ("scenario", given.get("weight"), given.get("likelihood_ratio"))
        conditions = [
            c for c in self.ledger.plain.columns if c not in (*weights, *self._manifest.hidden)
        ]
        implied = {"candidate": "candidate", "scenario": ["scenario"], "conditions": conditions}
        if len(self.scenarios):
            self._manifest.defaults = implied | given
        self.ledger.save()
        self._last_saved = time.monotonic()
