"""Ways to get many rotations of one eigenspace: the merged-APCA paper's future work."""

from typing import NamedTuple

import numpy as np
from scipy.spatial.distance import cdist

from odvlab.linalg import Floats
from odvlab.methods.apca.samples import Codes, Samples, deal_people
from odvlab.methods.apca.warp import Warp, fuse, measure, within_rotation
from odvlab.methods.settings import smoothed_error

_ANGLES = (2.0, 5.0, 10.0, 15.0, 20.0)
_TRIAL_ROTATIONS = 6


class Roles(NamedTuple):
    """The people who give one member its R, λ and ITV, and those on whom it tunes p and q."""

    rotation: Codes
    tuning: Codes


def resampled_roles(people: Codes, count: int, random: np.random.Generator) -> list[Roles]:
    """Give each member a random two thirds of the people, and the other third for tuning.

    Parameters
    ----------
    people : ndarray of int, of shape (n,)
    count : int
        The number of members.
    random : numpy.random.Generator

    Returns
    -------
    list of Roles
    """
    deals = (deal_people(people, 3, random) for _ in range(count))
    return [Roles(np.concatenate([first, second]), third) for first, second, third in deals]


def random_planes(size: int, random: np.random.Generator) -> Floats:
    """Draw a random orthonormal basis, whose columns pair up into planes.

    Parameters
    ----------
    size : int
    random : numpy.random.Generator

    Returns
    -------
    ndarray of shape (size, size)
    """
    basis, triangle = np.linalg.qr(random.standard_normal((size, size)))
    return basis * np.sign(triangle.diagonal())


def turn(planes: Floats, degrees: float) -> Floats:
    """Make the rotation by one angle in each of some planes. An odd column left over stays where it is.

    Parameters
    ----------
    planes : ndarray of shape (m, m)
        As `random_planes` gives them.
    degrees : float

    Returns
    -------
    ndarray of shape (m, m)
    """
    cosine, sine = np.cos(np.radians(degrees)), np.sin(np.radians(degrees))
    blocks, pairs = np.eye(len(planes)), len(planes) // 2
    blocks[: 2 * pairs, : 2 * pairs] = np.kron(np.eye(pairs), [[cosine, -sine], [sine, cosine]])
    return planes @ blocks @ planes.T


def choose_angle(samples: Samples, random: np.random.Generator) -> float:
    """The angle whose merged rotations err least on people held out from them, over three folds.

    Turning an axis mixes its λ with the others', which regularises the whitening, so a covariance from few
    people needs a wide angle. The trial powers are fixed, to keep this cheap.

    Parameters
    ----------
    samples : Samples
    random : numpy.random.Generator

    Returns
    -------
    float
        In degrees.
    """
    folds = deal_people(samples.people, 3, random)
    planes = [random_planes(samples.features.shape[1], random) for _ in range(_TRIAL_ROTATIONS)]
    turns = [[turn(own, angle) for own in planes] for angle in _ANGLES]
    errors = np.zeros(len(_ANGLES))
    for held_out in range(3):
        training = samples.of(np.concatenate(folds[:held_out] + folds[held_out + 1 :]))
        if training.varying(np.linalg.eigvalsh(training.covariance)) < len(training.covariance):
            return _ANGLES[-1]
        rotation, strangers = within_rotation(training), samples.of(folds[held_out])
        for position, own in enumerate(turns):
            fusion = fuse([measure(training, each @ rotation)._replace(p=-0.5, q=0.5) for each in own])
            errors[position] += _error(strangers.features @ fusion, strangers)
    return _ANGLES[int(errors.argmin())]


def choose_by_error(pool: list[Warp], samples: Samples, count: int) -> list[Warp]:
    """`count` times, add the warp that leaves the merged classifier the least error on `samples`.

    A warp may be chosen again, which doubles its weight.

    Parameters
    ----------
    pool : list of Warp
    samples : Samples
    count : int

    Returns
    -------
    list of Warp
    """
    features = [samples.features @ warp.reversed for warp in pool]
    chosen, merged = [], np.zeros_like(samples.features)
    for _ in range(count):
        best = int(np.argmin([_error(merged + member, samples) for member in features]))
        chosen.append(pool[best])
        merged += features[best]
    return chosen


def _error(features: Floats, samples: Samples) -> float:
    """The smoothed error of matching probes to references, rounded so that the first of equals wins."""
    distances = cdist(features[samples.probes], features[samples.references])
    return round(smoothed_error(-distances, samples.owners[samples.probes]), 10)
