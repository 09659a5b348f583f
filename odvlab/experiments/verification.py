"""Face verification: section 4.2 and Fig. 6-8 of the ODV paper."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from odvlab.datasets.faceset import FaceSet
from odvlab.datasets.faults import listed
from odvlab.evaluation import metrics
from odvlab.evaluation.protocols import Halves, Split
from odvlab.evaluation.running import run_tasks
from odvlab.evaluation.scoring import Method, score_split
from odvlab.evaluation.statistics import FAR_GRID, ErrorTally, eer_interval, never_certain, tally_errors
from odvlab.linalg import Floats
from odvlab.methods.linear import Fisherfaces
from odvlab.methods.odv.estimator import ODV
from odvlab.methods.regression import LRC

_SIZES = (1, 2, 3, 5, 7, 10, 15, 20, 30, 50, 70, 100, 140, 198)
_PIE_PEOPLE = 50
_DOTS = 300


class _Measured(NamedTuple):
    tally: ErrorTally
    tables: dict[str, dict[str, Any]]


def verification(
    faces: FaceSet, *, repeats: int = 3, seed: int = 0, max_splits: int | None = None
) -> dict[str, pd.DataFrame]:
    """Error rates on random halves, for both readings of ODV and two rivals. PIE keeps its first 50 people.

    The paper gives no number of ODVs, so each split takes the one with the lowest EER on halves of its own
    gallery. A tie goes to the fewest. Rates are fractions.

    Returns:
        summary: For each method, the mean `eer` with `eer_low` and `eer_high`, and the means of `splits`.
        splits: `vectors`, `eer`, the FRR at a FAR of 1% and 0.1%, and the 95% `radius` with the share of
            impostors outside it.
        sizes: The EER for each number of ODVs, within the gallery (`gallery_eer`) and on the probes.
        roc: `frr` on a grid of `far`.
        dots: Evenly spaced quantiles of the first split's intra- and inter-class distances, by Eq. 42.
    """
    if faces.name == "pie":
        faces = faces.select(np.isin(faces.people, pd.unique(faces.people)[:_PIE_PEOPLE]))
    if (counts := pd.Series(faces.people).value_counts()).min() < 3:
        raise ValueError(
            "Choosing the number of ODVs within the gallery needs 3 images of each person, but "
            f"these have fewer: {listed(counts.index[counts < 3])}. Add images or leave those people out."
        )
    methods = {
        "ODV": ODV(),
        "ODV (vector)": ODV(constraint="vector"),
        "LRC": LRC(),
        "Fisherfaces": Fisherfaces(),
    }
    splits = Halves(repeats=repeats, seed=seed).split(faces)[:max_splits]
    pairs = [(name, number) for name in methods for number in range(len(splits))]
    tasks = [(methods[name], splits[number], seed) for name, number in pairs]
    measured = dict(zip(pairs, run_tasks(_measure, faces, tasks, "verification"), strict=True))
    tables = {
        table: pd.concat(
            (
                pd.DataFrame({"split": number, "method": name} | found.tables[table])
                for (name, number), found in measured.items()
                if table in found.tables and (table != "dots" or number == 0)
            ),
            ignore_index=True,
        )
        for table in ("splits", "sizes", "roc", "dots")
    }
    summary = tables["splits"].drop(columns=["split", "eer"]).groupby("method", sort=False).mean()
    probes = len(np.unique(np.concatenate([split.probe for split in splits])))
    intervals = [
        never_certain(eer_interval([measured[name, number].tally for number in range(len(splits))]), probes)
        for name in methods
    ]
    rates = pd.DataFrame(intervals, summary.index, ["eer", "eer_low", "eer_high"])
    return {"summary": rates.join(summary).reset_index(), **tables}


def rescaled(distances: Floats) -> Floats:
    """Eq. 42: (d − min d) / (max d − min d)."""
    return (distances - distances.min()) / np.ptp(distances)


def _measure(faces: FaceSet, method: Any, split: Split, seed: int) -> _Measured:
    tables, vectors = {}, np.nan
    if isinstance(method, ODV):
        gallery = faces.select(split.gallery)
        _, _, gallery_eer = _sweep(method, gallery, Halves(repeats=1, seed=seed).split(gallery)[0])
        classes, by_size, probe_eer = _sweep(method, faces, split)
        gallery_eer = gallery_eer.reindex(probe_eer.index)
        vectors = gallery_eer.idxmin()
        scores = by_size[probe_eer.index.get_loc(vectors)]
        tables["sizes"] = {"vectors": probe_eer.index, "gallery_eer": gallery_eer, "eer": probe_eer}
    else:
        classes, scores, *_ = score_split(Method(None, method), faces, split)
    people = faces.people[split.probe]
    tally = tally_errors(scores, classes, people)
    intra, inter = metrics.genuine_and_impostor(rescaled(scores), metrics.true_columns(classes, people))
    radius = np.quantile(intra, 0.05)
    tables["roc"] = {"far": FAR_GRID, "frr": tally.frr}
    tables["splits"] = {
        "vectors": [vectors],
        "eer": tally.eer,
        "frr_at_far_1": np.interp(0.01, FAR_GRID, tally.frr),
        "frr_at_far_01": np.interp(0.001, FAR_GRID, tally.frr),
        "radius": radius,
        "impostors_outside": np.mean(inter > radius),
    }
    if isinstance(method, ODV):
        levels = (np.arange(_DOTS) + 0.5) / _DOTS
        tables["dots"] = {
            "kind": np.repeat(["intra", "inter"], _DOTS),
            "distance": np.concatenate([np.quantile(intra, levels), np.quantile(inter, levels)]),
        }
    return _Measured(tally, tables)


def _sweep(method: ODV, faces: FaceSet, split: Split) -> tuple[Any, Floats, pd.Series]:
    """From one fit: the people, the scores (sizes, probes, people), and the EER by the number of ODVs."""
    model = ODV(constraint=method.constraint).fit(faces.images[split.gallery], faces.people[split.gallery])
    sizes = [size for size in _SIZES if size <= model.size_]
    by_size = model.match_scores_by_size(faces.images[split.probe], sizes)
    truth = metrics.true_columns(model.classes_, faces.people[split.probe])
    return model.classes_, by_size, pd.Series([metrics.eer(scores, truth) for scores in by_size], sizes)
