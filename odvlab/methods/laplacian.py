"""Locality preserving projections, on a graph of each person's images or of nearest neighbours."""

from __future__ import annotations

from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import block_diag, coo_array, csr_array
from sklearn.neighbors import NearestNeighbors
from sklearn.utils._param_validation import StrOptions

from odvlab.linalg import Floats, numerical_rank, spectrum, unit_rows
from odvlab.methods.discriminant import fisher_discriminant, person_labels, require_within_scatter
from odvlab.methods.projection import Projection
from odvlab.methods.settings import (
    NOT_NEGATIVE,
    REGULARIZATIONS,
    SIZE,
    candidates,
    checked_size,
    sample_of_people,
)

_NEIGHBOURS = (5, 2)


class Laplacianfaces(Projection):
    """Locality preserving projections (LPP), then the nearest gallery image.

    A graph W joins the training images X, and D holds its row sums. The axes solve XᵀWX a = μ (XᵀDX + λI) a
    for the largest μ, so that joined images stay close.

    Parameters
    ----------
    n_components : int, optional
        The number of axes. By default people − 1 for the graph "people" and 198 for "neighbors", or as many as
        exist if fewer.
    n_neighbors : int, optional
        The neighbours of an image in the graph. By default, for "people", all, 5 or 2, whichever does best on
        held-out training images, and 5 for "neighbors".
    regularization : float, optional
        λ as a multiple of the mean eigenvalue of XᵀDX. By default, for "people", the value that suits Fisher's
        discriminant by leave-one-out, and 0 for "neighbors".
    metric : {"auto", "cosine", "euclidean"}, default="auto"
        How features are matched. "auto" is the cosine from 10 components up, and the distance below that.
    unit_length : bool, default=True
        Scale each image to length 1 first, which removes the overall brightness.
    graph : {"people", "neighbors"}, default="people"
        "people" joins each image to itself and to its nearest images of the same person, weighted by their
        cosine. X is centred on its D-weighted mean, and aᵀ(Xᵀ(D − W)X + λI)a = trace D. With equal weights
        that is Fisher's discriminant.

        "neighbors" is the graph of He and others, and uses no names. It joins two images if either is among the
        other's nearest, with the weight exp(−‖x − y‖² / t). t is the mean of ‖x − y‖² from each image to its
        nearest. X is centred on its mean, and aᵀ(XᵀDX + λI)a = trace D.
    n_pca : int, optional
        The principal components kept first. By default all.

    Attributes
    ----------
    components_ : ndarray of shape (n_components_, d)
        The axes, best first.
    n_components_, n_neighbors_, n_pca_ : int
        The values in use.
    regularization_ : float
        The value in use.

    References
    ----------
    He, Yan, Hu, Niyogi and Zhang, "Face recognition using Laplacianfaces", IEEE Transactions on Pattern
    Analysis and Machine Intelligence, 2005.

    Examples
    --------
    >>> import odvlab
    >>> faces = odvlab.load_faces("orl").resized(28, 23)
    >>> model = odvlab.Laplacianfaces(graph="neighbors", n_pca=40).fit(faces.images[::2], faces.people[::2])
    >>> model.n_components_, model.score(faces.images[1::2], faces.people[1::2]) > 0.8
    (40, True)
    """

    _parameter_constraints: ClassVar = {
        **Projection._parameter_constraints,
        "n_components": SIZE,
        "n_neighbors": SIZE,
        "regularization": NOT_NEGATIVE,
        "graph": [StrOptions({"people", "neighbors"})],
        "n_pca": SIZE,
    }

    def __init__(
        self,
        n_components: int | None = None,
        n_neighbors: int | None = None,
        regularization: float | None = None,
        metric: str = "auto",
        unit_length: bool = True,
        graph: str = "people",
        n_pca: int | None = None,
    ) -> None:
        self.n_components = n_components
        self.n_neighbors = n_neighbors
        self.regularization = regularization
        self.metric = metric
        self.unit_length = unit_length
        self.graph = graph
        self.n_pca = n_pca

    def _learn(self, rows: Floats, people: NDArray[Any], **side: Any) -> Floats:
        principal = self._principal_components(rows, self.n_pca)
        self.n_pca_ = checked_size("n_pca", self.n_pca, len(principal.values), default=len(rows))
        coordinates = principal.coordinates(self.n_pca_)
        if self.graph == "people":
            labels = person_labels(people)
            directions, centre = self._by_people(rows, coordinates, labels)
            size = checked_size("n_components", self.n_components, len(directions), int(labels.max()))
        else:
            directions, centre = self._by_neighbours(coordinates), np.zeros(self.n_pca_)
            size = checked_size("n_components", self.n_components, len(directions))
        self.size_limit_ = size if self.n_components is None else len(directions)
        self.mean_ = self.mean_ + principal.combined_axes(centre[None])[0]
        directions = directions[:size]
        return self._keep(principal.combined_axes(directions), (coordinates - centre) @ directions.T)

    def _by_neighbours(self, coordinates: Floats) -> Floats:
        self.regularization_ = float(self.regularization or 0)
        self.n_neighbors_ = checked_size("n_neighbors", self.n_neighbors, len(coordinates) - 1, default=5)
        graph = _heat_graph(coordinates, self.n_neighbors_)
        return _solve(coordinates, graph, self.regularization_)[1] * np.sqrt(graph.sum())

    def _by_people(
        self, rows: Floats, coordinates: Floats, labels: NDArray[np.intp]
    ) -> tuple[Floats, Floats]:
        strengths = candidates(self.regularization, REGULARIZATIONS)
        self.regularization_ = fisher_discriminant(rows, coordinates, labels, strengths).regularization
        everyone = int(np.bincount(labels).max()) - 1
        if self.n_neighbors is None:
            self.n_neighbors_ = self._choose_neighbours(rows, coordinates, labels, everyone)
        else:
            self.n_neighbors_ = checked_size("n_neighbors", self.n_neighbors, max(everyone, 1))
        return _directions(coordinates, _person_graph(rows, labels, self.n_neighbors_), self.regularization_)

    def _choose_neighbours(
        self, rows: Floats, coordinates: Floats, labels: NDArray[np.intp], most: int
    ) -> int:
        """The best graph on a sample of the people. `most` neighbours join all of a person's images."""
        sample = sample_of_people(rows, labels)
        learning, labels = sample.images[sample.learning], sample.labels[sample.learning]
        options = [most, *(count for count in _NEIGHBOURS if count < np.bincount(labels).max() - 1)]
        # Without regularisation, the sample is too small for a scatter of full rank.
        if len(options) == 1 or self.regularization_ == 0:
            return most
        points = spectrum(coordinates[sample.images]).coordinates()

        def error(neighbours: int) -> float:
            graph = _person_graph(rows[learning], labels, neighbours)
            directions, centre = _directions(points[sample.learning], graph, self.regularization_)
            features = (points - centre) @ directions[: labels.max()].T
            return sample.error(features, cosine=self.metric != "euclidean")

        return min(options, key=error)


def _person_graph(rows: Floats, labels: NDArray[np.intp], neighbours: int) -> csr_array:
    """W (n, n): the cosine of two images of one person if either is among the other's `neighbours`."""
    order = np.argsort(labels, kind="stable")
    blocks = []
    for own in np.split(order, np.cumsum(np.bincount(labels))[:-1]):
        images = unit_rows(rows[own])
        cosines = images @ images.T
        near = cosines >= np.sort(cosines, axis=1)[:, [-min(neighbours + 1, len(own))]]
        blocks.append(coo_array(np.maximum(cosines, 0) * (near | near.T)))
    place = np.argsort(order)
    return csr_array(block_diag(blocks))[place][:, place]


def _heat_graph(points: Floats, neighbours: int) -> csr_array:
    """W (n, n): the heat kernel of two images if either is among the other's nearest `neighbours`."""
    graph = csr_array(NearestNeighbors(n_neighbors=neighbours).fit(points).kneighbors_graph(mode="distance"))
    squares = graph.data**2
    graph.data = np.exp(-squares / (squares.mean() or 1))
    return graph.maximum(graph.T)


def _directions(points: Floats, graph: csr_array, regularization: float) -> tuple[Floats, Floats]:
    """On a graph of people: the directions (k, r) with μ > 0 for `points` (n, r), and the centre (r,)."""
    degrees = graph.sum(axis=1)
    centre = degrees @ points / degrees.sum()
    shares, directions = _solve(points - centre, graph, regularization)
    require_within_scatter(shares, points.shape[1])
    size = numerical_rank(shares, len(points))
    return directions[:size] * np.sqrt(degrees.sum() / (1 - shares[:size, None])), centre


def _solve(points: Floats, graph: csr_array, regularization: float) -> tuple[Floats, Floats]:
    """Every μ (r,), largest first, and its direction a (r, r), with aᵀ(XᵀDX + λI)a = 1."""
    weighted = points * np.sqrt(graph.sum(axis=1))[:, None]
    total = weighted.T @ weighted
    total[np.diag_indices_from(total)] += regularization * total.trace() / len(total)
    try:
        whitening = np.linalg.inv(np.linalg.cholesky(total))
    except np.linalg.LinAlgError:
        raise ValueError("XᵀDX is singular on this graph. Lower n_pca, or raise regularization.") from None
    white = points @ whitening.T
    shares, vectors = np.linalg.eigh(white.T @ (graph @ white))
    return shares[::-1], vectors[:, ::-1].T @ whitening
