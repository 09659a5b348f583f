"""The report: one short page of verdicts and key figures, with a page for each notebook behind it."""

from __future__ import annotations

import base64
import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import quote

import nbformat
from nbformat import NotebookNode

from odvlab.datasets.databases import DATABASES
from odvlab.files import OutputFolder
from odvlab.reproduce.notebook import find_notebooks
from odvlab.reproduce.pages import TEMPLATES, cell_headings, headings, notebook_page
from odvlab.reproduce.runs import DEFAULT, Run
from odvlab.reproduce.verdicts import verdicts
from odvlab.resources import bundled

_ORIGINS = {
    "now": "Computed in the last run.",
    "earlier": "Computed in an earlier run.",
    "shipped": "Not run here: these outputs come with odvlab.",
}


class Page(NamedTuple):
    """A notebook on one dataset. Its `origin` is "now", "earlier" or "shipped"."""

    label: str
    name: str
    notebook: NotebookNode
    origin: str

    @property
    def address(self) -> str:
        """Its file, from the top of the report."""
        return f"{self.label}/{self.name}.html"

    @property
    def title(self) -> str:
        """The notebook's first heading."""
        return next(iter(headings(self.notebook)), self.name)


class Figure(NamedTuple):
    """A picture in a notebook, under its nearest heading. A cell's tag `key-figure` puts it on the first page."""

    address: str
    png: bytes
    heading: str
    is_key: bool


def write_report(output: OutputFolder, runs: list[Run]) -> Path:
    """Write index.html, each notebook's page and its figures, and return the path of the first.

    Parameters
    ----------
    output : OutputFolder
        The folder of results. Executed notebooks that earlier runs left there are included.
    runs : list of Run
        Those that were just made.
    """
    written = output.written()
    pages = _pages(output.path, written, runs)
    files: dict[str, str | bytes] = {}
    key_figures = []
    for page in pages.values():
        beside = {"Notebook": f"{page.name}.ipynb", "Parameters and versions": f"{page.name}.run.json"}
        origin = f"{_ORIGINS[page.origin]} Rows marked recorded always come with odvlab."
        files[page.address] = notebook_page(page.notebook, origin, {} if page.origin == "shipped" else beside)
        figures = list(_figures(page))
        files |= {figure.address: figure.png for figure in figures}
        key_figures += [(page, figure) for figure in figures if figure.is_key and page.label == DEFAULT]
    table = verdicts(output.path)
    files["index.html"] = TEMPLATES.get_template("index.html").render(
        central=[row | {"link": _link(row, pages)} for row in table.to_dict("records") if row["sentence"]],
        claims=len(table),
        figures=key_figures,
        notebooks=[page for page in pages.values() if page.label == DEFAULT],
        datasets=_datasets(output.path, pages),
        failed=[name for name in written if name.endswith(".failed.ipynb")],
    )
    output.write_all(
        files, stale=[name for name in written if re.fullmatch(r"[^/]+/(figures/.+|[^/]+\.html)", name)]
    )
    return output.path / "index.html"


def _pages(folder: Path, written: list[str], runs: list[Run]) -> dict[tuple[str, str], Page]:
    """Each notebook's last run on each dataset. One that was never run here is shown as it was shipped."""
    pages = {
        (DEFAULT, each.name): Page(DEFAULT, each.name, each.read(), "shipped") for each in find_notebooks()
    }
    just_made = {(run.label, run.notebook.name) for run in runs}
    for record in written:
        if match := re.fullmatch(r"([^/]+)/([^/]+)\.run\.json", record):
            label, name = match.groups()
            if f"{label}/{name}.ipynb" in written and f"{label}/{name}.failed.ipynb" not in written:
                notebook = nbformat.read(folder / label / f"{name}.ipynb", as_version=4)
                origin = "now" if (label, name) in just_made else "earlier"
                pages[label, name] = Page(label, name, notebook, origin)
    return pages


def _figures(page: Page) -> Iterator[Figure]:
    heading, count = page.title, 0
    for cell in page.notebook.cells:
        heading = [heading, *cell_headings(cell)][-1]
        for output in cell.get("outputs", []):
            if picture := output.get("data", {}).get("image/png"):
                count += 1
                words = re.sub(r"[^a-z0-9]+", "-", heading.lower()).strip("-")[:50]
                address = f"{page.label}/figures/{page.name}-{count:02}-{words}.png"
                is_key = "key-figure" in cell.metadata.get("tags", [])
                yield Figure(address, base64.b64decode(picture), heading, is_key)


def _link(verdict: dict[str, Any], pages: dict[tuple[str, str], Page]) -> str:
    """The evidence for a verdict: in the run that computed it, or else beside the recorded results."""
    page = pages.get((verdict["dataset"], verdict["notebook"]))
    if not (page and verdict["origin"] == "fresh" and verdict["section"] in headings(page.notebook)):
        page = pages[DEFAULT, verdict["notebook"]]
    return f"{quote(page.address)}#{quote(verdict['anchor'])}"


def _datasets(folder: Path, pages: dict[tuple[str, str], Page]) -> list[dict[str, Any]]:
    """For each dataset: its title, its pages by origin, and whether odvlab comes with results on it."""
    recorded = [name for name in DATABASES if (bundled("data/recorded") / name).is_dir()]
    return [
        {
            "title": _title(label, folder),
            "recorded": label in recorded,
            **{
                origin: [page for page in pages.values() if (page.label, page.origin) == (label, origin)]
                for origin in ("now", "earlier")
            },
        }
        for label in dict.fromkeys([DEFAULT, *recorded, *(label for label, _ in pages)])
    ]


def _title(label: str, folder: Path) -> str:
    """An experiment's record names the data, a stand-in as such. The defaults have no folder of their own."""
    if label == DEFAULT:
        return "ORL and rendered heads (synthetic)"
    records = [*(folder / label).glob("*.json"), *(bundled("data/recorded") / label).glob("*.json")]
    titles = (json.loads(record.read_text(encoding="utf-8")).get("title") for record in records)
    return next(filter(None, titles), label)
