"""Any DataFrame as LaTeX that stays on the page. A user's text stays text."""

import math
import re
from collections.abc import Callable, Iterable
from itertools import groupby
from typing import Any, TypeVar

import pandas as pd
from numpy.typing import ArrayLike

from odvlab.report.formats import Cell, Column, columns_of

Part = TypeVar("Part")

# pdfLaTeX stops at these signs, which are common in the names of methods.
_MATH_NAMES = """alpha beta gamma delta epsilon zeta eta theta iota kappa lambda mu nu xi pi rho sigma tau
    upsilon phi chi psi omega Gamma Delta Theta Lambda Xi Pi Sigma Phi Psi Omega leq geq approx infty ell"""
_MATH_SIGNS = "αβγδεζηθικλμνξπρστυφχψωΓΔΘΛΞΠΣΦΨΩ≤≥≈∞ℓ"
_ESCAPES = str.maketrans(
    {c: "\\" + c for c in "&%$#_{}"}
    | {
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        "`": r"\textasciigrave{}",
        "−": "$-$",
        # As text, these three come from a bitmap font, which publishers refuse.
        "†": r"$\dagger$",
        "‡": r"$\ddagger$",
        "§": r"$\mathsection$",
        "\0": r"\allowbreak{}",
    }
    | {sign: f"$\\{name}$" for sign, name in zip(_MATH_SIGNS, _MATH_NAMES.split(), strict=True)}
)

# Sizes in points, for \footnotesize in a 10-point document.
_GAP = 8
_WIDEST_CELL = 130
_MOST_LINES = 44

_OPENING = r"""% Needs \usepackage{booktabs}. With graphicx too, a table that is wider than the text shrinks to fit.
{\footnotesize\setlength{\tabcolsep}{4pt}\setlength{\parindent}{0pt}%
\def\fit#1{\sbox0{#1}\leavevmode\ifdim\wd0>\linewidth\ifdefined\resizebox
  \resizebox{\linewidth}{!}{#1}\else#1\fi\else#1\fi\par}%"""


def to_latex(
    table: pd.DataFrame | pd.Series,
    digits: int | None = None,
    *,
    bold: ArrayLike = False,
    marks: ArrayLike = "",
    note: str = "",
    inches: float = 6.4,
) -> str:
    r"""A table as LaTeX, to ``\input`` in a document that uses the package booktabs.

    A heading of several levels spans its columns. Long text wraps. A table that is too wide or too long for
    a page is cut into pieces, one below the other, which each repeat the headings and the row labels.

    Parameters
    ----------
    table, digits, bold, marks, note
        As for `to_markdown`.
    inches : float
        The widest that a piece may be. The default suits ``table*``. Give 3.3 for one column of two.

    Examples
    --------
    >>> r"ODV & 90.0 \\" in to_latex(pd.DataFrame({"ORL": [90.0, 84.1]}, index=["ODV", "PCA"]))
    True
    """
    labels, values = columns_of(pd.DataFrame(table), digits, bold, marks)
    room = 72.27 * inches - sum(map(_column_width, labels))
    pieces = [
        _tabular(labels, across, rows)
        for across in _side_by_side(values, room)
        for rows in _pages(labels, across)
    ]
    beneath = [r"\nopagebreak\medskip", _escaped(note) + r"\par"] if note else []
    return "\n".join([_OPENING, "\n\\medskip\n".join(pieces), *beneath, r"\medskip}", ""])


def _side_by_side(columns: list[Column], room: float) -> list[list[Column]]:
    """Runs of columns that fit in `room`. Those under one top heading stay together where they can."""
    return _packed(groupby(columns, lambda column: column.heading[0]), lambda run: _run_width(run) <= room)


def _pages(labels: list[Column], values: list[Column]) -> list[list[int]]:
    """Runs of rows that fit on a page. Those under the same outer labels stay together where they can."""
    rows = list(zip(*(column.cells for column in labels + values), strict=True))
    lines = [max(math.ceil(_width(cell.text) / _WIDEST_CELL) or 1 for cell in row) for row in rows]
    blocks = groupby(range(len(rows)), lambda row: [column.cells[row] for column in labels[:-1]])
    pages = _packed(blocks, lambda page: sum(lines[row] for row in page) <= _MOST_LINES)
    return pages if labels + values else []


def _packed(
    groups: Iterable[tuple[Any, Iterable[Part]]], fits: Callable[[list[Part]], bool]
) -> list[list[Part]]:
    """The groups of `itertools.groupby` in runs that fit. Only a group that is too large alone is divided."""
    runs: list[list[Part]] = [[]]
    for _, members in groups:
        group = list(members)
        for unit in [group] if fits(group) else [[member] for member in group]:
            if runs[-1] and not fits(runs[-1] + unit):
                runs.append([])
            runs[-1] += unit
    return runs


def _tabular(labels: list[Column], values: list[Column], rows: list[int]) -> str:
    columns = labels + values
    lines = [rf"\fit{{\begin{{tabular}}{{{'l' * len(labels)}{'r' * len(values)}}}", r"\toprule"]
    for level in range(len(columns[0].heading) - 1):
        lines += _spanning_row(columns, level)
    lines += [_row([Cell(column.heading[-1]) for column in columns]), r"\midrule"]
    above: list[Cell] = []
    for row in rows:
        cells = [column.cells[row] for column in columns]
        # An outer label is given once for its rows.
        outer = cells[: max(len(labels) - 1, 0)]
        repeated = sum(outer[: level + 1] == above[: level + 1] for level in range(len(outer)))
        if above and repeated < len(outer):
            lines.append(r"\addlinespace[2pt]")
        lines.append(_row([Cell("")] * repeated + cells[repeated:]))
        above = outer
    return "\n".join([*lines, r"\bottomrule", r"\end{tabular}}"])


def _spanning_row(columns: list[Column], level: int) -> list[str]:
    cells, rules, first = [], "", 1
    for heading, group in groupby(columns, lambda column: column.heading[: level + 1]):
        count = len(list(group))
        text = _cell(Cell(heading[-1]))
        cells.append(rf"\multicolumn{{{count}}}{{c}}{{{text}}}" if count > 1 else text)
        rules += rf"\cmidrule(lr){{{first}-{first + count - 1}}}" if text else ""
        first += count
    return [" & ".join(cells) + r" \\", rules] if rules else []


def _row(cells: list[Cell]) -> str:
    return " & ".join(map(_cell, cells)) + r" \\"


def _cell(cell: Cell) -> str:
    is_long = _width(cell.text) > _WIDEST_CELL
    # TeX would not break a long word such as a file's name.
    text = _escaped(re.sub(r"(\S{12})(?=\S{3})", "\\1\0", cell.text) if is_long else cell.text)
    if cell.bold and text:
        text = rf"\textbf{{{text}}}"
    if cell.mark:
        text += rf"\rlap{{\textsuperscript{{{_escaped(cell.mark)}}}}}"  # The digits stay in line.
    return rf"\parbox[t]{{{_WIDEST_CELL}pt}}{{\raggedright {text}\strut}}" if is_long else text


def _escaped(text: str) -> str:
    signed = re.sub(r"(?<![^\s\[])-(?=\d)", "−", text)
    # An empty group keeps -- from becoming a dash, and a leading [ or * from joining the \\ above it.
    return re.sub(r"(?<=-)(?=-)|^(?=[\[*])", "{}", signed.translate(_ESCAPES))


def _run_width(columns: list[Column], level: int = 0) -> float:
    """The width of some columns, which a heading that spans them may stretch."""
    if level == len(columns[0].heading) - 1:
        return sum(map(_column_width, columns))
    return sum(
        max(min(_width(heading), _WIDEST_CELL) + _GAP, _run_width(list(group), level + 1))
        for heading, group in groupby(columns, lambda column: column.heading[level])
    )


def _column_width(column: Column) -> float:
    widths = [_width(cell.text) * (1.15 if cell.bold else 1) for cell in column.cells]
    return min(max([_width(column.heading[-1]), *widths]), _WIDEST_CELL) + _GAP


def _width(text: str) -> float:
    """About how wide Computer Modern sets a text. Most other fonts are narrower."""
    return sum(
        2.6 if c in " .,:;[]'ijl" else 4.4 if c.isdigit() or (c.islower() and c not in "mw") else 6.8
        for c in text
    )
