"""The merged-APCA paper's figures and table, the control that it lacks, and its future work."""

from itertools import product
from typing import Any

import numpy as np
import pandas as pd

from odvlab.datasets.faceset import FaceSet
from odvlab.experiments.three_sets import (
    Tally,
    Trial,
    by_task,
    eigenspace,
    errors_by_person,
    like_pixels,
    most_features,
    tasks,
)
from odvlab.linalg import Floats
from odvlab.methods.apca.estimator import APCA, PAPER_FEATURES
from odvlab.methods.apca.merged import MergedAPCA
from odvlab.methods.base import Recognizer
from odvlab.methods.linear import PRM, Eigenfaces, Fisherfaces
from odvlab.resources import DATABASES

Errors = dict[tuple[Any, ...], Floats]

_SIZES = (10, 20, 30, 40, 50, 60)
_COUNTS = (1, 2, 4, 8, 16)
_CONTROL = "APCA, both sets"
_PLAIN, _COSINE, _ROOT = "plain", "cosine", "cosine, square root"


def apca_three_sets(
    faces: FaceSet,
    *,
    repeats: int | None = None,
    seed: int = 0,
    reference: Any = None,
    max_splits: int | None = None,
) -> dict[str, pd.DataFrame]:
    """Fig. 3 and Table 1 under `ThreeSets`: by default 5 repeats on the papers' databases, and 2 on others.

    PCA, FLD, PRM and C1 learn from set 1, and C2 from set 2. The "both sets" controls learn everything from
    the people that the merged classifier uses.

    Returns:
        splits: The error of each method and number of features on each split, in percent.
        errors: The same over all splits, with 95% intervals that resample people.
        gains: The percentage of another method's errors that merging removes, with a paired interval.
    """
    repeats = (5 if faces.name in DATABASES else 2) if repeats is None else repeats
    tables = {}
    for task, images, trials in tasks(faces, repeats, seed, reference):
        limit = min(most_features(images, trial) for trial in trials)
        sizes = [size for size in _SIZES if size <= limit] or [limit]
        tally = Tally(_paper_errors, images, trials[:max_splits], ["method", "features"], sizes)
        gains = [
            {"against": other, "features": size} | tally.reduction(("Merged", size), (other, size))
            for other, size in product(("C1", "C2", _CONTROL, "FLD"), sizes)
        ]
        tables[task] = {"splits": tally.splits, "errors": tally.errors, "gains": pd.DataFrame(gains)}
    return by_task(tables)


def apca_rotations(
    faces: FaceSet,
    *,
    repeats: int | None = None,
    seed: int = 0,
    reference: Any = None,
    max_splits: int | None = None,
) -> dict[str, pd.DataFrame]:
    """The future work at 40 features under `ThreeSets`: by default 5 repeats on the databases, 1 on others.

    Every method learns from sets 1 and 2 together. "wide" merges rotations by angle of three times as many
    eigenfaces, with p = −½ and q = ½, and keeps the leading axes of the result. A `setting` changes the
    metric, or also takes the pixels' square root. These values were fixed without AR or FERET.

    Returns:
        splits, errors: As in `apca_three_sets`, by method, setting and number of rotations.
        gains: The percentage of single APCA's errors removed, with it "plain" or in the "same setting".
    """
    repeats = (5 if faces.name in DATABASES else 1) if repeats is None else repeats
    columns, tables = ["method", "setting", "rotations"], {}
    for task, images, trials in tasks(faces, repeats, seed, reference):
        limit = min(most_features(images, trial) for trial in trials)
        size = min(PAPER_FEATURES, limit)
        tally = Tally(
            _rotation_errors, images, trials[:max_splits], columns, size, min(3 * size, 2 * limit), seed
        )
        gains = [
            dict(zip(columns, model, strict=True), against=against)
            | tally.reduction(model, ("single", setting, 1))
            for model in tally.errors.groupby(columns[:2], sort=False)
            .tail(1)[columns]
            .itertuples(index=False)
            for against, setting in ((_PLAIN, _PLAIN), ("same setting", model.setting))
        ]
        errors = tally.errors.assign(features=size)
        tables[task] = {"splits": tally.splits, "errors": errors, "gains": pd.DataFrame(gains)}
    return by_task(tables)


def _paper_errors(faces: FaceSet, trial: Trial, sizes: list[int]) -> Errors:
    both = trial.split.train
    first = both[trial.sets[both] == 1]
    own, shared = (eigenspace(faces.images, faces.people, rows, sizes[-1]) for rows in (first, both))
    set_1, sets_1_and_2 = (own[first], faces.people[first]), (shared[both], faces.people[both])
    plain: dict[str, Any] = {"metric": "euclidean", "unit_length": False}
    errors = {}
    for size in sizes:
        merged = MergedAPCA(size, **trial.options)
        merged.fit(own[both], faces.people[both], trial.conditions[both], trial.sets[both])
        control = APCA(size, **trial.options).fit(*sets_1_and_2, trial.conditions[both])
        models = {
            "PCA": Eigenfaces(size, **plain).fit(*set_1),
            "FLD": Fisherfaces(n_pca=size, regularization=0, **plain).fit(*set_1),
            "PRM": PRM(size, **plain).fit(*set_1),
            **dict(zip(("C1", "C2"), merged.members_, strict=True)),
            "Merged": merged,
            _CONTROL: control,
            "FLD, both sets": Fisherfaces(n_pca=size, regularization=0, **plain).fit(*sets_1_and_2),
        }
        for name, model in models.items():
            features = shared if name.endswith("both sets") else own
            errors[name, size] = errors_by_person(model, features, faces, trial.split)
    return errors


def _rotation_errors(faces: FaceSet, trial: Trial, size: int, width: int, seed: int) -> Errors:
    train, errors = trial.split.train, {}
    roots = np.sign(faces.images) * np.sqrt(np.abs(faces.images))
    for images, settings in ((faces.images, (_PLAIN, _COSINE)), (roots, (_ROOT,))):
        features = eigenspace(images, faces.people, train, None)
        models = _wide_and_controls(features, faces, trial, size, width, seed)
        for setting, ((method, count), (model, inputs)) in product(settings, models.items()):
            model.set_params(metric="euclidean" if setting == _PLAIN else "cosine")
            errors[method, setting, count] = errors_by_person(model, inputs, faces, trial.split)
        for method in ("resampled", "angle", "error") if _PLAIN in settings else ():
            merged = MergedAPCA(size, method, _COUNTS[-1], random_state=seed, **trial.options)
            merged.fit(features[train], faces.people[train], trial.conditions[train])
            for count in _COUNTS:
                errors[method, _PLAIN, count] = errors_by_person(
                    merged.first(count), features, faces, trial.split
                )
    return errors


def _wide_and_controls(
    features: Floats, faces: FaceSet, trial: Trial, size: int, width: int, seed: int
) -> dict[tuple[str, int], tuple[Recognizer, Floats]]:
    """By method and number of rotations: a fitted classifier with `size` features, and its input."""
    train, width = trial.split.train, min(width, features.shape[1] - 1)
    people = faces.people[train]
    training = features[train], people, trial.conditions[train]

    def narrowed(wide: APCA | MergedAPCA) -> tuple[Recognizer, Floats]:
        warped = like_pixels(wide.transform(features))
        return Eigenfaces(size, unit_length=False).fit(warped[train], people), warped

    fisherfaces = Fisherfaces(min(size, len(np.unique(people)) - 1), unit_length=False)
    fixed: dict[str, Any] = trial.options | {"p": -0.5, "q": 0.5}
    merged = MergedAPCA(width, "angle", _COUNTS[-1], random_state=seed, **fixed).fit(*training)
    return {
        ("single", 1): (APCA(size, **trial.options).fit(*training), features),
        ("single, wide", 1): narrowed(APCA(width, **fixed).fit(*training)),
        ("Fisherfaces", 1): (fisherfaces.fit(features[train], people), features),
        **{("wide", count): narrowed(merged.first(count)) for count in _COUNTS},
    }
