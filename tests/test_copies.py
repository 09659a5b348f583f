"""Copies are found in any usual form, before shrinking, and stay known."""

import io
from dataclasses import replace

import numpy as np
import pytest
from PIL import Image, ImageOps

from odvlab import FaceSet, audit, load_faces
from odvlab.datasets.copies import group_copies
from odvlab.datasets.rendered import rendered_faces
from odvlab.evaluation.protocols import Halves

COUNT = 40
PAIRED = [*range(COUNT)] * 2
PEOPLE = [f"s{i // 10}" for i in PAIRED]


@pytest.fixture(scope="module")
def orl():
    return load_faces("orl")


@pytest.fixture(scope="module")
def photos(orl):
    return [Image.fromarray(np.round(255 * image).astype(np.uint8)) for image in orl.images[:COUNT]]


def jpeg(photo, quality=75):
    photo.save(file := io.BytesIO(), "JPEG", quality=quality)
    return Image.open(file)


def scaled(photo, factor):
    return photo.resize((round(factor * photo.width), round(factor * photo.height)))


def as_array(photos):
    return np.array(photos) / 255


def folder_of(root, photos):
    for number, (person, photo) in enumerate(zip(PEOPLE, photos, strict=True)):
        photo.save(root / f"{person}_{number}.png")
    return root


def in_order(faces):
    return faces.select(np.argsort(faces.meta["condition"]))


RESAVED = {
    "quality 90": lambda photo: jpeg(photo, 90),
    "quality 75": jpeg,
    "quality 62": lambda photo: jpeg(photo, 62),
    "mirrored": ImageOps.mirror,
    "mirrored, then JPEG": lambda photo: jpeg(ImageOps.mirror(photo)),
    "JPEG, then mirrored": lambda photo: ImageOps.mirror(jpeg(photo)),
    "dimmed": lambda photo: photo.point(lambda level: round(0.7 * level + 20)),
}
RESIZED = {
    "enlarged": lambda photo: jpeg(scaled(photo, 1.7)),
    "shrunk": lambda photo: jpeg(scaled(photo, 0.5)),
    "a mirrored thumbnail": lambda photo: jpeg(ImageOps.mirror(photo).resize((32, 32))),
    "shrunk and enlarged": lambda photo: scaled(photo, 0.3).resize(photo.size),
}


@pytest.mark.parametrize("size", [(92, 112), (32, 32), (23, 28)])
@pytest.mark.parametrize("form", RESAVED)
def test_resaved_copies_are_found_at_any_size(photos, form, size):
    originals = [photo.resize(size) for photo in photos]
    assert group_copies(as_array([*originals, *map(RESAVED[form], originals)])).tolist() == PAIRED


@pytest.mark.parametrize("size", [(32, 32), (23, 28)])
def test_two_jpeg_copies_are_found_without_their_original(photos, size):
    copies = [jpeg(photo.resize(size), quality) for quality in (85, 75) for photo in photos]
    assert group_copies(as_array(copies)).tolist() == PAIRED


def test_dark_pictures_are_told_from_their_jpeg_copies(photos):
    dark = [photo.resize((32, 32)).point(lambda level: level // 6) for photo in photos]
    assert group_copies(as_array([*dark, *map(jpeg, dark)])).tolist() == PAIRED


@pytest.mark.parametrize("size", [(28, 23), (8, 7)])
@pytest.mark.parametrize("form", [*RESIZED, "mirrored, then JPEG"])
def test_files_are_searched_before_shrinking(tmp_path, photos, form, size):
    folder = folder_of(tmp_path, [*photos, *map((RESAVED | RESIZED)[form], photos)])
    faces = in_order(load_faces(folder, size=size))
    assert faces.copy_groups.tolist() == PAIRED
    split = Halves(repeats=1).split(faces)[0]
    assert not set(split.gallery % COUNT) & set(split.probe % COUNT)


def test_what_was_found_lasts_as_long_as_the_pixels(tmp_path, photos):
    small = FaceSet(as_array([*photos, *map(jpeg, photos)]), PEOPLE).resized(8, 7)
    assert len(set(FaceSet(small.images, PEOPLE).copy_groups)) == 2 * COUNT  # Too small to tell by now.
    small.save(tmp_path / "small.npz")
    loaded = load_faces(tmp_path / "small.npz")
    assert loaded.meta.columns.empty
    for same in (small, small.resized(6, 5), replace(small, name="other"), loaded, loaded.resized(5, 5)):
        assert same.copy_groups.tolist() == PAIRED
    assert small.select([COUNT + 3, 0, 3]).copy_groups.tolist() == [0, 1, 0]
    assert len(audit(small).cleaned()) == COUNT

    noise = np.random.default_rng(0).random(small.images.shape)
    assert replace(small, images=noise).copy_groups.tolist() == [*range(2 * COUNT)]
    small.images[0] = noise[0]
    assert np.flatnonzero(small.copy_groups[:COUNT] != small.copy_groups[COUNT:]).tolist() == [0]


@pytest.mark.parametrize("size", [(32, 32), (28, 23), (16, 16), (8, 7)])
def test_small_photographs_are_no_copies(orl, size):
    assert len(set(group_copies(orl.resized(*size).images))) == 400


def test_symmetry_makes_no_copy(orl):
    symmetric = (orl.images[:COUNT] + orl.images[:COUNT, :, ::-1]) / 2
    assert audit(FaceSet(symmetric, orl.people[:COUNT])).table.empty
    # Turned and lit from the left and from the right, with nothing else changed.
    heads = rendered_faces(3, 48, noise=0, misalignment=0, light_jitter=0)
    assert len(set(heads.copy_groups)) == len(heads)


def aligned(root, rows):
    """Load pictures by their eyes: each row has a picture, the x of its two eyes, and their y."""
    lines = ["path,person,left_eye_x,left_eye_y,right_eye_x,right_eye_y"]
    for number, (picture, left, right, y) in enumerate(rows):
        picture.save(root / f"{number}.png")
        lines.append(f"{number}.png,a,{left},{y},{right},{y}")
    (root / "faces.csv").write_text("\n".join(lines))
    return load_faces(root, size=(20, 20))


def test_copies_are_found_before_aligning_by_other_eyes(tmp_path, photos):
    rows = [(photos[0], 62, 28, 52), (photos[1], 62, 28, 52), (jpeg(photos[0]), 65, 27, 50)]
    assert aligned(tmp_path, rows).copy_groups.tolist() == [0, 1, 0]


def test_small_faces_in_one_scene_are_copies_only_if_the_faces_are(tmp_path, photos):
    def scene(face):
        picture = Image.linear_gradient("L").resize((1200, 900))
        picture.paste(face, (100, 300))
        picture.paste(photos[20], (700, 300))
        return picture

    smiling = photos[0].copy()
    smiling.paste(photos[0].crop((30, 80, 60, 95)).point(lambda level: level // 2), (30, 80))
    first = scene(photos[0])
    rows = [
        (first, 162, 128, 352),
        (scene(smiling), 162, 128, 352),
        (first, 762, 728, 352),  # The other face in the same picture.
        (jpeg(first), 165, 127, 350),
        (jpeg(ImageOps.mirror(first)), 1199 - 126, 1199 - 163, 353),
    ]
    assert aligned(tmp_path, rows).copy_groups.tolist() == [0, 1, 2, 0, 0]


def test_the_audit_says_how_far_it_looked(orl):
    assert "not cropped or turned" in repr(audit(orl))
    assert "only equal and mirrored" in repr(audit(orl.resized(8, 7)))
    assert "only if they are equal" in repr(audit(FaceSet(orl.images[:, 0], orl.people)))
