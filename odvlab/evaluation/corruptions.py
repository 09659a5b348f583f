"""Damage done to the probes alone: a block, noise, a shift or a roll."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from odvlab.linalg import Floats


@dataclass(frozen=True)
class Corruption:
    """The base of all corruptions. A subclass gives `change`.

    What happens to a picture depends only on the seed and on its position in the faces. So it is the same for
    every method and split, and a higher level is more of the same damage.

    Parameters
    ----------
    levels : float or list of floats
        The strengths to try.
    seed : int

    Examples
    --------
    >>> pictures = np.ones((2, 10, 10))
    >>> print(Block([0.09, 0.25]).apply(pictures, np.array([0, 1]), level=0.25).mean())
    0.75
    """

    levels: float | Sequence[float]
    seed: int = 0
    highest: ClassVar[float] = 1

    def __post_init__(self) -> None:
        levels = self.each_level
        if not levels or not all(0 <= level <= self.highest for level in levels):
            raise ValueError(
                f"The levels of {type(self).__name__} lie between 0 and {self.highest:g}, got {self.levels!r}."
            )

    @property
    def name(self) -> str:
        """What a table calls the corruption."""
        return type(self).__name__.lower()

    @property
    def each_level(self) -> list[float]:
        """The distinct levels, ascending."""
        return np.unique(np.asarray(self.levels, dtype=float)).tolist()

    def apply(self, pictures: Floats, positions: NDArray[np.intp], level: float) -> Floats:
        """Corrupted copies of `pictures` (n, h, w), which stand at `positions` (n,) in their faces."""
        return np.array(
            [
                self.change(picture.copy(), level, np.random.default_rng([self.seed, position]))
                for picture, position in zip(pictures, positions.tolist(), strict=True)
            ]
        )

    def change(self, picture: Floats, level: float, random: np.random.Generator) -> Floats:
        """One `picture` (h, w) at one level. It is a copy, and may be changed in place."""
        raise NotImplementedError


class Block(Corruption):
    """Cover a share of each probe's area, from 0 to 0.9, with a black rectangle at a random place."""

    highest = 0.9

    def change(self, picture: Floats, level: float, random: np.random.Generator) -> Floats:
        height, width = sides = np.rint(np.sqrt(level) * np.array(picture.shape)).astype(int)
        top, left = (random.random(2) * (picture.shape - sides + 1)).astype(int)
        picture[top : top + height, left : left + width] = 0
        return picture


class Noise(Corruption):
    """Add Gaussian noise to each probe. The level is its standard deviation, on the pixels' scale of 0 to 1."""

    def change(self, picture: Floats, level: float, random: np.random.Generator) -> Floats:
        noisy = picture + level * random.standard_normal(picture.shape)
        return noisy.clip(0, 1) if picture.min() >= 0 and picture.max() <= 1 else noisy


class Shift(Corruption):
    """Move each probe up, down, left or right by a share of its width, from 0 to 0.5. Edges extend outwards."""

    highest = 0.5

    def change(self, picture: Floats, level: float, random: np.random.Generator) -> Floats:
        # Whole pixels, since interpolation would also blur the picture.
        step, axis = round(level * picture.shape[1]) * random.choice([-1, 1]), int(random.integers(2))
        return picture.take(np.arange(picture.shape[axis]) + step, axis, mode="clip")


class Roll(Corruption):
    """Turn each probe about its centre, one way or the other, by 0 to 180 degrees. Edges extend outwards."""

    highest = 180

    def change(self, picture: Floats, level: float, random: np.random.Generator) -> Floats:
        return ndimage.rotate(picture, level * random.choice([-1, 1]), reshape=False, order=1, mode="nearest")
