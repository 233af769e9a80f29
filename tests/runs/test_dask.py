"""A real scheduler and workers, on loopback and in a folder where the simulator is not."""

import json
import socket
from contextlib import ExitStack

import dask
import distributed
import pytest
from polars.testing import assert_frame_equal

import trialwise as tw
from tests.runs.support import SIMULATOR, run_here, started, trials, wait_for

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


def test_an_address_where_no_scheduler_listens(tmp_path):
    with socket.socket() as ours, dask.config.set({"distributed.comm.timeouts.connect": 0.2}):
        ours.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{ours.getsockname()[1]}"
        with pytest.raises(tw.InputError, match="No Dask scheduler answers"):
            tw.run(print, GRID, 1, out=tmp_path / "runs", scheduler=address)
    assert not (tmp_path / "runs").exists()
