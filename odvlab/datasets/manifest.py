"""A CSV manifest: `path`, `person`, then any columns."""

import csv
import io
import posixpath
import re
from collections.abc import Iterator

import numpy as np
import pandas as pd

from odvlab.datasets.alignment import BOX_COLUMNS, EYE_COLUMNS
from odvlab.datasets.catalogue import NO_NUMBER, with_numbers
from odvlab.datasets.faults import Fault, Faults, listed
from odvlab.datasets.folders import Folder, composed

_DELIMITERS = ",;\t|"
_KNOWN_COLUMNS = {
    column.replace("_", ""): column
    for column in ("path", "person", "condition", "pose", "yaw", *EYE_COLUMNS, *BOX_COLUMNS)
}
# "1,234" could mean either of two numbers, so it is none.
_DECIMAL_COMMA = re.compile(r"^(?![+-]?[1-9],\d{3}$)([+-]?\d+),(\d+)(?=([eE][+-]\d\d)?$)")
_DECIMAL = re.compile(r"[+-]?\d+(\.\d+)?")
_PLAIN_SIGNS = str.maketrans("−–－＋．０１２３４５６７８９", "---+.0123456789")
_SPREADSHEET_ERROR = r"#(N/A|REF!|VALUE!|NAME\?|DIV/0!)|\d([.,]\d+)?E\+\d\d"
_SCIENTIFIC = re.compile(r"[+-]?\d\.\d+[eE][+-]\d\d")
# A failed formula, or a negative number as accountants write it.
_GARBLED_NUMBER = r"#[A-Z/0]+[!?]|\([\d.,]+\)|[\d.,]+-"


def read_manifest(folder: Folder, name: str, faults: Faults) -> pd.DataFrame:
    """Read the rows of a CSV manifest.

    Parameters
    ----------
    folder : Folder
        Where the manifest is.
    name : str
        Its path there. The paths in it start from the subfolder that it is in.
    faults : Faults
        Collects the faulty rows.

    Returns
    -------
    DataFrame
        `path`, `person` and any other columns, indexed by line number.
    """
    try:
        table = _cells(folder.read(name).decode("utf-8-sig"), name, faults)
    except UnicodeDecodeError as error:
        raise ValueError(f'{name} is not UTF-8 text. Save it as "CSV UTF-8".') from error
    except Fault as fault:
        raise ValueError(f"{name}: {fault}") from fault

    # A no-break space or a double one would make two people of one.
    names = table.columns.drop("path")
    table[names] = table[names].map(lambda cell: " ".join(cell.split()))

    def refuse(rows: pd.Series, fault: str) -> None:
        faults.add(fault, (f"{name} line {line}" for line in table.index[rows]))

    incomplete = (table["path"] == "") | (table["person"] == "")
    refuse(incomplete, "No path or no person. Fill them in, or remove the rows.")
    refuse(
        table["person"].str.fullmatch(_SPREADSHEET_ERROR),
        "A spreadsheet turned the person into an error or a rounded number. Format the column as text.",
    )
    home = posixpath.dirname(name)
    table["path"] = [
        posixpath.normpath(posixpath.join(home, path.replace("\\", "/"))) for path in table["path"]
    ]
    refuse(table["path"].duplicated(keep=False) & ~incomplete, "One file on several rows. Keep one.")
    others = names.drop("person")
    table[others] = table[others].map(_plain_number)
    if "yaw" in table:
        refuse(table["yaw"].str.fullmatch(_GARBLED_NUMBER), "yaw is not a plain number, such as -22.5.")
    eyes = table.columns.intersection(EYE_COLUMNS + BOX_COLUMNS)
    coordinates = {column: pd.to_numeric(table[column], errors="coerce").astype(float) for column in eyes}
    for column, values in coordinates.items():
        unknown = table[column].str.lower().isin(NO_NUMBER)
        refuse(~np.isfinite(values) & ~unknown, f"{column} is not a plain number, such as 1234.5.")
    return with_numbers(table).assign(**coordinates)[~incomplete]


def _plain_number(cell: str) -> str:
    """A number in plain digits, point and minus, however it was typed. Other text stays as it is."""
    plain = _DECIMAL_COMMA.sub(r"\1.\2", cell.translate(_PLAIN_SIGNS))
    if _SCIENTIFIC.fullmatch(plain):
        return np.format_float_positional(float(plain), trim="-")
    return plain if _DECIMAL.fullmatch(plain) else cell


def _cells(text: str, name: str, faults: Faults) -> pd.DataFrame:
    """The text under the header, indexed by line, without empty rows and columns."""
    header, delimiter, header_line = _find_header(text, name)
    named = [title for title in header if title]
    if repeated := sorted({title for title in named if named.count(title) > 1}):
        raise ValueError(f"{name} has more than one column called {listed(repeated)}. Rename or remove one.")
    rows = {}
    for line, cells in _rows(text, delimiter, name):
        if line > header_line and any(cells) and _titles(cells) != header:
            titles = header + [""] * len(cells)
            # pandas and R number the rows in a first column with no heading.
            if any(cell and not title for cell, title in zip(cells[1:], titles[1:], strict=False)):
                fault = (
                    f"A value in a column with no heading. Name the column, or quote text with {delimiter!r}."
                )
                faults.add(fault, [f"{name} line {line}"])
            rows[line] = dict(zip(header, cells, strict=False))
    if not rows:
        raise ValueError(f"{name} lists no images under its header.")
    return pd.DataFrame(list(rows.values()), index=list(rows), columns=named).fillna("").astype(str)


def _find_header(text: str, name: str) -> tuple[list[str], str, int]:
    """The first line that names `path` and `person`, its delimiter and its number. A title may precede it."""
    for number, line in enumerate(io.StringIO(text, newline=None), start=1):
        for delimiter in _DELIMITERS if "person" in line.lower() else "":
            titles = _titles(next(_rows(line, delimiter, name, strict=False))[1])
            if {"path", "person"} <= set(titles):
                return titles, delimiter, number
    raise ValueError(
        f"{name} needs a header with the columns path and person, but it starts {text[:60]!r}. "
        'Add them, and save it as "CSV UTF-8".'
    )


def _rows(text: str, delimiter: str, name: str, strict: bool = True) -> Iterator[tuple[int, list[str]]]:
    # pandas cannot say on which line a row stands, and shifts a row with too many cells.
    lines = io.StringIO(text, newline=None)
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=strict)
    try:
        for cells in reader:
            yield reader.line_num, [composed(cell).strip() for cell in cells]
    except csv.Error as error:
        raise ValueError(f"{name} line {reader.line_num}: {error}. Check its quotation marks.") from error


def _titles(cells: list[str]) -> list[str]:
    """Headings, with those that odvlab knows in its own spelling: "Eye left X" is left_eye_x."""
    plain = (re.sub(r"^eye(left|right)", r"\1eye", re.sub(r"[\s._-]", "", cell.lower())) for cell in cells)
    return [_KNOWN_COLUMNS.get(title, cell) for cell, title in zip(cells, plain, strict=True)]
