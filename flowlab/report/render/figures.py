"""Charts as SVG and PDF, in which text from data stays text."""

import io
import logging
import warnings
from pathlib import Path

from flowlab.base.report import Chart

INK, MUTED, GRID = "#1c2330", "#5b6577", "#e1e5ec"

_PAGE_WIDTH = 10.0  # inches
# Okabe and Ito's palette, which colour-blind readers can tell apart, then four darker shades.
_COLOURS = (
    *("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9"),
    *("#6a3d9a", "#8c510a", "#01665e", "#a50f15"),
)
_STYLE = {
    "text.parse_math": False,  # a label may hold dollar signs. So a logarithmic axis needs a plain formatter
    "svg.fonttype": "none",
    "svg.hashsalt": "flowlab",  # otherwise element ids are random
    "pdf.fonttype": 42,  # publishers refuse Type 3 fonts
    "font.size": 9,
    "font.sans-serif": ["Helvetica", "Arial", "Liberation Sans", "DejaVu Sans"],
    "text.color": INK,
    "axes.prop_cycle": f"cycler(color={list(_COLOURS)})",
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


def save_chart(chart: Chart, stem: Path) -> str:
    """Write both files, and return the SVG."""
    import matplotlib.style  # slow, and a summary that draws nothing shares its module with the charts
    from matplotlib.figure import Figure

    logging.getLogger("fontTools").setLevel(logging.ERROR)  # it names each table of a font that it drops
    text = io.StringIO()
    with matplotlib.style.context(["default", _STYLE]), warnings.catch_warnings():
        # A browser draws the text with its own fonts.
        warnings.filterwarnings("ignore", "Glyph .* missing from|Matplotlib currently does not support")
        figure = Figure(figsize=(_PAGE_WIDTH, chart.height), layout="constrained")
        chart.draw(figure)
        figure.savefig(text, format="svg", metadata=dict.fromkeys(("Creator", "Date", "Format", "Type")))
        figure.set_layout_engine(None)  # the layout is done, and takes longer than the drawing
        figure.savefig(stem.with_suffix(".pdf"), metadata={"CreationDate": None})
    svg = text.getvalue()[text.getvalue().index("<svg") :]
    stem.with_suffix(".svg").write_bytes(svg.encode())
    return svg
