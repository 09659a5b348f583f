"""Thresholds put to the test on impostors who were never enrolled, trained on or calibrated on."""

import numpy as np
import pandas as pd
from sklearn.base import clone

from odvlab.datasets.faceset import FaceSet
from odvlab.evaluation import metrics
from odvlab.evaluation.protocols import OpenSet, Split
from odvlab.evaluation.running import run_tasks
from odvlab.experiments.warped_protocols import default_repeats, sample
from odvlab.methods.base import Recognizer
from odvlab.methods.gradients.warped import WarpedODV
from odvlab.methods.linear import Fisherfaces
from odvlab.methods.odv.estimator import ODV

_METHODS = {"WarpedODV": WarpedODV(), "ODV": ODV(), "Fisherfaces": Fisherfaces()}
_ENROLLED = (1, 2, 5)
_MOST_IMAGES = 10
_MOST_PROBES = 250


def never_enrolled(
    faces: FaceSet, *, false_accept_rate: float = 0.05, seed: int = 0, max_splits: int | None = None
) -> dict[str, pd.DataFrame]:
    """Half the people train a method, a quarter calibrate it, and the last quarter are the impostors.

    A trained person enrols half their images, ten at most. Then only 1, 2 or 5 of them stay enrolled, and the
    thresholds are calibrated again. "WarpedODV, alone" is fitted on those few and nobody else.

    Returns:
        splits: In percent, for each `method` and number `enrolled`: the `stated` false-accept rate, the rates
            achieved by `verify_far` and `identify_far`, the false rejections `verify_frr`, and the `eer`.
    """
    counts = np.unique(faces.people, return_counts=True)[1]
    if shortage := strangers_shortage(faces, false_accept_rate):
        raise ValueError(shortage)
    images = min(_MOST_IMAGES, (int(counts.min()) + 1) // 2)
    protocol = OpenSet(images, stranger_share=0.5, repeats=default_repeats(faces, 5), seed=seed)
    tasks = [(split, number, false_accept_rate) for number, split in enumerate(protocol.split(faces))]
    return {
        "splits": pd.concat(run_tasks(_try_split, faces, tasks[:max_splits], "strangers"), ignore_index=True)
    }


def strangers_shortage(faces: FaceSet, false_accept_rate: float) -> str:
    """Why `never_enrolled` cannot run on `faces`, or "" if it can."""
    counts = np.sort(np.unique(faces.people, return_counts=True)[1])
    calibrating = min(counts[: len(counts) // 4].sum(), _MOST_PROBES)
    if len(counts) >= 12 and counts[0] >= 3 and false_accept_rate * (calibrating + 1) >= 1:
        return ""
    return (
        f"Testing a false-accept rate of {false_accept_rate:g} needs 12 people with 3 images each, and enough "
        f"images to calibrate on, of which there are {calibrating}. Add people, or state a higher rate."
    )


def _try_split(faces: FaceSet, split: Split, number: int, rate: float) -> pd.DataFrame:
    random = np.random.default_rng(number)
    known = random.permutation(np.unique(faces.people[split.gallery]))
    strangers = random.permutation(np.setdiff1d(faces.people, known))

    def probes_of(people: np.ndarray) -> FaceSet:
        return faces.select(
            sample(split.probe[np.isin(faces.people[split.probe], people)], _MOST_PROBES, number)
        )

    calibrating, impostors = (probes_of(half).images for half in np.array_split(strangers, 2))
    gallery = faces.select(split.gallery)
    trained = {name: clone(method).fit(gallery.images, gallery.people) for name, method in _METHODS.items()}
    rows = []
    for count in (len(known), *_ENROLLED):
        models, genuine = dict(trained), probes_of(known[:count])
        if count < len(known):
            few = gallery.select(np.isin(gallery.people, known[:count]))
            for model in trained.values():
                model.set_gallery(few.images, few.people)
            models["WarpedODV, alone"] = WarpedODV().fit(few.images, few.people)
        for name, model in models.items():
            rates = _rates(model.calibrate(calibrating, rate), genuine, impostors)
            rows.append({"split": number, "method": name, "enrolled": count, "stated": 100 * rate} | rates)
    return pd.DataFrame(rows)


def _rates(model: Recognizer, genuine: FaceSet, impostors: np.ndarray) -> dict[str, float]:
    assert model.thresholds_ is not None
    truth = metrics.true_columns(model.classes_, genuine.people)
    own, _ = metrics.genuine_and_impostor(model.match_scores(genuine.images), truth)
    other = model.match_scores(impostors)
    return {
        "verify_far": 100 * np.mean(other > model.thresholds_.verify),
        "identify_far": 100 * np.mean(other.max(axis=1) > model.thresholds_.identify),
        "verify_frr": 100 * np.mean(own <= model.thresholds_.verify),
        "eer": 100 * metrics.roc_of(own, other).eer,
    }
