import numpy as np
import pandas as pd
import pytest
from scipy import sparse

from odvlab.datasets.faceset import FaceSet
from odvlab.geometry import operators
from odvlab.geometry.camera import Camera
from odvlab.geometry.heads import Light, make_head
from odvlab.geometry.residues import linear_fit
from odvlab.reproduce.notebook import find_notebooks


@pytest.fixture(scope="module")
def scene():
    head = make_head(1, detail=16)
    novel, *gallery = (operators.projection(head, Camera(yaw, shape=(20, 18))) for yaw in (70, -30, 0, 15))
    return head.shade(Light(20)), novel, gallery


def test_operators_match_equations_5_and_6_written_densely(scene):
    F, novel, gallery = scene
    V = np.vstack([V_i.toarray() for V_i in gallery])
    f = V @ F + np.random.default_rng(0).normal(0, 0.1, len(V))
    V_bar = V.T @ V
    V_bar_plus = np.diag([1 / count if count else 1 for count in V_bar.diagonal()])
    np.testing.assert_array_equal(V_bar, np.diag(operators.visibility_counts(gallery)))
    np.testing.assert_allclose(operators.reconstruct(gallery, f.reshape(3, 20, 18)), V_bar_plus @ V.T @ f)
    W = sparse.hstack(operators.transfer_matrices(novel, gallery)).toarray()
    np.testing.assert_allclose(W, novel.toarray() @ V_bar_plus @ V.T)


def test_prediction_is_exact_where_seen_and_empty_elsewhere(scene):
    F, novel, gallery = scene
    predicted = novel @ operators.reconstruct(gallery, np.array([V @ F for V in gallery]))
    seen = novel @ operators.visibility_counts(gallery) > 0
    assert 0 < seen.sum() < novel.nnz
    np.testing.assert_allclose(predicted, np.where(seen, novel @ F, 0), atol=1e-14)


def test_an_operator_selects_what_the_camera_photographs():
    head, camera = make_head(2, detail=200), Camera(30, 10, shape=(30, 24))
    V = operators.projection(head, camera)
    errors = V @ head.shade(Light()) - camera.photograph(head, Light(), 1).ravel()
    assert np.abs(errors[V.sum(axis=1) > 0]).mean() < 0.01


def test_reconstruct_refuses_images_that_do_not_match(scene):
    with pytest.raises(ValueError, match="Expected 3 images of 360 pixels"):
        operators.reconstruct(scene[2], np.zeros((2, 20, 18)))


def test_distance_and_travel_of_known_matrices():
    identity, down = sparse.eye_array(12, format="csr"), sparse.eye_array(12, k=8, format="csr")
    assert operators.distance_from_scalar(0.3 * identity) == pytest.approx(0, abs=1e-7)
    assert operators.distance_from_scalar(down) == 1
    assert operators.distance_from_scalar(identity + down) == pytest.approx(np.sqrt(4 / 16))
    np.testing.assert_array_equal(operators.pixel_travel(down / 2, (3, 4))[:, 0], [2, np.nan, np.nan])


def test_a_linear_fit_recovers_the_mix_and_leaves_the_rest():
    gallery = np.random.default_rng(0).random((3, 5, 4))
    gallery[:, 0, 0] = 0
    probe = 2 * gallery[0] - gallery[2]
    probe[0, 0] = 0.5
    fit = linear_fit(probe, gallery)
    np.testing.assert_allclose(fit.coefficients, [2, 0, -1], atol=1e-12)
    assert fit.relative_residue == pytest.approx(0.5 / np.linalg.norm(probe))


def tables_of_noise(notebook, folder):
    """Noise is 144-dimensional, so n images of anyone leave √(1 − n / 144) of a probe, and 0 of a leaked one."""
    images = np.random.default_rng(0).normal(0, 0.1, (240, 12, 12))
    meta = {"yaw": np.resize([0, 10, 20], 240)}
    FaceSet(images, np.repeat(np.arange(20), 12), meta, name="noise").save(folder / "noise.npz")
    parameters = {"dataset": str(folder / "noise.npz"), "output_dir": str(folder / "out")}
    find_notebooks([notebook])[0].execute(parameters, folder / "run.ipynb")
    return {path.stem.split(".")[1]: pd.read_csv(path) for path in (folder / "out/noise").glob("*.csv")}


def test_notebook_01_finds_nobody_in_noise(tmp_path):
    tables = tables_of_noise("01", tmp_path)
    assert tables["pose_gap"]["gap"].tolist() == [10, 20]
    for name, gallery_size in {"unseen_pose": 8, "pose_gap": 1, "misalignment": 6}.items():
        np.testing.assert_allclose(
            tables[name][["own", "others"]], np.sqrt(1 - gallery_size / 144), rtol=0.006
        )


def test_notebook_02_finds_that_noise_overlaps(tmp_path):
    tables = tables_of_noise("02", tmp_path)
    summary = tables["summary"].set_index("scale")
    assert (summary["overlap"] > 0.85).all()
    expected = np.sqrt(1 - 6 / 144) * np.array([0.1, 1])
    np.testing.assert_allclose(summary.loc[["absolute", "relative"], "own"], expected, rtol=0.02)
    for _, curve in tables["histogram"].groupby(["scale", "kind"]):
        assert curve["density"].sum() * curve["residue"].diff().mean() == pytest.approx(1, abs=0.03)
