"""What tells one rendered person from another, and one expression from another.

Lengths are in units of about 63 mm, the usual distance between the eyes. Height is 0 at the eyes.
"""

from dataclasses import dataclass, field, fields
from typing import Any, NamedTuple

import numpy as np


def _varies(mean: float, reach: float) -> Any:
    return field(default=mean, metadata={"reach": reach})


@dataclass(frozen=True)
class Traits:
    """One rendered person: the sizes and shades of each part of the head.

    The defaults are the mean head, and people are uniform within a reach of them. Lengths are in units of
    about 63 mm, the usual distance between the eyes.

    Examples
    --------
    >>> Traits(nose_length=0.7).nose_length > Traits().nose_length
    True
    """

    width: float = _varies(1.16, 0.10)
    crown: float = _varies(1.62, 0.10)
    length: float = _varies(1.0, 0.085)
    jaw: float = _varies(0.80, 0.10)
    chin: float = _varies(0.10, 0.07)
    cheeks: float = _varies(0.07, 0.05)
    brow_ridge: float = _varies(0.06, 0.04)
    ears: float = _varies(0.17, 0.06)
    nose_length: float = _varies(0.62, 0.07)
    nose_width: float = _varies(0.19, 0.045)
    nose_height: float = _varies(0.34, 0.08)
    nose_bridge: float = _varies(0.10, 0.06)
    eye_offset: float = _varies(0.51, 0.04)
    eye_width: float = _varies(0.235, 0.025)
    eye_opening: float = _varies(0.078, 0.018)
    eye_slant: float = _varies(0.05, 0.10)
    iris: float = _varies(0.18, 0.12)
    brow_height: float = _varies(0.28, 0.06)
    brow_thickness: float = _varies(0.048, 0.022)
    brow_arch: float = _varies(0.06, 0.05)
    brow_slant: float = _varies(0.03, 0.12)
    mouth_width: float = _varies(0.45, 0.08)
    mouth_curve: float = _varies(0.01, 0.03)
    lips: float = _varies(0.105, 0.04)
    lip_shade: float = _varies(0.26, 0.12)
    skin: float = _varies(0.70, 0.17)
    age: float = _varies(0.5, 0.5)
    hair: float = _varies(0.42, 0.30)
    hairline: float = _varies(1.0, 0.25)
    hair_parting: float = _varies(0.0, 0.7)
    hair_volume: float = _varies(0.11, 0.07)
    # These three count only where positive, so that some people have none.
    long_hair: float = _varies(-0.2, 1.0)
    beard: float = _varies(-0.3, 1.3)
    glasses: float = _varies(-0.6, 1.0)
    # Seeds the skin's blotches and the hair's strands. The mean head has neither.
    markings: int | None = None

    @property
    def mouth_height(self) -> float:
        """The height of the line between the lips, which is negative: the eyes are at 0."""
        return -0.78 - 0.55 * self.nose_length

    @property
    def hair_shade(self) -> float:
        """The albedo of the hair."""
        return 0.05 + self.hair**3 * 1.2

    @classmethod
    def random(cls, person: int, seed: int = 0) -> "Traits":
        """Draw a person, who is the same whoever else is drawn.

        Parameters
        ----------
        person : int
            Their number, from 0.
        seed : int
            Picks the population.

        Returns
        -------
        Traits
        """
        rng = np.random.default_rng([seed, person])
        drawn = {
            trait.name: trait.default + trait.metadata["reach"] * rng.uniform(-1, 1)
            for trait in fields(cls)
            if trait.metadata
        }
        return cls(**drawn, markings=int(rng.integers(2**32)))


class Expression(NamedTuple):
    """Movements of the face away from rest.

    Attributes
    ----------
    smile : float
        1 for a broad smile. Below 0 the corners of the mouth fall.
    mouth_open : float
        The gap between the lips, in the units of `Traits`.
    eyes_open : float
        A factor on the opening of the eyes.
    brow_raise : float
        How far the brows rise, in the units of `Traits`.
    brow_knit : float
        1 for a frown. Below 0 the inner ends of the brows rise.
    """

    smile: float = 0.0
    mouth_open: float = 0.0
    eyes_open: float = 1.0
    brow_raise: float = 0.0
    brow_knit: float = 0.0


EXPRESSIONS = {
    "neutral": Expression(),
    "smile": Expression(smile=1.0, mouth_open=0.12, eyes_open=0.75, brow_raise=0.02),
    "surprise": Expression(smile=-0.35, mouth_open=0.26, eyes_open=1.45, brow_raise=0.14, brow_knit=-0.4),
    "frown": Expression(smile=-0.55, eyes_open=0.6, brow_raise=-0.07, brow_knit=1.0),
}
