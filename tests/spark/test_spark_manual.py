import re
from pathlib import Path

MANUAL = Path(__file__).resolve().parents[2] / "docs" / "spark.md"


def test_the_examples_run_and_find_what_they_say(spark, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = {}
    for block in re.findall(r"^```python\n(.*?)^```", MANUAL.read_text(), re.DOTALL | re.MULTILINE):
        exec(block, names)
    assert names["spark"] is spark
    assert 7 in [row.id for row in names["flagged"].collect()]
    assert names["hits"].count() == names["sparsest"].row_count
