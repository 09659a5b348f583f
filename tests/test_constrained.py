"""The constrained eigenproblem at the heart of the ODV solver, against a dense solution."""

import numpy as np
import pytest
import scipy.linalg
from numpy.testing import assert_allclose

from odvlab.methods.odv.constrained import Constrained, leading_eigenpairs

DIAGONALS = {
    "decaying": 1 / np.arange(1, 61) ** 2,
    "repeated": np.repeat([3.0, 2, 1], 20),
    "nearly repeated": np.repeat([3.0, 2, 1], 20) - 1e-13 * np.arange(60),
}


@pytest.mark.parametrize("diagonal", DIAGONALS.values(), ids=DIAGONALS)
@pytest.mark.parametrize("count", [1, 2, 6, 25])
@pytest.mark.parametrize("faintness", [1, 1e-4, 1e-9, 0])
def test_the_pairs_are_those_of_the_projected_matrix(diagonal, count, faintness):
    constraints = np.random.default_rng(count).normal(size=(count, 60))
    constraints[:, 30::7] *= faintness  # An eigenvalue then lies on one of the diagonal's, or nearly.
    allowed = scipy.linalg.null_space(constraints)
    projected = allowed.T * diagonal @ allowed
    larger = Constrained(np.arange(70.0, 0, -1), np.ones((1, 70)))
    (values, vectors), _ = leading_eigenpairs([Constrained(diagonal, constraints), larger], 33)
    assert_allclose(values, np.linalg.eigvalsh(projected)[::-1][:33], atol=1e-12)
    assert_allclose(vectors.T @ vectors, np.eye(33), atol=1e-8)
    assert_allclose(constraints @ vectors, 0, atol=1e-12)
    assert_allclose(projected @ allowed.T @ vectors, allowed.T @ vectors * values, atol=1e-10)
