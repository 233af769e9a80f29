import numpy as np
import polars as pl
import pytest

import trialwise as tw


def layers(chart):
    spec = chart.to_dict()
    datasets = spec.get("datasets", {})
    return [
        layer | {"rows": layer["data"].get("values") or datasets.get(layer["data"].get("name"), [])}
        for layer in spec["layer"]
    ]


def of_rates(events):
    table = pl.DataFrame({"p": [*"abc"], "events": events, "miles": 1e5, "cost": [3.5, 1.5, 4.5]})
    return tw.analyze(table, candidate="p", minimize=["events per miles", "cost"])


@pytest.mark.parametrize("kind", ["frontier", "intervals", "comparisons", "tasks", "profiles"])
def test_every_kind_is_valid_vega_lite(hostile, kind):
    spec = tw.plot(hostile, kind=kind, metric="<i>time.s").to_dict(validate=True)
    assert "constructor" in str(spec)


@pytest.mark.parametrize("kind", ["tasks", "requirements", "intervals"])
def test_charts_of_several_metrics_are_saved(hostile, kind, tmp_path):
    tw.plot(hostile, kind=kind).save(tmp_path / "chart.svg")
    assert "success" in (tmp_path / "chart.svg").read_text()


@pytest.mark.parametrize(("events", "noted"), [([3000, 1000, 10], True), ([3000, 10, 1000], False)])
def test_the_best_corner_is_called_unattained_only_if_it_is(events, noted):
    assert ("nobody attained" in str(tw.plot(of_rates(events)).to_dict())) == noted


def test_describe_draws_the_bins_that_it_names():
    result = tw.describe(
        pl.DataFrame({"time": np.random.default_rng(0).gamma(3, size=300)}), "time"
    )
    bars = layers(tw.plot(result))[0]["rows"]
    assert [bar["x"] for bar in bars] == pytest.approx(result.histogram.edges[:-1])
    assert f"{len(bars)} bins" in str(tw.report(result))


def test_distributions_show_every_trial_and_nothing_else():
    rng = np.random.default_rng(0)
    sides = {
        "simulated": [*rng.uniform(0, 9, 30), *[180] * 30],
        "real": [*rng.normal(99, 9, 40), 1e5],
    }
    result = tw.fidelity(*(pl.DataFrame({"time": v}) for v in sides.values()), minimize="time")
    dots = layers(tw.plot(result, kind="distributions"))[-1]
    for name, values in sides.items():
        own = [row for row in dots["rows"] if row["series"] == name]
        assert [row["x"] for row in own] == pytest.approx(np.unique(values))
        shares = [np.mean(np.array(values) <= value) for value in np.unique(values)]
        assert [row["share"] for row in own] == pytest.approx(shares, abs=1e-4)
    assert dots["encoding"]["x"]["scale"]["domain"][1] >= 1e5
    assert "time" in dots["encoding"]["x"]["axis"]["title"]


def test_rates_that_span_decades_get_a_log_axis_that_keeps_zero():
    dots = layers(tw.plot(of_rates([0, 10, 5000]), metric="events per miles"))[-1]
    scale = dots["encoding"]["x"]["scale"]
    assert scale["type"] == "log"
    assert [row["estimate"] for row in dots["rows"]] == pytest.approx(
        [scale["domain"][0], 1e-4, 0.05]
    )
    assert "'0'" in dots["encoding"]["x"]["axis"]["labelExpr"]


def test_close_rates_get_a_linear_axis():
    dots = layers(tw.plot(of_rates([0, 10, 50]), metric="events per miles"))[-1]
    assert "type" not in dots["encoding"]["x"]["scale"]


def test_the_staircase_passes_through_the_optimal_points_alone():
    staircase = layers(tw.plot(of_rates([10, 20, 30]), x="cost"))[1]["rows"]
    corners = [(row["x"], row["y"]) for row in staircase[1::2]]
    assert corners == [(1.5, 2e-4), (3.5, 1e-4)]


def test_each_experiment_gets_a_chart(trials):
    analysis = tw.analyze(trials([*"ab"], 30), candidate="policy", maximize="success", by="town")
    assert len(tw.plot(analysis).to_dict()["vconcat"]) == 3


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"kind": "fronteir"}, "Did you mean 'frontier'"),
        ({"x": "cots"}, "Did you mean 'cost'"),
        ({"x": "cost", "y": "cost"}, "two different metrics"),
        ({"kind": "tasks"}, "the `task` option"),
        ({"metrics": "cost"}, "Did you mean 'metric'"),
        ({"level": 0.9}, "has no `level`"),
    ],
)
def test_a_wrong_option_says_how_to_mend_it(options, message):
    with pytest.raises(tw.InputError, match=message):
        tw.plot(of_rates([1, 2, 3]), **options)
