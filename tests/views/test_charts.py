import polars as pl
import pytest

import trialwise as tw


def layers(chart):
    spec = chart.to_dict()
    datasets = spec.get("datasets", {})
    return [layer | {"rows": datasets[layer["data"]["name"]]} for layer in spec["layer"]]


def of_rates(events):
    table = pl.DataFrame({"p": [*"abc"], "events": events, "miles": 1e5, "cost": [3.5, 1.5, 4.5]})
    return tw.analyze(table, candidate="p", minimize=["events per miles", "cost"])


@pytest.mark.parametrize("kind", ["frontier", "intervals", "comparisons", "tasks", "profiles"])
def test_every_kind_is_valid_vega_lite(hostile, kind):
    spec = tw.plot(hostile, kind=kind, metric="<i>time.s").to_dict(validate=True)
    assert any("constructor" in str(layer) for layer in [*spec["layer"], spec["datasets"]])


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
    ],
)
def test_a_wrong_option_says_how_to_mend_it(options, message):
    with pytest.raises(tw.InputError, match=message):
        tw.plot(of_rates([1, 2, 3]), **options)
