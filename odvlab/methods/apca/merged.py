"""APCA classifiers with different rotations, fused into one matrix (Chen, Shan and Lovell, section 3)."""

from __future__ import annotations

from collections.abc import Sequence
from copy import copy
from numbers import Integral, Real
from typing import Any, ClassVar, Self, TypeVar

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray
from sklearn.utils._param_validation import Interval, StrOptions
from sklearn.utils.validation import check_is_fitted

from odvlab.linalg import Floats
from odvlab.methods.apca.estimator import APCA
from odvlab.methods.apca.rotations import choose_angle, choose_by_error, random_planes, resampled_roles, turn
from odvlab.methods.apca.samples import Codes, Samples, deal_people, require_variation, training_samples
from odvlab.methods.apca.warp import Warp, fuse, measure, tune, within_rotation
from odvlab.methods.discriminant import person_labels
from odvlab.methods.settings import SIZE

Model = TypeVar("Model", bound=APCA)

_DEFAULT_COUNTS = {"sets": 2, "resampled": 16, "angle": 16, "error": 16}
_POOL = 24


class MergedAPCA(APCA):
    """Several APCA classifiers that share their eigenfaces but not their rotations, merged into one matrix.

    Each member has a rotation R, a whitening Z and a filter Γ, as in `APCA`. With ς = 1 / ‖ZΓ‖ (Eq. 10), an
    image's PCA features s become Δs, where ::

        Δ = Σ over the members of  ς Rᵀ Z Γ R                       (Eq. 14)

    and a probe goes to its nearest gallery image.

    Parameters
    ----------
    n_components : int, optional
        The paper's number of features m. By default 40, or fewer if the training set is small.
    rotations : {"sets", "resampled", "angle", "error"}, default="sets"
        Where the rotations come from. The first is the paper's method. The others are its future work, and
        take the PCA from everyone.

        - "sets": the training people are divided into sets, and each gives one rotation. The first set also
          gives the PCA, and p and q are tuned on the others.
        - "resampled": each comes from a random two thirds of the people, and is tuned on the other third.
        - "angle": everyone's rotation is turned by `angle` in random planes.
        - "error": of 24 resampled rotations, those that most lower the merged error on the training people.
    n_rotations : int, optional
        By default 2 for "sets", and 16 for the others.
    angle : float, optional
        In degrees. By default it is chosen from 2 to 20 by the error on held-out training people.
    p, q : float, optional
        The powers in Z = diag(λ^p) and Γ = diag(ITV^q), within ±8. By default each member takes those that
        minimise the error measure OPT (Eq. 5).
    reference : label, optional
        The condition of the images that OPT enrols: neutral, in normal light. By default the one that most
        people have, and of several the one whose images lie nearest to their people's means.
    metric : {"euclidean", "cosine", "auto"}, default="euclidean"
        How features are matched. "auto" is the cosine from 10 features up, and the distance below that.
    unit_length : bool, default=True
        Scale each image to length 1 first, which removes the overall brightness.
    random_state : int or None, default=0
        Seeds the division of the people and the random planes.
    members : sequence of int, optional
        Merge only the members at these positions: `[0]` is the paper's C₁, and `[1]` its C₂. By default all.

    Attributes
    ----------
    warps_ : list of Warp
        Each merged member's R, λ, ITV and powers.
    fusion_ : ndarray of shape (n_components_, n_components_)
        Δ.
    members_ : list of APCA
        The merged members, as classifiers of their own.
    p_, q_ : float, or tuple of float
        The powers of the only member, or of each of several.
    n_components_ : int
        The number of features in use.
    reference_ : label or None
        The reference condition in use.
    angle_ : float or None
        The angle in use.

    References
    ----------
    Chen, Shan and Lovell, "Robust Face Recognition in Rotated Eigenspaces", section 3.

    Examples
    --------
    Learn how faces vary from 30 people, and recognise 10 others from one image each.

    >>> import odvlab
    >>> faces = odvlab.load_faces("orl").resized(28, 23)
    >>> model = odvlab.MergedAPCA(20).fit(faces.images[:300], faces.people[:300])
    >>> model = model.set_gallery(faces.images[300::10], faces.people[300::10])
    >>> model.score(faces.images[301::2], faces.people[301::2]) > 0.7
    True
    >>> len(model.members_)
    2
    """

    _parameter_constraints: ClassVar[dict[str, Any]] = {
        **{name: rule for name, rule in APCA._parameter_constraints.items() if name not in ("pca", "rotate")},
        "rotations": [StrOptions(set(_DEFAULT_COUNTS))],
        "n_rotations": SIZE,
        "angle": [Interval(Real, 0, 90, closed="both"), None],
        "random_state": [Interval(Integral, 0, None, closed="left"), np.random.Generator, None],
        "members": ["array-like", None],
    }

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
        members: Sequence[int] | None = None,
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
        self.members = members

    def fit(
        self, X: ArrayLike, y: ArrayLike, condition: ArrayLike | None = None, sets: ArrayLike | None = None
    ) -> Self:
        """Learn the eigenfaces and the members' warps from some people, and enrol the same people.

        Parameters
        ----------
        X : array-like of shape (n, h, w) or (n, d)
            Grey pictures, or rows of features. At least two people need several each.
        y : array-like of shape (n,)
            The person in each: all names, or all whole numbers.
        condition : array-like of shape (n,), optional
            The light or expression in each, by any labels. None, NaN and "" mark gaps.
        sets : array-like of shape (n,), optional
            For `rotations="sets"`, the number of each image's set, in place of a random division.

        Returns
        -------
        self
        """
        return self._fit(X, y, condition=condition, sets=sets)

    def _learn(self, rows: Floats, people: NDArray[Any], **side: Any) -> Floats:
        images, self.reference_ = training_samples(
            self._prepare(rows), people, side["condition"], self.reference
        )
        random = np.random.default_rng(self.random_state)
        self.angle_: float | None = None
        if self.rotations == "sets":
            axes, warps = self._warps_of_sets(images, self._sets(side["sets"], person_labels(people), random))
        elif side["sets"] is not None:
            raise ValueError(
                f"sets= belongs to rotations='sets', not {self.rotations!r}. Leave one of them out."
            )
        elif self.rotations == "angle":
            axes, warps = self._turned_warps(images, random)
        else:
            axes, warps = self._resampled_warps(images, random)
        self.warps_ = self._chosen(warps)
        self.components_ = fuse(self.warps_) @ axes  # Eq. 14
        return self._encode(rows)

    def _warps_of_sets(self, images: Samples, sets: list[Codes]) -> tuple[Floats, list[Warp]]:
        """The paper's method: the eigenfaces of the first set, and a warp from each, tuned on all but the first."""
        axes, samples = self._eigenspace(images, sets[0], sets)
        tuning = samples.of(np.concatenate(sets[1:]))
        return axes, [tune(measure(samples.of(group)), tuning, self._powers()) for group in sets]

    def _resampled_warps(self, images: Samples, random: np.random.Generator) -> tuple[Floats, list[Warp]]:
        roles = resampled_roles(images.people, _POOL if self.rotations == "error" else self._count, random)
        axes, samples = self._eigenspace(images, np.unique(images.people), [role.rotation for role in roles])
        warps = [
            tune(measure(samples.of(role.rotation)), samples.of(role.tuning), self._powers())
            for role in roles
        ]
        return axes, choose_by_error(warps, samples, self._count) if self.rotations == "error" else warps

    def _turned_warps(self, images: Samples, random: np.random.Generator) -> tuple[Floats, list[Warp]]:
        everyone = np.unique(images.people)
        axes, samples = self._eigenspace(images, everyone, [everyone])
        self.angle_ = choose_angle(samples, random) if self.angle is None else self.angle
        rotation = within_rotation(samples)
        turns = [turn(random_planes(len(axes), random), self.angle_) for _ in range(self._count)]
        return axes, [tune(measure(samples, each @ rotation), samples, self._powers()) for each in turns]

    @property
    def fusion_(self) -> Floats:
        """Δ of Eq. 14, (m, m), which acts on PCA coordinates."""
        check_is_fitted(self)
        return fuse(self.warps_)

    @property
    def p_(self) -> float | tuple[float, ...]:
        """The whitening power of the only member, or of each of several."""
        return self.warps_[0].p if len(self.warps_) == 1 else tuple(warp.p for warp in self.warps_)

    @property
    def q_(self) -> float | tuple[float, ...]:
        """The filtering power of the only member, or of each of several."""
        return self.warps_[0].q if len(self.warps_) == 1 else tuple(warp.q for warp in self.warps_)

    @property
    def members_(self) -> list[APCA]:
        """The base classifiers C₁, C₂, ..., each with the people who are enrolled here now."""
        check_is_fitted(self)
        fitted = {name: value for name, value in vars(self).items() if name.endswith("_")}
        del fitted["warps_"], fitted["angle_"]
        members = []
        for warp in self.warps_:
            member = APCA(self.n_components_, warp.p, warp.q, reference=self.reference, metric=self.metric)
            member.__dict__.update(fitted, warp_=warp, unit_length=self.unit_length)
            members.append(self._rewarped(member, warp.matrix))
        return members

    def first(self, count: int) -> Self:
        """Merge only the first few members, with no refit.

        Parameters
        ----------
        count : int
            From 1 to the number of members.

        Returns
        -------
        MergedAPCA
            A copy, with the same people enrolled.
        """
        check_is_fitted(self)
        if not 1 <= count <= len(self.warps_):
            raise ValueError(f"count must be from 1 to {len(self.warps_)}, got {count}.")
        fewer = copy(self)
        fewer.members = list(range(count) if self.members is None else self.members)[:count]
        fewer.warps_ = self.warps_[:count]
        return self._rewarped(fewer, fewer.fusion_)

    def _rewarped(self, model: Model, matrix: Floats) -> Model:
        """Give `model` this gallery under `matrix` in place of Δ, which always has an inverse."""
        change = np.linalg.solve(self.fusion_, matrix.T).T
        model.components_, model.gallery_ = change @ self.components_, self.gallery_ @ change.T
        model.thresholds_ = None
        return model

    @property
    def _count(self) -> int:
        return int(self.n_rotations or _DEFAULT_COUNTS[self.rotations])

    def _chosen(self, warps: list[Warp]) -> list[Warp]:
        if self.members is None:
            return warps
        positions = np.asarray(self.members).tolist()
        if not positions or not all(type(each) is int and 0 <= each < len(warps) for each in positions):
            raise ValueError(f"members must list positions from 0 to {len(warps) - 1}, got {self.members!r}.")
        return [warps[position] for position in positions]

    def _sets(self, sets: ArrayLike | None, people: Codes, random: np.random.Generator) -> list[Codes]:
        """The people of each set: dealt at random, or as the user gave them, in the order of the sets' labels."""
        if self._count < 2:
            raise ValueError(f"n_rotations must be at least 2 for rotations='sets', got {self.n_rotations}.")
        if sets is None:
            return deal_people(people, self._count, random)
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
