"""ODV beside the published algorithm, the linear-algebra floor and a dense product with explicit ODVs."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np

from benchmarks.timing import Ratio, Workload, best_time, peak_megabytes, workloads
from odvlab import ODV
from odvlab.linalg import Floats, unit_rows
from odvlab.methods.odv.literal import literal_scores, literal_vectors

SAMPLED_PEOPLE = 4
BATCH = 2000


def run(data: Path | None) -> Iterator[Ratio]:
    for workload in workloads(data, ("feret", "pie", "ar", "yaleb")):
        yield from _fitting(workload)
        yield from _scoring(workload)


def _fitting(workload: Workload) -> Iterator[Ratio]:
    name, images, people = workload[:3]
    on_protocol = name in ("feret", "pie", "ar")
    everyone, published = np.unique(people), ODV(constraint="coefficients").fit(images, people)
    count = published.n_vectors_
    sample = everyone[:: len(everyone) // SAMPLED_PEOPLE][:SAMPLED_PEOPLE]
    algorithm_1 = partial(literal_vectors, images, people, count, "coefficients", only=sample)
    np.testing.assert_allclose(
        published.match_scores(workload.probes[:20])[:, np.isin(everyone, sample)],
        literal_scores(workload.probes[:20], algorithm_1()),
        rtol=0,
        atol=1e-8,
    )
    literal = best_time(algorithm_1, repeats=1) * len(everyone) / len(sample)
    # "coefficients" finds the same vectors as Algorithm 1. "vector", the default, finds as many others.
    for constraint in ("coefficients", "vector"):
        yield Ratio(
            f"ODV.fit, {count} ODVs, {constraint}",
            name,
            f"Algorithm 1, scaled from {len(sample)} people",
            best_time(partial(ODV(count, constraint).fit, images, people)),
            literal,
            100 if on_protocol else 50,
        )
    rows = images.reshape(len(images), -1)
    shorter = rows if len(rows) <= rows.shape[1] else rows.T
    floor = best_time(lambda: np.linalg.eigh(shorter @ shorter.T), repeats=5)
    ours = best_time(lambda: ODV(3).fit(images, people), repeats=5)
    yield Ratio(
        "ODV.fit, 3 ODVs", name, "one Gram product and eigh", ours, floor, 0.5 if on_protocol else None
    )


def _scoring(workload: Workload) -> Iterator[Ratio]:
    name, images, people = workload[:3]
    probes = workload.probes[:BATCH]
    wide = name in ("feret", "ar")
    model = ODV().fit(images, people)
    explicit = np.vstack([model.vectors(person) for person in model.classes_])

    def dense(batch: Floats) -> Floats:
        cosines = unit_rows(batch.reshape(len(batch), -1)) @ explicit.T
        return 1 - np.abs(cosines, out=cosines).reshape(len(batch), -1, model.n_vectors_).mean(axis=2)

    np.testing.assert_allclose(model.match_scores(probes[:20]), dense(probes[:20]), atol=1e-8)
    for work, batch, target in (("a batch", probes, 4 if wide else 1), ("one probe", probes[:1], 1)):
        ours = best_time(lambda batch=batch: model.match_scores(batch))
        reference = best_time(lambda batch=batch: dense(batch), repeats=1 + (len(batch) == 1))
        yield Ratio(f"ODV.match_scores, {work}", name, "explicit ODVs", ours, reference, target)
    ours = peak_megabytes(lambda: ODV().fit(images, people).match_scores(probes))
    reference = explicit.nbytes / 1e6 + peak_megabytes(lambda: dense(probes))
    yield Ratio(
        "ODV, peak memory to fit and score", name, "explicit ODVs", ours, reference, 5 if wide else None, "MB"
    )
