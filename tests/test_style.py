"""The look of figures, whatever the user's settings and names, and the sliders."""

import subprocess
import sys
from itertools import pairwise

import matplotlib
import nbformat
import numpy as np
import pytest
from fontTools.subset import Subsetter
from fontTools.ttLib import TTFont
from matplotlib import pyplot
from matplotlib.figure import Figure
from nbformat.v4 import new_code_cell, new_notebook

import odvlab
from odvlab.evaluation.protocols import Halves
from odvlab.report import sliders
from odvlab.report.comparison import plot_accuracy, plot_roc
from odvlab.report.style import as_pdf, as_png, wrapped
from odvlab.reproduce.notebook import Notebook

HOSTILE = {"text.usetex": True, "axes.formatter.use_mathtext": True, "font.size": 30, "savefig.bbox": "tight"}
LONG_NAMES = ["A method with a long name, " * 8 + end for end in "12"] + ["x" * 200, "Собственные лица " * 3]


@pytest.fixture(scope="module")
def table():
    faces = odvlab.load_faces("orl").select(np.arange(40)).resized(8, 8)
    return odvlab.compare(faces, {name: odvlab.Eigenfaces() for name in LONG_NAMES}, Halves(repeats=1))


@pytest.mark.parametrize("plot", [plot_accuracy, plot_roc])
def test_the_users_settings_neither_change_a_figure_nor_are_changed(table, plot):
    with matplotlib.rc_context(HOSTILE):
        theirs = as_pdf([plot(table)]), as_png(plot(table))
        assert matplotlib.rcParams["font.size"] == 30
    assert theirs == (as_pdf([plot(table)]), as_png(plot(table)))


@pytest.mark.filterwarnings("error")
def test_long_names_stay_distinct_apart_and_inside_the_figure(table):
    accuracy, roc = plot_accuracy(table), plot_roc(table)
    for figure, labels in ((accuracy, accuracy.axes[0].get_yticklabels()), (roc, roc.legends[0].get_texts())):
        figure.draw_without_rendering()
        boxes = [label.get_window_extent() for label in labels]
        assert len({label.get_text() for label in labels}) == len(LONG_NAMES)
        assert not any(first.overlaps(second) for first, second in pairwise(boxes))
        assert all(box.x0 >= 0 and box.x1 <= figure.bbox.x1 for box in boxes)


def test_a_wide_character_counts_as_two():
    assert wrapped("abcdef 正交判别向量", 8).splitlines() == ["abcdef 正", "交判别向", "量"]


def test_colliding_ticks_of_a_notebooks_figure_are_slanted():
    axes = Figure(figsize=(3, 2)).subplots(1, 2)
    axes[0].bar(["A rather long name", "Another long name"], [1, 2])
    axes[1].bar(["a", "b"], [1, 2])
    as_png(axes[0].figure)
    assert [panel.get_xticklabels()[0].get_rotation() > 0 for panel in axes] == [True, False]


@pytest.mark.skipif(sys.platform != "linux", reason="installs a font where Linux looks for one")
def test_an_installed_font_supplies_the_letters_that_the_main_one_lacks(tmp_path, monkeypatch):
    font, letters = TTFont(f"{matplotlib.get_data_path()}/fonts/ttf/DejaVuSerif.ttf"), Subsetter()
    letters.populate(text="A")
    letters.subset(font)
    for codes in font["cmap"].tables:
        codes.cmap = dict.fromkeys(range(0x4E00, 0x4F00), "A") if codes.isUnicode() else {}
    for name in font["name"].names:
        name.string = "Stand-in" if name.nameID in (1, 4, 6, 16) else name.string
    (tmp_path / "fonts").mkdir()
    font.save(tmp_path / "fonts/stand-in.ttf")
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path))
    monkeypatch.setenv("MPLCONFIGDIR", str(tmp_path))
    draw = """
import warnings
from odvlab.report.pictures import Picture, np, plot_pictures
from odvlab.report.style import as_png
warnings.filterwarnings("error", "Glyph")
as_png(plot_pictures([[Picture(np.eye(2), "\\u4eba")]]))
"""
    subprocess.run([sys.executable, "-c", draw], check=True)


def test_a_notebook_stores_one_png_for_each_figure_and_plain_numbers(tmp_path):
    opening = """
import matplotlib.pyplot as plt, pandas as pd, seaborn as sns
from odvlab.report.sliders import explore
from odvlab.report.style import set_up_notebook
%config InlineBackend.figure_formats = ["svg"]
plt.rcParams["text.usetex"] = True
set_up_notebook()
table = pd.DataFrame({"x": range(99), "y": [0.0525, 1e-7, 1e5] * 33})
table
"""
    drawings = ["sns.relplot(table, x='x', y='y')"] * 2 + [
        "explore(lambda p: plt.plot([0, p]), p=(0, 0.5, 1))"
    ]
    cells = [new_code_cell(opening, metadata={"tags": []}), *map(new_code_cell, drawings)]
    path = tmp_path / "drawing.ipynb"
    nbformat.write(new_notebook(cells=[new_code_cell("", metadata={"tags": ["parameters"]}), *cells]), path)
    Notebook(path).execute({}, path)
    [numbers], *figures = [cell.outputs for cell in nbformat.read(path, 4).cells[-4:]]
    assert numbers.data["text/plain"].splitlines()[-2].split() == ["97", "97", "0.000"]
    assert "e-" not in numbers.data["text/plain"] and "..." not in numbers.data["text/plain"]
    for [figure] in figures:
        assert set(figure.data) == {"image/png", "text/plain"} and figure.data["text/plain"] == "<Figure>"
    assert figures[0] == figures[1]


def test_sliders_redraw_a_still_picture_and_report_a_failure(monkeypatch):
    outputs, made = [], []

    class Output(dict):
        def update(self, data, raw):
            super().update(data)

    def display(data, **options):
        outputs.append(Output(data))
        return outputs[-1]

    def view(k, p):
        pyplot.plot([k, 1 / p])

    box = sliders.ipywidgets.VBox
    monkeypatch.setattr(sliders.ipywidgets, "VBox", lambda children: made.extend(children) or box(children))
    monkeypatch.setattr(sliders, "display", display)
    monkeypatch.setattr(sliders, "get_ipython", lambda: type("Shell", (), {"parent_header": request}))
    request = {"content": {"allow_stdin": True}}
    sliders.explore(view, k=(1, 2, 9), p=(-1, 0.5, 1))
    (k, p), (_, picture, caption) = made, outputs
    before = picture["image/png"]
    k.value, p.value = 3, 0.25
    assert picture["image/png"] != before
    assert caption["text/plain"] == "Drawn for k = 3, p = 0.25"
    p.value = 0
    assert "ZeroDivisionError" in caption["text/plain"]
    assert not pyplot.get_fignums()
    with pytest.raises(ValueError, match="rising order"):
        sliders.explore(view, k=(1, 9, 2))
