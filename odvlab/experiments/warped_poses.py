"""The ODV paper's future work on pose: the gap in pose, scarce galleries and a general 3-D model."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.base import clone

from odvlab.datasets.faceset import FaceSet
from odvlab.datasets.rendered import CROP
from odvlab.evaluation.protocols import Split
from odvlab.evaluation.running import run_tasks
from odvlab.evaluation.statistics import mean_interval
from odvlab.experiments.warped_protocols import (
    default_repeats,
    error_rates,
    misses,
    own_columns,
    scarce_splits,
    scores_of,
)
from odvlab.geometry.heads import mean_head
from odvlab.geometry.operators import projection, transfer_matrices
from odvlab.linalg import Floats
from odvlab.methods.base import Recognizer
from odvlab.methods.gradients.warped import WarpedODV
from odvlab.methods.odv.estimator import ODV
from odvlab.methods.settings import own_and_rival

_METHODS = {"WarpedODV": WarpedODV(), "no mirror images": WarpedODV(mirror=False), "ODV": ODV()}
_RELIABILITY_PROBES = 1000
# A set's frontal crop, and how far sideways the eyes move with the sine of the yaw, in widths. FERET's are read
# off mean faces. Any other set is taken to be cropped as the rendered heads are.
_CROPS = {"feret": (replace(CROP, zoom=1.63, centre=(0.23, 0.48)), 0.27)}


def accuracy_by_pose_gap(faces: FaceSet, *, max_splits: int | None = None) -> dict[str, pd.DataFrame]:
    """Enrol everyone in one yaw, and probe with each other yaw.

    Returns:
        summary: The `error` in percent, with `low` and `high`, for each `method` and `gap` in degrees.
        splits: The same for each `gallery_yaw`.
    """
    faces, yaw = _one_image_per_yaw(faces)
    splits = [_split(yaw == enrolled) for enrolled in np.unique(yaw)][:max_splits]
    plan = [(name, number, split) for name in _METHODS for number, split in enumerate(splits)]
    found = run_tasks(scores_of, faces, [(_METHODS[name], split) for name, _, split in plan], "pose gap")
    tables = []
    for (name, number, split), scores in zip(plan, found, strict=True):
        enrolled = yaw[split.gallery[0]]
        labels = {"split": number, "gallery_yaw": enrolled, "gap": np.abs(yaw[split.probe] - enrolled)}
        tables.append(misses(scores, faces, split).assign(method=name, **labels))
    probes = pd.concat(tables).sort_values("gap", kind="stable")
    return {
        "summary": error_rates(probes, ["method", "gap"]),
        "splits": error_rates(probes, ["split", "gallery_yaw", "method", "gap"]),
    }


def subspace_reliability(
    faces: FaceSet, *, seed: int = 0, max_splits: int | None = None
) -> dict[str, pd.DataFrame]:
    """`WarpedODV.reliability` with three images a person, beside what then happens to their probes.

    Returns:
        people: For each split and person, `own` and `rival` from the gallery; and from the `probes`, the
            number `wrong` and the mean `margin` of their own score over the best other.
    """
    splits = scarce_splits(faces, default_repeats(faces, 5), seed, _RELIABILITY_PROBES)[:max_splits]
    found = run_tasks(_reliability, faces, [(split,) for split in splits], "reliability")
    return {"people": pd.concat([table.assign(split=i) for i, table in enumerate(found)], ignore_index=True)}


def virtual_view_gain(faces: FaceSet, *, max_splits: int | None = None) -> dict[str, pd.DataFrame]:
    """Unseen yaws against a gallery with and without virtual views of them, rendered from the mean head.

    The gallery is the most frontal yaw, and then all yaws but the two outermost.

    Returns:
        splits: In percent, the error with `real` images only and with `virtual` views added, and the `gain`
            with its paired interval, `low` to `high`.
    """
    faces, yaw = _one_image_per_yaw(faces)
    yaws = np.unique(yaw)
    galleries = {"one yaw": yaws[[np.abs(yaws).argmin()]], "all but the outer yaws": yaws[1:-1]}
    chosen = [(name, seen) for name, seen in galleries.items() if name == "one yaw" or len(seen) > 1]
    tasks = [
        (_METHODS[method], seen, {"split": number, "gallery": gallery, "method": method})
        for number, (gallery, seen) in enumerate(chosen[:max_splits])
        for method in ("WarpedODV", "ODV")
    ]
    return {"splits": pd.DataFrame(run_tasks(_gain, faces, tasks, "virtual views"))}


def virtual_views(images: Floats, yaws: Any, novel: Any, dataset: str = "rendered") -> Floats:
    """(people, novel, h, w): the mean head, textured by Eq. 5 from `images` (people, yaws, h, w), turned.

    A pixel that sees no textured point keeps the value that it has in the closest real yaw.
    """
    people, _, height, width = images.shape
    crop, sway = _CROPS.get(dataset, (CROP, 0.0))
    head = mean_head(detail=round(0.8 * crop.zoom * width))

    def operator(yaw: float) -> sparse.csr_array:
        centre = (crop.centre[0], crop.centre[1] + sway * np.sin(np.radians(yaw)))
        return projection(head, replace(crop, yaw=yaw, shape=(height, width), centre=centre))

    operators = [operator(yaw) for yaw in yaws]
    columns = images.reshape(people, len(yaws), -1).transpose(1, 2, 0)
    views = []
    for yaw in novel:
        transfers = transfer_matrices(operator(yaw), operators)
        textured = np.sum([transfer.sum(axis=1) for transfer in transfers], axis=0) > 0
        turned = sum(transfer @ real for transfer, real in zip(transfers, columns, strict=True))
        views.append(np.where(textured[:, None], turned, columns[np.abs(np.subtract(yaws, yaw)).argmin()]))
    return np.array(views).transpose(2, 0, 1).reshape(people, len(novel), height, width)


def has_yaws(faces: FaceSet) -> bool:
    """Whether at least two people were photographed in each of several known yaws."""
    return "yaw" in faces.meta and min(_yaw_grid(faces).shape) >= 2


def _yaw_grid(faces: FaceSet) -> pd.DataFrame:
    """Each person's first image in each yaw, (people, yaws), for the people who have every yaw."""
    yaw = pd.to_numeric(faces.meta["yaw"], errors="coerce")
    table = pd.DataFrame({"person": faces.people, "yaw": yaw, "image": np.arange(len(faces))})
    return table.pivot_table("image", "person", "yaw", aggfunc="first").dropna()


def _one_image_per_yaw(faces: FaceSet) -> tuple[FaceSet, Floats]:
    """The faces sorted by person and then by yaw, and their yaws."""
    if not has_yaws(faces):
        raise ValueError(f"{faces.name} needs a column yaw, in degrees, and two people who have every yaw.")
    grid = _yaw_grid(faces)
    return faces.select(grid.to_numpy(int).ravel()), np.tile(grid.columns.to_numpy(float), len(grid))


def _split(enrolled: np.ndarray) -> Split:
    return Split(np.flatnonzero(enrolled), np.flatnonzero(enrolled), np.flatnonzero(~enrolled), "by yaw")


def _reliability(faces: FaceSet, split: Split) -> pd.DataFrame:
    model = WarpedODV().fit(faces.images[split.gallery], faces.people[split.gallery])
    scores = model.match_scores(faces.images[split.probe])
    margins = np.subtract(*own_and_rival(scores, own_columns(faces, split)))
    outcome = misses(scores, faces, split).assign(margin=margins).groupby("person")
    estimates = pd.DataFrame(model.reliability()._asdict(), model.classes_)
    observed = outcome.agg(probes=("wrong", "size"), wrong=("wrong", "sum"), margin=("margin", "mean"))
    return observed.join(estimates).reset_index()


def _gain(faces: FaceSet, method: Recognizer, seen: Floats, labels: dict[str, Any]) -> dict[str, Any]:
    faces, yaw = _one_image_per_yaw(faces)
    split, people = _split(np.isin(yaw, seen)), np.unique(faces.people)
    real = faces.pictures[split.gallery].reshape(len(people), len(seen), *faces.pictures.shape[1:])
    both = np.concatenate([real, virtual_views(real, seen, np.setdiff1d(yaw, seen), faces.name)], axis=1)
    wrong = []
    for gallery in (real, both):
        model = clone(method).fit(np.concatenate(gallery), np.repeat(people, gallery.shape[1]))
        wrong.append(100 * misses(model.match_scores(faces.images[split.probe]), faces, split)["wrong"])
    gain, low, high = mean_interval(wrong[0] - wrong[1], faces.people[split.probe])
    return labels | {
        "real": wrong[0].mean(),
        "virtual": wrong[1].mean(),
        "gain": gain,
        "low": low,
        "high": high,
    }
