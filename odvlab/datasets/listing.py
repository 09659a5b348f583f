"""Deciding which files in a folder are faces, and whose."""

import re
from dataclasses import replace
from fnmatch import fnmatchcase

from odvlab.datasets.catalogue import Catalogue, left_out
from odvlab.datasets.faults import Faults
from odvlab.datasets.folders import COMPRESSED, Folder, composed
from odvlab.datasets.layouts import known_layout, repack_notes
from odvlab.datasets.manifest import Columns, read_manifest
from odvlab.datasets.names import catalogue_by_names
from odvlab.datasets.patterns import catalogue_by_pattern

_MANIFEST = re.compile(r"([^/]+/)?faces\.csv", re.IGNORECASE)
# Any other file is taken for a picture, so that a damaged one is reported whatever it is called.
_NO_PICTURE = re.compile(
    r"""(^|/)(readme|licen[cs]e|copying|md5sums)$ | \.(txt|md|rst|log|pdf|docx?|html?|csv|tsv|xlsx?|ods|json
    |tex|xml|ya?ml|toml|ini|db|py|[mr]|sh|ipynb|mat|np[yz]|h5|pkl|zip|t[ag][rz]|mp4|mov|avi|xmp|aae|pts|gnd|info
    |crop|lst|7z|rar|odv)$""",
    re.IGNORECASE | re.VERBOSE,
)


def is_picture(name: str) -> bool:
    """Whether a file in a folder is to be read as a picture.

    Parameters
    ----------
    name : str
        Its path.

    Returns
    -------
    bool
        False for documents, tables, programs and files marked ".bad".
    """
    return not (_NO_PICTURE.search(COMPRESSED.sub("", name)) or name.lower().endswith(".bad"))


def list_manifest(
    folder: Folder, name: str, columns: Columns, exclude: list[str], faults: Faults
) -> Catalogue:
    """Catalogue the files that a manifest names.

    Parameters
    ----------
    folder : Folder
        Where the manifest is.
    name : str
        Its path there.
    columns : Columns
        The headings that the user gave for the paths and the people.
    exclude : list of str
        Wildcards for files or folders to leave out.
    faults : Faults
        Collects the faulty rows.

    Returns
    -------
    Catalogue
    """
    table, assumed = read_manifest(folder, name, columns, faults)
    kept, notes = _excluding(table["path"].tolist(), exclude)
    return Catalogue(table[table["path"].isin(kept)], repack_notes(table) + assumed + notes)


def list_files(
    folder: Folder,
    names: list[str],
    title: str,
    pattern: str | None,
    columns: Columns,
    exclude: list[str],
    faults: Faults,
) -> Catalogue:
    """Catalogue the faces in a folder: by the pattern, else by faces.csv, a database's layout or the
    subfolders.

    Parameters
    ----------
    folder : Folder
        The folder or zip.
    names : list of str
        Its files, pictures or not.
    title : str
        Its name.
    pattern : str or None
        How the files are named, such as "{person}_{condition}".
    columns : Columns
        The headings that the user gave for the paths and the people in faces.csv.
    exclude : list of str
        Wildcards for files or folders to leave out.
    faults : Faults
        Collects the files that do not fit.

    Returns
    -------
    Catalogue
    """
    bad = [name for name in names if name.lower().endswith(".bad")]
    others = [name for name in names if not is_picture(name) and name not in bad]
    pictures = [name for name in names if is_picture(name)]
    manifests = [name for name in others if _MANIFEST.fullmatch(name)]
    if len(manifests) == 1 and not pattern:
        catalogue = list_manifest(folder, manifests[0], columns, exclude, faults)
        named = set(catalogue.table["path"])
        unnamed = [name for name in pictures if composed(name) not in named and not _matches(name, exclude)]
        return replace(catalogue, notes=catalogue.notes + left_out(unnamed, "not in the manifest"))
    if any(columns):
        raise ValueError(
            f"images and people name columns or variables. Give the manifest or array file, not {title}."
        )
    pictures, notes = _excluding(pictures, exclude)
    notes += left_out(bad, "marked as bad")
    if not pictures:
        remedy = "Give a folder or archive of pictures, or the path of a CSV manifest or an array file."
        raise ValueError(
            " ".join([f"Found no pictures in {title}.", *notes, *left_out(others, "of other kinds"), remedy])
        )
    if pattern:
        catalogue = catalogue_by_pattern(pictures, pattern, faults)
    elif database := known_layout(folder, pictures, title, faults):
        return replace(database, notes=database.notes + notes)
    else:
        catalogue = catalogue_by_names(pictures, faults)
    return replace(catalogue, notes=catalogue.notes + notes + left_out(others, "of other kinds"))


def _excluding(paths: list[str], wildcards: list[str]) -> tuple[list[str], list[str]]:
    """The paths that no wildcard matches, and a note on the rest."""
    for wildcard in wildcards:
        if not any(_matches(path, [wildcard]) for path in paths):
            raise ValueError(f"No picture matches the exclusion {wildcard!r}. Check its spelling.")
    excluded = [path for path in paths if _matches(path, wildcards)]
    return [path for path in paths if not _matches(path, wildcards)], left_out(excluded, "as asked")


def _matches(path: str, wildcards: list[str]) -> bool:
    """Whether a wildcard, or the same text taken literally, matches whole parts of the path."""
    parts = (f"/{composed(wildcard).strip('/')}/" for wildcard in wildcards)
    whole = f"/{composed(path)}/"
    return any(part in whole or fnmatchcase(whole, f"*{part}*") for part in parts)
