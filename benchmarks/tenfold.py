"""Each step of a user's own study on ten times FERET's people: in Python, by the command and in a notebook.

The reference is the same step on 200 people, so a ratio of 0.1 is a cost in step with the people, and one of 0.01
is a cost in step with their square.
"""

import subprocess
import sys
import tarfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
from PIL import Image

import odvlab
from benchmarks.timing import Ratio
from odvlab.evaluation.corruptions import Block
from odvlab.evaluation.protocols import PerPerson
from odvlab.report.export import export

USUAL, TENFOLD, IMAGES, SIDE = 200, 2000, 7, 32


def run(data: Path | None) -> Iterator[Ratio]:
    heads = odvlab.rendered_faces(TENFOLD, SIDE, conditions=IMAGES)
    usual, tenfold = (_seconds(heads.select(np.arange(people * IMAGES))) for people in (USUAL, TENFOLD))
    for work, seconds in tenfold.items():
        yield Ratio(work, f"{TENFOLD:,} x {IMAGES} rendered", f"{USUAL} x {IMAGES}", seconds, usual[work])


def _seconds(heads: odvlab.FaceSet) -> dict[str, float]:
    seconds = {}

    def timed(work: str, function: Callable[..., Any], *arguments: Any, **options: Any) -> Any:
        started = time.perf_counter()
        result = function(*arguments, **options)
        seconds[work] = time.perf_counter() - started
        return result

    def command(work: str, words: str) -> None:
        line = [sys.executable, "-m", "odvlab", *words.split()]
        timed(work, subprocess.run, line, cwd=scratch, check=True, capture_output=True)

    with TemporaryDirectory() as scratch:
        photos, model_file = _written(heads, Path(scratch)), Path(scratch, "people.odv")
        timed("load_faces, a tar archive", odvlab.load_faces, photos.with_suffix(".tar"))
        faces = timed("load_faces, a folder", odvlab.load_faces, photos)
        timed("audit", odvlab.audit, faces)

        methods, protocols = [odvlab.Eigenfaces(), odvlab.LRC()], [PerPerson(n, repeats=1) for n in (2, 4)]
        grid = {"sizes": [10, 30], "corruptions": Block(0.2)}
        table = timed("compare, a grid", odvlab.compare, faces, methods, protocols, **grid)
        timed("summarize", odvlab.summarize, table)
        timed("export", export, table, Path(scratch, "study"))
        options = "--methods Eigenfaces LRC --n 2 4 --repeats 1 --sizes 10 30 --block 0.2 --no-control"
        command("odvlab compare: all of those", f"compare photos {options}")
        command("Notebook 02, with the report", "reproduce --notebooks 02 --datasets photos")

        person = np.unique(faces.people, return_inverse=True)[1]
        known, strangers = faces.select(person % 4 > 0), faces.select(person % 4 == 0)
        model = timed("Fisherfaces.fit", odvlab.Fisherfaces().fit, known.images, known.people)
        timed("remove a training person", model.remove, known.people[0])
        timed("enroll one person", model.enroll, known.images[:IMAGES], "new")
        timed("calibrate", model.calibrate, strangers.images, 0.01, strangers.people)
        timed("save_model", odvlab.save_model, model, model_file, known)
        timed("name_pictures, every picture", odvlab.name_pictures, odvlab.load_model(model_file), photos)
        command("odvlab name, every picture", "name people.odv photos")
    return seconds


def _written(heads: odvlab.FaceSet, scratch: Path) -> Path:
    """A folder with a subfolder for each person, and its tar archive beside it."""
    photos = scratch / "photos"
    for number, (image, person) in enumerate(zip(heads.images, heads.people, strict=True)):
        (photos / str(person)).mkdir(parents=True, exist_ok=True)
        Image.fromarray(np.uint8(255 * image)).save(photos / str(person) / f"{number}.png")
    with tarfile.open(photos.with_suffix(".tar"), "w") as archive:
        archive.add(photos, "photos")
    return photos
