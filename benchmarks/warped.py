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


def run(data: Path | None) -> Iterator[Ratio]:
    for workload in workloads(data):
        name = workload.name
        ours = costs(WarpedODV(), workload, BATCH)
        others = {
            "OpenCV LBPH": costs(LBPH(), workload, LBPH_PROBES),
            "Fisherfaces on gradients": costs(
                make_pipeline(LocalGradients(), Fisherfaces()), workload, BATCH
            ),
        }
        for other, theirs in others.items():
            target = 5 if other == "OpenCV LBPH" and name in ("feret", "pie", "ar") else None
            yield Ratio("`WarpedODV.fit`", name, other, ours[0], theirs[0])
            yield Ratio("`WarpedODV`, per probe in a batch", name, other, ours[1], theirs[1], target, "ms")
            yield Ratio("`WarpedODV`, one probe alone", name, other, ours[2], theirs[2], target and 3, "ms")


def costs(model: Any, workload: Workload, batch_size: int) -> tuple[float, float, float]:
    """The seconds to fit, and the milliseconds for each probe of a batch and for one probe alone."""
    batch = workload.probes[:batch_size]
    return (
        best_time(lambda: model.fit(workload.gallery, workload.people), 1),
        1000 * best_time(lambda: model.predict(batch)) / len(batch),
        1000 * best_time(lambda: model.predict(batch[:1])),
    )
