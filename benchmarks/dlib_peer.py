"""dlib's pretrained face network, as a peer for `odvlab.compare`. Notebook 10 runs it if given the weights.

dlib is no dependency of odvlab. conda-forge has a build of it, and https://github.com/davisking/dlib-models has
the two files of `WEIGHTS`, compressed.
"""

from pathlib import Path
from typing import Any, Self

import dlib
import numpy as np
from numpy.typing import NDArray
from PIL import Image
from sklearn.base import BaseEstimator

from odvlab.linalg import Floats
from odvlab.methods.neighbours import nearest_image_scores

WEIGHTS = ("shape_predictor_5_face_landmarks.dat", "dlib_face_recognition_resnet_model_v1.dat")

# The detector finds faces of 80 pixels and more, and needs some room around them.
_WIDTH, _MARGIN = 112, 24


class Nearest(BaseEstimator):
    """Scores each person by the Euclidean distance to their closest embedding."""

    def fit(self, X: Floats, y: NDArray[Any]) -> Self:
        """Enrol embeddings (n, d), which show the people `y` (n,)."""
        self.classes_, self.counts_ = np.unique(y, return_counts=True)
        self.gallery_ = X[np.argsort(y, kind="stable")]
        return self

    def match_scores(self, X: Floats) -> Floats:
        """Minus the distance, (probes, people)."""
        return nearest_image_scores(X, self.gallery_, self.counts_, [X.shape[1]], cosine=[False])[:, 0]


def dlib_peer(pictures: Floats, used: NDArray[np.intp], folder: str | Path) -> tuple[Floats, Nearest]:
    """Embed each picture once, and match by the Euclidean distance, which the network was trained for.

    dlib aligns a face by five landmarks inside the box that its detector finds. Where it finds none, as in most
    profiles, the whole picture is the box.

    Parameters
    ----------
    pictures : ndarray of shape (n, h, w)
        From 0 to 1.
    used : ndarray of int
        The positions of the pictures that some split uses. The others are not embedded.
    folder : str or Path
        It holds the files of `WEIGHTS`.

    Returns
    -------
    embeddings : ndarray of shape (n, 128)
    classifier : Nearest
        The pair is a method for `odvlab.compare`.
    """
    paths = [Path(folder).expanduser() / name for name in WEIGHTS]
    if missing := [path.name for path in paths if not path.is_file()]:
        raise FileNotFoundError(f"The folder {folder} lacks dlib's weights: {', '.join(missing)}.")
    detect = dlib.get_frontal_face_detector()
    find_landmarks, network = (
        dlib.shape_predictor(str(paths[0])),
        dlib.face_recognition_model_v1(str(paths[1])),
    )

    height = round(_WIDTH * pictures.shape[1] / pictures.shape[2])
    whole = dlib.rectangle(_MARGIN, _MARGIN, _MARGIN + _WIDTH - 1, _MARGIN + height - 1)
    embeddings = np.zeros((len(pictures), 128))
    for position in np.unique(used):
        grey = Image.fromarray(np.rint(255 * pictures[position]).astype(np.uint8))
        padded = np.pad(grey.resize((_WIDTH, height), Image.Resampling.BICUBIC), _MARGIN, mode="edge")
        landmarks = find_landmarks(padded, next(iter(detect(padded)), whole))
        embeddings[position] = network.compute_face_descriptor(np.dstack(3 * [padded]), landmarks)
    return embeddings, Nearest()
