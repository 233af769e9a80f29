"""Read the text of a formula. It is parsed, never evaluated."""

import math
import re
from datetime import datetime
from typing import NoReturn

from trialwise.errors import InputError
from trialwise.formulas import (
    NUMBER,
    Apply,
    Column,
    ColumnNames,
    Formula,
    Match,
    UnknownColumnError,
    When,
    fold,
)

MOST_LENGTH = 2000
MOST_TERMS = 100
"""With `MOST_LENGTH`, this keeps a parse quick and within Python's recursion limit."""
DATE = re.compile(r"\d{4}-\d\d-\d\d([T ]\d\d:\d\d(:\d\d(\.\d+)?)?(Z|[-+]\d\d:\d\d)?)?(?![\w.])")
CLOCK = re.compile(r"(\d+):(\d\d)(?::(\d\d(?:\.\d+)?))?(?![\w.])", re.ASCII)
"""A duration, such as 1:30:00."""
KEYWORDS = "of|per|where|and|or"
WORDS = re.compile(rf"[^-+*/()<>=!,]*?(?=\s+(?:{KEYWORDS})\s|\s*(?:[-+*/()<>=!,]|$))", re.I)
"""The text up to the next operator or keyword: what an unknown column's name would be."""
LABEL = re.compile(rf"(?:[^()]|\([^()]*\))+?(?=\s+(?:{KEYWORDS})\s|\s*(?:\)|$))", re.I)
"""A value without quotes after `==`, up to the next keyword or closing bracket."""
QUOTED = re.compile(r"""(["'`])(.*?)\1""")
_FLIPPED = {"<": ">", "<=": ">=", ">": "<", ">=": "<="}
"""Each comparison with its sides swapped."""


class Parser:
    """Recursive descent. Where an operand is due, the longest column name wins."""

    def __init__(self, text: str, names: ColumnNames) -> None:
        if len(text) > MOST_LENGTH:
            raise InputError(f"{text[:40]!r}... is longer than {MOST_LENGTH} characters.")
        self.text, self.names = text, names
        self._rest = " ".join(text.splitlines()).strip()
        self._terms = 0

    def fail(self, expected: str, advice: str = "") -> NoReturn:
        place = f"at {self._rest!r}" if self._rest else "at the end"
        raise InputError(f"Cannot read {self.text!r}: expected {expected} {place}.{advice}")

    def take(self, *symbols: str) -> str | None:
        """Consume the first of these symbols or words that comes next."""
        for symbol in symbols:
            size = len(symbol)
            if self._rest[:size].lower() == symbol and self._is_boundary(size):
                self._skip(size)
                return symbol
        return None

    def expect(self, symbol: str) -> None:
        if not self.take(symbol):
            self.fail(repr(symbol))

    def call(self, *functions: str) -> str | None:
        """Consume `function(`, unless that is how a column's name starts."""
        head, bracket, _ = self._rest.partition("(")
        if bracket and fold(head).replace(" ", "_") in functions and self._name()[1] <= len(head):
            self._skip(len(head) + 1)
            return fold(head).replace(" ", "_")
        return None

    def at_operand(self) -> bool:
        """Whether more follows than a `where`."""
        return self._rest.lower().partition(" ")[0] not in ("", "where")

    def finish(self) -> None:
        if self._rest:
            advice = " For several, repeat the flag." * self._rest.startswith(",")
            self.fail("an operator, 'and', 'or', 'per', 'of', 'where' or the end", advice)

    def formula(self) -> Formula:
        left = self._conjunction()
        while self.take("or"):
            left = Apply("or", (left, self._conjunction()))
        return left

    def _conjunction(self) -> Formula:
        left = self._comparison()
        while self.take("and"):
            left = Apply("and", (left, self._comparison()))
        return left

    def _comparison(self) -> Formula:
        self._count_term()
        if self._name()[0] is None and self.take("not"):
            return Apply("not", (self._comparison(),))
        if date := self._date():
            if not (order := self.take("<=", ">=", "<", ">")):
                self.fail("<, <=, > or >=")
            return self._when(self._sum(), _FLIPPED[order], date)
        left = self._sum()
        if order := self.take("<=", ">=", "<", ">"):
            date = self._date()
            return self._when(left, order, date) if date else Apply(order, (left, self._sum()))
        if sign := self.take("==", "!=", "="):
            if date := self._date():
                equal = self._when(left, "==", date)
            elif isinstance(left, Column):
                equal = self._match(left.name)
            else:
                equal = Apply("==", (left, self._sum()))
            return Apply("not", (equal,)) if sign == "!=" else equal
        return left

    def _date(self) -> str | None:
        """Consume a date, in quotes or not, unless it is a column's name or part of a label."""
        quoted = QUOTED.match(self._rest)
        date = DATE.fullmatch(quoted[2]) if quoted else DATE.match(self._rest)
        if not date or self.names.get(date[0]) is not None:
            return None
        end = (quoted or date).end()
        if not re.match(rf"(?i)\s*($|[),<>])|\s+({KEYWORDS})\s", self._rest[end:]):
            return None
        self._skip(end)
        return date[0]

    def _when(self, column: Formula, order: str, date: str) -> Formula:
        if not isinstance(column, Column):
            raise InputError(f"Cannot read {self.text!r}: compare a date with a plain column.")
        try:
            return When(column.name, order, datetime.fromisoformat(date), len(date) == 10)
        except ValueError as error:
            raise InputError(f"Cannot read {self.text!r}: in {date}, {error}.") from None

    def _match(self, column: str) -> Formula:
        if quoted := QUOTED.match(self._rest):
            self._skip(quoted.end())
            if quoted[1] == "`":
                return Match(column, quoted[2], self.names[quoted[2]])
            return Match(column, quoted[2])
        if not (label := LABEL.match(self._rest)):
            self.fail("a value")
        if re.search(r"[<>]|[=!]=", label[0]):
            self.fail("`and` or `or` between comparisons, or a value in quotes")
        if re.search(r"\s[-+*/]\s", label[0]):
            try:
                return Apply("==", (Column(column), self._sum_of(label[0])))
            except InputError:
                pass  # No arithmetic, but a label such as "Failed - Agent got blocked".
        self._skip(label.end())
        other = None if NUMBER.fullmatch(label[0]) else self.names.get(label[0])
        return Match(column, label[0], other)

    def _sum_of(self, text: str) -> Formula:
        inner = Parser(text, self.names)
        formula = inner._sum()
        inner.finish()
        self._skip(len(text))
        return formula

    def _sum(self) -> Formula:
        left = self._product()
        while operator := self.take("+", "-"):
            left = Apply(operator, (left, self._product()))
        return left

    def _product(self) -> Formula:
        left = self._operand()
        while operator := self.take("*", "/"):
            left = Apply(operator, (left, self._operand()))
        return left

    def _operand(self) -> Formula:
        self._count_term()
        if self.call("abs"):
            return Apply("abs", (self._bracketed(),))
        name, size = self._name()
        if name is None and re.match(
            r"\d{4}([-/])\d\d?\1\d|\d\d?([-/])\d\d?\2(19|20)\d\d\b", self._rest
        ):
            self.fail("a number", " Write a date as 2026-03-01, by itself beside <, > or ==.")
        if name is None and (clock := CLOCK.match(self._rest)):
            if clock[3] is None:
                self.fail(
                    "hours, minutes and seconds", f" Write 0:{clock[0]:0>5} or {clock[0]}:00."
                )
            self._skip(clock.end())
            return 3600 * float(clock[1]) + 60 * float(clock[2]) + float(clock[3])
        if (number := NUMBER.match(self._rest)) and number.end() >= size:
            value = float(number[1]) / (100 if number[2] else 1)
            if not math.isfinite(value):
                self.fail("a finite number")
            self._skip(number.end())
            return value
        if name is not None:
            self._skip(size)
            return Column(name)
        if quoted := QUOTED.match(self._rest):
            self._skip(quoted.end())
            return Column(self.names[quoted[2]])
        if sign := self.take("-", "+"):
            return Apply(sign, (0.0, self._operand()))
        if self.take("("):
            return self._bracketed()
        return self._unknown()

    def _bracketed(self) -> Formula:
        inner = self.formula()
        self.expect(")")
        return inner

    def _unknown(self) -> NoReturn:
        if not (words := WORDS.match(self._rest)) or not words[0]:
            self.fail("a column or a number")
        raise UnknownColumnError(words[0], self.names.all, self.text)

    def _name(self) -> tuple[str | None, int]:
        """The longest column name that comes next, and how many characters it takes."""
        for size in range(min(len(self._rest), 2 * self.names.longest), 0, -1):
            if not self._is_boundary(size) or self._rest[size - 1].isspace():
                continue
            if (name := self.names.get(self._rest[:size])) is not None:
                # In "time to goal" with only a column "time", the whole phrase is the unknown name.
                follows = WORDS.match(self._rest, size)
                if not follows or not follows[0] or follows[0].strip() in KEYWORDS.split("|"):
                    return name, size
        return None, 0

    def _is_boundary(self, at: int) -> bool:
        pair = self._rest[at - 1 : at + 1]
        return len(pair) < 2 or not all(letter.isalnum() or letter == "_" for letter in pair)

    def _skip(self, size: int) -> None:
        self._rest = self._rest[size:].lstrip()

    def _count_term(self) -> None:
        self._terms += 1
        if self._terms > 2 * MOST_TERMS:
            raise InputError(f"{self.text[:40]!r}... has over {MOST_TERMS} terms. Simplify it.")
