"""A report is made to be passed on."""

import polars as pl
import pytest

import trialwise as tw
from trialwise.tables.sharing import shareable_link, shareable_text

SIGNED = "https://ann:hunter2@clips.example/7.mp4?X-Amz-Signature=abc#key"


@pytest.mark.parametrize(
    ("link", "shown"),
    [
        (SIGNED, "https://clips.example/7.mp4"),
        ("s3://key:se/cret@bucket/7.mp4", "(a malformed address)"),
        ("http://[::1]:8000/7.mp4", "http://[::1]:8000/7.mp4"),
        ("/home/ann/clips/7.mp4", "7.mp4"),
        ("file:///home/ann/7.mp4", "7.mp4"),
        ("C:\\Users\\ann\\7.mp4", "7.mp4"),
        ("clips/7.mp4?token=abc", "clips/7.mp4"),
        ("clips/7.mp4", "clips/7.mp4"),
    ],
)
def test_links(link, shown):
    assert shareable_link(link) == shown


def test_an_error_message_keeps_its_sense():
    text = f"OSError: '/home/ann/maps/a.xodr' at 3 m/s, 1/2 done; see {SIGNED}"
    shown = "OSError: 'a.xodr' at 3 m/s, 1/2 done; see https://clips.example/7.mp4"
    assert shareable_text(text) == shown


def test_no_report_holds_a_secret_or_an_absolute_path(tmp_path):
    folder = tmp_path / "private" / "runs"
    for name in ("a", "b", "_old"):
        (folder / name).mkdir(parents=True)
        frame = {"game": "x", "score": [0.5, 2, 3], "id": [f"{SIGNED[:-4]}{i}" for i in range(3)]}
        frame |= {"video": SIGNED, "log": str(folder / "7.log")}
        pl.DataFrame(frame).write_csv(folder / name / "eval.csv")
    (scales := tmp_path / "private" / "scales.csv").write_text("game,zero,one\nx,0,1\n")
    asked = {"maximize": "score", "task": "game", "normalize": scales}
    analysis = tw.analyze(folder, **asked)
    assert analysis.worst["row"][0] == "runs/a/eval.csv:2"
    assert analysis.worst["links"][0].to_list()[-2:] == ["https://clips.example/7.mp4", "7.log"]
    saved = [tmp_path / f"report.{kind}" for kind in ("json", "md", "txt")]
    tw.report(analysis).save(*saved)
    for text in (path.read_text() for path in saved):
        assert not any(secret in text for secret in ("private", "hunter2", "Signature"))
    assert SIGNED in tw.analyze(folder, links="video", **asked).worst["links"][0]


def drive(settings, scenario, rng):
    if scenario["map"].endswith("void.xodr"):
        raise FileNotFoundError(scenario["map"])
    return {"crash": scenario["map"].endswith("ice.xodr")}


def test_a_runs_rules_and_errors_hold_no_absolute_path(write):
    maps = [f"/srv/private/{name}.xodr" for name in ["dry", "wet", "ice"] * 60 + ["void"]]
    tw.run(drive, {"a": {}}, {"map": maps}, out="runs", workers=1, progress=False)
    analysis = tw.analyze("runs", minimize="crash")
    assert analysis.failures["rule"].to_list() == ["map == ice.xodr"]
    assert "void.xodr" in analysis.provenance["incomplete"][0]
    assert "private" not in analysis.to_json()
