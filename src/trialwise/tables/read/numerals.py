"""Numbers as people and spreadsheets write them."""

from collections.abc import Iterable

import polars as pl

TRUE = ("true", "yes", "t", "y", "wahr", "vrai", "verdadero")
FALSE = ("false", "no", "f", "n", "falsch", "faux", "falso")
TRUTH = dict.fromkeys(TRUE, 1.0) | dict.fromkeys(FALSE, 0.0)
EMPTY = ("", "na", "n/a", "n.a.", "#n/a", "<na>", "nan", "null", "none", "nil", "\\n", "-", "--")
EITHER_WAY = r"^[-+]?[1-9][0-9]{0,2}[.,][0-9]{3} ?%?$"
"""Such as 1,234: a thousand and more, or one and a bit."""


def tidy(cells: pl.Series) -> pl.Series:
    """Lower-case text with plain spaces and dashes, and null for every way to write no value."""
    odd = {"\u00a0": " ", "\u202f": " ", "\u2009": " ", "\u2019": "'"}
    odd |= dict.fromkeys("\u2212\u2013\u2014", "-")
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
    return text.to_frame().select(value).to_series()


def decimal_mark(columns: Iterable[pl.Series]) -> str | None:
    """The mark under which more cells are numbers, if there is one."""
    texts = [cells.cast(pl.String).alias("") for cells in columns]
    text = pl.concat(texts) if texts else pl.Series(dtype=pl.String)
    text = tidy(text.filter(text.str.contains(r"^[^a-df-zA-DF-Z]*[.,][0-9]")).head(20_000))
    lead = parse(text, ".").count() - parse(text, ",").count()
    return None if lead == 0 else "." if lead > 0 else ","
