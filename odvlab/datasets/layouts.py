"""The layouts of the known databases, official and repacked, cut to the ODV paper's subsets."""

import re

import numpy as np
import pandas as pd

from odvlab.datasets.alignment import BOX_COLUMNS, EYE_COLUMNS, target_eyes
from odvlab.datasets.catalogue import Catalogue, left_out
from odvlab.datasets.faults import Fault, Faults
from odvlab.datasets.folders import COMPRESSED, Folder
from odvlab.datasets.pictures import without_suffix
from odvlab.linalg import Floats

ORL_NOTE = "Credit: AT&T Laboratories Cambridge."

_FERET_YAWS = {"ba": 0, "bd": 25, "be": 15, "bf": -15, "bg": -25, "bj": 0, "bk": 0}
_FERET = (
    r"(?P<person>\d{5})(?P<colour>_\d{6}_)?(?P<condition>[a-z]{2})(?(colour)(?:_[a-z])?|\d{3}[a-z]?_\d{6})"
)
_FERET_REPACK = r"(?P<person>\d{3})[_/](?P<shot>0[1-7])"
_FERET_SHORT = r"(?P<person>\d{1,3})[_/-](?P<shot>0?[1-7])"
_AR = r"(?P<person>[mw]-\d{3})-(?P<shot>0?[1-9]|1\d|2[0-6])"
_AR_REPACK = r"AR(?P<person>\d{3})-(?P<shot>[1-9]|1\d|2[0-6])"
_YALE = (
    r"yaleB(?P<person>\d\d)_P(?P<pose>\d\d)_?"
    r"(?P<condition>A(?P<azimuth>[+-]\d{3})E(?P<elevation>[+-]\d\d)|Ambient)"
)
_YALE_WINDOW = (240, 320)
_POINTING = r"person(?:ne)?(?P<person>\d\d)(?P<series>[12])\d\d(?P<pitch>[+-]\d\d?)(?P<yaw>[+-]\d\d?)"


def known_layout(folder: Folder, paths: list[str], title: str, faults: Faults) -> Catalogue | None:
    """Catalogue a known database, if most of some files have that database's names.

    Parameters
    ----------
    folder : Folder
        Where the files are, and any eye files beside them.
    paths : list of str
        The pictures.
    title : str
        The name of the folder or zip.
    faults : Faults
        Collects what is wrong with the eye files.

    Returns
    -------
    Catalogue or None
        The subset that the ODV paper uses, or None if no layout fits.
    """
    stems = pd.Series([without_suffix(path) for path in paths], index=pd.Index(paths, name="path"))
    layouts = [
        (_FERET, _feret),
        (f"FERET-{_FERET_REPACK}", _feret_repack),
        (_AR, _ar),
        (_AR_REPACK, _ar_repack),
        (_YALE, _yale),
        (_POINTING, _pointing),
    ]
    # Anyone might call a file 001_01 or ff1_1, so such names need FERET's name, or nothing but people of seven.
    short = ("[a-z]*" if "feret" in title.lower() else "ff") + _FERET_SHORT
    sizes = stems.str.extract(f"(?:^|/){short}$", flags=re.IGNORECASE)["person"].value_counts()
    if (sizes == 7).all() and sizes.sum() == len(stems):
        layouts.append((short, _feret_repack))
    elif title.lower() == "feret":
        layouts.append((_FERET_REPACK, _feret_repack))
    for pattern, read in layouts:
        fields = stems.str.extract(f"(?:^|/){pattern}$", flags=re.IGNORECASE).reset_index()
        fits = fields["person"].notna()
        if fits.mean() > 0.5:
            catalogue = read(fields[fits], folder, faults)
            catalogue.notes += left_out(fields["path"][~fits].tolist(), "not named like the rest")
            return catalogue
    return _orl(stems)


def repack_notes(table: pd.DataFrame) -> list[str]:
    """Write the note for the manifest that comes with the JPEG repack of PIE.

    Parameters
    ----------
    table : DataFrame
        The rows of a manifest.

    Returns
    -------
    list of str
        The note, or nothing for any other manifest.
    """
    is_pie = len(table) == 11_554 and table.columns.tolist() == ["path", "person", "pose", "part"]
    return ["A third party's JPEG repack of five poses. Pose and part are model-labelled."] if is_pie else []


def _feret(fields: pd.DataFrame, folder: Folder, faults: Faults) -> Catalogue:
    table = fields.assign(condition=fields["condition"].str.lower())
    in_colour, in_paper = table["colour"].notna(), table["condition"].isin(_FERET_YAWS)
    # The colour set comes in three sizes, and its eyes are those of the largest.
    shrunk = table["path"].str.extract(r"(?:^|/)(smaller|thumbnails)/")[0].fillna("")
    if in_paper.any():
        table = _whole_people(table[in_paper & (in_colour == in_colour[in_paper].all())], "condition", 7)
        table = table.assign(yaw=table["condition"].map(_FERET_YAWS))
    else:
        table = table[in_colour == in_colour.any()]
    table = table[shrunk[table.index] == shrunk[table.index].min()].drop(columns="colour")
    eye_files = _companions(folder, ".txt") | _companions(folder, ".gnd")
    eyes = np.full((len(table), 4), np.nan)
    for row, path in enumerate(table["path"]):
        if (eye_file := eye_files.get(_stem(path))) and not shrunk[table.index[row]]:
            places = re.findall(
                r"(?:left|right)_eye_coord\w+=[ \t]*(\d+)[ \t]+(\d+)", _text(folder, eye_file, faults)
            )
            if len(places) == 2:
                # Sorting by x holds whether the file's "left" is the person's or the viewer's.
                eyes[row] = np.ravel(sorted(np.array(places, int).tolist(), reverse=True))
    reason = "outside the paper's subset" if in_paper.any() else "of another size or release"
    return Catalogue(_with_eyes(table, eyes), _rest(fields, table, reason), "feret", (80, 80))


def _feret_repack(fields: pd.DataFrame, folder: Folder, faults: Faults) -> Catalogue:
    conditions = fields["shot"].astype(int).map(dict(enumerate(_FERET_YAWS, start=1)))
    table = fields[["path"]].assign(
        person=fields["person"].str.zfill(3), condition=conditions, yaw=conditions.map(_FERET_YAWS)
    )
    note = "A third party's repack, not the official release. Conditions are model-labelled."
    return Catalogue(table, [note], "feret")


def _ar(fields: pd.DataFrame, folder: Folder, faults: Faults) -> Catalogue:
    # Men and women reuse numbers, so the letter stays in the name.
    table = fields.assign(person=fields["person"].str.lower(), shot=fields["shot"].astype(int))
    table = _ar_conditions(_whole_people(table, "shot", 26))
    return Catalogue(table, _rest(fields, table), "ar", (100, 80))


def _ar_repack(fields: pd.DataFrame, folder: Folder, faults: Faults) -> Catalogue:
    note = "A third party's repack of whole heads, not aligned by the eyes."
    return Catalogue(_ar_conditions(fields), [note], "ar")


def _ar_conditions(fields: pd.DataFrame) -> pd.DataFrame:
    day, shot = divmod(fields["shot"].astype(int) - 1, 13)
    occlusions = np.repeat(["none", "sunglasses", "scarf"], [7, 3, 3])
    return fields[["path", "person"]].assign(condition=shot + 1, day=day + 1, occlusion=occlusions[shot])


def _yale(fields: pd.DataFrame, folder: Folder, faults: Faults) -> Catalogue:
    numbers = {column: pd.to_numeric(fields[column]) for column in ("pose", "azimuth", "elevation")}
    table = fields[["path"]].assign(
        person="yaleB" + fields["person"], condition=fields["condition"], **numbers
    )
    table = table.sort_values("path")
    crop_files = _companions(folder, ".crop")
    if not crop_files and not table["pose"].any():
        ambient = table["azimuth"].isna()
        notes = ["The cropped Extended Yale B or a repack: frontal only, a stand-in for the paper's set."]
        notes += left_out(table["path"][ambient].tolist(), "of ambient light")
        return Catalogue(table[~ambient].astype({"azimuth": int, "elevation": int}), notes, "yaleb")
    original = table["person"] <= "yaleB10"
    notes = [] if original.any() else ["Extended Yale B: a stand-in for the paper's 10 people."]
    table = table[original] if original.any() else table
    eyes: dict[str, Floats] = {}
    for stem, info_file in _companions(folder, ".info").items():
        if stem in crop_files:
            eyes |= _yale_eyes(folder, info_file, crop_files[stem], faults)
    places = np.array([eyes.get(_stem(path), np.full(4, np.nan)) for path in table["path"]])
    return Catalogue(_with_eyes(table, places), notes + _rest(fields, table), "yaleb", (120, 160))


def _yale_eyes(folder: Folder, info_file: str, crop_file: str, faults: Faults) -> dict[str, Floats]:
    """The eyes (4,) of each image that a .info file lists, from the .crop file beside it."""
    stems = [_stem(name) for name in _text(folder, info_file, faults).split()]
    numbers = np.array(re.findall(r"-?\d+(?:\.\d+)?", _text(folder, crop_file, faults)), dtype=float)
    if len(numbers) == 6 * len(stems):
        first, second, _mouths = numbers.reshape(3, -1, 2)
        # Sorting by x holds whether the file's "left" is the person's or the viewer's.
        eyes = np.where(first[:, :1] > second[:, :1], np.hstack([first, second]), np.hstack([second, first]))
    elif len(numbers) == 2 * len(stems):
        # Turned heads have only a centre. These eyes make the crop a fixed window around it.
        offsets = target_eyes(_YALE_WINDOW) - (np.array(_YALE_WINDOW[::-1]) - 1) / 2
        eyes = (numbers.reshape(-1, 1, 2) + offsets).reshape(-1, 4)
    else:
        faults.add("Not one or three places for each image in the .info file. Replace them.", [crop_file])
        return {}
    return dict(zip(stems, eyes, strict=True))


def _pointing(fields: pd.DataFrame, folder: Folder, faults: Faults) -> Catalogue:
    # The download's folder Front repeats the frontal pictures.
    kept = fields[~fields["path"].str.contains(r"(?:^|/)Front/")]
    table = (kept if len(kept) else fields).astype({"series": int, "pitch": int, "yaw": int})
    # In its names a negative yaw faces the picture's right, where FERET's and KDEF's faces the left.
    table = table.assign(yaw=-table["yaw"])
    box_files = _companions(folder, ".txt")
    notes = [
        "Credit: Gourier, Hall and Crowley (2004).",
        *_rest(fields, table, "that repeat the frontal ones"),
    ]
    if not table["path"].map(_stem).isin(box_files).any():
        return Catalogue(table, [*notes, "There are no .txt files with the face boxes."], "pointing04")
    boxes = np.full((len(table), 4), np.nan)
    for row, path in enumerate(table["path"]):
        text = _text(folder, box_files[_stem(path)], faults) if _stem(path) in box_files else ""
        if numbers := re.search(r"\s(\d+)\s+(\d+)\s+(\d+)\s+(\d+)\s*$", text):
            x, y, width, height = map(int, numbers.groups())
            boxes[row] = x - width // 2, y - height // 2, width, height
    unboxed = np.isnan(boxes[:, 0])
    faults.add(
        "No .txt file that ends with the face box. Restore it, or exclude them.", table["path"][unboxed]
    )
    table[BOX_COLUMNS] = boxes
    return Catalogue(table[~unboxed], notes, "pointing04")


def _orl(stems: pd.Series) -> Catalogue | None:
    table = stems.str.extract(r"(?:^|/)(?P<person>s\d+)/(?P<shot>\d+)$").reset_index()
    official = [f"s{person}/{shot}" for person in range(1, 41) for shot in range(1, 11)]
    if (table["person"] + "/" + table["shot"]).tolist() != official:
        return None
    if not table["path"].str.lower().str.endswith(".pgm").all():
        return None
    return Catalogue(table.astype({"shot": int}), [ORL_NOTE], "orl")


def _whole_people(table: pd.DataFrame, column: str, count: int) -> pd.DataFrame:
    """The people who have all `count` values of a column. If nobody has, it is a sample: keep it."""
    whole = table.groupby("person")[column].transform("nunique") == count
    return table[whole] if whole.any() else table


def _rest(fields: pd.DataFrame, kept: pd.DataFrame, reason: str = "outside the paper's subset") -> list[str]:
    return left_out(fields["path"].drop(kept.index).tolist(), reason)


def _with_eyes(table: pd.DataFrame, eyes: Floats) -> pd.DataFrame:
    return table.assign(**dict(zip(EYE_COLUMNS, eyes.T, strict=True))) if np.isfinite(eyes).any() else table


def _companions(folder: Folder, suffix: str) -> dict[str, str]:
    return {_stem(name): name for name in folder.names() if COMPRESSED.sub("", name).lower().endswith(suffix)}


def _stem(path: str) -> str:
    return path.rpartition("/")[2].partition(".")[0].lower()


def _text(folder: Folder, name: str, faults: Faults) -> str:
    try:
        return folder.read(name).decode("latin-1")
    except Fault as fault:
        faults.add(fault, [name])
        return ""
