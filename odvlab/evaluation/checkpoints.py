"""Finished trials on disk, each under a hash of the code, data and parameters that made it."""

from __future__ import annotations

import hashlib
import io
import pickle
import zipfile
from pathlib import Path
from typing import Any

import joblib
import numpy as np

from odvlab.evaluation.outcomes import Measurement
from odvlab.evaluation.trials import Trial
from odvlab.files import replacing
from odvlab.resources import versions

_PACKAGE = Path(__file__).parents[1]
# The code whose version goes into the hash. A change in any other could go unnoticed.
_VERSIONED = {"odvlab", "numpy", "scipy", "sklearn", "pandas", "builtins", "copyreg", "collections"}


def code_hash() -> str:
    """A hash of the part of odvlab's source that can change a number."""
    digest = hashlib.sha256()
    for path in sorted(_PACKAGE.rglob("*.py")):
        if (name := path.relative_to(_PACKAGE)).parts[0] not in ("report", "reproduce", "commands"):
            digest.update(f"{name.as_posix()}\0{path.read_text(encoding='utf-8')}\0".encode())
    return digest.hexdigest()


# After an edit, a running process mixes old modules with new files. Its results belong to neither version.
CODE_AT_IMPORT = code_hash()


class Checkpoints:
    """The kept measurements of some trials on one set of faces, as .npz files with no pickle.

    Parameters
    ----------
    folder : path
    fingerprint : str
        That of the faces.
    trials : list of Trial
        One that holds a user's own class or function gets no checkpoint.
    """

    def __init__(self, folder: str | Path, fingerprint: str, trials: list[Trial]) -> None:
        folder = Path(folder).expanduser()
        folder.mkdir(parents=True, exist_ok=True)
        shared = CODE_AT_IMPORT, code_hash(), versions(), fingerprint
        self._paths = {
            position: folder / f"{joblib.hash((shared, trial), 'sha1')}.checkpoint"
            for position, trial in enumerate(trials)
            if _is_all_versioned(trial)
        }

    def load(self) -> dict[int, list[Measurement]]:
        """The measurements found, by trial. A damaged file counts as missing."""
        found = {}
        for position, path in self._paths.items():
            rows: dict[str, Measurement] = {}
            try:
                with path.open("rb") as file, np.lib.npyio.NpzFile(file) as archive:
                    for member, array in archive.items():
                        row, name = member.split(".")
                        rows.setdefault(row, {})[name] = array.item() if array.ndim == 0 else array
            except (OSError, ValueError, EOFError, NotImplementedError, zipfile.BadZipFile):
                continue
            found[position] = list(rows.values())
        return found

    def save(self, position: int, rows: list[Measurement]) -> None:
        """Keep one trial's measurements, unless some failed and should be tried again."""
        if position in self._paths and not any("error" in row for row in rows):
            members = {f"{number}.{name}": row[name] for number, row in enumerate(rows) for name in row}
            with replacing(self._paths[position]) as file:
                np.savez(file, **members)


class _Inspector(pickle.Pickler):
    """Visits everything that a value holds, and stops at code whose version we do not know."""

    def reducer_override(self, value: Any) -> Any:
        module = getattr(value, "__module__", None) if callable(value) else None
        if module and module.partition(".")[0] not in _VERSIONED:
            raise pickle.PicklingError(module)
        return NotImplemented


def _is_all_versioned(trial: Trial) -> bool:
    try:
        _Inspector(io.BytesIO()).dump((trial.method.estimator, trial.corruptions))
    except Exception:  # An object that refuses to be pickled may raise anything.
        return False
    return True
