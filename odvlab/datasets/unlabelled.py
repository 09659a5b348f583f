"""New pictures of unknown people, prepared as a set of faces was."""

import os
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from odvlab.datasets.faults import Fault, Faults
from odvlab.datasets.folders import DiskFolder
from odvlab.datasets.listing import is_picture
from odvlab.datasets.opencv_eyes import eye_finder
from odvlab.datasets.pictures import Pixels, Size, decode, resize, to_unit_range
from odvlab.datasets.preparation import BY_EYES, METHODS, EyeFinder, prepare
from odvlab.linalg import Floats

_STRETCH = 1.1  # The most by which a picture's proportions may differ from those of a set used as stored.
_WHOLE = "If they are already cut like those, give eyes=False (--eyes ignore in a command)."


class Pictures(NamedTuple):
    """What `read_pictures` returns.

    Attributes
    ----------
    images : ndarray of shape (m, height, width)
        The prepared face of each row of `table` whose `face` is not "none", in order.
    table : DataFrame
        A row for each `file`. Its `face` is "none", "one", "several" (the largest is taken), or "not searched"
        where no finder decided that. `eyes_found` is true if it was aligned by eyes that were seen.
    """

    images: Floats
    table: pd.DataFrame


def read_pictures(
    paths: str | Path | Iterable[str | Path],
    preparation: Mapping[str, Any] | None,
    *,
    eyes: EyeFinder | ArrayLike | str | bool = True,
    boxes: ArrayLike | None = None,
) -> Pictures:
    """Read picture files that have no labels, and prepare each as the pictures of a `FaceSet` were.

    Parameters
    ----------
    paths : str, Path or iterable of them
        Picture files, or folders of them.
    preparation : dict
        That of the set: ``faces.preparation``.
    eyes : bool, "opencv", callable or array-like of shape (n, 2, 2)
        For a set that was aligned: a finder, or the left and right eye of each picture. By default OpenCV
        finds them, but a finder of your own must be given again. For any set, False says that the pictures
        are prepared already, and only resizes them.
    boxes : array-like of shape (n, 4), optional
        The left x, top y, width and height of each face. A set that was cut to boxes needs them. For an
        aligned one they say where to look.

    Returns
    -------
    Pictures

    Raises
    ------
    ValueError
        If the pictures cannot be prepared as the set's were. It names every faulty file.

    Examples
    --------
    >>> import odvlab, tempfile
    >>> from PIL import Image
    >>> faces = odvlab.load_faces("orl", size=(56, 46))
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     Image.new("L", (92, 112)).save(f"{folder}/new.png")
    ...     read_pictures(folder, faces.preparation).images.shape
    (1, 56, 46)
    """
    if preparation is None or preparation["method"] not in METHODS:
        raise ValueError(
            f"Pictures cannot be prepared like features, or by an unknown method: {preparation}."
        )
    files = _files([paths] if isinstance(paths, str | os.PathLike) else paths)
    method = "resized" if eyes is False else preparation["method"]
    sizes = [tuple(size) for size in (*preparation["earlier_sizes"], preparation["size"])]
    has_places = not (isinstance(eyes, bool | str) or callable(eyes))
    if method not in BY_EYES and (not isinstance(eyes, bool) or (boxes is not None and method != "box")):
        raise ValueError("The known faces were not aligned or cut in this way, so leave out eyes and boxes.")
    if method == "finder" and eyes is True:
        raise ValueError(f"The known faces were aligned by a function of yours. Give it as eyes=. {_WHOLE}")
    if method == "box" and boxes is None:
        raise ValueError(f"The known faces were cut to boxes. Give boxes=[(x, y, width, height)]. {_WHOLE}")
    finder = None if has_places else eye_finder("opencv" if eyes is True else eyes)[0]
    places = zip(_four_each(eyes if has_places else None, files), _four_each(boxes, files), strict=True)

    faults, images, rows = Faults("the pictures"), [], []
    for file, (given_eyes, box) in zip(files, places, strict=True):
        try:
            pixels = decode(DiskFolder(file.parent).read(file.name), file.name)
            if method == "stored":
                pixels = _like_stored(pixels, sizes[0])
            face, sighting = prepare(pixels, method, sizes[0], given_eyes, box, finder)
        except Fault as fault:
            faults.add(fault, [str(file)])
            continue
        count = 0 if face is None else sighting.faces
        if face is not None:
            for size in sizes[1:]:
                face = resize(face, size)
            images.append(to_unit_range(face))
        verdict = "not searched" if count is None else ("none", "one", "several")[min(count, 2)]
        rows.append({"file": str(file), "face": verdict, "eyes_found": sighting.seen})
    faults.raise_any()
    return Pictures(np.array(images, dtype=float).reshape(-1, *sizes[-1]), pd.DataFrame(rows))


def _files(paths: Iterable[str | Path]) -> list[Path]:
    files = []
    for path in (Path(path).expanduser() for path in paths):
        if not path.exists():
            raise FileNotFoundError(f"There is nothing at {path}. Give picture files, or a folder of them.")
        files += (
            [path / name for name in DiskFolder(path).names() if is_picture(name)]
            if path.is_dir()
            else [path]
        )
    if not files:
        raise ValueError("Found no pictures. Give picture files, or a folder of them.")
    return files


def _four_each(places: Any, files: list[Path]) -> Floats:
    if places is None:
        return np.full((len(files), 4), np.nan)
    if np.size(places) != 4 * len(files):
        raise ValueError(f"Eyes and boxes need four numbers for each of the {len(files)} pictures.")
    return np.asarray(places, dtype=float).reshape(-1, 4)


def _like_stored(pixels: Pixels, size: Size) -> Pixels:
    """The picture, unless it would have to be stretched: the known faces never were."""
    scales = np.divide(pixels.shape, size)
    if scales.max() > _STRETCH * scales.min():
        raise Fault(
            f"Not in the proportions of the known faces, {size[1]} wide x {size[0]} high. Crop them like those, "
            'or load the known faces with eyes="opencv" and fit again. '
            "eyes=False (--eyes ignore in a command) stretches them as they are."
        )
    return pixels
