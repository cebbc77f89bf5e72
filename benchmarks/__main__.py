"""Runs the sections named on the command line, or all of them, each in a process of its own."""

import os
import platform
import subprocess
import sys
from importlib.metadata import version

SECTIONS = (
    *(
        "knn",
        "knn_small",
        "knn_embeddings",
        "lof",
        "knn_shapes",
        "knn_methods",
        "knn_large",
        "cubes",
        "lesod",
        "groups",
        "outliers",
        "corpus_speed",
        "series",
        "periods",
        "planning",
        "startup",
        "memory",
    ),
    *(
        "interfaces",
        "server",
        "server_rows",
        "spark",
        "corpus",
        "accuracy",
        "ranking",
        "cells",
        "accuracy_time",
        "gating",
        "cubes_quality",
        "lesod_quality",
    ),
)


def main() -> None:
    chosen = sys.argv[1:] or SECTIONS
    if unknown := set(chosen) - set(SECTIONS):
        sys.exit(f"No section {', '.join(unknown)}. There are: {', '.join(SECTIONS)}.")
    packages = ", ".join(f"{name} {version(name)}" for name in ("duckdb", "numba", "scikit-learn", "pyod"))
    print(f"{os.cpu_count()} cores, {platform.machine()}, Python {platform.python_version()}, {packages}")
    failed = []
    for name in chosen:
        print(f"\n## {name}\n", flush=True)
        if subprocess.run([sys.executable, "-u", "-c", f"import benchmarks.{name} as it; it.run()"]).returncode:
            failed.append(name)
    sys.exit(f"Failed: {', '.join(failed)}" if failed else 0)


main()
