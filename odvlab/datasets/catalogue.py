"""What is known of a set of picture files before any is decoded."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import pandas as pd

from odvlab.datasets.faults import counted, listed
from odvlab.datasets.pictures import Size

# No leading zeros and no more digits than a float holds: such values are codes, not amounts.
_NUMBER = r"[+-]?(0|[1-9]\d{0,14})(\.\d+)?"
NO_NUMBER = ("", "na", "n/a", "#n/a", "nan")


@dataclass
class Catalogue:
    """The files to read, and how.

    Attributes
    ----------
    table : DataFrame
        A row for each image: `path`, `person`, and then the columns of `meta`.
    notes : list of str
        Sentences for `FaceSet.note`.
    name : str or None
        The database's name, if the layout reveals it.
    size : tuple of int or None
        The paper's (height, width), if pictures must be cut to it.
    """

    table: pd.DataFrame
    notes: list[str] = field(default_factory=list)
    name: str | None = None
    size: Size | None = None


def left_out(paths: Sequence[str], reason: str) -> list[str]:
    """Write the note on some files that were not loaded.

    Parameters
    ----------
    paths : sequence of str
        The files.
    reason : str
        What follows "Left out 3 files", such as "marked as bad".

    Returns
    -------
    list of str
        One sentence, or none if there are no files.
    """
    names = listed((path.rpartition("/")[2] for path in paths), most=2)
    return [f"Left out {counted(len(paths), 'file')} {reason} ({names})."] if len(paths) else []


def with_numbers(table: pd.DataFrame) -> pd.DataFrame:
    """Convert the columns that hold only plain numbers. People stay text, and so does "01".

    Parameters
    ----------
    table : DataFrame
        Text, with the columns `path` and `person` and any others.

    Returns
    -------
    DataFrame
        A copy, in which empty cells are NaN.
    """
    table = table.copy()
    for column in table.columns.drop(["path", "person"]):
        cells = table[column]
        table[column] = cells[cells != ""]
        filled = cells[~cells.str.lower().isin(NO_NUMBER)]
        if len(filled) and filled.str.fullmatch(_NUMBER).all():
            numbers = pd.to_numeric(filled)
            if numbers.nunique() == filled.nunique():  # "1.1" and "1.10" are two labels.
                table[column] = numbers if (numbers % 1).any() else numbers.astype(int)
    return table
