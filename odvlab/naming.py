"""From picture files to names: where the readers and a fitted model meet."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator

from odvlab.datasets.faceset import FaceSet
from odvlab.datasets.preparation import BY_EYES, EyeFinder
from odvlab.datasets.unlabelled import read_pictures
from odvlab.methods.pipeline import as_face_pipeline

_NOTES = {
    "none": "No face found.",
    "one": "",
    "several": "Several faces: this is the largest, or the finder's first.",
    "not searched": "Not searched for a face.",
}


def name_pictures(
    model: BaseEstimator,
    paths: str | Path | Iterable[str | Path],
    faces: FaceSet | None = None,
    *,
    eyes: EyeFinder | ArrayLike | str | bool = True,
    boxes: ArrayLike | None = None,
    unknown: Any = "unknown",
) -> pd.DataFrame:
    """Say who is in each picture file, after aligning and resizing it as the enrolled faces were.

    Parameters
    ----------
    model : estimator
        A fitted recogniser, or a pipeline that ends in one.
    paths : str, Path or iterable of them
        Picture files, or folders of them. Their names do not matter.
    faces : FaceSet, optional
        The set that the enrolled pictures came from, which knows how they were prepared. A model that was
        saved by ``save_model(model, path, faces)`` knows it too, and any other needs this.
    eyes : bool, "opencv", callable or array-like of shape (n, 2, 2), default=True
        For faces that were aligned: a finder, or the left and right eye of each picture. By default OpenCV
        finds them, but a finder of your own must be given again. False says that the pictures are prepared
        already, and only resizes them.
    boxes : array-like of shape (n, 4), optional
        The left x, top y, width and height of each face. Faces that were cut to boxes need them.
    unknown : object, default="unknown"
        A calibrated model's answer for a face that matches nobody well enough.

    Returns
    -------
    DataFrame
        A row for each `file`. `name` is the best match, or `unknown` if the model is calibrated and a stranger
        could have scored as well. `score` is that match's, and higher is better. Both are missing for a picture
        with no face. `note` says so, or that it has several, or that the eyes were guessed.

    Raises
    ------
    ValueError
        If it is not known how the enrolled faces were prepared, or the pictures cannot be prepared alike.

    Examples
    --------
    >>> import odvlab, tempfile
    >>> from PIL import Image
    >>> known = odvlab.load_faces("orl", size=(56, 46)).select(range(49))
    >>> photograph = odvlab.load_faces("orl").images[49]  # Not enrolled, and twice the size.
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     Image.fromarray((255 * photograph).astype("uint8")).save(f"{folder}/new.png")
    ...     odvlab.save_model(odvlab.LRC().fit(known.images, known.people), f"{folder}/people.odv", known)
    ...     table = name_pictures(odvlab.load_model(f"{folder}/people.odv"), f"{folder}/new.png")
    >>> table["name"].tolist() == [known.people[-1]]
    True
    """
    pipeline = as_face_pipeline(model)
    preparation = pipeline.preparation_ if faces is None else pipeline._preparation_of(faces)
    if preparation is None:
        raise ValueError(
            "This model does not know how its faces were aligned and resized. Give the set that it enrolled: "
            "odvlab.name_pictures(model, paths, faces). After odvlab.save_model(model, path, faces), the "
            "model in that file knows."
        )
    images, found = read_pictures(paths, preparation, eyes=eyes, boxes=boxes)
    table = pd.DataFrame({"file": found["file"], "name": None, "score": np.nan})
    table["note"] = found["face"].map(_NOTES)
    prepared = found.index[found["face"] != "none"]
    if preparation["method"] in BY_EYES and eyes is not False:
        guessed = prepared[~found.loc[prepared, "eyes_found"]]
        table.loc[guessed, "note"] += " The eyes were not seen, so their place is a guess."
        table.loc[found["eyes_found"] & (found["face"] == "not searched"), "note"] = ""

    blank = np.ptp(images, axis=(1, 2)) == 0
    table.loc[prepared[blank], "note"] = "No face found: the picture is blank."
    if not blank.all():
        images, rows = images[~blank], prepared[~blank]
        best = pipeline.candidates(images, count=1)
        names = (
            best.people[:, 0] if pipeline.thresholds_ is None else pipeline._unless_strangers(best, unknown)
        )
        table.loc[rows, "name"], table.loc[rows, "score"] = names.astype(object), best.scores[:, 0]
    return table.assign(note=table["note"].str.strip())
