"""The one-page report: verdicts, then the tables and figures of every executed notebook. It needs no network."""

import base64
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import jinja2
import nbformat
import pandas as pd

from odvlab.report.style import dataset_title


class Output(NamedTuple):
    caption: str
    kind: str  # "figure", "table" or "text"
    content: str


def page_path(results: Path) -> Path:
    """Where the report goes. A page there that odvlab did not write is never replaced."""
    page = results.resolve() / "index.html"
    if page.exists() and b"<title>odvlab results</title>" not in page.read_bytes():
        raise ValueError(
            f"{page} is not a report of odvlab's. Choose another folder with --results (RESULTS=)."
        )
    return page


def write_page(results: Path, verdicts: pd.DataFrame) -> None:
    """Write `index.html` and the figures' files into the folder `results`."""
    chapters: dict[str, dict[str, Any]] = {}
    records = sorted(
        results.glob("*/*.run.json"), key=lambda path: (path.name, path.parent.name != "bundled", path)
    )
    for record in records:
        path = record.with_name(record.name.replace(".run.json", ".ipynb"))
        if not path.exists() or path.with_suffix(".failed.ipynb").exists():
            continue  # It was deleted, or is left from before a run that failed.
        notebook = nbformat.read(path, as_version=4)
        titles = [title for cell in notebook.cells for title in _headings(cell)]
        chapter = chapters.setdefault(path.stem, {"title": titles[0] if titles else path.stem, "runs": []})
        chapter["runs"].append(
            {
                "label": "Bundled data" if path.parent.name == "bundled" else dataset_title(path.parent.name),
                "notebook": path.relative_to(results).as_posix(),
                "record": record.relative_to(results).as_posix(),
                "outputs": list(_outputs(notebook, path)),
            }
        )
    templates = jinja2.Environment(loader=jinja2.FileSystemLoader(Path(__file__).parent), autoescape=True)
    html = templates.get_template("page.html").render(
        verdicts=verdicts,
        chapters=chapters,
        failed=[path.relative_to(results).as_posix() for path in sorted(results.glob("*/*.failed.ipynb"))],
        files=[path.relative_to(results).as_posix() for path in sorted(results.glob("*/*.csv"))],
    )
    page_path(results).write_text(html, encoding="utf-8")


def _headings(cell: nbformat.NotebookNode) -> list[str]:
    headings = re.findall(r"^#+ +(.+)$", cell.source, re.MULTILINE) if cell.cell_type == "markdown" else []
    return [re.sub(r"[`$]", "", heading) for heading in headings]


def _outputs(notebook: nbformat.NotebookNode, path: Path) -> Iterator[Output]:
    """Each output under its nearest heading. Pictures are written to `figures/`, beside the notebook."""
    figures = path.parent / "figures"
    figures.mkdir(exist_ok=True)
    for stale in figures.glob(f"{path.stem}-*.png"):
        stale.unlink()
    caption, count = "", 0
    for cell in notebook.cells:
        caption = [caption, *_headings(cell)][-1]
        for output in cell.get("outputs", []):
            data = output.get("data", {"text/plain": output.get("text", "")})
            if "image/png" in data:
                count += 1
                figure = (
                    figures / f"{path.stem}-{count:02}-{re.sub(r'[^a-z0-9]+', '-', caption.lower())[:50]}.png"
                )
                figure.write_bytes(base64.b64decode(data["image/png"]))
                yield Output(caption, "figure", figure.relative_to(path.parent.parent).as_posix())
            elif "text/html" in data:
                yield Output(caption, "table", data["text/html"])
            elif "application/vnd.jupyter.widget-view+json" not in data:
                yield Output(caption, "text", data.get("text/markdown", data["text/plain"]))
