"""Fitted models on disk, without pickle.

A model file is a NumPy .npz archive. Its member `model` is JSON: the format's name and version, and the model
as a tree whose arrays are the other members. Loading builds only odvlab's own classes and `Pipeline`.
"""

from __future__ import annotations

import json
import zipfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import check_is_fitted

from odvlab.files import replacing
from odvlab.linalg import Spectrum
from odvlab.methods.apca.estimator import APCA
from odvlab.methods.apca.merged import MergedAPCA
from odvlab.methods.apca.warp import Warp as APCAWarp
from odvlab.methods.decisions import Thresholds
from odvlab.methods.gradients.alignment import Aligner
from odvlab.methods.gradients.descriptors import PatchWarp
from odvlab.methods.gradients.features import LocalGradients
from odvlab.methods.gradients.patches import MatchedPatches
from odvlab.methods.gradients.subspaces import Subspaces
from odvlab.methods.gradients.subspaces import Warp as PartWarp
from odvlab.methods.gradients.warped import WarpedODV
from odvlab.methods.kernel import KernelEigenfaces, KernelFisherfaces
from odvlab.methods.laplacian import Laplacianfaces
from odvlab.methods.linear import MLDA, PRM, Eigenfaces, Fisherfaces
from odvlab.methods.migration import from_version_1
from odvlab.methods.odv.estimator import ODV
from odvlab.methods.odv.solver import PersonVectors
from odvlab.methods.pipeline import FacePipeline, Faces, as_face_pipeline
from odvlab.methods.preprocessing import BlankFace, EqualizeHistogram, TanTriggs, UnitLength
from odvlab.methods.regression import CRC, LRC

FORMAT = "odvlab model"
FORMAT_VERSION = 2

# The names in a file. They belong to the format, and stay as they are when a class moves.
_CLASSES: dict[str, type] = {
    "Pipeline": FacePipeline,
    "odvlab.linalg:Spectrum": Spectrum,
    "odvlab.methods.apca:APCA": APCA,
    "odvlab.methods.apca_warp:Warp": APCAWarp,
    "odvlab.methods.decisions:Thresholds": Thresholds,
    "odvlab.methods.features:LocalGradients": LocalGradients,
    "odvlab.methods.kernel:KernelEigenfaces": KernelEigenfaces,
    "odvlab.methods.kernel:KernelFisherfaces": KernelFisherfaces,
    "odvlab.methods.laplacian:Laplacianfaces": Laplacianfaces,
    "odvlab.methods.linear:Eigenfaces": Eigenfaces,
    "odvlab.methods.linear:Fisherfaces": Fisherfaces,
    "odvlab.methods.linear:MLDA": MLDA,
    "odvlab.methods.linear:PRM": PRM,
    "odvlab.methods.merged_apca:MergedAPCA": MergedAPCA,
    "odvlab.methods.odv:ODV": ODV,
    "odvlab.methods.odv_solver:PersonVectors": PersonVectors,
    "odvlab.methods.patches:MatchedPatches": MatchedPatches,
    "odvlab.methods.patches:PatchWarp": PatchWarp,
    "odvlab.methods.preprocessing:BlankFace": BlankFace,
    "odvlab.methods.preprocessing:EqualizeHistogram": EqualizeHistogram,
    "odvlab.methods.preprocessing:TanTriggs": TanTriggs,
    "odvlab.methods.preprocessing:UnitLength": UnitLength,
    "odvlab.methods.regression:CRC": CRC,
    "odvlab.methods.regression:LRC": LRC,
    "odvlab.methods.warped:WarpedODV": WarpedODV,
    "odvlab.methods.warped_alignment:Aligner": Aligner,
    "odvlab.methods.warped_subspaces:Subspaces": Subspaces,
    "odvlab.methods.warped_subspaces:Warp": PartWarp,
}
_NAMES = {kind: name for name, kind in _CLASSES.items()} | {Pipeline: "Pipeline"}


def save_model(model: BaseEstimator, path: str | Path, faces: Faces | None = None) -> None:
    """Write a fitted method, or a `Pipeline` of odvlab's steps, with its gallery, names and thresholds.

    The file appears whole or not at all, and only its owner can read it: faces can be rebuilt from it.

    Parameters
    ----------
    model : estimator
        A fitted recogniser, or a pipeline of odvlab's steps.
    path : str or Path
        The file to write, in a folder that exists. It holds no pickle.
    faces : FaceSet, optional
        The set that the enrolled pictures came from. The file then records how they were aligned and resized,
        so that `name_pictures` can prepare new ones alike. A model that was loaded keeps what its file said.

    Examples
    --------
    >>> import tempfile, odvlab
    >>> faces = odvlab.load_faces("orl").resized(28, 23)
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     save_model(odvlab.Eigenfaces(10).fit(faces.images, faces.people), f"{folder}/people.odv", faces)
    ...     load_model(f"{folder}/people.odv").preparation_["size"]
    [28, 23]
    """
    check_is_fitted(model)
    arrays: dict[str, NDArray[Any]] = {}
    header = {"format": FORMAT, "version": FORMAT_VERSION, "model": _pack(model, arrays)}
    if faces is not None:
        header["preparation"] = _pack(as_face_pipeline(model)._preparation_of(faces), arrays)
    members: dict[str, Any] = {"model": np.frombuffer(json.dumps(header).encode(), np.uint8), **arrays}
    with replacing(path, private=True) as file:
        np.savez(file, **members)


def load_model(path: str | Path) -> Any:
    """Read a model that `save_model` wrote, in this or an earlier release. No code in the file is run.

    Parameters
    ----------
    path : str or Path
        The file to read.

    Returns
    -------
    estimator
        The fitted model. A pipeline comes back as a `FacePipeline`: a scikit-learn `Pipeline` that can also
        enrol, remove, calibrate, verify, identify and list candidates.

    Raises
    ------
    ValueError
        If the file is damaged, is no model, or comes from a newer release.

    Examples
    --------
    >>> import tempfile, odvlab
    >>> faces = odvlab.load_faces("orl").resized(28, 23)
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     save_model(odvlab.LRC().fit(faces.images, faces.people), f"{folder}/people.odv")
    ...     load_model(f"{folder}/people.odv").score(faces.images, faces.people)
    1.0
    """
    with Path(path).expanduser().open("rb") as file:
        try:
            with np.lib.npyio.NpzFile(file, allow_pickle=False) as archive:
                arrays = dict(archive)
            header = json.loads(arrays["model"].tobytes())
            if header["format"] != FORMAT:
                raise KeyError(FORMAT)
            if header["version"] <= FORMAT_VERSION:
                model = _unpack(header["model"], arrays)
                if header["version"] == 1:
                    from_version_1(model)
                if "preparation" in header:
                    model.preparation_ = _unpack(header["preparation"], arrays)
                return model
        except (zipfile.BadZipFile, EOFError, OSError, NotImplementedError) as error:
            raise ValueError(f"{path} is cut short, damaged or not an odvlab model ({error}).") from error
        except (LookupError, ValueError, TypeError, AttributeError, ImportError) as error:
            raise ValueError(f"{path} is not a model that save_model wrote ({error!r}).") from error
    raise ValueError(
        f"{path} has format version {header['version']}, but this odvlab reads up to {FORMAT_VERSION}. Upgrade odvlab."
    )


def _pack(value: Any, arrays: dict[str, NDArray[Any]]) -> Any:
    if isinstance(value, np.generic):
        return {"scalar": _pack(np.array(value), arrays)}
    if value is None or isinstance(value, bool | int | float | str):
        return value
    if isinstance(value, np.ndarray):
        if value.dtype == object:
            return {"objects": _pack(value.tolist(), arrays)}
        # An array that several attributes share is stored once, and shared again on loading.
        name = next((name for name, stored in arrays.items() if stored is value), f"array_{len(arrays)}")
        arrays[name] = value
        return {"array": name}
    if type(value) in (list, tuple):
        return {type(value).__name__: [_pack(item, arrays) for item in value]}
    if type(value) is range:
        return {"range": [value.start, value.stop, value.step]}
    if type(value) is dict:
        return {"dict": _pack(list(value.items()), arrays)}
    if type(value) not in _NAMES:
        raise ValueError(
            f"Cannot save a {type(value).__name__} without pickle. Only odvlab's methods and preprocessing "
            "steps, alone or in a Pipeline, can be saved."
        )
    state = value._asdict() if hasattr(value, "_asdict") else vars(value)
    return {
        "class": _NAMES[type(value)],
        "state": {name: _pack(item, arrays) for name, item in state.items()},
    }


def _unpack(node: Any, arrays: Mapping[str, NDArray[Any]]) -> Any:
    match node:
        case {"array": name}:
            return arrays[name]
        case {"scalar": array}:
            return _unpack(array, arrays)[()]
        case {"objects": items}:
            return np.array(_unpack(items, arrays), dtype=object)
        case {"list": items}:
            return [_unpack(item, arrays) for item in items]
        case {"tuple": items}:
            return tuple(_unpack(item, arrays) for item in items)
        case {"range": bounds}:
            return range(*bounds)
        case {"dict": items}:
            return dict(_unpack(items, arrays))
        case {"class": name, "state": state}:
            return _build(_find_class(name), {field: _unpack(item, arrays) for field, item in state.items()})
    return node


def _find_class(name: str) -> type:
    if name not in _CLASSES:
        raise ValueError(f"{name} is not one of odvlab's methods")
    return _CLASSES[name]


def _build(kind: type, state: dict[str, Any]) -> Any:
    if not issubclass(kind, BaseEstimator):
        return kind(**state)
    estimator: Any = FacePipeline([]) if kind is FacePipeline else kind()
    vars(estimator).update(state)
    return estimator
