"""APCA's search for p and q, beside the literal search."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np

import odvlab
from benchmarks.timing import Ratio, best_time
from odvlab.experiments.three_sets import eigenspace, tasks
from odvlab.methods.apca import literal as apca_literal
from odvlab.methods.apca.samples import Samples
from odvlab.methods.apca.warp import Powers, measure, opt_surface, tune
from odvlab.reproduce.runs import find_databases


def run(data: Path | None) -> Iterator[Ratio]:
    """C2's search at 40 features, on set 2 of the first split."""
    databases = find_databases(data) if data else {}
    found = [databases[name] for name in ("feret", "ar") if name in databases]
    for source in ("orl", "rendered-pf01", *found):
        _, faces, (trial, *_) = next(tasks(odvlab.load_faces(source), 1, 0, None))
        first, second = (np.flatnonzero(trial.sets == number) for number in (1, 2))
        features = eigenspace(faces.images, faces.people, first, 40)[second, :40]
        grid = features.reshape(len(np.unique(faces.people[second])), -1, 40)
        samples = Samples(features, *np.indices(grid.shape[:2]).reshape(2, -1))
        warp = measure(samples)
        literal = partial(apca_literal.search, grid @ warp.rotation.T, warp.variances, warp.itv, *Powers())
        np.testing.assert_allclose(opt_surface(warp, samples, Powers()), literal())
        ours = best_time(partial(tune, warp, samples, Powers()))
        yield Ratio("APCA, search for p and q", faces.name, "literal search", ours, best_time(literal), 20)
