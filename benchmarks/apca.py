"""APCA's search for p and q, beside the literal search."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np

import odvlab
from benchmarks.timing import Ratio, best_time
from odvlab.methods.apca import literal
from odvlab.methods.apca.estimator import PAPER_FEATURES
from odvlab.methods.apca.samples import Samples, deal_people
from odvlab.methods.apca.warp import Powers, measure, opt_surface, tune
from odvlab.reproduce.runs import find_databases


def run(data: Path | None) -> Iterator[Ratio]:
    """C2's search at the paper's size: on a third of the people, along the eigenfaces of another third."""
    databases = find_databases(data) if data else {}
    found = {name: databases[name] for name in ("feret", "ar") if name in databases}
    for name, source in {"orl": "orl", "rendered-pf01": "rendered-pf01", **found}.items():
        faces = odvlab.load_faces(source)
        if name == "ar":  # The unoccluded images of the first day stand in for the paper's.
            faces = faces.select((faces.meta.condition <= 7) & (faces.meta.day == 1))
        first, second, _ = deal_people(faces.people, 3, np.random.default_rng(0))
        eigenfaces = odvlab.Eigenfaces(PAPER_FEATURES).fit(faces.images[np.isin(faces.people, first)])
        grid = np.array([eigenfaces.transform(faces.images[faces.people == person]) for person in second])
        samples = Samples(np.vstack(grid), *np.indices(grid.shape[:2]).reshape(2, -1))
        warp = measure(samples)
        search = partial(literal.search, grid @ warp.rotation.T, warp.variances, warp.itv, *Powers())
        np.testing.assert_allclose(opt_surface(warp, samples, Powers()), search())
        ours = best_time(partial(tune, warp, samples, Powers()))
        yield Ratio("APCA, search for p and q", name, "literal search", ours, best_time(search), 20)
