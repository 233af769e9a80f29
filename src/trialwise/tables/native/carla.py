"""Results of the CARLA leaderboard, versions 1 and 2, and of Bench2Drive."""

import math
import re
import unicodedata
from collections.abc import Sequence
from typing import Any

import polars as pl

from trialwise.options import Options
from trialwise.tables.native.record import Native, json_with
from trialwise.tables.read.text import File
from trialwise.words import listing

_LABELS = {"scenario_name": "scenario_name", "town_name": "town", "weather_id": "weather_id"}
_META = ("route_length", "duration_game", "duration_system")
_REPETITION = re.compile(r"_rep\d+$")
_LEAST_KM = 0.001
"""A car that is hit before it moves still needs some exposure for the event to count in."""
_ROUNDING = 1.02
"""How far above the number of routes a count implied by rounded totals may lie."""
_CRASHED = "failed - simulation crashed"
"""The simulator's fault, unlike "Agent crashed"."""


def read(file: File, options: Options) -> Native | None:
    """A route a row, with each kind of infraction as a count."""
    if (results := json_with(file, "_checkpoint")) is None:
        return None
    records = results["_checkpoint"]["records"]
    routes = [_route(record) for record in records if _status(record) != "started"]
    defaults: dict[str, Any] = {
        "maximize": ("score_composed", "success"),
        "minimize": ("collisions per km",),
        "scenario": ("route_id",),
    }
    if any(route["route_id"].removesuffix("_rep0") != route["route"] for route in routes):
        defaults["cluster"] = ("route",)
    frame = pl.DataFrame(routes, infer_schema_length=None)
    labels = [pl.col(name).cast(pl.String) for name in _LABELS.values() if routes]

    def gives_way(names: Sequence[str]) -> bool:
        """Bench2Drive merges the routes' files into one beside them."""
        return file.name.endswith("merged.json") and len(names) > 1

    lacks = _absent(file, results, routes, options)
    started = tuple(
        f"{record['route_id']} was started but never finished, so it is left out. Run it again."
        for record in records
        if _status(record) == "started"
    )
    notes, incomplete = (started, lacks) if options.planned else ((), started + lacks)
    return Native(
        frame.with_columns(labels), defaults, notes, incomplete, _crashed(file, routes), gives_way
    )


def _absent(
    file: File, results: dict[str, Any], routes: list[dict[str, Any]], options: Options
) -> tuple[str, ...]:
    """The file's own totals show how many routes there should be. `planned` takes their place."""
    planned = [int((results["_checkpoint"].get("progress") or [0])[-1])]
    for total, column in (("driving score", "score_composed"), ("success rate", "success")):
        # Bench2Drive divides by the number of routes planned, however many were driven.
        summed = math.fsum(route[column] for route in routes if (route[column] or 0) > 0)
        if summed and float(results.get(total) or 0) > 0:
            implied = summed / float(results[total])
            planned += [round(implied)] * (implied > _ROUNDING * len(routes))
    if not routes or max(planned) <= max(len(routes), options.planned or 0):
        return ()
    return (
        f"{file.name} has {len(routes):,} routes, but its own totals are over {max(planned):,}. "
        "Run the rest. To score them as zero, as the leaderboard does, add "
        f"`planned={max(planned)}` and `missing={{'score_composed': 0, 'success': 0}}`.",
    )


def _crashed(file: File, routes: list[dict[str, Any]]) -> tuple[str, ...]:
    crashed = [route["route_id"] for route in routes if _status(route) == _CRASHED]
    if not crashed:
        return ()
    return (
        f"The simulator crashed on {len(crashed):,} of the routes in {file.name} "
        f"({listing(crashed, most=2)}), so they have no result. Run them again, or say what they "
        "are worth with `missing`.",
    )


def _status(record: dict[str, Any]) -> str:
    if not record["status"]:
        raise ValueError(f"{record['route_id']} has no status")
    return unicodedata.normalize("NFKC", record["status"]).casefold().strip(" .")


def _number(value: Any) -> float:
    return math.nan if value is None else float(value)


def _route(record: dict[str, Any]) -> dict[str, Any]:
    counts = {kind: len(events) for kind, events in record["infractions"].items()}
    scores = {name: _number(score) for name, score in record["scores"].items()}
    meta = {name: _number(record["meta"].get(name)) for name in _META}
    km = meta["route_length"] / 1000 * scores["score_route"] / 100
    clean = not any(count for kind, count in counts.items() if kind != "min_speed_infractions")
    labels = {
        "route_id": str(record["route_id"]),
        "route": _REPETITION.sub("", str(record["route_id"])),
        **{column: record.get(key) for key, column in _LABELS.items()},
        "status": record["status"],
    }
    outcomes = {
        "success": clean and _status(record) in ("completed", "perfect"),
        **scores,
        **meta,
        "km": max(km, _LEAST_KM) if any(counts.values()) else km,
        "collisions": sum(count for kind, count in counts.items() if kind.startswith("collisions")),
        **counts,
    }
    return labels | (dict.fromkeys(outcomes) if _status(record) == _CRASHED else outcomes)
