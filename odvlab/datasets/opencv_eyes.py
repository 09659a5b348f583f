"""Finding eyes with OpenCV's Haar cascades, which the `eyes` extra installs."""

from functools import cache
from importlib.util import find_spec
from typing import Any

import numpy as np

from odvlab.datasets.pictures import resize
from odvlab.linalg import Floats

_SEARCH_SIDE = 320
_FACE_SIDE = 160
# Where the cascade's box has the left and right eye of a frontal face, as fractions of its side.
_USUAL_EYES = np.array([[0.69, 0.39], [0.31, 0.39]])


def opencv_eyes(picture: Floats) -> Floats | None:
    """Find the eyes of the largest frontal face in a picture.

    Where the two eyes cannot be seen, as behind sunglasses, they are put at their usual place in the face.

    Parameters
    ----------
    picture : ndarray of shape (h, w)
        Floats in [0, 1].

    Returns
    -------
    ndarray of shape (2, 2) or None
        The x and y of the person's own left eye and then of the right, or None if there is no face.
    """
    zoom = _SEARCH_SIDE / max(picture.shape)
    small = _as_bytes(picture, max(1, round(picture.shape[0] * zoom)), max(1, round(picture.shape[1] * zoom)))
    faces = _cascade("frontalface_alt2").detectMultiScale(small, 1.1, 3, minSize=(32, 32))
    if not len(faces):
        return None
    left, top, side, _ = np.round(max(faces, key=lambda box: (box[2], *box)) / zoom).astype(int)
    face = _as_bytes(picture[top : top + side, left : left + side], _FACE_SIDE, _FACE_SIDE)
    return _eyes_within(face) * side + [left, top] - 0.5


def _eyes_within(face: Any) -> Floats:
    boxes = np.reshape(_cascade("eye").detectMultiScale(face, 1.1, 3, maxSize=(64, 64)), (-1, 4))
    centres = (boxes[:, :2] + boxes[:, 2:] / 2) / _FACE_SIDE
    distances = np.linalg.norm(centres[:, None] - _USUAL_EYES, axis=2)
    both_seen = (distances < 0.1).any(axis=0).all()
    return centres[distances.argmin(axis=0)] if both_seen else _USUAL_EYES


def _as_bytes(picture: Floats, height: int, width: int) -> Any:
    return (resize(picture, (height, width)) * 255).round().astype(np.uint8)


@cache
def _cascade(name: str) -> Any:
    if not find_spec("cv2"):
        raise ValueError('Finding eyes needs OpenCV. In the odvlab checkout, run: pip install ".[eyes]"')
    import cv2

    return cv2.CascadeClassifier(f"{cv2.data.haarcascades}haarcascade_{name}.xml")  # type: ignore[attr-defined, unused-ignore]
