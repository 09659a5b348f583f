"""Calibrating, removing, saving and naming, each beside the work that it cannot do without."""

from collections.abc import Iterator
from copy import copy
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from PIL import Image

import odvlab
from benchmarks.timing import Ratio, Workload, best_time, workloads

PICTURES = 100


def run(data: Path | None) -> Iterator[Ratio]:
    for workload in workloads(data, ("feret", "pie")):
        with TemporaryDirectory() as folder:
            yield from _costs(workload, Path(folder))


def _costs(workload: Workload, folder: Path) -> Iterator[Ratio]:
    name, gallery, people, probes, probe_people = workload
    enrolled = np.unique(people)[::2] if name == "orl" else np.unique(people)[::3]
    known, strange = np.isin(people, enrolled), ~np.isin(probe_people, enrolled)
    faces, strangers = odvlab.FaceSet(gallery[known], people[known]), probes[strange]
    model = odvlab.Fisherfaces()
    fitting = best_time(lambda: model.fit(faces.images, faces.people))
    yield Ratio(
        "Fisherfaces.remove", name, "fit", best_time(lambda: copy(model).remove(enrolled[0])), fitting
    )
    yield Ratio(
        "calibrate",
        name,
        "match_scores",
        best_time(lambda: model.calibrate(strangers, 0.01, probe_people[strange])),
        best_time(lambda: model.match_scores(strangers)),
    )

    path = folder / "people.odv"
    saving = best_time(lambda: odvlab.save_model(model, path, faces))
    arrays = dict(np.load(path))
    yield Ratio(
        "save_model", name, "np.savez", saving, best_time(lambda: np.savez(folder / "bare", **arrays))
    )
    loading = best_time(lambda: odvlab.load_model(path))
    yield Ratio("load_model", name, "np.load", loading, best_time(lambda: dict(np.load(path))))

    files, loaded = [folder / f"{number}.png" for number in range(PICTURES)], odvlab.load_model(path)
    for file, probe in zip(files, probes, strict=False):
        Image.fromarray(np.uint8(255 * probe)).save(file)
    yield Ratio(
        "name_pictures",
        name,
        "Pillow and predict",
        best_time(lambda: odvlab.name_pictures(loaded, files)),
        best_time(lambda: loaded.predict(np.array([Image.open(file) for file in files]) / 255)),
    )
