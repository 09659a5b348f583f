"""Results as text for a reader: values with their intervals, long or pivoted."""

import numpy as np
import pandas as pd
from numpy.typing import NDArray

RATE_TITLES = {"rank1": "Rank-1 (%)", "rank5": "Rank-5 (%)", "eer": "EER (%)", "open_set": "Open set (%)"}


def with_intervals(
    table: pd.DataFrame, column: str, scale: float = 100, digits: int = 1, sign: bool = False
) -> pd.Series:
    """Each row's value and its interval as text, such as ``82.4 [79.0, 85.1]``.

    Parameters
    ----------
    table : DataFrame
        It has `column`, and the interval's ends under that name with ``_low`` and ``_high`` added.
    column : str
        Such as "rank1".
    scale : float
        What to multiply by. The default turns fractions into percentages.
    digits : int
        Decimals to show.
    sign : bool
        Whether positive numbers get a plus, as suits a difference.

    Returns
    -------
    Series of str
        With the table's index. A missing value is blank, and a value without an interval stands alone.

    Examples
    --------
    >>> table = pd.DataFrame({"rank1": [0.824], "rank1_low": [0.79], "rank1_high": [0.851]})
    >>> with_intervals(table, "rank1").tolist()
    ['82.4 [79.0, 85.1]']
    """
    parts = (fixed(table[column + end], scale, digits, sign) for end in ("", "_low", "_high"))
    texts = [
        f"{value} [{low}, {high}]" if value and low and high else value
        for value, low, high in zip(*parts, strict=True)
    ]
    return pd.Series(texts, index=table.index, name=column, dtype=str)


def wide(
    table: pd.DataFrame,
    column: str,
    index: str | list[str],
    columns: str | list[str],
    scale: float = 100,
    digits: int = 1,
    intervals: bool = True,
) -> pd.DataFrame:
    """Pivot one column of a long table into text. Labels keep the order in which they first appear.

    Parameters
    ----------
    table : DataFrame
        Such as a table of `summarize`.
    column : str
        The numbers to show. Without intervals it may also hold text.
    index, columns : str or list of str
        The columns or index levels whose values go down and across. Together they must tell the rows apart.
    scale, digits
        As for `with_intervals`.
    intervals : bool
        Whether to show the intervals.

    Returns
    -------
    DataFrame of str
        Gaps and missing labels are blank.

    Examples
    --------
    >>> long = pd.DataFrame({"method": ["PCA", "ODV", "PCA"], "n": [2, 2, 3], "rank1": [0.8, 0.85, 0.9]})
    >>> wide(long, "rank1", "method", "n", intervals=False).to_numpy().tolist()
    [['80.0', '90.0'], ['85.0', '']]
    """
    texts = with_intervals(table, column, scale, digits) if intervals else fixed(table[column], scale, digits)
    rows, headings = _labels(table, index), _labels(table, columns)
    if (repeated := pd.Series(list(zip(rows, headings, strict=True))).duplicated()).any():
        first = int(repeated.argmax())
        raise ValueError(
            f"Several rows belong to {rows[first]}, {headings[first]}. Filter the table, or add to index or "
            "columns what tells them apart."
        )
    cells = np.full((len(rows.unique()), len(headings.unique())), "", dtype=object)
    cells[rows.factorize()[0], headings.factorize()[0]] = list(texts)
    return pd.DataFrame(cells, index=rows.unique(), columns=headings.unique())


def _labels(table: pd.DataFrame, names: str | list[str]) -> pd.Index:
    names = [names] if isinstance(names, str) else list(names)
    levels = [table[name] if name in table else table.index.get_level_values(name) for name in names]
    filled = [["" if pd.isna(value) else value for value in level] for level in levels]
    return pd.MultiIndex.from_arrays(filled, names=names) if names[1:] else pd.Index(filled[0], name=names[0])


def fixed(values: pd.Series, scale: float, digits: int, sign: bool = False) -> list[str]:
    """Numbers as text with `digits` decimals, and gaps as blanks. Text stays as it is."""
    pattern = f"{'+' if sign else ''}z.{digits}f"
    return [
        value if isinstance(value, str) else "" if pd.isna(value) else format(scale * value, pattern)
        for value in values
    ]


def readable(summary: pd.DataFrame) -> pd.DataFrame:
    """A table of `summarize` as text for a reader: percentages, with their 95% intervals in brackets.

    Returns
    -------
    DataFrame of str
        Indexed by method. In a study, the columns that tell its experiments apart come before the method in
        the index. Columns that would be empty are left out.
    """

    def small(column: str) -> list[str]:
        return ["" if pd.isna(x) else "<0.001" if x < 0.001 else f"{x:.3f}" for x in summary[column]]

    columns = {RATE_TITLES[rate]: list(with_intervals(summary, rate)) for rate in ("rank1", "rank5", "eer")}
    if "open_set" in summary:
        columns[RATE_TITLES["open_set"]] = fixed(summary["open_set"], 100, 1)
    columns |= {
        "Fit (s)": small("fit_seconds"),
        "Predict (s)": small("predict_seconds"),
        f"Rank-1 vs {summary['against'].iloc[0]}": list(with_intervals(summary, "difference", sign=True)),
        "p (Holm)": small("p_value"),
        "Error": summary["error"].tolist(),
    }
    filled = {title: cells for title, cells in columns.items() if any(cells)}
    index = _labels(summary, [*varying(summary), "method"])
    return pd.DataFrame(filled, index=index.set_names([title_of(name) for name in index.names]))


def keys_of(summary: pd.DataFrame) -> list[str]:
    """The columns that name the experiments in a table of `summarize`, those of its `by` included."""
    return [key for key in summary.columns[: summary.columns.get_loc("splits")] if key != "method"]


def varying(summary: pd.DataFrame) -> list[str]:
    """Those of `keys_of` that have several values, and so tell the experiments apart."""
    return [key for key in keys_of(summary) if summary[key].nunique(dropna=False) > 1]


def group_numbers(table: pd.DataFrame, keys: list[str]) -> NDArray[np.intp]:
    """A number for each row, which rows share if they agree in the columns `keys`, gaps included."""
    if not keys:
        return np.zeros(len(table), np.intp)
    return table.groupby(keys, sort=False, dropna=False, observed=True).ngroup().to_numpy()


def title_of(key: str) -> str:
    """The heading for a column of a table of `compare`."""
    return {"n": "n", "size": "Vectors"}.get(key, key[:1].upper() + key[1:])
