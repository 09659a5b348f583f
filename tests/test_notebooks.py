"""JupyterLab runs every cell, whatever its tags, and with whatever parameters the reader has typed."""

import numpy as np
import pytest
from PIL import Image

import odvlab
from odvlab.reproduce.notebook import find_notebooks


@pytest.fixture(scope="module")
def photos(tmp_path_factory):
    """A user's folder: 12 people with 5 small pictures each, and nothing else known of them."""
    folder, orl = tmp_path_factory.mktemp("faces") / "photos", odvlab.load_faces("orl").resized(28, 23)
    for position in np.flatnonzero(orl.meta["shot"] <= 5)[:60]:
        (folder / orl.people[position]).mkdir(parents=True, exist_ok=True)
        Image.fromarray(np.uint8(255 * orl.images[position])).save(folder / orl.files[position])
    return folder


@pytest.mark.parametrize(
    "notebook",
    [each for each in find_notebooks() if "dataset" in each.parameters],
    ids=lambda each: each.name,
)
def test_every_cell_runs_with_other_parameters(notebook, photos, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    changed = {"dataset": str(photos), "seed": 1, "repeats": 1}
    given = {name: value for name, value in changed.items() if name in notebook.parameters}
    executed = notebook.run(given, every_cell=True)
    assert executed.fault == ""
    outputs = [output for cell in executed.notebook.cells for output in cell.get("outputs", [])]
    assert [output.text for output in outputs if output.get("name") == "stderr"] == []
    tables = [output.data["text/plain"] for output in outputs if "text/html" in output.get("data", {})]
    assert not any("recorded" in table for table in tables) or any(
        "photos, live" in table for table in tables
    )
