"""Telling flattened pictures from other features."""

import numpy as np
import pytest
from scipy.ndimage import gaussian_filter1d
from sklearn.decomposition import PCA

from odvlab import LocalGradients, load_faces
from odvlab.pixels import flattened_shape, neighbour_correlations


@pytest.fixture(scope="module")
def orl():
    return load_faces("orl").select(np.arange(0, 400, 5))


@pytest.mark.parametrize("shape", [(112, 92), (28, 23), (32, 32), (23, 46), (14, 14)])
def test_pictures_are_found_on_any_scale(orl, shape):
    pictures = orl.resized(*shape).images
    rows = pictures.reshape(len(orl), -1)
    centred = rows - rows.mean(axis=0)
    for variant in (rows, (255 * rows).astype(np.uint8), centred, centred / rows.std(axis=0), rows[:1]):
        assert flattened_shape(variant) == shape
    assert flattened_shape(pictures.reshape(len(orl), -1, order="F")) == shape[::-1]


def test_features_are_no_pictures(orl):
    rng = np.random.default_rng(0)
    embeddings = rng.normal(size=(50, 1024)) + 3 * rng.normal(size=1024)
    features = [
        embeddings,
        embeddings.clip(0),
        gaussian_filter1d(embeddings, 5),
        np.sort(embeddings),
        PCA(64).fit_transform(orl.images.reshape(len(orl), -1)),
        LocalGradients(align=False).fit_transform(orl.images[:8]),
        LocalGradients(levels=(1,), align=False).fit_transform(orl.images[:8]),
    ]
    assert [flattened_shape(rows) for rows in features] == [None] * len(features)


def test_histograms_of_gradients_are_no_pictures(orl):
    hog = pytest.importorskip("skimage.feature").hog
    for block in (1, 2):
        rows = [hog(picture, cells_per_block=(block, block)) for picture in orl.resized(64, 64).images[:8]]
        assert flattened_shape(rows) is None


@pytest.mark.parametrize(
    "rows", [np.ones((3, 64)), np.full((3, 64), np.nan), np.empty((0, 64)), np.ones(64), [["a"] * 64], [[1]]]
)
def test_rows_that_show_nothing(rows):
    assert flattened_shape(rows) is None


def test_the_correlations_are_the_literal_ones():
    row = np.random.default_rng(0).random(50)
    centred = row - row.mean()
    literal = [np.mean(centred[: 50 - lag] * centred[lag:]) / row.var() for lag in range(50)]
    np.testing.assert_allclose(neighbour_correlations([row]), literal, atol=1e-12)
