"""`load_faces`: from a name or a path to a FaceSet."""

import os
import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import numpy as np

from odvlab.datasets import rendered
from odvlab.datasets.arrays import read_arrays
from odvlab.datasets.databases import BUNDLED, DATABASES, database_note
from odvlab.datasets.faceset import FaceSet
from odvlab.datasets.faults import Faults
from odvlab.datasets.folders import DiskFolder, Folder, ZipFolder, open_tar, open_zip
from odvlab.datasets.layouts import ORL_NOTE
from odvlab.datasets.listing import list_files, list_manifest
from odvlab.datasets.manifest import Columns
from odvlab.datasets.opencv_eyes import eye_finder
from odvlab.datasets.pictures import Size, check_size, without_suffix
from odvlab.datasets.preparation import EyeFinder
from odvlab.datasets.reading import read_catalogue

_TAR = re.compile(r"\.(tar(\.\w+)?|tgz|tbz2?|txz)$", re.IGNORECASE)
_ARRAYS = (".npz", ".npy", ".mat")
_WORKBOOKS = (".xls", ".xlsx", ".ods")
_OTHER_ARCHIVES = (".7z", ".rar")


def load_faces(
    source: str | Path,
    *,
    pattern: str | None = None,
    exclude: str | Iterable[str] = (),
    size: Size | None = None,
    eyes: EyeFinder | str | bool = True,
    shape: Size | None = None,
    images: str | Iterable[str] = (),
    people: str | Iterable[str] = (),
) -> FaceSet:
    """Load a set of faces. Whatever is left out, resized or assumed is stated in its `note`.

    Parameters
    ----------
    source : str or Path
        "orl", "rendered" or "rendered-pf01", or the path of a folder, a zip or tar archive, a manifest, or a
        .npz, .npy or .mat file.
    pattern : str, optional
        How files are named, such as "{person}_{condition}" or "{person}/{day}/*".
    exclude : str or iterable of str
        Wildcards for files or folders to leave out, such as "*_small.png".
    size : tuple of int, optional
        The (height, width) to resize or align to. Copies are looked for before that.
    eyes : bool, "opencv" or callable
        True aligns by the eyes, or cuts to the face boxes, that a manifest or a database gives, and False
        ignores both. "opencv", or a function from a picture to its eyes or None, also finds those not given.
    shape : tuple of int, optional
        The (height, width) of the flattened pictures in an array file, if their pixels do not show it.
        (1, d) says that its rows are d features.
    images, people : str or iterable of str
        The variables of an array file, or the columns of a manifest, that hold them, if their names do not show
        it. Several variables, such as a training and a test matrix, are joined.

    Returns
    -------
    FaceSet
        The `images` (n, height, width) in [0, 1], their `people`, and a table `meta` of conditions.

    Raises
    ------
    ValueError
        Names every faulty file or row, with the remedy.

    Examples
    --------
    >>> load_faces("orl", size=(56, 46)).images.shape
    (400, 56, 46)
    """
    size, shape = (None if sides is None else check_size(sides) for sides in (size, shape))
    finder, _ = eye_finder(eyes)
    wildcards, images, people = (
        [each] if isinstance(each, str) else list(each) for each in (exclude, images, people)
    )
    path = Path(source).expanduser()
    if source not in BUNDLED and not path.exists():
        raise FileNotFoundError(f"There is nothing at {path}. Give a path, or one of {', '.join(BUNDLED)}.")
    if source in BUNDLED or _kind(path) in _ARRAYS:
        if pattern or wildcards or finder:
            raise ValueError(f"pattern, exclude and eyes apply to picture files, and {source} holds arrays.")
        faces = (
            _bundled(str(source))
            if source in BUNDLED
            else read_arrays(path, set_name(path), shape, images, people)
        )
        faces = replace(faces.resized(*size), note=f"{faces.note} Resized.".strip()) if size else faces
        return _with_database_note(faces)
    if shape:
        raise ValueError("shape applies to array files. To resize pictures, give a size.")
    if len(images) > 1 or len(people) > 1:
        raise ValueError("Name one column for images, and one for people. Only array files take several.")
    columns = Columns("".join(images), "".join(people))
    with _opened(path) as (folder, names):
        faults, title = Faults(path), set_name(path)
        if not is_manifest(path):
            catalogue = list_files(folder, names, title, pattern, columns, wildcards, faults)
        elif pattern:
            raise ValueError(f"{path} is a manifest, which needs no pattern.")
        else:
            catalogue = list_manifest(folder, path.name, columns, wildcards, faults)
        faces = read_catalogue(replace(catalogue, name=catalogue.name or title), folder, size, eyes, faults)
    return _with_database_note(faces)


def _with_database_note(faces: FaceSet) -> FaceSet:
    """Say so if the faces have the name of a paper's database but not its content, unless that is said."""
    note = "" if "stand-in" in faces.note else database_note(faces.name, faces.people, faces.meta)
    return replace(faces, note=f"{faces.note} {note}".strip()) if note else faces


def _kind(path: Path) -> str:
    return "" if path.is_dir() else path.suffix.lower()


def is_manifest(path: Path) -> bool:
    """Whether a source is a list of pictures: any file whose ending does not say otherwise.

    Parameters
    ----------
    path : Path
        Any path. It need not exist.

    Returns
    -------
    bool
    """
    is_other_kind = _kind(path) in (".zip", *_ARRAYS, *_WORKBOOKS, *_OTHER_ARCHIVES) or _TAR.search(path.name)
    return path.is_file() and not is_other_kind and without_suffix(path.name) == path.name


def set_name(path: Path) -> str:
    """The name of a set: that of its folder or file, and in lower case if it is a database's.

    Parameters
    ----------
    path : Path
        The folder or file.

    Returns
    -------
    str
    """
    stem = _TAR.sub("", path.name) if _TAR.search(path.name) else path.stem
    title = Path(os.path.normpath(path.absolute())).name if path.is_dir() else stem
    return title.lower() if title.lower() in DATABASES else title


@contextmanager
def _opened(path: Path) -> Iterator[tuple[Folder, list[str]]]:
    """The folder that `path` is or lies in, and the files of it that `path` stands for."""
    if path.is_dir():
        yield DiskFolder(path), DiskFolder(path).names()
    elif _kind(path) == ".zip" or _TAR.search(path.name):
        with (open_zip if _kind(path) == ".zip" else open_tar)(path) as archive:
            folder = ZipFolder(archive)
            yield folder, folder.names()
    elif _kind(path) in _WORKBOOKS:
        raise ValueError(f'{path} is a workbook. Save it as "CSV UTF-8".')
    elif _kind(path) in _OTHER_ARCHIVES:
        raise ValueError(f"{path} is an archive, but no zip or tar. Unpack it, and load the folder.")
    else:
        yield DiskFolder(path.parent), [path.name]


def _bundled(name: str) -> FaceSet:
    if name == "orl":
        with np.load(Path(__file__).with_name("orl.npz")) as orl:
            people, shots = orl["people"], orl["shot"]
            files = [f"{person}/{shot}.pgm" for person, shot in zip(people, shots, strict=True)]
            return FaceSet(orl["images"], people, {"shot": shots}, name, ORL_NOTE, files)
    return rendered.rendered_faces() if name == "rendered" else rendered.rendered_pf01_faces()
