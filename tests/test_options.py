import inspect
import typing

import numpy as np
import polars as pl
import pytest

import trialwise as tw
from trialwise.options import TYPES, Options

TRIALS = pl.DataFrame({"policy": ["a", "b"] * 20, "time": np.arange(40.0)})


def test_the_keywords_of_analyze_are_the_options_and_unset_by_default():
    _, *keywords = inspect.signature(tw.analyze).parameters.values()
    assert {keyword.name for keyword in keywords} == TYPES.keys()
    assert {keyword.default for keyword in keywords} == {None}
    assert typing.get_type_hints(tw.analyze)["return"] is tw.Analysis


@pytest.mark.parametrize(
    ("name", "given", "checked"),
    [
        ("maximize", ["x", "x"], ("x",)),
        ("conditions", np.array(["u", "v"]), ("u", "v")),
        ("candidate", ["a", "b"], "a,b"),
        ("baseline", 2.5, "2.5"),
        ("baseline", "null", "null"),
        ("level", "90%", 0.9),
        ("level", np.float32(0.5), 0.5),
        ("rng", np.int64(3), 3),
        ("rng", 2**64 - 1, 2**64 - 1),
        ("budget", 1e3, 1000),
        ("sequential", np.True_, True),
        ("margin", 0, {"x": 0.0}),
        ("margin", ["a == b = 2%", "x=1"], {"a == b": 0.02, "x": 1.0}),
        ("span", (0, 1), {"x": (0.0, 1.0)}),
        ("span", "x=-1..1", {"x": (-1.0, 1.0)}),
        ("label", "x = per mile", {"x": "per mile"}),
    ],
)
def test_shorthands(name, given, checked):
    assert getattr(Options.of(**{"maximize": "x", name: given}), name) == checked


@pytest.mark.parametrize(
    ("name", "given"),
    [
        *[("level", bad) for bad in (95, float("nan"), "high", [0.9])],
        *[("margin", bad) for bad in (-1, float("inf"), {"x": None})],
        *[("span", bad) for bad in ((1, 0), "0,1,2", 3, {"x": (0, np.inf)})],
        *[("rng", bad) for bad in (-1, 2.5, True)],
        *[("maximize", bad) for bad in ({"x": 1}, " ", [None], [["x"]])],
        ("missing", float("nan")),
        ("interval", "wald"),
        ("cluster", ["a", ""]),
        ("assume_typical", "maybe"),
    ],
)
def test_a_bad_value_is_refused_with_what_was_expected(name, given):
    with pytest.raises(tw.InputError, match=f"^`{name}` must be .+, not "):
        Options.of(**{"maximize": "x", name: given})


@pytest.mark.parametrize("error", [TypeError, tw.InputError])
def test_a_misspelt_keyword_gets_the_nearest(error):
    with pytest.raises(error, match="Did you mean 'maximize'"):
        tw.analyze(TRIALS, maximise="time")


def test_a_generator_leaves_a_seed_that_repeats_the_analysis():
    asked = {"candidate": "policy", "minimize": "time"}
    first = tw.analyze(TRIALS, **asked, rng=np.random.default_rng(1))
    again = tw.analyze(TRIALS, **asked, rng=first.provenance["options"]["rng"])
    assert first.to_json() == again.to_json()


def test_stored_options_apply_unless_given_even_at_their_default(tmp_path):
    stored = {"maximize": "x", "require": "x > 0.1", "level": 0.8, "assume_typical": True}
    folder = tw.run(
        lambda settings, scenario, rng: {"x": rng.random()},
        {"a": {}},
        5,
        out=tmp_path / "run",
        defaults=stored,
        rng=np.random.default_rng(0),
        workers=1,
        progress=False,
    )
    kept = tw.analyze(folder).options
    assert (kept.level, kept.assume_typical, kept.require) == (0.8, True, ("x > 0.1",))
    given = tw.analyze(folder, level=0.95, assume_typical=False, require=[]).options
    assert (given.level, given.assume_typical, given.require) == (0.95, False, ())
