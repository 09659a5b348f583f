"""Ways to divide a set of faces into training images, a gallery and probes.

A random protocol's split i depends only on its seed and on i. Unless `allow_copies` is set, copies of one
picture never fall on both sides: a probe that copies a gallery image is left out of that split.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from numbers import Integral
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from odvlab.datasets.faceset import FaceSet
from odvlab.datasets.faults import listed
from odvlab.datasets.folders import DiskFolder
from odvlab.datasets.variables import read_variables

Indices = NDArray[np.intp]
Mask = NDArray[np.bool_]
Roles = tuple[Mask, Mask, Mask, str]  # The training, gallery and probe images, and the split's name.


class Split(NamedTuple):
    """One division of a `FaceSet`. A probe whose person is not in the gallery is a stranger.

    Attributes
    ----------
    train, gallery, probe : arrays of positions in the faces
        The images to learn from, to enrol, and to recognise.
    name : str
    """

    train: Indices
    gallery: Indices
    probe: Indices
    name: str = ""


@dataclass(frozen=True)
class Protocol:
    """The base of all protocols.

    Parameters
    ----------
    allow_copies : bool
        Keep the probes that copy a gallery image, and the training images that copy a probe.
    """

    allow_copies: bool = field(default=False, kw_only=True, repr=False)

    @property
    def label(self) -> str:
        """What a table calls the protocol. It leaves out `n`, which has a column of its own."""
        return type(self).__name__

    def split(self, faces: FaceSet) -> list[Split]:
        """All splits of `faces`. Raises a ValueError if there are too few people or images."""
        if (count := len(np.unique(faces.people))) < 2:
            raise ValueError(f"A comparison needs at least 2 people, but {faces.name} has {count}.")
        groups = np.arange(len(faces)) if self.allow_copies else faces.copy_groups
        return [self._as_split(faces, groups, *roles) for roles in self._roles(faces)]

    def _roles(self, faces: FaceSet) -> list[Roles]:
        raise NotImplementedError

    def _as_split(
        self, faces: FaceSet, groups: Indices, train: Mask, gallery: Mask, probe: Mask, name: str
    ) -> Split:
        train = train & (gallery | ~np.isin(groups, groups[gallery | probe]))
        probe = probe & ~np.isin(groups, groups[gallery])
        if min(len(np.unique(faces.people[role])) for role in (train, gallery)) < 2:
            raise ValueError(f"{self} leaves fewer than 2 people to train on or to enrol. Add more people.")
        if not np.isin(faces.people[probe], faces.people[gallery]).any():
            raise ValueError(
                f"{self} leaves no probe of an enrolled person in split {name!r}. "
                "Add other pictures: copies of gallery images do not count."
            )
        return Split(np.flatnonzero(train), np.flatnonzero(gallery), np.flatnonzero(probe), name)


@dataclass(frozen=True, kw_only=True)
class _Repeated(Protocol):
    repeats: int = 10
    seed: int = 0

    def _roles(self, faces: FaceSet) -> list[Roles]:
        _require_count("repeats", self.repeats)
        return [
            (*self._draw(faces, np.random.default_rng([self.seed, i])), str(i)) for i in range(self.repeats)
        ]

    def _draw(self, faces: FaceSet, random: np.random.Generator) -> tuple[Mask, Mask, Mask]:
        raise NotImplementedError


@dataclass(frozen=True)
class PerPerson(_Repeated):
    """Train on and enrol `n` random images of each person, and probe with the rest.

    Parameters
    ----------
    n : int
    repeats, seed : int
        The number of splits, 10 by default, and what they are drawn from.

    Examples
    --------
    >>> import odvlab
    >>> splits = PerPerson(3, repeats=2).split(odvlab.load_faces("orl"))
    >>> len(splits), len(splits[0].gallery), len(splits[0].probe)
    (2, 120, 280)
    """

    n: int

    @property
    def label(self) -> str:
        return "per person"

    def _draw(self, faces: FaceSet, random: np.random.Generator) -> tuple[Mask, Mask, Mask]:
        gallery = _draw_images(faces.people, self.n, random)
        return gallery, gallery, ~gallery


@dataclass(frozen=True)
class Halves(_Repeated):
    """Train on and enrol a random half of each person's images, rounded up, and probe with the rest.

    Parameters
    ----------
    repeats, seed : int
        The number of splits, 10 by default, and what they are drawn from.
    """

    @property
    def label(self) -> str:
        return "halves"

    def _draw(self, faces: FaceSet, random: np.random.Generator) -> tuple[Mask, Mask, Mask]:
        gallery = _draw_images(faces.people, None, random)
        return gallery, gallery, ~gallery


@dataclass(frozen=True)
class UnseenPeople(_Repeated):
    """Train on a share of the people. Enrol `n` images of each other person, and probe with their rest.

    Parameters
    ----------
    n : int
    train_share : float
    repeats, seed : int
        The number of splits, 10 by default, and what they are drawn from.
    """

    n: int = 1
    train_share: float = 0.5

    @property
    def label(self) -> str:
        return f"unseen people ({1 - self.train_share:.0%})"

    def _draw(self, faces: FaceSet, random: np.random.Generator) -> tuple[Mask, Mask, Mask]:
        train = _draw_people(faces.people, self.train_share, random)
        gallery = _draw_images(faces.people, self.n, random) & ~train
        return train, gallery, ~train & ~gallery


@dataclass(frozen=True)
class OpenSet(_Repeated):
    """Keep a share of the people as strangers, to probe with. Enrol `n` images, or half, of the others.

    Parameters
    ----------
    n : int or None
    stranger_share : float
    repeats, seed : int
        The number of splits, 10 by default, and what they are drawn from.
    """

    n: int | None = None
    stranger_share: float = 0.25

    @property
    def label(self) -> str:
        return f"open set ({self.stranger_share:.0%} strangers)"

    def _draw(self, faces: FaceSet, random: np.random.Generator) -> tuple[Mask, Mask, Mask]:
        strangers = _draw_people(faces.people, self.stranger_share, random)
        gallery = _draw_images(faces.people, self.n, random) & ~strangers
        return gallery, gallery, ~gallery


@dataclass(frozen=True)
class LeaveOneConditionOut(Protocol):
    """Probe with each value of a column in sorted order. Images with no value stay in the gallery.

    Parameters
    ----------
    column : str
        A column of `faces.meta`. Each split is named after the value that it probes with.
    """

    column: str = "condition"

    @property
    def label(self) -> str:
        return f"each {self.column} left out"

    def _roles(self, faces: FaceSet) -> list[Roles]:
        codes, values = pd.factorize(_column(faces, self.column), sort=True)
        roles = []
        for code, value in enumerate(values):
            probe = codes == code
            _require_enrolled(faces.people, ~probe, probe, f"with {self.column} {value} left out")
            roles.append((~probe, ~probe, probe, str(value)))
        return roles


@dataclass(frozen=True)
class ByColumn(_Repeated):
    """Enrol the images with some values of a column, and probe with others: `ByColumn("day", 1, 2)`.

    Parameters
    ----------
    column : str
        A column of `faces.meta`.
    gallery, probe : a value or a list
        One may be left out, to mean all other values.
    n : int, optional
        Enrol only `n` random images of each person.
    repeats, seed : int
        With `n`: the number of splits, 1 by default, and what they are drawn from.
    """

    column: str
    gallery: Any = None
    probe: Any = None
    n: int | None = None
    repeats: int = field(default=1, kw_only=True)

    @property
    def label(self) -> str:
        gallery, probe = (
            "the rest" if role is None else ", ".join(map(str, _listed(role)))
            for role in (self.gallery, self.probe)
        )
        return f"{self.column} {gallery} to {probe}"

    def _draw(self, faces: FaceSet, random: np.random.Generator) -> tuple[Mask, Mask, Mask]:
        column = _column(faces, self.column)
        if self.gallery is None and self.probe is None:
            raise ValueError(
                f"Give gallery= or probe= some of the values {listed(column.dropna().unique())}."
            )
        if self.n is None and self.repeats > 1:
            raise ValueError(
                "Without n, every repeat would be the same split. Give n, or leave repeats at 1."
            )
        known = column.notna().to_numpy()
        gallery = (
            known & ~_having(column, self.probe) if self.gallery is None else _having(column, self.gallery)
        )
        probe = known & ~gallery if self.probe is None else _having(column, self.probe)
        if (gallery & probe).any():
            raise ValueError(f"{listed(column[gallery & probe].unique())} cannot be both gallery and probe.")
        _require_enrolled(faces.people, gallery, probe, f"under {self}")
        if self.n is not None:
            gallery[gallery] = _draw_images(faces.people[gallery], self.n, random, spare=0)
        return gallery, gallery, probe


@dataclass(frozen=True, eq=False)
class Given(Protocol):
    """Ready-made splits, checked like any others. `compare` wraps a list of `Split`s in this.

    Parameters
    ----------
    splits : list of Split
        Each role is positions from 0, or a mask. No probe may also be a training or gallery image.
    """

    splits: Sequence[Split] = field(repr=False)

    @property
    def label(self) -> str:
        return "given splits"

    def _roles(self, faces: FaceSet) -> list[Roles]:
        roles = []
        for number, split in enumerate(self.splits):
            name = str(split.name) or str(number)
            train, gallery, probe = (_as_mask(role, faces, name) for role in split[:3])
            if len(seen := np.flatnonzero(probe & (train | gallery))):
                raise ValueError(
                    f"In split {name!r}, the probes {listed(seen)} are also training or gallery images. "
                    "Give each image one side."
                )
            roles.append((train, gallery, probe, name))
        return roles


def read_splits(paths: str | Path | Iterable[str | Path]) -> list[Split]:
    """Read published splits, such as Deng Cai's, to give to `compare` as its protocol.

    Parameters
    ----------
    paths : str, Path or iterable of them
        .mat files, or folders of them. Each holds `trainIdx` and `testIdx`: positions that count from 1.

    Returns
    -------
    list of Split
        One for each file, named after it. Its training images are also the gallery.
    """
    files = []
    for path in (Path(path).expanduser() for path in ([paths] if isinstance(paths, str | Path) else paths)):
        inside = [path / name for name in DiskFolder(path).names()] if path.is_dir() else []
        files += [file for file in inside if file.suffix.lower() == ".mat"] or [path]
    splits = []
    for file in files:
        if not file.is_file():
            raise FileNotFoundError(f"There is no .mat file at {file}.")
        held = read_variables(file)
        roles = [held.get(name, np.empty(0)).squeeze() for name in ("trainIdx", "testIdx")]
        if not all(role.size and role.ndim < 2 and ((role >= 1) & (role % 1 == 0)).all() for role in roles):
            raise ValueError(
                f"{file} needs trainIdx and testIdx, each one list of positions from 1. It holds {listed(held)}."
            )
        train, test = (role.ravel().astype(np.intp) - 1 for role in roles)
        splits.append(Split(train, train, test, file.stem))
    return splits


def paper_protocol(faces: FaceSet, repeats: int | None = None, seed: int = 0) -> Protocol:
    """The ODV paper's protocol for a database (section 4.3), and random halves for any other faces.

    Parameters
    ----------
    faces : FaceSet
    repeats : int, optional
        For a random protocol. By default the paper's 20 on its databases, and 3 on other faces.
    seed : int
    """
    database = faces.database
    if repeats is None:
        repeats = 20 if database and database.in_papers else 3
    if database and database.folds:
        return LeaveOneConditionOut(database.folds)
    if database and database.gallery_size:
        return PerPerson(database.gallery_size, repeats=repeats, seed=seed)
    return Halves(repeats=repeats, seed=seed)


def unseen_pose_protocol(faces: FaceSet) -> LeaveOneConditionOut | None:
    """The protocol that probes with each pose in turn, against a gallery of the other poses.

    Parameters
    ----------
    faces : FaceSet
        Their poses are the first of the columns `yaw`, `pose` and `pitch` that labels every image, with at
        most 15 values in all and at least two for each person.

    Returns
    -------
    LeaveOneConditionOut or None
        None if there is no such column.

    Examples
    --------
    >>> import odvlab
    >>> unseen_pose_protocol(odvlab.rendered_faces(2, size=16))
    LeaveOneConditionOut(column='yaw')
    """
    for column, poses in faces.meta.filter(["yaw", "pose", "pitch"]).items():
        if poses.notna().all() and poses.nunique() <= 15 and poses.groupby(faces.people).nunique().min() >= 2:
            return LeaveOneConditionOut(str(column))
    return None


def _as_mask(role: Any, faces: FaceSet, name: str) -> Mask:
    role = np.asarray(role)
    if role.dtype == bool and role.shape == (len(faces),):
        return role
    if role.ndim != 1 or role.dtype.kind not in "iu" or not np.all((role >= 0) & (role < len(faces))):
        raise ValueError(
            f"Split {name!r} must hold positions from 0 to {len(faces) - 1} in {faces.name}, or masks. "
            "If they count from 1, subtract 1."
        )
    return np.isin(np.arange(len(faces)), role)


def _listed(values: Any) -> list[Any]:
    return list(values) if pd.api.types.is_list_like(values) else [values]


def _draw_images(people: NDArray[Any], n: int | None, random: np.random.Generator, spare: int = 1) -> Mask:
    """Choose `n` images of each person, or half, leaving each at least `spare` others."""
    if n is not None:
        _require_count("n", n)
    names, codes, counts = np.unique(people, return_inverse=True, return_counts=True)
    if (short := counts < (n or 1) + spare).any():
        raise ValueError(
            f"Each person needs at least {(n or 1) + spare} images. These have fewer: {listed(names[short])}. "
            "Add images, leave those people out or enrol fewer images."
        )
    order = np.lexsort((random.random(len(people)), codes))
    place = np.empty(len(people), dtype=np.intp)
    place[order] = np.arange(len(people)) - (np.cumsum(counts) - counts)[codes[order]]
    return place < ((counts[codes] + 1) // 2 if n is None else n)


def _draw_people(people: NDArray[Any], share: float, random: np.random.Generator) -> Mask:
    if not 0 < share < 1:
        raise ValueError(f"A share of the people must lie between 0 and 1, got {share}.")
    names, codes = np.unique(people, return_inverse=True)
    chosen = np.argsort(random.random(len(names)))[: max(1, round(share * len(names)))]
    return np.isin(codes, chosen)


def _column(faces: FaceSet, name: str) -> pd.Series:
    if name not in faces.meta or faces.meta[name].isna().all():
        raise ValueError(
            f"{faces.name} has no values in a column {name!r}; its columns are {list(faces.meta)}. "
            "Give them in a manifest or a name pattern, or choose another protocol."
        )
    return faces.meta[name]


def _having(column: pd.Series, values: Any) -> Mask:
    """Where `column` has one of `values`. A command line gives "1" for 1, which is 1.0 beside a gap."""
    found = np.zeros(len(column), dtype=bool)
    for value in _listed(values):
        number = pd.to_numeric(pd.Series([value]), errors="coerce").dropna()
        matches = (column.isin([value, *number]) | column.astype(str).isin([str(value)])).to_numpy()
        if not matches.any():
            raise ValueError(
                f"No image has {column.name} {value!r}. The values are {listed(column.dropna().unique())}."
            )
        found |= matches
    return found


def _require_enrolled(people: NDArray[Any], gallery: Mask, probe: Mask, when: str) -> None:
    if len(missing := np.setdiff1d(people[probe], people[gallery])):
        raise ValueError(f"No gallery image of {listed(missing)} {when}. Add images or leave them out.")


def _require_count(name: str, value: Any) -> None:
    if not isinstance(value, Integral) or int(value) < 1:
        raise ValueError(f"{name} must be a whole number of at least 1, got {value!r}.")
