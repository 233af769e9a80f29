"""Any input gives a result or our own error. Set TRIALWISE_FUZZ for a longer search."""

import contextlib
import gzip
import io
import os
import random

import polars as pl
import pytest

from trialwise.errors import InputError

ROUNDS = int(os.environ.get("TRIALWISE_FUZZ", "150"))
TRIALS = pl.DataFrame(
    {
        "policy": list("abab"),
        "route": [1, 1, 2, 3],
        "ok": [True, False, None, True],
        "cost of delay": [1.5, -2.0, 0.0, None],
        "km": [1, 0, 2, 3],
    }
)
OPERANDS = [*TRIALS.columns, "baseline", "0", "1", "0.5", "5%", "1e308", "1e999", "a", "''", "`km`"]
JOINTS = [" per ", " of ", " where ", " and ", " or ", *"+-*/<>,=", " == ", " != ", " <= "]
NOISE = [*"()'\"`\\\n\0.é≥^$", "not ", "mean(", "cvar(", "abs(", " "]
BYTES = [
    *(bytes([b]) for b in b'\0\n\r\t",;#{}[]:%-.\xff\xe9'),
    b"NaN",
    b"1e999",
    b"Total",
    b"\\ud800",
]


def text(rng, depth=0):
    if depth > 3 or rng.random() < 0.4:
        return rng.choice(OPERANDS if rng.random() < 0.95 else NOISE)
    joined = text(rng, depth + 1) + rng.choice(JOINTS) + text(rng, depth + 1)
    return rng.choice(["{}"] * 4 + ["({})", "median({})", "quantile({}, 0.1)"]).format(joined)


def attempt(read, source, **keywords):
    with contextlib.suppress(InputError):
        table = read(source, **keywords)
        assert table.rows().height >= table.height > 0
        assert all(table.caveats)
        return True
    return False


@pytest.mark.parametrize("option", ["maximize", "require", "where", "pick"])
def test_formulas(read, option):
    rng = random.Random(option)
    given = {"candidate": "policy", "baseline": "a", "minimize": "km"}
    ending = " < 0.5" * (option == "require")
    results = {
        attempt(read, TRIALS, **given, **{option: text(rng) + ending}) for _ in range(ROUNDS)
    }
    assert results == {True, False}


@pytest.mark.parametrize("suffix", ["csv", "csv.gz", "ndjson", "json", "parquet", "xlsx"])
def test_damaged_files(write, read, suffix):
    rng, stream = random.Random(suffix), io.BytesIO()
    getattr(TRIALS, "write_" + suffix.removesuffix(".gz").replace("xlsx", "excel"))(stream)
    whole = gzip.compress(stream.getvalue(), mtime=0) if ".gz" in suffix else stream.getvalue()
    keywords = {"candidate": "policy", "scenario": "route", "maximize": ["ok", "cost of delay"]}
    assert attempt(read, write(whole, f"t.{suffix}"), **keywords)
    for _ in range(ROUNDS):
        data = bytearray(whole)
        for _ in range(rng.randint(1, 3)):
            at, new = rng.randrange(len(data) + 1), rng.choice([*BYTES, b"", rng.randbytes(2)])
            data[at : at + rng.choice([0, len(new), len(new), 9])] = new
        attempt(read, write(data, f"t.{suffix}"), **(keywords if rng.random() < 0.9 else {}))
