"""The order of the training images is no information, so no recogniser may depend on it."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import odvlab
from odvlab.methods import settings
from odvlab.methods.base import Recognizer

PUBLIC = [getattr(odvlab, name) for name in odvlab.__all__]
RECOGNIZERS = [kind for kind in PUBLIC if isinstance(kind, type) and issubclass(kind, Recognizer)]


@pytest.fixture(scope="module")
def faces():
    return odvlab.load_faces("orl", size=(14, 12))


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize("kind", RECOGNIZERS)
def test_the_order_of_the_training_images_changes_no_score(faces, kind, seed, monkeypatch):
    # Small samples make this gallery one of those too large to be used whole.
    monkeypatch.setattr(settings, "_MOST_HELD_OUT", 30)
    monkeypatch.setattr(settings, "_SAMPLE_SIZE", 30)
    monkeypatch.setattr(settings, "_MOST_OF_A_PERSON", 6)
    random = np.random.default_rng(seed)
    chosen = 80 * seed + random.permutation(80)
    training, probes = chosen[:60], faces.images[chosen[60:65]]
    first, second = (
        kind().fit(faces.images[order], faces.people[order]).match_scores(probes)
        for order in (training, random.permutation(training))
    )
    assert_allclose(second, first, atol=1e-3 * np.ptp(first))
