"""A real scheduler and workers, on loopback and in a folder where the simulator is not."""

import json
import os
import socket
from contextlib import ExitStack

import dask
import distributed
import pytest
from polars.testing import assert_frame_equal

import trialwise as tw
from tests.runs.support import (
    SIMULATOR,
    check_unruly_command,
    check_unruly_function,
    run_here,
    started,
    trials,
    wait_for,
)
from trialwise.runs import cluster

LOOPBACK = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
GRID = {"gain": [1, 2]}


def test_a_cluster_gives_the_local_table_even_if_a_worker_is_killed(tmp_path):
    home, remote = tmp_path / "home", tmp_path / "remote"
    home.mkdir()
    remote.mkdir()
    (home / "sim.py").write_text(SIMULATOR)
    (remote / "slow").touch()
    exec(SIMULATOR, sim := {})
    local = run_here(sim["noisy"], GRID, 100, tmp_path / "local")

    with ExitStack() as stack:

        def start(*command, cwd=remote):
            return stack.enter_context(started(*command, cwd=cwd))

        card = remote / "scheduler.json"
        scheduler = start("dask", "scheduler", *LOOPBACK, "--port", 0, "--scheduler-file", card)
        alone = ["--no-nanny", "--nthreads", 1, "--local-directory", remote]
        workers = [
            start("dask", "worker", *LOOPBACK, *alone, "--scheduler-file", card) for _ in "ab"
        ]
        wait_for(lambda: card.exists() and card.read_text().endswith("}"))
        address = json.loads(card.read_text())["address"]
        client = stack.enter_context(distributed.Client(address))
        client.wait_for_workers(2, timeout=90)

        tw.run(sim["noisy"], GRID, 100, out=tmp_path / "client", scheduler=client, progress=False)
        assert_frame_equal(trials(tmp_path / "client"), local)
        assert client.status == "running"

        command = f"trialwise run sim:slow --grid gain=1,2 --scheduler {address}".split()
        run = start(*command, "--scenarios", 100, "--out", "runs", cwd=home)
        log = remote / "calls.log"
        wait_for(lambda: log.exists() and log.read_text().split().count(str(workers[0].pid)) > 30)
        assert run.poll() is None
        workers[0].kill()
        assert run.wait(90) == 0
        assert_frame_equal(trials(home / "runs"), local)

        client.close()
        run = start(*command, "--scenarios", 9000, "--out", "runs", cwd=home)
        wait_for(lambda: len(log.read_text().split()) > 260)
        scheduler.kill()
        assert run.wait(90) == 2


def on_loopback(**options):
    return distributed.LocalCluster(
        host="127.0.0.1",
        dashboard_address=None,
        worker_dashboard_address=None,
        threads_per_worker=1,
        **options,
    )


def test_an_adaptive_cluster_starts_from_nothing_and_faults_cost_their_own_trial(tmp_path):
    def fatal(settings, scenario, rng):
        return os._exit(1) if scenario == 1 else {"x": scenario}

    with (
        dask.config.set({"distributed.scheduler.allowed-failures": 0}),
        on_loopback(n_workers=0) as empty,
    ):
        empty.adapt(minimum=0, maximum=1, interval="0.1s", wait_count=1000)
        there = {"scheduler": empty.scheduler_address, "workers": None}
        check_unruly_command(tmp_path, **there)
        check_unruly_function(tmp_path, **there)
        table = run_here(fatal, ["a"], 4, tmp_path / "fatal", **there)
        assert table["x"].to_list() == [0, None, 2, 3]


def test_a_simulator_that_kills_every_worker_ends_the_run(tmp_path, monkeypatch):
    monkeypatch.setattr(cluster, "RESTART_SECONDS", 0)
    with on_loopback(n_workers=0) as empty:
        address = empty.scheduler_address
        with (
            started("dask", "worker", address, *LOOPBACK, "--no-nanny", cwd=tmp_path),
            pytest.raises(tw.InputError, match="Every Dask worker died"),
        ):
            tw.run(lambda *_: os._exit(1), GRID, 99, out=tmp_path / "runs", scheduler=address)


def test_an_address_where_no_scheduler_listens(tmp_path):
    with socket.socket() as ours, dask.config.set({"distributed.comm.timeouts.connect": 0.2}):
        ours.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{ours.getsockname()[1]}"
        with pytest.raises(tw.InputError, match="No Dask scheduler answers"):
            tw.run(print, GRID, 1, out=tmp_path / "runs", scheduler=address)
    assert not (tmp_path / "runs").exists()
