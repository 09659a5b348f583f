"""WarpedODV beside OpenCV's LBPH, and beside its closest rival, Fisherfaces on the same features."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from sklearn.pipeline import make_pipeline

from benchmarks.peers import LBPH
from benchmarks.timing import Ratio, Workload, best_time, workloads
from odvlab import Fisherfaces, LocalGradients, WarpedODV

# LBPH takes probes one by one, so a few give its time for each.
LBPH_PROBES = 30
BATCH = 1000
NO_TARGETS = (None, None, None)

Costs = tuple[float, float, float]


def run(data: Path | None) -> Iterator[Ratio]:
    for workload in workloads(data):
        name, ours = workload.name, costs(WarpedODV(), workload, BATCH)
        targets = (None, 5, 3) if name in ("feret", "pie", "ar") else NO_TARGETS
        yield from ratios(
            "WarpedODV", name, "OpenCV LBPH", ours, costs(LBPH(), workload, LBPH_PROBES), targets
        )
        rival = costs(make_pipeline(LocalGradients(), Fisherfaces()), workload, BATCH)
        yield from ratios("WarpedODV", name, "Fisherfaces on gradients", ours, rival, NO_TARGETS)


def ratios(
    method: str, data: str, against: str, ours: Costs, theirs: Costs, targets: tuple[float | None, ...]
) -> Iterator[Ratio]:
    """A row for each of the three `costs`."""
    works = {
        f"`{method}.fit`": "s",
        f"`{method}`, per probe in a batch": "ms",
        f"`{method}`, one probe alone": "ms",
    }
    for (work, unit), *row in zip(works.items(), ours, theirs, targets, strict=True):
        yield Ratio(work, data, against, *row, unit)


def costs(model: Any, workload: Workload, batch_size: int) -> Costs:
    """The seconds to fit, and the milliseconds for each probe of a batch and for one probe alone."""
    batch = workload.probes[:batch_size]
    return (
        best_time(lambda: model.fit(workload.gallery, workload.people), 1),
        1000 * best_time(lambda: model.predict(batch)) / len(batch),
        1000 * best_time(lambda: model.predict(batch[:1])),
    )
