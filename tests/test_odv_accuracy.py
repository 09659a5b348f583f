"""ODV on ill-conditioned galleries, against Eq. 25 solved in extended precision with no Gram matrix."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.ndimage import gaussian_filter

from odvlab import ODV, load_faces
from odvlab.methods.odv.literal import literal_scores

pytestmark = pytest.mark.skipif(
    np.finfo(np.longdouble).eps > 1e-18, reason="long double is only a double here"
)


def orthonormal(rows):
    basis = rows[:0]
    for row in rows:
        rest = row
        for _ in range(3):
            rest = rest - (basis @ rest) @ basis
        if rest @ rest > 1e-30 * (row @ row):
            basis = np.vstack([basis, rest / np.sqrt(rest @ rest)])
    return basis


def complement(rows):
    basis, size = orthonormal(rows), rows.shape[1]
    return orthonormal(np.vstack([basis, np.eye(size)[::-1]]))[len(basis) : size]


def left_singular_vectors(matrix):
    """As rows, largest first, by one-sided Jacobi rotations from LAPACK's answer."""
    turn = orthonormal(np.linalg.svd(matrix.astype(float))[0].T.astype(np.longdouble))
    rows, count, width = np.hstack([turn @ matrix, turn]), *matrix.shape
    for _ in range(30):
        largest_cosine = 0
        for total in range(count):  # Pairs whose positions have one sum share no row.
            first = np.flatnonzero(np.arange(count) < (total - np.arange(count)) % count)
            second = (total - first) % count
            x, y = rows[first], rows[second]
            xx, yy, xy = ((a * b)[:, :width].sum(axis=1) for a, b in [(x, x), (y, y), (x, y)])
            largest_cosine = max(largest_cosine, (np.abs(xy) / np.sqrt(xx * yy)).max())
            angle = np.arctan(2 * xy / (xx - yy))[:, None] / 2
            rows[first] = np.cos(angle) * x + np.sin(angle) * y
            rows[second] = np.cos(angle) * y - np.sin(angle) * x
        if largest_cosine < 1e-11:
            return rows[np.argsort(-(rows[:, :width] ** 2).sum(axis=1)), width:]
    raise AssertionError("The reference did not converge.")


def precise_odvs(own, others, constraint):
    axes = orthonormal(np.vstack([own, others]).astype(np.longdouble))
    own, others = orthonormal(own @ axes.T), others @ axes.T
    if constraint == "vector":
        allowed = complement(own)
    else:
        mixes = orthonormal(others.T) @ others
        allowed = complement(own @ mixes.T) @ mixes
    vectors = left_singular_vectors(allowed @ others.T) @ allowed @ axes
    return (vectors / np.sqrt((vectors**2).sum(axis=1, keepdims=True))).T.astype(float)


def blurred(images, width):
    return gaussian_filter(images, (0, width, width))


def near_copy(images, distance, position=2):
    images[position] = images[0] + distance * np.random.default_rng(0).normal(size=images[0].shape)
    return images


def darkened(images, factor, count):
    images[:count] *= factor
    return images


# The side of the pictures, and what is done to them. The gallery is every other one of the first 210.
CASES = {
    "about as many images as pixels": (10, lambda images: images),
    "blurred": (20, lambda images: blurred(images, 1.5)),
    "smooth": (20, lambda images: blurred(images, 4)),
    "blurred, with a few more images than pixels": (10, lambda images: blurred(images, 1)),
    "a near-copy": (20, lambda images: near_copy(images, 1e-4)),
    "a nearer copy": (20, lambda images: near_copy(images, 1e-7)),
    "a near-copy, with more images than pixels": (8, lambda images: near_copy(images, 1e-6)),
    "a near-copy in another person": (20, lambda images: near_copy(images, 1e-7, position=12)),
    "an exact copy, blurred": (20, lambda images: near_copy(blurred(images, 2), 0)),
    "a dark person": (20, lambda images: darkened(images, 1e-6, count=10)),
    "a dark image": (20, lambda images: darkened(images, 1e-5, count=1)),
    "a dark image, with more images than pixels": (8, lambda images: darkened(images, 1e-5, count=1)),
}


@pytest.fixture(scope="module")
def orl():
    return load_faces("orl").select(np.arange(400) < 210)


@pytest.mark.parametrize("constraint", ["vector", "coefficients"])
@pytest.mark.parametrize("case", CASES)
def test_scores_keep_eight_digits(orl, case, constraint):
    side, spoil = CASES[case]
    rows = spoil(orl.resized(side, side).images.astype(float)).reshape(len(orl), -1)
    gallery, people, probes = rows[::2], orl.people[::2], rows[1::2]
    exact = precise_odvs(gallery[:5], gallery[5:], constraint)
    for count in (2, 20, None):
        model = ODV(count, constraint).fit(gallery, people)
        expected = literal_scores(probes, [exact[:, : model.n_vectors_]])
        column = model.classes_ == people[0]
        assert_allclose(model.match_scores(probes)[:, column], expected, rtol=0, atol=1e-8)
    assert model.n_vectors_ >= exact.shape[1] - 2
