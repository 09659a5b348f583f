"""Aligning by given and by found eyes."""

import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

from odvlab import load_faces
from odvlab.datasets.alignment import align, target_eyes
from odvlab.report.faces import contact_sheet

HEADER = "path;person;left_eye_x;left_eye_y;right_eye_x;right_eye_y\n"
RAMPS = np.indices((200, 300))[::-1] / 300


def test_the_stated_convention():
    np.testing.assert_allclose(target_eyes((80, 80)), [[55.5, 27.5], [23.5, 27.5]])
    picture = np.random.default_rng(0).random((100, 80))
    np.testing.assert_allclose(align(picture, target_eyes((100, 80)), (100, 80)), picture, atol=1e-12)


@settings(derandomize=True, max_examples=25, deadline=None)
@given(st.floats(-0.9, 0.9), st.floats(8, 50), st.floats(130, 170))
def test_alignment_is_a_similarity_without_a_mirror(angle, distance, middle):
    """Pictures of x and of y show where each aligned pixel came from."""
    across, down = np.array([[np.cos(angle), np.sin(angle)], [-np.sin(angle), np.cos(angle)]]) * distance
    right = np.array([middle, 90]) - across / 2
    sources = np.stack([align(ramp, [right + across, right], (30, 25)) for ramp in RAMPS], axis=-1) * 300
    # At this size the eyes are on the pixels (17, 10) and (7, 10).
    np.testing.assert_allclose(sources[10, [17, 7]], [right + across, right], atol=0.15)
    np.testing.assert_allclose(sources[15, 7], right + down / 2, atol=0.15)


def test_shrinking_does_not_alias():
    stripes = np.tile([0.0, 1.0], (400, 200))
    np.testing.assert_allclose(align(stripes, [[240, 150], [160, 150]], (20, 20)), 0.5, atol=0.02)


def manifest(root, *rows):
    for number in range(len(rows)):
        Image.fromarray(np.round(RAMPS[0] * 255).astype(np.uint8)).save(root / f"{number}.png")
    (root / "list.csv").write_text(HEADER + "\n".join(f"{i}.png;p{i};{row}" for i, row in enumerate(rows)))
    return root / "list.csv"


def test_bad_eyes_are_all_listed(tmp_path):
    rows = {
        "100;80;150;80": "swapped",
        "100;80;100;80": "equal",
        "150;280;100;280": "outside",
        "80;150;81;100": "above the other",
        "150;80;;": "all four or none",
    }
    with pytest.raises(ValueError) as error:
        load_faces(manifest(tmp_path, *rows, "1,234;80;100;80"))
    faults = str(error.value).split("\n- ")
    for number, cause in enumerate(rows.values()):
        assert any(cause in fault and f"{number}.png" in fault for fault in faults)
    assert "left_eye_x is not a plain number, such as 1234.5.\n    list.csv line 7" in str(error.value)


def test_a_face_without_eyes_stays_in_the_count(tmp_path):
    path = manifest(tmp_path, ";;;", "150,5;80;100.5;80", "170.5;80;120.5;80")
    faces = load_faces(path, size=(30, 25))
    assert faces.meta.to_dict("list") == {"eyes_found": [False, True, True]}
    np.testing.assert_allclose(faces.images[:, 10, 7] * 300, [110.5, 100.5, 120.5], atol=0.6)
    assert "No eyes for 1 image" in faces.note
    assert [len(axis.patches) for axis in contact_sheet(faces).axes] == [1, 0, 0]
    assert load_faces(path, eyes=False).images.shape == (3, 200, 300)


def test_any_function_finds_the_eyes_that_are_not_given(tmp_path):
    path = manifest(tmp_path, "NA;NA;NaN;", "150;80;100;80")
    faces = load_faces(path, size=(30, 25), eyes=lambda picture: [(picture.shape[1] - 100, 80), (160, 80)])
    np.testing.assert_allclose(faces.images[:, 10, 7] * 300, [160, 100], atol=0.6)
    with pytest.raises(ValueError, match="No eyes were given or found"):
        load_faces(manifest(tmp_path, ";;;"), eyes=lambda picture: None)


def test_opencv_brings_moved_faces_back_together(tmp_path):
    pytest.importorskip("cv2")
    face = Image.fromarray(np.round(load_faces("orl").images[0] * 255).astype(np.uint8))
    for name, scale, place in [("a_1", 1, (10, 20)), ("a_2", 2, (150, 40)), ("b_1", 0, (0, 0))]:
        scene = Image.new("L", (360, 300), 60)
        if scale:
            scene.paste(face.resize((92 * scale, 112 * scale)), place)
        scene.save(tmp_path / f"{name}.png")
    faces = load_faces(tmp_path, eyes="opencv")
    assert faces.meta["eyes_found"].tolist() == [True, True, False]
    assert np.corrcoef(faces.images[:2].reshape(2, -1))[0, 1] > 0.9


def scene(size, *heads):
    """A grey photograph with ORL's first person, at each (height, x, y)."""
    face = Image.fromarray(np.round(load_faces("orl").images[0] * 255).astype(np.uint8))
    photograph = Image.new("L", size, 60)
    for height, x, y in heads:
        photograph.paste(face.resize((height * 92 // 112, height)), (x, y))
    return photograph


def test_opencv_finds_small_heads_and_tells_of_second_faces_and_guessed_eyes(tmp_path):
    pytest.importorskip("cv2")
    scene((400, 300), (224, 50, 20)).save(tmp_path / "a_1.png")
    scene((4000, 3000), (200, 2500, 900)).save(tmp_path / "a_2.jpg")
    scene((1600, 1200), (330, 100, 100), (150, 900, 700)).save(tmp_path / "a_3.png")
    one_eyed = scene((400, 300), (224, 50, 20))
    one_eyed.paste(70, (88, 108, 128, 136))
    one_eyed.save(tmp_path / "b_1.png")
    faces = load_faces(tmp_path, eyes="opencv")
    assert faces.meta["faces_found"].tolist() == [1, 1, 2, 1]
    assert faces.meta["eyes_found"][[0, 3]].tolist() == [True, False]
    assert np.corrcoef(faces.images.reshape(4, -1))[0].min() > 0.8
    assert "Several faces in 1 image" in faces.note
    assert "Eyes guessed" in faces.note


def test_a_box_tells_the_finder_which_face_is_meant(tmp_path):
    pytest.importorskip("cv2")
    scene((800, 400), (330, 20, 20), (150, 600, 200)).save(tmp_path / "two.png")
    header = "path,person,box_x,box_y,box_width,box_height\n"
    (tmp_path / "faces.csv").write_text(f"{header}two.png,a,600,220,120,130\ntwo.png,b,400,20,100,100")
    faces = load_faces(tmp_path, eyes="opencv")
    assert faces.meta.to_dict("list") == {"eyes_found": [True, False], "faces_found": [1, 1]}
    assert faces.contrasts[0] > 0.05 > faces.contrasts[1]


@pytest.mark.parametrize(
    ("module", "stub", "options"),
    [("cv2", "", "exclude='*.heic', eyes='opencv'"), ("pillow_heif", "raise ImportError", "")],
)
def test_a_missing_or_unfit_package_is_named(tmp_path, module, stub, options):
    (tmp_path / f"{module}.py").write_text(stub)
    for person in "ab":
        (tmp_path / person).mkdir()
        Image.new("L", (40, 40)).save(tmp_path / person / "1.png")
        (tmp_path / person / "1.heic").write_bytes(b"\0\0\0\x18ftypheic")
    code = f"import odvlab; odvlab.load_faces('.', {options})"
    run = subprocess.run([sys.executable, "-c", code], cwd=tmp_path, capture_output=True, text=True)
    assert f'"{sys.executable}" -m pip install' in run.stderr.rpartition("ValueError: ")[2]
