"""One way to spread independent jobs: in this process, over several, or over a Ray cluster."""

import multiprocessing
import os
import re
import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ProcessPoolExecutor
from contextlib import contextmanager
from typing import Any

from threadpoolctl import threadpool_limits

from teduo_gym.core.errors import ConfigError
from teduo_gym.core.extras import require

Workers = int | str
"""A number of processes on this machine, or a Ray cluster's address, such as "auto"."""
Map = Callable[[Callable[[Any], Any], Iterable[Any]], Iterator[Any]]
Start = Callable[[Callable[[], Any]], Future]


@contextmanager
def pool(workers: Workers) -> Iterator[Map]:
    """A `map` that keeps the order of its inputs, so results do not depend on `workers`."""
    if isinstance(workers, str):
        yield _ray_map(cluster_address(workers))
    elif workers <= 1:
        yield map
    else:
        with _processes(workers) as executor:
            yield executor.map


@contextmanager
def helper(is_apart: bool) -> Iterator[Start]:
    """Starts jobs in one other process, while this one goes on. Unless `is_apart`, each is done here, at once."""
    if is_apart:
        with _processes(1) as executor:
            yield executor.submit
    else:
        yield _do_now


def cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def cluster_address(address: str) -> str:
    """Given anything but a running cluster's address, Ray would start a head that listens beyond this machine."""
    if address == "auto":
        address = os.environ.get("RAY_ADDRESS") or address
    if address != "auto" and not re.fullmatch(r"(ray://)?[^/\s]+:\d+", address):
        raise ConfigError(
            f"{address!r} is not the address of a running Ray cluster, and teduo starts none. Start one with "
            "`ray start --head`, and give HOST:PORT or auto. To use this machine's cores, give --workers instead."
        )
    return address


def _do_now(job: Callable[[], Any]) -> Future:
    future: Future = Future()
    future.set_result(job())
    return future


@contextmanager
def _processes(count: int) -> Iterator[ProcessPoolExecutor]:
    """Forking a process that has used torch's threads can hang, so workers are spawned."""
    executor = ProcessPoolExecutor(count, multiprocessing.get_context("spawn"), _start_worker)
    try:
        yield executor
    finally:
        executor.shutdown(cancel_futures=True)


def _start_worker() -> None:
    """One thread for each worker, and no worker outlives a parent that was killed."""
    os.environ["OMP_NUM_THREADS"] = "1"
    threadpool_limits(1)  # NumPy is loaded already

    def follow_parent() -> None:
        if parent := multiprocessing.parent_process():
            parent.join()
            os._exit(1)

    threading.Thread(target=follow_parent, daemon=True).start()


def _ray_map(address: str) -> Map:
    os.environ.setdefault("RAY_USAGE_STATS_ENABLED", "0")
    ray = require("ray", "ray")
    if not ray.is_initialized():
        try:
            ray.init(address, include_dashboard=False, logging_level="error")
        except (ConnectionError, ValueError, RuntimeError) as error:
            raise ConfigError(
                f"Cannot join a Ray cluster at {address!r}: {error} Start one, or leave --ray out."
            ) from error
    call = ray.remote(lambda function, job: function(job))

    def ray_map(function: Callable[[Any], Any], jobs: Iterable[Any]) -> Iterator[Any]:
        shared = ray.put(function)  # it may carry a whole dataset, which each node should fetch once
        return map(ray.get, [call.remote(shared, job) for job in jobs])

    return ray_map
