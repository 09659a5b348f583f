"""APCA classifiers with different rotations, fused into one matrix (Chen, Shan and Lovell, section 3)."""

from copy import copy
from numbers import Integral, Real
from typing import Any, Self, TypeVar

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray
from sklearn.utils.validation import check_is_fitted

from odvlab.linalg import Floats
from odvlab.methods.apca.estimator import APCA, WarpedEigenspace, require_variation
from odvlab.methods.apca.rotations import (
    Roles,
    choose_angle,
    choose_by_error,
    random_planes,
    resampled_roles,
    turn,
)
from odvlab.methods.apca.samples import Codes, deal_people
from odvlab.methods.apca.warp import fuse, measure, tune, within_rotation

Model = TypeVar("Model", bound=WarpedEigenspace)

_DEFAULT_COUNTS = {"sets": 2, "resampled": 16, "angle": 16, "error": 16}
_POOL = 24
_OWN = ("warps_", "angle_")


class MergedAPCA(WarpedEigenspace):
    """PCA, then Δ = Σ ς RᵀZΓR over several rotations R (Eq. 10-14), then the nearest gallery image.

    Args:
        n_components, p, q, reference, metric, unit_length: As in `APCA`.
        rotations: Where the rotations come from.
            "sets" is the paper: the training people are divided into sets, and each gives one rotation. The
            first set also gives the PCA, and p and q are tuned on the others.
            The rest are its future work, with a PCA of everyone. "resampled" takes each rotation from a
            random two thirds of the people, and tunes on the other third. "angle" turns everyone's rotation
            by `angle` in random planes. "error" chooses, from 24 resampled rotations, those that most lower
            the merged error on the training people.
        n_rotations: By default 2 for "sets", and 16 for the others.
        angle: In degrees. By default it is chosen from 2 to 20 by the error on held-out training people.
        random_state: Seeds the division of the people and the random planes.

    Attributes:
        warps_: Each member's R, λ, ITV and powers, as a `Warp`.
        n_components_, reference_, angle_: The values in use.
    """

    def __init__(
        self,
        n_components: int | None = None,
        rotations: str = "sets",
        n_rotations: int | None = None,
        angle: float | None = None,
        p: float | None = None,
        q: float | None = None,
        reference: Any = None,
        metric: str = "euclidean",
        unit_length: bool = True,
        random_state: int | None = 0,
    ) -> None:
        self.n_components = n_components
        self.rotations = rotations
        self.n_rotations = n_rotations
        self.angle = angle
        self.p = p
        self.q = q
        self.reference = reference
        self.metric = metric
        self.unit_length = unit_length
        self.random_state = random_state

    def fit(
        self, X: ArrayLike, y: ArrayLike, condition: ArrayLike | None = None, sets: ArrayLike | None = None
    ) -> Self:
        """As `APCA.fit`. `sets`, (n,), numbers each image's set, in place of a random division."""
        return self._fit(X, y, condition=condition, sets=sets)

    @property
    def fusion_(self) -> Floats:
        """Δ, (m, m), which acts on PCA coordinates."""
        check_is_fitted(self)
        return fuse(self.warps_)

    @property
    def members_(self) -> list[APCA]:
        """The base classifiers C₁, C₂, ..., each with the people who are enrolled here now."""
        check_is_fitted(self)
        shared = {
            name: value for name, value in vars(self).items() if name.endswith("_") and name not in _OWN
        }
        members = []
        for warp in self.warps_:
            member = APCA(self.n_components_, warp.p, warp.q, reference=self.reference, metric=self.metric)
            member.__dict__.update(shared, warp_=warp, unit_length=self.unit_length)
            members.append(self._rewarped(member, warp.matrix))
        return members

    def first(self, count: int) -> Self:
        """A copy that merges only the first `count` members, with no refit."""
        check_is_fitted(self)
        if not 1 <= count <= len(self.warps_):
            raise ValueError(f"count must be from 1 to {len(self.warps_)}, got {count}.")
        fewer = copy(self)
        fewer.n_rotations, fewer.warps_ = count, self.warps_[:count]
        return self._rewarped(fewer, fewer.fusion_)

    def _rewarped(self, model: Model, matrix: Floats) -> Model:
        """Give `model` this gallery under `matrix` in place of Δ, which always has an inverse."""
        change = np.linalg.solve(self.fusion_, matrix.T).T
        model.components_ = change @ self.components_
        return model._store(self.gallery_ @ change.T, self.gallery_people_)

    def _learn(self, rows: Floats, people: NDArray[Any], **side: Any) -> Floats:
        count, powers, images = self._count(), self._powers(), self._samples(rows, people, side["condition"])
        random, everyone = np.random.default_rng(self.random_state), np.unique(images.people)
        if self.rotations == "sets":
            given = side["sets"]
            sets = (
                deal_people(images.people, count, random)
                if given is None
                else self._sets(given, images.people)
            )
            basis, roles = sets[0], [Roles(own, np.concatenate(sets[1:])) for own in sets]
        elif side["sets"] is not None:
            raise ValueError(
                f"sets= belongs to rotations='sets', not {self.rotations!r}. Leave one of them out."
            )
        elif self.rotations == "angle":
            basis, roles = everyone, [Roles(everyone, everyone)]
        else:
            drawn = _POOL if self.rotations == "error" else count
            basis, roles = everyone, resampled_roles(images.people, drawn, random)
        axes, samples = self._eigenspace(images, basis, [role.rotation for role in roles])

        self.angle_ = None
        if self.rotations == "angle":
            self.angle_ = choose_angle(samples, random) if self.angle is None else self.angle
            rotation = within_rotation(samples)
            turns = (turn(random_planes(len(axes), random), self.angle_) for _ in range(count))
            warps = [tune(measure(samples, each @ rotation), samples, powers) for each in turns]
        else:
            warps = [tune(measure(samples.of(own)), samples.of(tuning), powers) for own, tuning in roles]
        self.warps_ = choose_by_error(warps, samples, count) if self.rotations == "error" else warps
        fusion = fuse(self.warps_)
        self.components_ = fusion @ axes
        return samples.features @ fusion.T

    def _count(self) -> int:
        """The number of rotations, once their settings are checked."""
        if self.rotations not in _DEFAULT_COUNTS:
            raise ValueError(f"rotations must be one of {list(_DEFAULT_COUNTS)}, got {self.rotations!r}.")
        if self.angle is not None and not (isinstance(self.angle, Real) and 0 <= float(self.angle) <= 90):
            raise ValueError(f"angle must be from 0 to 90 degrees, or None to choose, got {self.angle!r}.")
        count = _DEFAULT_COUNTS[self.rotations] if self.n_rotations is None else self.n_rotations
        least = 2 if self.rotations == "sets" else 1
        if not isinstance(count, Integral) or count < least:
            raise ValueError(f"n_rotations must be a whole number of at least {least}, got {count!r}.")
        return int(count)

    def _sets(self, sets: ArrayLike, people: Codes) -> list[Codes]:
        """The people of each set that the user gave, in the order of the sets' labels."""
        if np.shape(sets) != people.shape or pd.isna(sets).any():
            raise ValueError(f"sets must hold a number for each of the {len(people)} images.")
        labels, codes = np.unique(sets, return_inverse=True)
        if len(labels) < 2 or self.n_rotations not in (None, len(labels)):
            raise ValueError(
                f"sets has {len(labels)} distinct values, but one is needed for each of "
                f"{self.n_rotations or 'at least 2'} rotations."
            )
        for code, label in enumerate(labels.tolist()):
            require_variation(people[codes == code], f"Set {label!r}")
        groups = [np.unique(people[codes == code]) for code in range(len(labels))]
        if sum(map(len, groups)) > len(np.unique(people)):
            raise ValueError("Somebody is in several sets. Give all images of a person the same set.")
        return groups
