import json
import os
import shutil
import socket
import subprocess
import sys

import numpy as np
import pytest

import teduo_gym
from teduo_gym.agents.teduo.labels import Labels
from teduo_gym.agents.teduo.solvers.tabular import Paths
from teduo_gym.datasets import Transitions, collect
from teduo_gym.runs.folder import RunFolder


@pytest.fixture
def cluster(monkeypatch, tmp_path):
    # Without this file Ray asks cloud metadata services where it runs, even with usage statistics off.
    (tmp_path / "ray_bootstrap_config.yaml").write_text("{}")
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("RAY_USAGE_STATS_ENABLED", "0")
    monkeypatch.setenv("RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER", "0")  # on any system, this binds Ray to loopback
    import ray

    started = ray.init("local", num_cpus=2, include_dashboard=False, object_store_memory=200_000_000)
    assert started.address_info["node_ip_address"] == "127.0.0.1"
    yield started.address_info["address"]
    ray.shutdown()


def test_ray_gives_the_same_results_as_one_process(cluster, tiny_run):
    folder = RunFolder(tiny_run)
    data, labels = Transitions.load(folder.data), Labels.load(folder.labels)

    def work(workers):
        return (
            collect(transitions=1500, workers=workers).digest(),
            Paths.solve(data, labels, 300, seed=0, workers=workers).rows.tolist(),
            teduo_gym.evaluate(folder.planner, goals="train", episodes=60, max_steps=30, workers=workers),
        )

    assert work(cluster) == work(1)


def test_finetuning_runs_in_two_processes_under_accelerate(tiny_run, tmp_path):
    folder = RunFolder(
        shutil.copytree(
            tiny_run, tmp_path / "run", ignore=shutil.ignore_patterns("agent", "episodes", "results.*")
        )
    )
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    launch = [
        sys.executable,
        "-m",
        "accelerate.commands.launch",
        "--multi_gpu",
        "--num_processes=2",
        f"--main_process_port={port}",
    ]
    env = {**os.environ, "CUDA_VISIBLE_DEVICES": "", "GLOO_SOCKET_IFNAME": "lo", "OMP_NUM_THREADS": "1"}
    subprocess.run(
        [*launch, "-m", "teduo_gym.cli", "finetune", f"--out={folder.root}"], env=env, check=True, timeout=600
    )
    together, alone = (json.loads(f.training.read_text()) for f in (folder, RunFolder(tiny_run)))
    assert together["processes"] == 2
    assert together["validation_losses"][-1] < together["validation_losses"][0]
    assert np.isclose(together["validation_losses"][-1], alone["validation_losses"][-1], rtol=0.5)
    assert teduo_gym.evaluate(folder.root, episodes=1, max_steps=3).score().episodes == 4
