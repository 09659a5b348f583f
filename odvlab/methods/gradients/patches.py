"""MatchedPatches, our method for wide pose: it estimates the Wᵢ of the ODV paper's Eq. 6, patch by patch."""

from __future__ import annotations

from collections.abc import Sequence
from hashlib import sha256
from itertools import product
from math import ceil
from numbers import Integral, Real
from typing import Any, ClassVar

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.utils import Tags
from sklearn.utils._param_validation import Interval

from odvlab.linalg import Floats
from odvlab.machine import map_threads, require_memory
from odvlab.methods.base import Recognizer
from odvlab.methods.discriminant import person_labels
from odvlab.methods.gradients.banks import Bank, best_cosines, make_bank
from odvlab.methods.gradients.descriptors import (
    CENTRES,
    PATCH_LENGTH,
    PROBE_ROWS,
    described_views,
    learn_patch_warp,
    probe_patches,
    rarity,
)
from odvlab.methods.gradients.histograms import SIDE, to_squares
from odvlab.methods.gradients.matches import Matches, find_matches
from odvlab.methods.gradients.subspaces import standardised
from odvlab.methods.gradients.warped import WarpedODV

_PROBES_AT_ONCE = 256
# A bank draws on this many of a person's pictures, and stops growing after the first few.
_MOST_PICTURES = 12
_GROWING_PICTURES = 3
# A small cohort is filled out with imagined people, who match every patch as a stranger typically does.
_IMAGINED_PEOPLE = 4
_TYPICAL_COSINE = 0.5
# The first pass compares 36 patches in the middle of the probe with this share of each bank.
_MIDDLE = slice(2, 14, 2), slice(1, 7)
_FIRST_PASS_SHARE = 0.2
_FEWEST_SHORTLISTED = 16
# Beyond this, WarpedODV's similarity shows that the gallery covers the probe's pose.
_CONVINCING = 0.04
_TRUST_PER_PICTURE = 5
_MOST_TRUST = 30
# Brings strangers' similarities to the spread that `standardised` expects of them.
_GAIN = 4


class MatchedPatches(Recognizer):
    """Recognition across wide pose: each patch of the probe looks for its counterpart in a person's gallery.

    Eq. 6 of the ODV paper writes a new pose as Σ Wᵢ fᵢ, where each Wᵢ moves the pixels of a gallery picture.
    This method estimates the Wᵢ, and scores how well they explain the probe. It needs no pose labels,
    landmarks or outside faces.

    A probe has 128 patches. Each takes its best cosine c among a person's patches in nearly the same row, in
    the gallery pictures and in turned, zoomed and mirrored views of them. With the sharpness β, it votes ::

        2/β · log((1 + r) / 2),   r = exp(βc) / mean over the cohort of exp(βc)

    so a patch that the turn has hidden costs little. Some of `WarpedODV`'s similarity of the whole face is added
    to the weighted mean of the votes. The score is that, in standard deviations above the cohort's.

    `fit` learns the patches' descriptor and the cohort, which is the training people. `enroll` and `remove`
    change neither, so they leave other people's scores as they were. `remove` deletes a person's pictures and
    name. If they were trained on, their descriptors stay in the cohort until the next `fit`.

    Parameters
    ----------
    turns : sequence of float, default=(40,)
        Each gallery picture also counts turned left and right by these angles, in degrees. () turns none.
    zooms : sequence of float, default=(1.15,)
        Each view also counts enlarged and shrunk by these factors. () zooms none.
    mirror : bool, default=True
        Whether each view also counts mirrored.
    search : bool, default=True
        False compares each patch only with the same place in each view.
    shrinkage : float, default=0.1
        Added to the scatter between matching patches before whitening it, in units of its mean eigenvalue.
        Infinity leaves the patches' principal axes.
    n_components : int, default=96
        The length of a patch's descriptor, at most 216.
    sharpness : float, default=30.0
        β. At 0 the cosines are averaged. The larger it is, the more the best patches decide.
    discount_repeats : bool, default=True
        Whether a patch weighs less if the probe has others like it, as in backdrop, hair and outline.
    whole_face_weight : float, default=0.1
        The weight of `WarpedODV`'s similarity. 0 leaves the patches alone.
    max_patches : int or None, default=240
        The most patches kept in each row for each of a person's first three pictures. A person with more
        pictures costs no more. None keeps every patch of every picture.
    shortlist : float, default=0.08
        A first pass reads 36 patches. The rest are read for whoever does as well in it as this share of the
        cohort, or as its best 16. At 1 there is no first pass.

    Attributes
    ----------
    warp_ : PatchWarp
        Turns a patch's histograms into its descriptor.
    views_ : ndarray of shape (views, 3)
        Each virtual view's turn, its zoom, and 1 if it is mirrored.
    banks_ : dict of str to ndarray of shape (31, patches, n_components)
        The descriptors of the cohort, and then of newcomers, by a digest of the person's pictures.
    cohort_size_ : int
        The number of training people.
    enrolled_ : ndarray of shape (people,)
        Which of the banks is each enrolled person's.
    whole_face_ : WarpedODV or None
        Trained on the cohort, with the newcomers enrolled. None if it has no weight.
    trust_ : float
        How much more a convincing whole face counts. It grows with the training pictures of each person.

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
        "zooms": ["array-like"],
        "mirror": ["boolean"],
        "search": ["boolean"],
        "shrinkage": [Interval(Real, 1e-6, np.inf, closed="both")],
        "n_components": [Interval(Integral, 1, PATCH_LENGTH, closed="both")],
        "sharpness": [Interval(Real, 0, 100, closed="both")],
        "discount_repeats": ["boolean"],
        "whole_face_weight": [Interval(Real, 0, None, closed="left")],
        "max_patches": [Interval(Integral, 1, None, closed="left"), None],
        "shortlist": [Interval(Real, 0, 1, closed="right")],
    }
    _keeps = "names"

    def __init__(
        self,
        turns: Sequence[float] = (40,),
        zooms: Sequence[float] = (1.15,),
        mirror: bool = True,
        search: bool = True,
        shrinkage: float = 0.1,
        n_components: int = 96,
        sharpness: float = 30.0,
        discount_repeats: bool = True,
        whole_face_weight: float = 0.1,
        max_patches: int | None = 240,
        shortlist: float = 0.08,
    ) -> None:
        self.turns = turns
        self.zooms = zooms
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
        (column,) = self._columns([person])
        if len(squares) != 1:
            raise ValueError(f"matches takes one probe, but got {len(squares)}.")
        gallery = self.gallery_[self._person_slices()[column]].reshape(-1, SIDE, SIDE)
        patches = np.concatenate(self.warp_.apply(probe_patches(squares[0])))
        described = described_views(gallery, self.views_, self.warp_)
        return find_matches(patches, described, self.views_, self.search, self.image_shape_)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.two_d_array = False
        return tags

    def _learn(self, rows: Floats, people: NDArray[Any], **side: Any) -> Floats:
        if len(self.image_shape_) != 2:
            raise ValueError("MatchedPatches needs pictures (n, height, width), not rows. Reshape your data.")
        turns, zooms = _between("turns", self.turns, 0, 90), _between("zooms", self.zooms, 1, 2)
        views = product([0, *turns, *-turns], [1, *zooms, *1 / zooms], range(1 + self.mirror))
        self.views_ = np.array(list(views), dtype=float)
        features = self._encode(rows)
        cohort = dict(sorted(dict(_by_person(features, people)).items()))
        self.warp_ = learn_patch_warp(list(cohort.values()), self.n_components, self.shrinkage)
        # With several pictures a person, WarpedODV learns how light changes each part of a face.
        self.trust_ = min(_TRUST_PER_PICTURE * (len(rows) / len(cohort) - 1), _MOST_TRUST)
        self.whole_face_ = (
            WarpedODV(mirror=self.mirror).fit(*_numbered(cohort)) if self.whole_face_weight else None
        )
        self.banks_, self.cohort_size_ = self._make_banks(cohort), len(cohort)
        return features

    def _encode(self, rows: Floats) -> Floats:
        # The digests order the pictures, so BLAS's rounding, which varies by machine, must not reach them.
        return np.array([to_squares(row.reshape(1, *self.image_shape_), np.float64).ravel() for row in rows])

    def _index(self) -> None:
        enrolled = _by_person(self.gallery_, self.gallery_people_)
        cohort = dict.fromkeys(list(self.banks_)[: self.cohort_size_])
        newcomers = {digest: own for digest, own in enrolled if digest not in cohort}
        unknown = {digest: own for digest, own in newcomers.items() if digest not in self.banks_}
        banks = self.banks_ | self._make_banks(unknown)
        self.banks_ = {digest: banks[digest] for digest in [*cohort, *newcomers]}
        numbers = {digest: number for number, digest in enumerate(self.banks_)}
        self.enrolled_ = np.array([numbers[digest] for digest, _ in enrolled])
        if self.whole_face_ is not None:
            self.whole_face_ = self.whole_face_._for_scoring(_numbered(newcomers) if newcomers else None)

    def _make_banks(self, people: dict[str, Floats]) -> dict[str, Bank]:
        def size(squares: Floats) -> int:
            if self.max_patches is None:
                return len(squares) * len(self.views_) * len(CENTRES)
            return self.max_patches * min(len(squares), _GROWING_PICTURES)

        def bank(squares: Floats) -> Bank:
            drawn_on = squares if self.max_patches is None else squares[:_MOST_PICTURES]
            return make_bank(drawn_on, self.views_, self.warp_, self.search, size(squares))

        needed = sum(map(size, people.values())) * len(CENTRES) * self.n_components
        require_memory(needed, f"MatchedPatches on {len(people):,} people")
        return dict(zip(people, map_threads(bank, people.values()), strict=True))

    def _score(self, features: Floats) -> Floats:
        batches = np.array_split(features.reshape(-1, SIDE, SIDE), ceil(len(features) / _PROBES_AT_ONCE))
        similarities = _GAIN * np.vstack([self._similarities(batch) for batch in batches])
        return standardised(similarities[:, self.enrolled_], similarities[:, : self.cohort_size_])

    def _similarities(self, squares: Floats) -> Floats:
        """(probes, banks): the patches' votes, plus the evidence of the whole face."""
        described = [self.warp_.apply(probe_patches(square)) for square in squares]
        patches = np.stack(described, axis=2)
        weights = np.stack([rarity(each) ** self.discount_repeats for each in described], axis=2)
        rows, banks, whole = PROBE_ROWS[:, 0], list(self.banks_.values()), self._whole_face(squares)
        everyone = np.ones(whole.shape, dtype=bool)
        count = max(_FEWEST_SHORTLISTED, round(self.shortlist * self.cohort_size_))
        if count >= self.cohort_size_ or banks[0].ndim == 4:
            return whole + self._votes(patches, weights, rows, banks, everyone)

        samples = [bank[:, : ceil(_FIRST_PASS_SHARE * bank.shape[1])] for bank in banks]
        middle = np.ascontiguousarray(patches[_MIDDLE])
        rough = whole + self._votes(middle, weights[_MIDDLE], rows[_MIDDLE[0]], samples, everyone)
        cohort = np.s_[:, : self.cohort_size_]
        chosen = rough >= np.sort(rough[cohort], axis=1)[:, [-count]]
        exact = whole + self._votes(patches, weights, rows, banks, chosen)
        # The others keep their first pass, moved by as much as the second moved the cohort's shortlist.
        change = np.mean((exact - rough)[cohort], axis=1, where=chosen[cohort], keepdims=True)
        return np.where(chosen, exact, rough + change)

    def _votes(
        self, patches: Floats, weights: Floats, rows: Any, banks: list[Bank], chosen: NDArray[np.bool_]
    ) -> Floats:
        """(probes, banks): the weighted mean of the patches' votes, for the `chosen` pairs."""
        sharpness = max(self.sharpness, 1e-4)  # The votes tend to a limit at 0.

        def likelihoods(number: int) -> Floats:
            probes = chosen[:, number]
            if not probes.any():
                return np.empty((*patches.shape[:2], 0))
            read = patches if probes.all() else patches.compress(probes, axis=2)
            return np.exp(sharpness * (best_cosines(read, rows, banks[number]) - _TYPICAL_COSINE))

        found = map_threads(likelihoods, range(len(banks)), len(chosen))
        total = np.full(weights.shape, float(_IMAGINED_PEOPLE))
        for number in range(self.cohort_size_):
            total[..., chosen[:, number]] += found[number]
        rivals = _IMAGINED_PEOPLE + chosen[:, : self.cohort_size_].sum(axis=1)
        votes = np.zeros(chosen.shape)
        for number, (own, probes) in enumerate(zip(found, chosen.T, strict=True)):
            # A newcomer is scored as if they alone had joined the cohort.
            joins = number >= self.cohort_size_
            mean = (total[..., probes] + joins * own) / (rivals[probes] + joins)
            votes[probes, number] = (weights[..., probes] * np.log((1 + own / mean) / 2)).sum(axis=(0, 1))
        return 2 / sharpness * votes / weights.sum(axis=(0, 1))[:, None]

    def _whole_face(self, squares: Floats) -> Floats:
        if self.whole_face_ is None:
            return np.zeros((len(squares), len(self.banks_)))
        similarities = self.whole_face_._cohort_then_enrolled(squares)
        return self.whole_face_weight * (
            similarities + self.trust_ * np.maximum(similarities - _CONVINCING, 0)
        )

    def _ignores_scale(self) -> bool:
        return True


def _between(name: str, values: Any, low: float, high: float) -> Floats:
    if np.ndim(values) != 1 or not all(
        isinstance(value, Real) and low < float(value) < high for value in values
    ):
        raise ValueError(f"{name} must list numbers between {low} and {high}, got {values!r}.")
    return np.array(values, dtype=float)


def _by_person(features: Floats, people: NDArray[Any]) -> list[tuple[str, Floats]]:
    """Each person's digest and pictures (n, 64, 64). Neither depends on the name, or on the pictures' order."""
    labels = person_labels(people)
    order = np.lexsort((np.array([sha256(row).hexdigest() for row in features]), labels))
    pictures = np.split(features[order].reshape(-1, SIDE, SIDE), np.cumsum(np.bincount(labels))[:-1])
    return [(sha256(own.data).hexdigest(), own) for own in pictures]


def _numbered(people: dict[str, Floats]) -> tuple[Floats, NDArray[np.intp]]:
    counts = [len(squares) for squares in people.values()]
    return np.concatenate(list(people.values())), np.repeat(np.arange(len(counts)), counts)
