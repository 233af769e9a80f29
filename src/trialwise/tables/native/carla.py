"""Results of the CARLA leaderboard, versions 1 and 2, and of Bench2Drive."""

import re
from typing import Any

import polars as pl

from trialwise.options import Options
from trialwise.tables.native.record import Native

_LABELS = {"scenario_name": "scenario_name", "town_name": "town", "weather_id": "weather_id"}
_META = ("route_length", "duration_game", "duration_system")
_REPETITION = re.compile(r"_rep\d+$")
_LEAST_KM = 0.001


def read(results: dict[str, Any], options: Options) -> Native | None:
    """A route a row, with each kind of infraction as a count."""
    if "_checkpoint" not in results:
        return None
    records = results["_checkpoint"]["records"]
    routes = [_route(record) for record in records if record["status"] != "Started"]
    defaults: dict[str, Any] = {
        "maximize": ("score_composed", "success"),
        "minimize": ("collisions per km",),
        "scenario": ("route_id",),
    }
    if any(route["route_id"].removesuffix("_rep0") != route["route"] for route in routes):
        defaults["cluster"] = ("route",)
    notes = [
        f"{record['route_id']} was started but never finished, so it is left out. Run it again."
        for record in records
        if record["status"] == "Started"
    ]
    progress = results["_checkpoint"].get("progress") or (0, 0)
    flags = ["--planned ROUTES"] * (not options.planned)
    flags += ['--missing "score_composed=0" --missing "success=0"'] * (not options.missing)
    if len(routes) < int(progress[-1]) and flags:
        notes.append(
            "Some planned routes have no result. The CARLA leaderboard scores those as zero: to "
            f"do the same, add {' '.join(flags)}."
        )
    frame = pl.DataFrame(routes, infer_schema_length=None)
    labels = [pl.col(name).cast(pl.String) for name in _LABELS.values() if routes]
    return Native(frame.with_columns(labels), defaults, tuple(notes))


def _route(record: dict[str, Any]) -> dict[str, Any]:
    counts = {kind: len(events) for kind, events in record["infractions"].items()}
    scores = {name: float(score) for name, score in record["scores"].items()}
    meta = {name: float(record["meta"].get(name, "nan")) for name in _META}
    km = meta["route_length"] / 1000 * scores["score_route"] / 100
    clean = not any(count for kind, count in counts.items() if kind != "min_speed_infractions")
    return {
        "route_id": str(record["route_id"]),
        "route": _REPETITION.sub("", str(record["route_id"])),
        **{column: record.get(key) for key, column in _LABELS.items()},
        "status": record["status"],
        "success": clean and record["status"] in ("Completed", "Perfect"),
        **scores,
        **meta,
        # A car that is hit before it moves still needs some exposure for the event to count in.
        "km": max(km, _LEAST_KM) if any(counts.values()) else km,
        "collisions": sum(count for kind, count in counts.items() if kind.startswith("collisions")),
        **counts,
    }
