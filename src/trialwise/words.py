"""Pieces of the sentences in errors, caveats and reports."""

from collections.abc import Sequence


def plural(noun: str, count: float) -> str:
    """The noun as it follows this count."""
    return noun if count == 1 else f"{noun}s"


def listing(names: Sequence[str], most: int = 5, word: str = "and", rest: str = "others") -> str:
    """Names as in a sentence: `a, b and c`, or `a, b and 18 others`."""
    if len(names) > most + 1:
        names = [*names[:most], f"{len(names) - most:,} {rest}"]
    comma = "; " if any(", " in name for name in names) else ", "
    return f" {word} ".join(filter(None, [comma.join(names[:-1]), *names[-1:]]))


def sentences(*parts: object) -> str:
    """Those of the parts that are text, so that `condition and "sentence"` can be one."""
    return " ".join(part for part in parts if part and isinstance(part, str))


def whole_or_decimal(value: float) -> str:
    """A number in full, as a step is written: 2,000,000 or 0.25."""
    return f"{value:,.12g}"


def readable(text: str) -> str:
    """Text from a command line or a path, with U+FFFD for bytes that could not be decoded."""
    return text.encode(errors="surrogateescape").decode(errors="replace")
