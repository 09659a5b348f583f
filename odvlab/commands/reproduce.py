"""`odvlab reproduce`: run the notebooks and write the report."""

import argparse
import ast
import json
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any

from odvlab.datasets.databases import DATABASES
from odvlab.reproduce.notebook import find_notebooks
from odvlab.reproduce.report import write_report
from odvlab.reproduce.runs import execute, find_databases, open_results, plan
from odvlab.reproduce.together import environment


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Declare the options, which `record` and `check` share."""
    add = parser.add_argument
    add("--data", type=_path, help=f"the folder that holds {', '.join(DATABASES)} (default: data)")
    add("--results", type=_path, default="results", help="where to write (default: results)")
    add("--notebooks", nargs="+", metavar="NUMBER", help="notebooks to run, such as 04 05 (default: all)")
    add(
        "--datasets",
        nargs="+",
        metavar="NAME",
        help="bundled, orl, rendered, a database or a path (default: all)",
    )
    add("--parameters", nargs="+", type=_parameter, default=[], metavar="NAME=VALUE", help="such as seed=1")
    add("--jobs", type=int, help="notebooks or splits to run at once (default: one for each core)")
    add("--scheduler", metavar="ADDRESS", help="run the splits on this dask.distributed cluster")


def run(arguments: argparse.Namespace) -> None:
    """Run the notebooks and write the report. Any failures are raised after that."""
    notebooks = find_notebooks(arguments.notebooks)
    runs = plan(notebooks, announce_databases(arguments.data), arguments.datasets, dict(arguments.parameters))
    output = open_results(arguments.results, runs)
    with long_run(arguments):
        failures = [fault for _, fault in execute(runs, output) if fault]
    page = write_report(output, runs).resolve()
    if failures:
        raise ValueError(
            "\n".join([f"{len(failures)} of {len(runs)} runs failed. The rest are in {page}", *failures])
        )
    print(f"The report is {page}")


def announce_databases(folder: Path | None) -> dict[str, Path]:
    """Find the databases, and say which are there and which are not."""
    default = Path("data")
    databases = find_databases(folder or default) if folder or default.is_dir() else {}
    for name, path in databases.items():
        print(f"Found {name}: {path}")
    if lacking := [name for name in DATABASES if name not in databases]:
        print(
            f"Not in {folder or default}/: {', '.join(lacking)}. Recorded results, where they exist, stand for them."
        )
    return databases


def long_run(arguments: argparse.Namespace, resume: bool = True) -> AbstractContextManager[None]:
    """Tell the kernels where to run their splits, and where to keep those that are finished."""
    return environment(
        {
            "ODVLAB_JOBS": arguments.jobs,
            "ODVLAB_SCHEDULER": arguments.scheduler,
            "ODVLAB_CHECKPOINTS": arguments.results.resolve() / ".checkpoints" if resume else "",
        }
    )


def _path(text: str) -> Path:
    return Path(text).expanduser()


def _parameter(text: str) -> tuple[str, Any]:
    name, equals, value = text.partition("=")
    if not equals:
        raise argparse.ArgumentTypeError(f"write it as NAME=VALUE, not {text!r}")
    try:
        # As text, "false" would count as true.
        literal = ast.literal_eval(value.title() if value.lower() in ("true", "false", "none") else value)
        return name, json.loads(json.dumps(literal))  # papermill would pass a tuple as text.
    except (ValueError, SyntaxError, TypeError):
        return name, value
