"""The project's own files agree with each other."""

import ast
import re
import tomllib
from pathlib import Path

import pytest

import odvlab

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", ROOT / "data/README.md", *sorted(ROOT.glob("docs/**/*.md"))]
CONDA_NAMES = {"matplotlib": "matplotlib-base", "seaborn": "seaborn-base", "jupyter-client": "jupyter_client"}

# What each layer may import, beside itself.
FOUNDATION = {"linalg", "machine", "pixels", "resources", "files", "environment"}
LAYERS = {
    "geometry": FOUNDATION,
    "methods": FOUNDATION,
    "datasets": FOUNDATION | {"geometry"},
    "evaluation": FOUNDATION | {"datasets", "methods"},
    "report": FOUNDATION | {"geometry", "datasets", "evaluation"},
    "reproduce": FOUNDATION | {"datasets", "evaluation", "report"},
}


def imported_layers(source):
    """The parts of odvlab that some code imports. The package itself, which reaches them all, counts as ""."""
    names = []
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Import):
            names += [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            names.append("odvlab" if node.level else node.module)
    return {f"{name}.".split(".")[1] for name in names if name.partition(".")[0] == "odvlab"}


def test_the_conda_environment_matches_pyproject():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    wanted = [each.split(">=") for each in project["dependencies"] + project["optional-dependencies"]["test"]]
    expected = [f"{CONDA_NAMES.get(name, name)}>={version}" for name, version in wanted]
    listed = re.findall(r"^  - (.+)$", (ROOT / "environment.yml").read_text(), re.MULTILINE)
    assert listed[:2] == ["conda-forge", "nodefaults"]
    assert set(listed[2:]) == {f"python{project['requires-python']}", "pip", "make", *expected}


@pytest.mark.parametrize("layer", LAYERS)
def test_imports_run_one_way(layer):
    for path in (ROOT / "odvlab" / layer).rglob("*.py"):
        assert imported_layers(path.read_text(encoding="utf-8")) <= LAYERS[layer] | {layer}, path


@pytest.mark.parametrize(
    "line", ["import odvlab", "from odvlab import ODV", "import odvlab.cli", "from .. import x"]
)
def test_the_layers_see_every_form_of_import(line):
    assert imported_layers(line) - FOUNDATION


def test_every_public_name_has_a_docstring_that_stands_alone():
    for name in odvlab.__all__:
        text = getattr(odvlab, name).__doc__
        assert "Examples\n" in text and "Args:" not in text, name


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_a_pages_links_lead_somewhere_and_its_examples_run(page, tmp_path, monkeypatch):
    text = page.read_text()
    links = re.findall(r"\]\((?!https?:)([^)#\s]+)[^)]*\)", text)
    assert [link for link in links if not (page.parent / link).exists()] == []
    monkeypatch.chdir(tmp_path)
    namespace = {"__name__": "__main__"}
    for example in re.findall(r"^```python\n(.*?)^```", text, re.MULTILINE | re.DOTALL):
        exec(compile(example, str(page), "exec"), namespace)
