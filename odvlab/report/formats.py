"""Any DataFrame as CSV or Markdown, and the cells that LaTeX shares. A user's text stays text in each."""

import math
import re
from numbers import Integral, Real
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

_MARKDOWN = str.maketrans({c: "\\" + c for c in "\\`*_|~$"} | {"&": "&amp;", "<": "&lt;", ">": "&gt;"})
_MOST_DECIMALS = 6


class Cell(NamedTuple):
    """A cell's plain text, whether it is bold, and a footnote's mark."""

    text: str
    bold: bool = False
    mark: str = ""


class Column(NamedTuple):
    """A column's heading, with a text for each level, and its cells."""

    heading: tuple[str, ...]
    cells: list[Cell]


def to_csv(table: pd.DataFrame | pd.Series) -> str:
    """A table as CSV, with its numbers in full and a line for each level of its headings.

    Row labels come first, unless they are unnamed and only count the rows from 0. A ``'`` precedes any text
    that a spreadsheet would run as a formula.

    Examples
    --------
    >>> to_csv(pd.DataFrame({"rank1": [0.9]}, index=["=ODV"])).split()
    [',rank1', "'=ODV,0.9"]
    """
    table = pd.DataFrame(table)
    safe = pd.DataFrame(
        [[_no_formula(value) for value in row] for row in table.astype(object).to_numpy()],
        index=_safe_labels(table.index),
        columns=_safe_labels(table.columns),
        dtype=object,
    )
    return safe.to_csv(index=_has_labels(table), lineterminator="\r\n")


def to_markdown(
    table: pd.DataFrame | pd.Series,
    digits: int | None = None,
    *,
    bold: ArrayLike = False,
    marks: ArrayLike = "",
    note: str = "",
) -> str:
    """A table as a Markdown pipe table. The levels of a heading are joined by commas.

    Parameters
    ----------
    table : DataFrame or Series
        Its row labels come first, unless they are unnamed and only count the rows from 0.
    digits : int, optional
        The decimals of every float. By default each column gets what its numbers need, up to about four
        significant digits.
    bold : array of bool, of the table's shape
        The cells to set in bold.
    marks : array of str, of the table's shape
        A footnote's mark for each cell, such as "†".
    note : str
        A paragraph to go beneath.

    Examples
    --------
    >>> print(to_markdown(pd.DataFrame({"ORL": [90.0, 84.1]}, index=["ODV", "PCA"])))
    |  | ORL |
    | :-- | --: |
    | ODV | 90.0 |
    | PCA | 84.1 |
    <BLANKLINE>
    """
    labels, values = columns_of(pd.DataFrame(table), digits, bold, marks)
    columns = labels + values
    header = [_markdown(", ".join(filter(None, column.heading))) for column in columns]
    rule = [":--"] * len(labels) + ["--:"] * len(values)
    body = zip(*([_markdown(*cell) for cell in column.cells] for column in columns), strict=True)
    text = "".join(f"| {' | '.join(row)} |\n" for row in (header, rule, *body))
    return f"{text}\n{_markdown(note)}\n" if note else text


def columns_of(
    table: pd.DataFrame, digits: int | None, bold: ArrayLike, marks: ArrayLike
) -> tuple[list[Column], list[Column]]:
    """A table as text: the columns that label its rows, and the others. The arguments are `to_markdown`'s."""
    above = ("",) * (table.columns.nlevels - 1)
    labels = [
        Column((*above, _text(name)), [Cell(text) for text in _texts(table.index.get_level_values(level))])
        for level, name in enumerate(table.index.names if _has_labels(table) else [])
    ]
    levels = [_headings(table.columns.get_level_values(level)) for level in range(table.columns.nlevels)]
    bold, marks = np.broadcast_to(bold, table.shape), np.broadcast_to(marks, table.shape)
    values = [
        Column(heading, list(map(Cell, _texts(table.iloc[:, i], digits), bold[:, i], marks[:, i])))
        for i, heading in enumerate(zip(*levels, strict=True))
    ]
    if not labels and values and not any(map(_is_number, table.iloc[:, 0])):
        return values[:1], values[1:]  # A first column of names labels the rows.
    return labels, values


def _has_labels(table: pd.DataFrame) -> bool:
    return table.index.name is not None or table.index.tolist() != list(range(len(table)))


def _headings(level: pd.Index) -> list[str]:
    """A bare number would not say what it counts, so it gets its level's name."""
    return [
        f"{level.name} = {text}" if level.name is not None and _is_number(label) else text
        for label, text in zip(level, map(_text, level), strict=True)
    ]


def _texts(values: pd.Series | pd.Index, digits: int | None = None) -> list[str]:
    numbers = [value for value in values if _is_number(value)]
    if all(isinstance(number, Integral) for number in numbers):
        return list(map(_text, values))
    pattern = _pattern(numbers) if digits is None else f"z.{digits}f"
    return [format(float(value), pattern) if _is_number(value) else _text(value) for value in values]


def _pattern(numbers: list[float]) -> str:
    """One format for a column: the fewest decimals that lose nothing a reader needs."""
    sizes = [abs(float(number)) for number in numbers if number] or [1.0]
    if max(sizes) < 10**-4:
        return "z.2e"
    visible = [size for size in sizes if size >= 10**-_MOST_DECIMALS]
    # Four digits of the largest number, and two of the smallest.
    most = max(1, 3 - math.floor(math.log10(max(visible))), 1 - math.floor(math.log10(min(visible))))
    most = min(most, _MOST_DECIMALS)
    enough = (d for d in range(1, most) if all(round(size, d) == round(size, most) for size in sizes))
    return f"z.{next(enough, most)}f"


def _is_number(value: Any) -> bool:
    return isinstance(value, Real) and not isinstance(value, bool) and math.isfinite(value)


def _text(value: Any) -> str:
    if isinstance(value, tuple):
        return ", ".join(map(_text, value))
    return "" if pd.isna(value) is True else " ".join(str(value).split())


def _markdown(text: str, bold: bool = False, mark: str = "") -> str:
    text = re.sub(r"(?<=\])(?=[(\[])", r"\\", text.translate(_MARKDOWN))
    return (f"**{text}**" if bold and text else text) + mark.translate(_MARKDOWN)


def _no_formula(value: Any) -> Any:
    return re.sub(r"^(?=\s*[=+\-@]|[\t\r])", "'", value) if isinstance(value, str) else value


def _safe_labels(labels: pd.Index) -> pd.Index:
    levels = [
        pd.Index(map(_no_formula, labels.get_level_values(level)), dtype=object, name=_no_formula(name))
        for level, name in enumerate(labels.names)
    ]
    return pd.MultiIndex.from_arrays(levels) if levels[1:] else levels[0]
