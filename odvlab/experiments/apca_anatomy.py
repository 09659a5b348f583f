"""Inside one merged-APCA classifier: the paper's Fig. 1, 2 and 4, and the surface of OPT."""

from itertools import combinations, product
from typing import Any

import numpy as np
import pandas as pd
from scipy.spatial.distance import cdist

from odvlab.datasets.faceset import FaceSet
from odvlab.experiments.three_sets import ThreeSets, Trial, by_task, eigenspace, most_features, tasks
from odvlab.linalg import Floats
from odvlab.methods.apca.estimator import PAPER_FEATURES
from odvlab.methods.apca.merged import MergedAPCA
from odvlab.methods.apca.samples import Samples
from odvlab.methods.apca.warp import Powers, measure, opt_surface
from odvlab.methods.discriminant import person_labels


def apca_anatomy(
    faces: FaceSet, *, seed: int = 0, reference: Any = None, max_splits: int | None = None
) -> dict[str, pd.DataFrame]:
    """The merged classifier of the first split, at 40 features or as many as the data allows.

    Returns:
        itv: The ITV on set 1 of each axis, in the "original" and the "rotated" space (Fig. 1).
        opt: C1's OPT on set 2 at each p and q, and whether they were chosen.
        products: |ΔᵀΔ|, relative to its largest entry (Fig. 4).
    """
    trials = tasks(faces, 1, seed, reference)
    return by_task({task: _anatomy(images, own[0]) for task, images, own in trials})


def fusion_example(faces: FaceSet, seed: int = 0) -> pd.DataFrame:
    """Fig. 2: two test people through each step of a merged classifier with two features.

    The paper draws a case that suits its argument, and so does this. It takes the two people, and two of
    the first eight eigenfaces, for which the members' errors differ most and the merger makes fewest. An
    image is `wrong` if its nearest neighbour shows the other person.
    """
    trial = ThreeSets(seed=seed).trials(faces)[0]
    train, tested = trial.split.train, np.unique(faces.people[trial.split.gallery])
    coordinates = eigenspace(faces.images, faces.people, train[trial.sets[train] == 1], 8)
    pairs = [np.isin(faces.people, pair) for pair in combinations(tested, 2)]
    cases = []
    for plane in combinations(range(8), 2):
        points = coordinates[:, plane]
        model = MergedAPCA(2, unit_length=False)
        model.fit(points[train], faces.people[train], trial.conditions[train], trial.sets[train])
        steps, points = _steps(model), model.transform(points) @ np.linalg.inv(model.fusion_)
        for pair in pairs:
            shown, people = points[pair], faces.people[pair]
            first, second, merged = (_wrong(shown @ steps[panel].T, people) for panel in "HIJ")
            unshared = min((first & ~second).sum(), (second & ~first).sum())
            cases.append((unshared - merged.sum(), unshared, shown, people, steps))
    *_, points, people, steps = max(cases, key=lambda case: case[:2])
    return pd.concat(
        pd.DataFrame((points - points.mean(axis=0)) @ matrix.T, columns=["x", "y"]).assign(
            panel=panel, person=person_labels(people), wrong=_wrong(points @ matrix.T, people)
        )
        for panel, matrix in steps.items()
    )


def _anatomy(faces: FaceSet, trial: Trial) -> dict[str, pd.DataFrame]:
    train, size = trial.split.train, min(PAPER_FEATURES, most_features(faces, trial))
    sets, people, conditions = trial.sets[train], person_labels(faces.people)[train], trial.conditions[train]
    features = eigenspace(faces.images, faces.people, train[sets == 1], size)[train]
    model = MergedAPCA(size, **trial.options)
    warp = model.fit(features, people, conditions, sets).warps_[0]
    samples = Samples(features[:, :size], people, np.nan_to_num(conditions, nan=-1).astype(np.intp))
    first, second = (samples.of(people[sets == number]) for number in (1, 2))

    itv = pd.DataFrame({"original": measure(first, np.eye(size)).itv, "rotated": warp.itv})
    opt = pd.DataFrame(Powers().pairs, columns=["p", "q"])
    opt["opt"], opt["chosen"] = (
        opt_surface(warp, second, Powers()).ravel(),
        (opt.p == warp.p) & (opt.q == warp.q),
    )
    dots = np.abs(model.fusion_.T @ model.fusion_)
    products = pd.DataFrame(product(range(1, size + 1), repeat=2), columns=["row", "column"])
    products["product"] = (dots / dots.max()).ravel()
    tables = {"itv": itv.melt(var_name="space", value_name="itv"), "opt": opt, "products": products}
    return {name: table.assign(split=0) for name, table in tables.items()}


def _steps(model: MergedAPCA) -> dict[str, Floats]:
    """The matrix behind each of the paper's panels."""
    first, second = model.warps_
    matrices = [
        *(np.eye(2), first.rotation, first.matrix, second.rotation, second.matrix),
        *(first.scale * first.matrix, second.scale * second.matrix, first.reversed, second.reversed),
        model.fusion_,
    ]
    return dict(zip("ABCDEFGHIJ", matrices, strict=True))


def _wrong(points: Floats, people: Any) -> Any:
    distances = cdist(points, points)
    np.fill_diagonal(distances, np.inf)
    return people[distances.argmin(axis=1)] != people
