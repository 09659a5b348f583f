import json
import os
import subprocess
from pathlib import Path

import nbformat
import pandas as pd
import pytest
from nbformat.v4 import new_code_cell, new_markdown_cell, new_notebook

import odvlab
from odvlab.cli import main
from odvlab.commands.check import drift
from odvlab.experiments.recognition import training_times
from odvlab.experiments.residues import residue_distributions
from odvlab.reproduce.notebook import Notebook, NotebookFailed, find_notebooks
from odvlab.reproduce.results import read_tables
from odvlab.reproduce.runs import environment, find_databases, plan

PARAMETERS = 'dataset = "orl"\nseed = 0\nflag = True\noutput_dir = None'


def write_notebook(folder, *sources, name="10_trial"):
    cells = [
        new_markdown_cell("# <b>Trial</b>"),
        new_code_cell(PARAMETERS, metadata={"tags": ["parameters"]}),
    ]
    cells += [new_code_cell(source) for source in sources]
    cells.append(new_code_cell("print('on the default')", metadata={"tags": ["default-only"]}))
    kernel = {"name": "python3", "display_name": "Python 3", "language": "python"}
    metadata = {"kernelspec": kernel, "odvlab": {"datasets": ["feret", "rendered"]}}
    nbformat.write(new_notebook(cells=cells, metadata=metadata), folder / f"{name}.ipynb")
    return Notebook(folder / f"{name}.ipynb")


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
    page = (results / "index.html").read_text()
    assert "&lt;b&gt;Trial" in page and "False &lt;i&gt;" in page and "://" not in page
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
    with pytest.raises(NotebookFailed, match=cause):
        write_notebook(tmp_path, source).execute({}, target)
    assert target.read_text() == "the last good copy"
    assert (tmp_path / "executed.failed.ipynb").exists()


def test_the_page_shows_only_each_notebooks_last_run(tmp_path):
    def reproduce(source):
        options = ["--results", tmp_path / "my results", "--notebooks", write_notebook(tmp_path, source).path]
        main(["reproduce", *map(str, options), "--datasets", "orl", "--parameters", "seed=(28,23)"])

    page = tmp_path / "my results/index.html"
    reproduce("print('earlier', seed)")
    assert "earlier [28, 23]" in page.read_text()
    (page.parent / "bundled/11_deleted.run.json").touch()
    with pytest.raises(SystemExit, match=r"(?s)1 of 1 runs failed.*the cause"):
        reproduce("raise KeyError('the cause')")
    assert "earlier" not in page.read_text() and "10_trial.failed.ipynb" in page.read_text()


def test_a_users_own_page_is_not_replaced(tmp_path):
    (tmp_path / "index.html").write_text("<title>My site</title>")
    with pytest.raises(SystemExit, match="another folder"):
        main(["reproduce", "--results", str(tmp_path), "--notebooks", "00"])
    assert [path.read_text() for path in tmp_path.iterdir()] == ["<title>My site</title>"]


def test_tables_come_back_as_written_and_replace_all_earlier_ones(tmp_path):
    table = pd.DataFrame({"person": ["007", "NA"], "rate": [0.12345678, None]})

    def trial(faces, name, seed=7):
        return {name: table}

    faces = odvlab.load_faces("orl")
    for name in ("old", "new"):
        odvlab.Results(tmp_path).run(trial, faces, name=name)
    assert sorted(path.name for path in tmp_path.glob("orl/*")) == ["trial.json", "trial.new.csv"]
    assert json.loads((tmp_path / "orl/trial.json").read_text())["settings"] == {"name": "new", "seed": 7}
    pd.testing.assert_frame_equal(read_tables(tmp_path / "orl/trial.json")["new"], table, check_exact=True)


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
    databases, notebooks = find_databases(tmp_path), [write_notebook(tmp_path)]
    assert databases == {"feret": tmp_path / "FERET", "pie": tmp_path / "pie"}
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


def test_drift_is_noticed(tmp_path):
    faces = odvlab.load_faces("orl").resized(14, 12)
    odvlab.Results(tmp_path).run(residue_distributions, faces, seed=3)
    (record,) = tmp_path.glob("orl/*.json")
    assert drift(record, faces) is None
    assert "other images" in drift(record, faces.resized(13, 12))
    path = next(path for path in tmp_path.glob("orl/*.csv") if "split" in pd.read_csv(path))
    table = pd.read_csv(path)
    table.loc[0, table.select_dtypes(float).columns[-1]] += 0.001
    table.to_csv(path, index=False)
    assert "different" in drift(record, faces)


def test_timings_are_no_drift(tmp_path):
    faces = odvlab.load_faces("orl").resized(14, 12)
    faces = faces.select(faces.people < "s2")
    odvlab.Results(tmp_path).run(training_times, faces)
    assert drift(tmp_path / "orl/training_times.json", faces) is None


def test_the_kernels_environment_ends_with_its_block():
    before = dict(os.environ)
    with environment({"ODVLAB_JOBS": 3, "ODVLAB_SCHEDULER": None}):
        assert dict(os.environ) == before | {"ODVLAB_JOBS": "3"}
    assert dict(os.environ) == before
