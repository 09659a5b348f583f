"""Synthetic face sets, photographed from seeded 3-D heads."""

from collections.abc import Mapping
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from odvlab.datasets.alignment import EYE_COLUMNS
from odvlab.datasets.faceset import FaceSet
from odvlab.geometry.camera import Camera
from odvlab.geometry.heads import Light, make_heads
from odvlab.geometry.traits import Traits
from odvlab.linalg import Floats
from odvlab.machine import require_memory

LIGHTS = {
    "front": Light(),
    "left": Light(azimuth=-60, ambient=0.25),
    "right": Light(azimuth=60, ambient=0.25),
    "above": Light(elevation=60, ambient=0.25),
    "below": Light(elevation=-40, ambient=0.25),
}


class Condition(NamedTuple):
    """How a rendered picture is taken.

    Attributes
    ----------
    yaw, pitch : float
        Degrees by which the face turns to the image's right, and upwards.
    light : str
        "front", "left", "right", "above" or "below".
    expression : str
        "neutral", "smile", "surprise" or "frown".
    """

    yaw: float = 0
    pitch: float = 0
    light: str = "front"
    expression: str = "neutral"


CONDITIONS = {
    "neutral": Condition(),
    "yaw-15": Condition(yaw=-15),
    "yaw+15": Condition(yaw=15),
    "yaw-30": Condition(yaw=-30),
    "yaw+30": Condition(yaw=30),
    "smile": Condition(expression="smile"),
    "light-left": Condition(light="left"),
    "light-right": Condition(light="right"),
    "surprise": Condition(expression="surprise"),
    "pitch-15": Condition(pitch=-15),
    "pitch+15": Condition(pitch=15),
    "frown": Condition(expression="frown"),
}

PF01_CONDITIONS = {
    "neutral": Condition(),
    **{f"light-{light}": Condition(light=light) for light in ("left", "right", "above", "below")},
    **{name: Condition(expression=name) for name in ("smile", "surprise", "frown")},
}

# From the forehead to the chin, as face databases are cropped.
CROP = Camera(zoom=1.25, centre=(0.38, 0.5))


def rendered_faces(
    n_people: int = 40,
    size: int = 64,
    seed: int = 0,
    *,
    noise: float = 0.015,
    misalignment: float = 0.009,
    light_jitter: float = 10.0,
    conditions: int | Mapping[str, Condition] = CONDITIONS,
) -> FaceSet:
    """Render synthetic people, each in the same poses, lights and expressions, with 256 grey levels.

    Parameters
    ----------
    n_people : int
        The number of people. A person's pictures do not depend on it.
    size : int
        The images' height and width.
    seed : int
        Fixes the people and every disturbance.
    noise : float
        The standard deviation of the pixel noise.
    misalignment : float
        The standard deviation of the shift along each axis, as a share of the size. The scale's logarithm and
        the roll, in radians, have twice this deviation.
    light_jitter : float
        The standard deviation of the lamp's angles, in degrees. The exposure varies by half as many percent.
    conditions : mapping of str to Condition, or int
        Conditions by name, or a number to take the first few of `CONDITIONS`.

    Returns
    -------
    FaceSet
        Its `meta` has `condition`, `yaw`, `pitch`, `light`, `expression` and the four eye columns.

    Examples
    --------
    >>> rendered_faces(2, 32, conditions={"front": Condition(), "turned": Condition(yaw=45)})
    rendered: 4 images of 2 people, 32 wide x 32 high. Synthetic: rendered 3-D heads.
    """
    if isinstance(conditions, int):
        if not 1 <= conditions <= len(CONDITIONS):
            raise ValueError(f"conditions must be from 1 to {len(CONDITIONS)}, not {conditions}.")
        conditions = dict(list(CONDITIONS.items())[:conditions])
    if n_people < 1 or size < 16 or not conditions:
        raise ValueError("Rendering needs at least 1 person, 1 condition and a size of 16 pixels.")
    if not all(0 <= spread < np.inf for spread in (noise, misalignment, light_jitter)):
        raise ValueError("noise, misalignment and light_jitter must be finite and not negative.")
    if unknown := {condition.light for condition in conditions.values()} - set(LIGHTS):
        raise ValueError(f"There is no light {min(unknown)!r}. Choose from {', '.join(LIGHTS)}.")
    require_memory(8 * n_people * len(conditions) * size**2, "Rendering these faces")

    images = np.empty((n_people, len(conditions), size, size))
    eyes = np.empty((n_people, len(conditions), 4))
    expressions = dict.fromkeys(condition.expression for condition in conditions.values())
    for person in range(n_people):
        heads = make_heads(Traits.random(person, seed), expressions, detail=round(size * CROP.zoom))
        rng = np.random.default_rng([seed, person, 1])
        for shot, condition in enumerate(conditions.values()):
            head = heads[condition.expression]
            camera = _camera(condition, size, misalignment * rng.standard_normal(4))
            azimuth, elevation, exposure = light_jitter * rng.standard_normal(3)
            lamp = LIGHTS[condition.light]
            lamp = Light(lamp.azimuth + azimuth, lamp.elevation + elevation, lamp.ambient)
            image = camera.photograph(head, lamp) * np.exp(exposure / 200)
            image += noise * rng.standard_normal(image.shape)
            images[person, shot] = np.rint(255 * image.clip(0, 1)) / 255
            eyes[person, shot] = camera.locate(head, head.eyes)[:2].T.ravel()

    meta = pd.DataFrame([(name, *condition) for name, condition in conditions.items()] * n_people)
    meta.columns = ["condition", *Condition._fields]
    meta[EYE_COLUMNS] = eyes.reshape(-1, 4).round(3)
    people = np.repeat([f"head_{person:04}" for person in range(n_people)], len(conditions))
    return FaceSet(images.reshape(-1, size, size), people, meta, "rendered", "Synthetic: rendered 3-D heads.")


def rendered_pf01_faces(seed: int = 0) -> FaceSet:
    """Render synthetic faces in the shape of PF01: 107 people, frontal, with 5 lights and 4 expressions.

    Parameters
    ----------
    seed : int
        Fixes the people and every disturbance.

    Returns
    -------
    FaceSet
        8 pictures of each person, 48 x 48.
    """
    faces = rendered_faces(107, 48, seed, conditions=PF01_CONDITIONS)
    return replace(faces, name="rendered-pf01", note="Synthetic: rendered 3-D heads, a stand-in for PF01.")


def _camera(condition: Condition, size: int, errors: Floats) -> Camera:
    down, right, scale, roll = errors
    centre = (CROP.centre[0] + down, CROP.centre[1] + right)
    return Camera(
        condition.yaw,
        condition.pitch,
        np.degrees(2 * roll),
        (size, size),
        CROP.zoom * np.exp(2 * scale),
        centre,
    )
