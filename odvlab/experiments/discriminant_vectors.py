"""Section 3 of the ODV paper on any faces: the existence of ODVs, Theorems 2 and 3, and Corollary 1."""

from typing import Any

import numpy as np
import pandas as pd

from odvlab.datasets.faceset import FaceSet
from odvlab.evaluation.protocols import Halves, Split
from odvlab.evaluation.running import run_tasks
from odvlab.experiments.paper_protocols import paper_protocol
from odvlab.experiments.residues import own_against_others, summarise, unseen_pose_splits
from odvlab.linalg import Floats
from odvlab.methods.odv.estimator import ODV
from odvlab.methods.odv.literal import algorithm_1, literal_scores, literal_vectors
from odvlab.methods.odv.solver import CONSTRAINTS
from odvlab.methods.odv.theory import cosines_to_span, gsvd, ranks_by_person

# What lies below this differs between BLAS builds, so it is reported as this bound.
ZERO = 1e-8

_SIZES = (1, 2, 3, 5, 10, 20, 50, 100, 198)


def odv_theorems(
    faces: FaceSet, *, checked_people: int = 2, seed: int = 0, max_splits: int | None = None
) -> dict[str, pd.DataFrame]:
    """Check section 3's statements, on one split.

    Ranks are those of the paper's whole first gallery. The rest uses `sample_faces`, with each pose left out
    of the gallery in turn if poses are labelled, and a random half otherwise.

    Returns:
        existence: For each person as X, the ranks, the ODVs `existing` and those `found` by Algorithm 1.
        theorems: `check_theorems` for each of `checked_people` as the first class.
        solver: The largest difference between `ODV`'s scores and the literal ones, for the same people.
        orthogonality: Corollary 1: the probes' mean |cos| with their `own` ODVs and with `others`'.
    """
    whole = paper_protocol(faces, 1, seed).split(faces)[0].gallery
    existence = pd.DataFrame(
        {"person": person}
        | {f"rank_{name}": rank for name, rank in ranks._asdict().items()}
        | {"existing": ranks.existing, "found": ranks.found}
        for person, ranks in ranks_by_person(faces.images[whole], faces.people[whole]).items()
    )
    sample = sample_faces(faces, seed=seed)
    by_pose = unseen_pose_splits(sample)
    splits = by_pose or Halves(repeats=1, seed=seed).split(sample)
    gallery = sample.select(splits[0].gallery)
    checked = np.unique(gallery.people)[:checked_people].tolist()
    theorems = [check_theorems(*two_classes(gallery, person)).assign(person=person) for person in checked]

    tasks = [(split, constraint) for split in splits for constraint in CONSTRAINTS]
    cosines = pd.concat(run_tasks(_cosines, sample, tasks, "ODVs"))
    probes = cosines.groupby(["constraint", "n_vectors"]).own.transform("size")
    orthogonality = summarise(cosines[probes == probes.max()], ["constraint", "n_vectors"])
    tables = {
        "existence": existence,
        "theorems": pd.concat(theorems, ignore_index=True),
        "solver": _against_literal(gallery, sample.images[splits[0].probe], checked),
        "orthogonality": orthogonality.assign(probes="unseen pose" if by_pose else "held-out half"),
    }
    return {name: table.assign(split=0) for name, table in tables.items()}


def sample_faces(faces: FaceSet, images: int = 560, per_person: int = 20, seed: int = 0) -> FaceSet:
    """The first people, with at most `per_person` random images each and about `images` in all."""
    shuffled = pd.Series(faces.people).iloc[np.random.default_rng(seed).permutation(len(faces))]
    kept = shuffled.groupby(shuffled).head(per_person)
    totals = kept.value_counts().sort_index().cumsum()
    return faces.select(np.sort(kept.index[kept.isin(totals.index[totals <= images])]))


def two_classes(faces: FaceSet, person: Any) -> tuple[Floats, Floats]:
    """The paper's X (N, n₁), a person's images as columns, and Y (N, n₂), everyone else's."""
    rows = faces.images.reshape(len(faces), -1)
    return rows[faces.people == person].T, rows[faces.people != person].T


def check_theorems(X: Floats, Y: Floats) -> pd.DataFrame:
    """Whether the vectors of each statement are ODVs of the class that it names.

    `own_cosine` is the largest cosine between their span and an image of that class, or `ZERO` if less.
    `other_cosine` is the same for the other class. A statement `holds` if only the first is zero.
    """
    # Coordinates in the images' own span keep every cosine, and are far shorter than images.
    X, Y = np.hsplit(np.linalg.qr(np.hstack([X, Y]), mode="r"), [X.shape[1]])
    decomposition = gsvd(X, Y)
    statements = {
        "Eq. 19 as printed": (decomposition.odvs(2, corrected=False), Y, X),
        "Eq. 19 corrected": (decomposition.odvs(2, corrected=True), Y, X),
        "Eq. 24 as printed": (decomposition.odvs(1, corrected=False), X, Y),
        "Eq. 24 corrected": (decomposition.odvs(1, corrected=True), X, Y),
        "Theorem 3": (algorithm_1(X, Y), X, Y),
    }
    rows = []
    for statement, (vectors, own, other) in statements.items():
        if vectors.size:
            own_cosine, other_cosine = (
                max(cosines_to_span(images, vectors).max(), ZERO) for images in (own, other)
            )
            rows.append(
                (statement, vectors.shape[1], own_cosine, other_cosine, own_cosine == ZERO < other_cosine)
            )
    return pd.DataFrame(rows, columns=["statement", "vectors", "own_cosine", "other_cosine", "holds"])


def _cosines(faces: FaceSet, split: Split, constraint: str) -> pd.DataFrame:
    model = ODV(constraint=constraint).fit(faces.images[split.gallery], faces.people[split.gallery])
    sizes = [size for size in _SIZES if size <= model.n_vectors_]
    return pd.concat(
        own_against_others(1 - scores, model.classes_, faces.people[split.probe]).assign(
            constraint=constraint, n_vectors=size
        )
        for size, scores in zip(
            sizes, model.match_scores_by_size(faces.images[split.probe], sizes), strict=True
        )
    )


def _against_literal(gallery: FaceSet, probes: Floats, people: list[Any]) -> pd.DataFrame:
    """Fit apart for few and many ODVs, as the solver plans its basis for the number asked."""
    rows = []
    for constraint in CONSTRAINTS:
        many = ODV(constraint=constraint).fit(gallery.images, gallery.people)
        few = ODV(min(3, many.n_vectors_), constraint).fit(gallery.images, gallery.people)
        vectors = literal_vectors(gallery.images, gallery.people, many.n_vectors_, constraint, only=people)
        for model in (few, many):
            literal = literal_scores(probes, [V[:, : model.n_vectors_] for V in vectors])
            difference = np.abs(model.match_scores(probes)[:, : len(people)] - literal).max()
            rows.append((constraint, len(gallery), model.n_vectors_, max(difference, ZERO)))
    return pd.DataFrame(rows, columns=["constraint", "gallery_images", "n_vectors", "difference_at_most"])
