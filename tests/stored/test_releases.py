"""Each folder holds a release's configuration files, and the JSON that it wrote from them."""

import json
import shutil
from pathlib import Path

import pytest

import trialwise as tw
from trialwise.cli import main

HERE = Path(__file__).parent
CONFIGS = sorted(path.relative_to(HERE) for path in HERE.glob("*/*.toml"))
FINDINGS = {
    "report": {"estimates": "estimate", "comparisons": "verdict", "requirements": "verdict"},
    "fidelity": {"gaps": "gap", "overall": "verdict"},
}


def keys(value, path=()):
    """The path of every key, at any depth."""
    if isinstance(value, dict):
        return {path}.union(*(keys(item, (*path, key)) for key, item in value.items()))
    return (
        {path}.union(*(keys(item, path) for item in value)) if isinstance(value, list) else {path}
    )


def test_this_release_has_stored_files():
    assert Path(tw.__version__, "report.toml") in CONFIGS


@pytest.mark.parametrize("config", CONFIGS, ids=str)
def test_a_stored_configuration_gives_its_findings_under_the_same_keys(tmp_path, config):
    copy = shutil.copytree(HERE, tmp_path / "stored") / config
    written = copy.with_suffix(".json")
    then = json.loads(written.read_text())
    written.unlink()

    assert main([config.stem, "--config", str(copy)]) == 0
    now = json.loads(written.read_text())
    assert not keys(then) - keys(now)
    assert now["schema_version"] == then["schema_version"]
    for frame, column in FINDINGS[config.stem].items():
        found, expected = ([row[column] for row in report[frame]] for report in (now, then))
        assert found
        assert found == pytest.approx(expected)


def test_stored_reports_beside_the_trials_are_not_read_as_trials(tmp_path):
    shutil.copytree(HERE, tmp_path / "stored", ignore=shutil.ignore_patterns("*.py*", "*.toml"))
    analysis = tw.analyze(tmp_path / "stored", candidate="policy", maximize="score")
    assert analysis.estimates["n"].to_list() == [40, 40]
