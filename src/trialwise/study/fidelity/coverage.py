"""Do the two sides differ over several columns together, and in which regions?

Regions are proposed on some units and tested on the others. Short rules come from the failure
search, with "is real" and then "is simulated" as the failure. One more region is where a classifier
takes a row for real, which catches what no short rule can say. The difference between the sides'
shares of any region is at most their total variation distance.
"""

import sys
from dataclasses import dataclass, field

import numpy as np
import polars as pl

from trialwise.formulas import ColumnNames
from trialwise.inference.contrasts.contrast import Contrast
from trialwise.inference.contrasts.methods import compare
from trialwise.inference.fit import fit_metric
from trialwise.metrics import Measure
from trialwise.options import Options
from trialwise.stats.arrays import Floats, Indices, Mask
from trialwise.stats.rules.holdout import FEWEST_UNITS, Holdout, hold_out
from trialwise.stats.rules.pairs import telling_pair
from trialwise.stats.rules.terms import Condition, Rule, in_order, matches
from trialwise.study.conditions import as_condition, spell
from trialwise.study.fidelity.joint import Joint, repeats
from trialwise.study.fidelity.regions import proposed, taken_for_real
from trialwise.study.fidelity.rows import CoverageRow, JointRow
from trialwise.study.fidelity.scatter import Scatter, scatter
from trialwise.tables.table import Table
from trialwise.tables.trials import Outcomes, Trials

PLAIN_GAP, PLAIN_RATIO = 0.05, 3
"""Two shares differ plainly if surely this far apart, or if one is so many times the other."""
_SHARE = Measure("inside", "probability", None)


@dataclass(frozen=True)
class Coverage:
    """Rows of the frames `joint` and `coverage`."""

    joint: list[JointRow] = field(default_factory=list)
    rules: list[CoverageRow] = field(default_factory=list)
    caveats: list[str] = field(default_factory=list)
    scatter: Scatter | None = None


def coverage(joint: Joint, options: Options, alpha: float) -> Coverage:
    """If the sides do not differ, they are said to with probability at most alpha."""
    rng = np.random.default_rng(options.rng)
    columns, allowance = joint.aligned(rng)
    conditions, ids = _conditions(joint, columns, options)
    caveats = [
        f"The comparison of conditions left out `{name}`, which looks like an id, so nothing can "
        "match. Drop it from `conditions`, or group its values."
        for name in ids
    ]
    own = [c.name for c in conditions if c.name in (*options.conditions, *joint.movable)]
    row = JointRow(subject=joint.subject, columns=own, verdict="undecided", checked=False)
    row["sim_n"], row["real_n"] = int((~joint.is_real).sum()), int(joint.is_real.sum())
    if len(own) < (2 if joint.subject == "metrics" else 1):  # What never varies cannot differ.
        return Coverage([row] if ids else [], caveats=caveats)
    everything = np.arange(len(joint.labels))
    signed = np.where(joint.is_real, joint.weights, -joint.weights)
    pair = [condition.name for condition in telling_pair(conditions, everything, signed)]
    rules, classified = list[tuple[Rule, float]](), None
    if parts := _holdout(joint, rng):
        # With a tolerance, the user has said that not every difference matters.
        test = _Test(joint, parts.confirm, allowance, bool(options.margin or joint.movable))
        rules = _confirmed(test, proposed(joint, parts, conditions, rng), alpha / 2)
        inside = taken_for_real(joint, parts, {c: columns[c.name] for c in conditions}, rng)
        classified = test.contrast(inside, True)
        if rules or test.passes(classified, alpha / 2):
            row["verdict"] = "differs"
    if classified:
        row["distance"] = max(classified.difference, 0)
        row["low"], row["checked"] = max(classified.interval(1 - alpha)[0], 0), not ids
    else:
        caveats.append(
            f"The {joint.subject} were not compared together, so nothing can match: it takes "
            f"{FEWEST_UNITS} independent units, and half as many on each side, to hold some out. "
            "Run more."
        )
    found = [_rule_row(joint, rule, p_value) for rule, p_value in rules]
    more_real = {
        rule: r["real"] > r["simulated"] for (rule, _), r in zip(rules, found, strict=True)
    }
    found.sort(key=lambda each: each["simulated"] - each["real"])
    return Coverage([row], found, caveats, scatter(joint, pair, more_real, rng))


def _conditions(
    joint: Joint, columns: dict[str, pl.Series], options: Options
) -> tuple[list[Condition], list[str]]:
    """The columns that vary, cut into terms; and those of `conditions` that are taken for ids."""
    larger = max(joint.is_real.sum(), (~joint.is_real).sum())
    units = int(min((codes.max() + 1 for codes in joint.units.values()), default=larger))
    cut = {
        # An id has about a value for each unit. A metric is none, however many values it has.
        name: as_condition(name, values, sys.maxsize if name in joint.movable else units, options)
        for name, values in columns.items()
    }
    left_out = [n for n in options.conditions if isinstance(cut.get(n), str)]
    ids = [name for name in left_out if columns[name].drop_nulls().n_unique() > 1]
    return [each for each in cut.values() if isinstance(each, Condition)], ids


def _holdout(joint: Joint, rng: np.random.Generator) -> Holdout | None:
    """None if the units are too few to have both sides in both parts."""
    sides = joint.is_real, ~joint.is_real
    counts = [len(np.unique(codes[side])) for codes in joint.units.values() for side in sides]
    if min([*counts, *(side.sum() for side in sides)]) < FEWEST_UNITS / 2:
        return None
    parts = hold_out(len(joint.labels), joint.units, rng)
    if parts is None or parts.shared:
        return None
    has_both = all((side & part).any() for side in sides for part in (parts.search, parts.confirm))
    return parts if has_both else None


@dataclass(frozen=True)
class _Test:
    """Compares the sides' shares of a region on held-out rows, as if they were two candidates."""

    joint: Joint
    held: Mask
    allowance: float
    """The share by which the sides may differ through tolerated gaps alone."""
    only_plain: bool
    """Whether a difference must be large, and not only significant."""

    def contrast(self, inside: Mask, more_real: bool, among: Mask | None = None) -> Contrast | None:
        """The side that should have more, against the other. None if a side has too few units."""
        rows = np.flatnonzero(self.held if among is None else self.held & among)
        is_other = (self.joint.is_real[rows] != more_real).astype(np.intp)
        if not len(rows) or not np.ptp(is_other):
            return None
        units = {kind: codes[rows] for kind, codes in self.joint.units.items()}
        labels = {
            k: pl.int_range(v.max() + 1, eager=True).cast(pl.String) for k, v in units.items()
        }
        trials = Trials(
            {"candidate": is_other, **units},
            self._weights(rows, is_other),
            [Outcomes(inside[rows].astype(float))],
            {"candidate": pl.Series(["more", "other"]), **labels},
        )
        more, other = fit_metric(Table.of(trials, [_SHARE], Options()).cells(), _SHARE).own.values()
        return compare(more, other) if min(more.units, other.units) > 1 else None

    def _weights(self, rows: Indices, side: Indices) -> Floats | None:
        weights = self.joint.weights[rows]
        if "scenario" in self.joint.units:  # The design divides by the repeats once more.
            weights = weights * repeats(side, self.joint.units["scenario"][rows])
        weights = weights / (np.bincount(side, weights) / np.bincount(side))[side]
        return None if np.ptp(weights) < 1e-9 else weights

    def passes(self, contrast: Contrast | None, alpha: float) -> bool:
        """One-sided."""
        if contrast is None or not (contrast.trusted and contrast.difference > 0):
            return False
        if not (self.only_plain and contrast.p_value <= 2 * alpha):
            return bool(contrast.p_value <= 2 * alpha)
        is_lopsided = contrast.a.value - self.allowance >= PLAIN_RATIO * contrast.b.value
        least = self.allowance + (0 if is_lopsided else PLAIN_GAP)
        return bool(least == 0 or contrast.interval(1 - 2 * alpha)[0] > least)


def _confirmed(
    test: _Test, rules: list[tuple[Rule, bool]], alpha: float
) -> list[tuple[Rule, float]]:
    """With their p-values. A later rule must also hold among the rows that earlier ones leave."""
    everything, found = np.arange(len(test.held)), list[tuple[Rule, float]]()
    left, alpha = np.ones(len(everything), bool), alpha / max(len(rules), 1)
    for rule, more_real in rules:
        inside = matches(rule, everything)
        contrast = test.contrast(inside, more_real)
        if not (contrast and test.passes(contrast, alpha)):
            continue
        if not found or test.passes(test.contrast(inside, more_real, left), alpha):
            found.append((rule, contrast.p_value / 2))
            left &= ~inside
    return found


def _rule_row(joint: Joint, rule: Rule, p_value: float) -> CoverageRow:
    """With its shares of all rows as they were given, which is what `where` would find."""
    inside = np.ones(len(joint.labels), bool)
    for term in in_order(rule):
        sign, value = term.condition.comparisons[term.index]
        if term.condition.name in joint.movable:
            values = joint.columns[term.condition.name].to_numpy()
            inside &= {"==": np.equal, ">": np.greater, "<=": np.less_equal}[sign](values, value)
        else:
            inside &= term.holds(np.arange(len(inside)))
    simulated, real = np.bincount(joint.is_real, joint.weights * inside).clip(max=1).tolist()
    text, subject = spell(rule, ColumnNames(joint.columns)), joint.subject
    return CoverageRow(rule=text, real=real, simulated=simulated, p_value=p_value, subject=subject)
