import json
import subprocess
import sys

import pytest

import trialwise as tw
from trialwise.cli import main
from trialwise.options import TYPES, Options

STUDY = ["--candidate", "policy", "--maximize", "wins of runs"]


@pytest.fixture
def trials(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    path = tmp_path / "trials.csv"
    path.write_text("policy,wins,runs\nnone,610,1000\nnew,950,1000\n")
    return path


@pytest.fixture
def received(monkeypatch):
    """What `report` hands to `tw.analyze`."""
    calls = {}

    def analyze(source, **keywords):
        calls.update(keywords, source=source)
        raise tw.InputError("far enough")

    monkeypatch.setattr(tw, "analyze", analyze, raising=False)
    return calls


def test_caveats_name_flags_but_leave_a_metric_of_that_name(tmp_path, capsys):
    (log := tmp_path / "log.csv").write_text("step,margin\n1,2\n2,5\n")
    assert main(["report", str(log), "--step", "step", "--maximize", "margin"]) == 0
    printed = " ".join(capsys.readouterr().out.split())
    assert "apart with --cluster" in printed
    assert "`margin` shows no spread" in printed
    assert "apart with `cluster`" in tw.analyze(log, step="step", maximize="margin").caveats[0]


def test_report_prints_and_saves_what_python_gives(trials, capsys):
    assert main(["report", "trials.csv", *STUDY, "--out", "a.json", "--out", "new/b.md"]) == 0
    analysis = tw.analyze("trials.csv", candidate="policy", maximize="wins of runs")
    assert capsys.readouterr().out.strip() == str(tw.report(analysis))
    assert json.loads((trials.parent / "a.json").read_text()) == json.loads(analysis.to_json())
    assert "950" in (trials.parent / "new/b.md").read_text()


@pytest.mark.parametrize(
    ("options", "code"),
    [
        (["--require", "wins of runs > 0.5"], 0),
        (["--require", "wins of runs > 0.8"], 1),
        (["--require", "wins of runs > 0.6"], 3),
        (["--require", "wins of runs > 0.8", "--baseline", "none"], 0),
        (["--require", "wins of runs > 0.8", "--baseline", "new", "--where", "policy == new"], 2),
        ([], 2),
    ],
)
def test_check_exit_codes(trials, options, code):
    assert main(["check", "trials.csv", *STUDY, *options]) == code


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["repot"], "report"),
        (["report"], "No trials given"),
        (["report", "absent.csv", *STUDY], "absent.csv"),
        (["report", "trials.csv"], "wins"),
        (["report", "trials.csv", "--maximise", "wins"], "--maximize"),
        (["report", "trials.csv", *STUDY, "--planned", "2.5"], "whole number"),
        (["report", "trials.csv", *STUDY, "--level", "95"], "level"),
        (["report", "trials.csv", *STUDY, "--minimize", "runs", "--margin", "1"], "success=0.02"),
        (["report", "trials.csv", *STUDY, "--margin", "wins of runs=0,1"], "margin"),
        (["report", "trials.csv", *STUDY, "--out", "report.docx"], ".html"),
        (["report", "trials.csv", "--config", "absent.toml"], "absent.toml"),
        (["plan", "--below", "0.01", "--failures", "1.5"], "whole number"),
        (["plan"], "below"),
    ],
)
def test_bad_usage_exits_2_and_says_why(trials, capsys, arguments, message):
    assert main(arguments) == 2
    printed = capsys.readouterr()
    assert message in printed.err
    assert "Traceback" not in printed.err


@pytest.mark.parametrize(
    ("error", "code"),
    [
        (ZeroDivisionError(), 4),
        (SystemExit(1), 4),
        (BaseException(), 4),
        (KeyboardInterrupt(), 130),
    ],
)
def test_a_crash_is_no_verdict(trials, monkeypatch, error, code):
    def analyze(*_, **__):
        raise error

    monkeypatch.setattr(tw, "analyze", analyze)
    assert main(["check", "trials.csv", *STUDY]) == code


def test_details_are_printed_on_request(trials, capsys):
    for flags, shown in (([], False), (["--details"], True)):
        assert main(["report", "trials.csv", *STUDY, "--label", "wins of runs=wins", *flags]) == 0
        assert ("Results on wins\n" in capsys.readouterr().out) == shown


def test_check_says_why_it_fails_though_there_is_a_winner(trials, capsys):
    assert main(["check", "trials.csv", *STUDY, "--require", "wins of runs > 0.8"]) == 1
    printed = capsys.readouterr()
    assert "Ship new" in printed.out
    assert "Check failed: a requirement is violated by none " in printed.err


def test_a_failed_run_leaves_reports_alone(trials):
    old = trials.with_name("old.json")
    old.write_text("yesterday")
    assert main(["report", "trials.csv", "--maximize", "typo", "--out", "old.json"]) == 2
    assert main(["report", "trials.csv", *STUDY, "--out", "old.json", "--out", "x.docx"]) == 2
    assert main(["check", "trials.csv", *STUDY, "--out", "old.json"]) == 2
    assert old.read_text() == "yesterday"


@pytest.mark.parametrize("source", ["runs/a.json", "runs", "runs/*.json", "a=runs/a.json"])
@pytest.mark.parametrize("out", ["runs/../runs/a.json", "link.json"])
def test_out_never_overwrites_an_input(trials, capsys, source, out):
    records = trials.parent / "runs/a.json"
    records.parent.mkdir()
    records.write_text(text := '[{"ok": 1}, {"ok": 0}]')
    trials.with_name("link.json").symlink_to(records)
    assert main(["report", source, "--maximize", "ok", "--out", out]) == 2
    assert "is an input" in capsys.readouterr().err
    assert records.read_text() == text


def test_an_error_names_keywords_in_python_and_flags_on_the_command_line(tmp_path, capsys):
    path = tmp_path / "trials.csv"
    path.write_text("car,`where`\nWaymo,1\nWAYMO,2\n")
    with pytest.raises(tw.InputError, match="`case='merge'`"):
        tw.analyze(path, candidate="car", maximize="`where`")
    assert main(["report", str(path), "--candidate", "car", "--maximize", "`where`"]) == 2
    assert "Give --case merge if" in capsys.readouterr().err
    assert main(["report", str(path), "--maximize", "x", "--margin", "`where`"]) == 2
    assert (
        "--margin must be zero or more for each metric, not ['`where`']" in capsys.readouterr().err
    )


def test_every_option_is_a_flag_with_help(capsys, monkeypatch):
    monkeypatch.setenv("COLUMNS", "300")
    assert main(["report", "--help"]) == 0
    shown = capsys.readouterr().out
    assert all(f"--{name.replace('_', '-')} " in shown for name in TYPES)
    assert "Column of relative sampling weights." in shown


def test_values_arrive_as_typed(received):
    flags = ["--baseline", "None", "--where", '["a"]', "--margin", "status == ok = 0.5"]
    main(["report", "-", *flags, "--span", "x=-1,2", "--rng", str(2**60 + 1), "--sequential"])
    assert received == {
        "source": "-",
        "baseline": "None",
        "where": ['["a"]'],
        "margin": ["status == ok = 0.5"],
        "span": ["x=-1,2"],
        "rng": 2**60 + 1,
        "sequential": True,
    }


def test_flags_override_the_config_but_add_requirements(tmp_path, received):
    config = tmp_path / "study.toml"
    config.write_text(
        'source = ["a.csv", "old=runs/b.csv"]\nexposure = "miles.csv"\nlevel = 0.9\n'
        'maximize = ["a", "b"]\nrequire = "a > 1"\nwhere = ["x == 1"]\nsequential = true\n'
        "margin = { a = 1, b = 2 }\n"
    )
    flags = ["--level", "0.95", "--maximize", "b", "--require", "b > 2", "--where", "y == 2"]
    main(["report", "--config", str(config), *flags, "--margin", "b=3", "--no-sequential"])
    assert received == {
        "source": [str(tmp_path / "a.csv"), f"old={tmp_path / 'runs/b.csv'}"],
        "exposure": str(tmp_path / "miles.csv"),
        "level": 0.95,
        "maximize": ["b"],
        "require": ["a > 1", "b > 2"],
        "where": ["x == 1", "y == 2"],
        "sequential": False,
        "margin": ["a=1", "b=2", "b=3"],
    }
    assert Options.of(margin=received["margin"]).margin == {"a": 1, "b": 3}


def test_a_config_works_from_another_folder(trials, monkeypatch):
    config = trials.with_name("study.toml")
    config.write_text(
        'source = "trials.csv"\nout = "gate.md"\ncandidate = "policy"\n'
        'require = ["wins of runs > 0.9"]\n'
    )
    monkeypatch.chdir(trials.parent.parent)
    assert main(["check", "--config", str(config)]) == 1
    assert trials.with_name("gate.md").exists()


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("requires = []", "Did you mean 'require'"),
        ("level = ", "line 1"),
        ("margin = -1", "margin"),
        ("out = 1", "must be a path"),
        ('level = "high"', "level"),
        ("scenario = { a = 1 }", "scenario"),
        ('margin = { "wins of runs" = "x" }', "margin"),
    ],
)
def test_a_bad_config_exits_2(trials, capsys, text, message):
    trials.with_name("study.toml").write_text(text + "\n")
    assert main(["report", "trials.csv", *STUDY, "--config", "study.toml"]) == 2
    assert message in capsys.readouterr().err


def test_plan(trials, capsys):
    assert main(["plan", "--below", "0.01", "--out", "plan.json"]) == 0
    assert "299 trials" in capsys.readouterr().out
    assert json.loads(trials.with_name("plan.json").read_text())["needed"] == 299


def test_version(capsys):
    assert main(["--version"]) == 0
    assert capsys.readouterr().out.strip() == tw.__version__


def imports_of(*arguments):
    command = [sys.executable, "-X", "importtime", "-m", "trialwise", *arguments]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    return {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}


def test_start_up_imports_little(trials):
    assert not imports_of("--help") & {"numpy", "polars", "scipy"}
    heavy = {"scipy.stats", "scipy.optimize", "scipy.integrate", "altair", "pandas", "bs4"}
    imported = imports_of("report", "trials.csv", *STUDY)
    assert "polars" in imported
    assert not imported & heavy


def test_a_closed_pipe_keeps_the_verdict(trials):
    arguments = ["check", "trials.csv", *STUDY, "--require", "wins of runs > 0.1"]
    with subprocess.Popen(
        [sys.executable, "-m", "trialwise", *arguments], stdout=subprocess.PIPE
    ) as process:
        process.stdout.close()
    assert process.returncode == 0


def test_a_config_saved_on_windows(trials, capsys):
    config = trials.with_name("windows.toml")
    config.write_text('source = "trials.csv"\r\nkeep-summaries = true\r\n', "utf-16")
    assert main(["report", *STUDY, "--config", str(config)]) == 0
    config.write_text('source = "C:\\data\\x.csv"')
    assert main(["report", *STUDY, "--config", str(config)]) == 2
    assert "single quotes" in capsys.readouterr().err
