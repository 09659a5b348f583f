"""An orthographic camera with a depth buffer: which part of a head each pixel sees."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from odvlab.geometry.heads import FIELD_OF_VIEW, Head, Light
from odvlab.linalg import Floats

BACKGROUND = 0.25


class Sight(NamedTuple):
    """What a camera sees of a head.

    Attributes
    ----------
    pixels : ndarray of shape (p,)
        The positions, in the flattened image, of the pixels that see the head.
    corners : ndarray of shape (3, p)
        The points of the head at the corners of the triangle under each pixel.
    weights : ndarray of shape (3, p)
        How much each corner counts at the pixel's centre. They sum to 1.
    """

    pixels: NDArray[np.intp]
    corners: NDArray[np.intp]
    weights: Floats


@dataclass(frozen=True)
class Camera:
    """An orthographic view of a head, aligned on the point midway between its eyes.

    Parameters
    ----------
    yaw, pitch, roll : float
        Degrees. The face turns to the image's right, then upwards, then anticlockwise.
    shape : tuple of int
        The image's (height, width).
    zoom : float
        At 1 the eyes of a frontal face are about a quarter of the width apart.
    centre : tuple of float
        Where the point between the eyes falls, as shares of the (height, width).

    Examples
    --------
    >>> from odvlab.geometry.heads import make_head
    >>> Camera(yaw=30, shape=(48, 40)).photograph(make_head(0), Light()).shape
    (48, 40)
    """

    yaw: float = 0.0
    pitch: float = 0.0
    roll: float = 0.0
    shape: tuple[int, int] = (64, 64)
    zoom: float = 1.0
    centre: tuple[float, float] = (0.45, 0.5)

    def __post_init__(self) -> None:
        if (
            not np.isfinite([self.yaw, self.pitch, self.roll, self.zoom, *self.centre]).all()
            or self.zoom <= 0
        ):
            raise ValueError(f"A camera needs finite angles and a zoom above 0, got {self}.")

    def locate(self, head: Head, points: Floats) -> Floats:
        """Find where some points fall in the image.

        Parameters
        ----------
        head : Head
            The head whose eyes the camera is aligned on.
        points : ndarray of shape (3, n)
            Their x, y and z.

        Returns
        -------
        ndarray of shape (3, n)
            Column, row and nearness. The first pixel's centre is at (0, 0).
        """
        angles = np.radians([self.yaw, self.pitch, self.roll])
        (cos_y, cos_p, cos_r), (sin_y, sin_p, sin_r) = np.cos(angles), np.sin(angles)
        yaw = np.array([[cos_y, 0, sin_y], [0, 1, 0], [-sin_y, 0, cos_y]])
        pitch = np.array([[1, 0, 0], [0, cos_p, sin_p], [0, -sin_p, cos_p]])
        roll_and_flip = np.array([[cos_r, -sin_r, 0], [-sin_r, -cos_r, 0], [0, 0, 1]])
        height, width = self.shape
        view = roll_and_flip @ pitch @ yaw * (self.zoom * width / FIELD_OF_VIEW)
        origin = np.array([self.centre[1] * width - 0.5, self.centre[0] * height - 0.5, 0])
        return view @ points + (origin - view @ head.eyes.mean(axis=1))[:, None]

    def look(self, head: Head) -> Sight:
        """Find the nearest triangle of the mesh under each pixel's centre.

        Parameters
        ----------
        head : Head
            The head to look at.

        Returns
        -------
        Sight
            The pixels that see the head, and what each sees.
        """
        height, width = self.shape
        column, row, nearness = self.locate(head, head.points.reshape(3, -1))
        first_column, columns = _centres_spanned(column, head.triangles, width)
        first_row, rows = _centres_spanned(row, head.triangles, height)

        (ax, bx, cx), (ay, by, cy) = column[head.triangles], row[head.triangles]
        facing = (bx - ax) * (cy - ay) > (by - ay) * (cx - ax)

        # Pair each triangle that faces the camera with every pixel in its bounding box.
        counts = columns * rows * facing
        triangle = np.repeat(np.arange(len(counts)), counts)
        place = (
            np.arange(len(triangle), dtype=np.int32) - (np.cumsum(counts, dtype=np.int32) - counts)[triangle]
        )
        down, across = np.divmod(place, columns[triangle])
        down += first_row[triangle]
        across += first_column[triangle]

        # A centre is inside a triangle if the three areas that it cuts it into are all positive.
        ax, bx, cx = (x[triangle] - across for x in (ax, bx, cx))
        ay, by, cy = (y[triangle] - down for y in (ay, by, cy))
        areas = (bx * cy - by * cx, cx * ay - cy * ax, ax * by - ay * bx)
        hit = np.flatnonzero((areas[0] >= 0) & (areas[1] >= 0) & (areas[2] >= 0))
        pixels, corners = down[hit] * width + across[hit], head.triangles.take(triangle[hit], axis=1)
        weights = np.array([area[hit] for area in areas])
        weights /= weights.sum(axis=0)

        depth = (weights * nearness[corners]).sum(axis=0)
        nearest = np.full(height * width, -np.inf)
        np.maximum.at(nearest, pixels, depth)
        front = np.flatnonzero(depth == nearest[pixels])
        # A centre exactly on an edge lies in two triangles.
        winner = np.full(height * width, -1)
        np.maximum.at(winner, pixels[front], front)
        seen = np.flatnonzero(winner >= 0)
        return Sight(seen, corners.take(winner[seen], axis=1), weights.take(winner[seen], axis=1))

    def photograph(self, head: Head, light: Light, oversampling: int = 2) -> Floats:
        """Take a picture of a lit head before a plain background.

        Parameters
        ----------
        head : Head
            The head.
        light : Light
            The lamp.
        oversampling : int
            Each pixel is the mean of this many samples along each axis.

        Returns
        -------
        ndarray of shape (height, width)
            Brightness, where white is 1.
        """
        height, width = self.shape
        sight = replace(self, shape=(height * oversampling, width * oversampling)).look(head)
        samples = np.full(height * width * oversampling**2, BACKGROUND)
        samples[sight.pixels] = (sight.weights * head.shade(light)[sight.corners]).sum(axis=0)
        rows = samples.reshape(height, oversampling, width * oversampling).mean(axis=1)
        return np.mean([rows[:, first::oversampling] for first in range(oversampling)], axis=0)


def _centres_spanned(
    coordinate: Floats, triangles: NDArray[np.intp], size: int
) -> tuple[NDArray[np.int32], NDArray[np.int32]]:
    """Along one axis, the first pixel centre within each triangle's extent, and how many there are."""
    following = np.clip(np.ceil(coordinate), 0, size).astype(np.int32)[triangles]
    first = following.min(axis=0)
    return first, following.max(axis=0) - first
