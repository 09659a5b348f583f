"""One notebook: its parameters, and a strict run of it through papermill."""

import ast
import os
import re
import tempfile
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import nbformat
import papermill
from jupyter_client.kernelspec import KernelSpecManager
from jupyter_client.manager import AsyncKernelManager
from nbclient.exceptions import DeadKernelError
from nbformat import NotebookNode
from nbformat.v4 import new_markdown_cell, new_notebook
from traitlets.config import Config

from odvlab.files import replacing
from odvlab.resources import bundled


class Executed(NamedTuple):
    """A notebook after a run, and why it stopped before its end, or "" if it did not."""

    notebook: NotebookNode
    fault: str

    @property
    def text(self) -> str:
        """The content of its .ipynb file."""
        return nbformat.writes(self.notebook) + "\n"


class _ThisPython(AsyncKernelManager):
    """Starts the kernel in this environment, whatever kernels the user has registered."""

    def __init__(self, **options: Any) -> None:
        super().__init__(kernel_spec_manager=KernelSpecManager(kernel_dirs=[]), **options)


@dataclass(frozen=True)
class Notebook:
    """A notebook's file, with what its metadata and its cell of parameters say."""

    path: Path

    @property
    def name(self) -> str:
        """The file's name without its ending."""
        return self.path.stem

    @cached_property
    def parameters(self) -> dict[str, Any]:
        """The names and default values in the cell tagged `parameters`."""
        cells = [cell for cell in self.read().cells if "parameters" in cell.metadata.get("tags", [])]
        if not cells:
            raise ValueError(f"{self.path.name} has no cell tagged 'parameters'.")
        assignments = [node for node in ast.parse(cells[0].source).body if isinstance(node, ast.Assign)]
        return {ast.unparse(node.targets[0]): ast.literal_eval(node.value) for node in assignments}

    @cached_property
    def datasets(self) -> list[str]:
        """The datasets that it is meant for, beside its default."""
        return list(self.read().metadata.get("odvlab", {}).get("datasets", []))

    @cached_property
    def optional(self) -> list[str]:
        """The experiments that it makes only if given something that not everyone has, such as weights."""
        return list(self.read().metadata.get("odvlab", {}).get("optional", []))

    @property
    def reads_results(self) -> bool:
        """Whether it reads the other notebooks' tables, and so must run after them."""
        return "results_dir" in self.parameters

    def parameters_for(self, command: str) -> dict[str, Any]:
        """The parameters that its metadata asks "record" or "check" to set on the databases."""
        return dict(self.read().metadata.get("odvlab", {}).get(command, {}))

    def read(self) -> NotebookNode:
        """The notebook as it is on the disk."""
        return nbformat.read(self.path, as_version=4)

    def run(self, parameters: dict[str, Any], every_cell: bool = False) -> Executed:
        """Run a copy with some parameters changed.

        Cells tagged `default-only` do not depend on the dataset, so on any other they are left out, unless
        `every_cell` asks for what JupyterLab would do.
        """
        if unknown := sorted(parameters.keys() - self.parameters.keys()):
            raise ValueError(f"{self.name} has no parameter {unknown}. It has {list(self.parameters)}.")
        notebook = self.read()
        if not every_cell and parameters.get("dataset") not in (None, self.parameters.get("dataset")):
            notebook.cells = [
                cell for cell in notebook.cells if "default-only" not in cell.metadata.get("tags", [])
            ]
        with tempfile.TemporaryDirectory() as scratch, _socket_folder() as sockets:
            aside = Path(scratch) / self.path.name
            private_sockets = {"transport": "ipc", "ip": f"{sockets}/kernel"}
            try:
                papermill.execute_notebook(
                    notebook,
                    aside,
                    parameters,
                    kernel_name="python3",
                    kernel_manager_class=_ThisPython,
                    config=Config(KernelManager=private_sockets if os.name == "posix" else {}),
                    extra_arguments=["--log-level=CRITICAL"],  # A normal shutdown can log an interrupt.
                    cwd=Path.cwd(),
                    progress_bar=False,
                    request_save_on_cell_execute=False,
                )
            except papermill.PapermillExecutionError:
                pass  # The cause is read from the cells below, together with those that papermill lets pass.
            except DeadKernelError:
                cause = "the kernel exited or was killed, perhaps for lack of memory"
                return Executed(new_notebook(cells=[new_markdown_cell(f"No output: {cause}.")]), cause)
            executed = nbformat.read(aside, as_version=4)
        return Executed(_without_run_details(executed), _first_fault(executed))

    def execute(self, parameters: dict[str, Any], target: Path) -> None:
        """`run`, and write the result to `target`. A failure raises, and leaves `target` as it was."""
        executed = self.run(parameters)
        if executed.fault:
            raise ValueError(f"{self.name}: {executed.fault}")
        with replacing(target) as file:
            file.write(executed.text.encode())


def find_notebooks(choices: list[str] | None = None) -> list[Notebook]:
    """All notebooks, or those chosen by number ("5", "05"), by name or by the path of an .ipynb file."""
    paths = sorted(bundled("notebooks").glob("*.ipynb"))
    if not choices:
        return [Notebook(path) for path in paths]
    chosen = set()
    for choice in choices:
        matches = [
            path for path in paths if choice.zfill(2) in (path.name[:2], path.stem, path.stem[3:], path.name)
        ]
        if choice.endswith(".ipynb") and Path(choice).is_file():
            matches = [Path(choice).resolve()]
        if not matches:
            raise ValueError(f"No notebook {choice!r}. There are: {', '.join(path.stem for path in paths)}.")
        chosen.update(matches)
    return [Notebook(path) for path in sorted(chosen, key=lambda path: path.name)]


def _socket_folder() -> tempfile.TemporaryDirectory[str]:
    """A private folder with a short path: a Unix socket's whole path must fit in about 100 bytes."""
    too_long = os.name == "posix" and len(os.fsencode(tempfile.gettempdir())) > 70
    return tempfile.TemporaryDirectory(dir="/tmp" if too_long else None)


def _first_fault(notebook: NotebookNode) -> str:
    for cell in notebook.cells:
        if cell.cell_type != "code" or not cell.source.strip():
            continue
        for output in cell.outputs:
            if output.output_type == "error":
                what = "exited early" if output.ename == "SystemExit" else "failed"
                message = re.sub(r"\x1b\[[\d;]*m", "", output.evalue)
                return f"cell {cell.execution_count} {what} with {output.ename}: {message}"
        if cell.execution_count is None:
            return f"it stopped early, before the cell {cell.source.splitlines()[0]!r}"
    return ""


def _without_run_details(notebook: NotebookNode) -> NotebookNode:
    """Drop times, paths and random ids, so that an unchanged result is an unchanged file."""
    notebook.metadata = {
        key: notebook.metadata[key] for key in ("kernelspec", "odvlab") if key in notebook.metadata
    }
    notebook.metadata["language_info"] = {"name": "python"}
    for position, cell in enumerate(notebook.cells):
        cell.id = f"cell-{position}"
        cell.metadata = {"tags": cell.metadata.tags} if cell.metadata.get("tags") else {}
    return notebook
