"""The shape and albedo of a head, drawn on a map that wraps around it.

The map's rows are heights `y`, and its columns are distances `u` around the head from the middle of the face.
"""

from functools import cached_property

import numpy as np
from scipy.ndimage import gaussian_filter1d

from odvlab.geometry.painting import bell, blend, paint_eyes, paint_mouth, step
from odvlab.geometry.traits import Expression, Traits
from odvlab.linalg import Floats

RADIUS = 1.16


def _ticks(knots: list[float], gaps: list[float], spacing: float) -> Floats:
    """Coordinates from the first knot to the last, `gaps` x `spacing` apart at each knot."""
    fine = np.linspace(knots[0], knots[-1], 400)
    count = np.cumsum(1 / np.interp(fine, knots, gaps)) * (fine[1] - fine[0]) / spacing
    return np.interp(np.linspace(count[0], count[-1], round(count[-1])), count, fine)


class Sculptor:
    """Makes one person's surface.

    Every person has the same map, so a point means the same part of the face on all of them.

    Parameters
    ----------
    traits : Traits
        The person.
    spacing : float
        About how far apart the points of the face are, in the units of `Traits`. Those behind it are sparser.

    Attributes
    ----------
    u : ndarray of shape (columns,)
        Each column's distance around the head, from the middle of the face.
    y : ndarray of shape (rows, 1)
        Each row's height.
    """

    def __init__(self, traits: Traits, spacing: float) -> None:
        self.traits = traits
        self.edge = 0.9 * spacing
        half = _ticks([0.0, 0.9, 2.0, np.pi * RADIUS], [1.0, 1.0, 1.8, 5.0], spacing)
        self.u = np.concatenate([-half[:0:-1], half])
        self.y = _ticks([-3.8, -2.1, -1.5, 0.5, 1.2, 1.62], [8.0, 1.4, 0.9, 0.9, 1.6, 0.7], spacing)[
            ::-1, None
        ]
        self.side = np.abs(self.u)

    def points(self, expression: Expression) -> Floats:
        """Shape the surface.

        Parameters
        ----------
        expression : Expression
            How the face has moved.

        Returns
        -------
        ndarray of shape (3, rows, columns)
            x to the viewer's right, y up, z out of the face.
        """
        t, y, side = self.traits, self.y, self.side
        x, z = self._skull
        mouth = y - t.mouth_height
        relief = (
            t.brow_ridge * bell(y - 0.3, 0.17) * bell(side - 0.3, 0.55)
            - 0.13 * bell(y - 0.02, 0.2) * bell(side - t.eye_offset + 0.08, 0.33)
            + 0.06 * bell(y, 0.12) * bell(side - t.eye_offset, 0.2)
            + (t.cheeks + 0.07 * expression.smile) * bell(y + 0.52, 0.3) * bell(side - 0.68, 0.3)
            + (0.08 * bell(mouth - 0.05, 0.3) + 0.05 * bell(np.abs(mouth) - 0.08, 0.08)) * bell(side, 0.4)
            + t.chin * bell(y + 1.62, 0.2) * bell(side, 0.5)
            + self._nose
        )
        jaw_drop = 0.6 * expression.mouth_open * step(-mouth, 0.5) * bell(side, 1.5)
        height = np.where(y > 0, y * t.crown / y[0], y * t.length) + self._hair_lift - jaw_drop
        return np.stack([x, height, z + relief])

    def albedo(self, expression: Expression) -> Floats:
        """Paint the surface.

        Parameters
        ----------
        expression : Expression
            How the face has moved.

        Returns
        -------
        ndarray of shape (rows, columns)
            The share of light that each point reflects.
        """
        albedo = self._skin.copy()
        columns = slice(*np.searchsorted(self.u, [-1.1, 1.1]))
        for paint, top, bottom in ((paint_eyes, 0.7, -0.4), (paint_mouth, -0.4, -1.7)):
            rows = slice(*np.searchsorted(-self.y[:, 0], [-top, -bottom]))
            paint(albedo[rows, columns], self.side[columns], self.y[rows], self.traits, expression, self.edge)
        cover, shade = self._worn
        blend(albedo, shade, cover)
        return albedo

    def eyes(self, points: Floats) -> Floats:
        """Find the eyes on a surface.

        Parameters
        ----------
        points : ndarray of shape (3, rows, columns)
            What `points` made.

        Returns
        -------
        ndarray of shape (3, 2)
            The centres of the person's own left and right eye.
        """
        row = np.interp(0.0, -self.y[:, 0], np.arange(len(self.y)))
        level = points[:, int(row)] * (1 - row % 1) + points[:, int(row) + 1] * (row % 1)
        offsets = [self.traits.eye_offset, -self.traits.eye_offset]
        return np.array([np.interp(offsets, self.u, coordinate) for coordinate in level])

    @cached_property
    def _below_jaw(self) -> Floats:
        return (
            np.interp(self.side, [0, 0.5, 1.0, 1.6, 2.0, 3.7], [-1.88, -1.86, -1.72, -1.3, -0.75, -0.7])
            - self.y
        )

    @cached_property
    def _into_hair(self) -> Floats:
        """The distance of each point past the hairline."""
        t, side = self.traits, self.side
        tips = -1.3 - 1.6 * t.long_hair
        if t.long_hair > 0:
            line = [t.hairline, t.hairline - 0.2, 0.45, -0.1, tips, tips - 0.1]
            edge = np.interp(side, [0, 0.5, 0.98, 1.2, 1.45, 3.7], line)
        else:
            line = [t.hairline, t.hairline + 0.15 * t.age - 0.08, 0.4, -0.25, -0.25, 0.2, 0.15, -0.7, -1.1]
            edge = np.interp(side, [0, 0.85, 1.25, 1.5, 1.62, 1.72, 2.05, 2.3, 3.7], line)
        fringe = 0.25 * t.hair_parting * np.sin(2.2 * self.u) * bell(side, 1.2)
        slope = np.hypot(1, np.gradient(edge, self.u))
        return (self.y - edge - fringe + 0.02 * self._strands) / slope

    @cached_property
    def _hair(self) -> Floats:
        return step(self._into_hair, max(0.07, self.edge))

    @cached_property
    def _hair_lift(self) -> Floats:
        return 0.6 * self.traits.hair_volume * step(self.y - 1.2, 0.6)

    @cached_property
    def _strands(self) -> Floats:
        """A ripple around the head, (columns,)."""
        if self.traits.markings is None:
            return np.zeros_like(self.u)
        phases = np.random.default_rng(self.traits.markings).uniform(0, 2 * np.pi, (5, 1))
        return np.sin(np.array([[5.0], [9.0], [14.0], [21.0], [29.0]]) * self.u + phases).sum(axis=0) / 2

    @cached_property
    def _ears(self) -> Floats:
        return step(1 - np.hypot((self.side - 1.88) / 0.17, (self.y + 0.3) / 0.42), 0.5) * (1 - self._hair)

    @cached_property
    def _skull(self) -> tuple[Floats, Floats]:
        """x and z of the head, neck, ears and hair, before the face's relief."""
        t, y = self.traits, self.y
        angle = self.u / RADIUS
        across, forward = np.sin(angle), np.cos(angle)
        dome = np.maximum(1 - (np.maximum(y, 0) / y[0]) ** 2.7, 0) ** 0.5
        taper = 1 - (1.08 - t.jaw) * (np.minimum(y + 0.1, 0) / 1.4) ** 2 / (
            1 + 0.2 * np.minimum(y + 2, 0) ** 2
        )
        x = t.width * dome * taper * across
        # A face is flatter than the back of the skull, and the jaw recedes a little.
        depth = forward * np.where(forward > 0, 1.36 + 0.3 * across**2, 1.55)
        z = dome * depth * (1 - 0.035 * np.minimum(y, 0) ** 2) + 0.22 * step(-y - 1.1, 0.9) * across**2

        neck = step(self._below_jaw, 0.13 + 0.1 * self.side)
        shoulders = np.minimum(y + 2.3, 0) ** 2
        blend(x, (0.6 * t.width + 0.1 * t.jaw + 0.7 * shoulders) * across, neck)
        blend(z, (0.85 + 0.1 * shoulders) * forward - 0.25, neck)

        if t.long_hair > 0:
            hanging = step(self._into_hair - 0.12, 0.14) * step(-y, 0.4)
            blend(x, t.width * across * (1 - 0.05 * y**2), hanging)
            blend(z, depth, hanging * (forward < 0))
        hair = step(self._into_hair - 0.1, 0.16) * t.hair_volume * (1 + 0.12 * self._strands) * dome
        return x + (hair + t.ears * self._ears) * across, z + hair * forward

    @cached_property
    def _nose(self) -> Floats:
        t, y = self.traits, self.y[:, 0]
        tip = -t.nose_length
        fine = np.linspace(-1.2, 0.6, 181)
        ridge = np.interp(
            fine, [tip - 0.17, tip - 0.03, 0.05, 0.35], [0, 1.1 * t.nose_height, t.nose_bridge, 0]
        )
        profile = np.interp(y, fine, gaussian_filter1d(ridge, 4))[:, None]
        width = np.interp(y, [tip, 0.0], [t.nose_width, 0.13])[:, None]
        wings = bell(self.y - tip + 0.04, 0.1) * bell(self.side - 1.15 * t.nose_width, 0.085)
        return profile * bell(self.side, width) + 0.085 * wings

    @cached_property
    def _skin(self) -> Floats:
        """The albedo that no expression moves. Hollows are darker, as less scattered light reaches them."""
        t, y, side = self.traits, self.y, self.side
        nostrils = y + t.nose_length + 0.12
        shade = (
            1
            - (0.12 + 0.12 * t.age) * bell(y - 0.02, 0.2) * bell(side - t.eye_offset + 0.05, 0.3)
            - 0.6 * bell(nostrils, 0.045) * bell(side - 0.75 * t.nose_width, 0.075)
            - 0.14 * bell(nostrils + 0.03, 0.07) * bell(side, 0.3)
            - 0.3 * bell(y + 0.3, 0.22) * bell(side - 1.8, 0.07)
            - 0.18 * bell(self._below_jaw - 0.12, 0.2) * bell(side, 2.2)
        )
        if t.markings is not None:
            blotches = np.random.default_rng([t.markings, 1]).normal(0, 0.025, (12, 13))
            shade += bell(y - np.linspace(-2, 1.3, 12), 0.25) @ (
                blotches @ bell(self.u - np.linspace(-1.8, 1.8, 13)[:, None], 0.25)
            )
        skin = t.skin * shade
        if t.beard > 0 >= t.long_hair:
            line = np.interp(side, [0, 0.3, 0.6, 1.0, 1.55], [-0.2, -0.2, -0.4, -0.3, 0.3]) - t.nose_length
            beard = (
                step(line - y, 0.08 + 0.08 * side)
                * step(0.15 - self._below_jaw, 0.15)
                * step(1.65 - side, 0.1)
            )
            blend(skin, t.hair_shade * (1 + 0.1 * self._strands), min(0.25 + t.beard, 0.88) * beard)
        blend(skin, 0.25, step(-2.75 + 0.12 * side - y, 0.1))
        return skin

    @cached_property
    def _worn(self) -> tuple[Floats, Floats]:
        """The cover and shade of what lies over the face: hair, and the frames of glasses."""
        t, y, side = self.traits, self.y, self.side
        cover = self._hair
        if t.glasses > 0:
            lens = (
                ((side - t.eye_offset) / 0.41) ** 4 + ((y + 0.05) / (0.22 + 0.2 * t.glasses)) ** 4
            ) ** 0.25
            bar = bell(y - 0.06, 0.035) * (lens > 1) * (side < 1.8)
            cover = np.maximum(cover, 0.85 * np.maximum(bell(lens - 1, 0.11), bar))
        hair = (t.hair_shade + 0.04 * bell(y - 1.1, 0.4)) * (1 + 0.16 * self._strands)
        return cover, 0.05 + (hair - 0.05) * step(self._hair - 0.1, 0.1)
