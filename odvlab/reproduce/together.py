"""Several notebooks at once, each on its share of the cores."""

import os
from collections.abc import Callable, Generator, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from contextlib import contextmanager, suppress
from typing import TypeVar

import psutil

from odvlab.environment import Environment

Item = TypeVar("Item")
Result = TypeVar("Result")


def side_by_side(
    run: Callable[[Item], Result], items: Sequence[Item]
) -> Generator[tuple[Item, Result], None, None]:
    """Call `run`, which starts a kernel, on each item. Yield the item and its result as soon as it ends.

    A notebook on bundled faces spends most of its time on one core, in imports, tables and drawing.
    """
    settings = Environment.read()
    cores = settings.threads if settings.jobs is None or settings.jobs < 1 else settings.jobs
    jobs = min(cores, len(items))
    if jobs < 2:
        yield from ((item, run(item)) for item in items)
        return
    share = {"OMP_NUM_THREADS": max(1, settings.threads // jobs), "ODVLAB_JOBS": 1}
    others = psutil.Process().children()
    with environment(share), ThreadPoolExecutor(jobs) as pool:
        # The later notebooks take longest, so they start first.
        started = {pool.submit(run, item): item for item in reversed(items)}
        try:
            yield from ((started[future], future.result()) for future in as_completed(started))
        except BaseException:  # A thread cannot be interrupted, but it ends with its kernel.
            pool.shutdown(wait=False, cancel_futures=True)
            for kernel in set(psutil.Process().children()).difference(others):
                with suppress(psutil.NoSuchProcess):
                    kernel.kill()
            raise


@contextmanager
def environment(variables: Mapping[str, object]) -> Iterator[None]:
    """Pass settings to the kernels started inside the block. A value of None sets nothing."""
    before = dict(os.environ)
    os.environ.update({name: str(value) for name, value in variables.items() if value is not None})
    try:
        yield
    finally:
        os.environ.clear()
        os.environ.update(before)
