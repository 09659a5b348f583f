"""`odvlab check`: run the notebooks on the databases with one repeat, and fail if a recorded number has moved."""

import argparse
import tempfile
from pathlib import Path

from odvlab.commands.reproduce import add_arguments, announce_databases, long_run
from odvlab.datasets.databases import DATABASES
from odvlab.reproduce.notebook import find_notebooks
from odvlab.reproduce.recorded import drift, is_timed
from odvlab.reproduce.runs import Run, execute, open_results, plan
from odvlab.resources import bundled

__all__ = ["add_arguments", "run"]


def run(arguments: argparse.Namespace) -> None:
    """Run the notebooks, and raise a ValueError that lists each number which has moved."""
    recorded, databases = bundled("data/recorded"), announce_databases(arguments.data)
    notebooks = find_notebooks(arguments.notebooks)
    planned = plan(notebooks, databases, arguments.datasets, dict(arguments.parameters), "check")
    runs = [_one_repeat(run) for run in planned if run.label in DATABASES and (recorded / run.label).is_dir()]
    if not runs:
        raise ValueError(f"{arguments.data or 'data'} holds no database that has recorded results.")
    output = open_results(arguments.results / "check", runs)
    with tempfile.TemporaryDirectory() as scratch, long_run(arguments, resume=False):
        faults = [fault for _, fault in execute(runs, output, tables=Path(scratch)) if fault]
        fresh = sorted(
            path.relative_to(scratch) for path in Path(scratch).glob("*/*.json") if not is_timed(path)
        )
        drifts = {name: drift(scratch / name, recorded / name) for name in fresh}
    optional = {Path(run.label, f"{name}.json") for run in runs for name in run.notebook.optional}
    for name in sorted(optional.difference(fresh)):
        if (recorded / name).exists():
            print(f"{name.with_suffix('')} is optional and was not run, so it is not checked.")
    if not arguments.notebooks:
        names = (path.relative_to(recorded) for run in runs for path in (recorded / run.label).glob("*.json"))
        drifts |= {
            name: "no notebook made it"
            for name in names
            if name not in {*fresh, *optional} and not is_timed(recorded / name)
        }
    faults += [f"{name.with_suffix('')}: {fault}" for name, fault in drifts.items() if fault]
    if faults:
        raise ValueError("\n".join(["The results no longer match data/recorded.", *faults]))
    print(f"All {len(fresh)} recorded experiments hold.")


def _one_repeat(run: Run) -> Run:
    fewer = {"repeats": 1} if "repeats" in run.notebook.parameters else {}
    return Run(run.notebook, run.label, fewer | run.parameters)
