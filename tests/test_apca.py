"""APCA and MergedAPCA against the paper's equations, and the identities that follow from them."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import cdist, pdist
from sklearn.base import clone
from sklearn.decomposition import PCA

from odvlab import APCA, PRM, Eigenfaces, MergedAPCA, load_faces, load_model, save_model
from odvlab.methods.apca import literal
from odvlab.methods.apca.rotations import choose_by_error, random_planes, resampled_roles, turn
from odvlab.methods.apca.samples import Samples, condition_codes, deal_people, training_samples
from odvlab.methods.apca.warp import Powers, Warp, fuse, measure, opt_surface, tune

ROTATIONS = ["sets", "resampled", "angle", "error"]


def grid(people=12, conditions=4, size=6, seed=0, noise=1.0):
    """s[j, k]: a person, plus a condition, plus correlated noise."""
    random = np.random.default_rng(seed)
    mixing = random.normal(size=(size, size)) * np.geomspace(1, 0.1, size)[:, None]
    s = random.normal(size=(people, 1, size)) + random.normal(size=(1, conditions, size))
    return s + noise * random.normal(size=s.shape) @ mixing


def flat(s):
    people, conditions = np.indices(s.shape[:2]).reshape(2, -1)
    return s.reshape(-1, s.shape[2]), people, conditions


def literal_member(s, tuning):
    R, eigenvalues = literal.rotation(s)
    itv = literal.itv(s @ R.T)
    costs = literal.search(tuning @ R.T, eigenvalues, itv, *Powers())
    assert np.count_nonzero(costs == costs.min()) == 1
    row, column = np.unravel_index(costs.argmin(), costs.shape)
    return R, literal.z_gamma(eigenvalues, itv, Powers().p[row], Powers().q[column])


@pytest.fixture(scope="module")
def orl():
    return load_faces("orl").resized(28, 23)


@settings(derandomize=True, max_examples=20, deadline=None)
@given(st.integers(4, 9), st.integers(2, 4), st.integers(1, 4), st.integers(0, 999))
def test_each_equation_matches_its_transcription_in_any_order_of_images(people, conditions, size, seed):
    s = grid(people, conditions, size, seed)
    order = np.random.default_rng(seed).permutation(people * conditions)
    samples = Samples(*(part[order] for part in flat(s)))
    powers = Powers(np.array([-0.7, 0, 0.2]), np.array([0, 1.5]))
    warp, (R, eigenvalues) = measure(samples), literal.rotation(s)
    assert_allclose(np.abs(warp.rotation @ R.T), np.eye(size), atol=1e-7)
    assert_allclose(warp.variances, eigenvalues)
    assert_allclose(warp.itv, literal.itv(s @ R.T))
    assert_allclose(
        opt_surface(warp, samples, powers), literal.search(s @ R.T, eigenvalues, warp.itv, *powers)
    )


def test_the_search_is_the_same_in_batches():
    s, powers = grid(people=40), Powers(np.array([-0.5, 0]), np.array([0, 1.0]))
    warp = measure(samples := Samples(*flat(s)))
    expected = literal.search(s @ warp.rotation.T, warp.variances, warp.itv, *powers)
    assert_allclose(opt_surface(warp, samples, powers), expected)


def test_apca_is_pca_then_the_literal_warp():
    X, y, condition = flat(grid(size=9, noise=2))
    coordinates = PCA(5).fit_transform(X)
    R, ZGamma = literal_member(*[coordinates.reshape(12, 4, 5)] * 2)
    model = APCA(5, reference=0, unit_length=False).fit(X, y, condition)
    assert_allclose(pdist(model.transform(X)), pdist(coordinates @ (ZGamma @ R).T))
    assert_allclose(model.gallery_, model.transform(X), atol=1e-10)


@pytest.mark.parametrize("count", [2, 3])
def test_merged_apca_is_the_literal_fusion_under_the_papers_roles(count):
    X, y, condition = flat(grid(people=8 * count, size=9, noise=2))
    coordinates = PCA(5).fit(X[y < 8]).transform(X)
    sets = coordinates.reshape(count, 8, 4, 5)
    members = [literal_member(own, np.concatenate(sets[1:])) for own in sets]
    model = MergedAPCA(5, reference=0, unit_length=False).fit(X, y, condition, sets=y // 8)
    assert_allclose(pdist(model.transform(X)), pdist(coordinates @ literal.delta(members).T))
    assert_allclose(model.gallery_, model.transform(X), atol=1e-10)
    for member, (R, ZGamma) in zip(model.members_, members, strict=True):
        assert_allclose(pdist(member.transform(X)), pdist(coordinates @ (ZGamma @ R).T))


def test_reverse_rotation_keeps_distances_and_normalised_gains_have_unit_norm():
    samples = Samples(*flat(grid()))
    warp = measure(samples)._replace(p=-0.3, q=1.5)
    assert np.linalg.norm(warp.scale * warp.gains) == pytest.approx(1)
    assert_allclose(
        pdist(samples.features @ warp.reversed.T), warp.scale * pdist(samples.features @ warp.matrix.T)
    )
    assert np.linalg.eigvalsh(warp.reversed).min() > 0


@pytest.mark.parametrize("pca", [True, False])
def test_full_whitening_without_filtering_is_mahalanobis_distance(pca):
    s = grid()
    X, y, _ = flat(s)
    inverse = np.linalg.inv(np.mean([np.cov(person.T) for person in s], axis=0))
    model = APCA(6, p=-0.5, q=0, pca=pca, unit_length=False).fit(X, y).set_gallery(s[:, 0], range(12))
    assert_allclose(-model.match_scores(s[:, 1]), cdist(s[:, 1], s[:, 0], "mahalanobis", VI=inverse))


def test_switching_steps_off_gives_eigenfaces_and_prm(orl):
    def distances(model):
        values = pdist(model.fit(orl.images[:100], orl.people[:100]).transform(orl.images[100:130]))
        return values / values[0]

    assert_allclose(distances(APCA(10, p=0, q=0)), distances(Eigenfaces(10)))
    assert_allclose(distances(APCA(10, p=-0.5, q=0, rotate=False)), distances(PRM(10)))


def test_one_power_can_be_given_and_the_other_searched():
    X, y, condition = flat(grid(noise=2))
    warp = APCA(p=-0.33, pca=False, reference=0, unit_length=False).fit(X, y, condition).warp_
    costs = opt_surface(warp, Samples(X, y, condition), Powers(p=np.array([-0.33])))
    assert (warp.p, warp.q) == (-0.33, Powers().q[costs.argmin()])


def test_on_the_plateau_of_no_errors_the_powers_nearest_to_mahalanobis_win():
    samples = Samples(*flat(grid(noise=0.1)))
    warp, powers = measure(samples), Powers(np.array([-0.7, -0.5]), np.array([-0.5, 0.25, 1]))
    assert not opt_surface(warp, samples, powers).any()
    assert tune(warp, samples, powers)[-2:] == (-0.5, 0.25)
    assert tune(warp, samples, Powers())[-2:] == (-0.5, 0)


def test_rounding_does_not_break_a_tie():
    for seed in range(8):
        samples = Samples(
            *flat(grid(4, 2, size=1, seed=seed))
        )  # With one feature, the powers change no ratio.
        assert tune(measure(samples), samples, Powers())[-2:] == (-0.5, 0)


def test_the_model_does_not_depend_on_the_signs_that_an_eigensolver_picks(monkeypatch):
    data, eigh = flat(grid()), np.linalg.eigh
    model = MergedAPCA(5, "angle", 2, angle=20)
    before = model.fit(*data).components_
    monkeypatch.setattr(np.linalg, "eigh", lambda A: (eigh(A)[0], eigh(A)[1] * (-1) ** np.arange(len(A))))
    assert_allclose(model.fit(*data).components_, before)


def test_a_probe_that_copies_a_rivals_reference_leaves_opt_finite():
    s = grid()
    s[1, 2] = s[0, 0]
    samples = Samples(*flat(s))
    assert opt_surface(measure(samples), samples, Powers()).max() < 1e4


@pytest.mark.parametrize("labels", ["none", "gaps", "unshared"])
def test_missing_conditions_cost_nothing_when_person_and_condition_add_up(labels):
    X, y, condition = flat(s := grid(noise=0))
    known = {
        "none": np.full(len(y), -1),
        "gaps": np.where(condition % 2, -1, condition),
        "unshared": np.arange(len(y)),
    }[labels]
    assert_allclose(measure(Samples(X, y, known), np.eye(6)).itv, literal.itv(s))


def test_each_person_counts_once_in_itv_however_many_images_they_have():
    X, y, _ = flat(grid())
    twice = np.concatenate([np.arange(len(y)), np.flatnonzero(y == 0)])
    itv = [
        measure(Samples(X[rows], y[rows], np.full(len(rows), -1)), np.eye(6)).itv
        for rows in (twice[:48], twice)
    ]
    assert_allclose(*itv)


@pytest.mark.parametrize("gap", [None, np.nan, pd.NA, ""])
def test_the_reference_is_the_named_or_commonest_condition_else_a_first_image(gap):
    people, labels = np.repeat([0, 1, 2], 3), ["b", "b", "a", gap, "a", "b", gap, "c", "a"]
    for reference, name, rows in [(None, "a", [2, 4, 8]), ("b", "b", [0, 5, 6])]:
        codes, chosen = condition_codes(labels, reference, people)
        assert chosen == name
        assert_array_equal(np.flatnonzero(codes < 0), [3, 6])
        assert_array_equal(Samples(np.eye(9), people, codes).references, rows)


def test_the_reference_reaches_the_search():
    s = grid(noise=2)
    fits = [
        APCA(reference=reference, unit_length=False).fit(*flat(data)).warp_[-2:]
        for data, reference in [(s, 2), (s[:, [2, 0, 1, 3]], 0), (s, 0)]
    ]
    assert fits[0] == fits[1] != fits[2]


@pytest.mark.parametrize(
    "model", [APCA(), *(MergedAPCA(rotations=name, n_rotations=2) for name in ROTATIONS)], ids=repr
)
@pytest.mark.parametrize(("people", "images"), [(2, 2), (3, 3), (10, 3), (20, 10)])
def test_defaults_work_on_small_sets_with_copies_and_single_images(orl, model, people, images):
    rows = np.append((10 * np.arange(people)[:, None] + np.arange(images)).ravel(), [0, 399])
    model.fit(orl.images[rows], orl.people[rows])
    assert np.isfinite(model.match_scores(orl.images)).all()
    assert model.score(orl.images[rows], orl.people[rows]) == 1
    if people >= 10:
        assert model.score(orl.images[: 10 * people], orl.people[: 10 * people]) > 0.7
    assert (model.n_components_ == 40) == (people == 20)


def test_members_follow_the_gallery_and_survive_saving(orl, tmp_path):
    model = MergedAPCA(10).fit(orl.images[:200], orl.people[:200])
    components = model.components_
    model.set_gallery(orl.images[200::10], orl.people[200::10]).remove(orl.people[200])
    assert model.components_ is components
    save_model(model, tmp_path / "merged.npz")
    for member in load_model(tmp_path / "merged.npz").members_:
        assert_array_equal(member.classes_, model.classes_)
        assert_array_equal(member.predict(orl.images[210::10]), orl.people[210::10])
        assert_allclose(member.match_scores(orl.images[210::10]).max(axis=1), 0, atol=1e-3)


@pytest.mark.parametrize("rotations", ROTATIONS[1:])
def test_the_first_members_are_the_model_with_fewer_rotations(rotations):
    data = flat(grid(noise=2))
    few, many = (MergedAPCA(4, rotations, count, unit_length=False).fit(*data) for count in (2, 5))
    assert_allclose(many.first(2).match_scores(data[0] + 0.1), few.match_scores(data[0] + 0.1))
    assert len(many.members_) == 5
    assert np.trace(many.fusion_) > 2 * np.trace(few.fusion_)


def test_sets_are_disjoint_and_share_out_the_people_with_several_images():
    people = np.concatenate([np.repeat(np.arange(6), 2), np.arange(6, 30)])
    sets = deal_people(people, 3, np.random.default_rng(0))
    assert sorted(np.concatenate(sets)) == list(range(30))
    assert [np.count_nonzero(own < 6) for own in sets] == [2, 2, 2]
    for rotation, tuning in resampled_roles(people, 3, np.random.default_rng(0)):
        assert (len(rotation), sorted([*rotation, *tuning])) == (20, list(range(30)))


def test_rotations_by_angle_turn_every_axis_by_that_angle():
    data = flat(grid())
    own = APCA(6, unit_length=False).fit(*data).warp_.rotation
    for warp in MergedAPCA(6, "angle", 2, angle=25, unit_length=False).fit(*data).warps_:
        assert_allclose(warp.rotation @ warp.rotation.T, np.eye(6), atol=1e-12)
        assert_allclose((warp.rotation * own).sum(axis=1), np.cos(np.radians(25)))
    odd = turn(random_planes(5, np.random.default_rng(0)), 60)
    assert np.trace(odd) == pytest.approx(3)


def test_a_poorly_estimated_covariance_gets_a_wider_angle_than_a_sure_one():
    random = np.random.default_rng(0)
    model = MergedAPCA(rotations="angle", n_rotations=1, unit_length=False)
    identities = random.normal(size=(30, 1, 36))
    scarce = identities + 1.5 * random.normal(size=(30, 3, 36))
    sure = identities[..., :6] + random.normal(size=(30, 8, 6)) * [30, 30, 30, 0.2, 0.2, 0.2]
    assert model.fit(*flat(scarce)).angle_ >= 15
    assert model.fit(*flat(sure)).angle_ == 2


def test_choosing_by_error_merges_complementary_warps_and_shuns_a_noisy_one():
    random = np.random.default_rng(0)
    s = random.normal(size=(30, 1, 3)) * [1, 1, 0] + random.normal(size=(30, 4, 3)) * [0.1, 0.1, 5]
    pool = [Warp(np.eye(3), 1e-3 + axis, np.ones(3), p=1) for axis in np.eye(3)[::-1]]
    chosen = choose_by_error(pool, Samples(*flat(s)), 2)
    assert sorted(warp.gains.argmax() for warp in chosen) == [0, 1]


def test_rotations_by_error_are_chosen_from_the_resampled_ones():
    X, y, condition = flat(grid(noise=2))
    pool, model = (
        MergedAPCA(4, *settings, reference=0, unit_length=False).fit(X, y, condition)
        for settings in [("resampled", 24), ("error", 3)]
    )
    samples = Samples(pool.transform(X) @ np.linalg.inv(pool.fusion_), y, condition)
    assert_allclose(model.fusion_, fuse(choose_by_error(pool.warps_, samples, 3)))


@pytest.mark.parametrize(
    ("model", "side", "message"),
    [
        (APCA(37), {}, "give only 36"),
        (MergedAPCA(30), {}, "give only 18"),
        (APCA(0), {}, "n_components"),
        (APCA(pca=False), {}, "Leave pca=True"),
        (APCA(p=np.nan), {}, "'p' parameter"),
        (APCA(q="1"), {}, "'q' parameter"),
        (APCA(reference="neutral"), {}, "reference condition 'neutral'"),
        (APCA(reference="1"), {"condition": [0, 1, 2, 3] * 12}, r"are \[0, 1, 2, 3\]"),
        (APCA(), {"condition": [0, 1]}, "one for each image"),
        (MergedAPCA(rotations="random"), {}, "'rotations' parameter"),
        (MergedAPCA(n_rotations=1), {}, "at least 2"),
        (MergedAPCA(angle=-1), {}, "'angle' parameter"),
        (MergedAPCA(members=[2]), {}, "positions from 0 to 1"),
        (MergedAPCA(members=[]), {}, "positions from 0 to 1"),
        (MergedAPCA(members=[True, False]), {}, "positions from 0 to 1"),
        (MergedAPCA(members=0), {}, "'members' parameter"),
        (MergedAPCA(), {"sets": [0, 1]}, "each of the 48"),
        (MergedAPCA(), {"sets": [0] * 48}, "1 distinct"),
        (MergedAPCA(n_rotations=3), {"sets": [0] * 24 + [1] * 24}, "each of 3"),
        (MergedAPCA(), {"sets": [0, 1] * 24}, "several sets"),
        (MergedAPCA(), {"sets": [0] * 44 + [1] * 4}, "Set 1 has 1"),
        (MergedAPCA(rotations="angle"), {"sets": [0] * 24 + [1] * 24}, "belongs to"),
    ],
)
def test_bad_settings_name_their_cause(model, side, message):
    X, y, _ = flat(grid(size=50))
    with pytest.raises(ValueError, match=message):
        model.fit(X, y, **side)


@pytest.mark.parametrize("method", [APCA, MergedAPCA])
def test_data_without_variation_is_refused_and_no_sweep_over_size_is_offered(method):
    X, y, _ = flat(grid())
    with pytest.raises(ValueError, match="several images each"):
        method().fit(X[::4], y[::4])
    with pytest.raises(ValueError, match="different images"):
        method().fit(X[::4].repeat(4, axis=0), y)
    assert not hasattr(method().fit(X, y), "match_scores_by_size")


@pytest.mark.parametrize("labels", ["none", "full", "gaps", "repeated"])
@pytest.mark.parametrize("images", [2, 5])
@pytest.mark.parametrize(
    "model", [APCA(), *(MergedAPCA(rotations=name, n_rotations=2) for name in ROTATIONS)], ids=repr
)
def test_the_order_of_the_training_rows_changes_no_score(orl, model, images, labels):
    random = np.random.default_rng(images)
    rows = (10 * np.arange(14)[:, None] + np.arange(images)).ravel()
    X, y, probes = orl.images[rows], orl.people[rows], orl.images[7::10]
    X[-1] = X[-2]
    shot = (rows % 10).astype(object)
    condition = {
        "none": np.full(len(rows), None),
        "full": shot,
        "gaps": np.where(random.random(len(rows)) < 0.4, None, shot),
        "repeated": shot % 2,
    }[labels]
    expected = model.fit(X, y, condition).match_scores(probes)
    for order in (random.permutation(len(rows)), np.arange(len(rows))[::-1]):
        assert_allclose(
            model.fit(X[order], y[order], condition[order]).match_scores(probes), expected, rtol=1e-6
        )


def test_given_sets_follow_their_rows():
    X, y, condition = flat(grid(noise=2))
    order, model = np.random.default_rng(0).permutation(len(X)), MergedAPCA(4, unit_length=False)
    expected = model.fit(X, y, condition, y % 2).match_scores(X + 0.1)
    assert_allclose(
        model.fit(X[order], y[order], condition[order], y[order] % 2).match_scores(X + 0.1), expected
    )


def test_open_choices_of_reference_go_to_the_most_typical():
    s = grid(conditions=3)
    s[:, 1] = (s[:, 0] + s[:, 2]) / 2 + 0.01
    X, y, condition = flat(s)
    assert APCA(3, unit_length=False).fit(X, y, np.array(["a", "m", "z"])[condition]).reference_ == "m"
    samples, _ = training_samples(X, y, None, None)
    assert_array_equal(samples.features[samples.references], s[:, 1])


def test_the_chosen_powers_are_reported():
    X, y, condition = flat(grid(noise=2))
    for model in (APCA(4), MergedAPCA(4, members=[1])):
        expected = model.fit(X, y, condition).match_scores(X + 0.1)
        model.set_params(p=model.p_, q=model.q_)
        assert_allclose(model.fit(X, y, condition).match_scores(X + 0.1), expected)
    both = MergedAPCA(4).fit(X, y, condition)
    assert list(zip(both.p_, both.q_, strict=True)) == [(each.p_, each.q_) for each in both.members_]


@pytest.mark.parametrize("rotations", ROTATIONS)
def test_chosen_members_are_estimators_of_their_own(rotations):
    s = grid(people=20, noise=2)

    def enrolled(members):
        model = clone(MergedAPCA(4, rotations, 3, unit_length=False, members=members))
        return model.fit(*flat(s[:15])).set_gallery(s[15:, 0], range(5))

    whole, probes = enrolled(None), s[15:, 1]
    for position, member in enumerate(whole.members_):
        expected = member.warp_.scale * member.match_scores(probes)
        assert_allclose(enrolled([position]).match_scores(probes), expected)
    assert_allclose(enrolled(range(2)).match_scores(probes), whole.first(2).match_scores(probes))
    assert_allclose(enrolled(whole.first(1).members).fusion_, whole.first(1).fusion_)


@pytest.mark.parametrize("method", [APCA, MergedAPCA])
@pytest.mark.parametrize("enrolled", [True, False])
def test_a_removed_person_leaves_the_file_of_a_model_that_never_saw_them(orl, tmp_path, method, enrolled):
    X, y, shot = orl.images[:100], orl.people[:100], np.arange(100) % 10
    kept = y != y[0]
    removed, fresh = method().fit(X, y, shot), method().fit(X[kept], y[kept], shot[kept])
    if not enrolled:
        removed.set_gallery(X[kept], y[kept])
    save_model(removed.remove(y[0]), tmp_path / "removed")
    save_model(fresh, tmp_path / "fresh")
    with np.load(tmp_path / "removed") as ours, np.load(tmp_path / "fresh") as theirs:
        innocent = [theirs[name] for name in theirs if theirs[name].dtype.kind == "f"]
        for array in (ours[name] for name in ours if ours[name].dtype.kind == "f"):
            assert any(array.shape == other.shape and np.allclose(array, other) for other in innocent)
