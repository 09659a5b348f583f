"""Running many tasks on one set of faces: in this process, in several, or on a cluster."""

from __future__ import annotations

import os
import sys
import time
from collections.abc import Callable, Generator, Iterable, Mapping, Sequence
from contextlib import closing, suppress
from pathlib import Path
from threading import Thread
from typing import Any, TypeVar

import joblib
import psutil
from tqdm.auto import tqdm

from odvlab.datasets.faceset import FaceSet
from odvlab.environment import Environment
from odvlab.evaluation import checkpoints

Result = TypeVar("Result")
Tasks = Mapping[int, Sequence[Any]]
Finished = Generator[tuple[int, Any], None, None]

# A worker process takes a few seconds to import everything, which a shorter job cannot win back.
_SECONDS_WORTH_PROCESSES = 15.0


def run_tasks(
    function: Callable[..., Result],
    faces: FaceSet,
    tasks: Iterable[Sequence[Any]],
    description: str = "tasks",
    *,
    n_jobs: int | None = None,
    scheduler: str | None = None,
    on_result: Callable[[int, Result], None] | None = None,
) -> list[Result]:
    """`[function(faces, *task) for task in tasks]`, in parallel and with progress.

    Parameters
    ----------
    function, faces, tasks
    description : str
        Names the progress bar, and the line written to the file ODVLAB_PROGRESS if that is set.
    n_jobs : int, optional
        The number of processes, or -1 for all cores. By default the tasks start in this process, and move to
        one for each core (or ODVLAB_JOBS) only if the job turns out long.
    scheduler : str, optional
        The address of a dask.distributed scheduler to run on. By default ODVLAB_SCHEDULER.
    on_result : function, optional
        Gets each task's position and result as soon as it ends.

    Examples
    --------
    >>> import odvlab
    >>> run_tasks(lambda faces, image: str(faces.people[image]), odvlab.load_faces("orl"), [(0,), (10,)])
    ['s1', 's2']
    """
    if n_jobs == 0:
        raise ValueError("n_jobs must be a number of processes, or -1 for all cores, got 0.")
    pending, environment = dict(enumerate(tasks)), Environment.read()
    if pending and (address := scheduler or environment.scheduler):
        finished = _run_on_cluster(function, faces, pending, address)
    elif n_jobs is None:
        finished = _run_as_needed(function, faces, pending, environment)
    else:
        finished = _run_in_processes(function, faces, pending, n_jobs, environment.threads)

    # Only a terminal or a live Jupyter session shows a bar, so that none ends up in a stored notebook.
    watched = not environment.progress and (environment.in_jupyter or sys.stderr.isatty())
    results = {}
    bar = tqdm(desc=description, total=len(pending), leave=False, delay=1, disable=not watched)
    with bar, closing(finished):
        for position, result in finished:
            results[position] = result
            if on_result:
                on_result(position, result)
            bar.update()
            if environment.progress:
                line = f"{description} {len(results)}/{len(pending)}\n"
                Path(environment.progress).write_text(line, encoding="utf-8")
    return [results[position] for position in pending]


def _run_as_needed(
    function: Callable[..., Any], faces: FaceSet, tasks: Tasks, environment: Environment
) -> Finished:
    left, start = dict(tasks), time.perf_counter()
    for done, position in enumerate(tasks, start=1):
        yield position, function(faces, *left.pop(position))
        elapsed = time.perf_counter() - start
        # The first second says little, as it holds the imports.
        if elapsed > 1 and elapsed / done * len(left) > _SECONDS_WORTH_PROCESSES:
            jobs = environment.jobs or environment.threads
            yield from _run_in_processes(function, faces, left, jobs, environment.threads)
            return


def _run_in_processes(
    function: Callable[..., Any], faces: FaceSet, tasks: Tasks, n_jobs: int, threads: int
) -> Finished:
    jobs = min(joblib.effective_n_jobs(n_jobs), len(tasks))
    if jobs <= 1:
        yield from ((position, function(faces, *task)) for position, task in tasks.items())
        return
    watch = {"initializer": _exit_with, "initargs": (os.getpid(),)}
    with joblib.parallel_config("loky", inner_max_num_threads=max(1, threads // jobs), **watch):
        # One task a batch, so that each is kept as soon as it ends. The images are memory-mapped once.
        parallel = joblib.Parallel(jobs, return_as="generator_unordered", batch_size=1, mmap_mode="c")
    yield from parallel(
        joblib.delayed(_Call(position, function, tasks[position]))(faces) for position in tasks
    )


def _run_on_cluster(function: Callable[..., Any], faces: FaceSet, tasks: Tasks, address: str) -> Finished:
    try:
        from distributed import Client
    except ModuleNotFoundError as error:
        raise ModuleNotFoundError(
            'A scheduler needs dask. In the odvlab checkout, run: pip install ".[dask]"'
        ) from error
    with Client(address) as client:
        # Every worker gets the images once, so they outlive the loss of any but the last.
        with joblib.parallel_config("dask", client=client, scatter=[faces]):
            parallel = joblib.Parallel(-1, return_as="generator_unordered", batch_size=1)
        code = checkpoints.CODE_AT_IMPORT
        yield from parallel(joblib.delayed(_Call(at, function, tasks[at], code))(faces) for at in tasks)


class _Call:
    """A task that tells its position with its result. On a cluster it insists on the sender's `code`."""

    def __init__(
        self, position: int, function: Callable[..., Any], task: Sequence[Any], code: str = ""
    ) -> None:
        self.position, self.function, self.task, self.code = position, function, task, code

    def __call__(self, faces: FaceSet) -> tuple[int, Any]:
        if self.code not in ("", checkpoints.CODE_AT_IMPORT):
            raise RuntimeError(
                "A worker runs other odvlab code than this process. "
                "Install the same version on both, and restart them."
            )
        return self.position, self.function(faces, *self.task)


def _exit_with(parent: int) -> None:
    """End this worker when its parent ends, however that happens."""

    def watch() -> None:
        with suppress(psutil.NoSuchProcess):
            process = psutil.Process(parent)
            while process.is_running() and process.status() != psutil.STATUS_ZOMBIE:
                time.sleep(0.5)
        os._exit(1)

    Thread(target=watch, daemon=True).start()
