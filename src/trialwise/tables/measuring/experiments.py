"""Assign rows to the experiments that `by` names, as they are read."""

from collections.abc import Iterator

import polars as pl

from trialwise.errors import InputError
from trialwise.options import Options
from trialwise.tables.batches import Batch
from trialwise.tables.labels import Codebook, folded, settle_case, sort_labels

MOST_EXPERIMENTS = 200


def by_experiment(batches: Iterator[Batch], options: Options) -> Iterator[tuple[str, Batch]]:
    """Each batch's rows by experiment, under the first spelling seen; under '' without `by`."""
    if options.by is None:
        yield from (("", batch) for batch in batches)
        return
    codebook = Codebook("experiment", [options.by])
    spelling: dict[str, str] = {}
    for batch in batches:
        codes, labels = codebook.encode(batch), codebook.labels()
        keys = folded(labels, codebook.role) if options.case == "merge" else labels
        if keys.n_unique() > MOST_EXPERIMENTS:
            raise InputError(
                f"Column {options.by!r} names more than {MOST_EXPERIMENTS} experiments, which "
                "is the limit. If they are parts of one study, give it as `task`."
            )
        for key, label in sorted(zip(keys, labels, strict=True)):
            spelling.setdefault(key, label)
        for code, key in enumerate(keys):
            if (own := codes == code).any():
                yield spelling[key], batch.only(own)


def experiment_labels(seen: list[str], options: Options) -> list[str]:
    """In order. Labels that differ only in case are refused, unless `case` says what they are."""
    levels = sort_labels(pl.Series(seen), by_value=True)
    return settle_case(levels, options.case, "experiment", str(options.by)).labels.to_list()
