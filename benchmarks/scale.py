"""Ten times the usual size, and how time and memory grow. Redraws docs/scaling.png."""

import time
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.timing import Ratio, best_time, peak_megabytes
from odvlab import ODV, FaceSet, MatchedPatches, WarpedODV
from odvlab.datasets.rendered import rendered_faces
from odvlab.methods.base import Recognizer
from odvlab.methods.odv.literal import literal_vectors
from odvlab.report.style import Plot, panels, styled

BASE = {"people": 125, "images": 6, "side": 40}
STEPS = {"people": (60, 125, 250, 500), "images": (3, 6, 12), "side": (20, 40, 80)}
LABELS = {"people": "people, c", "images": "images of each", "side": "pixels, N"}
METHODS = {"ODV": ODV, "WarpedODV": WarpedODV}


def run(data: Path | None) -> Iterator[Ratio]:
    growth = pd.DataFrame(_growth())
    _draw(growth).savefig(Path(__file__).parents[1] / "docs/scaling.png")
    faces = rendered_faces(2000, 80, conditions=6)
    for method in METHODS.values():
        yield _many_people(method(), faces)
        yield _many_probes(method(), faces)
    yield _many_people(MatchedPatches(), faces)


def _many_people(model: Recognizer, faces: FaceSet) -> Ratio:
    name, data, inputs = type(model).__name__, "2,000 x 6 rendered, 80x80", faces.images.nbytes / 1e6
    seconds, megabytes = _cost(lambda: model.fit(faces.images, faces.people).match_scores(faces.images[::12]))
    return Ratio(
        f"{name}, fit and 1,000 probes ({seconds:.0f} s)", data, "8 GB", inputs + megabytes, 8000, 1, "MB"
    )


def _many_probes(model: Recognizer, faces: FaceSet) -> Ratio:
    name = type(model.fit(faces.images[:240], faces.people[:240])).__name__
    few, many = (np.broadcast_to(faces.images[0], (count, 80, 80)) for count in (5_000, 100_000))
    (seconds, peak), reference = (
        _cost(lambda: model.predict(many)),
        peak_megabytes(lambda: model.predict(few)),
    )
    return Ratio(
        f"{name}, 100,000 probes ({seconds:.0f} s)", "40 people", "5,000 probes", peak, reference, 0.9, "MB"
    )


def _cost(work: Callable[[], object]) -> tuple[float, float]:
    started = time.perf_counter()
    megabytes = peak_megabytes(work)
    return time.perf_counter() - started, megabytes


def _growth() -> Iterator[dict[str, object]]:
    heads = rendered_faces(max(STEPS["people"]), 80, conditions=max(STEPS["images"]))
    person, condition = np.divmod(np.arange(len(heads)), max(STEPS["images"]))
    for varied, steps in STEPS.items():
        for step in steps:
            people, images, side = (BASE | {varied: step}).values()
            faces = heads.select((person < people) & (condition < images)).resized(side, side)
            point = {"varied": varied, "size": step**2 if varied == "side" else step}
            for name, (seconds, megabytes) in _fit_costs(faces, people).items():
                yield {**point, "method": name, "seconds": seconds, "megabytes": megabytes}
            yield {**point, "method": "O(cNn²)", "seconds": people * side**2 * len(faces) ** 2}


def _fit_costs(faces: FaceSet, people: int) -> dict[str, tuple[float, float]]:
    def measure(fit: Callable[[], object]) -> tuple[float, float]:
        return best_time(fit, repeats=1), peak_megabytes(fit)

    costs = {
        name: measure(lambda method=method: method().fit(faces.images, faces.people))
        for name, method in METHODS.items()
    }
    seconds, megabytes = measure(
        lambda: literal_vectors(faces.images, faces.people, 198, "coefficients", only=faces.people[:1])
    )
    return costs | {
        "Algorithm 1": (seconds * people, megabytes + people * 198 * faces.images[0].nbytes / 1e6)
    }


@styled
def _draw(growth: pd.DataFrame) -> Plot:
    figure, axes = panels(2, 3, size=(3.2, 2.6), sharex="col", sharey="row")
    for column, (varied, table) in zip(axes.T, growth.groupby("varied", sort=False), strict=True):
        for method, points in table.groupby("method", sort=False):
            if method == "O(cNn²)":
                anchor = (
                    table.query("method == 'Algorithm 1'")["seconds"].iloc[-1] / points["seconds"].iloc[-1]
                )
                column[0].loglog(points["size"], points["seconds"] * anchor, ":", color="0.3", label=method)
            else:
                column[0].loglog(points["size"], points["seconds"], "o-", label=method)
                column[1].loglog(points["size"], points["megabytes"], "o-")
        column[1].set_xticks(points["size"], labels=points["size"])
        column[1].set_xlabel(LABELS[varied])
    for axis in axes.flat:
        axis.minorticks_off()
        axis.yaxis.set_major_formatter("{x:g}")
    axes[0, 0].set_ylabel("time to fit, s")
    axes[1, 0].set_ylabel("peak memory, MB")
    figure.legend(*axes[0, 0].get_legend_handles_labels(), loc="outside lower center", ncols=4)
    figure.suptitle("Rendered heads (synthetic), from 125 people x 6 images of 1,600 pixels")
    return figure
