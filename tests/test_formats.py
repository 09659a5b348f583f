"""Any DataFrame as text, CSV, Markdown and LaTeX."""

import csv
import html
import io
import re
import shutil
import subprocess

import mistune
import numpy as np
import pandas as pd
import pytest

from odvlab.report.export import to_csv, to_latex, to_markdown, wide, with_intervals

NAMES = ["a_b & 5%", "<b>", "=1+1", "_$x^$", "a|b\\", "[a](b) *c* `d`", "-1", "@é", "&lt;"]
AWKWARD = pd.DataFrame({"=x": -0.5}, index=pd.Index(NAMES, name="name"))
LEVELS = pd.DataFrame(
    [[90.0, 84.1, 70.0], [84.1, 90.0, np.nan], [1.0, 2.0, 3.0]],
    index=pd.MultiIndex.from_tuples([("raw", "ODV"), ("raw", "PCA"), ("=lit", "ODV")]),
    columns=pd.MultiIndex.from_tuples([("ORL", 2), ("ORL", 3), ("@AR", 2)], names=["dataset", "n"]),
)


def markdown_rows(table, **options):
    page = mistune.create_markdown(escape=False, plugins=["table", "math"])(to_markdown(table, **options))
    rows = re.findall(r"<tr>(.*?)</tr>", page, re.DOTALL)
    return [[html.unescape(cell) for cell in re.findall(r"<t[dh][^>]*>([^<]*)</t", row)] for row in rows]


def latex_rows(table, **options):
    lines = to_latex(table, **options).splitlines()
    return [line.removesuffix(r" \\").split(" & ") for line in lines if line.endswith(r" \\")]


def test_intervals_are_scaled_signed_and_blank_where_unknown():
    rows = [[0.824, 0.79, 0.851], [-0.0001, -0.02, 0.02], [0.5, np.nan, np.nan], [np.nan] * 3]
    table = pd.DataFrame(rows, index=list("aabc"), columns=["x", "x_low", "x_high"])
    assert with_intervals(table, "x").tolist() == ["82.4 [79.0, 85.1]", "0.0 [-2.0, 2.0]", "50.0", ""]
    assert with_intervals(table, "x", scale=1, digits=2, sign=True).iloc[0] == "+0.82 [+0.79, +0.85]"
    assert with_intervals(table, "x").index.equals(table.index)


def test_wide_keeps_the_order_and_the_rows_with_a_missing_label():
    long = pd.DataFrame(
        {"set": ["z", "z", "a"], "n": pd.array([5, 5, None]), "x": [0.1, 0.2, 0.3]},
        index=pd.Index(["PCA", "ODV", "ODV"], name="method"),
    )
    table = wide(long, "x", "method", ["set", "n"], intervals=False)
    assert (table.index.tolist(), table.columns.tolist()) == (["PCA", "ODV"], [("z", 5), ("a", "")])
    assert table.to_numpy().tolist() == [["10.0", ""], ["20.0", "30.0"]]
    with pytest.raises(ValueError, match="Several rows belong to z, 5"):
        wide(long, "x", "set", "n", intervals=False)


def test_csv_holds_no_formula_and_keeps_numbers():
    header, *rows = csv.reader(io.StringIO(to_csv(AWKWARD)))
    assert header == ["name", "'=x"]
    assert rows == [["'" + name if name[0] in "=-@" else name, "-0.5"] for name in NAMES]
    mixed = pd.DataFrame({"count": [1, 2], "rate": [1 / 3, 90.0], "n": pd.array([None, 3])})
    assert to_csv(mixed) == mixed.to_csv(index=False, lineterminator="\r\n")


def test_markdown_renders_each_name_as_it_is():
    assert [row[0] for row in markdown_rows(AWKWARD)[1:]] == NAMES


def test_latex_escapes_each_name():
    assert [row[0] for row in latex_rows(AWKWARD)[1:7]] == [
        r"a\_b \& 5\%",
        r"\textless{}b\textgreater{}",
        "=1+1",
        r"\_\$x\textasciicircum{}\$",
        r"a\textbar{}b\textbackslash{}",
        r"{}[a](b) *c* \textasciigrave{}d\textasciigrave{}",
    ]
    assert latex_rows(AWKWARD)[1][1] == "$-$0.5"
    assert r"ODV-2 ($\lambda$$\leq$1)" in to_latex(pd.DataFrame({"name": ["ODV-2 (λ≤1)"]}))


@pytest.mark.parametrize("index", [["ODV", "PCA"], [2, 5], range(1, 3), pd.RangeIndex(2, name="x")])
def test_row_labels_are_kept(index):
    table, labels = pd.DataFrame({"x": [7, 8]}, index=index), [str(label) for label in index]
    for rows in (markdown_rows(table), latex_rows(table), list(csv.reader(io.StringIO(to_csv(table))))):
        assert rows[1:] == [[labels[0], "7"], [labels[1], "8"]]


def test_levels_of_headings_and_rows_are_laid_out():
    assert markdown_rows(LEVELS)[:3] == [
        ["", "", "ORL, n = 2", "ORL, n = 3", "@AR, n = 2"],
        ["raw", "ODV", "90.0", "84.1", "70.0"],
        ["raw", "PCA", "84.1", "90.0", ""],
    ]
    assert latex_rows(LEVELS)[:4] == [
        [r"\multicolumn{2}{c}{}", r"\multicolumn{2}{c}{ORL}", "@AR"],
        ["", "", "n = 2", "n = 3", "n = 2"],
        ["raw", "ODV", "90.0", "84.1", "70.0"],
        ["", "PCA", "84.1", "90.0", ""],
    ]
    back = pd.read_csv(io.StringIO(to_csv(LEVELS)), header=[0, 1], index_col=[0, 1])
    assert back.columns.tolist() == [("ORL", "2"), ("ORL", "3"), ("'@AR", "2")]
    assert back.index[-1] == ("'=lit", "ODV")
    np.testing.assert_array_equal(back, LEVELS)


@pytest.mark.parametrize(
    ("values", "texts"),
    [
        ([90.0, 84.1], ["90.0", "84.1"]),
        (np.float32([90, 84.1]), ["90.0", "84.1"]),
        ([0.9, 2 / 3], ["0.9000", "0.6667"]),
        ([12345.0, 0.05], ["12345.00", "0.05"]),
        ([1e-9, 2.5e-7], ["1.00e-09", "2.50e-07"]),
        ([90, 84.25, "n/a", None, [1, 2]], ["90.00", "84.25", "n/a", "", "[1, 2]"]),
        ([True, False], ["True", "False"]),
        ([np.inf, 0.0], ["inf", "0.0"]),
    ],
)
def test_a_column_has_one_number_of_decimals(values, texts):
    table = pd.DataFrame({"name": "a", "x": values})
    assert [row[1] for row in markdown_rows(table)[1:]] == texts


def test_digits_repeated_headings_and_no_rows():
    twice = pd.DataFrame([[1 / 3, 2]], columns=["x", "x"])
    assert latex_rows(twice, digits=2) == markdown_rows(twice, digits=2) == [["x", "x"], ["0.33", "2"]]
    assert to_csv(twice[:0]) == "x,x\r\n"
    assert latex_rows(twice[:0]) == [["x", "x"]]


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs pdflatex")
@pytest.mark.parametrize(("packages", "inches_over"), [("booktabs", 6.4 - 4.77), ("booktabs,graphicx", 0)])
def test_latex_compiles_and_stays_on_the_page(tmp_path, packages, inches_over):
    columns = pd.MultiIndex.from_product([["A database with a long name", "B", "C", "D"], range(2, 9)])
    names = ["a_file_name_" * 12, *NAMES, *(f"method {number}" for number in range(90))]
    large = pd.DataFrame(np.arange(2800).reshape(100, 28) + 0.5, names, columns)
    tables = [to_latex(large, bold=True, marks="†", note="§ 5%"), to_latex(LEVELS), to_latex(LEVELS[:0])]
    assert all(f"{{{value}}}" in tables[0] for value in large.to_numpy().flat)
    opening = rf"\documentclass{{article}}\usepackage{{{packages}}}\begin{{document}}"
    (tmp_path / "paper.tex").write_text("\n".join([opening, *tables, r"\end{document}"]), encoding="utf-8")
    command = ["pdflatex", "-draftmode", "-interaction=nonstopmode", "paper.tex"]
    log = subprocess.run(command, cwd=tmp_path, capture_output=True, errors="replace", check=True).stdout
    assert r"Overfull \vbox" not in log
    assert all(float(points) <= 72.27 * inches_over for points in re.findall(r"\(([\d.]+)pt too wide", log))


@pytest.mark.parametrize("write", [to_csv, to_latex, to_markdown])
def test_a_series_is_a_table_of_one_column(write):
    column = pd.Series([90.0, 84.1], ["ODV", "PCA"], name="ORL")
    assert write(column) == write(column.to_frame())
