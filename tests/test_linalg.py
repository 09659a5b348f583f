import numpy as np
import pytest
from numpy.testing import assert_allclose

from odvlab import linalg


def with_eigenvalues(values, seed=0):
    rotation = np.linalg.qr(np.random.default_rng(seed).standard_normal((len(values),) * 2))[0]
    return rotation * values @ rotation.T


@pytest.mark.parametrize("shape", [(12, 40), (40, 12)])
def test_spectrum_is_the_thin_svd(shape):
    rows = np.random.default_rng(0).standard_normal(shape)
    found = linalg.spectrum(rows)
    assert_allclose(found.values, np.linalg.svd(rows, compute_uv=False) ** 2)
    assert_allclose(found.left() * np.sqrt(found.values) @ found.axes(), rows, atol=1e-12)
    assert_allclose(found.coordinates(5), rows @ found.axes(5).T, atol=1e-12)
    assert_allclose(found.combined_axes(rows[:3, :5]), rows[:3, :5] @ found.axes(5), atol=1e-12)
    assert_allclose(found.project(rows[:3] + 1), (rows[:3] + 1) @ found.axes().T, atol=1e-12)
    assert found.eigenvectors.shape == (12, 12)


def test_copies_add_no_rank():
    rows = np.random.default_rng(0).random((5, 30))
    doubled = np.vstack([rows, 3 * rows])
    assert len(linalg.spectrum(doubled).values) == len(linalg.orthonormal_basis(doubled)) == 5


@pytest.mark.parametrize(
    "values",
    [
        pytest.param(1 / np.arange(1, 401) ** 1.5, id="decaying"),
        pytest.param(np.linspace(2, 1, 400), id="flat"),
        pytest.param(np.r_[5, 4, 3, np.zeros(397)], id="rank 3"),
        pytest.param(np.r_[np.full(12, 2.0), 0.5 / np.arange(1, 389) ** 0.2], id="twelve tied"),
        pytest.param(
            np.r_[np.full(12, 2.0), 1.99, 1.98, 1.97, 1.96, 1.95, 1.94, 1.93, np.linspace(1, 0.1, 381)],
            id="tied in a cluster",
        ),
        pytest.param(np.ones(400), id="all tied"),
        pytest.param(np.zeros(400), id="zero"),
    ],
)
def test_leading_eigenpairs_are_exact(values):
    matrix = with_eigenvalues(values)
    found, vectors = linalg.positive_eigenpairs(matrix, 15)
    assert_allclose(found, values[values > 0][:15], rtol=1e-11)
    assert_allclose(matrix @ vectors, vectors * found, atol=1e-12)
    assert_allclose(vectors.T @ vectors, np.eye(len(found)), atol=1e-12)


def test_few_eigenpairs_need_no_full_decomposition(monkeypatch):
    sides, eigh = [], np.linalg.eigh
    monkeypatch.setattr(np.linalg, "eigh", lambda matrix: sides.append(len(matrix)) or eigh(matrix))
    linalg.positive_eigenpairs(with_eigenvalues(1 / np.arange(1, 401) ** 1.5), 15)
    assert 0 < max(sides) < 200


def test_more_ties_than_one_block_reveals_are_left_to_the_full_decomposition():
    tail = 1.9 / np.arange(1, 389) ** 0.5
    distinct, tied = (with_eigenvalues(np.r_[np.linspace(top, 2, 12), tail]) for top in (3, 2))
    assert linalg.krylov_eigenpairs(lambda rows: rows @ distinct, distinct[:0], 15) is not None
    assert linalg.krylov_eigenpairs(lambda rows: rows @ tied, tied[:0], 15) is None


def test_signs_make_the_largest_entry_positive():
    assert linalg.signs(np.array([[1.0, -2.0], [3.0, -2.0]])).tolist() == [-1, 1]


@pytest.mark.parametrize("shape", [(12, 40), (40, 12)])
@pytest.mark.parametrize("least", [1e-2, 1e-6, 1e-11, 0])
def test_the_accurate_spectrum_keeps_faint_directions_and_drops_empty_ones(shape, least):
    left, _, right = np.linalg.svd(np.random.default_rng(0).standard_normal(shape), full_matrices=False)
    lengths = np.r_[np.linspace(1, 0.5, 11), least]
    rows = left * lengths @ right
    found = linalg.accurate_spectrum(rows)
    assert_allclose(np.sqrt(found.values), lengths[lengths > 0], rtol=0, atol=1e-13)
    for factor in (found.axes(), found.left().T):
        assert_allclose(factor @ factor.T, np.eye(len(factor)), atol=1e-11)
    assert_allclose(found.combined_axes(found.project(rows)), rows, atol=1e-13)
    assert_allclose(found.coordinates(), found.left() * np.sqrt(found.values), atol=1e-13)
