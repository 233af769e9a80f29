"""TensorBoard's event files. Those in one folder are one run, as they are to TensorBoard."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import polars as pl

from trialwise.errors import InputError, needs_extra
from trialwise.options import Options
from trialwise.tables.curves.naming import default_step
from trialwise.tables.native.progress import default_metric
from trialwise.tables.native.record import Native
from trialwise.tables.read.sources import Frame
from trialwise.tables.read.text import File

STEP = "step"
_SCHEMA = pl.Schema({"tag": pl.String, STEP: pl.Int64, "value": pl.Float64})
_FRAMING = 16
"""Bytes around each record: its length and two checksums."""


def holds_events(file: File | None) -> bool:
    """By the name, as in TensorBoard."""
    return file is not None and ".tfevents." in Path(file.name).name


def read_run(files: Sequence[File], options: Options) -> Native | None:
    """A row for each step and a column for each scalar. None if there is no scalar."""
    scalars, notes = pl.DataFrame(schema=_SCHEMA), list[str]()
    for file in sorted(files, key=lambda file: file.name):  # Names begin with the time.
        later = pl.DataFrame(list(_scalars(file, notes)), _SCHEMA, orient="row")
        resumed = later.group_by("tag").agg(resumed=pl.min(STEP))
        earlier = scalars.join(resumed, "tag", "left", maintain_order="left")
        kept = earlier.filter((pl.col(STEP) < pl.col("resumed")).fill_null(True)).drop("resumed")
        if kept.height < scalars.height:
            notes.append(
                f"{Path(file.name).parent} has event files that log the same steps, so the later "
                "file's values count. If they are separate runs, give each a folder."
            )
        scalars = pl.concat([kept, later])
    if scalars.is_empty():
        return None
    numbered = scalars.with_columns(
        pl.col("tag").replace(STEP, "logged step"), repeat=pl.int_range(pl.len()).over("tag", STEP)
    )
    index = pl.struct(STEP, "repeat").alias("")
    frame = numbered.select(index, "tag", "value").pivot("tag", index="", values="value").sort("")
    frame = frame.select(frame[""].struct.field(STEP), *frame.drop(""))
    source = Frame(str(Path(files[0].name).with_name("events")), frame, frame[STEP].to_list())
    source.unit, source.files = STEP, list(files)
    defaults = default_step(options, STEP) | default_metric(frame.columns)
    return Native(pl.DataFrame(), defaults, tuple(notes), source=source)


def _scalars(file: File, notes: list[str]) -> Iterator[tuple[str, int, float]]:
    with needs_extra("tensorboard", f"{file.name}, a TensorBoard event file,"):
        from tensorboard.backend.event_processing.event_file_loader import RawEventFileLoader
        from tensorboard.compat.proto.event_pb2 import Event
        from tensorboard.util.tensor_util import make_ndarray
    if not isinstance(file.content, Path):
        raise InputError(f"{file.name} is no regular file. Give the event file's own path.")
    read, others = 0, set[str]()
    for record in RawEventFileLoader(str(file.content)).Load():
        event = Event.FromString(record)  # The loader has checked its checksum.
        read += len(record) + _FRAMING
        for value in event.summary.value:
            if value.metadata.plugin_data.plugin_name not in ("", "scalars"):
                others.add(value.tag)  # Only a tag's first value need say what it is.
            elif value.HasField("simple_value"):
                yield value.tag, event.step, value.simple_value
            elif value.HasField("tensor") and value.tag not in others:
                tensor = make_ndarray(value.tensor)
                if tensor.size == 1 and tensor.dtype.kind in "fiub":
                    yield value.tag, event.step, float(tensor.item())
    if read == 0 < file.size:
        raise InputError(f"{file.name} is corrupt. Restore the file, or leave it out.")
    if read < file.size:
        notes.append(
            f"{file.name} is cut short or damaged after {read / file.size:.0%} of its bytes, or is "
            "still being written. The steps up to there are used."
        )
