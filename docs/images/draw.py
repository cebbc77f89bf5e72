"""Draws the README's picture: `python docs/images/draw.py`. Needs the extras `plots` and `demo`."""

import io
import sys
import textwrap
from pathlib import Path

from PIL import Image

import oddduck

HERE = Path(__file__).parent
sys.path.insert(0, str(HERE.parents[1] / "examples"))
import nycflights  # noqa: E402

con = oddduck.connect()
nycflights.load(con, "weather")
judged = oddduck.outliers("weather", connection=con)
cold_in_may = "month = 5 AND temp < 20"
[(reason,)] = judged.filter(cold_in_may).project("outlier_reason").fetchall()

picture = oddduck.plot_row(judged, where=cold_in_may, connection=con)
picture.set_size_inches(8, 3.8)
picture.suptitle(textwrap.fill(reason, 95), x=0.01, ha="left", size=10.5)
png = io.BytesIO()
picture.savefig(png, dpi=150)
Image.open(png).convert("RGB").quantize(64, Image.Quantize.FASTOCTREE).save(HERE / "row.png", optimize=True)
