import numpy as np
import pandas as pd
import pytest
from numpy.linalg import matrix_rank

from odvlab.datasets.rendered import rendered_faces
from odvlab.methods.odv.literal import algorithm_1
from odvlab.methods.odv.theory import cosines_to_span, gsvd, ranks_by_person
from odvlab.reproduce.notebook import find_notebooks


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
    def largest_cosine(X, Y):
        return cosines_to_span(X, gsvd(X, Y).odvs(1, corrected=False)).max()

    assert largest_cosine(*classes()["independent"]) > 0.5
    assert largest_cosine(*classes()["orthogonal"]) < 1e-8


def test_notebook_03_works_for_any_person(tmp_path):
    rendered_faces(6, 24, conditions=5).save(tmp_path / "heads.npz")
    parameters = {
        "dataset": str(tmp_path / "heads.npz"),
        "person": "head_0004",
        "output_dir": str(tmp_path / "out"),
    }
    find_notebooks(["03"])[0].execute(parameters, tmp_path / "run.ipynb")
    tables = {path.stem.split(".")[1]: pd.read_csv(path) for path in tmp_path.glob("out/*/*.csv")}

    # Each of the 6 people enrols 3 images.
    assert tables["existence"][["fewest_existing", "fewest_found"]].to_numpy().tolist() == [[15, 12]]
    assert tables["theorems"][["vectors", "not_odvs"]].to_numpy().tolist() == [[18, 18], [18, 0], [12, 0]]
    assert set(tables["solver"]["scores"]) == {"agree"}
    cosines = tables["orthogonality"]
    assert set(cosines["probes"]) == {"unseen pose"}
    # A probe that had leaked into the gallery would be exactly orthogonal.
    assert (cosines["own"] > 1e-3).all() and (cosines["own"] < cosines["others"]).all()
    means = cosines.groupby("constraint", sort=False)["ratio"].mean()
    np.testing.assert_allclose(tables["corollary"]["ratio"], means, rtol=1e-6)
