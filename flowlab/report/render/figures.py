"""Charts as SVG and PDF, in which text from data stays text."""

import gc
import io
import logging
import os
import pickle
import subprocess
import sys
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import cache

from flowlab.base.parallel import job_count
from flowlab.base.report import Chart

Draw = Callable[[Chart], tuple[str, bytes]]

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


def as_svg_and_pdf(chart: Chart) -> tuple[str, bytes]:
    import matplotlib.style  # slow, and a summary that draws nothing shares its module with the charts
    from matplotlib.figure import Figure

    logging.getLogger("fontTools").setLevel(logging.ERROR)  # it names each table of a font that it drops
    text, pdf = io.StringIO(), io.BytesIO()
    with matplotlib.style.context(["default", _STYLE]), warnings.catch_warnings():
        # A browser draws the text with its own fonts.
        warnings.filterwarnings("ignore", "Glyph .* missing from|Matplotlib currently does not support")
        figure = Figure(figsize=(_PAGE_WIDTH, chart.height), layout="constrained")
        chart.draw(figure)
        figure.savefig(text, format="svg", metadata=dict.fromkeys(("Creator", "Date", "Format", "Type")))
        figure.set_layout_engine(None)  # the layout is done, and takes longer than the drawing
        figure.savefig(pdf, format="pdf", metadata={"CreationDate": None})
    return text.getvalue()[text.getvalue().index("<svg") :], pdf.getvalue()


@contextmanager
def drawing_aside(*, is_wanted: bool) -> Iterator[Callable[[Sequence[Chart]], Draw]]:
    """Yields a function that hands charts of different names to another process, and does not wait for it.

    Importing matplotlib takes as long as a small audit, and a thread would not hide that. `multiprocessing`
    would run the user's script again. If the process fails, a chart is drawn here, where its error is seen.
    """
    if not (is_wanted and sys.executable) or job_count(None) == 1 or "matplotlib.figure" in sys.modules:
        yield lambda _charts: as_svg_and_pdf
        return
    process = subprocess.Popen(
        [sys.executable, "-P", "-m", __name__],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
        env=os.environ | {"PYTHONPATH": os.pathsep.join(map(str, sys.path)), "OPENBLAS_NUM_THREADS": "1"},
    )

    @cache
    def drawn() -> dict[str, tuple[str, bytes]]:
        answer = process.stdout.read() if process.stdout else b""
        return {} if process.wait() else pickle.loads(answer)

    def hand_over(charts: Sequence[Chart]) -> Draw:
        assert process.stdin
        with suppress(OSError), process.stdin as orders:
            pickle.dump(charts, orders)
        return lambda chart: drawn().get(chart.name) or as_svg_and_pdf(chart)

    with process:
        try:
            yield hand_over
        finally:
            process.kill()


if __name__ == "__main__":
    gc.disable()  # it would only slow the imports
    import matplotlib.backends.backend_pdf  # noqa: F401 - before the charts are known

    ordered = pickle.load(sys.stdin.buffer)
    pickle.dump({chart.name: as_svg_and_pdf(chart) for chart in ordered}, sys.stdout.buffer)
    gc.freeze()  # spares the exit a walk through every object
