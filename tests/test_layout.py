"""Imports run one way: from what people touch, through the functions, down to the methods."""

import ast
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
EVERYONE = {"arrays", "errors", "old_duckdb", "runtime"}
METHODS = {"cubes", "neighbors", "lesod", "series"}
# For each package in udfs, the others that it may import.
MAY_IMPORT = {
    "arrays": set(),
    "errors": set(),
    "old_duckdb": set(),
    "runtime": set(),
    "columns": set(),
    "profile": {"columns"},
    "cubes": {"columns"},
    "neighbors": {"columns"},
    "lesod": {"columns"},
    "series": set(),
    "periods": {"columns", "detector", "series", "sqlgen"},
    "sqlgen": {"columns", "profile", "cubes"},
    "detector": {"columns", "profile", "cubes", "neighbors", "series", "sqlgen"},
    "bridge": {"columns", "profile"},
    "models": {"bridge", "columns", "profile", "detector", "series", "sqlgen"},
    "functions": {"bridge", "columns", "profile", "detector", "models", "periods", "sqlgen", *METHODS},
}
MODULES = sorted(path for path in (ROOT / "udfs").rglob("*.py") if path != ROOT / "udfs" / "__init__.py")


def imported_by(path):
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.Import):
            yield from (alias.name.split(".") for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            assert not node.level, f"{path} has a relative import"
            yield from ([*node.module.split("."), alias.name] for alias in node.names)


@pytest.mark.parametrize(
    "package", sorted({path.relative_to(ROOT / "udfs").parts[0].removesuffix(".py") for path in MODULES})
)
def test_imports_run_one_way(package):
    allowed = MAY_IMPORT[package] | EVERYONE | {package}
    for path in MODULES:
        if path.relative_to(ROOT / "udfs").parts[0].removesuffix(".py") == package:
            for name in imported_by(path):
                if name[0] == "oddduck":
                    assert name[1] == "udfs" and name[2] in allowed, f"{path} imports {'.'.join(name)}"
                elif package in METHODS:
                    assert name[0] not in {"duckdb", "pyarrow", "sqlglot", "rich"}, f"{path} imports {name[0]}"


def test_reporting_does_not_import_what_calls_it():
    for path in (ROOT / "extension" / "reporting").rglob("*.py"):
        assert not [name for name in imported_by(path) if name[:2] in (["oddduck", "api"], ["oddduck", "cli"])], path
