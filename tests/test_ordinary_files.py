"""Faces as people have them load rightly, and each remedy for an unclear set works when it is pasted."""

import bz2
import gzip
import io
import re
import shutil
import struct
import subprocess
import sys
import tarfile
import zipfile

import h5py
import numpy as np
import pytest
import scipy.sparse
from PIL import Image, features
from scipy.io import savemat

from odvlab import load_faces
from odvlab.datasets.alignment import target_eyes
from odvlab.datasets.sources import inputs_of
from odvlab.evaluation.protocols import read_splits

PICTURES = np.random.default_rng(0).integers(0, 256, (6, 8, 5), dtype=np.uint8)
PEOPLE = [1, 1, 2, 2, 3, 3]


def encoded(pixels=PICTURES[0], kind="PNG", **options):
    Image.fromarray(pixels).save(file := io.BytesIO(), kind, **options)
    return file.getvalue()


def write(root, *names, data=None):
    for position, name in enumerate(names):
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_bytes(data or encoded(PICTURES[position % 6]))
    return root


def fill(root, form):
    return write(root, *(form.format(p=p, s=s) for p in (1, 2, 12) for s in (1, 2)))


def error_of(source, **options):
    with pytest.raises(ValueError) as error:
        load_faces(source, **options)
    return str(error.value)


def pasted(source, remedy):
    """Load with the first options in the error that match the expression `remedy`."""
    return eval(f"load_faces(source, {re.search(remedy, error_of(source))[0]})")


@pytest.mark.parametrize(
    "form", ["User.{p}.{s}.jpg", "set_a_{p}_{s}.png", "all/face-{p}-{s}", "x/{p}/raw/{s}.png"]
)
def test_what_all_names_share_says_nothing(tmp_path, form):
    assert load_faces(fill(tmp_path, form)).people.tolist() == ["1", "1", "2", "2", "12", "12"]


@pytest.mark.parametrize("form", ["{part}/{p}/{s}.png", "all/{p}/{part}/{s}.png", "{part}/{p}_{s}.png"])
@pytest.mark.parametrize(
    "parts", [("train", "val"), ("GallerySet", "probe_images"), ("session1", "session2")]
)
def test_folders_that_name_roles_become_a_column(tmp_path, form, parts):
    for part in parts:
        fill(tmp_path, form.replace("{part}", part))
    faces = load_faces(tmp_path)
    assert len(faces) == 12
    for file, person, part in zip(faces.files, faces.people, faces.meta["part"], strict=True):
        assert file in [form.format(part=part, p=person, s=s) for s in (1, 2)]


@pytest.mark.parametrize(
    "forms",
    [
        ("TrainDatabase/{}.jpg", "TestDatabase/{}.jpg"),
        ("orltrain/{}.jpg", "orltest/{}.jpg"),
        ("known_faces/{}.jpg", "unknown_faces/{}.jpg"),
        ("a/{}.jpg", "b/{}.jpg", "Test images/{}.jpg"),
        ("db/{}.jpg", "queries/{}.jpg"),
        ("enrolled/{}.jpg", "impostors/{}.jpg"),
        ("train_{}.jpg", "test_{}.jpg"),
        ("IMG_{}.jpg", "DSC_{}.jpg"),
        ("IMG_2024_{}.jpg", "IMG_2025_{}.jpg"),
        ("20240101_12000{}.jpg", "20240102_13000{}.jpg"),
    ],
)
def test_roles_cameras_and_dates_are_nobody(tmp_path, forms):
    assert "To say who is who" in error_of(
        write(tmp_path, *(form.format(s) for form in forms for s in (1, 2)))
    )


def test_two_folders_that_may_be_roles_in_any_language_are_named(tmp_path):
    faces = load_faces(write(tmp_path, "lernen/1.png", "pruefen/1.png"))
    assert faces.note == "The two folders lernen and pruefen were taken for people."
    assert load_faces(write(tmp_path, "third/1.png")).note == ""


def test_people_whose_names_resemble_roles_are_people(tmp_path):
    names = ["Dev", "Testa", "Val_Trainor", "person 4", "unknown"]
    assert load_faces(write(tmp_path, *(f"{name}/1.png" for name in names))).people.tolist() == names


@pytest.mark.parametrize("form", ["{p}_{s}_{s}.png", "IMG_{p}_{s}.png", "{p}/l{s}/1.png", "{p} ({s}).png"])
def test_an_offered_pattern_works(tmp_path, form):
    faces = pasted(fill(tmp_path, form), r'pattern="[^"]*"(?= if the people are 1, 2, 12)')
    assert faces.people.tolist() == ["1", "1", "2", "2", "12", "12"]


@pytest.mark.parametrize(
    ("form", "stray"),
    [
        ("{p}/{s}.png", "it's [1].png"),
        ("{p}/{s}.png", "test/1.png"),
        ("{p}_{s}.png", "1_b_1.png"),
        ("{p}.{s}", "cover"),
    ],
)
def test_an_offered_exclusion_works(tmp_path, form, stray):
    assert len(pasted(write(fill(tmp_path, form), stray), r"exclude=\[.*\]")) == 6


def test_a_persons_name_alone_is_theirs(tmp_path):
    faces = load_faces(write(tmp_path, "s01.gif", "s01.glasses", "s01.glasses.gif", "s02.glasses", "s02.sad"))
    assert faces.people.tolist() == ["s01"] * 3 + ["s02"] * 2
    assert faces.meta["condition"].fillna("").tolist() == ["", "glasses", "glasses", "glasses", "sad"]


@pytest.mark.parametrize(
    ("name", "pattern", "person"),
    [
        ("12b", "{person}{condition}", "12"),
        ("anna12", "{person}{shot}", "anna"),
        ("anna12", "{person}*", "anna"),
        ("left12", "*{person}", "12"),
        ("s12left_3", "s{person}{pose}_{shot}", "12"),
        ("AF01NES", "{series:1}{person:3}{rest}", "F01"),
        ("1203", "{person}{shot:2}", "12"),
        ("1203", "{person}{shot}", None),
        ("s12b", "{person}{condition}", None),
        ("maxx1", "{person}x{shot}", None),
    ],
)
def test_fields_that_touch_are_split_in_one_way_or_refused(tmp_path, name, pattern, person):
    write(tmp_path, f"{name}.jpg")
    if person:
        assert load_faces(tmp_path, pattern=pattern).people.tolist() == [person]
    else:
        wider = re.search(r'numbers of characters, as in "(.*?)"', error_of(tmp_path, pattern=pattern))[1]
        assert wider.startswith("{person:2}")


@pytest.mark.parametrize("kind", ["tar", "gztar", "bztar", "xztar", "zip"])
def test_archives_read_as_their_folder_and_never_in_part(tmp_path, kind):
    root = fill(tmp_path / "my.set", "p{p}/{s}.png")
    path = tmp_path / shutil.make_archive(root, kind, root, ".")
    if kind == "zip":
        with zipfile.ZipFile(path, "w") as archive:
            for file in root.rglob("*.png"):
                archive.writestr(f"./{file.relative_to(root).as_posix()}", file.read_bytes())
    faces, folder = load_faces(path), load_faces(root)
    assert (faces.name, faces.fingerprint, list(faces.files)) == (
        "my.set",
        folder.fingerprint,
        list(folder.files),
    )
    whole = path.read_bytes()
    for length in (0, 100, len(whole) // 2 // 512 * 512, len(whole) // 2):
        path.write_bytes(whole[:length])
        assert "cut short" in error_of(path)


def test_a_link_in_a_tar_is_followed_only_inside_it(tmp_path):
    root = fill(tmp_path / "set", "p{p}/{s}.png")
    for target, works in (("1.png", True), (root / "p1/1.png", False)):
        (root / "p1/3.png").unlink(missing_ok=True)
        (root / "p1/3.png").symlink_to(target)
        with tarfile.open(path := tmp_path / "set.tgz", "w:gz") as tar:
            tar.add(root, "set")
        assert len(load_faces(path)) == 7 if works else "broken link" in error_of(path)


@pytest.mark.skipif(sys.platform == "win32", reason="The remedy is a Unix command.")
def test_the_remedy_for_unix_compress_works(tmp_path):
    # gzip goes by the content, so its own format stands in for that of compress.
    write(tmp_path, "m-001-1.raw.Z", data=gzip.compress(bytes(3 * 576 * 768)))
    subprocess.run(re.search("run: (.*)", error_of(tmp_path))[1], shell=True, cwd=tmp_path, check=True)
    assert load_faces(tmp_path).people.tolist() == ["m-001"]


def test_nists_whole_feret_tree_and_its_colour_set(tmp_path):
    pixels = np.zeros((96, 64), np.uint8)
    pixels[39:42, 43:46] = 255
    stems = [f"0000{person}/0000{person}_930831_{code}" for person in (1, 2) for code in ("fa_a", "hl")]
    for folder, step in (("images", 1), ("smaller", 2), ("thumbnails", 4)):
        data = bz2.compress(encoded(pixels[::step, ::step], "PPM"))
        write(tmp_path, *(f"dvd1/data/{folder}/{stem}.ppm.bz2" for stem in stems), data=data)
    eyes = b"left_eye_coordinates=20 40\nright_eye_coordinates=44 40\n"
    write(tmp_path, *(f"dvd1/data/ground_truths/name_value/{stem}.txt" for stem in stems), data=eyes)
    colour = load_faces(tmp_path)
    assert all("/images/" in file for file in colour.files)
    assert colour.meta.to_dict("list") == {"condition": ["fa", "hl"] * 2, "eyes_found": [True] * 4}
    assert (colour.images[:, *target_eyes((80, 80))[0, ::-1].astype(int)] > 0.9).all()
    codes = ["ba", "bd", "be", "bf", "bg", "bj", "bk"]
    write(tmp_path, *(f"dvd2/gray_feret_cd2/data/images/01013{code}010_960521.tif" for code in codes))
    assert load_faces(tmp_path).meta["condition"].tolist() == codes


@pytest.mark.parametrize(("folder", "form"), [("any", "ff{}_{}.tif"), ("FERET_80", "{}/{}.bmp")])
def test_short_feret_names_need_whole_people(tmp_path, folder, form):
    root = write(
        tmp_path / folder, *(form.format(person, shot) for person in (1, 10) for shot in range(1, 8))
    )
    faces = load_faces(root)
    assert (faces.name, set(faces.people), faces.meta["yaw"][1]) == ("feret", {"001", "010"}, 25)
    faces = load_faces(write(root, form.format(1, 8)))
    assert (faces.name, len(faces)) == (folder, 15)


@pytest.mark.parametrize(
    ("header", "row"),
    [
        ("", "{root}/{p}/{s}.png;{p}"),
        ("", "{p}/{s}.png {p}"),
        ("# path label\n", "{p}/{s}.png {p}"),
        ("# \n# subject,file\n", "{p},{p}/{s}.png"),
        ("Our faces\n", "{p}\t{p}/{s}.png\t"),
        ("id,image,class\n", "{p}{s},{p}/{s}.png,{p}"),
        ("file,label,subject\n", "{p}/{s}.png,happy,{p}"),
        ("A list, by us\n\nimage_path,name,pose\n", "{p}/{s}.png,{p},{s}"),
    ],
)
def test_lists_with_other_headings_or_none(tmp_path, header, row):
    rows = [row.format(root=tmp_path, p=p, s=s) for p in (1, 2, 12) for s in (1, 2)]
    (fill(tmp_path, "{p}/{s}.png") / "list.txt").write_text(header + "\n".join(rows))
    faces = load_faces(tmp_path / "list.txt")
    assert faces.people.tolist() == ["1", "1", "2", "2", "12", "12"]
    np.testing.assert_array_equal(faces.images, PICTURES / 255)


@pytest.mark.parametrize(("name", "encoding"), [("at.ext", "utf-8"), ("a.lst", "utf-16"), ("list", "cp1252")])
def test_a_list_may_have_any_name_and_its_pictures_are_its_input(tmp_path, name, encoding):
    write(tmp_path, "photos/1.png", "photos/2.png")
    (tmp_path / name).write_text("photos/1.png;José\nphotos/2.png;Zoë\n", encoding)
    faces = load_faces(tmp_path / name)
    assert faces.people.tolist() == ["José", "Zoë"]
    assert (tmp_path / "photos").resolve() in inputs_of(str(tmp_path / name), faces)


def test_the_folder_around_a_lists_pictures_is_its_input_unless_it_holds_the_list(tmp_path):
    write(tmp_path, "photos/a/1.png", "photos/b/1.png", "more/1.png", "lists/unused.png")
    for second, is_input in (("photos/b", True), ("more", False)):
        (path := tmp_path / "lists/all.csv").write_text(f"../photos/a/1.png,a\n../{second}/1.png,b\n")
        inputs = inputs_of(str(path), load_faces(path))
        assert ((tmp_path / "photos").resolve() in inputs) == is_input and tmp_path.resolve() not in inputs


@pytest.mark.parametrize("header", ["", "Datei,Wer,Tag\n", "file,name,label\n"])
def test_an_offered_column_works(tmp_path, header):
    (write(tmp_path, "1.png", "2.png") / "list.csv").write_text(f"{header}1.png,a,1\n2.png,b,1\n")
    assert pasted(tmp_path / "list.csv", r"people='[^']*'(?= for a, b)").people.tolist() == ["a", "b"]


def test_one_photograph_may_give_several_boxes(tmp_path):
    heads = np.random.default_rng(0).integers(0, 256, (2, 32, 20), dtype=np.uint8)
    write(tmp_path, "group.png", data=encoded(np.hstack(heads)))
    text = "path,person,Box X,Box Y,Box Width,Box Height\ngroup.png,a,0,0,20,32\ngroup.png,b,20,0,20,32\n"
    (tmp_path / "faces.csv").write_text(text)
    faces = load_faces(tmp_path, size=(32, 20))
    np.testing.assert_allclose(faces.images, heads / 255, atol=1e-7)
    assert faces.copy_groups.tolist() == [0, 1]
    for box, cause in {"0.5,0,0.4,1": "fractions", "35,0,20,32": "outside", ",,,": "four numbers"}.items():
        (tmp_path / "faces.csv").write_text(text.replace("20,0,20,32", box))
        assert cause in error_of(tmp_path)


@pytest.mark.parametrize("kind", ["AVIF", "HEIF"])
def test_phone_formats(tmp_path, kind):
    if kind == "HEIF":
        pytest.importorskip("pillow_heif").register_heif_opener()
    elif not features.check("avif"):
        pytest.skip("This Pillow has no AVIF.")
    upright, exif = np.add.outer(np.arange(64), 3 * np.arange(48)).astype(np.uint8), Image.Exif()
    exif[0x0112] = 6
    data = encoded(np.rot90(upright).copy(), kind, quality=100, exif=exif.tobytes())
    faces = load_faces(write(tmp_path, "a_1.HEIC", "b_1.avif", "b_2", data=data))
    np.testing.assert_allclose(faces.images[0], upright / 255, atol=0.02)


@pytest.mark.parametrize("tag", [0x010F, 0x011A, 0x0128, 0x0132, 0x8769, 0x8825])
@pytest.mark.parametrize("kind", [1, 2, 3, 4, 5, 7, 11])
def test_a_mistyped_exif_tag_leaves_the_picture_upright(tmp_path, tag, kind):
    entries = struct.pack("<HHII", 0x0112, 3, 1, 3) + struct.pack("<HHII", tag, kind, 1, 65)
    exif = b"Exif\0\0II*\0" + struct.pack("<IH", 8, 2) + entries + bytes(60)
    write(tmp_path, "a/1.jpg", "b/1.jpg", data=encoded(PICTURES[0], "JPEG", quality=100, exif=exif))
    np.testing.assert_allclose(load_faces(tmp_path).images[0], np.rot90(PICTURES[0], 2) / 255, atol=0.01)


def save_cells_v73(path, variables):
    with h5py.File(path, "w", userblock_size=512) as file:
        for name, value in variables.items():
            if value.dtype != object:
                file[name] = value.T
                continue
            cells = file.create_dataset(name, value.T.shape, h5py.ref_dtype)
            for place, cell in np.ndenumerate(value.T):
                cells[place] = write_cell(file, f"#refs#/{name}{place}", cell).ref


def write_cell(file, name, cell):
    if not isinstance(cell, str):
        return file.create_dataset(name, data=np.atleast_2d(cell).T)
    chars = file.create_dataset(name, data=[[ord(c)] for c in cell] or [0, 0])
    chars.attrs.update(MATLAB_class=np.bytes_("char"), **({} if cell else {"MATLAB_empty": 1}))
    return chars


@pytest.mark.parametrize("save", [savemat, save_cells_v73])
def test_cells_are_read_in_matlabs_order_and_with_their_gaps(tmp_path, save):
    labels, light = np.array([[*"abc"]] * 2, object), np.array([["left"], [""], ["up"]] * 2, object)
    save(tmp_path / "set.mat", {"images": PICTURES.transpose(1, 2, 0), "labels": labels, "light": light})
    faces = load_faces(tmp_path / "set.mat")
    assert faces.people.tolist() == [*"aabbcc"]
    assert faces.meta["light"].fillna("gap").tolist() == ["left", "gap", "up"] * 2


def test_a_grid_of_numbers_labels_a_grid_of_cells(tmp_path):
    cells = np.empty((3, 2), object)
    for position, picture in enumerate(PICTURES):
        cells[divmod(position, 2)] = picture
    savemat(tmp_path / "set.mat", {"images": cells, "labels": np.reshape(PEOPLE, (3, 2))})
    faces = load_faces(tmp_path / "set.mat")
    np.testing.assert_array_equal(faces.images[np.argsort(faces.people, kind="stable")], PICTURES / 255)


@pytest.mark.parametrize("save", [savemat, save_cells_v73])
@pytest.mark.parametrize("kind", [float, object])
@pytest.mark.parametrize("turn", [np.asarray, np.transpose])
def test_a_grid_of_labels_fits_its_grid_of_pictures_either_way_round(tmp_path, save, kind, turn):
    people, grid = np.array([[1, 1, 1], [2, 2, 2]]), np.empty((2, 3), object)
    for place, person in np.ndenumerate(people):
        grid[place] = np.full((6, 5), person, np.uint8)
    save(tmp_path / "grid.mat", {"images": grid, "labels": turn(people).astype(kind)})
    faces = load_faces(tmp_path / "grid.mat")
    assert faces.people.tolist() == np.rint(255 * faces.images[:, 0, 0]).tolist() == [1, 2, 1, 2, 1, 2]


def test_unrelated_variables_are_ignored_and_the_case_of_the_name_is_too(tmp_path):
    others = {
        "data": {"seed": 1},
        "W": scipy.sparse.eye(10**5),
        "log": np.array([{"a": 1}, "b"], object),
        "files": 3,
    }
    sets = []
    for name in ("feret.mat", "FERET.MAT"):
        savemat(tmp_path / name, others | {"faces": PICTURES, "gnd": PEOPLE}, appendmat=False)
        sets.append(load_faces(tmp_path / name))
    np.savez(tmp_path / "set.npz", settings={"seed": 1}, X=PICTURES, y=PEOPLE)
    assert repr(sets[0]) == repr(sets[1])
    assert sets[0].fingerprint == sets[1].fingerprint == load_faces(tmp_path / "set.npz").fingerprint


STACK = PICTURES.transpose(1, 2, 0)


@pytest.mark.parametrize(
    "variables",
    [
        {"X": STACK, "l": PEOPLE},
        {"set": {"pixels": STACK, "who": PEOPLE}},
        {"A": STACK[..., :4], "B": STACK[..., 4:], "of_a": PEOPLE[:4], "of_b": PEOPLE[4:]},
    ],
)
def test_variables_that_can_be_read_in_only_one_way_need_no_names(tmp_path, variables):
    savemat(tmp_path / "set.mat", variables)
    faces = load_faces(tmp_path / "set.mat")
    np.testing.assert_array_equal(faces.images, PICTURES / 255)
    assert faces.people.tolist() == PEOPLE
    assert faces.note.startswith("Images were read from")


@pytest.mark.parametrize(
    "others", [{"n": np.arange(6)}, {"who": np.array(PEOPLE, object), "day": [1, 2] * 3}]
)
def test_a_vector_that_may_be_something_else_is_not_taken_for_the_people(tmp_path, others):
    np.savez(tmp_path / "set.npz", X=PICTURES, **others)
    assert "Cannot tell which variables" in error_of(tmp_path / "set.npz")


def test_further_images_are_not_left_out_in_silence(tmp_path):
    np.savez(tmp_path / "set.npz", X=PICTURES[:4], y=PEOPLE[:4], X_test=PICTURES[4:], y_test=PEOPLE[4:])
    assert "Left out X_test" in load_faces(tmp_path / "set.npz").note


@pytest.mark.parametrize(
    "variables",
    [
        {"X": STACK, "l": PEOPLE, "day": [1, 2] * 3},
        {"X_train": STACK[..., :3], "X_test": STACK[..., 3:], "y_test": PEOPLE[3:], "y_train": PEOPLE[:3]},
    ],
)
def test_offered_variables_work(tmp_path, variables):
    savemat(tmp_path / "set.mat", variables)
    faces = pasted(tmp_path / "set.mat", r"images=.*")
    np.testing.assert_array_equal(faces.images, PICTURES / 255)
    assert faces.people.tolist() == PEOPLE


def test_the_two_offered_lines_work(tmp_path):
    savemat(tmp_path / "it's.mat", {"pixels": STACK, "who": PEOPLE, "day": [1, 2] * 3})
    np.savez(tmp_path / "set.npz", X=PICTURES, y=np.array(PEOPLE, object))
    for path in tmp_path.iterdir():
        exec("\n".join(line.strip() for line in error_of(path).splitlines()[-2:]), names := {})
        np.testing.assert_array_equal(names["faces"].images, PICTURES / 255)
        assert names["faces"].people.tolist() == PEOPLE


def test_a_npy_file_takes_its_own_labels_from_beside_it(tmp_path):
    np.save(tmp_path / "faces.npy", PICTURES)
    np.save(tmp_path / "labels.npy", PEOPLE[::-1])
    assert load_faces(tmp_path / "faces.npy").people.tolist() == PEOPLE[::-1]
    np.save(tmp_path / "faces_target.npy", PEOPLE)
    assert load_faces(tmp_path / "faces.npy").people.tolist() == PEOPLE


def test_published_splits_count_from_one(tmp_path):
    for name, train in (("10", [1, 3]), ("2", [2, 4])):
        savemat(tmp_path / f"{name}.mat", {"trainIdx": np.c_[train] * 1.0, "testIdx": np.uint8([5, 6])})
    splits = [(split.name, *map(list, split[:3])) for split in read_splits(tmp_path)]
    assert splits == [("2", [1, 3], [1, 3], [4, 5]), ("10", [0, 2], [0, 2], [4, 5])]
    savemat(tmp_path / "2.mat", {"trainIdx": [0, 1], "testIdx": [2, 3]})
    with pytest.raises(ValueError, match="from 1"):
        read_splits(tmp_path / "2.mat")
