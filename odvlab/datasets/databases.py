"""One record for each database: what it holds, and how the papers use it."""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray


@dataclass(frozen=True, kw_only=True)
class Database:
    """What is known of a database. `FaceSet.database` gives the record that a set of faces fits.

    Attributes
    ----------
    name : str
        The name of its folder or file, and of its results, such as "feret".
    title : str
        The name as a reader should see it, such as "FERET".
    people : tuple of int
        The fewest and the most people that a copy has.
    images_each : tuple of int
        The fewest and the most images that a copy has of a typical person (the median).
    columns : dict
        The columns of `meta` that every copy has, each with the values that must occur in it.
    folds : str or None
        The column whose values the ODV paper leaves out in turn.
    gallery_size : int or None
        How many random images of each person the ODV paper enrols. With no `folds` either, it enrols half.
    reference : str, int or None
        The value of ``meta["condition"]`` for a neutral, frontal, evenly lit face, if the set has one.
    stand_in : bool
        Whether it only takes the place of a paper's database, so that it cannot decide the paper's claims.
    in_papers : bool
        Whether one of the two papers uses it, or the database that it stands in for.

    Examples
    --------
    >>> DATABASES["pie"].gallery_size
    50
    >>> import odvlab
    >>> odvlab.load_faces("orl").database.title
    'ORL'
    """

    name: str
    title: str
    people: tuple[int, int]
    images_each: tuple[int, int]
    columns: dict[str, tuple[Any, ...]] = field(default_factory=dict, hash=False)
    folds: str | None = None
    gallery_size: int | None = None
    reference: str | int | None = None
    stand_in: bool = False
    in_papers: bool = True

    def misfit(self, people: NDArray[Any], meta: pd.DataFrame) -> str:
        """Say why some faces are not this database.

        Parameters
        ----------
        people : ndarray of shape (n,)
            The person in each image.
        meta : DataFrame
            A row for each image.

        Returns
        -------
        str
            What the database has and these faces lack, such as "120 to 136 people". Empty if they fit.
        """
        counts = np.unique(people, return_counts=True)[1]
        if not self.people[0] <= len(counts) <= self.people[1]:
            return f"{_span(self.people)} people"
        if not self.images_each[0] <= np.median(counts) <= self.images_each[1]:
            return f"{_span(self.images_each)} images of each person"
        if self.gallery_size and counts.min() <= self.gallery_size:
            return f"over {self.gallery_size} images of everyone"
        for column, values in self.columns.items():
            if column not in meta or not set(values) <= set(meta[column].dropna().unique()):
                return f"a column {column} with the values {', '.join(map(str, values))}"
        return ""


_FERET = Database(
    name="feret",
    title="FERET",
    people=(190, 200),
    images_each=(7, 7),
    columns={"condition": ("ba", "bd", "be", "bf", "bg", "bj", "bk")},
    folds="condition",
    reference="ba",
)
# The paper enrols 50 of the 68 people. Most copies are .mat files, which do not give the five poses.
_PIE = Database(name="pie", title="PIE", people=(50, 68), images_each=(160, 170), gallery_size=50)
# The paper has 120 people. Copies differ in how many have all 26 images.
_AR = Database(
    name="ar",
    title="AR",
    people=(110, 136),
    images_each=(26, 26),
    columns={"condition": tuple(range(1, 14)), "day": (1, 2), "occlusion": ("none", "sunglasses", "scarf")},
    reference=1,
)
# 9 poses x 64 lights, with or without an image of the ambient light for each pose.
_YALE_B = Database(
    name="yaleb",
    title="Yale B",
    people=(10, 10),
    images_each=(560, 585),
    gallery_size=10,
    reference="A+000E+00",
)
_PF01 = Database(name="pf01", title="PF01", people=(100, 107), images_each=(8, 17), reference="neutral")
_POINTING_04 = Database(
    name="pointing04",
    title="Pointing'04",
    people=(15, 15),
    images_each=(180, 186),
    columns={"series": (1, 2), "pitch": (-15, 0, 15), "yaw": tuple(range(-90, 91, 15))},
    in_papers=False,
)
_KDEF = Database(
    name="kdef",
    title="KDEF",
    people=(70, 70),
    images_each=(68, 70),
    columns={"series": ("A", "B"), "expression": ("neutral",), "yaw": (-90, -45, 0, 45, 90)},
    in_papers=False,
)

#: By name, the five databases of the two papers, and two with wider poses than theirs.
DATABASES: dict[str, Database] = {
    record.name: record for record in (_FERET, _PIE, _AR, _YALE_B, _PF01, _POINTING_04, _KDEF)
}

#: The three sets that come with odvlab, by name.
BUNDLED: dict[str, Database] = {
    record.name: replace(record, in_papers=False)
    for record in (
        Database(name="orl", title="ORL", people=(40, 40), images_each=(10, 10)),
        Database(
            name="rendered",
            title="Rendered heads (synthetic)",
            people=(40, 40),
            images_each=(12, 12),
            columns={"condition": ("neutral",), "yaw": (-30, -15, 0, 15, 30)},
            reference="neutral",
        ),
        Database(
            name="rendered-pf01",
            title="Rendered heads, PF01's shape (synthetic)",
            people=(107, 107),
            images_each=(8, 8),
            columns={"condition": ("neutral",)},
            reference="neutral",
            stand_in=True,
        ),
    )
}

# The frontal images of 38 people, or all poses of the 28 whom the extension added.
_EXTENDED_YALE_B = replace(
    _YALE_B, title="Extended Yale B", people=(28, 38), images_each=(55, 585), stand_in=True
)


def recognise(name: str, people: NDArray[Any], meta: pd.DataFrame) -> Database | None:
    """The record of the database that some faces are, by their name and their content.

    Parameters
    ----------
    name : str
        The name of the set.
    people : ndarray of shape (n,)
        The person in each image.
    meta : DataFrame
        A row for each image.

    Returns
    -------
    Database or None
        None unless both name and content fit. Its `reference` is None if these faces lack that condition.
    """
    for record in (*DATABASES.values(), _EXTENDED_YALE_B, *BUNDLED.values()):
        if record.name == name.lower() and not record.misfit(people, meta):
            has_reference = "condition" in meta and meta["condition"].isin([record.reference]).any()
            return record if has_reference else replace(record, reference=None)
    return None


def database_note(name: str, people: NDArray[Any], meta: pd.DataFrame) -> str:
    """What a reader must know of a set that has the name of a database, but other content.

    Parameters
    ----------
    name : str
        The name of the set.
    people : ndarray of shape (n,)
        The person in each image.
    meta : DataFrame
        A row for each image.

    Returns
    -------
    str
        A sentence for `FaceSet.note`. Empty if the set is that database, or has another name.
    """
    if name not in DATABASES or not (lacking := DATABASES[name].misfit(people, meta)):
        return ""
    whose = "the paper's " if DATABASES[name].in_papers else ""
    wanted = f"{whose}{DATABASES[name].title}, which needs {lacking}"
    if record := recognise(name, people, meta):
        return f"{record.title}, a stand-in for {wanted}."
    return f"Not counted as {wanted}: at most a stand-in."


def _span(limits: tuple[int, int]) -> str:
    return str(limits[0]) if limits[0] == limits[1] else f"{limits[0]} to {limits[1]}"
