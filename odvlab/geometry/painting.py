"""Soft brushes, and the eyes and mouth that they paint."""

import numpy as np

from odvlab.geometry.traits import Expression, Traits
from odvlab.linalg import Floats


def bell(offset: Floats, width: float | Floats) -> Floats:
    """A bump of height 1 at offset 0: exp(−(offset / width)²).

    Parameters
    ----------
    offset : ndarray
        The distances from its middle.
    width : float or ndarray
        Where it has fallen to 1 / e.

    Returns
    -------
    ndarray
    """
    # The floor keeps exp clear of subnormal numbers, which are slow.
    return np.exp(np.maximum(-np.square(offset / width), -30.0))


def step(inside: Floats, softness: float | Floats) -> Floats:
    """A soft edge, which is 0 well outside a region and 1 well inside it.

    Parameters
    ----------
    inside : ndarray
        The signed distances to the region's edge.
    softness : float or ndarray
        How far the ramp reaches to either side.

    Returns
    -------
    ndarray
    """
    ramp = np.clip(inside * (0.5 / softness) + 0.5, 0.0, 1.0)
    return ramp * ramp * (3 - 2 * ramp)


def blend(canvas: Floats, paint: float | Floats, cover: Floats) -> None:
    """Lay paint over a canvas, in place.

    Parameters
    ----------
    canvas : ndarray
        What is there.
    paint : float or ndarray
        What to lay over it.
    cover : ndarray
        The paint's opacity at each point, from 0 to 1.
    """
    canvas += (paint - canvas) * cover


def paint_eyes(
    canvas: Floats, side: Floats, y: Floats, t: Traits, expression: Expression, edge: float
) -> None:
    """Paint eyes and brows, in place.

    Parameters
    ----------
    canvas : ndarray of shape (rows, columns)
        The albedo.
    side : ndarray of shape (columns,)
        Each column's distance from the middle of the face.
    y : ndarray of shape (rows, 1)
        Each row's height.
    t : Traits
        The person.
    expression : Expression
        How the face has moved.
    edge : float
        The softness of outlines, which keeps them from aliasing.
    """
    outward = side - t.eye_offset
    up = y - t.eye_slant * outward
    almond = 1 - np.square(outward / t.eye_width)
    upper = t.eye_opening * expression.eyes_open * almond
    lower = -0.75 * t.eye_opening * min(expression.eyes_open, 1.15) * almond
    span = step(almond + 0.15, 0.3)
    canvas *= 1 - span * (0.2 * bell(up - upper - 0.075, 0.03) + 0.16 * t.age * bell(up - lower + 0.1, 0.04))

    from_pupil = np.hypot(outward, y - 0.01)
    eyeball = 0.45 + 0.45 * t.skin - 0.2 * np.square(outward / t.eye_width) + np.zeros_like(y)
    blend(eyeball, t.iris, step(0.1 - from_pupil, 0.7 * edge))
    blend(eyeball, 0.02, step(0.045 - from_pupil, 0.7 * edge))
    blend(canvas, eyeball, step(np.minimum(upper - up, up - lower), 0.7 * edge))
    lash = max(0.024, 0.6 * edge)
    canvas *= 1 - span * (0.02 / lash) * (bell(up - upper, lash) + 0.25 * bell(up - lower, lash))

    along = (outward - 0.04) / 0.35
    brow = t.brow_height + expression.brow_raise + t.brow_arch * (0.5 - along**2)
    brow += (t.brow_slant + 0.3 * expression.brow_knit) * outward
    inside = t.brow_thickness * (1 - 0.35 * along) - np.abs(y - brow)
    cover = step(inside, max(edge, 0.045)) * step(1 - np.abs(along), 0.22)
    blend(canvas, 0.04 + 0.5 * t.hair_shade, 0.85 * cover)
    canvas *= 1 - 0.25 * max(expression.brow_knit, 0) * bell(side - 0.08, 0.04) * bell(y - 0.25, 0.14)


def paint_mouth(
    canvas: Floats, side: Floats, y: Floats, t: Traits, expression: Expression, edge: float
) -> None:
    """Paint lips, teeth and the folds beside them, in place.

    Parameters
    ----------
    canvas : ndarray of shape (rows, columns)
        The albedo.
    side : ndarray of shape (columns,)
        Each column's distance from the middle of the face.
    y : ndarray of shape (rows, 1)
        Each row's height.
    t : Traits
        The person.
    expression : Expression
        How the face has moved.
    edge : float
        The softness of outlines, which keeps them from aliasing.
    """
    width = t.mouth_width * (1 + 0.22 * expression.smile - 0.4 * expression.mouth_open)
    fold = np.interp(y, [-1.35, -1.05, -t.nose_length], [width + 0.17, width + 0.13, t.nose_width + 0.13])
    depth = 0.1 * t.age + 0.2 * max(expression.smile, 0)
    canvas *= 1 - depth * bell(side - fold, 0.06) * bell(y + 0.92, 0.3)

    along = np.minimum(side / width, 1.3)
    up = y - t.mouth_height - (t.mouth_curve + 0.13 * expression.smile) * (along**2 - 0.25)
    fullness = np.maximum(1 - along**2, 0) ** 0.7
    span = step(1.04 - along, 0.14)
    top, bottom = 0.25 * expression.mouth_open * fullness, -0.75 * expression.mouth_open * fullness
    upper_lip = top + 0.8 * t.lips * fullness * (1 - 0.25 * bell(side, 0.06))
    lower_lip = bottom - 1.15 * t.lips * fullness
    lips = span * step(np.minimum(upper_lip - up, up - lower_lip), max(edge, 0.03))
    blend(canvas, t.skin * (1 - t.lip_shade * (0.8 + 0.5 * step(up, edge))), lips)
    canvas *= 1 - 0.2 * bell(up - lower_lip + 0.05, 0.05) * bell(along, 0.7)

    if expression.mouth_open > 0:
        teeth = 0.08 + 0.8 * step(up - top + 0.03 + 0.1 * max(expression.smile, 0), edge) * fullness**0.5
        blend(canvas, teeth, span * step(np.minimum(top - up, up - bottom), 0.7 * edge))
    line = max(0.022, 0.6 * edge)
    canvas *= 1 - (0.017 / line) * span * bell(up - bottom, line)
