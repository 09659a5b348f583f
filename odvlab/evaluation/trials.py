"""One task of `compare`: one method on one split, at every size and corruption."""

from __future__ import annotations

import time
from typing import Any, NamedTuple

import numpy as np

from odvlab.datasets.faceset import FaceSet
from odvlab.evaluation.corruptions import Corruption
from odvlab.evaluation.outcomes import Measurement, measure
from odvlab.evaluation.protocols import Indices, Split
from odvlab.evaluation.scoring import Examples, Matcher, is_nested, size_parameter
from odvlab.linalg import Floats

# Stands for the size that the method itself is set to.
OWN_SIZE = 0


class Method(NamedTuple):
    """An estimator, and the features (n, f) that it gets in place of the images. Either may be None."""

    features: Floats | None
    estimator: Any


class Trial(NamedTuple):
    """A method on a split. `sizes` ascend."""

    method: Method
    split: Split
    sizes: list[int]
    corruptions: list[Corruption]


def run_trial(faces: FaceSet, trial: Trial) -> list[Measurement]:
    """A measurement for each size and level of corruption. One that failed holds an `error` instead."""
    estimator = trial.method.estimator
    if is_nested(estimator):
        return _sweep(faces, trial)
    sizes = trial.sizes if size_parameter(estimator) else [OWN_SIZE]
    return [row for size in sizes for row in _at_one_size(faces, trial, size)]


def _at_one_size(faces: FaceSet, trial: Trial, size: int) -> list[Measurement]:
    try:
        return _measurements(faces, trial, *_fitted(faces, trial, size), [size])
    except Exception as error:  # Whatever one method raises, the others' results are kept.
        return _failures(trial, [size], error)


def _sweep(faces: FaceSet, trial: Trial) -> list[Measurement]:
    """Every size from one fit of the method as it is set up, and larger ones that exist from further fits."""
    try:
        model, seconds = _fitted(faces, trial, OWN_SIZE)
        fitted = model.final_.size_
        can_grow = bool(size_parameter(trial.method.estimator))
        limit = (getattr(model.final_, "size_limit_", None) or np.inf) if can_grow else fitted
        if trial.sizes[0] > limit:
            raise ValueError(f"These training images give only {limit} vectors.")
        served = [size for size in trial.sizes if size <= fitted]
        rows = _measurements(faces, trial, model, seconds, served) if served else []
    except Exception as error:
        return _failures(trial, trial.sizes, error)
    larger = [size for size in trial.sizes if fitted < size <= limit]
    return rows + [row for size in larger for row in _at_one_size(faces, trial, size)]


def _fitted(faces: FaceSet, trial: Trial, size: int) -> tuple[Matcher, float]:
    def examples(images: Indices) -> Examples:
        return Examples(_inputs(faces, trial, images), faces.people[images], faces.meta.iloc[images])

    split = trial.split
    train = examples(split.train)
    gallery = None if np.array_equal(split.train, split.gallery) else examples(split.gallery)
    start = time.perf_counter()
    model = Matcher(trial.method.estimator, size or None).fit(*train, gallery)
    return model, time.perf_counter() - start


def _measurements(
    faces: FaceSet, trial: Trial, model: Matcher, fit_seconds: float, sizes: list[int]
) -> list[Measurement]:
    probes, rows = trial.split.probe, []
    settings = ", ".join(f"{name}={_brief(value)}" for name, value in model.settings_.items())
    for corruption, level in _levels(trial):
        X = _inputs(faces, trial, probes)
        X = corruption.apply(X, probes, level) if corruption else X
        start = time.perf_counter()
        by_size = _scores_by_size(model, X, sizes)
        facts = {
            "settings": settings,
            "fit_seconds": fit_seconds,
            "predict_seconds": time.perf_counter() - start,
        }
        for size, scores in zip(sizes, by_size, strict=True):
            measurement = measure(scores, model.classes_, faces.people[probes], probes, model.is_graded_)
            rows.append(_case(size, corruption, level) | facts | measurement)
    return rows


def _scores_by_size(model: Matcher, X: Floats, sizes: list[int]) -> list[Floats]:
    if sizes == [model.size or OWN_SIZE]:
        return [model.match_scores(X)]
    actual = [size or model.final_.size_ for size in sizes]
    distinct = sorted(set(actual))
    scores = model.match_scores_by_size(X, distinct)
    return [scores[distinct.index(size)] for size in actual]


def _inputs(faces: FaceSet, trial: Trial, images: Indices) -> Floats:
    return (faces.images if trial.method.features is None else trial.method.features)[images]


def _levels(trial: Trial) -> list[tuple[Corruption | None, float]]:
    """The clean probes, and then each corruption at each of its levels above 0."""
    levels = [(each, level) for each in trial.corruptions for level in each.each_level if level]
    return [(None, 0.0), *levels]


def _case(size: int, corruption: Corruption | None, level: float) -> Measurement:
    return {"size": size, "corruption": corruption.name if corruption else "none", "level": level}


def _failures(trial: Trial, sizes: list[int], error: Exception) -> list[Measurement]:
    reason = f"{type(error).__name__}: {error}"
    return [_case(size, *level) | {"error": reason} for level in _levels(trial) for size in sizes]


def _brief(value: Any) -> str:
    return f"{value:zg}" if isinstance(value, float) else " ".join(str(value).split())
