"""matplotlib charts as inline SVG, in which text from data stays text."""

import io
import warnings
from collections.abc import Callable

import matplotlib.style
from markupsafe import Markup
from matplotlib.figure import Figure
from matplotlib.rcsetup import cycler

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


def chart(draw: Callable[[Figure], object], description: str, *, height: float = 3.5) -> Markup:
    """What `draw` puts on a page-wide figure, ready for a template. Screen readers get the description.

    Mathtext is off, so a logarithmic axis needs a plain tick formatter.
    """
    svg = io.StringIO()
    with matplotlib.style.context(["default", _STYLE]), warnings.catch_warnings():
        # The browser draws the text, with its own fonts.
        warnings.filterwarnings("ignore", "Glyph .* missing from|Matplotlib currently does not support")
        figure = Figure(figsize=(PAGE_WIDTH, height), layout="constrained")
        draw(figure)
        figure.savefig(svg, format="svg", metadata=_NO_METADATA)
    drawing = Markup(svg.getvalue()[svg.getvalue().index("<svg") :])
    return Markup('<figure role="img" aria-label="{}">{}</figure>').format(description, drawing)
