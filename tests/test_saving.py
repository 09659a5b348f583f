import json
import pickle
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import odvlab
from odvlab.methods.preprocessing import TanTriggs

IMAGES = np.random.default_rng(0).random((24, 12, 10))
PEOPLE = np.arange(24) // 2
STORED = Path(__file__).with_name("models")


@pytest.fixture
def saved(tmp_path):
    odvlab.save_model(odvlab.ODV(3).fit(IMAGES, PEOPLE), tmp_path / "model.odv")
    return tmp_path / "model.odv"


def rewrite_header(path, change):
    arrays = dict(np.load(path))
    header = json.loads(arrays["model"].tobytes())
    change(header)
    with path.open("wb") as file:
        np.savez(file, **{**arrays, "model": np.frombuffer(json.dumps(header).encode(), np.uint8)})


def test_preprocessing_is_saved_with_the_method(tmp_path):
    pipeline = make_pipeline(TanTriggs(gamma=0.3), odvlab.LRC()).fit(IMAGES, PEOPLE)
    odvlab.save_model(pipeline, tmp_path / "model")
    loaded = odvlab.load_model(tmp_path / "model")
    assert_array_equal(*(each[-1].match_scores(each[0].transform(IMAGES**2)) for each in (loaded, pipeline)))
    assert_array_equal(loaded.predict(IMAGES), PEOPLE)


def test_the_gallery_is_stored_once(saved):
    model = odvlab.load_model(saved)
    assert model.gallery_ is model.training_ is model.spectrum_.rows


@pytest.mark.parametrize("kept", [0, 0.01, 0.5, 0.999])
def test_a_cut_file_is_refused(saved, kept):
    saved.write_bytes(saved.read_bytes()[: int(kept * saved.stat().st_size)])
    with pytest.raises(ValueError, match="cut short"):
        odvlab.load_model(saved)


def test_a_changed_byte_is_refused(saved):
    content = bytearray(saved.read_bytes())
    content[len(content) // 2] ^= 1
    saved.write_bytes(content)
    with pytest.raises(ValueError, match="damaged"):
        odvlab.load_model(saved)


@pytest.mark.parametrize(
    "write",
    [
        lambda file: pickle.dump(odvlab.LRC(), file),
        lambda file: np.savez(file, images=IMAGES),
        lambda file: np.savez(file, model=np.array([{}])),
        lambda file: np.save(file, IMAGES),
    ],
)
def test_a_foreign_file_is_refused(saved, write):
    with saved.open("wb") as file:
        write(file)
    with pytest.raises(ValueError, match=r"not an? (odvlab )?model"):
        odvlab.load_model(saved)


def test_only_odvlabs_classes_are_built(saved):
    rewrite_header(saved, lambda header: header["model"].update({"class": "collections:OrderedDict"}))
    with pytest.raises(ValueError, match="not one of odvlab's"):
        odvlab.load_model(saved)


def test_a_newer_file_asks_for_an_upgrade(saved):
    rewrite_header(saved, lambda header: header.update(version=99))
    with pytest.raises(ValueError, match=r"version 99.*Upgrade"):
        odvlab.load_model(saved)


def test_a_failed_save_keeps_the_old_file(saved, monkeypatch):
    before = saved.read_bytes()
    with pytest.raises(ValueError, match="StandardScaler"):
        odvlab.save_model(make_pipeline(StandardScaler(), odvlab.LRC()).fit(IMAGES[:, 0], PEOPLE), saved)
    monkeypatch.setattr(np, "savez", lambda file, **_: file.write(b"half") / 0)
    with pytest.raises(ZeroDivisionError):
        odvlab.save_model(odvlab.LRC().fit(IMAGES, PEOPLE), saved)
    assert saved.read_bytes() == before
    assert list(saved.parent.iterdir()) == [saved]


def test_only_its_owner_can_read_the_file(saved):
    assert saved.stat().st_mode & 0o077 == 0


@pytest.mark.parametrize(
    "path", sorted(STORED.glob("version*/*+*.odv")), ids=lambda path: f"{path.parent.name}-{path.stem}"
)
def test_pipelines_of_every_released_format_still_score(path):
    pipeline, probes = odvlab.load_model(path), np.load(path.with_name("expected.npz"))["probes"]
    expected = np.load(path.with_name("expected_pipelines.npz"))[path.stem]
    assert_allclose(pipeline[-1].match_scores(pipeline[0].transform(probes)), expected, atol=1e-3)
    assert_allclose(pipeline.match_scores(probes), expected, atol=1e-3)
    gone = pipeline.classes_[0]
    assert gone not in pipeline.enroll(probes[:2], 99).remove(gone).classes_


@pytest.mark.parametrize(
    "path",
    [path for path in sorted(STORED.glob("version*/*.odv")) if "+" not in path.stem],
    ids=lambda path: f"{path.parent.name}-{path.stem}",
)
def test_files_of_every_released_format_still_score_and_enrol(path):
    """Never rewrite these files: they stand for those that users have. Their images are random noise."""
    model, stored = odvlab.load_model(path), np.load(path.with_name("expected.npz"))
    assert_allclose(
        model.match_scores(stored["probes"]), stored[path.stem], atol=1e-2 if "Warped" in path.stem else 1e-7
    )
    assert model.thresholds_.false_accept_rate == 0.5
    assert "new" in model.enroll(stored["probes"][:2], "new").classes_
    gone = model.classes_[0]
    assert gone not in model.remove(gone).classes_
    assert np.isfinite(model.match_scores(stored["probes"])).all()


def test_an_odv_of_version_1_keeps_its_algorithm():
    model = odvlab.load_model(STORED / "version1" / "ODV.odv")
    assert (model.constraint, model.balance) == ("coefficients", False)


@pytest.mark.parametrize("name", ["Eigenfaces", "PRM", "KernelEigenfaces", "KernelFisherfaces", "LRC", "ODV"])
def test_a_file_of_version_1_loses_the_pictures_that_it_gave_back(name, tmp_path):
    kernel = odvlab.load_model(STORED / "version1" / "KernelEigenfaces.odv")
    originals = kernel.centres_ + kernel.origin_
    pictures = originals[kernel.predict(originals) == kernel.classes_[0]]
    assert least_miss(STORED / "version1" / f"{name}.odv", pictures) < 1e-6
    odvlab.save_model(
        odvlab.load_model(STORED / "version1" / f"{name}.odv").remove(kernel.classes_[0]), tmp_path / name
    )
    assert least_miss(tmp_path / name, pictures) > 0.1


def least_miss(path, pictures):
    """How near any sum of the file's rows of that length comes to one of the unit `pictures`."""
    rows = np.vstack([array for array in np.load(path).values() if array.shape[-1:] == pictures.shape[1:]])
    return np.linalg.norm(pictures - pictures @ np.linalg.pinv(rows, 1e-10) @ rows, axis=1).min()


def test_a_range_is_saved_as_a_parameter(tmp_path):
    odvlab.save_model(
        odvlab.MatchedPatches(turns=range(10, 30, 10)).fit(IMAGES[:2], PEOPLE[:2]), tmp_path / "model"
    )
    assert odvlab.load_model(tmp_path / "model").turns == range(10, 30, 10)
