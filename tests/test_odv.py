import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.ndimage import shift

import odvlab
from odvlab import ODV
from odvlab.linalg import unit_rows
from odvlab.methods.odv.literal import algorithm_1, literal_scores, literal_vectors, vector_oracle

both_constraints = pytest.mark.parametrize("constraint", ["coefficients", "vector"])


def gallery(counts, pixels, decay=0.6, seed=0):
    """Images with a power-law spectrum and a mean, like faces. decay=0 gives Gaussian noise."""
    random = np.random.default_rng(seed)
    images = random.normal(size=(sum(counts), pixels)) * np.arange(1, pixels + 1) ** -float(decay)
    images = images @ np.linalg.qr(random.normal(size=(pixels, pixels)))[0] + 0.3 * decay
    return images, random.permutation(np.repeat(np.arange(len(counts)), counts))


def with_copies(images, people, within=False, between=False):
    images = images.copy()
    first, second = np.flatnonzero(people == 0), np.flatnonzero(people == 1)
    if within:
        images[first[1]] = images[first[0]]
    if between:
        images[second[0]] = images[first[2]]
    return images, people


CASES = {
    "more pixels": lambda: gallery([4] * 50, 260),
    "more images": lambda: gallery([4] * 70, 170),
    "as many of each": lambda: gallery([4] * 40, 160),
    "copy within": lambda: with_copies(*gallery([4] * 50, 260), within=True),
    "copy between": lambda: with_copies(*gallery([4] * 50, 260), between=True),
    "copies, more images": lambda: with_copies(*gallery([4] * 70, 170), within=True, between=True),
    "unequal": lambda: gallery([1, 17, 2, 5, 3, 9] * 6, 260),
    "one image each": lambda: gallery([1] * 150, 200),
    "noise": lambda: gallery([2] * 130, 400, decay=0),
    "flat noise": lambda: gallery([1] * 100, 900, decay=0),
    "many images each": lambda: gallery([30] * 20, 400, decay=1),
    "many each, copies": lambda: with_copies(*gallery([24] * 12, 330, decay=1), within=True, between=True),
    "many each, noise": lambda: gallery([24] * 12, 330, decay=0),
    "many each, a long tail": lambda: with_copies(*gallery([16] * 32, 560), within=True),
    "many each, a tail of noise": lambda: gallery([16] * 40, 520, decay=0),
    "tiny": lambda: gallery([2] * 18, 45),
}


@both_constraints
@pytest.mark.parametrize("case", CASES)
def test_scores_agree_with_the_oracle(case, constraint):
    images, people = CASES[case]()
    probes = np.vstack([gallery([8], images.shape[1], seed=1)[0], images[:4]])
    oracle = literal_vectors(images, people, 30, constraint, only=range(3))
    for count in (1, 3, 30):
        scores = ODV(count, constraint).fit(images, people).match_scores(probes)
        assert_allclose(
            scores[:, :3], literal_scores(probes, [V[:, :count] for V in oracle]), rtol=0, atol=1e-8
        )


@both_constraints
def test_scores_agree_with_the_oracle_on_real_faces(constraint):
    faces = odvlab.load_faces("orl")
    images, people, probes = faces.images[::2, ::2, ::2], faces.people[::2], faces.images[1::10, ::2, ::2]
    oracle = literal_vectors(images, people, 20, constraint, only=np.unique(people)[:3])
    scores = ODV(20, constraint).fit(images, people).match_scores(probes)
    assert_allclose(scores[:, :3], literal_scores(probes, oracle), rtol=0, atol=1e-8)


@both_constraints
@pytest.mark.parametrize("pixels", [25, 60])
@pytest.mark.parametrize("copies", [{}, {"within": True}, {"between": True}])
def test_the_default_takes_every_odv_that_exists(constraint, pixels, copies):
    images, people = with_copies(*gallery([4] * 9, pixels, decay=0.2), **copies)
    oracle = literal_vectors(images, people, None, constraint)
    model = ODV(constraint=constraint).fit(images, people)
    assert [len(odvs.coordinates()) for odvs in model.odvs_] == [V.shape[1] for V in oracle]
    assert model.n_vectors_ == min(V.shape[1] for V in oracle)
    probes = gallery([5], pixels, seed=1)[0]
    expected = literal_scores(probes, [V[:, : model.n_vectors_] for V in oracle])
    assert_allclose(model.match_scores(probes), expected, rtol=0, atol=1e-8)


def test_the_default_stops_at_the_papers_198():
    assert ODV().fit(*gallery([40] * 8, 340)).n_vectors_ == 198


@settings(max_examples=40, derandomize=True, deadline=None)
@given(
    counts=st.lists(st.integers(1, 5), min_size=12, max_size=50),
    pixels=st.integers(20, 150),
    decay=st.sampled_from([0, 0.5, 1]),
    count=st.integers(1, 5),
    constraint=st.sampled_from(["coefficients", "vector"]),
)
def test_odvs_are_unit_vectors_orthogonal_to_their_own_gallery(counts, pixels, decay, count, constraint):
    images, people = gallery(counts, pixels, decay)
    model = ODV(count, constraint).fit(images, people)
    vectors = model.vectors(0)
    assert_allclose(np.linalg.norm(vectors, axis=1), 1)
    assert_allclose(vectors.max(axis=1), np.abs(vectors).max(axis=1))
    assert_allclose(unit_rows(images[people == 0]) @ vectors.T, 0, atol=1e-9)
    assert_allclose(model.match_scores(images)[:, :1], literal_scores(images, [vectors.T]), rtol=0, atol=1e-9)


@both_constraints
def test_tied_eigenvalues_still_give_orthogonality_and_the_objective(constraint):
    lengths = np.repeat([3.0, 2.0, 1.0], [8, 8, 104])
    images = lengths[:, None] * np.linalg.qr(np.random.default_rng(0).normal(size=(150, 120)))[0].T
    people = np.arange(120) // 2
    vectors = ODV(10, constraint).fit(images, people).vectors(0)
    assert_allclose(images[:2] @ vectors.T, 0, atol=1e-12)
    assert_allclose(np.linalg.norm(images[2:] @ vectors.T, axis=0), [3] * 6 + [2] * 4)


def test_algorithm_1_on_an_example_worked_by_hand():
    # XᵀYμ = 0 forces μ ∝ (1, −1), so v ∝ y₁ − y₂ = (0, 2, −1).
    X, Y = np.array([[1.0], [0], [0]]), np.array([[1.0, 1], [2, 0], [0, 1]])
    assert_allclose(np.abs(algorithm_1(X, Y)), np.array([[0], [2], [1]]) / np.sqrt(5), atol=1e-12)
    assert_allclose(np.abs(vector_oracle(X, Y)), [[0, 0], [1, 0], [0, 1]], atol=1e-12)


@both_constraints
def test_one_fit_serves_every_smaller_number(constraint):
    images, people = gallery([3] * 40, 150)
    probes = gallery([6], 150, seed=1)[0]
    swept = ODV(20, constraint).fit(images, people).match_scores_by_size(probes, [1, 7, 20])
    refitted = [ODV(count, constraint).fit(images, people).match_scores(probes) for count in (1, 7, 20)]
    assert_allclose(swept, refitted, rtol=0, atol=1e-8)


@pytest.mark.parametrize("scale", [1e-6, 255, 1e9])
def test_the_pixel_scale_changes_nothing(scale):
    images, people = gallery([3] * 30, 120)
    expected = ODV(5).fit(images, people).match_scores(images)
    assert_allclose(ODV(5).fit(scale * images, people).match_scores(images), expected, rtol=0, atol=1e-9)


def test_two_equal_galleries_have_no_odv_by_algorithm_1():
    images, people = gallery([4, 4], 30)
    names = np.array(["person_a", "person_b"])[people]
    with pytest.raises(ValueError, match=r"'person_a' has no ODV.*constraint=\"vector\""):
        ODV(constraint="coefficients").fit(images, names)
    assert ODV().fit(images, names).n_vectors_ == 4


@both_constraints
@pytest.mark.parametrize(
    ("counts", "pixels", "remedy"), [([5], 30, "more people"), ([8, 8, 8], 6, "more pixels")]
)
def test_no_odv_is_an_error_and_never_noise(constraint, counts, pixels, remedy):
    with pytest.raises(ValueError, match=f"Person 0 has no ODV.*{remedy}"):
        ODV(constraint=constraint).fit(*gallery(counts, pixels))


@both_constraints
def test_a_person_whose_images_span_everyone_elses_has_no_odv(constraint):
    images = gallery([3], 30)[0]
    mixtures = np.random.default_rng(0).normal(size=(6, 3)) @ images
    with pytest.raises(ValueError, match="has no ODV"):
        ODV(constraint=constraint).fit(np.vstack([images, mixtures]), [0, 0, 0, 1, 1, 2, 2, 3, 3])


def test_asking_for_too_many_names_the_person_and_the_limit():
    with pytest.raises(ValueError, match=r"Person 2 has only 3 ODVs, not the 5 .* at most 3"):
        ODV(5, "coefficients").fit(*gallery([2, 2, 4, 3], 30))


@pytest.mark.parametrize("options", [{"n_vectors": 0}, {"n_vectors": 2.5}, {"constraint": "vectors"}])
def test_bad_settings_are_named(options):
    with pytest.raises(ValueError, match=next(iter(options))):
        ODV(**options).fit(*gallery([2] * 6, 30))
    with pytest.raises(ValueError, match=next(iter(options))):
        ODV().fit(*gallery([2] * 6, 30)).set_params(**options).remove(0)


def test_enroll_and_remove_equal_a_refit():
    images, people = gallery([3] * 12, 60)
    early, kept = people < 9, people != 4
    model = ODV(6).fit(images[early], people[early]).enroll(images[~early], people[~early]).remove(4)
    expected = ODV(6).fit(images[kept], people[kept]).match_scores(images)
    assert_allclose(model.match_scores(images), expected, rtol=0, atol=1e-10)


@pytest.mark.parametrize("enrolled", [range(12), range(5), range(6, 9)])
def test_a_removed_person_is_gone_from_the_file_whether_enrolled_or_only_trained_on(enrolled, tmp_path):
    images, people = gallery([3] * 12, 60)
    chosen, kept = np.isin(people, enrolled), people != 4
    model = ODV(6).fit(images, people).set_gallery(images[chosen], people[chosen]).remove(4)
    fresh = ODV(6).fit(images[kept], people[kept]).set_gallery(images[chosen & kept], people[chosen & kept])
    assert_allclose(model.match_scores(images), fresh.match_scores(images), rtol=0, atol=1e-10)
    odvlab.save_model(model, tmp_path / "model")
    with np.load(tmp_path / "model") as file:
        stored = np.vstack([array for array in file.values() if array.shape[1:] == (60,)])
    assert np.linalg.matrix_rank(np.vstack([stored, images[kept]])) == kept.sum()


def test_a_number_of_odvs_that_the_others_no_longer_give_does_not_prevent_a_removal():
    assert ODV(33).fit(*gallery([3] * 12, 60)).remove(4).n_vectors_ == 30


def test_after_set_gallery_the_training_people_are_the_others():
    images, people = gallery([3] * 12, 60)
    stranger = people == 11
    model = ODV(6).fit(images[~stranger], people[~stranger]).set_gallery(images[stranger], people[stranger])
    expected = literal_scores(images, literal_vectors(images, people, 6, only=[11]))
    assert_allclose(model.match_scores(images), expected, rtol=0, atol=1e-9)


@pytest.mark.parametrize("sizes", [[], [0], [3, 2], [2, 2], [7]])
def test_a_sweep_takes_only_ascending_sizes_that_were_fitted(sizes):
    images, people = gallery([3] * 12, 60)
    with pytest.raises(ValueError, match="at most 6"):
        ODV(6).fit(images, people).match_scores_by_size(images, sizes)


def lopsided(size, count):
    """15 ORL people x 2 images and a further person with `count` jittered ones, and probes of all 16."""
    random = np.random.default_rng(0)
    faces = odvlab.load_faces("orl").resized(*size).images.reshape(40, 10, *size)
    moves = random.normal(size=(count, 2)) * size[0] / 40
    many = np.array([shift(faces[20, i % 7], move, order=1, mode="nearest") for i, move in enumerate(moves)])
    images = np.vstack([*faces[:15, :2], many + 0.01 * random.normal(size=many.shape)])
    probes = np.vstack(faces[:15, 2:]), np.arange(120) // 8
    return (images, np.minimum(np.arange(30 + count) // 2, 15)), probes, faces[20, 7:]


def test_a_person_with_as_many_images_as_all_the_others_leaves_them_their_odvs():
    training, probes, _ = lopsided((56, 46), 29)
    model = ODV().fit(*training)
    assert model.n_vectors_ == 30
    assert model.score(*probes) > max(0.75, odvlab.LRC().fit(*training).score(*probes) - 0.06)
    expected = literal_scores(probes[0], literal_vectors(*training, 30))
    assert_allclose(model.match_scores(probes[0]), expected, rtol=0, atol=1e-8)
    assert ODV(constraint="coefficients").fit(*training).n_vectors_ == 1


@pytest.mark.parametrize(("size", "count"), [((28, 23), 200), ((14, 12), 163), ((8, 8), 29), ((8, 8), 100)])
def test_a_person_with_far_more_images_does_not_take_everyones_probes(size, count):
    training, probes, their_probes = lopsided(size, count)
    model = ODV().fit(*training)
    assert model.n_vectors_ == 30
    assert model.score(*probes) > 0.75
    assert (model.predict(their_probes) == 15).all()


def test_without_balance_a_lopsided_gallery_is_solved_as_in_the_paper():
    training, (probes, _), _ = lopsided((14, 12), 100)
    expected = literal_scores(probes, literal_vectors(*training, 30))
    assert_allclose(ODV(balance=False).fit(*training).match_scores(probes), expected, rtol=0, atol=1e-8)


@pytest.mark.parametrize("counts", [[50] * 4, [1] * 6 + [40] * 6, [40] * 7 + [45]])
def test_balance_leaves_large_galleries_alone_where_they_are_usual(counts):
    images, people = gallery(counts, 70)
    assert_allclose(*(ODV(balance=on).fit(images, people).match_scores(images) for on in (True, False)))


def test_the_limit_on_the_number_of_odvs_is_reported_once_it_is_known():
    images, people = gallery([3] * 12, 60)
    assert [ODV(count).fit(images, people).size_limit_ for count in (None, 33, 5)] == [33, 33, None]


@both_constraints
@pytest.mark.parametrize(("counts", "pixels"), [([3] * 20, 40), ([3] * 20, 90), ([1, 7, 2, 4] * 4, 70)])
def test_images_of_low_rank_give_that_many_odvs_less_the_persons_own(constraint, counts, pixels):
    mixes, people = gallery(counts, 15)
    images = mixes @ gallery([15], pixels, seed=1)[0]
    model = ODV(constraint=constraint).fit(images, people)
    assert [len(odvs.coordinates()) for odvs in model.odvs_] == [15 - count for count in counts]
