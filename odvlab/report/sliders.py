"""Sliders over a figure in a live notebook, and the figure alone in a batch run."""

import html
import math
from base64 import b64encode
from collections.abc import Callable
from numbers import Integral
from typing import Any

import ipywidgets
from IPython import get_ipython
from IPython.display import display
from matplotlib import pyplot
from matplotlib.figure import Figure

from odvlab.report.style import as_png

# Sliders die with their kernel, and JupyterLab then prints an error in their place. This hides it.
_CAPTION = """<style>
.jp-OutputArea:has(.odvlab-caption) .jp-OutputArea-output.lm-Panel:not(:has(*)) {{ display: none; }}
</style><span class="odvlab-caption">{}</span>"""


def explore(view: Callable[..., Any], **ranges: tuple[float, ...]) -> None:
    """Show the figure that `view` draws, with a slider for each of its arguments.

    The figure is an ordinary picture, so a notebook that is saved and reopened shows it as it was last
    drawn. Under papermill or nbval nobody can move a slider, so there it stands alone, at the starting values.

    Parameters
    ----------
    view : callable
        It takes the values by name. It returns a figure, or draws one with pyplot or seaborn and does not
        call ``plt.show``.
    **ranges : tuple
        (lowest, start, highest), and optionally a step. The slider gives integers if all of these are.

    Examples
    --------
    >>> def power(p):
    ...     pyplot.plot([x**p for x in range(1, 9)])
    >>> explore(power, p=(-1, 0.5, 1))  # doctest: +SKIP
    """
    for name, limits in ranges.items():
        if len(limits) not in (3, 4) or not limits[0] <= limits[1] <= limits[2]:
            raise ValueError(f"Give {name} as (lowest, start, highest), in rising order, not {limits}.")
    start = {name: limits[1] for name, limits in ranges.items()}
    first = _picture(view, start)
    if not _someone_is_watching():
        display(first, raw=True)
        return
    sliders = {name: _slider(name, *limits) for name, limits in ranges.items()}
    controls = ipywidgets.VBox(list(sliders.values()))
    display(controls._repr_mimebundle_() | {"text/plain": "Run this cell to get its sliders."}, raw=True)
    picture = display(first, raw=True, display_id=True)
    caption = display(_caption("Drawn for", start), raw=True, display_id=True)

    def redraw(change: Any) -> None:
        values = {name: slider.value for name, slider in sliders.items()}
        try:
            picture.update(_picture(view, values), raw=True)
            caption.update(_caption("Drawn for", values), raw=True)
        except Exception as error:  # JupyterLab would show it only in its log.
            caption.update(_caption(f"{error!r}. Not redrawn for", values), raw=True)

    for slider in sliders.values():
        slider.observe(redraw, "value")


def _slider(name: str, low: float, start: float, high: float, step: float | None = None) -> ipywidgets.Widget:
    options = {"description": name, "continuous_update": False, "style": {"description_width": "initial"}}
    if all(isinstance(value, Integral) for value in (low, start, high, step or 1)):
        return ipywidgets.IntSlider(start, low, high, step or 1, **options)
    step = step or 10 ** math.floor(math.log10(high - low or 1)) / 20
    return ipywidgets.FloatSlider(start, min=low, max=high, step=step, readout_format=".3g", **options)


def _picture(view: Callable[..., Any], values: dict[str, float]) -> dict[str, Any]:
    """The view's figure as a notebook's output. pyplot forgets it, or would show it a second time."""
    before = set(pyplot.get_fignums())
    try:
        figure = view(**values)
        if not isinstance(figure, Figure):
            if not set(pyplot.get_fignums()) - before:
                raise ValueError("The view must return a figure, or draw a new one and not call plt.show().")
            figure = pyplot.gcf()
        return {"image/png": b64encode(as_png(figure)).decode(), "text/plain": "<Figure>"}
    finally:
        for number in set(pyplot.get_fignums()) - before:
            pyplot.close(number)


def _caption(opening: str, values: dict[str, float]) -> dict[str, str]:
    text = f"{opening} " + ", ".join(f"{name} = {value:g}" for name, value in values.items())
    return {"text/html": _CAPTION.format(html.escape(text)), "text/plain": text}


def _someone_is_watching() -> bool:
    """JupyterLab offers to answer `input()` with each cell that it runs. Batch runners do not."""
    request = getattr(get_ipython(), "parent_header", {})
    return bool(request.get("content", {}).get("allow_stdin"))
