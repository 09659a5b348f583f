"""The pipeline steps, against their equations and independent implementations."""

import numpy as np
import pytest
from scipy.ndimage import gaussian_filter
from scipy.stats import rankdata
from sklearn.base import clone
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import normalize

from odvlab import Eigenfaces, load_faces
from odvlab.methods.preprocessing import BlankFace, EqualizeHistogram, TanTriggs, UnitLength

STEPS = [UnitLength(), EqualizeHistogram(), TanTriggs(), BlankFace()]
IMAGES = np.random.default_rng(0).integers(0, 256, (5, 20, 30), dtype=np.uint8)
ROWS = IMAGES.reshape(5, -1)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("step", STEPS, ids=repr)
def test_each_image_is_treated_alone_and_left_intact(step):
    images = np.concatenate([IMAGES / 255, np.zeros((1, 20, 30)), np.full((1, 20, 30), 0.3)])
    images.flags.writeable = False
    together = clone(step).fit_transform(images)
    assert together.shape == images.shape
    assert np.isfinite(together).all()
    np.testing.assert_array_equal(together[2:3], step.transform(images[2:3]))


def test_unit_length():
    np.testing.assert_allclose(UnitLength().transform(IMAGES).reshape(5, -1), normalize(ROWS))


def test_histogram_equalisation():
    np.testing.assert_allclose(EqualizeHistogram().transform(ROWS), rankdata(ROWS, "max", axis=1) / 600)


def test_tan_triggs():
    image = IMAGES[0] ** 0.3
    image = gaussian_filter(image, 0.5) - gaussian_filter(image, 3)
    image /= np.mean(np.abs(image) ** 0.2) ** 5
    image /= np.mean(np.minimum(2, np.abs(image)) ** 0.2) ** 5
    step = TanTriggs(gamma=0.3, inner=0.5, outer=3, alpha=0.2, tau=2)
    np.testing.assert_allclose(step.transform(IMAGES / 255)[0], 2 * np.tanh(image / 2), atol=1e-9)
    assert not step.transform(np.full((1, 20, 30), 0.3)).any()


def test_the_blanked_control_sees_only_the_border_and_still_recognises_orl():
    assert (BlankFace().transform(np.ones((1, 20, 30)))[0] == 0).sum() == 16 * 24
    faces = load_faces("orl").resized(28, 23)
    first = faces.meta["shot"] <= 5
    control = make_pipeline(BlankFace(), Eigenfaces()).fit(faces.images[first], faces.people[first])
    assert control.score(faces.images[~first], faces.people[~first]) > 0.7


@pytest.mark.parametrize(
    ("step", "images", "cause"),
    [
        (TanTriggs(), ROWS, "needs pictures"),
        (TanTriggs(), IMAGES - 0.5, "none negative"),
        (TanTriggs(inner=3), IMAGES, "inner < outer"),
        (BlankFace(0.5), IMAGES, "'border' parameter"),
        (UnitLength(), IMAGES * np.nan, "NaN"),
    ],
)
def test_bad_input(step, images, cause):
    with pytest.raises(ValueError, match=cause):
        step.transform(images)
