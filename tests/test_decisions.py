import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

from odvlab import ODV, Eigenfaces
from odvlab.methods.base import Recognizer
from odvlab.methods.decisions import Thresholds


class GivenScores(Recognizer):
    """Takes a probe's first pixels as its scores, so that a test can choose them."""

    def _score(self, features):
        return features[:, : len(self.classes_)]

    def _ignores_scale(self):
        return True


@pytest.fixture
def model():
    return GivenScores().fit(np.eye(3, 4), ["c", "a", "b"])


def test_candidates_are_ranked_and_ties_go_to_the_first_name(model):
    people, scores = model.candidates([[1, 3, 2, 0], [5, 1, 5, 0]], count=9)
    assert people.tolist() == [["b", "c", "a"], ["a", "c", "b"]]
    assert scores.tolist() == [[3, 2, 1], [5, 5, 1]]


def test_a_probe_must_exceed_the_threshold(model):
    model.thresholds_ = Thresholds(0.2, verify=5, identify=8)
    assert model.identify([[8, 0, 0, 0], [0, 8.1, 0, 0]]).tolist() == ["unknown", "b"]
    assert model.verify([[5, 9, 0, 0], [5.1, 0, 0, 0]], "a").tolist() == [False, True]
    assert model.verify([[5, 9, 0, 0], [5.1, 0, 0, 0]], ["b", "c"]).tolist() == [True, False]


def test_new_strangers_are_accepted_at_the_stated_rate(model):
    held_out, new = np.random.default_rng(0).normal(size=(2, 20_000, 4))
    model.calibrate(held_out, 0.05, people=np.arange(20_000))
    assert np.mean(model.identify(new) != "unknown") == pytest.approx(0.05, abs=0.006)
    assert np.mean(model.verify(new, "b")) == pytest.approx(0.05, abs=0.006)


@pytest.mark.parametrize(
    "change",
    [
        lambda model: model.enroll([[1, 2, 3, 4]], "d"),
        lambda model: model.remove("a"),
        lambda model: model.set_params(),
        lambda model: model.set_gallery(np.eye(2, 4), ["x", "y"]),
        lambda model: model.fit(np.eye(2, 4), ["x", "y"]),
    ],
)
def test_any_change_to_the_gallery_clears_the_thresholds(model, change):
    change(model.calibrate(np.eye(4), 0.5))
    with pytest.raises(ValueError, match="calibrate"):
        model.identify(np.eye(4))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda model: model.calibrate(np.eye(4), 0.01), "at least 99 images"),
        (lambda model: model.calibrate(np.eye(4), 5), "between 0 and 1"),
        (lambda model: model.calibrate(np.eye(4), 0.5).verify(np.eye(4), "z"), r"Not enrolled: \['z'\]"),
        (lambda model: model.calibrate(np.eye(4), 0.5).verify(np.eye(4), ["a", "b"]), "4 probes but 2"),
        (lambda model: model.calibrate(np.eye(4), 0.5).identify(np.eye(4), unknown="a"), "enrolled as 'a'"),
        (lambda model: model.enroll(np.eye(1, 4), 7), "names for everyone"),
        (lambda model: model.enroll(np.eye(2, 4), ["d", None]), r"No name for images \[1\]"),
        (lambda model: model.enroll(np.eye(2, 4), ["d", np.nan]), r"No name for images \[1\]"),
        (lambda model: model.enroll(np.eye(2, 4), ["d"]), "2 images but 1 names"),
        (lambda model: model.remove(["a", "z"]), "Not enrolled"),
        (lambda model: model.remove("a", images=[1]), "images 0 to 0"),
        (lambda model: model.remove("a", images=[False]), "cannot be removed"),
        (lambda model: model.remove("a", images=-1), "cannot be removed"),
        (lambda model: model.remove({"a", "b", "c"}), "nobody"),
        (lambda model: model.enroll(np.eye(1, 4), b"a"), "names for everyone"),
        (lambda model: model.fit(np.eye(2, 4), [1, "1"]), "names for everyone"),
        (lambda model: model.fit(np.eye(2, 4), [2**60 + 1, 3.0]), "18 digits"),
        (lambda model: model.fit(np.eye(2, 4), [10**20, 10**20 + 1]), "18 digits"),
        (lambda model: model.predict(1e-200 * np.eye(4)), "Too large or small"),
    ],
)
def test_mistakes_are_named_and_change_nobody(model, call, message):
    with pytest.raises(ValueError, match=message):
        call(model)
    assert model.classes_.tolist() == ["a", "b", "c"]


def test_images_are_numbered_in_the_order_of_enrolment(model):
    model.enroll([[1, 2, 3, 4], [5, 6, 7, 8]], "a").remove("a", images=[1])
    assert_array_equal(model.gallery_[model.gallery_people_ == "a"], [[0, 1, 0, 0], [5, 6, 7, 8]])


def test_8_bit_images_do_not_wrap_around():
    images = np.random.default_rng(0).integers(0, 256, (12, 5, 4), dtype=np.uint8)
    scores = [
        Eigenfaces(unit_length=False).fit(each, np.arange(12) // 3).match_scores(each[:, ::-1])
        for each in (images, images.astype(float))
    ]
    assert_array_equal(*scores)


@pytest.mark.parametrize(
    "people",
    [
        pd.Series([2**60, 2**60 + 1, 2**60 + 2], dtype="Int64"),
        pd.Series(["a", "b", "c"], index=[2, 1, 0], dtype="category"),
        np.array(["a", "b", "c"], dtype="T"),
    ],
)
def test_names_come_back_as_they_were_given(people):
    names = list(people)
    model = GivenScores().fit(np.eye(3, 4), people).remove(names[0]).enroll(np.eye(1, 4), names[0])
    assert model.predict(np.eye(3, 4)).tolist() == names


def test_one_name_stands_for_a_whole_gallery(model):
    assert model.set_gallery(np.eye(2, 4), "d").gallery_people_.tolist() == ["d", "d"]


def test_a_table_with_its_columns_in_another_order_is_refused():
    table = pd.DataFrame(np.eye(3, 4), columns=list("wxyz"))
    model = GivenScores().fit(table, ["a", "b", "c"])
    assert model.predict(table).tolist() == ["a", "b", "c"]
    with pytest.raises(ValueError, match="same order"):
        model.predict(table[list("zyxw")])


@pytest.mark.parametrize(
    ("gallery_peak", "probe_peak", "accepted"),
    [
        (0.2, 1.0, True),
        (40.0, 255.0, True),
        (255.0, np.uint8(1), True),
        (1.0, np.uint8(3), False),
        (0.01, 2.55, False),
        (1.0, 255.0, False),
        (40.0, 1.0, False),
        (255.0, np.uint16(65535), False),
    ],
)
def test_another_scale_is_told_from_a_bright_or_dark_probe(gallery_peak, probe_peak, accepted):
    model = Eigenfaces(unit_length=False).fit(gallery_peak * np.eye(3, 4).reshape(3, 2, 2), ["a", "b", "c"])
    probe = probe_peak * np.eye(1, 4, dtype=np.uint8)
    if accepted:
        assert model.predict(probe).tolist() == ["a"]
    else:
        with pytest.raises(ValueError, match="pixel scale"):
            model.predict(probe)


@pytest.mark.parametrize("change", ["enroll", "set_gallery"])
def test_odv_enrols_no_images_that_would_outweigh_all_others(change):
    images = np.random.default_rng(0).random((14, 5, 6))
    model = ODV(2).fit(images[:12], np.arange(12) // 2)
    with pytest.raises(ValueError, match="pixel scale"):
        getattr(model, change)(255 * images[12:], 6)


def test_orders_are_stable_on_lists_too_long_to_be_sorted_by_insertion():
    rows = np.random.default_rng(0).random((600, 300))
    model = GivenScores().fit(rows, np.arange(600) % 300)
    assert_array_equal(model.gallery_[::2], rows[:300])
    assert model.candidates([np.arange(300) % 2], 150).people.tolist() == [list(range(1, 300, 2))]


def test_a_bad_probe_is_numbered_among_all_probes_and_not_within_its_batch(model):
    model.fit(np.eye(3, 4).reshape(3, 2, 2), ["a", "b", "c"])
    probes = np.tile([1.0, 2, 3, 4], (5000, 1))
    probes[4321] = 0
    with pytest.raises(ValueError, match=r"Blank.*\[4321\]"):
        model.predict(probes)
