"""What each interface adds to the same work: the import, the command line and a notebook."""

import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

import nbformat

from benchmarks.timing import Ratio, best_time
from odvlab.reproduce.notebook import find_notebooks
from odvlab.reproduce.runs import find_databases


def run(data: Path | None) -> Iterator[Ratio]:
    with tempfile.TemporaryDirectory() as scratch:

        def python(*arguments: str, repeats: int = 1) -> float:
            command = [sys.executable, *arguments]
            return best_time(
                lambda: subprocess.run(command, cwd=scratch, check=True, capture_output=True), repeats
            )

        numpy, sklearn = (
            python("-c", f"import {name}", repeats=3) for name in ("numpy", "sklearn.decomposition")
        )
        yield Ratio("import odvlab", "", "import numpy", python("-c", "import odvlab", repeats=3), numpy)
        ours = python("-c", "from odvlab import ODV", repeats=3)
        yield Ratio("from odvlab import ODV", "", "import sklearn.decomposition", ours, sklearn)

        feret = find_databases(data).get("feret") if data else None
        for source in ["orl", *([str(feret)] if feret else [])]:
            library = python("-c", f"import odvlab; odvlab.compare(odvlab.load_faces({source!r}))")
            command = python("-m", "odvlab", "compare", source)
            yield Ratio(
                "odvlab compare, with audit and exports", Path(source).name, "compare()", command, library
            )

        (notebook,) = find_notebooks(["05"])
        cells = [cell.source for cell in nbformat.read(notebook.path, 4).cells if cell.cell_type == "code"]
        script = python("-c", "\n".join(cells))
        command = python("-m", "odvlab", "reproduce", "--notebooks", "05", "--datasets", "bundled")
        yield Ratio("Notebook 05, with pictures and report", "orl", "its cells as a script", command, script)
