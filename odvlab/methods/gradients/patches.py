"""MatchedPatches, our method for wide pose: it estimates the Wᵢ of the ODV paper's Eq. 6, patch by patch."""

from __future__ import annotations

from collections.abc import Sequence
from copy import copy
from hashlib import sha256
from numbers import Integral, Real
from typing import Any, ClassVar, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import sparse
from sklearn.utils import Tags
from sklearn.utils._param_validation import Interval

from odvlab.linalg import Floats
from odvlab.machine import map_threads, require_memory
from odvlab.methods.base import Recognizer
from odvlab.methods.gradients.descriptors import (
    CENTRES,
    PATCH_LENGTH,
    PATCH_SIDE,
    PROBE_COLUMNS,
    PROBE_ROWS,
    band,
    best_cosines,
    described_views,
    learn_patch_warp,
    make_bank,
    probe_patches,
    rarity,
    source_columns,
)
from odvlab.methods.gradients.histograms import SIDE, to_squares
from odvlab.methods.gradients.subspaces import standardised
from odvlab.methods.gradients.warped import WarpedODV

_PROBES_AT_ONCE = 256
_PICTURES_IN_BANK = 16
# The first pass reads these of the probe's rows and places: 36 patches in the middle of the picture.
_MIDDLE = slice(2, 14, 2), slice(1, 7)
_FEWEST_SHORTLISTED = 24
_TYPICAL_STRANGER = 0.5
# Beyond this, WarpedODV's similarity shows that the gallery covers the probe's pose.
_CONVINCING = 0.04
_MOST_TRUST = 12
_TRUST_PER_PICTURE = 3


class Matches(NamedTuple):
    """Where each patch of a probe finds its counterpart in one person's gallery.

    A place is (row, column) in the pixels of the pictures as they were given.

    Attributes
    ----------
    places : ndarray of shape (patches, 2)
        The centre of each patch in the probe.
    images : ndarray of shape (patches,)
        Which of the person's images holds its counterpart, numbered from 0 in the order of enrolment.
    sources : ndarray of shape (patches, 2)
        The counterpart's centre in that image, with any turn and mirroring undone.
    similarities : ndarray of shape (patches,)
        The cosine between the two descriptors.
    turns, mirrored : ndarray of shape (patches,)
        The virtual view in which it was found: its turn in degrees, and whether it was then mirrored.
    operator : sparse array of shape (h · w, images · h · w)
        The Wᵢ of Eq. 6 side by side, so `operator @ gallery.ravel()` rebuilds the probe from the person's
        pictures (images, h, w). Each row sums to 1.
    """

    places: Floats
    images: NDArray[np.intp]
    sources: Floats
    similarities: Floats
    turns: Floats
    mirrored: NDArray[np.bool_]
    operator: sparse.csr_array


class MatchedPatches(Recognizer):
    """Recognition across wide pose: each patch of the probe looks for its counterpart in a person's gallery.

    Eq. 6 of the ODV paper writes a new pose as Σ Wᵢ fᵢ, where each Wᵢ moves the pixels of a gallery picture.
    This method estimates the Wᵢ, and scores how well they explain the probe. It needs no pose labels,
    landmarks or outside faces.

    A probe has 128 patches. Each takes its best cosine c among a person's patches in nearly the same row, in
    the gallery pictures and in turned and mirrored views of them. The cosines are pooled as
    log(Σ weight · exp(sharpness · c)) / sharpness, and `WarpedODV`'s similarity of the whole face is added. The
    score is that, in standard deviations above the probe's similarities to the cohort.

    `fit` learns the patches' descriptor and the cohort, which is the training people. `enroll` changes neither.

    Parameters
    ----------
    turns : sequence of float, default=(40,)
        Each gallery picture also counts turned left and right by these angles, in degrees. () turns none.
    mirror : bool, default=True
        Whether each view also counts mirrored.
    search : bool, default=True
        False compares each patch only with the same place in each view.
    shrinkage : float, default=0.1
        Added to the scatter between matching patches before whitening it, in units of its mean eigenvalue.
        Infinity leaves the patches' principal axes.
    n_components : int, default=96
        The length of a patch's descriptor, at most 432.
    sharpness : float, default=3.0
        At 0 the cosines are averaged. The larger it is, the more the best patches decide.
    discount_repeats : bool, default=True
        Whether a patch weighs less if the probe has others like it, as in backdrop, hair and outline.
    whole_face_weight : float, default=0.4
        The weight of `WarpedODV`'s similarity. 0 leaves the patches alone.
    max_patches : int or None, default=512
        The most patches kept of a person for each of the probe's rows. More are merged by k-means. None keeps
        all, so that a person's cost grows with their pictures.
    shortlist : float, default=0.12
        A first pass reads 36 patches. The rest are read for whoever does as well in it as this share of the
        cohort, or as its best 24. At 1 there is no first pass.

    Attributes
    ----------
    warp_ : PatchWarp
        Turns a patch's histograms into its descriptor.
    views_ : ndarray of shape (views, 2)
        Each virtual view's turn, and 1 if it is then mirrored.
    banks_ : dict of str to ndarray
        The patches of everyone who was trained on or is enrolled, by a digest of the person's pictures.
    cohort_, enrolled_ : ndarray of int
        Which of the banks are the training people's, and which is each enrolled person's.
    whole_face_ : WarpedODV or None
        It has enrolled the owners of the banks, by their numbers.

    References
    ----------
    Wang, You, Li and Xu, "Orthogonal discriminant vector for face recognition across pose", Pattern
    Recognition, 2012, Eq. 6.

    Boiman, Shechtman and Irani, "In defense of nearest-neighbor based image classification", CVPR, 2008.

    Examples
    --------
    >>> import odvlab
    >>> faces = odvlab.load_faces("orl").select(list(range(50)))
    >>> model = odvlab.MatchedPatches().fit(faces.images[::10], faces.people[::10])
    >>> model.score(faces.images, faces.people) > 0.9
    True
    >>> model.matches(faces.images[1], faces.people[0]).sources.shape
    (128, 2)
    """

    _parameter_constraints: ClassVar = {
        "turns": ["array-like"],
        "mirror": ["boolean"],
        "search": ["boolean"],
        "shrinkage": [Interval(Real, 1e-6, np.inf, closed="both")],
        "n_components": [Interval(Integral, 1, PATCH_LENGTH, closed="both")],
        "sharpness": [Interval(Real, 0, 50, closed="both")],
        "discount_repeats": ["boolean"],
        "whole_face_weight": [Interval(Real, 0, None, closed="left")],
        "max_patches": [Interval(Integral, 1, None, closed="left"), None],
        "shortlist": [Interval(Real, 0, 1, closed="both")],
    }
    _keeps = "features"

    def __init__(
        self,
        turns: Sequence[float] = (40,),
        mirror: bool = True,
        search: bool = True,
        shrinkage: float = 0.1,
        n_components: int = 96,
        sharpness: float = 3.0,
        discount_repeats: bool = True,
        whole_face_weight: float = 0.4,
        max_patches: int | None = 512,
        shortlist: float = 0.12,
    ) -> None:
        self.turns = turns
        self.mirror = mirror
        self.search = search
        self.shrinkage = shrinkage
        self.n_components = n_components
        self.sharpness = sharpness
        self.discount_repeats = discount_repeats
        self.whole_face_weight = whole_face_weight
        self.max_patches = max_patches
        self.shortlist = shortlist

    def matches(self, probe: ArrayLike, person: Any) -> Matches:
        """Find the counterpart of each patch of one probe in one person's gallery: the Wᵢ of Eq. 6.

        Parameters
        ----------
        probe : array-like of shape (h, w)
            One picture, shaped as in `fit`.
        person : a name
            Someone who is enrolled.

        Returns
        -------
        Matches
            Each patch's place, its counterpart and their similarity, and the operator that rebuilds the probe.
        """
        squares = self._in_batches(probe, self._encode).reshape(-1, SIDE, SIDE)
        columns = self._columns([person])
        if len(squares) != 1:
            raise ValueError(f"matches takes one probe, but got {len(squares)}.")
        gallery = self.gallery_[self._person_slices()[columns[0]]].reshape(-1, SIDE, SIDE)
        described = described_views(gallery, self.views_, self.warp_)
        patches = np.vstack(self.warp_.apply(probe_patches(squares[0])))
        places = np.column_stack([PROBE_ROWS.ravel(), PROBE_COLUMNS.ravel()])
        found, similarities = [], []
        for patch, (row, column) in zip(patches, places, strict=True):
            window = np.s_[band(row), 0:] if self.search else np.s_[row : row + 1, column : column + 1]
            cosines = described[window] @ patch
            corner = [window[0].start, window[1].start, 0, 0]
            found.append(np.add(corner, np.unravel_index(cosines.argmax(), cosines.shape)))
            similarities.append(cosines.max())
        counterparts, images, views = np.split(np.array(found), [2, 3], axis=1)
        return _in_pixels(
            CENTRES[places],
            CENTRES[counterparts],
            images.ravel(),
            self.views_[views.ravel()],
            np.array(similarities),
            (len(gallery), *self.image_shape_),
        )

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.two_d_array = False
        return tags

    def _learn(self, rows: Floats, people: NDArray[Any], **side: Any) -> Floats:
        if len(self.image_shape_) != 2:
            raise ValueError("MatchedPatches needs pictures (n, height, width), not rows. Reshape your data.")
        if np.ndim(self.turns) != 1 or not all(
            isinstance(turn, Real) and 0 < turn < 90 for turn in self.turns
        ):
            raise ValueError(
                f"turns must list angles between 0 and 90 degrees, such as (40,), got {self.turns!r}."
            )
        turns = [0, *self.turns, *np.negative(self.turns, dtype=float)]
        self.views_ = np.array([(turn, side) for turn in turns for side in range(1 + self.mirror)], float)
        self.banks_: dict[str, Any] = {}  # The rest is learned from the features, in `_index`.
        return self._encode(rows)

    def _encode(self, rows: Floats) -> Floats:
        # One at a time, so that a picture's digest does not depend on the rounding in its batch.
        return np.array([to_squares(row.reshape(1, *self.image_shape_)).ravel() for row in rows])

    def _relearn(self) -> None:
        if len(self.training_) == 0:
            raise ValueError("That would remove every training image. Fit a new model on other people.")
        cohort = dict(sorted(dict(_by_person(self.training_, self.training_people_)).items()))
        self.warp_ = learn_patch_warp(list(cohort.values()), self.n_components, self.shrinkage)
        self.whole_face_ = (
            WarpedODV(mirror=self.mirror).fit(*_numbered(cohort)) if self.whole_face_weight else None
        )
        self.banks_ = self._banks(cohort)
        self.cohort_ = np.arange(len(cohort))

    def _index(self) -> None:
        if not self.banks_:
            self._relearn()
        enrolled = _by_person(self.gallery_, self.gallery_people_)
        everyone = dict(sorted(dict(_by_person(self.training_, self.training_people_)).items())) | dict(
            enrolled
        )
        if self.whole_face_ is not None and list(everyone) != list(self.banks_):
            self.whole_face_ = copy(self.whole_face_).set_gallery(*_numbered(everyone))
        banks = self.banks_ | self._banks(
            {key: everyone[key] for key in everyone.keys() - self.banks_.keys()}
        )
        self.banks_ = {key: banks[key] for key in everyone}
        numbers = {key: number for number, key in enumerate(everyone)}
        self.enrolled_ = np.array([numbers[key] for key, _ in enrolled])

    def _banks(self, people: dict[str, Floats]) -> dict[str, Any]:
        def bank(squares: Floats) -> NDArray[np.int8]:
            chosen = squares if self.max_patches is None else squares[:_PICTURES_IN_BANK]
            return make_bank(described_views(chosen, self.views_, self.warp_), self.search, self.max_patches)

        return dict(zip(people, map_threads(bank, people.values()), strict=True))

    def _score(self, features: Floats) -> Floats:
        batches = np.array_split(features.reshape(-1, SIDE, SIDE), -(-len(features) // _PROBES_AT_ONCE))
        similarities = np.vstack([self._similarities(batch) for batch in batches]) - _TYPICAL_STRANGER
        return standardised(similarities[:, self.enrolled_], similarities[:, self.cohort_])

    def _similarities(self, squares: Floats) -> Floats:
        """(probes, banks): the pooled cosines, plus the evidence of the whole face."""
        described = [self.warp_.apply(probe_patches(square)) for square in squares]
        patches = np.stack(described, axis=2)
        weights = np.stack([rarity(each) ** self.discount_repeats for each in described], axis=2)
        banks = list(self.banks_.values())
        whole = self._whole_face(squares)

        chosen, rough = np.ones(whole.shape, dtype=bool), whole
        count = max(_FEWEST_SHORTLISTED, round(self.shortlist * len(self.cohort_)))
        if self.search and count < len(self.cohort_):
            middle = np.ascontiguousarray(patches[_MIDDLE]), weights[_MIDDLE]
            rough = whole + np.transpose(
                map_threads(lambda bank: self._pooled(*middle, bank[_MIDDLE[0]]), banks)
            )
            chosen = rough >= np.sort(rough[:, self.cohort_], axis=1)[:, [-count]]

        def in_full(number: int) -> Floats:
            probes = np.flatnonzero(chosen[:, number])
            return self._pooled(patches.take(probes, axis=2), weights[:, :, probes], banks[number])

        exact = whole.copy()
        exact.T[chosen.T] += np.concatenate(map_threads(in_full, np.flatnonzero(chosen.any(axis=0))))
        # The others keep their first pass, moved by as much as the second moved the cohort's shortlist.
        change = np.mean(
            (exact - rough)[:, self.cohort_], axis=1, where=chosen[:, self.cohort_], keepdims=True
        )
        return np.where(chosen, exact, rough + change)

    def _pooled(self, patches: Floats, weights: Floats, bank: NDArray[np.int8]) -> Floats:
        cosines = best_cosines(patches, bank).astype(float)
        if self.sharpness == 0:
            return np.average(cosines, axis=(0, 1), weights=weights)
        return (
            np.log(np.average(np.exp(self.sharpness * cosines), axis=(0, 1), weights=weights))
            / self.sharpness
        )

    def _whole_face(self, squares: Floats) -> Floats:
        if self.whole_face_ is None:
            return np.zeros((len(squares), len(self.banks_)))
        similarities = self.whole_face_.similarities(squares)
        # With several pictures a person, WarpedODV has learned how light changes each part of a face.
        trust = min(_TRUST_PER_PICTURE * (len(self.training_) / len(self.cohort_) - 1), _MOST_TRUST)
        return self.whole_face_weight * (similarities + trust * np.maximum(similarities - _CONVINCING, 0))

    def _ignores_scale(self) -> bool:
        return True


def _by_person(features: Floats, people: NDArray[Any]) -> list[tuple[str, Floats]]:
    """Each person's digest and pictures (n, 64, 64). Neither depends on the name, or on the pictures' order."""
    result = []
    for own in np.split(features, np.unique(people, return_index=True)[1][1:]):
        squares = np.reshape(sorted(own, key=lambda row: sha256(row).digest()), (-1, SIDE, SIDE))
        result.append((sha256(squares).hexdigest(), squares))
    return result


def _numbered(people: dict[str, Floats]) -> tuple[Floats, NDArray[np.intp]]:
    counts = [len(squares) for squares in people.values()]
    return np.concatenate(list(people.values())), np.repeat(np.arange(len(counts)), counts)


def _in_pixels(
    places: Floats,
    counterparts: Floats,
    images: NDArray[np.intp],
    views: Floats,
    similarities: Floats,
    gallery_shape: tuple[int, ...],
) -> Matches:
    """Carry matches between 64 x 64 views back to the pictures as they were given."""
    count, *shape = gallery_shape
    scale = np.array(shape) / SIDE

    def sources(points: Floats, patch: NDArray[np.intp]) -> Floats:
        rows, columns = (points + counterparts[patch] - places[patch]).T
        return (np.column_stack([rows, source_columns(columns, *views[patch].T)]) + 0.5) * scale - 0.5

    # Each pixel takes the mean of the pixels that the patches over it lead to.
    pixels = (np.indices(shape).reshape(2, -1).T + 0.5) / scale - 0.5
    pixel, patch = np.nonzero((np.abs(pixels[:, None] - places) <= PATCH_SIDE / 2).all(axis=2))
    nearest = np.rint(sources(pixels[pixel], patch)).astype(int).T
    origins = np.ravel_multi_index((images[patch], *nearest), gallery_shape, mode="clip")
    shares = 1 / np.bincount(pixel)[pixel]
    operator = sparse.csr_array((shares, (pixel, origins)), shape=(len(pixels), count * len(pixels)))
    centres = sources(places, np.arange(len(places)))
    return Matches(
        (places + 0.5) * scale - 0.5, images, centres, similarities, views[:, 0], views[:, 1] > 0, operator
    )
