"""Adaptive principal component analysis (Chen, Shan and Lovell, section 2)."""

from collections.abc import Sequence
from dataclasses import replace
from numbers import Real
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from odvlab.linalg import Floats, signs
from odvlab.methods.apca.samples import Codes, Samples, condition_codes
from odvlab.methods.apca.warp import Powers, measure, tune
from odvlab.methods.discriminant import person_labels
from odvlab.methods.projection import Projection
from odvlab.methods.settings import checked_size, wanted_size

PAPER_FEATURES = 40
_LARGEST_POWER = 8


class WarpedEigenspace(Projection):
    """What `APCA` and `MergedAPCA` share: an eigenspace, condition labels, and the powers to search."""

    n_components: int | None
    p: float | None
    q: float | None
    reference: Any

    def match_scores_by_size(self, X: ArrayLike, sizes: Sequence[int]) -> Floats:
        """Scores (1, probes, people) at the fitted size, the only one that this fit can give."""
        if list(sizes) != [self.size_]:
            raise ValueError(
                f"{type(self).__name__} is not nested: its rotation and powers depend on the number of "
                f"features. This fit has {self.size_}, so refit with n_components for each of {list(sizes)}."
            )
        return super().match_scores_by_size(X, sizes)

    def _bytes_needed(self, images: int, pixels: int, people: int) -> float:
        return super()._bytes_needed(images, pixels, people) + 8 * images * pixels

    def _powers(self) -> Powers:
        given = {name: power for name, power in (("p", self.p), ("q", self.q)) if power is not None}
        for name, power in given.items():
            if not (isinstance(power, Real) and abs(power) <= _LARGEST_POWER):
                raise ValueError(
                    f"{name} must be a number within ±{_LARGEST_POWER}, or None to search, got {power!r}."
                )
        return Powers(**{name: np.array([power], dtype=float) for name, power in given.items()})

    def _samples(self, rows: Floats, people: NDArray[Any], condition: ArrayLike | None) -> Samples:
        """The images with their labels. Sets `reference_`."""
        require_variation(people, "The training set")
        conditions, self.reference_ = condition_codes(condition, self.reference, people)
        return Samples(rows, person_labels(people), conditions)

    def _eigenspace(self, images: Samples, basis: Codes, groups: Sequence[Codes]) -> tuple[Floats, Samples]:
        """The eigenfaces (m, d) of the people `basis`, and all `images` along them. Sets `mean_`.

        Each of the `groups` of people will give a covariance, so m cannot exceed its rank. Near that limit
        the least variances are mere chance, so by default m stops at three quarters of it.
        """
        wanted = wanted_size("n_components", self.n_components, PAPER_FEATURES)
        axes = self._principal_components(images.of(basis).features, wanted).axes()
        axes = axes * signs(axes)[:, None]
        samples = replace(images, features=self._prepare(images.features) @ axes.T - axes @ self.mean_)
        parts = [samples.of(group) for group in groups]
        rank = min(part.varying(np.linalg.eigvalsh(part.covariance)) for part in parts)
        default = max(1, 3 * min(len(part.probes) for part in parts) // 4)
        self.n_components_ = checked_size("n_components", self.n_components, rank, default)
        return axes[: self.n_components_], samples.leading(self.n_components_)


class APCA(WarpedEigenspace):
    """PCA, then the warp ZΓR (Eq. 1-6), then the nearest gallery image.

    R rotates to the axes of the within-person covariance, Z = diag(λ^p) whitens, and Γ = diag(ITV^q) favours
    the axes that change with the person more than with the condition.

    Args:
        n_components: The paper's number of features m. By default 40, or fewer if the training set is small.
        p, q: The powers. Left open, they minimise OPT (Eq. 5) on the training people. `p=0` switches
            whitening off, and `q=0` filtering.
        pca: False warps the input's own features, which must be few, and ignores `n_components`.
        rotate: False keeps the principal axes.
        reference: The condition of the images that OPT enrols: neutral, in normal light. By default the
            one that most people have.
        metric, unit_length: As in `Eigenfaces`.

    Attributes:
        warp_: R, λ, ITV and the chosen powers, as a `Warp`.
        n_components_, reference_: The values in use.
    """

    def __init__(
        self,
        n_components: int | None = None,
        p: float | None = None,
        q: float | None = None,
        pca: bool = True,
        rotate: bool = True,
        reference: Any = None,
        metric: str = "euclidean",
        unit_length: bool = True,
    ) -> None:
        self.n_components = n_components
        self.p = p
        self.q = q
        self.pca = pca
        self.rotate = rotate
        self.reference = reference
        self.metric = metric
        self.unit_length = unit_length

    def fit(self, X: ArrayLike, y: ArrayLike, condition: ArrayLike | None = None) -> Self:
        """Learn from images `X` of the people `y`, and enrol them. `condition`, (n,), may have gaps."""
        return self._fit(X, y, condition=condition)

    def _learn(self, rows: Floats, people: NDArray[Any], **side: Any) -> Floats:
        powers, images = self._powers(), self._samples(rows, people, side["condition"])
        everyone = np.unique(images.people)
        axes, samples = self._eigenspace(images, everyone, [everyone]) if self.pca else self._own_axes(images)
        self.warp_ = tune(measure(samples, None if self.rotate else np.eye(len(axes))), samples, powers)
        self.components_ = self.warp_.matrix @ axes
        return samples.features @ self.warp_.matrix.T

    def _own_axes(self, images: Samples) -> tuple[Floats, Samples]:
        self.n_components_ = images.features.shape[1]
        if self.n_components_ > len(images.probes):
            raise ValueError(
                f"These images can give a within-person covariance of at most {len(images.probes)} features, "
                f"not of all {self.n_components_}. Leave pca=True."
            )
        centred, self.mean_ = self._centred(images.features)
        return np.eye(self.n_components_), replace(images, features=centred)


def require_variation(people: NDArray[Any], role: str) -> None:
    """Refuse a set of people from which ITV and OPT cannot be computed."""
    if (count := np.count_nonzero(np.unique(people, return_counts=True)[1] > 1)) < 2:
        raise ValueError(
            f"{role} has {count} class(es) with more than 1 sample, but APCA learns how faces vary from at "
            "least 2 people with several images each. Fit on such people, and enrol others with set_gallery."
        )
