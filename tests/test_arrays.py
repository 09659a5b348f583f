"""Faces from a user's own arrays, and from .npz and .mat files."""

from pathlib import Path

import h5py
import numpy as np
import pandas as pd
import pytest
from scipy.io import savemat

from odvlab import FaceSet, load_faces

PICTURES = np.random.default_rng(0).integers(0, 256, (4, 6, 5), dtype=np.uint8)
PEOPLE = np.array([1, 1, 2, 2])
MATLAB_ROWS = PICTURES.transpose(0, 2, 1).reshape(4, -1)


def save_v73(path, variables):
    """As MATLAB does: axes reversed, text as UTF-16, and cells as references."""
    with h5py.File(path, "w", userblock_size=512) as file:
        for name, value in variables.items():
            if np.asarray(value).dtype != object:
                file[name] = np.atleast_2d(value).T
                continue
            cells = file.create_dataset(name, (len(value), 1), h5py.ref_dtype)
            for i, text in enumerate(value):
                chars = file.create_dataset(
                    f"#refs#/{i}", data=np.frombuffer(text.encode("utf-16-le"), "<u2")[:, None]
                )
                chars.attrs["MATLAB_class"] = np.bytes_("char")
                cells[i, 0] = chars.ref


@pytest.mark.parametrize("save", [savemat, save_v73])
@pytest.mark.parametrize(
    ("variables", "options"),
    [
        ({"fea": MATLAB_ROWS, "gnd": PEOPLE[:, None].astype(float)}, {"shape": (6, 5)}),
        ({"all_data": MATLAB_ROWS.T * 1.0, "all_label": PEOPLE.astype("u1"), "rows": 6, "cols": 5}, {}),
        ({"X": MATLAB_ROWS.T / 255, "Y": PEOPLE, "h": 6, "w": 5}, {}),
        ({"images": PICTURES.transpose(1, 2, 0), "labels": PEOPLE}, {}),
        ({"images": PICTURES.astype(np.uint16) * 257, "labels": PEOPLE}, {}),
        ({"images": PICTURES.transpose(1, 2, 0)[:, :, None].repeat(3, 2), "labels": PEOPLE}, {}),
    ],
)
def test_mat_files(tmp_path, save, variables, options):
    save(tmp_path / "PIE.MAT", variables | {"day": [1, 2, 1, 2]})
    faces = load_faces(tmp_path / "PIE.MAT", **options)
    assert faces.name == "pie"
    np.testing.assert_allclose(faces.images, PICTURES / 255, atol=1e-12)
    assert (faces.people.dtype, faces.people.tolist()) == (np.int64, PEOPLE.tolist())
    assert faces.meta.to_dict("list") == {"day": [1, 2, 1, 2]}


@pytest.mark.parametrize("save", [savemat, save_v73])
def test_names_in_a_cell_array_and_a_stack_as_long_as_it_is_high(tmp_path, save):
    names = np.array(["007", "007", "persön b", "persön b"], dtype=object)
    save(tmp_path / "set.mat", {"faces": PICTURES[:, :4].transpose(1, 2, 0), "people": names})
    faces = load_faces(tmp_path / "set.mat")
    assert faces.people.tolist() == names.tolist()
    np.testing.assert_array_equal(faces.images, PICTURES[:, :4] / 255)


@pytest.mark.parametrize("shape", [(32, 32), (28, 23), (36, 25)])
def test_flattened_pictures_show_their_own_shape(tmp_path, shape):
    pictures = np.round(load_faces("orl").select([0, 1, 10, 11]).resized(*shape).images * 255)
    np.savez(tmp_path / "set.npz", X=pictures.reshape(4, -1), y=PEOPLE)
    savemat(tmp_path / "set.mat", {"fea": pictures.reshape(4, -1, order="F"), "gnd": PEOPLE})
    for name in ("set.npz", "set.mat"):
        np.testing.assert_array_equal(load_faces(tmp_path / name).images, pictures / 255)
    np.savez(tmp_path / "set.npz", features=pictures.reshape(4, -1), y=PEOPLE)
    np.testing.assert_array_equal(load_faces(tmp_path / "set.npz").images, pictures.reshape(4, -1))


@pytest.mark.parametrize("length", [64, 128, 256, 1024, 4096])
def test_embeddings_are_features_whatever_they_are_called(tmp_path, length):
    numbers = np.random.default_rng(0).normal(size=(4, length))
    for rows in (numbers, numbers.clip(0), (40 * numbers + 128).clip(0, 255).astype(np.uint8)):
        np.savez(tmp_path / "set.npz", X=rows, y=PEOPLE)
        savemat(tmp_path / "set.mat", {"fea": rows, "gnd": PEOPLE})
        for name in ("set.npz", "set.mat"):
            np.testing.assert_array_equal(load_faces(tmp_path / name).images, rows)


@pytest.mark.parametrize("rows", [PICTURES[:, :5].reshape(4, -1), np.tile(np.arange(256), (4, 1))])
def test_where_the_data_cannot_tell_the_shape_is_asked_for(tmp_path, rows):
    np.savez(path := tmp_path / "set.npz", X=rows, y=PEOPLE)
    with pytest.raises(ValueError, match=r'Cannot tell.*shape=.*call the array "features"'):
        load_faces(path)
    side = round(rows.shape[1] ** 0.5)
    np.testing.assert_array_equal(load_faces(path, shape=(side, side)).images.reshape(4, -1), rows / 255)
    np.testing.assert_array_equal(load_faces(path, shape=(1, side**2)).images, rows)


@pytest.mark.parametrize("order", ["C", "F"])
def test_a_stated_shape_is_filled_in_the_order_that_the_pixels_show(tmp_path, order):
    pictures = np.round(load_faces("orl").select([0, 1, 10, 11]).resized(28, 23).images * 255)
    variables = {"X": pictures.reshape(4, -1, order=order), "y": PEOPLE}
    np.savez(tmp_path / "set.npz", **variables)
    savemat(tmp_path / "set.mat", variables)
    for name in ("set.npz", "set.mat"):
        np.testing.assert_array_equal(load_faces(tmp_path / name, shape=(28, 23)).images, pictures / 255)


@pytest.mark.parametrize("axis", [1, 3])
@pytest.mark.parametrize("colours", [1, 3])
def test_colours_may_come_first_or_last(tmp_path, axis, colours):
    np.savez(tmp_path / "set.npz", X=np.stack([PICTURES] * colours, axis), y=PEOPLE)
    np.testing.assert_array_equal(load_faces(tmp_path / "set.npz").images, PICTURES / 255)


def test_a_set_saved_by_version_0_1_0_opens_whole():
    faces = load_faces(Path(__file__).with_name("saved") / "faces-0.1.0.npz")
    np.testing.assert_array_equal(faces.images, np.random.RandomState(0).randint(0, 256, (4, 6, 5)) / 255)
    assert faces.people.tolist() == ["007", "007", "persön b", "persön b"]
    assert (faces.note, faces.files.tolist()) == (
        "Random noise.",
        ["a/1.png", "a/2.png", "b/1.png", "b/2.png"],
    )
    meta = {
        "light": ["left", np.nan, "01", "é"],
        "day": [1, 2, 1, 2],
        "yaw": [0.5, np.nan, -15, 30],
        "eyes_found": [True, False, True, True],
        "taken": np.array(["2020-01-01", "2020-01-02", "2021-03-04", "2021-03-05"], "datetime64[us]"),
        "kind": list("abab"),
        "note": list("wxyz"),
    }
    pd.testing.assert_frame_equal(faces.meta, pd.DataFrame(meta))
    assert faces.fingerprint == "1ac04298378b383ad914563c8193ee4c47d35264f7fadbf2aa586ddd5a7b6327"


def test_saving_adds_the_ending_and_a_full_disk_leaves_the_old_file(tmp_path):
    resource = pytest.importorskip("resource")
    FaceSet(PICTURES, PEOPLE).save(tmp_path / "set.v1")
    larger = FaceSet(np.random.default_rng(0).random((4, 100, 100)), PEOPLE)
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (10_000, limits[1]))
    try:
        with pytest.raises(OSError):
            larger.save(tmp_path / "set.v1.npz")
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert [path.name for path in tmp_path.iterdir()] == ["set.v1.npz"]
    np.testing.assert_array_equal(load_faces(tmp_path / "set.v1.npz").images, PICTURES / 255)


def test_what_is_derived_follows_changes_in_place():
    faces = FaceSet(PICTURES, PEOPLE.copy(), {"day": [1, 2, 1, 2]})
    fingerprints = {faces.fingerprint}
    assert faces.copy_groups.tolist() == [0, 1, 2, 3]
    assert faces.contrasts.all()
    faces.images[2], faces.images[3] = faces.images[0], 0.5
    assert faces.copy_groups.tolist() == [0, 1, 0, 2]
    assert (faces.contrasts == 0).tolist() == [False, False, False, True]
    fingerprints.add(faces.fingerprint)
    faces.images[1, 0, 0] = np.nextafter(faces.images[1, 0, 0], 2)
    fingerprints.add(faces.fingerprint)
    faces.people[0] = 2
    fingerprints.add(faces.fingerprint)
    faces.meta.loc[0, "day"] = 3
    assert faces.fingerprint == FaceSet(faces.images, faces.people, faces.meta).fingerprint
    assert len({*fingerprints, faces.fingerprint}) == 5
    faces.copy_groups[:] = 0
    assert faces.copy_groups.tolist() == [0, 1, 0, 2]


@pytest.mark.parametrize("images", [PICTURES, np.random.default_rng(0).normal(size=(4, 16))])
def test_a_saved_set_comes_back(tmp_path, images):
    meta = {"light": ["left", None, "01", "é"], "day": [1, 2, 1, 2], "note": [0.5, np.nan, 1, 2]}
    faces = FaceSet(images, ["007", "007", "b", "b"], meta, "set", "A note.", list("wxyz"))
    faces.save(tmp_path / "set.npz")
    again = load_faces(tmp_path / "set.npz")
    assert (again.fingerprint, repr(again), list(again.files)) == (
        faces.fingerprint,
        repr(faces),
        list("wxyz"),
    )
    pd.testing.assert_frame_equal(again.meta, faces.meta)


@pytest.mark.parametrize(
    ("variables", "cause"),
    [
        ({"pixels": PICTURES}, r"holds pixels \(4, 6, 5\)"),
        ({"X": PICTURES, "y": PEOPLE[:3]}, "y does not give one label for each image of X"),
        ({"X": PICTURES, "y": PEOPLE.astype(object)}, r"y \(no plain array\)"),
        ({"X": MATLAB_ROWS, "y": PEOPLE, "h": 4, "w": 4}, "30 values"),
    ],
)
def test_faulty_array_files(tmp_path, variables, cause):
    np.savez(tmp_path / "set.npz", **variables)
    with pytest.raises(ValueError, match=cause):
        load_faces(tmp_path / "set.npz")


@pytest.mark.parametrize("save", [savemat, save_v73, lambda path, variables: np.savez(path, **variables)])
def test_cut_array_files(tmp_path, save):
    path = tmp_path / ("set.mat" if save in (savemat, save_v73) else "set.npz")
    save(path, {"y": PEOPLE, "X": PICTURES})
    whole = path.read_bytes()
    for length in (0, 10, 100, 150, len(whole) - 40):
        path.write_bytes(whole[:length])
        with pytest.raises(ValueError, match="cut short"):
            load_faces(path)


def test_a_small_file_that_unpacks_past_the_limit_is_refused(tmp_path):
    with h5py.File(tmp_path / "set.mat", "w") as file:
        file.create_dataset("fea", (10**6, 10**6), "u1", chunks=(100, 100))
    with pytest.raises(ValueError, match="over the limit"):
        load_faces(tmp_path / "set.mat")


@pytest.mark.parametrize(
    "given", [PICTURES, PICTURES * 1.0, PICTURES / 255, list(PICTURES.astype(int) * 257)]
)
def test_pixels_come_to_one_range(given):
    np.testing.assert_allclose(FaceSet(given, PEOPLE).images, PICTURES / 255, atol=1e-15)


def test_selecting_keeps_every_part_in_step():
    meta = pd.DataFrame({"day": [5, 6, 7, 8]}, index=[3, 2, 1, 0])
    chosen = FaceSet(PICTURES, pd.Series(list("aabb")), meta).select([3, 0])
    np.testing.assert_array_equal(chosen.images, PICTURES[[3, 0]] / 255)
    assert (chosen.people.tolist(), chosen.files.tolist()) == (["b", "a"], ["image 3", "image 0"])
    assert chosen.meta.to_dict() == {"day": {0: 8, 1: 5}}


def test_resizing_averages_instead_of_skipping():
    stripes = FaceSet(np.tile([0.0, 1.0], (1, 8, 20)), ["a"])
    np.testing.assert_allclose(stripes.resized(3, 5).images, np.full((1, 3, 5), 0.5), atol=0.02)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ((PICTURES, PEOPLE[:3]), "4 images but 3 people"),
        ((PICTURES, PEOPLE, {"day": [1]}), "1 rows of meta"),
        ((PICTURES, ["a", None, np.nan, ""]), "No person for images 1, 2, 3"),
        ((PICTURES, PEOPLE / 2), "fractions"),
        ((PICTURES[..., None], PEOPLE), "convert colour"),
        ((PICTURES.astype(np.int8), PEOPLE), "wrapped around"),
        ((np.where(PEOPLE[:, None] == 2, np.inf, MATLAB_ROWS), PEOPLE), "infinity in images 2, 3"),
        (([PICTURES[0], PICTURES[0].T], [1, 2]), "differ in shape"),
    ],
)
def test_faulty_arrays(arguments, cause):
    with pytest.raises(ValueError, match=cause):
        FaceSet(*arguments)


def test_dark_colour_and_overshooting_floats_keep_their_scale(tmp_path):
    np.savez(tmp_path / "set.npz", X=np.stack([PICTURES // 20] * 3, axis=-1), y=PEOPLE)
    np.testing.assert_allclose(load_faces(tmp_path / "set.npz").images, PICTURES // 20 / 255)
    np.testing.assert_allclose(FaceSet(PICTURES * 1.05, PEOPLE).images, PICTURES * 1.05 / 255)
