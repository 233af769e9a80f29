"""Where sequential verdicts cannot be given, or rest on more than usual."""

from collections.abc import Iterator

from trialwise.inference.fit import Fit
from trialwise.inference.sequential import Obstacle, obstacle
from trialwise.study.study import Study

_REASONS = {
    Obstacle.KIND: (
        "it is not a probability, a rate or a bounded mean. State it as one, such as the"
        " probability `score > 100`"
    ),
    Obstacle.UNBOUNDED: (
        "one more trial could move an unbounded mean by any amount. Give its least and greatest"
        " possible value with `span`"
    ),
    Obstacle.WEIGHTS: "the next trial could carry any weight. Sample without weights",
    Obstacle.CROSSED: (
        "clusters and scenarios are crossed, so no unit is independent of the earlier ones."
        " Hold one of the two fixed by giving it as `task`"
    ),
}


def caveats(study: Study, fit: Fit) -> Iterator[str]:
    text = fit.measure.text
    if found := obstacle(fit):
        yield (
            f"`{text}` gets no sequential verdict, and its interval holds for a single look"
            f" only: {_REASONS[found]}, or leave out `sequential` and look once."
        )
    elif fit.measure.per_exposure and (study.options.scenario or study.options.cluster):
        yield (
            f"Sequential bounds on `{text}` allow for the spread between units that has been"
            " seen so far, so they are approximate while units are few. For a guarantee, use"
            " the probability that a unit has any event."
        )
