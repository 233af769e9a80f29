"""LeRobot's eval_info.json, in its layout by task and in its older layout by episode."""

from collections.abc import Iterator
from typing import Any

import polars as pl

from trialwise.options import Options
from trialwise.tables.native.record import Native, json_with
from trialwise.tables.read.text import File

_SCHEMA = pl.Schema(
    {
        "task": pl.String(),
        "task_group": pl.String(),
        "episode": pl.Int64(),
        "seed": pl.Int64(),
        "success": pl.Float64(),
        "sum_reward": pl.Float64(),
        "max_reward": pl.Float64(),
        "video": pl.String(),
    }
)


def read(file: File, options: Options) -> Native | None:
    """An episode a row, with the same columns for either layout."""
    if (results := json_with(file, "per_task", "per_episode")) is None:
        return None
    defaults: dict[str, Any] = {"maximize": ("success",)}
    if _holds(results.get("per_task"), "metrics"):
        episodes = [episode for task in results["per_task"] for episode in _of_task(task)]
        defaults["task"] = ("task",)
    elif _holds(results.get("per_episode"), "sum_reward"):
        episodes = list(_of_run(results))
    else:
        return None
    frame = pl.DataFrame(episodes, schema=_SCHEMA).fill_nan(None)
    notes = (
        "These LeRobot results record each episode's seed. If every policy ran the same seeds, "
        "`scenario='seed'` compares them in pairs, which is more precise.",
    )
    could_pair = frame["seed"].count() and not options.scenario
    return Native(frame, defaults, notes if could_pair else ())


def _holds(records: Any, key: str) -> bool:
    return isinstance(records, list) and all(isinstance(r, dict) and key in r for r in records[:1])


def _of_task(task: dict[str, Any]) -> Iterator[dict[str, Any]]:
    metrics = task["metrics"]
    videos = dict(enumerate(metrics.get("video_paths") or ()))
    outcomes = [metrics[name] for name in ("successes", "sum_rewards", "max_rewards")]
    if len(set(map(len, outcomes))) > 1:
        raise ValueError(f"task {task['task_id']} has more or fewer successes than rewards")
    for episode, (success, total, best) in enumerate(zip(*outcomes, strict=True)):
        yield {
            "task": f"{task['task_group']} {task['task_id']}",
            "task_group": task["task_group"],
            "episode": episode,
            "success": success,
            "sum_reward": total,
            "max_reward": best,
            "video": videos.get(episode),
        }


def _of_run(results: dict[str, Any]) -> Iterator[dict[str, Any]]:
    videos = dict(enumerate(results.get("video_paths") or ()))
    for index, record in enumerate(results["per_episode"]):
        # Evaluations on a real robot gave each episode's success as 0 or 100.
        success = record["pc_success"] / 100 if "pc_success" in record else record["success"]
        episode = record.get("episode_ix", index)
        yield {**record, "episode": episode, "success": success, "video": videos.get(episode)}
