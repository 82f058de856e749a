"""What all figures share: colours, type sizes, the note on the data, and how they are saved."""

import textwrap
from pathlib import Path
from typing import Any

from matplotlib.figure import Figure

from captionrl.reporting.results import Results

# Paul Tol's muted scheme, which stays distinct under the common kinds of colour blindness.
COLOURS = ["#332288", "#CC6677", "#117733", "#88CCEE", "#882255", "#DDCC77", "#44AA99", "#AA4499", "#999933"]
XE_COLOUR = "#333333"
MARKERS = "os^DvPX"
COLUMN_WIDTH = 3.4  # Inches. What is legible in one column of two is legible anywhere.
RC: Any = {
    "font.size": 7,
    "axes.titlesize": 7.5,
    "axes.titlepad": 3,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.grid": True,
    "axes.axisbelow": True,
    "grid.color": "#e8e8e8",
    "legend.frameon": False,
    "legend.columnspacing": 1,
    "pdf.fonttype": 42,
    "svg.fonttype": "none",
    "svg.hashsalt": "captionrl",  # Or else its ids are random.
    "text.parse_math": False,  # Users' labels stay text.
}


def line_style(results: Results, run: str) -> dict[str, Any]:
    """One look for each method, in every figure."""
    row = results.rows[run]
    colour = XE_COLOUR if row["objective"] == "xe" else COLOURS[row["look"] % len(COLOURS)]
    return {"color": colour, "marker": MARKERS[row["look"] % len(MARKERS)], "markersize": 2.5, "linewidth": 0.9}


def new_figure(title: str, note: str, height: float, width: float = COLUMN_WIDTH) -> Figure:
    """`height` leaves out the heading."""
    lines = [*textwrap.wrap(title, int(width * 17)), *textwrap.wrap(note, int(width * 17))]
    figure = Figure((width, height + 0.12 * len(lines)), layout="constrained")
    figure.suptitle("\n".join(lines), fontsize=6.5, x=0.01, ha="left")
    return figure


def save(figure: Figure, stem: Path) -> list[Path]:
    """Without dates, so that redrawing changes no committed file."""
    stem.parent.mkdir(parents=True, exist_ok=True)
    figure.savefig(png := stem.with_name(f"{stem.name}.png"), dpi=200)
    figure.set_layout_engine("none")  # Laying out takes most of the time, and need not be repeated.
    figure.savefig(pdf := stem.with_name(f"{stem.name}.pdf"), metadata={"CreationDate": None})
    return [png, pdf]
