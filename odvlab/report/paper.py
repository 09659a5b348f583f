"""A study as a paper prints it: methods down, databases and gallery sizes across."""

import textwrap
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from pandas.api.types import is_numeric_dtype

from odvlab.report.formats import to_markdown
from odvlab.report.latex import to_latex
from odvlab.report.style import dataset_title
from odvlab.report.tables import RATE_TITLES, fixed, group_numbers, title_of, varying, wide

SIGNIFICANCE = 0.05
_LINE = 120


@dataclass(frozen=True, eq=False, repr=False)
class PaperTable:
    """The table that `paper_table` makes. A notebook shows it formatted.

    Attributes
    ----------
    cells : DataFrame of str
    bold : DataFrame of bool
    marks : DataFrame of str
        The footnotes' marks.
    note : str
        What the numbers, the bold type and the marks mean.
    """

    cells: pd.DataFrame
    bold: pd.DataFrame
    marks: pd.DataFrame
    note: str

    def to_latex(self, inches: float = 6.4) -> str:
        """The table and its note as LaTeX that needs booktabs, in pieces at most `inches` wide."""
        return to_latex(self.cells, bold=self.bold, marks=self.marks, note=self.note, inches=inches)

    def to_markdown(self) -> str:
        """The table and its note as Markdown."""
        return to_markdown(self.cells, bold=self.bold, marks=self.marks, note=self.note)

    _repr_markdown_ = to_markdown

    def __repr__(self) -> str:
        """Plain text, in which a star stands for bold type."""
        flags = self.marks + np.where(self.bold, "*", "")
        width = max(map(len, flags.to_numpy().flat))
        text = (self.cells + flags.map(lambda flag: flag.ljust(width))).to_string(line_width=_LINE)
        return f"{text}\n{textwrap.fill(self.note.replace('Bold: the', '* The'), _LINE)}"


def paper_table(
    summary: pd.DataFrame, rate: str = "rank1", across: Sequence[str] = ("dataset", "protocol", "n")
) -> PaperTable:
    """Lay a study out with methods down, the best in bold, and significant differences marked.

    Parameters
    ----------
    summary : DataFrame
        From `summarize`, or a selection of its rows.
    rate : {"rank1", "rank5", "eer", "open_set"}
        What to show, in percent. Only "rank1" has a paired test, so only it gets significance marks.
    across : list of str
        The columns of `summary` that make the headings. Any others that tell its experiments apart make
        blocks of rows. Methods are compared within one block and column.

    Examples
    --------
    >>> import odvlab
    >>> from odvlab.evaluation.protocols import PerPerson
    >>> faces = odvlab.load_faces("orl", size=(28, 23))
    >>> protocols = [PerPerson(n, repeats=2) for n in (2, 5)]
    >>> table = odvlab.compare(faces, [odvlab.LRC(), odvlab.Eigenfaces(2)], protocols)
    >>> paper = paper_table(odvlab.summarize(table))
    >>> paper.marks.loc["Eigenfaces"].tolist(), paper.bold.loc["LRC"].tolist()
    (['†', '†'], [True, True])
    """
    if "splits" not in summary:
        raise ValueError("paper_table takes a table of summarize: pass summarize(table).")
    if rate not in RATE_TITLES or rate not in summary:
        raise ValueError(
            f"rate must be one of {[name for name in RATE_TITLES if name in summary]}: {rate!r}."
        )
    keys, rows = varying(summary), summary.reset_index()
    # Even a lone database or gallery size is worth its heading.
    across = [key for key in across if key in keys or (key in ("dataset", "n") and _any_value(rows, key))]
    down = [key for key in keys if key not in across]

    rows = rows.assign(text=fixed(rows[rate], 100, 1))
    rows["text"] = rows["text"].mask(rows["splits"] == 0, "failed")
    rows["bold"] = np.where(_is_best(rows, rate, keys), "yes", "")
    rows["mark"] = _marks(rows, is_tested=rate == "rank1")
    note = _note(rows, rate, keys, has_blocks=bool(down))
    if not across:
        rows, across = rows.assign(rate=RATE_TITLES[rate]), ["rate"]
    down.append("method")
    labelled = _with_labels(rows)
    by_row, by_column = labelled.iloc[_order(rows, down)], labelled.iloc[_order(rows, across)]
    headings = wide(by_column, "text", down, across, intervals=False).columns

    def pivot(column: str) -> pd.DataFrame:
        table = wide(by_row, column, down, across, intervals=False).reindex(columns=headings)
        return table.rename_axis(index=[title_of(key) for key in down])

    return PaperTable(pivot("text"), pivot("bold") == "yes", pivot("mark"), note)


def _any_value(rows: pd.DataFrame, key: str) -> bool:
    return key in rows and rows[key].notna().any()


def _is_best(rows: pd.DataFrame, rate: str, keys: list[str]) -> pd.Series:
    """The best as printed, so that equal numbers look equal. A mean over only some splits cannot win."""
    shown = pd.to_numeric(rows["text"], errors="coerce") * (-1 if rate == "eer" else 1)
    merit = shown.where(rows["error"].fillna("") == "")
    experiments = merit.groupby(group_numbers(rows, keys))
    return (merit == experiments.transform("max")) & (experiments.transform("size") > 1)


def _marks(rows: pd.DataFrame, is_tested: bool) -> list[str]:
    ran = rows["splits"] > 0
    rivals = ran & is_tested & (rows["method"] != rows["against"])
    marked = {
        "†": rivals & (rows["p_value"] < SIGNIFICANCE),
        "§": rivals & rows["p_value"].isna(),
        "‡": ran & (rows["error"].fillna("") != ""),
    }
    return ["".join(mark for mark, where in marked.items() if where[row]) for row in rows.index]


def _note(rows: pd.DataFrame, rate: str, keys: list[str], has_blocks: bool) -> str:
    counts = rows["splits"][rows["error"].fillna("") == ""]
    splits = " to ".join(dict.fromkeys(map(str, (counts.min(), counts.max()))))
    mean = f", the mean of {splits} splits" if counts.max() > 1 else ""
    against = " or ".join(map(str, rows["against"].dropna().unique()))
    place, marks = "its block and column" if has_blocks else "its column", "".join(rows["mark"])
    same = (
        rows.filter(["protocol", "corruption", "level", "size"]).drop(columns=keys, errors="ignore").iloc[0]
    )
    sentences = {
        f"{RATE_TITLES[rate]}{mean}.": True,
        **{f"{title_of(key)}: {value}.": value not in ("none", 0) for key, value in same.dropna().items()},
        "n is the number of gallery images of each person.": _any_value(rows, "n"),
        f"Bold: the best in {place}.": (rows["bold"] != "").any(),
        f"† Differs from {against} on the same probes (paired test over people, p < {SIGNIFICANCE} after "
        f"Holm's correction within {place}).": rate == "rank1" and rows["p_value"].notna().any(),
        f"§ Not tested, as {against} has no result to pair it with.": "§" in marks,
        "‡ Failed on some splits; the mean of the others.": "‡" in marks,
    }
    return " ".join(sentence for sentence, applies in sentences.items() if applies)


def _with_labels(rows: pd.DataFrame) -> pd.DataFrame:
    """The columns that name experiments, in a reader's words."""
    rows = rows.copy()
    if (
        "dataset" in rows
        and (titles := rows["dataset"].map(dataset_title)).nunique() == rows["dataset"].nunique()
    ):
        rows["dataset"] = titles
    if "corruption" in rows:
        rows["corruption"] = ["clean" if name == "none" else name for name in rows["corruption"]]
    if "level" in rows:
        rows["level"] = [f"{level:g}" if level else "" for level in rows["level"]]
    if "size" in rows:
        rows["size"] = ["own" if pd.isna(size) else str(size) for size in rows["size"]]
    return rows


def _order(rows: pd.DataFrame, keys: list[str]) -> NDArray[np.intp]:
    """The positions that sort the rows by `keys`: numbers by size, and names as they first appear."""
    ranks = [pd.factorize(rows[key], is_numeric_dtype(rows[key]), use_na_sentinel=False)[0] for key in keys]
    return np.lexsort(ranks[::-1])
