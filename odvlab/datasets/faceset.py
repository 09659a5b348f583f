"""A set of face images with their people and conditions."""

import hashlib
import json
import zlib
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from copy import deepcopy
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from odvlab.datasets.copies import group_copies, remember_copies, with_known_copies
from odvlab.datasets.databases import Database, recognise
from odvlab.datasets.faults import counted, listed
from odvlab.datasets.pictures import check_size, resize
from odvlab.files import replacing
from odvlab.linalg import Floats
from odvlab.machine import require_memory

#: The array in a saved set that numbers its known copies.
SAVED_COPIES = "odvlab.copy_groups"
#: The text in a saved set that holds its `preparation` as JSON.
SAVED_PREPARATION = "odvlab.preparation"

Value = TypeVar("Value")


@dataclass(frozen=True, eq=False, repr=False, init=False)
class FaceSet:
    """Face images, who they show, and whatever else is known about them.

    The parameters become attributes of the same names. The arrays and `meta` may be changed in place.

    Parameters
    ----------
    images : array-like of shape (n, h, w) or (n, d)
        Grey pictures, or features. Pictures given as 0-255 or 0-65535 are scaled to [0, 1]. Features, and
        pictures with negative values, are left as they are.
    people : array-like of shape (n,)
        Who is in each image, as names or whole numbers.
    meta : DataFrame or dict, optional
        A row for each image: `condition`, `pose`, `light`, `day` and so on.
    name : str
        A short name for tables and folders, such as "feret".
    note : str
        What a reader of results must know: synthetic, a repack, a stand-in, files left out.
    files : array-like of shape (n,), optional
        Text that leads back to each image: its file, or by default its position.
    known_copies : mapping, optional
        The copies that were found before the pictures were resized or aligned: a group's number by the
        SHA-256 of an image's pixels. `load_faces` and `resized` fill it in, and `copy_groups` reads it.
    preparation : dict, optional
        How the pictures were made from their files, as plain data from which `read_pictures` prepares new
        ones alike. `method` is "stored" (the default), "resized", "middle", "box", "given eyes", "opencv" or
        "finder" (a user's function). `size` is [height, width], and `earlier_sizes` lists those that the
        pictures had before each `resized`. It is None for features.

    Examples
    --------
    >>> pixels = np.random.default_rng(0).integers(0, 256, (4, 20, 16))
    >>> faces = FaceSet(pixels, ["a", "a", "b", "b"], {"day": [1, 2, 1, 2]}, name="mine")
    >>> faces.select(faces.meta["day"] == 1)
    mine: 2 images of 2 people, 16 wide x 20 high.
    """

    images: Floats
    people: NDArray[Any]
    meta: pd.DataFrame
    name: str
    note: str
    files: NDArray[np.str_]
    known_copies: Mapping[str, int]
    preparation: dict[str, Any] | None

    def __init__(
        self,
        images: ArrayLike,
        people: ArrayLike,
        meta: pd.DataFrame | dict[str, Any] | None = None,
        name: str = "faces",
        note: str = "",
        files: ArrayLike | None = None,
        known_copies: Mapping[str, int] | None = None,
        preparation: Mapping[str, Any] | None = None,
    ) -> None:
        images = _checked_images(images)
        count = len(images)
        people = _checked_people(people)
        table = pd.DataFrame(meta).reset_index(drop=True)
        meta = pd.DataFrame(index=range(count)) if table.columns.empty else table
        files = np.asarray([f"image {i}" for i in range(count)] if files is None else files, dtype=str)
        for what, given in {"people": people, "rows of meta": meta, "files": files}.items():
            if len(given) != count:
                raise ValueError(f"Got {count} images but {len(given)} {what}: give one for each image.")
        vars(self).update(images=images, people=people, meta=meta, name=name, note=note, files=files)
        # A preparation says nothing of pictures of another size.
        if not preparation or tuple(preparation["size"]) != images.shape[1:]:
            preparation = preparation_of("stored", images)
        vars(self).update(known_copies=dict(known_copies or {}), preparation=deepcopy(preparation), _cache={})

    def __len__(self) -> int:
        return len(self.images)

    def __repr__(self) -> str:
        shape = self.images.shape
        size = f"{shape[2]} wide x {shape[1]} high" if len(shape) == 3 else f"{shape[1]:,} features each"
        counts = (
            f"{counted(len(self), 'image')} of {counted(len(np.unique(self.people)), 'person', 'people')}"
        )
        return f"{self.name}: {counts}, {size}. {self.note}".strip()

    def select(self, which: ArrayLike) -> "FaceSet":
        """Take some of the images.

        Parameters
        ----------
        which : array-like
            Their positions, or a mask (n,) that is true for them.

        Returns
        -------
        FaceSet
        """
        chosen = np.arange(len(self))[np.asarray(which)]
        parts = {part: getattr(self, part)[chosen] for part in ("images", "people", "files")}
        return replace(self, meta=self.meta.iloc[chosen], **parts)

    def resized(self, height: int, width: int) -> "FaceSet":
        """Bring the pictures to another size, by Pillow's antialiased bilinear filter.

        Parameters
        ----------
        height, width : int
            The new size in pixels.

        Returns
        -------
        FaceSet
            The same faces. Pictures that are copies now still count as copies there.
        """
        size = check_size((height, width))
        require_memory(12 * len(self) * size[0] * size[1], f"Resizing {len(self):,} pictures to {size}")
        images = np.array([resize(image, size) for image in self.pictures], dtype=float)
        preparation = preparation_of("resized", images)
        if (before := self.preparation) and before["method"] != "stored":
            preparation = before | {
                "size": [*size],
                "earlier_sizes": [*before["earlier_sizes"], before["size"]],
            }
        known_copies = remember_copies(images, self.copy_groups)
        return replace(self, images=images, known_copies=known_copies, preparation=preparation)

    def save(self, path: str | Path) -> None:
        """Write a .npz file that `load_faces` reads back, so that any notebook takes it as its `dataset`.

        Parameters
        ----------
        path : str or Path
            The file, which gets the ending ".npz" if it lacks it. An older file there stays whole until the
            new one is complete.
        """
        arrays: dict[str, Any] = {"images" if self.images.ndim == 3 else "features": self.images}
        for column, values in self.meta.items():
            numeric = values.to_numpy().dtype != object
            arrays[f"meta.{column}"] = values.to_numpy() if numeric else values.to_numpy(str, na_value="")
        if self.known_copies:
            arrays[SAVED_COPIES] = self.copy_groups
        arrays[SAVED_PREPARATION] = json.dumps(self.preparation)
        with replacing(f"{str(path).removesuffix('.npz')}.npz") as file:
            np.savez_compressed(file, people=self.people, files=self.files, note=self.note, **arrays)

    @property
    def database(self) -> Database | None:
        """The record of the database or bundled set that these faces are, or None.

        The name must say so, and the people, their images and the columns of `meta` must fit the record.
        """
        return recognise(self.name, self.people, self.meta) if self.images.ndim == 3 else None

    @property
    def pictures(self) -> Floats:
        """The images (n, h, w), for work that cannot be done on features."""
        if self.images.ndim != 3:
            raise ValueError(f"This needs pictures (n, height, width), but {self.name} holds features.")
        return self.images

    @property
    def fingerprint(self) -> str:
        """A SHA-256 of the pixels, people and conditions as they are now."""
        labels = repr((self.images.shape, self.people.tolist()))
        labels += self.meta.to_csv(index=False, lineterminator="\n")
        return self._cached(_sha256, labels)

    @property
    def copy_groups(self) -> NDArray[np.intp]:
        """A number for each image, (n,), which copies share: equal, mirrored, resized or re-saved ones."""
        return self._cached(_copy_groups, dict(self.known_copies)).copy()

    @property
    def contrasts(self) -> Floats:
        """The standard deviation of each image, (n,), which is exactly 0 for a blank one."""
        return self._cached(_contrasts).copy()

    def _cached(self, function: Callable[..., Value], *arguments: Any) -> Value:
        """`function(images, *arguments)`, computed again only if one of them has changed."""
        state = (vars(self).get("_held_checksum") or self._checksum(), arguments)
        cache = vars(self)["_cache"]
        if function not in cache or cache[function][0] != state:
            cache[function] = state, function(self.images, *arguments)
        return cache[function][1]

    def _checksum(self) -> tuple[tuple[int, ...], int]:
        """The images can be overwritten at any time, and this costs far less than the work that it saves."""
        return self.images.shape, zlib.crc32(self.images.data)

    @contextmanager
    def _unchanging(self) -> Iterator[None]:
        """For a block that leaves the images alone, so that one checksum serves all of it."""
        vars(self)["_held_checksum"] = self._checksum()
        try:
            yield
        finally:
            vars(self).pop("_held_checksum", None)


def preparation_of(method: str, images: NDArray[Any]) -> dict[str, Any] | None:
    """The `FaceSet.preparation` of some images that have not been resized since.

    Parameters
    ----------
    method : str
        How they were made from their files, such as "opencv".
    images : ndarray of shape (n, h, w) or (n, d)

    Returns
    -------
    dict or None
        None for features.
    """
    return {"method": method, "size": [*images.shape[1:]], "earlier_sizes": []} if images.ndim == 3 else None


def _sha256(images: Floats, labels: str) -> str:
    digest = hashlib.sha256(images.data)
    digest.update(labels.encode())
    return digest.hexdigest()


def _copy_groups(images: Floats, known: Mapping[str, int]) -> NDArray[np.intp]:
    _finite_range(images)
    return with_known_copies(group_copies(images), images, known)


def _contrasts(images: Floats) -> Floats:
    return np.array([(image - image.flat[0]).std() for image in images])


def _finite_range(images: NDArray[Any]) -> tuple[float, float]:
    low, high = float(images.min()), float(images.max())
    if not np.isfinite([low, high]).all():
        faulty = np.flatnonzero(~np.isfinite(images).reshape(len(images), -1).all(axis=1))
        raise ValueError(f"NaN or infinity in images {listed(faulty)}. Repair or remove them.")
    return low, high


def _checked_images(given: ArrayLike) -> Floats:
    if isinstance(given, list | tuple) and len(shapes := {np.shape(image) for image in given}) > 1:
        raise ValueError(f"The images differ in shape: {listed(sorted(shapes))}. Resize them to one.")
    images = np.asarray(given)
    if images.ndim not in (2, 3) or not images.size or images.dtype.kind not in "biuf":
        raise ValueError(
            "Expected numbers: grey images (n, height, width) or features (n, d), at least one. "
            f"Got {images.dtype} of shape {images.shape}. Reshape them, or convert colour to grey."
        )
    low, high = _finite_range(images)
    integers = images.dtype.kind in "iu"
    if images.ndim == 3 and integers and (low < 0 or high > 65535):
        raise ValueError(
            f"Whole-number pixels must lie in 0-255 or 0-65535, but these run from {low:.0f} to {high:.0f}. "
            "They may have wrapped around: convert them to floats in 0-1."
        )
    # Floats a little above 1 or 255 come from noise or a filter, not from another scale.
    if images.ndim == 3 and low >= 0 and high > (1 if integers else 16):
        return np.divide(
            images, 255 if high < (256 if integers else 512) else 65535, dtype=np.float64, order="C"
        )
    return np.ascontiguousarray(images, dtype=np.float64)


def _checked_people(given: ArrayLike) -> NDArray[Any]:
    names = np.asarray(given, dtype=None if isinstance(given, np.ndarray) else object)
    if names.ndim != 1:
        raise ValueError(f"Expected one person for each image, (n,), got shape {names.shape}.")
    if len(unnamed := np.flatnonzero(pd.Series(names).isna() | pd.Series(names).eq(""))):
        raise ValueError(f"No person for images {listed(unnamed)}. Name them, or leave them out.")
    people = np.array(names.tolist()) if names.dtype == object else names
    if people.tolist() != names.tolist():
        raise ValueError("Use names for everyone, or whole numbers of up to 18 digits for everyone.")
    if people.dtype.kind == "f":
        if (people % 1).any():
            raise ValueError("People need names or whole numbers, but these labels have fractions.")
        return people.astype(np.int64)
    return people
