"""Runs every example in the README and the manual, a page at a time, and compares what the page shows of its output.

A page shows a query's rows as comment lines under it, and what a program prints as a text block after it.
"""

import os
import re
import subprocess
import sys
from itertools import zip_longest
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
BLOCK = re.compile(
    r"(<!-- not run: .+ -->\n+)?^```(sql|python|sh)\n((?s:.*?))^```\n(?:\n```text\n((?s:.*?))^```)?", re.MULTILINE
)
SHOWN_ROWS = re.compile(r"((?:^-- .*\n)+)", re.MULTILINE)


def examples(page):
    return [example for excuse, *example in BLOCK.findall(page.read_text()) if not excuse]


def run_sql(con, code):
    pieces = SHOWN_ROWS.split(code)
    for queries, shown in zip_longest(pieces[::2], pieces[1::2]):
        statements = [statement.query for statement in con.extract_statements(queries)]
        for query in statements[: -1 if shown else None]:
            con.execute(query).fetchall()
        if shown:
            found = con.sql(statements[-1]).select("coalesce(COLUMNS(*)::VARCHAR, 'NULL')").fetchall()
            assert "".join(f"-- {' | '.join(row)}\n" for row in found) == shown


@pytest.mark.parametrize("page", [page for page in PAGES if examples(page)], ids=lambda page: page.name)
def test_examples_give_what_the_page_shows(con, page, tmp_path, monkeypatch, capfd):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)
    monkeypatch.setenv("MPLBACKEND", "agg")
    (tmp_path / "examples").symlink_to(ROOT / "examples")
    names = {"con": con}
    for language, code, shown in examples(page):
        capfd.readouterr()
        if language == "sql":
            run_sql(names["con"], code)
        elif language == "python":
            exec(code, names)
        else:
            subprocess.run(["bash", "-euc", code], check=True, timeout=300)
        if shown:
            assert capfd.readouterr().out.strip() == shown.strip()


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_no_shown_output_escapes_comparison(page):
    assert page.read_text().count("```text") == sum(bool(shown) for *_, shown in examples(page))


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for file, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / file if file else page
        assert target.exists(), file
        headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE) if anchor else [""]
        assert anchor in [re.sub(r"[^\w -]", "", each).lower().replace(" ", "-") for each in headings], (file, anchor)


def test_the_readme_lists_every_page():
    assert [page.name for page in PAGES[1:] if f"(docs/{page.name})" not in PAGES[0].read_text()] == []
