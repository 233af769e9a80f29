"""What a report calls a metric, and the scale on which it gives that metric's figures."""

import re
from collections.abc import Iterable

from trialwise.metrics import Measure
from trialwise.options import Options
from trialwise.views.numbers import Scale

_MULTIPLE = re.compile(r"\d|(hundred|thousand|million|billion)\b")
"""The start of a denominator such as "100 km" or "million miles"."""


def name_of(measure: Measure, options: Options) -> str:
    """Its label, or else its text."""
    return options.label.get(measure.text, measure.text)


def exposure_of(measure: Measure, options: Options) -> str:
    """What a rate is counted per, in the plural: `miles` for the label `stops per mile`.

    A label cannot rescale figures, so one such as `per million miles` gives no unit.
    """
    if not measure.per_exposure:
        return ""
    written = _denominator(measure.text)
    labelled = _denominator(options.label.get(measure.text, ""))
    if not labelled or _MULTIPLE.match(labelled) or re.match(r"[\d(]", written):
        return written
    return labelled + "s" * bool(re.search("[a-z]{2}[a-rt-z]$", labelled))


def scale_of(measure: Measure, options: Options, values: Iterable[float | None]) -> Scale:
    """The scale that suits these values of it."""
    return Scale.of(measure.kind, values, exposure_of(measure, options))


def _denominator(text: str) -> str:
    found = re.search(r" per (.+?)(?: where .*)?$", text, re.IGNORECASE)
    return found[1].strip("`") if found else ""
