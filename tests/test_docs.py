"""Runs every example in the README and the manual, a page at a time, top to bottom."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
BLOCK = re.compile(r"(<!-- not run: .+ -->\n+)?^```(sql|python|sh)\n((?s:.*?))^```", re.MULTILINE)


def examples(page):
    return [(language, code) for excuse, language, code in BLOCK.findall(page.read_text()) if not excuse]


@pytest.mark.parametrize("page", [page for page in PAGES if examples(page)], ids=lambda page: page.name)
def test_examples_run(con, page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)
    monkeypatch.setenv("MPLBACKEND", "agg")
    names = {"con": con}
    for language, code in examples(page):
        if language == "sql":
            for statement in names["con"].extract_statements(code):
                names["con"].execute(statement.query).fetchall()
        elif language == "python":
            exec(code, names)
        else:
            subprocess.run(["bash", "-euc", code], check=True, timeout=300)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!https?:)([^)#]+)", page.read_text())
    assert [target for target in targets if not (page.parent / target).exists()] == []


def test_the_readme_lists_every_page():
    assert [page.name for page in PAGES[1:] if f"(docs/{page.name})" not in PAGES[0].read_text()] == []
