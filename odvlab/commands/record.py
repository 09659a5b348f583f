"""`odvlab record`: the one way that data/recorded and the committed notebooks' outputs change."""

import argparse

from odvlab.commands.reproduce import add_arguments, announce_databases, cluster
from odvlab.reproduce.notebook import find_notebooks
from odvlab.reproduce.runs import Run, execute, plan
from odvlab.resources import DATABASES, bundled

__all__ = ["add_arguments", "run"]


def run(arguments: argparse.Namespace) -> None:
    if not (bundled("notebooks").parent / "pyproject.toml").exists():
        raise ValueError(
            "This rewrites the project's own files, so it needs a checkout. Use odvlab reproduce."
        )
    notebooks = find_notebooks(arguments.notebooks)
    databases = announce_databases(arguments.data) if arguments.data else {}
    runs = [
        _with_timings(run)
        for run in plan(notebooks, databases, arguments.datasets, dict(arguments.parameters))
        if run.label in DATABASES
    ]
    with cluster(arguments):
        if failures := execute(runs, arguments.results / "record", tables=bundled("data/recorded")):
            raise ValueError("\n".join(failures))
    for notebook in notebooks:
        executed = arguments.results / "record" / notebook.path.name
        notebook.execute({}, executed)
        notebook.path.write_bytes(executed.read_bytes())
        print(f"Rewrote the outputs of {notebook.path.name}", flush=True)


def _with_timings(run: Run) -> Run:
    timed = {"timings": True} if "timings" in run.notebook.parameters else {}
    return Run(run.notebook, run.label, timed | run.parameters)
