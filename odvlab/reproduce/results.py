"""Result tables on disk: fresh ones, our recorded ones and the papers' published ones.

A folder of results holds `<dataset>/<experiment>.<table>.csv` and, beside them, `<experiment>.json` with the
data's hash, the settings and the versions.
"""

import inspect
import json
from collections.abc import Callable
from pathlib import Path
from typing import Any

import pandas as pd

from odvlab.datasets.faceset import FaceSet
from odvlab.resources import DATABASES, bundled, versions

Tables = dict[str, pd.DataFrame]
Experiment = Callable[..., Tables]


class Results:
    """Runs a notebook's experiments and, given a folder, keeps their tables there."""

    def __init__(self, folder: str | Path | None = None) -> None:
        self.folder = folder

    def run(self, experiment: Experiment, faces: FaceSet, **settings: Any) -> Tables:
        """The tables of `experiment(faces, **settings)`, each with a first column `dataset`."""
        tables = experiment(faces, **settings)
        if self.folder is not None:
            _write(Path(self.folder) / faces.name, experiment, faces, settings, tables)
        return {name: _labelled(table, faces.name) for name, table in tables.items()}


def load_recorded(experiment: Experiment | str) -> Tables:
    """The recorded tables of an experiment, all databases together, shaped as `Results.run` returns them."""
    parts: dict[str, list[pd.DataFrame]] = {}
    for database in DATABASES:
        if record := find_record(experiment, database):
            for name, table in read_tables(record).items():
                parts.setdefault(name, []).append(_labelled(table, database))
    if not parts:
        raise FileNotFoundError(
            f"No results of {_name(experiment)} are recorded. Run `make record DATA=...`."
        )
    return {name: pd.concat(tables, ignore_index=True) for name, tables in parts.items()}


def load_published(name: str) -> pd.DataFrame:
    """A table of the papers' own numbers, such as "odv_table1"."""
    return pd.read_csv(bundled("data/published") / f"{name}.csv")


def find_record(experiment: Experiment | str, dataset: str, fresh: str | Path | None = None) -> Path | None:
    """The JSON record of an experiment on a dataset: in `fresh` if it is there, else the recorded one."""
    folders = [bundled("data/recorded")] if fresh is None else [Path(fresh), bundled("data/recorded")]
    records = (folder / dataset / f"{_name(experiment)}.json" for folder in folders)
    return next((record for record in records if record.exists()), None)


def read_tables(record: Path) -> Tables:
    """The tables that a JSON record describes."""
    return {
        name: pd.read_csv(
            record.with_suffix(f".{name}.csv"),
            dtype=dict.fromkeys(text_columns, str),
            keep_default_na=False,
            na_values=[""],
        )
        for name, text_columns in json.loads(record.read_text())["text_columns"].items()
    }


def _name(experiment: Experiment | str) -> str:
    return experiment if isinstance(experiment, str) else experiment.__name__


def _labelled(table: pd.DataFrame, dataset: str) -> pd.DataFrame:
    return table.assign(dataset=dataset)[["dataset", *table.columns]]


def _write(
    folder: Path, experiment: Experiment, faces: FaceSet, settings: dict[str, Any], tables: Tables
) -> None:
    call = inspect.signature(experiment).bind(faces, **settings)
    call.apply_defaults()
    record = {
        "experiment": f"{experiment.__module__}:{experiment.__name__}",
        "data": repr(faces),
        "data_sha256": faces.fingerprint,
        "settings": dict(list(call.arguments.items())[1:]),
        "versions": versions(),
        # A CSV cannot tell the person "007" from the number 7.
        "text_columns": {
            name: table.select_dtypes(exclude=["number", "bool"]).columns.tolist()
            for name, table in tables.items()
        },
    }
    path, text = folder / f"{experiment.__name__}.json", json.dumps(record, indent=1) + "\n"
    folder.mkdir(parents=True, exist_ok=True)
    # The record goes first and comes last, so that it never describes the tables of another run.
    for stale in (path, *folder.glob(f"{path.stem}.*.csv")):
        stale.unlink(missing_ok=True)
    for name, table in tables.items():
        table.to_csv(path.with_suffix(f".{name}.csv"), index=False, float_format="%.8g")
    path.write_text(text)
