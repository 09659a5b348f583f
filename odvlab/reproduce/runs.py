"""Run the notebooks on the bundled data and on each database at hand."""

import json
import os
import sys
import tempfile
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from difflib import get_close_matches
from pathlib import Path
from threading import Event, Thread
from typing import Any

from tqdm import tqdm

from odvlab.reproduce.notebook import Notebook, NotebookFailed
from odvlab.resources import BUNDLED_SETS, DATABASES, versions

DEFAULT = "bundled"
_SET_BY_THE_RUNNER = ("dataset", "output_dir", "results_dir")


@dataclass(frozen=True)
class Run:
    """One notebook on one dataset. `label` names the folder that the executed copy goes to."""

    notebook: Notebook
    label: str
    parameters: dict[str, Any]

    def __str__(self) -> str:
        return f"{self.notebook.name} on {self.label}"


def find_databases(folder: Path) -> dict[str, Path]:
    """The known databases in `folder`, each a folder or a file of that name. A folder wins over its archive."""
    if not folder.is_dir():
        raise ValueError(f"The data folder {folder} does not exist.")
    entries = sorted(folder.resolve().iterdir(), key=lambda path: (path.is_dir(), path.name))
    readable = [
        path for path in entries if path.is_dir() or path.suffix.lower() in (".zip", ".mat", ".npz", ".csv")
    ]
    found = {_label(path): path for path in readable}
    return {name: found[name] for name in DATABASES if name in found}


def plan(
    notebooks: list[Notebook],
    databases: dict[str, Path],
    datasets: list[str] | None,
    parameters: dict[str, Any],
) -> list[Run]:
    """The runs to make: by default each notebook as it is, and again on each dataset that it is meant for.

    `datasets` picks from "bundled" (each notebook's default), the known names and paths of other face sets.
    """
    _check_parameters(notebooks, parameters)
    sources = _sources(datasets or [DEFAULT, *BUNDLED_SETS, *databases], databases)
    runs = []
    for notebook in notebooks:
        given = {name: value for name, value in parameters.items() if name in notebook.parameters}
        default = notebook.parameters.get("dataset")
        if DEFAULT in sources or default in sources.values() or default is None:
            runs.append(Run(notebook, DEFAULT, given))
        for label, source in sources.items():
            meant = label in notebook.datasets or (datasets and label not in DATABASES)
            if default and meant and source not in (DEFAULT, default):
                runs.append(Run(notebook, label, {**given, "dataset": source}))
    if not runs:
        meant_for = "; ".join(f"{notebook.name} is for {notebook.datasets}" for notebook in notebooks)
        raise ValueError(f"Nothing to run on {list(sources)}: {meant_for}.")
    return runs


def execute(runs: list[Run], results: Path, tables: Path | None = None) -> list[str]:
    """Make the runs, with progress, and return a message for each that failed.

    Executed notebooks go to `results`, and the experiments' tables to `tables`, by default the same folder.
    """
    folders = {"output_dir": str((tables or results).resolve()), "results_dir": str(results.resolve())}
    failures = []
    with (
        tempfile.NamedTemporaryFile() as progress,
        environment(
            {"ODVLAB_PROGRESS": progress.name, "ODVLAB_CHECKPOINTS": results.resolve() / ".checkpoints"}
        ),
        tqdm(runs, disable=None, leave=False, unit="notebook") as bar,
    ):
        for position, run in enumerate(bar, start=1):
            bar.set_description(str(run))
            target = results / run.label / run.notebook.path.name
            given = {name: folder for name, folder in folders.items() if name in run.notebook.parameters}
            started, outcome = time.monotonic(), "done"
            try:
                with _relaying(Path(progress.name), bar):
                    run.notebook.execute(run.parameters | given, target)
                record = {"parameters": run.notebook.parameters | run.parameters, "versions": versions()}
                target.with_suffix(".run.json").write_text(json.dumps(record, indent=1) + "\n")
            except NotebookFailed as failure:
                failures.append(f"On {run.label}, {failure}")
                outcome = "FAILED"
            tqdm.write(f"[{position}/{len(runs)}] {run}: {outcome} in {time.monotonic() - started:.0f} s")
            sys.stdout.flush()
    return failures


@contextmanager
def environment(variables: Mapping[str, object]) -> Iterator[None]:
    """Pass settings to the kernels started inside the block. A value of None sets nothing."""
    before = dict(os.environ)
    os.environ.update({name: str(value) for name, value in variables.items() if value is not None})
    try:
        yield
    finally:
        os.environ.clear()
        os.environ.update(before)


@contextmanager
def _relaying(progress: Path, bar: tqdm) -> Iterator[None]:
    """Show on `bar` the line that the kernel keeps in the file `progress`."""
    finished = Event()

    def relay() -> None:
        while not finished.wait(0.5):
            bar.set_postfix_str(progress.read_text().strip())

    progress.write_text("")
    Thread(target=relay, daemon=True).start()
    try:
        yield
    finally:
        finished.set()


def _label(path: Path) -> str:
    """A folder keeps its dots, so that feret.old is not taken for feret."""
    return (path.name if path.is_dir() else path.stem).lower()


def _sources(datasets: list[str], databases: dict[str, Path]) -> dict[str, str]:
    """What to pass as `dataset`, by label."""
    sources: dict[str, str] = {}
    for dataset in datasets:
        path = databases.get(dataset, Path(dataset).expanduser())
        if dataset in (DEFAULT, *BUNDLED_SETS):
            label, source = dataset, dataset
        elif path.exists():
            label, source = _label(path.resolve()), str(path.resolve())
        else:
            known = ", ".join([DEFAULT, *BUNDLED_SETS, *databases])
            raise ValueError(f"No dataset {dataset!r}: it is not a path, nor one of those found ({known}).")
        if sources.setdefault(label, source) != source or (label == DEFAULT != source):
            raise ValueError(
                f"The results of {source} and of another dataset would share the name {label!r}."
            )
    return sources


def _check_parameters(notebooks: list[Notebook], parameters: dict[str, Any]) -> None:
    known = sorted({name for notebook in notebooks for name in notebook.parameters} - {*_SET_BY_THE_RUNNER})
    for name in parameters:
        if name in _SET_BY_THE_RUNNER:
            raise ValueError(
                f"The run sets {name} itself: use --datasets and --results (DATASETS=, RESULTS=)."
            )
        if name not in known:
            guess = "".join(f" Did you mean {close!r}?" for close in get_close_matches(name, known, n=1))
            raise ValueError(
                f"No chosen notebook has a parameter {name!r}.{guess} They have: {', '.join(known)}."
            )
