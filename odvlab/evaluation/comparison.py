"""`compare`: any methods on the same splits of any faces, as one long table."""

from __future__ import annotations

import warnings
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np
import pandas as pd

from odvlab.datasets.audit import audit
from odvlab.datasets.faceset import FaceSet
from odvlab.datasets.faults import listed
from odvlab.environment import Environment
from odvlab.evaluation import arguments
from odvlab.evaluation.checkpoints import Checkpoints
from odvlab.evaluation.corruptions import Corruption
from odvlab.evaluation.outcomes import Labels, Measurement, Outcome
from odvlab.evaluation.protocols import Protocol, Split
from odvlab.evaluation.running import run_tasks
from odvlab.evaluation.trials import OWN_SIZE, Trial, run_trial
from odvlab.methods.gradients.warped import WarpedODV
from odvlab.methods.linear import Eigenfaces, Fisherfaces
from odvlab.methods.odv.estimator import ODV
from odvlab.methods.regression import LRC

DEFAULT_METHODS = {kind.__name__: kind for kind in (Eigenfaces, Fisherfaces, LRC, ODV, WarpedODV)}

_COLUMNS = """dataset protocol n corruption level size method split split_name probes copies
    rank1 rank5 eer open_set fit_seconds predict_seconds settings error outcome""".split()  # noqa: SIM905

# A table holds no images. Its mistakes can still be shown for as long as the caller keeps the faces.
_compared: WeakKeyDictionary[FaceSet, str] = WeakKeyDictionary()


def compare(
    faces: FaceSet | Sequence[FaceSet] | dict[str, FaceSet],
    methods: Any = None,
    protocol: Any = None,
    *,
    sizes: Sequence[int | None] | None = None,
    corruptions: Corruption | Sequence[Corruption] | None = None,
    n_jobs: int | None = None,
    checkpoints: str | Path | None = None,
    scheduler: str | None = None,
) -> pd.DataFrame:
    """Run every method on every split of every set of faces. `summarize` pools the splits.

    The faces are audited first. Blank pictures are an error, and any other finding is shown as a warning.

    Parameters
    ----------
    faces : FaceSet, or a list or dict of them
    methods : a method, or a list or dict of them
        A scikit-learn-style classifier, transformer, pipeline or parameter search; an array with a row of
        features for each image; or a pair (features, estimator). Bare features are matched by the cosine with
        the closest gallery image. By default Eigenfaces, Fisherfaces, LRC, ODV and WarpedODV.
    protocol : Protocol or list of Split, or a list or dict of protocols
        By default five random halves. A dict names the protocols, and may hold lists.
    sizes : list of int, optional
        The numbers of vectors to try: a method's `n_vectors` or `n_components`. None in the list stands for
        the method's own setting. A method with `match_scores_by_size` gives them from one fit, and stops
        where its vectors run out. One with no such setting gets one row, with no size.
    corruptions : Corruption or list of them, optional
        Damage to the probes, from `odvlab.evaluation.corruptions`. The clean probes are scored too.
    n_jobs : int, optional
        The number of processes, or -1 for all cores. By default they start only if the job turns out long.
    checkpoints : path, optional
        A folder that keeps each finished method and split, so that a rerun resumes.
    scheduler : str, optional
        The address of a dask.distributed scheduler to run on.

    Returns
    -------
    DataFrame
        An ordinary table, to filter, rename and concat. Each row is one `dataset`, `protocol`, `n` (gallery
        images of each person), `corruption`, `level`, `size`, `method` and `split`. It holds `split_name`,
        the number of `probes`, the rates `rank1`, `rank5` and `eer`, `fit_seconds`, `predict_seconds`, the
        `settings` that the method chose, an `error` that is empty unless it failed, and the `outcome` from
        which intervals are made. With strangers among the probes there is also `open_set`, the detection and
        identification rate at 1% false alarms. If images were left out for copying one on the other side,
        `copies` counts them.

    Examples
    --------
    >>> import odvlab
    >>> from odvlab.evaluation.protocols import PerPerson
    >>> faces = odvlab.load_faces("orl", size=(28, 23))
    >>> protocols = [PerPerson(n, repeats=2) for n in (2, 5)]
    >>> table = odvlab.compare(faces, [odvlab.ODV(), odvlab.Eigenfaces()], protocols, sizes=[3, 30])
    >>> len(table), len(odvlab.summarize(table))
    (16, 8)
    """
    sets, protocols = arguments.named_faces(faces), arguments.named_protocols(protocol)
    methods = {name: kind() for name, kind in DEFAULT_METHODS.items()} if methods is None else methods
    named = arguments.named_methods(methods, sets.values())
    sweep = arguments.checked_sizes(sizes), arguments.checked_corruptions(corruptions, sets.values(), named)
    # Every set is checked and divided before the first fit, so that a fault in the last costs no time.
    plans, labels = {}, {}
    for dataset, each in sets.items():
        with each._unchanging():
            plans[dataset] = _planned(each, protocols)
            _show_audit(each)
            labels[dataset] = Labels(each.people.copy(), each.files.copy(), each.fingerprint)

    rows = []
    for dataset, each in sets.items():
        fingerprint = _compared[each] = labels[dataset].fingerprint
        # Split by split, so that an interrupted run has covered every method.
        trials = [Trial(method, split, *sweep) for _, split in plans[dataset] for method in named.values()]
        folder = checkpoints or Environment.read().checkpoints
        store = Checkpoints(folder, fingerprint, trials) if folder else None
        results = iter(_run(each, trials, store, n_jobs, scheduler))
        for facts, split in plans[dataset]:
            measured = {name: next(results) for name in named}
            rows += [{"dataset": dataset} | facts | row for row in _rows(labels[dataset], split, measured)]
    return _as_table(rows)


def compared_faces(outcome: Outcome) -> FaceSet | None:
    """The faces behind an outcome, if the caller still holds them unchanged."""
    wanted = outcome.labels.fingerprint
    return next((faces for faces, then in _compared.items() if then == wanted == faces.fingerprint), None)


def _planned(faces: FaceSet, protocols: list[tuple[str, Protocol]]) -> list[tuple[dict[str, Any], Split]]:
    """Every split, with what the table says of it."""
    groups = faces.copy_groups
    return [
        ({"protocol": label, "n": getattr(one, "n", None), "split": number} | _describe(split, groups), split)
        for label, one in protocols
        for number, split in enumerate(one.split(faces))
    ]


def _show_audit(faces: FaceSet) -> None:
    # A method would name a blank by its place in the split, which is another image in the set.
    if faces.images.ndim == 3 and len(blank := faces.files[faces.contrasts == 0]):
        raise ValueError(f"Blank images: {listed(blank)}. Remove them, or use odvlab.audit(faces).cleaned().")
    findings = audit(faces, min_images=1)  # How many a person needs is the protocol's to say.
    if not findings.table.empty:
        warnings.warn(repr(findings), stacklevel=3)


def _run(
    faces: FaceSet, trials: list[Trial], store: Checkpoints | None, n_jobs: int | None, scheduler: str | None
) -> list[list[Measurement]]:
    results = store.load() if store else {}
    pending = [position for position in range(len(trials)) if position not in results]

    def keep(task: int, result: list[Measurement]) -> None:
        results[pending[task]] = result
        if store:
            store.save(pending[task], result)

    tasks = [(trials[position],) for position in pending]
    run_tasks(run_trial, faces, tasks, "compare", n_jobs=n_jobs, scheduler=scheduler, on_result=keep)
    return [results[position] for position in range(len(trials))]


def _describe(split: Split, copy_groups: Any) -> dict[str, Any]:
    unused = np.delete(copy_groups, np.concatenate(split[:3]))
    copies = np.isin(unused, copy_groups[np.concatenate([split.gallery, split.probe])]).sum()
    return {"split_name": split.name, "probes": len(split.probe), "copies": int(copies)}


def _rows(labels: Labels, split: Split, measured: dict[str, list[Measurement]]) -> Iterator[dict[str, Any]]:
    enrolled = split.probe[np.isin(labels.people[split.probe], labels.people[split.gallery])]
    for method, measurements in measured.items():
        for found in measurements:
            outcome = None if "error" in found else Outcome(labels, split.gallery, enrolled, found)
            yield {"method": method, "settings": "", "error": "", "outcome": outcome} | found


def _as_table(rows: list[dict[str, Any]]) -> pd.DataFrame:
    table = pd.DataFrame(rows, columns=_COLUMNS).astype({"n": "Int64", "size": "Int64"})
    # Each method's rows together, in the order that everything was given.
    order = [
        pd.factorize(table[key], use_na_sentinel=False)[0] for key in ("method", "n", "protocol", "dataset")
    ]
    table = table.iloc[np.lexsort([table["split"], table["size"], *order])].reset_index(drop=True)
    table["size"] = table["size"].mask(table["size"] == OWN_SIZE)
    unused = {"copies": not table["copies"].any(), "open_set": table["open_set"].isna().all()}
    return table.drop(columns=[column for column, is_unused in unused.items() if is_unused])
