"""Figures of a comparison or a study, with a panel for each experiment in the table.

A figure of one panel is as wide as one column of a two-column paper, and any other as wide as both.
"""

from collections.abc import Sequence
from typing import Any

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator, NullLocator

from odvlab.datasets.faceset import FaceSet
from odvlab.evaluation.comparison import compared_faces
from odvlab.evaluation.outcomes import rows_that_ran
from odvlab.evaluation.summary import KEYS, curves, summarize, worst_mistakes
from odvlab.report.style import PALETTE, Plot, dataset_title, panels, styled, wrapped
from odvlab.report.tables import group_numbers, keys_of

COLUMN_INCHES = 3.4
PAGE_INCHES = 7.0

_ACCURACY = "Rank-1 accuracy (%)"
_LEVELS = {
    "block": "Block (share of the area)",
    "noise": "Noise (standard deviation)",
    "shift": "Shift (share of the width)",
    "roll": "Roll (degrees)",
}
_DASHES = ("-", "--", "-.", ":")
_MARKERS = "os^DvPX"


@styled
def plot_accuracy(table: pd.DataFrame) -> Plot:
    """Each method's rank-1 accuracy with its 95% interval, from a table of `compare` or of `summarize`."""
    summary, keys = _summary(table)
    summary = summary.dropna(subset="rank1")
    methods = pd.Index(summary["method"].unique())
    names = [wrapped(name, 20, lines=5) for name in methods]
    lines = max((name.count("\n") + 1 for name in names), default=1)
    figure, parts = _panel_each(summary, keys, 0.85 + (0.12 + 0.14 * lines) * len(names), _ACCURACY, "")
    for axes, part in parts:
        rows = methods.get_indexer(part["method"])
        axes.hlines(rows, 100 * part["rank1_low"], 100 * part["rank1_high"], color=PALETTE[0])
        axes.plot(100 * part["rank1"], rows, "o", markersize=5)
        axes.set_yticks(range(len(names)), names)
        axes.set_ylim(len(names) - 0.4, -0.6)
    return figure


@styled
def plot_cmc(table: pd.DataFrame, by: Sequence[str] = ()) -> Plot:
    """The cumulative match curves of a table of `compare`. `by` is as in `summarize`."""
    figure, parts = _curve_panels(table, by, "cmc", "Rank", "Accuracy (%)")
    for axes, part in parts:
        for method, line in part.groupby("method", sort=False, observed=True):
            axes.plot(line["rank"], 100 * line["accuracy"], **_look(table, method, marker=""))
        axes.xaxis.set_major_locator(MaxNLocator("auto", integer=True, steps=[1, 2, 5]))
    return _with_legend(figure, table)


@styled
def plot_roc(table: pd.DataFrame, by: Sequence[str] = ()) -> Plot:
    """The verification curves of a table of `compare`. `by` is as in `summarize`."""
    figure, parts = _curve_panels(table, by, "roc", "False acceptances (%)", "False rejections (%)")
    for axes, part in parts:
        for method, line in part.groupby("method", sort=False, observed=True):
            axes.plot(100 * line["far"], 100 * line["frr"], **_look(table, method, marker=""))
        _logarithmic(axes)
    return _with_legend(figure, table)


@styled
def plot_gallery_sizes(table: pd.DataFrame) -> Plot:
    """Rank-1 accuracy against `n`, with 95% intervals, from a table of `compare` or of `summarize`."""
    summary, keys = _summary(table)
    figure, _ = _plot_against(summary, keys, "n", "Gallery images of each person")
    return _with_legend(figure, summary)


@styled
def plot_vectors(table: pd.DataFrame) -> Plot:
    """Rank-1 accuracy against the number of vectors, from a table of `compare` or of `summarize`.

    A method that has no such number is a level line.
    """
    summary, keys = _summary(table)
    figure, parts = _plot_against(summary, keys, "size", "Number of vectors")
    for axes, part in parts:
        swept = part["method"][part["size"].notna()]
        for row in part[~part["method"].isin(swept)].dropna(subset="rank1").itertuples():
            axes.axhline(100 * row.rank1, **_look(summary, row.method, marker=""))
    return _with_legend(figure, summary)


@styled
def plot_corruptions(table: pd.DataFrame) -> Plot:
    """Rank-1 accuracy against each corruption's level, from a table of `compare` or of `summarize`.

    The clean probes are level 0 of each.
    """
    summary, keys = _summary(table)
    is_clean = summary["corruption"] == "none"
    if is_clean.all():
        raise ValueError("The table has no corrupted probes. Pass corruptions= to compare.")
    starts = summary[is_clean].drop(columns="corruption")
    others = [key for key in keys if key not in ("corruption", "level")]
    starts = starts.merge(summary[~is_clean][[*others, "method", "corruption"]].drop_duplicates())
    figure, parts = _plot_against(pd.concat([starts, summary[~is_clean]]), keys, "level", "", looks=summary)
    for axes, part in parts:
        axes.set_xlabel(_LEVELS.get(part["corruption"].iloc[0], "Level"))
    return _with_legend(figure, summary)


@styled
def plot_mistakes(
    table: pd.DataFrame, method: str | None = None, count: int = 6, faces: FaceSet | None = None
) -> Plot:
    """A method's worst mistakes, a column each: the probe, the true person and the chosen one.

    Parameters
    ----------
    table, method, count, faces
        As for `worst_mistakes`. A table holds no images, so the faces must still exist, or be given. A
        corrupted probe is shown as it was before.
    """
    worst = worst_mistakes(table, method, count, faces)
    if worst.empty:
        figure = Plot(figsize=(COLUMN_INCHES, 0.5))
        figure.text(0.5, 0.5, "No mistakes", ha="center", va="center")
        return figure
    ran, method = rows_that_ran(table), worst["method"][0]
    first = ran[ran["method"] == method].iloc[0]
    if (faces := compared_faces(first["outcome"]) if faces is None else faces) is None:
        raise ValueError("A table holds no images, and its faces are gone. Load them again, and pass faces=.")
    height, width = faces.pictures.shape[1:]
    inches = COLUMN_INCHES * max(1, len(worst) / 3)
    size = inches / len(worst), (inches - 0.3) / max(len(worst), 3) * height / width + 0.35
    figure, grid = panels(3, len(worst), size)
    roles = {"probe": "Probe", "true_image": "True person", "chosen_image": "Chosen person"}
    shown = faces.images[worst[list(roles)].to_numpy()]
    for row, (role, label) in zip(grid, roles.items(), strict=True):
        row[0].set_ylabel(label)
        for axes, image in zip(row, worst[role], strict=True):
            axes.imshow(faces.images[image], vmin=min(shown.min(), 0), vmax=shown.max())
            axes.set(xticks=[], yticks=[], frame_on=False)
            caption = faces.files[image] if role == "probe" else faces.people[image]
            axes.set_title(wrapped(caption, 16, lines=1), fontsize=8)
    dataset = dataset_title(first.get("dataset", faces.name))
    figure.suptitle(wrapped(f"Worst mistakes of {method} on {dataset}", int(11 * inches)))
    return figure


def _summary(table: pd.DataFrame) -> tuple[pd.DataFrame, list[str]]:
    """The summary with `method` as a column, and the columns that name its experiments."""
    summary = table if "splits" in table else summarize(table)
    return summary if "method" in summary else summary.reset_index(), keys_of(summary)


def _curve_panels(
    table: pd.DataFrame, by: Sequence[str], kind: str, x: str, y: str
) -> tuple[Plot, list[tuple[Axes, pd.DataFrame]]]:
    points = curves(table, by)[kind]
    return _panel_each(points, list(points.columns[: points.columns.get_loc("method")]), 2.4, x, y)


def _plot_against(
    summary: pd.DataFrame, keys: list[str], x: str, label: str, looks: pd.DataFrame | None = None
) -> tuple[Plot, list[tuple[Axes, pd.DataFrame]]]:
    others = [key for key in keys if key != x]
    has_values = summary.groupby(group_numbers(summary, others))[x].transform("count") > 0
    if not has_values.any():
        raise ValueError(f"The table has no values of {x} to draw against.")
    figure, parts = _panel_each(summary[has_values.to_numpy()], others, 2.4, label, _ACCURACY)
    for axes, part in parts:
        points = part.dropna(subset=[x, "rank1"]).astype({x: float}).sort_values(x)
        for method, line in points.groupby("method", sort=False, observed=True):
            look = _look(summary if looks is None else looks, method)
            axes.plot(line[x], 100 * line["rank1"], **look)
            low, high = 100 * line["rank1_low"], 100 * line["rank1_high"]
            axes.fill_between(line[x], low, high, color=look["color"], alpha=0.08, linewidth=0)
        values = points[x].unique()
        if x != "level" and len(values) and values.max() >= 20 * values.min():
            _logarithmic(axes)
        elif x != "level":
            axes.xaxis.set_major_locator(MaxNLocator("auto", integer=True, steps=[1, 2, 5], min_n_ticks=1))
    return figure, parts


def _panel_each(
    table: pd.DataFrame, keys: list[str], height: float, x: str, y: str
) -> tuple[Plot, list[tuple[Axes, pd.DataFrame]]]:
    """A figure with a titled panel for each experiment, and each panel with its rows.

    With no label `y`, the panels share their vertical axis.
    """
    if table.empty:
        raise ValueError("There is nothing to draw: no method ran, or none gives scores.")
    parts = [part for _, part in table.groupby(group_numbers(table, keys))]
    columns = 2 if len(parts) == 4 else min(len(parts), 3)
    width = COLUMN_INCHES if columns == 1 else PAGE_INCHES / columns
    figure, grid = panels(-(-len(parts) // columns), columns, (width, height), sharey=not y)
    letters = int(12 * (width - (0.5 if y else 1.4) / columns))
    telling = [key for key in keys if key != "protocol" or table[key].nunique() > 1]
    for axes, part in zip(grid.flat, parts, strict=False):
        axes.set_title(wrapped(_title(part[telling].iloc[0]), letters, lines=4), fontsize=9)
        axes.set_xlabel(x)
    for axes in grid[:, 0]:
        axes.set_ylabel(y)
    for axes in grid.flat[len(parts) :]:
        axes.remove()
    return figure, list(zip(grid.flat, parts, strict=False))


def _title(experiment: pd.Series) -> str:
    patterns = {"n": "n = {}", "level": "level {:g}", "size": "{} vectors"}
    words = [
        patterns.get(key, "{}" if key in KEYS else "{1} = {0}").format(
            dataset_title(value) if key == "dataset" else value, key
        )
        for key, value in experiment.dropna().items()
        if (key, value) not in (("corruption", "none"), ("level", 0))
    ]
    return ", ".join(words)


def _look(table: pd.DataFrame, method: Any, **changes: Any) -> dict[str, Any]:
    """A method's line, by its place in the table. Dashes and markers tell lines apart in grey print."""
    place = table["method"].unique().tolist().index(method)
    look = {
        "color": PALETTE[place % len(PALETTE)],
        "linestyle": _DASHES[place % len(_DASHES)],
        "marker": _MARKERS[place % len(_MARKERS)],
        "markersize": 3.5,
        "gid": f"method-{place}",
    }
    return look | changes


def _logarithmic(axes: Axes) -> None:
    axes.set_xscale("log")
    axes.xaxis.set_major_formatter("{x:g}")
    axes.xaxis.set_minor_locator(NullLocator())


def _with_legend(figure: Plot, table: pd.DataFrame) -> Plot:
    """Make the figure taller by a legend beneath its panels, in as many columns as fit."""
    drawn: dict[Any, Line2D] = {line.get_gid(): line for axes in figure.axes for line in axes.lines}
    methods = [method for method in table["method"].unique() if _look(table, method)["gid"] in drawn]
    lines = [drawn[_look(table, method)["gid"]] for method in methods]
    legend = None
    for columns in range(min(len(lines), 5), 0, -1):
        if legend:
            legend.remove()
        legend = figure.legend(lines, ["name"] * len(lines), loc="outside lower center", ncols=columns)
        for text, method in zip(legend.get_texts(), methods, strict=True):
            text.set_text(wrapped(method, 36))  # Given up front, a name that starts with "_" is left out.
        if legend.get_window_extent().width <= figure.bbox.width:
            break
    if legend:
        figure.set_figheight(figure.get_figheight() + legend.get_window_extent().height / figure.dpi)
    return figure
