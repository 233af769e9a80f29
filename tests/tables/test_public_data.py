import polars as pl
import pytest

from trialwise.errors import InputError

DMV = {"candidate": "Manufacturer", "minimize": "Annual Total of Disengagements per ANNUAL TOTAL"}


def test_dmv(data, read, totals):
    table = read(data / "dmv/2023-mileage.csv", **DMV)
    found = totals(table)
    assert len(found) == 21
    assert found["Waymo LLC"] == pytest.approx((212, 3_669_962.4))
    assert found["APPLE INC."] == pytest.approx((3194, 452_743.9))
    assert found["CRUISE LLC"] == pytest.approx((0, 583_624.25))
    assert any("47 rows" in caveat and "Zoox" in caveat for caveat in table.caveats)
    with pytest.raises(InputError, match=r"2021-mileage.csv, line 4, column 'ANNUAL TOTAL': '830 "):
        read(data / "dmv/2021-mileage.csv", **DMV)


def test_sb3(data, totals):
    found = totals(f"{data}/sb3/*/0.monitor.csv", maximize="r")
    for name, mean, episodes in (("ppo", 242.1189, 369), ("dqn", 154.3816, 200)):
        assert found[name] == pytest.approx((mean * episodes, episodes))


def test_lerobot_needs_no_option(data, read, totals):
    successes = {"act": 2, "diffusion": 48, "smolvla": 0, "upstream": 131}
    assert totals(read(data / "lerobot")) == {name: (k, 200) for name, k in successes.items()}


def test_carla_equals_the_flattened_routes(data, read):
    table = read(data / "carla/raw")
    rows = table.rows()
    flat = pl.read_csv(data / "carla/trials.csv", infer_schema_length=None)
    both = rows.join(flat, left_on=["candidate", "scenario"], right_on=["policy", "route_id"])
    assert both.height == rows.height > 50
    assert both.select("y0", "y1").rows() == both.select("score_composed", "success").rows()
    assert any(f"No record in {64 - rows.height} files" in caveat for caveat in table.caveats)


def test_carla_score_counts_absent_routes_as_zero(data, read, totals):
    folder = data / "carla/raw/TFv6"
    total, _ = totals(read(folder))["all"]
    assert totals(folder, planned=220, missing="score_composed=0") == {"all": (total, 220)}
