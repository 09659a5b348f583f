"""From a catalogue of files to a FaceSet: decoding every picture and bringing all to one size."""

from collections import Counter
from collections.abc import Callable

import numpy as np
import pandas as pd
from tqdm import tqdm

from odvlab.datasets.alignment import ALIGNED_SIZE, BOX_COLUMNS, BOX_SIZE, EYE_COLUMNS, align
from odvlab.datasets.catalogue import Catalogue
from odvlab.datasets.copies import Groups, group_copies, group_sketches, remember_copies
from odvlab.datasets.faceset import FaceSet, preparation_of
from odvlab.datasets.faults import Fault, Faults, counted, listed
from odvlab.datasets.folders import Folder
from odvlab.datasets.opencv_eyes import eye_finder
from odvlab.datasets.pictures import Pixels, Size, decode, to_unit_range
from odvlab.datasets.preparation import BY_EYES, METHODS, EyeFinder, Sighting, prepare
from odvlab.datasets.sketches import Sketch, sketch
from odvlab.linalg import Floats
from odvlab.machine import require_memory

# The smallest of the first few pictures sets the memory estimate: one alone may be an odd size.
_SAMPLE = 3
# A face whose eyes are nearer than this share of the picture's width is too small for its sketch to show.
_SMALL_FACE = 0.2


def read_catalogue(
    catalogue: Catalogue, folder: Folder, size: Size | None, eyes: EyeFinder | str | bool, faults: Faults
) -> FaceSet:
    """Decode, align or resize, and label the files of a catalogue.

    Parameters
    ----------
    catalogue : Catalogue
        The files and their labels.
    folder : Folder
        Where they are.
    size : tuple of int or None
        The (height, width) to resize or align to. By default the catalogue's, or else as stored.
    eyes : bool, "opencv" or callable
        Whether to use the eyes and boxes in the catalogue, or a finder for the eyes that are not given.
    faults : Faults
        What was found wrong so far.

    Returns
    -------
    FaceSet
        It knows which files are copies, however small the pictures have become.

    Raises
    ------
    ValueError
        Lists all faults at once.
    """
    table = catalogue.table.reset_index(drop=True)
    paths = table["path"].tolist()
    if not paths:
        faults.raise_any()
        raise ValueError(" ".join([f"No pictures of {catalogue.name} are left to load.", *catalogue.notes]))
    meta, notes = table.drop(columns=["path", "person"]), list(catalogue.notes)
    finder, by_eyes = eye_finder(eyes)
    size = size or catalogue.size
    if finder or (eyes and meta.columns.isin(EYE_COLUMNS).any()):
        method, size = by_eyes, size or ALIGNED_SIZE
    elif eyes and meta.columns.isin(BOX_COLUMNS).any():
        method, size = "box", size or BOX_SIZE
    else:
        method = "middle" if catalogue.size else "resized" if size else "stored"
    originals = _Originals(folder, paths)
    if size is None:
        pictures = _each_picture(folder, paths, lambda _, pixels: pixels, faults)
    else:
        require_memory(16 * len(paths) * size[0] * size[1], f"Loading {len(paths):,} pictures at {size}")
        pictures, sightings = _prepared(originals, meta, method, size, finder, faults)
        notes.append(METHODS[method])
    if method in (*BY_EYES, "box"):
        meta = meta.drop(columns=EYE_COLUMNS + BOX_COLUMNS, errors="ignore")
    if method in BY_EYES:
        meta["eyes_found"] = [sighting.seen for sighting in sightings]
        notes += _doubts(paths, sightings)
    if finder:
        meta["faces_found"] = [1 if sighting.faces is None else sighting.faces for sighting in sightings]
    faults.raise_any()
    images = np.empty((len(paths), *pictures[0].shape))
    for row, pixels in pictures.items():
        images[row] = to_unit_range(pixels)
    people = table["person"].to_numpy(str)
    known = remember_copies(images, originals.copy_groups()) if originals.sketches else None
    name, note = catalogue.name or "faces", " ".join(notes)
    return FaceSet(images, people, meta, name, note, paths, known, preparation_of(method, images))


class _Originals:
    """The pictures as their files hold them, where copies are easier to tell than after shrinking."""

    def __init__(self, folder: Folder, paths: list[str]) -> None:
        self.folder, self.paths = folder, paths
        self.sketches: dict[int, Sketch] = {}
        # By row, as shares of the width and height, if the pictures are aligned or cut to boxes.
        self.eyes: dict[int, Floats] = {}

    def picture(self, row: int) -> Pixels:
        return decode(self.folder.read(self.paths[row]), self.paths[row])

    def copy_groups(self) -> Groups:
        groups = group_sketches([self.sketches[row] for row in range(len(self.paths))], self.picture)
        # Two pictures of one scene may still differ in a small face, or be cut to different faces.
        for group in np.flatnonzero(np.bincount(groups) > 1) if self.eyes else ():
            rows = np.flatnonzero(groups == group).tolist()
            if _eye_distance(self.eyes[rows[0]]) < _SMALL_FACE:
                faces = np.array([self._face(row, like=rows[0]) for row in rows])
                groups[rows] = groups.max() + 1 + group_copies(faces)
        return groups

    def _face(self, row: int, like: int) -> Floats:
        """The face in a picture, cut just as in another if it is in the same place: found eyes vary a little."""
        pixels, eyes, wanted = self.picture(row), self.eyes[row], self.eyes[like]
        own, other = self.sketches[row].thumbnail, self.sketches[like].thumbnail
        if np.vdot(own[:, ::-1], other) > np.vdot(own, other):
            pixels, eyes = pixels[:, ::-1], (eyes * [-1, 1] + [1, 0])[::-1]
        same_place = np.abs(eyes - wanted).max() < _eye_distance(wanted)
        return align(pixels, (wanted if same_place else eyes) * pixels.shape[::-1] - 0.5, (32, 32))


def _eye_distance(eyes: Floats) -> float:
    return float(np.linalg.norm(eyes[0] - eyes[1]))


def _each_picture(
    folder: Folder, paths: list[str], finish: Callable[[int, Pixels], Pixels | None], faults: Faults
) -> dict[int, Pixels]:
    """What `finish(row, pixels)` makes of each file, by row. Faulty files and odd sizes go to `faults`."""
    pictures: dict[int, Pixels] = {}
    shapes: dict[str, tuple[int, ...]] = {}
    seen: Counter[tuple[int, ...]] = Counter()
    for row, path in enumerate(tqdm(paths, "Reading", delay=2, leave=False, disable=None, unit=" files")):
        try:
            pixels = finish(row, decode(folder.read(path), path))
        except Fault as fault:
            faults.add(fault, [path])
            continue
        if pixels is None:
            continue
        shapes[path] = pixels.shape
        seen[pixels.shape] += 1
        if len(shapes) == _SAMPLE:
            each = min(height * width for height, width in seen) * (8 + pixels.itemsize)
            require_memory(len(paths) * each, f"Loading {len(paths):,} pictures with no smaller size given")
        if len(seen) == 1:  # Otherwise the load will fail, and only the shapes matter.
            pictures[row] = pixels
    if len(seen) > 1:
        (height, width), count = seen.most_common(1)[0]
        faults.add(
            f"Sizes differ: {count:,} of {len(shapes):,} are {width} wide x {height} high, but not these. "
            "Give a size to resize all to, or eyes to align them by.",
            (f"{path} ({w} x {h})" for path, (h, w) in shapes.items() if (h, w) != (height, width)),
        )
    return pictures


def _prepared(
    originals: _Originals,
    meta: pd.DataFrame,
    method: str,
    size: Size,
    finder: EyeFinder | None,
    faults: Faults,
) -> tuple[dict[int, Pixels], list[Sighting]]:
    """The prepared pictures by row, and where each one's face was."""
    folder, paths = originals.folder, originals.paths
    places = meta.reindex(columns=EYE_COLUMNS + BOX_COLUMNS).to_numpy(float)
    sightings = [Sighting()] * len(paths)

    def by_own_face(row: int, pixels: Pixels) -> Pixels | None:
        originals.sketches[row] = sketch(pixels)
        face, sightings[row] = prepare(pixels, method, size, places[row, :4], places[row, 4:], finder)
        if (eyes := sightings[row].eyes) is not None:
            originals.eyes[row] = (eyes + 0.5) / pixels.shape[::-1]
        return face

    pictures = _each_picture(folder, paths, by_own_face, faults)
    faults.raise_any()
    if not pictures:
        raise ValueError("No eyes were given or found in any picture. Load them without aligning.")
    if not (missed := [row for row in range(len(paths)) if row not in pictures]):
        return pictures, sightings
    # Dropping the faces that a detector misses would drop the hard ones, and flatter every method.
    usual = np.median(list(originals.eyes.values()), axis=0)
    originals.eyes |= dict.fromkeys(missed, usual)

    def by_usual_eyes(_: int, pixels: Pixels) -> Pixels:
        return align(pixels, usual * pixels.shape[::-1] - 0.5, size)

    guessed = _each_picture(folder, [paths[row] for row in missed], by_usual_eyes, faults)
    return pictures | {missed[position]: pixels for position, pixels in guessed.items()}, sightings


def _doubts(paths: list[str], sightings: list[Sighting]) -> list[str]:
    """Notes on the pictures that may be aligned badly, or to the wrong face."""
    doubts = {
        "No eyes for {}, kept and cut where the others have theirs": [
            each.eyes is None for each in sightings
        ],
        "Eyes guessed from the face's box in {}": [
            each.eyes is not None and not each.seen for each in sightings
        ],
        "Several faces in {}, of which the largest or first was taken": [
            (each.faces or 0) > 1 for each in sightings
        ],
    }
    files = {doubt: np.array(paths)[rows] for doubt, rows in doubts.items() if any(rows)}
    return [
        f"{doubt.format(counted(len(each), 'image'))} ({listed(each, most=2)})."
        for doubt, each in files.items()
    ]
