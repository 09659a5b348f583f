"""The false-accept rate that `calibrate` achieves, by simulation."""

from functools import cache

import numpy as np
import pytest

import odvlab
from odvlab.methods.calibration import impostor_threshold

ORL = odvlab.load_faces("orl").resized(28, 23)
NUMBER, SHOT = np.divmod(np.arange(len(ORL)), 10)
TEN_STRANGERS = (NUMBER >= 10) & (NUMBER < 20)


@cache
def fitted(name="ODV"):
    gallery = (NUMBER < 10) & (SHOT < 5)
    return getattr(odvlab, name)().fit(ORL.images[gallery], NUMBER[gallery])


@pytest.mark.parametrize("name", ["ODV", "Eigenfaces", "Fisherfaces", "LRC"])
@pytest.mark.parametrize("named", [False, True])
def test_ten_strangers_of_ten_images_keep_the_rate_on_orl(name, named):
    scores, random = fitted(name).match_scores(ORL.images), np.random.default_rng(0)
    for claims in (scores, scores.max(axis=1, keepdims=True)):
        rates = []
        for _ in range(300):
            given = np.isin(NUMBER, random.choice(np.arange(10, 40), 10, replace=False))
            threshold = impostor_threshold(claims[given], 0.01, np.arange(100) // 10 if named else None)
            rates.append(np.mean(claims[(NUMBER >= 10) & ~given] > threshold))
        assert np.mean(rates) <= 0.0125


@pytest.mark.parametrize(("people", "each", "least"), [(10, 10, 0.002), (100, 10, 0.005), (1000, 1, 0.007)])
def test_the_rate_is_kept_without_being_far_undercut(people, each, least):
    random, labels = np.random.default_rng(0), np.repeat(np.arange(people), each)
    new = np.sort(random.normal(size=200_000))
    thresholds = [
        impostor_threshold(
            (0.8 * random.normal(size=people)[labels] + 0.6 * random.normal(size=len(labels)))[:, None],
            0.01,
            labels,
        )
        for _ in range(400)
    ]
    assert least < 1 - np.searchsorted(new, thresholds).mean() / len(new) < 0.0125


def test_many_named_strangers_with_one_image_each_give_the_order_statistic():
    assert impostor_threshold(np.arange(1.0, 1000)[:, None], 0.05, np.arange(999)) == 950


def test_a_named_stranger_with_many_images_weighs_as_one():
    scores = np.concatenate([np.linspace(0, 1, 200), np.linspace(-1, 0, 5000)])[:, None]
    assert impostor_threshold(scores, 0.05, np.append(np.arange(200), [200] * 5000)) > 0.94


def test_names_reach_the_thresholds_and_most_genuine_probes_pass():
    model, genuine = fitted(), (NUMBER < 10) & (SHOT >= 5)
    unnamed = model.calibrate(ORL.images[NUMBER >= 16]).thresholds_
    assert model.verify(ORL.images[genuine], NUMBER[genuine]).mean() > 0.8
    assert (
        model.calibrate(ORL.images[NUMBER >= 16], people=np.arange(240)).thresholds_.verify < unnamed.verify
    )


@pytest.mark.parametrize("noise", [0, 0.005, 0.03])
@pytest.mark.parametrize("people", [None, np.arange(99)])
@pytest.mark.parametrize("shape", [(28, 23), (644,)])
def test_copies_of_one_image_are_refused(noise, people, shape):
    copies = ORL.images[200] + noise * np.random.default_rng(0).normal(size=(99, 28, 23))
    with pytest.raises(ValueError, match="copies"):
        fitted().calibrate(copies.reshape(99, *shape), people=people)


def test_added_copies_change_nothing():
    strangers = ORL.images[TEN_STRANGERS]
    expected = fitted().calibrate(strangers).thresholds_
    padded = np.concatenate([strangers, strangers[[0] * 500], 0.9 * strangers])
    assert fitted().calibrate(padded).thresholds_ == pytest.approx(expected)


@pytest.mark.parametrize(
    ("people", "message"),
    [(np.arange(100) // 50, "4 different strangers, got 2"), ([1, 2], "100 images but 2")],
)
def test_too_few_names_are_refused(people, message):
    with pytest.raises(ValueError, match=message):
        fitted().calibrate(ORL.images[TEN_STRANGERS], people=people)
