"""A cached kernel is reused until something that it was compiled from changes."""

import pytest
from helpers import run_python

CALLEE = "from oddduck.udfs.runtime.compiled import subroutine\n@subroutine\ndef callee(x): return x + {}\n"
CALLER = """
from oddduck.callee import callee
from oddduck.constants import FACTOR
from oddduck.udfs.runtime.compiled import kernel
@kernel
def caller(x): return FACTOR * callee(x)
"""


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    monkeypatch.delenv("NUMBA_CACHE_DIR", raising=False)
    for name in ("HOME", "XDG_CACHE_HOME"):
        monkeypatch.setenv(name, str(tmp_path / "home"))
    return tmp_path / "home"


def test_a_change_in_another_file_is_seen(tmp_path, home):
    def result(added, factor):
        """And whether it came from the cache."""
        (tmp_path / "caller.py").write_text(CALLER)
        (tmp_path / "callee.py").write_text(CALLEE.format(added))
        (tmp_path / "constants.py").write_text(f"FACTOR = {factor}")
        return run_python(f"""
            import sys, oddduck
            sys.dont_write_bytecode = True
            oddduck.__path__.append({str(tmp_path)!r})
            from oddduck.caller import caller
            print(caller(1), bool(caller.stats.cache_hits))""").strip()

    assert [result(1, 10), result(1, 10), result(2, 10), result(2, 11)] == [
        "20 False",
        "20 True",
        "30 False",
        "33 False",
    ]
    # pip would leave kernels beside the sources behind.
    assert {home in path.parents for path in tmp_path.rglob("*.nbi")} == {True}
