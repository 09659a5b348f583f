"""What a claim is, where its evidence comes from, and the rule that judges it."""

import json
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any, Literal, NamedTuple

import numpy as np
import pandas as pd

from odvlab.evaluation.statistics import Interval
from odvlab.reproduce.results import Experiment, find_record, load_published, read_tables

REPRODUCED, NOT_REPRODUCED, NOT_TESTABLE = "reproduced", "not reproduced", "not testable"

Relation = Literal["about", "at least", "at most", "above"]


class Evidence(NamedTuple):
    """Result tables of one experiment on one dataset, and what a reader must know about them."""

    tables: dict[str, pd.DataFrame]
    data: str
    origin: Literal["fresh", "recorded", "live"]
    stand_in: bool = False

    def rows(self, table: str, **where: Any) -> pd.DataFrame:
        """The rows whose columns have the given values, or one of a list of values. There must be some."""
        rows = self.tables[table]
        for column, value in where.items():
            rows = rows[rows[column].isin(value if isinstance(value, list) else [value])]
        if rows.empty:
            raise LookupError(where)
        return rows


class Claim(NamedTuple):
    """A statement that `measure(evidence)` stands in `relation` to the `published` number.

    `kind` names a row of data/published/tolerances.csv. Where the paper gives words and no number, that row's
    threshold takes the number's place.
    """

    topic: str
    text: str
    kind: str
    relation: Relation
    published: float | None
    evidence: Evidence | None
    measure: Callable[[Evidence], Interval | float]


def find_evidence(
    experiment: Experiment, dataset: str, title: str, fresh: str | Path | None
) -> Evidence | None:
    """The results in the folder `fresh` if there are any, else the recorded ones."""
    if (record := find_record(experiment, dataset, fresh)) is None:
        return None
    stand_in = "stand-in" in json.loads(record.read_text())["data"]
    origin: Any = "recorded" if record == find_record(experiment, dataset) else "fresh"
    return Evidence(read_tables(record), title, origin, stand_in)


def holds(ours: Interval, relation: Relation, value: float, tolerance: float) -> bool:
    """The one rule. A bound is held to our estimate, since any wide interval would reach it."""
    low, high = (ours.estimate if np.isnan(end) else end for end in ours[1:])
    rules = {
        "about": low - tolerance <= value <= high + tolerance,
        "at least": ours.estimate >= value - tolerance,
        "at most": ours.estimate <= value + tolerance,
        "above": low > value,
    }
    return bool(rules[relation])


def judge(claim: Claim) -> dict[str, str]:
    """A row of the table of verdicts. Results on a stand-in are shown, but never decide."""
    tolerance, threshold = _tolerances().loc[claim.kind, ["tolerance", "threshold"]]
    value = threshold if claim.published is None else claim.published
    row = {"topic": claim.topic, "claim": claim.text, "published": f"{claim.relation} {value:g}"}
    if claim.published is None:
        row["published"] += "*"
    evidence, ours = claim.evidence, _measured(claim)
    if evidence is None or ours is None:
        return row | {"ours": "", "data": "no results", "verdict": NOT_TESTABLE}
    met = holds(ours, claim.relation, value, tolerance)
    data, verdict = f"{evidence.data}, {evidence.origin}", REPRODUCED if met else NOT_REPRODUCED
    if evidence.stand_in:
        data, verdict = f"{data}: a stand-in, where it {'holds' if met else 'fails'}", NOT_TESTABLE
    return row | {"ours": _as_text(ours, claim.kind), "data": data, "verdict": verdict}


def interval_of(rows: pd.DataFrame, estimate: str, low: str = "low", high: str = "high") -> Interval:
    """A row's interval. For several rows, the mean of their ends, which is wider than the mean's own."""
    return Interval(*rows[[estimate, low, high]].mean())


def difference(first: Interval, second: Interval) -> Interval:
    """first − second. Without paired results, the ends assume the worst of both intervals."""
    return Interval(first.estimate - second.estimate, first.low - second.high, first.high - second.low)


@cache
def _tolerances() -> pd.DataFrame:
    return load_published("tolerances").set_index("kind")


def _measured(claim: Claim) -> Interval | None:
    try:
        ours = claim.measure(claim.evidence) if claim.evidence else None
    except LookupError:  # Another copy of a database may lack a condition, or be too small for a size.
        return None
    return ours if ours is None or isinstance(ours, Interval) else Interval(ours, np.nan, np.nan)


def _as_text(ours: Interval, kind: str) -> str:
    if kind == "exact" and ours.estimate <= 1e-8:
        return "1e-08 or less"  # Its digits are rounding error, and differ between machines.
    digits = {"no exception": 0, "faster": 3}.get(kind, 2 if abs(ours.estimate) < 1 else 1)
    estimate, low, high = (f"{number:z.{digits}f}" for number in ours)
    return estimate if np.isnan(ours.low) else f"{estimate} [{low}, {high}]"
