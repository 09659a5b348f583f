"""The arguments of `compare`, in any of their forms, as checked and named lists."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterable
from numbers import Integral
from typing import Any

import numpy as np

from odvlab.datasets.faceset import FaceSet
from odvlab.evaluation.corruptions import Corruption
from odvlab.evaluation.protocols import Given, Halves, Protocol, Split
from odvlab.evaluation.scoring import unpacked
from odvlab.evaluation.trials import OWN_SIZE, Method


def named_faces(faces: Any) -> dict[str, FaceSet]:
    """One set of faces, a list or a dict, by name."""
    sets = list(faces.values()) if isinstance(faces, dict) else _as_list(faces)
    if wrong := [type(each).__name__ for each in sets or [faces] if not isinstance(each, FaceSet)]:
        raise TypeError(f"compare needs a FaceSet, or several, got {wrong[0]}: pass load_faces(...).")
    return _by_name(faces if isinstance(faces, dict) else sets, lambda each: each.name)


def named_protocols(protocol: Any) -> list[tuple[str, Protocol]]:
    """A protocol or ready-made splits, or a list or dict of either, with their labels.

    Protocols that differ in `n` share a label, which makes them one curve.
    """
    if isinstance(protocol, dict) and protocol:
        return [(str(name), each) for name, given in protocol.items() for _, each in named_protocols(given)]
    given = _as_list(Halves(repeats=5) if protocol is None else protocol)
    if given and all(isinstance(each, Split) for each in given):
        given = [Given(given)]
    if not given or not all(isinstance(each, Protocol) for each in given):
        raise TypeError(
            "protocol must be one of odvlab.evaluation.protocols, such as Halves(), a list of them, "
            f"or a list of Splits, not {protocol!r}."
        )
    keys = [(each.label, getattr(each, "n", None)) for each in given]
    return list(zip(_numbered([each.label for each in given], keys), given, strict=True))


def named_methods(methods: Any, sets: Iterable[FaceSet]) -> dict[str, Method]:
    """A method, a list or a dict, by name."""
    if not isinstance(methods, dict):
        methods = [methods] if _is_pair(methods) else _as_list(methods)
    if not methods:
        raise ValueError("There is no method to compare. Leave methods out for the default ones.")
    return {name: _as_method(name, method, sets) for name, method in _by_name(methods, _name).items()}


def checked_sizes(sizes: Any) -> list[int]:
    """The distinct sizes, ascending, with `OWN_SIZE` for None."""
    given = list(sizes) if np.iterable(sizes) else [sizes]
    if not given or not all(size is None or (isinstance(size, Integral) and int(size) > 0) for size in given):
        raise ValueError(f"sizes must list whole numbers from 1, or None for a method's own, got {sizes!r}.")
    return sorted({OWN_SIZE if size is None else int(size) for size in given})


def checked_corruptions(
    corruptions: Any, sets: Iterable[FaceSet], methods: dict[str, Method]
) -> list[Corruption]:
    """A list of corruptions, each of which every method would feel."""
    given = [] if corruptions is None else _as_list(corruptions)
    if not all(isinstance(each, Corruption) for each in given):
        raise TypeError(
            "corruptions must come from odvlab.evaluation.corruptions, such as [Block([0.1, 0.2])], "
            f"not {corruptions!r}."
        )
    levels = Counter((each.name, level) for each in given for level in each.each_level if level)
    if repeated := [case for case, count in levels.items() if count > 1]:
        raise ValueError(f"The corruption {repeated[0][0]} has the level {repeated[0][1]:g} twice. Keep one.")
    ready_made = [faces.name for faces in sets if faces.images.ndim != 3]
    ready_made += [name for name, method in methods.items() if method.features is not None]
    if given and ready_made:
        raise ValueError(
            f"Corruptions change pictures, but {ready_made[0]!r} holds ready-made features. "
            "Pass the pictures, and a transformer that computes the features."
        )
    return given


def _as_list(given: Any) -> list[Any]:
    return list(given) if isinstance(given, list | tuple) and not isinstance(given, Split) else [given]


def _by_name(given: Any, name_of: Callable[[Any], str]) -> dict[str, Any]:
    items = list(given.values()) if isinstance(given, dict) else given
    names = [str(name) for name in given] if isinstance(given, dict) else list(map(name_of, given))
    return dict(zip(_numbered(names, names), items, strict=True))


def _numbered(names: list[str], keys: list[Any]) -> list[str]:
    """The names, with (1), (2) and so on behind those whose keys are equal."""
    return [
        f"{name} ({keys[: place + 1].count(key)})" if keys.count(key) > 1 else name
        for place, (name, key) in enumerate(zip(names, keys, strict=True))
    ]


def _name(method: Any) -> str:
    if _is_pair(method):
        return " + ".join(map(_name, method))
    if not hasattr(method, "fit"):
        return "features"
    return " + ".join(type(step).__name__ for step in unpacked(method))


def _is_pair(method: Any) -> bool:
    is_two = isinstance(method, tuple) and len(method) == 2
    return is_two and not hasattr(method[0], "fit") and hasattr(method[1], "fit")


def _as_method(name: str, method: Any, sets: Iterable[FaceSet]) -> Method:
    if isinstance(method, type):
        raise TypeError(f"Pass an instance, {method.__name__}(), and not the class.")
    if hasattr(method, "fit"):
        return Method(None, method)
    features, estimator = method if _is_pair(method) else (method, None)
    features, (faces, *others) = np.asarray(features), sets
    if features.dtype.kind not in "biuf" or features.ndim < 2 or len(features) != len(faces):
        given = f"{features.dtype} of shape {features.shape} for {name!r}" if features.ndim else repr(method)
        raise ValueError(
            f"A method must be an estimator with fit, or numbers with a row for each of the {len(faces)} images, "
            f"as in {{'ODV': odvlab.ODV(), 'mine': features}}. Got {given}."
        )
    if others:
        raise ValueError(
            f"The features {name!r} belong to one set of faces. Compare each set alone, and concat the tables."
        )
    return Method(features, estimator)
