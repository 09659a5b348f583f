"""An executed notebook as a web page that needs no network and no script: prose, equations, code and figures."""

from __future__ import annotations

import re
from functools import cache
from html import escape
from pathlib import Path
from typing import Any

import jinja2
from latex2mathml.converter import convert
from nbconvert import HTMLExporter
from nbconvert.filters.markdown_mistune import IPythonRenderer, MarkdownWithMath
from nbformat import NotebookNode
from pygments.formatters import HtmlFormatter

TEMPLATES = jinja2.Environment(
    loader=jinja2.FileSystemLoader(Path(__file__).with_name("templates")), autoescape=True
)


class _OfflineRenderer(IPythonRenderer):
    """Equations become MathML, which browsers draw themselves, and links lead to the other notebooks' pages."""

    def inline_math(self, body: str) -> str:
        return convert(body)

    def block_math(self, body: str) -> str:
        return convert(body, display="block")

    def link(self, text: str, url: str, title: str | None = None) -> str:
        if notebook := re.fullmatch(r"(\w+)\.ipynb(#.*)?", url):
            url = f"../bundled/{notebook[1]}.html{notebook[2] or ''}"
        # The project's other files do not come with a report.
        return super().link(text, url, title) if notebook or url.startswith(("#", "http")) else text

    def heading(self, text: str, level: int, **attributes: Any) -> str:
        anchor = re.sub(r"\s", "-", re.sub(r"<[^>]*>", "", text))
        return f'<h{level} id="{escape(anchor, quote=False)}">{text}</h{level}>\n'


class _Exporter(HTMLExporter):
    def markdown2html(self, source: str) -> str:
        return MarkdownWithMath(renderer=_OfflineRenderer(escape=False)).render(source)


def headings(notebook: NotebookNode) -> list[str]:
    """The text of every heading, in order."""
    return [heading for cell in notebook.cells for heading in cell_headings(cell)]


def cell_headings(cell: NotebookNode) -> list[str]:
    """The text of the headings in one cell."""
    return re.findall(r"^#+ +(.+)$", cell.source, re.MULTILINE) if cell.cell_type == "markdown" else []


def notebook_page(notebook: NotebookNode, origin: str, files: dict[str, str]) -> str:
    """The HTML of a notebook, for a subfolder of the report.

    Parameters
    ----------
    notebook : NotebookNode
    origin : str
        A sentence on where its outputs come from.
    files : dict
        The text and the address of each link to a file that goes with it.
    """
    body, _ = _exporter().from_notebook_node(notebook)
    return TEMPLATES.get_template("notebook.html").render(
        title=next(iter(headings(notebook)), "Notebook"),
        origin=origin,
        files=files,
        body=body,
        highlighting=HtmlFormatter().get_style_defs(".highlight"),
    )


@cache
def _exporter() -> HTMLExporter:
    prompts = {"exclude_input_prompt": True, "exclude_output_prompt": True}
    # A saved widget needs scripts, so its still picture is shown.
    kinds = {
        "NbConvertBase": {"display_data_priority": ["image/png", "text/html", "text/markdown", "text/plain"]}
    }
    return _Exporter(template_name="basic", config=kinds, **prompts)
