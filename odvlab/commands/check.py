"""`odvlab check`: recompute the first split of every recorded experiment, and fail if a number has moved."""

import argparse
import json
import time
from pathlib import Path
from pkgutil import resolve_name

import pandas as pd

from odvlab.datasets.faceset import FaceSet
from odvlab.datasets.loading import load_faces
from odvlab.reproduce.results import read_tables
from odvlab.reproduce.runs import find_databases
from odvlab.resources import bundled


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--data", type=Path, default="data", help="the folder of databases (default: data)")


def run(arguments: argparse.Namespace) -> None:
    checked, faults = 0, []
    for name, path in find_databases(arguments.data.expanduser()).items():
        faces = load_faces(path)
        for record in sorted((bundled("data/recorded") / name).glob("*.json")):
            if record.stem == "training_times":  # It holds nothing but timings.
                continue
            started = time.monotonic()
            # Table 1 is the headline, so all seven of its folds are recomputed.
            fault = drift(record, faces, splits=7 if (name, record.stem) == ("feret", "recognition") else 1)
            outcome = "DRIFTED" if fault else "holds"
            print(f"{name}/{record.stem}: {outcome} ({time.monotonic() - started:.0f} s)", flush=True)
            checked += 1
            if fault:
                faults.append(f"{name}/{record.stem}: {fault}")
    if not checked:
        raise ValueError(f"{arguments.data} holds no database that has recorded results.")
    if faults:
        raise ValueError("\n".join(["The results no longer match data/recorded.", *faults]))
    print(f"All {checked} recorded experiments hold.")


def drift(record: Path, faces: FaceSet, splits: int = 1) -> str | None:
    """How a fresh run of the first `splits` differs from a record, timings aside, or None if it does not."""
    described = json.loads(record.read_text())
    if described["data_sha256"] != faces.fingerprint:
        return f"it was recorded on other images or labels ({described['data']})"
    fresh = resolve_name(described["experiment"])(faces, **{**described["settings"], "max_splits": splits})
    recorded = {
        name: _first(table, splits) for name, table in read_tables(record).items() if "split" in table
    }
    if not any(len(table) for table in recorded.values()):
        return "it has no table with a split 0 to compare"
    # WarpedODV works in single precision, whose rounding changes with BLAS's threads.
    rtol, atol = (2e-3, 1e-4) if ".warped_" in described["experiment"] else (1e-5, 1e-6)
    for name, table in recorded.items():
        try:
            pd.testing.assert_frame_equal(
                _first(fresh[name], splits), table, check_dtype=False, rtol=rtol, atol=atol, obj=name
            )
        except AssertionError as difference:
            return str(difference)
    return None


def _first(table: pd.DataFrame, splits: int) -> pd.DataFrame:
    """The rows of the first splits without their timings, as a CSV would hold them."""
    rows = table.loc[table["split"] < splits, ~table.columns.str.endswith("_seconds")].reset_index(drop=True)
    text = rows.select_dtypes(exclude=["number", "bool"]).columns
    return rows.assign(**{column: rows[column].astype("string").fillna("") for column in text})
