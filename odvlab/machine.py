"""Use of the machine: threads for loops of small problems, and a check that a job fits in memory."""

from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from pathlib import Path
from threading import Lock
from typing import TypeVar

import psutil
from threadpoolctl import ThreadpoolController

Item = TypeVar("Item")
Result = TypeVar("Result")

_CONTAINER_LIMIT = Path("/sys/fs/cgroup/memory.max")
_threads_in_use = Lock()


@cache
def _blas() -> ThreadpoolController:
    return ThreadpoolController().select(user_api="blas")


def map_threads(function: Callable[[Item], Result], items: Iterable[Item]) -> list[Result]:
    """Apply `function` to each item, with BLAS's threads given to the items instead.

    Small products run badly on several BLAS threads. Taking BLAS's own thread count means that a
    worker limited to one thread stays on one.

    Parameters
    ----------
    function : callable
        Takes one item.
    items : iterable
        The small problems.

    Returns
    -------
    list
        The results, in the order of `items`.
    """
    items = list(items)
    # The BLAS limit is global to the process, so only one caller at a time may set and restore it.
    if len(items) < 2 or not _threads_in_use.acquire(blocking=False):
        return [function(item) for item in items]
    try:
        threads = max((library.num_threads for library in _blas().lib_controllers), default=1)
        with _blas().limit(limits=1), ThreadPoolExecutor(threads) as pool:
            return list(pool.map(function, items))
    finally:
        _threads_in_use.release()


def available_memory() -> int:
    """Bytes that a new job may use, within a container's limit if there is one."""
    free = psutil.virtual_memory().available
    limit = _CONTAINER_LIMIT.read_text().strip() if _CONTAINER_LIMIT.exists() else ""
    return min(free, int(limit)) if limit.isdigit() else free


def require_memory(needed: float, job: str) -> None:
    """Refuse `job` before it starts if it needs more bytes than are available.

    Parameters
    ----------
    needed : float
        An estimate of the job's peak memory, in bytes.
    job : str
        What to call the job in the error.

    Raises
    ------
    MemoryError
    """
    available = available_memory()
    if needed > available:
        raise MemoryError(
            f"{job} needs about {needed / 1e9:.1f} GB, but {available / 1e9:.1f} GB is available. "
            "Use fewer or smaller images."
        )
