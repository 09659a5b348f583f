"""The databases' layouts, on generated files."""

import bz2

import numpy as np
import pytest
from PIL import Image

from odvlab import load_faces
from odvlab.datasets.alignment import target_eyes

FERET = ["ba", "bd", "be", "bf", "bg", "bj", "bk"]


def write(path, shape=(6, 5), spot=None):
    """A black picture with a white spot centred on (x, y)."""
    pixels = np.zeros(shape, np.uint8)
    x, y = spot or (2, 2)
    pixels[y - 2 : y + 3, x - 2 : x + 3] = 255
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(pixels).save(path)
    return path


def spot_in(image):
    return np.array([(image * axis).sum() / image.sum() for axis in np.indices(image.shape)[::-1]])


def test_official_feret(tmp_path):
    (tmp_path / "truths").mkdir()
    for stem in [
        *(f"01013{code}010_960521" for code in [*FERET, "bb"]),
        "00002fa010d_930831",
        "01014ba010_960521",
    ]:
        path = write(tmp_path / "images" / f"{stem}.tif", (384, 256), spot=(160, 170))
        if "bd" in stem:
            Image.open(path).convert("P", palette=Image.Palette.ADAPTIVE).save(path)
        path.with_suffix(".tif.bz2").write_bytes(bz2.compress(path.read_bytes()))
        path.unlink()
        eyes = "" if "bk" in stem else "left_eye_coords= 160 170\nright_eye_coords= 95 180\n"
        (tmp_path / "truths" / f"{stem}.gnd").write_text(f"id=1\n{eyes}nose_tip_coords= 1 2\n")
    faces = load_faces(tmp_path)
    assert (faces.name, faces.images.shape, set(faces.people)) == ("feret", (7, 80, 80), {"01013"})
    assert faces.meta.to_dict("list") == {
        "condition": FERET,
        "yaw": [0, 25, 15, -15, -25, 0, 0],
        "eyes_found": [True] * 6 + [False],
    }
    for image in faces.images:
        np.testing.assert_allclose(spot_in(image), target_eyes((80, 80))[0], atol=0.2)
    assert "Left out 3 files outside the paper's subset" in faces.note


@pytest.mark.parametrize(
    ("folder", "form", "is_feret"),
    [("any", "FERET-{}/0{}.tif", True), ("feret", "{}_0{}.bmp", True), ("mine", "{}_0{}.bmp", False)],
)
def test_feret_repacks_are_told_from_a_users_folder(tmp_path, folder, form, is_feret):
    for person in ("001", "002"):
        for shot in range(1, 8):
            write(tmp_path / folder / form.format(person, shot))
    faces = load_faces(tmp_path / folder)
    assert faces.people.tolist() == ["001"] * 7 + ["002"] * 7
    assert (faces.name == "feret") == ("repack" in faces.note) == is_feret
    assert faces.meta["condition"].tolist() == 2 * (FERET if is_feret else [f"0{k}" for k in range(1, 8)])


def test_ar_raw_is_planar_rgb(tmp_path):
    planes = np.zeros((3, 576, 768), np.uint8)
    planes[0, 288:, 620:] = 255
    planes[1, :288, 150:384] = 255  # The middle starts at x = 154.
    for name in ("m-001-1.raw", "w-001-14.raw"):
        (tmp_path / name).write_bytes(planes.tobytes())
    faces = load_faces(tmp_path)
    assert (faces.people.tolist(), faces.images.shape) == (["m-001", "w-001"], (2, 100, 80))
    np.testing.assert_allclose(faces.images[0, 25::50, ::79], [[0.587, 0], [0, 0]], atol=1e-6)


@pytest.mark.parametrize(("form", "person"), [("M-001-{:02}.bmp", "m-001"), ("AR001-{}.tif", "001")])
def test_ar_conditions(tmp_path, form, person):
    for shot in range(1, 27):
        write(tmp_path / form.format(shot))
    write(tmp_path / "W-002-01.bmp")
    faces = load_faces(tmp_path)
    assert (faces.name, faces.people.tolist()) == ("ar", [person] * 26)
    assert faces.meta.to_dict("list") == {
        "condition": [*range(1, 14)] * 2,
        "day": [1] * 13 + [2] * 13,
        "occlusion": (["none"] * 7 + ["sunglasses"] * 3 + ["scarf"] * 3) * 2,
    }
    assert "W-002-01.bmp" in faces.note


def test_official_yale_b(tmp_path):
    # The .info file's order is not that of the names.
    spots = {"_Ambient": (380, 200), "A+035E+40": (400, 230), "A-010E-20": (350, 210)}
    for pose in ("00", "06"):
        names = [f"yaleB03_P{pose}{light}.pgm" for light in spots]
        for name, spot in zip(names, spots.values(), strict=True):
            write(tmp_path / "images" / name, (480, 640), spot)
        places = np.array(list(spots.values()))
        rows = (
            np.vstack([places - [90, 0], places, places + np.array([-45, 100])]) if pose == "00" else places
        )
        (tmp_path / "images" / f"yaleB03_P{pose}.info").write_text("\n".join(names))
        np.savetxt(tmp_path / f"yaleB03_P{pose}.crop", rows, fmt="%d")
    write(tmp_path / "images" / "yaleB11_P00A+000E+00.pgm", (480, 640))
    faces = load_faces(tmp_path)
    assert (faces.name, faces.images.shape, set(faces.people)) == ("yaleb", (6, 120, 160), {"yaleB03"})
    assert faces.meta.iloc[3].tolist() == ["A+035E+40", 6, 35, 40, True]
    expected = [target_eyes((120, 160))[0]] * 3 + [[79.5, 59.5]] * 3
    np.testing.assert_allclose([spot_in(image) for image in faces.images], expected, atol=0.2)


def test_uncropped_yale_b_without_its_crop_files(tmp_path):
    write(tmp_path / "yaleB03_P06A+035E+40.pgm", (480, 640), (402, 202))
    faces = load_faces(tmp_path)
    np.testing.assert_allclose(spot_in(faces.images[0]), [100.125, 50.125], atol=0.1)
    assert "not aligned" in faces.note


def test_cropped_yale_b_keeps_its_size_and_says_what_it_left_out(tmp_path):
    for light in ("A-010E+00", "A+005E-10", "A+000E+00"):
        last = write(tmp_path / "yaleB11" / f"yaleB11_P00{light}.pgm")
    last.rename(f"{last}.bad")
    write(tmp_path / "yaleB11" / "yaleB11_P00_Ambient.pgm", (48, 64))
    faces = load_faces(tmp_path)
    assert faces.images.shape == (2, 6, 5)
    assert faces.meta.to_numpy().tolist() == [["A+005E-10", 0, 5, -10], ["A-010E+00", 0, -10, 0]]
    assert all(text in faces.note for text in ("stand-in", "1 file of ambient", "1 file marked as bad"))


def test_official_orl_equals_the_bundled_copy(tmp_path):
    orl = load_faces("orl")
    for file, image in zip(orl.files, orl.images, strict=True):
        (tmp_path / file).parent.mkdir(exist_ok=True)
        Image.fromarray(np.round(image * 255).astype(np.uint8)).save(tmp_path / file)
    faces = load_faces(tmp_path)
    assert (faces.name, faces.fingerprint) == ("orl", orl.fingerprint)
    (tmp_path / "s40/10.pgm").unlink()
    assert load_faces(tmp_path).name == tmp_path.name


def test_official_pointing04_is_cut_to_its_boxes_and_its_yaw_is_turned_round(tmp_path):
    for stem, x in (("Person01/person01146+0-15", 100), ("Person12/personne12279+60+90", 300)):
        write(tmp_path / f"{stem}.jpg", (288, 384), spot=(x + 16, 150))
        (tmp_path / f"{stem}.txt").write_text(f"{stem}.jpg\r\n\r\nFace\r\n{x}\r\n150\r\n64\r\n128\r\n")
    write(tmp_path / "Front/personne01146+0-15.jpg")
    faces = load_faces(tmp_path)
    assert (faces.name, faces.images.shape, list(faces.people)) == ("pointing04", (2, 64, 64), ["01", "12"])
    assert faces.meta.to_dict("list") == {"series": [1, 2], "pitch": [0, 60], "yaw": [15, -90]}
    np.testing.assert_allclose([spot_in(image > 0.3) for image in faces.images], [[48, 31.75]] * 2, atol=0.3)
    (tmp_path / "Person01/person01146+0-15.txt").write_text("Face\n")
    with pytest.raises(ValueError, match=r"face box.*\n +Person01/person01146\+0-15.jpg$"):
        load_faces(tmp_path)
