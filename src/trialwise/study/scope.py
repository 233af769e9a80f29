"""What the independent units are, and so what the intervals generalise to."""

from collections.abc import Sequence

from trialwise.cells import Block
from trialwise.inference.standardisation import tasks_are_units
from trialwise.study.study import Study


def unit(study: Study) -> str:
    """The noun for the scarcest kind of independent unit."""
    if _tasks_are_units(study):
        return "task"
    if study.table.curves and not study.table.curves.runs.is_lone.all():
        return "run"
    design = max(next(iter(study.fits.values())).designs.values(), key=len)
    if design.independent_rows or not len(design):
        counts = design.measure.counts_trials and len(design) and not design.trials_are_units
        return "row" if counts else "trial"
    counts_of = {key: len(each.units) for key, each in design.clusterings.items()}
    return min(counts_of, key=counts_of.__getitem__).role.value


def scope(study: Study) -> str:
    """The sentence that says what the intervals generalise to."""
    options = study.options
    new = []
    if (curves := study.table.curves) and not _tasks_are_units(study):
        fresh = (
            "more episodes of these agents" if curves.runs.is_lone.all() else "new training runs"
        )
        tasks = " on these same tasks, not for new tasks" * bool(options.task)
        return f"The intervals hold for {fresh}{tasks}."
    if options.scenario:
        new.append(_new("scenario", options.scenario))
    if options.cluster and not any(map(_has_clusters, study.cells.blocks.values())):
        return "Each interval holds for its single cluster alone, not for new ones."
    if options.cluster:
        new.append(_new("cluster", options.cluster))
    if _tasks_are_units(study):
        new.append(_new("task", options.task))
    elif options.task:
        fresh = f"{' and '.join(new)} in" if new else "more runs of"
        return f"The intervals hold for {fresh} these same tasks, not for new tasks."
    if new:
        return f"The intervals hold for {' and '.join(new)} like the ones tested."
    return (
        "The intervals hold for more trials like these, if the rows are independent; name any"
        " column that ties rows together with `scenario` or `cluster`."
    )


def _has_clusters(block: Block) -> bool:
    return block.cluster is None or block.cluster.min() < block.cluster.max()


def _new(role: str, columns: Sequence[str]) -> str:
    named = ", ".join(columns)
    return f"new {role}s" if named.lower() in (role, f"{role}s") else f"new {role}s ({named})"


def _tasks_are_units(study: Study) -> bool:
    return all(tasks_are_units(fit.cells, fit.measure) for fit in study.fits.values())
