"""From the long table of `compare` to a row for each method, to curves and to the worst mistakes."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pandas as pd

from odvlab.datasets.faceset import FaceSet
from odvlab.evaluation import statistics
from odvlab.evaluation.comparison import compared_faces
from odvlab.evaluation.outcomes import Outcome, rows_that_ran
from odvlab.evaluation.statistics import Interval
from odvlab.linalg import Floats

# The columns that tell one experiment from another. Within each, methods are compared.
KEYS = ("dataset", "protocol", "n", "corruption", "level", "size")

# One method's outcomes in one experiment, by the number of the split and its gallery and probes.
Splits = dict[tuple[int, bytes], Outcome]

_UNKNOWN = Interval(np.nan, np.nan, np.nan)


def summarize(table: pd.DataFrame, against: str | None = None, by: str | Sequence[str] = ()) -> pd.DataFrame:
    """Pool the splits: means, 95% intervals, and a paired test of each method against one of them.

    Parameters
    ----------
    table : DataFrame
        From `compare`, or any selection or concatenation of such tables.
    against : str, optional
        The method to test the others against. By default the first that ran. Where it has no row of a
        method's size, its row with no size is used.
    by : str or list of str
        Columns of your own that also tell experiments apart. To pool over one of `KEYS`, drop it.

    Returns
    -------
    DataFrame
        Indexed by `method`, with a row for each dataset, protocol, n, corruption, level, size and method.
        `rank1`, `rank5`, `eer`, `difference` and `reduction` are fractions, each with a `_low` and a `_high`.
        `difference` is the method's rank-1 less that of `against`, on the splits where both ran, and
        `reduction` is the share of that method's errors that it removes. `p_value` tests the difference,
        with Holm's correction over the methods of one experiment. `settings` are those chosen most often.

    Examples
    --------
    >>> import odvlab
    >>> faces = odvlab.load_faces("orl", size=(28, 23))
    >>> summary = odvlab.summarize(odvlab.compare(faces, [odvlab.Eigenfaces(2), odvlab.LRC()]))
    >>> bool(summary.loc["LRC", "difference_low"] > 0)
    True
    """
    keys, ran = _keys(table, by), rows_that_ran(table)
    against = _chosen(against, ran) if len(ran) else None
    experiments = list(_groups(table, keys))
    rivals = {key: _splits(rows[rows["method"] == against]) for key, rows in experiments}
    summary = []
    for key, experiment in experiments:
        unsized = tuple(None if name == "size" else value for name, value in zip(keys, key, strict=True))
        rival = rivals[key] or rivals.get(unsized, {})
        rows: list[dict[str, Any]] = []
        for method, part in experiment.groupby("method", sort=False, observed=True):
            own = _splits(part)
            intervals, p_value = _paired(own, {} if method == against else rival)
            rows.append(
                {"method": method, **dict(zip(keys, key, strict=True)), "splits": len(own)}
                | _with_ends(_rates(own) | intervals)
                | {"p_value": p_value, "against": against}
                | dict(part.filter(["open_set", "fit_seconds", "predict_seconds"]).mean())
                | {"settings": _most_common(part.get("settings")), "error": _reason(part["error"])}
            )
        tested = [row for row in rows if not np.isnan(row["p_value"])]
        for row, corrected in zip(tested, statistics.holm([row["p_value"] for row in tested]), strict=True):
            row["p_value"] = corrected
        summary += rows
    return pd.DataFrame(summary).astype(table.dtypes[keys]).set_index("method")


def curves(table: pd.DataFrame, by: str | Sequence[str] = ()) -> dict[str, pd.DataFrame]:
    """The cumulative match curves and the verification curves, as means over the splits.

    Parameters
    ----------
    table, by
        As in `summarize`.

    Returns
    -------
    dict of DataFrames
        "cmc" has `rank` and `accuracy`, and "roc" has `far` and `frr`, for each experiment and method.
    """
    keys, cmc, roc = [*_keys(table, by), "method"], [], []
    for key, rows in _groups(rows_that_ran(table), keys):
        if graded := [outcome.measurement for outcome in rows["outcome"] if outcome.is_graded]:
            accuracies = pd.DataFrame([each["cmc"] for each in graded]).fillna(1).mean()
            cmc += [(*key, rank, accuracy) for rank, accuracy in enumerate(accuracies, start=1)]
            frr = np.mean([each["frr"] for each in graded], axis=0)
            roc += [(*key, *point) for point in zip(statistics.FAR_GRID, frr, strict=True)]
    return {
        "cmc": pd.DataFrame(cmc, columns=[*keys, "rank", "accuracy"]).astype(table.dtypes[keys]),
        "roc": pd.DataFrame(roc, columns=[*keys, "far", "frr"]).astype(table.dtypes[keys]),
    }


def break_down(table: pd.DataFrame, column: pd.Series) -> pd.DataFrame:
    """Divide each row of a table by something known of the probes, with no refit.

    Parameters
    ----------
    table : DataFrame
        From `compare`, on one set of faces.
    column : Series (n,)
        A named value for each image of those faces, such as `faces.meta["yaw"]`.

    Returns
    -------
    DataFrame
        A table for `summarize(..., by=column.name)`, with a row for each value that a split's probes have.
        Of the rates it has only `rank1`.
    """
    ran = rows_that_ran(table).drop(columns=["rank5", "eer", "open_set"], errors="ignore")
    if sizes := {len(outcome.labels.people) for outcome in ran["outcome"]} - {len(column)}:
        raise ValueError(f"The column has {len(column)} values, but the faces have {sizes.pop()} images.")
    parts = []
    for value in column.dropna().drop_duplicates().sort_values():
        images = column.isin([value]).to_numpy()
        part = ran.assign(outcome=[outcome.among(images) for outcome in ran["outcome"]])
        part["probes"] = [len(outcome.probes) for outcome in part["outcome"]]
        parts.append(part[part["probes"] > 0].assign(**{str(column.name): value}))
    broken = pd.concat(parts, ignore_index=True)
    return broken.assign(rank1=[outcome.hits().mean() for outcome in broken["outcome"]])


def by_probe(table: pd.DataFrame) -> pd.DataFrame:
    """A row for each probe of each row of a table of `compare`. Strangers are left out.

    Returns
    -------
    DataFrame
        The experiment, `method` and `split`; the `probe`'s position in the faces, its `person`, and `hit`,
        which is 1 if it was named rightly and 0 if not. A tie gives a fraction.
    """
    ran = rows_that_ran(table)
    outcomes = ran["outcome"]
    places = ran.filter([*KEYS, "method", "split"]).loc[ran.index.repeat([len(o.probes) for o in outcomes])]
    return places.reset_index(drop=True).assign(
        probe=np.concatenate([outcome.probes for outcome in outcomes]),
        person=np.concatenate([outcome.people for outcome in outcomes]),
        hit=np.concatenate([outcome.hits() for outcome in outcomes]),
    )


def worst_mistakes(
    table: pd.DataFrame, method: str | None = None, count: int = 6, faces: FaceSet | None = None
) -> pd.DataFrame:
    """The probes that a method got most clearly wrong, each at most once.

    Parameters
    ----------
    table : DataFrame
        From `compare`. Only the method's first dataset is used, so filter the table for another.
    method : str, optional
        By default the first that ran.
    count : int
    faces : FaceSet, optional
        Those that were compared, if the table has outlived them.

    Returns
    -------
    DataFrame
        `method`, `split`, the `probe`'s position and `file`, the `true` and the `chosen` person, and `margin`,
        the wrong person's lead in standard deviations of the probe's scores. With the faces at hand,
        `true_image` and `chosen_image` are the position of each person's gallery image closest to the probe.
    """
    ran = rows_that_ran(table)
    method = _chosen(method, ran)
    ran = ran[ran["method"] == method]
    first = ran["outcome"].iloc[0]
    labels = first.labels
    ran = ran[[outcome.labels.fingerprint == labels.fingerprint for outcome in ran["outcome"]]]
    wrong = pd.concat(row.outcome.mistakes.assign(split=row.split, row=row.Index) for row in ran.itertuples())
    worst = wrong.sort_values("margin", ascending=False, kind="stable").drop_duplicates("probe").head(count)
    worst = worst.assign(method=method, file=labels.files[worst["probe"]], true=labels.people[worst["probe"]])
    columns = ["method", "split", "probe", "file", "true", "chosen", "margin"]
    if faces is not None and faces.fingerprint != labels.fingerprint:
        raise ValueError(f"These are not the faces that {method!r} was compared on: {faces!r}")
    if (faces := compared_faces(first) if faces is None else faces) is not None:
        galleries = [outcome.gallery for outcome in ran["outcome"][worst["row"]]]
        for role in ("true", "chosen"):
            places = zip(galleries, worst["probe"], worst[role], strict=True)
            worst[f"{role}_image"] = [_closest_image(faces, *place) for place in places]
            columns.append(f"{role}_image")
    return worst[columns].reset_index(drop=True)


def _keys(table: pd.DataFrame, by: str | Sequence[str]) -> list[str]:
    own = [by] if isinstance(by, str) else list(by)
    if missing := [name for name in own if name not in table]:
        raise ValueError(f"The table has no column {missing[0]!r}. Its columns are {list(table)}.")
    if table.empty:
        raise ValueError("The table has no rows. Check what it was filtered by.")
    return list(dict.fromkeys([*(key for key in KEYS if key in table), *own]))


def _groups(table: pd.DataFrame, keys: list[str]) -> Iterator[tuple[tuple[Any, ...], pd.DataFrame]]:
    """The rows of each combination of `keys`, in order of appearance, with None for a gap."""
    positions: dict[tuple[Any, ...], list[int]] = {}
    for position, values in enumerate(table[keys].to_numpy(object)):
        positions.setdefault(tuple(None if pd.isna(value) else value for value in values), []).append(
            position
        )
    return ((key, table.iloc[rows]) for key, rows in positions.items())


def _splits(rows: pd.DataFrame) -> Splits:
    """One method's outcomes. A row that two joined tables share counts once."""
    splits: Splits = {}
    for row in rows[rows["outcome"].notna()].itertuples():
        first = next(iter(splits.values()), row.outcome)
        same_faces = np.array_equal(first.labels.people, row.outcome.labels.people)
        if splits.setdefault((row.split, row.outcome.trial), row.outcome) != row.outcome or not same_faces:
            raise ValueError(
                f"The rows of {row.method!r} come from different methods or faces. Give each its own "
                "`method` or `dataset`, or pass the column that tells them apart as by=."
            )
    return splits


def _chosen(method: str | None, ran: pd.DataFrame) -> str:
    methods = ran["method"].unique().tolist()
    if not methods:
        raise ValueError("No method ran: see the table's column `error`.")
    if method is not None and method not in methods:
        raise ValueError(f"{method!r} is not among the methods that ran: {methods}.")
    return methods[0] if method is None else method


def _rates(splits: Splits) -> dict[str, Interval]:
    rates, outcomes = dict.fromkeys(("rank1", "rank5", "eer"), _UNKNOWN), list(splits.values())
    if not outcomes:
        return rates
    weights, people = _pooled(outcomes)
    trials = len(np.unique(np.concatenate([outcome.probes for outcome in outcomes])))
    rates["rank1"] = statistics.rate_interval(weights * _hits(outcomes), weights, people, trials)
    if all(outcome.is_graded for outcome in outcomes):
        rates["rank5"] = statistics.rate_interval(weights * _hits(outcomes, 5), weights, people, trials)
        rates["eer"] = statistics.eer_interval([outcome.tally for outcome in outcomes])
    return rates


def _paired(own: Splits, rival: Splits) -> tuple[dict[str, Interval], float]:
    shared = [split for split in own if split in rival]
    if not shared:
        return {"difference": _UNKNOWN, "reduction": _UNKNOWN}, np.nan
    ours, theirs = [own[split] for split in shared], [rival[split] for split in shared]
    weights, people = _pooled(ours)
    gains, errors = weights * (_hits(ours) - _hits(theirs)), weights * (1 - _hits(theirs))
    intervals = {
        "difference": statistics.difference_interval(gains, weights, people),
        "reduction": statistics.resampled_interval(gains, errors, people) if errors.any() else _UNKNOWN,
    }
    return intervals, statistics.paired_test(gains, people)


def _pooled(outcomes: list[Outcome]) -> tuple[Floats, Any]:
    """For the probes of all splits: weights under which each split counts the same, and each one's person."""
    sizes = np.array([len(outcome.probes) for outcome in outcomes])
    person = np.unique(outcomes[0].labels.people, return_inverse=True)[1]  # Numbers sort faster than names.
    return np.repeat(1 / sizes, sizes), person[np.concatenate([outcome.probes for outcome in outcomes])]


def _hits(outcomes: list[Outcome], rank: int = 1) -> Floats:
    return np.concatenate([outcome.hits(rank) for outcome in outcomes])


def _with_ends(intervals: dict[str, Interval]) -> dict[str, float]:
    return {
        name + end: value
        for name, interval in intervals.items()
        for end, value in zip(("", "_low", "_high"), interval, strict=True)
    }


def _most_common(settings: pd.Series | None) -> str:
    return "" if settings is None else settings.mode().iloc[0]


def _reason(errors: pd.Series) -> str:
    failed = errors[errors != ""]
    return f"Failed on {len(failed)} of {len(errors)} splits. {failed.iloc[0]}" if len(failed) else ""


def _closest_image(faces: FaceSet, gallery: Any, probe: int, person: Any) -> int:
    own = gallery[faces.people[gallery] == person]
    return int(
        own[np.square(faces.images[own] - faces.images[probe]).reshape(len(own), -1).sum(axis=1).argmin()]
    )
