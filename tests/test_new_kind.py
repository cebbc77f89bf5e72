"""The kind of evidence that docs/contributing.md shows works everywhere, with only its module and its listing."""

import re
import textwrap
from dataclasses import dataclass
from pathlib import Path
from types import ModuleType

import numpy as np
from helpers import flagged_rows, rows, store

from oddduck.udfs.detector import check, detector
from oddduck.udfs.detector.decide import gate
from oddduck.udfs.models.storage import current

PAGE = (Path(__file__).parents[1] / "docs" / "contributing.md").read_text()


def test_the_example_kind(con, monkeypatch):
    kind = ModuleType(__name__)
    vars(kind).update(vars(check), np=np, dataclass=dataclass)
    exec(
        textwrap.dedent(re.search(r"```python\n(.*?) *```", PAGE.partition("Adding a kind")[2], re.DOTALL)[1]),
        vars(kind),
    )
    for module in (detector, current):
        monkeypatch.setattr(module, "KINDS", (*module.KINDS, kind))
    monkeypatch.setattr(gate, "KINDS_OF_KEY", (*gate.KINDS_OF_KEY, "lottery"))
    store(con, seat=np.arange(200) % 50)
    con.execute("CREATE TABLE m AS FROM fit_outliers('t')")
    assert flagged_rows(con) == flagged_rows(con, "score_outliers('t', 'm')") == [13, 63, 113, 163]
    assert rows(con, "SELECT finding, row_count, rule FROM outlier_findings('t')") == [
        ("lottery: seat", 4, '"seat" = 13')
    ]
    assert flagged_rows(con, "outliers('t', accept => ['lottery: seat'])") == []
