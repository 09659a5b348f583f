"""Use of the machine: threads for loops of small problems, and a check that a job fits in memory."""

from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from math import inf
from threading import Lock
from typing import Any, TypeVar

import numpy as np
import psutil
from joblib import cpu_count
from numpy.typing import NDArray
from threadpoolctl import ThreadpoolController

Item = TypeVar("Item")
Result = TypeVar("Result")

_FEW_PROBES = 8
_ROWS_WORTH_A_THREAD = 256

_threads_in_use = Lock()


@cache
def _pools() -> ThreadpoolController:
    return ThreadpoolController()


def _thread_count() -> int:
    """BLAS's own count, so that a worker limited to one thread stays on one.

    Where BLAS does not tell it, as with Apple's Accelerate, the count is OpenMP's, or else that of the cores.
    """
    libraries = _pools().select(user_api="blas").lib_controllers or _pools().lib_controllers
    return max((library.num_threads for library in libraries), default=0) or cpu_count()


def map_threads(
    function: Callable[[Item], Result], items: Iterable[Item], probes: float = inf
) -> list[Result]:
    """Apply `function` to each item, with BLAS's threads given to the items instead.

    Small products run badly on several BLAS threads, and numpy's other work uses only one.

    Parameters
    ----------
    function : callable
        Takes one item.
    items : iterable
        The small problems.
    probes : int, optional
        How many probes each item scores. For a few, the threads would only wait for each other, so none start.

    Returns
    -------
    list
        The results, in the order of `items`.
    """
    items, threads = list(items), _thread_count()
    # The BLAS limit can be global to the process, so only one caller at a time may set and restore it.
    if min(len(items), threads) < 2 or probes <= _FEW_PROBES or not _threads_in_use.acquire(blocking=False):
        return [function(item) for item in items]
    try:
        blas = _pools().select(user_api="blas")
        # After a large product BLAS's idle threads spin for a moment, and the system counts their cores as
        # busy. Two spare workers fill them. Under MKL and OpenMP builds each worker must set the limit itself.
        with (
            blas.limit(limits=1),
            ThreadPoolExecutor(threads + 2, initializer=lambda: blas.limit(limits=1)) as pool,
        ):
            return list(pool.map(function, items))
    finally:
        _threads_in_use.release()


def map_rows(function: Callable[[NDArray[Any]], NDArray[Any]], rows: NDArray[Any]) -> NDArray[Any]:
    """Compute `function(rows)`, with a share of the rows for each thread if there are enough.

    Parameters
    ----------
    function : callable
        Gives a row for each row, whatever the others are.
    rows : ndarray of shape (n, ...)

    Returns
    -------
    ndarray of shape (n, ...)
    """
    threads = _thread_count()
    if threads == 1 or len(rows) < threads * _ROWS_WORTH_A_THREAD:
        return function(rows)
    return np.concatenate(map_threads(function, np.array_split(rows, threads)))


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
