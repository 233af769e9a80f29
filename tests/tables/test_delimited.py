import csv
import gzip
import io

import pytest
import xxhash
from hypothesis import given
from hypothesis import strategies as st

from trialwise.errors import InputError
from trialwise.tables.read import delimited, text

BY_POLICY = {"candidate": "policy", "maximize": "score"}


@pytest.fixture(params=[1 << 20, 64], ids=["one block", "many blocks"])
def blocks(request, monkeypatch):
    monkeypatch.setattr(text, "BLOCK_BYTES", request.param)


dialects = st.fixed_dictionaries(
    {
        "separator": st.sampled_from(",;\t|"),
        "decimal": st.sampled_from(".,"),
        "thousands": st.sampled_from(["", "other", " ", "\u00a0", "'"]),
        "percent": st.booleans(),
        "encoding": st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "windows-1252"]),
        "newline": st.sampled_from(["\n", "\r\n", "\r"]),
        "title": st.sampled_from([[], [["Results, by policy; final"], []], [["# score"]]]),
        "header": st.sampled_from([str, str.upper, " {} ".format]),
        "truth": st.sampled_from([("0", "1"), ("FALSE", "TRUE"), ("no", "Yes")]),
        "empty": st.sampled_from(["", "NA", "null", "n/a"]),
        "gaps": st.booleans(),
        "unnamed": st.integers(0, 2),
        "quoting": st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
        "packed": st.booleans(),
    }
)
trials = st.lists(
    st.tuples(
        st.sampled_from(["007", "7", "1.10", "1.1", "Zoë, v2", 'a "b"; c', "two\nlines"]),
        st.booleans(),
        st.none() | st.integers(-(10**9), 10**9).map(lambda cents: cents / 100),
    ),
    max_size=12,
).map(lambda rows: [("7", True, 0.25), *rows])


def save(rows, dialect):
    def number(value):
        if value is None:
            return dialect["empty"]
        group = dialect["thousands"].replace("other", ".,".replace(dialect["decimal"], ""))
        written = f"{value * 100:,.0f}%" if dialect["percent"] else f"{value:,.2f}"
        written = written.replace("%", ".0%")
        return written.translate({ord(","): group, ord("."): dialect["decimal"]})

    pad = [""] * dialect["unnamed"]
    table = [[*map(dialect["header"], ["policy", "ok", "score"]), *pad]]
    for policy, ok, score in rows:
        table.append([policy, dialect["truth"][ok], number(score), *pad])
        table += [[], [""] * len(table[0])] * dialect["gaps"]
    out = io.StringIO()
    writer = csv.writer(out, delimiter=dialect["separator"], quoting=dialect["quoting"])
    writer.writerows(dialect["title"] + table)
    data = out.getvalue().replace("\r\n", dialect["newline"]).encode(dialect["encoding"])
    return gzip.compress(data) if dialect["packed"] else data


@given(trials, dialects, st.sampled_from([1 << 20, 64]))
def test_every_dialect_gives_the_rows_that_were_written(
    tmp_path_factory, read, rows, dialect, block_bytes
):
    path = tmp_path_factory.mktemp("dialect") / "trials.csv"
    path.write_bytes(save(rows, dialect))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(text, "BLOCK_BYTES", block_bytes)
        table = read(path, candidate="policy", maximize=["ok", "score"], keep_summaries=True)
        found = table.rows().select("candidate", "y0", "y1").rows()
    written = [(policy, float(ok), score) for policy, ok, score in rows]
    assert sorted(found, key=str) == sorted(written, key=str)


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ("policy;time, s;score\na;1,5;2\n", {"a": (2, 1)}),
        ("sep=;\npolicy;score\na;1,5\na;2\n", {"a": (3.5, 2)}),
        ("policy, score\na, 1\n# paused\n \na, 2", {"a": (3, 2)}),
        ('policy, score\n"a, b", 1\nc, "2"\n', {"a, b": (1, 1), "c": (2, 1)}),
        ("# policy,score\na,1\n", {"a": (1, 1)}),
        ("policy,score\na,1\n# lunch, rain, wind\n", {"a": (1, 1)}),
        ("policy,score,,\na,1\n", {"a": (1, 1)}),
        ("policy,score\na,1,\na,2,\n", {"a": (3, 2)}),
        ('policy,score\n5" gun,1\nb,2\n', {'5" gun': (1, 1), "b": (2, 1)}),
        ("policy,score\nNA,1\nnone,2\n", {"NA": (1, 1), "none": (2, 1)}),
        ('policy,score,km\na,"1,234",0.5\n', {"a": (1234, 1)}),
        ("policy;score;km\na;1.234;0,5\n", {"a": (1234, 1)}),
        ("policy\tscore\tkm\na\t1.234\t0,5\n", {"a": (1234, 1)}),
        ("policy;score;version\na;1,234;1.10\na;0,5;1.11\n", {"a": (1.734, 2)}),
        ("policy,score\na,\u22121e3\n", {"a": (-1000, 1)}),
    ],
)
def test_files_as_people_write_them(write, totals, content, expected):
    assert totals(write(content), **BY_POLICY) == expected


@pytest.mark.parametrize("content", ["score\n0.5\n\n2\n\n\n", "Title\nscore\r0,5\rNA\r2"])
def test_one_column(write, read, content):
    sums = read(write(content), maximize="score").cells().blocks["all"].sums["score"]
    assert (sums.y.sum(), sums.rows.sum(), sums.empty.sum()) == (2.5, 2, 1)


def test_types_are_not_guessed_from_the_first_rows(write, totals):
    content = "policy,score\n" + "a,\n" * 200 + "a,1\n" * 30_000 + "a,0.5\n"
    assert totals(write(content), **BY_POLICY) == {"a": (30_000.5, 30_001)}


@pytest.mark.usefixtures("blocks")
@pytest.mark.parametrize("before", [0, 300])
@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("a,1", "2 cells, but the header has 3"),
        ("a,1,x,y", "4 cells, but the header has 3"),
        ("a,1\na,1,x,y", "2 cells"),
        ('a,1,"x', "quoted cell is not closed"),
        ("policy,score,note", "header appears again"),
        ("a,fast,x", "column 'score': 'fast' is not a number"),
        ("a,830 .04,x", "'830 .04' is not a number"),
        ("a,-inf,x", "column 'score': the value -inf is infinite"),
        (",1,x", "column 'policy': the candidate is empty"),
    ],
)
def test_a_bad_row_is_refused_by_line(write, read, before, line, message):
    content = 'policy,score,note\na,1,"two\nlines"\n' + "a,1,x\n" * before + line + "\na,1,x\n"
    with pytest.raises(InputError, match=f"trials.csv, line {before + 4}.*{message}"):
        read(write(content), **BY_POLICY)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "is empty"),
        ("policy,score\n", "empty table"),
        ("policy,score\na,\n", "No row has a value"),
        ("policy,score,score\na,1,2\n", "header has 'score' 2 times"),
        ("Title\n\npolicy;scores\na;1\n", "no column 'score'. Did you mean 'scores'"),
        ('policy,score\na,"1,234"\n', "line 2.*could be 1234 or 1.234.*`decimal="),
        ("policy;score\na;1.234\n", "could be 1.234 or 1234.*`decimal="),
        ('policy,score\na,0.5\na,0.7\na,"12,34"\n', "line 4.*not a number"),
        ("policy,score\nWaymo,1\nWAYMO,2\n", "'WAYMO' and 'Waymo'.*`case='merge'`"),
        (b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR", "binary"),
        (gzip.compress(b"policy,score\n" + b"a,1\n" * 99, mtime=0)[:-9], "cut short or corrupt"),
    ],
)
def test_refusals(write, read, content, message):
    with pytest.raises(InputError, match=message):
        read(write(content), **BY_POLICY)


def test_options_settle_what_is_ambiguous(write, totals):
    path = write('policy,score\nWaymo,"1,234"\nWAYMO,2\n')
    assert totals(path, decimal=".", case="merge", **BY_POLICY) == {"WAYMO": (1236, 2)}
    assert totals(path, decimal=",", case="keep", **BY_POLICY)["Waymo"] == (1.234, 1)


def test_a_line_beyond_the_limit_is_refused(write, read, monkeypatch):
    monkeypatch.setattr(text, "BLOCK_BYTES", 64)
    monkeypatch.setattr(text, "MOST_LINE_BYTES", 256)
    with pytest.raises(InputError, match="line of over"):
        read(write("policy,score\n" + "a" * 999 + ",1\n"), **BY_POLICY)


def test_a_large_file_is_parsed_straight_to_numbers_until_that_fails(write, totals, monkeypatch):
    monkeypatch.setattr(text, "BLOCK_BYTES", 64)
    monkeypatch.setattr(delimited, "BLOCK_BYTES", 64)
    content = "policy,score\n" + "1.10,0.5\n" * 300 + "1.1,NA\n1.1,50%\nTotal,150\n"
    assert totals(write(content), **BY_POLICY) == {"1.1": (0.5, 1), "1.10": (150, 300)}


def test_a_number_in_a_condition_is_a_label_where_it_is_spelled_so(write, totals):
    path = write("# trials,v\n2,1.10\n3,1.1\n4,0.50\n")
    for where, trials in (("v == 1.1", 3), ("v == 1.10", 2), ("v == 0.5", 4)):
        assert totals(path, maximize="# trials", where=where) == {"all": (trials, 1)}


@pytest.mark.parametrize("metric", ["score", "time"])
def test_a_long_row_does_not_make_up_for_a_short_one(write, read, metric):
    rows = ["policy,score,time", *["a,1,2"] * 5, "a,1", "a,1,2,3", "a,0,4"]
    with pytest.raises(InputError, match="line 7: 2 cells"):
        read(write("\n".join(rows)), candidate="policy", maximize=metric)


@pytest.mark.parametrize(("late", "value"), [("2.5", 2.5), ("3000000000", 3e9), ("50%", 0.5)])
def test_whole_numbers_may_give_way_to_others(write, totals, monkeypatch, late, value):
    monkeypatch.setattr(text, "BLOCK_BYTES", 512)
    monkeypatch.setattr(delimited, "BLOCK_BYTES", 512)
    rows = ["policy,score", *["a,1", "a,0"] * 150, f"a,{late}", *["a,1", "a,0"] * 100]
    assert totals(write("\n".join(rows)), **BY_POLICY) == {"a": (250 + value, 501)}


@pytest.mark.parametrize("ending", [b"\n", b"\r\n", b"\r"])
def test_reading_in_blocks_leaves_the_digest_of_the_whole_file(tmp_path, monkeypatch, ending):
    monkeypatch.setattr(text, "BLOCK_BYTES", 64)
    (path := tmp_path / "long.csv").write_bytes(ending.join(b"%d,1" % i for i in range(9000)))
    file = text.File("long.csv", path)
    assert b"".join(file.blocks()).count(b"\n") == 9000
    expected = f"xxh3-128:{xxhash.xxh3_128_hexdigest(path.read_bytes())}"
    path.unlink()
    assert file.digest() == expected
