"""The one look of every figure and table, whatever the user's own matplotlib settings are."""

import io
import textwrap
from collections.abc import Callable, Iterable
from functools import wraps
from itertools import combinations, pairwise
from typing import Any, ParamSpec, TypeVar
from unicodedata import east_asian_width

import matplotlib.style
import numpy as np
import pandas as pd
import seaborn
from IPython import get_ipython
from IPython.core.pylabtools import select_figure_formats
from matplotlib.axes import Axes
from matplotlib.backends.backend_pdf import PdfPages
from matplotlib.figure import Figure
from matplotlib.legend import Legend
from matplotlib.rcsetup import cycler
from matplotlib.text import Text
from numpy.typing import NDArray

from odvlab.datasets.databases import BUNDLED, DATABASES
from odvlab.report.fonts import font_families

Arguments = ParamSpec("Arguments")
Drawn = TypeVar("Drawn")

PALETTE = seaborn.color_palette("colorblind").as_hex()

_THEME = {
    **seaborn.axes_style("whitegrid"),
    **seaborn.plotting_context("paper"),
    "axes.edgecolor": "0.4",
    "axes.formatter.limits": (-7, 9),
    "axes.formatter.useoffset": False,
    "axes.prop_cycle": cycler(color=PALETTE),
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.titlesize": 10,
    "figure.figsize": (5.6, 3.4),
    "figure.titlesize": 11,
    "font.size": 9,
    "grid.color": "0.92",
    "image.cmap": "gray",
    "legend.frameon": False,
    "lines.linewidth": 1.6,
    "lines.markersize": 4.5,
    "pdf.fonttype": 42,  # Publishers refuse the default, Type 3.
    "savefig.dpi": 110,
}


def set_up_notebook() -> None:
    """Give a notebook odvlab's look, and outputs that are the same on every run.

    - DataFrames print in full, with three decimals and no scientific notation. So do numpy's numbers.
    - seaborn and pyplot draw in one theme, in place of the user's own matplotlib settings.
    - A figure is stored as a PNG with the text ``<Figure>``. Titles and ticks that collide are moved apart.
    - A cell may end with a seaborn call or an axes, title or legend: only the figure is shown.

    It changes the settings of the whole process. To draw one figure in the theme, use `styled`.
    """
    for option in ("max_rows", "max_columns", "max_colwidth"):
        pd.set_option(f"display.{option}", None)
    pd.set_option("display.width", 200)
    pd.set_option("display.precision", 3)
    pd.set_option("display.float_format", "{:z.3f}".format)
    np.set_printoptions(precision=3, suppress=True, linewidth=110)
    if shell := get_ipython():
        shell.run_line_magic("matplotlib", "inline")
        select_figure_formats(shell, {"png"})
        formatters = shell.display_formatter.formatters
        formatters["image/png"].for_type(Figure, as_png)
        formatters["text/plain"].for_type(Figure, lambda figure, printer, cycle: printer.text("<Figure>"))
        # Their text holds an address in memory, or says nothing.
        for kind in (seaborn.FacetGrid, seaborn.PairGrid, seaborn.JointGrid, Axes, Legend, Text):
            shell.display_formatter.ipython_display_formatter.for_type(kind, lambda drawn: None)
    matplotlib.style.use(_styles())


def styled(draw: Callable[Arguments, Drawn]) -> Callable[Arguments, Drawn]:
    """Decorate a function so that it draws in odvlab's theme, and leaves matplotlib's settings as they were.

    Its text is never read as mathematics, because a user's name may hold dollar signs. So a logarithmic axis
    needs a formatter of its own, such as ``"{x:g}"``.
    """

    @wraps(draw)
    def draw_in_style(*args: Arguments.args, **kwargs: Arguments.kwargs) -> Drawn:
        with matplotlib.style.context([*_styles(), {"text.parse_math": False}]):
            return draw(*args, **kwargs)

    return draw_in_style


class Plot(Figure):
    """A figure that a notebook shows once, with no pyplot state behind it."""

    @styled
    def savefig(self, *args: Any, **kwargs: Any) -> None:
        """Save as `matplotlib.figure.Figure.savefig` does, in odvlab's theme."""
        super().savefig(*args, **kwargs)

    def _repr_png_(self) -> bytes:
        return as_png(self)

    def __repr__(self) -> str:
        return "<Figure>"


def panels(
    rows: int = 1, columns: int = 1, size: tuple[float, float] = (4.2, 3.1), **options: Any
) -> tuple[Plot, NDArray[Any]]:
    """Make a figure with a grid of axes. Call it from a `styled` function.

    Parameters
    ----------
    rows, columns : int
        The shape of the grid.
    size : (float, float)
        The width and height of each panel, in inches.
    **options
        For `matplotlib.figure.Figure.subplots`, such as ``sharey=True``.

    Returns
    -------
    figure : Plot
    axes : ndarray of shape (rows, columns)
    """
    figure = Plot(figsize=(size[0] * columns, size[1] * rows), layout="constrained")
    return figure, np.asarray(figure.subplots(rows, columns, squeeze=False, **options))


def as_png(figure: Figure) -> bytes:
    """A figure as PNG, cropped to its content. The same figure gives the same bytes."""
    if not isinstance(figure, Plot):
        _separate_labels(figure)
    picture = io.BytesIO()
    figure.savefig(picture, format="png", bbox_inches="tight", metadata={"Software": None})
    return picture.getvalue()


@styled
def as_pdf(figures: Iterable[Figure], dpi: int = 300) -> bytes:
    """Figures as the pages of a PDF, with pictures at `dpi`. The same figures give the same bytes."""
    document = io.BytesIO()
    with PdfPages(document, metadata={"CreationDate": None}) as pages:
        for figure in figures:
            pages.savefig(figure, dpi=dpi)
    return document.getvalue()


def wrapped(text: object, width: int, lines: int = 3) -> str:
    """A name broken into lines, so that it fits beside an axis or in a legend.

    Parameters
    ----------
    text : object
        The name.
    width : int
        The length of a line, in Latin letters. A Chinese, Japanese or Korean character counts as two.
    lines : int
        The most lines to keep. A longer name loses its middle, since names tend to differ at their ends.

    Examples
    --------
    >>> wrapped("Eigenfaces, whitened", 12).splitlines()
    ['Eigenfaces,', 'whitened']
    >>> wrapped("abcdefghijklmnop", 9, lines=1)
    'abcd…mnop'
    """
    # textwrap counts characters, so a filler follows each wide one.
    text = "".join(c + "\0" * (east_asian_width(c) in "WF") for c in " ".join(str(text).split()))
    parts = textwrap.wrap(text, max(width, 3))
    if len(parts) > lines:
        half = max(1, (width - 1) // 2)
        parts = [*parts[: lines - 1], f"{parts[lines - 1][:half]}…{text[-half:]}"]
    return "\n".join(parts).replace("\0", "")


def _styles() -> list[Any]:
    return ["default", _THEME, {"font.family": list(font_families())}]


def _separate_labels(figure: Figure) -> None:
    """Slant the ticks and wrap the titles that run into their neighbours."""
    figure.draw_without_rendering()
    for axes in figure.axes:
        ticks = [tick for tick in axes.get_xticklabels() if tick.get_text() and not tick.get_rotation()]
        if any(_collide(*pair) for pair in pairwise(ticks)):
            for tick in ticks:
                tick.set(rotation=35, horizontalalignment="right", rotation_mode="anchor")
    titled = [axes for axes in figure.axes if axes.get_title()]
    crowded = {axes for a, b in combinations(titled, 2) if _collide(a.title, b.title) for axes in (a, b)}
    for axes in crowded:
        share = axes.bbox.width / axes.title.get_window_extent().width
        if share < 1 and "$" not in axes.get_title():
            axes.title.set_text(wrapped(axes.get_title(), int(share * len(axes.get_title()))))


def _collide(first: Text, second: Text) -> bool:
    return first.get_window_extent().overlaps(second.get_window_extent())


def dataset_title(name: str) -> str:
    """A dataset's name as a reader should see it, such as "FERET" for "feret". Other names stay as they are."""
    record = (DATABASES | BUNDLED).get(name)
    return record.title if record else name
