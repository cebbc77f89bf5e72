"""Draws the docs' pictures: `python docs/images/draw.py`. Needs the extra `test`, chromium and chromedriver."""

import io
import os
import shutil
import sys
import tempfile
import textwrap
from pathlib import Path

from PIL import Image
from selenium import webdriver

import oddduck

HERE = Path(__file__).parent
sys.path.insert(0, str(HERE.parents[1] / "examples"))
import nycflights  # noqa: E402

COLD_IN_MAY = "month = 5 AND temp < 20"
ALSO_OFF = ["dewp"]  # in that row; leaving it out keeps the reason to one clause


def save(png: bytes, name: str) -> None:
    Image.open(io.BytesIO(png)).convert("RGB").quantize(256, Image.Quantize.FASTOCTREE).save(HERE / name, optimize=True)


def draw_row() -> None:
    judged = oddduck.outliers("weather", exclude=ALSO_OFF, connection=con)
    [(reason,)] = judged.filter(COLD_IN_MAY).project("outlier_reason").fetchall()
    picture = oddduck.plot_row(judged, where=COLD_IN_MAY, columns=["temp", "time_hour"], connection=con)
    picture.set_size_inches(8, 3.8)
    picture.suptitle(textwrap.fill(reason, 95), x=0.01, ha="left", size=10.5)
    png = io.BytesIO()
    picture.savefig(png, dpi=150)
    save(png.getvalue(), "row.png")


def draw_finding() -> None:
    """That row's part of the report, as a browser shows it."""
    options = webdriver.ChromeOptions()
    options.binary_location = shutil.which("chromium") or ""
    flags = ["headless", "window-size=920,1200", "force-device-scale-factor=2", "disable-background-networking"]
    for flag in flags + ["no-sandbox"] * (os.geteuid() == 0):  # it will not start as root otherwise
        options.add_argument(f"--{flag}")
    service = webdriver.ChromeService(shutil.which("chromedriver"))
    with tempfile.TemporaryDirectory() as folder, webdriver.Chrome(options, service) as browser:
        browser.get(oddduck.report("weather", Path(folder, "weather.html"), exclude=ALSO_OFF, connection=con).as_uri())
        card = browser.find_element("xpath", "//article[.//p[@class='example' and contains(., 'temp is 13.1')]]")
        browser.execute_script("arguments[0].scrollIntoView({block: 'center'})", card)
        save(card.screenshot_as_png, "finding.png")


con = oddduck.connect()
nycflights.load(con, "weather")
draw_row()
draw_finding()
