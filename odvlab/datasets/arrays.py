"""Faces stored as arrays: NumPy's .npz and MATLAB's .mat, v5 and v7.3."""

import json
import math
import zipfile
import zlib
from dataclasses import replace
from pathlib import Path
from typing import Any

import h5py
import numpy as np
import pandas as pd
import scipy.io
from numpy.typing import NDArray

from odvlab.datasets.copies import remember_copies
from odvlab.datasets.faceset import SAVED_COPIES, SAVED_PREPARATION, FaceSet, preparation_of
from odvlab.datasets.faults import listed
from odvlab.datasets.folders import check_unpacked_size, open_zip
from odvlab.datasets.pictures import LUMA, Size
from odvlab.machine import require_memory
from odvlab.pixels import flattened_shape, neighbour_correlations

Variables = dict[str, NDArray[Any]]

_IMAGES = ("images", "features", "fea", "all_data", "x", "data", "faces")
_PEOPLE = ("people", "person", "gnd", "all_label", "y", "labels", "label", "target")
_SIDES = (("rows", "cols"), ("height", "width"), ("h", "w"))
_DAMAGE = (
    OSError,
    ValueError,
    TypeError,
    EOFError,
    IndexError,
    zlib.error,
    zipfile.BadZipFile,
    scipy.io.matlab.MatReadError,
)


def read_arrays(path: Path, name: str, shape: Size | None) -> FaceSet:
    """Read the faces in a .npz or .mat file.

    Parameters
    ----------
    path : Path
        The file.
    name : str
        The name to give the set.
    shape : tuple of int or None
        The (height, width) of one picture, if they are flattened. By default the file or its data must tell.

    Returns
    -------
    FaceSet
    """
    matlab = path.suffix.lower() == ".mat"
    variables = _mat_variables(path) if matlab else _npz_variables(path)
    key, people_key = (_pick(variables, names, path) for names in (_IMAGES, _PEOPLE))
    images, people = variables.pop(key), variables.pop(people_key).squeeze()
    if people.ndim != 1:
        raise ValueError(f"{people_key} in {path} has shape {people.shape}. Give one label for each image.")
    # MATLAB stacks images along the last axis, though its tables (`fea`) have them in rows.
    last_first = key == "all_data" or (matlab and images.ndim > 2)
    axes = [axis for axis in ((-1, 0) if last_first else (0, -1)) if images.shape[axis] == len(people)]
    if not axes:
        raise ValueError(
            f"{path} has {len(people):,} labels, but {key} has shape {images.shape}. "
            "Give one label for each image, along the first or last axis."
        )
    require_memory(9 * images.size, f"Loading {path}")
    images, notes = np.moveaxis(images, axes[0], 0), [str(variables.pop("note", ""))]
    if matlab and len(axes) == 2:
        notes.append(
            f"Images were taken along the {'last' if last_first else 'first'} axis, though both fit."
        )
    if images.ndim == 4 and images.shape[-1] in (1, 3):
        grey = images[..., 0] if images.shape[-1] == 1 else images @ LUMA / LUMA.sum()
        # Whole numbers tell FaceSet the scale, however dark the pictures are.
        images = grey if images.dtype.kind == "f" else grey.round().astype(images.dtype)
    if images.ndim == 2 and key.lower() != "features":
        shape = shape or _stated_shape(variables)
        if shape is None:
            shape, note = _evident_shape(images, matlab, f"{key} in {path}")
            notes.append(note)
        images = images if shape is None else _unflattened(images, shape, matlab)
    files, copy_groups = variables.pop("files", None), variables.pop(SAVED_COPIES, None)
    if SAVED_PREPARATION in variables:
        preparation = json.loads(str(variables.pop(SAVED_PREPARATION)))
    else:  # Version 0.1.0 saved none, but gave this column to every set that it had aligned.
        preparation = preparation_of("given eyes" if "meta.eyes_found" in variables else "stored", images)
    columns = {title.removeprefix("meta."): values.squeeze() for title, values in variables.items()}
    meta = pd.DataFrame({title: cells for title, cells in columns.items() if cells.shape == people.shape})
    # Labels often come as uint8, in which arithmetic would wrap around.
    people = people.astype(np.int64) if people.dtype.kind in "iu" else people
    people = np.char.decode(people, "utf-8") if people.dtype.kind == "S" else people
    faces = FaceSet(
        images, people, meta.mask(meta == ""), name, " ".join(notes).strip(), files, None, preparation
    )
    if copy_groups is None:
        return faces
    if copy_groups.shape != people.shape:
        raise ValueError(f"{SAVED_COPIES} in {path} does not have one number for each image. Remove it.")
    return replace(faces, known_copies=remember_copies(faces.images, copy_groups))


def _pick(variables: Variables, names: tuple[str, ...], path: Path) -> str:
    keys = {key.lower(): key for key, values in variables.items() if values.size > 1}
    for name in names:
        if name in keys:
            return keys[name]
    raise ValueError(
        f"{path} needs an array called one of {', '.join(names)}, but it holds "
        f"{listed(f'{key} {values.shape}' for key, values in variables.items()) or 'none'}. Rename one."
    )


def _stated_shape(variables: Variables) -> Size | None:
    for sides in _SIDES:
        if all(side in variables and variables[side].size == 1 for side in sides):
            return int(variables[sides[0]].item()), int(variables[sides[1]].item())
    return None


def _evident_shape(rows: NDArray[Any], matlab: bool, source: str) -> tuple[Size | None, str]:
    """The shape of the pictures in rows (n, d), or None if they are features, and a note that says which."""
    if shape := flattened_shape(rows):
        height, width = shape[::-1] if matlab else shape
        note = f"Read as flattened pictures, which their pixels show to be {width} wide x {height} high."
        return (height, width), note
    length = rows.shape[1]
    side = math.isqrt(length)
    # Only numbers that could be the grey levels of square pictures leave a doubt.
    if side**2 == length and rows.dtype.kind in "biuf" and rows.min() >= 0 and not _unordered(rows):
        raise ValueError(
            f"Cannot tell whether {source} holds pictures or features: each image has {length:,} numbers. For "
            f"pictures give their height and width, such as shape=({side}, {side}) or --shape {side} {side}. "
            'For features call the array "features".'
        )
    return None, "Read as features: give the shape of one picture if they are pixels."


def _unordered(rows: NDArray[Any]) -> bool:
    """Whether there are enough numbers to see that neighbours are unrelated, as in no picture."""
    return rows.shape[1] >= 64 and abs(neighbour_correlations(rows)[1]) < 0.25


def _unflattened(rows: NDArray[Any], shape: Size, matlab: bool) -> NDArray[Any]:
    if math.prod(shape) != rows.shape[1]:
        raise ValueError(f"Each image has {rows.shape[1]:,} values, which is not {shape[0]} x {shape[1]}.")
    return rows.reshape(len(rows), *shape, order="F" if matlab else "C")


def _npz_variables(path: Path) -> Variables:
    with open_zip(path) as archive:
        require_memory(sum(entry.file_size for entry in archive.infolist()), f"Loading {path}")
    try:
        with np.load(path, allow_pickle=False) as arrays:
            return {name: np.asarray(values) for name, values in arrays.items()}
    except _DAMAGE as error:
        raise ValueError(
            f"Cannot read {path}: {error}. Save plain arrays of numbers or text, as np.array(names, str)."
        ) from error


def _mat_variables(path: Path) -> Variables:
    recent = h5py.is_hdf5(path)
    try:
        shapes = _hdf5_shapes(path) if recent else [shape for _, shape, _ in scipy.io.whosmat(path)]
    except _DAMAGE as error:
        raise _damaged(path, error) from error
    size = 8 * sum(math.prod(shape) for shape in shapes)
    check_unpacked_size(size, path)
    require_memory(size, f"Loading {path}")
    try:
        if recent:
            with h5py.File(path) as file:
                arrays = {name: item for name, item in file.items() if isinstance(item, h5py.Dataset)}
                return {name: _from_hdf5(item) for name, item in arrays.items()}
        arrays = scipy.io.loadmat(path)
        if "" in arrays:  # What SciPy may make of the empty header of a cut v7.3 file.
            raise ValueError("a variable has no name")
        return {name: _from_v5(item) for name, item in arrays.items() if isinstance(item, np.ndarray)}
    except _DAMAGE as error:
        raise _damaged(path, error) from error


def _damaged(path: Path, error: Exception) -> ValueError:
    return ValueError(f"{path} is cut short, or not a .mat file of plain arrays ({error}). Get a whole copy.")


def _hdf5_shapes(path: Path) -> list[tuple[int, ...]]:
    with h5py.File(path) as file:
        items = [*file.values(), *file.get("#refs#", {}).values()]
        return [item.shape for item in items if isinstance(item, h5py.Dataset)]


def _from_v5(array: NDArray[Any]) -> NDArray[Any]:
    if array.dtype == object:
        return _from_cells([_from_v5(np.asarray(cell)) for cell in array.flat])
    # MATLAB pads the rows of a char matrix with spaces.
    return np.char.rstrip(array) if array.dtype.kind == "U" else array


def _from_hdf5(item: h5py.Dataset) -> NDArray[Any]:
    # HDF5 lists the axes in the reverse of MATLAB's order.
    array = np.asarray(item).T
    if h5py.check_ref_dtype(item.dtype):
        return _from_cells([_from_hdf5(item.file[reference]) for reference in array.flat])
    if item.attrs.get("MATLAB_class") == b"char" and array.ndim == 2:
        return np.array([row.astype("<u2").tobytes().decode("utf-16-le").rstrip() for row in array])
    return array


def _from_cells(cells: list[NDArray[Any]]) -> NDArray[Any]:
    """Cells stacked along a last axis, or an empty array if they differ in shape."""
    return np.stack(cells, axis=-1) if len({cell.shape for cell in cells}) == 1 else np.empty(0)
