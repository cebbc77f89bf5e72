"""The look that all pictures share."""

import io
import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import matplotlib
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from oddduck.reporting.wording import shortened

INK, MUTED, OTHERS, PEERS, ODD = "#1d2530", "#5d6877", "#b9c1cc", "#2f6fb5", "#d9480f"
_STYLE: Any = {
    "font.size": 9.5,
    "font.family": "sans-serif",
    "text.color": INK,
    "text.parse_math": False,  # a $ in a name or value is a dollar
    "text.usetex": False,
    "date.converter": "concise",
    "figure.facecolor": "white",
    "axes.facecolor": "white",
    "axes.edgecolor": OTHERS,
    "axes.labelcolor": INK,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.titlelocation": "left",
    "axes.titlesize": 10.5,
    "axes.grid": False,
    "xtick.color": OTHERS,
    "ytick.color": OTHERS,
    "xtick.labelcolor": MUTED,
    "ytick.labelcolor": MUTED,
    "legend.frameon": False,
    "legend.fontsize": 9,
}


class Picture(Figure):
    """A Figure that a notebook shows whether or not pyplot is in use."""

    def _repr_png_(self) -> tuple[bytes, dict[str, int]]:
        png = io.BytesIO()
        self.savefig(png, format="png", dpi=200)
        return png.getvalue(), {"width": round(100 * self.get_figwidth())}


@contextmanager
def canvas(width: float = 6.4, height: float = 3.6) -> Iterator[tuple[Picture, Axes]]:
    with matplotlib.rc_context(_STYLE):
        picture = Picture((width, height), layout="constrained")
        yield picture, picture.subplots()


def label(text: object, most: int = 56) -> str:
    """Any value as one short line that a picture can hold."""
    return re.sub(r"[\x00-\x1f\x7f-\x9f\ufffe\uffff]", " ", shortened(str(text), most))


def figure_text(value: float) -> str:
    return f"{value:,.0f}" if 1e3 <= abs(value) < 1e12 else f"{value:.4g}"


def add_legend(picture: Figure) -> None:
    picture.legend(loc="outside lower center", ncols=3, borderpad=0, handletextpad=0.4, handlelength=1.2)
