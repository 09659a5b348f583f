"""Getting a score matrix out of any method: ours, scikit-learn's, a pipeline or a parameter search."""

from __future__ import annotations

import inspect
from numbers import Real
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.sparse import issparse
from sklearn.base import BaseEstimator, ClassifierMixin, ClassNamePrefixFeaturesOutMixin, clone
from sklearn.model_selection import GridSearchCV, ParameterGrid, PredefinedSplit
from sklearn.pipeline import Pipeline
from sklearn.utils import get_tags

from odvlab.linalg import Floats, unit_rows

_SCORERS = ("match_scores", "decision_function", "predict_proba", "predict")
_SIZE_PARAMETERS = ("n_components", "n_vectors")
_MOST_FOLDS = 5


class Examples(NamedTuple):
    """Pictures (n, h, w) or features (n, d), their `people` (n,), and their rows of `faces.meta`."""

    X: Any
    people: NDArray[Any]
    meta: pd.DataFrame


class Matcher(ClassifierMixin, BaseEstimator):
    """Any method as a classifier that scores each enrolled person. `compare` runs every method through this.

    Parameters
    ----------
    estimator : classifier, transformer, pipeline, parameter search or None
        If it ends in features, a person's score is the cosine with their closest gallery image.
    size : int, optional
        The `n_components` or `n_vectors` of the last step that has one.

    Attributes
    ----------
    steps_ : list
        The fitted steps. A search is replaced by the steps that it chose.
    settings_ : dict
        What a search chose, and what each step chose for the parameters that were left at None.
    """

    def __init__(self, estimator: Any = None, size: int | None = None) -> None:
        self.estimator = estimator
        self.size = size

    def set_params(self, **params: Any) -> Self:
        """Change the parameters of `estimator`, so that a search's grid needs no prefix."""
        self.estimator.set_params(**params)
        return self

    def fit(self, X: Any, y: Any, meta: pd.DataFrame | None = None, gallery: Examples | None = None) -> Self:
        """Fit a fresh copy of the method on `X`, and enrol `X` or else the `gallery`.

        With a gallery, the transformers learn from `X`. So does a final step with `set_gallery`, or with
        `transform`, such as LDA. Any other classifier can only be fitted on the gallery.
        """
        train = Examples(X, np.asarray(y), pd.DataFrame() if meta is None else meta)
        self.shape_, self.settings_ = np.shape(X)[1:], dict[str, Any]()
        self.steps_: list[Any] = []
        pending = _fresh_steps(self.estimator)
        sized = [step for step in pending if size_parameter(step)][-1:] if self.size else []
        for step in sized:
            step.set_params(**{size_parameter(step): self.size})
        while pending:
            step = pending.pop(0)
            if _is_search(step):
                chosen = _best_parameters(step, train._replace(X=self._fed(step, train.X, keep_shape=True)))
                if any(step is each for each in sized):
                    chosen.pop(size_parameter(step.estimator), None)
                self.settings_ |= chosen
                pending[:0] = _fresh_steps(clone(step.estimator).set_params(**chosen))
            elif pending or _only_transforms(step, gallery is not None):
                train = train._replace(X=_fit_transform(step, train._replace(X=self._fed(step, train.X))))
                self.steps_.append(step)
            else:
                return self._finish(step, train, gallery)
        return self._finish(_NearestCosine(), train, gallery)

    @property
    def final_(self) -> Any:
        """The fitted step that scores."""
        return self.steps_[-1]

    @property
    def is_graded_(self) -> bool:
        """False if the method only predicts, so that its scores merely mark one person."""
        return self._scorer() != "predict"

    def match_scores(self, X: Any) -> Floats:
        """Scores (probes, people) in the order of `classes_`. Higher is a better match."""
        way = self._scorer()
        scores = np.asarray(getattr(self.final_, way)(self._features(X)))
        if way == "predict":
            if len(unknown := np.setdiff1d(scores, self.classes_)):
                raise ValueError(f"predict gave {unknown[0]!r}, who is not in the gallery.")
            return (scores.reshape(-1, 1) == self.classes_).astype(float)
        if scores.ndim == 1 and len(self.classes_) == 2:
            scores = np.column_stack([-scores, scores])
        if scores.shape[1:] != (len(self.classes_),):
            raise ValueError(
                f"{way} gave shape {scores.shape}, not a column for each of {len(self.classes_)} people."
            )
        return scores

    def match_scores_by_size(self, X: Any, sizes: list[int]) -> Floats:
        """Scores (sizes, probes, people) from this one fit, if the final step can give them."""
        return self.final_.match_scores_by_size(self._features(X), sizes)

    def predict(self, X: Any) -> NDArray[Any]:
        """The best match for each probe, (probes,)."""
        return self.classes_[self.match_scores(X).argmax(axis=1)]

    def decision_function(self, X: Any) -> Floats:
        """`match_scores` as scikit-learn's scorers expect them: one column if there are two people."""
        scores = self.match_scores(X)
        return scores[:, 1] - scores[:, 0] if scores.shape[1] == 2 else scores

    def predict_proba(self, X: Any) -> Floats:
        """The final step's probabilities, for the scorers that need them."""
        return self.final_.predict_proba(self._features(X))

    def _finish(self, final: Any, train: Examples, gallery: Examples | None) -> Self:
        """Fit the step that scores. The transformers before it are in `steps_`."""
        if getattr(final, "decision_function_shape", None) == "ovo":
            final.decision_function_shape = "ovr"  # A column for each person, not for each pair of people.
        train = train._replace(X=self._fed(final, train.X, is_final=True))
        self.steps_.append(final)
        enrolled = train if gallery is None else gallery._replace(X=self._features(gallery.X))
        if gallery is not None and hasattr(final, "set_gallery"):
            _fit(final.fit, final, train)
            final.set_gallery(enrolled.X, enrolled.people)
        else:
            _fit(final.fit, final, enrolled)
        self.classes_ = np.asarray(getattr(final, "classes_", np.unique(enrolled.people)))
        if not np.array_equal(np.sort(self.classes_), np.unique(enrolled.people)):
            raise ValueError("Its classes_ are not the people of the gallery.")
        for step in self.steps_:
            prefix = f"{type(step).__name__}." if len(self.steps_) > 1 else ""
            self.settings_ |= {prefix + name: value for name, value in _own_choices(step).items()}
        return self

    def _features(self, X: Any) -> Any:
        """`X` as the final step takes it."""
        for position, step in enumerate(self.steps_[:-1]):
            X = step.transform(self._fed(step, X, position))
        return self._fed(self.final_, X, len(self.steps_) - 1, is_final=True)

    def _fed(
        self, step: Any, X: Any, position: int | None = None, is_final: bool = False, keep_shape: bool = False
    ) -> Any:
        """`X` as pictures or as rows, whichever `step` takes after the first `position` steps."""
        before = self.steps_[:position]
        if _takes_pictures(step):
            # After a step that only changed the pixels, WarpedODV would take rows for ready-made features.
            projected = any(isinstance(each, ClassNamePrefixFeaturesOutMixin) for each in before)
            are_pixels = np.shape(X)[1:] == (np.prod(self.shape_),) and not projected
            return (
                np.reshape(np.asarray(X), (-1, *self.shape_)) if are_pixels and len(self.shape_) == 2 else X
            )
        # What one of a user's own steps hands to the next is left as it is.
        flatten = not keep_shape and (is_final or all(map(_takes_pictures, before)))
        return np.reshape(X, (len(X), -1)) if flatten and np.ndim(X) > 2 else X

    def _scorer(self) -> str:
        for way in _SCORERS:
            if hasattr(self.final_, way):
                return way
        raise TypeError(f"{type(self.final_).__name__} needs transform or one of {', '.join(_SCORERS)}.")


class _NearestCosine:
    """The classifier for bare features: a person's score is the cosine with their closest gallery image."""

    def fit(self, X: Any, y: NDArray[Any]) -> None:
        order = np.argsort(y, kind="stable")
        self.classes_, self.starts_ = np.unique(y[order], return_index=True)
        self.gallery_ = self._unit(X)[order]

    def match_scores(self, X: Any) -> Floats:
        return np.maximum.reduceat(self._unit(X) @ self.gallery_.T, self.starts_, axis=1)

    @staticmethod
    def _unit(X: Any) -> Floats:
        return unit_rows(np.asarray(X.toarray() if issparse(X) else X, dtype=float))


def size_parameter(estimator: Any) -> str:
    """The name under which `set_params` takes a method's number of vectors, or "" if it has none."""
    names = estimator.get_params() if hasattr(estimator, "get_params") else []
    return next((name for name in reversed(names) if name.rpartition("__")[2] in _SIZE_PARAMETERS), "")


def is_nested(estimator: Any) -> bool:
    """Whether one fit of a method gives the scores of every smaller size."""
    last = (unpacked(estimator) or [None])[-1]
    return is_nested(last.estimator) if _is_search(last) else hasattr(last, "match_scores_by_size")


def unpacked(estimator: Any) -> list[Any]:
    """The steps of a pipeline and of those within it, or the estimator alone."""
    if estimator is None or isinstance(estimator, str):  # "passthrough"
        return []
    if isinstance(estimator, Pipeline):
        steps = [part for _, step in estimator.steps for part in unpacked(step)]
        # Another library's pipeline may hold steps that only it can run, such as samplers.
        if all(hasattr(step, "transform") or _is_search(step) for step in steps[:-1]):
            return steps
    return [estimator]


def _fresh_steps(estimator: Any) -> list[Any]:
    steps = [clone(step, safe=False) for step in unpacked(estimator)]
    for step in steps:
        parameters = step.get_params() if hasattr(step, "get_params") else {}
        # Left unseeded, a rerun or a parallel run would give other results.
        seeds = [name for name in parameters if name.rpartition("__")[2] == "random_state"]
        if unseeded := [name for name in seeds if parameters[name] is None]:
            step.set_params(**dict.fromkeys(unseeded, 0))
    return steps


def _only_transforms(step: Any, has_own_gallery: bool) -> bool:
    ways = ("set_gallery",) if has_own_gallery else _SCORERS
    return hasattr(step, "transform") and not any(hasattr(step, way) for way in ways)


def _takes_pictures(step: Any) -> bool:
    """Whether a step declares that it takes (n, h, w), as ours do, or searches over one that does."""
    if _is_search(step):
        return any(map(_takes_pictures, unpacked(step.estimator)[:1]))
    return hasattr(step, "__sklearn_tags__") and get_tags(step).input_tags.three_d_array


def _fit(fit: Any, step: Any, examples: Examples) -> Any:
    """Call `fit`, with each column of `meta` that the step's own `fit` names after X and y."""
    named = list(inspect.signature(step.fit).parameters)[2:]
    columns = {name: examples.meta[name].to_numpy() for name in named if name in examples.meta}
    return fit(examples.X, examples.people, **columns)


def _fit_transform(step: Any, examples: Examples) -> Any:
    if hasattr(step, "fit_transform"):
        return _fit(step.fit_transform, step, examples)
    _fit(step.fit, step, examples)
    return step.transform(examples.X)


def _own_choices(step: Any) -> dict[str, Any]:
    parameters = step.get_params(deep=False) if hasattr(step, "get_params") else {}
    chosen = {name: getattr(step, f"{name}_", None) for name, value in parameters.items() if value is None}
    return {name: value for name, value in chosen.items() if isinstance(value, Real | str)}


def _is_search(step: Any) -> bool:
    return all(hasattr(step, name) for name in ("estimator", "cv", "refit"))


def _best_parameters(search: Any, train: Examples) -> dict[str, Any]:
    """Run a search on the training images, with each candidate scored just as the bare method would be."""
    if isinstance(search, GridSearchCV) and len(grid := ParameterGrid(search.param_grid)) == 1:
        return clone(grid[0], safe=False)
    search = clone(search).set_params(estimator=Matcher(search.estimator))
    if search.refit is True:
        search.set_params(refit=False)
    if search.cv is None:
        search.set_params(cv=_folds(train.people))
    side = {} if train.meta.empty else {"meta": train.meta}
    return clone(search.fit(train.X, train.people, **side).best_params_, safe=False)


def _folds(people: NDArray[Any]) -> PredefinedSplit:
    """Up to five folds that each hold out a share of everyone's images, but never someone's only one."""
    images = pd.Series(people).groupby(people)
    if (counts := images.transform("size")).max() < 2:
        raise ValueError("A search holds training images out, so it needs two images of a person.")
    return PredefinedSplit(np.where(counts > 1, images.cumcount() % _MOST_FOLDS, -1))
