"""What every public name owes its users: a docstring, a readable result, no needless extra."""

import inspect
import os
import subprocess
import sys

import numpy as np
import polars as pl
import pytest
from docstring_parser import Style, parse
from scipy import stats

import trialwise as tw

FUNCTIONS = [name for name in tw.__all__ if inspect.isfunction(getattr(tw, name))]
X = np.random.default_rng(0).normal(size=60)
TRIALS = pl.DataFrame({"policy": ["<b>", "old"] * 30, "x": X})
RESULTS = {
    "analyze": lambda: tw.analyze(TRIALS, candidate="policy", maximize="x"),
    "fidelity": lambda: tw.fidelity(TRIALS, "policy == old", maximize="x"),
    "describe": lambda: tw.describe(TRIALS, "x", rng=np.random.default_rng(0)),
    "bound": lambda: tw.bound(0, trials=299),
    "plan": lambda: tw.plan(below=0.01),
    "pareto": lambda: tw.pareto([(1, 2), (2, 1)]),
    "proportion": lambda: tw.proportion(3, 5),
    "region": lambda: tw.region(stats.norm()),
    "pool_means": lambda: tw.pool_means([1, 2, 4], 1),
    "compare_models": lambda: tw.compare_models({"<b>": -1.0, "other": -2.0}),
    "compare_samples": lambda: tw.compare_samples(X[:30], X[30:]),
    "fit_histogram": lambda: tw.fit_histogram(X, rng=np.random.default_rng(0)),
    "sensitivity": lambda: tw.sensitivity(tw.proportion(3, 5), {"<b>": stats.beta(2, 8)}),
}
WITHOUT_EXTRAS = """
import pydoc, sys
sys.modules.update(dict.fromkeys(["arviz", "dask", "distributed", "gymnasium", "optuna"]))
import trialwise as tw
assert "Episodes" in pydoc.render_doc(tw)
for use in lambda: tw.Episodes("CartPole-v1"), tw.gaussian([1, 2, 4]).to_arviz:
    try:
        use()
    except tw.InputError as error:
        print(error)
"""


@pytest.mark.parametrize("name", FUNCTIONS)
def test_a_function_documents_each_parameter_its_result_and_an_example(name):
    function = getattr(tw, name)
    text = inspect.getdoc(function)
    described = parse(text, Style.NUMPYDOC)
    names = {each.strip(" *") for entry in described.params for each in entry.arg_name.split(",")}
    assert names == inspect.signature(function).parameters.keys()
    assert described.returns.description
    assert ">>> " in text


@pytest.mark.parametrize("name", RESULTS)
def test_a_result_shows_itself(name):
    result = RESULTS[name]()
    assert " object at " not in repr(result)
    assert "tw.report" not in repr(result)
    assert result._repr_html_().startswith("<")
    assert "<b>" not in result._repr_html_()


def test_an_extra_is_asked_for_only_when_it_is_used():
    command = [sys.executable, "-c", WITHOUT_EXTRAS]
    printed = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    assert "pip install 'trialwise[gym]'" in printed
    assert "pip install 'trialwise[arviz]'" in printed


def test_help_survives_a_closed_pipe():
    reader, writer = os.pipe()
    os.close(reader)
    command = [sys.executable, "-m", "trialwise", "report", "--help"]
    with os.fdopen(writer) as closed:
        done = subprocess.run(command, stdout=closed, stderr=subprocess.PIPE)
    assert (done.returncode, done.stderr) == (0, b"")
