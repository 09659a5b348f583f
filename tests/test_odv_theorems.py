import numpy as np
import pandas as pd
import pytest
from numpy.linalg import matrix_rank

from odvlab.datasets.faceset import FaceSet
from odvlab.datasets.rendered import rendered_faces
from odvlab.experiments.discriminant_vectors import ZERO, check_theorems, odv_theorems, sample_faces
from odvlab.methods.odv.estimator import ODV
from odvlab.methods.odv.literal import algorithm_1
from odvlab.methods.odv.theory import gsvd, ranks_by_person


def classes():
    rng = np.random.default_rng(0)
    X, Y = rng.random((30, 4)), rng.random((30, 9))
    return {
        "independent": (X, Y),
        "equal sizes": (X, Y[:, :4]),
        "blends": (X, X @ rng.random((4, 6))),
        "shared image": (X, np.hstack([Y, X[:, :1]])),
        "copies within": (X[:, [0, 0, 1]], Y[:, [0, 1, 1, 2, 3]]),
        "more images than pixels": (X[:7], Y[:7]),
        "orthogonal": (X * (np.arange(30) < 10)[:, None], Y * (np.arange(30) >= 10)[:, None]),
    }


@pytest.mark.parametrize("case", classes())
def test_ranks_match_their_definitions(case):
    X, Y = classes()[case]
    both = np.hstack([X, Y])
    ranks = ranks_by_person(both.T, np.repeat(["x", "y"], [X.shape[1], Y.shape[1]]))["x"]
    assert ranks == tuple(matrix_rank(matrix) for matrix in (X, Y, both, X.T @ Y))
    assert ranks.found == algorithm_1(X, Y).shape[1]
    assert ranks.existing == gsvd(X, Y).odvs(1, corrected=True).shape[1]


@pytest.mark.parametrize("case", classes())
def test_the_gsvd_has_the_papers_form(case):
    X, Y = classes()[case]
    Q, K, W, first, second = decomposition = gsvd(X, Y)
    np.testing.assert_allclose((Q * K) @ W @ np.vstack([first, second]).T, np.hstack([X, Y]), atol=1e-12)
    a_squared = (first**2).sum(axis=0)
    assert (np.diff(a_squared) < 1e-12).all()
    np.testing.assert_allclose(first.T @ first, np.diag(a_squared), atol=1e-12)
    np.testing.assert_allclose(second.T @ second, np.diag(1 - a_squared), atol=1e-12)
    np.testing.assert_allclose(X.T @ decomposition.odvs(1, corrected=True), 0, atol=1e-12)
    np.testing.assert_allclose(Y.T @ decomposition.odvs(2, corrected=True), 0, atol=1e-12)


def test_theorem_2_holds_as_printed_only_for_orthogonal_classes():
    general = check_theorems(*classes()["independent"]).set_index("statement")
    assert general.holds.tolist() == [False, True, False, True, True]
    assert general.vectors.tolist() == [4, 4, 9, 9, 5]
    assert check_theorems(*classes()["orthogonal"]).holds.all()


def test_a_sample_keeps_whole_small_people_and_thins_large_ones():
    people = np.repeat(["b", "a", "c"], [3, 9, 4])
    faces = FaceSet(np.random.default_rng(0).random((16, 2, 2)), people, pd.DataFrame(index=range(16)))
    assert sample_faces(faces, images=10, per_person=5).people.tolist() == ["b"] * 3 + ["a"] * 5


def test_the_experiment_on_rendered_heads():
    tables = odv_theorems(rendered_faces(6, 24, conditions=5))
    assert (tables["existence"][["existing", "found"]] == [15, 12]).all(axis=None)
    assert (tables["solver"].difference_at_most == ZERO).all()
    cosines = tables["orthogonality"]
    assert set(cosines.probes) == {"unseen pose"}
    # A probe that had leaked into the gallery would be exactly orthogonal.
    assert (cosines.own > 1e-3).all() and (cosines.own < cosines.others).all()


def test_the_experiment_notices_a_wrong_solver(monkeypatch):
    scores = ODV.match_scores
    monkeypatch.setattr(ODV, "match_scores", lambda model, probes: scores(model, probes) + 1e-6)
    tables = odv_theorems(rendered_faces(4, 24, conditions=3))
    np.testing.assert_allclose(tables["solver"].difference_at_most, 1e-6, rtol=1e-3)
