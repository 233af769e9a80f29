"""Edit a simulator between two runs of a script: no edit is mixed in, and nothing else refused.

Each edit is made to alter only scenarios that have not been run, so the hashes alone must catch it.
"""

import argparse
import json
import logging
import os
import runpy
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from scipy import stats

import trialwise as tw
from tests.runs.support import run_here, trials
from trialwise.runs import schedule

STUDY = '''
import functools, os, sys, time
from dataclasses import dataclass
import numpy as np
import trialwise as tw
import pkg.physics
from helpers import lift

CONSTANT = 101
TABLE = {"drag": 102}
WEIGHTS = np.loadtxt("weights.txt")
API_TOKEN = "hunter2-global"
STARTED = time.time()
CACHE = {}
LOG = "calls.log"
pkg.physics.PATCHED = 103

class Base:
    def inherited(self): return 104

@dataclass
class Car(Base):
    mass: float = 105
    WHEELS = 106
    @property
    def grip(self): return 107
    @staticmethod
    def brake(): return 108

CAR = Car(mass=109)

@functools.cache
def cached(x=110): return x + 111

def closure(factor):
    return lambda: factor

scaled = closure(112)

def simulate(settings, scenario, rng, bias):
    """Drive."""
    import late
    with open(LOG, "a") as log:
        print(f"{scenario!r:>4} at {STARTED:.1f}", len(API_TOKEN), file=log)
    CACHE[scenario] = TABLE["drag"]
    rare = (
        CONSTANT + CACHE[scenario] + WEIGHTS.sum() + CAR.inherited() + Car().mass + CAR.WHEELS
        + CAR.grip + CAR.brake() + CAR.mass + cached() + scaled() + bias + lift() + late.value()
        + pkg.physics.gravity() + pkg.physics.PATCHED + settings["gain"] + settings["law"]()
        + float(open(settings["model"]).read()) + float(open("maps/town.txt").read()) + 113
    )
    return {"x": rng.random() + float(open("unnamed.txt").read()) + rare * (scenario > 3)}

def law(): return 114

CANDIDATES = {"v1": {"gain": 115, "law": law, "model": "model.txt", "api_key": "hunter2-key"}}
tw.run(functools.partial(simulate, bias=116), CANDIDATES, int(os.environ["COUNT"]), out="runs",
       workers=1, watch=["maps"], progress=False)
'''
PROJECT = {
    "study.py": STUDY,
    "helpers.py": "FLAPS = 117\ndef lift(): return FLAPS + 118",
    "late.py": "def value(): return 119",
    "pkg/__init__.py": "",
    "pkg/physics.py": "from . import deep\ndef gravity(): return 120 + deep.G",
    "pkg/deep.py": "G = 121",
    "model.txt": "122",
    "maps/town.txt": "123",
    "weights.txt": "124",
    "unnamed.txt": "125",
}
EDITS = {
    101: "CONSTANT has changed",
    102: "TABLE has changed",
    103: "PATCHED has changed",
    104: "code of .*inherited",
    105: "mass has changed",
    106: "WHEELS has changed",
    107: "code of .*grip",
    108: "code of .*brake",
    109: "CAR.mass has changed",
    110: "code of .*cached",
    111: "code of .*cached",
    112: "factor has changed",
    113: "code of .*function has changed, in study.py",
    114: "candidate 'v1': the code of law",
    115: "candidate 'v1': gain was 115 and is now 9",
    116: "bias has changed",
    117: "FLAPS has changed .used in helpers.py",
    118: "code of .*lift has changed, in helpers.py",
    119: "late.py has changed",
    120: "gravity has changed, in pkg/physics.py",
    121: "deep.G has changed",
    122: "model.txt has changed",
    123: "town.txt has changed",
    124: "WEIGHTS has changed",
    125: "candidate 'v1' on scenario 3 now gives x",
}


def as_script(script):
    runpy.run_path(script, run_name="__main__")


@pytest.fixture
def study(tmp_path, monkeypatch):
    """Runs the project's script as a new process would, with some text replaced in its files."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)

    def run(count, old="", new="", how=as_script):
        for name, text in PROJECT.items():
            Path(name).parent.mkdir(exist_ok=True)
            Path(name).write_text(text.replace(old, new))
        monkeypatch.setenv("COUNT", str(count))
        try:
            how(str(tmp_path / "study.py"))
        finally:
            for module in ("helpers", "late", "pkg", "pkg.physics", "pkg.deep"):
                sys.modules.pop(module, None)
        return trials("runs")

    return run


@pytest.mark.parametrize(("number", "message"), EDITS.items())
def test_an_edit_is_refused_by_name(study, number, message):
    study(4)
    before = {file: file.read_bytes() for file in Path("runs").iterdir()}
    with pytest.raises(tw.InputError, match=message):
        study(6, str(number), "9")
    assert before == {file: file.read_bytes() for file in Path("runs").iterdir()}


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("", ""),
        ('"""Drive."""', '"""Drive\n on."""\n\n    # A comment.'),
        ("FLAPS + 118", "(FLAPS+118)  # tidied"),
        (
            "tw.run(",
            "def other(): return 1\nCANDIDATES['v2'] = CANDIDATES['v1'] | {'law': other}\ntw.run(",
        ),
    ],
)
def test_what_changes_no_trial_resumes(study, old, new):
    study(2)
    study(4, old, new)
    assert len(study(6, old, new).filter(candidate="v1")) == 6


def as_notebook(script):
    """Cell by cell, with the source only in `linecache`, as IPython keeps it."""
    import linecache

    space = {"__name__": "__main__"}
    for number, cell in enumerate(Path(script).read_text().split("\n\n")):
        name = f"<cell {number}>"
        linecache.cache[name] = len(cell), None, cell.splitlines(keepends=True), name
        exec(compile(cell, name, "exec"), space)


def as_prompt(script):
    exec(Path(script).read_text(), {"__name__": "__main__"})


def test_a_script_a_notebook_and_a_prompt_agree(study):
    study(2)
    study(3, how=as_prompt)
    assert len(study(4, how=as_notebook)) == 4
    with pytest.raises(tw.InputError, match="grip"):
        study(6, "107", "9", how=as_notebook)
    with pytest.raises(tw.InputError, match="grip"):
        study(6, "107", "9", how=as_prompt)


def test_another_python_resumes_and_still_sees_an_edit(study):
    other = shutil.which(os.environ.get("TRIALWISE_OTHER_PYTHON", ""))
    if not other:
        pytest.skip("set TRIALWISE_OTHER_PYTHON to another version's python that has trialwise")

    def elsewhere(script):
        done = subprocess.run([other, "-B", script], capture_output=True, text=True)
        if done.returncode:
            raise tw.InputError(done.stderr)

    study(2)
    assert len(study(4, how=elsewhere)) == 4
    with pytest.raises(tw.InputError, match=r"code of .*grip"):
        study(6, "107", "9", how=elsewhere)
    assert len(study(6)) == 6


def test_the_manifest_holds_no_global_and_no_secret(study):
    study(1)
    text = Path("runs/_run.json").read_text()
    assert "hunter2" not in text
    assert json.loads(text)["candidates"]["v1"]["gain"] == 115
    assert not any(isinstance(value, int) for value in json.loads(text)["simulator"].values())
    with pytest.raises(tw.InputError, match="api_key has changed"):
        study(2, "hunter2-key", "other")


def test_a_secret_stays_out_of_names_and_columns(tmp_path):
    run_here(lambda *_: {"x": 1}, [{"max_tokens": 5, "apiKey": "hunter2"}], 1, tmp_path)
    assert not any(b"hunter2" in file.read_bytes() for file in tmp_path.iterdir())
    assert "hunter2" not in str(trials(tmp_path).rows())
    assert trials(tmp_path)["max_tokens"].item() == 5


OWN = np.random.default_rng()
TUNED = {"v1": 1}
MEMO = {}
ARGUMENTS = argparse.Namespace(drag=1, count=2)
NOISE = stats.norm(0, 1)
LOGGER = logging.getLogger("simulator")


def test_of_a_library_s_objects_only_the_parameters_count(tmp_path, monkeypatch):
    def simulate(settings, scenario, rng):
        LOGGER.debug("trial")
        return {"x": 0.5 + (scenario > 5) * (MEMO.get("x", 1) + ARGUMENTS.drag + NOISE.std())}

    run_here(simulate, ["a"], 1, tmp_path)
    monkeypatch.setattr(ARGUMENTS, "count", 3)
    monkeypatch.setattr(LOGGER, "level", logging.ERROR)
    monkeypatch.setitem(MEMO, "x", 1)  # as a replay would fill it
    run_here(simulate, ["a"], 2, tmp_path)
    for owner, name, value in [(ARGUMENTS, "drag", 2), (NOISE, "args", (0, 2))]:
        with monkeypatch.context() as patch:
            patch.setattr(owner, name, value)
            with pytest.raises(tw.InputError, match="has changed"):
                run_here(simulate, ["a"], 9, tmp_path)


def test_settings_that_refer_to_themselves(tmp_path):
    graph = {node: [] for node in range(9)}
    for neighbours in graph.values():
        neighbours += graph.values()
    for count in (1, 2):
        assert len(run_here(lambda *_: {"x": 1}, {"a": {"graph": graph}}, count, tmp_path)) == count


def test_a_table_of_the_candidates_may_gain_one(tmp_path, monkeypatch):
    def look_up(name, scenario, rng):
        return {"x": TUNED[name] * (scenario > 0)}

    run_here(look_up, ["v1"], 1, tmp_path)
    monkeypatch.setitem(TUNED, "v2", 2)
    assert len(run_here(look_up, ["v1", "v2"], 1, tmp_path)) == 2
    monkeypatch.setitem(TUNED, "v1", 3)
    with pytest.raises(tw.InputError, match=r"TUNED\[v1\] has changed"):
        run_here(look_up, ["v1", "v2"], 2, tmp_path)


def test_randomness_of_its_own_is_told_and_the_rest_is_still_checked(tmp_path, capsys, monkeypatch):
    def noisy(settings, scenario, rng):
        return {"noise": OWN.random(), "x": rng.random() + float(os.environ.get("SHIFT", 0))}

    run_here(noisy, ["a", "b"], 3, tmp_path)
    assert "do not meet the same random numbers" in capsys.readouterr().err
    assert len(run_here(noisy, ["a", "b"], 5, tmp_path)) == 10
    assert any("'noise'" in caveat for caveat in tw.analyze(tmp_path, maximize="x").caveats)
    monkeypatch.setenv("SHIFT", "1")
    with pytest.raises(tw.InputError, match="now gives x"):
        run_here(noisy, ["c"], 5, tmp_path)


def test_a_coin_that_repeated_by_chance_resumes(tmp_path, monkeypatch):
    monkeypatch.setattr(sys.modules[__name__], "OWN", np.random.default_rng(0))

    def coin(settings, scenario, rng):
        return {"heads": OWN.random() < float(os.environ["HEADS"]), "x": rng.random()}

    monkeypatch.setenv("HEADS", "1")
    run_here(coin, ["a"], 5, tmp_path)
    monkeypatch.setenv("HEADS", "0")
    with pytest.raises(tw.InputError, match="heads = False, not True"):
        run_here(coin, ["a"], 9, tmp_path)
    monkeypatch.setenv("HEADS", "0.1")
    assert len(run_here(coin, ["a"], 9, tmp_path)) == 9


def test_files_that_the_trials_write_are_no_inputs(tmp_path):
    def writing(settings, scenario, rng):
        with Path(settings["log"]).open("a") as log:
            print(scenario, file=log)
        Path(settings["videos"], f"{scenario}.mp4").touch()
        return {"x": 1}

    (tmp_path / "videos").mkdir()
    settings = {"log": str(tmp_path / "log"), "videos": tmp_path / "videos"}
    for count in range(1, 5):
        assert len(run_here(writing, {"a": settings}, count, tmp_path / "runs")) == count


def test_a_log_that_few_trials_add_to_is_no_input(tmp_path, monkeypatch):
    def rarely(log, scenario, rng):
        if scenario % 4 == 3:
            log.write_text(f"{log.read_text()} {scenario}")
        return {"x": 0.5}

    monkeypatch.setattr(schedule, "MOST_CALLS", 1)
    (tmp_path / "log").write_text("failures:")
    for count in (5, 9):
        assert len(run_here(rarely, {"a": tmp_path / "log"}, count, tmp_path / "runs")) == count


def test_a_file_that_is_replaced_during_the_run_stops_it(tmp_path):
    model = tmp_path / "model"
    model.write_text("1")

    def overtaken(settings, scenario, rng):
        if scenario == 3:
            model.write_bytes(b"22")
        return {"x": int(model.read_text())}

    with pytest.raises(tw.InputError, match="model has changed during the run"):
        run_here(overtaken, ["a"], 5, tmp_path / "runs", watch=model)
    assert not list((tmp_path / "runs").glob("*.parquet"))
