"""Eq. 25: every person's ODVs from one decomposition of the gallery.

With the gallery's Gram matrix W Λ Wᵀ, and Wᵢ the rows of W for person i, the ODVs come from the leading
eigenvectors u of a diagonal matrix D under a few linear constraints:

    constraint       D     u is orthogonal to    the ODV, in the gallery's orthonormal axes
    "coefficients"   Λ²    Wᵢᵀ and ΛWᵢᵀ          Λ^½ u
    "vector"         Λ     Λ^½ Wᵢᵀ               u

An eigenvector with eigenvalue θ is (D − θ)⁻¹ times a mix of the constraints. So on the *tail*, the coordinates
whose eigenvalues lie well below θ, it is Wᵢᵀ times a smooth function of λ. A few *profiles*, shared by all people,
span those functions. A Rayleigh-Ritz step on the *head* coordinates and the profiles times Wᵢᵀ then gives the
ODVs from a small eigenproblem, in a form that is also compact to store and quick to apply.

Eigenproblems square the condition number. A person for whom that would cost digits is solved by SVDs instead.
"""

from functools import cache
from itertools import chain
from typing import NamedTuple

import numpy as np
from scipy.special import ellipk

from odvlab.linalg import (
    EPSILON,
    Floats,
    Spectrum,
    krylov_eigenpairs,
    orthonormal_basis,
    positive_eigenpairs,
    unit_rows,
)
from odvlab.machine import map_threads
from odvlab.methods.odv.constrained import DEPENDENCE_TOLERANCE, Constrained, leading_eigenpairs

# The powers of λ in D, in each block of constraints, and in the factor from u to the ODV.
_POWERS = {"coefficients": (2.0, (0.0, 1.0), 0.5), "vector": (1.0, (0.5,), 0.0)}
CONSTRAINTS = tuple(_POWERS)

# The error of all the profiles, and of the coarse ones, whose error counts squared.
_TOLERANCES = np.array([1e-8, 2e-5])
# As parts of the gallery's largest eigenvalue: the least that an ODV's may be, and the least of a person's own
# images, before the eigenproblem keeps fewer than nine digits of the scores.
_LEAST_VALUE = {"coefficients": 1e-8, "vector": 1e-10}
_FAINT = 1e-9
_PEOPLE_AT_ONCE = 4


class Profiles(NamedTuple):
    """Orthonormal `functions` (p, r − h) on the tail, the most needed first, and how many the eigenproblem takes."""

    functions: Floats = np.empty((0, 0))
    coarse: int = 0


class PersonVectors(NamedTuple):
    """One person's k unit ODVs in the gallery's axes: [`head`; (`profiles` ⊗ `own_tail`) · `tail`]."""

    head: Floats  # (h, k)
    tail: Floats  # (profiles · images, k)
    profiles: Floats  # (profiles, r − h)
    own_tail: Floats  # (images, r − h)

    @property
    def size(self) -> int:
        """The number of ODVs, k."""
        return self.head.shape[1]

    @property
    def is_compact(self) -> bool:
        """Whether this form takes fewer multiplications for a probe than the ODVs in full."""
        length = self.own_tail.shape[1]
        return len(self.tail) * (length + self.size) <= length * self.size

    def project(self, coordinates: Floats, count: int) -> Floats:
        """Products (probes, count) of the first ODVs with probes given in the gallery's axes, (probes, r)."""
        head, tail = coordinates[:, : len(self.head)], coordinates[:, len(self.head) :]
        products = head @ self.head[:, :count]
        if len(self.tail):
            products += self._tail_products(tail, self.tail[:, :count])
        return products

    def _tail_products(self, probes: Floats, weights: Floats) -> Floats:
        if len(probes) < len(self.own_tail):  # Modulate whichever has fewer rows.
            return (_modulate(probes, self.profiles) @ self.own_tail.T).reshape(len(probes), -1) @ weights
        return np.linalg.multi_dot([probes, _modulate(self.profiles, self.own_tail).T, weights])

    def coordinates(self) -> Floats:
        """The ODVs in full, (k, r)."""
        return np.hstack([self.head.T, self.tail.T @ _modulate(self.profiles, self.own_tail)])


def solve(gallery: Spectrum, people: list[slice], count: int, constraint: str) -> list[PersonVectors]:
    """Solve Eq. 25 for each person: max ‖Yᵀv‖ subject to Xᵀv = 0.

    Parameters
    ----------
    gallery : Spectrum
        The decomposition of everyone's images.
    people : list of slice
        For each person, the rows of the gallery that are X. All other rows are Y.
    count : int
        The ODVs wanted for each person. Someone who has fewer gets all that exist.
    constraint : {"vector", "coefficients"}
        Whose length is fixed: that of v, or that of μ in v = Yμ.

    Returns
    -------
    list of PersonVectors
    """
    values, left = gallery.values / gallery.values[0], gallery.left()
    # People with about as many images share their profiles, which are planned for the largest of them.
    largest = {size.bit_length(): size for size in sorted(own.stop - own.start for own in people)}
    profiles = {octave: _tail_profiles(values, count, size, constraint) for octave, size in largest.items()}
    is_left_derived = not gallery.is_dual and gallery.factors is None
    rounding = EPSILON * max(len(left), 1 / values[-1] if is_left_derived else 0)
    has_null_space = constraint == "coefficients" and len(values) < len(left)
    coordinates = cache(gallery.coordinates)

    def begin(rows: slice) -> PersonVectors | _RayleighRitz:
        """One person's ODVs if they need a way of their own, or else their small eigenproblem."""
        own = left[rows]
        if _is_steep(values, count, len(own), constraint) or _has_faint_direction(gallery, rows, own):
            return _by_svd(gallery, coordinates(), rows, count, constraint)
        null = _null_coordinates(own, rounding) if has_null_space else own[:, :0]
        # With many images for each ODV, Lanczos needs a smaller basis than the profiles give.
        if len(own) >= max(24, 4 * count):
            found = _lanczos(values, own, null, count, constraint)
            if found is not None:
                return found
        return _RayleighRitz(values, own, null, profiles[len(own).bit_length()], constraint)

    def solve_group(first: int) -> list[PersonVectors]:
        begun = [begin(rows) for rows in people[first : first + _PEOPLE_AT_ONCE]]
        problems = [each.problem for each in begun if isinstance(each, _RayleighRitz)]
        pairs = iter(leading_eigenpairs(problems, count) if problems else [])
        return [each.odvs(*next(pairs)) if isinstance(each, _RayleighRitz) else each for each in begun]

    return list(chain.from_iterable(map_threads(solve_group, range(0, len(people), _PEOPLE_AT_ONCE))))


def _is_steep(values: Floats, count: int, images: int, constraint: str) -> bool:
    """Whether the last wanted eigenvalue may lie too far below the first for an eigensolver to find it."""
    last = min(count + len(_POWERS[constraint][1]) * images, len(values)) - 1
    return bool(values[last] < _LEAST_VALUE[constraint])


def _has_faint_direction(gallery: Spectrum, rows: slice, own: Floats) -> bool:
    """Whether a person's images barely reach some direction of their span: near-copies, or a dark image."""
    images, least = gallery.rows[rows], _FAINT * gallery.values[0]
    if np.linalg.eigvalsh(own * gallery.values @ own.T)[0] > least:
        return False
    # Exact copies add no direction, and do no harm.
    return bool(np.linalg.svdvals(images)[len(orthonormal_basis(images)) - 1] ** 2 < least)


def _by_svd(gallery: Spectrum, coordinates: Floats, own: slice, count: int, constraint: str) -> PersonVectors:
    """One person's ODVs from the gallery's `coordinates` (n, r), with no Gram matrix: slow, but accurate."""
    X, Y = orthonormal_basis(coordinates[own]).T, np.delete(coordinates, own, axis=0).T
    if constraint == "vector":
        allowed = np.linalg.qr(X, mode="complete")[0][:, X.shape[1] :]
        return _in_full(np.linalg.svd(Y.T @ allowed, full_matrices=False)[2][:count] @ allowed.T)
    # With Y = P S Qᵀ and μ = Qa, the ODV is PSa and the objective is ‖S²a‖.
    rounding = max(gallery.rows.shape) * EPSILON * np.sqrt(gallery.values[0])
    P, S, _ = np.linalg.svd(Y, full_matrices=False)
    rank = np.count_nonzero(np.greater(S, rounding))
    P, S = P[:, :rank], S[:rank]
    basis, overlaps, _ = np.linalg.svd((P * S).T @ X)
    allowed = basis[:, np.count_nonzero(overlaps > rounding) :]
    a = np.linalg.svd(S[:, None] ** 2 * allowed, full_matrices=False)[2][:count] @ allowed.T
    return _in_full(unit_rows(a * S @ P.T))


def _in_full(odvs: Floats) -> PersonVectors:
    """Unit ODVs (k, r) that have no tail."""
    return PersonVectors(odvs.T, np.empty((0, len(odvs))), np.empty((0, 0)), np.empty((0, 0)))


def _tail_profiles(values: Floats, count: int, images: int, constraint: str) -> Profiles:
    """The functions that span what any wanted eigenvector needs on the tail.

    By interlacing, m constraints leave the k-th eigenvalue at or above D's (k + m)-th. That bounds θ before
    anything is solved, so the accuracy holds however slowly the spectrum decays: the head just grows.
    """
    power, constraint_powers, _ = _POWERS[constraint]
    bound = count + len(constraint_powers) * images - 1
    if bound >= len(values) - 1:
        return Profiles()
    # A score averages `count` vectors, of which only the last few come near the bound.
    tolerances = _TOLERANCES * np.sqrt(count)
    # Zolotarev's rate predicts the number of profiles for each size of head. Take the cheapest in all.
    ratios = np.minimum(values[bound:] / values[bound], 1 - 1e-12)
    predicted = -np.log(tolerances[0]) * ellipk(ratios) / (np.pi * ellipk(1 - ratios)) + len(
        constraint_powers
    )
    sizes = np.where(ratios < 0.99, np.arange(bound, len(values)) + 1.5 * images * predicted, np.inf)
    if sizes.min() >= len(values):
        return Profiles()
    tail = values[bound + sizes.argmin() :]
    diagonal = (tail / tail[0]) ** power
    gap = (values[bound] / tail[0]) ** power - 1
    # 1 / (θ − d) is proportional to 1 / (1 + x (1 − d)), and x runs from 0 to 1 / gap as θ comes down.
    x = np.expm1(np.log1p(1 / gap) * np.sin(np.linspace(0, np.pi / 2, 20)) ** 2)
    constraints = np.linalg.qr(tail[:, None] ** np.array(constraint_powers))[0].T
    samples = unit_rows(_modulate(1 / (1 + np.outer(x, 1 - diagonal)), constraints))
    functions, weights, _ = np.linalg.svd(samples.T, full_matrices=False)
    fine, coarse = np.count_nonzero(weights > weights[0] * tolerances[:, None], axis=1)
    # Completing the tail afterwards costs about as much as 16 more dimensions in the eigenproblem.
    pays = images * (fine - coarse) >= 16
    return Profiles(np.ascontiguousarray(functions[:, :fine].T), int(coarse if pays else fine))


def _null_coordinates(own: Floats, rounding: float) -> Floats:
    """The columns (images, e) that complete Wᵢ to orthonormal rows when the Gram matrix is singular."""
    missing, directions = np.linalg.eigh(np.eye(len(own)) - own @ own.T)
    real = missing > rounding
    return directions[:, real] * np.sqrt(missing[real])


def _lanczos(values: Floats, own: Floats, null: Floats, count: int, constraint: str) -> PersonVectors | None:
    """One person's few ODVs, all in the head. None if the constraints are nearly dependent or it converges slowly."""
    power, constraint_powers, odv_power = _POWERS[constraint]
    padded = np.concatenate([values, np.zeros(null.shape[1])])
    constraints = unit_rows(_modulate(padded ** np.array(constraint_powers)[:, None], np.hstack([own, null])))
    # Cholesky QR, done twice, is as accurate as an SVD on independent rows, and several times faster.
    for shift, least_pivot in ((1e-12, 1e-5), (1e-14, 0.5)):
        factor = np.linalg.cholesky(_gram(constraints) + shift * np.eye(len(constraints)))
        if factor.diagonal().min() < least_pivot:
            return None
        constraints = np.linalg.inv(factor) @ constraints
    diagonal = padded**power
    leading = krylov_eigenpairs(lambda rows: rows * diagonal, constraints, count, width=max(count, 2))
    if leading is None:
        return None
    return _in_full(unit_rows(leading[1][: len(values), ::-1].T * values**odv_power))


class _RayleighRitz:
    """One person's `problem` on the head, the `null` coordinates and the modulated profiles."""

    def __init__(
        self, values: Floats, own: Floats, null: Floats, profiles: Profiles, constraint: str
    ) -> None:
        power, constraint_powers, _ = _POWERS[constraint]
        powers, head = np.array(constraint_powers)[:, None], len(values) - profiles.functions.shape[1]
        self.head_values, self.tail_values, self.own_tail = values[:head], values[head:], own[:, head:]
        self.profiles, self.constraint = profiles, constraint

        trial = _modulate(profiles.functions[: profiles.coarse], self.own_tail)
        squared_lengths, directions = positive_eigenpairs(_gram(trial))
        whiten = directions / np.sqrt(squared_lengths)
        # The tail's orthonormal basis, in which D is diagonal too, is trialᵀ · basis.
        energy = whiten.T @ _gram(trial * self.tail_values ** (power / 2)) @ whiten
        self.tail_diagonal, turn = np.linalg.eigh(energy)
        self.basis = whiten @ turn
        self.tail_constraints = _modulate(self.tail_values**powers, self.own_tail) @ trial.T @ self.basis

        exact_values = np.concatenate([self.head_values, np.zeros(null.shape[1])])
        head_constraints = _modulate(exact_values**powers, np.hstack([own[:, :head], null]))
        self.problem = Constrained(
            np.concatenate([exact_values**power, self.tail_diagonal]),
            np.hstack([head_constraints, self.tail_constraints]),
        )

    def odvs(self, theta: Floats, u: Floats) -> PersonVectors:
        """The ODVs, from the problem's eigenvalues `theta` (k,) and eigenvectors `u` (s, k)."""
        on_head, functions = u[: len(self.head_values)], self.profiles.functions
        on_tail = self._on_profiles(theta, u[len(u) - len(self.tail_diagonal) :])
        if odv_power := _POWERS[self.constraint][2]:  # Otherwise the ODVs are the u themselves.
            on_head = on_head * self.head_values[:, None] ** odv_power
            functions = functions * self.tail_values**odv_power
            tail_squares = (on_tail * (_gram(_modulate(functions, self.own_tail)) @ on_tail)).sum(axis=0)
            lengths = np.sqrt((on_head**2).sum(axis=0) + tail_squares)
            on_head, on_tail = on_head / lengths, on_tail / lengths
        found = PersonVectors(on_head, on_tail, functions, self.own_tail)
        return found if found.is_compact else _in_full(found.coordinates())

    def _on_profiles(self, theta: Floats, tail: Floats) -> Floats:
        """The weights (profiles · images, k) of all the modulated profiles, from those of the tail's basis."""
        functions, (power, constraint_powers, _) = self.profiles.functions, _POWERS[self.constraint]
        if self.profiles.coarse == len(functions):
            return self.basis @ tail
        # θ, the head and the mix of constraints have only the square of the coarse profiles' error.
        mix = _mix(self.tail_constraints, (self.tail_diagonal[:, None] - theta) * tail)
        weighted = _modulate(self.tail_values ** np.array(constraint_powers)[:, None], functions)
        distances = self.tail_values**power - theta[:, None]
        responses = weighted @ np.reciprocal(distances, out=distances).T
        blocks = len(constraint_powers)
        return np.sum(list(map(_modulate, np.split(responses, blocks), np.split(mix, blocks))), axis=0)


def _mix(constraints: Floats, targets: Floats) -> Floats:
    """The weights (m, k) by which `constraints` (m, s) add up to `targets` (s, k)."""
    scales = np.linalg.norm(constraints, axis=1, keepdims=True) + EPSILON**2
    return np.linalg.pinv((constraints / scales).T, DEPENDENCE_TOLERANCE) @ targets / scales


def _modulate(functions: Floats, rows: Floats) -> Floats:
    """Each of `functions` (p, t) times each of `rows` (m, t), as (p · m, t)."""
    return (functions[:, None] * rows).reshape(len(functions) * len(rows), rows.shape[1])


def _gram(rows: Floats) -> Floats:
    return rows @ rows.T
