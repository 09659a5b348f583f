"""`odvlab check` and `odvlab record` with an experiment that not everyone can run."""

import nbformat
import numpy as np
import pytest
from nbformat.v4 import new_code_cell, new_notebook

import odvlab
from odvlab import resources
from odvlab.cli import main

EXPERIMENTS = """
import odvlab, pandas as pd
results = odvlab.Results(output_dir, odvlab.load_faces(dataset))
results.keep("usual.splits", pd.DataFrame({"split": [0], "rate": [0.5]}))
if extra:
    results.keep("extra.splits", pd.DataFrame({"split": [0], "rate": [extra]}))
"""


def write_notebook(project, optional):
    parameters = 'dataset = "orl"\nextra = None\noutput_dir = None'
    cells = [new_code_cell(parameters, metadata={"tags": ["parameters"]}), new_code_cell(EXPERIMENTS)]
    kernel = {"name": "python3", "display_name": "Python 3", "language": "python"}
    metadata = {"kernelspec": kernel, "odvlab": {"datasets": ["pf01"], "optional": optional}}
    nbformat.write(new_notebook(cells=cells, metadata=metadata), project / "notebooks/01_trial.ipynb")


@pytest.fixture
def project(tmp_path, monkeypatch):
    """An empty checkout, with random pictures in the shape of PF01."""
    for folder in ("notebooks", "data/published/claims", "faces"):
        (tmp_path / folder).mkdir(parents=True)
    (tmp_path / "pyproject.toml").touch()
    (tmp_path / "data/published/claims/01_trial.csv").write_text("dataset,stand_in,table\n")
    pictures = np.random.default_rng(0).random((800, 8, 8))
    odvlab.FaceSet(pictures, np.repeat(np.arange(100), 8), name="pf01").save(tmp_path / "faces/pf01.npz")
    monkeypatch.setattr(resources, "_PACKAGE", tmp_path / "odvlab")
    monkeypatch.chdir(tmp_path)
    return tmp_path


def test_an_optional_experiment_is_checked_only_when_it_runs(project, capsys):
    write_notebook(project, optional=["extra"])
    main(["record", "--data", "faces", "--parameters", "extra=0.25"])
    table = project / "data/recorded/pf01/extra.splits.csv"
    recorded = table.read_text()

    main(["record", "--data", "faces"])
    assert table.read_text() == recorded
    main(["check", "--data", "faces"])
    assert "extra is optional and was not run" in capsys.readouterr().out
    with pytest.raises(SystemExit, match=r"extra: splits.*different"):
        main(["check", "--data", "faces", "--parameters", "extra=0.75"])

    write_notebook(project, optional=[])
    with pytest.raises(SystemExit, match="extra: no notebook made it"):
        main(["check", "--data", "faces"])
