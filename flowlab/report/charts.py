"""matplotlib charts as inline SVG, in which text from data stays text."""

import io
import warnings
from collections.abc import Callable, Mapping
from typing import NamedTuple

import matplotlib.style
from markupsafe import Markup
from matplotlib.figure import Figure
from matplotlib.rcsetup import cycler

from flowlab.report.wording import printable

PAGE_WIDTH = 10.0  # inches
INK, MUTED, GRID = "#1c2330", "#5b6577", "#e1e5ec"
# Okabe and Ito's palette, which colour-blind readers can tell apart, then four darker shades.
COLOURS = (
    *("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9"),
    *("#6a3d9a", "#8c510a", "#01665e", "#a50f15"),
)

_STYLE = {
    "text.parse_math": False,  # a label may hold dollar signs
    "svg.fonttype": "none",
    "svg.hashsalt": "flowlab",  # otherwise element ids are random
    "font.size": 9,
    "font.sans-serif": ["Helvetica", "Arial", "Liberation Sans", "DejaVu Sans"],
    "text.color": INK,
    "axes.prop_cycle": cycler(color=COLOURS),
    "axes.edgecolor": MUTED,
    "axes.labelcolor": MUTED,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.axisbelow": True,
    "grid.color": GRID,
    "xtick.color": MUTED,
    "ytick.color": MUTED,
    "ytick.labelcolor": INK,
    "legend.frameon": False,
}
_NO_METADATA = dict.fromkeys(("Creator", "Date", "Format", "Type"))


class Chart(NamedTuple):
    title: str
    svg: str  # from `drawn`
    note: str = ""
    name: str = ""  # of its file, if not the title


def chart(draw: Callable[[Figure], object], description: str, *, height: float = 3.5) -> Markup:
    return inline(drawn(draw, height=height), description)


def inline(svg: str, description: str) -> Markup:
    """Ready for a template. Screen readers get the description."""
    return Markup('<figure role="img" aria-label="{}">{}</figure>').format(description, Markup(svg))


def bars(values: Mapping[str, float], quantity: str, *, most: float | None = None) -> str:
    """An SVG. Give `most` for a quantity that has a limit, so that a small value looks small."""

    def draw(figure: Figure) -> None:
        axes, labels = figure.subplots(), [printable(name)[:60] for name in values]
        drawn_bars = axes.barh(range(len(values)), list(values.values()), tick_label=labels)
        axes.bar_label(drawn_bars, fmt="%.3f", padding=3)
        axes.set(xlabel=quantity, xlim=(0, most), ylim=(len(values) - 0.4, -0.6))

    return drawn(draw, height=0.8 + 0.24 * len(values))


def drawn(draw: Callable[[Figure], object], *, height: float = 3.5) -> str:
    """The SVG of what `draw` puts on a page-wide figure.

    Mathtext is off, so a logarithmic axis needs a plain tick formatter.
    """
    svg = io.StringIO()
    with matplotlib.style.context(["default", _STYLE]), warnings.catch_warnings():
        # The browser draws the text, with its own fonts.
        warnings.filterwarnings("ignore", "Glyph .* missing from|Matplotlib currently does not support")
        figure = Figure(figsize=(PAGE_WIDTH, height), layout="constrained")
        draw(figure)
        figure.savefig(svg, format="svg", metadata=_NO_METADATA)
    return svg.getvalue()[svg.getvalue().index("<svg") :]
