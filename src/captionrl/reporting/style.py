"""What all figures share: colours, type sizes, the note on the data, and how they are saved."""

import textwrap
from pathlib import Path
from typing import Any

from matplotlib.figure import Figure

from captionrl.reporting.results import Results

# Paul Tol's muted scheme, which stays distinct under the common kinds of colour blindness.
COLOURS = ["#332288", "#CC6677", "#117733", "#88CCEE", "#882255", "#DDCC77", "#44AA99", "#AA4499", "#999933"]
MARKERS = "os^Dv"
PAGE_WIDTH = 7.0  # Inches.
RC: Any = {
    "font.size": 8,
    "axes.titlesize": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.grid": True,
    "axes.axisbelow": True,
    "grid.color": "#e8e8e8",
    "legend.frameon": False,
    "pdf.fonttype": 42,
    "text.parse_math": False,  # Users' labels stay text.
}


def line_style(results: Results, method: str) -> dict[str, Any]:
    """One look for each method, in every figure."""
    rl = list(dict.fromkeys(run.split("/")[1] for run, objective in results.objectives.items() if objective != "xe"))
    number = (rl if method in rl else list(results.methods)).index(method)  # XE and RL never share a figure.
    return {
        "color": COLOURS[number % len(COLOURS)],
        "marker": MARKERS[number % len(MARKERS)],
        "markersize": 2.5,
        "linewidth": 1.1,
    }


def new_figure(results: Results, title: str, height: float, width: float = PAGE_WIDTH) -> Figure:
    figure = Figure((width, height), layout="constrained")
    figure.suptitle(f"{title}\n{textwrap.fill(f'{results.title}: {results.note}', int(width * 16))}", fontsize=8)
    return figure


def save(figure: Figure, stem: Path) -> None:
    """Without dates, so that redrawing changes no committed file."""
    stem.parent.mkdir(parents=True, exist_ok=True)
    figure.savefig(stem.with_name(f"{stem.name}.png"), dpi=150)
    figure.savefig(stem.with_name(f"{stem.name}.pdf"), metadata={"CreationDate": None})
