"""MatchedPatches beside OpenCV's LBPH, with one picture of each person and with the whole gallery."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from benchmarks.peers import LBPH
from benchmarks.timing import Ratio, workloads
from benchmarks.warped import LBPH_PROBES, costs, ratios
from odvlab import MatchedPatches

BATCH = 200


def run(data: Path | None) -> Iterator[Ratio]:
    for whole in workloads(data):
        first = np.unique(whole.people, return_index=True)[1]
        single = whole._replace(gallery=whole.gallery[first], people=whole.people[first])
        for workload in (single, whole):
            name = f"{workload.name}, {len(first)} x {len(workload.people) // len(first)}"
            ours, theirs = costs(MatchedPatches(), workload, BATCH), costs(LBPH(), workload, LBPH_PROBES)
            target = 0.2 if len(first) >= 200 else None
            yield from ratios("MatchedPatches", name, "OpenCV LBPH", ours, theirs, (None, target, None))
