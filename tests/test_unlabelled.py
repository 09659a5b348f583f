"""A set remembers how its pictures were prepared, and new pictures are prepared alike."""

import json
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from odvlab import FaceSet, load_faces
from odvlab.datasets.unlabelled import read_pictures

EYES, BOX = [(60, 40), (30, 42)], (20, 15, 50, 60)


def finder(picture):
    return EYES if picture.any() else None


@pytest.fixture
def root(tmp_path):
    for seed, name in enumerate(["m-001-1.png", "m-002-1.png"]):
        pixels = np.random.default_rng(seed).integers(0, 256, (100, 90), dtype=np.uint8)
        Image.fromarray(pixels).save(tmp_path / name)
    for title, header, cells in [
        ("plain", "", ""),
        ("eyes", "left_eye_x,left_eye_y,right_eye_x,right_eye_y", "60,40,30,42"),
        ("boxes", "box_x,box_y,box_width,box_height", "20,15,50,60"),
    ]:
        rows = f"path,person,{header}\nm-001-1.png,a,{cells}\nm-002-1.png,b,{cells}\n"
        (tmp_path / f"{title}.csv").write_text(rows)
    return tmp_path


@pytest.mark.parametrize(
    ("source", "options", "method", "again"),
    [
        ("plain.csv", {}, "stored", {}),
        ("plain.csv", {"size": (30, 40)}, "resized", {}),
        (".", {}, "middle", {}),
        ("boxes.csv", {}, "box", {"boxes": [BOX] * 2}),
        ("eyes.csv", {}, "given eyes", {"eyes": [EYES] * 2}),
        ("plain.csv", {"eyes": finder}, "finder", {"eyes": finder}),
    ],
)
def test_the_same_files_give_the_same_pixels_after_select_resize_and_save(
    root, source, options, method, again
):
    faces = load_faces(root / source, **options)
    assert faces.preparation == {"method": method, "size": [*faces.images.shape[1:]], "earlier_sizes": []}
    np.testing.assert_allclose(
        read_pictures(root, faces.preparation, **again).images, faces.images, atol=1e-7
    )
    faces.resized(24, 22).select([0, 1]).resized(20, 18).save(root / "set.npz")
    saved = load_faces(root / "set.npz")
    new = read_pictures(sorted(root.glob("*.png")), json.loads(json.dumps(saved.preparation)), **again)
    np.testing.assert_array_equal(new.images, saved.images)


def test_each_picture_is_said_to_have_no_face_one_or_several(root):
    preparation = load_faces(root / "plain.csv", eyes=finder).preparation
    Image.new("L", (90, 100)).save(root / "empty.png")
    answers = iter([[], [EYES], [EYES, [(20, 9), (9, 9)]]])
    new = read_pictures(root, preparation, eyes=lambda _: next(answers))
    assert new.table["face"].tolist() == ["none", "one", "several"]
    np.testing.assert_array_equal(new.images, load_faces(root / "eyes.csv").images)
    assert read_pictures(root / "empty.png", preparation, eyes=finder).images.shape == (0, 80, 80)
    boxed = read_pictures(root, preparation, eyes=finder, boxes=[BOX] * 3)
    assert (boxed.table["face"].tolist(), len(boxed.images)) == (["not searched", "one", "one"], 3)


@pytest.mark.parametrize(
    ("source", "options", "again", "cause"),
    [
        ("boxes.csv", {}, {}, "Give boxes="),
        ("boxes.csv", {}, {"boxes": BOX}, "each of the 2 pictures"),
        ("plain.csv", {"eyes": finder}, {}, "Give it as eyes="),
        ("plain.csv", {}, {"eyes": finder}, "not aligned"),
    ],
)
def test_another_preparation_is_never_used_silently(root, source, options, again, cause):
    faces = load_faces(root / source, **options)
    with pytest.raises(ValueError, match=cause):
        read_pictures(root, faces.preparation, **again)
    assert read_pictures(root, faces.preparation, eyes=False).images.shape == faces.images.shape


def test_pictures_used_as_stored_take_only_their_like(root):
    preparation = load_faces(root / "plain.csv").preparation
    Image.new("L", (180, 200)).save(root / "large.png")
    assert read_pictures(root / "large.png", preparation).table["face"].tolist() == ["not searched"]
    Image.new("L", (320, 180)).save(root / "wide.png")
    with pytest.raises(ValueError, match=r"proportions.*\n.*wide.png$"):
        read_pictures(root, preparation)


def test_features_have_no_preparation_and_an_old_aligned_set_has_its_own(root):
    with pytest.raises(ValueError, match="features"):
        read_pictures(root, FaceSet(np.eye(2), [1, 2]).preparation)
    assert (
        load_faces(Path(__file__).with_name("saved") / "faces-0.1.0.npz").preparation["method"]
        == "given eyes"
    )


def test_loading_one_picture_points_to_the_model(root):
    (root / "m-001-1.png").rename(root / "new.jpg")
    with pytest.raises(ValueError, match=r"odvlab\.name_pictures\(model, paths\)"):
        load_faces(root / "new.jpg")
