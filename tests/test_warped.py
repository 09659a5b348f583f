"""WarpedODV and its features, against literal equations and known motions."""

from copy import deepcopy
from functools import cache

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image
from scipy import ndimage
from scipy.special import logsumexp
from sklearn.pipeline import make_pipeline

import odvlab
from odvlab.evaluation.metrics import eer, true_columns
from odvlab.methods.gradients.alignment import moved
from odvlab.methods.gradients.features import LocalGradients
from odvlab.methods.gradients.histograms import gradient_grids, to_squares

ORL = odvlab.load_faces("orl")
NUMBER, SHOT = np.unique(ORL.people, return_inverse=True)[1], np.arange(len(ORL)) % 10
GALLERY, PROBE = (NUMBER < 12) & (SHOT < 3), (NUMBER < 12) & (SHOT >= 7)
PROBES = ORL.images[PROBE]


@cache
def fitted():
    return odvlab.WarpedODV().fit(ORL.images[GALLERY], NUMBER[GALLERY])


def unit(rows):
    return rows / np.linalg.norm(rows, axis=-1, keepdims=True)


def literal_similarities(gallery, people, probes, shrinkage=0.15, weight=0.5):
    """One part, by the equations of docs/methods/warped-odv.md with explicit d x d matrices."""
    names, d = np.unique(people), gallery.shape[1]
    means = np.array([gallery[people == name].mean(axis=0) for name in names])
    deviations = gallery - means[np.searchsorted(names, people)]
    values, vectors = np.linalg.eigh(deviations.T @ deviations)
    warp = vectors / np.sqrt(1 + values / (shrinkage * values.mean() or 1)) @ vectors.T
    centre = np.vstack([means, np.full(d, means.mean())]).mean(axis=0)
    gallery, probes = (gallery - centre) @ warp, (probes - centre) @ warp
    familiarity = np.minimum(1, (gallery**2).sum(axis=1).mean() / (probes**2).sum(axis=1))
    columns, z = [], unit(probes)
    for name in names:
        G = unit(gallery[people == name])
        P = G.T @ np.linalg.solve(G @ G.T + np.eye(len(G)) / 2, G)
        inside = np.sqrt((z @ P * z).sum(axis=1)) - np.sqrt(np.trace(P) / d)
        columns.append(familiarity * ((1 - weight) * z @ unit(G.mean(axis=0)) + weight * inside))
    return np.transpose(columns)


@pytest.mark.parametrize("counts", [[3, 3, 3], [1, 7, 2, 4], [1, 1, 1], [4], [1], [20, 20]])
@pytest.mark.parametrize("length", [6, 50])
def test_rows_follow_the_literal_equations(counts, length):
    random = np.random.default_rng([length, *counts])
    people = random.permutation(np.repeat(np.arange(len(counts)), counts))
    gallery, probes = random.random((len(people), length)), random.random((9, length))
    model = odvlab.WarpedODV(shrinkage=0.4, subspace_weight=0.7).fit(gallery, people)
    expected = literal_similarities(unit(gallery), people, unit(probes), 0.4, 0.7)
    assert_allclose(model.similarities(probes), expected, atol=1e-8)
    cohort = np.hstack([expected, np.tile([-0.05, 0.05], (9, 4))])
    scores = (expected - cohort.mean(axis=1)[:, None]) / cohort.std(axis=1)[:, None]
    assert_allclose(model.match_scores(probes), scores, atol=1e-6)


def test_images_follow_the_literal_equations_with_real_mirror_images():
    images, people = ORL.images[GALLERY][:9], NUMBER[GALLERY][:9]
    model = odvlab.WarpedODV(levels=(2,), align=False).fit(images, people)
    features = model.features_
    gallery = features.parts(features.transform(np.concatenate([images, images[:, :, ::-1]])))
    parts = [
        literal_similarities(enrolled.astype(float), np.tile(people, 2), probed.astype(float))
        for enrolled, probed in zip(gallery, features.parts(features.transform(PROBES)), strict=True)
    ]
    assert len(parts) == 8
    assert_allclose(
        model.similarities(PROBES), logsumexp(6 * np.array(parts), axis=0, b=1 / 8) / 6, atol=1e-4
    )
    assert_allclose(model.set_params(sharpness=0).similarities(PROBES), np.mean(parts, axis=0), atol=1e-4)


def test_a_span_is_cut_to_its_leading_vectors():
    rows = np.random.default_rng(0).random((30, 12))
    models = (odvlab.WarpedODV(n_vectors=k).fit(rows, np.arange(30) % 2) for k in (24, 3))
    whole, cut = (model.cohort_[0].directions for model in models)
    assert_allclose(cut, whole[:4])
    assert np.all(np.diff(np.linalg.norm(whole[1:], axis=2), axis=0) <= 0)


def test_enrolment_never_changes_the_scores_of_others():
    model = deepcopy(fitted())
    before = model.match_scores(PROBES)
    model.enroll(ORL.images[NUMBER == 20][:2], 20)
    assert_allclose(model.match_scores(PROBES)[:, :12], before, atol=1e-4)
    assert_array_equal(model.predict(ORL.images[NUMBER == 20][2:]), 20)
    assert_allclose(model.remove(20).match_scores(PROBES), before, atol=1e-4)
    model.set_gallery(ORL.images[GALLERY][:3], 0)
    assert_allclose(model.match_scores(PROBES), before[:, :1], atol=1e-4)


def test_a_refit_forgets_the_old_cohort():
    rows, people = np.random.default_rng(0).random((12, 9)), np.arange(12) % 4
    refitted = odvlab.WarpedODV().fit(rows[::-1] ** 2, people).fit(rows, people)
    assert_array_equal(refitted.match_scores(rows), odvlab.WarpedODV().fit(rows, people).match_scores(rows))


@pytest.mark.parametrize("people", [1, 2, 5])
def test_a_model_fitted_on_a_few_people_tells_them_from_strangers(people):
    gallery, probe = GALLERY & (people > NUMBER), (SHOT == 9) | ((people > NUMBER) & (SHOT >= 3))
    model = odvlab.WarpedODV().fit(ORL.images[gallery], NUMBER[gallery])
    assert eer(model.match_scores(ORL.images[probe]), true_columns(model.classes_, NUMBER[probe])) < 0.2


def test_people_with_many_images_do_not_draw_strangers():
    gallery = (NUMBER < 10) & ((NUMBER % 2 == 0) | (SHOT == 0))
    model = odvlab.WarpedODV(align=False).fit(ORL.images[gallery], NUMBER[gallery])
    strangers = model.similarities(ORL.images[(NUMBER >= 10) & (SHOT == 0)])
    assert abs(strangers[:, ::2].mean() - strangers[:, 1::2].mean()) < 0.015


def test_the_order_of_the_training_images_does_not_matter():
    model = odvlab.WarpedODV().fit(ORL.images[GALLERY][::-1], NUMBER[GALLERY][::-1])
    assert_allclose(model.match_scores(PROBES), fitted().match_scores(PROBES), atol=1e-3)


@pytest.mark.parametrize("scale", [255, 1e-30, 1e30])
def test_the_pixel_scale_does_not_matter(scale):
    assert_allclose(fitted().match_scores(scale * PROBES), fitted().match_scores(PROBES), atol=1e-3)


@pytest.mark.parametrize("shape", [(1, 2), (2, 2), (7, 200)])
def test_any_image_size_and_sign_gives_finite_scores(shape):
    images = np.random.default_rng(0).normal(size=(3, *shape))
    assert np.isfinite(odvlab.WarpedODV(levels=(1,)).fit(images, [0, 1, 2]).match_scores(images)).all()


@pytest.mark.parametrize("covered", [np.s_[:, :37], np.s_[:, 75:], np.s_[:, :, :30]])
def test_trust_leaves_a_covered_region(covered):
    probes, hidden = PROBES.copy(), np.zeros_like(PROBES)
    probes[covered], hidden[covered] = 0.5, 1
    hidden = to_squares(hidden) > 0.5
    plain, masked = fitted().trust_maps(PROBES), fitted().trust_maps(probes)
    assert_allclose(masked.mean(axis=(1, 2)), 1)
    assert masked[hidden].mean() < 0.85 * plain[hidden].mean()
    assert np.mean(fitted().predict(probes) == NUMBER[PROBE]) > 0.9


def test_reliability_singles_out_one_person_enrolled_under_two_names():
    model = deepcopy(fitted()).enroll(ORL.images[NUMBER == 4][3:6], 99)
    own, rival = model.reliability()
    assert set(model.classes_[np.argsort(own - rival)[:2]]) == {4, 99}
    assert_allclose(own[0], model.similarities(ORL.images[GALLERY & (NUMBER == 0)])[:, 0].mean(), atol=1e-5)
    assert np.all(rival < own)


@pytest.mark.parametrize(
    "setting",
    [
        {"levels": ()},
        {"levels": 3},
        {"levels": (0, 1)},
        {"levels": "12"},
        {"levels": None},
        {"shrinkage": 0},
        {"shrinkage": np.nan},
        {"shrinkage": None},
        {"n_vectors": 0},
        {"n_vectors": 2.5},
        {"n_vectors": None},
        {"subspace_weight": 2},
        {"sharpness": -1},
    ],
)
def test_a_bad_setting_is_refused_by_name(setting):
    with pytest.raises(ValueError, match=next(iter(setting))):
        odvlab.WarpedODV(**setting).fit(PROBES[:2], [0, 1])


def test_rows_have_no_trust_map_and_no_gradients():
    rows = PROBES[:4].reshape(4, -1)
    with pytest.raises(ValueError, match="not on rows"):
        odvlab.WarpedODV(precomputed=True).fit(rows, [0, 0, 1, 1]).trust_maps(rows)
    with pytest.raises(ValueError, match="height, width"):
        LocalGradients().fit(rows)


@pytest.mark.parametrize(
    ("pictures", "message"),
    [
        (PROBES, r"reshape\(-1, 112, 92\)"),
        (odvlab.TanTriggs().transform(PROBES), "look like flattened pictures"),
        (ORL.resized(5, 5).images[PROBE], "could be flattened pictures"),
        (np.stack([PROBES] * 3, axis=-1), "flattened pictures"),
    ],
)
def test_flattened_pictures_do_not_pass_for_features(pictures, message):
    rows = pictures.reshape(len(pictures), -1)
    with pytest.raises(ValueError, match=message):
        odvlab.WarpedODV().fit(rows, NUMBER[PROBE])
    assert odvlab.WarpedODV(precomputed=True).fit(rows, NUMBER[PROBE]).score(rows, NUMBER[PROBE]) == 1


def test_features_pass_unasked_and_then_pictures_are_refused():
    gradients = fitted().features_
    model = odvlab.WarpedODV().fit(gradients.transform(ORL.images[GALLERY]), NUMBER[GALLERY])
    assert model.score(gradients.transform(PROBES), NUMBER[PROBE]) > 0.9
    embeddings = np.random.default_rng(0).normal(size=(8, 1024))
    model.fit(embeddings, np.arange(8) // 2)
    for call in (model.predict, lambda pictures: model.enroll(pictures, 9)):
        with pytest.raises(ValueError, match="fitted on rows of features"):
            call(embeddings.reshape(8, 32, 32))
    with pytest.raises(ValueError, match="these are pictures"):
        odvlab.WarpedODV(precomputed=True).fit(PROBES, NUMBER[PROBE])


def test_the_features_serve_another_method_in_a_pipeline():
    pipeline = make_pipeline(LocalGradients(), odvlab.LRC()).fit(ORL.images[GALLERY], NUMBER[GALLERY])
    assert pipeline.score(PROBES, NUMBER[PROBE]) > 0.9
    features = pipeline[0].transform(PROBES)
    assert features.shape == (len(PROBES), 9912)
    assert_allclose(np.linalg.norm(features, axis=1), 1, rtol=1e-5)


@pytest.mark.parametrize("shape", [(112, 92), (32, 20)])
def test_resizing_agrees_with_pillow(shape):
    image = ORL.resized(*shape).images[:1]
    expected = Image.fromarray((image[0] / image.mean()).astype(np.float32)).resize((64, 64), Image.BICUBIC)
    assert_allclose(to_squares(image)[0], np.maximum(expected, 0), atol=1e-5)


@pytest.mark.parametrize("degrees", [0, 15, 100, 180, 195, 345])
def test_a_ramp_votes_for_its_two_nearest_orientations(degrees):
    down, across = np.mgrid[:64, :64] / 64
    ramp = np.exp(2 + np.sin(np.radians(degrees)) * down + np.cos(np.radians(degrees)) * across)
    votes = gradient_grids(ramp[None].astype(np.float32), [6])[0][0, :, 3, 3] ** 2
    apart = np.abs((degrees - np.arange(-180, 180, 30) + 180) % 360 - 180)
    assert_allclose(votes / votes.sum(), np.maximum(1 - apart / 30, 0), atol=1e-3)


def test_only_the_unshaded_view_ignores_a_sideways_light():
    features = LocalGradients(align=False).fit(PROBES)
    change = features.transform(PROBES * np.exp(np.linspace(-2, 2, 92))) - features.transform(PROBES)
    shaded, unshaded = (np.linalg.norm(view) for view in np.split(change, 2, axis=1))
    assert unshaded < 0.5 * shaded


def test_a_black_band_leaves_the_contrast_of_the_rest():
    plain = to_squares(PROBES)
    covered = plain * (np.arange(64) >= 16)[:, None]
    near = [gradient_grids(squares, [16])[0][:, :, 6] for squares in (plain, covered)]
    assert np.linalg.norm(near[1]) > 0.92 * np.linalg.norm(near[0])


def test_alignment_undoes_shifts_and_rolls_made_by_scipy():
    aligner, squares = fitted().features_.aligner_, to_squares(PROBES)
    rolled = ndimage.rotate(squares, 7, axes=(1, 2), reshape=False, order=1, mode="nearest")
    disturbed = ndimage.shift(rolled, (0, 3, -4), order=1, mode="nearest")
    first, second = (moved(images, aligner.corrections(images)) for images in (squares, disturbed))
    inner = np.s_[:, 10:-10, 10:-10]
    assert np.abs(first - second)[inner].mean() < 0.4 * np.abs(squares - disturbed)[inner].mean()
