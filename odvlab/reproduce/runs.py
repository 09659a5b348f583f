"""Run the notebooks on the bundled data and on each database at hand."""

import json
import re
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass, replace
from difflib import get_close_matches
from itertools import chain
from pathlib import Path
from threading import Event, Thread
from typing import Any

from tqdm import tqdm

from odvlab.datasets.databases import BUNDLED, DATABASES
from odvlab.datasets.loading import is_manifest, load_faces, set_name
from odvlab.datasets.sources import inputs_of
from odvlab.files import OutputFolder
from odvlab.reproduce.notebook import Executed, Notebook
from odvlab.reproduce.results import dataset_key
from odvlab.reproduce.together import environment, side_by_side
from odvlab.resources import versions

DEFAULT = "bundled"
_SET_BY_THE_RUNNER = ("dataset", "output_dir", "results_dir")
_READABLE = re.compile(r"\.(zip|mat|npz|csv|tar(\.\w+)?|tgz)$", re.IGNORECASE)
_ENDINGS = (".ipynb", ".failed.ipynb", ".run.json", ".html")


@dataclass(frozen=True)
class Run:
    """One notebook on one dataset. `label` names the folder that the executed copy goes to."""

    notebook: Notebook
    label: str
    parameters: dict[str, Any]

    def __str__(self) -> str:
        return f"{self.notebook.name} on {self.label}"

    def file(self, ending: str) -> str:
        """The name of one of its files within the folder of results."""
        return f"{self.label}/{self.notebook.name}{ending}"


def find_databases(folder: Path) -> dict[str, Path]:
    """The known databases in `folder`, each a folder or a file of that name. A folder wins over its archive."""
    if not folder.is_dir():
        raise ValueError(f"The data folder {folder} does not exist.")
    entries = sorted(folder.resolve().iterdir(), key=lambda path: (path.is_dir(), path.name))
    readable = [path for path in entries if path.is_dir() or _READABLE.search(path.name)]
    found = {set_name(path).lower(): path for path in readable}
    return {name: found[name] for name in DATABASES if name in found}


def plan(
    notebooks: list[Notebook],
    databases: dict[str, Path],
    datasets: list[str] | None,
    parameters: dict[str, Any],
    command: str = "reproduce",
) -> list[Run]:
    """The runs to make: by default each notebook as it is, and again on each dataset that it is meant for.

    `datasets` picks from "bundled" (each notebook's default), the known names and paths of other face sets.
    On the databases, a notebook also gets the parameters that its metadata lists for the `command`.
    """
    _check_parameters(notebooks, parameters)
    sources = _sources(datasets or [DEFAULT, *BUNDLED, *databases], databases)
    wanted = {label for notebook in notebooks for label in notebook.datasets} | set(
        sources if datasets else ()
    )
    labels = {label: _label_by_content(label, sources[label]) for label in wanted & sources.keys()}
    runs = []
    for notebook in notebooks:
        given = {name: value for name, value in parameters.items() if name in notebook.parameters}
        default = notebook.parameters.get("dataset")
        if DEFAULT in sources or default in sources.values() or default is None:
            runs.append(Run(notebook, DEFAULT, given))
        for label, source in sources.items():
            meant = label in notebook.datasets or (datasets and label not in DATABASES)
            if default and meant and source not in (DEFAULT, default):
                asked = notebook.parameters_for(command) if label in DATABASES else {}
                runs.append(Run(notebook, labels[label], asked | given | {"dataset": source}))
    if not runs:
        meant_for = "; ".join(f"{notebook.name} is for {notebook.datasets}" for notebook in notebooks)
        raise ValueError(f"Nothing to run on {list(sources)}: {meant_for}.")
    return runs


def open_results(folder: Path, runs: list[Run]) -> OutputFolder:
    """The folder for the runs' files, once it is clear that they harm no input and no other run's results."""
    sources = {run.label: run.parameters["dataset"] for run in runs if "dataset" in run.parameters}
    output = OutputFolder(folder, [place for source in sources.values() for place in _inputs(source)])
    output.check(["index.html", *(run.file(ending) for run in runs for ending in _ENDINGS)])
    for label in sources.keys() - DATABASES.keys():
        for record in (output.path / label).glob("*.run.json"):
            if (earlier := json.loads(record.read_text())["parameters"]["dataset"]) != sources[label]:
                raise ValueError(
                    f"{record.parent} holds the results of {earlier}, and those of {sources[label]} would mix "
                    "with them. Choose another folder with --results (RESULTS=)."
                )
    return output


def execute(runs: list[Run], output: OutputFolder, tables: Path | None = None) -> Iterator[tuple[Run, str]]:
    """Make the runs, with progress, and yield each with the reason why it failed, or "".

    Executed notebooks go to `output`, and their tables to the folder `tables`, by default the same. Notebooks
    that run as they are shipped share the machine. Any other run has it alone, as its splits use every core.
    """
    results = output.path.resolve()
    folders = {"output_dir": str(tables or results), "results_dir": str(results)}
    together = [run for run in runs if not run.parameters and not run.notebook.reads_results]
    alone = sorted((run for run in runs if run not in together), key=lambda run: run.notebook.reads_results)

    def make(run: Run) -> tuple[Executed, float]:
        bar.set_description(str(run))
        given = {name: folder for name, folder in folders.items() if name in run.notebook.parameters}
        started = time.monotonic()
        return run.notebook.run(run.parameters | given), time.monotonic() - started

    with (
        tqdm(total=len(runs), disable=None, leave=False, unit="run") as bar,
        _relaying_progress(bar),
        closing(side_by_side(make, together)) as first,
    ):
        finished = chain(first, ((run, make(run)) for run in alone))
        for position, (run, (executed, seconds)) in enumerate(finished, start=1):
            fault = _keep(run, executed, output)
            bar.update()
            tqdm.write(f"[{position}/{len(runs)}] {run}: {'FAILED' if fault else 'done'} in {seconds:.0f} s")
            sys.stdout.flush()
            yield run, fault


def _keep(run: Run, executed: Executed, output: OutputFolder) -> str:
    """Write an executed notebook, and return the reason why it failed, or ""."""
    if executed.fault:
        failed = output.write(run.file(".failed.ipynb"), executed.text)
        return f"On {run.label}, {run.notebook.name}: {executed.fault}\n  The run so far is in {failed}"
    record = {"parameters": run.notebook.parameters | run.parameters, "versions": versions()}
    files = {run.file(".ipynb"): executed.text, run.file(".run.json"): json.dumps(record, indent=1)}
    output.write_all(files, stale=[run.file(".failed.ipynb")])
    return ""


@contextmanager
def _relaying_progress(bar: tqdm) -> Iterator[None]:
    """Give the kernels a file for a line on their progress, and show that line on `bar`."""
    finished = Event()

    def relay() -> None:
        while not finished.wait(0.5):
            bar.set_postfix_str(progress.read_text().strip())

    with tempfile.TemporaryDirectory() as scratch:
        progress, relaying = Path(scratch, "progress"), Thread(target=relay, daemon=True)
        progress.write_text("")
        relaying.start()
        try:
            with environment({"ODVLAB_PROGRESS": progress}):
                yield
        finally:
            finished.set()
            relaying.join()


def _inputs(source: str) -> list[Path]:
    """The places that a dataset is read from. Only a manifest needs loading to tell."""
    if source in BUNDLED:
        return []
    with suppress(ValueError):
        if is_manifest(Path(source)):
            return inputs_of(source, load_faces(source))
    return [Path(source)]


def _label_by_content(label: str, source: str) -> str:
    """Faces that only bear the name of a known set get a folder of their own."""
    if label == source or label not in DATABASES | BUNDLED:
        return label
    try:
        return dataset_key(replace(load_faces(source), name=label))
    except ValueError:  # The notebooks will fail with the cause, and the other runs go on.
        return label


def _sources(datasets: list[str], databases: dict[str, Path]) -> dict[str, str]:
    """What to pass as `dataset`, by label."""
    sources: dict[str, str] = {}
    for dataset in datasets:
        path = databases.get(dataset, Path(dataset).expanduser())
        if dataset in (DEFAULT, *BUNDLED):
            label, source = dataset, dataset
        elif path.exists():
            label, source = set_name(path.resolve()).lower(), str(path.resolve())
        else:
            known = ", ".join([DEFAULT, *BUNDLED, *databases])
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
