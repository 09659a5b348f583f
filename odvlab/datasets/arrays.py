"""Faces stored as arrays, in a .mat, .npz or .npy file."""

import json
import math
from dataclasses import replace
from difflib import SequenceMatcher
from pathlib import Path
from typing import Any, Literal

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from odvlab.datasets.copies import remember_copies
from odvlab.datasets.faceset import SAVED_COPIES, SAVED_PREPARATION, FaceSet, preparation_of
from odvlab.datasets.faults import listed
from odvlab.datasets.pictures import LUMA, Size
from odvlab.datasets.variables import Variables, read_variables
from odvlab.machine import require_memory
from odvlab.pixels import flattened_shape, neighbour_correlations

_IMAGES = ("images", "features", "fea", "all_data", "x", "data", "faces")
_PEOPLE = ("people", "person", "gnd", "all_label", "y", "labels", "label", "target")
_SIDES = (("rows", "cols"), ("height", "width"), ("h", "w"))


def read_arrays(path: Path, name: str, shape: Size | None, images: list[str], people: list[str]) -> FaceSet:
    """Read the faces in an array file.

    Parameters
    ----------
    path : Path
        The file.
    name : str
        The name to give the set.
    shape : tuple of int or None
        The (height, width) of one picture, if they are flattened, or (1, d) for features. By default the file
        or its data must tell.
    images, people : list of str
        The variables that hold them, or none for those with the usual names, or else for the only ones that
        fit. Several pairs are joined, and the column `part` says which each image is from.

    Returns
    -------
    FaceSet
    """
    variables = read_variables(path)
    is_asked, note = bool(images or people), ""
    images, people = images or _usual(variables, _IMAGES), people or _usual(variables, _PEOPLE)
    if not len(images) == len(people) > 0:
        if is_asked or not (pairs := _only_reading(variables)):
            raise _refusal("Cannot tell which variables are the images and the people.", variables, path)
        images, people = list(pairs), list(pairs.values())
        note = f"Images were read from {listed(images)}, and people from {listed(people)}."
    unused = {title: values for title, values in variables.items() if title not in images + people}
    parts = []
    for key, title in zip(images, people, strict=True):
        labels = variables.get(title, np.empty(0))
        # A grid of labels goes with a grid of cells, which is read down its columns.
        labels = labels.ravel("F") if path.suffix.lower() == ".mat" else labels.squeeze()
        if not (key in variables and _axes(variables[key], labels)):
            raise _refusal(f"{title} does not give one label for each image of {key}.", variables, path)
        parts.append(_faces(path, name, shape, key, variables[key], labels, dict(unused)))
    note = f"{note} {parts[0].note}".strip()
    if len(parts) == 1:
        return replace(parts[0], note=note)
    return FaceSet(
        [image for part in parts for image in part.images],
        [person for part in parts for person in part.people.tolist()],
        {"part": np.repeat(images, [len(part) for part in parts])},
        name,
        note,
    )


def _faces(
    path: Path,
    name: str,
    shape: Size | None,
    key: str,
    images: NDArray[Any],
    people: NDArray[Any],
    variables: Variables,
) -> FaceSet:
    matlab = path.suffix.lower() == ".mat"
    # MATLAB stacks images along the last axis, though its tables (`fea`) have them in rows.
    last_first = key == "all_data" or (matlab and images.ndim > 2)
    axes = _axes(images, people)[:: -1 if last_first else 1]
    require_memory(9 * images.size, f"Loading {path}")
    images, notes = np.moveaxis(images, axes[0], 0), [*map(str, variables.pop("note", np.empty(0)).flat)]
    if unread := [title for title, values in variables.items() if values.dtype == object]:
        notes.append(f"Left out what is no plain array ({listed(unread, most=3)}).")
    if more := [title for title, values in variables.items() if _is_like(values, images)]:
        notes.append(f"Left out {listed(more, most=3)}, which may hold more images.")
    if matlab and len(axes) == 2:
        notes.append(
            f"Images were taken along the {'last' if last_first else 'first'} axis, though both fit."
        )
    if images.ndim == 4 and images.shape[1] in (1, 3):  # PyTorch puts the colours first.
        images = np.moveaxis(images, 1, -1)
    if images.ndim == 4 and images.shape[-1] in (1, 3):
        grey = images[..., 0] if images.shape[-1] == 1 else images @ LUMA / LUMA.sum()
        # Whole numbers tell FaceSet the scale, however dark the pictures are.
        images = grey if images.dtype.kind == "f" else grey.round().astype(images.dtype)
    if images.ndim == 2 and key.lower() != "features":
        if shape := shape or _stated_shape(variables):
            images, note = _in_stated_shape(images, shape, matlab)
        else:
            images, note = _in_evident_shape(images, matlab, f"{key} in {path}")
        notes.append(note)
    listed_files, copy_groups = (
        variables.pop("files", np.empty(0)).squeeze(),
        variables.pop(SAVED_COPIES, None),
    )
    if SAVED_PREPARATION in variables:
        preparation = json.loads(str(variables.pop(SAVED_PREPARATION)))
    else:  # Version 0.1.0 saved none, but gave this column to every set that it had aligned.
        preparation = preparation_of("given eyes" if "meta.eyes_found" in variables else "stored", images)
    columns = {title.removeprefix("meta."): values.squeeze() for title, values in variables.items()}
    meta = pd.DataFrame({title: cells for title, cells in columns.items() if cells.shape == people.shape})
    # Labels often come as uint8, in which arithmetic would wrap around.
    people = people.astype(np.int64) if people.dtype.kind in "iu" else people
    people = np.char.decode(people, "utf-8") if people.dtype.kind == "S" else people
    files = listed_files if listed_files.shape == people.shape else None
    faces = FaceSet(
        images, people, meta.mask(meta == ""), name, " ".join(notes).strip(), files, None, preparation
    )
    if copy_groups is None:
        return faces
    if copy_groups.shape != people.shape:
        raise ValueError(f"{SAVED_COPIES} in {path} does not have one number for each image. Remove it.")
    return replace(faces, known_copies=remember_copies(faces.images, copy_groups))


def _usual(variables: Variables, names: tuple[str, ...]) -> list[str]:
    keys = {key.lower(): key for key, values in variables.items() if values.size > 1}
    return [keys[name] for name in names if name in keys][:1]


def _axes(images: NDArray[Any], labels: NDArray[Any]) -> list[int]:
    """Those of the first and last axis along which there is an image for each label."""
    if images.squeeze().ndim < 2 or labels.squeeze().ndim != 1:
        return []
    return [axis for axis in (0, -1) if images.shape[axis] == labels.size]


def _is_like(values: NDArray[Any], images: NDArray[Any]) -> bool:
    """Whether an array is another stack of images like those in `images` (n, ...)."""
    return images.shape[1:] in (values.shape[1:], values.shape[:-1]) and values.squeeze().ndim > 1


def _pairs(variables: Variables) -> list[tuple[str, str]]:
    """Each array with each vector that could label it: the largest first, and then the most alike in name."""
    pairs = [
        (key, title) for key in variables for title in variables if _axes(variables[key], variables[title])
    ]
    return sorted(pairs, key=lambda pair: (-variables[pair[0]].size, -SequenceMatcher(None, *pair).ratio()))


def _only_reading(variables: Variables) -> dict[str, str]:
    """The labels' variable by that of the images, or nothing unless the file can be read in just one way."""
    pairs = _pairs(variables)
    # A variable that cannot be read may be the one with the people.
    if not pairs or any(values.dtype == object for values in variables.values()):
        return {}
    keys, titles = zip(*pairs, strict=True)
    lengths = {variables[key].size // variables[title].size for key, title in pairs}
    labels = [label for title in titles for label in variables[title].flat]
    # Labels that never recur only number the images.
    fits = len(set(keys)) == len(set(titles)) == len(pairs) and len(set(labels)) < len(labels)
    return dict(pairs) if fits and len(lengths) == 1 else {}


def _refusal(cause: str, variables: Variables, path: Path) -> ValueError:
    """An error that lists what a file holds, and shows how to make faces of it."""
    held = (
        f"{key} {'(no plain array)' if each.dtype == object else each.shape}"
        for key, each in variables.items()
    )
    lines = [f"{cause} {path} holds {listed(held, most=30) or 'nothing'}."]
    by_size = sorted(variables, key=lambda key: -variables[key].size)
    pairs = _pairs(variables)
    offers = [f"images={key!r}, people={labels!r}" for key, labels in pairs[:6]]
    likeliest: dict[str, str] = {}
    for key, labels in pairs:
        likeliest.setdefault(key, labels)
    if len(likeliest) == len(set(likeliest.values())) > 1:
        offers.insert(0, f"images={list(likeliest)!r}, people={list(likeliest.values())!r}")
    if offers:
        lines += ["Name them (--images and --people in a command):", *(f"    {offer}" for offer in offers)]
    if {"trainIdx", "testIdx"} <= variables.keys():
        lines.append("For its split, use odvlab.evaluation.protocols.read_splits.")
    reading = f"import odvlab.datasets.variables as files, odvlab; held = files.read_variables({str(path)!r})"
    if path.suffix.lower() == ".npz" and any(each.dtype == object for each in variables.values()):
        reading = (
            f"import numpy, odvlab; held = numpy.load({str(path)!r}, allow_pickle=True)  # If you trust it."
        )
    key, labels = pairs[0] if pairs else [*(by_size or ["images"]), "people"][:2]
    last = pairs and 0 not in _axes(variables[key], variables[labels])
    turn = f".transpose{(-1, *range(variables[key].ndim - 1))}" if last else ""
    lines += [
        "Or adapt these lines. They need pictures (n, height, width) or features (n, d), and n people:",
        f"    {reading}",
        f"    faces = odvlab.FaceSet(held[{key!r}]{turn}, held[{labels!r}].ravel())",
    ]
    return ValueError("\n".join(lines))


def _stated_shape(variables: Variables) -> Size | None:
    for sides in _SIDES:
        if all(side in variables and variables[side].size == 1 for side in sides):
            return int(variables[sides[0]].item()), int(variables[sides[1]].item())
    return None


def _in_stated_shape(rows: NDArray[Any], shape: Size, matlab: bool) -> tuple[NDArray[Any], str]:
    """Rows (n, d) as pictures of a shape, or as features if it is a line, and a note if the order is unusual."""
    if math.prod(shape) != rows.shape[1]:
        raise ValueError(f"Each image has {rows.shape[1]:,} values, which is not {shape[0]} x {shape[1]}.")
    if min(shape) == 1:
        return rows, ""
    # NumPy's rows may be saved in a .mat, and MATLAB's in a .npz. The wrong order would scramble each picture.
    is_foreign = shape[0] != shape[1] and flattened_shape(rows) == (shape if matlab else shape[::-1])
    order: Literal["C", "F"] = "F" if matlab != is_foreign else "C"
    note = f"The pixels run {'down the columns' if order == 'F' else 'along the rows'}, and were read so."
    return rows.reshape(len(rows), *shape, order=order), note if is_foreign else ""


def _in_evident_shape(rows: NDArray[Any], matlab: bool, source: str) -> tuple[NDArray[Any], str]:
    """Rows (n, d) as the pictures that they show to be, or else as features, and a note that says which."""
    if shape := flattened_shape(rows):
        height, width = shape[::-1] if matlab else shape
        note = f"Read as flattened pictures, which their pixels show to be {width} wide x {height} high."
        return rows.reshape(len(rows), height, width, order="F" if matlab else "C"), note
    length = rows.shape[1]
    side = math.isqrt(length)
    # Only numbers that could be the grey levels of square pictures leave a doubt.
    if side**2 == length and rows.dtype.kind in "biuf" and rows.min() >= 0 and not _unordered(rows):
        raise ValueError(
            f"Cannot tell whether {source} holds pictures or features: each image has {length:,} numbers. For "
            f"pictures give their height and width, such as shape=({side}, {side}) or --shape {side} {side}. "
            f'For features give shape=(1, {length}) or --shape 1 {length}, or call the array "features".'
        )
    return rows, "Read as features: give the shape of one picture if they are pixels."


def _unordered(rows: NDArray[Any]) -> bool:
    """Whether there are enough numbers to see that neighbours are unrelated, as in no picture."""
    return rows.shape[1] >= 64 and abs(neighbour_correlations(rows)[1]) < 0.25
