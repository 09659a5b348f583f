"""MatchedPatches, against its literal equation, known shifts and the renderer's true operator."""

from copy import deepcopy
from dataclasses import replace
from functools import cache

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import odvlab
from odvlab import MatchedPatches
from odvlab.datasets.rendered import CROP
from odvlab.evaluation.metrics import eer, true_columns
from odvlab.geometry.heads import Light, make_head
from odvlab.geometry.operators import projection, transfer_matrices
from odvlab.methods.gradients.histograms import to_squares

ORL = odvlab.load_faces("orl", size=(64, 64))
NUMBER, SHOT = np.divmod(np.arange(len(ORL)), 10)
GALLERY, PROBE = (NUMBER < 24) & (SHOT == 0), (NUMBER < 24) & (SHOT == 7)
PROBES = ORL.images[PROBE][::3]
BARE = {"zooms": (), "discount_repeats": False, "whole_face_weight": 0, "max_patches": None}


def part(mask):
    return ORL.images[mask], NUMBER[mask]


@cache
def fitted():
    """It has more people than the shortlist holds."""
    return MatchedPatches().fit(*part(GALLERY))


@pytest.mark.parametrize("search", [True, False])
def test_the_scores_follow_the_literal_equation(search):
    model = MatchedPatches(search=search, sharpness=12, **BARE).fit(*part(GALLERY & (NUMBER < 3)))
    model.enroll(*part((NUMBER == 30) & (SHOT < 2)))
    cosines = np.array([model.matches(PROBES[0], person).similarities for person in model.classes_])
    candidates = 6 * (31 if search else 1) * model.gallery_counts_
    likelihoods = np.exp(12 * (cosines - 0.045 * np.log(candidates / 240)[:, None]))
    imagined = np.full((4, 128), np.exp(12 * 0.5))
    cohorts = 3 * [likelihoods[:3]] + [likelihoods]  # The newcomer joins only their own.
    ratios = likelihoods / [np.vstack([cohort, imagined]).mean(axis=0) for cohort in cohorts]
    similarities = 2 / 12 * np.log((1 + ratios) / 2).mean(axis=1)
    cohort = np.append(similarities[:3], 4 * [-0.0125, 0.0125])
    assert_allclose(
        model.match_scores(PROBES[:1])[0], (similarities - cohort.mean()) / cohort.std(), atol=0.05
    )


def test_a_shifted_picture_is_traced_back_and_rebuilt():
    images, people = part(GALLERY & (NUMBER < 2))
    probe = np.roll(images[0], (2, -6), axis=(0, 1))
    found = MatchedPatches(**BARE).fit(images, people).matches(probe, 0)
    assert np.mean((found.places - found.sources == (2, -6)).all(axis=1)) > 0.7
    assert_allclose(found.operator.sum(axis=1), 1)
    rebuilt = (found.operator @ images[0].ravel()).reshape(probe.shape)
    assert_allclose(rebuilt[16:48, 16:44], probe[16:48, 16:44], atol=1e-6)


def test_matches_come_in_the_pixels_and_order_that_were_given():
    images = odvlab.load_faces("orl").images[[0, 4, 8, 10]]
    model = MatchedPatches(**BARE).fit(images, ["a", "a", "a", "b"])
    found = model.matches(images[1, :, ::-1], "a")
    assert_array_equal(found.images, 1)
    assert found.mirrored.all()
    assert_allclose(found.sources, found.places * [1, -1] + [0, 91], atol=1e-4)
    assert found.operator.shape == (112 * 92, 3 * 112 * 92)


def test_the_matches_of_a_turned_head_are_near_the_true_ones():
    heads = [make_head(person) for person in range(2)]
    fronts, turned = np.array([CROP.photograph(head, Light()) for head in heads]), replace(CROP, yaw=60)
    model = MatchedPatches(mirror=False, **BARE).fit(fronts, [0, 1])
    found = model.matches(turned.photograph(heads[0], Light()), 0)
    (W,) = transfer_matrices(projection(heads[0], turned), [projection(heads[0], CROP)])
    pixels = np.ravel_multi_index(np.rint(found.places).astype(int).T, CROP.shape)
    truth, seen = (W @ np.indices(CROP.shape).reshape(2, -1).T)[pixels], W.sum(axis=1)[pixels] > 0
    estimated, unmoved = (
        np.linalg.norm(guess - truth, axis=1)[seen] for guess in (found.sources, found.places)
    )
    assert np.median(estimated) < np.median(unmoved) / 2


def test_it_names_turned_heads_that_whole_faces_miss():
    heads = [make_head(person) for person in range(8)]
    fronts, probes = (
        np.array([replace(CROP, yaw=yaw).photograph(head, Light()) for head in heads]) for yaw in (0, 45)
    )
    ours, whole = (
        kind().fit(fronts, range(8)).score(probes, range(8)) for kind in (MatchedPatches, odvlab.WarpedODV)
    )
    assert ours >= 7 / 8 > whole


def test_enrolling_and_removing_leave_the_scores_of_others():
    model = deepcopy(fitted())
    before = model.match_scores(PROBES)
    model.enroll(*part((NUMBER == 30) & (SHOT < 2)))
    assert_allclose(model.match_scores(PROBES)[:, :24], before, atol=1e-3)
    assert_array_equal(model.predict(ORL.images[NUMBER == 30][2:5]), 30)
    assert_allclose(model.remove([0, 30]).match_scores(PROBES), before[:, 1:], atol=1e-3)
    model.enroll(ORL.images[NUMBER == 1][1:2], 1)
    assert_allclose(model.match_scores(PROBES)[:, 1:], before[:, 2:], atol=1e-3)
    model.set_gallery(*part(GALLERY & (NUMBER == 5)))
    assert_allclose(model.match_scores(PROBES), before[:, 5:6], atol=1e-3)


def test_a_probes_scores_do_not_depend_on_its_batch():
    assert_allclose(fitted().match_scores(PROBES[2:3]), fitted().match_scores(PROBES)[2:3], atol=1e-3)


def test_the_shortlist_changes_no_name():
    everyone = deepcopy(fitted()).set_params(shortlist=1)
    assert_array_equal(fitted().predict(ORL.images[PROBE]), everyone.predict(ORL.images[PROBE]))
    assert not np.allclose(fitted().match_scores(PROBES), everyone.match_scores(PROBES), atol=0.01)


@pytest.mark.parametrize("person", [3, 30], ids=["trained on", "only enrolled"])
def test_the_file_holds_no_picture_or_name_of_a_removed_person(person, tmp_path):
    def holds(model):
        odvlab.save_model(model, tmp_path / "model")
        content = (tmp_path / "model").read_bytes()
        return [each in content for each in (square.tobytes(), f"name {person}!".encode("utf-32-le"))]

    square = to_squares(ORL.images[[10 * person]].astype(float))
    enrolled = GALLERY | (NUMBER == 30) & (SHOT == 0)
    model = deepcopy(fitted()).set_gallery(ORL.images[enrolled], [f"name {n}!" for n in NUMBER[enrolled]])
    assert all(holds(model))
    assert not any(holds(model.remove(f"name {person}!")))
    assert len(model.banks_) == (24 if person == 30 else 25)


@pytest.mark.parametrize("people", [1, 2, 5])
def test_a_model_fitted_on_a_few_people_tells_them_from_strangers(people):
    known = people > NUMBER
    model = MatchedPatches().fit(*part(known & (SHOT < 2)))
    probes, truth = part((SHOT == 9) | known & (SHOT >= 2))
    assert eer(model.match_scores(probes), true_columns(model.classes_, truth)) < 0.2


def test_many_pictures_cost_no_more_than_three_and_draw_no_strangers():
    advantages = []
    for has_many in (np.arange(6) < 3, np.arange(6) >= 3):
        model = MatchedPatches().fit(*part((NUMBER < 6) & (np.where(has_many[NUMBER % 6], 6, 1) > SHOT)))
        assert sorted({bank.shape for bank in model.banks_.values()}) == [(31, 240, 96), (31, 720, 96)]
        strangers = model.match_scores(ORL.images[(NUMBER >= 6) & (SHOT == 0)])
        advantages.append(strangers[:, has_many].mean() - strangers[:, ~has_many].mean())
    assert abs(np.mean(advantages)) < 0.25


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"turns": (90,)}, "turns must list"),
        ({"zooms": (0.9,)}, "zooms must list"),
        ({"turns": "40"}, "turns"),
    ],
)
def test_bad_settings_are_named(settings, message):
    with pytest.raises(ValueError, match=message):
        MatchedPatches(**settings).fit(*part(GALLERY))


def test_rows_and_several_probes_are_refused():
    with pytest.raises(ValueError, match="needs pictures"):
        MatchedPatches().fit(PROBES.reshape(len(PROBES), -1), range(len(PROBES)))
    with pytest.raises(ValueError, match="one probe"):
        fitted().matches(PROBES, 0)


def test_the_order_of_summation_changes_no_bit_of_a_stored_picture():
    """Their digests choose the warp's examples, so one bit would give another model on another machine."""
    pictures = odvlab.load_faces("orl").images[:30:10]
    upright, turned = (
        MatchedPatches(turns=(), **BARE).fit(each, range(3)).gallery_.reshape(3, 64, 64)
        for each in (pictures, pictures.mT)
    )
    assert_array_equal(upright, turned.mT)
