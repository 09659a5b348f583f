"""A whole study with `compare`, beside the loop that a user would write around the same fits and predictions."""

from collections.abc import Iterator
from functools import partial
from itertools import product
from pathlib import Path
from tempfile import TemporaryDirectory

from sklearn.base import clone
from sklearn.decomposition import PCA
from sklearn.model_selection import GridSearchCV
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline

import odvlab
from benchmarks.timing import Ratio, best_time
from odvlab.evaluation.corruptions import Block, Noise, Roll, Shift
from odvlab.evaluation.protocols import PerPerson
from odvlab.report.export import export
from odvlab.reproduce.runs import find_databases

METHODS = [odvlab.Eigenfaces(), odvlab.Fisherfaces(), odvlab.LRC(), odvlab.ODV()]
PROTOCOLS = [PerPerson(n, repeats=2) for n in (2, 3, 5)]
SIZES = [5, 10, 30]


def run(data: Path | None) -> Iterator[Ratio]:
    databases = find_databases(data) if data else {}
    large = {name: databases[name] for name in ("feret", "kdef") if name in databases}
    for name, source in {"orl": "orl", **large}.items():
        faces = odvlab.load_faces(source)
        yield from _grid(name, faces)
        yield from _extras(name, faces)


def _grid(name: str, faces: odvlab.FaceSet) -> Iterator[Ratio]:
    splits = [split for protocol in PROTOCOLS for split in protocol.split(faces)]

    def loop(sizes: list[int] | None) -> None:
        for split, method in product(splits, METHODS):
            model = clone(method).fit(faces.images[split.gallery], faces.people[split.gallery])
            if sizes and hasattr(model, "match_scores_by_size"):
                model.match_scores_by_size(faces.images[split.probe], sizes).argmax(axis=2)
            else:
                model.predict(faces.images[split.probe])

    for work, sizes in (("compare: 4 methods x 6 splits", None), ("the same x 3 sizes", SIZES)):
        compare = partial(odvlab.compare, faces, METHODS, PROTOCOLS, sizes=sizes, n_jobs=1)
        ours = best_time(compare, 2)
        yield Ratio(work, name, "its fits and predictions", ours, best_time(partial(loop, sizes), 2), 1 / 1.1)
    table = compare()
    yield Ratio("summarize", name, "that compare", best_time(partial(odvlab.summarize, table), 1), ours)
    with TemporaryDirectory() as folder:
        yield Ratio("export", name, "that compare", best_time(partial(export, table, folder), 1), ours)
        resumed = partial(compare, checkpoints=Path(folder, "checkpoints"))
        yield Ratio("compare, writing checkpoints", name, "that compare", best_time(resumed, 1), ours)
        yield Ratio("compare, resuming from them", name, "that compare", best_time(resumed, 1), ours)


def _extras(name: str, faces: odvlab.FaceSet) -> Iterator[Ratio]:
    (split,) = PerPerson(4, repeats=1).split(faces)
    gallery, people, probes = (
        faces.images[split.gallery],
        faces.people[split.gallery],
        faces.images[split.probe],
    )
    predicting = best_time(partial(odvlab.ODV().fit(gallery, people).predict, probes))
    for damage in (Block(0.2), Noise(0.1), Shift(0.05), Roll(10)):
        ours = best_time(partial(damage.apply, probes, split.probe, damage.levels))
        yield Ratio(f"{type(damage).__name__} on the probes", name, "ODV.predict", ours, predicting)

    sizes, rows = [10, 20, 40], gallery.reshape(len(gallery), -1)
    search = GridSearchCV(PCA(random_state=0), {"n_components": sizes})
    nearest = make_pipeline(PCA(random_state=0), KNeighborsClassifier(1, metric="cosine"))
    peer = GridSearchCV(nearest, {"pca__n_components": sizes}, cv=4)
    yield Ratio(
        "compare with a search",
        name,
        "GridSearchCV alone",
        best_time(partial(odvlab.compare, faces, search, [split], n_jobs=1), 1),
        best_time(lambda: peer.fit(rows, people).predict(probes.reshape(len(probes), -1)), 1),
    )
