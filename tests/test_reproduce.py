import json
import os
import re
import subprocess
import time
from pathlib import Path
from urllib.parse import unquote

import nbformat
import numpy as np
import pandas as pd
import pytest
from nbformat.v4 import new_code_cell, new_markdown_cell, new_notebook
from PIL import Image

import odvlab
from odvlab.cli import main
from odvlab.environment import Environment
from odvlab.evaluation.protocols import Halves
from odvlab.reproduce.notebook import Notebook, find_notebooks
from odvlab.reproduce.recorded import adopt, drift
from odvlab.reproduce.results import read_record
from odvlab.reproduce.runs import find_databases, plan
from odvlab.reproduce.together import environment, side_by_side

PARAMETERS = 'dataset = "orl"\nseed = 0\nflag = True\noutput_dir = None'


def write_notebook(folder, *sources, name="10_trial"):
    cells = [
        new_markdown_cell(
            "# Trial\n\nWith $x^2$, see [00](00_start_here.ipynb) and [a page](../docs/api.md)."
        ),
        new_code_cell(PARAMETERS, metadata={"tags": ["parameters"]}),
    ]
    cells += [new_code_cell(source) for source in sources]
    cells.append(new_code_cell("print('on the default')", metadata={"tags": ["default-only"]}))
    kernel = {"name": "python3", "display_name": "Python 3", "language": "python"}
    metadata = {"kernelspec": kernel, "odvlab": {"datasets": ["feret", "rendered"]}}
    nbformat.write(new_notebook(cells=cells, metadata=metadata), folder / f"{name}.ipynb")
    return Notebook(folder / f"{name}.ipynb")


def write_photos(folder):
    files = [f"{person}/{shot}.png" for person in "ab" for shot in "12"]
    for file, pixels in zip(
        files, np.random.default_rng(0).integers(256, size=(4, 8, 8), dtype=np.uint8), strict=True
    ):
        (folder / file).parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(pixels).save(folder / file)
    (folder / "list.csv").write_text("path,person\n" + "".join(f"{file},{file[0]}\n" for file in files))
    return folder


def printed(path):
    cells = nbformat.read(path, 4).cells
    return "".join(output.text for cell in cells for output in cell.get("outputs", []))


def test_a_run_writes_notebooks_records_and_the_page(tmp_path, capsys):
    notebook = write_notebook(tmp_path, "print(dataset, seed + 1, flag, '<i>')")
    before, results = notebook.path.read_bytes(), tmp_path / "out"
    (tmp_path / "pie.zip").touch()
    options = ["--data", tmp_path, "--results", results, "--notebooks", notebook.path]
    main(["reproduce", *map(str, options), "--parameters", "seed=4", "flag=false"])

    said = capsys.readouterr().out
    assert "Found pie" in said and "feret, ar, yaleb, pf01" in said
    assert said.splitlines()[-1].endswith(str(results / "index.html"))
    assert printed(results / "bundled/10_trial.ipynb") == "orl 5 False <i>\non the default\n"
    assert printed(results / "rendered/10_trial.ipynb") == "rendered 5 False <i>\n"
    assert json.loads((results / "bundled/10_trial.run.json").read_text())["parameters"]["seed"] == 4
    page = (results / "rendered/10_trial.html").read_text()
    assert (
        "False &lt;i&gt;" in page and "<msup><mi>x</mi><mn>2</mn></msup>" in page and " and a page." in page
    )
    assert (
        "Computed in the last run" in page
        and "Not run here" in (results / "bundled/09_claims.html").read_text()
    )
    for path in results.rglob("*.html"):
        for address, anchor in re.findall(
            r'(?:href|src)="(?!data:|https:)([^"#]*)#?([^"]*)"', path.read_text()
        ):
            target = path.parent / unquote(address) if address else path
            assert target.exists() and (not anchor or f'id="{unquote(anchor)}"' in target.read_text()), path
    assert notebook.path.read_bytes() == before


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        ("1 / 0", "ZeroDivisionError: division by zero"),
        ("import sys; sys.exit(0)", "exited early"),
        ("import os; os._exit(0)", "kernel exited"),
    ],
)
def test_a_notebook_that_does_not_finish_fails_and_keeps_the_last_good_copy(tmp_path, source, cause):
    target = tmp_path / "executed.ipynb"
    target.write_text("the last good copy")
    with pytest.raises(ValueError, match=cause):
        write_notebook(tmp_path, source).execute({}, target)
    assert target.read_text() == "the last good copy"


def test_the_page_shows_only_each_notebooks_last_run(tmp_path):
    def reproduce(source):
        options = ["--results", tmp_path / "my results", "--notebooks", write_notebook(tmp_path, source).path]
        main(["reproduce", *map(str, options), "--datasets", "orl", "--parameters", "seed=(28,23)"])

    index, page = tmp_path / "my results/index.html", tmp_path / "my results/bundled/10_trial.html"
    reproduce("print('earlier', seed)")
    assert "earlier [28, 23]" in page.read_text() and "10_trial.html" in index.read_text()
    with pytest.raises(SystemExit, match=r"(?s)1 of 1 runs failed.*the cause"):
        reproduce("raise KeyError('the cause')")
    assert not page.exists() and "10_trial.failed.ipynb" in index.read_text()


@pytest.mark.parametrize(
    ("dataset", "results"),
    [("photos", "."), ("photos", "photos"), ("photos", "photos/out"), ("photos/list.csv", "photos")],
)
def test_nothing_is_written_inside_an_input(tmp_path, monkeypatch, dataset, results):
    monkeypatch.chdir(tmp_path)
    write_photos(tmp_path / "photos")
    before = sorted(tmp_path.rglob("*"))
    with pytest.raises(SystemExit, match="part of the input"):
        main(["reproduce", "--datasets", dataset, "--results", results, "--notebooks", "00"])
    assert sorted(tmp_path.rglob("*")) == before


def test_two_sets_of_one_name_never_share_a_folder(tmp_path):
    options = [
        "reproduce",
        "--results",
        str(tmp_path / "out"),
        "--notebooks",
        str(write_notebook(tmp_path).path),
    ]
    main([*options, "--datasets", str(write_photos(tmp_path / "a/photos"))])
    with pytest.raises(SystemExit, match="would mix"):
        main([*options, "--datasets", str(write_photos(tmp_path / "b/photos"))])


def test_a_folder_that_only_bears_a_databases_name_decides_nothing(tmp_path):
    (tmp_path / "data").mkdir()
    faces = odvlab.load_faces(write_photos(tmp_path / "data/feret"))
    runs = plan([write_notebook(tmp_path)], find_databases(tmp_path / "data"), ["feret"], {})
    assert [run.label for run in runs] == ["own-feret"]
    table = odvlab.Results(tmp_path / "out", faces).beside_recorded(
        "recognition.summary", pd.DataFrame({"rank1": [0]})
    )
    assert table["data"].unique().tolist()[:2] == ["own-feret, live", "FERET, recorded"]
    assert [path.name for path in (tmp_path / "out").glob("[!.]*")] == ["own-feret"]


def test_a_users_own_page_is_not_replaced(tmp_path):
    (tmp_path / "index.html").write_text("<title>My site</title>")
    with pytest.raises(SystemExit, match="another folder"):
        main(["reproduce", "--results", str(tmp_path), "--notebooks", "00"])
    assert [path.read_text() for path in tmp_path.iterdir()] == ["<title>My site</title>"]


def test_tables_come_back_as_written_and_replace_all_earlier_ones(tmp_path):
    table = pd.DataFrame({"person": ["007", "NA"], "rate": [0.12345678, None], "error": ["", "why"]})
    table["size"] = pd.array([3, None], "Int64")

    def trial(faces, name):
        return {name: table}

    faces = odvlab.load_faces("orl")
    for name in ("old", "new"):
        odvlab.Results(tmp_path).run(trial, faces, name=name)
    assert sorted(path.name for path in tmp_path.glob("orl/*")) == ["trial.json", "trial.new.csv"]
    assert json.loads((tmp_path / "orl/trial.json").read_text())["settings"] == {"name": "new"}
    pd.testing.assert_frame_equal(read_record(tmp_path / "orl/trial.json")[1]["new"], table, check_exact=True)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--parameters", "sead=1"], "Did you mean 'seed'"),
        (["--parameters", "dataset=orl"], "--datasets"),
        (["--notebooks", "42"], "No notebook '42'"),
        (["--datasets", "ferret"], "No dataset 'ferret'"),
        (["--data", "nowhere"], "nowhere does not exist"),
    ],
)
def test_mistakes_stop_the_run_before_it_starts(tmp_path, options, message):
    with pytest.raises(SystemExit, match=message):
        main(["reproduce", "--results", str(tmp_path / "out"), *options])
    assert not (tmp_path / "out").exists()


def test_make_refuses_a_misspelt_setting():
    made = subprocess.run(["make", "help", "DATASET=orl"], cwd=Path(__file__).parents[1], capture_output=True)
    assert made.returncode and b"Unknown setting DATASET" in made.stderr


def test_each_notebook_runs_on_the_databases_it_is_meant_for_and_on_any_chosen_path(tmp_path):
    for name in ("FERET", "pie", "pie.old", "mine"):
        (tmp_path / name).mkdir()
    (tmp_path / "feret.zip").touch()
    (tmp_path / "ar.tar.gz").touch()
    databases, notebooks = find_databases(tmp_path), [write_notebook(tmp_path)]
    assert databases == {"feret": tmp_path / "FERET", "pie": tmp_path / "pie", "ar": tmp_path / "ar.tar.gz"}
    assert [run.label for run in plan(notebooks, databases, None, {})] == ["bundled", "rendered", "feret"]
    (run,) = plan(notebooks, databases, [str(tmp_path / "mine")], {"seed": 3})
    assert (run.label, run.parameters) == ("mine", {"seed": 3, "dataset": str(tmp_path / "mine")})


@pytest.mark.parametrize("notebook", find_notebooks(), ids=lambda notebook: notebook.name)
def test_committed_notebooks_give_nbval_something_to_check(notebook):
    cells = [cell for cell in nbformat.read(notebook.path, 4).cells if cell.cell_type == "code"]
    assert [cell.execution_count for cell in cells] == list(range(1, len(cells) + 1))
    outputs = [output for cell in cells for output in cell.outputs]
    assert outputs and not [
        output for output in outputs if output.get("name") == "stderr" or "ename" in output
    ]
    assert "nbval" not in notebook.path.read_text().lower()
    assert notebook.parameters.keys() & {"dataset", "results_dir"}


def test_drift_is_noticed_on_the_splits_that_ran_again(tmp_path):
    orl = odvlab.load_faces("orl").resized(14, 12)

    def kept(folder, faces=orl, repeats=1, method=None, change=0.0, name="trial.splits"):
        table = odvlab.compare(faces, {"mine": method or odvlab.LRC()}, Halves(repeats=repeats))
        odvlab.Results(tmp_path / folder, faces).keep(name, table.assign(eer=table["eer"] + change))
        return tmp_path / folder / "orl/trial.json"

    adopt(kept("first", repeats=3), tmp_path / "recorded")
    record = tmp_path / "recorded/trial.json"
    assert drift(kept("same"), record) == ""
    assert "different" in drift(kept("moved", change=1e-4), record)
    assert "other images" in drift(kept("resized", orl.resized(13, 12)), record)
    assert "are recorded" in drift(kept("renamed", name="trial.rows"), record)
    assert "shape mismatch" in drift(kept("longer", repeats=4), record)
    with pytest.raises(ValueError, match="is not recorded"):
        adopt(kept("failed", method=odvlab.Eigenfaces(999)), tmp_path / "recorded")


def test_the_kernels_environment_ends_with_its_block():
    before = dict(os.environ)
    with environment({"ODVLAB_JOBS": 3, "ODVLAB_SCHEDULER": None}):
        assert dict(os.environ) == before | {"ODVLAB_JOBS": "3"}
    assert dict(os.environ) == before


def test_a_long_temporary_folder_does_not_stop_the_kernel(tmp_path, monkeypatch):
    (long := tmp_path / ("long" * 30)).mkdir()
    monkeypatch.setenv("TMPDIR", str(long))
    monkeypatch.setattr("tempfile.tempdir", None)
    assert write_notebook(tmp_path, "print(seed)").run({}).fault == ""


def test_shipped_notebooks_run_at_once_and_a_reader_of_their_results_waits(tmp_path, monkeypatch):
    meet = """import os, pathlib, time
pathlib.Path(f"{os.getpid()}.here").write_text(os.environ["OMP_NUM_THREADS"])
for _ in range(600):
    time.sleep(0.1 * (len(list(pathlib.Path().glob("*.here"))) < 2))
assert len(list(pathlib.Path().glob("*.here"))) == 2"""
    monkeypatch.chdir(tmp_path)
    reader = write_notebook(tmp_path, "import glob; print(len(glob.glob('out/*/*.run.json')))", name="20_a")
    reader.path.write_text(reader.path.read_text().replace("output_dir", "results_dir"))
    paths = [str(write_notebook(tmp_path, meet, name=name).path) for name in ("21_b", "22_c")]
    options = ["--results", "out", "--datasets", "bundled", "--jobs", "2"]
    main(["reproduce", *options, "--notebooks", str(reader.path), *paths])
    assert printed(tmp_path / "out/bundled/20_a.ipynb").startswith("2\n")
    assert {path.read_text() for path in tmp_path.glob("*.here")} == {
        str(Environment.read().threads // 2 or 1)
    }


def test_a_fault_ends_the_kernels_that_run_beside_it(tmp_path):
    started = tmp_path / "started"
    notebook = write_notebook(tmp_path, f"import time; open({str(started)!r}, 'w').close(); time.sleep(300)")
    faults = []

    def run(fails):
        if not fails:
            faults.append(notebook.run({}).fault)
        while not started.exists():
            time.sleep(0.1)
        raise KeyboardInterrupt

    with environment({"ODVLAB_JOBS": 2}), pytest.raises(KeyboardInterrupt):
        list(side_by_side(run, [True, False]))
    assert "killed" in faults[0]
