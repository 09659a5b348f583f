"""Where some faces were read from, so that nothing is written there."""

import os
from pathlib import Path

from odvlab.datasets.faceset import FaceSet
from odvlab.datasets.loading import is_manifest


def inputs_of(source: str, faces: FaceSet) -> list[Path]:
    """The files and folders that some faces were read from.

    For a manifest these are its pictures' folders, the folder around those below it, and the folder around
    the others, unless that holds the manifest too.

    Parameters
    ----------
    source : str
        What `load_faces` was given.
    faces : FaceSet
        What it returned.

    Returns
    -------
    list of Path
    """
    path = Path(source).expanduser()
    if not path.is_dir() and not is_manifest(path):
        return [path]
    home = (path if path.is_dir() else path.parent).resolve()
    folders = {Path(os.path.normpath(home / file)).parent for file in faces.files}
    below = sorted(folder for folder in folders if folder.is_relative_to(home))
    others = sorted(folders.difference(below))
    around_others = [folder for folder in _around(others) if not home.is_relative_to(folder)]
    return [path, *_around(below), *around_others, *others]


def _around(folders: list[Path]) -> list[Path]:
    """The nearest folder that holds all of these. There is none if they are on different drives."""
    return [Path(os.path.commonpath(folders))] if len({folder.anchor for folder in folders}) == 1 else []
