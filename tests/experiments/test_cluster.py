import os
import signal
import socket
from dataclasses import dataclass

import numpy as np
import pytest
from distributed import Client, LocalCluster

import nexting as nx
from nexting import tasks
from nexting.cli import run
from nexting.errors import InputError

RULES = nx.grid(nx.IDBD, meta_step_size=[0.001, 0.01, 5.0])


@pytest.fixture(scope="module")
def cluster():
    nx.sweep(tasks.SignFlips(), RULES, steps=10, seeds=1)  # compiled once here, not in each worker
    with LocalCluster(
        n_workers=2,
        threads_per_worker=1,
        host="127.0.0.1",
        dashboard_address=None,
        scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
    ) as started:
        yield started


@pytest.mark.usefixtures("no_figures", "own_rule")
def test_the_command_runs_on_a_scheduler(cluster, tmp_path, monkeypatch):
    spec = tmp_path / "spec.toml"
    rules = '[{name = "IDBD"}, {name = "own_delta:Delta"}]'  # which the workers cannot import
    spec.write_text(f'steps = 500\nseeds = 4\ntask.name = "SignFlips"\nrules = {rules}')
    assert run(["sweep", str(spec), "--out", str(tmp_path / "here")]) == 0
    monkeypatch.setattr("nexting.experiments.numba_backend._run_seeds", None)  # not in the workers
    address = cluster.scheduler_address
    assert run(["sweep", str(spec), "--out", str(tmp_path / "there"), "--scheduler", address]) == 0
    assert (tmp_path / "there/runs.csv").read_text() == (tmp_path / "here/runs.csv").read_text()


def test_a_worker_killed_mid_sweep_changes_no_result(cluster, tmp_path):
    tester = os.getpid()

    @dataclass(frozen=True, kw_only=True)
    class Fatal(tasks.SignFlips):
        """The first worker to reach seed 5 kills itself, with that seed's runs in hand."""

        def stream(self, seed):
            if seed == 5 and os.getpid() != tester and not (tmp_path / "killed").exists():
                (tmp_path / "killed").write_text(str(os.getpid()))
                os.kill(os.getpid(), signal.SIGKILL)
            return super().stream(seed)

    with Client(cluster, set_as_default=False) as client:
        workers = client.run(os.getpid).values()
        spread = nx.sweep(Fatal(), RULES, steps=10_000, seeds=12, client=client)
        assert client.status == "running"
    assert int((tmp_path / "killed").read_text()) in workers
    local = nx.sweep(tasks.SignFlips(), RULES, steps=10_000, seeds=12)
    np.testing.assert_array_equal(spread.records, local.records)


def test_a_scheduler_that_does_not_answer_is_named(monkeypatch):
    monkeypatch.setattr("nexting.experiments.executors.CONNECT_SECONDS", 0.2)
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{deaf.getsockname()[1]}"
        with pytest.raises(InputError, match=f"Cannot reach a Dask scheduler at {address}"):
            nx.sweep(tasks.SignFlips(), RULES, steps=10, client=address)
