"""A set of faces is a database only if both its name and its content say so."""

from dataclasses import replace

import numpy as np
import pytest
from PIL import Image
from scipy.io import savemat

from odvlab import FaceSet, load_faces
from odvlab.datasets.databases import BUNDLED, DATABASES

FERET = {"condition": ["ba", "bd", "be", "bf", "bg", "bj", "bk"]}
AR = {
    "condition": [*range(1, 14)] * 2,
    "day": [1] * 13 + [2] * 13,
    "occlusion": (["none"] * 7 + ["sunglasses"] * 3 + ["scarf"] * 3) * 2,
}
POINTING = {"series": [1, 2] * 93, "pitch": [-15, 0, 15] * 62, "yaw": [*range(-90, 91, 15)] * 14 + [0] * 4}
KDEF = {"series": ["A", "B"] * 35, "expression": ["neutral"] * 70, "yaw": [-90, -45, 0, 45, 90] * 14}


def shaped(name, people, each, columns=None):
    meta = {column: values * people for column, values in (columns or {}).items()}
    return FaceSet(np.zeros((people * each, 2, 2)), np.repeat(np.arange(people), each), meta, name)


@pytest.mark.parametrize(
    "faces",
    [
        shaped("feret", 198, 7, FERET),
        shaped("feret", 200, 7, FERET),
        shaped("pie", 50, 170),
        shaped("pie", 68, 170).select(np.arange(6, 68 * 170)),
        shaped("ar", 120, 26, AR),
        shaped("yaleb", 10, 585, {"condition": ["A+000E+00", *["other"] * 64] * 9}),
        shaped("pf01", 107, 8, {"condition": ["neutral", *"abcdefg"]}),
        shaped("pointing04", 15, 186, POINTING),
        shaped("kdef", 70, 70, KDEF),
    ],
    ids=lambda faces: faces.name,
)
def test_real_copies_fit_but_not_under_another_name_or_in_part(faces):
    assert faces.database == faces.resized(3, 3).database == DATABASES[faces.name]
    assert not faces.database.stand_in
    assert replace(faces, name="mine").database is None
    assert faces.select(faces.people < 9).database is None
    assert faces.select(np.arange(0, len(faces), 2)).database is None


@pytest.mark.parametrize(
    "faces",
    [
        shaped("ar", 10, 10),
        shaped("ar", 120, 26),
        shaped("feret", 200, 7),
        shaped("feret", 200, 7, {"condition": [*"1234567"]}),
        shaped("pie", 68, 49),
        shaped("pie", 68, 170).select(np.arange(120, 68 * 170)),
        shaped("yaleb", 10, 64),
        shaped("yaleb", 38, 10),
        shaped("orl", 10, 10),
    ],
    ids=lambda faces: faces.name,
)
def test_a_name_is_not_enough(faces):
    assert faces.database is None


def test_the_papers_protocols():
    papers = [record for record in DATABASES.values() if record.in_papers]
    protocols = {record.name: (record.folds, record.gallery_size) for record in papers}
    assert protocols == {
        "feret": ("condition", None),
        "pie": (None, 50),
        "ar": (None, None),
        "yaleb": (None, 10),
        "pf01": (None, None),
    }


@pytest.mark.parametrize("name", BUNDLED)
def test_the_bundled_sets_fit_their_records_and_hold_no_copies(name):
    faces = load_faces(name)
    assert faces.database == BUNDLED[name]
    np.testing.assert_array_equal(faces.copy_groups, np.arange(len(faces)))


def test_extended_yale_b_is_a_stand_in_and_a_mat_file_has_no_reference(tmp_path):
    faces = shaped("yaleb", 38, 64, {"condition": ["A+000E+00", *["other"] * 63]})
    record = faces.database
    assert (record.name, record.title, record.stand_in) == ("yaleb", "Extended Yale B", True)
    assert (record.gallery_size, record.reference) == (10, "A+000E+00")
    savemat(tmp_path / "YaleB.mat", {"fea": np.ones((len(faces), 4)), "gnd": faces.people, "h": 2, "w": 2})
    loaded = load_faces(tmp_path / "YaleB.mat")
    assert loaded.database == replace(record, reference=None)
    assert "Extended Yale B, a stand-in" in loaded.note


def test_a_folder_called_ar_says_once_that_it_is_not(tmp_path):
    for person in "abc":
        (tmp_path / "ar" / person).mkdir(parents=True)
        Image.new("L", (4, 4)).save(tmp_path / "ar" / person / "1.png")
    faces = load_faces(tmp_path / "ar")
    assert faces.database is None
    assert faces.note.startswith("Not counted as the paper's AR, which needs 110 to 136 people")
    faces.save(tmp_path / "ar.npz")
    assert load_faces(tmp_path / "ar.npz").note == faces.note
