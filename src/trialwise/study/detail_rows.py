"""The rows of the frames of an `Analysis` that go into detail: failures, tasks and curves."""

from typing import TypedDict


class FailureRow(TypedDict, total=False):
    """`failures`: a rule on the `conditions`, under which a candidate does worse."""

    candidate: str
    metric: str
    rule: str
    inside: float | None
    """The metric where the rule holds."""
    low: float | None
    high: float | None
    outside: float | None
    """The metric on all other trials."""
    n: int
    """The trials behind `inside`."""
    examples: list[str]
    """Up to five of the worst trials that match the rule."""


class WorstRow(TypedDict, total=False):
    """`worst`: a trial to go and look at."""

    candidate: str
    metric: str
    trial: str
    value: float
    links: list[str]
    """Its videos, logs or addresses."""
    scenario: str | None
    task: str | None
    row: str | None
    """Where it stands in the input."""
    replay: str | None
    """In a run folder, the command that runs it again."""


class RegressionRow(TypedDict, total=False):
    """`regressions`: a scenario on which a candidate does worse than the baseline."""

    candidate: str
    metric: str
    scenario: str
    value: float
    baseline: float
    """The baseline's value there."""
    links: list[str]
    place: str | None
    """The scenario as reports name it."""
    row: str | None


class ChangeRow(TypedDict, total=False):
    """`changes`: how many scenarios got worse and better than with the baseline."""

    candidate: str
    metric: str
    broke: int
    fixed: int
    shared: int
    """The scenarios that both ran."""


class UnsolvedRow(TypedDict, total=False):
    """`unsolved`: a scenario or task, the `place`, on which a candidate never succeeded."""

    candidate: str
    metric: str
    place: str
    n: int
    everyone: bool
    """Whether no candidate succeeded there."""


class TaskRow(TypedDict, total=False):
    """`tasks`: one metric of one candidate on one task."""

    candidate: str
    task: str
    metric: str
    observed: float | None
    """The metric on that task's trials alone. For `task_median`, the task's mean."""
    estimate: float | None
    """Partially pooled with the candidate's other tasks, if there are three or more."""
    low: float | None
    high: float | None
    n: int
    group: str | None
    """Letters from that task's trials alone. They do not allow for the number of tasks."""
    verdict: str | None
    """Without pooling. The verdicts hold jointly over all tasks and candidates."""
    against: str | None
    """The baseline, or else the overall leader."""


class NewTaskRow(TypedDict, total=False):
    """`new_task`: what to expect of a candidate on a new task like these."""

    candidate: str
    metric: str
    spread: float | None
    """The standard deviation between tasks."""
    estimate: float | None
    low: float | None
    high: float | None


class ProfileRow(TypedDict, total=False):
    """`profiles`: the `share` of trials above a `threshold`. Each interval holds on its own."""

    candidate: str
    metric: str
    threshold: float
    share: float
    low: float | None
    high: float | None


class ImprovementRow(TypedDict, total=False):
    """`improvement`: how often a trial of `a` beats one of `b` on the same task or scenario."""

    metric: str
    a: str
    b: str
    probability: float
    """Ties count half."""
    low: float | None
    high: float | None


class CurveRow(TypedDict, total=False):
    """`curves`: one step of a candidate's learning curve, with its band."""

    candidate: str
    metric: str
    step: float
    estimate: float | None
    low: float | None
    high: float | None
    leads: bool
    """Whether the candidate is shown to lead at this step."""
    statistic: str
    """How the runs are averaged."""


class RunsRow(TypedDict, total=False):
    """`runs`: the training runs behind one summary of a candidate's curves."""

    candidate: str
    metric: str
    summary: str
    """One of final, auc and steps_to."""
    runs: int
    start: float
    """The first of the steps that all runs share. `end` is the last."""
    end: float
    latest_end: float
    """The last step of the longest run."""
    reached: int | None
    """For `steps_to`, the runs that got there. `share`, `low` and `high` give their share."""
    share: float | None
    low: float | None
    high: float | None


class RunCurveRow(TypedDict, total=False):
    """`run_curves`: one run's values at the steps of `curves`, which reports draw. Not stored."""

    candidate: str
    metric: str
    run: str
    values: list[float]


class ModeRow(TypedDict, total=False):
    """`modes`: one way in which a hunt's failure happens."""

    candidate: str
    mode: int
    """The same number is the same mode for every candidate."""
    share: float
    """Of that candidate's risk."""
    scenario: str
    """The most likely failing inputs that were tried. In a hunt, a struct of the inputs."""
    inputs: list[str]
    """The inputs that matter."""
    importance: list[float]
    """Each one's share of what makes the mode unusual."""
    z: list[float]
    """Their places in `scenario`, as standard normal values."""
    replay: str | None
    """The command that runs that trial again."""
