"""JupyterLab and the report in a real Chromium, found on PATH or named by ODVLAB_CHROMIUM."""

import os
import secrets
import shutil
import socket
import subprocess
import sys
import time

import pytest

from odvlab.cli import main
from odvlab.reproduce.notebook import find_notebooks
from odvlab.resources import bundled

pytestmark = pytest.mark.browser

NOTEBOOK = "jupyterapp.shell.currentWidget.content"
CODE_CELLS = f"{NOTEBOOK}.widgets.map(cell => cell.model.toJSON()).filter(cell => cell.cell_type == 'code')"


@pytest.fixture(scope="module")
def browser():
    from playwright.sync_api import sync_playwright

    names = (os.environ.get("ODVLAB_CHROMIUM", "chromium"), "chromium-browser", "google-chrome")
    program = next(filter(None, map(shutil.which, names)), None)
    assert program, "Install Chromium, or name it in ODVLAB_CHROMIUM."
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program)


@pytest.fixture
def page(browser):
    page = browser.new_page(viewport={"width": 1400, "height": 1000})
    page.set_default_timeout(240_000)
    yield page
    page.close()


@pytest.fixture(scope="module")
def lab(tmp_path_factory):
    """The address of a JupyterLab on loopback, over a copy of the notebooks, with {} for a file's name."""
    home = tmp_path_factory.mktemp("lab")
    shutil.copytree(bundled("notebooks"), home / "notebooks")
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    token, log = secrets.token_hex(), home / "lab.log"
    options = [
        *("--no-browser", "--allow-root", "--ip=127.0.0.1", f"--port={port}", "--ServerApp.port_retries=0"),
        *(
            "--LabApp.expose_app_in_browser=True",
            "--LabApp.news_url=None",
            "--LabApp.extension_manager=readonly",
        ),
        "--LabApp.check_for_updates_class=jupyterlab.NeverCheckForUpdate",
    ]
    folders = ("JUPYTER_RUNTIME_DIR", "JUPYTER_CONFIG_DIR", "JUPYTER_DATA_DIR", "JUPYTERLAB_WORKSPACES_DIR")
    variables = os.environ | {name: str(home / name) for name in folders} | {"JUPYTER_TOKEN": token}
    with log.open("w") as errors:
        command = [sys.executable, "-m", "jupyterlab", *options]
        server = subprocess.Popen(command, cwd=home / "notebooks", env=variables, stderr=errors)
    try:
        deadline = time.monotonic() + 90
        while "is running at" not in log.read_text():
            assert server.poll() is None and time.monotonic() < deadline, log.read_text()
            time.sleep(0.3)
        yield f"http://127.0.0.1:{port}/lab/tree/{{}}?reset&token={token}"
    finally:
        server.terminate()
        server.wait()


def run_all(page, lab, notebook):
    page.goto(lab.format(notebook.path.name))
    page.get_by_text("| Idle").first.wait_for()
    page.evaluate("jupyterapp.commands.execute('notebook:clear-all-cell-outputs')")
    page.evaluate("jupyterapp.commands.execute('notebook:run-all-cells')")
    return page.evaluate(CODE_CELLS)


@pytest.mark.parametrize("notebook", find_notebooks(), ids=lambda notebook: notebook.name)
def test_run_all_ends_with_no_error_or_warning(page, lab, notebook):
    cells = run_all(page, lab, notebook)
    assert [cell["execution_count"] for cell in cells] == list(range(1, len(cells) + 1))
    outputs = [output for cell in cells for output in cell["outputs"]]
    assert [output for output in outputs if "ename" in output or output.get("name") == "stderr"] == []
    assert any("image/png" in output.get("data", {}) for output in outputs)
    page.evaluate("jupyterapp.shell.currentWidget.sessionContext.shutdown()")


def test_a_slider_redraws_the_head(page, lab):
    run_all(page, lab, *find_notebooks(["01"]))
    position = f"{NOTEBOOK}.widgets.findIndex(cell => cell.model.toJSON().source.includes('explore(compare'))"
    page.evaluate(f"{NOTEBOOK}.scrollToItem({position}, 'start')")
    page.get_by_text("Drawn for yaw = -25").wait_for()
    page.locator(".widget-slider", has_text="yaw").locator(".noUi-handle").press("ArrowRight")
    page.get_by_text("Drawn for yaw = -24").wait_for()


@pytest.fixture(scope="module")
def report(tmp_path_factory):
    folder = tmp_path_factory.mktemp("report")
    main(["reproduce", "--results", str(folder), "--notebooks", "02", "--datasets", "bundled"])
    return folder


@pytest.mark.parametrize("width", [1280, 390])
def test_every_page_of_the_report_fits_the_screen_and_needs_no_network(page, report, width):
    requested = []
    page.on("request", lambda request: requested.append(request.url))
    page.set_viewport_size({"width": width, "height": 900})
    for path in report.rglob("*.html"):
        page.goto(path.as_uri())
        assert page.evaluate("document.documentElement.scrollWidth") <= width, path
        widths = page.evaluate("[...document.images].map(image => image.naturalWidth)")
        assert widths and all(widths), path
    assert all(url.startswith(("file:", "data:")) for url in requested)


def test_the_first_page_is_short_and_each_verdict_leads_to_its_evidence(page, report):
    page.set_viewport_size({"width": 1280, "height": 900})
    page.goto((report / "index.html").as_uri())
    assert page.evaluate("document.documentElement.scrollHeight") <= 2 * 900
    links = page.locator("a.verdict").evaluate_all("links => links.map(link => link.href)")
    assert len(links) >= 10
    for link in links:
        page.goto(link)
        assert page.locator(":target").count() == 1, link


def test_equations_are_drawn(page, report):
    page.goto((report / "bundled/03_discriminant_vectors.html").as_uri())
    assert page.locator("math").first.bounding_box()["width"] > 0
    assert "$" not in "".join(page.locator("p").all_inner_texts())
