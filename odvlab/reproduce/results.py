"""Result tables on disk: fresh ones, our recorded ones and the papers' published ones.

A folder of results holds `<dataset>/<experiment>.<table>.csv` and, beside them, `<experiment>.json` with the
data's hash, the settings and the versions.
"""

from __future__ import annotations

import json
import re
from collections.abc import Callable
from functools import cached_property
from pathlib import Path
from typing import Any

import pandas as pd

from odvlab.datasets.databases import BUNDLED, DATABASES
from odvlab.datasets.faceset import FaceSet
from odvlab.files import OutputFolder
from odvlab.resources import bundled, versions

Tables = dict[str, pd.DataFrame]

# These differ from run to run, or cannot be written as text.
_NOT_KEPT = ["outcome", "fit_seconds", "predict_seconds"]
_LABELS = ["dataset", "data"]


class Results:
    """Keeps a notebook's tables, and sets them beside those that were recorded on the databases.

    A table is named "experiment.table", as in "recognition.summary". Each that comes back starts with two
    columns: `dataset`, such as "feret", and `data`, such as "FERET, recorded" or "ORL, live".

    Parameters
    ----------
    folder : path, optional
        Where to write. With None, nothing is written.
    faces : FaceSet
        Those that the tables are computed on. `run` takes its own.
    **settings
        Such as the seed. They are written beside the tables.

    Examples
    --------
    >>> import odvlab
    >>> faces = odvlab.load_faces("orl", size=(28, 23))
    >>> summary = odvlab.summarize(odvlab.compare(faces, odvlab.ODV()))
    >>> both = Results(faces=faces).beside_recorded("recognition.summary", summary)
    >>> both["data"].unique().tolist()[:2]
    ['ORL, live', 'FERET, recorded']
    """

    def __init__(
        self, folder: str | Path | None = None, faces: FaceSet | None = None, **settings: Any
    ) -> None:
        self.folder, self.faces, self.settings = folder, faces, settings
        self._kept: dict[str, dict[str, Any]] = {}

    def keep(self, name: str, table: pd.DataFrame, tolerance: float | None = None) -> pd.DataFrame:
        """Write a table if there is a folder, and return it with its labels.

        Parameters
        ----------
        name : str
        table : DataFrame
            A named index becomes columns. `compare`'s outcomes and times are left out.
        tolerance : float, optional
            How far `make check` lets a number move, where single precision makes the usual 1e-6 too strict.
        """
        experiment, part = _parts(name)
        table = table.reset_index(drop=not any(table.index.names))
        table = table.drop(columns=[*_NOT_KEPT, *_LABELS], errors="ignore").rename_axis(columns=None)
        dataset, title = _identify(self._faces)
        if self.folder is not None:
            described = self._kept.setdefault(experiment, {})
            described[part] = {"types": _column_types(table), "tolerance": tolerance}
            record = self._provenance | {"tables": described}
            files = {
                f"{dataset}/{name}.csv": table.to_csv(index=False, float_format="%.8g", lineterminator="\n"),
                f"{dataset}/{experiment}.json": json.dumps(record, indent=1, default=repr) + "\n",
            }
            output = OutputFolder(self.folder)
            earlier = (output.path / dataset).glob(f"{experiment}.*.csv")
            stale = [f"{dataset}/{path.name}" for path in earlier if path.suffixes[0][1:] not in described]
            output.write_all(files, stale)
        return _labelled(table, dataset, f"{title}, live")

    def beside_recorded(self, name: str, table: pd.DataFrame, tolerance: float | None = None) -> pd.DataFrame:
        """`keep` a table, and add the recorded rows of the databases that it was not computed on."""
        live = self.keep(name, table, tolerance)
        experiment, part = _parts(name)
        others = [database for database in DATABASES if database != _identify(self._faces)[0]]
        recorded = _recorded(experiment, others).get(part)
        return live if recorded is None else _stacked([live, recorded])

    def run(self, experiment: Callable[..., Tables], faces: FaceSet, **settings: Any) -> Tables:
        """`keep` each of the named tables that the function `experiment(faces, **settings)` returns."""
        results = Results(self.folder, faces, **settings)
        tables = experiment(faces, **settings)
        return {part: results.keep(f"{experiment.__name__}.{part}", table) for part, table in tables.items()}

    @property
    def _faces(self) -> FaceSet:
        if self.faces is None:
            raise ValueError("Say which faces the tables are from: Results(folder, faces).")
        return self.faces

    @cached_property
    def _provenance(self) -> dict[str, Any]:
        faces = self._faces
        return {
            "title": _identify(faces)[1],
            "stand_in": bool(faces.database and faces.database.stand_in),
            "data": repr(faces),
            "data_sha256": faces.fingerprint,
            "settings": self.settings,
            "versions": versions(),
        }


def load_recorded(experiment: str) -> Tables:
    """Our recorded tables of an experiment, with all the databases together.

    Parameters
    ----------
    experiment : str
        The name of a .json file in a folder of data/recorded, such as "recognition".

    Returns
    -------
    dict of DataFrames
        By the table's name, with the columns `dataset` and `data` as in `Results`.

    Examples
    --------
    >>> load_recorded("recognition")["summary"]["dataset"].unique().tolist()
    ['feret', 'pie', 'ar', 'yaleb']
    """
    if not (tables := _recorded(experiment, list(DATABASES))):
        records = (path for name in DATABASES for path in (bundled("data/recorded") / name).glob("*.json"))
        known = ", ".join(sorted({path.stem for path in records}))
        raise FileNotFoundError(f"No results of {experiment!r} are recorded. There are: {known}.")
    return tables


def load_published(name: str) -> pd.DataFrame:
    """A table of the papers' own numbers.

    Parameters
    ----------
    name : str
        That of a file in data/published.

    Examples
    --------
    >>> load_published("odv_table1").shape
    (7, 8)
    """
    return pd.read_csv(bundled("data/published") / f"{name}.csv")


def read_record(path: Path) -> tuple[dict[str, Any], Tables]:
    """The content of an `<experiment>.json`, and the tables that it lists."""
    record, tables = json.loads(path.read_text(encoding="utf-8")), {}
    for name, described in record["tables"].items():
        types = described["types"]
        table = pd.read_csv(
            path.with_suffix(f".{name}.csv"), dtype=types, keep_default_na=False, na_values=[""]
        )
        tables[name] = table.fillna({column: "" for column, kind in types.items() if kind == "str"})
    return record, tables


def dataset_key(faces: FaceSet) -> str:
    """The folder of a set's results. Only faces whose content fits a known set get that set's name."""
    if faces.database:
        return faces.database.name
    name = re.sub(r"[^\w. -]", "_", faces.name).lstrip(". ") or "faces"
    return f"own-{name}" if name.lower() in DATABASES | BUNDLED else name


def _identify(faces: FaceSet) -> tuple[str, str]:
    key = dataset_key(faces)
    return key, faces.database.title if faces.database else key


def _parts(name: str) -> tuple[str, str]:
    if not re.fullmatch(r"\w+\.\w+", name):
        raise ValueError(f'Name a table "experiment.table", as in "recognition.summary", not {name!r}.')
    experiment, part = name.split(".")
    return experiment, part


def _column_types(table: pd.DataFrame) -> dict[str, str]:
    """What a CSV cannot tell: the person "007" from the number 7, and whole numbers with gaps from floats."""
    text = table.select_dtypes(exclude=["number", "bool"]).columns
    return dict.fromkeys(text, "str") | {name: "Int64" for name in table if table[name].dtype == "Int64"}


def _recorded(experiment: str, databases: list[str]) -> Tables:
    parts: dict[str, list[pd.DataFrame]] = {}
    for database in databases:
        if (path := bundled("data/recorded") / database / f"{experiment}.json").exists():
            record, tables = read_record(path)
            for name, table in tables.items():
                parts.setdefault(name, []).append(_labelled(table, database, f"{record['title']}, recorded"))
    return {name: _stacked(tables) for name, tables in parts.items()}


def _stacked(tables: list[pd.DataFrame]) -> pd.DataFrame:
    return pd.concat([table for table in tables if len(table)] or tables, ignore_index=True)


def _labelled(table: pd.DataFrame, dataset: str, data: str) -> pd.DataFrame:
    return table.assign(dataset=dataset, data=data)[[*_LABELS, *table.columns]]
