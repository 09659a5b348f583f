"""Where some faces were read from, so that nothing is written there."""

import os
from pathlib import Path

from odvlab.datasets.faceset import FaceSet


def inputs_of(source: str, faces: FaceSet) -> list[Path]:
    """The files and folders that some faces were read from.

    For a manifest these are its pictures' folders, and the folder around those that lie below the manifest.
    """
    path = Path(source).expanduser()
    if not path.is_dir() and path.suffix.lower() not in (".csv", ".tsv", ".txt"):
        return [path]
    home = (path if path.is_dir() else path.parent).resolve()
    folders = {Path(os.path.normpath(home / file)).parent for file in faces.files}
    below = [folder for folder in folders if folder.is_relative_to(home)]
    return [path, *([Path(os.path.commonpath(below))] if below else []), *sorted(folders.difference(below))]
