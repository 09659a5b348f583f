"""Each claim of the two papers, held against one number of a notebook's table by one rule.

The claims are the rows of data/published/claims/<notebook>.csv, which `docs/architecture.md` describes.
"""

from __future__ import annotations

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from odvlab.evaluation.statistics import Interval
from odvlab.report.export import with_intervals
from odvlab.reproduce.results import load_published, read_record
from odvlab.resources import bundled

AS_PUBLISHED = "as published"

# By whether the claim is met, which is None if our interval cannot tell.
_VERDICTS = {
    "as published": {True: "reproduced", False: "not reproduced", None: "undecided"},
    "stand-in": {True: "supported", False: "contradicted", None: "undecided"},
    "harder test": {True: "survives", False: "does not survive", None: "no clear gain"},
}


class Evidence(NamedTuple):
    """Our number for a claim, its `dataset` and that one's `title`, and whether it is "fresh" or "recorded"."""

    ours: Interval
    dataset: str
    title: str
    origin: str
    stand_in: bool


def load_claims() -> pd.DataFrame:
    """Every claim, with the name of the `notebook` that tests it."""
    paths = sorted(bundled("data/published/claims").glob("*.csv"))
    tables = [pd.read_csv(path, dtype=str, na_filter=False).assign(notebook=path.stem) for path in paths]
    return pd.concat(tables, ignore_index=True)


def verdicts(fresh: str | Path | None = None) -> pd.DataFrame:
    """Judge every claim of both papers.

    Parameters
    ----------
    fresh : path, optional
        A folder that `odvlab reproduce` wrote. Its results take the place of the recorded ones.

    Returns
    -------
    DataFrame
        A row for each claim: `paper`, `claim`, the `test` that it is put to, the `published` value (a star
        marks our threshold for a claim made in words), `ours`, the `data`, the `verdict`, and the `dataset`,
        `origin`, `notebook`, `section` and `anchor` of the evidence. A central claim also has a `sentence`.

    Examples
    --------
    >>> sorted(verdicts()["paper"].unique())
    ['Merged APCA', 'ODV']
    """
    tolerances = load_published("tolerances").set_index("kind")
    return pd.DataFrame(
        _judge(claim, tolerances.loc[claim.kind], fresh) for claim in load_claims().itertuples()
    )


def holds(ours: Interval, relation: str, value: float, tolerance: float) -> bool | None:
    """Whether our result meets a claim, or None if its interval cannot tell.

    "about" is met if the value lies within our interval, or within the tolerance of our estimate. A bound is
    held to the estimate, since any wide interval would reach it. "above" needs the whole interval.
    """
    low, high = (ours.estimate if np.isnan(end) else end for end in ours[1:])
    rules = {
        "about": low <= value <= high or abs(ours.estimate - value) <= tolerance,
        "at least": ours.estimate >= value - tolerance,
        "at most": ours.estimate <= value + tolerance,
        "above": low > value,
    }
    return None if relation == "above" and low <= value < high else bool(rules[relation])


def _judge(claim: Any, kind: pd.Series, fresh: str | Path | None) -> dict[str, str]:
    evidence = next(_evidence(claim, fresh), None)
    if evidence is None:
        raise ValueError(
            f"No results hold the evidence for {claim.claim!r}: {claim.table} where {claim.where}."
        )
    value = float(claim.published or kind["threshold"])
    met = holds(evidence.ours, claim.relation, value, kind["tolerance"])
    words = "harder test" if claim.test != AS_PUBLISHED else "stand-in" if evidence.stand_in else AS_PUBLISHED
    ours = _as_text(evidence.ours, claim.kind, int(kind["digits"]))
    # The sign goes with the estimate, before its interval.
    sentence = claim.sentence.replace("{ours}%", re.sub(r"^\S+", r"\g<0>%", ours))
    return {
        "paper": claim.paper,
        "claim": claim.claim,
        "test": claim.test,
        "published": f"{claim.relation} {value:g}{'' if claim.published else '*'}",
        "ours": ours,
        "data": f"{evidence.title}, {evidence.origin}",
        "verdict": _VERDICTS[words][met] + (" on a stand-in" if evidence.stand_in else ""),
        "sentence": sentence.format(ours=ours, published=f"{value:g}", data=evidence.title),
        "dataset": evidence.dataset,
        "origin": evidence.origin,
        "notebook": claim.notebook,
        "section": claim.section,
        "anchor": re.sub(r"\s", "-", claim.section),  # As Jupyter names a heading.
    }


def _evidence(claim: Any, fresh: str | Path | None) -> Iterator[Evidence]:
    """What there is for a claim, best first: its own data before a stand-in, and fresh before recorded."""
    experiment, part = claim.table.split(".")
    folders = {"fresh": fresh, "recorded": bundled("data/recorded")}
    for dataset in filter(None, (claim.dataset, claim.stand_in)):
        for origin, folder in folders.items():
            if folder is not None and (path := Path(folder, dataset, f"{experiment}.json")).exists():
                record, tables = read_record(path)
                # Another copy of a database may lack a condition, or be too small for a size.
                if part in tables and (ours := _number(claim, tables[part])) is not None:
                    yield Evidence(
                        ours, dataset, record["title"], origin, record["stand_in"] or dataset != claim.dataset
                    )


def _number(claim: Any, table: pd.DataFrame) -> Interval | None:
    rows = table.query(claim.where, engine="python") if claim.where else table
    if len(rows) > 1:
        raise ValueError(
            f"{claim.claim!r} needs one row of {claim.table}, but {len(rows)} have {claim.where}."
        )
    if rows.empty or rows[claim.column].isna().all():
        return None
    columns = [claim.column + end for end in ("", "_low", "_high")]
    estimate, *ends = float(claim.scale or 1) * rows.reindex(columns=columns).to_numpy(float)[0]
    return Interval(estimate, *np.sort(ends))


def _as_text(ours: Interval, kind: str, digits: int) -> str:
    if kind == "exact" and ours.estimate <= 1e-8:
        return "1e-08 or less"  # Its digits are rounding error, and differ between machines.
    row = pd.DataFrame([ours], columns=["ours", "ours_low", "ours_high"])
    return with_intervals(row, "ours", scale=1, digits=digits).item()
