import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import nbformat
import pytest
from click.testing import CliRunner
from nbclient import NotebookClient

from oddduck.cli import main

ROOT = Path(__file__).parents[1]


@pytest.fixture
def folder(tmp_path, monkeypatch):
    """A copy of the examples, since they write files beside themselves."""
    shutil.copytree(ROOT / "examples", tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)
    monkeypatch.setenv("IPYTHONDIR", str(tmp_path / "ipython"))
    return tmp_path


def python(*words):
    subprocess.run([sys.executable, *words], check=True, timeout=600)


def test_the_tour_calls_every_function_and_finds_the_known_errors(con, folder):
    python("nycflights.py", "flights.duckdb")
    tour = (folder / "tour.sql").read_text()
    result = CliRunner().invoke(main, ["sql", "--database", "flights.duckdb", "-"], input=tour)
    assert (result.exit_code, result.stderr) == (0, "")
    assert result.stdout.count("wind_speed is 1048") == 3  # alone, per origin, and by a stored model
    macros = con.sql("SELECT function_name FROM duckdb_functions() WHERE database_name = 'temp'").fetchall()
    assert {name for (name,) in macros if name[0] != "_"} <= set(re.findall(r"FROM (\w+)\(", tour))


@pytest.mark.notebook
def test_the_notebook_shows_pictures_progress_and_sql_cells(folder):
    notebook = nbformat.read("flights.ipynb", 4)
    # JupySQL cannot be imported beside a PySpark that lacks grpcio.
    prelude = "import sys, oddduck; sys.modules['pyspark'] = None; oddduck.api.progress.QUIET_SECONDS = 0"
    notebook.cells.insert(0, nbformat.v4.new_code_cell(prelude))
    messages = []

    class Client(NotebookClient):
        def process_message(self, message, *place):
            messages.append(message["content"].get("data", {}))
            return super().process_message(message, *place)

    Client(notebook, timeout=600).execute()
    shown = {
        cell.source: {kind: value for each in cell.outputs for kind, value in each.get("data", {}).items()}
        for cell in notebook.cells
        if cell.cell_type == "code"
    }
    assert ["image/png" in each for source, each in shown.items() if "plot_" in source] == [True] * 4
    [sql_cell] = [each for source, each in shown.items() if source.startswith("%%sql")]
    assert "wind_speed is 1048" in sql_cell["text/html"]
    assert any("<progress" in each.get("text/html", "") for each in messages)
    assert not any("<progress" in each.get("text/html", "") for each in shown.values())
    assert "wind_speed is 1048" in (folder / "weather.html").read_text("utf-8")


@pytest.mark.notebook
@pytest.mark.parametrize("has_data", [True, False])
def test_the_monitoring_notebook_finds_its_six_broken_days(folder, request, has_data):
    notebook = nbformat.read("retail.ipynb", 4)
    if has_data:
        notebook.cells[1].source = notebook.cells[1].source.replace(
            "../../shared", str(request.getfixturevalue("shared"))
        )
    NotebookClient(notebook, timeout=600).execute()
    shown = str([cell.outputs for cell in notebook.cells if cell.cell_type == "code"])
    assert ("these sales are made up" in shown) != has_data
    assert shown.count("'image/png': 'i") == 2
    for day in ("02-16", "03-16", "05-11", "06-08", "07-13", "09-14", "11-15"):
        assert f"around 2011-{day}" in shown


@pytest.mark.notebook
def test_marimo_runs_sql_cells_and_shows_pictures(folder):
    python("-m", "marimo", "export", "html", "planes_marimo.py", "-o", "planes.html")
    page = (folder / "planes.html").read_text("utf-8")
    assert "outlier_reason" in page
    assert "image/png;base64" in page
