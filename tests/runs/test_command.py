import json
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest

import trialwise as tw
from tests.runs.support import check_unruly_command, is_alive, run_here, started, wait_for

EXAMPLE = Path(__file__).parents[2] / "examples" / "command" / "brake.c"


@pytest.fixture(autouse=True)
def _scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_text_stays_text_and_the_same_values_go_to_standard_input():
    Path("echo.sh").write_text('printf "%s\\0" "$@" > arguments; cat > input; echo \'{"x": 1}\'')
    text = "a b; touch hit $(touch hit) 'é' {seed} \"\n"
    words = """{text} --v={speed:.1f} {wet} {seed} {{text}} '{"a": {"b": {gain}}}' ${HOME}"""
    scenarios = [{"text": text, "speed": 2.26, "wet": True}]
    run_here(tw.Command(f"sh echo.sh {words}"), {"a": {"gain": 3}}, scenarios, "runs")
    sent = json.loads(Path("input").read_text())
    assert sent == {"seed": sent["seed"], "gain": 3, "scenario": 0, **scenarios[0]}
    filled = [text, "--v=2.3", "true", str(sent["seed"]), "{text}", '{"a": {"b": 3}}', "${HOME}"]
    assert Path("arguments").read_text().split("\0")[:-1] == filled
    assert not Path("hit").exists()


def test_candidates_share_each_seed():
    command = tw.Command(["printf", '{"got": %s}', "{seed}"])
    one, two = run_here(command, ["a", "b"], 5, "runs", workers=2)["got"].to_numpy().reshape(2, -1)
    assert list(one) == list(two)
    assert len(set(one)) == 5


def test_a_batch_goes_in_and_comes_back_as_arrays():
    rename = tw.Command(["sed", 's/"speed"/"echo"/; s/"seed": [0-9]*, //'])
    table = run_here(rename, {"a": {}}, {"speed": range(40_000)}, "runs", batch=30_000)
    assert table["echo"].to_list() == list(range(40_000))


@pytest.mark.parametrize("workers", [1, 2])
def test_a_command_that_hangs_crashes_or_prints_rubbish_costs_only_its_trial(tmp_path, workers):
    check_unruly_command(tmp_path, workers=workers)


@pytest.mark.parametrize(("workers", "end"), [(1, signal.SIGKILL), (2, signal.SIGINT)])
def test_children_end_with_the_run(tmp_path, workers, end):
    # A program gets its input only once the run has noted it, so the signal cannot come sooner.
    Path("hang.sh").write_text("cat > /dev/null; sleep 600 & echo $$ $! >> pids; wait")
    arguments = ["--grid", "a=1", "--scenarios", 9, "--out", "runs", "--workers", workers]
    with started("trialwise", "run", "--command", "sh hang.sh", *arguments, cwd=tmp_path) as run:
        wait_for(lambda: Path("pids").exists() and Path("pids").read_text().count("\n") == workers)
        run.send_signal(end)
        run.wait(30)
    wait_for(lambda: not any(map(is_alive, Path("pids").read_text().split())), 5)


@pytest.mark.skipif(not shutil.which("cc"), reason="no C compiler")
def test_the_example_runs_and_a_rebuilt_binary_is_refused():
    subprocess.run(["cc", "-o", "brake", EXAMPLE], check=True)
    command, grid = tw.Command("./brake {reaction} {seed}"), {"reaction": [0.7, 1.2]}
    run_here(command, grid, 100, "runs")
    comparisons = tw.analyze("runs", maximize="stopped").comparisons
    assert comparisons["a", "verdict"].rows() == [("reaction=0.7", "better")]
    assert not tw.replay(command, "runs", candidate="reaction=1.2", scenario=5).differences

    subprocess.run(["cc", "-O2", "-o", "brake", EXAMPLE], check=True)
    with pytest.raises(tw.InputError, match="brake has changed"):
        run_here(command, grid, 101, "runs")


@pytest.mark.parametrize("file", ["sim.sh", "a.cfg", "shared.cfg"])
def test_the_files_that_a_command_names_must_not_change(file):
    for name in ("sim.sh", "a.cfg", "shared.cfg"):
        Path(name).write_text("echo '{\"x\": 1}'; date >> log\n")
    command = tw.Command("sh sim.sh {settings}.cfg --config=shared.cfg log")
    for count in (1, 2, 3):
        run_here(command, ["a"], count, "runs")
    Path(file).write_text(Path(file).read_text() + "\n")
    with pytest.raises(tw.InputError, match=f"{file} has changed"):
        run_here(command, ["a"], 4, "runs")


@pytest.mark.parametrize("words", [["drive.py"], ["-m", "drive"]])
def test_nor_must_what_a_python_program_imports(words):
    Path("drive.py").write_text("import tyres; print('{\"x\": 0.5}')")
    Path("tyres.py").write_text("GRIP = 1")
    command = tw.Command([sys.executable, "-S", *words])
    run_here(command, ["a"], 1, "runs")
    Path("tyres.py").write_text("GRIP = 0.5")
    with pytest.raises(tw.InputError, match=r"tyres\.py has changed"):
        run_here(command, ["a"], 2, "runs")


def test_a_secret_in_the_command_is_not_stored():
    run_here(tw.Command("""sh -c 'echo {\\"x\\": 1}' --token hunter2"""), ["a"], 1, "runs")
    assert "hunter2" not in Path("runs/_run.json").read_text()


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("echo {sped}", "Did you mean 'speed'"),
        ("./absent {speed}", "Cannot start './absent'"),
        ("echo 1 | cat", "no shell"),
        ("echo 'open", "quotes"),
        ("", "empty"),
        ("true", "All 2 trials raised, .* no line of JSON"),
    ],
)
def test_a_bad_command_is_explained(command, message):
    with pytest.raises(tw.InputError, match=message):
        run_here(tw.Command(command), ["a"], {"speed": [1, 2]}, "runs", workers=2)
