"""The ODV paper's section 4.3: Table 1, Fig. 9 and Table 2."""

import time
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from odvlab.datasets.faceset import FaceSet
from odvlab.evaluation.metrics import hits, true_columns
from odvlab.evaluation.protocols import Split
from odvlab.evaluation.running import run_tasks
from odvlab.evaluation.statistics import holm, paired_test, ratio_interval
from odvlab.experiments.paper_protocols import paper_protocol
from odvlab.linalg import Floats, spectrum
from odvlab.methods.base import NestedRecognizer, Recognizer
from odvlab.methods.discriminant import person_labels
from odvlab.methods.kernel import KernelEigenfaces, KernelFisherfaces
from odvlab.methods.laplacian import Laplacianfaces
from odvlab.methods.linear import MLDA, Eigenfaces, Fisherfaces
from odvlab.methods.odv.estimator import ODV
from odvlab.methods.odv.literal import literal_vectors
from odvlab.methods.regression import CRC, LRC

_SIZES = (1, 2, 3, 4, 5, 7, 10, 15, 20, 30, 50, 75, 100, 136, 198)
_MOST_RANKS = 20
_SETTINGS = ("size", "width", "regularization", "n_neighbors")


class _Outcome(NamedTuple):
    """One method on one split. Hits are summed for each person: (people,) overall and at each size."""

    settings: dict[str, float]
    hits: Floats
    hits_by_size: dict[int, Floats]
    hits_by_rank: Floats


def recognition(
    faces: FaceSet, *, repeats: int | None = None, seed: int = 0, max_splits: int | None = None
) -> dict[str, pd.DataFrame]:
    """Every method on the same splits of the paper's protocol, each from one fit a split.

    Accuracies are percentages of all splits' probes, with 95% intervals that resample people.

    Returns:
        splits: The accuracy of each method on each split, and the settings that it chose there.
        summary: Each method's accuracy, its difference from ODV, and a paired test with Holm's correction.
        by_size: Accuracy against the number of vectors: `size` as the paper counts, and `total_vectors`.
        cmc: Accuracy against rank.
    """
    splits = paper_protocol(faces, repeats, seed).split(faces)[:max_splits]
    outcomes = run_tasks(_run_split, faces, [(split,) for split in splits], "recognition")
    labels = person_labels(faces.people)
    probes = np.array([np.bincount(labels[split.probe], minlength=labels.max() + 1) for split in splits])
    by_method = {method: [outcome[method] for outcome in outcomes] for method in outcomes[0]}
    rows = [
        {"split": i, "fold": split.name, "method": method, "accuracy": 100 * run.hits.sum() / probes[i].sum()}
        | run.settings
        for i, split in enumerate(splits)
        for method, run in outcomes[i].items()
    ]
    ranks = [
        {"method": method, "rank": rank, "accuracy": 100 * total / probes.sum()}
        for method, runs in by_method.items()
        for rank, total in enumerate(np.sum([run.hits_by_rank for run in runs], axis=0), start=1)
    ]
    return {
        "splits": pd.DataFrame(rows),
        "summary": _summary(by_method, probes.sum(axis=0)),
        "by_size": _by_size(by_method, probes.sum(axis=0)),
        "cmc": pd.DataFrame(ranks),
    }


def training_times(
    faces: FaceSet, *, literal_people: int = 2, seed: int = 0, max_splits: int | None = None
) -> dict[str, pd.DataFrame]:
    """Table 2: the seconds of one `fit` on the first split's pixels, with the choice of settings included.

    The literal Algorithm 1 solves each person apart, so it is timed on `literal_people` and scaled to all.
    """
    train = paper_protocol(faces, 1, seed).split(faces)[0].train
    images, people = faces.images[train], faces.people[train]
    names, methods = np.unique(people), _methods()
    Eigenfaces().fit(images, people)  # Whichever ran first would also pay for the process's fresh memory.
    rows = [
        (method, len(names), _seconds(partial(methods[method].fit, images, people)))
        for method in ("PCA", "FDA", "LPP", "KPCA", "KFDA", "ODV")
    ]
    sample = names[:literal_people]
    literal = _seconds(partial(literal_vectors, images, people, methods["ODV"].n_vectors_, only=sample))
    rows.append(("ODV (literal)", len(sample), literal * len(names) / len(sample)))
    times = pd.DataFrame(rows, columns=["method", "people_timed", "fit_seconds"])
    return {"times": times.assign(split=0, images=len(images), pixels=images[0].size)}


def span_coordinates(gallery: Floats, probes: Floats) -> tuple[Floats, Floats]:
    """Rows (n, d) and (m, d) in a basis of the gallery's span, plus one coordinate for what lies outside it.

    A probe keeps its length and its product with every gallery image, and no method here uses more. So the
    scores are the same, and the work on long rows is done once for all methods.
    """
    whole = spectrum(gallery)
    inside = whole.project(probes)
    outside = np.einsum("ij,ij->i", probes, probes) - np.square(inside).sum(axis=1)
    return (
        np.column_stack([whole.coordinates(), np.zeros(len(gallery))]),
        np.column_stack([inside, np.sqrt(np.maximum(outside, 0))]),
    )


def _methods() -> dict[str, Recognizer]:
    """The paper's methods under its own names, then the other reading of ODV and its closest rivals."""
    return {
        "PCA": Eigenfaces(),
        "FDA": Fisherfaces(),
        "KPCA": KernelEigenfaces(),
        "KFDA": KernelFisherfaces(),
        "LPP": Laplacianfaces(),
        "MLDA": MLDA(),
        "ODV": ODV(),
        "ODV (vector)": ODV(constraint="vector"),
        "LRC": LRC(),
        "CRC": CRC(),
    }


def _untuned_methods(gallery: Floats, people: NDArray[Any]) -> dict[str, Recognizer]:
    """PCA and FDA as first published: raw pixels, Euclidean distance, and images − people dimensions."""
    # One coordinate lies outside the span and centring takes another. Copies would make S_w singular at 0.
    n_pca = max(1, min(len(gallery) - len(np.unique(people)), gallery.shape[1] - 2))
    return {
        "PCA (textbook)": Eigenfaces(unit_length=False),
        "FDA (textbook)": Fisherfaces(
            n_pca=n_pca, regularization=1e-6, metric="euclidean", unit_length=False
        ),
    }


def _run_split(faces: FaceSet, split: Split) -> dict[str, _Outcome]:
    rows, labels = faces.images.reshape(len(faces), -1), person_labels(faces.people)
    gallery, probes = span_coordinates(
        *(np.asarray(rows[role], float) for role in (split.train, split.probe))
    )
    # Coordinates are not pixels, so keep them clear of the check for 0-1 against 0-255.
    peak = max(np.abs(gallery).max(), np.abs(probes).max())
    gallery, probes, people = gallery / peak, probes / peak, faces.people[split.train]

    def by_person(values: Floats) -> NDArray[Any]:
        return np.bincount(labels[split.probe], weights=values, minlength=labels.max() + 1)

    def run(model: Recognizer) -> _Outcome:
        model.fit(gallery, people)
        truth = true_columns(model.classes_, faces.people[split.probe])
        settings = {name: getattr(model, f"{name}_", np.nan) for name in _SETTINGS}
        by_size = {}
        if isinstance(model, NestedRecognizer):
            sizes = [*(size for size in _SIZES if size < model.size_), model.size_]
            for size, scores in zip(sizes, model.match_scores_by_size(probes, sizes), strict=True):
                by_size[size] = by_person(hits(scores, truth))
        else:
            scores = model.match_scores(probes)
        by_rank = hits(scores, truth, np.arange(1, min(_MOST_RANKS, len(model.classes_)) + 1))
        return _Outcome(settings, by_person(by_rank[0]), by_size, by_rank.sum(axis=1))

    return {name: run(model) for name, model in (_methods() | _untuned_methods(gallery, people)).items()}


def _summary(by_method: dict[str, list[_Outcome]], probes: NDArray[np.intp]) -> pd.DataFrame:
    totals = {method: np.sum([run.hits for run in runs], axis=0) for method, runs in by_method.items()}
    table = pd.DataFrame(
        {"method": method}
        | _percent(total, probes, "accuracy", "low", "high")
        | _percent(total - totals["ODV"], probes, "difference", "difference_low", "difference_high")
        | {"p_value": paired_test((total - totals["ODV"])[probes > 0], np.flatnonzero(probes))}
        for method, total in totals.items()
    )
    rivals = table.method != "ODV"
    table["p_value"] = pd.Series(holm(table.p_value[rivals]), table.index[rivals])
    return table


def _by_size(by_method: dict[str, list[_Outcome]], probes: NDArray[np.intp]) -> pd.DataFrame:
    """The sizes that every split reached, so a curve stops at its method's limit."""
    return pd.DataFrame(
        {"method": method, "size": size, "total_vectors": size * len(probes) if "ODV" in method else size}
        | _percent(
            np.sum([run.hits_by_size[size] for run in runs], axis=0), probes, "accuracy", "low", "high"
        )
        for method, runs in by_method.items()
        for size in runs[0].hits_by_size
        if all(size in run.hits_by_size for run in runs)
    )


def _percent(totals: Floats, probes: NDArray[np.intp], *names: str) -> dict[str, float]:
    """Each person's `totals` as a percentage of all `probes`, and the ends of its interval, under `names`."""
    probed = np.flatnonzero(probes)
    return dict(zip(names, ratio_interval(100 * totals[probed], probes[probed], probed), strict=True))


def _seconds(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start
