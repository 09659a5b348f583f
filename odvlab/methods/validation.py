"""Checks on the images and names that a method is given."""

from collections.abc import Set
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray
from sklearn.metrics import pairwise_distances_argmin
from sklearn.utils import check_array, column_or_1d
from sklearn.utils.multiclass import type_of_target

from odvlab.linalg import Floats

Shape = tuple[int, ...]


def as_images(X: ArrayLike, expected: Shape | None = None, method: str = "the model") -> NDArray[Any]:
    """`X` as (n, h, w) or (n, d), uncopied. Given the `expected` shape of one image, one alone is accepted."""
    images = check_array(X, allow_nd=True, ensure_2d=False, ensure_all_finite=False, input_name="X")
    if expected is None:
        if images.ndim not in (2, 3):
            raise ValueError(
                f"Expected grey images (n, height, width) or rows (n, pixels), got shape {images.shape}. "
                "Reshape your data, or convert colour to grey."
            )
        return images
    if len(expected) == 2 and images.shape == expected:
        return images[None]
    given, pixels = images.shape[1:], int(np.prod(expected))
    if len(given) == len(expected) == 1 and given != expected:
        raise ValueError(f"X has {given[0]} features, but {method} is expecting {pixels} features as input.")
    flattened = len(expected) == 1 and len(given) == 2 and given[0] * given[1] == pixels
    if given not in (expected, (pixels,)) and not flattened:
        transposed = images.shape[-2:] == expected[::-1] and len(expected) == 2
        raise ValueError(
            f"Expected images of shape (n, {', '.join(map(str, expected))}), as in fit, got {images.shape}. "
            + (
                "They look transposed: swap height and width."
                if transposed
                else "Reshape your data to match."
            )
        )
    return images


def as_rows(images: NDArray[Any], first: int = 0) -> Floats:
    """Images as finite float rows (n, d). `first` numbers them in errors."""
    rows = np.ascontiguousarray(images, dtype=np.float64).reshape(len(images), -1)
    peaks = np.maximum(rows.max(axis=1), -rows.min(axis=1))
    refuse(~np.isfinite(peaks), first, "NaN or infinity in", "Repair or remove them.")
    extreme = (peaks > 1e100) | ((peaks > 0) & (peaks < 1e-100))
    refuse(extreme, first, "Too large or small to square:", "Rescale them.")
    return rows


def is_among(rows: NDArray[Any], others: NDArray[Any]) -> NDArray[np.bool_]:
    """Whether each of `rows` (n, d) equals one of `others` (m, d), up to single precision."""
    if len(rows) == 0 or len(others) == 0:
        return np.zeros(len(rows), dtype=bool)
    rows, others = rows.astype(float), others.astype(float)
    distances = np.linalg.norm(rows - others[pairwise_distances_argmin(rows, others)], axis=1)
    return distances <= 1e-4 * np.linalg.norm(rows, axis=1)


def as_names(people: ArrayLike) -> list[Any]:
    """One name, or any collection of them, as a list."""
    return np.asarray(list(people) if isinstance(people, Set) else people, dtype=object).ravel().tolist()


def as_plain_labels(labels: ArrayLike) -> NDArray[np.object_]:
    """A copy of any `labels` with None in every gap, which a model file can hold."""
    plain = np.array(labels, dtype=object)
    plain[pd.isna(plain)] = None
    return plain


def as_people(y: ArrayLike | None, count: int) -> NDArray[Any]:
    """One name or number for each of `count` images."""
    if y is None:
        raise ValueError("A recogniser requires y to be passed, but the target y is None: name the people.")
    # As objects, a missing name is not turned into the text "nan", nor a long number rounded.
    given = column_or_1d(np.asarray(y, dtype=object), warn=True)
    if len(given) != count:
        raise ValueError(f"Got {count} images but {len(given)} names: give one name for each image.")
    refuse(pd.isna(given), 0, "No name for", "Name them.")
    people = np.array(given.tolist())
    if people.dtype.kind not in "USiufb" or people.tolist() != given.tolist():
        raise ValueError(
            "Unknown label type: use names for everyone, or whole numbers of up to 18 digits for everyone."
        )
    if people.dtype.kind == "f" and type_of_target(people, input_name="y") == "continuous":
        raise ValueError("Unknown label type: continuous. People need names or whole numbers.")
    return people


def refuse(faulty: NDArray[np.bool_], first: int, fault: str, remedy: str) -> None:
    """Raise a ValueError that lists the `faulty` images, numbered from `first`, if there are any."""
    if faulty.any():
        positions = first + np.flatnonzero(faulty)
        more = f" and {len(positions) - 10} more" if len(positions) > 10 else ""
        raise ValueError(f"{fault} images {positions[:10].tolist()}{more}. {remedy}")
