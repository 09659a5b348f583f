"""Folders, zips, name patterns and manifests."""

import shutil
import unicodedata
import zipfile

import numpy as np
import pytest
from PIL import Image

from odvlab import load_faces
from odvlab.datasets import folders
from odvlab.files import OutputFolder


def write(root, *names, shape=(6, 5)):
    """Pictures whose first pixel is their position in `names`."""
    for position, name in enumerate(names):
        pixels = np.random.default_rng(position).integers(0, 256, shape, dtype=np.uint8)
        pixels[0, 0] = position
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(pixels).save(root / name, "PNG")
    return root


def positions(faces):
    return np.round(faces.images[:, 0, 0] * 255).astype(int).tolist()


def zipped(root):
    return shutil.make_archive(root, "zip", root.parent, root.name)


def error_of(source, **options):
    with pytest.raises(ValueError) as error:
        load_faces(source, **options)
    return str(error.value)


def test_bundled_orl_is_unchanged_and_has_no_sheared_picture():
    orl = load_faces("orl")
    assert orl.fingerprint.startswith("19841667a13f3074")
    assert orl.images.shape == (400, 112, 92)
    # A shear wraps the picture round, so that its two edge columns meet somewhere inside it.
    down, slanted = (
        np.abs(orl.images[:, 1:] - np.roll(orl.images[:, :-1], k, 2)).mean((1, 2)) for k in (0, 1)
    )
    assert (down < slanted).all()


@pytest.mark.parametrize("pack", [str, zipped])
def test_a_folder_for_each_person(tmp_path, pack):
    accented = unicodedata.normalize("NFD", "persön b")
    root = write(tmp_path / "my.set", "007/2.PNG", "007/10", "7/a.jpg", f"{accented}/a.png")
    write(root, ".ipynb_checkpoints/a.png", "7/.ipynb_checkpoints/a.png", "7/a-checkpoint.png", "7/._a.jpg")
    write(root, "__MACOSX/7/a.png", "7/Thumbs.db", "@eaDir/a.png", ".hidden/a.png", "7/b.png.bad")
    (root / "README").write_text("about")
    faces = load_faces(pack(root))
    assert faces.people.tolist() == ["007", "007", "7", "persön b"]
    assert positions(faces) == [0, 1, 2, 3]
    assert faces.name == "my.set"
    assert "1 file marked as bad (b.png.bad)" in faces.note
    assert "README" in faces.note


def test_linked_folders_are_followed_but_not_in_circles(tmp_path):
    root = write(tmp_path / "set", "a/1.png")
    (root / "b").symlink_to(write(tmp_path / "elsewhere", "1.png"))
    (root / "a" / "loop").symlink_to(root)
    assert load_faces(root).people.tolist() == ["a", "b"]


@pytest.mark.parametrize("form", ["{}_{}.png", "{}.{}", "{}-{}.JPG"])
def test_flat_names_of_two_parts_need_no_pattern(tmp_path, form):
    faces = load_faces(write(tmp_path, *(form.format(p, c) for p in ("001", "002") for c in ("01", "02"))))
    assert faces.people.tolist() == ["001", "001", "002", "002"]
    assert faces.meta.to_dict("list") == {"condition": ["01", "02", "01", "02"]}
    assert faces.name == tmp_path.name


@pytest.mark.parametrize(
    ("name", "pattern", "fields"),
    [
        ("a b_smile.png", "{person}_{condition}", {"person": "a b", "condition": "smile"}),
        ("a_b_smile.png", "{person*}_{condition}.png", {"person": "a_b", "condition": "smile"}),
        ("a_b_smile.png", "{person}_{condition*}", {"person": "a", "condition": "b_smile"}),
        ("a_b_smile.png", "{person}_*", {"person": "a"}),
        ("top/a/2/x.png", "{person}/{day}/*", {"person": "a", "day": 2}),
        ("a/a_-15.png", "{person}/{person}_{yaw}", {"person": "a", "yaw": -15}),
        ("p12 (3).png", "p{person} ({shot})", {"person": "12", "shot": 3}),
    ],
)
def test_patterns(tmp_path, name, pattern, fields):
    faces = load_faces(write(tmp_path, name), pattern=pattern)
    assert faces.meta.assign(person=faces.people).to_dict("records") == [fields]


@pytest.mark.parametrize(
    ("names", "options", "cause"),
    [
        (["IMG_1.png", "IMG_2.png"], {}, "label nobody"),
        (["a_b_1.png", "a_c_1.png"], {}, "label nobody"),
        (["a/left/1.png", "b/right/1.png"], {}, "Cannot tell which folder"),
        (["train/1.png", "Test/2.png"], {}, "parts of a set, not people"),
        (["day 1/a.png", "day 2/a.png"], {}, "parts of a set, not people"),
        (["a/1.png", "b/1.png", "stray.png"], {}, "stray.png"),
        (["a_b_1.png"], {"pattern": "{person}_{condition}"}, "a_b_1.png"),
        (["a_1.png"], {"pattern": "{who}_{condition}"}, "must hold {person}"),
        (["a/1.png", "b/1.png"], {"exclude": "c"}, "No picture matches"),
        (["a/1.png", "b/1.png"], {"size": 80}, "(height, width)"),
        (["a/1.png", "b/1.png"], {"eyes": "dlib"}, "eyes must be"),
        (["notes.txt"], {}, "Found no pictures"),
    ],
)
def test_what_is_unclear_is_not_guessed(tmp_path, names, options, cause):
    assert cause in error_of(write(tmp_path, *names), **options)


def test_every_fault_is_listed_at_once_and_each_remedy_works(tmp_path):
    write(tmp_path, "a/0.png", shape=(9, 9))
    write(tmp_path, "a/1.png", "a/2.png", "b/1.png", "b/cut[1].png")
    (tmp_path / "b/cut[1].png").write_bytes((tmp_path / "b/1.png").read_bytes()[:50])
    (tmp_path / "b/empty").touch()
    message = error_of(tmp_path)
    assert all(text in message for text in ("a/0.png (9 x 9)", "b/cut[1].png", "b/empty", "5 wide x 6 high"))
    faces = load_faces(tmp_path, exclude=["cut[1].png", "emp*"], size=(4, 3))
    assert faces.images.shape == (4, 4, 3)
    assert "Left out 2 files as asked" in faces.note
    assert "Resized" in faces.note


def test_input_past_the_limits_is_refused(tmp_path, monkeypatch):
    root = write(tmp_path / "set", "a/1.png", "a/2.png", "b/1.png", "b/2.png")
    for limit, cause in {"MAX_UNPACKED_BYTES": "unpacks to", "MAX_FILE_BYTES": "MB a file"}.items():
        with monkeypatch.context() as patch:
            patch.setattr(folders, limit, 50)
            assert cause in error_of(zipped(root))
    for source in (root, "orl"):
        with pytest.raises(MemoryError, match="100000"):
            load_faces(source, size=(10**6, 10**6))
    monkeypatch.setattr("odvlab.machine.available_memory", lambda: 1000)
    with pytest.raises(MemoryError, match="Loading 4 pictures"):
        load_faces(root)


def test_damaged_zips(tmp_path):
    with zipfile.ZipFile(path := tmp_path / "set.zip", "w") as archive:
        for name in ("a/1.png", "b/1.png"):
            archive.write(write(tmp_path, name) / name, name)
    whole = path.read_bytes()
    path.write_bytes(whole[:-30])
    assert "cut short" in error_of(path)
    path.write_bytes(whole.replace(b"IDAT", b"IDAX", 1))
    assert "in the zip. Unpack it, and load the folder.\n    a/1.png" in error_of(path)


CLEAN = "path,person,light,day\nin/1.png,007,NA,1\nin/é.png,persön b,left,2\n"


@pytest.mark.parametrize("pack", [False, True])
def test_a_folder_of_odvlabs_results_is_no_person(tmp_path, pack):
    root = write(tmp_path / "set", "a/1.png", "b/1.png", "figures/1.png", "out/run/figures/1.png")
    for folder in (".", "figures", "out/run"):
        OutputFolder(root / folder).write("summary.md", "ours")
    assert load_faces(zipped(root) if pack else root).people.tolist() == ["a", "b"]


def manifest(root, text, name="list.csv"):
    write(root, "in/1.png", unicodedata.normalize("NFD", "in/é.png"))
    (root / name).write_bytes(text if isinstance(text, bytes) else text.encode())
    return root / name


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        CLEAN.encode("cp1252"),
        CLEAN.replace(",", "\t").encode("utf-16"),
        CLEAN.replace("path,person", "filename,label"),
        CLEAN.replace("path,person", "Bild,Subject ID"),
        "\ufeff" + CLEAN.replace("\n", "\r\n").replace("/", "\\"),
        CLEAN.replace("\n", ".0\r").replace("day.0", "day").replace(" ", "\u00a0"),
        "sep=;\n" + CLEAN.replace(",", ";"),
        CLEAN.replace(",", "\t").replace("in/", "./in/"),
        "One person a row,,,\n\n" + CLEAN.replace("\n", ",,\n,,,,,\n"),
        CLEAN.replace(",", " , ").replace("path", "Path").replace("person", "PERSON"),
        CLEAN.replace("007", '"007"').replace(",left", ', "left"'),
        "," + CLEAN.replace("in/1", "0,in/1").replace("in/é", "1,in/é"),
    ],
)
def test_a_spreadsheets_manifest_reads_like_a_clean_one(tmp_path, text):
    faces = load_faces(manifest(tmp_path, text))
    assert faces.people.tolist() == ["007", "persön b"]
    assert faces.meta.to_dict("list") == {"light": ["NA", "left"], "day": [1, 2]}
    assert (positions(faces), faces.meta["day"].dtype) == ([0, 1], int)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (CLEAN.replace("person", "who"), "columns path and person"),
        (CLEAN.replace("day", "light"), "more than one column called light"),
        (
            CLEAN.replace("007", ""),
            "No path or no person. Fill them in, or remove the rows.\n    list.csv line 2",
        ),
        (CLEAN.replace("007", "1.23E+11"), "rounded number"),
        (CLEAN.replace("persön b", "b, persön"), "line 3"),
        (CLEAN.replace("007", '"007'), "quotation marks"),
        (CLEAN.replace("é", "1"), "One file on several rows"),
        (CLEAN.replace("in/", "out/"), "out/1.png, out/é.png"),
        ("path,person\n", "no images"),
        (
            "path;person;age\nin/1.png;a;40,5\nin/é.png;b;1.200",
            "1200 or 1,2. Write it as one of those.\n    list.csv line 3",
        ),
    ],
)
def test_a_faulty_manifest_names_the_cause(tmp_path, text, cause):
    assert cause in error_of(manifest(tmp_path, text))


def test_numbers_with_decimal_commas_and_gaps_as_r_writes_them(tmp_path):
    text = "path;person;Yaw;day;count\nin/1.png;1,5;-7,5;1;1,234\nin/é.png;b;0,125;NA;2\n"
    faces = load_faces(manifest(tmp_path, text))
    assert faces.people.tolist() == ["1,5", "b"]
    assert faces.meta.fillna(-1).to_dict("list") == {
        "yaw": [-7.5, 0.125],
        "day": [1, -1],
        "count": ["1,234", "2"],
    }


@pytest.mark.parametrize("form", ["{}eye_{}", "Eye.{}.{}", "{} Eye {}"])
def test_eye_columns_align_however_they_are_spelt(tmp_path, form):
    titles = ",".join(form.format(side, axis) for side in ("left", "right") for axis in "xy")
    faces = load_faces(manifest(tmp_path, f"path,person,{titles}\nin/1.png,a,4,2,1,2\n"))
    assert faces.meta.to_dict("list") == {"eyes_found": [True]}


@pytest.mark.parametrize("pack", [str, zipped])
def test_faces_csv_governs_its_folder(tmp_path, pack):
    root = write(tmp_path / "set", "in/unlisted.png")
    manifest(root, CLEAN, "faces.csv")
    faces = load_faces(pack(root))
    assert faces.people.tolist() == ["007", "persön b"]
    assert faces.note == "Left out 1 file not in the manifest (unlisted.png)."


@pytest.mark.parametrize("yaw", ["−15.5", "–15,5", "－１５．５", "-1.55E+01", "-1,55E+01"])
def test_a_number_is_read_however_it_was_typed(tmp_path, yaw):
    path = manifest(tmp_path, f"path;person;yaw;code\na.png;1;{yaw};1E5\nb.png;2;3E+01;1–2")
    write(tmp_path, "a.png", "b.png")
    assert load_faces(path).meta.to_dict("list") == {"yaw": [-15.5, 30], "code": ["1E5", "1–2"]}


@pytest.mark.parametrize("yaw", ["(15.5)", "15.5-", "#DIV/0!"])
def test_a_garbled_yaw_is_refused(tmp_path, yaw):
    path = manifest(tmp_path, f"path;person;yaw\na.png;1;{yaw}\nb.png;2;30")
    write(tmp_path, "a.png", "b.png")
    assert "yaw is not a plain number, such as -22.5.\n    list.csv line 2" in error_of(path)


def test_a_missing_source_names_the_bundled_sets():
    with pytest.raises(FileNotFoundError, match="orl, rendered"):
        load_faces("orll")
