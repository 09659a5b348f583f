"""How well WarpedODV recognises, and which of its steps deserve the credit. Rates are in percent."""

from copy import copy
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone

from odvlab.datasets.faceset import FaceSet
from odvlab.evaluation import metrics
from odvlab.evaluation.protocols import Split
from odvlab.evaluation.running import run_tasks
from odvlab.evaluation.statistics import ErrorTally, eer_interval, tally_errors
from odvlab.experiments.warped_protocols import (
    default_repeats,
    error_rates,
    in_design_third,
    misses,
    own_columns,
    scarce_splits,
    scores_of,
    target_rows,
)
from odvlab.linalg import Floats
from odvlab.methods.gradients.warped import WarpedODV
from odvlab.methods.linear import Eigenfaces, Fisherfaces
from odvlab.methods.odv.estimator import ODV
from odvlab.methods.regression import CRC, LRC
from odvlab.resources import DATABASES

_ABLATION_PROBES = 600
_REFITTED: dict[str, dict[str, Any]] = {
    "no alignment": {"align": False},
    "no unshaded view": {"unshaded": False},
    "one scale": {"levels": (3,)},
    "no mirror images": {"mirror": False},
    "no warp": {"shrinkage": np.inf},
}
_RESCORED: dict[str, dict[str, Any]] = {
    "no subspace": {"subspace_weight": 0},
    "no mean": {"subspace_weight": 1},
    "parts averaged": {"sharpness": 0},
}
_ON_ROWS = {
    "Eigenfaces": Eigenfaces(),
    "Fisherfaces": Fisherfaces(),
    "LRC": LRC(),
    "CRC": CRC(),
    "ODV": ODV(),
    "warp and subspace": WarpedODV(),
}


def warped_targets(
    faces: FaceSet, *, seed: int = 0, max_splits: int | None = None
) -> dict[str, pd.DataFrame]:
    """The target table: all people, and on the papers' databases also the other two thirds alone.

    Returns:
        summary: For each `protocol` and set of `people`, the `value` of its `measure`, with `low`, `high` and
            the `target`.
        splits: The `error` and `eer` of each split. They are numbered through the whole table.
    """
    kept = {"all": np.ones(len(faces), dtype=bool)}
    if faces.name in DATABASES:
        kept["other two thirds"] = ~in_design_third(faces)
    plan = []
    for people, mask in kept.items():
        positions = np.flatnonzero(mask)
        for row in target_rows(faces if mask.all() else faces.select(mask), seed):
            labels = {"protocol": row.name, "people": people, "measure": row.measure, "target": row.target}
            for train, gallery, probe, name in row.splits:
                plan.append((labels, Split(positions[train], positions[gallery], positions[probe], name)))
    plan = plan[:max_splits]
    probes, tallies = zip(*run_tasks(_judge, faces, [(split,) for _, split in plan], "targets"), strict=True)

    splits = pd.DataFrame(
        {"split": number, **labels, "fold": split.name, "probes": len(split.probe)}
        | {"error": 100 * probes[number]["wrong"].mean(), "eer": 100 * tallies[number].eer}
        for number, (labels, split) in enumerate(plan)
    )
    summary = []
    for _, own in splits.groupby(["protocol", "people"], sort=False):
        labels = plan[own.index[0]][0]
        if labels["measure"] == "eer":
            interval = 100 * np.array(eer_interval([tallies[number] for number in own.index]))
        else:
            pooled = pd.concat([probes[number] for number in own.index]).assign(row=0)
            interval = error_rates(pooled, ["row"]).loc[0, ["error", "low", "high"]]
        summary.append(labels | dict(zip(["value", "low", "high"], interval, strict=True), repeats=len(own)))
    return {"summary": pd.DataFrame(summary), "splits": splits.drop(columns=["measure", "target"])}


def warped_ablation(
    faces: FaceSet, *, seed: int = 0, max_splits: int | None = None
) -> dict[str, pd.DataFrame]:
    """WarpedODV less one step at a time, and other methods on its features, with three images a person.

    `given` is "images" for the ablation, and "pixels" or "gradients" for methods that got flat rows.

    Returns:
        summary: The `error`, with `low` and `high`, and the mean `eer` of each `method` and `given`.
        splits: The `error` and `eer` of each split.
    """
    splits = scarce_splits(faces, default_repeats(faces, 2), seed, _ABLATION_PROBES)[:max_splits]
    found = run_tasks(_ablate, faces, [(split,) for split in splits], "ablation")
    probes = pd.concat(table.assign(split=number) for number, table in enumerate(found))
    by_split = probes.groupby(["split", "method", "given"], sort=False).agg(
        error=("wrong", lambda wrong: 100 * wrong.mean()), eer=("eer", "first")
    )
    eer = by_split.groupby(["method", "given"])["eer"].mean()
    summary = error_rates(probes, ["method", "given"]).join(eer, on=["method", "given"])
    return {"summary": summary, "splits": by_split.reset_index()}


def _judge(faces: FaceSet, split: Split) -> tuple[pd.DataFrame, ErrorTally]:
    scores = scores_of(faces, WarpedODV(), split)
    classes = np.unique(faces.people[split.gallery])
    return misses(scores, faces, split), tally_errors(scores, classes, faces.people[split.probe])


def _ablate(faces: FaceSet, split: Split) -> pd.DataFrame:
    gallery, probes = faces.pictures[split.gallery], faces.pictures[split.probe]
    people = faces.people[split.gallery]
    whole = WarpedODV().fit(gallery, people)
    scores: dict[tuple[str, str], Floats] = {("WarpedODV", "images"): whole.match_scores(probes)}
    for name, settings in _REFITTED.items():
        scores[name, "images"] = scores_of(faces, WarpedODV(**settings), split)
    for name, settings in _RESCORED.items():
        scores[name, "images"] = copy(whole).set_params(**settings).match_scores(probes)
    scores["no cohort", "images"] = whole.similarities(probes)

    assert whole.features_ is not None
    rows = {
        "pixels": [images.reshape(len(images), -1) for images in (gallery, probes)],
        "gradients": [whole.features_.transform(images) for images in (gallery, probes)],
    }
    for given, (enrolled, probed) in rows.items():
        for name, method in _ON_ROWS.items():
            if name != "Fisherfaces" or len(people) > len(whole.classes_):  # It needs two images of someone.
                scores[name, given] = clone(method).fit(enrolled, people).match_scores(probed)
    truth = own_columns(faces, split)
    return pd.concat(
        misses(found, faces, split).assign(method=name, given=given, eer=100 * metrics.eer(found, truth))
        for (name, given), found in scores.items()
    )
