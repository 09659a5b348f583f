"""The loaders beside a plain Pillow loop or the library's own reader, and the audit beside a Gram matrix."""

import io
import zipfile
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import scipy.io
from PIL import Image

import odvlab
from benchmarks.timing import Ratio, best_time
from odvlab.datasets.audit import audit
from odvlab.datasets.faceset import FaceSet
from odvlab.linalg import Floats
from odvlab.reproduce.runs import find_databases

# The references label nothing and check nothing, so they are floors.
_NEAR_THE_FLOOR = 0.5


def run(data: Path | None) -> Iterator[Ratio]:
    with TemporaryDirectory() as scratch:
        orl = odvlab.load_faces("orl")
        sources = {"orl": _as_folder(orl, Path(scratch) / "orl")} | (find_databases(data) if data else {})
        for name, path in sources.items():
            faces = odvlab.load_faces(path)
            if path.is_dir() or path.suffix == ".zip":
                ours = best_time(partial(odvlab.load_faces, path))
                plain = best_time(partial(_pillow_loop, path, faces.files.tolist()))
                yield Ratio("load_faces", name, "a plain Pillow loop", ours, plain, _NEAR_THE_FLOOR)
            ours, gram = best_time(partial(_fresh_audit, faces)), best_time(partial(_all_pairs, faces), 1)
            yield Ratio("audit", name, "one correlation matrix", ours, gram, _NEAR_THE_FLOOR)

        path = Path(scratch) / "orl.mat"
        variables = {"images": np.moveaxis(_as_bytes(orl), 0, -1), "people": orl.people}
        scipy.io.savemat(path, variables, do_compression=True)
        ours = best_time(partial(odvlab.load_faces, path))
        plain = best_time(lambda: scipy.io.loadmat(path)["images"] / 255)
        yield Ratio("load_faces, .mat", "orl", "scipy.io.loadmat", ours, plain, _NEAR_THE_FLOOR)


def _as_bytes(faces: FaceSet) -> np.ndarray:
    return np.round(faces.images * 255).astype(np.uint8)


def _as_folder(faces: FaceSet, folder: Path) -> Path:
    for file, pixels in zip(faces.files, _as_bytes(faces), strict=True):
        (folder / file).parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(pixels).save((folder / file).with_suffix(".png"))
    return folder


def _pillow_loop(path: Path, names: list[str]) -> Floats:
    def stacked(files: Iterator[Path | io.BytesIO]) -> Floats:
        return np.array([np.asarray(Image.open(file).convert("L")) for file in files]) / 255

    if path.is_dir():
        return stacked(path / name for name in names)
    with zipfile.ZipFile(path) as archive:
        return stacked(io.BytesIO(archive.read(name)) for name in names)


def _fresh_audit(faces: FaceSet) -> None:
    audit(replace(faces))  # A new set, as each keeps its copy groups.


def _all_pairs(faces: FaceSet) -> None:
    rows = faces.images.reshape(len(faces), -1).astype(np.float32)
    np.nonzero(np.corrcoef(rows, dtype=np.float32) > 0.999)
