"""Synthetic 3-D heads, and the Lambertian light that falls on them (Eq. 1 of the ODV paper)."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache, cached_property

import numpy as np
from numpy.typing import NDArray

from odvlab.geometry.sculpting import Sculptor
from odvlab.geometry.traits import EXPRESSIONS, Traits
from odvlab.linalg import Floats

FIELD_OF_VIEW = 3.9  # The width of an image, in the units of `Traits`.


@dataclass(frozen=True)
class Light:
    """A distant lamp, fixed to the head, so that a point is equally bright from every side.

    Parameters
    ----------
    azimuth, elevation : float
        Degrees towards the viewer's right, and upwards.
    ambient : float
        The share of scattered light, from 0 to 1.

    Examples
    --------
    >>> Light(azimuth=90, elevation=0).direction.round(3).tolist()
    [1.0, 0.0, 0.0]
    """

    azimuth: float = 0.0
    elevation: float = 15.0
    ambient: float = 0.35

    @property
    def direction(self) -> Floats:
        """The unit vector (3,) towards the lamp."""
        azimuth, elevation = np.radians([self.azimuth, self.elevation])
        level = np.cos(elevation)
        return np.array([level * np.sin(azimuth), np.sin(elevation), level * np.cos(azimuth)])


@dataclass(frozen=True, eq=False, repr=False)
class Head:
    """A surface of N₃ = rows x columns points, which wraps around the head like a map around a globe.

    Attributes
    ----------
    points : ndarray of shape (3, rows, columns)
        x to the viewer's right, y up, z out of the face.
    albedo : ndarray of shape (rows, columns)
        The share of light that each point reflects.
    eyes : ndarray of shape (3, 2)
        The centres of the person's own left and right eye.

    References
    ----------
    Wang, You, Li and Xu, "Orthogonal discriminant vector for face recognition across pose", Pattern
    Recognition, 2012, section 2.

    Examples
    --------
    >>> head = make_head(0)
    >>> head.shade(Light()).size == head.albedo.size
    True
    """

    points: Floats
    albedo: Floats
    eyes: Floats

    @cached_property
    def normals(self) -> Floats:
        """Outward unit normals, (3, N₃)."""
        down, right = np.gradient(self.points, axis=(1, 2))
        normals = np.cross(down, right, axis=0).reshape(3, -1)
        # The crown is a single point, where the surface has no tangents.
        normals[:, : self.albedo.shape[1]] = [[0], [1], [0]]
        return normals / np.sqrt(np.einsum("ij,ij->j", normals, normals))

    @property
    def triangles(self) -> NDArray[np.intp]:
        """The corners (3, triangles) of the mesh, as positions among the N₃ points."""
        return _grid_triangles(*self.albedo.shape)

    def shade(self, light: Light) -> Floats:
        """Light the head: ρ cos α (Eq. 1), with no negative light and with the ambient share added.

        ρ is a point's albedo, and α the angle between its normal and the lamp.

        Parameters
        ----------
        light : Light
            The lamp.

        Returns
        -------
        ndarray of shape (N₃,)
            The 3-D face F: the brightness of each point.
        """
        cosines = np.maximum(light.direction @ self.normals, 0)
        return self.albedo.ravel() * (light.ambient + (1 - light.ambient) * cosines)


def make_heads(traits: Traits, expressions: Iterable[str], detail: int = 64) -> dict[str, Head]:
    """Make one person's head with each of some expressions.

    Parameters
    ----------
    traits : Traits
        The person.
    expressions : iterable of str
        Any of "neutral", "smile", "surprise" and "frown".
    detail : int
        The head has a point for each pixel of an image this wide.

    Returns
    -------
    dict of str to Head
        By expression.
    """
    sculptor = Sculptor(traits, FIELD_OF_VIEW / detail)
    heads = {}
    for name in expressions:
        if name not in EXPRESSIONS:
            raise ValueError(f"There is no expression {name!r}. Choose from {', '.join(EXPRESSIONS)}.")
        points = sculptor.points(EXPRESSIONS[name])
        heads[name] = Head(points, sculptor.albedo(EXPRESSIONS[name]), sculptor.eyes(points))
    return heads


def make_head(person: int, expression: str = "neutral", *, seed: int = 0, detail: int = 64) -> Head:
    """Make the head of one of the people in `rendered_faces`.

    Parameters
    ----------
    person : int
        Their number, from 0.
    expression : str
        "neutral", "smile", "surprise" or "frown".
    seed : int
        The seed given to `rendered_faces`.
    detail : int
        The head has a point for each pixel of an image this wide.

    Returns
    -------
    Head

    Examples
    --------
    >>> make_head(3, "smile").eyes.shape
    (3, 2)
    """
    return make_heads(Traits.random(person, seed), [expression], detail)[expression]


def mean_head(detail: int = 64) -> Head:
    """Make the head with every trait at its mean: a general 3-D model of a face.

    Parameters
    ----------
    detail : int
        The head has a point for each pixel of an image this wide.

    Returns
    -------
    Head
    """
    return make_heads(Traits(), ["neutral"], detail)["neutral"]


@cache
def _grid_triangles(rows: int, columns: int) -> NDArray[np.intp]:
    corner = np.arange(rows * columns).reshape(rows, columns)[:-1, :-1].ravel()
    right, below = corner + 1, corner + columns
    return np.array([np.r_[corner, below + 1], np.r_[right, below], np.r_[below, right]])
