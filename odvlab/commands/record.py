"""`odvlab record`: the one way that data/recorded and the committed notebooks' outputs change."""

import argparse
import tempfile
from pathlib import Path

from odvlab.commands.reproduce import add_arguments, announce_databases, long_run
from odvlab.datasets.databases import BUNDLED, DATABASES
from odvlab.reproduce.notebook import Notebook, find_notebooks
from odvlab.reproduce.recorded import adopt
from odvlab.reproduce.runs import execute, open_results, plan
from odvlab.reproduce.together import environment, side_by_side
from odvlab.reproduce.verdicts import load_claims
from odvlab.resources import bundled

__all__ = ["add_arguments", "run"]


def run(arguments: argparse.Namespace) -> None:
    """Record the databases' results, and then rewrite the notebooks' outputs."""
    if not (bundled("notebooks").parent / "pyproject.toml").exists():
        raise ValueError(
            "This rewrites the project's own files, so it needs a checkout. Use odvlab reproduce."
        )
    notebooks = find_notebooks(arguments.notebooks)
    databases = announce_databases(arguments.data) if arguments.data else {}
    planned = plan(notebooks, databases, arguments.datasets, dict(arguments.parameters), "record")
    runs = [run for run in planned if run.label in DATABASES]
    output = open_results(arguments.results / "record", runs)
    with tempfile.TemporaryDirectory() as scratch, long_run(arguments):
        for run, fault in execute(runs, output, tables=Path(scratch)):
            if fault:
                raise ValueError(fault)
            for record in Path(scratch, run.label).glob("*.json"):
                adopt(record, bundled("data/recorded") / run.label)
    with environment({"ODVLAB_JOBS": arguments.jobs}):
        for reads_results in (False, True):
            stage = [notebook for notebook in notebooks if notebook.reads_results == reads_results]
            for notebook, _ in side_by_side(_rewrite, stage):
                print(f"Rewrote the outputs of {notebook.path.name}", flush=True)


def _rewrite(notebook: Notebook) -> None:
    _record_cited_tables(notebook)
    notebook.execute({}, notebook.path)


def _record_cited_tables(notebook: Notebook) -> None:
    """Some claims are decided on bundled faces, so their evidence is recorded from a default run."""
    claims = load_claims().query("notebook == @notebook.name")
    cited = {
        (dataset, claim.table.partition(".")[0])
        for claim in claims.itertuples()
        for dataset in (claim.dataset, claim.stand_in)
        if dataset in BUNDLED
    }
    if not cited:
        return
    with tempfile.TemporaryDirectory() as scratch:
        notebook.execute({"output_dir": scratch}, Path(scratch, notebook.path.name))
        for dataset, experiment in cited:
            adopt(Path(scratch, dataset, f"{experiment}.json"), bundled("data/recorded") / dataset)
