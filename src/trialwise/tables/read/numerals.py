"""Numbers as people and spreadsheets write them."""

from collections.abc import Iterable

import polars as pl

YES_NO = dict.fromkeys(("true", "yes", "t", "y", "wahr", "vrai", "verdadero"), 1.0)
YES_NO |= dict.fromkeys(("false", "no", "f", "n", "falsch", "faux", "falso"), 0.0)
TRUTH = YES_NO | dict.fromkeys(("pass", "passed", "success", "succeeded", "\u2713", "\u2714"), 1.0)
TRUTH |= dict.fromkeys(("fail", "failed", "failure", "\u2717", "\u2718"), 0.0)
EMPTY = ("", "na", "n/a", "n.a.", "#n/a", "<na>", "nan", "null", "none", "nil", "\\n", "-", "--")
EITHER_WAY = r"^[-+]?[1-9][0-9]{0,2}[.,][0-9]{3} ?%?$"
"""Such as 1,234: a thousand and more, or one and a bit."""
FRACTION = r"^([0-9]+) ?(?:/|of|out of) ?([0-9]+)$"
MINUTES_SECONDS = r"^[0-9]+:[0-5][0-9]$"
_AMOUNT = "([0-9]+(?:[.,][0-9]+)?)"
_CLOCK = r"^(?:([0-9]+) days?,? )?(?:([0-9]+):)?([0-9]+):([0-5][0-9](?:[.,][0-9]+)?)$"
_UNITS = (
    rf"^(?:{_AMOUNT} ?(?:d|days?) ?)?(?:pt)?(?:{_AMOUNT} ?(?:h|hrs?|hours?) ?)?"
    rf"(?:{_AMOUNT} ?(?:m|mins?|minutes?) ?)?(?:{_AMOUNT} ?(?:s|secs?|seconds?) ?)?"
    rf"(?:{_AMOUNT} ?ms)?$"
)
_SECONDS = (86_400, 3600, 60, 1, 0.001)
"""In a day, an hour, a minute, a second and a millisecond."""


def tidy(cells: pl.Series) -> pl.Series:
    """Lower-case text with plain spaces and dashes, and null for every way to write no value."""
    odd = {"\u00a0": " ", "\u202f": " ", "\u2009": " ", "\u2019": "'"}
    odd |= dict.fromkeys("\u2212\u2013\u2014", "-")
    odd |= {chr(ord(plain) + 0xFEE0): plain for plain in "0123456789.,-%"}  # Full width.
    text = cells.cast(pl.String).str.replace_many(odd).str.strip_chars().str.to_lowercase()
    return text.set(text.is_in(EMPTY).fill_null(False), None)


def parse(text: pl.Series, mark: str) -> pl.Series:
    """The numbers that tidy text stands for under this decimal mark; null where it is none."""
    group = "," if mark == "." else "."
    grouped = "|".join(rf"(?:[{gap}][0-9]{{3}})+" for gap in (group, " ", "'"))
    lakhs = r"|(?:,[0-9]{2})+,[0-9]{3}" if mark == "." else ""
    whole = rf"(?:[0-9]*|[1-9][0-9]{{0,2}}(?:{grouped}{lakhs}))"
    shape = rf"^[-+]?(?:{whole}(?:[{mark}][0-9]*)?(?:e[-+]?[0-9]+)?|inf|infinity) ?%?$"
    cell = pl.first()
    digits = cell.str.replace_many([group, " ", "'", "%", mark], ["", "", "", "", "."])
    # Moving the point, where dividing would round, makes 7% the very number 0.07.
    percent = (digits + "e-2").cast(pl.Float64, strict=False)
    plain = digits.cast(pl.Float64, strict=False)
    number = pl.when(cell.str.ends_with("%")).then(percent).otherwise(plain)
    truth = cell.replace_strict(TRUTH, default=None, return_dtype=pl.Float64)
    value = pl.when(cell.str.contains(shape)).then(number).otherwise(truth)
    values = text.to_frame().select(value).to_series()
    if values.null_count() == text.null_count():
        return values
    wins, tries = (cell.str.extract(FRACTION, i).cast(pl.Float64) for i in (1, 2))
    others = pl.coalesce(pl.when(wins <= tries).then(wins / tries), *_durations(cell))
    return values.fill_null(text.to_frame().select(others).to_series())


def _durations(cell: pl.Expr) -> list[pl.Expr]:
    """Seconds, from 1:02:03 or from 1h 2min 3s. A lone 5m may well be metres."""
    forms: list[pl.Expr] = []
    for pattern, units in ((_CLOCK, _SECONDS[:4]), (_UNITS, _SECONDS)):
        amounts = [
            cell.str.extract(pattern, i).str.replace(",", ".").cast(pl.Float64) * unit
            for i, unit in enumerate(units, 1)
        ]
        fits = cell.str.contains(pattern) & ~cell.str.contains(f"^({_AMOUNT} ?m|pt)$")
        forms.append(pl.when(fits).then(pl.sum_horizontal(amounts)))
    return forms


def clash(text: pl.Series, values: pl.Series) -> tuple[pl.Series, pl.Series] | None:
    """Two kinds of cell that cannot be on one scale, such as 95% and 85, or F and 12.5."""
    cell, value = pl.col("cell"), pl.col("value")
    word, percent = cell.is_in(list(TRUTH)), cell.str.ends_with("%")
    fraction = cell.str.contains(FRACTION)
    duration = cell.str.contains(r":|[dhmsryne]$") & ~word & value.is_not_null()
    plain = ~(word | percent | fraction | duration) & value.is_not_null()
    pairs = [
        (word & ~cell.is_in(["true", "false"]), ~word & (value != 0) & (value != 1)),
        (percent | fraction, plain & (value.abs() > 1)),
        (duration, ~duration & (value != 0)),
    ]
    kinds = (kind.fill_null(False).alias(str(i)) for i, kind in enumerate(sum(pairs, ())))
    found = pl.DataFrame({"cell": text, "value": values}).select(kinds).get_columns()
    both = zip(found[::2], found[1::2], strict=True)
    return next(((one, other) for one, other in both if one.any() and other.any()), None)


def decimal_mark(columns: Iterable[pl.Series]) -> str | None:
    """The mark under which more cells are numbers, if there is one."""
    texts = [cells.cast(pl.String).alias("") for cells in columns]
    text = pl.concat(texts) if texts else pl.Series(dtype=pl.String)
    text = tidy(text.filter(text.str.contains(r"^[^a-df-zA-DF-Z]*[.,][0-9]")).head(20_000))
    lead = parse(text, ".").count() - parse(text, ",").count()
    return None if lead == 0 else "." if lead > 0 else ","
