"""What the benchmarks share: the inputs, the stopwatch, and the ratio that each reports."""

import time
import tracemalloc
from collections.abc import Callable, Iterator, Sequence
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

import odvlab
from odvlab.evaluation.protocols import paper_protocol
from odvlab.linalg import Floats
from odvlab.reproduce.runs import find_databases


class Ratio(NamedTuple):
    """Our cost and a reference's, from one run.

    `target` is the least acceptable reference / ours: 100 means 100 times faster, and 0.5 at most twice as slow.
    """

    work: str
    data: str
    against: str
    ours: float
    reference: float
    target: float | None = None
    unit: str = "s"


class Workload(NamedTuple):
    """One split of one dataset: images (n, h, w) and their people."""

    name: str
    gallery: Floats
    people: NDArray[Any]
    probes: Floats
    probe_people: NDArray[Any]


def best_time(function: Callable[[], object], repeats: int = 3) -> float:
    """The shortest of `repeats` wall-clock times, in seconds."""
    times = []
    for _ in range(repeats):
        # Idle BLAS threads spin for a moment, which would slow whatever is timed next.
        time.sleep(0.15)
        started = time.perf_counter()
        function()
        times.append(time.perf_counter() - started)
    return min(times)


def peak_megabytes(function: Callable[[], object]) -> float:
    """The most memory held at once by the arrays that `function` makes."""
    tracemalloc.start()
    try:
        function()
        return tracemalloc.get_traced_memory()[1] / 1e6
    finally:
        tracemalloc.stop()


def workloads(data: Path | None, names: Sequence[str] = ("feret", "pie", "ar")) -> Iterator[Workload]:
    """ORL, then the databases `names` under the paper's protocols. Without `data`, rendered heads stand in."""
    yield _workload("orl", "orl")
    databases = find_databases(data) if data else {}
    for name in names:
        if name in databases:
            yield _workload(name, str(databases[name]))
    if not databases:
        yield _workload("rendered", "rendered")


@cache
def _workload(name: str, source: str) -> Workload:
    faces = odvlab.load_faces(source)
    split = paper_protocol(faces, repeats=1).split(faces)[0]
    images = faces.images.astype(np.float64, copy=False)
    gallery, probe = split.gallery, split.probe
    return Workload(name, images[gallery], faces.people[gallery], images[probe], faces.people[probe])
