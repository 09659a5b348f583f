"""Use of the machine: threads for loops of small problems, and a check that a job fits in memory."""

from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from threading import Lock
from typing import TypeVar

import psutil
from joblib import cpu_count
from threadpoolctl import ThreadpoolController

Item = TypeVar("Item")
Result = TypeVar("Result")

_threads_in_use = Lock()


@cache
def _pools() -> ThreadpoolController:
    return ThreadpoolController()


def map_threads(function: Callable[[Item], Result], items: Iterable[Item]) -> list[Result]:
    """Apply `function` to each item, with BLAS's threads given to the items instead.

    Small products run badly on several BLAS threads. Taking BLAS's own thread count means that a
    worker limited to one thread stays on one. Where BLAS does not tell it, as with Apple's Accelerate, the
    count is OpenMP's, or else that of the cores.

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
    # The BLAS limit can be global to the process, so only one caller at a time may set and restore it.
    if len(items) < 2 or not _threads_in_use.acquire(blocking=False):
        return [function(item) for item in items]
    try:
        blas = _pools().select(user_api="blas")
        libraries = blas.lib_controllers or _pools().lib_controllers
        threads = max((library.num_threads for library in libraries), default=0) or cpu_count()
        # Under MKL and OpenMP builds the limit belongs to one thread, so each worker sets it too.
        with (
            blas.limit(limits=1),
            ThreadPoolExecutor(threads, initializer=lambda: blas.limit(limits=1)) as pool,
        ):
            return list(pool.map(function, items))
    finally:
        _threads_in_use.release()


def available_memory() -> int:
    """Bytes that the machine has free for a new job. A container's own limit is not seen."""
    return psutil.virtual_memory().available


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
