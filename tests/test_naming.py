"""From a saved model and picture files to names."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose
from PIL import Image
from sklearn.pipeline import make_pipeline
from sklearn.svm import SVC

import odvlab
from odvlab.cli import main
from odvlab.datasets.preparation import Sighting
from odvlab.methods.base import Recognizer

PUBLIC = [getattr(odvlab, name) for name in odvlab.__all__]
MODELS = [kind() for kind in PUBLIC if isinstance(kind, type) and issubclass(kind, Recognizer)]
MODELS += [
    make_pipeline(odvlab.TanTriggs(), odvlab.LRC()),
    make_pipeline(odvlab.Eigenfaces(), odvlab.LRC()),
    make_pipeline(odvlab.LocalGradients(), odvlab.Eigenfaces()),
]
NAMES = ["Ann", "Bo", "Łukasz", "Di"]
EYES = np.array([[63, 52], [28, 52]])
STORED = Path(__file__).with_name("models")


def find_eyes(picture):
    """The photographs are 92 x 112 faces on black, so a face's corner gives its eyes."""
    if not picture.any():
        return None
    rows, columns = np.nonzero(picture)
    eyes = EYES + np.array([columns.min(), rows.min()])
    return [eyes, eyes + 1] if np.ptp(columns) > 100 else eyes


def photograph(path, face, x, y, second=False):
    canvas = np.zeros((200, 260), np.uint8)
    canvas[y : y + 112, x : x + 92] = np.maximum(255 * face, 1)
    canvas[y : y + 112, -50:] = 99 * second
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(canvas).save(path)
    return path


@pytest.fixture(scope="module")
def orl():
    return odvlab.load_faces("orl").images.reshape(40, 10, 112, 92)[[1, 5, 7, 10, *range(20, 32)]]


@pytest.fixture(scope="module")
def root(orl, tmp_path_factory):
    root, random = tmp_path_factory.mktemp("photos"), np.random.default_rng(0)
    for person, name in enumerate(NAMES):
        for shot in range(6):
            photograph(root / f"known/{name}/{shot}.png", orl[person, shot], *random.integers(80, size=2))
        photograph(root / f"new/{person}.png", orl[person, 6], *random.integers(80, size=2))
    return root


@pytest.fixture(scope="module")
def faces(root):
    return odvlab.load_faces(root / "known", eyes=find_eyes, size=(32, 32))


@pytest.fixture
def model(faces, tmp_path):
    return reloaded(odvlab.LRC().fit(faces.images, faces.people), tmp_path, faces)


def reloaded(model, folder, faces=None):
    odvlab.save_model(model, folder / "model.odv", faces)
    return odvlab.load_model(folder / "model.odv")


@pytest.mark.parametrize("method", MODELS, ids=repr)
def test_a_saved_model_aligns_new_pictures_as_its_own_were(method, faces, root, tmp_path):
    model = reloaded(method.fit(faces.images, faces.people), tmp_path, faces)
    table = odvlab.name_pictures(model, root / "new", eyes=find_eyes)
    probes = odvlab.load_faces(root / "new", pattern="{person}", eyes=find_eyes, size=(32, 32)).images
    assert table["name"].tolist() == model.predict(probes).tolist()
    assert_allclose(table["score"], model.match_scores(probes).max(axis=1), rtol=1e-4, atol=1e-4)
    assert (table["name"] == NAMES).sum() >= 3 and table["note"].eq("").all()


def test_no_face_and_several_are_said_and_the_rows_stay_with_their_files(model, orl, root, tmp_path):
    Image.new("L", (260, 200)).save(tmp_path / "empty.png")
    files = [tmp_path / "empty.png", photograph(tmp_path / "two.png", orl[1, 6], 5, 5, second=True)]
    table = odvlab.name_pictures(model, [*files, root / "new/3.png"], eyes=find_eyes)
    assert table["file"].tolist()[:2] == [str(file) for file in files]
    assert table["name"].tolist() == [None, "Bo", "Di"]
    assert table["score"].isna().tolist() == [True, False, False]
    assert [note[:7] for note in table["note"]] == ["No face", "Several", ""]
    assert odvlab.name_pictures(model, files[0], eyes=find_eyes)["name"].tolist() == [None]


def test_given_eyes_need_no_note_and_guessed_ones_get_one(model, orl, tmp_path):
    file = photograph(tmp_path / "new.png", orl[0, 6], 0, 0)
    assert odvlab.name_pictures(model, file, eyes=[EYES]).loc[0, ["name", "note"]].tolist() == ["Ann", ""]
    guessed = odvlab.name_pictures(model, file, eyes=lambda _: Sighting(EYES, seen=False, faces=1))
    assert "guess" in guessed.loc[0, "note"]


def test_a_calibrated_model_says_unknown(model, orl, root, tmp_path):
    for person, shot in np.ndindex(10, 3):
        photograph(tmp_path / f"strangers/{person}/{shot}.png", orl[6 + person, shot], 0, 0)
    strangers = odvlab.load_faces(tmp_path / "strangers", eyes=find_eyes, size=(32, 32))
    model = reloaded(model.calibrate(strangers.images, 0.05, strangers.people), tmp_path)
    files = [root / "known/Bo/0.png", photograph(tmp_path / "who.png", orl[4, 0], 9, 9)]
    assert odvlab.name_pictures(model, files, eyes=find_eyes)["name"].tolist() == ["Bo", "unknown"]


def test_a_model_that_was_not_told_asks_and_the_remedy_works(faces, root, tmp_path):
    model = reloaded(odvlab.LRC().fit(faces.images, faces.people), tmp_path)
    with pytest.raises(ValueError, match=r"name_pictures\(model, paths, faces\)"):
        odvlab.name_pictures(model, root / "new")
    assert odvlab.name_pictures(model, root / "new", faces, eyes=find_eyes)["name"].tolist() == NAMES


@pytest.mark.parametrize("options", [{"size": (32, 32)}, {"size": (30, 30), "eyes": find_eyes}])
def test_the_same_files_loaded_in_another_way_are_refused(model, root, options, tmp_path):
    other = odvlab.load_faces(root / "known", **options)
    with pytest.raises(ValueError, match="same size and eyes"):
        odvlab.name_pictures(model, root / "new", other)
    with pytest.raises(ValueError, match="same size and eyes"):
        odvlab.save_model(model, tmp_path / "model.odv", other)


def test_the_preparation_outlasts_changes_to_the_gallery_but_not_a_new_fit(faces, tmp_path):
    pipeline = make_pipeline(odvlab.Eigenfaces(), odvlab.LRC()).fit(faces.images[:18], faces.people[:18])
    model = reloaded(pipeline, tmp_path, faces).enroll(faces.images[18:], faces.people[18:]).remove("Ann")
    model = reloaded(model, tmp_path)
    assert model.preparation_ == faces.preparation
    assert reloaded(model.fit(faces.images[:, 1:], faces.people), tmp_path).preparation_ is None


@pytest.mark.parametrize("version", ["version1", "version2"])
@pytest.mark.parametrize("name", ["ODV", "Fisherfaces", "TanTriggs+Eigenfaces"])
def test_old_files_ask_and_can_be_told(version, name, tmp_path):
    model = odvlab.load_model(STORED / version / f"{name}.odv")
    pixels = np.random.default_rng(0).integers(
        256, size=np.load(STORED / version / "expected.npz")["probes"][0].shape
    )
    Image.fromarray(pixels.astype(np.uint8)).save(tmp_path / "new.png")
    with pytest.raises(ValueError, match="does not know how"):
        odvlab.name_pictures(model, tmp_path / "new.png")
    faces = odvlab.FaceSet([pixels], model.classes_[:1])
    model = reloaded(model.enroll(faces.images, faces.people), tmp_path, faces)
    assert odvlab.name_pictures(model, tmp_path / "new.png")["name"].tolist() == faces.people.tolist()


def test_what_cannot_name_pictures_is_refused(model, faces, root):
    rows = faces.images.reshape(len(faces), -1)
    with pytest.raises(ValueError, match="odvlab's recognisers"):
        odvlab.name_pictures(SVC().fit(rows, faces.people), root / "new", faces)
    with pytest.raises(ValueError, match="not fitted"):
        odvlab.name_pictures(odvlab.ODV(), root / "new", faces)
    for wrong in (faces.images, replace(faces, images=rows)):
        with pytest.raises(ValueError, match="FaceSet of pictures"):
            odvlab.name_pictures(model, root / "new", wrong)


def test_the_command_prints_a_line_for_each_picture_even_in_cp1252(orl, tmp_path, monkeypatch):
    faces = odvlab.FaceSet(orl[:4, :5].reshape(20, 112, 92), np.repeat(NAMES, 5)).resized(28, 23)
    reloaded(odvlab.LRC().fit(faces.images, faces.people), tmp_path, faces)
    Image.fromarray(np.uint8(255 * orl[2, 6])).save(tmp_path / "a.png")
    Image.new("L", (92, 112), 200).save(tmp_path / "b.png")
    with (tmp_path / "out.txt").open("w", encoding="cp1252") as output, monkeypatch.context() as patch:
        patch.setattr("sys.stdout", output)
        main(["name", str(tmp_path / "model.odv"), *map(str, sorted(tmp_path.glob("*.png")))])
    _, first, second = (tmp_path / "out.txt").read_text().splitlines()
    assert r"\u0141ukasz" in first and "Not searched" in first and "blank" in second


def test_the_commands_remedy_for_other_proportions_works(orl, tmp_path, capsys):
    faces = odvlab.FaceSet(orl[:4, :5].reshape(20, 112, 92), np.repeat(NAMES, 5))
    reloaded(odvlab.LRC().fit(faces.images, faces.people), tmp_path, faces)
    Image.fromarray(np.uint8(255 * orl[1, 6])).resize((80, 80)).save(tmp_path / "a.png")
    words = ["name", str(tmp_path / "model.odv"), str(tmp_path / "a.png")]
    with pytest.raises(SystemExit, match="--eyes ignore"):
        main(words)
    main([*words, "--eyes", "ignore"])
    assert " Bo " in capsys.readouterr().out


def test_opencv_names_photographs_with_no_face_one_and_two(orl, tmp_path):
    pytest.importorskip("cv2")

    def scene(path, *heads):
        canvas = Image.new("L", (400, 240), 110)
        for place, head in enumerate(heads):
            size = (92, 112) if place else (138, 168)
            canvas.paste(Image.fromarray(np.uint8(255 * head)).resize(size), (30 + 220 * place, 40))
        path.parent.mkdir(parents=True, exist_ok=True)
        canvas.save(path)

    for person, name in enumerate(NAMES):
        for shot in range(3):
            scene(tmp_path / f"known/{name}/{shot}.jpg", orl[person, shot])
    for count in range(3):
        scene(tmp_path / f"new/{count}.jpg", *orl[count : 2 * count, 6])
    faces = odvlab.load_faces(tmp_path / "known", eyes="opencv")
    model = reloaded(odvlab.WarpedODV().fit(faces.images, faces.people), tmp_path, faces)
    table = odvlab.name_pictures(model, tmp_path / "new")
    assert table["name"].fillna("").tolist() == ["", *NAMES[1:3]]
    assert table["note"][0] == "No face found."
    assert table["note"].str.contains("Several").tolist() == [False, False, True]
