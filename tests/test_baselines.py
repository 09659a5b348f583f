"""The baselines against their literal equations, scikit-learn and OpenCV."""

import numpy as np
import pytest
import scipy.linalg
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import cdist, pdist
from scipy.stats import multivariate_normal
from sklearn.decomposition import PCA, KernelPCA
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import normalize

from odvlab import (
    CRC,
    LRC,
    MLDA,
    PRM,
    Eigenfaces,
    Fisherfaces,
    KernelEigenfaces,
    KernelFisherfaces,
    Laplacianfaces,
    load_faces,
)
from odvlab.linalg import spectrum
from odvlab.methods import discriminant, regression, settings
from odvlab.methods.neighbours import nearest_image_scores
from odvlab.methods.settings import sample_of_people, smoothed_error

PROJECTIONS = [Eigenfaces, PRM, Fisherfaces, MLDA, Laplacianfaces, KernelEigenfaces, KernelFisherfaces]
METHODS = [*PROJECTIONS, LRC, CRC]


def generated(pixels=60, counts=(3, 7, 4, 6, 5), seed=0):
    """Images of people in shuffled order and unequal numbers, and some probes."""
    random = np.random.default_rng(seed)
    people = random.permutation(np.repeat(np.arange(len(counts)), counts))
    images = random.random((len(counts), pixels))[people] + random.random((len(people), pixels))
    return images, people, random.random((9, pixels)) + random.random((9, pixels))


@pytest.fixture(params=[60, 12], ids=["more pixels", "more images"])
def data(request):
    return generated(request.param)


@pytest.fixture(scope="module")
def orl():
    faces = load_faces("orl")
    images, gallery = faces.images[:, ::3, ::3].reshape(400, -1), faces.meta["shot"].to_numpy() <= 5
    return images[gallery], faces.people[gallery], images[~gallery], faces.people[~gallery]


def assert_same_axes(found, expected, atol=1e-8):
    assert_allclose(found * np.sign((found * expected).sum(axis=0)), expected, atol=atol)


def person_scatters(points, people):
    means = np.array([points[people == person].mean(axis=0) for person in people])
    between, within = means - points.mean(axis=0), points - means
    return between.T @ between, within.T @ within


def literal_fisher(points, people, regularization):
    between, within = person_scatters(points, people)
    ridge = regularization * np.trace(between + within) / np.linalg.matrix_rank(between + within)
    vectors = scipy.linalg.eigh(between, within + ridge * np.eye(len(within)))[1]
    return vectors[:, ::-1][:, : people.max()] * np.sqrt(len(points))


def spy_on_scores(monkeypatch, module):
    seen = []
    monkeypatch.setattr(module, "smoothed_error", lambda scores, truth: seen.append(scores) or 0.0)
    return seen


def test_eigenfaces_is_scikit_learns_pca(data):
    images, people, probes = data
    expected = PCA(8, svd_solver="full").fit(normalize(images)).transform(normalize(probes))
    assert_same_axes(Eigenfaces(8).fit(images, people).transform(probes), expected)


def test_kernel_eigenfaces_is_scikit_learns_kernel_pca(data):
    images, people, probes = data
    model = KernelEigenfaces(8, width=0.7, unit_length=False).fit(images, people)
    gamma = 1 / (0.7 * cdist(images, images, "sqeuclidean").mean())
    assert_same_axes(
        model.transform(probes), KernelPCA(8, kernel="rbf", gamma=gamma).fit(images).transform(probes)
    )


def test_unregularised_fisherfaces_is_scikit_learns_lda(data):
    images, people, probes = data
    peer = make_pipeline(PCA(10, svd_solver="full"), LinearDiscriminantAnalysis()).fit(images, people)
    found = Fisherfaces(n_pca=10, regularization=0, unit_length=False).fit(images, people).transform(probes)
    expected = peer.transform(probes)
    assert_same_axes(found / np.linalg.norm(found), expected / np.linalg.norm(expected))


def test_eigenfaces_and_fisherfaces_agree_with_opencv():
    cv2 = pytest.importorskip("cv2")
    images, people, probes = generated()
    images, probes = (np.uint8(120 * rows).reshape(-1, 6, 10) for rows in (images, probes))
    peer = cv2.face.EigenFaceRecognizer_create(8)
    peer.train(list(images), people)
    model = Eigenfaces(8, unit_length=False).fit(images, people)
    names, distances = zip(*map(peer.predict, probes), strict=True)
    assert_array_equal(model.predict(probes), names)
    assert_allclose(-model.match_scores(probes).max(axis=1), distances)

    # OpenCV leaves the class sizes out of S_b, so the definitions meet only with equal numbers of images.
    images, people, _ = generated(counts=(5,) * 5)
    images = np.uint8(120 * images).reshape(-1, 6, 10)
    peer = cv2.face.FisherFaceRecognizer_create()
    peer.train(list(images), people)
    model = Fisherfaces(n_pca=20, regularization=0, unit_length=False).fit(images, people)
    assert_same_axes(normalize(model.components_).T, normalize(peer.getEigenVectors(), axis=0), 1e-6)


def test_fisherfaces_solves_the_regularised_problem(data):
    images, people, probes = data
    model = Fisherfaces(regularization=0.2, unit_length=False).fit(images, people)
    assert_same_axes(
        model.transform(probes), (probes - images.mean(axis=0)) @ literal_fisher(images, people, 0.2)
    )


def test_kernel_fisherfaces_is_fisher_after_kernel_pca(data):
    images, people, probes = data
    gamma = 1 / (2 * cdist(images, images, "sqeuclidean").mean())
    peer = KernelPCA(len(images) - 1, kernel="rbf", gamma=gamma).fit(images)
    expected = peer.transform(probes) @ literal_fisher(peer.transform(images), people, 0.2)
    model = KernelFisherfaces(width=2, regularization=0.2, unit_length=False).fit(images, people)
    assert_same_axes(model.transform(probes), expected)


def test_laplacianfaces_solves_the_graph_problem(data):
    images, people, probes = data
    units = normalize(images)
    cosines = units @ units.T * (people[:, None] == people)
    near = np.argsort(np.argsort(-cosines, axis=1), axis=1) <= 2
    W = cosines * (near | near.T)
    D = np.diag(W.sum(axis=1))
    centre = np.average(units, axis=0, weights=W.sum(axis=1))
    X = units - centre
    ridge = 0.2 * np.trace(X.T @ D @ X) / np.linalg.matrix_rank(X) * np.eye(X.shape[1])
    vectors = scipy.linalg.eigh(X.T @ W @ X, X.T @ (D - W) @ X + ridge)[1][:, ::-1][:, :4]
    model = Laplacianfaces(n_neighbors=2, regularization=0.2).fit(images, people)
    assert_same_axes(model.transform(probes), (normalize(probes) - centre) @ vectors * np.sqrt(D.trace()))


@pytest.mark.parametrize("regularization", [0, 0.2])
def test_the_neighbour_graph_is_that_of_he_and_others(data, regularization):
    images, people, probes = data
    pca = PCA(10, svd_solver="full").fit(normalize(images))
    X = pca.transform(normalize(images))
    squares = cdist(X, X, "sqeuclidean")
    near = np.isin(np.argsort(np.argsort(squares, axis=1), axis=1), [1, 2, 3])
    W = np.exp(-squares / squares[near].mean()) * (near | near.T)
    D = np.diag(W.sum(axis=1))
    ridge = regularization * np.trace(X.T @ D @ X) / 10 * np.eye(10)
    vectors = scipy.linalg.eigh(X.T @ (D - W) @ X + ridge, X.T @ D @ X + ridge)[1]
    model = Laplacianfaces(graph="neighbors", n_neighbors=3, n_pca=10, regularization=regularization)
    expected = pca.transform(normalize(probes)) @ vectors * np.sqrt(D.trace())
    assert_same_axes(model.fit(images, people).transform(probes), expected)
    assert_same_axes(model.fit(images, np.zeros(len(images))).transform(probes), expected)


@pytest.mark.parametrize("axes", ["whitened", "unit"])
def test_plain_fisherfaces_solves_the_plain_problem(data, axes):
    images, people, probes = data
    pca = PCA(10, svd_solver="full").fit(normalize(images))
    vectors = literal_fisher(pca.transform(normalize(images)), people, 0)
    expected = pca.transform(normalize(probes)) @ (normalize(vectors, axis=0) if axes == "unit" else vectors)
    model = Fisherfaces(n_pca=10, regularization=0, axes=axes).fit(images, people)
    assert_same_axes(model.transform(probes), expected)


@pytest.mark.parametrize(
    "model",
    [
        Fisherfaces(n_pca=198, regularization=0, metric="euclidean"),
        Laplacianfaces(198, graph="neighbors", n_pca=198, regularization=0),
        KernelFisherfaces(width=1, regularization=1e-3, metric="euclidean"),
    ],
    ids=repr,
)
def test_the_plain_baselines_work_at_the_papers_size(model):
    faces = load_faces("orl").resized(28, 23)
    gallery = faces.meta["shot"].to_numpy() <= 8
    model.fit(faces.images[gallery], faces.people[gallery])
    assert model.score(faces.images[~gallery], faces.people[~gallery]) > 0.7


@pytest.mark.parametrize(
    ("model", "limit"),
    [
        (Eigenfaces(), 24),
        (Eigenfaces(24), 24),
        (Eigenfaces(5), None),
        (PRM(5), None),
        (KernelEigenfaces(), 24),
        (KernelEigenfaces(5), None),
        (Fisherfaces(2), 4),
        (Fisherfaces(n_pca=3), 3),
        (KernelFisherfaces(2), 4),
        (Laplacianfaces(), 4),
        (Laplacianfaces(2, graph="neighbors", n_pca=9), 9),
    ],
    ids=repr,
)
def test_the_size_limit_is_known_unless_the_fit_stopped_early(model, limit):
    assert model.fit(*generated()[:2]).size_limit_ == limit


@pytest.mark.parametrize(
    "model", [*(method() for method in METHODS), Laplacianfaces(graph="neighbors")], ids=repr
)
def test_each_open_setting_is_reported(model):
    model.fit(*generated()[:2])
    for name in (name for name, value in model.get_params().items() if value is None):
        assert np.isscalar(getattr(model, f"{name}_")), name


def test_eigenfaces_needs_no_names_and_rebuilds_its_pictures():
    pictures = generated()[0].reshape(-1, 6, 10)
    model = Eigenfaces(unit_length=False)
    assert_allclose(model.inverse_transform(model.fit_transform(pictures)), pictures)
    assert_array_equal(model.predict(pictures), np.arange(25))
    with pytest.raises(ValueError, match=r"\(n, 24\)"):
        model.inverse_transform(np.ones((1, 3)))


@pytest.mark.parametrize("method", METHODS)
def test_feature_rows_may_be_constant_or_zero_and_on_any_scale(method):
    images, people, probes = generated()
    images[0], images[1], probes[0], probes[1], probes[2] = 0, 3, 0, 1, 1e4 * probes[2]
    people[0] = 9
    for unit_length in (True, False):
        assert np.isfinite(method(unit_length=unit_length).fit(images, people).match_scores(probes)).all()


def test_one_feature_is_enough_for_the_next_step(orl):
    images, people, probes, truth = orl
    assert make_pipeline(Eigenfaces(1), Fisherfaces()).fit(images, people).predict(probes).shape == (200,)
    assert (
        make_pipeline(Eigenfaces(1), Fisherfaces(unit_length=False)).fit(images, people).score(probes, truth)
        > 0.05
    )


def test_prm_gives_each_principal_axis_unit_variance_within_people(data):
    images, people, _ = data
    model = PRM(6).fit(images, people)
    assert_allclose(person_scatters(model.transform(images), people)[1].diagonal(), len(images))
    assert_allclose(normalize(model.components_), Eigenfaces(6).fit(images, people).components_, atol=1e-10)


def test_mlda_is_the_gaussian_posterior(data):
    images, people, probes = data
    model = MLDA().fit(images, people)
    gallery, features = model.transform(images), model.transform(probes)
    expected = [
        multivariate_normal(gallery[people == person].mean(axis=0)).logpdf(features)
        + np.log(np.mean(people == person))
        for person in range(5)
    ]
    assert_allclose(model.match_scores(probes), np.transpose(expected) + 2 * np.log(2 * np.pi))


def test_lrc_scores_the_least_squares_residual(data):
    images, people, probes = data
    images[people == 1] = images[people == 1][[0, 0, 1, 2, 3, 4, 5]]
    z, scores = normalize(probes).T, LRC().fit(images, people).match_scores(probes)
    for person in range(5):
        own = images[people == person].T
        assert_allclose(scores[:, person], -np.linalg.norm(z - own @ np.linalg.lstsq(own, z)[0], axis=0))


def literal_crc(gallery, people, probes, ridge):
    codes = np.atleast_2d(Ridge(ridge, fit_intercept=False).fit(gallery.T, probes.T).coef_)
    owns = [people == person for person in np.unique(people)]
    norm = np.linalg.norm
    return np.transpose(
        [norm(codes[:, o], axis=1) / norm(probes - codes[:, o] @ gallery[o], axis=1) for o in owns]
    )


def test_crc_scores_the_regularised_residual(data):
    images, people, probes = data
    expected = literal_crc(normalize(images), people, normalize(probes), 0.05)
    assert_allclose(CRC(0.05).fit(images, people).match_scores(probes), expected)


def test_crc_leaves_each_image_out_exactly(data, monkeypatch):
    images, people, _ = data
    images, people = normalize(images[np.argsort(people)]), np.sort(people)
    seen = spy_on_scores(monkeypatch, regression)
    CRC().fit(images, people)
    for i in range(len(images)):
        expected = literal_crc(np.delete(images, i, 0), np.delete(people, i), images[[i]], 0.3)
        assert_allclose(seen[0][i], expected[0])


def test_fisher_leaves_each_image_out_exactly(data, monkeypatch):
    images, people, _ = data
    points = spectrum(images - images.mean(axis=0)).coordinates()
    seen = spy_on_scores(monkeypatch, discriminant)
    discriminant.fisher_discriminant(images, points, people, [0.2])
    ridge = 0.2 * np.square(points).sum(axis=0).mean() * np.eye(points.shape[1])
    for i in range(len(points)):
        rest, names = np.delete(points, i, 0), np.delete(people, i)
        whitening = np.linalg.cholesky(np.linalg.inv(person_scatters(rest, names)[1] + ridge))
        means = np.array([rest[names == person].mean(axis=0) for person in range(5)])
        assert_allclose(
            seen[0][i], 1 - cdist(points[[i]] @ whitening, means @ whitening, "cosine")[0], atol=1e-9
        )


@pytest.mark.parametrize("counts", [(4,) * 6, (1, 9, 2, 5, 3, 4)])
@pytest.mark.parametrize("probe_count", [1, 4000])
def test_each_person_scores_their_nearest_image(counts, probe_count):
    random = np.random.default_rng(0)
    gallery, probes = random.standard_normal((24, 9)), random.standard_normal((probe_count, 9))
    scores = nearest_image_scores(probes, gallery, np.array(counts), [2, 3, 9], [False, True, False])
    for position, (size, metric) in enumerate([(2, "euclidean"), (3, "cosine"), (9, "euclidean")]):
        distances = np.split(
            cdist(probes[:, :size], gallery[:, :size], metric), np.cumsum(counts)[:-1], axis=1
        )
        expected = (metric == "cosine") - np.transpose([own.min(axis=1) for own in distances])
        assert_allclose(scores[:, position], expected, atol=1e-9)


def test_auto_metric_turns_to_the_cosine_at_ten_components():
    images, people, probes = generated()
    for size, metric in [(9, "euclidean"), (10, "cosine")]:
        auto, fixed = (Eigenfaces(size, name).fit(images, people) for name in ("auto", metric))
        assert_array_equal(auto.match_scores(probes), fixed.match_scores(probes))


@pytest.mark.parametrize("method", PROJECTIONS)
def test_one_fit_serves_every_size(method, data):
    images, people, probes = data
    swept = method().fit(images, people).match_scores_by_size(probes, [1, 3])
    for size, scores in zip([1, 3], swept, strict=True):
        assert_allclose(scores, method(size).fit(images, people).match_scores(probes), atol=1e-7)


@pytest.mark.parametrize("method", PROJECTIONS)
def test_training_features_are_those_of_transform(method, data):
    images, people, _ = data
    before = images.copy()
    model = method(unit_length=False).fit(images, people)
    assert_allclose(model.gallery_, model.transform(images[np.argsort(people, kind="stable")]), atol=1e-7)
    assert_array_equal(model.components_.max(axis=1), np.abs(model.components_).max(axis=1))
    assert_array_equal(images, before)


@pytest.mark.parametrize("method", METHODS)
def test_settings_and_names_ignore_the_pixel_scale(method, orl):
    images, people, probes, _ = orl
    small, large = (method(unit_length=False).fit(scale * images, people) for scale in (1, 255))
    for setting in ("width_", "regularization_", "n_neighbors_"):
        assert getattr(small, setting, None) == getattr(large, setting, None)
    assert_array_equal(small.predict(probes), large.predict(255 * probes))


@pytest.mark.parametrize("method", METHODS)
def test_defaults_recognise_orl(method, orl):
    images, people, probes, truth = orl
    assert method().fit(images, people).score(probes, truth) > 0.85


def test_default_fisherfaces_matches_the_best_pca_and_lda(orl):
    images, people, probes, truth = orl

    def peer(size):
        model = make_pipeline(PCA(size, svd_solver="full"), LinearDiscriminantAnalysis())
        gallery = model.fit_transform(normalize(images), people)
        return np.mean(
            people[cdist(model.transform(normalize(probes)), gallery, "cosine").argmin(axis=1)] == truth
        )

    assert Fisherfaces().fit(images, people).score(probes, truth) >= max(map(peer, (40, 60, 100))) - 0.01


@pytest.mark.parametrize("method", [KernelEigenfaces, KernelFisherfaces])
def test_kernel_width_is_the_one_with_least_held_out_error(method, monkeypatch):
    errors = iter([0.5, 0.4, 0.1, 0.1, 0.3, 0.6])
    monkeypatch.setattr(method, "_width_error", lambda *_: next(errors))
    assert method().fit(*generated()[:2]).width_ == 2


def test_kernel_eigenfaces_judges_a_width_on_images_that_it_did_not_learn(data, monkeypatch):
    images, people, _ = data
    seen = spy_on_scores(monkeypatch, settings)
    model = KernelEigenfaces(unit_length=False).fit(images, people)
    sample = sample_of_people(images, people)
    learning, held_out = images[sample.images[sample.learning]], images[sample.images[~sample.learning]]
    peer = KernelPCA(len(learning) // 4, kernel="rbf", gamma=1 / (32 * model.spread_)).fit(learning)
    distances = cdist(peer.transform(held_out), peer.transform(learning))
    assert_allclose(-seen[0].max(axis=1), distances.min(axis=1), atol=1e-6)


def test_the_graph_is_the_one_with_least_held_out_error(monkeypatch):
    errors = iter([0.3, 0.1, 0.2])
    monkeypatch.setattr(settings, "smoothed_error", lambda *_: next(errors))
    assert Laplacianfaces().fit(*generated(counts=(12,) * 4)[:2]).n_neighbors_ == 5


def test_kernel_fisherfaces_narrows_its_kernel_for_rings():
    random = np.random.default_rng(0)
    people, angles = np.repeat(np.arange(4), 40), random.uniform(0, 2 * np.pi, 160)
    rings = (1 + people)[:, None] * np.column_stack([np.cos(angles), np.sin(angles)])
    model = KernelFisherfaces(unit_length=False).fit(rings[::2], people[::2])
    assert model.width_ <= 1
    assert model.score(rings[1::2], people[1::2]) > 0.95


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("counts", [(2, 2), (1, 1, 4), (1,) * 6, (30, 2, 1)])
def test_defaults_work_on_small_and_uneven_galleries(method, counts):
    images, people, _ = generated(counts=counts)
    if method is PRM and max(counts) == 1:
        with pytest.raises(ValueError, match="variation within people"):
            method().fit(images, people)
    else:
        assert_array_equal(method().fit(images, people).predict(images), people)


@pytest.mark.parametrize("method", PROJECTIONS)
def test_a_size_that_does_not_exist_is_refused(method):
    images, people, _ = generated()
    with pytest.raises(ValueError, match=r"n_components=25, but these training images give only \d+"):
        method(25).fit(images, people)
    for size in (0, -1, 2.5):
        with pytest.raises(ValueError, match="'n_components' parameter"):
            method(size).fit(images, people)
    with pytest.raises(ValueError, match="copies"):
        method().fit(images[[0] * len(images)], people)


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (Fisherfaces(regularization=0), "singular"),
        (Fisherfaces(n_pca=25), "give only 24"),
        (Fisherfaces(regularization=-1), "'regularization' parameter"),
        (KernelFisherfaces(width=0), "'width' parameter"),
        (Laplacianfaces(n_neighbors=7), "give only 6"),
        (CRC(regularization=float("nan")), "'regularization' parameter"),
        (Eigenfaces(metric="manhattan"), "'metric' parameter"),
        (Fisherfaces(axes="long"), "'axes' parameter"),
        (Laplacianfaces(graph="all"), "'graph' parameter"),
        (Laplacianfaces(regularization=0), "singular"),
    ],
)
def test_impossible_settings_are_refused(model, message):
    with pytest.raises(ValueError, match=message):
        model.fit(*generated()[:2])


def test_lrc_refuses_a_person_who_spans_everything():
    with pytest.raises(ValueError, match="of 1 span all 7"):
        LRC().fit(*generated(pixels=7)[:2])


@pytest.mark.parametrize("model", [LRC(), CRC(0.1)])
def test_enrolling_equals_a_refit_for_regression(model, data):
    images, people, probes = data
    expected = model.fit(images, people).match_scores(probes)
    model.fit(images[people != 2], people[people != 2]).enroll(images[people == 2], 2)
    assert_allclose(model.match_scores(probes), expected)


def test_the_tuning_sample_holds_out_a_third_of_whole_people():
    labels = np.repeat(np.arange(130), [50] * 30 + [1] * 100)
    sample = sample_of_people(np.random.default_rng(0).random((len(labels), 3)), labels)
    assert len(np.unique(sample.images)) == 400
    assert_array_equal(pdist(sample.labels[:, None]) == 0, pdist(labels[sample.images, None]) == 0)
    assert np.bincount(sample.labels[~sample.learning]).tolist() == [7] * 20


def test_smoothed_error_counts_clear_misses_and_ignores_scale():
    scores, truth = np.array([[1.0, 0], [1, 0], [1, 0], [0, 1]]), np.zeros(4, dtype=int)
    assert smoothed_error(scores, truth) == pytest.approx(0.25, abs=0.01)
    assert smoothed_error(1e-6 * scores, truth) == pytest.approx(smoothed_error(scores, truth))
