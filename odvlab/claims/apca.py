"""The merged-APCA paper's claims. Without PF01, AR's conditions 1-7 stand in for it."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from odvlab.claims.rule import Claim, Evidence, difference, find_evidence, interval_of
from odvlab.datasets.loading import load_faces
from odvlab.evaluation.statistics import Interval
from odvlab.experiments.apca_anatomy import apca_anatomy
from odvlab.experiments.merged_apca import apca_three_sets
from odvlab.methods.apca.merged import MergedAPCA
from odvlab.reproduce.results import Experiment, load_published

_OUR_NAMES = {"APCA": "C1", "Merged APCA": "Merged"}


def claims(fresh: str | Path | None) -> Iterator[Claim]:
    yield from _algebra()
    results, anatomy = (_on_pf01(experiment, fresh) for experiment in (apca_three_sets, apca_anatomy))
    claim, stated = partial(Claim, "APCA results"), load_published("apca_claims").set_index("claim")["value"]
    table = load_published("apca_table1")
    sizes = table["features"].unique().tolist()
    text = f"Fig. 1: after rotation most features have an ITV above {stated['rotated_itv_above']} (%)"
    yield claim(
        text, "most", "above", None, anatomy, partial(_rotated_itv_above, stated["rotated_itv_above"])
    )
    text = "Abstract: merged APCA's accuracy, at 40 features (%)"
    yield claim(text, "accuracy", "at least", stated["accuracy"], results, partial(_accuracy, "Merged", [40]))
    text = "Merging removes a fifth of C1's errors, at 20-40 features (%)"
    yield claim(
        text, "error reduction", "about", stated["error_reduction"], results, partial(_reduction, "C1", sizes)
    )
    for rival in ("C1", "C2", "FLD"):
        text = f"Merged beats {rival}, at 20-40 features (% of errors removed)"
        yield claim(text, "ranking", "above", None, results, partial(_reduction, rival, sizes))
    for rival in ("C2", "PCA", "PRM", "FLD"):
        text = f"APCA (C1) beats {rival}, at 20-40 features (points)"
        yield claim(text, "ranking", "above", None, results, partial(_lead, "C1", rival, sizes))
    for rival in ("PCA", "PRM"):
        text = f"Merged beats {rival}, at 20-40 features (points)"
        yield claim(text, "ranking", "above", None, results, partial(_lead, "Merged", rival, sizes))
    text = "Fig. 3: C1 and merged improve as features are added (steps where the error rises)"
    yield claim(text, "no exception", "at most", None, results, partial(_rises, ["C1", "Merged"]))
    text = "Fig. 3: C2 does not improve steadily (steps where the error rises)"
    yield claim(text, "not zero", "above", None, results, partial(_rises, ["C2"]))
    for row in table.itertuples():
        measure = partial(_accuracy, _OUR_NAMES.get(row.method, row.method), [row.features])
        text = f"{row.method}, {row.features} features (%)"
        yield Claim("APCA Table 1", text, "accuracy", "about", row.accuracy, results, measure)


def _algebra() -> Iterator[Claim]:
    """These hold or fail on any faces, so ORL is no stand-in here."""
    faces, claim = load_faces("orl").resized(28, 23), partial(Claim, "APCA theory")
    model, orl = MergedAPCA(10).fit(faces.images, faces.people), Evidence({}, "ORL", "live")
    warp, products = model.warps_[0], model.fusion_.T @ model.fusion_
    changed = np.abs(warp.reversed.T @ warp.reversed - warp.scale**2 * warp.matrix.T @ warp.matrix).max()
    text = "Section 3.3: reverse rotation keeps all distances (largest change)"
    yield claim(text, "exact", "at most", None, orl, lambda _: changed)
    text = (
        "Section 3.2: reverse rotation makes features linearly dependent (smallest / largest singular value)"
    )
    yield claim(text, "exact", "at most", None, orl, lambda _: 1 / np.linalg.cond(warp.reversed))
    text = "Eq. 15, Fig. 4: the fused features are not orthogonal (largest product off the diagonal)"
    yield claim(
        text, "not zero", "above", None, orl, lambda _: np.abs(np.triu(products, 1)).max() / products.max()
    )


def _on_pf01(experiment: Experiment, fresh: str | Path | None) -> Evidence | None:
    if pf01 := find_evidence(experiment, "pf01", "PF01", fresh):
        return pf01
    ar = find_evidence(experiment, "ar", "AR 1-7", fresh)
    return ar and ar._replace(
        tables={name: _first_day(table) for name, table in ar.tables.items()}, stand_in=True
    )


def _first_day(table: pd.DataFrame) -> pd.DataFrame:
    return table[table["task"] == "conditions 1-7"]


def _rotated_itv_above(level: float, evidence: Evidence) -> float:
    return 100 * (evidence.rows("itv", space="rotated")["itv"] > level).mean()


def _accuracy(method: str, sizes: list[int], evidence: Evidence) -> Interval:
    errors = interval_of(evidence.rows("errors", method=method, features=sizes), "error", "high", "low")
    return Interval(*(100 - error for error in errors))


def _reduction(rival: str, sizes: list[int], evidence: Evidence) -> Interval:
    return interval_of(evidence.rows("gains", against=rival, features=sizes), "reduction")


def _lead(method: str, rival: str, sizes: list[int], evidence: Evidence) -> Interval:
    return difference(_accuracy(method, sizes, evidence), _accuracy(rival, sizes, evidence))


def _rises(methods: list[str], evidence: Evidence) -> float:
    curves = evidence.rows("errors", method=methods).sort_values("features")
    return (curves.groupby("method")["error"].diff() > 0).sum()
