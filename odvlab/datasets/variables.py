"""The variables in NumPy's .npz and .npy files and in MATLAB's .mat, v5 and v7.3."""

import math
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import h5py
import numpy as np
import scipy.io
from numpy.typing import NDArray

from odvlab.datasets.folders import check_unpacked_size, open_zip
from odvlab.machine import require_memory

Variables = dict[str, NDArray[Any]]

_DAMAGE = (OSError, ValueError, TypeError, EOFError, IndexError, zlib.error, zipfile.BadZipFile)
_NO_ARRAY = np.empty(0, object)


def read_variables(path: str | Path) -> Variables:
    """Read the variables of an array file, without running any code that it holds.

    Parameters
    ----------
    path : str or Path
        A .mat, .npz or .npy file. A .npy file is "images", and the vectors in the .npy files beside it are
        called by their files' names, less its own: "target" for faces_target.npy beside faces.npy.

    Returns
    -------
    dict of ndarray
        A struct's fields are "struct.field". Cells are stacked along a last axis, in MATLAB's order. What is no
        array of numbers or text, such as a sparse matrix or a pickle, is an empty array of type object.
    """
    path = Path(path)
    return {".mat": _mat_variables, ".npy": _npy_variables}.get(path.suffix.lower(), _npz_variables)(path)


@contextmanager
def _whole(path: Path) -> Iterator[None]:
    try:
        yield
    except (*_DAMAGE, scipy.io.matlab.MatReadError) as error:
        raise ValueError(
            f"{path} is cut short, or not a {path.suffix} file of plain arrays ({error}). Get a whole copy."
        ) from error


def _npz_variables(path: Path) -> Variables:
    with open_zip(path) as archive:
        require_memory(sum(entry.file_size for entry in archive.infolist()), f"Loading {path}")
    with _whole(path), np.load(path, allow_pickle=False) as arrays:
        variables = dict.fromkeys(arrays, _NO_ARRAY)
        for name in arrays:
            with suppress(ValueError):  # A pickle.
                variables[name] = np.asarray(arrays[name])
    return variables


def _npy_variables(path: Path) -> Variables:
    require_memory(path.stat().st_size, f"Loading {path}")
    with _whole(path):
        variables = {"images": np.load(path, allow_pickle=False)}
    beside = sorted(set(path.parent.glob("*.npy")) - {path})
    for other in [other for other in beside if other.stem.startswith(f"{path.stem}_")] or beside:
        with suppress(*_DAMAGE):
            if (vector := np.load(other, mmap_mode="r")).squeeze().ndim == 1:
                variables.setdefault(other.stem.removeprefix(f"{path.stem}_"), np.array(vector))
    return variables


def _mat_variables(path: Path) -> Variables:
    recent, shapes = h5py.is_hdf5(path), []
    with _whole(path), suppress(TypeError):  # SciPy cannot measure MATLAB's objects, such as tables.
        if recent:
            with h5py.File(path) as file:
                file.visititems(lambda _, item: shapes.append(getattr(item, "shape", ())))
        else:
            shapes = [shape for _, shape, kind in scipy.io.whosmat(path) if kind not in ("sparse", "logical")]
    size = 8 * sum(math.prod(shape) for shape in shapes)
    check_unpacked_size(size, path)
    require_memory(size, f"Loading {path}")
    with _whole(path):
        if recent:
            with h5py.File(path) as file:
                return _arrays(dict(_flattened(file)))
        arrays = scipy.io.loadmat(path)
        if "" in arrays:  # What SciPy may make of the empty header of a cut v7.3 file.
            raise ValueError("a variable has no name")
        return _arrays(dict(_flattened(arrays)))


def _flattened(items: Any, prefix: str = "") -> Iterator[tuple[str, Any]]:
    for name, item in items.items():
        if name.startswith(("__", "#")):
            continue
        if isinstance(item, h5py.Group) and "MATLAB_sparse" not in item.attrs:
            yield from _flattened(item, f"{prefix}{name}.")
        elif type(item) is np.ndarray and item.dtype.names and item.size == 1:
            yield from _flattened(dict(zip(item.dtype.names, item.item(), strict=True)), f"{prefix}{name}.")
        else:
            yield prefix + name, item


def _arrays(items: dict[str, Any]) -> Variables:
    """MATLAB's variables. A grid of labels that lies across a grid of pictures is turned to match it."""
    variables = {name: _array(item) for name, item in items.items()}
    shapes = {name: getattr(item, "shape", ()) for name, item in items.items()}
    picture_grids = {shape for name, shape in shapes.items() if variables[name].ndim > len(shape) == 2}
    for name, shape in shapes.items():
        lies_across = shape[::-1] in picture_grids and shape not in picture_grids
        if lies_across and min(shape) > 1 and variables[name].size == math.prod(shape):
            in_matlab = shape[::-1] if isinstance(items[name], h5py.Dataset) else shape
            variables[name] = variables[name].reshape(in_matlab, order="F").ravel()
    return variables


def _array(item: Any) -> NDArray[Any]:
    if isinstance(item, h5py.Dataset) and "MATLAB_object_decode" not in item.attrs:
        # HDF5 lists the axes in the reverse of MATLAB's order.
        array = np.empty(0) if item.attrs.get("MATLAB_empty") else np.asarray(item).T
        if h5py.check_ref_dtype(item.dtype):
            return _from_cells([_array(item.file[reference]) for reference in array.ravel("F")])
        if item.attrs.get("MATLAB_class") == b"char" and array.ndim == 2:
            array = np.array([row.astype("<u2").tobytes().decode("utf-16-le") for row in array])
        item = array
    if type(item) is not np.ndarray or item.dtype.names:
        return _NO_ARRAY
    if item.dtype == object:
        return _from_cells([_array(cell) for cell in item.ravel("F")])
    # MATLAB pads the rows of a char matrix with spaces.
    return np.char.rstrip(item) if item.dtype.kind == "U" else item


def _from_cells(cells: list[NDArray[Any]]) -> NDArray[Any]:
    if not cells or any(cell.dtype == object for cell in cells):
        return _NO_ARRAY
    if all(cell.size <= 1 for cell in cells):  # A column of labels, perhaps with gaps.
        gap = "" if any(cell.dtype.kind == "U" and cell.size for cell in cells) else np.nan
        return np.array([cell.item() if cell.size else gap for cell in cells])
    return np.stack(cells, axis=-1) if len({cell.shape for cell in cells}) == 1 else _NO_ARRAY
