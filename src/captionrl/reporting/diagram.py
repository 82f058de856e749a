"""The paper's Figure 1: FC, unrolled, and beside it what Att2in2 changes."""

from itertools import pairwise

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import FancyBboxPatch

from captionrl.reporting.style import COLUMN_WIDTH

READ, WRITTEN = ["start", "a", "dog"], ["a", "dog", "end"]
HALF_WIDTH, HALF_HEIGHT = 0.36, 0.2
IMAGE_PART, WORD_PART, CELL = "#f3eed3", "#dbeef8", "#e4e4e4"
Point = tuple[float, float]


def _box(axes: Axes, x: float, y: float, text: str, colour: str, half: float = HALF_WIDTH) -> None:
    corner = (x - half, y - HALF_HEIGHT)
    axes.add_patch(
        FancyBboxPatch(corner, 2 * half, 2 * HALF_HEIGHT, "round,pad=0,rounding_size=0.05", fc=colour, lw=0.6)
    )
    axes.text(x, y, text, ha="center", va="center")


def _arrow(axes: Axes, start: Point, end: Point) -> None:
    axes.annotate("", end, start, arrowprops={"arrowstyle": "-|>", "lw": 0.7, "color": "k", "shrinkA": 0, "shrinkB": 0})


def _upwards(axes: Axes, x: float, low: float, high: float) -> None:
    _arrow(axes, (x, low + HALF_HEIGHT), (x, high - HALF_HEIGHT))


def _steps(axes: Axes, cell_level: float, first: int) -> None:
    """A column for each word, from the word read at level 0 to the word written."""
    for x, (read, written) in enumerate(zip(READ, WRITTEN, strict=True), 1):
        levels = [0, 0.7, cell_level, cell_level + 0.7, cell_level + 1.4]
        for level, text in ((levels[0], read), (levels[-1], written)):
            axes.text(x, level, text, ha="center", va="center", style="italic")
        for level, text, colour in zip(
            levels[1:], ("Embed", "LSTM", "Softmax"), (WORD_PART, CELL, WORD_PART), strict=False
        ):
            _box(axes, x, level, text, colour)
        for low, high in pairwise(levels):
            _upwards(axes, x, low, high)
        if x > first:
            _arrow(axes, (x - 1 + HALF_WIDTH, cell_level), (x - HALF_WIDTH, cell_level))


def _encoder(axes: Axes, result: str) -> None:
    axes.text(0, -0.7, "image", ha="center", va="center", style="italic")
    _box(axes, 0, 0, "Encoder", IMAGE_PART)
    _box(axes, 0, 0.7, result, IMAGE_PART)
    _upwards(axes, 0, -0.7, 0)
    _upwards(axes, 0, 0, 0.7)


def model_figure() -> Figure:
    figure = Figure((COLUMN_WIDTH, 4.3), layout="constrained")
    plain, attending = figure.subplots(2, height_ratios=[4, 4.7])
    _encoder(plain, "Mean")
    _box(plain, 0, 1.4, "LSTM", CELL)
    _upwards(plain, 0, 0.7, 1.4)
    _steps(plain, 1.4, first=0)
    plain.set(title="FC reads the pooled image once", ylim=(-0.95, 3.05))
    _encoder(attending, "Regions")
    _steps(attending, 2.1, first=1)
    attending.plot([0, 0, 2.5 - 0.2], [0.7 + HALF_HEIGHT, 1.4, 1.4], color="#997700", lw=1, zorder=0)
    for x in (1, 2, 3):
        _box(attending, x - 0.5, 1.4, "Attend", IMAGE_PART, 0.3)
        _arrow(attending, (x - 0.35, 1.4 + HALF_HEIGHT), (x - 0.2, 2.1 - HALF_HEIGHT))
        if x > 1:
            _arrow(attending, (x - 0.8, 2.1 - HALF_HEIGHT), (x - 0.65, 1.4 + HALF_HEIGHT))
    attending.set(title="Att2in2 attends to the regions before each word", ylim=(-0.95, 3.75))
    for axes in (plain, attending):
        axes.set_xlim(-0.45, 3.45)
        axes.set_axis_off()
    return figure
