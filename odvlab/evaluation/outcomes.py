"""What is kept of one method on one split: enough for intervals and paired tests, and no image."""

from __future__ import annotations

import hashlib
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from odvlab.evaluation import metrics
from odvlab.evaluation.protocols import Indices, Mask
from odvlab.evaluation.statistics import ErrorTally, tally_errors
from odvlab.linalg import Floats

# Plain arrays, so that a checkpoint needs no pickle.
Measurement = dict[str, Any]

_CMC_RANKS = 20


class Labels(NamedTuple):
    """Who and which file each image of a `FaceSet` is, (n,), and the set's fingerprint."""

    people: NDArray[Any]
    files: NDArray[np.str_]
    fingerprint: str


@dataclass(frozen=True, eq=False, repr=False)
class Outcome:
    """One cell of the column `outcome` in a table of `compare`.

    Attributes
    ----------
    labels : Labels
    gallery, probes : arrays of positions in the faces
        The probes leave strangers out.
    measurement : dict
        What `measure` gave.
    """

    labels: Labels
    gallery: Indices
    probes: Indices
    measurement: Measurement

    def __repr__(self) -> str:
        return f"<{len(self.measurement['missed'])} of {len(self.probes)} wrong>"

    def __eq__(self, other: object) -> bool:
        same_trial = isinstance(other, Outcome) and self.trial == other.trial
        return same_trial and self.mistakes.equals(other.mistakes)  # type: ignore[attr-defined]

    def __hash__(self) -> int:
        return hash(self.trial)

    @cached_property
    def trial(self) -> bytes:
        """A hash of the gallery and the probes. Outcomes that share it can be paired probe by probe."""
        arrays = self.gallery, self.probes, self.people
        return hashlib.sha256(b"|".join(array.tobytes() for array in arrays)).digest()

    @property
    def people(self) -> NDArray[Any]:
        """The person of each probe, (probes,)."""
        return self.labels.people[self.probes]

    @property
    def is_graded(self) -> bool:
        """Whether there are curves and a tally. A method that only predicts has none."""
        return "cmc" in self.measurement

    @property
    def tally(self) -> ErrorTally:
        """The verification errors, by person."""
        return ErrorTally(*(self.measurement[field] for field in ErrorTally._fields))

    @property
    def mistakes(self) -> pd.DataFrame:
        """Each wrong `probe`, the person `chosen`, and their lead in deviations of the probe's scores."""
        found = self.measurement
        chosen = found["classes"][found["chosen"]]
        return pd.DataFrame({"probe": found["missed"], "chosen": chosen, "margin": found["margins"].round(3)})

    def hits(self, rank: int = 1) -> Floats:
        """Whether each probe's person is among the best 1 or 5, (probes,). A tie gives a fraction."""
        hits = np.ones(len(self.probes))
        hits[np.searchsorted(self.probes, self.measurement["missed"])] = self.measurement[f"hits_at_{rank}"]
        return hits

    def among(self, images: Mask) -> Outcome:
        """The outcome of the probes among some `images` (n,) of the faces. It has no curves and no tally."""
        kept = images[self.measurement["missed"]]
        by_mistake = ("missed", "hits_at_1", "hits_at_5", "chosen", "margins")
        measurement = {name: self.measurement[name][kept] for name in by_mistake}
        measurement["classes"] = self.measurement["classes"]
        return replace(self, probes=self.probes[images[self.probes]], measurement=measurement)


def measure(
    scores: Floats, classes: NDArray[Any], people: NDArray[Any], probes: Indices, is_graded: bool
) -> Measurement:
    """The rates of one score matrix, and the details of its mistakes.

    Parameters
    ----------
    scores : array (probes, people)
    classes : array (people,)
        The person of each column.
    people, probes : arrays (probes,)
        The person of each row, and its position in the faces.
    is_graded : bool
        False if the scores only mark a prediction.
    """
    scores, truth = metrics.checked(scores, metrics.true_columns(classes, people))
    known = truth >= 0
    hits = metrics.hits(scores, truth, np.arange(1, _CMC_RANKS + 1))
    wrong = known & (hits[0] < 1)
    rivals, margins = _closest_rivals(scores[wrong], truth[wrong])
    measurement = {
        "rank1": hits[0, known].mean(),
        "classes": np.array(classes.tolist()),
        "missed": probes[wrong].astype(np.int32),
        "hits_at_1": hits[0, wrong],
        "hits_at_5": hits[4, wrong],
        "chosen": rivals.astype(np.int32),
        "margins": margins,
    }
    if is_graded:
        cmc = hits[:, known].mean(axis=1)
        measurement |= {"rank5": cmc[4], "cmc": cmc[: len(classes)]}
        measurement |= tally_errors(scores, measurement["classes"], people)._asdict()
        if not known.all():
            measurement["open_set"] = metrics.open_set_rate(scores, truth)
    return measurement


def rows_that_ran(table: pd.DataFrame) -> pd.DataFrame:
    """The rows of a table of `compare` that have an outcome, numbered afresh."""
    cells: Iterable[Any] = table.get("outcome", [""])
    if any(isinstance(cell, str) for cell in cells):
        raise ValueError(
            "This needs the column `outcome` that compare made, with each probe's result. A CSV file cannot "
            "hold it: keep a table with to_pickle, or repeat the comparison with checkpoints."
        )
    return table[table["outcome"].notna().to_numpy()].reset_index(drop=True)


def _closest_rivals(scores: Floats, truth: Indices) -> tuple[Indices, Floats]:
    """Each probe's best other column and its lead, from `scores` that this may overwrite."""
    probes = np.arange(len(scores))
    with np.errstate(all="ignore"):
        own, spreads = scores[probes, truth], scores.std(axis=1)
        scores[probes, truth] = -np.inf
        rivals = scores.argmax(axis=1)
        return rivals, np.nan_to_num((scores[probes, rivals] - own) / spreads)
