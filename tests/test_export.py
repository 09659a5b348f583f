"""The paper's table, the figures and the files of a comparison and of a study."""

import re

import numpy as np
import pandas as pd
import pytest
from sklearn.decomposition import PCA

import odvlab
from odvlab.evaluation.corruptions import Block, Shift
from odvlab.evaluation.protocols import Halves, PerPerson
from odvlab.evaluation.summary import summarize
from odvlab.report.comparison import (
    plot_cmc,
    plot_corruptions,
    plot_gallery_sizes,
    plot_mistakes,
    plot_vectors,
)
from odvlab.report.export import export, paper_table, readable

NAMES = ["a_b & 5%", "<b>", "=1+1", "_$x^$", "a|b\\", "[a](b) *c* `d`", "-1", "@é"]
TEXTS = {"splits.csv", "summary.csv", "summary.md", "summary.tex"}
SINGLE = TEXTS | {
    "table.md",
    "table.tex",
    "mistakes.csv",
    "mistakes.pdf",
    "accuracy.pdf",
    "cmc.pdf",
    "roc.pdf",
}


@pytest.fixture(scope="module")
def orl():
    return odvlab.load_faces("orl").select(np.arange(120)).resized(14, 12)


@pytest.fixture(scope="module")
def faces(orl):
    return odvlab.FaceSet(orl.images[:80], np.repeat(NAMES, 10))


@pytest.fixture(scope="module")
def table(faces):
    methods = {name: PCA(size) for size, name in enumerate(NAMES[:4], start=2)} | {"broken": PCA(999)}
    return odvlab.compare(faces, methods, PerPerson(1, repeats=2))


@pytest.fixture(scope="module")
def study(orl, faces):
    sweeps = {"sizes": [1, 6], "corruptions": [Block([0.2]), Shift([0.1, 0.2])]}
    protocols = [PerPerson(n, repeats=1) for n in (2, 4)]
    return odvlab.compare([orl, faces], [odvlab.LRC(), odvlab.Eigenfaces()], protocols, **sweeps)


def names(paths):
    return {path.name for path in paths if not path.name.startswith(".")}


def lines(axes):
    return [line.get_xydata().tolist() for line in axes.lines]


def test_the_readable_table_is_in_percent(table):
    summary = summarize(table)
    row, text = summary.loc["<b>"], readable(summary)
    shown = [float(number) for number in re.findall(r"[\d.]+", text.loc["<b>", "EER (%)"])]
    assert shown == pytest.approx(100 * row[["eer", "eer_low", "eer_high"]].to_numpy(float), abs=0.051)
    assert "n_components=999" in text.loc["broken", "Error"]


def test_the_readable_table_of_a_study_names_each_experiment(study):
    text = readable(summarize(study))
    assert text.index.names == ["Dataset", "n", "Corruption", "Level", "Vectors", "Method"]
    assert text.index.is_unique


def made_up_summary():
    rows = [
        ("A", "orl", 5, 3, 0.9001, 0.02, np.nan, ""),
        ("B", "orl", 5, 3, 0.9004, 0.01, 0.05, ""),
        ("C", "orl", 5, 2, 0.95, 0.03, 0.01, "Failed on 1 of 3 splits."),
        ("A", "mine", None, 0, np.nan, np.nan, np.nan, "Failed on 3 of 3 splits."),
        ("B", "mine", None, 3, 0.5, 0.3, np.nan, ""),
        ("A", "orl", 2, 3, 0.8, 0.1, np.nan, ""),
        ("B", "orl", 2, 3, 0.7, 0.2, 0.049, ""),
    ]
    columns = ["method", "dataset", "n", "splits", "rank1", "eer", "p_value", "error"]
    return pd.DataFrame(rows, columns=columns).astype({"n": "Int64"}).assign(against="A").set_index("method")


def test_the_papers_table_marks_the_best_the_significant_and_the_failed():
    paper = paper_table(made_up_summary())
    assert paper.to_markdown().splitlines()[:5] == [
        "| Method | ORL, n = 2 | ORL, n = 5 | mine |",
        "| :-- | --: | --: | --: |",
        "| A | **80.0** | **90.0** | failed |",
        "| B | 70.0† | **90.0** | **50.0**§ |",
        "| C |  | 95.0†‡ |  |",
    ]
    assert all(part in paper.note for part in ("† Differs from A", "§ Not tested", "‡ Failed", "of 3 splits"))
    assert r"A & \textbf{80.0} & \textbf{90.0} & failed \\" in paper.to_latex()
    assert "80.0*" in repr(paper)


def test_the_lowest_error_rate_is_best_and_carries_no_test_of_accuracy():
    paper = paper_table(made_up_summary(), "eer")
    assert paper.bold["ORL", 5].tolist() == [False, True, False]
    assert "†" not in paper.to_markdown()


def test_each_cell_of_the_papers_table_is_its_experiments_accuracy(study):
    cells = paper_table(summarize(study), across=["corruption", "level"]).cells
    assert cells.columns.tolist() == [("clean", ""), ("block", "0.2"), ("shift", "0.1"), ("shift", "0.2")]
    for row in study.query("dataset == 'orl' and corruption == 'shift'").itertuples():
        place = "ORL", row.n, "own" if pd.isna(row.size) else str(row.size), row.method
        assert cells.loc[place, ("shift", str(row.level))] == f"{100 * row.rank1:.1f}"


def test_curves_hold_the_tables_numbers(study):
    orl = study[study["dataset"] == "orl"]
    lrc = orl[orl["method"] == "LRC"].set_index(["n", "corruption", "level"])["rank1"] * 100
    clean = orl[orl["corruption"] == "none"]
    [axes] = plot_gallery_sizes(clean[clean["method"] == "LRC"]).axes
    np.testing.assert_allclose(lines(axes), [[[n, lrc[n, "none", 0]] for n in (2, 4)]])

    _, shift = plot_corruptions(orl.query("method == 'LRC' and n == 2")).axes
    levels = [(0, lrc[2, "none", 0]), *((level, lrc[2, "shift", level]) for level in (0.1, 0.2))]
    np.testing.assert_allclose(lines(shift), [levels])

    [axes] = plot_vectors(clean[clean["n"] == 4]).axes
    eigenfaces = clean.query("method == 'Eigenfaces' and n == 4")
    np.testing.assert_allclose(lines(axes)[0], np.column_stack([[1, 6], 100 * eigenfaces["rank1"]]))
    np.testing.assert_allclose(axes.lines[1].get_ydata(), lrc[4, "none", 0])


def test_one_comparison_gives_figures_one_column_wide_with_no_type_3_font(table, tmp_path):
    paths = export(table, tmp_path / "new")
    assert names(paths) == SINGLE
    for content in (path.read_bytes() for path in paths if path.suffix == ".pdf"):
        assert b"/Type3" not in content and b"/FontFile2" in content
        assert float(re.search(rb"/MediaBox \[ 0 0 ([\d.]+)", content)[1]) == pytest.approx(3.4 * 72)
    assert [text.get_text() for text in plot_cmc(table).legends[0].get_texts()] == NAMES[:4]


def test_a_study_adds_curves_and_the_next_export_takes_them_away(study, table, tmp_path):
    (tmp_path / "notes.md").write_text("mine")
    curves = {"gallery_sizes.pdf", "vectors.pdf", "corruptions.pdf", "corruptions.md", "corruptions.tex"}
    assert names(export(study, tmp_path)) == SINGLE | curves
    assert len(pd.read_csv(tmp_path / "splits.csv")) == len(study)
    assert set(pd.read_csv(tmp_path / "mistakes.csv")["dataset"]) == {"orl", "faces"}

    assert names(export(table[table["method"] == "broken"], tmp_path)) == TEXTS
    assert names(tmp_path.iterdir()) == TEXTS | {"notes.md"}
    assert "n_components" in (tmp_path / "summary.csv").read_text(encoding="utf-8")
    assert r"broken & Failed on 2 of 2 splits \\" in (tmp_path / "summary.tex").read_text(encoding="utf-8")


def test_an_edited_table_is_not_replaced(table, tmp_path):
    (tmp_path / "summary.tex").write_text("mine")
    with pytest.raises(FileExistsError, match=r"summary\.tex"):
        export(table[table["method"] == "broken"], tmp_path)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine"]


def test_joined_tables_with_a_column_of_ones_own_are_exported(faces, tmp_path):
    runs = [odvlab.compare(faces, [PCA(2), odvlab.LRC()], Halves(repeats=1, seed=seed)) for seed in (0, 1)]
    export(pd.concat(run.assign(seed=seed) for seed, run in enumerate(runs)), tmp_path, by="seed")
    assert "| Seed | Method | faces |" in (tmp_path / "table.md").read_text(encoding="utf-8")


def test_mistakes_are_those_of_the_best_method_that_made_any(faces, tmp_path):
    both = odvlab.compare(faces, [np.eye(8).repeat(10, axis=0), PCA(2)], PerPerson(1, repeats=1))
    assert plot_mistakes(both).texts[0].get_text() == "No mistakes"
    export(both, tmp_path)
    assert b"/Subtype /Image" in (tmp_path / "mistakes.pdf").read_bytes()
