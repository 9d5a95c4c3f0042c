"""One way to spread independent jobs over processes."""

import multiprocessing
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager
from typing import Any

Map = Callable[[Callable[[Any], Any], Iterable[Any]], Iterator[Any]]


@contextmanager
def pool(workers: int) -> Iterator[Map]:
    """A `map` that keeps the order of its inputs, so results do not depend on `workers`."""
    if workers <= 1:
        yield map
        return
    # Forking a process that has used torch's threads can hang, so workers are spawned.
    executor = ProcessPoolExecutor(workers, multiprocessing.get_context("spawn"))
    try:
        yield executor.map
    finally:
        executor.shutdown(cancel_futures=True)
