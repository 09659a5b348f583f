"""What in a set of faces would distort a comparison: copies, blanks, and people with too few images."""

import re
import unicodedata
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from odvlab.datasets.copies import SHORTEST_SIDE, group_equal
from odvlab.datasets.faceset import FaceSet
from odvlab.datasets.faults import counted, listed

_NEARLY_BLANK = 0.1  # of the median image's contrast
_COPIES = "Splits keep copies on one side."
_MIXED = "One picture has two names, so a label is wrong."
_ADVICE = {
    "duplicate of another person's": _MIXED,
    "near-duplicate of another person's": _MIXED,
    "duplicate": _COPIES,
    "near-duplicate": _COPIES,
    "blank": "No method takes these.",
    "nearly blank": "They are kept, and count against every method.",
    "too few images": "These people cannot be both enrolled and probed.",
    "name like another": "They count as two people.",
}


@dataclass(frozen=True, repr=False)
class Audit:
    """The findings on a set of faces, as `audit` returns them. It prints as a short summary.

    Attributes
    ----------
    faces : FaceSet
        The set that was audited.
    table : DataFrame
        A row for each finding on an image: `finding`, `image` (its position), `file`, `person`, and `like`,
        the earlier file that it copies or the name that its person's resembles.
    min_images : int
        How many usable images a person needs.
    """

    faces: FaceSet
    table: pd.DataFrame
    min_images: int

    def __repr__(self) -> str:
        sizes = pd.Series(self.faces.people).value_counts()
        spread = f"{sizes.min()} to {sizes.max()}" if sizes.min() < sizes.max() else sizes.min()
        lines = [f"Audit of {self.faces!r}", f"Images of each person: {spread}."]
        if columns := [f"{name} ({counted(n, 'value')})" for name, n in self.faces.meta.nunique().items()]:
            lines.append(f"Columns: {listed(columns)}.")
        for finding, rows in self.table.groupby("finding", sort=False):
            of_people = finding in ("too few images", "name like another")
            names = rows["person" if of_people else "file"].astype(str)
            names = names.where(rows["like"] == "", names + " = " + rows["like"]).unique()
            count = counted(len(names), "person", "people") if of_people else counted(len(names), "image")
            lines.append(
                f"- {str(finding).capitalize()}: {count} ({listed(names, 3)}). {_ADVICE[str(finding)]}"
            )
        if self.table.empty:
            lines.append(
                f"No copies found, no blank images, and nobody with fewer than {self.min_images} images."
            )
            lines.append(_search_limit(self.faces))
        return "\n".join(lines)

    def cleaned(self) -> FaceSet:
        """Leave out what would distort a comparison.

        Returns
        -------
        FaceSet
            The faces without blanks, without all but the first of each set of copies, and without the people
            who then have too few images.
        """
        kept = self.table["finding"].isin(["nearly blank", "name like another"])
        dropped = self.table["image"][~kept].unique()
        if len(dropped) == len(self.faces):
            raise ValueError(f"Nobody has {self.min_images} distinct images that are not blank. Add images.")
        faces = self.faces.select(~np.isin(np.arange(len(self.faces)), dropped))
        note = f"{faces.note} Cleaning left out {counted(len(dropped), 'image')}.".strip()
        return replace(faces, note=note) if len(dropped) else faces


def audit(faces: FaceSet, min_images: int = 2) -> Audit:
    """Look for copies within and between people, blank images, and people with too few images.

    Copies may be equal, brightened, mirrored, resized or saved again as JPEG. Cropped or turned ones are not
    found.

    Parameters
    ----------
    faces : FaceSet
        The faces to check.
    min_images : int
        How many images a person needs that are neither blank nor copies.

    Returns
    -------
    Audit
        The findings. Its `cleaned()` gives the faces without the faulty images.

    Examples
    --------
    >>> import odvlab
    >>> faces = odvlab.load_faces("orl").select([0, 1, 1, 10, 11])
    >>> audit(faces).table[["finding", "image", "like"]]
         finding  image      like
    0  duplicate      2  s1/2.pgm
    """
    positions, people = np.arange(len(faces)), pd.Series(faces.people)
    contrasts, groups = faces.contrasts, faces.copy_groups
    blank = contrasts == 0
    original = np.unique(groups, return_index=True)[1][groups]
    copy = (original != positions) & ~blank
    exact = np.zeros(len(faces), bool)
    involved = np.union1d(positions[copy], original[copy])
    exact[involved] = pd.Series(group_equal(faces.images[involved])).duplicated()
    crossing = faces.people != faces.people[original]
    usable = pd.Series(~copy & ~blank).groupby(people).transform("sum")
    first_spelling = people.groupby(people.astype(str).map(_plain)).transform("first")
    originals, nothing = faces.files[original], np.full(len(faces), "")
    findings = [
        (copy & crossing & exact, originals),
        (copy & crossing & ~exact, originals),
        (copy & ~crossing & exact, originals),
        (copy & ~crossing & ~exact, originals),
        (blank, nothing),
        (~blank & (contrasts < _NEARLY_BLANK * np.median(contrasts)), nothing),
        (usable < min_images, nothing),
        (people != first_spelling, first_spelling.astype(str)),
    ]
    images = pd.DataFrame({"image": positions, "file": faces.files, "person": faces.people})
    parts = [
        images.assign(finding=name, like=like)[found]
        for name, (found, like) in zip(_ADVICE, findings, strict=True)
    ]
    table = pd.concat(parts, ignore_index=True)[["finding", *images.columns, "like"]]
    return Audit(faces, table, min_images)


def _search_limit(faces: FaceSet) -> str:
    if faces.images.ndim != 3:
        return "Features count as copies only if they are equal."
    if min(faces.images.shape[1:]) < SHORTEST_SIDE:
        return "At this size only equal and mirrored copies show, beside any found before shrinking."
    return "The search covers mirrored, resized and re-saved copies, but not cropped or turned ones."


def _plain(name: str) -> str:
    """A name without case, accents, spaces and leading zeros."""
    letters = re.sub(r"[\u0300-\u036f]", "", unicodedata.normalize("NFKD", name.casefold().strip()))
    return re.sub(r"(?<=\D)[\s_]+|[\s_]+(?=\D)", "", re.sub(r"(?<!\d)0+(?=\d)", "", letters))
