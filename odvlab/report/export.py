"""A comparison or a whole study as the files of a paper. The table formats can be imported from here too."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from odvlab.datasets.faults import counted
from odvlab.evaluation.comparison import compared_faces
from odvlab.evaluation.outcomes import rows_that_ran
from odvlab.evaluation.summary import summarize, worst_mistakes
from odvlab.files import OutputFolder
from odvlab.linalg import Floats
from odvlab.report import comparison
from odvlab.report.formats import to_csv, to_markdown
from odvlab.report.latex import to_latex
from odvlab.report.paper import PaperTable, paper_table
from odvlab.report.style import Plot, as_pdf
from odvlab.report.tables import group_numbers, keys_of, readable, varying, wide, with_intervals

__all__ = [
    "EXPORTED",
    "export",
    "exported_files",
    "paper_table",
    "paper_tables",
    "readable",
    "to_csv",
    "to_latex",
    "to_markdown",
    "wide",
    "with_intervals",
]

#: Every name that `export` may write.
EXPORTED = (
    *("splits.csv", "summary.csv", "summary.md", "summary.tex", "table.md", "table.tex"),
    *("corruptions.md", "corruptions.tex", "corruptions.pdf", "gallery_sizes.pdf", "vectors.pdf"),
    *("accuracy.pdf", "cmc.pdf", "roc.pdf", "mistakes.csv", "mistakes.pdf"),
)


def export(
    table: pd.DataFrame, folder: str | Path, against: str | None = None, by: str | Sequence[str] = ()
) -> list[Path]:
    """Write the tables and figures of a comparison or a study into a folder.

    The files of an earlier export there are replaced or deleted, so that two never mix.

    Parameters
    ----------
    table : DataFrame
        From `compare`, or any selection or concatenation of such tables.
    folder : str or Path
        It is made if need be.
    against, by
        As in `summarize`.

    Returns
    -------
    list of Path
        What was written. ``table.tex`` is the paper's table, and ``summary.*`` has every interval.
        ``mistakes.pdf`` is there if the faces that were compared are pictures, and still exist.

    Raises
    ------
    FileExistsError
        If a file would be replaced that odvlab did not write, or that was edited. Nothing is written then.

    Examples
    --------
    >>> import tempfile, odvlab
    >>> faces = odvlab.load_faces("orl", size=(14, 12))
    >>> table = odvlab.compare(faces, [odvlab.LRC(), odvlab.Eigenfaces()])
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     "table.tex" in [path.name for path in export(table, folder)]
    True
    """
    output = OutputFolder(folder)
    return output.write_all(exported_files(table, summarize(table, against, by)), stale=EXPORTED)


def exported_files(table: pd.DataFrame, summary: pd.DataFrame) -> dict[str, str | bytes]:
    """The name and content of each file of `export`, from a table of `compare` and its summary."""
    # A whole reason would fill the page. summary.csv has it.
    brief = readable(summary.assign(error=summary["error"].str.partition(".")[0]))
    files: dict[str, str | bytes] = {
        "splits.csv": to_csv(table.drop(columns="outcome").reset_index(drop=True)),
        "summary.csv": to_csv(summary),
        "summary.md": to_markdown(readable(summary)),
        "summary.tex": to_latex(brief),
    }
    if not summary["splits"].any():
        return files
    for name, paper in paper_tables(summary).items():
        files |= {f"{name}.md": paper.to_markdown(), f"{name}.tex": paper.to_latex()}

    keys, summary = keys_of(summary), summary.reset_index()
    sizes = _main_sizes(summary)
    main = _largest_gallery(_clean(_at_sizes(table, sizes)))
    figures = _sweeps(summary, sizes)
    if len(ran := rows_that_ran(main)):
        figures["accuracy.pdf"] = comparison.plot_accuracy(
            _largest_gallery(_clean(_at_sizes(summary, sizes)))
        )
        files |= _mistakes(ran, keys)
    if any(outcome.is_graded for outcome in ran["outcome"]):
        figures |= {"cmc.pdf": comparison.plot_cmc(main, keys), "roc.pdf": comparison.plot_roc(main, keys)}
    return files | {name: as_pdf([figure]) for name, figure in figures.items()}


def paper_tables(summary: pd.DataFrame) -> dict[str, PaperTable]:
    """The tables of `export` by name: that of the clean probes, and that of any corruptions."""
    tables = {"table": paper_table(_clean(summary))}
    if "level" in varying(summary):
        tables["corruptions"] = paper_table(summary, across=["corruption", "level"])
    return tables


def _sweeps(summary: pd.DataFrame, sizes: pd.Series) -> dict[str, Plot]:
    """A curve against each thing that the study varies, with the others held still."""
    drawn = {
        "gallery_sizes.pdf": ("n", comparison.plot_gallery_sizes, _clean(_at_sizes(summary, sizes))),
        "vectors.pdf": ("size", comparison.plot_vectors, _largest_gallery(_clean(summary))),
        "corruptions.pdf": (
            "level",
            comparison.plot_corruptions,
            _largest_gallery(_at_sizes(summary, sizes)),
        ),
    }
    return {name: plot(rows) for name, (x, plot, rows) in drawn.items() if _is_swept(rows, x)}


def _is_swept(rows: pd.DataFrame, x: str) -> bool:
    """Whether some curve against `x` has two points."""
    curve = [key for key in ("dataset", "protocol", "method") if key in rows]
    return x in rows and (rows[rows["splits"] > 0].groupby(curve, observed=True)[x].nunique() > 1).any()


def _mistakes(ran: pd.DataFrame, keys: list[str]) -> dict[str, str | bytes]:
    """A list for every method, and a page for each experiment's best method that made any."""
    lists, pages = [], []
    telling = [key for key in keys if ran[key].nunique(dropna=False) > 1]
    for _, rows in ran.groupby(group_numbers(ran, telling)):
        accuracy = rows.groupby("method", sort=False, observed=True)["rank1"].mean()
        lists += [worst_mistakes(rows, method).assign(**rows[telling].iloc[0]) for method in accuracy.index]
        faces = compared_faces(rows["outcome"].iloc[0])
        if faces is not None and faces.images.ndim == 3:
            pages.append(comparison.plot_mistakes(rows, accuracy.mask(accuracy == 1, -1).idxmax(), count=3))
    files: dict[str, str | bytes] = {"mistakes.csv": to_csv(pd.concat(lists, ignore_index=True))}
    return files | {"mistakes.pdf": as_pdf(pages)} if pages else files


def _clean(rows: pd.DataFrame) -> pd.DataFrame:
    """The rows of the clean probes, unless the user has filtered those out."""
    clean = rows[rows["corruption"] == "none"] if "corruption" in rows else rows
    return clean if len(clean) else rows


def _largest_gallery(rows: pd.DataFrame) -> pd.DataFrame:
    if "n" not in rows:
        return rows
    n = pd.Series(rows["n"].to_numpy(float, na_value=0))
    curves = group_numbers(rows, [key for key in ("dataset", "protocol") if key in rows])
    return rows[(n == n.groupby(curves).transform("max")).to_numpy()]


def _main_sizes(summary: pd.DataFrame) -> pd.Series:
    """For each method its own size, given as infinity, or else the largest that it reached most often.

    The size that scored best would be a choice made on the probes.
    """
    runs = summary.assign(size=_sizes(summary)).groupby(["method", "size"], observed=True)["splits"].sum()
    ranked = runs.reset_index().assign(own=lambda rows: (rows["size"] == np.inf) & (rows["splits"] > 0))
    return ranked.sort_values(["own", "splits", "size"]).groupby("method", observed=True)["size"].last()


def _at_sizes(rows: pd.DataFrame, sizes: pd.Series) -> pd.DataFrame:
    """Each method at one size, which moves into its name so that all methods share a panel."""
    if "size" not in rows:
        return rows
    kept = rows[_sizes(rows) == sizes[rows["method"]].to_numpy()]
    names = [
        method if pd.isna(size) else f"{method} ({counted(size, 'vector')})"
        for method, size in zip(kept["method"], kept["size"], strict=True)
    ]
    return kept.assign(method=names, size=pd.array([None] * len(kept), dtype="Int64"))


def _sizes(rows: pd.DataFrame) -> Floats:
    return rows["size"].to_numpy(float, na_value=np.inf) if "size" in rows else np.full(len(rows), np.inf)
