"""Holding fresh result tables against data/recorded, and putting them in its place."""

from __future__ import annotations

import shutil
from pathlib import Path

import pandas as pd

from odvlab.reproduce.results import read_record

# The columns that say which split a row belongs to.
_PLACE = ["task", "protocol", "split"]


def drift(fresh: Path, recorded: Path) -> str:
    """How an experiment differs from its record, on the splits that were run again, or "" if it does not.

    Parameters
    ----------
    fresh, recorded : Path
        The two `<experiment>.json` files.
    """
    if not recorded.exists():
        return "it is not recorded"
    (described, tables), (then, expected) = read_record(fresh), read_record(recorded)
    if described["data_sha256"] != then["data_sha256"]:
        return f"it was recorded on other images or labels ({then['data']})"
    if tables.keys() != expected.keys():
        return f"it has the tables {sorted(tables)}, but {sorted(expected)} are recorded"
    if not (by_split := [name for name, table in tables.items() if "split" in table and len(table)]):
        return "it has no table with a column split to compare"
    for name in by_split:
        place = tables[name].columns.intersection(_PLACE).tolist()
        same_splits = expected[name].merge(tables[name][place].drop_duplicates(), on=place)
        tolerance = described["tables"][name]["tolerance"] or 1e-6
        try:
            pd.testing.assert_frame_equal(
                tables[name], same_splits, check_dtype=False, rtol=1e-5, atol=tolerance, obj=name
            )
        except AssertionError as difference:
            return str(difference)
    return ""


def is_timed(record: Path) -> bool:
    """Whether an experiment measures times, which no rerun repeats."""
    return any("seconds" in table for table in read_record(record)[1].values())


def adopt(fresh: Path, folder: Path) -> None:
    """Move an experiment's .json and its tables into `folder`, in place of those of its name."""
    for name, table in read_record(fresh)[1].items():
        if "error" in table and (
            reasons := [cell for cell in table["error"] if isinstance(cell, str) and cell]
        ):
            raise ValueError(f"{fresh.parent.name}/{fresh.stem}.{name} is not recorded: {reasons[0]}")
    folder.mkdir(exist_ok=True, parents=True)
    for earlier in folder.glob(f"{fresh.stem}.*"):
        earlier.unlink()
    # The .json comes last, so that it never names a table that is not there yet.
    for path in [*fresh.parent.glob(f"{fresh.stem}.*.csv"), fresh]:
        shutil.move(path, folder / path.name)
