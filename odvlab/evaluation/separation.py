"""How much nearer probes are to their own person than to other people, by any distance."""

from collections.abc import Iterable

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from odvlab.evaluation.metrics import hits, true_columns
from odvlab.evaluation.statistics import resampled_interval
from odvlab.linalg import Floats

_MEASURES = ["own", "others", "ratio", "ratio_low", "ratio_high", "own_nearest"]


def own_and_others(distances: Floats, classes: ArrayLike, people: ArrayLike) -> pd.DataFrame:
    """Each probe's distance from its own person, and its mean distance from everyone else.

    Parameters
    ----------
    distances : array (probes, people)
        Lower is a better match, as with a residue.
    classes : array (people,)
        The person of each column.
    people : array (probes,)
        The person of each row, who must be among `classes`.

    Returns
    -------
    DataFrame
        A row for each probe: its `person`, the distances `own` and `others`, and `own_nearest`, which is 1
        if nobody is nearer than its own person. A tie gives a fraction.

    Examples
    --------
    >>> own_and_others(np.array([[4.0, 1.0, 6.0]]), ["a", "b", "c"], ["b"]).to_dict("records")
    [{'person': 'b', 'own': 1.0, 'others': 5.0, 'own_nearest': 1.0}]
    """
    truth = true_columns(classes, people)
    if (truth < 0).any() or distances.shape[1] < 2:
        raise ValueError("Every probe's person must be enrolled, and at least one other person.")
    own = distances[np.arange(len(truth)), truth]
    others = (distances.sum(axis=1) - own) / (distances.shape[1] - 1)
    nearest = hits(-distances, truth)
    return pd.DataFrame({"person": people, "own": own, "others": others, "own_nearest": nearest})


def separation(tables: Iterable[pd.DataFrame], by: list[str]) -> pd.DataFrame:
    """Pool tables of `own_and_others`, and give the ratio of the two mean distances.

    The ratio is 0 if probes lie exactly on their own person, and 1 if the distance says nothing of who they are.

    Parameters
    ----------
    tables : iterable of DataFrames
        From `own_and_others`, such as one for each split. With none, the result has no rows.
    by : list of str
        Columns that you added to them, to tell cases apart.

    Returns
    -------
    DataFrame
        A row for each case, in order of appearance: the means of `own`, `others` and `own_nearest`, and
        `ratio`, whose 95% interval, `ratio_low` to `ratio_high`, comes from resampling people.

    Examples
    --------
    >>> probes = own_and_others(np.array([[1.0, 4.0], [4.0, 3.0]]), ["a", "b"], ["a", "b"])
    >>> separation([probes.assign(shift=0)], ["shift"])["ratio"].tolist()
    [0.5]
    """
    tables, rows = list(tables), []
    for case, probes in pd.concat(tables).groupby(by, sort=False) if tables else []:
        own, others, nearest = probes[["own", "others", "own_nearest"]].mean()
        ratio = resampled_interval(probes["own"], probes["others"], probes["person"])
        rows.append((*case, own, others, *ratio, nearest))
    return pd.DataFrame(rows, columns=[*by, *_MEASURES])
