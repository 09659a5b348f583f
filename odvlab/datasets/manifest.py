"""A manifest: a table with a picture's path, its person and any other columns in each row."""

import csv
import io
import posixpath
import re
from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

import numpy as np
import pandas as pd
from bs4 import UnicodeDammit

from odvlab.datasets.alignment import BOX_COLUMNS, EYE_COLUMNS
from odvlab.datasets.catalogue import NO_NUMBER, with_numbers
from odvlab.datasets.faults import Fault, Faults, listed
from odvlab.datasets.folders import Folder, composed
from odvlab.datasets.pictures import without_suffix

_DELIMITERS = ",;\t| "
_MOST_TITLE_LINES = 100
# Headings that can mean the person: surely, and in the absence of those.
_PERSON_HEADINGS = (
    r"(person|subject|identity|individual|participant|user)(id|name|number|no)?",
    r"(label|class|target)(id|name|s)?|name|id",
)
_KNOWN_COLUMNS = {
    column.replace("_", ""): column
    for column in ("path", "person", "condition", "pose", "yaw", *EYE_COLUMNS, *BOX_COLUMNS)
}
# "1,234" could mean either of two numbers, so it is none.
_DECIMAL_COMMA = re.compile(r"^(?![+-]?[1-9],\d{3}$)([+-]?\d+),(\d+)(?=([eE][+-]\d\d)?$)")
_THOUSANDS_POINT = re.compile(r"[+-]?[1-9]\d{0,2}\.\d{3}")
_DECIMAL = re.compile(r"[+-]?\d+(\.\d+)?")
_PLAIN_SIGNS = str.maketrans("−–－＋．０１２３４５６７８９", "---+.0123456789")
_SPREADSHEET_ERROR = r"#(N/A|REF!|VALUE!|NAME\?|DIV/0!)|\d([.,]\d+)?E\+\d\d"
_SCIENTIFIC = re.compile(r"[+-]?\d(\.\d+)?[eE][+-]\d\d")
# A failed formula, or a negative number as accountants write it.
_GARBLED_NUMBER = r"#[A-Z/0]+[!?]|\([\d.,]+\)|[\d.,]+-"


class Columns(NamedTuple):
    """The headings of the paths and of the people in a manifest. Each is found if it is empty."""

    images: str = ""
    people: str = ""


def read_manifest(
    folder: Folder, name: str, columns: Columns, faults: Faults
) -> tuple[pd.DataFrame, list[str]]:
    """Read the rows of a manifest, in UTF-8, UTF-16 or Windows-1252.

    Parameters
    ----------
    folder : Folder
        Where the manifest is.
    name : str
        Its path there. The paths in it start from the subfolder that it is in.
    columns : Columns
        The headings that the user gave.
    faults : Faults
        Collects the faulty rows.

    Returns
    -------
    table : DataFrame
        `path`, `person` and any other columns, indexed by line number.
    notes : list of str
        What was assumed.
    """
    try:
        decoded = UnicodeDammit(folder.read(name), user_encodings=["utf-8", "windows-1252"])
    except Fault as fault:
        raise ValueError(f"{name}: {fault}") from fault
    table = _cells(decoded.unicode_markup or "", name, columns, faults)
    path = _choose(table, name, "images", columns.images, _path_columns(table))
    rest = table.drop(columns=path)
    person = _choose(rest, name, "people", columns.people, _person_columns(rest))
    notes = [f"People were read from {person!r}."] if person != "person" else []
    if not (encoding := decoded.original_encoding or "utf").startswith("utf"):
        notes.append(f"{name} was read as {encoding}.")
    table = table.rename(
        columns={"path": "listed_path", "person": "listed_person", path: "path", person: "person"}
    )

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
    face = table[table.columns.intersection(["path", *BOX_COLUMNS])]
    refuse(face.duplicated(keep=False) & ~incomplete, "One file on several rows. Keep one.")
    others = names.drop("person")
    if any(table[column].str.fullmatch(_DECIMAL_COMMA.pattern).any() for column in others):
        grouped = table[others].map(lambda cell: bool(_THOUSANDS_POINT.fullmatch(cell))).any(axis=1)
        refuse(grouped, "Beside decimal commas, 1.200 could be 1200 or 1,2. Write it as one of those.")
    table[others] = table[others].map(_plain_number)
    if "yaw" in table:
        refuse(table["yaw"].str.fullmatch(_GARBLED_NUMBER), "yaw is not a plain number, such as -22.5.")
    places = table.columns.intersection(EYE_COLUMNS + BOX_COLUMNS)
    coordinates = {column: pd.to_numeric(table[column], errors="coerce").astype(float) for column in places}
    for column, values in coordinates.items():
        unknown = table[column].str.lower().isin(NO_NUMBER)
        refuse(~np.isfinite(values) & ~unknown, f"{column} is not a plain number, such as 1234.5.")
    return with_numbers(table).assign(**coordinates)[~incomplete], notes


def _path_columns(table: pd.DataFrame) -> list[str]:
    return ["path"] if "path" in table else [title for title in table if table[title].map(_is_picture).any()]


def _person_columns(table: pd.DataFrame) -> list[str]:
    if "person" in table or list(table) in (["column 1"], ["column 2"]):
        return ["person" if "person" in table else table.columns[0]]
    sure, likely = (
        [title for title in table if re.fullmatch(words, _bare(title))] for words in _PERSON_HEADINGS
    )
    # An id that differs in every row numbers the pictures.
    return sure or [title for title in likely if _bare(title) != "id" or not table[title].is_unique]


def _choose(table: pd.DataFrame, name: str, option: str, given: str, candidates: list[str]) -> str:
    """The heading that the user gave as `option`, or else the only candidate."""
    if given:
        candidates = [title for title in _titles([given]) if title in table]
    if len(candidates) == 1:
        return candidates[0]
    offers = (
        f"\n    {option}={title!r} for {listed(table[title].unique(), 3)}" for title in candidates or table
    )
    raise ValueError(
        f"Cannot tell which column of {name} gives the {option}. Head the columns path and person, "
        f"or name it (--{option} in a command):{''.join(offers)}"
    )


def _is_picture(cell: str) -> bool:
    return without_suffix(cell) != cell


def _plain_number(cell: str) -> str:
    """A number in plain digits, point and minus, however it was typed. Other text stays as it is."""
    plain = _DECIMAL_COMMA.sub(r"\1.\2", cell.translate(_PLAIN_SIGNS))
    if _SCIENTIFIC.fullmatch(plain):
        return np.format_float_positional(float(plain), trim="-")
    return plain if _DECIMAL.fullmatch(plain) else cell


def _cells(text: str, name: str, columns: Columns, faults: Faults) -> pd.DataFrame:
    """The text under the header, indexed by line, without empty rows and columns."""
    header, delimiter, header_line = _find_header(text, name, columns)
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


def _find_header(text: str, name: str, columns: Columns) -> tuple[list[str], str, int]:
    """The headings, the delimiter and the header's line. A title may precede it.

    The header is the line that names the paths' column, or else that above the first picture's name. A list
    that has none gets "column 1", "column 2" and so on.
    """
    lines = enumerate(islice(io.StringIO(text, newline=None), _MOST_TITLE_LINES), start=1)
    # numpy.savetxt writes the header as a comment.
    split = [
        (at, mark, next(_rows(line.removeprefix("# ") or " ", mark, name, strict=False))[1])
        for at, line in lines
        for mark in _DELIMITERS
    ]
    rows = [(number, mark, cells) for number, mark, cells in split if sum(map(bool, cells)) > 1]
    wanted = set(_titles([columns.images]) if columns.images else ["path"])
    for number, mark, cells in rows:
        if wanted <= set(_titles(cells)) and (mark != " " or "person" in _titles(cells)):
            return _titles(cells), mark, number
    for number, mark, cells in rows:
        if any(map(_is_picture, cells)):
            above = [row for row in rows if row[0] < number and row[1] == mark][-1:]
            if above and len(above[0][2]) >= len(cells):
                return _titles(above[0][2]), mark, above[0][0]
            return [f"column {at + 1}" if cell else "" for at, cell in enumerate(cells)], mark, number - 1
    raise ValueError(
        f"{name} needs a picture's path and a person in each row, but it starts {text[:60]!r}. "
        "Give it a header with the columns path and person."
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
    plain = (re.sub(r"^eye(left|right)", r"\1eye", _bare(cell)) for cell in cells)
    return [_KNOWN_COLUMNS.get(title, cell) for cell, title in zip(cells, plain, strict=True)]


def _bare(title: str) -> str:
    return re.sub(r"[\s._-]", "", title.lower())
